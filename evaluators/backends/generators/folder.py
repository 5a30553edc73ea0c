"""`folder:`: images that exist already, whose file names say what they show."""

import os
import re
import unicodedata
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ....core.errors import InputError
from ....core.user_code import file_hash
from .images import Drawing
from .options import MAX_SAMPLES
from .protocol import Drawn, Generator, ImageReply, ImageRequest

EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp")
_NUMBERED = re.compile(r"(.+?)(?:[_-](?:s|sample[_-]?)?(\d+)| \((\d+)\))")
Parts = tuple[str, ...]


class ExistingImages(Generator):
    """A generator that draws nothing. More images may arrive between two starts of a run."""

    @abstractmethod
    def hashes(self, name: str) -> list[str]:
        """The SHA-256 of each of a prompt's images, in order of sample."""

    def is_current(self, drawing: Drawing) -> bool:
        """Whether a run's record still holds. It does not once that image, or an earlier sample, arrives."""
        hashes = self.hashes(drawing.name)
        return drawing.sha256 == (hashes[drawing.sample] if drawing.sample < len(hashes) else "")

    def check_unchanged(self, folder: Path, drawings: Iterable[Drawing]) -> None:
        """Refuse to go on with the run in `folder` if an image that it took has changed or is gone."""
        for drawing in drawings:
            if drawing.sha256 and drawing.sha256 not in self.hashes(drawing.name):
                raise InputError(
                    f"{folder} holds a run of other images: one of {drawing.name} has changed or is gone. "
                    "Choose another folder; the reply cache will spare the judge the images that it has seen."
                )


def source_folder(name: str) -> Path:
    """The folder that follows `folder:`."""
    if not (folder := Path(name).expanduser()).is_dir():
        raise InputError(f"{folder} is not a folder. Give folder: the folder that holds the images.")
    return folder.resolve()


class FolderGenerator(ExistingImages):
    """Images made elsewhere.

    Args:
        folder: From `source_folder`.
        paths: By each prompt's name, what the paths of its files may end with, less sample and extension.
        asked: The names that the run asks for, of which one at least must have a file.
    """

    def __init__(self, folder: Path, paths: Mapping[str, Iterable[str]], asked: Collection[str]) -> None:
        self._folder = folder
        self._hashes: dict[str, list[str]] = {}
        endings = defaultdict(list)
        for name, own in paths.items():
            for ending in set(map(_parts, own)):
                endings[ending].append(name)
        self._files, self._unmatched = _match(folder, endings)
        if not self._files.keys() & asked:
            files = self._unmatched or [path for paths in self._files.values() for path in paths]
            seen = f"such as {files[0].relative_to(folder)}" if files else "none"
            raise InputError(
                f"No image in {folder} matches a prompt of this run. Expected names such as "
                f"{next(iter(asked))}.png (or .jpg, .webp), and found {seen}. Check the folder and the names."
            )

    def samples(self, name: str) -> int:
        """How many images of a prompt it has, or 1, which is then missing."""
        if (count := len(self._files.get(name, ()))) > MAX_SAMPLES:
            raise InputError(
                f"{self._folder} has over {MAX_SAMPLES} images of {name}. Take fewer with `samples`."
            )
        return count or 1

    def identity(self) -> dict[str, Any]:
        return {"model": f"folder:{self._folder.name}", "folder": str(self._folder)}

    def notes(self) -> dict[str, Any]:
        return {"unmatched": [path.relative_to(self._folder).as_posix() for path in self._unmatched]}

    def draw(self, requests: Iterable[ImageRequest]) -> Drawn:
        for request in requests:
            paths = self._files.get(request.name, [])
            path = paths[request.sample] if request.sample < len(paths) else None
            try:
                drawn = ImageReply(path.read_bytes()) if path else ImageReply(status="missing")
            except OSError as error:
                drawn = ImageReply(status="failed", error=f"{path} cannot be read: {error.strerror}.")
            yield request, drawn

    def hashes(self, name: str) -> list[str]:
        if name not in self._hashes:
            paths = self._files.get(name, [])
            self._hashes[name] = [file_hash(path) if os.access(path, os.R_OK) else "" for path in paths]
        return self._hashes[name]


def _parts(name: str) -> Parts:
    """A path as any file system may have kept it: in another letter case, or with underscores for spaces."""
    *folders, stem = unicodedata.normalize("NFC", name).casefold().split("/")
    return (*(re.sub(r"[\s_-]+", " ", folder) for folder in folders), stem)


def _images(folder: Path) -> Iterator[Path]:
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        inner = (name for name in sorted(folders) if not name.startswith((".", "__MACOSX")))
        folders[:] = [name for name in inner if os.path.realpath(Path(parent, name)) not in visited]
        for name in sorted(files):
            if name.lower().endswith(EXTENSIONS) and not name.startswith("."):
                yield Path(parent, name)


def _match(folder: Path, endings: Mapping[Parts, list[str]]) -> tuple[dict[str, list[Path]], list[Path]]:
    """Each name's files in sample order, and the files that match no name."""
    found: dict[str, dict[int, Path]] = defaultdict(dict)
    unmatched = []
    for path in _images(folder):
        parts = _parts(path.relative_to(folder.parent).with_suffix("").as_posix())
        owner, sample = _owner(parts, endings), -1
        if owner is None and (numbered := _NUMBERED.fullmatch(parts[-1])):
            owner, sample = _owner((*parts[:-1], numbered[1]), endings), int(numbered[2] or numbered[3])
        if owner is None:
            unmatched.append(path)
        elif (other := found[owner].setdefault(sample, path)) != path:
            raise InputError(
                f"Both {other} and {path} match the prompt {owner}. Give the folder of one model's images, "
                "with one file for each sample."
            )
    return {name: [paths[sample] for sample in sorted(paths)] for name, paths in found.items()}, unmatched


def _owner(parts: Parts, endings: Mapping[Parts, list[str]]) -> str | None:
    """The name that the file's path ends with. Folders may be left off the front if that leaves no doubt."""
    for start in range(len(parts)):
        owners = endings.get(parts[start:], [])
        if exact := [name for name in owners if _parts(name) == parts[start:]]:
            return exact[0] if len(exact) == 1 else None
        # A bare file name counts only at the top: lower down, its folder may name some other prompt.
        if owners:
            return owners[0] if len(owners) == 1 and (start < len(parts) - 1 or len(parts) == 2) else None
    return None
