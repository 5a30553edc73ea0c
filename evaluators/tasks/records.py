"""What a run stores: a record for each question, and the facts of the data that scoring needs."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Strict, StringConstraints, with_config

from ...datasets.store.pairs import PairsFile
from ...scm import VariableSpec
from ...scm.graph import Edge, descendants
from ...simulators.words import Words
from ..backends.messages import Tokens
from ..parsing import Vocabulary
from ..runs.usage import Spent

STATUSES = ("ok", "unparsed", "truncated", "refused", "failed")
MARKS = {
    "restated": "restated",
    "timed_out": "timed out",
    "shrunk": "with a picture shrunk too far",
    "answer_in_reasoning": "answered in the reasoning field",
    "cached": "cached",
}
"""The true-or-absent keys of a record that a result counts, each with its words in a table."""

Answer = str | bool | int | float | list[Any] | Mapping[str, Any]
"""Any JSON but null, such as one word, a number, or a label for each name."""
Moves = Sequence[Answer | None]
"""The answers to the moves of an episode so far. None is one that could not be read."""
Scores = dict[str, float]
"""Scores by name. One that is undefined is left out."""
AnswerLine = tuple[str, str | None, str]
"""A part of an answer: its name or "", what was given if that could be read, and what is right."""


class Turn(Spent):
    """One prompt, and all that the model said to it. It is a move in an episode, or part of a `Record`.

    Of seeds that share a reply, the first has its tokens.
    """

    prompt: str
    """The introduction and this turn, without the demonstrations."""
    reply: str
    parsed: Answer | None
    """The answer that was read, if one could be."""
    status: str
    """It is "ok", "unparsed", "truncated", "refused" or "failed"."""
    picture: NotRequired[str]
    """The name of its picture in the run's folder, which keeps those of the first episodes."""
    pictures: NotRequired[dict[str, str]]
    """Of a task with pictures of its own, all that are shown. Each has its name in the folder, or ""."""
    reasoning: NotRequired[str]
    """With chain of thought, the reply that came before `follow_up` asked for the answer."""
    reasoning_status: NotRequired[str]
    follow_up: NotRequired[str]
    restatement: NotRequired[str]
    """The reply of the second turn, which follows a finished `reply` with no whole answer."""
    restated: NotRequired[bool]
    """The answer was read from the second turn. In a record, that of one of its moves counts too."""
    server_reasoning: NotRequired[str]
    """What the model thought before `reply`. The next two are the same for its other replies."""
    reasoning_thought: NotRequired[str]
    restatement_thought: NotRequired[str]
    answer_in_reasoning: NotRequired[bool]
    log_likelihoods: NotRequired[list[float | None]]
    schema_ignored: NotRequired[bool]
    """The reply is whole, but does not fit the JSON schema that the request carried."""
    error: NotRequired[str]
    permanent: NotRequired[bool]
    """The request failed in a way that sending it again cannot change."""
    timed_out: NotRequired[bool]
    timeout: NotRequired[float | None]
    """The setting under which it timed out."""
    picture_size: NotRequired[Sequence[int]]
    """The width and height at which the model got the picture."""
    shrunk: NotRequired[bool]
    """That size is too small for the picture to be read."""
    cached: NotRequired[bool]
    """A reply came from the cache."""
    earlier_usage: NotRequired[Spent]
    """If its last reply was cut or failed, its tokens as they were before it."""
    served_by: NotRequired[str]
    system_fingerprint: NotRequired[str]
    seconds: NotRequired[float]
    """The time that a person took to answer."""


@with_config(ConfigDict(strict=True, allow_inf_nan=False))
class Record(Turn):
    """One question under one seed, with its reply. It is a dictionary, and one line of records.jsonl."""

    file: str
    """The data file's fingerprint."""
    scene: str
    task: str
    protocol: str
    shots: int
    seed: int
    index: int
    question: list[str] | tuple[str, ...] | None
    """The question's subject, which tells it from the others of its row."""
    answer: Answer
    """The right answer."""
    target: str
    scores: Scores
    baselines: dict[str, Answer | None]
    """The answer of each baseline that is reported beside the model."""

    id: NotRequired[str]
    """The exported question's, if the reply was made elsewhere."""
    state_digest: NotRequired[Annotated[str, StringConstraints(pattern="^[0-9a-f]{1,15}$")]]
    """A digest of the row without its pictures. Another style, size or an extended file gives the same."""
    changed: NotRequired[int]
    """How many visible variables have another label after the intervention."""
    steps: NotRequired[int]
    """The length of the row's chain of changes, where the scene has steps."""
    state: NotRequired[str]
    """It is "text" if text stood in for the pictures."""
    questions: NotRequired[int]
    """How many questions the row has, where they have subjects."""
    options: NotRequired[Sequence[str]]
    labels: NotRequired[Mapping[str, Sequence[str]]]
    """The labels that were offered, where they are not those of the file's variables."""
    factual: NotRequired[Mapping[str, str]]
    """The labels that the prompt stated."""
    kind: NotRequired[Mapping[str, Any]]
    """The fields of its kind of answer, unless other keys give them."""
    shown: NotRequired[list[Annotated[AnswerLine, Strict(False)]]]
    """How a user's kind of answer shows `parsed` and `answer` to a reader."""
    intervention: NotRequired[str]
    details: NotRequired[Mapping[str, Any]]
    """What the task kept for its own scoring."""
    baseline_scores: NotRequired[dict[str, Scores]]
    """The scores of each baseline and of "chance", where it takes the task's code to work them out."""
    variables: NotRequired[Sequence[str]]
    """Like `edges`, those of a row that has its own graph."""
    edges: NotRequired[Sequence[Annotated[Edge, Strict(False)]]]
    demonstrations: NotRequired[list[int]]
    """The support rows that were shown."""
    turns: NotRequired[Sequence[Turn]]
    """The moves that came before this question. The record's `usage` includes theirs."""
    max_trials: NotRequired[int]
    """How many moves were allowed."""
    reply_status: NotRequired[str]
    """The status of the last reply, if `status` is "truncated" because an earlier one was cut."""
    dropped_usage: NotRequired[Tokens]
    """The tokens of replies to this question that were cut or failed, and were asked for again."""


