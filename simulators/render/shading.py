"""The colours that eight rays see in the `studio` style. Light adds up in squared display values."""

import math

import numpy as np
from numpy.typing import NDArray

from ..shapes import (
    AXES,
    BOX,
    CENTRE,
    COLOUR,
    FINISH,
    GLASS,
    GLOSS,
    GLOW,
    HALF,
    KIND,
    MESH,
    METAL,
    OPACITY,
    PAINT,
    WATER,
    Rows,
)
from .compiled import inlined, inner
from .geometry import (
    Vector,
    absolute,
    add,
    blend,
    clamp,
    cross,
    dot,
    pick,
    product,
    scale,
    support,
    to_shape,
    triple,
    unit,
)
from .lanes import WIDTH, Flags, Lanes, any_of, lane, lane_numbers, spread, where
from .rays import END, FAR, face, normal_at, passing, through
from .triangles import Meshes, finish_at, meet

Lists = NDArray[np.int64]
"""For each role, a count and then the shapes that may play that role in one tile of the picture."""
Hit = tuple[Lanes, Lanes, Lanes]
"""Where a ray enters and leaves shape i, and 4 * i + 1 + the `face` that it enters, or 0 for no shape."""
Sight = tuple[Hit, Hit, Hit, Lanes]
"""The nearest opaque shape on a ray, the two nearest clear ones from back to front, and a mesh's triangle."""

SEEN, SHADING, GLOWING = range(3)
KEY_LIGHT = (-0.36, -0.48, 0.8)
PENUMBRA = 0.09
"""How much a shadow's soft edge widens for each unit from its caster."""
GLOW_REACH = 2.2
"""In the glowing shape's radii."""
WHITE = (1.0, 1.0, 1.0)
TOP, FOOTPRINT_COLUMNS = 15, 16


@inlined
def _pigment(rows: Rows, i: int) -> Vector:
    return product(triple(rows, i, COLOUR), triple(rows, i, COLOUR))


@inner
def footprint(footprints: Rows, rows: Rows, i: int) -> None:
    """Note a box around the shape as the key light sees it, to rule out most shadow rays cheaply."""
    axis = triple(rows, i, AXES if rows[i, HALF] > rows[i, HALF + 2] and rows[i, KIND] >= BOX else AXES + 6)
    along = add(axis, KEY_LIGHT, -dot(axis, KEY_LIGHT))
    along = unit(along) if dot(along, along) > 1e-6 else (0.8, -0.6, 0.0)
    footprints[i, TOP] = rows[i, CENTRE + 2] + support(rows, i, (0.0, 0.0, 1.0))
    across = cross(KEY_LIGHT, along)
    for at, direction in ((0, KEY_LIGHT), (5, across), (10, along)):
        footprints[i, at], footprints[i, at + 1], footprints[i, at + 2] = direction
        footprints[i, at + 3] = dot(direction, triple(rows, i, CENTRE))
        footprints[i, at + 4] = support(rows, i, direction)


@inlined
def _cubed(value: Lanes) -> Lanes:
    return value * value * value


@inlined
def may_shade(footprints: Rows, i: int, point: Vector, half: Vector) -> Flags:
    """Whether a shape's shadow can reach the box around a point that is twice `half` in size."""
    lowest = dot(point, KEY_LIGHT) - dot(half, absolute(KEY_LIGHT))
    blur = PENUMBRA * (footprints[i, 3] + footprints[i, 4] - lowest)
    near: Flags = (footprints[i, TOP] >= point[2] - half[2] + 1e-6) & (blur > 0.0)
    for at in (5, 10):
        direction = triple(footprints, i, at)
        aside = abs(dot(point, direction) - footprints[i, at + 3]) - dot(half, absolute(direction))
        near = near & (aside <= footprints[i, at + 4] + blur)
    return near


