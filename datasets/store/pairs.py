"""Reading pairs, episodes and puzzles files. This needs neither the scene's code nor PyBullet."""

import hashlib
import json
import operator
import os
from array import array
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Self, SupportsIndex, overload

import h5py
import numpy as np

from ...core import notebook
from ...core.errors import InputError, unknown
from ...core.files import StrPath
from ...scm import VariableSpec
from ...scm.graph import Edge
from ...scm.inference import Ladder
from ...simulators.shapes import Style
from ...simulators.words import Reading, Words
from .design import Design
from .hdf5 import READ_ERRORS, check_format, damaged, open_hdf5
from .layout import (
    ABSENT,
    EPISODES,
    FINGERPRINTS,
    FORMAT_VERSION,
    PAIRS,
    PUZZLES,
    SIDES,
    SPLITS,
    Array,
    Columns,
    Header,
    ImageKey,
    Layout,
    all_columns,
    notes_digest,
    row_of,
)
from .migration import migrated
from .row import Evidence, Pair, View
from .stored import StoredColumn

CACHED_ROWS, CACHED_BLOCKS = 256, 32
"""Rows are fetched in blocks of so many, and so many blocks are kept."""
VERIFIED_ROWS = 8192
"""How many rows are in memory at once while a file is verified."""
STATE_DIGITS = 13  # hexadecimal; a float holds so many exactly
KEPT_PIXELS = 8 << 20
"""The latest images are kept up to so many pixels, since verifying and each question read the same ones."""


