"""Cutting a file's missing rows into spans, and saving each as a part beside the file, so a run can resume.

A span is a run of rows that one worker makes in one go.
"""

import errno
import hashlib
import json
import os
import re
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.files import atomic, output_file, room_for, sole_writer
from ..store.layout import BLOCK_BYTES, Block, Header
from ..store.writer import write_file

FORMAT, FORMAT_VERSION = "dolab-parts", 1
SETTINGS_FILE, LOCK_FILE, FAILED_FILE = "settings.json", "lock", "failed"
_PART = re.compile(r"(\d+)-(\d+)\.npz")


def folder_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.parts")


@dataclass(frozen=True)
class Parts:
    """The parts of the file `path` that were made with `settings`."""

    path: Path
    settings: Mapping[str, Any]

    @property
    def folder(self) -> Path:
        return folder_of(self.path)

    @property
    def _key(self) -> str:
        """Stored in each part, so that not even a late worker of an earlier run can add a foreign one."""
        return hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode()).hexdigest()

    def spans(self) -> list[range]:
        """The rows of each part in the folder, in order."""
        found = (match for name in os.listdir(self.folder) if (match := _PART.fullmatch(name)))
        return sorted((range(int(match[1]), int(match[2])) for match in found), key=lambda span: span.start)

    def all_within(self, rows: range) -> bool:
        return all(rows.start <= span.start and span.stop <= rows.stop for span in self.spans())

    def file(self, span: range) -> Path:
        return self.folder / f"{span.start}-{span.stop}.npz"

    def temporary(self, name: str) -> Path:
        """A name to write under. What a killed writer leaves there is cleared by the next one."""
        return self.folder / f".{name}.{os.getpid()}.tmp"

    def save(self, block: Block) -> None:
        file = self.file(range(block.indices[0], block.indices[-1] + 1))
        images = [image for row in block.images for image in row]
        arrays: dict[str, Any] = {
            "key": self._key,
            "images_per_row": [len(row) for row in block.images],
            "image_sizes": [len(image) for image in images],
            "pixels": np.frombuffer(b"".join(images), np.uint8),
            **block.columns,
        }
        # No fsync: a part that a power cut damages fails the archive's checksums, and is made again.
        with room_for(self.path):
            with self.temporary(file.name).open("wb") as written:
                np.savez(written, **arrays)
            self.temporary(file.name).replace(file)

    def load(self, span: range) -> Block | None:
        """The part with these rows, unless it is missing, damaged or foreign."""
        try:
            with self.file(span).open("rb") as file, np.load(file) as archive:
                columns = dict(archive)
            counts, sizes, pixels = map(columns.pop, ("images_per_row", "image_sizes", "pixels"))
            if str(columns.pop("key")) != self._key or columns["index"].tolist() != list(span):
                return None
        except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
            return None
        images = (image.tobytes() for image in np.split(pixels, np.cumsum(sizes)[:-1]))
        return Block(columns, [list(islice(images, count)) for count in counts])

    def stored_settings(self) -> dict[str, Any]:
        """What the parts in the folder were made with. Empty if that is not known."""
        try:
            stored = json.loads((self.folder / SETTINGS_FILE).read_bytes())
            newer, settings = stored["format_version"] > FORMAT_VERSION, dict(stored["settings"])
        except (OSError, ValueError, KeyError, TypeError):
            return {}
        if newer:
            raise InputError(f"{self.folder} was written by a newer dolab. Upgrade dolab, or delete it.")
        return settings

    def start(self) -> None:
        """Claim the folder for these settings."""
        record = {"format": FORMAT, "format_version": FORMAT_VERSION, "settings": self.settings}
        with atomic(self.folder / SETTINGS_FILE) as temporary:
            temporary.write_text(json.dumps(record, indent=2), encoding="utf-8")
        (self.folder / FAILED_FILE).unlink(missing_ok=True)

    def mark_failed(self) -> None:
        """Note that the scene failed, so that a corrected one may replace these parts unforced."""
        with suppress(OSError):
            (self.folder / FAILED_FILE).touch()

    @property
    def failed(self) -> bool:
        return (self.folder / FAILED_FILE).exists()

    def finish(self, header: Header, rows: int, blocks: Iterable[Block], *, replace: bool) -> None:
        """Write the file inside the folder, move it into place, and only then let the parts go."""
        temporary = self.temporary("file")
        write_file(temporary, header, rows, blocks)
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if not replace and self.path.exists():  # another program has written there meanwhile
            output_file(self.path)
        temporary.replace(self.path)
        self.discard()

    def discard(self) -> None:
        for span in self.spans():
            self.file(span).unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the file's only writer. Afterwards the folder is gone, unless it holds parts."""
        with room_for(self.path), ExitStack() as stack:
            try:
                self.folder.mkdir(exist_ok=True)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise
                raise InputError(
                    f"Cannot make {self.folder} for unfinished work: {error.strerror}. Choose another name."
                ) from error
            with ExitStack() as lock:
                lock.enter_context(sole_writer(self.folder / LOCK_FILE, self.path))
                stack.callback(self._remove_folder)
                lock.callback(self._tidy)
                self._remove_temporaries()
                yield

    def temporaries(self) -> list[Path]:
        return list(self.folder.glob(".*.tmp"))

    def _remove_temporaries(self) -> None:
        for file in self.temporaries():
            file.unlink(missing_ok=True)

    def _tidy(self) -> None:
        with suppress(OSError):
            self._remove_temporaries()
            if not self.spans():
                for name in (FAILED_FILE, SETTINGS_FILE, LOCK_FILE):
                    (self.folder / name).unlink(missing_ok=True)

    def _remove_folder(self) -> None:
        # After the lock is released: NFS keeps a removed file in its folder for as long as it is open.
        with suppress(OSError):
            self.folder.rmdir()


