"""Shapes from mesh files, with their colours and textures."""

import hashlib
import inspect
import io
import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError, require
from .asset_files import find, references, with_references
from .shapes import MESH, UNPAINTED, BoxLook, Colour, Point, Rows, Shape, box
from .wavefront import clean_obj

# A triangle's row has its three corners, their normals, their places in the texture, and its own colour.
# Then come its texture's first texel, width and height. The width is 0 if it has none.
CORNERS, NORMALS, PLACES, OWN_COLOUR, TEXTURE, TRIANGLE_COLUMNS = 0, 9, 18, 24, 27, 30
MAX_TEXTURE = 1024  # pixels a side; a larger one is scaled down
CREASE = math.cos(math.radians(40))
"""A corner whose normal leans further than this from its face's is on an edge, and is not smoothed."""
_PLACING = (("-s", 1), ("-o", 0))
"""The options that scale and move a texture in an MTL file, with their defaults."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """A file's triangles, scaled to fill the cube from -1 to 1, so that they are placed as a box is."""

    file: Path
    triangles: Rows
    texels: NDArray[np.uint8]
    """The pixels of all its textures, one to a row."""
    centre: Rows
    half: Rows
    """The middle and half the size of its box, in the file's units."""


MESHES: dict[float, Mesh] = {}
"""Every mesh that has been read, by the number that stands for it in a shape: a hash of its content."""


def mesh(
    file: str | Path,
    at: Point = (0.0, 0.0, 0.0),
    colour: Colour = UNPAINTED,
    *,
    scale: float | Point = 1.0,
    roll: float = 0.0,
    tilt: float = 0.0,
    **look: Unpack[BoxLook],
) -> Shape:
    """A shape from an OBJ, STL or DAE file. As a solid it is its convex hull.

    Args:
        file: Beside the file that calls this, or else in `pybullet_data`.
        at: Where the file's origin goes.
        colour: Replaces the file's own colours, and tints its textures.
        scale: One factor, or one for each of the file's axes.
        roll: Degrees about x, before `tilt` and `turn`. 90 stands up a model whose y is up.
        tilt: As for `box`.
        look: As for `box`, except that a mesh is never clear and does not glow.

    Raises:
        InputError: If the file is missing or holds no triangles that can be read.
    """
    if look.get("finish") in ("glow", "glass", "water") or "opacity" in look:
        raise InputError("A mesh is opaque: its finish is matte, gloss, metal or paint.")
    frame = box(at, (1, 1, 1), colour, tilt=tilt, **look)
    sin, cos = math.sin(math.radians(roll)), math.cos(math.radians(roll))
    axes = np.array([(1, 0, 0), (0, cos, sin), (0, -sin, cos)]) @ np.reshape(frame.axes, (3, 3))
    caller = Path(inspect.getfile(inspect.currentframe().f_back))  # type: ignore[arg-type, union-attr]
    return placed_mesh(frame._replace(axes=axes.ravel().tolist()), find(file, caller.parent), scale)


def placed_mesh(frame: Shape, file: Path, scale: float | Point, texture: Path | None = None) -> Shape:
    """A file's mesh with its origin and axes at those of `frame`, whose look it takes too."""
    factors = np.asarray(scale, dtype=float)
    if factors.shape not in ((), (3,)) or not np.all(np.isfinite(factors) & (factors != 0)):
        raise InputError(f"The scale of {file.name} must be one number or three, and not 0. It is {scale}.")
    files = with_references([file, texture or file])
    code = _read(file, texture, tuple(each.stat().st_mtime_ns for each in files))
    found, axes = MESHES[code], np.reshape(frame.axes, (3, 3))
    return frame._replace(
        kind=MESH,
        mesh=code,
        centre=(frame.centre + found.centre * factors @ axes).tolist(),
        half=(found.half * np.abs(factors)).tolist(),
        axes=(axes.T * np.sign(factors)).T.ravel().tolist(),
    )


