"""The last tab, which says how the runs went and were made."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..runs.formatting import MONEY
from ..runs.usage import NO_TOKENS
from .blocks import Block, Column, Notice, Score, Section, Table, Value, columns, spaced
from .runs import ReportedRun

HARMLESS = ("ok", "cached")  # among the counts of replies

Runs = Sequence[ReportedRun[Any]]


def runs_section(runs: Runs) -> Section:
    settings = [[each.folder, _in_words(each.run.described())] for each in runs]
    data = dict.fromkeys((result.data_name, result.data) for each in runs for result in each.results)
    blocks: list[Block] = [
        *_notices(runs),
        _replies(runs),
        _usage(runs),
        Table(
            "settings", "Settings", columns("run", "settings"), settings, "run.json has more.", folded=True
        ),
        Table("data", "Data", columns("name", "fingerprint"), list(data), folded=True),
    ]
    return Section("runs", "Runs", "", blocks)


def _in_words(settings: Mapping[str, object]) -> str:
    return "; ".join(f"{spaced(name)} {value}" for name, value in settings.items() if value not in (None, {}))


def _notices(runs: Runs) -> Iterator[Notice]:
    for each in runs:
        if not each.run.scores.complete:
            why = each.run.why_incomplete().replace(str(each.run.folder), each.folder)  # a page names no path
            yield Notice(f"{each.folder} is incomplete. {why}")
        if repeats := ", ".join(dict.fromkeys(result.task for result in each.repeats)):
            yield Notice(
                f"{each.folder}: Where a run of the same model asked as much ({repeats}), that one is shown."
            )
        yield from (Notice(f"{each.folder}: {warning}") for warning in each.run.scores.warnings)


def _replies(runs: Runs) -> Table:
    counts = [each.run.reply_counts() for each in runs]
    keys = list(dict.fromkeys(key for own in counts for key in own))
    rows: list[list[Value]] = [
        [
            *(each.folder, each.name, "complete" if each.run.scores.complete else "incomplete"),
            *(own.get(key, 0) for key in keys),
            ", ".join(dict.fromkeys(result.scene for result in each.results)),
        ]
        for each, own in zip(runs, counts, strict=True)
    ]
    header = columns("run", "model", "state", *map(spaced, keys), "data")
    caption = (
        "Replies by status. A model's reply with no readable answer counts as wrong, and is never guessed. "
        "A judge's takes its group out of the score, as any failed request does. A restated answer came from "
        "a second turn. A shrunk picture reached the model too small to be read."
    )
    alerts = [spaced(key) for key in keys if key not in HARMLESS]
    return Table("runs", "Runs", header, rows, caption, keys=2, alerts=alerts)


def _usage(runs: Runs) -> Table:
    rows: list[list[Value]] = [
        [
            *(each.folder, model),
            *(n for x in (costs.usage, costs.cached_usage or NO_TOKENS) for n in (x["input"], x["output"])),
            Score(costs.cost, MONEY),
        ]
        for each in runs
        for model, costs in each.run.spending().items()
        if costs.usage
    ]
    groups = ("tokens spent", "saved by the cache")
    tokens = [Column(side, group) for group in groups for side in ("input", "output")]
    caption = "For the back ends that count tokens. The cost is at the price that the run was given."
    return Table(
        "usage", "Tokens and cost", [*columns("run", "model"), *tokens, Column("cost")], rows, caption
    )
