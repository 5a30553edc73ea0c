"""The cells and rows that records belong to, and gathering a stream of records into whole rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import BaseModel

from ...core.errors import InputError
from ...datasets.store.row import Pair
from ..tasks.metrics import combined, mean_scores
from ..tasks.question import Question
from ..tasks.records import Answer, FileFacts, Record, Scores
from ..tasks.task import TaskSpec

_BLOCK = 1024  # rows, each of which is one bit of an integer


class Cell(NamedTuple):
    """One entry of a summary: a file, asked one task in one way."""

    file: str
    task: str
    protocol: str
    shots: int

    @staticmethod
    def of(record: Mapping[str, Any]) -> "Cell":
        return Cell(record["file"], record["task"], record["protocol"], record["shots"])

    def blank_record(self, facts: FileFacts, *, seed: int, index: int, answer: Answer, target: str) -> Record:
        """A record in this cell that has no prompt or reply yet."""
        return {
            "file": self.file,
            "scene": facts.scene,
            "task": self.task,
            "protocol": self.protocol,
            "shots": self.shots,
            "seed": seed,
            "index": index,
            "question": None,
            "prompt": "",
            "reply": "",
            "parsed": None,
            "answer": answer,
            "status": "failed",
            "target": target,
            "scores": {},
            "baselines": {},
        }


class InCell(BaseModel):
    """Something stored that belongs to a cell."""

    file: str
    """The data file's fingerprint."""
    task: str
    protocol: str
    shots: int

    @property
    def cell(self) -> Cell:
        return Cell(self.file, self.task, self.protocol, self.shots)


def scorable_record(
    cell: Cell, question: Question, answer: Answer, pair: Pair, facts: FileFacts, seed: int = 0
) -> Record:
    """A record with no prompt, but with all that is needed to parse and score an answer to the question."""
    record = cell.blank_record(facts, seed=seed, index=pair.index, answer=answer, target=pair.target)
    record["question"] = question.subject
    question.kind.store(record, facts)
    if change := question.intervention:
        record["intervention"] = f"{change.variable.name} set to {change.text}"
    elif question.supposition:
        record["intervention"] = question.supposition
    if question.details is not None:
        record["details"] = question.details
    if not facts.fixed_graph:
        record["variables"] = [each.name for each in question.variables]
    if pair.steps:
        record["steps"] = pair.steps
    elif not facts.fixed_graph:
        record["edges"] = pair.edges
    return record


@dataclass(frozen=True)
class Row:
    """Every record of one query row in one cell."""

    cell: Cell
    index: int
    facts: FileFacts
    by_seed: list[list[Record]]
    """In the order of the run's seeds."""
    task: TaskSpec

    def __post_init__(self) -> None:
        if len({tuple(record["baselines"]) for records in self.by_seed for record in records}) > 1:
            raise InputError(
                f"The {self.cell.task} records of row {self.index} have different baselines. Delete those "
                "lines, and the command that made the run will ask them again."
            )

    @property
    def failed(self) -> bool:
        """Whether a request failed, which takes the row out of the score."""
        return any(record["status"] == "failed" for records in self.by_seed for record in records)

    def scores(self, baseline: str | None = None) -> list[Scores]:
        """The row's metrics under each seed: the model's, or those of "chance" or of a recorded baseline."""
        return [self._combined(records, baseline) for records in self.by_seed]

    def _combined(self, records: Sequence[Record], baseline: str | None) -> Scores:
        task, facts = self.task, self.facts
        if baseline is None:
            return combined(task.metrics, records, [record["scores"] for record in records])
        if task.asks_graph and facts.fixed_graph and not task.own_scores:
            answers: Any = (
                (tuple(x["question"] or ()), x["answer"], x["baselines"].get(baseline)) for x in records
            )
            return _graph_scores(task, facts, baseline, tuple(answers))
        return combined(task.metrics, records, [task.scores(record, facts, baseline) for record in records])


@lru_cache(maxsize=64)
def _graph_scores(task: TaskSpec, facts: FileFacts, baseline: str, answers: tuple[Any, ...]) -> Scores:
    """Most of a run's records are about one graph, on which a baseline answers every row alike."""
    records: Any = [{"question": x, "answer": truth, "baselines": {baseline: y}} for x, truth, y in answers]
    return combined(task.metrics, records, [task.scores(record, facts, baseline) for record in records])


def over_seeds(scores: Sequence[Scores]) -> Scores:
    """A row's metrics, each averaged over the seeds that define it."""
    return scores[0] if all(other == scores[0] for other in scores[1:]) else mean_scores(scores)


class Gatherer:
    """Takes records in any order. A finished row costs it one bit."""

    def __init__(self, seeds: Sequence[int]) -> None:
        self._seeds = seeds
        self._open: dict[tuple[Cell, int], dict[tuple[Any, ...], Record]] = defaultdict(dict)
        self._complete: dict[tuple[Cell, int], int] = defaultdict(int)

    def add(self, record: Record) -> list[list[Record]] | None:
        """Return its row's records, for each seed, if this completes the row."""
        cell, index, seed, subject = Cell.of(record), record["index"], record["seed"], record["question"]
        if self.has(cell, index, seed, subject):
            raise InputError(
                f"A {cell.task} question of row {index} is recorded twice under seed {seed}. "
                "Delete one of the two lines."
            )
        held = self._open[cell, index]
        held[seed, *(subject or ())] = record
        if len(held) < len(self._seeds) * record.get("questions", 1):
            return None
        del self._open[cell, index]
        self._complete[cell, index // _BLOCK] |= 1 << index % _BLOCK
        by_seed: dict[int, list[Record]] = {seed: [] for seed in self._seeds}
        for each in held.values():
            by_seed[each["seed"]].append(each)
        return list(by_seed.values())

    def is_complete(self, cell: Cell, index: int) -> bool:
        """Whether the row has all its records."""
        return bool(self._complete[cell, index // _BLOCK] >> index % _BLOCK & 1)

    def has(self, cell: Cell, index: int, seed: int, subject: Sequence[str] | None) -> bool:
        """Whether this question has a record under this seed."""
        return self.is_complete(cell, index) or (seed, *(subject or ())) in self._open.get((cell, index), ())
