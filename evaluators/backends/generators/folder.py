"""`folder:`: images that exist already, in an earlier run or in a folder, where names say what they show."""

import os
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ....core.errors import InputError
from ....core.user_code import file_hash
from ....datasets.suites.suite import Suite
from ...cf.records import IMAGES_FOLDER, MAX_SAMPLES, Drawing, PromptEntry, read_drawings, stored_image
from ...cf.run import CF_RUN, CFRun
from ...runs.folder import RUN_FILE, Json, read_run_file
from .protocol import ImageReply, ImageRequest

EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp")
_NUMBERED = re.compile(r"(.+?)(?:[_-](?:s|sample[_-]?)?(\d+)| \((\d+)\))")
Parts = tuple[str, ...]


class ExistingImages(ABC):
    """A generator that draws nothing. More images may arrive between two starts of a run."""

    @abstractmethod
    def hashes(self, name: str) -> list[str]:
        """The SHA-256 of each of a prompt's images, in order of sample."""

    def is_current(self, drawing: Drawing) -> bool:
        """Whether a run's record still holds. It does not once that image, or an earlier sample, arrives."""
        hashes = self.hashes(drawing.name)
        return drawing.sha256 == (hashes[drawing.sample] if drawing.sample < len(hashes) else "")

    def check_unchanged(self, folder: Path) -> None:
        """Refuse to go on with the run in `folder` if an image that it took has changed or is gone."""
        for drawing in read_drawings(folder).values():
            if drawing.sha256 and drawing.sha256 not in self.hashes(drawing.name):
                raise InputError(
                    f"{folder} holds a run of other images: one of {drawing.name} has changed or is gone. "
                    "Choose another folder; the reply cache will spare the judge the images that it has seen."
                )

    def close(self) -> None:  # noqa: B027
        """It holds no file open."""


def run_at(folder: Path) -> Path | None:
    """The CF run whose folder, or folder of images, this is."""
    for candidate in [folder, *([folder.parent] if folder.name == IMAGES_FOLDER else [])]:
        try:
            # Images made elsewhere may come with another program's file of that name.
            if (candidate / RUN_FILE).is_file() and read_run_file(candidate)["format"] == CF_RUN.name:
                return candidate
        except InputError:
            continue
    return None


class RunGenerator(ExistingImages):
    """An earlier run's images, for another judge. What it failed to draw stays a failure here."""

    def __init__(self, folder: Path) -> None:
        self._run = CFRun(folder)
        self.settings, self.rewrites = self._run.settings, self._run.rewrites
        self._drawings = {(image.entry.name, image.sample): image.drawing for image in self._run.images}
        self._entries = {entry.name: entry for entry in self._run.entries}

    def own_entry(self, entry: PromptEntry, samples: int | None) -> PromptEntry:
        """The entry with the earlier run's number of samples, once that run is known to have its prompt."""
        earlier = self._entries.get(entry.name)
        if earlier is None or earlier.prompt != entry.prompt or (samples or 0) > earlier.samples:
            raise InputError(
                f"{self._run.folder} has no images of the prompt {entry.name} as this run asks for it. "
                "Give the suite that it was made from, and no higher `limit` or `samples` than it had."
            )
        return replace(entry, samples=samples or earlier.samples)

    def identity(self) -> Json:
        return {**self.settings["generator"], "images_from": str(self._run.folder.resolve())}

    def notes(self) -> Json:
        return dict(self.settings.get("generator_notes", {}))

    def draw(self, requests: Iterable[ImageRequest]) -> Iterator[tuple[ImageRequest, ImageReply]]:
        for request in requests:
            drawing = self._drawings[request.entry.name, request.sample]
            if drawing is None or (drawing.path and not (self._run.folder / drawing.path).is_file()):
                cause = f"{self._run.folder} lacks this image. Run the command that made it again."
                yield request, ImageReply(status="failed", error=cause)
                continue
            data = stored_image(self._run.folder, drawing) if drawing.path else b""
            kept = (drawing.seed, drawing.cut, drawing.revised_prompt, drawing.error)
            yield request, ImageReply(data, drawing.status, *kept)

    def hashes(self, name: str) -> list[str]:
        samples = self._entries[name].samples if name in self._entries else 0
        drawings = (self._drawings[name, sample] for sample in range(samples))
        return [drawing.sha256 if drawing else "" for drawing in drawings]


