"""`dolab score` and `dolab compare`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.errors import CheckFailed, InputError
from .cf.tables import print_cf_comparison
from .horizon_tables import print_horizon_comparison, print_horizons
from .output import print_json
from .question_options import task_names
from .vlm_tables import print_comparison, print_details, print_summary

JsonFlag = Annotated[bool, typer.Option("--json", help="Write JSON alone to stdout.")]


def register(app: typer.Typer) -> None:
    app.command("score")(score_command)
    app.command("compare")(compare_command)


def score_command(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="RUN_DIR|REPLIES.jsonl|RESULTS.json",
            help="A run, replies to exported questions, or a CausalVLBench results file.",
        ),
    ],
    questions: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Replies: The export that they answer.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="RUN_DIR", help="Replies: The run to write.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="LABEL", help="Replies: The model's label.")] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE.py:OBJECT", help="Replies: Your own task, if it has a score function."),
    ] = None,
    as_json: JsonFlag = False,
    write: Annotated[
        bool, typer.Option("--write", help="Store the new readings and summary in the run.")
    ] = False,
) -> None:
    """Score a run's replies again, or replies made elsewhere, without calling a model."""
    from ..evaluators.questions.replies import score_replies
    from ..evaluators.runs.folder import RECORDS_FILE
    from ..evaluators.vlm.rescore import score

    if questions or out or name or task or (source.suffix == ".jsonl" and source.name != RECORDS_FILE):
        if questions is None or out is None:
            raise InputError("A file of replies needs both --questions DIR and -o RUN_DIR. Give them.")
        if write:
            raise InputError("--write is for a run. Leave it out: -o RUN_DIR is always written.")
        run = score_replies(source, questions, out, name=name, tasks=task_names(task or []))
        remedy = f"Add their replies to {source}, and run the same command again."
        finish(run.summary, as_json=as_json, remedy=remedy, details=True)
        return
    remedy = "Run the command that made it again to finish it." if os.path.isdir(source) else ""
    finish(score(source, write=write), as_json=as_json, remedy=remedy, details=True)


def compare_command(
    runs: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUN_DIR...",
            help="Runs on the same data or suite. One VLM run is compared within itself.",
        ),
    ],
    as_json: JsonFlag = False,
) -> None:
    """Compare runs on what they share, with paired intervals and p-values, or judges of the same images."""
    from ..evaluators.runs.compare import compare

    comparison = compare(*runs)
    if as_json:
        print_json(comparison)
    else:
        printers = {"cf": print_cf_comparison, "vlm": print_comparison, "horizon": print_horizon_comparison}
        printers[comparison["kind"]](comparison)


def finish(summary: dict[str, Any], *, as_json: bool, remedy: str, details: bool = False) -> None:
    """Print a summary, and fail if it leaves rows out."""
    results = summary["results"]
    if as_json:
        print_json(summary)
    elif "horizons" in summary:
        print_horizons(summary)
    else:
        print_summary(summary)
        if details:
            print_details(summary)
    if not summary["complete"]:
        rows = sum(each["left_out"] for each in summary.get("horizons", results))
        failed = sum(result["counts"]["failed"] for result in results)
        error = next((result["first_error"] for result in results if "first_error" in result), "")
        cause = f"{failed} of their questions failed" if failed else "some of their questions have no reply"
        if failed and failed == sum(result.get("permanent_failures", 0) for result in results):
            remedy = "Sending them again cannot help."
        detail = f" (the first: {error})" if error else ""
        raise CheckFailed(f"The scores leave out {rows} row(s), because {cause}{detail}. {remedy}".strip())
