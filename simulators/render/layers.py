"""A picture's mask and depth: which shape the ray through each pixel's middle meets, and how far ahead."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..shapes import FLAT_ONLY, KIND, MESH, NAME, ONLY, Rows
from .compiled import entry, inlined
from .geometry import Vector, camera_ray, dot
from .lanes import WIDTH, lane, lane_numbers, spread, where
from .rays import FAR, through
from .regions import TILE, bound, columns
from .shading import SEEN, is_clear
from .triangles import Meshes, meet


class Layers(NamedTuple):
    mask: NDArray[np.uint16]
    depth: NDArray[np.float32]

    def copy(self) -> "Layers":
        return Layers(self.mask.copy(), self.depth.copy())


@inlined
def surface(rows: Rows, meshes: Meshes | None, i: int, start: Vector, heading: Vector) -> float:
    """How far along a ray the shape is, or 0 if it is missed.

    A clear shape counts at its far side, so that it does not hide what is in it.
    """
    if meshes is not None and rows[i, KIND] == MESH:
        distance, triangle = meet(rows, meshes, i, start, heading, spread(heading[1], FAR), False)
        return where(triangle >= 0.0, distance, 0.0)
    enter, leave = through(rows, i, start, heading)
    return where((enter > 0.0) & (enter <= leave), leave if is_clear(rows, i) else enter, 0.0)


@entry
def cast_layers(
    layers: Layers, rows: Rows, meshes: Meshes | None, camera: Rows, size: int, region: Rows
) -> None:
    """Add shapes to the layers of a `studio` canvas. Each has its mask id in place of its name.

    `region` is room for one region.
    """
    mask, depth = layers
    side, ahead = mask.shape[0], (0.0, camera[5], -camera[4])
    view = (side / 2, camera[2] / size, 0.0)
    for i in range(len(rows)):
        if rows[i, ONLY] == FLAT_ONLY:
            continue
        bound(region[0], rows, i, SEEN, camera, size, side / 2, 0.0)
        for top in range(0, side, TILE):
            first, last = columns(region, 0, top, side)
            for y in range(top, top + TILE):
                for left in range(first * TILE, last * TILE, WIDTH):
                    xs = left + 0.5 + lane_numbers()
                    eye, heading = camera_ray(camera, view, xs, spread(xs, y + 0.5))
                    distances = surface(rows, meshes, i, eye, heading) * dot(heading, ahead)
                    for x in range(left, min(left + WIDTH, side)):
                        distance = np.float32(lane(distances, x - left))
                        if 0.0 < distance < depth[y, x]:
                            mask[y, x], depth[y, x] = rows[i, NAME], distance
