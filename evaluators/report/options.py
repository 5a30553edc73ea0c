"""The options of `report`."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from ...core.files import StrPath
from ...core.options import Option, Options


@dataclass(frozen=True)
class ReportOptions(Options):
    runs: Annotated[StrPath | Iterable[StrPath], Option("Runs of any kind, in any mix.", flag="RUN_DIR...")]
    out: Annotated[StrPath, Option("The file to write.", flag="--out -o", metavar="REPORT.html")]
    _: KW_ONLY
    data: Annotated[
        StrPath | Iterable[StrPath],
        Option("Data files that have moved since their runs.", metavar="FILE.h5", parse=list),
    ] = ()
    tables: Annotated[
        StrPath | None,
        Option("Also write the main tables as CSV, Markdown and LaTeX, and every reply.", metavar="DIR"),
    ] = None
    figures: Annotated[StrPath | None, Option("Also write the figures as SVG and PDF.", metavar="DIR")] = None
    title: Annotated[str | None, Option("The page's heading.")] = None
    force: Annotated[bool, Option("Replace files that exist. Edited tables and figures are kept.")] = False
    progress: Annotated[
        Callable[[int, int], None] | None, Option("Called with the steps done and their total.", flag=None)
    ] = None
