"""`dolab scenes`, `info` and `show`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from .cf.build import print_suite
from .output import print_json, print_table, say
from .score import JsonFlag

File = Annotated[Path, typer.Argument(metavar="FILE.h5", help="A data file or a suite.")]


def register(app: typer.Typer) -> None:
    app.command("scenes")(scenes_command)
    app.command("info")(info_command)
    app.command("show")(show_command)


def scenes_command(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[SCENE]...", help="Names or files. [default: all]")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the scenes with their variables, graphs and parameters."""
    from ..simulators.catalogue import scenes

    found = scenes(names or ())
    if as_json:
        print_json(found)
        return
    for scene in found:
        if "error" in scene:
            say(f"{scene['name']}: {scene['error']}\n")
            continue
        say(f"{scene['name']} (version {scene['version']}): {scene['about']}\n")
        _print_variables(scene)
        say()
        rows = [(p["name"], _as_typed(p["default"]), p["allowed"], p["about"]) for p in scene["parameters"]]
        print_table(("--set", "default", "allowed", "meaning"), rows)
        say("\n")


def info_command(file: File, as_json: JsonFlag = False) -> None:
    """Describe a file."""
    from ..datasets.info import info

    found = info(file)
    if as_json:
        print_json(found)
    elif "scene" not in found:
        from ..datasets.suites.describe import suite_info

        print_suite(file, suite_info(file))
    else:
        rates = found["rejection_rates"]
        say(f"{file}: {found['n']} pairs of {found['scene']} (version {found['scene_version']})")
        if found["shard"]:
            say("This is shard {}/{} of {} rows.".format(*found["shard"], found["config"]["n"]))
        facts = {
            "Format": f"{found['format']} {found['format_version']}",
            "Pictures": f"{found['style']}, {found['size']} px"
            if found["size"]
            else "none: the states are text",
            "Further pictures": ", ".join(found["pictures"]),
            "Mask ids": ", ".join(f"{n} {each['name']}" for n, each in enumerate(found["mask_ids"])),
            "Seed": found["seed"],
            "Design": "; ".join(f"{key} {_as_typed(value)}" for key, value in found["design"].items()),
            "Clear rows": f"{found['clear']} can be asked about" if found["clear"] < found["n"] else "",
            "Splits": _listed(found["splits"]),
            "Targets": _listed(found["targets"]),
            "Parameters": " ".join(
                f"{key}={_as_typed(value)}" for key, value in found["config"]["parameters"].items()
            ),
            "Rejected": ", ".join(f"{rate:.0%} of {name.replace('_', ' ')}s" for name, rate in rates.items()),
            "Fingerprint": found["fingerprint"],
            "State fingerprint": found["state_fingerprint"],
        }
        for name, value in facts.items():
            if value != "":
                say(f"{name + ':':<19}{value}")
        say()
        _print_variables(found)


def show_command(
    file: File,
    out: Annotated[
        Path,
        typer.Option(
            "--out", "-o", metavar="SHEET.png", help="The picture to write. A .gif plays the frames."
        ),
    ],
    rows: Annotated[int, typer.Option("--rows", "-n", help="How many rows to show.")] = 8,
    force: Annotated[bool, typer.Option("--force", help="Replace the picture if it exists.")] = False,
) -> None:
    """Save a contact sheet of a file's first rows."""
    from ..datasets.show import show

    say(f"Wrote {show(file, out, rows=rows, force=force)}")


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())


def _as_typed(value: object) -> str:
    """A parameter's value as `--set` takes it."""
    if isinstance(value, list):
        return ",".join(map(_as_typed, value))
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)


def _print_variables(scene: Mapping[str, Any]) -> None:
    rows = []
    for variable in scene["variables"]:
        parents = [cause for cause, effect in scene["edges"] or () if effect == variable["name"]]
        rows.append(
            (
                variable["name"],
                ", ".join(variable["labels"]),
                f"{_as_typed(list(variable['boundaries']))} {variable['unit']}" if variable["unit"] else "",
                "new in each row" if scene["edges"] is None else ", ".join(parents),
                "hidden" if variable["hidden"] else "yes" if variable["target"] else "no",
            )
        )
    print_table(("variable", "labels", "boundaries", "parents", "target"), rows)
