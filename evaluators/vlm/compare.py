"""Paired differences between runs, or between the conditions of one run, on the rows that both scored."""

import logging
import math
from array import array
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from ...datasets.store.layout import Array
from ..runs.folder import Json
from ..runs.statistics import estimate, holm, paired_difference
from ..tasks.records import describe_counts
from .rows import Cell, over_seeds
from .run import Run

_SETTINGS = (
    "selection",
    "cot",
    "graph",
    "images",
    "state",
    "seeds",
    "scoring",
    "requested_decoding",
    "own_templates",
    "trials",
)
_INDEX, _STATE, _METRICS = range(3)  # the columns of a result's rows
_log = logging.getLogger(__name__)


class _Result(NamedTuple):
    """One cell of one run."""

    place: int
    run: Run
    cell: Cell
    rows: Array
    """For each scored row: its index, its state as a number, and each metric. NaN is unknown or undefined."""


def compare_vlm(runs: Sequence[Run]) -> Json:
    """Compare each run with each later one or, given one run, its conditions.

    Returns:
        `runs`, which describes them in order; `results`, in which `first` and `second` are places in `runs`;
        and `unmatched`, the results that had nothing to be compared with.

    Raises:
        InputError: Nothing can be compared, or two runs mean different tasks by one name.
    """
    for first, second in combinations(runs, 2):
        check_same_tasks(first, second)
    if len({run.settings["parser"] for run in runs}) > 1:
        _log.warning("Different versions of the parser read these runs. dolab score --write reads one again.")
    read = [_read(place, run) for place, run in enumerate(runs)]
    pairs = [pair for ours, theirs in combinations(read, 2) for pair in _between(ours, theirs)]
    pairs = pairs if len(runs) > 1 else list(_within(read[0]))
    results = [_difference(*pair) for pair in pairs]
    if not any(result["n"] for result in results):
        raise InputError(_why_not(read))
    holm(metric["difference"] for result in results for metric in result["metrics"].values())
    labels = ["first", "second"] if len(runs) == 2 else [f"run {place + 1}" for place in range(len(runs))]
    described = [_describe(own, label) for own, label in zip(read, labels, strict=True)]
    paired = {(each.place, each.cell) for pair in pairs for each in pair}
    return {
        "kind": "vlm",
        "runs": described,
        **({"first": described[0], "second": described[1]} if len(runs) == 2 else {}),
        "settings_that_differ": settings_that_differ(runs),
        "tasks": {name: task.to_json() for run in runs for name, task in run.tasks.items()},
        "results": results,
        "unmatched": [
            {"run": labels[each.place], "scene": each.run.files[each.cell.file].scene, **each.cell._asdict()}
            for own in read
            for each in own
            if (each.place, each.cell) not in paired
        ],
    }


def settings_that_differ(runs: Sequence[Run]) -> list[str]:
    """The ways in which the runs were not asked alike."""
    differing = {key for key in _SETTINGS if any(run.settings[key] != runs[0].settings[key] for run in runs)}
    if len({run.settings["decoding"].get("temperature") == 0 for run in runs}) > 1:  # a server refused it
        differing.add("requested_decoding")
    return [key.removeprefix("own_").removeprefix("requested_") for key in _SETTINGS if key in differing]


def check_same_tasks(first: Run, second: Run) -> None:
    """Refuse a user's task that was edited between the runs."""
    for name in first.tasks.keys() & second.tasks.keys():
        ours, theirs = (run.settings["task_digests"].get(name, {}) for run in (first, second))
        edited = any(ours[file]["behaviour"] != theirs[file]["behaviour"] for file in ours.keys() & theirs)
        metrics = [[metric.name for metric in run.tasks[name].metrics] for run in (first, second)]
        if edited or metrics[0] != metrics[1]:
            raise InputError(
                f"The task {name!r} was edited between {first.folder} and {second.folder}, so their scores "
                "do not compare. Run both with the same version of it."
            )


def _read(place: int, run: Run) -> list[_Result]:
    flat = {cell: array("d") for cell in run.cells}
    with run.reading():
        for row in run.rows():
            if not row.failed:
                scores, state = over_seeds(row.scores()), int(row.state, 16) if row.state else math.nan
                flat[row.cell].extend(
                    [row.index, state, *(scores.get(x.name, math.nan) for x in row.task.metrics)]
                )
    return [
        _Result(place, run, cell, np.reshape(numbers, (-1, _METRICS + len(run.tasks[cell.task].metrics))))
        for cell, numbers in flat.items()
    ]


