"""Tiles, rulers, dials and lamps: what labels are read from.

Give any of the first three a variable's boundaries as `zones`, and each label's span gets its own colour.
"""

import bisect
import math
from collections.abc import Sequence
from itertools import pairwise

from .shapes import Colour, Point, Shape, box, mix, sphere

ZONE_COLOURS = ("#74c69d", "#ffd966", "#f28fad", "#8ecae6", "#c3a6ec", "#f9a865")
"""From the lowest zone up: green, yellow, pink, blue, violet, orange."""
INK = "#2b3140"
_PLAIN = "#d9dde4"


def _zone_colour(value: float, zones: Sequence[float]) -> Colour:
    return ZONE_COLOURS[bisect.bisect(zones, value) % len(ZONE_COLOURS)] if zones else _PLAIN


def _steps(low: float, high: float, step: float) -> range:
    """Which multiples of `step` lie from low to high."""
    return range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)


def _pieces(low: float, high: float, cuts: Sequence[float]) -> list[tuple[float, float]]:
    edges = sorted({low, high, *(cut for cut in cuts if low < cut < high)})
    return [(start, end) for start, end in pairwise(edges) if end - start > 1e-9]


def tiles(
    left: float,
    right: float,
    *,
    zones: Sequence[float] = (),
    tile: float = 1.0,
    depth: float = 3.0,
    thickness: float | None = None,
) -> list[Shape]:
    """A strip of alternating tiles with its top at z = 0. Tile edges fall on multiples of `tile`.

    `zones` are boundaries. From the lowest up, zones are green, yellow, pink, blue, violet and orange.
    """
    thickness = 0.55 * tile if thickness is None else thickness
    strip = []
    for start, end in _pieces(left, right, [*zones, *(k * tile for k in _steps(left, right, tile))]):
        middle = (start + end) / 2
        colour = mix(_zone_colour(middle, zones), "white", 0.55 * (math.floor(middle / tile) % 2))
        strip.append(box((middle, 0, -thickness / 2), (end - start, depth, thickness), colour))
    return strip


def ruler(
    origin: Point,
    low: float,
    high: float,
    *,
    zones: Sequence[float] = (),
    tick: float = 1.0,
    width: float = 0.6,
    tilt: float = 90.0,
) -> list[Shape]:
    """A straight scale from `low` to `high`, measured from `origin`, with every fifth tick longer.

    It is upright unless `tilt` gives another direction, in degrees anticlockwise from the viewer's right.
    """
    x, y, z = origin
    cos, sin = math.cos(math.radians(tilt)), math.sin(math.radians(tilt))

    def bar(along: float, length: float, breadth: float, colour: Colour, nearer: float) -> Shape:
        centre = (x + along * cos, y - nearer, z + along * sin)
        return box(centre, (length, 0.01, breadth), colour, tilt=tilt, finish="paint")

    bands = [
        bar((start + end) / 2, end - start, width, _zone_colour((start + end) / 2, zones), 0)
        for start, end in _pieces(low, high, zones)
    ]
    ticks = [
        bar(k * tick, width / 7, width * (0.55 if k % 5 else 1), INK, 0.02)
        for k in (_steps(low, high, tick) if tick else ())
    ]
    return bands + ticks


def dial(
    centre: Point,
    radius: float,
    low: float,
    high: float,
    *,
    zones: Sequence[float] = (),
    tick: float = 10.0,
    zero: float = 0.0,
    clockwise: bool = False,
) -> list[Shape]:
    """An arc of a protractor from `low` to `high` degrees, facing the viewer, with a longer tick at 0.

    `zero` is the direction of its 0, in degrees anticlockwise from the viewer's right.
    """
    x, y, z = centre
    width = radius / 6

    def bar(angle: float, length: float, breadth: float, colour: Colour, nearer: float) -> Shape:
        turn = zero - angle if clockwise else zero + angle
        place = (
            x + radius * math.cos(math.radians(turn)),
            y - nearer,
            z + radius * math.sin(math.radians(turn)),
        )
        return box(place, (breadth, 0.01, length), colour, tilt=turn, finish="paint")

    arc = []
    for start, end in _pieces(low, high, zones):
        # Overlapping pieces leave no seam, and the outermost ones end exactly at the zone's edges.
        length = min(4.0, end - start)
        count = max(1, math.ceil((end - start - length) / 2))
        colour = _zone_colour((start + end) / 2, zones)
        for k in range(count + 1):
            angle = start + length / 2 + (end - start - length) * k / count
            arc.append(bar(angle, radius * math.radians(length), width, colour, 0))
    ticks = [bar(k * tick, width / 7, width * (0.6 if k else 1), INK, 0.02) for k in _steps(low, high, tick)]
    return arc + ticks


def lamp(centre: Point, radius: float, colour: Colour, *, on: bool, brightness: float | None = None) -> Shape:
    """A bulb that glows when on and is dark when off. `brightness`, from 0 to 1, shades either."""
    level = float(on) if brightness is None else brightness
    if on:
        return sphere(
            centre, radius, mix(colour, "white", 0.2 * level), finish="glow", opacity=0.5 + 0.6 * level
        )
    return sphere(centre, radius, mix("#16181f", colour, 0.2 + 0.45 * level), finish="gloss")