class PairsFile:
    """A data file as a sequence of `Pair`. It can be pickled, and used after a fork.

    What it returns has been checked against the file's fingerprint: the header and every row's state at the
    first read, and a row's pixels and measurements when one of its images is read. A mismatch raises
    `InputError`.

    Args:
        path: The HDF5 file.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).expanduser()
        self._location = self.path.absolute()
        self._file: h5py.File | None = None
        self._process = 0
        self._columns: dict[str, StoredColumn] = {}
        self._blocks: dict[int, dict[str, Array]] = {}
        self._images: dict[tuple[int, ImageKey], Array] = {}
        self.fingerprint = ""
        try:
            self.format = check_format(self.hdf5, dict.fromkeys((PAIRS, EPISODES, PUZZLES), FORMAT_VERSION))
            self._read_header()
        except InputError:
            self.close()
            raise
        except READ_ERRORS as error:
            self.close()
            raise damaged(self.path, f"part of it is missing or unreadable ({error})") from error
        self._states_verified = False
        self._images_verified = np.zeros(len(self), bool)

    def _read_header(self) -> None:
        file = self.hdf5
        attrs = migrated(file.attrs)
        self.format_version = int(attrs["format_version"])
        self.outdated: str = attrs.get("outdated", "")
        """Why its rows cannot be generated again, if they cannot."""
        self.fixed_graph = self.format == PAIRS
        """Whether all rows share one graph. If not, each has its own variables and edges."""
        self.hides_graph = self.format == EPISODES
        """Whether each row's graph is to be found out, from its evidence or by experiment."""
        self.own_questions = self.format == PUZZLES
        """Whether each row words its own question, and has both of its states as text."""
        self.scene = str(attrs["scene"])
        self.scene_version = int(attrs["scene_version"])
        self.seed = int(attrs["seed"])
        self.fingerprint = str(attrs["fingerprint"])
        self.state_fingerprint = str(attrs["state_fingerprint"])
        self.config: dict[str, Any] = json.loads(attrs["config"])
        self.style: Style = self.config.get("style", "studio")
        self.min_size = int(attrs.get("min_size", 0))
        """The side in pixels below which its pictures cannot be read, or 0 if the scene does not say."""
        self.rejection_rates: dict[str, float] = json.loads(attrs.get("rejection_rates", "{}"))
        self.variables = tuple(VariableSpec.from_json(data) for data in json.loads(attrs["variables"]))
        self.names = tuple(variable.name for variable in self.variables)
        self.noise_names: tuple[str, ...] = tuple(json.loads(attrs["noise_names"]))
        self.words = Words.from_json(json.loads(attrs["words"]))
        self.tasks: tuple[str, ...] | None = tuple(json.loads(attrs["tasks"])) if "tasks" in attrs else None
        """The built-in tasks that the scene supports, by name. None stands for all."""
        self.design = Design.from_attrs(attrs)
        """The options that chose its states and interventions."""
        self.mask_ids: list[dict[str, Any]] = json.loads(attrs.get("mask_ids", "[]"))
        """For each id that its masks can hold, from 0, the `name` and the `variables` that it shows."""
        self.size = int(file["before/image"].shape[1]) if self.config.get("size") != 0 else 0
        """The side of its pictures in pixels, or 0 if it has none."""
        self.graph: Array | None = file["graph"][()] if self.fixed_graph else None
        """The (V, V) graph that all rows share, or None if each has its own."""
        # A file that stores no such column has one value of it for all rows.
        self._shared = {} if self.graph is None else {"graph": self.graph}
        stacks = ("before/views/image", "before/frames/image")
        views, frames = (file[name].shape[1] if name in file else 0 for name in stacks)
        sizes = len(self.variables), len(self.noise_names), self.size
        self._possible = all_columns(*sizes, views, frames)
        optional = [name for name, column in self._possible.items() if column.optional]
        stored = [name for name in optional if name in file and name not in self._shared]
        if "present" not in stored:
            self._shared["present"] = np.ones(len(self.variables), np.uint8)
        self.layout = Layout(self.format, *sizes, tuple(stored), views, frames)
        self.header = Header(dict(file.attrs), self.layout, self.graph)
        self.has_evidence = self.hides_graph and bool((file["evidence/order"][0] != ABSENT).any())
        """Whether rows have pictures that reveal their graphs."""
        self._length = len(file["index"])
        for name, column in (self.layout.columns | self.layout.image_columns).items():
            dataset = file[name]
            if (dataset.shape, dataset.dtype) != ((self._length, *column.shape), column.stored_type):
                raise damaged(self.path, f"{name} has the shape {dataset.shape} and the type {dataset.dtype}")

    @property
    def hdf5(self) -> h5py.File:
        """The open file. A process never uses a handle that it inherited."""
        if self._file is None or self._process != os.getpid():
            file = open_hdf5(self._location if self.fingerprint else self.path)
            if self.fingerprint and file.attrs.get("fingerprint") != self.fingerprint:
                file.close()
                raise InputError(f"{self.path} was replaced after it was opened. Open it again.")
            self._file, self._process, self._columns = file, os.getpid(), {}
        return self._file

    @property
    def edges(self) -> tuple[Edge, ...] | None:
        """The (cause, effect) links among visible variables that all rows share, or None if they differ."""
        return self[0].edges if self.fixed_graph else None

    @property
    def steps(self) -> int:
        """The `steps` that all rows have, or 0 if the scene counts none."""
        return self[0].steps or 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Pair]:
        return (self[position] for position in range(len(self)))

    @overload
    def __getitem__(self, position: SupportsIndex) -> Pair: ...

    @overload
    def __getitem__(self, position: slice) -> list[Pair]: ...

    def __getitem__(self, position: SupportsIndex | slice) -> Pair | list[Pair]:
        """The row at a position in the file, or a list of those in a slice."""
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        if not -len(self) <= (place := operator.index(position)) < len(self):
            raise IndexError(f"{self.path} has {len(self):,} rows, so there is no row {place:,}.")
        self.verify()
        return self._pair(place % len(self))

    def positions(self, split: str, *, clear: bool = False) -> Array:
        """Where the rows of a split are in this file.

        Args:
            split: "support" or "query".
            clear: Leave out the rows that unbiased sampling has marked as not `clear`.
        """
        if split not in SPLITS:
            raise unknown("split", split, SPLITS)
        wanted = self.read("split") == SPLITS.index(split)
        if clear and "clear" in self.layout.columns:
            wanted &= self.read("clear") > 0
        return np.flatnonzero(wanted)

    def legible_positions(self, split: str) -> Array:
        """Those of a split's `positions` whose rows are `legible`."""
        positions = self.positions(split)
        if self.design.sampling == "clear":
            return positions
        return positions[[self[position].legible for position in positions]]

    def state_digest(self, pair: Pair) -> str:
        """A digest of the row's state, the same in any style and size."""
        numbers = [*pair.before.values.values(), *pair.after.values.values()]
        about = self.scene, self.seed, pair.index, pair.target, pair.edges, pair.after.labels
        told = pair.before.text + pair.intervention  # a layout is in no variable
        # Single precision, since machines can differ in the last bits of a double.
        whole = (repr(about) + told).encode() + array("f", numbers).tobytes()
        return hashlib.sha256(whole).hexdigest()[:STATE_DIGITS]

    def read(self, name: str, selection: Any = slice(None)) -> Array:
        """Part of a stored dataset, such as `read("before/labels", slice(0, 100))`.

        Args:
            name: The dataset's path in the file.
            selection: An index, a slice or a tuple of them, as in h5py.
        """
        self.verify()
        if name in self.layout.image_columns:
            rows = selection[0] if isinstance(selection, tuple) and selection else selection
            positions = range(len(self)) if isinstance(rows, int | slice) else np.arange(len(self))
            for position in np.atleast_1d(positions[rows]).tolist():
                self._verify_images(position)
        return self.read_unverified(name, selection)

    def columns(self, rows: slice | Array = slice(None), *, verify: bool = True) -> dict[str, Array]:
        """Every column of some rows but the images.

        Any file gives `graph`, `present`, `group`, `targets`, `clear`, `shift` and `after/noise`.

        Args:
            rows: Their positions in the file, as a slice or as an array in any order.
            verify: False reads a damaged file as it is.
        """
        if verify:
            self.verify()
        read = StoredColumn.read if isinstance(rows, slice) else StoredColumn.take
        found = {name: self._checked(read, name, rows) for name in self.layout.columns}
        count = len(found["index"])
        if "group" not in found:
            targets = (found["target"][:, None] == np.arange(len(self.names))).astype(np.uint8)
            found |= {"group": found["index"], "targets": targets, "clear": np.ones(count, np.uint8)}
            found |= {"shift": np.zeros(targets.shape), "after/noise": found["noise"]}
        return found | {name: np.broadcast_to(one, (count, *one.shape)) for name, one in self._shared.items()}

    def read_unverified(self, name: str, selection: Any) -> Array:
        """Like `read`, for code that checks the digests itself."""
        return self._checked(StoredColumn.read, name, selection)

    def stored(self, name: str) -> StoredColumn:
        """A dataset as it is stored, with nothing verified."""
        file = self.hdf5
        if name not in self._columns:
            self._columns[name] = StoredColumn(file[name], self._possible[name], self._location)
        return self._columns[name]

    def _checked(self, read: Callable[[StoredColumn, Any], Array], name: str, selection: Any) -> Array:
        try:
            return read(self.stored(name), selection)
        except (OSError, RuntimeError) as error:
            raise damaged(self.path, f"{name} cannot be read ({error})") from error

    def verify(self) -> None:
        """Raise `InputError` unless the header and every row's state are what the fingerprints cover."""
        if self._states_verified:
            return
        if self.wrong_fingerprints():
            raise damaged(self.path, "its header or its rows' digests do not match its fingerprint")
        for rows in self._slices():
            states = {name: self.read_unverified(name, rows) for name in self.layout.state_columns}
            wrong = self.layout.state_digests(states) != self.read_unverified("digest/state", rows)
            if wrong.any():
                position = rows.start + wrong.any(axis=1).argmax()
                raise damaged(self.path, f"the state at position {position} does not match its digest")
        self._states_verified = True

    def wrong_fingerprints(self) -> list[str]:
        """The name of each fingerprint, or of the notes' digest, that does not match what it covers."""
        attrs, found = self.header.attrs, {"notes_digest": notes_digest(self.header.attrs)}
        for key, name in FINGERPRINTS.items():
            found[key] = self.header.fingerprint((self.read_unverified(name, r) for r in self._slices()), key)
        return [key for key in found if key in attrs and found[key] != attrs[key]]

    def _slices(self) -> Iterator[slice]:
        step = CACHED_ROWS if self.own_questions else VERIFIED_ROWS  # rows with text are large
        return (slice(start, start + step) for start in range(0, len(self), step))

    def _image(self, position: int, key: ImageKey) -> Array:
        if not self.size:
            raise InputError(f'{self.path} has no pictures. Its states are text: ask with `state="text"`.')
        self._verify_images(position)
        if (image := self._images.get((position, key))) is None:
            self._keep(position, key, image := self._decoded(position, key))
        return np.array(image)

    def _keep(self, position: int, key: ImageKey, image: Array) -> None:
        if len(self._images) * self.size**2 >= KEPT_PIXELS:
            self._images = {}
        self._images[position, key] = image

    def _decoded(self, position: int, key: ImageKey) -> Array:
        return self._checked(StoredColumn.image, key[0], (position, *key[1]))

    def _extra(self, position: int, name: str, slot: int | None = None) -> Array:
        column = self.layout.image_columns[name]
        if column.stacked and slot is not None:
            return self._image(position, (name, (range(column.shape[0])[slot],)))
        if column.stacked:
            images = (self._image(position, (name, (slot,))) for slot in range(column.shape[0]))
            return np.fromiter(images, (column.dtype, column.image_shape), column.shape[0])
        return self._image(position, (name, ()))

    def _verify_images(self, position: int) -> None:
        if not self._images_verified[position]:
            self.visit_images(position, self._row(position), partial(self._keep, position))

    def visit_images(self, position: int, row: Columns, visit: Callable[[ImageKey, Array], None]) -> None:
        """Pass each of a row's images to `visit`, and then raise `InputError` unless they match its digest.

        Args:
            position: The row's position in the file.
            row: Its entry in each of `columns`.
            visit: Gets the image's dataset and its slot there, as a tuple, and then its pixels.
        """

        def read(key: ImageKey) -> Array:
            visit(key, image := self._decoded(position, key))
            return image

        images = map(read, self.layout.images_of(row))
        if self.layout.content_digest(row, images).tobytes() != row["digest/content"].tobytes():
            raise damaged(
                self.path, f"the images or measurements of row {row['index']} do not match its digest"
            )
        self._images_verified[position] = True

    def _row(self, position: int) -> dict[str, Array]:
        number, offset = divmod(position, CACHED_ROWS)
        if (block := self._blocks.get(number)) is None:
            if len(self._blocks) >= CACHED_BLOCKS:
                self._blocks.pop(next(iter(self._blocks)), None)
            start = number * CACHED_ROWS
            block = self._blocks[number] = self.columns(slice(start, start + CACHED_ROWS))
        return row_of(block, offset)

    def _pair(self, position: int) -> Pair:
        row = {name: value.tolist() for name, value in self._row(position).items()}
        present = [place for place, there in enumerate(row["present"]) if there]
        visible = [place for place in present if self.variables[place].askable]
        unlabelled = [place for place in present if not (place in visible or self.variables[place].hidden)]
        graph, question = row["graph"], json.loads(row.get("question", "{}"))
        for middle, cause, effect in product(unlabelled, present, present):
            graph[cause][effect] |= graph[cause][middle] & graph[middle][effect]
        targets = [place for place, targeted in enumerate(row["targets"]) if targeted]
        names = tuple(self.names[place] for place in visible)
        hidden = (place for place in present if self.variables[place].hidden)
        effects = (tuple(self.names[j] for j in visible if graph[i][j]) for i in hidden)
        try:
            before, after = (self._view(row, side, position, present) for side in SIDES)
            pair = Pair(
                index=row["index"],
                split=SPLITS[row["split"]],
                target=self.names[row["target"]] if self.design.targets_per_row == 1 else "",
                before=before,
                after=after,
                variables=tuple(self.variables[place] for place in visible),
                edges=tuple((self.names[i], self.names[j]) for i in visible for j in visible if graph[i][j]),
                noise=dict(zip(self.noise_names, row["noise"], strict=True)),
                evidence=self._evidence(row, position, present),
                steps=row.get("steps"),
                asked=tuple(question.get("asked", names)),
                readable=() if self.own_questions else names,
                intervention=question.get("intervention", ""),
                readings=tuple(Reading(**reading) for reading in question.get("readings", ())),
                ladder=Ladder(**question["ladder"]) if "ladder" in question else None,
                targets=tuple(self.names[place] for place in targets),
                group=row["group"],
                clear=bool(row["clear"]),
                shifts={self.names[place]: row["shift"][place] for place in targets if row["shift"][place]},
                after_noise=dict(zip(self.noise_names, row["after/noise"], strict=True)),
                unlabelled=tuple(self.variables[place] for place in unlabelled),
                confounded=tuple(dict.fromkeys(each for each in effects if len(each) > 1)),
            )
        except IndexError:
            raise damaged(
                self.path, f"row {row['index']} has a label, split or target that does not exist"
            ) from None
        if not before.inputs:
            return pair
        return replace(
            pair, readings=tuple(x for name, x in before.inputs.items() if name in pair.descendants)
        )

    def _labels(self, stored: list[int], present: list[int]) -> dict[str, str]:
        if any(stored[place] < 0 for place in present):
            raise IndexError
        labels = {place: self.variables[place].labels for place in present}
        return {self.names[place]: own[stored[place]] for place, own in labels.items() if own}

    def _view(self, row: Mapping[str, Any], side: str, position: int, present: list[int]) -> View:
        return View(
            values={self.names[place]: row[f"{side}/values"][place] for place in present},
            labels=self._labels(row[f"{side}/labels"], present),
            measured={self.names[place]: row[f"{side}/measured"][place] for place in present},
            read_image=partial(self._image, position, (f"{side}/image", ())),
            text=row.get(f"{side}/text", b"").decode(),
            extras={
                name: partial(self._extra, position, f"{side}/{name}") for name in self.layout.extra_pictures
            },
            frame_times=tuple(row.get(f"{side}/frames/time", ())),
            inputs=self._inputs(row["noise" if side == "before" else "after/noise"], present),
        )

    def _inputs(self, noise: list[float], present: list[int]) -> dict[str, Reading]:
        """Evidence that switches on one variable's noise at a time shows that noise, if it is 0 or 1."""
        if not self.has_evidence:
            return {}
        by_name = dict(zip(self.noise_names, noise, strict=True))
        names = [self.names[place] for place in present]
        if not {by_name.get(name) for name in names} <= {0, 1}:
            return {}
        phrase, labels = f"whether {self.words.input}", ("no", "yes")
        return {
            name: Reading(f"{name} input", phrase.replace("{name}", name), labels, labels[int(by_name[name])])
            for name in names
            if self.variables[self.names.index(name)].askable
        }

    def _evidence(self, row: Mapping[str, Any], position: int, present: list[int]) -> tuple[Evidence, ...]:
        return tuple(
            Evidence(
                self.names[tried],
                self.words.evidence.replace("{name}", self.names[tried]),
                self._labels(row["evidence/labels"][slot], present),
                partial(self._image, position, ("evidence/image", (slot,))),
            )
            for slot, tried in enumerate(row.get("evidence/order", ()))
            if tried != ABSENT
        )

    def close(self) -> None:
        """Let go of the file. Reading again opens it again."""
        if self._file is not None and self._process == os.getpid():
            self._file.close()
        self._file, self._columns, self._images = None, {}, {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_file": None, "_columns": {}, "_blocks": {}, "_images": {}}

    def __fspath__(self) -> str:
        return str(self._location)

    def _repr_html_(self) -> str:
        about = f"{len(self):,} rows of {self.scene}, seed {self.seed}, fingerprint {self.fingerprint[:12]}"
        return notebook.heading(self.path.name, about) + "".join(pair._repr_html_() for pair in self[:1])

    def __repr__(self) -> str:
        return f"PairsFile({str(self.path)!r}, scene={self.scene!r}, n={len(self)})"


def open_pairs(source: StrPath) -> PairsFile:
    """Open a pairs, episodes or puzzles file for reading.

    Args:
        source: The file's path. A `PairsFile` is returned as it is.

    Raises:
        InputError: The file is missing, damaged, not a data file, or from a newer dolab.
    """
    return source if isinstance(source, PairsFile) else PairsFile(source)
