"""The `flat` style: each shape's outline, filled, painted from back to front."""

import math

import numpy as np
from numpy.typing import NDArray

from ..shapes import (
    AXES,
    CAPSULE,
    CENTRE,
    COLOUR,
    CYLINDER,
    FINISH,
    GLASS,
    GLOW,
    HALF,
    KIND,
    MESH,
    NAME,
    ONLY,
    OPACITY,
    PAINT,
    SPHERE,
    STUDIO_ONLY,
    WATER,
    Rows,
)
from .compiled import entry, inner
from .geometry import Vector, blend, clamp, dot, scale, support, triple, unit
from .layers import Layers, surface
from .rays import FAR
from .shading import KEY_LIGHT
from .triangles import Meshes, finish_at, meet

Canvas = NDArray[np.uint8]
Pair = tuple[float, float]

HALO = 1.9
"""How far a glow reaches, in its own radii."""
FROM_ABOVE = 7
"""The place in a packed camera that says whether it looks straight down."""
PLAN_LINE_WIDTH = 1.2
"""In pixels. A larger view from above holds more things, not larger ones, so its outlines stay thin."""
LINE_COLOUR, LINE_SHARE = (0.1, 0.12, 0.18), 0.62
"""An outline has the colour of what it surrounds, mixed with this."""
_AROUND = ((-0.125, -0.375), (0.375, -0.125), (0.125, 0.375), (-0.375, 0.125))
"""Four samples of a pixel, from its middle."""


@inner
def _on_screen(rows: Rows, i: int, axis: int, depth: float, zoom: float) -> Pair:
    """One of the shape's half axes, in pixels across and up."""
    x, y, z = scale(triple(rows, i, AXES + 3 * axis), rows[i, HALF + axis] * zoom)
    return x, z + y * depth


@inner
def _slab(side: Pair, a: Pair, b: Pair, c: Pair) -> Vector:
    """The normal and half width of the strip, parallel to `side`, that holds the sum of three segments."""
    length = math.sqrt(side[0] ** 2 + side[1] ** 2)
    if length < 1e-6:
        return 0.0, 0.0, 1e9
    x, y = -side[1] / length, side[0] / length
    return x, y, abs(a[0] * x + a[1] * y) + abs(b[0] * x + b[1] * y) + abs(c[0] * x + c[1] * y)


@inner
def _from_swept_ellipse(x: float, y: float, a: Pair, b: Pair, along: Pair) -> float:
    """About how far a point is outside the ellipse with half axes a and b, swept along ±`along`."""
    inverse = 1.0 / (a[0] * b[1] - a[1] * b[0])
    u, v = (x * b[1] - y * b[0]) * inverse, (y * a[0] - x * a[1]) * inverse
    du, dv = (along[0] * b[1] - along[1] * b[0]) * inverse, (along[1] * a[0] - along[0] * a[1]) * inverse
    share = clamp((u * du + v * dv) / (du * du + dv * dv + 1e-12), -1.0, 1.0)
    u, v = u - du * share, v - dv * share
    radius = math.sqrt(u * u + v * v)
    slope = math.sqrt((u * b[1] - v * a[1]) ** 2 + (v * a[0] - u * b[0]) ** 2) * abs(inverse)
    return (radius - 1.0) * radius / slope if slope > 1e-9 else -1e9


@inner
def _put(canvas: Canvas, row: int, column: int, colour: Vector, share: float) -> None:
    for k in range(3):
        old = float(canvas[row, column, k])
        canvas[row, column, k] = int(old + (min(colour[k], 1.0) * 255.0 - old) * share + 0.5)


@inner
def _sight_line(camera: Rows, x: float, z: float) -> tuple[Vector, Vector]:
    """The start and heading of the ray through a point of the plane y = 0."""
    return (x, -camera[3], z + camera[3] * camera[6]), unit((0.0, 1.0, -camera[6]))


