"""The options of `study`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from ...core.files import StrPath
from ...core.options import Option
from ...datasets.generation.options import Workers
from ..runs.options import Progress, Spending

ProgressFor = Callable[[str], AbstractContextManager[Progress | None]]


@dataclass(frozen=True)
class StudyOptions(Spending):
    file: Annotated[StrPath, Option("The data, the models and the settings, in TOML.", flag="STUDY.toml")]
    out: Annotated[StrPath, Option("The folder for everything.", flag="--out -o", metavar="DIR")]
    _: KW_ONLY
    only: Annotated[
        str | Sequence[str],
        Option(
            "Ask only these models, generators or judges. The report has all that answered.", metavar="MODEL"
        ),
    ] = ()
    dry_run: Annotated[bool, Option("Call no model: make the data, and estimate what is left to ask.")] = (
        False
    )
    workers: Workers = None
    progress_for: Annotated[
        "ProgressFor | None",
        Option(
            "Takes a step's name, and returns a context that gives a progress callback or None.", flag=None
        ),
    ] = None
