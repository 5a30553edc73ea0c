"""The group `dolab cf`, with `build` and `score`, and how a suite is described on the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from ..datasets.suites.options import BuildOptions
from .declared import Given, filled, with_flags
from .output import print_json, print_table, progress_bar, say, show, warn
from .score import JsonFlag, finish

NAMED = 3
"""How many places the terminal names for each kind of thing. `--json` names them all."""


def register(app: typer.Typer) -> None:
    cf = typer.Typer(help="Score text-to-image models on counterfactual worlds.", no_args_is_help=True)
    cf.command()(build)
    cf.command()(score)
    app.add_typer(cf, name="cf")


@with_flags(BuildOptions)
def build(
    given: Given,
    as_json: Annotated[bool, typer.Option("--json", help="Print what `dolab info --json` would.")] = False,
) -> None:
    """Build a suite of prompts and questions for text-to-image models."""
    from ..datasets.suites.build import build_suite
    from ..datasets.suites.describe import suite_info

    with progress_bar("Simulating") as progress:
        suite = build_suite(**vars(filled(BuildOptions, given, progress=progress)))
    if as_json:
        print_json(suite_info(suite))
    else:
        print_suite(suite.path, suite_info(suite))


def print_suite(path: Path, info: dict[str, Any]) -> None:
    """A summary of `suite_info`, short enough to read however irregular the source was."""
    say(f"{path}: a suite of {info['n']} groups with {info['questions']} questions")
    if info["distinct_groups"] < info["n"]:
        say(f"Groups with different prompts: {info['distinct_groups']}")
    version = f", version {info['version']}" if info["version"] else ""
    say(f"Source: {info['source']}{version} ({info['authorship']})")
    say(f"Fingerprint: {info['fingerprint']}\n")
    if info["laws"]:
        rows = [(scene, law, count) for scene, laws in info["laws"].items() for law, count in laws.items()]
        print_table(("scene", "altered law", "groups"), rows)
    else:
        print_table(("discipline", "groups"), info["disciplines"].items())
    if info["diagnostics"]:
        say()
        print_table(
            ("diagnostic", "prompts"), ((name, sum(by.values())) for name, by in info["diagnostics"].items())
        )
    kinds: dict[tuple[str, str], list[str]] = {}
    for odd in info["irregularities"]:
        kinds.setdefault((odd["kind"], odd["action"]), []).append(odd["where"])
    if kinds:
        say(f"\nIrregularities (`dolab info {path} --json` lists them all):")
    for (kind, action), places in kinds.items():
        say(f"  {len(places):>3}  {kind}: {action}\n       {_some(places)}")
    groups = [f"{group['key']} ({', '.join(group['levels'])})" for group in info["unjudgeable_groups"]]
    for title, places in (
        ("Groups with derived questions", info["derived_groups"]),
        ("Groups that cannot be judged", groups),
        ("Diagnostic prompts that cannot be judged", info["unjudgeable_items"]),
    ):
        if places:
            say(f"\n{title}: {len(places)}\n       {_some(places)}")


def _some(places: Sequence[str]) -> str:
    places = list(dict.fromkeys(places))
    more = f" and {len(places) - NAMED} more" if len(places) > NAMED else ""
    return ", ".join(places[:NAMED]) + more


def score(
    source: Annotated[
        Path, typer.Argument(metavar="RUN_DIR|SCORES.csv", help="A run's folder, or a row for each question.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Print L1, L2, L3, PRR and RRR. Calls no model."""
    from ..evaluators.cf.score import read_scores
    from ..evaluators.cf.scores import TableScores
    from ..evaluators.cf.tables import run_blocks

    found = read_scores(source)
    if not isinstance(found, TableScores):
        finish(found, as_json=as_json, details=True)
        return
    if as_json:
        print_json(found.model_dump())
    else:
        show(run_blocks(source.name, found, details=True))
    warn(found.warnings, as_json=as_json)