@inner
def _paint(
    canvas: Canvas, layers: Layers | None, rows: Rows, i: int, camera: Rows, size: int, halo: bool
) -> None:
    zoom, depth, kind, finish = size / camera[2], camera[6], rows[i, KIND], rows[i, FINISH]
    x, y, z = triple(rows, i, CENTRE)
    middle = canvas.shape[0] / 2
    left, top = middle + (x - camera[0]) * zoom, middle - (z + y * depth - camera[1]) * zoom
    a, b = _on_screen(rows, i, 0, depth, zoom), _on_screen(rows, i, 1, depth, zoom)
    c = (0.0, 0.0) if kind == SPHERE else _on_screen(rows, i, 2, depth, zoom)
    radius = rows[i, HALF] * zoom
    rounded = kind in (SPHERE, CAPSULE)
    elliptic = kind == CYLINDER and abs(a[0] * b[1] - a[1] * b[0]) > 0.02 * radius
    if kind == CYLINDER and not elliptic:
        a, b = (a[0] + b[0], a[1] + b[1]), (0.0, 0.0)
        stretch = radius / math.sqrt(a[0] ** 2 + a[1] ** 2 + 1e-18)
        a = (a[0] * stretch, a[1] * stretch)
    first, second, third = _slab(a, a, b, c), _slab(b, a, b, c), _slab(c, a, b, c)
    # A line thinner than a pixel is fainter, not wider.
    thinnest = radius if rounded or elliptic else min(first[2], second[2], third[2])
    # Floor tiles overlap by half a pixel, so that the background does not show through their joints.
    is_ground = z < 0.0 and not camera[FROM_ABOVE]
    reach = (HALO - 1.0) * radius if halo else 0.0
    half_width = support(rows, i, (zoom, 0.0, 0.0)) + reach + 1.0
    half_height = support(rows, i, (0.0, depth * zoom, zoom)) + reach + 1.0

    fill, opacity = triple(rows, i, COLOUR), 1.0
    line = blend(fill, LINE_COLOUR, LINE_SHARE)
    line_width = max(0.6, size / 230) * (1.6 if finish == GLASS else 1.0)
    if camera[FROM_ABOVE]:
        line_width = min(line_width, PLAN_LINE_WIDTH)
    if finish in (PAINT, WATER, GLOW) or is_ground or radius < 1.5 * line_width:
        line_width = 0.0
    if finish in (PAINT, GLASS, WATER):
        opacity = rows[i, OPACITY] * (1.0 if finish == PAINT else 0.1 if finish == GLASS else 0.5)

    for row in range(max(0, int(top - half_height)), min(canvas.shape[0], int(top + half_height) + 1)):
        up = top - row - 0.5
        for column in range(max(0, int(left - half_width)), min(canvas.shape[1], int(left + half_width) + 1)):
            across = column + 0.5 - left
            if rounded:
                share = clamp((across * c[0] + up * c[1]) / (c[0] ** 2 + c[1] ** 2 + 1e-12), -1.0, 1.0)
                outside = math.sqrt((across - c[0] * share) ** 2 + (up - c[1] * share) ** 2) - radius
            elif elliptic:
                outside = _from_swept_ellipse(across, up, a, b, c)
            else:
                outside = abs(across * first[0] + up * first[1]) - first[2]
                outside = max(outside, abs(across * second[0] + up * second[1]) - second[2])
                outside = max(outside, abs(across * third[0] + up * third[1]) - third[2])
            if halo:
                if outside < reach:
                    fading = 1.0 - max(outside, 0.0) / reach
                    _put(canvas, row, column, fill, min(1.0, 0.75 * rows[i, OPACITY] * fading * fading))
                continue
            if layers is not None and outside <= 0.0 and (finish != GLASS or layers.mask[row, column] == 0):
                start, heading = _sight_line(camera, x + across / zoom, z + y * depth + up / zoom)
                distance = surface(rows, None, i, start, heading) * heading[1]
                layers.mask[row, column] = rows[i, NAME]
                layers.depth[row, column] = distance if distance > 0.0 else camera[3] + y
            covered = min(clamp((0.75 if is_ground else 0.5) - outside, 0.0, 1.0), 2.0 * thinnest)
            if covered <= 0.0:
                continue
            colour = fill
            if finish == GLOW:
                colour = blend(fill, (1.0, 1.0, 1.0), clamp(-outside / radius * 1.25 - 0.15, 0.0, 0.8))
            elif elliptic and line_width > 0.0 and finish != GLASS:  # its side is darker than its upper end
                upper = 1.0 if c[1] > 0.0 else -1.0
                beyond = _from_swept_ellipse(across - upper * c[0], up - upper * c[1], a, b, (0.0, 0.0))
                colour = blend(fill, line, 0.35 * clamp(0.5 + beyond, 0.0, 1.0))
            edge = clamp(0.5 + outside + line_width, 0.0, 1.0) if line_width > 0.0 else 0.0
            if finish == GLASS and abs(across) < radius - line_width and up > 0.0:
                edge = 0.0  # a glass is open at the top
            _put(canvas, row, column, blend(colour, line, edge), covered * (opacity + (1.0 - opacity) * edge))


