"""The kinds of answer in an experiment. Moves and graphs are read from a fixed form, and never from prose."""

import json
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise, permutations, product
from math import comb
from typing import Any, Self

from ....scm.graph import Edge
from ...backends.schemas import fits
from ...parsing import strip_reasoning
from ...parsing.answers import only_entries, whole_labels
from ...parsing.forms import Reading
from ...parsing.vocabulary import plain, vocabulary_of
from ..answers import AnswerKind, Labels, Schema, as_json, object_schema, one_of
from ..records import Answer, FileFacts, Record, Scores

STOP, NONE, NOT_HELD, ARROW = "stop", "none", "not held", " -> "
_LINK_BREAK = re.compile(r"[,;\n]\s*(?:and )?")


@dataclass(frozen=True)
class Holds(AnswerKind, stored_name="holds"):
    """The answer is a label for each of some variables, which are to be held there, or else "stop".

    Args:
        labels: The labels of each variable that can be held.
    """

    labels: Mapping[str, Sequence[str]]

    @property
    def instruction(self) -> str:
        return (
            "End your reply with one line that gives each variable to hold, as in: Answer: NAME = LABEL, "
            f"NAME = LABEL. To make no more trials, end it with: Answer: {STOP}"
        )

    @property
    def json_instruction(self) -> str:
        return (
            f'Answer with a JSON object and nothing else: {{"action": "try" | "{STOP}", "hold": '
            f'{self._each.json_form}}}. The action "{STOP}" ends your trials.'
        )

    @property
    def _each(self) -> Labels:
        return Labels({name: (NOT_HELD, *labels) for name, labels in self.labels.items()})

    def answers(self) -> Iterator[Answer]:
        yield STOP
        yield from map(_held, self._each.answers())

    def allows(self, answer: object) -> bool:
        return answer == STOP or (
            isinstance(answer, dict) and all(answer[name] in self.labels.get(name, ()) for name in answer)
        )

    def guess(self, rng: random.Random) -> Answer:
        return _held(self._each.guess(rng))

    def schema(self) -> Schema:
        return object_schema({"action": one_of(["try", STOP]), "hold": self._each.schema()})

    def form_schema(self) -> Schema:
        schema = self.schema()
        for choice in schema["properties"]["hold"]["properties"].values():
            choice["default"] = NOT_HELD  # most moves leave most variables alone
        return schema

    def write(self, answer: Answer) -> str:
        return f"Answer: {STOP if answer == STOP else write_labels(answer)}"

    def write_json(self, answer: Answer) -> str:
        hold = dict.fromkeys(self.labels, NOT_HELD) | (answer if isinstance(answer, dict) else {})
        return as_json({"action": STOP if answer == STOP else "try", "hold": hold})

    def read_json(self, reply: str) -> Answer | None:
        given = _fitting(reply, self.schema())
        return given and (STOP if given["action"] == STOP else _held(given["hold"]))

    def _whole(self, text: str, record: Record, facts: FileFacts) -> Answer | None:
        if plain(text) in (STOP, NONE):
            return STOP if plain(text) == STOP else {}
        labels = only_entries(text, vocabulary_of(self._each.labels, facts.words))
        return _held(labels) if labels else None


