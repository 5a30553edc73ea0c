"""How far two judges of the same images agree."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TypedDict

import numpy as np

from ..runs.statistics import Estimate, Floats
from .metrics import ROUNDING, bootstrapped, clustered_estimate, passes
from .records import JudgedImage

SHOWN_IMAGES = 10

Judged = tuple[JudgedImage, JudgedImage]
"""One image, as the first judge and the second scored it."""
Groups = Mapping[str, Sequence[JudgedImage]]
"""A run's images, by group."""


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


def same_images(first: Sequence[JudgedImage], second: Sequence[JudgedImage]) -> list[Judged]:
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


def agreement(runs: Sequence[Groups], images: Sequence[Judged]) -> Agreement:
    """Agreement on single questions, on the order of the images and on the gate, and where it is worst."""
    from scipy.stats import rankdata

    marks = [
        (ours.score, theirs.score, _cluster(first))
        for first, second in images
        for ours, theirs in zip(first.marks, second.marks, strict=True)
    ]
    scores = np.round([[first.score or 0.0, second.score or 0.0] for first, second in images], 9)
    ranks = rankdata(scores, axis=0) - (len(images) + 1) / 2
    clusters = [_cluster(first) for first, _ in images]
    gaps = np.abs(scores[:, 1] - scores[:, 0])
    return {
        "images": len(images),
        "questions": len(marks),
        "weighted_kappa": _kappa(marks),
        "rank_correlation": _correlation(ranks, clusters),
        "mean_difference": bootstrapped(np.diff(scores).tolist(), ["mean"], clusters=clusters)["mean"],
        "gate": _gate(runs, images),
        "differ_most": [
            _disagreement(*images[i]) for i in np.argsort(-gaps, kind="stable")[:SHOWN_IMAGES] if gaps[i]
        ],
    }


def _hash(image: JudgedImage) -> str:
    return image.drawing.sha256 if image.drawing else ""


def _cluster(image: JudgedImage) -> str:
    return image.entry.law or image.entry.group


def _ratio(numerator: Floats, denominator: Floats) -> list[Floats]:
    """Undefined where the denominator is 0 but for rounding, as when the judges give one score throughout."""
    return [np.where(denominator > ROUNDING, numerator / denominator, np.nan)]


def _kappa(scores: Sequence[tuple[float, float, str]]) -> Estimate:
    """Cohen's kappa with quadratic weights, without categories. A row is two scores and its cluster."""

    def kappa(first: Floats, second: Floats, squares: Floats, product: Floats) -> list[Floats]:
        return _ratio(2 * (product - first * second), squares - 2 * first * second)

    rows = [[a, b, a * a + b * b, a * b] for a, b, _ in scores]
    return bootstrapped(rows, ["kappa"], kappa, [cluster for *_, cluster in scores])["kappa"]


def _correlation(ranks: Floats, clusters: Sequence[str]) -> Estimate:
    """Spearman's rho. The resamples keep the ranks of the whole sample."""

    def rho(a: Floats, b: Floats, aa: Floats, bb: Floats, ab: Floats) -> list[Floats]:
        return _ratio(ab - a * b, np.sqrt((aa - a * a) * (bb - b * b)))

    return bootstrapped([[a, b, a * a, b * b, a * b] for a, b in ranks], ["rho"], rho, clusters)["rho"]


def _gate(runs: Sequence[Groups], images: Sequence[Judged]) -> GateAgreement | None:
    """Whether the judges let the same groups through. None for a calibration, which has no L1."""
    decisions = []
    for key, cluster in {i.entry.group: _cluster(i) for i, _ in images if i.entry.level == "L1"}.items():
        # Missing samples score 0, and count at the gate though no judge saw them.
        ours, theirs = ([i for i in run[key] if i.entry.level == "L1"] for run in runs)
        if not any(image.obstacle for image in (*ours, *theirs)):
            first, second = (passes(fmean(image.score or 0.0 for image in side)) for side in (ours, theirs))
            decisions.append((first, second, cluster))
    if not decisions:
        return None
    counts = Counter((first, second) for first, second, _ in decisions)
    alike = [first == second for first, second, _ in decisions]
    return {
        "n": len(decisions),
        "agreement": clustered_estimate(alike, [cluster for *_, cluster in decisions]),
        "kappa": _kappa(decisions),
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
