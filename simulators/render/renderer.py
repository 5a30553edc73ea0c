"""Drawing a scene's pictures: its scenery once for each backdrop, and what moves once for each image."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.errors import unknown
from ..appearance import BACKDROP, BACKDROPS, MAX_SHIFT, SHIFT_ACROSS, SHIFT_UP
from ..camera import DISTANCE, Camera, Matrix
from ..masks import BACKDROP_ID, COMMON_IDS, OTHER_ID, SCENERY_ID, MaskId
from ..meshes import MESHES
from ..shapes import AXES, CENTRE, HALF, NAME, NAMES, SOURCE, Rows, Style, mix
from .flat import paint
from .layers import Layers, cast_layers
from .regions import REGION_COLUMNS, TILE
from .studio import Studio
from .triangles import Meshes, gather

Image = NDArray[np.uint8]


@dataclass(frozen=True)
class Frame:
    """A picture, and what is known of its pixels."""

    image: Image
    mask: NDArray[np.uint16] | None
    """For each pixel, the id of the object at its middle. Glass and water do not hide what is in them."""
    depth: NDArray[np.float32] | None
    """That object's z in the camera's axes, in scene units. The backdrop is twice as far as the target."""
    view: Matrix
    """4 by 4, from the world to the camera's axes: x to the right, y down and z ahead."""
    projection: Matrix
    """3 by 4, from those to a homogeneous column and row. The first pixel's middle is at (0.5, 0.5)."""