@dataclass(frozen=True)
class Findings(AnswerKind, stored_name="findings"):
    """The answer is a graph and a prediction, as {"edges": ["a -> b", ...], "prediction": {name: label}}.

    It scores `whole_graph`, `edge_f1` and, for the prediction, `exact`.

    Args:
        names: The variables that the graph may join.
        prediction: The variables to predict, with their labels.
    """

    names: Sequence[str]
    prediction: Labels
    follows_trials = True

    @cached_property
    def edges(self) -> dict[str, Edge]:
        """Every possible edge as it is written, in the order in which an answer lists them."""
        return {f"{a}{ARROW}{b}": (a, b) for a, b in permutations(sorted(self.names), 2)}

    def of(self, edges: Sequence[Edge], labels: Mapping[str, str]) -> dict[str, Any]:
        """The answer that gives these edges, and those of these labels that are asked for."""
        return {
            "edges": [text for text, edge in self.edges.items() if edge in edges],
            "prediction": {name: labels[name] for name in self.prediction.labels if name in labels},
        }

    @property
    def instruction(self) -> str:
        blank = write_labels(dict.fromkeys(self.prediction.labels, "LABEL"))
        return (
            f'End your reply with these two lines. If there is no link, the first is "Links: {NONE}".\n'
            f"Links: CAUSE{ARROW}EFFECT, CAUSE{ARROW}EFFECT, ...\nPrediction: {blank}"
        )

    @property
    def json_instruction(self) -> str:
        return (
            f'Answer with a JSON object and nothing else: {{"edges": ["CAUSE{ARROW}EFFECT", ...], '
            f'"prediction": {self.prediction.json_form}}}'
        )

    def answers(self) -> Iterator[Answer]:
        for count in range(len(self.edges) + 1):
            for edges, labels in product(combinations(self.edges, count), self.prediction.answers()):
                yield {"edges": list(edges), "prediction": labels}

    def count(self) -> int:
        return self.prediction.count() << len(self.edges)

    def allows(self, answer: object) -> bool:
        return fits(as_json(answer), self.schema())

    def guess(self, rng: random.Random) -> Answer:
        edges = [text for text in self.edges if rng.random() < 0.5]
        return {"edges": edges, "prediction": self.prediction.guess(rng)}

    def schema(self) -> Schema:
        edges = {"type": "array", "items": one_of(self.edges)}
        return object_schema({"edges": edges, "prediction": self.prediction.schema()})

    def write(self, answer: Answer) -> str:
        assert isinstance(answer, Mapping)
        links = ", ".join(answer["edges"]) or NONE
        return f"Links: {links}\nPrediction: {write_labels(answer['prediction'])}"

    def write_json(self, answer: Answer) -> str:
        return as_json(answer)

    def read_json(self, reply: str) -> Answer | None:
        given = _fitting(reply, self.schema())
        return given and self.of([self.edges[text] for text in given["edges"]], given["prediction"])

    def _whole(self, text: str, record: Record, facts: FileFacts) -> Answer | None:
        found = self._unmarked(text, record, facts) if plain(text).startswith("links:") else None
        return found.answer if found and not found.rest else None

    def _unmarked(self, text: str, record: Record, facts: FileFacts) -> Reading[Any] | None:
        """The last "Links:" with the "Prediction:" after it, which may give other variables' labels too."""
        _, heading, section = plain(text).rpartition("links:")
        links, _, predicted = section.partition("prediction:")
        paragraph, _, rest = predicted.strip().partition("\n\n")
        vocabulary = facts.vocabulary(self.names)
        labels = only_entries(paragraph, vocabulary) or whole_labels(
            paragraph, vocabulary_of(self.prediction.labels, facts.words), None
        )
        edges = self._edges_in(links, vocabulary.names)
        if not (heading and labels and labels.keys() >= self.prediction.labels.keys()) or edges is None:
            return None
        return None if "prediction:" in rest else Reading(self.of(edges, labels), rest)

    def _edges_in(self, text: str, names: Mapping[str, str]) -> list[Edge] | None:
        """The edges of a list of chains such as "a -> b -> c", or None if it holds anything else."""
        items = [item for item in _LINK_BREAK.split(text.strip(" \n.,;")) if item]
        if items == [NONE]:
            return []
        chains = [[names.get(name.strip(), "") for name in item.split(ARROW.strip())] for item in items]
        edges = [edge for chain in chains for edge in pairwise(chain)]
        readable = chains and all(len(chain) > 1 for chain in chains) and set(edges) <= {*self.edges.values()}
        return edges if readable else None

    def scores(self, given: Answer | None, truth: Answer) -> Scores:
        """The prediction's score. The graph's are `graph_scores`, which need the record."""
        assert isinstance(truth, Mapping)
        return {"exact": float(isinstance(given, Mapping) and given["prediction"] == truth["prediction"])}

    def chance(self, truth: Answer) -> Scores:
        return {"exact": 1 / self.prediction.count()}

    def graph_scores(self, given: Answer | None, record: Record) -> Scores:
        """How well the given graph matches. An edge that no trial reveals counts neither for nor against."""
        true, absent = self._true_and_absent(record)
        if not isinstance(given, Mapping):
            return {"whole_graph": 0.0, "edge_f1": 0.0}
        return _graph_scores(len(true), len(true & set(given["edges"])), len(absent & set(given["edges"])))

    def graph_chance(self, record: Record) -> Scores:
        """The expected `graph_scores` of a `guess`."""
        true, absent = map(len, self._true_and_absent(record))
        outcomes = [
            (
                comb(true, found) * comb(absent, wrong) / 2 ** (true + absent),
                _graph_scores(true, found, wrong),
            )
            for found, wrong in product(range(true + 1), range(absent + 1))
        ]
        return {name: sum(odds * scores[name] for odds, scores in outcomes) for name in outcomes[0][1]}

    def _true_and_absent(self, record: Record) -> tuple[set[str], set[str]]:
        assert isinstance(record["answer"], Mapping)
        return set(record["answer"]["edges"]), self.edges.keys() - map(ARROW.join, record["edges"])

    def store(self, record: Record, facts: FileFacts) -> None:
        """The record's variables and right answer say it all."""

    @classmethod
    def from_record(cls, record: Record, facts: FileFacts) -> Self:
        assert isinstance(record["answer"], Mapping)
        labels = {name: facts.by_name[name].labels for name in record["answer"]["prediction"]}
        return cls(facts.names_in(record), Labels(labels))


def _graph_scores(true: int, found: int, wrong: int) -> Scores:
    f1 = 2 * found / (true + found + wrong) if true or wrong else 1.0
    return {"whole_graph": float(f1 == 1), "edge_f1": f1}


def write_labels(labels: Answer) -> str:
    assert isinstance(labels, Mapping)
    return ", ".join(f"{name} = {label}" for name, label in labels.items()) or NONE


def _held(labels: Answer) -> dict[str, str]:
    assert isinstance(labels, Mapping)
    return {name: label for name, label in labels.items() if label != NOT_HELD}


def _fitting(reply: str, schema: Schema) -> Any:
    """The object that the reply is, thoughts aside, if it fits the schema. Otherwise None."""
    text = strip_reasoning(reply)
    return json.loads(text) if text.startswith("{") and fits(text, schema) else None
