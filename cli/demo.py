"""`dolab demo`: the whole product on a few rows."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.errors import CheckFailed
from .cf.tables import print_cf_summary
from .horizon_tables import print_horizon_table
from .output import print_table, progress_bar, say
from .vlm_tables import print_summary


def register(app: typer.Typer) -> None:
    app.command("demo")(demo_command)


def demo_command(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Where everything goes.")] = Path(
        "demo"
    ),
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="To score, and to judge. [default: SmolVLM-256M]"),
    ] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="Query rows to ask in each scene.")] = 2,
) -> None:
    """Generate three scenes, score a small real model on them, find its horizon, and write a report."""
    from ..evaluators.checks.demo import MODEL, demo

    done = demo(out, model=model or MODEL, limit=limit, progress_for=progress_bar)
    say()
    print_summary(done.vlm.summary)
    say("\nText-to-image scoring, on a control generator that always draws the ordinary world:")
    print_cf_summary(done.cf.summary, details=False)
    say()
    _print_seeing(done.vlm.summary, done.text.summary)
    say()
    print_horizon_table([run.summary for run in done.horizons])
    say("baseline:slip:P follows the chain and, at each step with chance P, gives up and guesses.")
    say(f"\nData: {', '.join(map(str, done.files))}")
    say(f"Contact sheets: {', '.join(map(str, done.sheets))}")
    say(f"Report: {done.report}")
    if done.problem:
        raise CheckFailed(done.problem)


def _print_seeing(pictures: dict[str, Any], text: dict[str, Any]) -> None:
    ways = {
        "read the facts from the picture": (pictures, "perceive"),
        "answer the counterfactual from the picture": (pictures, "counterfactual"),
        "answer it from the state as text": (text, "counterfactual"),
    }
    rows = []
    for way, (summary, task) in ways.items():
        results = [result for result in summary["results"] if result["task"] == task and result["n"]]
        right = sum(each["n"] * each["metrics"]["exact"]["value"] for each in results)
        lucky = sum(each["n"] * each["baselines"]["chance"]["exact"]["value"] for each in results)
        rows.append([way, f"{right:.0f} of {sum(each['n'] for each in results)}", f"{lucky:.1f}"])
    title = "Seeing or reasoning? Errors that text removes come from seeing, and the rest from reasoning."
    print_table(["asked to", "rows wholly right", "by chance"], rows, title)
