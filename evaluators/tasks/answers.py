"""The kinds of answer. Each knows how it is asked for, read, listed, guessed, scored and shown."""

import json
import math
import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from statistics import fmean
from typing import Any, ClassVar, Self

from ...core.errors import InputError
from ...scm import VariableSpec, stream
from ...scm.graph import Edge
from ...scm.noise import permutation
from ..backends.schemas import fits
from ..parsing import strip_reasoning
from ..parsing.answers import (
    last_block,
    leading_yes_no,
    whole_labels,
    whole_option,
    whole_probability,
    whole_variable,
    whole_yes_no,
)
from ..parsing.forms import Reading, find_answer
from ..parsing.vocabulary import plain, vocabulary_of
from .metrics import mean_scores
from .records import Answer, FileFacts, Record, Scores

NO_ANSWER = "I cannot tell."
MOST_ANSWERS = 1024  # of one question, that are listed to rank them, or drawn to work out chance
MOST_STAND_INS = 256
USERS_KIND = "own"
OTHER = "other"
KINDS: dict[str, type["AnswerKind"]] = {}
"""By the name under which runs store it. All users' kinds share one name."""

Schema = dict[str, Any]


@dataclass(frozen=True)
class AnswerKind(ABC):
    """The answers that one question allows. A kind is a frozen dataclass whose fields and answers are JSON.

    Write its `instruction`, and either `answers` or, if they cannot be listed, `answer_schema` and `guess`.
    Where the defaults do not suit, also write `scores`, `chance`, `parse`, `write` or `show`.
    """

    stored_name: ClassVar[str] = USERS_KIND
    has_options: ClassVar[bool] = False
    """Whether it offers `options`, which the strict protocol shuffles."""
    can_confuse: ClassVar[bool] = False
    """Whether a summary counts its `confusion`."""
    asks_graph: ClassVar[bool] = False
    """Whether a row's answers together are its graph, which its prompts therefore never state."""
    asks_target: ClassVar[bool] = False
    """Whether the answer is the variable that was intervened on."""
    follows_trials: ClassVar[bool] = False
    """Whether it ends an experiment, whose record holds the trials and whose counts are of trials."""

    def __init_subclass__(cls, stored_name: str = USERS_KIND) -> None:
        cls.stored_name = stored_name
        KINDS.setdefault(stored_name, cls)

    @property
    @abstractmethod
    def instruction(self) -> str:
        """The sentence that asks for an answer in this form."""

    def answers(self) -> Iterable[Answer]:
        """Every possible answer, or none if they cannot be listed."""
        return ()

    def answer_schema(self) -> Schema:
        """The JSON schema of one answer. It decides what is allowed, and what a person's form offers."""
        listed = list(self.answers())
        return one_of(listed) if all(isinstance(each, str) for each in listed) else {"enum": listed}

    def guess(self, rng: random.Random) -> Answer:
        """An answer drawn uniformly at random."""
        answers = list(self.answers())
        return answers[int(rng.random() * len(answers))]

    def scores(self, given: Answer | None, truth: Answer) -> Scores:
        """A question's scores. Its "accuracy" is 1 if the answer is right. An unread answer is None."""
        return {"accuracy": float(given == truth)}

    def chance(self, truth: Answer) -> Scores:
        """The expected `scores` of a `guess`. By default it is their mean over the `sample`."""
        return mean_scores([self.scores(answer, truth) for answer in self.sample(truth)])

    def parse(self, text: str) -> Answer | None:
        """The answer that this text is, and no more. If it is none, give None or raise `ValueError`.

        It gets the whole reply or the part that is marked as the answer, as it is and then without case and
        markup. By default it undoes `write`.
        """
        if listed := {self.write(answer): answer for answer in self.answers()}:
            return listed.get(whole_option(text, list(listed)) or "")
        answer: Answer = text if self.answer_schema().get("type") == "string" else json.loads(text)
        return answer

    def write(self, answer: Answer) -> str:
        """The reply that gives this answer, for demonstrations and baselines."""
        return as_text(answer)

    def show(self, answer: Answer) -> str | dict[str, str]:
        """The answer as a report shows it: one text, or one for each of its parts."""
        if isinstance(answer, Mapping):
            return {name: as_text(part) for name, part in answer.items()}
        return as_text(answer)

    # The rest follows from the methods above.

    def count(self) -> int:
        """How many answers can be listed."""
        return len(list(self.answers()))

    def listed(self) -> list[Answer]:
        """Every possible answer, or none if they are too many."""
        return list(self.answers()) if self.count() <= MOST_ANSWERS else []

    def sample(self, key: object) -> list[Answer]:
        """Every possible answer or, if they are too many, guesses that the `key` seeds."""
        rng = stream("chance", as_json(key))
        return self.listed() or [self.guess(rng) for _ in range(MOST_ANSWERS)]

    def allows(self, answer: object) -> bool:
        """Whether this is one of the possible answers."""
        if listed := list(self.answers()):
            return answer in listed
        try:
            return fits(json.dumps(answer, allow_nan=False), self.answer_schema())
        except (TypeError, ValueError):
            return False

    def shuffled(self, key: str) -> Self:
        """The same answers, offered in a random order if they have one."""
        return self

    def schema(self) -> Schema:
        """The JSON schema of a structured reply."""
        return object_schema({"answer": self.answer_schema()})

    def form_schema(self) -> Schema:
        """The `schema` for a person's form, in which a "default" is chosen at the start."""
        return self.schema()

    @property
    def json_instruction(self) -> str:
        """The sentences that ask for a structured reply."""
        if all("enum" in entry for entry in self.schema()["properties"].values()):
            asking = "Answer with a JSON object and nothing else, choosing one value for each key"
            return f"{asking}: {self.json_form}"
        asking = "Give it as a JSON object and nothing else, which fits this schema"
        return f"{self.instruction} {asking}: {as_json(self.schema())}"

    @property
    def json_form(self) -> str:
        """A `schema` of choices, as a prompt writes it."""
        entries = (
            f"{as_json(name)}: {' | '.join(map(as_json, entry['enum']))}"
            for name, entry in self.schema()["properties"].items()
        )
        return "{" + ", ".join(entries) + "}"

    def write_json(self, answer: Answer) -> str:
        """The structured reply that gives this answer."""
        return as_json({"answer": answer})

    def reply(self, answer: Answer | None, *, structured: bool = False) -> str:
        """The reply that gives this answer. For None it is a reply that gives none."""
        if answer is None:
            return NO_ANSWER
        return self.write_json(answer) if structured else self.write(answer)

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

    def _whole(self, text: str, record: Record, facts: FileFacts) -> Answer | None:
        """The answer that this text is, if it is one whole answer to the record's question and no more."""
        for spelling in (text.strip(), plain(text)):
            with suppress(ValueError, RecursionError):
                if (answer := self.parse(spelling)) is not None and self.allows(answer):
                    return answer
        return None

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

    def confusion(self, given: Answer | None, truth: Answer) -> tuple[Sequence[str], Any, Any] | None:
        """The names of what may be taken for each other, the true one and the one given."""
        return None

    def template_variables(self) -> dict[str, Any]:
        """What templates are told of it."""
        return {}

    def store(self, record: Record, facts: FileFacts) -> None:
        """Add to the record whatever `from_record` needs."""
        if own := asdict(self):
            record["kind"] = own

    @classmethod
    def from_record(cls, record: Record, facts: FileFacts) -> Self:
        """The answers that a stored question allowed."""
        return cls(**record.get("kind", {}))


