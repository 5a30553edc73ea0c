"""A VLM run's run.json, and its one migration."""

import hashlib
import json
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BaseModel, GetPydanticSchema, model_validator

from ...core.options import fields_of
from ..runs.folder import RunFormat
from ..tasks.loading import BUILT_IN
from ..tasks.records import FileFacts, Record
from ..tasks.task import TaskSpec
from .options import QuestionOptions
from .rows import Cell, InCell, Row

# The start of the SHA-256 of the first release's templates that give the same prompts as today's.
_EARLIER_TEMPLATES = ("e317929cd0ff9ce3", "a1ae417a6288f053", "c8bc2403aed8bbf4", "17847e769715f7b4")


def _upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """Add the keys that an earlier release did not write. An option that it lacked has its default."""
    if "own_templates" not in stored:
        from .prompts import own_templates  # here, since reading a run needs no Jinja otherwise

        stored["own_templates"] = {
            name: source
            for name, source in own_templates(stored.get("templates", {})).items()
            if not hashlib.sha256(source.encode()).hexdigest().startswith(_EARLIER_TEMPLATES)
        }
    requested = stored.get("requested_decoding", stored.get("decoding"))
    missing = {"requested_decoding": requested, "asked_under": requested, "parser": 1}
    missing |= {"task_digests": {}, "task_specs": {}, **json.loads(json.dumps(QuestionOptions().identity()))}
    return stored | {key: value for key, value in missing.items() if key not in stored}


FORMAT = RunFormat("dolab-vlm-run", 1, _upgrade)


class StoredDecoding(BaseModel):
    """The temperature and the limits on tokens. None is the model's own."""

    temperature: float | None = 0.0
    max_tokens: int | None = None
    own_sampling: list[str] = []
    """The tasks that are left to the model's own sampling, if others are not."""
    reasoning_tokens: int | None = None
    """With chain of thought, the limit of its first stage."""

    @staticmethod
    def of(options: QuestionOptions) -> "StoredDecoding":
        temperatures = {task.name: options.temperature_for(task) for task in options.asked}
        given = [each for each in temperatures.values() if each is not None]
        decoding = StoredDecoding(temperature=given[0] if given else None, max_tokens=options.max_tokens)
        if 0 < len(given) < len(temperatures):
            decoding.own_sampling = [name for name, each in temperatures.items() if each is None]
        if options.cot:
            decoding.reasoning_tokens = options.max_tokens
        return decoding

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


class StoredCell(InCell):
    seeded: bool
    """Whether seeds change its requests."""
    rows: int | None = None
    """How many rows it is to score. None is all that the run takes from its file."""


class TaskDigests(BaseModel):
    """Hashes of what a user's task does with a file. They change with any edit that matters."""

    behaviour: str
    """Of its declaration, and its questions, answers and scores on the first rows, under all settings."""
    asked: str
    """Of every question of this run."""


class RunConfig(BaseModel):
    """What run.json holds, besides the version of `dolab` and, from `eval`, the files' `fingerprints`."""

    # Any, since pydantic 2.12 cannot resolve the dataclass's reference to Task.
    options: Annotated[QuestionOptions, GetPydanticSchema(lambda _, schema_of: schema_of(Any))]
    """Those that are stored under their own names. Other fields hold the tasks, templates and decoding."""
    model: str
    model_identity: dict[str, Any]
    model_notes: dict[str, Any] = {}
    """What the back end learned while answering."""
    requested_decoding: StoredDecoding
    asked_under: StoredDecoding
    """The `requested_decoding` under which the replies that were cut have been asked."""
    decoding: StoredDecoding
    """What really applied."""
    tasks: list[str]
    task_specs: dict[str, TaskSpec]
    task_digests: dict[str, dict[str, TaskDigests]]
    """By the name of a user's task, and by a file's fingerprint."""
    templates: dict[str, str]
    own_templates: dict[str, str]
    """Those that the user replaced."""
    files: list[FileFacts]
    cells: list[StoredCell]
    versions: dict[str, str]
    parser: int
    """The version of the parser that read the replies."""

    @model_validator(mode="before")
    @classmethod
    def _gather_options(cls, stored: dict[str, Any]) -> dict[str, Any]:
        names = (name for name, field in fields_of(QuestionOptions).items() if field.option.stored)
        return stored | {"options": QuestionOptions(**{x: stored[x] for x in names if x in stored})}

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for name in self.tasks:
            if name not in (self.task_specs if name in self.task_digests else BUILT_IN):
                raise ValueError(f"the task {name!r} is not declared")
        if any(cell.file not in self.facts or cell.task not in self.tasks for cell in self.cells):
            raise ValueError("a cell names an unknown file or task")
        return self

    @cached_property
    def facts(self) -> dict[str, FileFacts]:
        """`files` by fingerprint."""
        return {facts.fingerprint: facts for facts in self.files}

    @cached_property
    def specs(self) -> dict[str, TaskSpec]:
        """Its tasks by name. A user's comes without its code."""
        return {x: self.task_specs[x] if x in self.task_digests else BUILT_IN[x] for x in self.tasks}

    @cached_property
    def seeded(self) -> dict[Cell, bool]:
        """Whether seeds change the requests of each cell."""
        return {each.cell: each.seeded for each in self.cells}

    @property
    def label(self) -> str:
        return self.options.name or self.model

    @property
    def temperature_refused(self) -> bool:
        """Whether the server samples at a temperature of its own."""
        return bool(self.model_notes.get("temperature_refused"))

    def row(self, by_seed: list[list[Record]]) -> Row:
        cell = Cell.of(by_seed[0][0])
        return Row(cell, by_seed[0][0]["index"], self.facts[cell.file], by_seed, self.specs[cell.task])

    def asking(self) -> dict[str, object]:
        """By name, the ways of asking that hold for all its results. Runs that differ in one are told so."""
        of_results = (*Cell._fields, "limit")
        shared = {name: value for name, value in self.options.identity().items() if name not in of_results}
        decoding = self.requested_decoding, self.decoding.temperature == 0
        return shared | {"decoding": decoding, "templates": self.own_templates}
