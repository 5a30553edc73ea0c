"""The blind answer to a question of any task: a vote among the support questions that are like it."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from .....scm import stream
from ....tasks.answers import MOST_ANSWERS, as_json, stand_in
from ....tasks.question import Question
from ....tasks.records import Answer
from .views import share_of_range
from .votes import Context, Example, Votes


class GenericVotes:
    """Questions with the same subject and the same possible answers vote on each other.

    Labels are lined up by their place, so questions about different variables learn from each other too.
    """

    def __init__(self, solved: Iterable[tuple[Question, Answer]]) -> None:
        examples: dict[Hashable, list[Example]] = defaultdict(list)
        earlier: dict[Hashable, list[Answer]] = defaultdict(list)
        for question, answer in solved:
            group = _group(question)
            # The votes take memory for each different answer, and unlisted ones may all differ.
            if question.kind.count() or len(examples[group]) < MOST_ANSWERS:
                outcome = _outcome(question, stand_in(question.kind, answer, earlier[group]))
                examples[group].append(Example(_context(question), outcome))
        self._votes = {group: Votes(found) for group, found in examples.items()}

    def answer(self, question: Question) -> Answer:
        """The likeliest answer or, if no support question is like this one, the first or a guess."""
        if (votes := self._votes.get(_group(question))) is None:
            return next(iter(question.kind.answers()), question.kind.guess(stream(question.key)))
        best = json.loads(str(votes.outcomes[int(votes.weights(_context(question)).argmax())]))
        return dict(zip(question.labels, best, strict=True)) if question.labels else best


def _outcome(question: Question, answer: Answer) -> str:
    by_place = question.labels and isinstance(answer, Mapping) and [answer[name] for name in question.labels]
    return as_json(by_place or answer)


def _group(question: Question) -> Hashable:
    labels = tuple(map(tuple, question.labels.values()))
    allowed = frozenset(question.options) or labels or as_json(question.kind.schema())
    words = len(question.supposition.split())
    return question.subject, allowed, tuple(question.context), tuple(question.factual or ()), words


def _context(question: Question) -> Context:
    """All else that the prompt may say."""
    change = question.intervention
    facts = (
        change and change.variable.name,
        change and change.new_label,
        *question.supposition.split(),
        *question.labels,
        *(question.factual or {}).values(),
        *map(repr, question.context.values()),
    )
    if change is None or change.value is None:
        return Context(facts)
    return Context(facts, share_of_range(change.variable, change.value))
