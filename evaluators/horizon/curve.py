"""Fitting accuracy against log steps.

Accuracy above chance is taken to fall along a logistic curve in log steps, from a ceiling to 0:

    (accuracy - chance) / (1 - chance) = ceiling / (1 + (2 ceiling - 1) (steps / horizon) ** slope)

which is one half at the horizon, whatever the slope and the ceiling. The posterior of the three is worked out
on a grid. Unlike the maximum of the likelihood, it exists when every answer is right or every one is wrong.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ..runs.statistics import Difference, Floats

# The prior. Horizons are uniform in log steps, over the scale and a margin at each end.
MARGIN = 16  # times the scale's end
SPACING = 0.02  # of horizons, in log steps
SLOPES = np.geomspace(0.15, 12, 17)
USUAL_SLOPE, SLOPE_SPREAD = 1.5, 0.8  # of a log-normal. A constant risk at each step gives about 1.4
CEILINGS = {1.0: 0.4, 0.95: 0.2, 0.9: 0.15, 0.8: 0.12, 0.7: 0.08, 0.6: 0.05}


StepRange = Sequence[int]
"""The fewest and the most steps that a question can have."""


@dataclass(frozen=True)
class Point:
    """A model's answers at one number of steps."""

    steps: int
    n: int
    right: int
    chance: float


@dataclass(frozen=True)
class Curve:
    slope: float
    ceiling: float


def above_chance(steps: ArrayLike, horizon: ArrayLike, slope: ArrayLike, ceiling: ArrayLike) -> Floats:
    """The curve: 1 is always right, and 0 is guessing."""
    odds = np.power(np.divide(steps, horizon), slope)
    return np.asarray(np.divide(ceiling, 1 + (np.multiply(2, ceiling) - 1) * odds))


def _curves(lowest: int, highest: int) -> tuple[Floats, ...]:
    """The grid's horizons, slopes and ceilings, each along an axis of its own."""
    log_horizons = np.arange(math.log(lowest / MARGIN), math.log(highest * MARGIN), SPACING)
    return np.ix_(np.exp(log_horizons), SLOPES, np.array(list(CEILINGS)))


@lru_cache(maxsize=32)
def _log_likelihoods(steps: int, chance: float, lowest: int, highest: int) -> tuple[Floats, Floats]:
    """Of a right answer and of a wrong one, under each curve of the grid."""
    accuracy = chance + (1 - chance) * above_chance(steps, *_curves(lowest, highest))
    accuracy = np.clip(accuracy, 1e-9, 1 - 1e-9)
    return np.log(accuracy), np.log1p(-accuracy)


class Posterior:
    """What some answers say about the curve."""

    def __init__(self, points: Sequence[Point], scale: StepRange) -> None:
        horizons, self._slopes, self._ceilings = _curves(*scale)
        self.log_horizons = np.log(horizons.ravel())
        log_weights = np.zeros(horizons.shape) + np.log(list(CEILINGS.values()))
        log_weights = log_weights - 0.5 * (np.log(self._slopes / USUAL_SLOPE) / SLOPE_SPREAD) ** 2
        for point in points:
            right, wrong = _log_likelihoods(point.steps, point.chance, *scale)
            log_weights += point.right * right + (point.n - point.right) * wrong
        self._weights = np.exp(log_weights - log_weights.max())
        self._weights /= self._weights.sum()
        self.density: Floats = self._weights.sum(axis=(1, 2))
        """The probability of each of `log_horizons`."""

    def quantiles(self, shares: ArrayLike, spread: float = 0.0) -> Floats:
        """Quantiles of the horizon, after normal noise of deviation `spread` is added to its logarithm."""
        density = self.density
        if spread:
            from scipy.ndimage import gaussian_filter1d  # slow to import, and not needed to read a run

            density = gaussian_filter1d(density, spread / SPACING)
        cumulative = np.cumsum(density) - density / 2
        return np.asarray(np.exp(np.interp(np.asarray(shares), cumulative, self.log_horizons)))

    def curve(self) -> Curve:
        """The mean slope, on a log scale, and the mean ceiling."""
        log_slope = np.sum(self._weights * np.log(self._slopes))
        return Curve(math.exp(log_slope), float(np.sum(self._weights * self._ceilings)))

    def ratio(self, other: "Posterior") -> Difference:
        """The other horizon over this one, if the two are independent."""
        density = np.convolve(other.density, self.density[::-1])
        log_ratios = other.log_horizons[0] - self.log_horizons[-1] + SPACING * np.arange(len(density))
        cumulative = np.cumsum(density) - density / 2
        low, value, high = np.exp(np.interp([0.025, 0.5, 0.975], cumulative, log_ratios)).tolist()
        lower = float(np.interp(0.0, log_ratios, cumulative))
        return {"value": value, "ci": [low, high], "p": max(0.0, 2 * min(lower, 1 - lower))}