class Renderer:
    """A picture depends on its shapes alone, though what it shares with the last one is reused."""

    def __init__(
        self,
        scenery: Rows,
        camera: Camera,
        style: Style,
        size: int,
        *,
        shadows: bool,
        mask_ids: Sequence[MaskId] = COMMON_IDS,
    ) -> None:
        self.camera, self.style, self.size, self.shadows = camera, style, size, shadows
        self.scenery = camera.arranged(scenery, style)
        self._view = camera.view(style)
        self._ids = {entry.name: number for number, entry in enumerate(mask_ids)}
        self._mirrored = camera.from_above and style == "studio"
        # The canvas has a border, so that a camera shift is only a crop.
        self._border = math.ceil(MAX_SHIFT * size)
        self._side = -(-(size + 2 * self._border) // TILE) * TILE
        heights = np.abs(scenery[:, AXES + 2 : AXES + 9 : 3]) * scenery[:, HALF : HALF + 3]
        self._ground = float((scenery[:, CENTRE + 2] - heights.sum(axis=1)).min(initial=0.0))
        top, bottom = (0.82, 0.82) if style == "flat" else (0.0, 0.8)
        top, bottom = (bottom, top) if self._mirrored else (top, bottom)
        self._colours = [
            np.linspace(mix(tint, "white", top), mix(tint, "white", bottom), self._side + 1)
            for tint in BACKDROPS
        ]
        self._painted: dict[int, Image] = {}
        self._meshes: Meshes | None = None
        self._mesh_starts: dict[float, int] = {}

    def draw(self, shapes: Rows, appearance: Mapping[str, float]) -> Image:
        """The (size, size, 3) picture of the scenery with these shapes."""
        return self._cropped(self._canvas(shapes, appearance, None), appearance)

    def capture(self, shapes: Rows, appearance: Mapping[str, float], *, layers: bool = True) -> Frame:
        """The same picture with the camera's matrices, and with its mask and depth if `layers`."""
        left, top = self._corner(appearance)
        middle = (self._side / 2 - left, self._side / 2 - top)
        matrices = self._view.copy(), self.camera.projection(self.style, self.size, middle)
        if not layers:
            return Frame(self.draw(shapes, appearance), None, None, *matrices)
        whole = self._empty_layers.copy()
        canvas = self._canvas(shapes, appearance, whole)
        image, mask, depth = (self._cropped(array, appearance) for array in (canvas, *whole))
        return Frame(image, mask, depth, *matrices)

    def _canvas(self, shapes: Rows, appearance: Mapping[str, float], layers: Layers | None) -> Image:
        """Draw the shapes over the scenery, and add them to `layers`."""
        backdrop, shapes = int(appearance.get(BACKDROP, 0)), self.camera.arranged(shapes, self.style)
        if self.style == "studio":
            if layers is not None:
                self._add(None, layers, shapes, OTHER_ID)
            return self._studio.draw(self._with_meshes(shapes)[0], self._meshes, backdrop)
        canvas = self._flat_scenery(backdrop).copy()
        if layers is None and np.count_nonzero(shapes[:, SOURCE]):
            layers = self._empty_layers.copy()
        self._add(canvas, layers, shapes, OTHER_ID)
        return canvas

    def _flat_scenery(self, backdrop: int) -> Image:
        if backdrop not in self._painted:
            canvas = np.empty((self._side, self._side, 3), np.uint8)
            canvas[:] = self._colours[backdrop][0] * 255 + 0.5
            layers = self._blank_layers() if self.scenery[:, SOURCE].any() else None
            self._add(canvas, layers, self.scenery, SCENERY_ID)
            self._painted[backdrop] = canvas
        return self._painted[backdrop]

    @cached_property
    def _studio(self) -> Studio:
        scenery, camera = self._with_meshes(self.scenery)[0], self.camera.packed
        return Studio(scenery, camera, self.size, self._side, self._colours, self._ground, self.shadows)

    def _add(self, canvas: Image | None, layers: Layers | None, shapes: Rows, unnamed: int) -> None:
        """Add shapes to the layers, and in `flat` to the canvas too."""
        rows, meshes = self._with_meshes(shapes if layers is None else self._with_ids(shapes, unnamed))
        if canvas is not None:
            paint(canvas, layers, rows, meshes, self.camera.packed, self.size, np.empty(len(rows), np.int64))
        elif layers is not None:
            cast_layers(layers, rows, meshes, self.camera.packed, self.size, np.empty((1, REGION_COLUMNS)))

    def _with_meshes(self, shapes: Rows) -> tuple[Rows, Meshes | None]:
        """The shapes with each mesh's place among the meshes as its source, and the meshes if any."""
        if not any(sources := shapes[:, SOURCE].tolist()):
            return shapes, None
        if new := set(sources).difference([0], self._mesh_starts):
            used = [*self._mesh_starts, *new]  # so that no mesh's place ever changes
            self._meshes, starts = gather([MESHES[source] for source in used])
            self._mesh_starts = dict(zip(used, starts, strict=True))
        shapes = shapes.copy()
        shapes[:, SOURCE] = [self._mesh_starts.get(source, 0) for source in sources]
        return shapes, self._meshes

    def _corner(self, appearance: Mapping[str, float]) -> tuple[int, int]:
        """The column and row of the canvas at which the picture starts."""
        border = (self._side - self.size) // 2
        across, up = (round(appearance.get(shift, 0) * self.size) for shift in (SHIFT_ACROSS, SHIFT_UP))
        return border + across, border - up

    def _cropped(self, whole: NDArray[Any], appearance: Mapping[str, float]) -> NDArray[Any]:
        left, top = self._corner(appearance)
        return (whole[::-1] if self._mirrored else whole)[
            top : top + self.size, left : left + self.size
        ].copy()

    def _with_ids(self, shapes: Rows, unnamed: int) -> Rows:
        """The shapes with their mask ids in place of their names."""
        names, shapes = [NAMES.get(code) for code in shapes[:, NAME].tolist()], shapes.copy()
        for name in set(names).difference(self._ids):
            if name:
                raise unknown("object in the scene's `mask_names`:", name, self._ids)
        shapes[:, NAME] = [self._ids[name] if name else unnamed for name in names]
        return shapes

    @cached_property
    def _empty_layers(self) -> Layers:
        layers, unused = self._blank_layers(), np.zeros((self._side, self._side, 3), np.uint8)
        self._add(unused if self.style == "flat" else None, layers, self.scenery, SCENERY_ID)
        return layers

    def _blank_layers(self) -> Layers:
        sides, far = (self._side, self._side), 2 * DISTANCE * self.camera.width
        return Layers(np.full(sides, BACKDROP_ID, np.uint16), np.full(sides, far, np.float32))
