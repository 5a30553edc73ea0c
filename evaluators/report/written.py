"""Remembering which files of a folder a report wrote, so that a user's own files and edits are kept."""

import base64
import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...core.user_code import file_hash
from ..runs.folder import write_json

LIST_FILE = ".dolab-written.json"
_log = logging.getLogger(__name__)


def _listed(folder: Path) -> dict[str, str]:
    """The digests by name. A list that is missing or damaged vouches for no file."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / LIST_FILE).read_bytes()))
    return {}


def remember(folder: Path, files: Iterable[Path]) -> None:
    """Add files that were just written to the folder's list."""
    write_json(folder / LIST_FILE, _listed(folder) | {path.name: file_hash(path) for path in files})


def remove_written(folder: Path, page: Path) -> None:
    """Remove the files that are as a report wrote them. Whatever stays is then known to be the user's.

    The first release kept no list. Its `page` offers each file that it wrote, but for those of records.
    """
    folder.mkdir(exist_ok=True)
    listed = _listed(folder)
    offered = page.read_bytes() if page.exists() and not (folder / LIST_FILE).exists() else b""
    for path in filter(Path.is_file, folder.iterdir()):
        if offered and (data := path.read_bytes()):
            if data.startswith(b'"run",') or b',%b"' % base64.b64encode(data) in offered:
                path.unlink()
        elif path.name in listed and listed[path.name] == file_hash(path):
            path.unlink()
    write_json(folder / LIST_FILE, {})


def destinations(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """Where to write each file. In a folder that has a list, it goes beside any other file of its name."""
    listed, has_list, paths = _listed(folder), (folder / LIST_FILE).exists(), {}
    for name in names:
        path = folder / name
        while has_list and path.is_file() and listed.get(path.name) != file_hash(path):
            path = path.with_suffix(f".new{path.suffix}")
        paths[name] = path
    if kept := [name for name, path in paths.items() if path.name != name]:
        _log.warning(
            "Warning: These files in %s are not as dolab wrote them, so they are kept and may be out of "
            "date: %s. The current ones are beside them, with .new in their names.",
            *(folder, ", ".join(kept)),
        )
    return paths
