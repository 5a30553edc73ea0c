"""Making PyBullet bodies from our shapes, and shapes from a URDF's visuals."""

import math
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

import numpy as np

from ...core.errors import InputError, unknown
from ..asset_files import find, resolve, text_of
from ..meshes import MESHES, NORMALS, placed_mesh
from ..shapes import BOX, CAPSULE, CYLINDER, MESH, SPHERE, UNPAINTED, Point, Shape, sphere
from .attachments import NO_TURN
from .bodies import BASE, Body, Link
from .bullet import Client, silenced

_NO_SHAPE = -1
_WHITE = (1.0, 1.0, 1.0, 1.0)
MAX_SOLIDS = 16
"""PyBullet silently drops the rest of a compound shape."""


def _geometries(bullet: Client) -> dict[int, int]:
    return {
        SPHERE: bullet.GEOM_SPHERE,
        CAPSULE: bullet.GEOM_CAPSULE,
        CYLINDER: bullet.GEOM_CYLINDER,
        BOX: bullet.GEOM_BOX,
        MESH: bullet.GEOM_MESH,
    }


def _quaternion(axes: Sequence[float]) -> tuple[float, ...]:
    xx, xy, xz, yx, yy, yz, zx, zy, zz = axes
    candidates = [
        (1 + xx - yy - zz, xy + yx, xz + zx, yz - zy),
        (xy + yx, 1 - xx + yy - zz, yz + zy, zx - xz),
        (xz + zx, yz + zy, 1 - xx - yy + zz, xy - yx),
        (yz - zy, zx - xz, xy - yx, 1 + xx + yy + zz),
    ]
    best = candidates[max(range(4), key=lambda k: candidates[k][k])]
    return tuple(part / math.hypot(*best) for part in best)


@cache
def _hull_folder() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="dolab-")


@cache
def _hull_file(mesh: int) -> str:
    """An OBJ file of a mesh's convex hull. PyBullet takes a compound shape's meshes only as files."""
    from scipy.spatial import ConvexHull

    points = np.unique(MESHES[mesh].triangles[:, :NORMALS].reshape(-1, 3), axis=0)
    corners, faces = np.unique(ConvexHull(points, qhull_options="QJ").simplices, return_inverse=True)
    lines = [f"v {x} {y} {z}\n" for x, y, z in points[corners]]
    lines += [f"f {a} {b} {c}\n" for a, b, c in faces.reshape(-1, 3) + 1]
    file = Path(_hull_folder().name, f"{mesh}.obj")
    file.write_text("".join(lines))
    return str(file)


def _collision(bullet: Client, shapes: Sequence[Shape]) -> int:
    solids = [shape for shape in shapes if shape.solid]
    if not solids:
        return _NO_SHAPE
    if len(solids) > MAX_SOLIDS:
        raise InputError(
            f"A body or link can have at most {MAX_SOLIDS} solid shapes. Give its trim solid=False."
        )
    return int(
        bullet.createCollisionShapeArray(
            shapeTypes=[_geometries(bullet)[shape.kind] for shape in solids],
            radii=[shape.half[0] for shape in solids],
            halfExtents=[shape.half for shape in solids],
            lengths=[2 * shape.half[2] for shape in solids],
            collisionFramePositions=[shape.centre for shape in solids],
            collisionFrameOrientations=[_quaternion(shape.axes) for shape in solids],
            fileNames=[_hull_file(shape.mesh) if shape.mesh else "" for shape in solids],
            meshScales=[shape.half for shape in solids],
        )
    )


def _volume(shape: Shape) -> float:
    ball, bar = 4 / 3 * math.pi * shape.half[0] ** 3, 2 * math.pi * math.prod(shape.half)
    return {SPHERE: ball, CAPSULE: ball + bar, CYLINDER: bar}.get(shape.kind, 8 * math.prod(shape.half))


def _centre_of_mass(shapes: Sequence[Shape]) -> list[float]:
    """Of the solid shapes, which are all equally dense."""
    weights = [(_volume(shape), shape.centre) for shape in shapes if shape.solid]
    total = sum(weight for weight, _ in weights) or 1.0
    return [sum(weight * centre[k] for weight, centre in weights) / total for k in range(3)]


def unseen_visual(bullet: Client) -> int:
    """A body that has no visual is meshed for PyBullet's own renderer, which is most of what it costs."""
    return int(bullet.createVisualShape(bullet.GEOM_BOX, halfExtents=(1, 1, 1)))


def from_shapes(
    bullet: Client,
    unseen: int,
    shapes: Sequence[Shape],
    collision: Sequence[Shape],
    links: Sequence[Link],
    at: Point,
    mass: float,
    friction: float,
) -> Body:
    joints = {"hinge": bullet.JOINT_REVOLUTE, "slider": bullet.JOINT_PRISMATIC, "fixed": bullet.JOINT_FIXED}
    for link in links:
        if link.joint not in joints:
            raise unknown("joint", link.joint, joints)
    body_id = bullet.createMultiBody(
        baseMass=mass,
        baseCollisionShapeIndex=_collision(bullet, collision),
        baseVisualShapeIndex=unseen,
        basePosition=at,
        baseInertialFramePosition=_centre_of_mass(collision),
        linkMasses=[link.mass for link in links],
        linkCollisionShapeIndices=[_collision(bullet, link.shapes) for link in links],
        linkVisualShapeIndices=[unseen] * len(links),
        linkPositions=[link.at for link in links],
        linkOrientations=[NO_TURN] * len(links),
        linkInertialFramePositions=[_centre_of_mass(link.shapes) for link in links],
        linkInertialFrameOrientations=[NO_TURN] * len(links),
        linkParentIndices=list(range(len(links))),
        linkJointTypes=[joints[link.joint] for link in links],
        linkJointAxis=[link.axis for link in links],
    )
    return Body(bullet, body_id, [shapes, *(link.shapes for link in links)], friction)


