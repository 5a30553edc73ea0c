"""`dolab score` and `dolab compare`, and the printing of any run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..core.errors import CheckFailed, InputError
from ..evaluators.vlm.options import task_names
from .output import note, print_json, say, show, warn

if TYPE_CHECKING:
    from ..evaluators.runs.compare import Comparison
    from ..evaluators.runs.folder import StoredRun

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
    from ..evaluators.vlm.rescore import rescored

    if questions or out or name or task or (source.suffix == ".jsonl" and source.name != RECORDS_FILE):
        if questions is None or out is None:
            raise InputError("A file of replies needs both --questions DIR and -o RUN_DIR. Give them.")
        if write:
            raise InputError("--write is for a run. Leave it out: -o RUN_DIR is always written.")
        run = score_replies(source, questions, out, name=name, tasks=task_names(task or []))
    else:
        run = rescored(source, write=write)
    finish(run, as_json=as_json, details=True)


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
    from ..evaluators.runs.compare import Comparison
    from ..evaluators.runs.kinds import open_run

    comparison = Comparison([open_run(folder) for folder in runs])
    if as_json:
        print_json(comparison.to_json())
    else:
        _print_comparison(comparison)


def _print_comparison(comparison: "Comparison") -> None:
    from ..evaluators.report.tables import differences_table

    for run, label in zip(comparison.runs, comparison.labels, strict=True):
        say(f"{label}: {run.model} in {run.folder}")
    say()
    if comparison.pairs:
        show([differences_table(comparison.pairs, comparison.label_of)])
    show(comparison.addition.blocks)
    if differing := comparison.settings_that_differ:
        say(f"The runs also differ in: {', '.join(differing)}.")
    for (first, second), reason in comparison.not_compared.items():
        note(f"Runs {first + 1} and {second + 1} are not compared. {reason}")
    paired = {place for pair in comparison.pairs for place in comparison.places(pair)}
    for result in (each for each in comparison.unmatched if comparison.place[each] in paired):
        about = [result.data_name, result.task, *(f"{key} {value}" for key, value in result.setting.items())]
        say(f"Not compared, in {comparison.label_of(result)}: {', '.join(about)}.")


def print_run(run: "StoredRun[Any, Any]", *, details: bool = False) -> None:
    """Print its scores, and all that a reader must know about them. `details` adds the breakdowns."""
    from ..evaluators.report.blocks import grouped
    from ..evaluators.report.tables import results_table

    show(map(results_table, grouped(run.results(), lambda result: result.task).values()))
    show(run.blocks(details=details))
    if counts := ", ".join(f"{count:,} {name}" for name, count in run.reply_counts().items() if count):
        say(f"Replies: {counts}.")
    if usage := run.scores.describe_usage():
        say(usage)


def finish(run: "StoredRun[Any, Any]", *, as_json: bool, details: bool = False) -> None:
    """Print a run of any kind, and fail if its scores leave something out."""
    if as_json:
        print_json(run.summary)
    else:
        print_run(run, details=details)
    warn(run.scores.warnings, as_json=as_json)
    if not run.scores.complete:
        raise CheckFailed(run.why_incomplete())
