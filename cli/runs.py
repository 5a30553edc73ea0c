"""The command of each kind of run, such as `dolab eval`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.errors import InputError
from ..evaluators.runs.kinds import Kind, all_kinds
from .declared import Given, filled, with_flags
from .output import print_json, print_table, progress_bar, say
from .score import JsonFlag, finish

Out = Annotated[Path | None, typer.Option("--out", "-o", metavar="RUN_DIR", help="The run's folder.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Call no model, and estimate tokens and cost.")]


def register(app: typer.Typer) -> None:
    """A command of two words goes into the group that is named by the first."""
    groups = {group.name: group.typer_instance for group in app.registered_groups}
    for kind in all_kinds():
        group, _, name = kind.command.rpartition(" ")
        (groups.get(group) or app).command(name, help=kind.about)(_command(kind))


def _command(kind: Kind) -> Callable[..., None]:
    @with_flags(kind.options)
    def command(given: Given, out: Out = None, dry_run: DryRun = False, as_json: JsonFlag = False) -> None:
        if dry_run:
            found = kind.plan(filled(kind.options, given, **kind.dry_run_defaults)).preview(out)
            (print_json if as_json else _print_preview)(found)
            return
        options = filled(kind.options, given)
        if out is None:
            raise InputError("No run folder was given. Add -o RUN_DIR.")
        with progress_bar(kind.activity) as progress:
            run = kind.plan(options).start(out.expanduser(), progress)
        finish(run, as_json=as_json)

    return command


def _print_preview(found: dict[str, Any]) -> None:
    if cells := found.get("cells"):
        shown = max(cells, key=lambda cell: cell["shots"])  # whose prompt has every part
        say(f"The first prompt of {shown['scene']}, {shown['task']}, {shown['shots']} shots:")
        for message in shown["messages"]:
            say(f"\n[{message['role']}]\n{message['text']}")
        say()
        columns = ("scene", "task", "shots", "n", "requests", "uncached", "images")
        print_table(columns, [[cell[name] for name in columns] for cell in cells])
        say(f"\nIn all: {found['requests']} requests with {found['images']} images.")
    print_forecast(found)


def print_forecast(found: dict[str, Any]) -> None:
    """Print what a dry run expects the uncached requests to take."""
    tokens, limit = "{input:,} tokens in and {output:,} out".format(**found["usage"]), found["at_limit"]
    say("No model was called.")
    if images := found.get("images_to_draw"):
        say(f"{images:,} images are still to be drawn. What they cost is not estimated.")
    say(
        f"The {found['uncached']:,} requests that are not cached take about {tokens}, "
        f"or {limit['usage']['output']:,} out at the limit."
    )
    if found["cost"] is not None:
        say(f"They cost about {found['cost']:,.4f}, or {limit['cost']:,.4f} at the limit.")
    say(found["method"])
