"""Comparing CF runs two by two: generators under one judge, and judges of the same images."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ...core.errors import InputError
from ...core.settings import describe_differences
from ...datasets.suites.groups import LEVELS
from ..runs.folder import Json
from ..runs.statistics import Floats, holm, paired_difference
from .agreement import agreement, same_images
from .metrics import METRICS, ScoredGroup, count_laws, five_metrics, with_ratios
from .run import CFRun
from .summary import scored_group


def compare_cf(runs: Sequence[CFRun]) -> Json:
    """Compare each run with each later one.

    Returns:
        `runs`, which describes them in order. `results`, with the paired differences of the five metrics for
        each two that share a judge. `agreement`, for each two that judged the same images. `not_compared`,
        with the reason for each other two. In all three, `first` and `second` are places in `runs`.

    Raises:
        InputError: A run has no judge, or no two of them can be compared.
    """
    for run in runs:
        if run.judge_name is None:
            raise InputError(f"The images in {run.folder} have not been judged. Run it again with a judge.")
    results: list[Json] = []
    agreements, not_compared = [], []
    for (one, first), (other, second) in combinations(enumerate(runs), 2):
        places = {"first": one, "second": other}
        with first.reading(), second.reading():
            groups = _shared_groups(first, second) if first.judge_identity == second.judge_identity else []
            images = same_images(first, second)
        if groups:
            results.append(places | _differences(groups))
        if images:
            agreements.append(places | agreement((first, second), images))
        if not groups and not images:
            not_compared.append(places | {"reason": _why_not(first, second)})
    if not results and not agreements:
        raise InputError(
            f"{runs[0].folder} and {runs[1].folder} cannot be compared. {not_compared[0]['reason']}"
        )
    holm(metric["difference"] for result in results for metric in result["metrics"].values())
    return {
        "kind": "cf",
        "runs": _describe(runs),
        "results": results,
        "agreement": agreements,
        "not_compared": not_compared,
    }


def _describe(runs: Sequence[CFRun]) -> list[Json]:
    keys = ("kind", "generator", "rewriter", "judge", "suite", "complete")
    return [
        {"folder": str(run.folder), **{key: run.summary[key] for key in keys}}
        | {"missing_images": run.summary["counts"]["images"]["missing"]}
        for run in runs
    ]


def _shared_groups(first: CFRun, second: CFRun) -> list[tuple[ScoredGroup, ScoredGroup]]:
    """The groups that both runs have scored, on the same prompts and questions."""
    if first.is_calibration or second.is_calibration:
        return []
    pairs = []
    for key, ours in first.groups.items():
        theirs = second.groups.get(key, [])
        asked = [
            {i.entry.level: (i.entry.prompt, i.entry.questions) for i in side} for side in (ours, theirs)
        ]
        if asked[0] == asked[1] and not any(image.obstacle for image in (*ours, *theirs)):
            pairs.append((scored_group(ours), scored_group(theirs)))
    return pairs


def _differences(pairs: Sequence[tuple[ScoredGroup, ScoredGroup]]) -> Json:
    """Each run's metrics on the shared groups, and second minus first. Each run keeps its own gate."""
    ours, theirs = zip(*pairs, strict=True)
    first, second = five_metrics(ours)["metrics"], five_metrics(theirs)["metrics"]
    tables = [np.array([group.scores() for group in side]) for side in (ours, theirs)]
    clusters = [group.law or group.key for group in ours]
    metrics = {}
    for place, name in enumerate(METRICS):

        def statistic(*levels: Floats, place: int = place) -> Floats:
            return with_ratios(*levels)[place]

        greatest = 1.0 if name in LEVELS else math.inf
        difference = paired_difference(*tables, statistic=statistic, clusters=clusters, greatest=greatest)
        metrics[name] = {"first": first[name], "second": second[name], "difference": difference}
    return {"n": len(pairs), "laws": count_laws(ours), "metrics": metrics}


def _why_not(first: CFRun, second: CFRun) -> str:
    if first.settings["suite"] != second.settings["suite"]:
        return f"They are on different suites ({first.suite_name}, {second.suite_name}). Run both on one."
    if first.is_calibration != second.is_calibration:
        return "One is a calibration and the other is not."
    if changes := describe_differences(first.judge_identity, second.judge_identity):
        return (
            f"They share neither their images nor their judge, whose {changes}. "
            "Judge one run's images with the other's judge, giving folder:RUN_DIR as the generator."
        )
    return "They have no scored group in common. Finish both."
