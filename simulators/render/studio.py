"""The `studio` style: a ray caster that draws only the tiles that changed shapes can affect."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..shapes import FINISH, FLAT_ONLY, GLASS, GLOW, ONLY, PAINT, Rows
from .compiled import entry, inlined, inner
from .geometry import Vector, add, blend, camera_ray, pick, scale, triple
from .lanes import WIDTH, Lanes, any_of, lane, lane_numbers, load, spread, store, where
from .rays import FAR
from .regions import REGION_COLUMNS, ROLE, SHAPE, TILE, bound, columns
from .shading import (
    FOOTPRINT_COLUMNS,
    GLOWING,
    SEEN,
    SHADING,
    Lists,
    Sight,
    footprint,
    look,
    may_shade,
    shade,
)
from .triangles import Meshes

Canvas = NDArray[np.uint8]

SMALL = 176
"""Below this size marks are thinner than a pixel, so every pixel near a shape is sampled as an edge is."""
SMOOTH = 2.5 / 255
"""A tile is filled in from every other ray if no outline crosses it and its middle comes out within this."""
_PLACES = (
    (0.375, 0.125), (0.875, 0.375), (0.625, 0.875), (0.125, 0.625),
    (0.69, 0.19), (0.81, 0.69), (0.31, 0.81), (0.19, 0.31),
)  # fmt: skip
_EDGE_SAMPLES = np.array([_PLACES[:4] * 2, _PLACES]).transpose(0, 2, 1).copy()
"""Each lane's place in its pixel, across and down: for two pixels, and then for one."""
# What is kept for each tile is the most that any of its rays has of these: the coordinates of a point that
# can be shadowed, the same negated, and 1 for meeting the backdrop. They fill one set of lanes.
HIGH, LOW, SHOWS_BACKDROP = 0, 3, 6
# A pixel corner has those too, and then these.
COLOUR, SIGNATURE, CROSSED, ROW, COLUMN = 8, 11, 12, 13, 14

_COARSE = [(x, y) for y in range(0, TILE + 1, 2) for x in range(0, TILE + 1, 2)]
_FINE = [(x, y) for y in range(TILE + 1) for x in range(TILE + 1) if x % 2 or y % 2]
_CORNERS = np.array([*_COARSE, *((x + TILE, y) for x, y in _COARSE if x), *_FINE])
"""In the order that they are traced: every other one of a tile, those of the next tile, and then the rest."""
COARSE_END, FINE_START, FINE_END = len(_COARSE), len(_CORNERS) - len(_FINE), len(_CORNERS)


class Stage(NamedTuple):
    """What every tile of a picture shares."""

    rows: Rows
    footprints: Rows
    camera: Rows
    window: Vector
    """The canvas's middle, its pixel pitch, and the height of the ground."""
    backdrop: Rows
    traced: Rows
    """The last rays, with a row for each of a corner's columns."""


@inlined
def _at(corners: Rows, x: int, y: int) -> Vector:
    return triple(corners[y & 7], x, COLOUR)


