"""Where a ray meets a mesh, found through a bounding volume hierarchy, and how the mesh looks there."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..meshes import CORNERS, NORMALS, OWN_COLOUR, PLACES, TEXTURE, Mesh
from ..shapes import AXES, CENTRE, COLOUR, HALF, SOURCE, UNPAINTED, Rows
from .compiled import inlined, inner
from .geometry import Vector, add, blend, cross, dot, inverse, product, scale, to_shape, triple, unit
from .lanes import any_of, spread, where

LEAF = 4
"""The most triangles in a leaf."""
# A node's row has its box, and if it is a leaf the range of its triangles.
LOW, HIGH, FIRST, STOP, NODE_COLUMNS = 0, 3, 6, 7, 8
MET, MISSED = range(2)
_BACKWARD = np.arange(8)[:, None] >> np.arange(3) & 1
"""For each octant of directions, whether it runs against each axis."""


class Meshes(NamedTuple):
    """Several meshes, one after another. A shape's `SOURCE` is the row at which its mesh's nodes start."""

    nodes: Rows
    onward: NDArray[np.int32]
    """By node and octant, where rays go if they have `MET` or `MISSED` its box: near first, and 0 to end."""
    triangles: Rows
    texels: NDArray[np.uint8]


def _costs(boxes: Rows, owner: NDArray[np.intp], half: Rows) -> Rows:
    """For each box (-low and high), the area of one around its owner's boxes so far, times their number."""
    apart = 4 * np.cumsum(np.diff(owner, prepend=owner[0]) != 0)  # lifts each owner's above the last one's
    so_far = np.maximum.accumulate(boxes + apart[:, None]) - apart[:, None]
    x, y, z = ((so_far[:, :3] + so_far[:, 3:]) * half).T
    return np.asarray((x * y + y * z + z * x) * (np.arange(len(owner)) - np.searchsorted(apart, apart) + 1))


@lru_cache(maxsize=256)
def _hierarchy(mesh: Mesh) -> Meshes:
    """A binary tree, made level by level, whose nodes are split by the surface area heuristic."""
    corners = mesh.triangles[:, :NORMALS].reshape(-1, 3, 3)
    boxes, order = np.hstack([-corners.min(axis=1), corners.max(axis=1)]), np.arange(len(corners))
    first, counts, after = np.array([0]), np.array([len(order)]), np.zeros((1, 8), np.int32)
    nodes: list[Rows] = []
    onward = []
    while len(first):
        owner, starts = np.repeat(np.arange(len(first)), counts), np.cumsum(counts) - counts
        rank, split = np.arange(len(owner)) - starts[owner], counts > LEAF
        places = first[owner] + rank
        own = boxes[order[places]]
        orders = np.array([np.lexsort((middles, owner)) for middles in (own[:, 3:] - own[:, :3]).T])
        before = [np.roll(_costs(own[each], owner, mesh.half), 1) for each in orders]
        costs = np.add(before, [_costs(own[each[::-1]], owner[::-1], mesh.half)[::-1] for each in orders])
        costs[:, np.minimum(rank, counts[owner] - rank) <= counts[owner] // 16] = np.inf  # bounds the depth
        best = np.lexsort((costs.min(axis=0), owner))[starts]
        axis, cut = costs.argmin(axis=0)[best], rank[best]
        order[places] = order[places][orders[axis[owner], np.arange(len(owner))]]

        box = (np.maximum.reduceat(own, starts) + 1e-9) * np.repeat([-1, 1], 3)
        nodes.append(np.column_stack([box, first, first + counts * ~split]))
        children = sum(map(len, nodes)) + 2 * np.cumsum(split) - 2
        backward = _BACKWARD.T[axis]
        onward.append(
            np.stack([np.where(split[:, None], children[:, None] + backward, after), after], axis=2)
        )
        after = np.stack([np.where(backward == k, children[:, None] + 1 - k, after) for k in (0, 1)], axis=1)
        after = after[split].reshape(-1, 8)
        first = np.column_stack([first, first + cut])[split].ravel()
        counts = np.column_stack([cut, counts - cut])[split].ravel()
    return Meshes(np.vstack(nodes), np.vstack(onward, dtype=np.int32), mesh.triangles[order], mesh.texels)


def gather(meshes: Sequence[Mesh]) -> tuple[Meshes, list[int]]:
    """The meshes as compiled code takes them, and the row at which each one's nodes start."""
    parts = [_hierarchy(mesh) for mesh in meshes]
    whole = Meshes._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    starts = np.cumsum([(0, 0, 0), *((len(p.nodes), len(p.triangles), len(p.texels)) for p in parts)], axis=0)
    counts = np.diff(starts, axis=0)
    whole.nodes[:, FIRST:] += np.repeat(starts[:-1, 1], counts[:, 0])[:, None]
    whole.triangles[:, TEXTURE] += np.repeat(starts[:-1, 2], counts[:, 1])
    return whole, starts[:-1, 0].tolist()


@inlined
def _in_cube(rows: Rows, i: int, direction: Vector) -> Vector:
    x, y, z = to_shape(rows, i, direction)
    return x / rows[i, HALF], y / rows[i, HALF + 1], z / rows[i, HALF + 2]


@inlined
def _crossing(triangles: Rows, t: int, origin: Vector, direction: Vector) -> Vector:
    """The distance to a triangle's plane, and the weights of its second and third corners there."""
    corner = triple(triangles, t, CORNERS)
    first = add(triple(triangles, t, CORNERS + 3), corner, -1.0)
    second = add(triple(triangles, t, CORNERS + 6), corner, -1.0)
    offset, across = add(origin, corner, -1.0), cross(direction, second)
    determinant, along = dot(first, across), cross(offset, first)
    share = where(abs(determinant) > 1e-12, inverse(determinant), 0.0)  # a ray in its plane misses it
    return scale((dot(second, along), dot(offset, across), dot(direction, along)), share)


@inner
def meet(
    rows: Rows, meshes: Meshes, i: int, start: Vector, heading: Vector, within: float, any_will_do: bool
) -> tuple[float, float]:
    """The distance to the shape's nearest triangle that is closer than `within`, and its row, or else -1."""
    origin, direction = (
        _in_cube(rows, i, add(start, triple(rows, i, CENTRE), -1.0)),
        _in_cube(rows, i, heading),
    )
    slopes = inverse(direction[0]), inverse(direction[1]), inverse(direction[2])
    octant = any_of(slopes[0] < 0.0) + 2 * any_of(slopes[1] < 0.0) + 4 * any_of(slopes[2] < 0.0)
    nodes, base, node, found = meshes.nodes, int(rows[i, SOURCE]), 0, spread(within, -1.0)
    while True:
        k = base + node
        a = product(add(triple(nodes, k, LOW), origin, -1.0), slopes)
        b = product(add(triple(nodes, k, HIGH), origin, -1.0), slopes)
        enter = max(min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2]))
        leave = min(max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2]))
        node = meshes.onward[k, octant, MISSED]
        if any_of(max(enter, 0.0) <= min(leave, within)):
            node = meshes.onward[k, octant, MET]
            for t in range(int(nodes[k, FIRST]), int(nodes[k, STOP])):
                distance, u, v = _crossing(meshes.triangles, t, origin, direction)
                met = (min(u, v, 1.0 - u - v) >= -1e-9) & (distance > 0.0) & (distance < within)
                within, found = (
                    where(met, where(any_will_do, -1.0, distance), within),
                    where(met, float(t), found),
                )
        if node == 0:
            return within, found


