"""Opening a run's files and trying its questions, so that bad input stops a run before anything is spent."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from ...core.errors import InputError
from ...core.files import StrPath
from ..backends.baselines.registry import check_baseline, is_sampled
from ..backends.loading import baseline_of, is_person
from ..parsing import confusions
from ..tasks.loading import BUILT_IN
from ..tasks.task import is_right
from .options import QuestionOptions
from .prompts import placed_pictures
from .questions import Item, QuestionSet
from .rows import Cell

TRIED_ROWS = 16  # whose prompts are compared with each other
_log = logging.getLogger(__name__)


@contextmanager
def checked_questions(
    files: Iterable[StrPath], options: QuestionOptions, split: str = "query", *, model: object = None
) -> Iterator[list[QuestionSet]]:
    """A checked question set for each file, as this `model` is to get it, open within a `with` block.

    A person remembers, and one task's question can be another's answer, as an after picture is a
    counterfactual's. So they get each row in one task only, in whichever files it is.
    """
    with ExitStack() as stack:
        sets: dict[str, QuestionSet] = {}
        for file in files:
            questions = QuestionSet(file, options, split)
            questions.sampled = is_sampled(baseline_of(model) or "")
            if questions.pairs is not file:
                stack.callback(questions.pairs.close)
            if (twin := sets.setdefault(questions.facts.fingerprint, questions)) is not questions:
                raise InputError(
                    f"{twin.pairs.path} and {questions.pairs.path} hold the same data. Give it once."
                )
            _warn_about_file(questions)
        for questions in sets.values():
            if is_person(model) and len(options.asked) > 1:
                source = questions.pairs.scene, questions.pairs.seed
                alike = (other for other in sets.values() if (other.pairs.scene, other.pairs.seed) == source)
                questions.share_rows(sorted({name for other in alike for name in other.tasks}))
            for cell in questions.cells():
                _try_cell(questions, cell)
        yield list(sets.values())


def _warn_about_file(questions: QuestionSet) -> None:
    pairs, split = questions.pairs, questions.split
    if skipped := len(pairs.positions(split)) - len(pairs.legible_positions(split)):
        _log.info(f"{pairs.path}: skipping {skipped:,} {split} rows that are too near a label boundary.")
    for name, asked in questions.queries.items() if pairs.design.sampling == "unbiased" else ():
        if (count := len(asked.positions)) < len(questions.positions):
            _log.warning(
                f"In {pairs.path}, the {name} task asks about {count:,} of {len(questions.positions):,} rows."
            )
    names = pairs[0].asked if pairs.own_questions else questions.facts.names
    for _, problem in confusions(questions.facts.vocabulary(names)):
        _log.warning("Replies about %s may be misread. %s", pairs.path, problem)


def _try_cell(questions: QuestionSet, cell: Cell) -> None:
    positions = questions.queries[cell.task].positions
    if not len(positions):
        raise InputError(
            f"The {cell.task} task has no question about the rows of {questions.pairs.path}. "
            + f"{questions.tasks[cell.task].description} Leave it out of `tasks`.".lstrip()
        )
    first = questions.items(positions[0], cell.task, cell.shots)[0]
    if questions.options.scoring == "likelihood":
        questions.possible_replies(first)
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
        if not is_right(record):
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
        if question.before and not placed_pictures(item.wording.body + item.wording.direct):
            raise InputError(
                f"The templates place no picture in the {item.task.name} task, so different questions have "
                "the same prompt. Write {{ before }} in images.jinja, or use `images=False`."
            )
        # A variable with two labels can only be set to the other one, which a prompt need not spell out.
        stated = change and (change.variable.name, len(change.variable.labels) > 2 and change.new_label)
        setting = stated or question.supposition
        text = (item.wording.body, item.wording.direct, *(each.digest for each in question.pictures.values()))
        if asked.setdefault(text, (question.subject, setting)) != (question.subject, setting):
            names = [*question.kind.template_variables(), *question.context]
            if change:
                names += ["target", "value"]
            if question.supposition:
                names.append("supposition")
            hint = f" Its variables are {', '.join('{{ ' + name + ' }}' for name in names)}." if names else ""
            raise InputError(
                f"In the {item.task.name} task, different questions have the same prompt. "
                f"Make its template say what is asked.{hint}"
            )
