"""Where on the canvas each shape can be seen, cast a shadow or glow, so that a tile tests few of them."""

import math

from ..shapes import AXES, BOX, CENTRE, HALF, KIND, SPHERE, Rows
from .compiled import inlined, inner
from .geometry import Vector, add, clamp, dot, in_studio, support, triple
from .shading import GLOW_REACH, GLOWING, KEY_LIGHT, PENUMBRA, SHADING

TILE = 4  # pixels

# A region is a rectangle cut by two strips, each with a unit normal and the least and most along it.
SHAPE, ROLE, LEFT, RIGHT, TOP, BOTTOM, STRIPS, REGION_COLUMNS = 0, 1, 2, 3, 4, 5, 6, 14


@inner
def _on_canvas(camera: Rows, size: int, middle: float, point: Vector) -> Vector:
    across, up, zoom = in_studio(camera, point)
    return middle + across * size, middle - up * size, zoom * size


@inner
def _reach(
    rows: Rows,
    i: int,
    centre: Vector,
    grown: float,
    camera: Rows,
    size: int,
    middle: float,
    x: float,
    y: float,
) -> tuple[float, float]:
    """The least and most along a direction of the canvas that the shape covers, if it is moved and grown."""
    across, down, zoom = _on_canvas(camera, size, middle, centre)
    ahead = (0.0, camera[5], -camera[4])
    off_axis = ((across - middle) * x + (down - middle) * y) * camera[2] / size / camera[3]
    direction = add((x, -y * camera[4], -y * camera[5]), ahead, -off_axis)
    nearer = camera[3] * size / camera[2] / zoom  # its distance from the camera
    nearer /= max(nearer - support(rows, i, ahead) - grown, 1e-3)
    half = (support(rows, i, direction) + grown * math.sqrt(dot(direction, direction))) * zoom * nearer
    return across * x + down * y - half, across * x + down * y + half


@inner
def bound(
    region: Rows, rows: Rows, i: int, role: int, camera: Rows, size: int, middle: float, ground: float
) -> None:
    centre, half, kind = triple(rows, i, CENTRE), triple(rows, i, HALF), rows[i, KIND]
    grown, sweep = (GLOW_REACH - 1.0) * half[0] if role == GLOWING else 0.0, 0.0
    if role == SHADING:
        height = max(0.0, centre[2] + support(rows, i, (0.0, 0.0, 1.0)) - ground)
        sweep = height / KEY_LIGHT[2] / (1 - 2 * PENUMBRA)
    far = add(centre, KEY_LIGHT, -sweep)

    # The strips run along the shape's longest axis, and along its shadow or else its second axis.
    axis = 0 if kind >= BOX and half[0] > half[2] else 2
    start = _on_canvas(camera, size, middle, centre)
    along = _on_canvas(camera, size, middle, add(centre, triple(rows, i, AXES + 3 * axis), 0.01))
    other = _on_canvas(
        camera, size, middle, far if role == SHADING else add(centre, triple(rows, i, AXES + 3), 0.01)
    )
    region[SHAPE], region[ROLE] = i, role
    for k in range(4):
        x, y = (1.0, 0.0) if k == 0 else (0.0, 1.0)
        if k >= 2:
            end = along if k == 2 else other
            x, y = end[1] - start[1], start[0] - end[0]
            if kind == SPHERE and (k == 2 or role != SHADING):
                x, y = 1.0, 1.0 if k == 2 else -1.0
            length = math.sqrt(x * x + y * y)
            x, y = (x / length, y / length) if length > 1e-9 else (1.0, 0.0)
        least, most = _reach(rows, i, centre, grown, camera, size, middle, x, y)
        if role == SHADING:
            shadow = _reach(rows, i, far, PENUMBRA * sweep, camera, size, middle, x, y)
            least, most = min(least, shadow[0]), max(most, shadow[1])
        if k < 2:
            region[LEFT + 2 * k], region[RIGHT + 2 * k] = least, most
        else:
            tile, at = TILE / 2 * (abs(x) + abs(y)), STRIPS + 4 * (k - 2)
            region[at], region[at + 1], region[at + 2], region[at + 3] = x, y, least - tile, most + tile


@inlined
def columns(regions: Rows, r: int, top: int, side: int) -> tuple[int, int]:
    """The first tile that a region touches in the band from pixel row `top`, and one past the last."""
    if regions[r, TOP] > top + TILE or regions[r, BOTTOM] < top:
        return 0, 0
    least, most = regions[r, LEFT] - TILE / 2, regions[r, RIGHT] + TILE / 2  # of a tile's middle
    for at in (STRIPS, STRIPS + 4):
        x, offset = regions[r, at], regions[r, at + 1] * (top + TILE / 2)
        if abs(x) > 1e-6:
            a, b = (regions[r, at + 2] - offset) / x, (regions[r, at + 3] - offset) / x
            least, most = max(least, min(a, b)), min(most, max(a, b))
    first = math.ceil(clamp(least / TILE - 0.5, 0.0, side / TILE))
    return first, math.floor(clamp(most / TILE + 0.5, 0.0, side / TILE))
