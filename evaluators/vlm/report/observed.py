"""What the report needs of a result's rows besides their scores."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ....scm.graph import Edge, descendants
from ...tasks.records import Record
from ..results import VlmResult
from ..rows import Row
from ..run import Run

RELATIONS = EDGE, REVERSED, INDIRECT, OTHER = (
    "an edge",
    "the reverse of an edge",
    "an indirect cause",
    "any other pair",
)


@dataclass
class Observed:
    run: Run
    first_row: Row | None = None
    """Of those that are scored."""
    by_relation: dict[str, Counter[object]] = field(default_factory=lambda: defaultdict(Counter))
    """Where each row has its own graph: the answers about each of `RELATIONS`."""

    @property
    def by_picture(self) -> bool:
        options = self.run.config.options
        return options.images and options.state == "image"

    @property
    def respondent(self) -> object:
        """Equal for runs that asked one model in one way, be it by picture or by text."""
        # Replies that were made elsewhere have nothing in common but the name that the user gave them.
        identity = self.run.config.model_identity if self.run.model == self.run.config.model else None
        return self.run.model, identity, {**self.run.labels(), "state": ""}

    def add(self, row: Row) -> None:
        if row.failed:
            return
        if self.first_row is None or row.index < self.first_row.index:
            self.first_row = row
        if row.task.asks_graph and not row.facts.fixed_graph:
            edges = [asked_edge(record) for record in row.by_seed[0] if record["answer"] == "yes"]
            for record in (record for records in row.by_seed for record in records):
                self.by_relation[_relation(*asked_edge(record), edges)][record["parsed"]] += 1


Observations = Mapping[VlmResult, Observed]


def asked_edge(record: Record) -> Edge:
    cause, effect = record["question"] or ()
    return cause, effect


def _relation(cause: str, effect: str, edges: list[Edge]) -> str:
    if (cause, effect) in edges:
        return EDGE
    if (effect, cause) in edges:
        return REVERSED
    return INDIRECT if effect in descendants(edges, cause) else OTHER


def first_rows(results: Sequence[VlmResult], observed: Observations) -> tuple[int, dict[VlmResult, Row]]:
    """The index of the first row that any of them scored, and that row of each that did."""
    rows = {result: row for result in results if (row := observed[result].first_row)}
    index = min(row.index for row in rows.values())
    return index, {result: row for result, row in rows.items() if row.index == index}
