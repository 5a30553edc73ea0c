"""Horizons as tables for the terminal."""

from collections.abc import Sequence
from typing import Any

from .output import print_table, say

Json = dict[str, Any]
DEFINITION = "The horizon is the steps at which accuracy is half way from chance to 100%, [95% interval]."


def print_horizons(summary: Json) -> None:
    """Print each scene's answers by steps, then its horizon and what a reader must know about it."""
    from ..evaluators.horizon.estimate import accuracy, cautions
    from ..evaluators.runs.formatting import PERCENT
    from ..evaluators.runs.usage import describe_usage
    from ..evaluators.tasks.records import describe_counts

    for horizon in summary["horizons"]:
        right = {point["steps"]: PERCENT.estimate(accuracy(point)) for point in horizon["points"]}
        chance = {point["steps"]: point["chance"] for point in horizon["points"]}
        rows = [
            [
                *(steps := result["steps"], sum(result["counts"].values()), right.get(steps, "-")),
                *(PERCENT.write(chance.get(steps)), describe_counts(result)),
            ]
            for result in summary["results"]
            if result["scene"] == horizon["scene"]
        ]
        print_table(["steps", "asked", "right, %", "chance", "replies"], rows, horizon["scene"])
        say()
    print_horizon_table([summary])
    remarks = [caution for each in summary["horizons"] for caution in cautions(each)]
    for line in filter(None, [*remarks, *summary["warnings"], describe_usage(summary)]):
        say(line)


def print_horizon_table(summaries: Sequence[Json]) -> None:
    """Print a line for each horizon of these runs."""
    from ..evaluators.horizon.estimate import write_horizon, write_number

    rows = [
        [
            *(run["model"], each["scene"], each["state"], write_horizon(each)),
            *(write_number(each["tokens_per_step"]), each["n"], "{:,} to {:,}".format(*each["scale"])),
        ]
        for run in summaries
        for each in run["horizons"]
    ]
    print_table(["model", "scene", "state", "horizon", "tokens a step", "n", "scale"], rows, DEFINITION)


def print_horizon_comparison(comparison: Json) -> None:
    from ..evaluators.horizon.estimate import write_horizon, write_number
    from ..evaluators.runs.formatting import COUNT, write_p

    runs = comparison["runs"]
    for run in runs:
        say(f"{run['label']}: {run['model']} in {run['folder']}")
    rows = [
        [
            each["scene"],
            f"{runs[each['second']]['label']} / {runs[each['first']]['label']}",
            *(f"{write_horizon(side)} by {side['state']}" for side in reversed(each["horizons"])),
            COUNT.estimate(each["ratio"]),
            write_p(each["ratio"]["p_adjusted"]),
            " / ".join(write_number(side["tokens_per_step"]) for side in reversed(each["horizons"])),
        ]
        for each in comparison["horizons"]
    ]
    title = "Horizons in steps and their ratio, [95% interval]. p has Holm's correction.\n"
    print_table(["scene", "runs", "horizon", "against", "ratio", "p", "tokens a step"], rows, title)
    for run in runs:
        if run["left_out"]:
            say(f"{run['label']} is incomplete: {run['left_out']:,} of its questions have no answer.")
        for caution in run["cautions"]:
            say(f"{run['label']}: {caution}")
    if differing := comparison["settings_that_differ"]:
        say(f"The runs also differ in: {', '.join(differing)}.")
