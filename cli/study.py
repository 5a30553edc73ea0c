"""`dolab study`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.errors import CheckFailed
from .evaluate import print_forecast
from .model_options import NoCache
from .output import note, print_json, print_table, progress_bar, say
from .question_options import Budget
from .score import JsonFlag


def register(app: typer.Typer) -> None:
    app.command("study")(study_command)


def study_command(
    file: Annotated[
        Path, typer.Argument(metavar="STUDY.toml", help="The data, the models and the settings.")
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for everything.")],
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL", help="Ask only this model, generator or judge. Repeat for several."),
    ] = None,
    budget: Budget = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Make the data, and estimate the requests that are not cached yet."),
    ] = False,
    workers: Annotated[int, typer.Option(help="Processes that generate data, this one included.")] = 1,
    no_cache: NoCache = False,
    as_json: JsonFlag = False,
) -> None:
    """Do every run of a study, and write one report. The same command does only what is left or new."""
    from ..evaluators.study.run import study

    found = study(
        file,
        out,
        only=only or (),
        budget=budget,
        dry_run=dry_run,
        workers=workers,
        cache=not no_cache,
        progress_for=progress_bar,
    )
    (print_json if as_json else _print_dry_run if dry_run else _print_results)(found)
    runs = found["runs"]
    for run in (run for run in runs if run.get("status") == "stopped"):
        raise CheckFailed(run["error"])
    if unfinished := [run for run in runs if "error" in run or run.get("status") == "incomplete"]:
        errors = "".join(
            f"\n{', '.join(filter(None, _names(run)))}: {run['error']}" for run in runs if "error" in run
        )
        state = "cannot be estimated" if dry_run else "failed or are incomplete. The same command tries again"
        raise CheckFailed(f"{len(unfinished)} of the {len(runs)} runs {state}.{errors}")


def _names(run: dict[str, Any]) -> list[str]:
    settings = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in run["settings"].items())
    return [run["table"], run["name"], ", ".join(settings)]


def _cost(run: dict[str, Any]) -> str:
    return "" if run.get("cost") is None else f"{run['cost']:,.4f}"


def _print_results(found: dict[str, Any]) -> None:
    from ..evaluators.runs.usage import describe_usage

    rows = [
        [*_names(run), run["status"], _replies(run), _cost(run), Path(run["folder"] or "").name]
        for run in found["runs"]
    ]
    print_table(["table", "name", "settings", "status", "replies", "cost", "folder"], rows)
    say()
    for line in filter(None, [describe_usage(found), _unpriced(found)]):
        say(line)
    say(f"Report: {found['report'] or 'none, since no run has an answer'}")
    for run in found["runs"]:
        for warning in run.get("warnings", ()):
            note(f"Warning: {', '.join(filter(None, _names(run)))}: {warning}")
    if cut := sum(run.get("counts", {}).get("truncated", 0) for run in found["runs"]):
        note(
            f"Warning: A token limit cut {cut:,} replies short, which decides their scores. Raise or remove "
            "max_tokens, or give the model a longer context. Only what was cut is asked again."
        )


def _replies(run: dict[str, Any]) -> str:
    from ..evaluators.tasks.records import STATUSES, describe_counts

    if "counts" not in run:
        return ""
    counts = describe_counts(run["counts"] | {"counts": {key: run["counts"][key] for key in STATUSES}})
    limits = [f"{scene} is limited by {cause}" for scene, cause in run["limited_by"].items()]
    return "; ".join(filter(None, [counts, *limits]))


def _print_dry_run(found: dict[str, Any]) -> None:
    rows = [
        [*_names(run), *(f"{count:,}" for count in (run["uncached"], *run["usage"].values())), _cost(run)]
        for run in found["runs"]
    ]
    print_table(["table", "name", "settings", "uncached", "tokens in", "tokens out", "cost"], rows)
    say("\nNo model was called.")
    if found["images_to_draw"]:
        say(f"{found['images_to_draw']:,} images are still to be drawn. What they cost is not estimated.")
    print_forecast(found)
    if unpriced := _unpriced(found):
        say(unpriced)


def _unpriced(found: dict[str, Any]) -> str:
    count = sum(run["cost"] is None for run in found["runs"] if (run.get("usage") or {}).get("input"))
    return (
        f"The cost leaves out {count} run(s) without a price." if count and found["cost"] is not None else ""
    )