def _shared(first: _Result, second: _Result) -> tuple[Array, Array]:
    """The rows of each that are the same row of one file, or the same state in two."""
    key = _INDEX if first.cell.file == second.cell.file else _STATE
    _, ours, theirs = np.intersect1d(first.rows[:, key], second.rows[:, key], return_indices=True)
    return first.rows[ours], second.rows[theirs]


def _same_data(first: _Result, second: _Result) -> bool:
    return first.cell.file == second.cell.file or len(_shared(first, second)[0]) > 0


def _between(ours: Sequence[_Result], theirs: Sequence[_Result]) -> Iterator[tuple[_Result, _Result]]:
    """Results pair up by data, task, protocol and shots. Two that have no rival pair up by the first two."""

    def candidates(result: _Result, others: Sequence[_Result]) -> list[_Result]:
        found = [other for other in others if other.cell.task == result.cell.task]
        same_file = [other for other in found if other.cell.file == result.cell.file]
        return same_file or [other for other in found if _same_data(result, other)]

    for result in ours:
        found = candidates(result, theirs)
        alike = [other for other in found if other.cell._replace(file=result.cell.file) == result.cell]
        if not alike and len(found) == 1 and len(candidates(found[0], ours)) == 1:
            alike = found
        yield from ((result, other) for other in alike)


def _within(results: Sequence[_Result]) -> Iterator[tuple[_Result, _Result]]:
    """Results that differ in one thing: shots, the file that shows the states, or how the graph is asked."""
    for first, second in combinations(results, 2):
        one, other = (each.run.tasks[each.cell.task] for each in (first, second))
        same_questions = one is other or (
            one.asks_graph and other.asks_graph and one.metrics == other.metrics
        )
        changes = sum(ours != theirs for ours, theirs in zip(first.cell, second.cell, strict=True))
        if same_questions and changes == 1 and _same_data(first, second):
            yield first, second


def _difference(first: _Result, second: _Result) -> Json:
    rows, facts, metrics = _shared(first, second), first.run.files[first.cell.file], {}
    for column, metric in enumerate(first.run.tasks[first.cell.task].metrics, _METRICS):
        defined = ~np.isnan(rows[0][:, column] + rows[1][:, column])
        (ours, theirs), most = (each[defined, column] for each in rows), metric.bound(facts)
        groups = (rows[0][defined, _INDEX] // facts.group_size).tolist()
        metrics[metric.name] = {
            "first": estimate(ours, 0.0, most, facts.group_size),
            "second": estimate(theirs, 0.0, most, facts.group_size),
            "difference": paired_difference(ours, theirs, clusters=groups, greatest=most),
        }
    sides = {"first": first, "second": second}
    replies = {side: said for side, result in sides.items() if (said := _describe_replies(result))}
    return {
        "first": first.place,
        "second": second.place,
        **first.cell._asdict(),
        **{f"second_{key}": value for key, value in second.cell._asdict().items()},
        "scene": facts.scene,
        **({"steps": facts.steps} if facts.steps else {}),
        "n": len(rows[0]),
        "left_out": {"first": _left_out(first), "second": _left_out(second)},
        "metrics": metrics,
        **({"replies": replies} if replies else {}),
    }


def _describe_replies(result: _Result) -> str:
    """Its counts in words, if anything but the model's first answers decided its score."""
    (found,) = (each for each in result.run.summary["results"] if Cell.of(each) == result.cell)
    decided = found["counts"]["truncated"] or found.keys() & {"restated", "timed_out", "shrunk"}
    return describe_counts(found) if decided else ""


def _left_out(result: _Result) -> int:
    return result.run.sizes[result.cell] - len(result.rows)


def _describe(results: Sequence[_Result], label: str) -> Json:
    run, missing = results[0].run, sum(map(_left_out, results))
    if missing:
        _log.warning("%s is incomplete: %d of its rows have no score, and are left out.", run.folder, missing)
    return {"label": label, "folder": str(run.folder), "model": run.model, "left_out": missing}


def _why_not(read: Sequence[Sequence[_Result]]) -> str:
    runs = [results[0].run for results in read]
    if len(runs) == 1:
        return (
            f"{runs[0].folder} has no two results to compare, such as one task at two numbers of shots. "
            "Give the folder of another run."
        )
    if any(
        _same_data(one, other) for ours, theirs in combinations(read, 2) for one in ours for other in theirs
    ):
        folders = " and ".join(str(run.folder) for run in runs)
        return (
            f"{folders} have no scored row in common. Finish them, with the same tasks, protocol and shots."
        )
    data = (
        f"{run.folder} on {', '.join(f'{x.scene} {x.fingerprint[:12]}' for x in run.files.values())}"
        for run in runs
    )
    return f"These runs are on different data: {'; '.join(data)}. Evaluate the models on the same file."
