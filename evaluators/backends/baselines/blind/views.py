"""Ways of lining up questions, so that the answer to one can be carried over to another."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from .....scm import VariableSpec
from ....tasks.question import Question
from .votes import Context

NUMBER_STEPS = 256  # a number is rounded to this many steps of its range, which bounds the contexts
Order = Literal["name", "option", "evidence", "symmetric"]
Outcome = tuple[Any, ...]
"""By the kind of answer: the edges as pairs of slots; the target's slot; each slot's label."""


@dataclass(frozen=True)
class View:
    """Puts a question's variables in slots, and says its answer by slot.

    The symmetric order takes all variables but the target to be alike.
    """

    order: Order
    variables_alike: bool
    """Whether any variable may take any place in a row's graph."""

    def slots(self, question: Question) -> list[str]:
        names = [variable.name for variable in question.variables]
        if self.order == "option":
            return list(question.options)
        if self.order == "evidence":
            return sorted(names, key=evidence_ranks(question).__getitem__)
        if self.order == "symmetric":
            return sorted(names, key=lambda name: _kind(question, name))
        return names

    def group(self, question: Question) -> Hashable:
        """Only questions of one group vote on each other."""
        slots, change = self.slots(question), question.intervention
        if change is None:
            if self.order == "name" and question.options:
                return tuple(slots)
            return len(question.variables), len(question.options)
        if self.order == "symmetric":
            return change.new_label, tuple(_kind(question, name) for name in slots)
        return change.new_label, len(slots), slots.index(change.variable.name)

    def context(self, question: Question) -> Context:
        """All else that the prompt says."""
        slots, change = self.slots(question), question.intervention
        facts: list[Hashable] = []
        if self.order != "symmetric":
            if self.variables_alike or self.order == "option":
                facts += slots
            if self.order != "option":
                facts += question.options
            if self.order != "evidence":
                facts += [name for name, _ in question.evidence]
        if change is None or change.value is None:
            return Context(tuple(facts))
        return Context(tuple(facts), share_of_range(change.variable, change.value))

    def outcome(self, question: Question, answer: Any) -> Outcome:
        """An answer by slot. For structure, `answer` is all of the row's edges."""
        slots = self.slots(question)
        if question.edge:
            return tuple(sorted((slots.index(cause), slots.index(effect)) for cause, effect in answer))
        if question.intervention is None:
            return (slots.index(answer),)
        if self.order == "symmetric":
            return tuple(
                label for _, label in sorted((_kind(question, name), answer[name]) for name in slots)
            )
        return tuple(answer[name] for name in slots)

    def ways(self, question: Question, outcome: Outcome) -> int:
        """How many answers have this outcome."""
        if self.order != "symmetric":
            return 1
        kinds = [_kind(question, name) for name in self.slots(question)]
        return _arrangements(kinds) // _arrangements(list(zip(kinds, outcome, strict=True)))


def share_of_range(variable: VariableSpec, value: float) -> float:
    return round((value - variable.range[0]) / variable.span * NUMBER_STEPS) / NUMBER_STEPS


def evidence_ranks(question: Question) -> dict[str, int]:
    return {name: rank for rank, (name, _) in enumerate(question.evidence)}


def _kind(question: Question, name: str) -> tuple[bool, tuple[str, ...]]:
    """What tells a variable from the others once names are set aside."""
    is_target = question.intervention is not None and name == question.intervention.variable.name
    labels = next(tuple(each.labels) for each in question.variables if each.name == name)
    return not is_target, labels


def _arrangements(items: Sequence[Hashable]) -> int:
    """The permutations that leave these items as they are."""
    return math.prod(map(math.factorial, Counter(items).values()))