@inlined
def _from_corners(
    corners: Rows, x: int, y: int, across: Lanes, down: Lanes, signature: Lanes
) -> tuple[Vector, Lanes]:
    """For a place in a pixel, the weighted sum of the corners that see the same faces, and their weight."""
    weight = spread(across, 0.0)
    total = (weight, weight, weight)
    for k in range(4):
        nearness = (across if k % 2 else 1.0 - across) * (down if k // 2 else 1.0 - down)
        nearness = where(signature == corners[(y + k // 2) & 7, x + k % 2, SIGNATURE], nearness, 0.0)
        total, weight = add(total, _at(corners, x + k % 2, y + k // 2), nearness), weight + nearness
    return total, weight


@inlined
def _sum_of_corners(corners: Rows, x: int, y: int) -> Vector:
    total = (0.0, 0.0, 0.0)
    for k in range(4):
        total = add(total, _at(corners, x + k % 2, y + k // 2), 1.0)
    return total


@inlined
def _put(canvas: Canvas, x: int, y: int, colour: Vector) -> None:
    canvas[y, x, 0] = int(colour[0] * 255.0 + 0.5)
    canvas[y, x, 1] = int(colour[1] * 255.0 + 0.5)
    canvas[y, x, 2] = int(colour[2] * 255.0 + 0.5)


@inlined
def _fill_if_smooth(canvas: Canvas, corners: Rows, listed: int, left: int, top: int, step: int) -> bool:
    """Fill a square from the 3 by 3 samples `step` apart, if they show that it has no detail."""
    signature = corners[top & 7, left, SIGNATURE]
    for k in range(9):
        row, x = (top + step * (k // 3)) & 7, left + step * (k % 3)
        # Shapes are convex, so one that all the rays cross has no outline between them.
        if corners[row, x, SIGNATURE] != signature or corners[row, x, CROSSED] != listed:
            return False
    outer = add(_at(corners, left, top), _at(corners, left + 2 * step, top), 1.0)
    outer = add(
        add(outer, _at(corners, left, top + 2 * step), 1.0),
        _at(corners, left + 2 * step, top + 2 * step),
        1.0,
    )
    error = add(_at(corners, left + step, top + step), outer, -0.25)
    if max(abs(error[0]), abs(error[1]), abs(error[2])) > SMOOTH:
        return False
    for down in range(2 * step):
        y, share = top + down // step * step, (down % step + 0.5) / step
        for half in range(2):
            x = left + half * step
            start = blend(_at(corners, x, y), _at(corners, x, y + step), share)
            end = blend(_at(corners, x + step, y), _at(corners, x + step, y + step), share)
            for across in range(step):
                _put(canvas, x + across, top + down, blend(start, end, (across + 0.5) / step))
    return True


@inner
def _shade(
    stage: Stage,
    meshes: Meshes | None,
    lists: Lists,
    eye: Vector,
    heading: Vector,
    sight: Sight,
    behind: Vector,
) -> Vector:
    """The rays' colours. What a tile keeps of them is left in `stage.traced`."""
    colour, point, lit = shade(
        stage.rows, meshes, stage.footprints, lists, eye, heading, sight, behind, stage.window[2]
    )
    for k in range(3):
        store(stage.traced[HIGH + k], where(lit, point[k], -FAR))
        store(stage.traced[LOW + k], where(lit, -point[k], -FAR))
    store(stage.traced[SHOWS_BACKDROP], where(sight[0][2] == 0.0, 1.0, 0.0))
    return colour


@inlined
def _shadow_reaches(footprints: Rows, i: int, tiles: Rows, at: int) -> bool:
    low, high = scale(triple(tiles, at, LOW), -1.0), triple(tiles, at, HIGH)
    half = add((1e-9, 1e-9, 1e-9), add(high, low, -1.0), 0.5)
    return low[0] <= high[0] and may_shade(footprints, i, blend(low, high, 0.5), half)


@inlined
def _trace_corners(
    stage: Stage,
    meshes: Meshes | None,
    lists: Lists,
    corners: Rows,
    left: int,
    top: int,
    at: int,
    end: int,
    ahead: bool,
) -> None:
    """Send rays through some of `_CORNERS`. Each is kept with its row, so that neighbours share them.

    Spare lanes take the corners that come next: the next tile's if `ahead`, and else the fine ones.
    """
    numbers = xs = ys = lane_numbers()
    traced, waiting, last = stage.traced, 0, FINE_START if ahead else FINE_END
    while at < end or waiting:
        x, y, free = left + _CORNERS[at, 0], top + _CORNERS[at, 1], numbers >= waiting
        xs, ys = where(free, x, xs), where(free, y, ys)
        waiting += corners[y & 7, x, ROW] != y
        at = FINE_START if at + 1 == COARSE_END and not ahead else at + 1
        if waiting == WIDTH or (at == last and waiting):
            behind = (ys, ys, ys)
            for y in range(top, top + TILE + 1):
                behind = pick(ys == y, triple(stage.backdrop, y, 0), behind)
            eye, heading = camera_ray(stage.camera, stage.window, xs, ys)
            sight, signature, crossed = look(stage.rows, meshes, lists, eye, heading)
            colour = _shade(stage, meshes, lists, eye, heading, sight, behind)
            for k in range(3):
                store(traced[COLOUR + k], colour[k])
            for column, values in ((SIGNATURE, signature), (CROSSED, crossed), (ROW, ys), (COLUMN, xs)):
                store(traced[column], values)
            for k in range(waiting):
                corner = corners[int(traced[ROW, k]) & 7, int(traced[COLUMN, k])]
                for column in range(COLUMN):
                    corner[column] = traced[column, k]
            waiting = 0


@inlined
def _sample_edges(
    canvas: Canvas,
    tile: Rows,
    stage: Stage,
    meshes: Meshes | None,
    lists: Lists,
    corners: Rows,
    pixels: Lists,
    small: bool,
) -> None:
    """Draw pixels that an outline crosses: two at a time with four rays each, or one with eight."""
    samples, together = (8, 1) if small else (4, 2)
    across, down = load(_EDGE_SAMPLES[int(small), 0]), load(_EDGE_SAMPLES[int(small), 1])
    first, traced = lane_numbers() < samples, stage.traced
    for start in range(0, len(pixels), together):
        last = min(start + together, len(pixels)) - 1
        x, y, other_x, other_y = pixels[start, 0], pixels[start, 1], pixels[last, 0], pixels[last, 1]
        xs, ys = where(first, x, other_x) + across, where(first, y, other_y) + down
        eye, heading = camera_ray(stage.camera, stage.window, xs, ys)
        sight, signature, _ = look(stage.rows, meshes, lists, eye, heading)
        # A face that a corner sees too is not shaded again.
        one = _from_corners(corners, x, y, across, down, signature)
        other = _from_corners(corners, other_x, other_y, across, down, signature)
        weight = where(first, one[1], other[1])
        colour = scale(pick(first, one[0], other[0]), 1.0 / (weight + 1e-12))
        if any_of(weight == 0.0):
            behind = pick(first, triple(stage.backdrop, y, 0), triple(stage.backdrop, other_y, 0))
            colour = pick(weight == 0.0, _shade(stage, meshes, lists, eye, heading, sight, behind), colour)
            for column in range(SHOWS_BACKDROP + 1):
                for k in range(WIDTH):
                    tile[column] = max(tile[column], traced[column, k])
        for at in range(start, last + 1):
            total = _sum_of_corners(corners, pixels[at, 0], pixels[at, 1])
            for k in range((at - start) * samples, (at - start + 1) * samples):
                total = add(total, (lane(colour[0], k), lane(colour[1], k), lane(colour[2], k)), 3.0)
            _put(canvas, pixels[at, 0], pixels[at, 1], scale(total, 1.0 / (4.0 + 3.0 * samples)))


@inner
def _draw_tile(
    canvas: Canvas,
    tile: Rows,
    stage: Stage,
    meshes: Meshes | None,
    lists: Lists,
    corners: Rows,
    edges: Lists,
    left: int,
    top: int,
    small: bool,
    ahead: bool,
) -> bool:
    """Returns whether the tile was smooth."""
    most = spread(lane_numbers(), -FAR)
    for start, end in ((0, COARSE_END), (FINE_START, FINE_END)):
        _trace_corners(stage, meshes, lists, corners, left, top, start, end, ahead and start == 0)
        for at in range(start, end):
            most = max(most, load(corners[(top + _CORNERS[at, 1]) & 7, left + _CORNERS[at, 0]]))
        store(tile, most)
        if start == 0 and _fill_if_smooth(canvas, corners, lists[SEEN, 0], left, top, 2):
            return True
    count = 0
    for y in range(top, top + TILE):
        for x in range(left, left + TILE):
            edge = small
            for k in range(1, 4):
                edge |= corners[(y + k // 2) & 7, x + k % 2, SIGNATURE] != corners[y & 7, x, SIGNATURE]
            if edge:
                edges[count, 0], edges[count, 1], count = x, y, count + 1
            else:
                _put(canvas, x, y, scale(_sum_of_corners(corners, x, y), 0.25))
    if count:
        _sample_edges(canvas, tile, stage, meshes, lists, corners, edges[:count], small)
    return False


@inlined
def _same_as_next(lists: Lists, at: int) -> bool:
    for role in range(3):
        for slot in range(lists[at, role, 0] + 1):
            if lists[at, role, slot] != lists[at + 1, role, slot]:
                return False
    return True


@entry
def cast(
    canvas: Canvas,
    tiles: Rows,
    empty: Canvas,
    empty_tiles: Rows,
    rows: Rows,
    meshes: Meshes | None,
    fixed: int,
    shown: int,
    changed: NDArray[np.bool_],
    backdrop: Rows,
    new_backdrop: bool,
    settings: tuple[Rows, int, float, bool],
    room: tuple[Rows, Rows, Rows, Rows, Lists, Lists, NDArray[np.bool_]],
) -> None:
    """Make a canvas show the first `shown` shapes. Any further ones are those that it must stop showing.

    Only the tiles that a `changed` shape or a `new_backdrop` affects are drawn. Those that the first `fixed`
    shapes have to themselves are copied from `empty`, unless that has no pixels.
    `room` is what it works in.
    """
    camera, size, ground, shadows = settings
    regions, footprints, traced, corners, edges, lists, flags = room
    side, count = canvas.shape[0], 0
    for i in range(len(rows)):
        finish = rows[i, FINISH]
        casts = shadows and finish != PAINT and finish != GLASS and finish != GLOW
        footprint(footprints, rows, i)
        for role, plays in ((SEEN, True), (SHADING, casts), (GLOWING, finish == GLOW)):
            if plays and rows[i, ONLY] != FLAT_ONLY:
                bound(regions[count], rows, i, role, camera, size, side / 2, ground)
                count += 1

    stage = Stage(rows, footprints, camera, (side / 2, camera[2] / size, ground), backdrop, traced)
    dirty, bare, width, small = flags[0], flags[1], side // TILE, size < SMALL
    for top in range(0, side, TILE):
        band, empty_band, smooth = tiles[top // TILE], empty_tiles[top // TILE], False
        for at in range(width):
            dirty[at], bare[at] = new_backdrop and band[at, SHOWS_BACKDROP] > 0.0, len(empty) > 0
            lists[at, SEEN, 0] = lists[at, SHADING, 0] = lists[at, GLOWING, 0] = 0
        for r in range(count):
            i, role = int(regions[r, SHAPE]), int(regions[r, ROLE])
            first, last = columns(regions, r, top, side)
            for at in range(first, last):
                if changed[i] and not dirty[at]:
                    dirty[at] = role != SHADING or _shadow_reaches(footprints, i, band, at)
                if i < shown:
                    if i >= fixed and bare[at]:
                        bare[at] = role == SHADING and not _shadow_reaches(footprints, i, empty_band, at)
                    lists[at, role, 0] += 1
                    lists[at, role, lists[at, role, 0]] = i
        for at in range(width):
            if dirty[at] and bare[at]:
                store(band[at], load(empty_band[at]))
                for y in range(top, top + TILE):
                    for x in range(at * TILE, (at + 1) * TILE):
                        for k in range(3):
                            canvas[y, x, k] = empty[y, x, k]
            elif dirty[at]:
                ahead = smooth and at + 1 < width and _same_as_next(lists, at)
                smooth = _draw_tile(
                    canvas, band[at], stage, meshes, lists[at], corners, edges, at * TILE, top, small, ahead
                )


@dataclass(frozen=True)
class _Drawing:
    """A canvas, what is kept for each of its tiles, and what it shows beside the scenery."""

    canvas: Canvas
    tiles: Rows
    backdrop: int
    shapes: Rows

    def copy(self) -> "_Drawing":
        return replace(self, canvas=self.canvas.copy(), tiles=self.tiles.copy())


class Studio:
    """Draws shapes over some scenery. A picture depends on them alone, though it starts from the last one.

    The canvas is square, `side` is a whole number of tiles, and a picture of `size` pixels is in its middle.
    Each of the `backdrops` has a colour for each row of pixel corners.
    """

    def __init__(
        self,
        scenery: Rows,
        camera: Rows,
        size: int,
        side: int,
        backdrops: Sequence[Rows],
        ground: float,
        shadows: bool,
    ) -> None:
        self._scenery, self._backdrops, self._settings = scenery, backdrops, (camera, size, ground, shadows)
        self._side = side
        self._empty: dict[int, _Drawing] = {}
        self._last: _Drawing | None = None

    def draw(self, shapes: Rows, meshes: Meshes | None, backdrop: int) -> Canvas:
        """The canvas, which holds this picture until the next is drawn."""
        if backdrop not in self._empty:
            self._empty[backdrop] = self._draw_scenery(meshes, backdrop)
        last, self._last = self._last, None
        kept = _shared(last.shapes, shapes) if last else set()
        start = last if last and kept else self._empty[backdrop].copy()
        self._last = self._redrawn(start, kept, shapes, meshes, backdrop)
        return self._last.canvas

    def _draw_scenery(self, meshes: Meshes | None, backdrop: int) -> _Drawing:
        side, nothing = self._side, self._scenery[:0]
        if other := next(iter(self._empty.values()), None):
            return replace(self._redrawn(other.copy(), set(), nothing, meshes, backdrop), tiles=other.tiles)
        all_backdrop = np.ones((side // TILE, side // TILE, WIDTH))
        blank = _Drawing(np.empty((side, side, 3), np.uint8), all_backdrop, -1, nothing)
        return self._redrawn(blank, set(), nothing, meshes, backdrop)

    def _redrawn(
        self, old: _Drawing, kept: set[bytes], shapes: Rows, meshes: Meshes | None, backdrop: int
    ) -> _Drawing:
        fixed, shown, side = len(self._scenery), len(self._scenery) + len(shapes), self._side
        gone = old.shapes[[row not in kept for row in _keys(old.shapes)]]
        rows = np.concatenate([self._scenery, shapes, gone])
        changed = np.ones(len(rows), bool)
        changed[:fixed], changed[fixed:shown] = False, [row not in kept for row in _keys(shapes)]
        empty = self._empty.get(backdrop) or replace(old, canvas=old.canvas[:0])
        corners = np.empty((8, side + 1, COLUMN))
        corners[..., ROW] = -1
        room = (
            np.empty((3 * len(rows), REGION_COLUMNS)),
            np.empty((len(rows), FOOTPRINT_COLUMNS)),
            np.zeros((COLUMN + 1, WIDTH)),
            corners,
            np.empty((TILE * TILE, 2), np.int64),
            # Lists are short, so their first slots lie together. With a spare, Numba always sees one layout.
            np.empty((shown + 2, side // TILE, 3), np.int64).transpose(1, 2, 0),
            np.empty((2, side // TILE), bool),
        )
        colours, is_new = self._backdrops[backdrop], backdrop != old.backdrop
        canvases = old.canvas, old.tiles, empty.canvas, empty.tiles
        cast(*canvases, rows, meshes, fixed, shown, changed, colours, is_new, self._settings, room)
        return replace(old, backdrop=backdrop, shapes=shapes.copy())


def _keys(shapes: Rows) -> list[bytes]:
    return [row.tobytes() for row in shapes]


def _shared(old: Rows, new: Rows) -> set[bytes]:
    """The shapes that are in both, if in the same order: it settles which of two coincident faces is seen."""
    there, wanted = _keys(old), _keys(new)
    both = set(there) & set(wanted)
    return both if [row for row in there if row in both] == [row for row in wanted if row in both] else set()
