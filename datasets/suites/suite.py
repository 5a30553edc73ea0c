"""The suite file: reading it with h5py alone, and writing it whole or not at all."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any, Self

import h5py
import numpy as np

from ...core import notebook
from ...core.errors import InputError
from ...core.files import StrPath, atomic
from ..store.hdf5 import READ_ERRORS, Hdf5Writer, check_format, damaged, open_hdf5
from ..store.layout import Array
from .groups import LEVELS, NEAR_MISS, WORLDS, Group, Irregularity, Item, JudgeQuestion, Prompt, Simulation
from .options import OWN_SOURCES

SUITE = "dolab-suite"
FORMAT_VERSION = 1
BLOCK_ROWS = 256
SHOWN_GROUPS = 3  # in a notebook


@dataclass(frozen=True)
class Contents:
    """What a source gives to be written. `groups` is read first, and may add to `irregularities`."""

    source: str
    authorship: str
    """Who or what wrote the prompts and questions."""
    groups: Iterable[Group]
    items: Iterable[Item] = ()
    irregularities: Iterable[Irregularity] = ()
    config: Mapping[str, Any] = field(default_factory=dict)


class Suite:
    """A suite file as a sequence of `Group`. The file is open only while a picture is being read.

    Its text is checked against its fingerprint on opening, and its pictures when the first one is read.

    Attributes:
        path: The file.
        source: "starter", "simulated", "cf-world" or "file".
        version: Of the starter or simulated prompts, whose scores compare only within a version. Else None.
        authorship: Who or what wrote the prompts and questions.
        config: The arguments that it was built with.
        simulated: Whether it has reference images.
        state_fingerprint: A hash of its prompts and questions.
        fingerprint: A hash of those and of its reference images.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).expanduser()
        self._location = self.path.absolute()
        with open_hdf5(self.path) as file:
            check_format(file, {SUITE: FORMAT_VERSION})
            with self._unless_damaged():
                self.source = str(file.attrs["source"])
                self.authorship = str(file.attrs["authorship"])
                self.config: dict[str, Any] = json.loads(file.attrs["config"])
                self.fingerprint = str(file.attrs["fingerprint"])
                self.state_fingerprint = str(file.attrs["state_fingerprint"])
                self.simulated = "reference" in file
                self._texts = {name: file[name][:] for name in ("groups", "items", "irregularities")}
                self.version, notes_digest = _migrated(file, self.config)
                intact = (_text_digest(file), _notes_digest(file)) == (self.state_fingerprint, notes_digest)
                intact &= self.simulated or _fingerprint(file) == self.fingerprint
        if not intact:
            raise damaged(self.path, "its prompts, questions or notes do not match its fingerprint")
        self._last_read: dict[int, dict[str, Array]] = {}

    def __len__(self) -> int:
        return len(self._texts["groups"])

    def __iter__(self) -> Iterator[Group]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, position: int) -> Group:
        if not -len(self) <= position < len(self):
            raise IndexError(f"{self.path} has {len(self)} groups, so there is no group {position}.")
        with self._unless_damaged():
            data = json.loads(self._texts["groups"][position])
            data["prompts"] = {level: _prompt(data["prompts"][level]) for level in LEVELS}
            data["simulation"] = Simulation(**data["simulation"]) if data["simulation"] else None
            return Group(**data, read_image=partial(self._reference, position) if self.simulated else None)

    @cached_property
    def items(self) -> tuple[Item, ...]:
        """The diagnostics' prompts."""
        with self._unless_damaged():
            stored = map(json.loads, self._texts["items"])
            return tuple(Item(**data | {"prompt": _prompt(data["prompt"])}) for data in stored)

    @cached_property
    def irregularities(self) -> tuple[Irregularity, ...]:
        with self._unless_damaged():
            return tuple(Irregularity(**json.loads(text)) for text in self._texts["irregularities"])

    @contextmanager
    def _unless_damaged(self) -> Iterator[None]:
        try:
            yield
        except READ_ERRORS as error:
            raise damaged(self.path, f"part of it is missing or unreadable ({error})") from error

    def _reference(self, position: int, world: str) -> Array:
        """A group's pictures are read together, since opening the file takes longer than reading."""
        if (worlds := self._last_read.get(position)) is None:
            with open_hdf5(self._location) as file:
                if file.attrs.get("fingerprint") != self.fingerprint:
                    raise InputError(f"{self.path} was replaced after it was opened. Open it again.")
                with self._unless_damaged():
                    intact = bool(self._last_read) or _fingerprint(file) == self.fingerprint
                    worlds = {name: images[position] for name, images in file["reference"].items()}
            if not intact:
                raise damaged(self.path, "its reference images do not match its fingerprint")
            self._last_read = {position: worlds}
        return worlds[world].copy()

    def close(self) -> None:
        """Nothing is held open. This lets a suite be used as a pairs file is."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __fspath__(self) -> str:
        return str(self._location)

    def _repr_html_(self) -> str:
        shown = islice(self, SHOWN_GROUPS)
        rows = [[group.key, *(prompt.text for prompt in group.prompts.values())] for group in shown]
        heading = notebook.heading(self.path.name, f"{len(self):,} groups of {self.source} prompts")
        return heading + notebook.table(["group", "L1", "L2", "L3"], rows)

    def __repr__(self) -> str:
        return f"Suite({str(self.path)!r}, source={self.source!r}, n={len(self)})"


def open_suite(source: StrPath) -> Suite:
    """Open a suite file.

    Args:
        source: The file's path, or a `Suite`, which is returned as it is.

    Returns:
        The suite, a sequence of groups.

    Raises:
        InputError: The file is missing, damaged, not a suite, or from a newer version of dolab.
    """
    return source if isinstance(source, Suite) else Suite(source)


def write_suite(contents: Contents, path: Path) -> Suite:
    """Write `contents` under a temporary name, a group at a time, and rename it to `path`."""
    with atomic(path) as temporary, Hdf5Writer(temporary) as writer:
        _write_records(writer, "groups", _write_references(writer, contents.groups))
        _write_records(writer, "items", contents.items)
        _write_records(writer, "irregularities", contents.irregularities)
        with writer.turn() as file:
            file.attrs.update(
                format=SUITE,
                format_version=FORMAT_VERSION,
                source=contents.source,
                authorship=contents.authorship,
                config=json.dumps(contents.config),
                dolab_version=version("dolab"),
                state_fingerprint=_text_digest(file),
            )
            file.attrs.update(fingerprint=_fingerprint(file), notes_digest=_notes_digest(file))
    return Suite(path)


def _migrated(file: h5py.File, config: Mapping[str, Any]) -> tuple[int | None, str]:
    """The version of its prompts, and its notes' digest. The first suites stored neither."""
    stated = config.get("version", 1 if file.attrs["source"] in OWN_SOURCES else None)
    return stated, file.attrs.get("notes_digest") or _notes_digest(file)


