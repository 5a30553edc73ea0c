"""Finding the data files that runs were made on, for their images. Only a fingerprint identifies one."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from ...core.errors import InputError
from ...core.files import StrPath
from ...datasets.store.pairs import PairsFile
from ...datasets.store.row import Pair
from .runs import ReportedRun

_log = logging.getLogger(__name__)


class DataFiles:
    """The files stay open until `stack` is closed."""

    def __init__(self, runs: Sequence[ReportedRun[Any]], given: Iterable[StrPath], stack: ExitStack) -> None:
        self.files: dict[str, PairsFile] = {}
        """Those that were found, by fingerprint."""
        wanted = dict.fromkeys(key for each in runs for key in each.run.data_files())
        for path in given:
            pairs = stack.enter_context(PairsFile(path))
            if pairs.fingerprint not in wanted:
                theirs = ", ".join(key[:8] for key in wanted) or "none"
                raise InputError(
                    f"None of these runs was made on {path}: its fingerprint is {pairs.fingerprint[:8]}, "
                    f"and theirs are {theirs}. Give `data` the file that was evaluated, or leave it out."
                )
            self.files[pairs.fingerprint] = pairs
        lost = {}
        for each in runs:
            for key, path in each.run.data_files().items():
                name = PureWindowsPath(path).name  # reads either kind of separator
                near = [each.run.folder, *each.run.folder.parents[:2], Path()]
                for place in (Path(path), *(folder / name for folder in near)):
                    self._try(place, key, stack)
                why = "has changed since the run" if Path(path).is_file() else "was not found"
                lost[key] = f"The images of {name} are left out, because it {why}."
        self.notes = [note for key, note in lost.items() if key not in self.files]
        """A sentence for each file that was not found."""
        for note in self.notes:
            _log.warning("%s To include them, give the original file with `data`.", note)
        self._positions = {
            key: {index: position for position, index in enumerate(pairs.read("index").tolist())}
            for key, pairs in self.files.items()
        }

    def _try(self, path: Path, fingerprint: str, stack: ExitStack) -> None:
        if fingerprint not in self.files:
            with suppress(InputError, OSError):
                pairs = stack.enter_context(PairsFile(path))
                if pairs.fingerprint == fingerprint:
                    self.files[fingerprint] = pairs

    def pair(self, fingerprint: str, index: int) -> Pair | None:
        pairs = self.files.get(fingerprint)
        return None if pairs is None else pairs[self._positions[fingerprint][index]]
