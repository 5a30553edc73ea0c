"""CF-World's five metrics, from the scores of single questions, wherever those come from."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum, inf
from statistics import fmean

import numpy as np

from ...datasets.suites.groups import LEVELS, WEIGHTS
from ..report.blocks import grouped
from ..runs.statistics import Estimate, Floats
from .intervals import Rows, derived_estimate, mean_estimate
from .scores import CountedEstimate, GatedPart, GroupScores, Part

METRICS: dict[str, Callable[..., Floats]] = {
    "L1": lambda l1, l2, l3: l1,
    "L2": lambda l1, l2, l3: l2,
    "L3": lambda l1, l2, l3: l3,
    "PRR": lambda l1, l2, l3: l2 / np.sqrt(l1),
    "RRR": lambda l1, l2, l3: l3 / np.sqrt(l2),
}
"""Each of the means of the gated levels."""
GATE = 0.5
ROUNDING = 1e-9  # a weighted mean that is 0.5 on paper can fall this far short of it in floating point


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

    @property
    def cluster(self) -> str:
        """Groups that share a law are one observation."""
        return self.law or self.key

    @cached_property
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


def metric_estimate(name: str, rows: Rows, clusters: Sequence[Hashable]) -> Estimate:
    """One of the `METRICS`, of groups that each have a row of their three levels."""
    if name in LEVELS:
        return mean_estimate([row[LEVELS.index(name)] for row in rows], clusters)
    return derived_estimate(METRICS[name], rows, clusters, (0.0, inf))


def counted_estimate(found: Estimate, n: int) -> CountedEstimate:
    return {"value": found["value"], "ci": found["ci"], "n": n}


def five_metrics(groups: Iterable[ScoredGroup], dimension: str | None = None) -> Part:
    scored = [(scores, group.cluster) for group in groups if (scores := group.scores(dimension))]
    rows, clusters = [row for row, _ in scored], [cluster for _, cluster in scored]
    return Part(metrics={name: metric_estimate(name, rows, clusters) for name in METRICS}, n=len(rows))


def count_laws(groups: Sequence[ScoredGroup]) -> int | None:
    """How many laws the intervals rest on, or None where each group is an observation."""
    return len({group.cluster for group in groups}) if any(group.law for group in groups) else None


def _pooled(groups: Sequence[ScoredGroup]) -> GatedPart:
    gated = [not group.passes_gate for group in groups]
    share = counted_estimate(mean_estimate(gated, [group.cluster for group in groups]), sum(gated))
    # Without every group's later levels, an ungated mean would leave out just the groups that it is about.
    judged = groups if all(len(group.levels) == len(LEVELS) for group in groups) else []
    ungated = {
        level: mean_estimate([prompt_score(x.levels[level]) for x in judged], [x.cluster for x in judged])
        for level in LEVELS
    }
    return GatedPart(**vars(five_metrics(groups)), laws=count_laws(groups), gated=share, ungated=ungated)


def summarize_groups(groups: Sequence[ScoredGroup]) -> GroupScores:
    """The five metrics over all groups, then by discipline and by dimension."""
    disciplines = grouped(groups, lambda group: group.discipline)
    found = {m.dimension for g in groups for images in g.levels.values() for marks in images for m in marks}
    dimensions = [name for name in WEIGHTS if name in found] + sorted(found - WEIGHTS.keys())
    by_dimension = {name: five_metrics(groups, name) for name in dimensions}
    return GroupScores(
        **vars(_pooled(groups)),
        by_discipline={name: _pooled(disciplines[name]) for name in sorted(disciplines) if name},
        by_dimension={name: part for name, part in by_dimension.items() if part.n},
    )
