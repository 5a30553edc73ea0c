"""Finding the data files that VLM runs were made on, for their images. Only a fingerprint identifies one."""

import logging
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path, PureWindowsPath

from ....core.errors import InputError
from ....core.files import StrPath
from ....datasets.audit.guess import Guess, guess_targets
from ....datasets.store.pairs import Pair, PairsFile
from ...report.runs import SHORT, ReportedRuns

_log = logging.getLogger(__name__)


class DataFiles:
    """The files stay open until `stack` is closed."""

    def __init__(self, runs: ReportedRuns, given: Iterable[StrPath], stack: ExitStack) -> None:
        self._files: dict[str, PairsFile] = {}
        self._guesses: dict[str, Guess] = {}
        for path in given:
            pairs = stack.enter_context(PairsFile(path))
            if pairs.fingerprint not in runs.scenes:
                wanted = ", ".join(key[:SHORT] for key in runs.scenes) or "none"
                raise InputError(
                    f"None of these runs was made on {path}: its fingerprint is {pairs.fingerprint[:SHORT]}, "
                    f"and theirs are {wanted}. Give `data` the file that was evaluated, or leave it out."
                )
            self._files[pairs.fingerprint] = pairs
        lost = {}
        for each in runs.vlm:
            for key, facts in each.run.files.items():
                name = PureWindowsPath(facts.path).name  # reads either kind of separator
                near = [each.run.folder, *each.run.folder.parents[:2], Path()]
                for place in (Path(facts.path), *(folder / name for folder in near)):
                    self._try(place, key, stack)
                why = "has changed since the run" if Path(facts.path).is_file() else "was not found"
                lost[key] = f"The images of {runs.scenes[key]} are left out, because {name} {why}."
        self.notes = [note for key, note in lost.items() if key not in self._files]
        for note in self.notes:
            _log.warning("%s To include them, give the original file with `data`.", note)
        self._positions = {
            key: {index: position for position, index in enumerate(pairs.read("index").tolist())}
            for key, pairs in self._files.items()
        }

    def _try(self, path: Path, fingerprint: str, stack: ExitStack) -> None:
        if fingerprint not in self._files:
            with suppress(InputError, OSError):
                pairs = stack.enter_context(PairsFile(path))
                if pairs.fingerprint == fingerprint:
                    self._files[fingerprint] = pairs

    def told_by_after(self, fingerprint: str) -> Guess | None:
        """How often the after state alone gives the target away, as `audit` finds it."""
        if fingerprint in self._files and fingerprint not in self._guesses:
            self._guesses[fingerprint] = guess_targets(self._files[fingerprint], "after")
        guess = self._guesses.get(fingerprint)
        return guess if guess and guess.rows else None

    def has_pictures(self, fingerprint: str) -> bool:
        return self._files[fingerprint].size > 0

    def pair(self, fingerprint: str, index: int) -> Pair | None:
        pairs = self._files.get(fingerprint)
        return None if pairs is None else pairs[self._positions[fingerprint][index]]