@dataclass(frozen=True)
class _Absent(AnswerKind):
    """What a stored run has in place of a user's kind. Its records hold all that the kind's code gave."""

    instruction = ""


@dataclass(frozen=True)
class YesNo(AnswerKind, stored_name="yes-no"):
    """The answer is "yes" or "no"."""

    instruction = "Answer Yes or No."

    def answers(self) -> Iterable[Answer]:
        return ("yes", "no")

    def chance(self, truth: Answer) -> Scores:
        return {"accuracy": 0.5}

    def write(self, answer: Answer) -> str:
        return str(answer).capitalize()

    def _whole(self, text: str, record: Record, facts: FileFacts) -> Answer | None:
        return whole_yes_no(text)

    def _unmarked(self, text: str, record: Record, facts: FileFacts) -> Reading[Any] | None:
        return leading_yes_no(text)


@dataclass(frozen=True)
class IsEdge(YesNo, stored_name="is-edge"):
    """The answer is "yes" if the row's graph has this edge.

    A task with this kind asks about the graph, so its prompts never state the graph.

    Args:
        edge: The (cause, effect) that is asked about. Templates get `cause` and `effect`.
    """

    edge: Edge
    asks_graph = True

    def template_variables(self) -> dict[str, Any]:
        return {"cause": self.edge[0], "effect": self.edge[1]}

    def store(self, record: Record, facts: FileFacts) -> None:
        """The edge is the question's subject."""

    @classmethod
    def from_record(cls, record: Record, facts: FileFacts) -> Self:
        cause, effect = record["question"] or ()
        return cls((cause, effect))


