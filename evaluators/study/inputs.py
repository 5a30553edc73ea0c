"""A study's data files and suites, and the names under which it keeps things."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.options import beside, listed
from ...datasets.generation.config import Config
from ...datasets.generation.existing import ExistingFile
from ...datasets.generation.generate import carry_out
from ...datasets.generation.options import Work
from ...datasets.generation.request import FileRequest
from ...datasets.generation.scene_code import is_path
from ...datasets.store.pairs import PairsFile
from ...datasets.suites.build import build_suite
from ...datasets.suites.options import SuiteOptions
from ..runs.folder import versions
from .options import ProgressFor

ANY_HASH = "?" * 8


def named(name: str, *deciding: object) -> str:
    """A name with a hash of all that decides the thing, so that a changed one never takes its place."""
    return f"{name}-{hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()[:8]}"


class DataFile:
    """A checked table of [data], whose paths start at `source`. `path` holds the file once it is made."""

    def __init__(self, name: str, table: dict[str, Any], source: Path, folder: Path) -> None:
        self.name, self._request = name, None
        self.tasks: Sequence[str] | None
        if "file" not in table:
            self._request = FileRequest.from_table(name, table, source)
            wanted = _deciding(self._request.config)
            made = (path for path in sorted(folder.glob(f"{name}-{ANY_HASH}.h5")) if _holds(path, wanted))
            self.path = next(made, folder / f"{named(name, wanted)}.h5")
            self.tasks = self._request.maker.scene.tasks
        elif len(table) > 1:
            raise InputError("A `file` is used as it is. Leave out the other keys, or generate it instead.")
        else:
            with PairsFile(beside(str(table["file"]), source)) as pairs:
                self.path, self.tasks = pairs.path, pairs.tasks

    def make(self, workers: int | None, progress_for: ProgressFor) -> None:
        if self._request and not self.path.exists():
            with progress_for(f"Generating {self.name}") as progress:
                work = Work(workers=workers, progress=progress)
                with work.pool() as pool:
                    carry_out(replace(self._request, path=self.path), work, pool)


def _deciding(config: Config) -> dict[str, Any]:
    """A built-in scene's version says when its rows change. For a user's, the code must."""
    return config.file_settings | {"code": config.code if is_path(config.source) else None}


def _holds(path: Path, wanted: dict[str, Any]) -> bool:
    with suppress(InputError):
        return _deciding(ExistingFile.of(path).config) == wanted
    return False


class SuiteFile:
    """Likewise for a table of [suites]."""

    def __init__(self, name: str, table: dict[str, Any], source: Path, folder: Path) -> None:
        self.name, self._options = name, SuiteOptions.from_table({"source": name} | table, source)
        self.path = folder / named("suite", vars(self._options), versions()) / f"{name}.h5"
        self.is_simulated = self._options.source == "simulated"

    def make(self, workers: int | None, progress_for: ProgressFor) -> None:
        """One that reads a user's files is built at every start, since they may have changed."""
        options = self._options
        if (
            options.source != "simulated"
            or any(map(is_path, listed(options.scenes or ())))
            or not self.path.exists()
        ):
            with progress_for(f"Building {self.name}") as progress:
                build_suite(**vars(options), out=self.path, force=True, progress=progress).close()
