"""From a stream of records to summary.json, in memory that does not grow with the run."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import permutations
from statistics import pstdev
from typing import Any

from ...core.errors import InputError
from ..runs.statistics import Estimate, estimate, mean_of_counts
from ..runs.usage import USAGE_KEYS, add_usage, summarize_usage
from ..tasks.answers import OneOf
from ..tasks.experiments.answers import Findings
from ..tasks.records import MARKS, STATUSES, FileFacts, Record, Scores
from ..tasks.task import CHANCE, TaskSpec
from .rows import Cell, Gatherer, Plan, Row, over_seeds

RECALL_NOTE = "Every row has the same graph, so structure can be recalled without looking at the images."
SCHEMA_WARNING = "The model ignored the JSON schema in {:,} of its replies, which were read as free text."


class Summarizer:
    """Scores a run's rows as their records arrive, in any order."""

    def __init__(self, plan: Plan, records: Iterable[Record] = ()) -> None:
        self.plan = plan
        self.gatherer = Gatherer(plan)
        self._cells = {cell: _CellSummary(cell, plan) for cell in plan.cells}
        self.usage: dict[str, Any] = {}
        self._latest: _CellSummary | None = None
        self._off_schema = 0
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        cell = self._cells[Cell.of(record)]
        cell.count(record)
        add_usage(self.usage, record)
        add_usage(self.usage, {"usage": record.get("dropped_usage")})
        self._off_schema += record.get("schema_ignored", False)
        if (row := self.gatherer.add(record)) and not row.failed:
            cell.add(row)
            self._latest = cell

    def describe_latest(self) -> str:
        """The headline of the result that last got a row, for a progress bar."""
        if (cell := self._latest) is None:
            return ""
        metric = cell.task.metric(cell.task.headline(cell.cell.protocol, cell.facts))
        return f"{cell.task.name} {metric.label} {metric.scale.write(cell.model.mean(metric.name))}"

    def summary(self, model: str) -> dict[str, Any]:
        """What summary.json holds, for the rows that are whole so far."""
        results = [cell.to_json(model) for cell in self._cells.values()]
        remarks = [remark for facts in self.plan.files.values() for remark in facts.remarks]
        return {
            "model": model,
            "complete": not any(result["left_out"] for result in results),
            "warnings": remarks + [SCHEMA_WARNING.format(self._off_schema)] * bool(self._off_schema),
            **summarize_usage(self.usage, self.plan.price),
            "tasks": {name: task.to_json() for name, task in self.plan.tasks.items()},
            "results": results,
        }


class Tally:
    """For each metric, how many rows have each score. Rows take few different scores."""

    def __init__(self) -> None:
        self.rows = 0
        self.counts: dict[str, dict[float, int]] = defaultdict(lambda: defaultdict(int))

    def add(self, scores: Scores) -> None:
        self.rows += 1
        for metric, score in scores.items():
            self.counts[metric][score] += 1

    def mean(self, metric: str) -> float | None:
        return mean_of_counts(self.counts[metric])

    def estimates(self, task: TaskSpec, facts: FileFacts, most: float = math.inf) -> dict[str, Estimate]:
        """Each metric's mean with its interval. No score can be above `most`."""
        return {
            each.name: estimate(self.counts[each.name], 0.0, min(most, each.bound(facts)), facts.group_size)
            for each in task.metrics
        }

    def expectations(self, task: TaskSpec) -> dict[str, Estimate]:
        """Each metric's mean with no interval, for scores that are expected and not observed."""
        return {each.name: {"value": self.mean(each.name), "ci": None} for each in task.metrics}


