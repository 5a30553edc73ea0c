"""The blind answer to a question of any task: a vote among the support questions that are like it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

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
        for question, answer in solved:
            outcome = (
                tuple(answer[name] for name in question.labels) if isinstance(answer, Mapping) else answer
            )
            examples[_group(question)].append(Example(_context(question), outcome))
        self._votes = {group: Votes(found) for group, found in examples.items()}

    def answer(self, question: Question) -> Answer:
        """The likeliest answer or, if no support question is like this one, the first."""
        if (votes := self._votes.get(_group(question))) is None:
            return next(iter(question.kind.answers()))
        best = votes.outcomes[int(votes.weights(_context(question)).argmax())]
        return dict(zip(question.labels, best, strict=True)) if isinstance(best, tuple) else str(best)


def _group(question: Question) -> Hashable:
    allowed = frozenset(question.options), tuple(map(tuple, question.labels.values()))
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