def from_urdf(
    bullet: Client, source: str | Path, folder: Path, at: Point, scale: float, fixed: bool, friction: float
) -> Body:
    """Load URDF text or a file. Either, and the files that it names, are looked for from `folder`."""
    if not 0 < scale < math.inf:
        raise InputError(f"A URDF's `scale` must be above 0, not {scale}.")
    text = str(source).lstrip()
    if not text.startswith("<"):
        source = find(source, folder)
        text, folder = text_of(source), source.parent
    robot = _parse_xml(text)  # PyBullet reads only UTF-8 without a byte-order mark, so it gets a clean copy
    textures = _locate_files(robot, folder)
    with tempfile.TemporaryDirectory() as temporary:
        file = Path(temporary, "body.urdf")
        file.write_bytes(ElementTree.tostring(robot, encoding="utf-8"))
        try:
            with silenced(1):  # its remarks would land among a command's results
                body_id = bullet.loadURDF(
                    str(file),
                    at,
                    useFixedBase=fixed,
                    flags=bullet.URDF_USE_IMPLICIT_CYLINDER,
                    globalScaling=scale,
                )
        except bullet.error as error:
            raise InputError(
                "PyBullet cannot load the URDF. It needs a named <robot> whose joints make its links one "
                "tree, with a <limit> on each revolute or prismatic joint. Meshes must be OBJ, STL or DAE."
            ) from error
    return Body(bullet, body_id, visuals(bullet, body_id, textures=textures)[0], friction)


def _parse_xml(text: str) -> ElementTree.Element:
    """Read XML as PyBullet does, which knows no namespaces and allows anything in a comment."""
    parser, tree = expat.ParserCreate(), ElementTree.TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    try:
        # The lines stay, so that an error names the right one.
        parser.Parse(re.sub(r"(?s)<!--.*?-->|<\?.*?\?>", lambda cut: "\n" * cut[0].count("\n"), text), True)
    except expat.ExpatError as error:
        raise InputError(f"The URDF is not well-formed XML: {error}.") from error
    return tree.close()


def _locate_files(robot: ElementTree.Element, folder: Path) -> dict[Path, Path | None]:
    """Give each of a URDF's meshes its whole path, and return the texture that the URDF gives each."""
    for element in robot.iterfind("link/*/geometry/mesh"):
        name = element.get("filename", "")
        if not (found := resolve(name, folder)):
            raise InputError(f"The URDF's mesh {name} does not exist in {folder} or a folder above it.")
        element.set("filename", str(found))
    images = {
        material.get("name"): resolve(texture.get("filename", ""), folder)
        for material in robot.iter("material")
        for texture in material.iter("texture")
    }
    return {
        Path(mesh.attrib["filename"]): images.get(material.get("name"))
        for visual in robot.iterfind("link/visual")
        for mesh in visual.iterfind("geometry/mesh")
        for material in visual.iter("material")
    }


def visuals(
    bullet: Client,
    body_id: int,
    *,
    coloured_only: bool = False,
    textures: Mapping[Path, Path | None] | None = None,
) -> tuple[list[list[Shape]], bool]:
    """The shapes that PyBullet would draw for a body's base and each link, and whether that is all.

    PyBullet draws a body that was given no visual in white. `coloured_only` leaves out such shapes,
    and meshes. `textures` are by mesh file.
    """
    kinds = {geometry: kind for kind, geometry in _geometries(bullet).items()}
    shapes: list[list[Shape]] = [[] for _ in range(bullet.getNumJoints(body_id) + 1)]
    complete = True
    for _, link, geometry, size, file, centre, turn, colour, *_ in bullet.getVisualShapeData(body_id):
        if colour[3] == 0:
            continue
        if geometry not in kinds or (coloured_only and (colour == _WHITE or kinds[geometry] == MESH)):
            complete = False
            continue
        halves = {BOX: [side / 2 for side in size], SPHERE: [size[0]] * 3}
        half = halves.get(kinds[geometry], [size[1], size[1], size[0] / 2])
        matrix = bullet.getMatrixFromQuaternion(turn)
        axes = [*matrix[0::3], *matrix[1::3], *matrix[2::3]]
        shape = sphere(centre, 1, colour[:3])._replace(kind=kinds[geometry], half=half, axes=axes)
        if shape.kind == MESH:  # a white one keeps its file's colours
            path = Path(os.fsdecode(file))
            shape = shape._replace(colour=UNPAINTED) if colour[:3] == _WHITE[:3] else shape
            shape = placed_mesh(shape, path, size, (textures or {}).get(path))
        shapes[link - BASE].append(shape)
    return shapes, complete
