"""Naming a report's models and data, so that one thing has one name and different things never share it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from ..runs.folder import StoredRun
from ..runs.results import Result, tell_data_apart
from .blocks import grouped

Stored = TypeVar("Stored", bound=StoredRun[Any, Any], covariant=True)
AnyRun = StoredRun[Any, Any]


@dataclass(frozen=True, eq=False)
class ReportedRun(Generic[Stored]):
    run: Stored
    name: str
    """The plainest name that its model has among its results."""
    folder: str
    """Enough of the end of its path to tell it from the others."""
    results: Sequence[Result]
    """Each under its model's name. They are the report's own, so their kind may add baselines to them."""
    repeats: Sequence[Result]
    """Its other results. For each, another run asked that model the same, and stands for both."""


def named(opened: Mapping[Path, AnyRun]) -> list[ReportedRun[Any]]:
    """Runs, given by their folders. Those that share a name and are not one model gain their folders'."""
    folders = dict(zip(opened.values(), _endings(list(opened)), strict=True))
    run_of = {result: run for run in folders for result in run.results()}
    for result, run in run_of.items():
        result.model = ", ".join([run.model, *run.labels(result).values()])
    for own in grouped(run_of, lambda result: result.model).values():
        if not all(_one_model(x, y, run_of[x], run_of[y]) for x, y in combinations(own, 2)):
            for result in own:
                result.model += f" ({folders[run_of[result]]})"
    for own in grouped(run_of, lambda result: run_of[result].family).values():
        tell_data_apart(own)
    kept = {max(own, key=_evidence) for own in grouped(run_of, lambda x: (x.model, _asked(x))).values()}
    by_run, reported = grouped(run_of, run_of.__getitem__), []
    for run, folder in folders.items():
        own = by_run.get(run, [])
        name = min((result.model for result in own), key=len, default=run.model)
        results, repeats = [x for x in own if x in kept], [x for x in own if x not in kept]
        reported.append(ReportedRun(run, name, folder, results, repeats))
    return reported


def _asked(result: Result) -> Hashable:
    return result.data, result.task, *result.setting.items()


def _evidence(result: Result) -> tuple[int, int, int]:
    return result.n, -result.counts.get("truncated", 0), result.replies


def _one_model(first: Result, second: Result, first_run: AnyRun, second_run: AnyRun) -> bool:
    """A name that the user gave says so. Without one, the same questions must have the same scores."""
    one, other = first_run.model_identity(), second_run.model_identity()
    if type(one) is type(other) and one != other:  # a model that also draws has an identity of each type
        return False
    if _asked(first) != _asked(second) or first_run.settings.get("name") or first.scores == second.scores:
        return True
    ours, theirs = ([*units.columns.values()] for units in first.shared(second))
    return np.size(ours) > 0 and np.allclose(ours, theirs, equal_nan=True)


def _endings(paths: Sequence[Path]) -> list[str]:
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return [Path(*path.parts[-depth:]).as_posix() for path in paths]
