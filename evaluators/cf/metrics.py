"""CF-World's five metrics, from the scores of single questions, wherever those come from."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import fsum
from statistics import fmean
from typing import Any

import numpy as np

from ...datasets.suites.groups import LEVELS, WEIGHTS
from ..runs.statistics import RESAMPLES, Estimate, Floats, estimate
from .scores import CountedEstimate, GatedPart, GroupScores, Part

METRICS = (*LEVELS, "PRR", "RRR")
GATE = 0.5
ROUNDING = 1e-9  # a weighted mean that is 0.5 on paper can fall this far short of it in floating point
_DRAWS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Mark:
    """The score that one image got for one question."""

    dimension: str
    weight: float
    score: float


Images = Sequence[Sequence[Mark]]
"""The marks of each image of one prompt."""


@dataclass(frozen=True)
class ScoredGroup:
    key: str
    discipline: str
    levels: Mapping[str, Images]
    law: str = ""
    """Groups that share a law are resampled together."""

    @property
    def passes_gate(self) -> bool:
        return passes(prompt_score(self.levels["L1"]))

    def scores(self, dimension: str | None = None) -> list[float] | None:
        """L1, L2 and L3 after the gate. For one dimension, None if a level has no question of that kind."""
        kept = LEVELS if self.passes_gate else LEVELS[:1]
        levels = [_only(self.levels.get(level, ()), dimension) for level in LEVELS]
        # A table may leave out the later levels of a group that the gate has zeroed anyway.
        if any(not images and level in self.levels for level, images in zip(LEVELS, levels, strict=True)):
            return None
        return [
            prompt_score(images) if level in kept else 0.0
            for level, images in zip(LEVELS, levels, strict=True)
        ]


def passes(score: float) -> bool:
    return score >= GATE - ROUNDING


def image_score(marks: Sequence[Mark]) -> float:
    return fsum(mark.weight * mark.score for mark in marks) / fsum(mark.weight for mark in marks)


def prompt_score(images: Images) -> float:
    return fmean(map(image_score, images))


def _only(images: Images, dimension: str | None) -> Images:
    chosen = ([m for m in marks if m.weight and dimension in (None, m.dimension)] for marks in images)
    return [marks for marks in chosen if marks]


def bootstrapped(
    rows: Sequence[Sequence[float]],
    names: Sequence[str],
    derive: Callable[..., Sequence[Floats]] | None = None,
    clusters: Sequence[str] = (),
) -> dict[str, Estimate]:
    """The means of the columns, or what `derive` makes of them, with percentile intervals over the rows.

    Rows that share a label in `clusters` are resampled together. A row whose label is "" stands alone.
    A value that is not finite is null, and resamples that give one are left out of its interval.
    """
    estimates: dict[str, Estimate] = {name: {"value": None, "ci": None} for name in names}
    if not rows:
        return estimates
    # Sorted, so that the order in which rows arrive changes neither a sum nor a resample.
    table = np.array(sorted(_cluster_sums(rows, clusters)), dtype=float).T
    count, rng = table.shape[1], np.random.default_rng(0)
    step = max(1, _DRAWS_AT_ONCE // count)
    blocks = [table.sum(axis=1, keepdims=True)]
    for start in range(0, RESAMPLES, step):
        drawn = rng.integers(count, size=(min(step, RESAMPLES - start), count))
        blocks.append(np.array([column[drawn].sum(axis=1) for column in table]))
    *sums, sizes = np.hstack(blocks)
    means = [each / sizes for each in sums]
    with np.errstate(divide="ignore", invalid="ignore"):
        series = derive(*means) if derive else means
    for name, values in zip(names, series, strict=True):
        if np.isfinite(values[0]):
            low, high = np.quantile(values[np.isfinite(values)], [0.025, 0.975])
            estimates[name] = {"value": float(values[0]), "ci": [float(low), float(high)]}
    return estimates


def _cluster_sums(rows: Sequence[Sequence[float]], clusters: Sequence[str]) -> list[list[float]]:
    """For each cluster, the sum of each column and then its number of rows."""
    members = defaultdict(list)
    for number, (label, row) in enumerate(zip(clusters or [""] * len(rows), rows, strict=True)):
        members[label or number].append(row)
    return [[*map(fsum, zip(*found, strict=True)), len(found)] for found in members.values()]


def clustered_estimate(scores: Sequence[float], clusters: Sequence[str]) -> Estimate:
    """`estimate`, with the scores counted as only as many independent ones as their clusters are worth.

    This is Korn and Graubard's effective sample size, kept between the numbers of clusters and of scores.
    """
    sums = _cluster_sums([[score] for score in scores], clusters)
    rows, count = len(scores), len(sums)
    if count == rows:
        return estimate(scores)
    mean = fmean(scores)
    between = fsum((total - mean * size) ** 2 for total, size in sums)
    variance_of_mean = between / rows**2 * count / max(1, count - 1)
    # Scores that are all alike say nothing of how far those of one cluster hang together.
    worth = np.var(scores) / max(variance_of_mean, ROUNDING)
    share = min(rows, max(count, float(worth))) / rows
    counts: dict[float, Any] = {float(score): times * share for score, times in Counter(scores).items()}
    return estimate(counts)


def counted_estimate(found: Estimate, n: int) -> CountedEstimate:
    return {"value": found["value"], "ci": found["ci"], "n": n}


def with_ratios(l1: Floats, l2: Floats, l3: Floats) -> list[Floats]:
    """The five `METRICS`, from the means of the gated levels."""
    return [l1, l2, l3, l2 / np.sqrt(l1), l3 / np.sqrt(l2)]


def five_metrics(groups: Iterable[ScoredGroup], dimension: str | None = None) -> Part:
    scored = [(scores, group.law) for group in groups if (scores := group.scores(dimension))]
    rows, clusters = [row for row, _ in scored], [cluster for _, cluster in scored]
    return Part(metrics=bootstrapped(rows, METRICS, with_ratios, clusters), n=len(rows))


def count_laws(groups: Sequence[ScoredGroup]) -> int | None:
    """How many laws the intervals resample, or None where they resample groups."""
    return len({group.law or group.key for group in groups}) if any(group.law for group in groups) else None


def _pooled(groups: Sequence[ScoredGroup]) -> GatedPart:
    clusters = [group.law for group in groups]
    gated = [[float(not group.passes_gate)] for group in groups]
    share = counted_estimate(bootstrapped(gated, ["gated"], clusters=clusters)["gated"], gated.count([1.0]))
    # Without every group's later levels, an ungated mean would leave out just the groups that it is about.
    judged = groups if all(len(group.levels) == len(LEVELS) for group in groups) else []
    ungated = [[prompt_score(group.levels[level]) for level in LEVELS] for group in judged]
    means = bootstrapped(ungated, LEVELS, clusters=clusters)
    return GatedPart(**vars(five_metrics(groups)), laws=count_laws(groups), gated=share, ungated=means)


def summarize_groups(groups: Sequence[ScoredGroup]) -> GroupScores:
    """The five metrics over all groups, then by discipline and by dimension."""
    disciplines = defaultdict(list)
    for group in groups:
        if group.discipline:
            disciplines[group.discipline].append(group)
    found = {m.dimension for g in groups for images in g.levels.values() for marks in images for m in marks}
    dimensions = [name for name in WEIGHTS if name in found] + sorted(found - WEIGHTS.keys())
    by_dimension = {name: five_metrics(groups, name) for name in dimensions}
    return GroupScores(
        **vars(_pooled(groups)),
        by_discipline={name: _pooled(disciplines[name]) for name in sorted(disciplines)},
        by_dimension={name: part for name, part in by_dimension.items() if part.n},
    )
