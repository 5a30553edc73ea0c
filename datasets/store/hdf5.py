"""Opening and creating our HDF5 files, and saying plainly why one cannot be opened."""

import io
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, Self

import h5py

from ...core.errors import InputError
from ...core.files import StrPath

READ_ERRORS = (OSError, AttributeError, KeyError, IndexError, RuntimeError, TypeError, ValueError)
"""What h5py may raise on a damaged file."""
DRIVER = "dolab"
"""HDF5's usual driver in all but name: the logging one, with nothing to log.

Under one driver, a process can open a file twice only with the same locking. This leaves the user any.
"""
h5py.register_driver(DRIVER, lambda access: access.set_fapl_log(b"", 0, 0))


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM until the block ends, where their handlers would raise inside it."""
    handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
    held: list[int] = []
    try:
        if threading.current_thread() is threading.main_thread():
            for stop in (signal.SIGINT, signal.SIGTERM):
                if callable(handler := signal.getsignal(stop)):
                    handlers[stop] = handler
                    signal.signal(stop, lambda number, _: held.append(number))
        yield
    finally:
        for number, original in handlers.items():
            signal.signal(number, original)
        if held:
            handlers[held[0]](held[0], None)


def open_hdf5(path: StrPath) -> h5py.File:
    """Open a file for reading. It is refused if reading it could read any other file."""
    file = _open(Path(path).expanduser())
    try:
        with uninterrupted():  # h5py turns whatever a visitor raises, Ctrl-C too, into a SystemError
            outside = file.visititems_links(partial(_outside_reference, file))
    except (*READ_ERRORS, SystemError) as error:
        file.close()
        raise damaged(path, f"its contents cannot be listed ({error})") from error
    if outside:
        file.close()
        raise InputError(
            f"{path} is refused because {outside}, which could make dolab read another file on this "
            "machine. Give a file as dolab wrote it."
        )
    return file


def _outside_reference(file: h5py.File, name: str, link: object) -> str | None:
    if not isinstance(link, h5py.HardLink):
        return f"{name!r} is a link"
    item = file[name]
    if isinstance(item, h5py.Dataset) and (item.external or item.is_virtual):
        return f"{name!r} {'has external storage' if item.external else 'is a virtual dataset'}"
    return None


def _open(path: Path) -> h5py.File:
    """No lock is taken: finished files never change, and some file systems have no locks."""
    if not path.is_file():
        problem = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Give the path of a file that dolab wrote.")
    try:
        return h5py.File(path, "r", driver=DRIVER, locking=False)
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: permission denied.") from error
    except OSError as error:
        if "signature not found" in str(error):
            raise InputError(f"{path} is not an HDF5 file. Give a file that dolab wrote.") from error
        raise damaged(path, "it is truncated" if "truncated" in str(error) else str(error)) from error


def damaged(path: StrPath, reason: str) -> InputError:
    return InputError(f"{path} is damaged: {reason}. Copy it again, or generate it again.")


def format_of(path: StrPath) -> str:
    """The file's `format` attribute, or "" if it has none."""
    with open_hdf5(path) as file:
        return str(file.attrs.get("format", ""))


def check_format(file: h5py.File, newest: Mapping[str, int]) -> str:
    """Return the file's format, if it is one of `newest` and of no later version than given there."""
    try:
        name = str(file.attrs.get("format", ""))
    except OSError as error:
        raise damaged(file.filename, f"its attributes cannot be read ({error})") from error
    if not name.startswith("dolab-"):
        raise InputError(
            f"{file.filename} is an HDF5 file, but not one of dolab's. Give a file that dolab wrote."
        )
    if name not in newest:
        raise InputError(f"{file.filename} is a {name} file, and this needs {' or '.join(newest)}.")
    try:
        version = int(file.attrs["format_version"])
    except (KeyError, TypeError, ValueError):
        raise damaged(file.filename, "it has no format version") from None
    if version > newest[name]:
        raise InputError(
            f"{file.filename} is in {name} format version {version}, which is newer than this dolab "
            f"reads ({newest[name]}). Upgrade dolab."
        )
    return name


class _Unfailing:
    """A file that notes its first error, and from then on keeps what is written in memory.

    After one failed write HDF5 cannot close the file, and may crash the interpreter. So it writes through
    this, and the failure is raised once the library is out of the way.
    """

    def __init__(self, path: Path) -> None:
        self.raw = io.FileIO(path, "w+")
        self.error: OSError | None = None
        self.seek, self.tell = self.raw.seek, self.raw.tell
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, data: Any) -> None:
        rest = memoryview(data)
        while rest and not self.error:
            try:
                rest = rest[self.raw.write(rest) :]
            except OSError as error:
                self.error = error.with_traceback(None)
        if rest:
            self._unwritten.append((self.tell(), bytes(rest)))
            self.seek(len(rest), os.SEEK_CUR)

    def read(self, size: int) -> bytes:
        start = self.tell()
        found = bytearray(self.raw.read(size).ljust(size, b"\0"))
        for offset, data in self._unwritten:
            low, high = max(start, offset), min(start + size, offset + len(data))
            if low < high:
                found[low - start : high - start] = data[low - offset : high - offset]
        return bytes(found)

    def truncate(self, size: int) -> None:
        try:
            self.raw.truncate(size)
        except OSError as error:
            self.error = self.error or error.with_traceback(None)

    def flush(self) -> None:
        """Nothing is buffered."""


class Hdf5Writer:
    """A new file. Use it in short turns, since signals and errors of the disk wait for the end of a turn."""

    def __init__(self, path: Path) -> None:
        self._disk = _Unfailing(path)
        self._file: h5py.File | None = None
        self._datasets: list[object] = []

    @contextmanager
    def turn(self) -> Iterator[h5py.File]:
        with uninterrupted():
            if self._file is None:
                self._file = h5py.File(self._disk, "w")
            yield self._file
            # A dataset writes when its last reference goes. Holding them all keeps that inside `__exit__`.
            self._datasets = h5py.h5f.get_obj_ids(self._file.id, h5py.h5f.OBJ_DATASET)
        if self._disk.error:
            raise self._disk.error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with uninterrupted(), self._disk.raw:
            if self._file is not None:
                self._file.close()
        if self._disk.error and kind is None:
            raise self._disk.error
