"""The group `dolab cf`, and `dolab cf score`."""

from pathlib import Path
from typing import Annotated

import typer

from ..output import print_json, show, warn
from ..score import JsonFlag, finish
from . import build as cf_build


def register(app: typer.Typer) -> None:
    cf = typer.Typer(help="Score text-to-image models on counterfactual worlds.", no_args_is_help=True)
    cf_build.register(cf)
    cf.command()(score)
    app.add_typer(cf, name="cf")


def score(
    source: Annotated[
        Path, typer.Argument(metavar="RUN_DIR|SCORES.csv", help="A run's folder, or a row for each question.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Print L1, L2, L3, PRR and RRR. Calls no model."""
    from ...evaluators.cf.score import read_scores
    from ...evaluators.cf.scores import TableScores
    from ...evaluators.cf.tables import run_blocks

    found = read_scores(source)
    if not isinstance(found, TableScores):
        finish(found, as_json=as_json, details=True)
        return
    if as_json:
        print_json(found.model_dump())
    else:
        show(run_blocks(source.name, found, details=True))
    warn(found.warnings, as_json=as_json)
