"""Comparing runs two by two, or the conditions of one run, on the units that both sides scored."""

import logging
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from ...core.errors import InputError
from ...core.files import StrPath
from .kinds import open_run
from .results import Paired, Result, ScoredRun
from .statistics import holm

_log = logging.getLogger(__name__)


def compare(first: StrPath, second: StrPath | None = None, *others: StrPath) -> dict[str, Any]:
    """Compare runs two by two on what both have scored, with paired 95% intervals and p-values.

    Runs of `evaluate` give the difference in each metric, and runs of `horizon` the ratio of their horizons.
    CF runs under one judge give the differences of the five metrics, and CF runs of the same images give
    their judges' agreement.

    Args:
        first: The folder of the run to compare against, or that run.
        second: Another run of the same kind, on the same data. Without it, the conditions within a run of
            `evaluate` are compared: its numbers of shots, and its files that have the same states.
        others: More runs. Each run is compared with each later one.

    Returns:
        What `dolab compare --json` prints. A difference is the later run minus the earlier one.

    Raises:
        InputError: The runs are of different kinds, or have nothing in common.
    """
    return Comparison(
        [open_run(folder) for folder in (first, second, *others) if folder is not None]
    ).to_json()


def compare_results(pairs: Sequence[tuple[Result, Result]]) -> list[Paired]:
    """Each pair's differences, with p-values that are corrected for testing them all."""
    compared = [first.compared(second) for first, second in pairs]
    holm(change["difference"] for paired in compared for change in paired.changes.values())
    return compared


class Comparison:
    """Each run against each later one or, given one run, its conditions against each other.

    Raises:
        InputError: The runs are of different kinds, or nothing can be compared.
    """

    def __init__(self, runs: Sequence[ScoredRun]) -> None:
        if other := next((run for run in runs if run.family != runs[0].family), None):
            raise InputError(
                f"{runs[0].folder} and {other.folder} are different kinds of run. Compare each kind apart."
            )
        self.runs = runs
        self.labels = runs[0].pair_labels if len(runs) == 2 else [f"run {x + 1}" for x in range(len(runs))]
        self.addition = runs[0].add_to_comparison(runs)
        self.results = [run.results() for run in runs]
        self.place = {result: place for place, own in enumerate(self.results) for result in own}
        """Of each result's run."""
        if len(runs) == 1:
            pairs = [(x, y) for x, y in combinations(self.results[0], 2) if x.is_other_condition(y)]
            pairs = [pair for pair in pairs if _same_data(*pair)]
        else:
            pairs = [pair for both in combinations(self.results, 2) for pair in _matches(*both)]
        self.pairs = compare_results(pairs)
        matched = {result for pair in pairs for result in pair}
        self.unmatched = [result for result in self.place if result not in matched]
        compared = {self.places(each) for each in self.pairs if each.n} | set(self.addition.places)
        self.not_compared = {
            places: self._why_not(*places)
            for places in combinations(range(len(runs)), 2)
            if places not in compared
        }
        if len(runs) == 1 and not compared:
            raise InputError(
                f"{runs[0].folder} has no two results to compare, such as one task at two numbers of shots. "
                "Give the folder of another run."
            )
        if not compared:
            reason = self.not_compared[0, 1]
            raise InputError(f"{runs[0].folder} and {runs[1].folder} cannot be compared. {reason}")
        for run, missing in zip(runs, self.left_out, strict=True):
            if missing:
                _log.warning(
                    "%s is incomplete: %d of its %ss have no score, and are left out.",
                    run.folder,
                    missing,
                    run.results()[0].unit,
                )

    def places(self, paired: Paired) -> tuple[int, int]:
        return self.place[paired.first], self.place[paired.second]

    def label_of(self, result: Result) -> str:
        return self.labels[self.place[result]]

    @property
    def settings_that_differ(self) -> list[str]:
        """The ways in which the runs were not asked alike."""
        conditions = [run.conditions() for run in self.runs]
        values = {name: value for own in conditions for name, value in own.items()}
        return [
            name for name, value in values.items() if any(x.get(name, value) != value for x in conditions)
        ]

    @property
    def left_out(self) -> list[int]:
        return [sum(result.left_out for result in own) for own in self.results]

    def _why_not(self, first: int, second: int) -> str:
        if reason := self.runs[first].why_not_compared(self.runs[second]):
            return reason
        sides = self.results[first], self.results[second]
        if any(_same_data(ours, theirs) for ours in sides[0] for theirs in sides[1]):
            unit = sides[0][0].unit
            return f"They have no scored {unit} in common. Finish them, with the same tasks and settings."
        data = (", ".join(dict.fromkeys(f"{x.scene} {x.data[:12]}" for x in own)) for own in sides)
        return f"They are on different data: {'; '.join(data)}. Evaluate the models on the same file."

    def to_json(self) -> dict[str, Any]:
        """In each list of pairs, `first` and `second` are places in `runs`."""

        def places(first: int, second: int) -> dict[str, object]:
            return {"first": first, "second": second}

        return {
            "kind": self.runs[0].family,
            "runs": [
                {"label": label, "folder": str(run.folder), "model": run.model, "left_out": missing}
                | run.comparison_json()
                for run, label, missing in zip(self.runs, self.labels, self.left_out, strict=True)
            ],
            "settings_that_differ": self.settings_that_differ,
            self.runs[0].pairs_key: [
                places(*self.places(x)) | x.first.comparison_json(x) for x in self.pairs
            ],
            "unmatched": [{"run": self.label_of(x), **x.to_json()} for x in self.unmatched],
            "not_compared": [places(*both) | {"reason": why} for both, why in self.not_compared.items()],
            **self.addition.keys,
        }


def _same_data(first: Result, second: Result) -> bool:
    return first.data == second.data or len(first.shared(second)[0]) > 0


def _matches(ours: Sequence[Result], theirs: Sequence[Result]) -> Iterator[tuple[Result, Result]]:
    """Results pair up by data, task and setting. Two with no other choice pair up in any setting."""

    def candidates(result: Result, others: Sequence[Result]) -> list[Result]:
        found = [other for other in others if result.can_compare(other)]
        same_file = [other for other in found if other.data == result.data]
        return same_file or [other for other in found if _same_data(result, other)]

    for result in ours:
        found = candidates(result, theirs)
        alike = [other for other in found if result.same_setting(other)]
        if not alike and len(found) == 1 and len(candidates(found[0], ours)) == 1:
            alike = found
        yield from ((result, other) for other in alike)
