"""Naming a report's runs and their data so that different things never share a name."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from ..runs.folder import StoredRun
from ..runs.results import Result, tell_data_apart
from .blocks import grouped

Stored = TypeVar("Stored", bound=StoredRun[Any, Any], covariant=True)


@dataclass(frozen=True, eq=False)
class ReportedRun(Generic[Stored]):
    run: Stored
    name: str
    """Runs share it only if they are one model, asked different questions in the same way."""
    folder: str
    """Enough of the end of its path to tell it from the others."""
    results: Sequence[Result]
    """Under that name. They are the report's own, so their kind may add baselines to them."""


def named(opened: Mapping[Path, StoredRun[Any, Any]]) -> list[ReportedRun[Any]]:
    """Runs, given by their folders. Those that share a name and are not one model gain their folders'."""
    by_name = grouped(opened.values(), lambda run: (run.family, _name(run)))
    reported = []
    for run, folder in zip(opened.values(), _endings(list(opened)), strict=True):
        name = _name(run)
        if any(other is not run and not _one_model(run, other) for other in by_name[run.family, name]):
            name = f"{name} ({folder})"
        reported.append(ReportedRun(run, name, folder, run.results()))
        for result in reported[-1].results:
            result.model = name
    for own in grouped(reported, lambda each: each.run.family).values():
        tell_data_apart([result for each in own for result in each.results])
    return reported


def _name(run: StoredRun[Any, Any]) -> str:
    return ", ".join([run.model, *run.labels().values()])


def _one_model(first: StoredRun[Any, Any], second: StoredRun[Any, Any]) -> bool:
    """Whether two runs of one name can be read as parts of one."""

    def asked(run: StoredRun[Any, Any]) -> set[Hashable]:
        return {(result.data, result.task, *result.setting.items()) for result in run.results()}

    return first.model_identity() == second.model_identity() and asked(first).isdisjoint(asked(second))


def _endings(paths: Sequence[Path]) -> list[str]:
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return [Path(*path.parts[-depth:]).as_posix() for path in paths]
