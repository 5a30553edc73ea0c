"""Which of several models is best, and whether leads over models and baselines are more than noise."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import numpy as np

from ..report.blocks import grouped
from .results import NO_KEY, Measure, Result, Units
from .statistics import (
    TIE,
    Difference,
    Floats,
    Integers,
    estimate,
    gain_over_chance,
    holm,
    is_significant,
    paired_difference,
)

CHANCE = "chance"
TO_BEAT = (CHANCE, "blind")
"""The baselines that come first. Any other that a model is tested against is a task's fixed answer."""


@dataclass(frozen=True)
class Standing:
    """One model's place in a ranking."""

    result: Result
    """Its results as one."""
    leads: Mapping[str, Difference]
    """How far it is ahead of each other model, the best first. The p is corrected for testing every pair."""
    above: Sequence[Result]
    """The models that rank higher."""
    gains: Mapping[str, Difference]
    """How far it is ahead of each of its units' baselines. The p is corrected for all such tests."""

    def is_behind_of(self, model: str) -> bool:
        """Whether that model is ahead of it by more than noise. Bounds have an order, but no ratio."""
        lead = self.leads[model]
        if lead["value"] is None:
            return is_significant(lead) and any(each.model == model for each in self.above)
        return is_significant(lead) and lead["value"] < self.result.headline.no_difference

    @property
    def is_behind(self) -> bool:
        """Whether the best is ahead of it by more than noise."""
        return bool(self.above) and self.is_behind_of(self.above[0].model)


def rank(results: Iterable[Result]) -> list[Standing]:
    """The models, the best first, by the headline of results that have one task and setting.

    Models are ranked by how many others they beat on shared units. Where all have the same units, that is
    the order of their scores. Where they do not, an easier share of the units earns nothing.
    """
    scored = (
        x
        for x in results
        if (x.in_words and x.can_compare(x)) or x.scores[x.headline.name]["value"] is not None
    )
    if not (parts := grouped(scored, lambda result: result.model)):
        return []
    pooled = _pooled(parts)
    measure = next(iter(pooled.values())).headline
    leads = {(one, other): _lead(pooled[other], pooled[one]) for one, other in combinations(pooled, 2)}
    holm(leads.values())
    leads |= {(other, one): _reversed(lead, measure) for (one, other), lead in leads.items()}
    gains = {model: _gains(result) for model, result in pooled.items()}
    holm(gain for own in gains.values() for gain in own.values())

    def merit(model: str) -> tuple[int, float]:
        wins = sum((leads[other, model]["value"] or 0) > TIE for other in pooled if other != model)
        return wins if pooled[model].units else 0, pooled[model].merit

    order = sorted(pooled, key=merit, reverse=True)
    ranked = [pooled[model] for model in order]
    return [
        Standing(pooled[x], {y: leads[y, x] for y in order if y != x}, ranked[:place], gains[x])
        for place, x in enumerate(order)
    ]


def _lead(ours: Result, theirs: Result) -> Difference:
    """How much better ours is."""
    measure = ours.headline
    return ours.difference(theirs, measure) if measure.lower_is_better else theirs.difference(ours, measure)


def _reversed(difference: Difference, measure: Measure) -> Difference:
    def opposite(value: float) -> float:
        return 1 / value if measure.by_ratio else -value

    value, ci = difference["value"], difference["ci"]
    return difference | {"value": value and opposite(value), "ci": ci and [opposite(ci[1]), opposite(ci[0])]}


def _gains(result: Result) -> dict[str, Difference]:
    measure, gains = result.headline, {}
    for name, theirs in result.units.baselines.items():
        ours = result.units.columns[measure.name]
        if measure.lower_is_better:
            ours, theirs = measure.greatest - ours, measure.greatest - theirs
        test = gain_over_chance if name == CHANCE else paired_difference
        gains[name] = test(theirs, ours, greatest=measure.greatest)
    return gains