def is_cut(turn: Mapping[str, Any]) -> bool:
    """Whether a limit on tokens cut one of the turn's replies."""
    return "truncated" in (turn.get("status"), turn.get("reasoning_status"))


def read_last_reply(record: Record, read: Callable[[Record], Record]) -> Record:
    """The record as `read` gives it for the last reply, which is the restatement if there is one."""
    last = record | {"reply": record.get("restatement", record["reply"])}
    last["status"] = last.pop("reply_status", record["status"])
    found = read(last) | {"reply": record["reply"]}
    if "restatement" in found and found["parsed"] is not None:
        found["restated"] = True
    return found


def with_cuts(record: Record) -> Record:
    """The record, as "truncated" if its reasoning or one of its moves was cut."""
    if record["status"] in ("ok", "unparsed") and any(map(is_cut, (*record.get("turns", ()), record))):
        return record | {"status": "truncated", "reply_status": record["status"]}
    return record


@dataclass(frozen=True, eq=False)
class FileFacts:
    """What a run keeps of a data file, so that its records can be read and scored without the file."""

    fingerprint: str
    path: str
    scene: str
    rows: int
    """How many query rows the run takes from it."""
    variables: tuple[VariableSpec, ...]
    """The visible variables. An episode has some of them, which its records name."""
    edges: tuple[Edge, ...] | None
    """None for episodes, whose records hold their own."""
    words: Words
    steps: int = 0
    """Its rows' steps, or 0. Records of rows with steps name only the variables that are asked about."""
    group_size: int = 1
    """How many consecutive rows share a before state. Intervals count so many as one observation."""
    unclear: int = 0
    """How many query rows are too near a label boundary, and so are never asked."""
    unlabelled: int = 0
    """How many of its `rows` have a target with no labels, and so are never asked."""
    last_index: int = 10**8
    """Of its `rows`. No file has a row beyond the default."""

    @staticmethod
    def of(pairs: PairsFile, rows: int) -> "FileFacts":
        return FileFacts(
            pairs.fingerprint,
            os.fspath(pairs),
            pairs.scene,
            rows,
            tuple(variable for variable in pairs.variables if variable.askable),
            pairs.edges,
            pairs.words,
            pairs.steps,
            pairs.design.counterfactuals,
            len(pairs.positions("query")) - len(pairs.legible_positions("query")),
        )

    @property
    def remarks(self) -> list[str]:
        """What the reader of a score must know about the file's rows."""
        said = []
        if self.unclear:
            said.append(
                f"{self.unclear:,} query rows are too near a label boundary to ask about, and are skipped."
            )
        if self.unlabelled:
            said.append(f"{self.unlabelled:,} query rows have a target with no labels, and are skipped.")
        if self.group_size > 1:
            said.append(f"each {self.group_size} rows share a before state, so intervals count them as one.")
        return [f"In {PurePath(self.path).name}, {each}" for each in said]

    @property
    def fixed_graph(self) -> bool:
        """Whether every row has the same variables and graph."""
        return self.edges is not None

    @cached_property
    def by_name(self) -> dict[str, VariableSpec]:
        return {variable.name: variable for variable in self.variables}

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.by_name)

    def names_in(self, record: Record) -> Sequence[str]:
        """The variables of a record's row."""
        return record.get("variables", self.names)

    def descendants_in(self, record: Record) -> frozenset[str]:
        """The variables that the target of a record's row causes, directly or not. Empty if it has steps."""
        if self.steps:
            return frozenset()
        return descendants(record["edges"] if self.edges is None else self.edges, record["target"])

    def vocabulary(self, names: Sequence[str]) -> Vocabulary:
        """The ways in which a reply may write these variables and their labels."""
        return Vocabulary.of([self.by_name[name] for name in names], self.words)
