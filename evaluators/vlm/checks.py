"""Opening a run's files and trying its questions, so that bad input stops a run before anything is spent."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Iterator, Sequence

from ...core.errors import InputError
from ...core.files import StrPath
from ...scm import stream
from ..backends.baselines.registry import check_baseline
from ..parsing import confusions
from ..tasks.loading import BUILT_IN
from ..tasks.question import PROTOCOLS, Framing, Question
from ..tasks.records import Record
from ..tasks.task import CHANCE, Task
from .prompts import places_pictures
from .questions import Item, QuestionSet, scorable_record
from .rows import Cell
from .settings import Settings

Files = StrPath | Iterable[StrPath]
TRIED_ROWS = 16  # whose prompts are compared with each other
DIGESTED_ROWS = 200
SCORED_GUESSES = 8  # of each question, whose scores go into a task's digest
_log = logging.getLogger(__name__)


def open_question_sets(
    files: Files, settings: Settings, split: str = "query", *, person: bool = False
) -> list[QuestionSet]:
    """A checked question set for each file.

    A `person` remembers, and one task's question can be another's answer, as an after picture is a
    counterfactual's. So they get each row in one task only, in whichever files it is.
    """
    sets: dict[str, QuestionSet] = {}
    for file in [files] if isinstance(files, str | os.PathLike) else files:
        questions = QuestionSet(file, settings, split)
        pairs, path, facts = questions.pairs, questions.pairs.path, questions.facts
        if (twin := sets.setdefault(facts.fingerprint, questions)) is not questions:
            raise InputError(f"{twin.pairs.path} and {path} hold the same data. Give it once.")
        if skipped := len(pairs.positions(split)) - len(pairs.positions(split, clear=True)):
            _log.info(f"{path}: skipping {skipped:,} {split} rows that are marked as not clear.")
        for _, problem in confusions(facts.vocabulary(pairs[0].asked if facts.steps else facts.names)):
            _log.warning("Replies about %s may be misread. %s", path, problem)
    for questions in sets.values():
        if person and len(settings.asked) > 1:
            source = questions.pairs.scene, questions.pairs.seed
            alike = (other for other in sets.values() if (other.pairs.scene, other.pairs.seed) == source)
            questions.deal(sorted({name for other in alike for name in other.tasks}))
        for cell in questions.cells():
            _try_cell(questions, cell)
    if not sets:
        raise InputError("No data file was given. Give one that dolab generate wrote.")
    return list(sets.values())


def _try_cell(questions: QuestionSet, cell: Cell) -> None:
    positions = questions.queries[cell.task].positions
    if not len(positions):
        raise InputError(
            f"The {cell.task} task has no question about the rows of {questions.pairs.path}. "
            "Leave it out of `tasks`."
        )
    first = questions.items(positions[0], cell.task, cell.shots)[0]
    if questions.settings.scoring == "likelihood":
        questions.options(first)
    for name in first.task.baselines:
        check_baseline(name)
    rows = {*range(min(TRIED_ROWS, len(questions.pairs))), int(positions[0])}
    tried = [item for position in sorted(rows) for item in questions.items(position, cell.task)]
    _check_prompts(tried)
    if cell.task not in BUILT_IN and not first.task.multi_turn:
        _check_scoring(questions, tried)


def _check_scoring(questions: QuestionSet, items: Sequence[Item]) -> None:
    """Check that a user's task can read its own right answers, and that its metrics get scores."""
    task = items[0].task
    scored: set[str] = set()
    for item in items:
        reply = questions.write(item, item.answer)
        record = task.read(questions.record(item) | {"reply": reply, "status": "ok"}, questions.facts)
        if record["parsed"] != item.answer:
            raise InputError(
                f"In the {task.name} task, the right reply {reply!r} is read as {record['parsed']!r}. "
                "Word the possible answers so that they are easier to tell apart."
            )
        scored.update(record["scores"])
    for metric in task.metrics:
        if metric.of not in scored:
            problem = f"The {task.name} task gives no score {metric.of!r}, only {', '.join(sorted(scored))}"
            if not task.own_scores:
                raise InputError(f"{problem}. Give it a score function, or remove that metric.")
            _log.warning("%s, in its first rows. Check its score function.", problem)


def _check_prompts(items: Iterable[Item]) -> None:
    """Refuse templates that leave out what tells one question from another."""
    asked: dict[object, object] = {}
    for item in items:
        question, change = item.question, item.question.intervention
        if question.before and not places_pictures(item.wording.body + item.wording.direct):
            raise InputError(
                f"The templates place no picture in the {item.task.name} task, so different questions have "
                "the same prompt. Write {{ before }} in images.jinja, or use `images=False`."
            )
        # A variable with two labels can only be set to the other one, which a prompt need not spell out.
        stated = change and (change.variable.name, len(change.variable.labels) > 2 and change.new_label)
        setting = stated or question.supposition
        text = (item.wording.body, item.wording.direct)
        if asked.setdefault(text, (question.subject, setting)) != (question.subject, setting):
            names = [
                *question.kind.template_variables(),
                *question.context,
                *["target", "value"] * bool(change),
                *["supposition"] * bool(question.supposition),
            ]
            hint = f" Its variables are {', '.join('{{ ' + name + ' }}' for name in names)}." if names else ""
            raise InputError(
                f"In the {item.task.name} task, different questions have the same prompt. "
                f"Make its template say what is asked.{hint}"
            )


def task_digests(task: Task, questions: QuestionSet) -> dict[str, str]:
    """Hashes of what a task does with a file. They change with an edit that matters, wherever its code is.

    "behaviour" covers its declaration, and its questions, answers and scores on the file's first rows. It is
    the same under all settings, so runs can be compared by it. "asked" covers every question of this run.
    """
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
            if task.own_scores:
                rng = stream("digest", question.key)
                tried = [None, record["answer"], *(question.kind.guess(rng) for _ in range(SCORED_GUESSES))]
                said += [task.scores(record | {"parsed": given}, facts) for given in tried]
                said.append(task.scores(record, facts, CHANCE))
            behaviour.update(_as_json(task, said))
    for question, record in _posed(task, questions, questions.positions.tolist(), questions.framing):
        asked.update(_as_json(task, [record, question.context]))
    return {"behaviour": behaviour.hexdigest(), "asked": asked.hexdigest()}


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
            "Give row.question() only text, finite numbers, lists and dictionaries."
        ) from error
