"""A run's folder: settings that never mix, one writer at a time, and journals that survive a kill."""

import json
import os
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from ...core.errors import InputError
from ...core.files import StrPath, atomic, room_for, sole_writer, writable_folder
from ...core.settings import describe_differences
from .results import ScoredRun
from .usage import Budget, Costs

RUN_FILE = "run.json"
RECORDS_FILE = "records.jsonl"
SUMMARY_FILE = "summary.json"
LOCK_FILE = ".lock"
SYNC_SECONDS = 1.0
_AFTER_NO_ROOM = "The answers so far are kept. Free some space and run the same command again."

T = TypeVar("T")
_encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode


@dataclass(frozen=True)
class RunFormat:
    """A kind of run, and the newest version of its files."""

    name: str
    version: int
    upgrade: Callable[[dict[str, Any]], dict[str, Any]] = dict
    """The format's one migration: it turns the run.json of any release into today's."""


@dataclass(frozen=True)
class Stage:
    """One part of a run's work, such as drawing or judging, with the settings that decide its answers."""

    settings: Mapping[str, Any]
    """Keys of run.json. They cannot change once the stage has an answer."""
    journals: str = "*.jsonl"
    """A pattern for the names of the files that it appends to."""
    is_answer: Callable[[dict[str, Any]], bool] = lambda record: record.get("status") != "failed"
    notes: str = ""
    """The key of run.json that holds what its model learned. It is dropped if the stage starts over."""
    labels: tuple[str, ...] = ("name", "price")
    """The details that describe its model, and so are dropped with it too."""

    def changes(self, stored: Mapping[str, Any]) -> str:
        """How the settings in a run.json differ from these, in words. Empty if they do not."""
        wanted = json.loads(json.dumps(self.settings))
        return describe_differences({key: stored.get(key) for key in wanted}, wanted)


def versions(*packages: str) -> dict[str, str]:
    """The versions of dolab and of those packages that are installed."""
    found = {}
    for package in ("dolab", *packages):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def file_stamp(path: StrPath) -> tuple[str, int, int]:
    """It changes when the file is written."""
    found = os.stat(path)
    return os.fspath(path), found.st_size, found.st_mtime_ns


