"""Compiled vector arithmetic on tuples, and packed shapes moved and measured with it."""

import math

from ..shapes import (
    AXES,
    BOX,
    CAPSULE,
    CENTRE,
    FLAT_ONLY,
    HALF,
    KIND,
    ONLY,
    SPHERE,
    STUDIO_ONLY,
    Rows,
)
from .compiled import entry, inlined, inner
from .lanes import Flags, where

Vector = tuple[float, float, float]


@inlined
def add(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times


@inlined
def scale(a: Vector, times: float) -> Vector:
    return a[0] * times, a[1] * times, a[2] * times


@inlined
def product(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def absolute(a: Vector) -> Vector:
    return abs(a[0]), abs(a[1]), abs(a[2])


@inlined
def blend(a: Vector, b: Vector, share: float) -> Vector:
    return add(scale(a, 1.0 - share), b, share)


@inlined
def pick(flags: Flags, a: Vector, b: Vector) -> Vector:
    return where(flags, a[0], b[0]), where(flags, a[1], b[1]), where(flags, a[2], b[2])


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def unit(a: Vector) -> Vector:
    return scale(a, 1.0 / math.sqrt(dot(a, a) + 1e-30))


@inlined
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@inlined
def inverse(value: float) -> float:
    """Large, but finite, for 0."""
    return 1.0 / where(abs(value) > 1e-12, value, 1e-12)


@inlined
def triple(rows: Rows, i: int, column: int) -> Vector:
    return rows[i, column], rows[i, column + 1], rows[i, column + 2]


@inlined
def to_shape(rows: Rows, i: int, a: Vector) -> Vector:
    """A direction in the world, in the shape's own axes."""
    return dot(a, triple(rows, i, AXES)), dot(a, triple(rows, i, AXES + 3)), dot(a, triple(rows, i, AXES + 6))


@inner
def support(rows: Rows, i: int, direction: Vector) -> float:
    """The most that a point of the shape, taken from its centre, gives in a dot product with `direction`."""
    x, y, z = product(to_shape(rows, i, direction), triple(rows, i, HALF))
    if rows[i, KIND] >= BOX:
        return abs(x) + abs(y) + abs(z)
    if rows[i, KIND] == SPHERE or rows[i, KIND] == CAPSULE:
        straight = abs(z) if rows[i, KIND] == CAPSULE else 0.0
        return float(rows[i, HALF]) * math.sqrt(dot(direction, direction)) + straight
    return math.sqrt(x * x + y * y) + abs(z)


@inner
def in_studio(camera: Rows, point: Vector) -> Vector:
    """Across and up from the middle of the picture in frame widths, and the frame widths to a unit there."""
    y, z = point[1], point[2] - camera[1]
    zoom = camera[3] / (camera[3] + y * camera[5] - z * camera[4]) / camera[2]
    return (point[0] - camera[0]) * zoom, (y * camera[4] + z * camera[5]) * zoom, zoom


@inlined
def camera_ray(camera: Rows, view: Vector, x: float, y: float) -> tuple[Vector, Vector]:
    """The eye, and its heading through a place. `view` is the canvas's middle, pixel pitch and ground."""
    middle, pitch, _ = view
    ahead = (0.0, camera[5] * camera[3], -camera[4] * camera[3])
    up = (middle - y) * pitch
    heading = unit(add(ahead, ((x - middle) * pitch, up * camera[4], up * camera[5]), 1.0))
    return add((camera[0], 0.0, camera[1]), ahead, -1.0), heading


@inner
def _turn(poses: Rows, link: int, a: Vector) -> Vector:
    axis = triple(poses, link, 3)
    twice = scale(cross(axis, a), 2.0)
    return add(add(a, cross(axis, twice), 1.0), twice, poses[link, 6])


@entry
def place(rows: Rows, links: Rows, poses: Rows) -> None:
    """Move shapes from their links' frames into the world. A pose is a position and a quaternion."""
    for i in range(len(rows)):
        link = int(links[i])
        for column in (CENTRE, AXES, AXES + 3, AXES + 6):
            turned = _turn(poses, link, triple(rows, i, column))
            for k in range(3):
                rows[i, column + k] = turned[k] + (poses[link, k] if column == CENTRE else 0.0)


@entry
def extent(rows: Rows, camera: Rows) -> float:
    """How near the shapes come to the frame's edge in either style: 0 is the middle and 1 the edge."""
    most = 0.0
    for i in range(len(rows)):
        centre = triple(rows, i, CENTRE)
        if rows[i, ONLY] != STUDIO_ONLY:
            up = (0.0, camera[6], 1.0)
            most = max(most, (abs(centre[0] - camera[0]) + support(rows, i, (1.0, 0.0, 0.0))) / camera[2])
            most = max(most, (abs(dot(centre, up) - camera[1]) + support(rows, i, up)) / camera[2])
        if rows[i, ONLY] != FLAT_ONLY:
            across, upward, zoom = in_studio(camera, centre)
            ahead = (0.0, camera[5], -camera[4])
            # Along each edge's own line of sight, which allows for perspective.
            sideways = add((1.0, 0.0, 0.0), ahead, -across * camera[2] / camera[3])
            upwards = add((0.0, camera[4], camera[5]), ahead, -upward * camera[2] / camera[3])
            most = max(most, abs(across) + support(rows, i, sideways) * zoom)
            most = max(most, abs(upward) + support(rows, i, upwards) * zoom)
    return 2 * most
