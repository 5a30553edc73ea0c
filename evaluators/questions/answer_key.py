"""An answer key: a text that holds all that is needed to parse and score replies to one exported question.

It has two lines of JSON. The first describes the task and the data file, and is parsed once for all the
questions that share it. The second holds the question's record, still without a reply.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from ...core.errors import InputError
from ..tasks.loading import BUILT_IN
from ..tasks.records import FileFacts, Record
from ..tasks.task import Task, TaskSpec

COLUMN, FIELD = "reward_model", "ground_truth"
"""Where an exported row holds its key. These are the names that verl looks for."""
VERSION = 1


class _Version(BaseModel):
    version: int


class _SharedLine(BaseModel):
    task: Annotated[TaskSpec, BeforeValidator(lambda declared: BUILT_IN.get(str(declared), declared))]
    file: FileFacts


class _OwnLine(BaseModel):
    record: Record
    seeds: list[int]
    weight: float = 1.0


@dataclass(frozen=True)
class AnswerKey:
    """One question's task, file and record, and the seeds that share its reply."""

    task: TaskSpec
    facts: FileFacts
    record: Record
    seeds: Sequence[int]
    weight: float = 1.0
    """What the default reward pays for a right reply."""

    @staticmethod
    def parse(text: str) -> "AnswerKey":
        """The key that `to_text` wrote. No code is run, so a user's task comes without its own."""
        first, _, second = str(text).partition("\n")
        try:
            shared, own = _parse_shared(first), _OwnLine.model_validate_json(second)
        except ValidationError as error:
            raise InputError(
                f"{text!r:.60} is not the answer key of an exported question. "
                f'Give a row\'s ["{COLUMN}"]["{FIELD}"] as it was exported.'
            ) from error
        return AnswerKey(shared.task, shared.file, own.record, own.seeds, own.weight)

    @staticmethod
    def of(row: Mapping[str, Any]) -> "AnswerKey":
        """The key of an exported row."""
        if COLUMN not in row:
            raise InputError(f"The row has no {COLUMN} column, which holds its answer key. Keep that column.")
        return AnswerKey.parse(row[COLUMN][FIELD])

    def to_text(self) -> str:
        own = json.dumps({"record": self.record, "seeds": self.seeds, "weight": self.weight})
        return f"{_shared_line(self.task, self.facts)}\n{own}"

    def with_code(self, tasks: Iterable[Task]) -> "AnswerKey":
        """The key with the code of its task, if scoring needs that. It is looked for among `tasks`."""
        if self.task.can_score:
            return self
        name = self.task.name
        for task in tasks:
            if task.name == name:
                return replace(self, task=task)
        raise InputError(
            f"The task {name!r} reads or scores with code of its own, and code is never run from an export. "
            "Give the task in `tasks`."
        )

    def read(self, reply: str, status: str = "ok") -> Record:
        """The record with this reply, parsed and scored as in a run."""
        return self.task.read(self.record | {"reply": reply, "status": status}, self.facts)


@lru_cache(maxsize=64)
def _shared_line(task: TaskSpec, facts: FileFacts) -> str:
    declared = task.name if task.name in BUILT_IN else task.to_json()
    file = asdict(facts) | {"path": ""}  # rows get published, and should not tell where the file was
    return json.dumps({"version": VERSION, "task": declared, "file": file})


@lru_cache(maxsize=256)
def _parse_shared(line: str) -> _SharedLine:
    if _Version.model_validate_json(line).version > VERSION:
        raise InputError("These questions were exported by a newer dolab. Upgrade dolab.")
    return _SharedLine.model_validate_json(line)
