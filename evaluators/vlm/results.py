"""The results of a VLM run: one for each file, task, protocol and number of shots."""

import math
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..backends.baselines.registry import TRUE_STATE_COPY
from ..runs.ranking import TO_BEAT
from ..runs.results import NO_KEY, Measure, Paired, Result, Units, tell_data_apart
from ..runs.statistics import Floats, Integers
from ..tasks.metrics import Metric
from ..tasks.records import MARKS, FileFacts
from ..tasks.task import CHANCE, TaskSpec
from .config import RunConfig
from .rows import Cell, Row, over_seeds
from .scores import CellScores, Summary

AS_TEXT = ", as text"
PROTOCOLS = {
    "paper": "The paper protocol follows CausalVLBench: prompts state labels, so text alone tells much.",
    "strict": "The strict protocol leaves the state to be read from the picture.",
}
FIXED_ANSWERS = ("always-no", "always-yes", "copy")
"""The baselines that need no thought at all."""
DECIDING_MARKS = ("restated", "timed_out", "shrunk")


@dataclass(eq=False, kw_only=True)
class VlmResult(Result):
    entry: CellScores
    spec: TaskSpec
    facts: FileFacts
    reader: "UnitReader"

    pools = True

    @property
    def cell(self) -> Cell:
        return self.entry.cell

    @cached_property
    def units(self) -> Units:
        """Its scored rows, in order. A row's key is its state's digest."""
        return self.reader.units_of(self.cell)[1]

    def same_setting(self, other: Self) -> bool:
        return self.cell._replace(file=other.cell.file) == other.cell

    def is_other_condition(self, other: Self) -> bool:
        """They may differ in shots, in the file that shows the states, or in how the graph is asked."""
        ours, theirs = self.spec, other.spec
        alike = ours is theirs or (ours.asks_graph and theirs.asks_graph and ours.metrics == theirs.metrics)
        return alike and sum(x != y for x, y in zip(self.cell, other.cell, strict=True)) == 1

    def shared(self, other: Self) -> tuple[Units, Units]:
        """The same rows of one file, or the same states in two."""
        sides = [
            x.reader.units_of(x.cell)[0] if self.data == other.data else x.units.keys for x in (self, other)
        ]
        found, ours, theirs = np.intersect1d(sides[0], sides[1], return_indices=True)
        return self.units.take(ours[found != NO_KEY]), other.units.take(theirs[found != NO_KEY])

    def compared(self, other: Self, measures: Sequence[Measure] = ()) -> Paired:
        """In all the task's metrics, also those that tables leave out."""
        return super().compared(other, measures or [_measure(x, self.facts) for x in self.spec.metrics])

    def to_json(self) -> dict[str, object]:
        return super().to_json() | self.cell._asdict() | ({"steps": self.steps} if self.steps else {})

    def comparison_json(self, paired: Paired) -> dict[str, object]:
        other = paired.second
        assert isinstance(other, VlmResult)
        found = super().comparison_json(paired) | {f"second_{x}": y for x, y in other.cell._asdict().items()}
        replies = {
            side: result.entry.describe_counts()
            for side, result in (("first", self), ("second", other))
            if result.entry.counts["truncated"] or result.entry.marks.keys() & DECIDING_MARKS
        }
        return found | ({"replies": replies} if replies else {})


def results_of(summary: Summary, config: RunConfig, reader: "UnitReader") -> list[VlmResult]:
    """A result for each entry of the summary."""
    results = [_result(summary.model, entry, config, reader) for entry in summary.results]
    tell_data_apart(results)
    return results


