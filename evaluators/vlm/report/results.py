"""The entries of the VLM runs' summaries, each with what one pass over its rows adds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from ....scm.graph import Edge, descendants
from ...report.blocks import Score, slug, spaced
from ...report.runs import AS_TEXT, NamedRun, ReportedRuns, grouped
from ...runs.folder import Json
from ...tasks.answers import WhichTarget
from ...tasks.metrics import Metric
from ...tasks.records import MARKS, STATUSES, FileFacts, Record
from ...tasks.task import CHANCE, TaskSpec
from ..rows import Cell, Row, over_seeds
from ..run import Run
from .data_files import DataFiles

AFTER_ALONE = "after state alone"
BASELINES = (CHANCE, "blind")
FIXED_ANSWERS = ("always-no", "always-yes", "copy")
MARKED = ("restated", "timed_out", "shrunk")
COUNTED = (*STATUSES, *MARKED)
"""What is counted of the replies wherever a score is shown."""
ALERTS = tuple(map(spaced, COUNTED[1:]))
MOST_UNREAD = 500  # different unread replies that are counted for each result
RELATIONS = ("an edge", "the reverse of an edge", "an indirect cause", "any other pair")


class RowScore(NamedTuple):
    """One row's headline score, averaged over seeds, for the model and the baselines that it must beat."""

    model: float
    chance: float | None
    blind: float | None
    fixed: float | None
    """Of the task's fixed answer, such as No to every edge."""


@dataclass(eq=False)
class Result:
    """One model's scores on one file, task, protocol and number of shots."""

    source: NamedRun[Run]
    scene: str
    """Unique to its data file."""
    file_number: int
    cell: Cell
    entry: Json
    """From the summary."""
    rows: dict[int, RowScore] = field(default_factory=dict)
    """By index."""
    states: dict[int, str] = field(default_factory=dict)
    """By index, where the run recorded them."""
    first_row: Row | None = None
    unread: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How often each (status, reply) gave no answer."""
    answers_by_relation: dict[str, Counter[object]] = field(default_factory=lambda: defaultdict(Counter))
    """Where each row has its own graph: the answers about each of `RELATIONS`."""

    @property
    def model(self) -> str:
        return self.source.name

    @property
    def task(self) -> TaskSpec:
        return self.source.run.tasks[self.cell.task]

    @property
    def facts(self) -> FileFacts:
        return self.source.run.files[self.cell.file]

    @property
    def as_text(self) -> bool:
        return bool(self.source.run.settings["state"] == "text")

    @property
    def by_picture(self) -> bool:
        return bool(self.source.run.settings["images"]) and not self.as_text

    @property
    def protocol(self) -> str:
        """Scores compare only where this is the same, so text in place of pictures counts as another."""
        return self.cell.protocol + AS_TEXT * self.as_text

    @property
    def protocol_words(self) -> str:
        return f"{self.cell.protocol} protocol" + AS_TEXT * self.as_text

    @cached_property
    def headline(self) -> Metric:
        return self.task.metric(self.entry["headline"])

    @property
    def metrics(self) -> list[Metric]:
        """Those worth a column, the headline first."""
        shown = [each for each in self.task.metrics if not (self.facts.fixed_graph and each.for_episodes)]
        if self.entry["n"]:
            defined = {name for name, found in self.entry["metrics"].items() if found["value"] is not None}
            shown = [each for each in shown if each.name in defined or each is self.headline]
        return sorted(shown, key=lambda metric: metric.name != self.headline.name)

    @property
    def incomplete(self) -> bool:
        return bool(self.entry["left_out"])

    @cached_property
    def fixed_answer(self) -> str:
        """The baseline among its own that needs no thought at all, or ""."""
        return next((name for name in FIXED_ANSWERS if name in self.entry["baselines"]), "")

    def stem(self, *words: str, of_scene: bool = False) -> str:
        """A name for a file about this result's task and protocol, and about its scene too if asked."""
        scene = [slug(self.scene), str(self.file_number)] if of_scene else []
        return "-".join(filter(None, [slug(self.protocol), slug(self.task.name), *words, *scene]))

    def titled(self, what: str) -> str:
        return f"{what}: {self.task.name}, {self.protocol_words}"

    def score(self, metric: Metric, part: Json | None = None) -> Score:
        """Of all its rows, or of a `part` of them."""
        remarks = troubles([self])
        if part and remarks:
            remarks = [f"over all rows: {', '.join(remarks)}"]
        score = Score.of(
            (part or self.entry)["metrics"][metric.name], metric.scale, incomplete=self.incomplete
        )
        return (
            replace(score, minor=True)
            if metric.name != self.headline.name
            else replace(score, remarks=remarks)
        )

    def baseline(self, name: str, metric: Metric) -> Score | None:
        found = self.entry["baselines"].get(name, {}).get(metric.name)
        return Score(found["value"], metric.scale, minor=True) if found else None

    def add(self, row: Row) -> None:
        for record in (record for records in row.by_seed for record in records):
            if record["parsed"] is None and record["status"] != "failed":
                key = (record["status"], record["reply"])
                if key in self.unread or len(self.unread) < MOST_UNREAD:
                    self.unread[key] += 1
        if row.failed:
            return
        if row.state:
            self.states[row.index] = row.state
        if self.first_row is None or row.index < self.first_row.index:
            self.first_row = row
        if row.task.asks_graph and not row.facts.fixed_graph:
            self._count_relations(row)
        if (model := self._headline_of(row)) is not None:
            names = (*BASELINES, self.fixed_answer)
            beside = (self._headline_of(row, x) if x in self.entry["baselines"] else None for x in names)
            self.rows[row.index] = RowScore(model, *beside)

    def _headline_of(self, row: Row, baseline: str | None = None) -> float | None:
        return over_seeds(row.scores(baseline, [self.headline])).get(self.headline.name)

    def _count_relations(self, row: Row) -> None:
        edges = [asked_edge(record) for record in row.by_seed[0] if record["answer"] == "yes"]
        for record in (record for records in row.by_seed for record in records):
            cause, effect = asked_edge(record)
            holds = [
                (cause, effect) in edges,
                (effect, cause) in edges,
                effect in descendants(edges, cause),
                True,
            ]
            self.answers_by_relation[RELATIONS[holds.index(True)]][record["parsed"]] += 1