@inner
def _paint_mesh(
    canvas: Canvas, layers: Layers, rows: Rows, meshes: Meshes, i: int, camera: Rows, size: int
) -> None:
    """A mesh may wrap around other things, so it is painted by rays, wherever it is nearer than they are."""
    zoom, side = size / camera[2], canvas.shape[0]
    x, y, z = triple(rows, i, CENTRE)
    left, top = side / 2 + (x - camera[0]) * zoom, side / 2 - (z + y * camera[6] - camera[1]) * zoom
    half_width = support(rows, i, (zoom, 0.0, 0.0)) + 1.0
    half_height = support(rows, i, (0.0, camera[6] * zoom, zoom)) + 1.0
    reach = 3.0 * max(0.6, size / 230) / zoom  # takes a sample to about an outline's width from the middle
    for row in range(max(0, int(top - half_height)), min(side, int(top + half_height) + 1)):
        up = camera[1] + (side / 2 - row - 0.5) / zoom
        for column in range(max(0, int(left - half_width)), min(side, int(left + half_width) + 1)):
            across = camera[0] + (column + 0.5 - side / 2) / zoom
            middle, heading = _sight_line(camera, across, up)
            within = layers.depth[row, column] / heading[1]
            colour, covered, edge = (0.0, 0.0, 0.0), 0, 0.0
            for a, b in _AROUND:
                start = _sight_line(camera, across + a / zoom, up + b / zoom)[0]
                triangle = meet(rows, meshes, i, start, heading, within, False)[1]
                if triangle >= 0:
                    fill, normal = finish_at(rows, meshes, i, triangle, start, heading)
                    covered += 1
                    colour = blend(colour, scale(fill, 0.8 + 0.2 * dot(normal, KEY_LIGHT)), 1.0 / covered)
            if covered == 0:
                continue
            for a, b in _AROUND:
                start = _sight_line(camera, across + a * reach, up + b * reach)[0]
                edge += 0.6 * (meet(rows, meshes, i, start, heading, FAR, True)[1] < 0)
            _put(canvas, row, column, blend(colour, LINE_COLOUR, LINE_SHARE * min(edge, 1.0)), covered / 4)
            distance, triangle = meet(rows, meshes, i, middle, heading, within, False)
            if triangle >= 0:
                layers.mask[row, column], layers.depth[row, column] = rows[i, NAME], distance * heading[1]


@inner
def _layer(rows: Rows, i: int, camera: Rows) -> int:
    """The ground and what is painted on it come first, then water, so that things in it keep their colour."""
    if rows[i, CENTRE + 2] + support(rows, i, (0.0, 0.0, 1.0)) < 0.003 * camera[2]:
        return 0
    return 1 if rows[i, FINISH] == WATER else 2


@inner
def _goes_before(rows: Rows, i: int, other: int, camera: Rows) -> bool:
    """Whether a shape is painted before one that was added earlier: if it is lower down, or well behind."""
    if camera[FROM_ABOVE]:  # the higher top is painted later
        ahead = (0.0, 1.0, 0.0)
        distance = rows[i, CENTRE + 1] - support(rows, i, ahead)
        return bool(distance > rows[other, CENTRE + 1] - support(rows, other, ahead) + 1e-9)
    layer, others_layer = _layer(rows, i, camera), _layer(rows, other, camera)
    if layer != others_layer:
        return layer < others_layer
    if layer == 0:
        up = (0.0, 0.0, 1.0)
        return bool(
            rows[i, CENTRE + 2] + support(rows, i, up)
            < rows[other, CENTRE + 2] + support(rows, other, up) - 1e-9
        )
    depths = support(rows, i, (0.0, 1.0, 0.0)) + support(rows, other, (0.0, 1.0, 0.0))
    return bool(rows[i, CENTRE + 1] - rows[other, CENTRE + 1] > 0.75 * depths)


@entry
def paint(
    canvas: Canvas,
    layers: Layers | None,
    rows: Rows,
    meshes: Meshes | None,
    camera: Rows,
    size: int,
    order: NDArray[np.int64],
) -> None:
    """Paint shapes on a square canvas that has the picture of `size` pixels in its middle.

    For `layers` to be painted too, each shape has its mask id in place of its name. Meshes need them.
    `order` is room for a number for each shape.
    """
    for i in range(len(rows)):
        place = i
        while place > 0 and _goes_before(rows, i, order[place - 1], camera):
            order[place] = order[place - 1]
            place -= 1
        order[place] = i
    for place in range(len(rows)):
        i = int(order[place])
        if rows[i, ONLY] != STUDIO_ONLY and rows[i, KIND] != MESH:
            if rows[i, FINISH] == GLOW:
                _paint(canvas, layers, rows, i, camera, size, True)
            _paint(canvas, layers, rows, i, camera, size, False)
    if meshes is not None and layers is not None:
        for i in range(len(rows)):
            if rows[i, ONLY] != STUDIO_ONLY and rows[i, KIND] == MESH:
                _paint_mesh(canvas, layers, rows, meshes, i, camera, size)
