"""Finding a scene's URDF and mesh files, and the meshes, materials and textures that they name."""

import codecs
import glob
import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

import pybullet_data

from ..core.errors import InputError

PYBULLET_DATA = Path(pybullet_data.getDataPath()).resolve()
_QUOTED = re.compile(r"""["']([^"'\n\0]+\.(?:urdf|obj|stl|dae))["']""", re.IGNORECASE)
_REFERENCES = {
    ".urdf": re.compile(r"""<(?:mesh|texture)\b[^>]*?\bfilename\s*=\s*["']([^"']+)"""),
    ".obj": re.compile(r"^\s*mtllib\s+(.*\S)", re.MULTILINE | re.IGNORECASE),
    ".mtl": re.compile(r"^\s*map_Kd\s+(.*\S)", re.MULTILINE | re.IGNORECASE),
    ".dae": re.compile(r"<init_from>\s*([^<]*[^<\s])"),
}
_TEXTURE_OPTIONS = re.compile(r"^(-\w+\s+(([-+.\d]+|on|off|[rgbmlz])\s+)+)+")


def find(name: str | Path, folder: Path) -> Path:
    """The file of this name in the folder, or else among those that come with PyBullet."""
    if found := _first_file([name], [folder, PYBULLET_DATA]):
        return found
    raise InputError(f"The file {folder / name} does not exist, and pybullet_data has no {name}.")


def resolve(name: str, folder: Path) -> Path | None:
    """The file that a file in this folder names. As in PyBullet, the folders above are searched too."""
    scheme, _, path = name.replace("\\", "/").rpartition("://")
    names = [path, path.partition("/")[2]] if scheme == "package" else [path]
    return _first_file(names, [folder, *folder.parents, PYBULLET_DATA])


def files_named(text: str, folder: Path) -> list[Path]:
    """The files in a reference. One in an OBJ or MTL file may have options, several names and a comment."""
    if found := resolve(text, folder):
        return [found]
    names = re.findall(r"""([^\s"].*?\.[a-zA-Z]\w*)(?:[\s"]|$)""", _TEXTURE_OPTIONS.sub("", text))
    return [path for name in names if (path := resolve(name, folder))]


def _first_file(names: Sequence[str | Path], folders: Sequence[Path]) -> Path | None:
    paths = (os.path.abspath(folder / name) for name in names for folder in folders)
    return next((Path(path) for path in paths if os.path.isfile(path)), None)


def text_of(file: Path) -> str:
    """An asset's text. Like PyBullet, this overlooks stray bytes in its comments and at its ends."""
    data = file.read_bytes()
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return re.sub(r"\r\n?", "\n", data.decode(encoding, errors="replace")).strip("\0\x1a") + "\n"


@lru_cache(maxsize=1024)
def _names_in(file: Path, modified: int) -> list[str]:
    pattern = _REFERENCES.get(file.suffix.lower())
    return pattern.findall(text_of(file)) if pattern else []


def references(file: Path) -> dict[str, list[Path]]:
    """The files that exist among those that a file names, by the name as it is written there."""
    found = {name: files_named(name, file.parent) for name in _names_in(file, file.stat().st_mtime_ns)}
    return {name: paths for name, paths in found.items() if paths}


def with_references(files: Iterable[Path]) -> list[Path]:
    """The files, and then all that they name, directly or not."""
    found = list(dict.fromkeys(files))
    for file in found:  # which grows meanwhile
        found += [path for path in dict.fromkeys(chain(*references(file).values())) if path not in found]
    return found


def quoted_in(code: str, folder: Path) -> list[Path]:
    """The URDF and mesh files whose names stand in some Python code. An f-string's field matches any text."""
    found: list[Path | None] = []
    for name in _QUOTED.findall(re.sub(r"""["']\s*/\s*f?["']""", "/", code)):
        relative = re.sub(r"^(\{[^}]*\})?/", "", name)  # what follows a folder that the code works out
        pattern = "*".join(map(glob.escape, re.split(r"\{[^}]*\}", relative)))
        names = glob.glob(pattern, root_dir=folder) or glob.glob(pattern, root_dir=PYBULLET_DATA) or [name]
        found += [resolve(each, folder) for each in sorted(names)]
    return [path for path in found if path]
