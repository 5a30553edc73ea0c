"""`dolab new-scene` and `check-scene`."""

import shlex
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..datasets.generation.options import parse_assignments
from .output import print_json, progress_bar, say
from .score import JsonFlag

if TYPE_CHECKING:
    from ..evaluators.checks.check_scene import SceneReport


def register(app: typer.Typer) -> None:
    app.command("new-scene")(new_scene_command)
    app.command("check-scene")(check_scene_command)


def new_scene_command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What files and results will call the scene.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE.py", help="The file to write. [default: NAME.py]"),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a complete, working scene to start your own from."""
    from ..simulators.scaffold import new_scene

    file = shlex.quote(str(new_scene(name, out, force=force)))
    say(
        f"Wrote {file}. Edit it, then:\n  dolab check-scene {file}\n  dolab generate {file} -n 20 -o trial.h5"
    )


def check_scene_command(
    scene: Annotated[str, typer.Argument(metavar="SCENE", help="A scene's name, or the path of its file.")],
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A parameter from `dolab scenes`; repeat it for more."
        ),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Try fewer states and skip the slowest checks, while you edit.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Check that a scene gives sound pairs, pictures and prompts."""
    from ..evaluators.checks.check_scene import check_scene

    # A scene that is being written often prints, and stdout is for the result.
    with progress_bar("Checking") as progress, redirect_stdout(sys.stderr):
        report = check_scene(scene, parse_assignments(assignments or ()), quick=quick, progress=progress)
    if as_json:
        print_json(report.to_json())
    else:
        _print_report(report)
        if quick and report.ok:
            say("Before you use its data, check it without --quick.")
    if not report.ok:
        raise typer.Exit(1)


def _print_report(report: "SceneReport") -> None:
    for check in report.checks:
        say(f"{check.status.upper() if check.findings else check.status:<8} {check.name:<12} {check.about}")
        for finding in check.findings:
            say(f"    {finding.variable + ': ' if finding.variable else ''}{finding.problem}")
            if finding.sample:
                say(f"      sample: {_listed(finding.sample)}")
            if finding.intervention:
                say(f"      then set: {_listed(finding.intervention)}")
            say(f"      change: {finding.remedy}")
    statuses = [check.status for check in report.checks]
    counts = [
        f"{statuses.count(s)} {'with a warning' if s == 'warning' else s}" for s in dict.fromkeys(statuses)
    ]
    say(f"\n{report.scene} {'passes' if report.ok else 'fails'}: {', '.join(counts)}.")


def _listed(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in values.items())
