"""Undoing what an editor does to a whole picture: resizing, zooming, shifting, recolouring and blurring."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

with suppress(ImportError):  # a reader asks for it when it is made
    import cv2

Array = NDArray[Any]

COARSE_SIDE = 96  # pixels, at which every zoom and shift is tried
ZOOMS, MAX_SHIFT = np.geomspace(0.8, 1.25, 15), 0.2
RIM = 5  # pixels of a picture, whose detail depends on what lay beyond its edge
DENOISING, BLURS = 0.6, (0.6, 0.9, 1.3, 1.8, 2.5)  # standard deviations in pixels
OUTLIER = 12.0
"""Colour levels. A pixel that differs by more shows something else, and says little about recolouring."""


def blurred(pixels: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(np.asarray(pixels, np.float32), (0, 0), sigma)


def resized(pixels: Array, side: int) -> Array:
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)


def box_around(marked: Array, margin: int = 4) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(marked.astype(np.uint8))
    return np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]


def _detail(pixels: Array) -> Array:
    """Lines and edges, in grey. They outlast a change of colour or lighting."""
    grey = cv2.cvtColor(np.asarray(pixels, np.float32), cv2.COLOR_RGB2GRAY)
    return blurred(grey, 1) - blurred(grey, 4)


def _warped(pixels: Array, warp: Array, *, extend: bool = True) -> Array:
    """Beyond its edge a picture is extended, or else 0."""
    border = cv2.BORDER_REPLICATE if extend else cv2.BORDER_CONSTANT
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, warp, pixels.shape[:2], flags=flags, borderMode=border)


def _rescaled(warp: Array, factor: float) -> Array:
    """The same warp for pictures so many times as large. A pixel's place is its middle."""
    shift = factor * warp[:, 2] + (factor - 1) / 2 * (1 - warp[:, :2].sum(axis=1))
    return np.column_stack([warp[:, :2], shift]).astype(np.float32)


@dataclass(frozen=True)
class Aligned:
    """A picture in the frame and the colours of a drawing."""

    pixels: Array
    seen: Array
    """1 where the picture covers the frame, and 0 where it was cut off."""
    warp: Array
    """From a place in the frame to one in the picture."""
    colours: Array
    """4 by 3, from the picture's red, green, blue and 1 to the drawing's colours."""
    blur: float
    """What makes a drawing as soft as the picture."""

    def error(self, drawing: Array) -> Array:
        return (blurred(drawing, self.blur) - self.pixels) * self.seen[..., None]  # type: ignore[no-any-return]

    def likeness(self, drawing: Array) -> float:
        """The correlation of its lines and edges with a drawing's."""
        own, other = (_detail(each) * self.seen for each in (self.pixels, blurred(drawing, self.blur)))
        return float(np.vdot(own, other) / (np.linalg.norm(own) * np.linalg.norm(other) + 1e-6))

    def applied_to(self, picture: PIL.Image.Image, size: int) -> PIL.Image.Image:
        """The whole picture, aligned and corrected at another size."""
        warp = _rescaled(self.warp, size / len(self.pixels))
        pixels = _warped(np.asarray(picture.resize((size, size))), warp)
        return PIL.Image.fromarray(cv2.transform(pixels, self.colours.T))


def align(picture: PIL.Image.Image, drawing: Array, scenery: Array, start: Aligned | None = None) -> Aligned:
    """Bring a picture onto a drawing of much the same, going on from an earlier alignment if there is one.

    It is placed by the `scenery` alone, since a warp that followed what has moved would undo the edit.
    """
    side = len(drawing)
    pixels: Array = np.asarray(picture.resize((side, side)), np.float32)
    if start is None:
        small = _detail(resized(pixels, COARSE_SIDE)), _detail(resized(scenery, COARSE_SIDE))
        warp = _rescaled(_refined(*small, _best_zoom_and_shift(*small)), side / COARSE_SIDE)
        warp = _refined(_detail(pixels), _detail(scenery), warp)
    else:
        still = blurred(cv2.absdiff(drawing, scenery).max(axis=2), 1.5) < OUTLIER
        warp = _refined(_detail(pixels), _detail(drawing), start.warp, still.astype(np.uint8))
    seen = _warped(np.ones((side, side), np.float32), warp, extend=False).round()
    pixels = blurred(_warped(pixels, warp), DENOISING)
    colours = _fit_colours(blurred(pixels, 1.5)[::2, ::2], blurred(drawing, 1.7)[::2, ::2], seen[::2, ::2])
    pixels = cv2.transform(pixels, colours.T)
    blur = min(BLURS, key=lambda sigma: cv2.norm(blurred(drawing, sigma), pixels, cv2.NORM_L1))
    return Aligned(pixels, seen, warp, colours, blur)


def _best_zoom_and_shift(picture: Array, drawing: Array) -> Array:
    reach, middle = round(MAX_SHIFT * COARSE_SIDE), (COARSE_SIDE - 1) / 2
    padded, found = np.pad(drawing, reach), []
    for zoom in ZOOMS:
        warp = cv2.getRotationMatrix2D((middle, middle), 0, zoom)
        zoomed = _warped(picture, warp, extend=False)
        _, peak, _, place = cv2.minMaxLoc(cv2.matchTemplate(padded, zoomed, cv2.TM_CCORR))
        warp[:, 2] -= zoom * (np.array(place) - reach)
        found.append((peak / (np.linalg.norm(zoomed) + 1e-6), warp))
    return max(found, key=lambda each: each[0])[1]


def _refined(picture: Array, drawing: Array, warp: Array, mask: Array | None = None) -> Array:
    """The warp that correlates them best. OpenCV masks its second image, so the warp is found backwards."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)
    inner, offset = picture[RIM:-RIM, RIM:-RIM], np.array([(0, 0, RIM), (0, 0, RIM)], np.float32)
    back = cv2.invertAffineTransform(warp.astype(np.float32) - offset)
    try:
        _, back = cv2.findTransformECC(inner, drawing, back, cv2.MOTION_AFFINE, stop, mask)
    except cv2.error:  # they have nothing in common
        return warp
    return cv2.invertAffineTransform(back) + offset


def _fit_colours(picture: Array, drawing: Array, seen: Array) -> Array:
    """Reweighted least squares, held near to no change in the colours that the drawing lacks."""
    inside = seen > 0
    given, wanted = np.column_stack([picture[inside], seen[inside]]).astype(float), drawing[inside]
    prior, weights = np.diag([4.0, 4, 4, 1e-4]) * seen.size, np.ones(len(given))
    for _ in range(5):
        weighted = given.T * weights
        colours: Array = np.linalg.solve(weighted @ given + prior, weighted @ wanted + prior[:, :3])
        weights = 1 / (1 + np.square((given @ colours - wanted) / OUTLIER).sum(axis=1))
    return colours
