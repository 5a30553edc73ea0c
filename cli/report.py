"""`dolab report`."""

import typer

from ..evaluators.report.options import ReportOptions
from .declared import Given, filled, with_flags
from .output import note, progress_bar, say


def register(app: typer.Typer) -> None:
    app.command("report")(report_command)


@with_flags(ReportOptions)
def report_command(given: Given) -> None:
    """Write one HTML file with the runs' tables, figures and samples. It works offline."""
    from ..evaluators.report.build import report

    with progress_bar("Writing the report") as progress:
        path = report(**vars(filled(ReportOptions, given, progress=progress)))
    for kind in filter(given.get, ("tables", "figures")):
        note(f"The {kind} are in {given[kind]}.")
    say(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB).")