def _pooled(parts: Mapping[str, Sequence[Result]]) -> dict[str, Result]:
    if not all(result.pools for own in parts.values() for result in own):
        return {model: own[0] for model, own in parts.items()}
    return dict(zip(parts, pool(list(parts.values())), strict=True))


def pool(groups: Sequence[Sequence[Result]]) -> list[Result]:
    """Each group's results as one, which has their headline and a unit for each cluster.

    A cluster that is in several files counts once. Each result must have a headline score.
    """
    keys = _cluster_keys([result for own in groups for result in own])
    greatest = max(result.headline.greatest for own in groups for result in own)
    return [_as_one(own, replace(own[0].headline, greatest=greatest), keys) for own in groups]


def _cluster_keys(results: Sequence[Result]) -> dict[str, Integers]:
    """By data, a key for each cluster: that of its first unit, in the largest result that has a key for it.

    Where none has, the cluster gets a key that no other data has.
    """
    keys: dict[str, Integers] = {}
    unused = NO_KEY - 1
    for data in dict.fromkeys(result.data for result in results):
        own = sorted((result.units for result in results if result.data == data), key=len)
        count = 1 + max(int(units.clusters.max(initial=0)) for units in own)
        keys[data], unused = unused - np.arange(count), unused - count
        for units in own:
            known = np.flatnonzero(units.keys != NO_KEY)
            clusters, first = np.unique(units.clusters[known], return_index=True)
            keys[data][clusters] = units.keys[known[first]]
    return keys


def _as_one(results: Sequence[Result], measure: Measure, keys: Mapping[str, Integers]) -> Result:
    parts = [each.units.take(np.flatnonzero(~np.isnan(each.units.columns[measure.name]))) for each in results]
    found = np.concatenate([keys[x.data][units.clusters] for x, units in zip(results, parts, strict=True)])
    distinct, places, sizes = np.unique(found, return_inverse=True, return_counts=True)

    def means(columns: Sequence[Floats]) -> Floats:
        return np.bincount(places, np.concatenate(columns)) / sizes

    scores = means([units.columns[measure.name] for units in parts])
    baselines = {
        name: means([units.baselines[name] for units in parts])
        for name in parts[0].baselines
        if all(name in units.baselines for units in parts)
    }
    levels = _baseline_means(results) | {name: fmean(each) for name, each in baselines.items()}
    counts: Counter[str] = Counter()
    for result in results:
        counts.update(result.counts)
    first = results[0]
    pooled = Result(
        model=first.model,
        data=" ".join(result.data for result in results),
        scene=_scenes_of(results),
        task=first.task,
        title=first.title,
        description=first.description,
        setting=first.setting,
        measures=[measure],
        scores={measure.name: estimate(scores, 0.0, measure.greatest)},
        baselines={name: {measure.name: {"value": value, "ci": None}} for name, value in levels.items()},
        n=len(distinct),
        left_out=sum(result.left_out for result in results),
        incomplete=any(result.incomplete for result in results),
        replies=sum(result.replies for result in results),
        counts=counts,
        notes=list(dict.fromkeys(note for result in results for note in result.notes)),
    )
    pooled.units = Units(distinct, distinct, {measure.name: scores}, baselines)
    return pooled


def _scenes_of(results: Sequence[Result]) -> str:
    """As "pendulum + mirrors (2 to 32 steps)"."""
    names = []
    for scene, own in grouped(results, lambda result: result.scene).items():
        least, most = min(each.steps for each in own), max(each.steps for each in own)
        names += [f"{scene} ({least} to {most:,} steps)"] if least < most else [x.data_name for x in own]
    return " + ".join(names)


def _baseline_means(results: Sequence[Result]) -> dict[str, float]:
    """The headline of each baseline that all the results have, each weighing as it does in the model's."""
    means = {}
    for name in results[0].baselines:
        scores = (each.baselines.get(name, {}).get(each.headline.name) for each in results)
        values = [score["value"] for score in scores if score and score["value"] is not None]
        if len(values) == len(results):
            means[name] = fmean(values, [each.n for each in results])
    return means