@inlined
def _sunlit(
    rows: Rows,
    meshes: Meshes | None,
    footprints: Rows,
    lists: Lists,
    own: Lanes,
    point: Vector,
    wanted: Flags,
) -> Lanes:
    """The share of the key light that reaches a point, where that is `wanted`."""
    share, height = spread(own, 1.0), dot(point, KEY_LIGHT)
    for slot in range(1, lists[SHADING, 0] + 1):
        i = lists[SHADING, slot]
        near = wanted & (own != i) & may_shade(footprints, i, point, (0.0, 0.0, 0.0))
        if not any_of(near):
            continue
        if meshes is not None and rows[i, KIND] == MESH:  # its shadow has a sharp edge
            blocked = meet(rows, meshes, i, point, KEY_LIGHT, where(near, FAR, -1.0), True)[1] >= 0.0
            gap, along = spread(own, 0.0), where(blocked, max(footprints[i, 3] - height, 1e-9), 0.0)
        else:
            gap, along = passing(rows, i, point, KEY_LIGHT)
        clear = clamp(gap / (PENUMBRA * along + 1e-6), 0.0, 1.0)
        # Distant casters leave fainter shadows, as under a large lamp.
        darkness = (0.35 if rows[i, FINISH] == WATER else 1.0) / (1.0 + 0.1 * along)
        shaded = 1.0 - darkness * (1.0 - clear * clear * (3.0 - 2.0 * clear))
        share = where(near & (along > 0.0), min(share, shaded), share)
    return share


@inlined
def _in_lamplight(rows: Rows, lists: Lists, colour: Vector, point: Vector, normal: Vector) -> Vector:
    for slot in range(1, lists[GLOWING, 0] + 1):
        i = lists[GLOWING, slot]
        toward = add(triple(rows, i, CENTRE), point, -1.0)
        distance = math.sqrt(dot(toward, toward)) + 1e-9
        fading = max(0.0, 1.0 - distance / (GLOW_REACH * rows[i, HALF]))
        facing = max(0.0, dot(toward, normal) / distance)
        colour = add(colour, _pigment(rows, i), 2.2 * rows[i, OPACITY] * fading * fading * facing)
    return colour


@inlined
def _highlight(normal: Vector, heading: Vector) -> Lanes:
    """A broad highlight of the key light, from 0 to 1. Square it for a tighter one."""
    shine = max(0.0, dot(normal, unit(add(KEY_LIGHT, heading, -1.0))))
    for _ in range(4):
        shine = shine * shine
    return shine


@inlined
def _surface(
    rows: Rows, meshes: Meshes | None, lists: Lists, sight: Sight, eye: Vector, heading: Vector, point: Vector
) -> tuple[Vector, Vector, Vector, Lanes, Lanes]:
    """The pigment, normal, lit point and finish of each ray's opaque shape, and the shape if it is convex."""
    pigment = normal = scale(heading, 0.0)
    finish = own = spread(heading[0], -1.0)
    for slot in range(1, lists[SEEN, 0] + 1):
        i = lists[SEEN, slot]
        across, here = _face_of(sight[0], i)
        if not any_of(here):
            continue
        finish = where(here, rows[i, FINISH], finish)
        if meshes is not None and rows[i, KIND] == MESH:
            for k in range(WIDTH):
                this = here & (lane_numbers() == k)
                if any_of(this):
                    ray = lane(heading[0], k), lane(heading[1], k), lane(heading[2], k)
                    colour, outward = finish_at(rows, meshes, i, lane(sight[3], k), eye, ray)
                    pigment, normal = (
                        pick(this, product(colour, colour), pigment),
                        pick(this, outward, normal),
                    )
            # A mesh can shade itself. Lit from just above, its facets cast no shadows on their neighbours.
            point = add(point, normal, where(here, 0.02 * min(triple(rows, i, HALF)) + 1e-6, 0.0))
        else:
            pigment, own = pick(here, _pigment(rows, i), pigment), where(here, i, own)
            normal = pick(here, normal_at(rows, i, point, across), normal)
    return pigment, normal, point, finish, own