@dataclass(frozen=True)
class OneOf(AnswerKind, stored_name="one-of"):
    """The answer is one of some options, which the strict protocol shuffles.

    If the options are variables, a reply may also give an alias, or a place in the list.

    Args:
        options: The possible answers. Templates get them as `options`.
    """

    options: Sequence[str]
    has_options = can_confuse = True
    instruction = "Answer with the name of one candidate and nothing else."

    def __post_init__(self) -> None:
        texts = {option for option in self.options if isinstance(option, str)}
        if isinstance(self.options, str) or len(texts) < len(self.options):
            raise InputError(f"The options {self.options!r} must be a list of different strings.")

    def answers(self) -> Iterable[Answer]:
        return self.options

    def chance(self, truth: Answer) -> Scores:
        return {"accuracy": 1 / len(self.options)}

    def shuffled(self, key: str) -> Self:
        order = permutation(len(self.options), stream("options", key))
        return replace(self, options=tuple(self.options[place] for place in order))

    def _whole(self, text: str, record: Record, facts: FileFacts) -> Answer | None:
        names = facts.names_in(record)
        if all(option in names for option in self.options):
            return whole_variable(text, facts.vocabulary(names), self.options)
        return whole_option(text, self.options)

    def confusion(self, given: Answer | None, truth: Answer) -> tuple[Sequence[str], Any, Any]:
        return self.options, truth, given

    def template_variables(self) -> dict[str, Any]:
        return {"options": tuple(self.options)}

    def store(self, record: Record, facts: FileFacts) -> None:
        record["options"] = tuple(self.options)

    @classmethod
    def from_record(cls, record: Record, facts: FileFacts) -> Self:
        return cls(record.get("options", ()))


@dataclass(frozen=True)
class WhichTarget(OneOf, stored_name="which-target"):
    """The answer is the variable that was intervened on. Unlike a plain `OneOf`, the probe can give it."""

    asks_target = True


