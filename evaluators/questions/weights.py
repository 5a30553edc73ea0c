"""What a right reply to each exported question is worth, so that a shortcut earns no more than a guess.

A shortcut is one constant answer, or copying the state before with only the target changed. Where one is
right more often than a guess, the questions that it gets right share the worth of a guess's right answers.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from statistics import median_low

from ...datasets.store.pairs import Pair
from ..tasks.question import Question
from ..tasks.records import Answer
from ..tasks.task import Task
from ..vlm.questions import Item, QuestionSet

NOISE = 4  # standard deviations that a test statistic may be above its mean


def weigher(questions: QuestionSet, task: Task) -> Callable[[Item], float]:
    """A function that gives the worth of one of the task's questions, from 0 to 1."""
    counts, copies, guessed, two_answers = Counter[tuple[str, ...]](), 0, 0.0, True
    for position in questions.queries[task.name].positions:
        pair = questions.pairs[int(position)]
        for question, answer in task.questions(questions.pairs, pair, questions.framing):
            counts[_labels(answer)] += 1
            copies += _is_copy(pair, question, answer)
            guessed += 1 / question.kind.count()
            two_answers = two_answers and question.kind.count() == 2
    fair = min(median_low(counts.values()), max(guessed, 1))
    # Pearson's test of equally likely answers, so that a fair file's chance repeats keep their full worth.
    chi_square = sum(count**2 for count in counts.values()) / guessed - counts.total()
    freedom = counts.total() / guessed - 1
    biased = two_answers or chi_square > freedom + NOISE * math.sqrt(2 * freedom)

    def weight(item: Item) -> float:
        as_constant = fair / counts[_labels(item.answer)] if biased else 1.0
        as_copy = guessed / copies if _is_copy(item.pair, item.question, item.answer) else 1.0
        return min(1.0, as_constant, as_copy)

    return weight


def _labels(answer: Answer) -> tuple[str, ...]:
    """The answer without its names, which a reply can take from the prompt."""
    return tuple(answer.values()) if isinstance(answer, Mapping) else (answer,)


def _is_copy(pair: Pair, question: Question, answer: Answer) -> bool:
    """A scene with steps is left out, since it makes the drawn outcome no likelier than any other."""
    if not (question.asks_counterfactual and pair.steps is None and isinstance(answer, Mapping)):
        return False
    return all(label == pair.before.labels[name] for name, label in answer.items() if name != pair.target)
