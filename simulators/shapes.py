"""Shapes are data: a scene describes its picture once, and the simulator and both styles read it.

x runs to the viewer's right, y away from the viewer, and z up.
"""

import math
import struct
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Literal, NamedTuple, TypedDict, Unpack, get_args

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError, unknown

Point = Sequence[float]
Colour = str | tuple[float, float, float]
"""A CSS name or "#rrggbb", or red, green and blue from 0 to 1."""
Finish = Literal["matte", "gloss", "metal", "glow", "paint", "glass", "water"]
Style = Literal["flat", "studio"]
Rows = NDArray[np.float64]
"""Shapes packed one to a row, in the columns named below."""

STYLES: tuple[Style, ...] = get_args(Style)
FINISHES: tuple[Finish, ...] = get_args(Finish)

SPHERE, CAPSULE, CYLINDER, BOX, MESH = range(5)
"""A mesh fills a box, and counts as that box wherever only its bounds matter."""
MATTE, GLOSS, METAL, GLOW, PAINT, GLASS, WATER = range(7)
BOTH_STYLES, FLAT_ONLY, STUDIO_ONLY = range(3)
KIND, CENTRE, HALF, AXES, COLOUR, FINISH, OPACITY, ONLY = 0, 1, 4, 7, 16, 19, 20, 21
NAME, SOURCE, COLUMNS = 22, 23, 24

UNPAINTED = (0.62, 0.65, 0.7)
_UPRIGHT = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
_ONLY = {None: BOTH_STYLES, "flat": FLAT_ONLY, "studio": STUDIO_ONLY}
NAMES: dict[float, str] = {}
"""Every name that a shape has been given, by the number that stands for it in a packed row."""


class Look(TypedDict, total=False):
    """The keywords that every shape takes. Its colour is a CSS name, "#rrggbb", or RGB from 0 to 1."""

    finish: Finish
    """One of matte, gloss, metal, glow, glass, water, and paint, which is an unlit mark and never solid."""
    opacity: float
    """For paint, how much it hides what is behind it. For glow, how strong its halo is."""
    only: Style | None
    """Draw it only in the style "flat" or "studio"."""
    solid: bool
    """False for trim on a body, which is drawn but which rays and other bodies pass through."""


class BoxLook(Look, total=False):
    turn: float
    """Degrees anticlockwise, as seen from above."""


class Shape(NamedTuple):
    kind: int
    centre: Point
    half: Point
    """Half of its size along each of its own axes. A capsule's third is half of its straight part."""
    axes: Sequence[float]
    """Its own x, y and z axes, one after another."""
    colour: tuple[float, float, float]
    finish: int
    opacity: float
    only: int
    solid: bool
    name: str = ""
    """What a mask calls it."""
    mesh: int = 0
    """For a mesh, the number that stands for its triangles."""


_new_shape = partial(tuple.__new__, Shape)
"""A shape from a tuple of all its fields, several times faster than `Shape` makes it."""
_pack_row = struct.Struct(f"{COLUMNS}d").pack


@lru_cache(maxsize=256)
def rgb(colour: Colour) -> tuple[float, float, float]:
    if not isinstance(colour, str):
        return colour
    from PIL import ImageColor

    try:
        red, green, blue = ImageColor.getrgb(colour)[:3]
    except ValueError:
        raise InputError(
            f'Unknown colour {colour!r}. Give a CSS name such as "teal", or "#rrggbb".'
        ) from None
    return red / 255, green / 255, blue / 255


def mix(first: Colour, second: Colour, share: float) -> tuple[float, float, float]:
    """The colour that lies `share` of the way from the first to the second."""
    (r, g, b), (red, green, blue) = rgb(first), rgb(second)
    return r + (red - r) * share, g + (green - g) * share, b + (blue - b) * share


@lru_cache(maxsize=1024)
def _checked(
    colour: Colour, **look: Unpack[Look]
) -> tuple[tuple[float, float, float], int, float, int, bool]:
    """The fields of a shape from `colour` to `solid`."""
    finish, only = look.get("finish", "matte"), look.get("only")
    if not look.keys() <= Look.__optional_keys__:
        raise unknown("shape option", min(look.keys() - Look.__optional_keys__), Look.__annotations__)
    if finish not in FINISHES:
        raise unknown("finish", finish, FINISHES)
    if only not in _ONLY:
        raise unknown("style", only, STYLES)
    solid = look.get("solid", True) and finish != "paint"
    return rgb(colour), FINISHES.index(finish), look.get("opacity", 1.0), _ONLY[only], solid


