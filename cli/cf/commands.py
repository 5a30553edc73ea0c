"""The group `dolab cf`, and `dolab cf score`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ...core.errors import CheckFailed
from ..output import note, print_json
from ..score import JsonFlag
from . import build as cf_build
from .tables import print_cf_summary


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
    from ...evaluators.cf.score import score_suite

    _finish(score_suite(source), as_json)


def _finish(summary: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(summary)
        for warning in summary["warnings"]:
            note(f"Warning: {warning}")
    else:
        print_cf_summary(summary)
    if summary["complete"]:
        return
    images = summary["counts"]["images"]
    if images["missing"]:
        raise CheckFailed(
            f"{images['missing']} of {sum(images.values())} images are MISSING, and score 0. Add them to the "
            "folder of images, and run the command that made this run again to take them up."
        )
    raise CheckFailed(
        "The run is incomplete, for the causes above. The command that made it will try what is left."
    )
