"""OBJ and MTL files, checked and written again in the one spelling that trimesh reads right.

Left to itself it skips lines that are indented or hold tabs, counts negative indices from the file's end, and
takes only one material file, all in silence.
"""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from .asset_files import PYBULLET_DATA, files_named, text_of

_LISTS = ("v", "vt", "vn")
"""What a face's corner counts through: vertices, places in the texture, and normals."""
_WITHOUT_SURFACE = ("o", "g", "s", "l", "p")
_MATERIALS = "materials"

_log = logging.getLogger(__name__)


def clean_obj(file: Path) -> tuple[bytes, dict[str, bytes]]:
    """The file's content, and what it names by name. Raises ValueError for a line that cannot be read."""
    lists: list[str] = []
    faces: list[str | list[list[int]]] = []
    libraries: list[Path] = []
    counts: Counter[str] = Counter()
    skipped: set[str] = set()
    for number, keyword, rest in _statements(file):
        try:
            if keyword in _LISTS:
                lists.append(f"{keyword} {_coordinates(keyword, rest)}")
                counts[keyword] += 1
            elif keyword == "f":
                faces.append(_corners(rest, counts))
            elif keyword == "usemtl":
                faces.append(" ".join([keyword, *rest.split()]))
            elif keyword == "mtllib":
                libraries += _named_by(file, rest)
            elif keyword not in _WITHOUT_SURFACE:
                skipped.add(keyword)
        except ValueError:
            raise ValueError(
                f"line {number} is {f'{keyword} {rest}'[:80]!r}. Correct or remove it."
            ) from None
    if skipped:
        _log.warning(f"Warning: only polygons are drawn, not the lines {sorted(skipped)[:8]} of {file}.")
    # A face without places in the texture gets the first, or trimesh would drop the texture.
    lines = [each if isinstance(each, str) else _face(each, counts["vt"] > 0) for each in faces]
    return "\n".join([f"mtllib {_MATERIALS}", *lists, *lines]).encode(), _materials(libraries)


def _statements(file: Path) -> Iterator[tuple[int, str, str]]:
    """Each line's number, its first word and the rest. A # can also be part of a name: "Material #25"."""
    begun = ""
    for number, line in enumerate(text_of(file).split("\n"), 1):
        words = re.sub(r"(^\s*#|\s#\s).*", "", begun + line).strip()
        begun = words[:-1] + " " if words.endswith("\\") else ""
        if words and not begun:
            keyword, *rest = words.split(maxsplit=1)
            yield number, keyword.lower(), "".join(rest)


def _named_by(file: Path, text: str) -> list[Path]:
    if not (found := files_named(text, file.parent)) and not file.is_relative_to(PYBULLET_DATA):
        _log.warning(f"Warning: {file} names {text}, which does not exist. The mesh is drawn without it.")
    return found


def _coordinates(keyword: str, text: str) -> str:
    numbers = list(map(float, text.partition("#")[0].split()))
    if keyword != "v":
        numbers = [*numbers, 0.0, 0.0][:3]
    elif len(numbers) < 3 or not all(map(math.isfinite, numbers)):
        raise ValueError
    return " ".join(map(str, numbers))


def _corners(text: str, counts: Mapping[str, int]) -> list[list[int]]:
    """Each corner's index in each of `_LISTS`, from 1. It is 0 where there is none."""
    corners = []
    for word in text.partition("#")[0].split():
        indices = zip(_LISTS, (int(index or 0) for index in f"{word}//".split("/")), strict=False)
        corners.append([index + counts[name] + 1 if index < 0 else index for name, index in indices])
    if len(corners) < 3 or min(vertex for vertex, _, _ in corners) < 1:
        raise ValueError
    return corners


def _face(corners: Iterable[list[int]], textured: bool) -> str:
    words = (f"{v}/{(place or 1) if textured else ''}/{normal or ''}" for v, place, normal in corners)
    return " ".join(["f", *(word.rstrip("/") for word in words)])


def _materials(libraries: Iterable[Path]) -> dict[str, bytes]:
    """The files' colours as one file, and its textures. A texture's scale and offset become `-s` and `-o`."""
    lines, images = [], dict[str, bytes]()
    for file in libraries:
        for _, keyword, rest in _statements(file):
            if keyword == "newmtl":
                lines.append(f"newmtl {rest}")
            elif keyword == "kd":
                lines.append(f"kd {rest.partition('#')[0]}")
            elif keyword == "map_kd" and (found := _named_by(file, rest)):
                images[name := str(len(images))] = found[0].read_bytes()
                lines += [f"map_kd {name}", *re.findall(r"(?<!\S)-[so](?:\s+[-+.\d]+(?=\s))+", rest)]
    return {_MATERIALS: "\n".join(lines).encode(), **images}
