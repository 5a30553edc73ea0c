"""A run as tidy tables: one line for each observation, and one column for each variable."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..tasks.records import Record
from .rows import Cell, Row
from .scores import Summary

_ROW_KEYS = ("scene", *Cell._fields, "seed", "index", "target", "changed", "steps")


def record_lines(records: Iterable[Record]) -> Iterator[dict[str, Any]]:
    """A line for each question and seed, with a column for each of its scores."""
    for record in records:
        stored: Mapping[str, Any] = record
        yield {
            **{key: stored.get(key) for key in _ROW_KEYS},
            "question": " → ".join(record["question"] or ()) or None,
            **{key: stored[key] for key in ("prompt", "reply", "parsed", "answer", "status")},
            # A failed request is no wrong answer, so it must not count in a mean.
            **({} if record["status"] == "failed" else record["scores"]),
        }


def row_lines(rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
    """A line for each scored row and seed, with a column for each metric."""
    for row in rows:
        if not row.failed:
            for records, scores in zip(row.by_seed, row.scores(), strict=True):
                yield {key: records[0].get(key) for key in _ROW_KEYS} | scores


def result_lines(summary: Summary) -> Iterator[dict[str, Any]]:
    """A line for each result and metric, with its interval and a column for each baseline."""
    for result in summary.results:
        for name, metric in result.metrics.items():
            low, high = metric["ci"] or (None, None)
            yield {
                **{key: getattr(result, key) for key in ("scene", *Cell._fields, "n", "left_out")},
                "metric": name,
                "value": metric["value"],
                "low": low,
                "high": high,
                "sd": metric.get("sd"),
                **{baseline: found[name]["value"] for baseline, found in result.baselines.items()},
            }
