"""Baselines that follow a fixed rule."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ....core.errors import InputError
from ....datasets.store.layout import ABSENT
from ....datasets.store.pairs import PairsFile
from ....scm import stream
from ...tasks.answers import AnswerKind, Probability
from ...tasks.question import Framing, Question
from ...tasks.records import Answer
from ...tasks.task import Task


@dataclass
class _Simple:
    pairs: PairsFile
    framing: Framing


class AlwaysNo(_Simple):
    def answer(self, task: Task, question: Question) -> Answer | None:
        return "no" if question.kind.allows("no") else None


class AlwaysYes(_Simple):
    def answer(self, task: Task, question: Question) -> Answer | None:
        return "yes" if question.kind.allows("yes") else None


class Random(_Simple):
    """Every answer is as likely as every other."""

    def answer(self, task: Task, question: Question) -> Answer:
        return question.kind.guess(stream("guess", question.key, task.name, question.subject))


class Seeing(_Simple):
    """Answers every rung of a ladder as if it were this one. It declines other tasks."""

    rung = "seeing"

    def answer(self, task: Task, question: Question) -> Answer | None:
        return question.kind.rivals.get(self.rung) if isinstance(question.kind, Probability) else None


class Doing(Seeing):
    rung = "doing"


class Copy(_Simple):
    """Sets the target and changes nothing else. It declines all but counterfactual questions.

    A strict prompt states no factual labels, so there it copies each variable's commonest support label.
    In a row that words its own question it gives the outcome that is drawn.
    """

    def answer(self, task: Task, question: Question) -> Answer | None:
        if not question.asks_counterfactual:
            return None
        if question.intervention is None:
            return question.factual
        state = {**self._commonest, **(question.factual or {})}
        state[question.intervention.variable.name] = question.intervention.new_label
        return {name: state[name] for name in question.labels}

    @cached_property
    def _commonest(self) -> dict[str, str]:
        columns = self.pairs.read("before/labels")[self.pairs.positions("support")].T
        return {
            variable.name: variable.labels[int(np.bincount(column[column != ABSENT], minlength=1).argmax())]
            for variable, column in zip(self.pairs.variables, columns, strict=True)
            if variable.labels
        }


@dataclass(frozen=True)
class Slip:
    """Follows the chain of changes and, at each step with chance `risk`, gives up and guesses.

    Its causal horizon is known, so it checks the estimate.
    """

    risk: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """The baseline that `slip:TEXT` names."""
        try:
            risk = float(text)
        except ValueError:
            risk = math.nan
        if not 0 <= risk <= 1:
            raise InputError(
                f"baseline:slip needs its chance of a slip at each step, from 0 to 1, and not {text!r}. "
                "Write it as in baseline:slip:0.05."
            )
        return cls(risk)

    def answer(self, kind: AnswerKind, truth: Answer, steps: int, key: str) -> Answer:
        """Its answer to the question that `key` names, whose chain has so many steps."""
        rng = stream("slip", key, steps)
        return kind.guess(rng) if any(rng.random() < self.risk for _ in range(steps)) else truth
