import io

import numpy as np
import PIL.Image
import pytest

from dolab.core.png import png_bytes


@pytest.mark.parametrize(("shape", "dtype"), [((5, 7, 3), "u1"), ((1, 1, 3), "u1"), ((6, 4), "<u2")])
def test_pillow_reads_the_same_pixels(shape, dtype):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    for given in (pixels, pixels[::-1, ::2]):
        PIL.Image.open(io.BytesIO(png_bytes(given))).verify()
        assert np.array_equal(PIL.Image.open(io.BytesIO(png_bytes(given))), given)
