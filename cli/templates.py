"""`dolab templates`."""

from pathlib import Path
from typing import Annotated

import typer

from ..evaluators.vlm.options import task_names
from .output import say


def register(app: typer.Typer) -> None:
    app.command("templates")(templates_command)


def templates_command(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder to write in.")],
    task: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Your own tasks, whose templates are added.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Write out the prompt templates, to edit them and give them to --templates."""
    from ..evaluators.vlm.prompts import write_templates

    paths = write_templates(out, tasks=task_names(task or []), force=force)
    say(f"Wrote {', '.join(path.name for path in paths)} in {out}. Edit some, and add --templates {out}")