def _shape(kind: int, centre: Point, half: Point, axes: Sequence[float], colour: Colour, look: Look) -> Shape:
    if len(centre) != 3 or not (half[0] > 0 and half[1] > 0 and half[2] >= 0 and math.isfinite(sum(centre))):
        raise InputError(f"A shape needs a place (x, y, z) and a size above 0, not {centre} and {half}.")
    return _new_shape((kind, centre, half, axes, *_checked(colour, **look), "", 0))


def _between(start: Point, end: Point) -> tuple[Point, float, Sequence[float]]:
    """The centre, half length and axes of a shape whose own z axis runs from start to end."""
    x, y, z = end[0] - start[0], end[1] - start[1], end[2] - start[2]
    centre = (start[0] + x / 2, start[1] + y / 2, start[2] + z / 2)
    length = math.hypot(x, y, z)
    if length == 0:
        return centre, 0.0, _UPRIGHT
    x, y, z = x / length, y / length, z / length
    across = math.hypot(x, z)
    a, c = (z / across, -x / across) if across > 1e-9 else (1.0, 0.0)
    return centre, length / 2, (a, 0.0, c, y * c, z * a - x * c, -y * a, x, y, z)


def sphere(centre: Point, radius: float, colour: Colour = UNPAINTED, **look: Unpack[Look]) -> Shape:
    """A ball. Every shape takes `finish`, `opacity`, `only` and `solid`, which `Look` describes."""
    return _shape(SPHERE, centre, (radius, radius, radius), _UPRIGHT, colour, look)


def rod(start: Point, end: Point, radius: float, colour: Colour = UNPAINTED, **look: Unpack[Look]) -> Shape:
    """A round bar with round ends."""
    centre, half_length, axes = _between(start, end)
    return _shape(CAPSULE, centre, (radius, radius, half_length), axes, colour, look)


def cylinder(
    start: Point, end: Point, radius: float, colour: Colour = UNPAINTED, **look: Unpack[Look]
) -> Shape:
    """A round bar with flat ends."""
    centre, half_length, axes = _between(start, end)
    return _shape(CYLINDER, centre, (radius, radius, max(half_length, 1e-6)), axes, colour, look)


def box(
    centre: Point, size: Point, colour: Colour = UNPAINTED, *, tilt: float = 0.0, **look: Unpack[BoxLook]
) -> Shape:
    """A box whose `size` is its width, depth and height.

    `tilt` turns it anticlockwise as seen from the front, and then `turn` as seen from above, in degrees.
    """
    cos, sin = math.cos(math.radians(tilt)), math.sin(math.radians(tilt))
    axes = (cos, 0.0, sin, 0.0, 1.0, 0.0, -sin, 0.0, cos)
    if turn := look.pop("turn", 0.0):
        c, s = math.cos(math.radians(turn)), math.sin(math.radians(turn))
        axes = (cos * c, cos * s, sin, -s, c, 0.0, -sin * c, -sin * s, cos)
    return _shape(BOX, centre, (size[0] / 2, size[1] / 2, max(size[2] / 2, 1e-6)), axes, colour, look)


def spot(centre: Point, width: float, depth: float, colour: Colour, opacity: float = 1.0) -> Shape:
    """An ellipse painted on level ground."""
    look = Look(finish="paint", opacity=opacity)
    return _shape(CYLINDER, centre, (width / 2, depth / 2, 0.001), _UPRIGHT, colour, look)


def path(points: Sequence[Point], radius: float, colour: Colour, **look: Unpack[Look]) -> list[Shape]:
    """Rods from each point to the next."""
    return [rod(start, end, radius, colour, **look) for start, end in pairwise(points)]


def flatten(shapes: Iterable[Shape | Iterable[Shape]]) -> list[Shape]:
    """Shapes and lists of shapes as one list."""
    return [shape for item in shapes for shape in ((item,) if isinstance(item, Shape) else item)]


def named(name: str, *shapes: Shape | Iterable[Shape]) -> list[Shape]:
    """The shapes as one object of a mask. The name must be one of the scene's `mask_names`."""
    return [_new_shape((*shape[:-2], name, shape.mesh)) for shape in flatten(shapes)]


@lru_cache(maxsize=4096)
def name_code(name: str) -> int:
    """The number that stands for a name in any process. It is 0 for no name."""
    code = zlib.crc32(name.encode())
    NAMES[code] = name
    return code


def pack(shapes: Iterable[Shape]) -> Rows:
    rows = [
        _pack_row(kind, *centre, *half, *axes, *colour, finish, opacity, only, name_code(name), mesh)
        for kind, centre, half, axes, colour, finish, opacity, only, _, name, mesh in shapes
    ]
    return np.ndarray((len(rows), COLUMNS), buffer=bytearray().join(rows))
