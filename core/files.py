"""Writing files so that nothing is lost: checked destinations, one writer at a time, finished by rename."""

import errno
import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.filesize import decimal

from .errors import CutShort, InputError

StrPath = str | os.PathLike[str]

_log = logging.getLogger(__name__)


def cache_folder() -> Path:
    """Where caches live: `DOLAB_CACHE`, else the platform's cache folder."""
    if chosen := os.environ.get("DOLAB_CACHE"):
        return Path(chosen).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("dolab")


def writable_folder(folder: StrPath) -> Path:
    """Make the folder if need be, and prove that a file can be written in it."""
    folder = Path(folder).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            return folder
    except OSError as error:
        reason = "part of that path is a file" if error.errno in (errno.EEXIST, errno.ENOTDIR) else None
        raise InputError(
            f"Cannot write in the folder {folder}: {reason or error.strerror}. Choose another place."
        ) from error


def output_file(path: StrPath, *, force: bool = False) -> Path:
    """Check that a file can be written at `path` without replacing one, unless `force` allows that."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not force:
        raise InputError(f"{path} already exists. Choose another name, or replace it with `force=True`.")
    writable_folder(path.parent)
    return path


def check_room(path: Path, final: int, parts: int = 0, reclaimed: int = 0) -> None:
    """Refuse unless there is room for the finished bytes, and for the parts that they come from."""
    free = shutil.disk_usage(path.parent).free + reclaimed
    if final + parts > free:
        working = f", and {decimal(parts)} more while it is written" if parts else ""
        raise InputError(
            f"There is no room on the disk for {path}: it needs about {decimal(final)}{working}, but "
            f"{decimal(free)} is free. Free some space, or choose another disk."
        )


@contextmanager
def room_for(
    path: StrPath, remedy: str = "Free some space and run the same command again."
) -> Iterator[None]:
    """Turn a full disk into one message."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise CutShort(f"There is no room to write {path}: {os.strerror(error.errno)}. {remedy}") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`. If the block succeeds, flush it to disk and rename it."""
    temporary = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.tmp")
    try:
        with room_for(path):
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def sole_writer(lock_file: Path, output: StrPath) -> Iterator[None]:
    """Refuse to go on while another process writes `output`. The lock ends with the process that holds it.

    Some network file systems have no locks, and each fails in its own way. There it warns and goes on.
    """
    from filelock import FileLock

    lock = FileLock(lock_file, timeout=0)
    try:
        lock.acquire()
    except Exception:
        if _has_locks(lock_file.parent):
            raise InputError(
                f"Another dolab process is writing {output}. Wait for it, or choose another output. If none "
                f"is, delete {lock_file}."
            ) from None
        _log.warning("This file system has no locks. Start no second writer of %s.", output)
    try:
        yield
    finally:
        with suppress(OSError):
            lock.release()


def _has_locks(folder: Path) -> bool:
    """Whether a new file there, which nobody else can hold, can be locked."""
    from filelock import FileLock

    trial = folder / f".{secrets.token_hex(4)}.lock"
    try:
        with FileLock(trial, timeout=0):
            return True
    except Exception:
        return False
    finally:
        with suppress(OSError):
            trial.unlink()
