"""From a stream of records to summary.json, in memory that does not grow with the run."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from statistics import pstdev
from typing import Any

from ...core.errors import InputError
from ...scm.graph import Edge
from ...scm.inference import RUNGS
from ..runs.statistics import Estimate, estimate, mean_of_counts
from ..runs.usage import USAGE_KEYS, Costs, Spent, add_usage
from ..tasks.answers import OTHER
from ..tasks.records import MARKS, STATUSES, FileFacts, Record, Scores
from ..tasks.task import CHANCE, TaskSpec
from .config import RunConfig, StoredCell
from .rows import Cell, Gatherer, Row, over_seeds
from .scores import CellScores, Confusion, EdgeAnswers, Part, Summary

RECALL_NOTE = "Every row has the same graph, so structure can be recalled without looking at the images."
OFTEN = 1 / 3  # of a rung's questions; no constant answer matches another rung so often
SCHEMA_WARNING = "The model ignored the JSON schema in {:,} of its replies, which were read as free text."


class Summarizer:
    """Scores a run's rows as their records arrive, in any order."""

    def __init__(self, config: RunConfig, records: Iterable[Record] = ()) -> None:
        self._config = config
        self.gatherer = Gatherer(config.options.all_seeds)
        self._cells = {each.cell: _CellSummary(each, config) for each in config.cells}
        self.usage: Spent = {}
        self._latest: _CellSummary | None = None
        self._described = ""
        self._off_schema = 0
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        cell = self._cells[Cell.of(record)]
        cell.count(record)
        add_usage(self.usage, record)
        add_usage(self.usage, {"usage": record.get("dropped_usage")})
        self._off_schema += record.get("schema_ignored", False)
        if (by_seed := self.gatherer.add(record)) and not (row := self._config.row(by_seed)).failed:
            cell.add(row)
            self._latest, self._described = cell, ""

    def describe_latest(self) -> str:
        """The headline of the result that last got a row, for a progress bar."""
        if (cell := self._latest) and not self._described:
            metric = cell.task.metric(cell.task.headline(cell.cell.protocol, cell.facts))
            score = metric.scale.write(cell.model.mean(metric.name))
            self._described = f"{cell.task.name} {metric.label} {score}"
        return self._described

    def summary(self, config: RunConfig) -> Summary:
        """What summary.json holds, for the rows that are whole so far, under the run's latest `config`."""
        results = [each.scores(config.label, seeded=config.seeded[x]) for x, each in self._cells.items()]
        warnings = [remark for facts in config.files for remark in facts.remarks]
        if self._off_schema:
            warnings.append(SCHEMA_WARNING.format(self._off_schema))
        return Summary(
            model=config.label,
            complete=not any(result.left_out for result in results),
            warnings=warnings,
            tasks={name: task.to_json() for name, task in config.specs.items()},
            results=results,
            **dict(Costs.of(self.usage, config.options.prices)),
        )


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
    def __init__(self, stored: StoredCell, config: RunConfig) -> None:
        self.facts, self.task = config.facts[stored.file], config.specs[stored.task]
        self.cell, self.size, self.state = stored.cell, stored.rows or self.facts.rows, config.options.state
        self.statuses = dict.fromkeys(STATUSES, 0)
        self.first_error = ""
        self.totals: Counter[str] = Counter()
        """Of the marks, the output tokens and the permanent failures, by their keys in the summary."""
        self.model, self.chance = Tally(), Tally()
        self.seeds = [Tally() for _ in config.options.all_seeds]
        self.baselines: dict[str, Tally] = defaultdict(Tally)
        self.targets: dict[str, Tally] = defaultdict(Tally)
        self.changes: dict[int, Tally] = defaultdict(Tally)
        self.max_trials: int | None = None
        self.options: set[str] = set()
        self.answers: Counter[tuple[Any, Any]] = Counter()
        """By (the edge asked about or the right option, the answer given)."""

    def count(self, record: Record) -> None:
        self.statuses[record["status"]] += 1
        for key in MARKS.keys() & record.keys():
            self.totals[key] += 1
        for side in USAGE_KEYS:
            if side in record:
                self.totals["output_tokens"] += record[side]["output"]
        if record["status"] == "failed":
            self.first_error = self.first_error or record.get("error", "")
        if record.get("permanent"):
            self.totals["permanent_failures"] += 1

    def add(self, row: Row) -> None:
        if self.model.rows == self.size:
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
        elif self.task.kind.can_confuse:
            for record in records:
                kind = self.task.kind.from_record(record, self.facts)
                if found := kind.confusion(record["parsed"], record["answer"]):
                    self.options.update(found[0])
                    self.answers[found[1:]] += 1

    def scores(self, model: str, *, seeded: bool) -> CellScores:
        facts, task = self.facts, self.task
        most = self.max_trials if task.kind.follows_trials and self.max_trials else math.inf
        metrics = self.model.estimates(task, facts, most)
        for name, metric in metrics.items():
            means = [mean for tally in self.seeds if (mean := tally.mean(name)) is not None]
            metric["sd"] = pstdev(means) if seeded and len(means) > 1 else None
        others = {name: tally.estimates(task, facts, most) for name, tally in self.baselines.items()}
        scores = CellScores(
            **self.cell._asdict(),
            scene=facts.scene,
            state=self.state,
            model=model,
            n=self.model.rows,
            left_out=self.size - self.model.rows,
            counts=self.statuses,
            headline=task.headline(self.cell.protocol, facts),
            metrics=metrics,
            baselines={CHANCE: self.chance.expectations(task), **others},
        ).model_copy(update=dict(sorted(self.totals.items())))
        if facts.steps:
            scores.steps = facts.steps
        if self.first_error:
            scores.first_error = self.first_error
        if task.asks_graph:
            scores.recallable = facts.fixed_graph
            if facts.edges is not None:
                scores.note, scores.edges = RECALL_NOTE, list(self._edges(facts.edges))
        elif self.max_trials:  # the row's own intervention plays no part in an episode
            scores.max_trials = self.max_trials
        elif self.options and not task.kind.has_options:  # nor in a ladder, which chooses its own
            scores.confusion = self._confusion()
            if note := " ".join(self._rung_notes(scores.confusion)):
                scores.note = note
        else:
            scores.by_target = {x: self._part(self.targets[x]) for x in facts.names if x in self.targets}
            scores.by_changes = {str(x): self._part(self.changes[x]) for x in sorted(self.changes)}
        if task.kind.has_options:
            scores.confusion = self._confusion()
        return scores

    def _part(self, tally: Tally) -> Part:
        return Part(n=tally.rows, metrics=tally.estimates(self.task, self.facts))

    def _edges(self, graph: Sequence[Edge]) -> Iterator[EdgeAnswers]:
        for cause, effect in permutations(self.facts.names, 2):
            yes, no, unread = (self.answers[(cause, effect), given] for given in ("yes", "no", None))
            asked = yes + no + unread
            yield EdgeAnswers(
                cause=cause,
                effect=effect,
                true=(cause, effect) in graph,
                yes=yes / asked if asked else None,
                unread=unread / asked if asked else None,
            )

    def _confusion(self) -> Confusion:
        def count(true: str, given: str | None) -> float:
            """Averaged over seeds, so that each question counts once."""
            mean = self.answers[true, given] / len(self.seeds)
            return int(mean) if mean.is_integer() else mean

        # A reply may name a variable that was not offered, which then has a line of zeros.
        seen = self.options | {given for _, given in self.answers if given is not None}
        known = dict.fromkeys((*self.facts.names, *RUNGS))
        names = [name for name in known if name in seen] + sorted(seen - known.keys())
        return Confusion(
            names=names,
            counts=[[count(true, given) for given in names] for true in names],
            unread=[count(true, None) for true in names],
        )

    def _rung_notes(self, confusion: Confusion) -> Iterator[str]:
        """Which rungs often get another one's answer, and how many rows had no rungs to tell apart."""
        mistaken = []
        for true, counts, unread in zip(confusion.names, confusion.counts, confusion.unread, strict=True):
            for given, count in zip(confusion.names, counts, strict=True):
                if given not in (true, OTHER) and count > OFTEN * (asked := sum(counts) + unread):
                    mistaken.append(f"{true} as if it were {given} in {count / asked:.0%} of rows")
        scene, rows = self.facts.scene, self.facts.rows
        if mistaken:
            yield f"On {scene} at {self.cell.shots} shots, this model answers {', and '.join(mistaken)}."
        if self.size < rows:
            yield f"{self.task.name} has no question about {rows - self.size:,} of {rows:,} rows of {scene}."