def write_json(path: Path, data: object) -> None:
    """Replace the file whole, or not at all."""
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(data, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise damaged(path, f"it cannot be read: {error}") from error


def read_run_file(folder: StrPath, expected: RunFormat | None = None) -> dict[str, Any]:
    """A run's run.json. Its `format` names the kind of run; give `expected` to accept only one kind."""
    folder = Path(folder).expanduser()
    path = folder / RUN_FILE
    if not os.path.exists(path):
        problem = f"has no {RUN_FILE}" if os.path.isdir(folder) else "is not a folder"
        problem = problem if os.path.exists(folder) else "does not exist"
        raise InputError(f"{folder} {problem}. Give the folder of a dolab run.")
    stored = read_json(path)
    name = str(stored.get("format", "")) if isinstance(stored, dict) else ""
    if not name.startswith("dolab-") or not isinstance(stored.get("format_version"), int):
        raise InputError(f"{path} was not written by dolab. Use another folder.")
    if expected and name != expected.name:
        raise InputError(f"{folder} holds a {name}, and this needs a {expected.name}. Use another folder.")
    if expected and stored["format_version"] > expected.version:
        raise InputError(
            f"{folder} is in {name} format version {stored['format_version']}, which is newer than this "
            f"dolab reads ({expected.version}). Upgrade dolab."
        )
    return expected.upgrade(stored) if expected else dict(stored)


def validated(path: Path, validate: Callable[[Any], T], stored: object) -> T:
    """Something that is stored in a run's file, as one of pydantic's validators gives it."""
    try:
        return validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(path, ": ".join(map(str, (*first["loc"], first["msg"])))) from None


def damaged(path: Path, problem: str) -> InputError:
    return InputError(f"{path} is damaged ({problem}). Restore it, or run again in a new folder.")


@contextmanager
def as_damage(path: Path, problem: str) -> Iterator[None]:
    """For a block that does nothing but use stored values, which their types alone do not vouch for."""
    try:
        yield
    except (ArithmeticError, AttributeError, AssertionError, LookupError, TypeError, ValueError) as error:
        raise damaged(path, problem) from error


class RunScores(Costs):
    """What the summary.json of every kind of run holds."""

    complete: bool
    warnings: list[str] = Field(default_factory=list)


Config = TypeVar("Config", bound=BaseModel)
Scores = TypeVar("Scores", bound=RunScores)


class StoredRun(ScoredRun, Generic[Config, Scores]):
    """A run of any kind, as its folder holds it. Reading it needs neither its data nor its models."""

    def __init__(self, folder: StrPath, format: RunFormat, config: type[Config]) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.settings = read_run_file(folder, format)
        """The whole of run.json, as a dictionary."""
        self.config = validated(self.folder / RUN_FILE, config.model_validate, self.settings)

    @cached_property
    def scores(self) -> Scores:
        """Its summary, which a run that was stopped has too."""
        return self.read_scores()

    @cached_property
    def summary(self) -> dict[str, Any]:
        """`scores` as a dictionary, as summary.json holds it."""
        return self.scores.model_dump(exclude_unset=True)

    def update(self, **changes: object) -> None:
        """Change keys of run.json. Hold the lock first."""
        write_json(self.folder / RUN_FILE, self.settings | changes)
        self.settings |= json.loads(json.dumps(changes))
        self.config = self.config.model_validate(self.settings)

    def store(self, scores: Scores) -> None:
        """Write summary.json. Hold the lock first."""
        self.scores, self.summary = scores, scores.model_dump(exclude_unset=True)
        write_json(self.folder / SUMMARY_FILE, self.summary)

    @abstractmethod
    def read_scores(self) -> Scores: ...

    @abstractmethod
    def reply_counts(self) -> dict[str, int]:
        """How many of its replies have each status and each mark."""

    def count_spent(self, budget: Budget, price: Sequence[float] | None = None) -> None:
        """Open its accounts in a budget: at this price, or else at its own, or else as free."""
        budget.count(self.folder, self.scores.usage, price or self.settings.get("price") or (0, 0))

    @abstractmethod
    def why_incomplete(self) -> str:
        """The cause and the remedy, for a run whose scores leave something out."""

    @abstractmethod
    def described(self) -> dict[str, object]:
        """The settings that a shared file may show. They hold no path or address."""

    def data_files(self) -> dict[str, str]:
        """By fingerprint, the path of each file of pairs that it asked about."""
        return {}

    def spending(self) -> dict[str, Costs]:
        """By name, what each of its models took."""
        return {self.model: self.scores}

    def _repr_html_(self) -> str:
        from ..report.plain import as_html
        from ..report.tables import results_table

        results = self.results()
        return as_html(results_table(results, headlines=len(results) > 1))

    def __fspath__(self) -> str:
        return str(self.folder)


@contextmanager
def locked(folder: StrPath) -> Iterator[Path]:
    """Be the only process that writes in a run's folder."""
    folder = writable_folder(folder)
    with sole_writer(folder / LOCK_FILE, folder):
        yield folder


@contextmanager
def writing_run(
    folder: StrPath, format: RunFormat, *stages: Stage, details: Mapping[str, Any]
) -> Iterator[Path]:
    """Start a run in `folder`, or go on with the one that is there, as its only writer.

    run.json gets each stage's settings, and the `details` (paths, versions, labels), which may change
    between starts. A stage that has no answer yet starts over if its settings changed. One that has
    answers raises an `InputError` instead, and nothing is touched. The old summary is removed.
    """
    folder = writable_folder(folder)
    if (folder / RUN_FILE).exists():
        read_run_file(folder, format)
    elif any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise InputError(f"{folder} holds other files and is not a dolab run. Choose a new or empty folder.")
    with locked(folder):
        stored = read_run_file(folder, format) if (folder / RUN_FILE).exists() else {}
        changed = [stage for stage in stages if stage.changes(stored)]
        for stage in changed:
            if has_answers(folder, stage):
                raise InputError(
                    f"{folder} holds a run with other settings: {stage.changes(stored)}. "
                    "Repeat its settings to go on with it, or choose another folder."
                )
        (folder / SUMMARY_FILE).unlink(missing_ok=True)
        if len(changed) == len(stages):
            stored = {}
        for stage in changed:
            for key in (stage.notes, *stage.labels):
                stored.pop(key, None)
            for journal in folder.glob(stage.journals):
                journal.unlink()
        header = {"format": format.name, "format_version": format.version}
        settings = {key: value for stage in stages for key, value in stage.settings.items()}
        write_json(folder / RUN_FILE, {**stored, **header, **settings, **details})
        yield folder


def has_answers(folder: Path, stage: Stage) -> bool:
    """Whether the stage has produced anything in this folder that other settings would not give."""
    return any(
        stage.is_answer(record) for path in folder.glob(stage.journals) for record in read_journal(path)
    )


def add_notes(folder: Path, key: str, notes: Mapping[str, Any]) -> None:
    """Add what a model learned while answering to run.json, under `key`. Call it inside `writing_run`."""
    stored = read_run_file(folder)
    write_json(folder / RUN_FILE, stored | {key: {**stored.get(key, {}), **notes}})


def _decode(line: bytes) -> dict[str, Any] | None:
    try:
        entry = from_json(line)
    except ValueError:  # it is thrice as quick as `json`, but refuses a reply that ends in half a character
        try:
            entry = json.loads(line.decode("utf-8-sig"))
        except (ValueError, RecursionError):
            return None
    return entry if isinstance(entry, dict) else None


def read_journal(path: Path) -> Iterator[dict[str, Any]]:
    """Stream a JSON Lines file's entries, less a torn last line. A missing file has none."""
    if not path.exists():
        return
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if (entry := _decode(line)) is not None:
                yield entry
            elif line.strip() and line.endswith(b"\n"):
                raise InputError(
                    f"Line {number} of {path} is not a JSON object in UTF-8, or is nested too deeply. Mend "
                    "or delete that line; the command that made the run will then ask that question again."
                )


def read_records(path: Path, kind: type[T]) -> Iterator[T]:
    """Each line of a journal as a dataclass. Keys that it has no field for are left out."""
    adapter = TypeAdapter(kind)
    return (validated(path, adapter.validate_python, line) for line in read_journal(path))


def rewrite_journal(path: Path, entries: Iterable[Mapping[str, Any]]) -> None:
    """Replace a journal whole, or not at all. `entries` may stream from the old one."""
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as lines:
        lines.writelines(_encode(entry) + "\n" for entry in entries)


class Journal:
    """A JSON Lines file that is appended to. Opening it removes a torn last line.

    An entry outlasts a kill once `append` returns. Entries that arrive within `SYNC_SECONDS` of each other
    share one wait for the disk, so a power cut loses only answers that were quick to get.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._next_sync = path, 0.0
        with room_for(path, _AFTER_NO_ROOM):
            self._file = path.open("ab+")
        self._file.seek(0)
        if not (last := b"".join(deque(self._file, maxlen=1))).endswith(b"\n"):
            if _decode(last) is None:
                self._file.truncate(self._file.tell() - len(last))
            else:
                self._file.write(b"\n")

    def append(self, *entries: Mapping[str, Any]) -> None:
        with room_for(self.path, _AFTER_NO_ROOM):
            self._file.write("".join(f"{_encode(entry)}\n" for entry in entries).encode())
            self._file.flush()
            if time.monotonic() >= self._next_sync:
                os.fsync(self._file.fileno())
                self._next_sync = time.monotonic() + SYNC_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with room_for(self.path, _AFTER_NO_ROOM), self._file:
            os.fsync(self._file.fileno())