def asked_edge(record: Record) -> Edge:
    cause, effect = record["question"] or ()
    return cause, effect


def read_results(
    runs: ReportedRuns, source: NamedRun[Run], files: DataFiles, see: Callable[[Result, Row], None]
) -> list[Result]:
    """One run's results. Its records are read once, and `see` is shown every row."""
    results = {}
    with source.run.reading():
        for entry in source.run.summary["results"]:
            cell = Cell.of(entry)
            if source.run.tasks[cell.task].kind is WhichTarget and (told := files.told_by_after(cell.file)):
                after = {AFTER_ALONE: {entry["headline"]: {"value": told.right / told.rows}}}
                entry = entry | {"baselines": entry["baselines"] | after}
            results[cell] = Result(
                source, runs.scenes[cell.file], 1 + list(runs.scenes).index(cell.file), cell, entry
            )
        for row in source.run.rows():
            results[row.cell].add(row)
            see(results[row.cell], row)
    return sorted(results.values(), key=lambda result: (result.cell.shots, result.file_number))


def reply_counts(entries: Iterable[Json]) -> Counter[str]:
    """The replies of a summary's results, by status and by each of `MARKS`."""
    counts: Counter[str] = Counter()
    for entry in entries:
        counts.update(entry["counts"] | {key: entry.get(key, 0) for key in MARKS})
    return counts


def troubles(results: Sequence[Result]) -> list[str]:
    return troubles_in(result.entry for result in results)


def troubles_in(entries: Iterable[Json]) -> list[str]:
    """The replies that were not simply given and read, as "12 of 12 unparsed"."""
    counts = reply_counts(entries)
    total = sum(counts[status] for status in STATUSES)
    return [f"{counts[x]:,} of {total:,} {MARKS.get(x, x)}" for x in COUNTED[1:] if counts[x]]


def fullest(results: Iterable[Result]) -> Result:
    return max(results, key=lambda result: result.entry["n"])


def baselines_of(results: Iterable[Result]) -> list[str]:
    names = dict.fromkeys(name for result in results for name in result.entry["baselines"])
    return sorted(names, key=lambda name: (name != "chance", name != "blind"))


def by_scene(results: Iterable[Result]) -> list[list[Result]]:
    groups = grouped(results, lambda result: result.file_number)
    return [groups[number] for number in sorted(groups)]


def by_shots(results: Sequence[Result], offered: Sequence[int]) -> Iterator[tuple[list[str], list[Result]]]:
    """The results at each number of shots, with the `offered` choices to show them for: those nearest it."""
    groups = grouped(results, lambda result: result.cell.shots)
    choices = grouped(offered, lambda choice: min(groups, key=lambda shots: (abs(shots - choice), shots)))
    return (([str(choice) for choice in choices[shots]], groups[shots]) for shots in sorted(groups))
