"""A vote among examples, weighted by how like the query they are. Cross-validation decides what "like" is."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from .....datasets.store.layout import Array

DISCOUNTS = (1.0, 0.3, 0.1, 0.01, 0.0001)
"""What may be left of an example's vote when a fact differs from the query's. 1 ignores the fact."""
BANDWIDTHS = (math.inf, 0.2, 0.1, 0.05, 0.025, 0.012, 0.004)
"""Of the Gaussian kernel on the stated number, in shares of its range."""
MOST_HELD_OUT = 256  # contexts that judge a kernel
PASSES = 2
LEAST_GAIN = 1e-3  # in mean Brier score; a kernel must be this much better to replace a simpler one
_Item = TypeVar("_Item")


class Context(NamedTuple):
    facts: tuple[Hashable, ...] = ()
    number: float = math.nan
    """As a share of its range. NaN is near to every number."""


class Example(NamedTuple):
    context: Context
    outcome: Hashable
    asked: bool = True
    """False for one that may vote, but is not like a query and so judges no kernel."""


class Votes:
    """Kernel regression of outcomes on contexts, with the kernel of the best leave-one-out Brier score.

    `ways` says how many equally likely answers an outcome stands for, where that is more than one.
    """

    def __init__(self, examples: Iterable[Example], ways: Mapping[Hashable, int] | None = None) -> None:
        counted = Counter(examples)
        contexts = _numbered(example.context for example in counted)
        outcomes = _numbered(example.outcome for example in counted)
        self.outcomes, self._places = list(outcomes), outcomes
        self._ways = np.array([(ways or {}).get(outcome, 1) for outcome in outcomes], float)
        self._counts, asked = np.zeros((2, len(contexts), len(outcomes)))
        for example, count in counted.items():
            place = contexts[example.context], outcomes[example.outcome]
            self._counts[place] += count
            if example.asked:
                asked[place] += count
        self._codes = _numbered(fact for context in contexts for fact in context.facts)
        self._facts = np.array([[self._codes[fact] for fact in each.facts] for each in contexts], int)
        self._numbers = np.array([context.number for context in contexts])
        self._kernel = [1.0] * self._facts.shape[1] + [math.inf]
        self.merit = self._tune(asked)
        """The leave-one-out Brier score, summed over the examples and turned so that more is better."""

    def weights(self, context: Context) -> Array:
        """The votes for each of `outcomes`, shared among the answers that it stands for."""
        facts = np.array([self._codes.get(fact, -1) for fact in context.facts], int)
        near = np.where(self._facts != facts, self._kernel[:-1], 1.0).prod(axis=1)
        near *= _gaussian(self._numbers - context.number, self._kernel[-1])
        return np.asarray(near @ self._counts / self._ways)

    def score(self, context: Context, outcome: Hashable) -> float:
        """The Brier score of a new example, on the scale of `merit`."""
        weights = self.weights(context)
        shares = weights / (weights @ self._ways)
        right = shares[self._places[outcome]] if outcome in self._places else 0.0
        return float(2 * right - shares**2 @ self._ways)

    def _tune(self, asked: Array) -> float:
        """Improve the kernel one setting at a time."""
        held = np.flatnonzero(asked.any(axis=1))[:MOST_HELD_OUT]
        if not len(held):
            return 0.0
        gaps = self._numbers[held, None] - self._numbers
        last = len(self._kernel) - 1

        def factor(setting: int, value: float) -> Array:
            if setting == last:
                return _gaussian(gaps, value)
            return np.where(self._facts[held, setting, None] != self._facts[:, setting], value, 1.0)

        free = [fact for fact in range(last) if np.ptp(self._facts[:, fact])]
        if np.isfinite(gaps).any():
            free.append(last)
        best = -math.inf
        # Facts that matter only together are found by starting with all of them, and dropping the rest.
        for discount in (1.0, 0.1) if len(free) > 1 else (1.0,):
            kernel = [discount if fact in free else 1.0 for fact in range(last)] + [math.inf]
            near = reduce(np.multiply, (factor(each, kernel[each]) for each in free), np.ones(gaps.shape))
            score = self._brier(near, asked[held])
            for _ in range(PASSES):
                start = score
                for setting in reversed(free):
                    others = near / factor(setting, kernel[setting])
                    for value in BANDWIDTHS if setting == last else DISCOUNTS:
                        tried = others * factor(setting, value)
                        if (new := self._brier(tried, asked[held])) > score + LEAST_GAIN:
                            score, near, kernel[setting] = new, tried, value
                if score == start:
                    break
            if score > best + LEAST_GAIN:
                best, self._kernel = score, kernel
        return best * float(asked.sum())

    def _brier(self, near: Array, asked: Array) -> float:
        """The mean of 2 p(right answer) - sum(p²), with each example's own vote taken out."""
        votes = near @ self._counts
        row, outcome = np.nonzero(asked)
        own, ways = votes[row, outcome], self._ways[outcome]
        total = votes.sum(axis=1)[row] - 1 + 1e-5  # an example with no neighbour scores nothing
        squares = (votes**2 / self._ways).sum(axis=1)[row] - (2 * own - 1) / ways
        scores = 2 * (own - 1) / ways / total - squares / total**2
        return float(np.average(scores, weights=asked[row, outcome]))


def _numbered(items: Iterable[_Item]) -> dict[_Item, int]:
    return {item: number for number, item in enumerate(dict.fromkeys(items))}


def _gaussian(gaps: Array, bandwidth: float) -> Array:
    """Never zero, so that the furthest examples still break a tie."""
    return np.asarray(np.exp(-np.minimum(0.5 * np.nan_to_num(gaps / bandwidth) ** 2, 20.0)))
