"""`dolab export`."""

from pathlib import Path
from typing import Annotated

import typer

from . import question_options as asked
from .output import progress_bar, say


def register(app: typer.Typer) -> None:
    app.command("export")(export_command)


def export_command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE.h5", help="A pairs or episodes file, or a suite for prompts.")
    ],
    layout: Annotated[
        str,
        typer.Option(
            "--format", metavar="parquet|png|causalvlbench|questions|prompts", help="What to write."
        ),
    ],
    out: Annotated[Path, typer.Option("-o", "--out", metavar="DIR", help="A new or empty folder.")],
    split: Annotated[
        str, typer.Option(metavar="query|support", help="The rows to ask about: support is for training.")
    ] = "query",
    task: asked.Task = None,
    protocol: asked.Protocol = "paper",
    shots: asked.Shots = None,
    selection: asked.Selection = "random",
    cot: asked.Cot = False,
    no_graph: asked.NoGraph = False,
    no_image: asked.NoImage = False,
    state: asked.State = "image",
    limit: asked.Limit = None,
    seeds: asked.Seeds = None,
    scoring: asked.Scoring = "generate",
    templates: asked.Templates = None,
) -> None:
    """Write Hugging Face datasets, image folders, CausalVLBench's layout, questions or a suite's prompts.

    The flags from --split on are for --format questions, which writes the prompts that eval would send.
    """
    from ..evaluators.questions.formats import export

    settings = asked.question_settings(locals())
    with progress_bar("Exporting") as progress:
        folder = export(file, format=layout, out=out, progress=progress, split=split, **settings)
    say(f"Exported {file} as {layout} to {folder}.")
