"""A CF run's scores, a judge's calibration or a comparison, as tables for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...evaluators.runs.formatting import SHARE, write_p
from ..output import note, print_table, say

Json = Mapping[str, Any]
_CALIBRATION = {
    "tells_apart": "scores the right image higher",
    "ties": "scores both alike",
    "passes_right": "passes the right image",
    "passes_wrong": "passes the wrong image",
    "right_score": "mean score of the right image",
    "wrong_score": "mean score of the wrong image",
}


def _print_breakdown(heading: str, parts: Json) -> None:
    """A row of metrics for each part, such as each discipline."""
    names = next(iter(parts.values()))["metrics"]
    rows = [
        [name, part["n"], *(SHARE.write(metric["value"]) for metric in part["metrics"].values())]
        for name, part in parts.items()
    ]
    say()
    print_table([heading, "n", *names], rows)


def print_cf_summary(summary: Json, *, details: bool = True) -> None:
    """Print the summary of a run, a table or a calibration. `details` adds the breakdowns."""
    from ...evaluators.runs.usage import describe_usage

    if summary["kind"] == "calibration":
        _print_calibration(summary, details)
    elif summary["kind"] == "run" and summary["judge"] is None:
        say(f"{summary['counts']['images']['ok']} images from {summary['generator']}. None is judged yet.")
    else:
        _print_scores(summary, details)
    if restated := summary.get("counts", {}).get("restated"):
        say(f"\nThe judge gave {restated:,} of its scores only when it was asked again.")
    if tokens := describe_usage(summary):
        say(f"\n{tokens}")
    for warning in summary["warnings"]:
        note(f"Warning: {warning}")


def _print_scores(summary: Json, details: bool) -> None:
    if summary["kind"] == "run":
        say(f"{summary['generator']} on the suite {summary['suite']}, judged by {summary['judge']}.")
    over = f" over {summary['laws']} laws" if summary["laws"] else ""
    say(f"Groups scored: {summary['n']}. [95% interval{over}]\n")
    if summary["n"]:
        rows = [
            [name, SHARE.estimate(found), SHARE.estimate(summary["ungated"][name]) if "L" in name else ""]
            for name, found in summary["metrics"].items()
        ]
        print_table(["metric", "score", "ungated"], rows)
        gated = summary["gated"]
        say(f"\nGated out (L1 below 0.5): {gated['n']} of {summary['n']}, or {SHARE.estimate(gated)}.")
    if not details:
        return
    for kind in ("discipline", "dimension"):
        if len(summary[f"by_{kind}"]) > 1:
            _print_breakdown(kind, summary[f"by_{kind}"])
    if diagnostics := summary.get("diagnostics"):
        _print_diagnostics(diagnostics)


def _print_diagnostics(diagnostics: Json) -> None:
    rows = [
        [name, category, mean["n"], SHARE.estimate(mean)]
        for name, diagnostic in diagnostics.items()
        for category, mean in diagnostic["categories"].items()
    ]
    say()
    print_table(["diagnostic", "category", "n", "ungated mean"], rows)
    for diagnostic in diagnostics.values():
        if (found := diagnostic.get("comparison")) and found["n"]:
            rows = [
                [gate, found["n"], *map(SHARE.estimate, found[gate].values())]
                for gate in ("gated", "ungated")
            ]
            say()
            print_table(["same groups", "n", *found["gated"]], rows)


def _print_calibration(summary: Json, details: bool) -> None:
    say(
        f"{summary['judge']} on the suite {summary['suite']}, shown the right image and the ordinary world's."
    )
    say(f"Groups scored: {summary['n']}.\n")
    rows = [[name, SHARE.estimate(summary["metrics"][name]), words] for name, words in _CALIBRATION.items()]
    print_table(["metric", "value [95% interval]", "the judge"], rows)
    breakdowns = {"scene": "by_discipline", "dimension": "by_dimension", "near miss": "near_misses"}
    for heading, key in breakdowns.items():
        if details and summary[key]:
            _print_breakdown(heading, summary[key])
    if details and not summary["near_misses"]:
        say("\nFor a harder test, run the calibration again with --near-misses.")


def print_cf_comparison(comparison: Json) -> None:
    """Print what `compare` returns for CF runs. Runs are numbered from 1."""
    runs = comparison["runs"]
    rows = [[n, run["folder"], run["suite"], run["generator"], run["judge"]] for n, run in enumerate(runs, 1)]
    print_table(["run", "folder", "suite", "generator", "judge"], rows)
    for result in comparison["results"]:
        _print_differences(result)
    for found in comparison["agreement"]:
        _print_agreement(found, runs)
    for pair in comparison["not_compared"]:
        note(f"Runs {pair['first'] + 1} and {pair['second'] + 1} are not compared. {pair['reason']}")
    for number, run in enumerate(runs, 1):
        if run["missing_images"]:
            note(f"Warning: Run {number} lacks {run['missing_images']} images, which score 0.")
        elif not run["complete"]:
            note(f"Warning: Run {number} is incomplete, so only what it has scored is compared.")


def _print_differences(result: Json) -> None:
    first, second = f"run {result['first'] + 1}", f"run {result['second'] + 1}"
    laws = f" of {result['laws']} laws" if result["laws"] else ""
    rows = [
        [
            name,
            SHARE.write(metric["first"]["value"]),
            SHARE.write(metric["second"]["value"]),
            SHARE.estimate(metric["difference"], "+"),
            write_p(metric["difference"]["p"]),
            write_p(metric["difference"]["p_adjusted"]),
        ]
        for name, metric in result["metrics"].items()
    ]
    say(f"\nThe generators: {second} minus {first}, on {result['n']} shared groups{laws}.\n")
    print_table(["metric", first, second, "difference [95% interval]", "p", "p (Holm)"], rows)


def _print_agreement(found: Json, runs: Sequence[Json]) -> None:
    first, second = f"run {found['first'] + 1}", f"run {found['second'] + 1}"
    measures = {
        f"weighted kappa of {found['questions']} questions": found["weighted_kappa"],
        "rank correlation of the images": found["rank_correlation"],
        f"mean score, {second} minus {first}": found["mean_difference"],
    }
    if gate := found["gate"]:
        measures[f"share of {gate['n']} groups gated alike"] = gate["agreement"]
        measures["kappa of the gate"] = gate["kappa"]
    say(f"\nThe judges: {first} and {second}, on the same {found['images']} images.\n")
    print_table(["agreement", "value [95% interval]"], [[n, SHARE.estimate(m)] for n, m in measures.items()])
    if found["differ_most"]:
        rows = [[i["path"], SHARE.write(i["first"]), SHARE.write(i["second"])] for i in found["differ_most"]]
        say(f"\nThey differ most on these images in {runs[found['first']]['folder']}:\n")
        print_table(["image", first, second], rows)