SPAN_SECONDS = 1.0
"""The work in one span, and so about the most that each worker loses to a kill."""
FIRST_ROWS = 8
GROWTH = 8
"""How many times longer a span may be than the last one that was timed."""
SPANS_A_WORKER = 2
"""One to work on, and one to start without waiting for the writer."""


@dataclass(frozen=True)
class SpanResult:
    """A span that has been saved as a part, or has failed."""

    span: range
    error: Exception | None = None
    block: Block | None = None
    """The rows, if they are at hand and need not be read back."""


class Schedule:
    """Hands out, in order, those of `rows` that are in none of the spans `done`."""

    def __init__(self, rows: range, done: Sequence[range], row_bytes: int) -> None:
        starts = [rows.start, *(span.stop for span in done)]
        stops = [*(span.start for span in done), rows.stop]
        self._gaps = deque(gap for gap in map(range, starts, stops) if gap)
        self._left = sum(map(len, self._gaps))
        self._most = max(1, BLOCK_BYTES // row_bytes)
        self._rows = min(FIRST_ROWS, self._most)
        self._row_seconds = 0.0

    @property
    def seconds_left(self) -> float:
        """How long one process would take over the rows that are not claimed, if a span has been timed."""
        return self._left * self._row_seconds

    def claim(self, workers: int) -> range | None:
        """The next span for one of so many workers, or None if no more is to be made."""
        if not self._gaps:
            return None
        # Spans shorten towards the end, so that the workers finish together.
        share = self._left if workers == 1 else max(self._left // (2 * workers), FIRST_ROWS)
        gap = self._gaps.popleft()
        span = gap[: min(self._rows, share)]
        if len(span) < len(gap):
            self._gaps.appendleft(gap[len(span) :])
        self._left -= len(span)
        return span

    def timed(self, span: range, seconds: float) -> None:
        """Size later spans by how long this one took."""
        self._row_seconds = max(seconds, 1e-6) / len(span)
        fitting = int(SPAN_SECONDS / self._row_seconds)
        self._rows = max(1, min(fitting, GROWTH * max(len(span), FIRST_ROWS), self._most))

    def stop(self) -> None:
        self._gaps.clear()
        self._left = 0
