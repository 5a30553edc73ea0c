"""`dolab export`."""

import typer

from ..core.options import fields_of
from ..evaluators.questions.options import ExportOptions
from .declared import Given, filled, with_flags
from .output import progress_bar, say


def register(app: typer.Typer) -> None:
    app.command("export")(export_command)


@with_flags(ExportOptions)
def export_command(given: Given) -> None:
    """Write Hugging Face datasets, image folders, CausalVLBench's layout, questions or a suite's prompts.

    The format questions holds the prompts that eval would send, and takes the flags that shape them.
    """
    from ..evaluators.questions.formats import export

    with progress_bar("Exporting") as progress:
        options = filled(ExportOptions, given, progress=progress)
        folder = export(**{name: getattr(options, name) for name in fields_of(ExportOptions)})
    say(f"Exported {options.file} as {options.format} to {folder}.")
