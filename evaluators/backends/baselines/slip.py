"""A baseline whose causal horizon is known, for checking the estimate and for reading a model's."""

import math
from dataclasses import dataclass
from typing import Self

from ....core.errors import InputError
from ....scm import stream
from ...tasks.answers import AnswerKind
from ...tasks.records import Answer


@dataclass(frozen=True)
class Slip:
    """Follows the chain of changes and, at each step with chance `risk`, gives up and guesses."""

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
