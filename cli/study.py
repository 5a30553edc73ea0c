"""`dolab study`."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import typer

from ..core.errors import CheckFailed
from ..evaluators.study.options import StudyOptions
from .declared import Given, filled, with_flags
from .output import note, print_json, print_table, progress_bar, say
from .runs import print_forecast
from .score import JsonFlag

COLUMN_WIDTH = 18  # in characters, of a score with its interval


def register(app: typer.Typer) -> None:
    app.command("study")(study_command)


@with_flags(StudyOptions)
def study_command(given: Given, as_json: JsonFlag = False) -> None:
    """Do every run of a study, and write one report. The same command does only what is left or new."""
    from ..evaluators.study.run import study

    options = filled(StudyOptions, given, progress_for=progress_bar)
    found = study(**vars(options))
    (print_json if as_json else _print_dry_run if options.dry_run else _print_results)(found)
    runs = found["runs"]
    for run in (run for run in runs if run.get("status") == "stopped"):
        raise CheckFailed(run["error"])
    if unfinished := [run for run in runs if "error" in run or run.get("status") == "incomplete"]:
        errors = "".join(f"\n{_label(run)}: {run['error']}" for run in runs if "error" in run)
        state = "cannot be estimated" if options.dry_run else "failed or are incomplete. Try the same command"
        raise CheckFailed(f"{len(unfinished)} of the {len(runs)} runs {state}.{errors}")


def _names(run: dict[str, Any]) -> list[str]:
    settings = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in run["settings"].items())
    return [run["table"], run["name"], ", ".join(settings)]


def _label(run: dict[str, Any]) -> str:
    return ", ".join(filter(None, _names(run)))


def _cost(run: dict[str, Any]) -> str:
    return "" if run["cost"] is None else f"{run['cost']:,.4f}"


def _print_results(found: dict[str, Any]) -> None:
    if found["new"]:
        _print_runs(found)
    else:
        say("Nothing is new: every run is complete, and the report is up to date.\n")
    if summary := found["summary"]:
        _print_summary(**summary)
    say(f"Report: {found['report'] or 'none, since no run has an answer'}")


def _print_summary(header: list[str], rows: list[list[str]], notes: list[str]) -> None:
    """A terminal gets as many columns at a time as it has room for."""
    across = (
        max(1, shutil.get_terminal_size().columns // COLUMN_WIDTH - 1) if sys.stdout.isatty() else len(header)
    )
    for start in range(1, len(header), across):
        names, *lines = ([line[0], *line[start : start + across]] for line in (header, *rows))
        print_table(names, [line for line in lines if any(line[1:])])
        say()
    say("\n".join(notes))


def _print_runs(found: dict[str, Any]) -> None:
    from ..evaluators.runs.usage import Costs

    rows = [
        [*_names(run), run["status"], _replies(run["counts"]), _cost(run), Path(run["folder"] or "").name]
        for run in found["runs"]
    ]
    print_table(["table", "name", "settings", "status", "replies", "cost", "folder"], rows)
    say()
    for line in filter(None, [Costs.model_validate(found).describe_usage(), _unpriced(found)]):
        say(f"{line}\n")
    for run in found["runs"]:
        for warning in run["warnings"]:
            note(f"Warning: {_label(run)}: {warning}")
    if cut := sum(run["counts"].get("truncated", 0) for run in found["runs"]):
        note(
            f"Warning: A token limit cut {cut:,} replies short, which decides their scores. Raise or remove "
            "max_tokens, or give the model a longer context. Only what was cut is asked again."
        )


def _replies(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {key.replace('_', ' ')}" for key, count in counts.items() if count)


def _print_dry_run(found: dict[str, Any]) -> None:
    rows = [
        [*_names(run), *(f"{count:,}" for count in (run["uncached"], *run["usage"].values())), _cost(run)]
        for run in found["runs"]
    ]
    print_table(["table", "name", "settings", "uncached", "tokens in", "tokens out", "cost"], rows)
    say()
    print_forecast(found)
    if unpriced := _unpriced(found):
        say(unpriced)


def _unpriced(found: dict[str, Any]) -> str:
    count = sum(run["cost"] is None for run in found["runs"] if run["usage"] and run["usage"]["input"])
    return (
        f"The cost leaves out {count} run(s) without a price." if count and found["cost"] is not None else ""
    )
