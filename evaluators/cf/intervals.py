"""95% intervals where scores come in clusters, such as the groups that share a law."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import product
from statistics import fmean

import numpy as np

from ..runs.statistics import Estimate, Floats, estimate

_STEP = 1e-7  # of a numerical derivative

Rows = Sequence[Sequence[float]]


def mean_estimate(
    scores: Sequence[float], clusters: Sequence[Hashable], low: float = 0.0, high: float = 1.0
) -> Estimate:
    """`estimate`, with the mean of each cluster as one observation.

    Clusters weigh by their sizes, so unequal ones are worth fewer: Kish's effective sample size.
    """
    members, weights = defaultdict(list), defaultdict[float, float](float)
    for cluster, score in zip(clusters, scores, strict=True):
        members[cluster].append(score)
    squares = sum(len(own) ** 2 for own in members.values())
    for mean, size in sorted((fmean(own), len(own)) for own in members.values()):
        weights[mean] += size * len(scores) / squares
    found = estimate(weights, min([low, *weights]), max([high, *weights]))
    return {"value": fmean(scores) if scores else None, "ci": found["ci"]}


def derived_estimate(
    statistic: Callable[..., Floats],
    rows: Rows,
    clusters: Sequence[Hashable],
    limits: tuple[float, float],
    extremes: Rows = (),
) -> Estimate:
    """A smooth function of the columns' means, by the delta method. It is None where it is not finite.

    Each row scores what the function's tangent gives for it, and those scores get a mean's interval.

    Args:
        statistic: Takes the mean of each column. It gets arrays.
        rows: The observations.
        clusters: A label for each row.
        limits: The statistic's least and greatest values.
        extremes: The means of clusters to imagine at its ends. By default, each column is 0 or 1.
    """
    if not rows:
        return {"value": None, "ci": None}
    means = np.array([fmean(column) for column in zip(*rows, strict=True)])
    points = np.array([means, *rows, *(extremes or product((0, 1), repeat=len(means)))])
    with np.errstate(divide="ignore", invalid="ignore"):
        value, *nudged = statistic(*(means + _STEP * (points - means)).T).tolist()
    if not math.isfinite(value):
        return {"value": None, "ci": None}
    scores = [value + (each - value) / _STEP for each in nudged]
    observed, imagined = scores[: len(rows)], scores[len(rows) :]
    low, high = mean_estimate(observed, clusters, min(imagined), max(imagined))["ci"] or limits
    return {"value": value, "ci": [min(value, max(low, limits[0])), max(value, min(high, limits[1]))]}