def _result(model: str, entry: CellScores, config: RunConfig, reader: "UnitReader") -> VlmResult:
    spec, facts = config.specs[entry.task], config.facts[entry.file]
    others = [
        metric
        for metric in spec.metrics
        if metric.name != entry.headline
        and not (facts.fixed_graph and metric.for_episodes)
        and not (entry.n and entry.metrics[metric.name]["value"] is None)
    ]
    counts = {status: count for status, count in entry.counts.items() if status != "ok"}
    return VlmResult(
        model=model,
        data=entry.file,
        scene=entry.scene,
        steps=entry.steps,
        task=entry.task,
        title=spec.title,
        description=spec.description,
        setting={
            "protocol": entry.protocol + (AS_TEXT if entry.state == "text" else ""),
            **({"trials": entry.max_trials} if entry.max_trials else {"shots": entry.shots}),
        },
        meanings=[PROTOCOLS[entry.protocol]],
        measures=[_measure(metric, facts) for metric in (spec.metric(entry.headline), *others)],
        scores=entry.metrics,
        baselines=entry.baselines,
        n=entry.n,
        left_out=entry.left_out,
        replies=sum(entry.counts.values()),
        counts=counts | {MARKS[key]: entry.marks.get(key, 0) for key in DECIDING_MARKS},
        notes=list(_notes(entry, config)),
        footnotes=list(_footnotes(entry)),
        cluster_size=facts.group_size,
        entry=entry,
        spec=spec,
        facts=facts,
        reader=reader,
    )


def _measure(metric: Metric, facts: FileFacts) -> Measure:
    about = metric.name, metric.label, metric.scale, metric.description
    return Measure(*about, greatest=metric.bound(facts), lower_is_better=metric.lower_is_better)


def _notes(entry: CellScores, config: RunConfig) -> Iterator[str]:
    if entry.recallable:
        yield "A fixed graph can be recalled without looking."
    elif entry.note:
        yield entry.note
    if config.temperature_refused:
        yield "The server sampled at a temperature of its own."


def _footnotes(entry: CellScores) -> Iterator[str]:
    if entry.counts["unparsed"] or entry.counts["truncated"] or entry.counts["refused"]:
        yield "A reply with no readable answer counts as wrong."
    if TRUE_STATE_COPY in entry.baselines:
        yield f"{TRUE_STATE_COPY} is only a reference: it copies the factual labels, which prompts withhold."


class UnitReader:
    """Reads the scores of all a run's rows in one pass, and keeps a few numbers for each."""

    def __init__(self, summary: Summary, config: RunConfig, rows: Callable[[], Iterable[Row]]) -> None:
        self._entries, self._config, self._rows = {x.cell: x for x in summary.results}, config, rows
        self._units: dict[Cell, tuple[Integers, Units]] = {}

    def units_of(self, cell: Cell) -> tuple[Integers, Units]:
        """The indices of its scored rows, and their units."""
        if not self._units:
            deque(self.read(), maxlen=0)
        return self._units[cell]

    def read(self) -> Iterator[Row]:
        """Yield each row too, for a caller that would otherwise read them all again."""
        tested = {cell: _tested_baselines(entry) for cell, entry in self._entries.items()}
        rows = {cell: array("q") for cell in self._entries}  # the index and the key of each
        scores = {cell: array("d") for cell in self._entries}  # each metric, then each baseline's headline
        for row in self._rows():
            if not row.failed:
                cell, model = row.cell, over_seeds(row.scores())
                digest = row.by_seed[0][0].get("state_digest")
                rows[cell].extend([row.index, int(digest, 16) if digest else NO_KEY])
                scores[cell].extend(model.get(metric.name, math.nan) for metric in row.task.metrics)
                for name in tested[cell]:
                    is_there = name == CHANCE or name in row.by_seed[0][0]["baselines"]
                    theirs = over_seeds(row.scores(name)) if is_there else {}
                    scores[cell].append(theirs.get(self._entries[cell].headline, math.nan))
            yield row
        for cell, baselines in tested.items():
            names = [metric.name for metric in self._config.specs[cell.task].metrics]
            indices, keys = np.reshape(rows[cell], (-1, 2)).T
            table: Floats = np.reshape(scores[cell], (-1, len(names) + len(baselines))).T
            columns = dict(zip(names, table[: len(names)], strict=True))
            scored = ~np.isnan(columns[self._entries[cell].headline])
            beside_each = zip(baselines, table[len(names) :], strict=True)
            whole = {name: each for name, each in beside_each if not np.isnan(each[scored]).any()}
            units = Units(keys, indices // self._config.facts[cell.file].group_size, columns, whole)
            order = np.argsort(indices)
            self._units[cell] = indices[order], units.take(order)


def _tested_baselines(entry: CellScores) -> list[str]:
    fixed = [name for name in FIXED_ANSWERS if name in entry.baselines]
    return [name for name in TO_BEAT if name in entry.baselines] + fixed[:1]