def _prompt(data: Mapping[str, Any]) -> Prompt:
    # A run writes images under these names, and a suite may have come from anyone.
    image = PureWindowsPath(data["image"])
    if image.anchor or ".." in image.parts:
        raise ValueError(f"the image name {data['image']!r} leads out of its folder")
    return Prompt(**{**data, "questions": tuple(JudgeQuestion(**question) for question in data["questions"])})


def _text_digest(file: h5py.File) -> str:
    total = hashlib.sha256()
    for name in ("groups", "items"):
        total.update(f"{name}\n".encode())
        for text in file[name][:]:
            total.update(text + b"\n")
    return total.hexdigest()


def _fingerprint(file: h5py.File) -> str:
    pixels = hashlib.sha256()
    if "reference" in file:
        worlds = [file["reference"][name] for name in (*WORLDS, NEAR_MISS) if name in file["reference"]]
        for position in range(len(file["groups"])):
            for images in worlds:
                pixels.update(images[position].tobytes())
    return hashlib.sha256(file.attrs["state_fingerprint"].encode() + pixels.digest()).hexdigest()


def _notes_digest(file: h5py.File) -> str:
    """A hash of what the file says of itself, which the fingerprints leave out."""
    notes = [file.attrs[name].encode() for name in ("source", "authorship", "config")]
    return hashlib.sha256(b"\n".join([*notes, *file["irregularities"][:]])).hexdigest()


def _append(dataset: h5py.Dataset, rows: Sequence[object]) -> None:
    dataset.resize(len(dataset) + len(rows), axis=0)
    dataset[-len(rows) :] = rows


def _write_records(writer: Hdf5Writer, name: str, records: Iterable[object]) -> None:
    with writer.turn() as file:
        rows = file.create_dataset(name, (0,), h5py.string_dtype(), maxshape=(None,), chunks=(BLOCK_ROWS,))
    texts = (json.dumps(record, allow_nan=False, default=vars) for record in records)
    while block := list(islice(texts, BLOCK_ROWS)):
        with writer.turn():
            _append(rows, block)


def _write_references(writer: Hdf5Writer, groups: Iterable[Group]) -> Iterator[dict[str, Any]]:
    """Store each group's reference images as it passes, and yield the rest of it."""
    stored: dict[str, h5py.Dataset] = {}
    for group in groups:
        images = {world: group.reference(world) for world in group.worlds}
        if images:  # a group without a near miss has a black one, so that row i is group i throughout
            images.setdefault(NEAR_MISS, np.zeros_like(images["ordinary"]))
        for world, image in images.items():
            with writer.turn() as file:
                if world not in stored:
                    stored[world] = file.create_dataset(
                        f"reference/{world}",
                        (0, *image.shape),
                        "u1",
                        maxshape=(None, *image.shape),
                        chunks=(1, *image.shape),
                        compression="gzip",
                    )
                _append(stored[world], [image])
        # An empty law is left out, so that a prompt file keeps the fingerprint that its runs have recorded.
        unstored = ("read_image",) if group.law else ("read_image", "law")
        yield {key: value for key, value in vars(group).items() if key not in unstored}
