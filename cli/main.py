"""The `dolab` program, which gathers the commands."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from . import audit, authoring, cf, data, demo, export, generate, report, runs, score, study, templates
from .command import Command
from .output import say

app = typer.Typer(
    help="Generate causal scenes with counterfactual ground truth, and score vision models on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# Command modules import the API inside their commands, which keeps `dolab --help` quick.
for _module in (demo, generate, data, audit, authoring, templates, cf, runs, score, study, report, export):
    _module.register(app)
for _group in (app, *(group.typer_instance for group in app.registered_groups if group.typer_instance)):
    for _command in _group.registered_commands:
        _command.cls = Command


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"dolab {version('dolab')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Options that come before a command."""


def main() -> None:
    atexit.register(gc.freeze)  # spares a quick command the collecting of every module on the way out
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a terminal's encoding may lack some of a user's characters
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="dolab")
