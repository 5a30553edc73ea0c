"""What the report needs of a result's rows besides their scores."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from ....scm.graph import Edge, descendants
from ...tasks.records import Record
from ..results import VlmResult
from ..rows import Row

RELATIONS = EDGE, REVERSED, INDIRECT, OTHER = (
    "an edge",
    "the reverse of an edge",
    "an indirect cause",
    "any other pair",
)


@dataclass
class Observed:
    by_picture: bool
    told_labels: bool = False
    """Whether its prompts give the present labels."""
    by_relation: dict[str, Counter[object]] = field(default_factory=lambda: defaultdict(Counter))
    """Where each row has its own graph: the answers about each of `RELATIONS`."""

    def add(self, row: Row) -> None:
        if row.failed:
            return
        self.told_labels = bool(row.by_seed[0][0].get("factual"))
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
