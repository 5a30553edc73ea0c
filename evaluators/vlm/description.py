"""What a run is about to ask, as run.json will hold it. config.py reads it back."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import StrPath
from ...scm import stream
from ..runs.folder import Stage, read_journal, read_run_file, versions, writing_run
from ..runs.usage import USAGE_KEYS
from ..tasks.loading import BUILT_IN
from ..tasks.question import PROTOCOLS, Framing, Question
from ..tasks.records import Record, is_cut
from ..tasks.task import CHANCE, Task
from .config import FORMAT, StoredCell, StoredDecoding, TaskDigests
from .options import QuestionOptions
from .prompts import load_templates, own_templates
from .questions import QuestionSet
from .rows import Cell, scorable_record

DIGESTED_ROWS = 200
DIGESTED_PICTURES = 8  # questions whose own pictures go into a task's digest
SCORED_GUESSES = 8  # of each question, whose scores go into a task's digest
_DECODING = "requested_decoding"


@dataclass(frozen=True, kw_only=True)
class _Answering(Stage):
    folder: Path

    def changes(self, stored: Mapping[str, Any]) -> str:
        """Raising or lifting a limit on tokens is no change, since every whole reply stays as it is."""
        limits, wanted = dict(stored.get(_DECODING) or {}), self.settings[_DECODING]
        for key in limits.keys() & {"max_tokens", "reasoning_tokens"}:
            old, new = limits[key], wanted.get(key)
            if not new or (new > old if old else self._binds_only_cuts(new)):
                limits[key] = new
        return super().changes({**stored, _DECODING: limits})

    def _binds_only_cuts(self, limit: int) -> bool:
        """Whether a run without a limit can take this one, to ask again what the model's context cut."""
        has_cuts = False
        for entry in chain.from_iterable(map(read_journal, self.folder.glob(self.journals))):
            for turn in (*entry.get("turns", ()), entry.get("stage") or entry):
                tokens = sum(turn[key]["output"] for key in USAGE_KEYS if key in turn)
                if is_cut(turn):
                    has_cuts = True
                elif (tokens or len(turn.get("reasoning", "") + turn.get("reply", ""))) >= limit:
                    return False
        return has_cuts


@dataclass(frozen=True)
class Description:
    """Some keys of run.json. `|` joins two."""

    identity: dict[str, Any]
    """Those that decide the answers, and so cannot change once there is one."""
    details: dict[str, Any]

    def __or__(self, other: "Description") -> "Description":
        return Description(self.identity | other.identity, self.details | other.details)

    def writing(self, out: StrPath) -> AbstractContextManager[Path]:
        """Start this run in `out`, or go on with it, as its only writer."""
        stage = _Answering(self.identity, notes="model_notes", folder=Path(out).expanduser())
        return writing_run(out, FORMAT, stage, details=self.details)

    def continues(self, folder: Path) -> bool:
        return not _Answering(self.identity, folder=folder).changes(read_run_file(folder, FORMAT))

    def raises_limit(self, folder: Path) -> bool:
        """Whether it allows longer replies than were asked for in a folder that it `continues`."""
        return bool(read_run_file(folder, FORMAT)["asked_under"] != self.identity[_DECODING])


def describe_options(options: QuestionOptions, tasks: Sequence[Task] = ()) -> Description:
    """How its tasks are asked, or only these `tasks` of them, whatever the data and the model."""
    tasks, templates = tasks or options.asked, load_templates(options.templates, options.asked)
    decoding = StoredDecoding.of(options).to_json()
    installed = versions("jinja2", "numpy", "pillow", "torch", "transformers")
    identity = {
        "tasks": [task.name for task in tasks],
        **options.part(QuestionOptions).identity(),
        _DECODING: decoding,
        "own_templates": own_templates(templates, options.asked),
    }
    details = {
        "dolab": installed.get("dolab"),
        "versions": installed,
        "decoding": decoding,
        "templates": templates,
        "task_specs": {task.name: task.to_json() for task in tasks},
    }
    return Description(identity, details)


def describe_files(sets: Sequence[QuestionSet]) -> dict[str, Any]:
    """The `files` and `cells` of run.json."""
    cells = [
        StoredCell(**cell._asdict(), seeded=each.seeded(cell), rows=len(each.queries[cell.task].positions))
        for each in sets
        for cell in each.cells()
    ]
    return {"files": [asdict(each.facts) for each in sets], "cells": [cell.model_dump() for cell in cells]}


def describe_questions(sets: Sequence[QuestionSet]) -> Description:
    """All that run.json says of a run on these question sets, apart from its model."""
    options, by_file = sets[0].options, {questions.facts.fingerprint: questions for questions in sets}
    tasks = [task for task in options.asked if any(task.name in questions.tasks for questions in sets)]
    identity: dict[str, Any] = {"fingerprints": sorted(by_file)}
    if any(questions.one_task_per_row and len(questions.tasks) > 1 for questions in sets):
        identity["one_task_for_each_row"] = True
    if any(questions.pairs.design.sampling == "unbiased" for questions in sets):
        identity["unbiased_rows"] = True
    if any(questions.pairs[0].confounded for questions in sets):
        identity["common_causes"] = True
    identity["task_digests"] = {
        task.name: {file: _task_digests(task, questions).model_dump() for file, questions in by_file.items()}
        for task in tasks
        if task.name not in BUILT_IN
    }
    return describe_options(options, tasks) | Description(identity, describe_files(sets))


def _task_digests(task: Task, questions: QuestionSet) -> TaskDigests:
    pairs, facts = questions.pairs, questions.facts
    for_reports = ("title", "description", "perception")
    declared = {key: value for key, value in task.to_json().items() if key not in for_reports}
    behaviour, asked = hashlib.sha256(_as_json(task, [declared, task.goal, task.template])), hashlib.sha256()
    for protocol in PROTOCOLS:
        first_rows = range(min(DIGESTED_ROWS, len(pairs)))
        for question, record in _posed(
            task, questions, first_rows, Framing(protocol, scene=questions.framing.scene)
        ):
            said: list[object] = [record, question.context, question.laws]
            if task.has_users_kind:
                said += [question.kind.instruction, question.kind.json_instruction, question.kind.schema()]
            if task.own_scores:
                rng = stream("digest", question.key)
                tried = [None, record["answer"], *(question.kind.guess(rng) for _ in range(SCORED_GUESSES))]
                said += [task.scores(record | {"parsed": given}, facts) for given in tried]
                said.append(task.scores(record, facts, CHANCE))
            behaviour.update(_as_json(task, said))
    posed = _posed(task, questions, questions.positions.tolist(), questions.framing)
    for number, (question, record) in enumerate(posed):
        pictures = question.pictures.values() if number < DIGESTED_PICTURES else ()
        asked.update(_as_json(task, [record, question.context, *(each.digest for each in pictures)]))
    return TaskDigests(behaviour=behaviour.hexdigest(), asked=asked.hexdigest())


def _posed(
    task: Task, questions: QuestionSet, positions: Iterable[int], framing: Framing
) -> Iterator[tuple[Question, Record]]:
    pairs, facts = questions.pairs, questions.facts
    cell = Cell(facts.fingerprint, task.name, framing.protocol, 0)
    for position in positions:
        pair = pairs[position]
        for question, answer in task.play(pairs, pair, framing):
            yield question, scorable_record(cell, question, answer, pair, facts)


def _as_json(task: Task, said: object) -> bytes:
    try:
        return json.dumps(said, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A question of the {task.name} task holds something that is not JSON ({error}). "
            "Give row.question() only text, finite numbers, dolab.Picture, lists and dictionaries."
        ) from error
