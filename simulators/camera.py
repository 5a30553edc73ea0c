"""Where the picture is taken from."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError, unknown
from .shapes import AXES, CENTRE, FLAT_ONLY, ONLY, STUDIO_ONLY, STYLES, Rows, Style

MIN_SIZE, MAX_SIZE = 64, 1568  # pixels
READABLE_SIZE = 96
"""The least size at which a scene promises that its labels can be read."""
DISTANCE = 4.0
"""In frame widths. A long lens keeps parallax against the marks small."""
Matrix = NDArray[np.float64]


def check_picture(style: str, size: int) -> None:
    if style not in STYLES:
        raise unknown("style", style, STYLES)
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise InputError(f"`size` must be from {MIN_SIZE} to {MAX_SIZE} pixels, not {size}.")


@dataclass(frozen=True)
class Camera:
    """A square view from the front or from above. Either way, x runs to the viewer's right."""

    centre: tuple[float, float]
    """The (x, z) in the middle of the picture, or from above the (x, y)."""
    width: float
    """How many scene units the picture spans, across and up."""
    elevation: float = 15.0
    """How far `studio` looks down, in degrees. At 90 both styles look straight down, with y upward."""
    flat_depth: float = 0.0
    """How far up `flat` draws a thing for each unit that it lies further back. 0 is a pure side view."""
    azimuth: float = 0.0
    """How far it has gone round its centre, in degrees anticlockwise as seen from above."""
    centre_y: float = 0.0
    """The y of the point that it looks at, unless it looks straight down."""

    def __post_init__(self) -> None:
        if len(self.centre) != 2 or not self.width > 0 or not 0 <= self.elevation <= 90:
            raise InputError(f"{self}: give centre=(x, z), a width above 0, and an elevation from 0 to 90.")
        if not math.isfinite(self.azimuth):
            raise InputError(f"A camera's azimuth must be a number of degrees, not {self.azimuth}.")

    @property
    def from_above(self) -> bool:
        return self.elevation == 90

    @property
    def target(self) -> tuple[float, float, float]:
        """The point that it looks at."""
        first, second = self.centre
        return (first, second, 0.0) if self.from_above else (first, self.centre_y, second)

    def seen_from(self, azimuth: float, elevation: float | None = None) -> "Camera":
        """A camera that looks at the same point from another side. The studio's light goes round with it.

        Args:
            azimuth: Degrees to go round, anticlockwise as seen from above.
            elevation: How far it looks down, from 0 to 90 degrees. None keeps this camera's.
        """
        turned, (x, y, z) = replace(self, azimuth=self.azimuth + azimuth), self.target
        if elevation is None or elevation == self.elevation:
            return turned
        centre, depth = (x, y if elevation == 90 else z), math.sin(math.radians(elevation))
        return replace(turned, centre=centre, centre_y=y, elevation=elevation, flat_depth=depth)

    @cached_property
    def _turn(self) -> Matrix:
        """Its rows are the level directions to the camera's right and away from it, and then up."""
        sin, cos = math.sin(math.radians(self.azimuth)), math.cos(math.radians(self.azimuth))
        return np.array([(cos, sin, 0), (-sin, cos, 0), (0, 0, 1)])

    def view(self, style: Style) -> Matrix:
        """The 4 by 4 matrix from the world to the camera's axes: x to the right, y down and z ahead."""
        pitch = math.radians(self.elevation if style == "studio" or self.from_above else 0)
        sin, cos = math.sin(pitch), math.cos(pitch)
        view = np.eye(4)
        view[:3, :3] = np.array([(1, 0, 0), (0, -sin, -cos), (0, cos, -sin)]) @ self._turn
        view[:3, 3] = (0, 0, DISTANCE * self.width) - view[:3, :3] @ self.target
        return view

    def projection(self, style: Style, size: int, middle: tuple[float, float]) -> Matrix:
        """The 3 by 4 matrix from its axes to a homogeneous column and row, with the target at `middle`."""
        (column, row), focal, zoom = middle, DISTANCE * size, size / self.width
        if style == "studio":
            return np.array([(focal, 0, column, 0), (0, focal, row, 0), (0, 0, 1, 0)])
        rise = 0 if self.from_above else self.flat_depth
        return np.array([(zoom, 0, 0, column), (0, zoom, -zoom * rise, row + focal * rise), (0, 0, 0, 1)])

    @cached_property
    def packed(self) -> NDArray[np.float64]:
        """For the compiled renderers.

        In order: x, z, width, distance, sine and cosine of the elevation, flat depth, and 1 if from above.
        """
        sin, cos = math.sin(math.radians(self.elevation)), math.cos(math.radians(self.elevation))
        x, z = self.centre
        z, depth = (0, 0) if self.from_above else (z, self.flat_depth)
        return np.array([x, z, self.width, DISTANCE * self.width, sin, cos, depth, self.from_above], float)

    @cached_property
    def _faces_the_plane(self) -> bool:
        return not (self.from_above or self.azimuth or self.centre_y)

    def arranged(self, shapes: Rows, style: Style) -> Rows:
        """The shapes as a renderer needs them. Both renderers are written for a view of the plane y = 0."""
        if self._faces_the_plane:
            return shapes
        shapes, (across, back, _) = shapes.copy(), self.target
        shapes[:, CENTRE + 1] -= back
        if self.azimuth:
            shapes[:, CENTRE] -= across
            for x in (CENTRE, AXES, AXES + 3, AXES + 6):
                shapes[:, x : x + 3] = shapes[:, x : x + 3] @ self._turn.T
            shapes[:, CENTRE] += across
        for y in (CENTRE + 1, AXES + 1, AXES + 4, AXES + 7) if self.from_above else ():
            if style == "flat":  # stand the ground up to face the viewer
                shapes[:, y], shapes[:, y + 1] = -shapes[:, y + 1], shapes[:, y].copy()
            else:  # the renderer mirrors the picture back, so that the light falls from its top
                shapes[:, y] *= -1
        return shapes

    def extent(self, shapes: Rows) -> float:
        """How near the shapes come to the frame's edge in either style: 0 is the middle and 1 the edge."""
        from .render.geometry import extent

        if not self._faces_the_plane:
            flat = self.arranged(shapes[shapes[:, ONLY] != STUDIO_ONLY], "flat")
            studio = self.arranged(shapes[shapes[:, ONLY] != FLAT_ONLY], "studio")
            flat[:, ONLY], studio[:, ONLY] = FLAT_ONLY, STUDIO_ONLY
            shapes = np.concatenate([flat, studio])
        return extent(shapes, self.packed)
