"""Where a row's pictures come from, and the memory that they take."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image

import dolab
from dolab.datasets import show
from dolab.datasets.store import pairs as store
from dolab.simulators.scenes.ramp import Ramp

EXTRAS = {"size": 64, "style": "flat", "layers": "mask", "views": [30], "frames": 2}


class Negative(Ramp):
    def render(self, observation, style, size, camera=None):
        return 255 - super().render(observation, style, size, camera)


class OneView(Ramp):
    def render(self, observation, style, size):
        return super().render(observation, style, size)[..., ::-1]


def test_every_picture_comes_from_the_scenes_own_render(tmp_path):
    plain, own = (
        dolab.generate(each, 1, out=tmp_path / each.__name__, **EXTRAS) for each in (Ramp, Negative)
    )
    for name in ("before/image", "after/views/image", "after/frames/image"):
        assert np.array_equal(own.read(name), 255 - plain.read(name))
    assert np.array_equal(own.read("after/mask"), plain.read("after/mask"))


def test_a_render_without_a_camera_is_refused_only_for_other_views(tmp_path):
    assert dolab.generate(OneView, 1, out=tmp_path / "a.h5", **EXTRAS | {"views": []})[0].after.image.any()
    with pytest.raises(dolab.InputError, match="a camera argument"):
        dolab.generate(OneView, 1, out=tmp_path / "b.h5", **EXTRAS)


def test_a_row_with_many_pictures_is_never_all_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "KEPT_PIXELS", 0)
    path, options = tmp_path / "a.h5", {"size": 192, "style": "flat", "layers": "mask,depth"}
    dolab.audit(dolab.generate("ramp", 1, out=tmp_path / "warm.h5", **options))
    tracemalloc.start()
    try:
        pairs = dolab.generate("ramp", 1, out=path, frames=40, **options)
        assert dolab.generate(n=2, out=path, extend=True)[1].after.image.any() and dolab.audit(path)["ok"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < pairs.layout.picture_bytes / 2


def test_a_sheet_that_is_too_large_is_refused_with_the_rows_that_fit(tmp_path, monkeypatch):
    pairs, out = dolab.generate("ramp", 3, out=tmp_path / "a.h5", **EXTRAS), tmp_path / "a.gif"
    monkeypatch.setattr(show, "MAX_BYTES", 5_000_000)
    monkeypatch.setitem(show.LONGEST_SIDES, "WEBP", 1000)
    with pytest.raises(dolab.InputError, match="rows=2"):
        dolab.show(pairs, out)
    with pytest.raises(dolab.InputError, match="too long for WEBP"):
        dolab.show(pairs, out.with_suffix(".webp"), rows=1)
    with Image.open(dolab.show(pairs, out, rows=2)) as played:
        assert played.n_frames == 2
