"""How far two judges of the same images agree."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import TypedDict

import numpy as np

from ..runs.statistics import Estimate, Floats
from .intervals import Rows, derived_estimate, mean_estimate
from .metrics import ROUNDING, passes
from .records import JudgedImage, scoring_units

SHOWN_IMAGES = 10
# The moments of two judges who give the same scores, and of two who give opposite ones.
_OVER_THE_SCALE = [(1 / 2, 1 / 2, 1 / 3, 1 / 3, product) for product in (1 / 3, 1 / 6)]
_YES_OR_NO = [(1 / 2, 1 / 2, 1 / 2, 1 / 2, product) for product in (1 / 2, 0)]

Judged = tuple[JudgedImage, JudgedImage]
"""One image, as the first judge and the second scored it."""


class GateAgreement(TypedDict):
    """Of the `n` groups whose L1 both judges scored. The counts are of those that a judge let through."""

    n: int
    agreement: Estimate
    kappa: Estimate
    both: int
    first_only: int
    second_only: int
    neither: int


class Disagreement(TypedDict):
    name: str
    sample: int
    path: str | None
    first: float | None
    second: float | None


class Agreement(TypedDict):
    images: int
    questions: int
    weighted_kappa: Estimate
    """Cohen's, with quadratic weights, over single questions."""
    rank_correlation: Estimate
    """Spearman's, of the images' scores."""
    mean_difference: Estimate
    """How much higher the second judge scores an image."""
    gate: GateAgreement | None
    differ_most: list[Disagreement]


def _same_images(first: Sequence[JudgedImage], second: Sequence[JudgedImage]) -> list[Judged]:
    """The images that two runs have scored on the same questions. Empty if any picture differs."""
    theirs = {image.key: image for image in second}
    pairs = []
    for ours in first:
        other = theirs.get(ours.key)
        if other is None or not (_hash(ours) and _hash(other)):
            continue
        if _hash(ours) != _hash(other):
            return []
        if ours.entry.questions == other.entry.questions and not ours.obstacle and not other.obstacle:
            pairs.append((ours, other))
    return pairs


def agreement(ours: Sequence[JudgedImage], theirs: Sequence[JudgedImage]) -> Agreement | None:
    """How far the judges of two runs agree, and where least. None unless they scored the same images."""
    if not (images := _same_images(ours, theirs)):
        return None
    marks = [(x.score, y.score) for one, other in images for x, y in zip(one.marks, other.marks, strict=True)]
    scores = np.round([[first.score or 0.0, second.score or 0.0] for first, second in images], 9)
    ranks = np.column_stack([_ranks(column) for column in scores.T])
    clusters = [first.entry.cluster for first, _ in images]
    gaps = np.abs(scores[:, 1] - scores[:, 0])
    return {
        "images": len(images),
        "questions": len(marks),
        "weighted_kappa": _coefficient(
            _kappa, marks, [x.entry.cluster for x, _ in images for _ in x.verdicts]
        ),
        "rank_correlation": _coefficient(_correlation, ranks.tolist(), clusters),
        "mean_difference": mean_estimate((scores[:, 1] - scores[:, 0]).tolist(), clusters, low=-1.0),
        "gate": _gate((ours, theirs), images),
        "differ_most": [
            _disagreement(*images[i]) for i in np.argsort(-gaps, kind="stable")[:SHOWN_IMAGES] if gaps[i]
        ],
    }


def _hash(image: JudgedImage) -> str:
    return image.drawing.sha256 if image.drawing else ""


def _ranks(scores: Floats) -> Floats:
    """From 0 to 1. Ties share their mean rank. scipy.stats takes a second to load."""
    _, places, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[places] / len(scores))


def _kappa(a: Floats, b: Floats, aa: Floats, bb: Floats, ab: Floats) -> Floats:
    """Cohen's, with quadratic weights and without categories."""
    return _ratio(2 * (ab - a * b), aa + bb - 2 * a * b)


def _correlation(a: Floats, b: Floats, aa: Floats, bb: Floats, ab: Floats) -> Floats:
    return _ratio(ab - a * b, np.sqrt((aa - a * a) * (bb - b * b)))


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Undefined where the denominator is 0 but for rounding, as when the judges give one score throughout."""
    return np.where(denominator > ROUNDING, numerator / denominator, np.nan)


def _coefficient(
    of_moments: Callable[..., Floats], pairs: Rows, clusters: Sequence[str], extremes: Rows = _OVER_THE_SCALE
) -> Estimate:
    """A measure from -1 to 1, of pairs of scores from 0 to 1."""
    moments = [(a, b, a * a, b * b, a * b) for a, b in pairs]
    return derived_estimate(of_moments, moments, clusters, (-1.0, 1.0), extremes)


def _gate(runs: Sequence[Sequence[JudgedImage]], images: Sequence[Judged]) -> GateAgreement | None:
    """Whether the judges let the same groups through. None for a calibration, which has no L1."""
    decisions, clusters, units = [], [], list(map(scoring_units, runs))
    for key, cluster in {i.entry.group: i.entry.cluster for i, _ in images if i.entry.level == "L1"}.items():
        # Missing samples score 0, and count at the gate though no judge saw them.
        sides = [[image.score for image in own[key] if image.entry.level == "L1"] for own in units]
        if not any(None in side for side in sides):
            decisions.append(tuple(passes(fmean(score or 0.0 for score in side)) for side in sides))
            clusters.append(cluster)
    if not decisions:
        return None
    counts = Counter(decisions)
    return {
        "n": len(decisions),
        "agreement": mean_estimate([first == second for first, second in decisions], clusters),
        "kappa": _coefficient(_kappa, decisions, clusters, _YES_OR_NO),
        "both": counts[True, True],
        "first_only": counts[True, False],
        "second_only": counts[False, True],
        "neither": counts[False, False],
    }


def _disagreement(first: JudgedImage, second: JudgedImage) -> Disagreement:
    return {
        "name": first.entry.name,
        "sample": first.sample,
        "path": first.drawing.path if first.drawing else None,
        "first": first.score,
        "second": second.score,
    }