class FolderGenerator(ExistingImages):
    """Images made elsewhere. Its `entries` have as many samples as were asked for, or else as were found."""

    def __init__(
        self, folder: Path, suite: Suite, entries: Sequence[PromptEntry], samples: int | None
    ) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give folder: the folder that holds the images.")
        self._folder = folder.resolve()
        self._hashes: dict[str, list[str]] = {}
        # Matched against the whole suite, so that `limit` cannot change which prompt a file belongs to.
        self._files, self._strays = _match(self._folder, _endings(suite))
        if not any(entry.name in self._files for entry in entries):
            files = self._strays or [path for paths in self._files.values() for path in paths]
            seen = f"such as {files[0].relative_to(self._folder)}" if files else "none"
            raise InputError(
                f"No image in {folder} matches a prompt of this run. Expected names such as "
                f"{entries[0].name}.png (or .jpg, .webp), and found {seen}. Check the folder and the names."
            )
        if samples is None and (
            crowded := [name for name in self._files if len(self._files[name]) > MAX_SAMPLES]
        ):
            raise InputError(
                f"{folder} has over {MAX_SAMPLES} images of {crowded[0]}. Take fewer with `samples`."
            )
        self.entries = [
            replace(entry, samples=samples or len(self._files.get(entry.name, ())) or 1) for entry in entries
        ]

    def identity(self) -> Json:
        return {"model": f"folder:{self._folder.name}", "folder": str(self._folder)}

    def notes(self) -> Json:
        return {"unmatched": [path.relative_to(self._folder).as_posix() for path in self._strays]}

    def draw(self, requests: Iterable[ImageRequest]) -> Iterator[tuple[ImageRequest, ImageReply]]:
        for request in requests:
            path = self._file(request.entry.name, request.sample)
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

    def _file(self, name: str, sample: int) -> Path | None:
        paths = self._files.get(name, [])
        return paths[sample] if sample < len(paths) else None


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


def _endings(suite: Suite) -> dict[Parts, list[str]]:
    """The prompts that each ending of a path could mean."""
    endings: dict[Parts, list[str]] = defaultdict(list)
    for name in (prompt.image for group in suite for prompt in group.prompts.values()):
        parts = _parts(name)
        for start in range(len(parts)):
            endings[parts[start:]].append(name)
    for name in (item.prompt.image for item in suite.items):
        # Only its first folder tells a diagnostic's image from a group's, so that one must be there.
        first, *rest = _parts(name)
        for ending in {(first, *rest), (first, *rest[-2:])}:
            endings[ending].append(name)
    return endings


def _match(folder: Path, endings: Mapping[Parts, list[str]]) -> tuple[dict[str, list[Path]], list[Path]]:
    """Each name's files in sample order, and the files that match no name."""
    found: dict[str, dict[int, Path]] = defaultdict(dict)
    strays = []
    for path in _images(folder):
        parts = _parts(path.relative_to(folder.parent).with_suffix("").as_posix())
        owner, sample = _owner(parts, endings), -1
        if owner is None and (numbered := _NUMBERED.fullmatch(parts[-1])):
            owner, sample = _owner((*parts[:-1], numbered[1]), endings), int(numbered[2] or numbered[3])
        if owner is None:
            strays.append(path)
        elif (other := found[owner].setdefault(sample, path)) != path:
            raise InputError(
                f"Both {other} and {path} match the prompt {owner}. Give the folder of one model's images, "
                "with one file for each sample."
            )
    return {name: [paths[sample] for sample in sorted(paths)] for name, paths in found.items()}, strays


def _owner(parts: Parts, endings: Mapping[Parts, list[str]]) -> str | None:
    """The name that the file's path ends with. Folders may be left off the front if that leaves no doubt."""
    for start in range(len(parts)):
        owners = endings.get(parts[start:], [])
        if whole := [name for name in owners if _parts(name) == parts[start:]]:
            return whole[0] if len(whole) == 1 else None
        # A bare file name counts only at the top: lower down, its folder names some other discipline.
        if owners:
            return owners[0] if len(owners) == 1 and (start < len(parts) - 1 or len(parts) == 2) else None
    return None
