"""`dolab demo`: the whole product on a few rows."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import CheckFailed
from .output import print_table, progress_bar, say, show, warn
from .score import print_run

if TYPE_CHECKING:
    from ..evaluators.vlm.scores import Summary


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
    from ..evaluators.report.tables import results_table

    done = demo(out, model=model or MODEL, limit=limit, progress_for=progress_bar)
    say()
    print_run(done.vlm)
    say("\nText-to-image scoring, on a control generator that always draws the ordinary world:")
    print_run(done.cf)
    warn([*done.vlm.scores.warnings, *done.cf.scores.warnings], as_json=False)
    say()
    _print_seeing(done.vlm.scores, done.text.scores)
    say()
    show([results_table([result for run in done.horizons for result in run.results()])])
    say("baseline:slip:P follows the chain and, at each step with chance P, gives up and guesses.")
    say(f"\nData: {', '.join(map(str, done.files))}")
    say(f"Contact sheets: {', '.join(map(str, done.sheets))}")
    say(f"Report: {done.report}")
    if done.problem:
        raise CheckFailed(done.problem)


def _print_seeing(pictures: "Summary", text: "Summary") -> None:
    ways = {
        "read the facts from the picture": (pictures, "perceive"),
        "answer the counterfactual from the picture": (pictures, "counterfactual"),
        "answer it from the state as text": (text, "counterfactual"),
    }
    rows = []
    for way, (summary, task) in ways.items():
        results = [result for result in summary.results if result.task == task]
        right = sum(each.n * (each.metrics["exact"]["value"] or 0) for each in results)
        lucky = sum(each.n * (each.baselines["chance"]["exact"]["value"] or 0) for each in results)
        rows.append([way, f"{right:.0f} of {sum(each.n for each in results)}", f"{lucky:.1f}"])
    title = "Seeing or reasoning? Errors that text removes come from seeing, and the rest from reasoning."
    print_table(["asked to", "rows wholly right", "by chance"], rows, title)