@dataclass(frozen=True)
class Labels(AnswerKind, stored_name="labels"):
    """The answer is a dictionary with one label for each name. It scores `accuracy` over names, and `exact`.

    Args:
        labels: The possible labels of each name, which is usually a variable's.
        factual: The present labels, if the prompt states them. A reply may then say "unchanged".
            Templates get them as `factual`.
    """

    labels: Mapping[str, Sequence[str]]
    factual: Mapping[str, str] | None = None

    @property
    def instruction(self) -> str:
        return (
            "Answer with one line for each of these variables, giving its name, a colon and its label: "
            f"{', '.join(self.labels)}."
        )

    def answers(self) -> Iterable[Answer]:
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

    def schema(self) -> Schema:
        return object_schema({name: one_of(labels) for name, labels in self.labels.items()})

    def write(self, answer: Answer) -> str:
        return "\n".join(f"{name}: {label}" for name, label in self._in_order(answer).items())

    def write_json(self, answer: Answer) -> str:
        return as_json(self._in_order(answer))

    def _in_order(self, answer: Answer) -> dict[str, str]:
        assert isinstance(answer, Mapping)
        return {name: answer[name] for name in self.labels if name in answer}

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

    def scores(self, given: Answer | None, truth: Answer) -> Scores:
        assert isinstance(truth, Mapping)
        right = len(right_names(given, truth))
        return {"accuracy": right / len(truth), "exact": float(right == len(truth))}

    def chance(self, truth: Answer) -> Scores:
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
        assert isinstance(record["answer"], Mapping)
        labels = record.get("labels") or {name: facts.by_name[name].labels for name in record["answer"]}
        return cls(labels, record.get("factual"))


@dataclass(frozen=True)
class Probability(AnswerKind, stored_name="probability"):
    """The answer is a number from 0 to 1, which is right within 0.05.

    Args:
        rivals: By name, the truth and the probabilities that may be taken for it. No prompt states them. A
            summary counts which of them each answer matches.
    """

    rivals: Mapping[str, float] = field(default_factory=dict)
    tolerance: ClassVar[float] = 0.05
    can_confuse = True
    instruction = "Answer with the probability, as a number from 0 to 1."

    def answer_schema(self) -> Schema:
        return {"type": "number", "minimum": 0, "maximum": 1}

    def allows(self, answer: object) -> bool:
        return isinstance(answer, int | float) and not isinstance(answer, bool) and 0 <= answer <= 1

    def guess(self, rng: random.Random) -> Answer:
        return rng.random()

    def write(self, answer: Answer) -> str:
        return f"{answer:.3f}".rstrip("0").rstrip(".")

    def show(self, answer: Answer) -> str:
        return self.write(answer)

    def _whole(self, text: str, record: Record, facts: FileFacts) -> Answer | None:
        return whole_probability(text)

    def _matches(self, given: Any, truth: Any) -> bool:
        return given is not None and round(abs(given - truth), 9) <= self.tolerance

    def scores(self, given: Answer | None, truth: Answer) -> Scores:
        return {"accuracy": float(self._matches(given, truth))}

    def chance(self, truth: Any) -> Scores:
        return {"accuracy": min(truth, self.tolerance) + min(1 - truth, self.tolerance)}

    def confusion(self, given: Answer | None, truth: Answer) -> tuple[Sequence[str], Any, Any] | None:
        def named(answer: Answer) -> str:
            return next((name for name, rival in self.rivals.items() if self._matches(answer, rival)), OTHER)

        if not self.rivals:
            return None
        return list(self.rivals), named(truth), None if given is None else named(given)


def right_names(given: Answer | None, truth: Answer) -> set[str]:
    """The names to which a `Labels` answer gives the true label."""
    if not (isinstance(given, Mapping) and isinstance(truth, Mapping)):
        return set()
    return {name for name, label in truth.items() if given.get(name) == label}


def wholly_right(scores: Scores) -> float:
    """The score that only an answer with no wrong part gets."""
    return scores.get("exact", scores.get("accuracy", 0.0))


def stand_in(kind: AnswerKind, truth: Answer, earlier: list[Answer]) -> Answer:
    """The first of the `earlier` answers that would be right too, or else the truth, which joins them.

    Answers that cannot be listed seldom repeat, so this is how to count what a constant answer gets right.
    """
    if kind.count():
        return truth
    for answer in earlier:
        if wholly_right(kind.scores(answer, truth)) == 1:
            return answer
    if len(earlier) < MOST_STAND_INS:
        earlier.append(truth)
    return truth


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else as_json(value)


def object_schema(properties: dict[str, Schema]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def one_of(choices: Iterable[Answer]) -> Schema:
    return {"type": "string", "enum": list(choices)}
