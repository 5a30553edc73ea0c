"""The test that each run gives its own reader: true and wrong pictures, distorted as editors distort them."""

import io
from collections.abc import Sequence

import numpy as np
import PIL.Image
from PIL import ImageEnhance, ImageFilter

from ....datasets.store.row import Pair
from .reader import PictureReader
from .scores import ReaderCheck, score_labels

MAX_MOVE = 0.08  # of the frame, for the zoom and for the shift in each direction


def distorted(picture: PIL.Image.Image, rng: np.random.Generator) -> PIL.Image.Image:
    """Zoomed, shifted, blurred, stretched to another shape, recoloured, made noisy and saved as JPEG."""
    side = picture.width
    zoom, *shift = rng.uniform(-MAX_MOVE, MAX_MOVE, 3)
    left, top = (np.array(shift) - zoom / 2) * side
    affine = (1 + zoom, 0, left, 0, 1 + zoom, top)
    corner = picture.getpixel((0, 0))
    picture = picture.transform(
        picture.size, PIL.Image.Transform.AFFINE, affine, PIL.Image.Resampling.BICUBIC, fillcolor=corner
    )
    picture = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.5)))
    picture = picture.resize((side * rng.uniform(0.75, 1.5, 2)).astype(int).tolist())
    pixels = np.asarray(ImageEnhance.Color(picture).enhance(rng.uniform(0.7, 1.3))) / 255
    pixels = pixels ** rng.uniform(0.8, 1.25) * rng.uniform(0.85, 1.1, 3) + rng.uniform(-0.05, 0.05, 3)
    pixels += rng.normal(0, rng.uniform(0.01, 0.04), pixels.shape)
    saved = io.BytesIO()
    picture = PIL.Image.fromarray((255 * pixels.clip(0, 1)).round().astype(np.uint8))
    picture.save(saved, "JPEG", quality=int(rng.integers(40, 91)))
    return PIL.Image.open(saved)


def wrong_pictures(reader: PictureReader, pair: Pair, rows: Sequence[Pair]) -> dict[str, PIL.Image.Image]:
    """The input, the target alone changed if it has effects, and the next of `rows` with other labels."""
    found = {"input": PIL.Image.fromarray(pair.before.image)}
    if "effects" in score_labels(pair, None):
        found["target only"] = reader.target_only(pair)
    others = [row for row in rows if not score_labels(pair, {**row.after.labels})["exact"]]
    if others:
        other = min(others, key=lambda row: (row.index < pair.index, row.index))
        found["other row"] = PIL.Image.fromarray(other.after.image)
    return found


def check_reader(reader: PictureReader, rows: Sequence[Pair], seed: int = 0) -> ReaderCheck:
    """Have a reader read each row's true picture and its wrong ones, all distorted."""
    rng = np.random.default_rng(seed)

    def is_exact(pair: Pair, picture: PIL.Image.Image) -> bool:
        return bool(score_labels(pair, reader.read(pair, distorted(picture, rng)).labels)["exact"])

    right = [is_exact(pair, PIL.Image.fromarray(pair.after.image)) for pair in rows]
    wrong = [is_exact(pair, each) for pair in rows for each in wrong_pictures(reader, pair, rows).values()]
    return ReaderCheck(len(right), sum(right), len(wrong), sum(wrong))