@inlined
def _lit(
    rows: Rows,
    lists: Lists,
    pigment: Vector,
    finish: Lanes,
    point: Vector,
    normal: Vector,
    heading: Vector,
    sunlit: Lanes,
) -> Vector:
    """The colour of an opaque surface."""
    facing, key = clamp(-dot(normal, heading), 0.0, 1.0), dot(normal, KEY_LIGHT)
    sunlit = where(key > 0.0, sunlit, 0.0)
    light = 0.33 + 0.15 * normal[2] + 0.1 * facing + 0.6 * key * sunlit
    colour = _in_lamplight(rows, lists, scale(pigment, light), point, normal)
    if any_of((finish == METAL) | (finish == GLOSS)):
        shine = _highlight(normal, heading) * sunlit
        shine, broad = shine * shine, shine
        mirrored = heading[2] + 2.0 * facing * normal[2]  # how far up the reflected ray points
        sky = 0.55 + 0.65 * clamp(2.5 * mirrored + 0.4, 0.0, 1.0)
        metal = add(scale(colour, sky), blend(pigment, WHITE, 0.5), 0.6 * shine)
        glancing = _cubed(1.0 - facing) * (0.2 + 0.15 * mirrored)
        gloss = add(colour, WHITE, glancing + 0.05 * broad + 0.65 * shine * _cubed(shine))
        colour = pick(finish == METAL, metal, pick(finish == GLOSS, gloss, colour))
    glow = blend(scale(pigment, 1.15), WHITE, 0.9 * _cubed(facing * facing))
    return pick(finish == PAINT, pigment, pick(finish == GLOW, glow, colour))


@inlined
def _behind_clear(
    rows: Rows, i: int, behind: Vector, point: Vector, across: Lanes, heading: Vector, depth: Lanes
) -> Vector:
    """The colour behind glass, water or thin paint, as seen through it. Nothing bends, so marks stay true."""
    finish, pigment = rows[i, FINISH], _pigment(rows, i)
    if finish == PAINT:
        return blend(behind, pigment, rows[i, OPACITY])
    if finish == WATER:
        thickness = min(1.0, depth * (0.5 / rows[i, HALF]))
        tinted = product(behind, blend(WHITE, pigment, 0.2 + 0.62 * thickness * thickness))
        colour = blend(tinted, pigment, 0.04 + 0.14 * thickness)
        return pick(across == END, blend(colour, blend(pigment, WHITE, 0.35), 0.5), colour)
    x, y, _ = to_shape(rows, i, add(point, triple(rows, i, CENTRE), -1.0))
    outward = (x * x + y * y) * (1.0 / rows[i, HALF] ** 2)
    open_top = blend(behind, scale(pigment, 0.55), 0.18 + 0.5 * outward * _cubed(outward))  # with its rim
    normal = normal_at(rows, i, point, across)
    glancing = 1.0 - abs(dot(normal, heading))
    colour = blend(behind, scale(pigment, 0.45), 0.05 + 1.1 * _cubed(glancing) / (1.0 + 0.3 * glancing))
    streak = max(0.0, 1.0 - 10 * abs(normal[0] + 0.62)) + 0.4 * max(0.0, 1.0 - 20 * abs(normal[0] - 0.78))
    return pick(across == END, open_top, blend(colour, WHITE, 0.45 * streak * streak * (3.0 - 2.0 * streak)))


@inlined
def is_clear(rows: Rows, i: int) -> bool:
    finish = rows[i, FINISH]
    return bool(finish in (GLASS, WATER) or (finish == PAINT and rows[i, OPACITY] < 1.0))


@inlined
def _face_of(hit: Hit, i: int) -> tuple[Lanes, Flags]:
    """Which face of a shape was hit, and whether it was that shape."""
    across = hit[2] - (4 * i + 1)
    return across, (across >= 0.0) & (across <= END)


