"""Whether a disk can hold a file."""

import shutil
from pathlib import Path

from rich.filesize import decimal

from ...core.errors import InputError


def check_room(path: Path, final: int, parts: int = 0, reclaimed: int = 0) -> None:
    """Refuse unless there is room for the finished bytes, and for the parts that they come from."""
    free = shutil.disk_usage(path.parent).free + reclaimed
    if final + parts > free:
        working = f", and {decimal(parts)} more while it is written" if parts else ""
        raise InputError(
            f"There is no room on the disk for {path}: it needs about {decimal(final)}{working}, but "
            f"{decimal(free)} is free. Free some space, or choose another disk."
        )
