"""The kinds of answer. Each knows how it is asked for, written, parsed, listed, guessed and scored."""

import json
import math
import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import Any, ClassVar, Self

from ...core.errors import InputError
from ...scm import VariableSpec
from ...scm.graph import Edge
from ..parsing import strip_reasoning
from ..parsing.answers import (
    last_block,
    leading_yes_no,
    whole_labels,
    whole_option,
    whole_variable,
    whole_yes_no,
)
from ..parsing.forms import Reading, find_answer
from ..parsing.vocabulary import vocabulary_of
from .records import Answer, FileFacts, Record, Scores

NO_ANSWER = "I cannot tell."


class AnswerKind(ABC):
    """The answers that one question allows."""

    stored_name: ClassVar[str]

    @property
    @abstractmethod
    def instruction(self) -> str:
        """The sentence that asks for an answer in this form."""

    @abstractmethod
    def answers(self) -> Iterator[Answer]:
        """Every possible answer."""

    def count(self) -> int:
        """How many answers are possible."""
        return len(list(self.answers()))

    def allows(self, answer: object) -> bool:
        """Whether this is one of the possible answers."""
        return answer in list(self.answers())

    def guess(self, rng: random.Random) -> Answer:
        """An answer drawn uniformly at random."""
        answers = list(self.answers())
        return answers[int(rng.random() * len(answers))]

    def schema(self) -> dict[str, Any]:
        """The JSON schema of an object that gives one answer."""
        return _choices_schema({"answer": list(self.answers())})

    @property
    def json_instruction(self) -> str:
        """The sentences that ask for an object that fits the `schema`."""
        return (
            f"Answer with a JSON object and nothing else, choosing one value for each key: {self.json_form}"
        )

    @property
    def json_form(self) -> str:
        """The `schema` as a prompt writes it."""
        entries = (
            f"{as_json(name)}: {' | '.join(map(as_json, entry['enum']))}"
            for name, entry in self.schema()["properties"].items()
        )
        return "{" + ", ".join(entries) + "}"

    def write_json(self, answer: Answer | None) -> str:
        """The reply that gives this answer as the `schema` has it. For None it is a reply that gives none."""
        if answer is None:
            return NO_ANSWER
        given = answer if isinstance(answer, Mapping) else {"answer": answer}
        return as_json({name: given[name] for name in self.schema()["properties"] if name in given})

    def read_json(self, reply: str) -> Answer | None:
        """The answer of a reply that, thoughts aside, is an object that fits the `schema`. Otherwise None."""
        if not reply.rstrip().endswith("}"):
            return None
        try:
            given = json.loads(strip_reasoning(reply))
        except (ValueError, RecursionError):
            return None
        bare = isinstance(given, dict) and list(given) == ["answer"] and not self.allows(given)
        answer: Answer = given["answer"] if bare else given
        return answer if self.allows(answer) else None

    def write(self, answer: Answer | None) -> str:
        """The reply that gives this answer. For None it is a reply that gives none."""
        return NO_ANSWER if answer is None else str(answer)

    @abstractmethod
    def _whole(self, text: str, record: Record, facts: FileFacts) -> Answer | None:
        """The answer that this text is, if it is one whole answer to the record's question and no more."""

    def _unmarked(self, text: str, record: Record, facts: FileFacts) -> Reading[Any] | None:
        """A whole answer amid other text, if this kind has a form that needs no mark."""
        return None

    def find(self, reply: str, record: Record, facts: FileFacts) -> Reading[Answer] | None:
        """The whole answer that a finished reply gives, with the text that follows it."""

        def whole(text: str) -> Answer | None:
            given = self.read_json(text)
            return self._whole(text, record, facts) if given is None else given

        return find_answer(reply, whole, lambda text: self._unmarked(text, record, facts))

    def read(self, reply: str, record: Record, facts: FileFacts) -> Answer | None:
        """The whole answer that a finished reply gives, or None. Working and thoughts are never read."""
        found = self.find(reply, record, facts)
        return found.answer if found else None

    parse = read

    @staticmethod
    def scores(given: Answer | None, truth: Answer) -> Scores:
        """The question's scores. A missing answer is wrong."""
        return {"accuracy": float(given == truth)}

    def chance(self) -> Scores:
        """The expected `scores` of a `guess`."""
        return {"accuracy": 1 / self.count()}

    def template_variables(self) -> dict[str, Any]:
        """What templates are told of it."""
        return {}

    def store(self, record: Record, facts: FileFacts) -> None:
        """Add to the record whatever `from_record` needs."""
        return

    @classmethod
    def from_record(cls, record: Record, facts: FileFacts) -> Self:
        """The answers that a stored question allowed."""
        return cls()


@dataclass(frozen=True)
class YesNo(AnswerKind):
    """The answer is "yes" or "no"."""

    stored_name = "yes-no"

    @property
    def instruction(self) -> str:
        return "Answer Yes or No."

    def answers(self) -> Iterator[Answer]:
        return iter(("yes", "no"))

    def write(self, answer: Answer | None) -> str:
        return NO_ANSWER if answer is None else str(answer).capitalize()

    def _whole(self, text: str, record: Record, facts: FileFacts) -> Answer | None:
        return whole_yes_no(text)

    def _unmarked(self, text: str, record: Record, facts: FileFacts) -> Reading[Any] | None:
        return leading_yes_no(text)