@inlined
def _texel(meshes: Meshes, t: int, column: int, row: int) -> Vector:
    first, width, height = triple(meshes.triangles, t, TEXTURE)
    at = int(first) + row % int(height) * int(width) + column % int(width)
    return meshes.texels[at, 0] / 255.0, meshes.texels[at, 1] / 255.0, meshes.texels[at, 2] / 255.0


@inner
def finish_at(
    rows: Rows, meshes: Meshes, i: int, triangle: float, start: Vector, heading: Vector
) -> tuple[Vector, Vector]:
    """The colour where a ray meets a triangle, and the normal on the ray's side of it."""
    origin, direction = (
        _in_cube(rows, i, add(start, triple(rows, i, CENTRE), -1.0)),
        _in_cube(rows, i, heading),
    )
    triangles, t = meshes.triangles, int(triangle)
    _, u, v = _crossing(triangles, t, origin, direction)
    local = scale(triple(triangles, t, NORMALS), 1.0 - u - v)
    local = add(add(local, triple(triangles, t, NORMALS + 3), u), triple(triangles, t, NORMALS + 6), v)
    normal = (0.0, 0.0, 0.0)
    for axis in range(3):
        normal = add(normal, triple(rows, i, AXES + 3 * axis), local[axis] / rows[i, HALF + axis])
    corner = triple(triangles, t, CORNERS)
    outward = cross(
        add(triple(triangles, t, CORNERS + 3), corner, -1.0),
        add(triple(triangles, t, CORNERS + 6), corner, -1.0),
    )
    normal = scale(unit(normal), -math.copysign(1.0, dot(outward, direction)))

    colour = triple(rows, i, COLOUR)
    painted = colour != UNPAINTED
    if triangles[t, TEXTURE + 1] == 0:
        return colour if painted else triple(triangles, t, OWN_COLOUR), normal
    weights, places = (1.0 - u - v, u, v), triangles[t, PLACES:OWN_COLOUR]
    x = dot(weights, (places[0], places[2], places[4])) * triangles[t, TEXTURE + 1] - 0.5
    y = (1.0 - dot(weights, (places[1], places[3], places[5]))) * triangles[t, TEXTURE + 2] - 0.5
    column, row = math.floor(x), math.floor(y)
    upper = blend(_texel(meshes, t, column, row), _texel(meshes, t, column + 1, row), x - column)
    lower = blend(_texel(meshes, t, column, row + 1), _texel(meshes, t, column + 1, row + 1), x - column)
    texture = blend(upper, lower, y - row)
    return product(texture, colour) if painted else texture, normal