@lru_cache(maxsize=4096)
def _read(file: Path, texture: Path | None, modified: tuple[int, ...]) -> int:
    """Put a file's mesh in `MESHES`, and return its number. `texture` replaces the file's own."""
    from PIL import Image

    if file.suffix.lower() == ".dae":
        require("collada", "collada")
    blocks, texels = [], [np.zeros((1, 3), np.uint8)]
    try:
        for part in _parts(file):
            rows, image = _triangles(part, Image.open(texture) if texture else None)
            if image is not None:
                image = image.convert("RGB")
                image.thumbnail((MAX_TEXTURE, MAX_TEXTURE))
                rows[:, TEXTURE:] = sum(map(len, texels)), *image.size
                texels.append(np.asarray(image).reshape(-1, 3))
            blocks.append(rows)
    except Exception as error:  # the readers have no one class for a damaged file
        raise InputError(f"The mesh {file} cannot be read: {error}") from error
    if not blocks:
        raise InputError(f"The mesh {file} has no triangles.")
    triangles, pixels = np.concatenate(blocks), np.concatenate(texels)
    corners = triangles[:, :NORMALS].reshape(-1, 3)
    centre, half = (corners.max(axis=0) + corners.min(axis=0)) / 2, np.ptp(corners, axis=0) / 2
    half = np.maximum(half, 1e-6 * half.max())  # a flat mesh has no thickness
    code = int.from_bytes(hashlib.sha256(triangles.tobytes() + pixels.tobytes()).digest()[:6])
    triangles[:, :NORMALS] = ((corners - centre) / half).reshape(-1, 9)
    triangles[:, NORMALS:PLACES] *= np.tile(half, 3)
    MESHES[code] = Mesh(file, triangles, pixels, centre, half)
    return code


def _parts(file: Path) -> list[Any]:
    """The file's meshes as trimesh reads them, one for each material."""
    import trimesh

    beside: Any
    if (kind := file.suffix[1:].lower()) == "obj":
        content, beside = clean_obj(file)
    else:
        content = file.read_bytes()
        beside = {name: paths[0].read_bytes() for name, paths in references(file).items()}
    scene = trimesh.load_scene(io.BytesIO(content), kind, resolver=beside)
    if scene.units:
        scene = scene.convert_units("meters")
    return [part for part in scene.dump() if isinstance(part, trimesh.Trimesh) and part.area > 0]


def _triangles(part: Any, image: Any) -> tuple[Rows, Any]:
    """A part's rows, and the image of its texture if it has one: the given one, or else its own."""
    from trimesh.visual.material import empty_material

    rows = np.zeros((len(part.faces), TRIANGLE_COLUMNS))
    smooth, flat = part.vertex_normals[part.faces], part.face_normals[:, None]
    rows[:, :NORMALS] = part.triangles.reshape(-1, 9)
    rows[:, NORMALS:PLACES] = np.where((smooth * flat).sum(2, keepdims=True) > CREASE, smooth, flat).reshape(
        -1, 9
    )
    rows[:, OWN_COLOUR:TEXTURE] = UNPAINTED
    if part.visual.kind in ("vertex", "face"):
        rows[:, OWN_COLOUR:TEXTURE] = part.visual.face_colors[:, :3] / 255
    if part.visual.kind != "texture":
        return rows, None
    material = part.visual.material
    if hash(material) != hash(empty_material()):  # which trimesh makes up for a file that has none
        rows[:, OWN_COLOUR:TEXTURE] = material.main_color[:3] / 255
        image = image or getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
    if part.visual.uv is None or not len(part.visual.uv):
        return rows, None
    options = getattr(material, "kwargs", {})
    scale, offset = (np.array([*options.get(key, ()), rest, rest][:2], float) for key, rest in _PLACING)
    rows[:, PLACES:OWN_COLOUR] = (part.visual.uv[part.faces, :2] * scale + offset).reshape(-1, 6)
    return rows, image
