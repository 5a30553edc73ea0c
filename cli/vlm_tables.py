"""A VLM run's scores as tables for the terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any

from .output import print_table, say

if TYPE_CHECKING:
    from ..evaluators.tasks.metrics import Metric

Json = Mapping[str, Any]


def _metrics(summary: Json, result: Json) -> dict[str, "Metric"]:
    """The metrics of a result's task, by name."""
    from ..evaluators.tasks.metrics import Metric

    return {data["name"]: Metric(**data) for data in summary["tasks"][result["task"]]["metrics"]}


def _units(summary: Json) -> str:
    counts = dict.fromkeys(
        name
        for result in summary["results"]
        for name, each in _metrics(summary, result).items()
        if not each.percent
    )
    return f"Scores but {', '.join(counts)} are in %" if counts else "Scores are in %"


def _scene(result: Json, results: list[Json]) -> str:
    """The scene's name and steps, with the start of the fingerprint if several files share those."""

    def name(each: Json) -> str:
        return f"{each['scene']} (steps={each['steps']})" if each.get("steps") else str(each["scene"])

    files = {other["file"] for other in results if name(other) == name(result)}
    return name(result) if len(files) == 1 else f"{name(result)} {result['file'][:8]}"


def _heading(result: Json, results: list[Json]) -> str:
    return f"{_scene(result, results)}, {result['task']}, {result['shots']} shots"


def _print_scores(summary: Json, results: list[Json], title: str) -> None:
    baselines = list(dict.fromkeys(name for result in results for name in result["baselines"]))
    baselines.sort(key=lambda name: name == "blind")
    rows = []
    for result in results:
        lead = [result["task"], result["shots"], result["n"]]
        for name, metric in sorted(
            _metrics(summary, result).items(), key=lambda each: each[0] != result["headline"]
        ):
            undefined = result["n"] and result["metrics"][name]["value"] is None
            if not (undefined or (result.get("recallable") and metric.for_episodes)):
                beside = [result["baselines"].get(baseline, {}).get(name) for baseline in baselines]
                shown = [metric.scale.write(each["value"]) if each else "" for each in beside]
                rows.append([*lead, name, metric.scale.estimate(result["metrics"][name]), *shown])
                lead = [""] * len(lead)
    print_table(["task", "shots", "n", "metric", "score", *baselines], rows, title)


def print_summary(summary: Json) -> None:
    """Print each score with its interval and its baselines, then what a reader must know about them."""
    from ..evaluators.runs.usage import describe_usage
    from ..evaluators.tasks.records import describe_counts

    results = summary["results"]
    as_text = ", states as text" if results[0].get("state") == "text" else ""
    say(f"{summary['model']}, {results[0]['protocol']} protocol{as_text}. {_units(summary)}, [95% interval].")
    for file in dict.fromkeys(result["file"] for result in results):
        own = [result for result in results if result["file"] == file]
        _print_scores(summary, own, f"\n{_scene(own[0], results)}")
    say()
    counts: Counter[str] = Counter()
    for result in results:
        counts.update(result["counts"])
        if "max_trials" in result:
            say(f"{_heading(result, results)}: each episode allowed {result['max_trials']} trials.")
        if odd := describe_counts(result):
            say(f"{_heading(result, results)}: {odd}.")
    say("Replies: " + ", ".join(f"{count} {status}" for status, count in counts.items()) + ".")
    for line in filter(None, [describe_usage(summary), *summary.get("warnings", ())]):
        say(line)
    if counts["truncated"]:
        say("A truncated reply with no answer counts as wrong. If --max-tokens cut it, raise that and go on.")
    for remark in dict.fromkeys(result["note"] for result in results if "note" in result):
        say(remark)
    if any("copy-true-state" in result["baselines"] for result in results):
        say("copy-true-state is only a reference: it copies the factual labels, which prompts withhold.")


def print_details(summary: Json) -> None:
    """Print each result's confusion matrix or scores by target, and scores by how many variables change."""
    for result in summary["results"]:
        title, metrics = f"\n{_heading(result, summary['results'])}", _metrics(summary, result)
        breakdowns = {"target": result.get("by_target"), "variables changed": result.get("by_changes")}
        if matrix := result.get("confusion"):
            lines = zip(matrix["names"], matrix["counts"], matrix["unread"], strict=True)
            rows = [
                [name, *(round(count, 2) for count in (*counts, unread))] for name, counts, unread in lines
            ]
            print_table(["true \\ answered", *matrix["names"], "(unread)"], rows, title)
            del breakdowns["target"]
        for heading, parts in breakdowns.items():
            if parts:
                rows = [
                    [name, part["n"], *(metrics[key].scale.estimate(x) for key, x in part["metrics"].items())]
                    for name, part in parts.items()
                ]
                print_table([heading, "n", *result["metrics"]], rows, title)


def print_comparison(comparison: Json) -> None:
    """Print a table for each two runs that share rows, then what was left out."""
    runs, results = comparison["runs"], comparison["results"]
    for run in runs:
        say(f"{run['label']}: {run['model']} in {run['folder']}")
    say(f"On shared rows. {_units(comparison)}, [paired 95% interval]. p has Holm's correction.")
    for (one, other), own in groupby(results, lambda result: (result["first"], result["second"])):
        names = ("first", "second") if one == other else (runs[one]["label"], runs[other]["label"])
        header = [
            "scene",
            "task",
            "protocol",
            "shots",
            "n",
            "metric",
            *names,
            f"{names[1]} - {names[0]}",
            "p",
        ]
        say()
        print_table(header, [row for result in own for row in _comparison_rows(comparison, result)])
    say()
    remarks = []
    for result in results:
        for side, said in result.get("replies", {}).items():
            shown = result | {key: result[f"second_{key}"] for key in ("task", "shots") if side == "second"}
            remarks.append(f"In {runs[result[side]]['label']}, {_heading(shown, results)}: {said}.")
    for remark in dict.fromkeys(remarks):
        say(remark)
    for run in runs:
        if run["left_out"]:
            say(f"{run['folder']} is incomplete: {run['left_out']} of its rows have no score.")
    if differing := comparison["settings_that_differ"]:
        say(f"The runs also differ in: {', '.join(differing)}.")
    for cell in comparison["unmatched"]:
        say(f"Not compared, in {cell['run']}: {_heading(cell, [*results, *comparison['unmatched']])}.")


def _comparison_rows(comparison: Json, result: Json) -> Iterator[list[object]]:
    from ..evaluators.runs.formatting import write_p

    def sides(key: str, length: int | None = None) -> str:
        return " vs ".join(dict.fromkeys(str(result[each])[:length] for each in (key, f"second_{key}")))

    one_file = result["file"] == result["second_file"]
    scene = _scene(result, comparison["results"]) if one_file else f"{result['scene']} {sides('file', 8)}"
    lead = [scene, sides("task"), sides("protocol"), sides("shots"), result["n"]]
    for name, metric in _metrics(comparison, result).items():
        values = result["metrics"][name]
        scores = [metric.scale.write(values[side]["value"]) for side in ("first", "second")]
        difference = values["difference"]
        yield [
            *lead,
            name,
            *scores,
            metric.scale.estimate(difference, "+"),
            write_p(difference["p_adjusted"]),
        ]
        lead = [""] * len(lead)