class _CellSummary:
    def __init__(self, cell: Cell, plan: Plan) -> None:
        self.cell, self.plan = cell, plan
        self.facts, self.task = plan.files[cell.file], plan.tasks[cell.task]
        self.statuses = dict.fromkeys(STATUSES, 0)
        self.failures: dict[str, Any] = {}
        self.marks: Counter[str] = Counter()
        self.model, self.chance = Tally(), Tally()
        self.seeds = [Tally() for _ in plan.seeds]
        self.baselines: dict[str, Tally] = defaultdict(Tally)
        self.targets: dict[str, Tally] = defaultdict(Tally)
        self.changes: dict[int, Tally] = defaultdict(Tally)
        self.max_trials: int | None = None
        self.options: set[str] = set()
        self.answers: Counter[tuple[Any, Any]] = Counter()
        """By (the edge asked about or the right option, the answer given)."""

    def count(self, record: Record) -> None:
        self.statuses[record["status"]] += 1
        stored: Mapping[str, Any] = record
        for key in MARKS.keys() & stored:
            self.marks[key] += 1
        for key in USAGE_KEYS & stored.keys():
            self.marks["output_tokens"] += stored[key]["output"]
        if record["status"] == "failed" and (error := record.get("error")):
            self.failures.setdefault("first_error", error)
        if record.get("permanent"):
            self.failures["permanent_failures"] = self.failures.get("permanent_failures", 0) + 1

    def add(self, row: Row) -> None:
        if self.model.rows == self.plan.sizes[self.cell]:
            raise InputError(
                f"The records of {self.cell.task} on {self.facts.scene} hold more rows than the run asked "
                "about. Delete the lines that came from elsewhere, or run again in a new folder."
            )
        scores, first = row.scores(), row.by_seed[0][0]
        mean = over_seeds(scores)
        self.model.add(mean)
        self.max_trials = first.get("max_trials")
        self.targets[first["target"]].add(mean)
        if "changed" in first:
            self.changes[first["changed"]].add(mean)
        self.chance.add(row.scores(CHANCE)[0])
        for tally, each in zip(self.seeds, scores, strict=True):
            tally.add(each)
        for name in first["baselines"]:
            self.baselines[name].add(over_seeds(row.scores(name)))
        records = [record for records in row.by_seed for record in records]
        if self.task.asks_graph:
            self.answers.update((tuple(record["question"] or ()), record["parsed"]) for record in records)
        elif issubclass(self.task.kind, OneOf):
            self.answers.update((record["answer"], record["parsed"]) for record in records)
            self.options.update(*(record["options"] for record in records))

    def to_json(self, model: str) -> dict[str, Any]:
        facts, task = self.facts, self.task
        most = self.max_trials if task.kind is Findings and self.max_trials else math.inf
        metrics = self.model.estimates(task, facts, most)
        for name, metric in metrics.items():
            means = [mean for tally in self.seeds if (mean := tally.mean(name)) is not None]
            metric["sd"] = pstdev(means) if self.plan.cells[self.cell] and len(means) > 1 else None
        others = {name: tally.estimates(task, facts, most) for name, tally in self.baselines.items()}
        return {
            **self.cell._asdict(),
            "scene": facts.scene,
            **({"steps": facts.steps} if facts.steps else {}),
            "state": self.plan.state,
            "model": model,
            "n": self.model.rows,
            "left_out": self.plan.sizes[self.cell] - self.model.rows,
            "counts": self.statuses,
            **dict(sorted(self.marks.items())),
            **self.failures,
            "headline": task.headline(self.cell.protocol, facts),
            "metrics": metrics,
            "baselines": {CHANCE: self.chance.expectations(task), **others},
            **(self._by_edge() if task.asks_graph else self._breakdowns()),
            **(self._confusion() if issubclass(task.kind, OneOf) else {}),
        }

    def _by_edge(self) -> dict[str, Any]:
        if self.facts.edges is None:
            return {"recallable": False}
        edges = []
        for edge in permutations(self.facts.names, 2):
            yes, no, unread = (self.answers[edge, given] for given in ("yes", "no", None))
            asked = yes + no + unread
            edges.append(
                {
                    "cause": edge[0],
                    "effect": edge[1],
                    "true": edge in self.facts.edges,
                    "yes": yes / asked if asked else None,
                    "unread": unread / asked if asked else None,
                }
            )
        return {"recallable": True, "note": RECALL_NOTE, "edges": edges}

    def _breakdowns(self) -> dict[str, Any]:
        if self.max_trials:  # the row's own intervention plays no part in an episode
            return {"max_trials": self.max_trials}

        def part(tally: Tally) -> dict[str, Any]:
            return {"n": tally.rows, "metrics": tally.estimates(self.task, self.facts)}

        return {
            "by_target": {
                name: part(self.targets[name]) for name in self.facts.names if name in self.targets
            },
            "by_changes": {str(count): part(self.changes[count]) for count in sorted(self.changes)},
        }

    def _confusion(self) -> dict[str, Any]:
        def count(true: str, given: str | None) -> float:
            """Averaged over seeds, so that each question counts once."""
            mean = self.answers[true, given] / len(self.seeds)
            return int(mean) if mean.is_integer() else mean

        # A reply may name a variable that was not offered, which then has a line of zeros.
        seen = self.options | {given for _, given in self.answers if given is not None}
        names = [name for name in self.facts.names if name in seen] + sorted(seen - set(self.facts.names))
        return {
            "confusion": {
                "names": names,
                "counts": [[count(true, given) for given in names] for true in names],
                "unread": [count(true, None) for true in names],
            }
        }
