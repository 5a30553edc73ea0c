"""The ratios of horizons, between runs on the same scene."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ...core.errors import InputError
from ..runs.folder import Json
from ..runs.statistics import holm
from ..vlm.compare import settings_that_differ
from ..vlm.run import Run
from .curve import SPACING, Point, Posterior
from .estimate import cautions


def scene_key(run: Run, scene: str) -> str:
    """What two runs share if their horizons on a scene can be compared."""
    stored = run.settings["horizon"]["scenes"][scene]
    return repr((scene, stored["version"], sorted(stored["parameters"].items())))


def compare_horizons(runs: Sequence[Run]) -> Json:
    """For each two runs and each scene that they share, both horizons and the later one's `ratio`.

    The two estimates are taken as independent, which errs on the side of caution where the runs share rows.

    Raises:
        InputError: No two runs have answers about one scene with the same parameters.
    """
    summaries = [run.summary for run in runs]
    found = [
        {scene_key(run, x["scene"]): x for x in run.summary["horizons"] if x["points"] or x["limited_by"]}
        for run in runs
    ]
    compared = [
        {"first": first, "second": second, **_ratio(found[first][key], found[second][key])}
        for first, second in combinations(range(len(runs)), 2)
        for key in found[first]
        if key in found[second]
    ]
    if not compared:
        raise InputError(
            "Comparing horizons takes two runs that have answers about one scene, with the same parameters."
        )
    differing = settings_that_differ(runs)
    stored = [run.settings["horizon"]["scenes"] for run in runs]
    for scene in dict.fromkeys(each["scene"] for each in compared):
        if len({own[scene].get("code") for own in stored if scene in own} - {None}) > 1:
            differing.append(f"the file of the scene {scene}")
    holm(each["ratio"] for each in compared)
    return {
        "kind": "horizon",
        "runs": [
            {
                "label": f"run {number}",
                "folder": str(run.folder),
                "model": run.model,
                "left_out": sum(each["left_out"] for each in summary["horizons"]),
                "cautions": [caution for each in summary["horizons"] for caution in cautions(each)],
            }
            for number, (run, summary) in enumerate(zip(runs, summaries, strict=True), 1)
        ],
        "settings_that_differ": differing,
        "horizons": compared,
    }


def _posterior(horizon: Json) -> Posterior:
    """Where the horizon is a lower bound, limited questions count as wrong, as they do in that bound."""
    limited = horizon["limited_points"] if horizon["limited_by"] or horizon["bound"] == "above" else []
    return Posterior([Point(**point) for point in horizon["points"] + limited], *horizon["scale"])


def _ratio(first: Json, second: Json) -> Json:
    ours, theirs = _posterior(first), _posterior(second)
    density = np.convolve(theirs.density, ours.density[::-1])
    log_ratios = theirs.log_horizons[0] - ours.log_horizons[-1] + SPACING * np.arange(len(density))
    cumulative = np.cumsum(density) - density / 2
    low, value, high = np.exp(np.interp([0.025, 0.5, 0.975], cumulative, log_ratios)).tolist()
    lower = float(np.interp(0.0, log_ratios, cumulative))
    ratio = {"value": value, "ci": [low, high], "p": max(0.0, 2 * min(lower, 1 - lower))}
    # A bound says on which side a horizon lies and not how far, so it shows a difference only that way.
    shorter, longer = (first, second) if value > 1 else (second, first)
    if any(each["value"] is None for each in (first, second)):
        ratio |= {"value": None, "ci": None}
    if shorter["limited_by"] or shorter["bound"] == "above" or longer["bound"] == "below":
        ratio["p"] = None
    return {"scene": first["scene"], "horizons": [first, second], "ratio": ratio}
