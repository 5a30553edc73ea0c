"""`dolab report`."""

from pathlib import Path
from typing import Annotated

import typer

from .output import note, progress_bar, say


def register(app: typer.Typer) -> None:
    app.command("report")(report_command)


def report_command(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN_DIR...", help="Runs of any kind, in any mix."),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="REPORT.html", help="The file to write.")],
    data: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE.h5", help="A data file that has moved since its run. Repeat for several."),
    ] = None,
    tables: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Also write the main tables as CSV, Markdown and LaTeX, and every reply."
        ),
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write the main figures as SVG and PDF.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Write one HTML file with the runs' tables, figures and samples. It works offline."""
    from ..evaluators.report.build import report

    with progress_bar("Writing the report") as progress:
        path = report(
            runs,
            out,
            data=data or (),
            tables=tables,
            figures=figures,
            title=title,
            force=force,
            progress=progress,
        )
    if tables:
        note(f"The tables are in {tables}.")
    if figures:
        note(f"The figures are in {figures}.")
    say(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB).")
