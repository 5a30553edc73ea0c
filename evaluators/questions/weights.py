"""What each exported question is worth, so that a shortcut earns no more than a guess.

A shortcut is one constant answer, or copying the state before with only the target changed. Where one is
right more often than a guess, the questions that it gets right share the worth of a guess's right answers.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import median_low
from typing import Any

from ...datasets.store.row import Pair
from ...scm import stream
from ..tasks.answers import AnswerKind, as_json, stand_in, wholly_right
from ..tasks.question import Question
from ..tasks.records import Answer
from ..tasks.task import Task
from ..vlm.questions import QuestionSet

NOISE = 4  # standard deviations that a test statistic may be above its mean

Weights = dict[int, dict[tuple[str, ...] | None, float]]
"""From 0 to 1, by a row's position and a question's subject."""


def weigh(questions: QuestionSet, task: Task) -> Weights:
    """The worth of each of the task's questions. Those whose subject has its own metric are weighed apart."""
    groups, apart = defaultdict(list), {(metric.name,) for metric in task.metrics}
    for position in questions.queries[task.name].positions.tolist():
        pair = questions.pairs[position]
        for question, answer in task.questions(questions.pairs, pair, questions.framing):
            posed = position, question.subject, question.kind, answer, _is_copy(pair, question, answer)
            groups[question.subject if question.subject in apart else None].append(posed)
    weights: Weights = {}
    for group in groups.values():
        _weigh_together(group, weights)
    return weights


def _weigh_together(group: Iterable[tuple[int, Any, AnswerKind, Answer, bool]], weights: Weights) -> None:
    asked, earlier, guessed, two_answers = [], list[Answer](), 0.0, True
    for position, subject, kind, answer, copied in group:
        asked.append((position, subject, _without_names(stand_in(kind, answer, earlier)), copied))
        guessed += wholly_right(kind.chance(answer))
        two_answers = two_answers and kind.count() == 2
    counts, copies = Counter(constant for *_, constant, _ in asked), sum(copied for *_, copied in asked)
    fair = min(median_low(counts.values()), max(guessed, 1))
    biased = two_answers or _is_uneven(counts, guessed)
    for position, subject, constant, copied in asked:
        as_constant = fair / counts[constant] if biased else 1.0
        as_copy = guessed / copies if copied else 1.0
        weights.setdefault(position, {})[subject] = min(1.0, as_constant, as_copy)


def thinned(weights: Weights, *key: object) -> Weights:
    """Each question with a probability equal to its weight, and then at full worth.

    A trainer that scales the rewards within each question's group would cancel the weights themselves.
    """
    kept: Weights = {}
    for position, row in weights.items():
        for subject, weight in row.items():
            if stream("thinning", *key, position, subject).random() < weight:
                kept.setdefault(position, {})[subject] = 1.0
    return kept


def _is_uneven(counts: Counter[str], guessed: float) -> bool:
    """Pearson's test of equally likely answers, so that a fair file's chance repeats keep their worth."""
    if not guessed:
        return True
    chi_square = sum(count**2 for count in counts.values()) / guessed - counts.total()
    freedom = max(counts.total() / guessed - 1, 0)
    return chi_square > freedom + NOISE * math.sqrt(2 * freedom)


def _without_names(answer: Answer) -> str:
    """A reply can take the names from the prompt."""
    return as_json(list(answer.values()) if isinstance(answer, Mapping) else answer)


def _is_copy(pair: Pair, question: Question, answer: Answer) -> bool:
    """A row that words its own question never is, since its drawn outcome is no likelier than any other."""
    if not (question.asks_counterfactual and pair.readable and isinstance(answer, Mapping)):
        return False
    return all(label == pair.before.labels[name] for name, label in answer.items() if name != pair.target)