@dataclass(frozen=True)
class IsEdge(YesNo):
    """The answer is "yes" if the row's graph has this edge.

    A task with this kind asks about the graph, so its prompts never state the graph.

    Args:
        edge: The (cause, effect) that is asked about. Templates get `cause` and `effect`.
    """

    edge: Edge
    stored_name = "is-edge"

    def template_variables(self) -> dict[str, Any]:
        return {"cause": self.edge[0], "effect": self.edge[1]}

    @classmethod
    def from_record(cls, record: Record, facts: FileFacts) -> Self:
        cause, effect = record["question"] or ()
        return cls((cause, effect))


@dataclass(frozen=True)
class OneOf(AnswerKind):
    """The answer is one of some options, which the strict protocol shuffles.

    If the options are variables, a reply may also give an alias, or a place in the list.

    Args:
        options: The possible answers. Templates get them as `options`.
    """

    options: Sequence[str]
    stored_name = "one-of"

    def __post_init__(self) -> None:
        texts = {option for option in self.options if isinstance(option, str)}
        if isinstance(self.options, str) or len(texts) < len(self.options):
            raise InputError(f"The options {self.options!r} must be a list of different strings.")

    @property
    def instruction(self) -> str:
        return "Answer with the name of one candidate and nothing else."

    def answers(self) -> Iterator[Answer]:
        return iter(self.options)

    def _whole(self, text: str, record: Record, facts: FileFacts) -> Answer | None:
        names = facts.names_in(record)
        if all(option in names for option in self.options):
            return whole_variable(text, facts.vocabulary(names), self.options)
        return whole_option(text, self.options)

    def template_variables(self) -> dict[str, Any]:
        return {"options": tuple(self.options)}

    def store(self, record: Record, facts: FileFacts) -> None:
        record["options"] = tuple(self.options)

    @classmethod
    def from_record(cls, record: Record, facts: FileFacts) -> Self:
        return cls(record.get("options", ()))


@dataclass(frozen=True)
class WhichTarget(OneOf):
    """The answer is the variable that was intervened on. Unlike a plain `OneOf`, the probe can give it."""

    stored_name = "which-target"


@dataclass(frozen=True)
class Labels(AnswerKind):
    """The answer is a dictionary with one label for each name. It scores `accuracy` over names, and `exact`.

    Args:
        labels: The possible labels of each name, which is usually a variable's.
        factual: The present labels, if the prompt states them. A reply may then say "unchanged".
            Templates get them as `factual`.
    """

    labels: Mapping[str, Sequence[str]]
    factual: Mapping[str, str] | None = None
    stored_name = "labels"

    @property
    def instruction(self) -> str:
        return (
            "Answer with one line for each of these variables, giving its name, a colon and its label: "
            f"{', '.join(self.labels)}."
        )

    def answers(self) -> Iterator[Answer]:
        return (dict(zip(self.labels, chosen, strict=True)) for chosen in product(*self.labels.values()))

    def count(self) -> int:
        return math.prod(map(len, self.labels.values()))

    def allows(self, answer: object) -> bool:
        return (
            isinstance(answer, dict)
            and answer.keys() == self.labels.keys()
            and all(label in self.labels[name] for name, label in answer.items())
        )

    def guess(self, rng: random.Random) -> Answer:
        return {name: labels[int(rng.random() * len(labels))] for name, labels in self.labels.items()}

    def schema(self) -> dict[str, Any]:
        return _choices_schema(self.labels)

    def write(self, answer: Answer | None) -> str:
        if not isinstance(answer, Mapping):
            return NO_ANSWER
        return "\n".join(f"{name}: {answer[name]}" for name in self.labels if name in answer)

    def _whole(self, text: str, record: Record, facts: FileFacts) -> Answer | None:
        return whole_labels(text, vocabulary_of(self.labels, facts.words), self.factual)

    def _unmarked(self, text: str, record: Record, facts: FileFacts) -> Reading[Any] | None:
        return last_block(text, vocabulary_of(self.labels, facts.words), self.factual) if text else None

    def belong_to(self, variables: Mapping[str, VariableSpec]) -> bool:
        """Whether each name is one of these variables, with that variable's own labels."""
        return all(
            name in variables and tuple(labels) == tuple(variables[name].labels)
            for name, labels in self.labels.items()
        )

    @staticmethod
    def scores(given: Answer | None, truth: Answer) -> Scores:
        right = len(right_names(given, truth))
        return {"accuracy": right / len(truth), "exact": float(right == len(truth))}

    def chance(self) -> Scores:
        odds = [1 / len(labels) for labels in self.labels.values()]
        return {"accuracy": fmean(odds), "exact": math.prod(odds)}

    def template_variables(self) -> dict[str, Any]:
        return {"factual": self.factual}

    def store(self, record: Record, facts: FileFacts) -> None:
        if not self.belong_to(facts.by_name):
            record["labels"] = {name: list(labels) for name, labels in self.labels.items()}
        if self.factual:
            record["factual"] = self.factual

    @classmethod
    def from_record(cls, record: Record, facts: FileFacts) -> Self:
        labels = record.get("labels") or {name: facts.by_name[name].labels for name in record["answer"]}
        return cls(labels, record.get("factual"))


def right_names(given: Answer | None, truth: Answer) -> set[str]:
    """The names to which a `Labels` answer gives the true label."""
    if not (isinstance(given, Mapping) and isinstance(truth, Mapping)):
        return set()
    return {name for name, label in truth.items() if given.get(name) == label}


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _choices_schema(choices: Mapping[str, Sequence[Answer]]) -> dict[str, Any]:
    return object_schema({name: {"type": "string", "enum": list(each)} for name, each in choices.items()})