@inner
def look(
    rows: Rows, meshes: Meshes | None, lists: Lists, eye: Vector, heading: Vector
) -> tuple[Sight, Lanes, Lanes]:
    """What a ray meets, a number that tells which faces it sees, and how many convex shapes it crosses."""
    crossed = triangle = zero = spread(heading[0], 0.0)
    # The two nearest clear shapes are seen through, which is enough for water in a glass.
    opaque, first, second = (zero + FAR, zero, zero), (zero + FAR, zero, zero), (zero + FAR, zero, zero)
    for slot in range(1, lists[SEEN, 0] + 1):
        i = lists[SEEN, slot]
        if meshes is not None and rows[i, KIND] == MESH:
            enter, found = meet(rows, meshes, i, eye, heading, opaque[0], False)
            opaque = pick(found >= 0.0, (enter, enter, zero + (4 * i + 1)), opaque)
            triangle = where(found >= 0.0, found, triangle)
            continue
        enter, leave = through(rows, i, eye, heading)
        met = (enter > 0.0) & (enter <= leave)
        if not any_of(met):
            continue
        crossed = where(met, crossed + 1.0, crossed)
        hit = (enter, leave, face(rows, i, add(eye, heading, enter)) + (4 * i + 1))
        if is_clear(rows, i):
            in_front = met & (enter < first[0])
            second = pick(in_front, first, pick(met & (enter < second[0]), hit, second))
            first = pick(in_front, hit, first)
        else:
            opaque = pick(met & (enter < opaque[0]), hit, opaque)

    signature = opaque[2]
    for distance, _, code in (second, first):
        signature = where((code > 0.0) & (distance <= opaque[0]), signature * 16384 + code, signature)
    return (opaque, second, first, triangle), signature, crossed


@inlined
def shade(
    rows: Rows,
    meshes: Meshes | None,
    footprints: Rows,
    lists: Lists,
    eye: Vector,
    heading: Vector,
    sight: Sight,
    backdrop: Vector,
    ground: float,
) -> tuple[Vector, Vector, Flags]:
    """The display colour of what a ray meets, the point there, and whether a shadow would show on it."""
    nearest, _, code = sight[0]
    # The backdrop takes the shadows that fall on the ground.
    point = add(eye, heading, where(code > 0.0, nearest, (ground - eye[2]) / min(heading[2], -1e-12)))
    pigment, normal, point, finish, own = _surface(rows, meshes, lists, sight, eye, heading, point)
    takes_light = (dot(normal, KEY_LIGHT) > 0.0) & (finish != GLOW) & (finish != PAINT)
    wanted = takes_light | ((code == 0.0) & (heading[2] < 0.0))
    sunlit = _sunlit(rows, meshes, footprints, lists, own, point, wanted)
    colour = scale(product(backdrop, backdrop), 0.62 + 0.38 * sunlit)
    if any_of(code > 0.0):
        colour = pick(code > 0.0, _lit(rows, lists, pigment, finish, point, normal, heading, sunlit), colour)

    for hit in (sight[1], sight[2]):
        enter, leave, _ = hit
        for slot in range(1, lists[SEEN, 0] + 1 if any_of(enter < nearest) else 0):
            i = lists[SEEN, slot]
            across, here = _face_of(hit, i)
            here = here & (enter < nearest)
            if any_of(here):
                # Water looks deep up to its edge, where its level is read, yet hardly tints what is in it.
                depth = where(nearest < leave, nearest - enter, rows[i, HALF] + (leave - enter) * 0.5)
                seen = _behind_clear(rows, i, colour, add(eye, heading, enter), across, heading, depth)
                colour = pick(here, seen, colour)

    for slot in range(1, lists[GLOWING, 0] + 1):
        i = lists[GLOWING, slot]
        gap = passing(rows, i, eye, heading)[0]
        fading = where(gap > 0.0, max(0.0, 1.0 - gap / ((GLOW_REACH - 1.0) * rows[i, HALF])), 0.0)
        colour = blend(
            colour, scale(_pigment(rows, i), 1.1), min(1.0, 0.62 * rows[i, OPACITY] * _cubed(fading))
        )

    red, green, blue = clamp(colour[0], 0.0, 1.0), clamp(colour[1], 0.0, 1.0), clamp(colour[2], 0.0, 1.0)
    return (math.sqrt(red), math.sqrt(green), math.sqrt(blue)), point, wanted
