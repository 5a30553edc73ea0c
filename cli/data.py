"""`dolab scenes`, `info` and `show`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .cf import print_suite
from .output import print_json, print_table, say
from .score import JsonFlag

if TYPE_CHECKING:
    from ..datasets.store.pairs import PairsFile
    from ..scm import VariableSpec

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
    from ..scm import VariableSpec
    from ..simulators.loading import scenes

    found = scenes(names or ())
    if as_json:
        print_json(found)
        return
    for scene in found:
        if "error" in scene:
            say(f"{scene['name']}: {scene['error']}\n")
            continue
        say(f"{scene['name']} (version {scene['version']}): {scene['about']}\n")
        _print_variables(map(VariableSpec.from_json, scene["variables"]), scene["edges"])
        say()
        rows = [(p["name"], _as_typed(p["default"]), p["allowed"], p["about"]) for p in scene["parameters"]]
        print_table(("--set", "default", "allowed", "meaning"), rows)
        say("\n")


def info_command(file: File, as_json: JsonFlag = False) -> None:
    """Describe a file."""
    from ..datasets.info import info
    from ..datasets.store.hdf5 import format_of
    from ..datasets.store.pairs import PairsFile

    if as_json:
        print_json(info(file))
    elif format_of(file) == "dolab-suite":
        print_suite(file, info(file))
    else:
        with PairsFile(file) as pairs:
            _print_data_file(pairs)


def _print_data_file(pairs: "PairsFile") -> None:
    from ..datasets.info import all_edges, count_clear, count_splits, count_targets

    clear, rates = count_clear(pairs), pairs.rejection_rates
    say(f"{pairs.path}: {len(pairs)} pairs of {pairs.scene} (version {pairs.scene_version})")
    if shard := pairs.config.get("shard"):
        say("This is shard {}/{} of {} rows.".format(*shard, pairs.config["n"]))
    facts = {
        "Format": f"{pairs.format} {pairs.format_version}",
        "Pictures": f"{pairs.style}, {pairs.size} px" if pairs.size else "none: the states are text",
        "Further pictures": ", ".join(pairs.layout.extra_pictures),
        "Mask ids": ", ".join(f"{n} {each['name']}" for n, each in enumerate(pairs.mask_ids)),
        "Seed": pairs.seed,
        "Design": "; ".join(f"{key} {_as_typed(value)}" for key, value in pairs.design.to_json().items()),
        "Clear rows": f"{clear} can be asked about" if clear < len(pairs) else "",
        "Splits": _listed(count_splits(pairs)),
        "Targets": _listed(count_targets(pairs)),
        "Parameters": " ".join(f"{key}={_as_typed(x)}" for key, x in pairs.config["parameters"].items()),
        "Rejected": ", ".join(f"{rate:.0%} of {name.replace('_', ' ')}s" for name, rate in rates.items()),
        "Fingerprint": pairs.fingerprint,
        "State fingerprint": pairs.state_fingerprint,
    }
    for name, value in facts.items():
        if value != "":
            say(f"{name + ':':<19}{value}")
    say()
    _print_variables(pairs.variables, all_edges(pairs))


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


def _print_variables(variables: Iterable["VariableSpec"], edges: Sequence[Sequence[str]] | None) -> None:
    rows = []
    for variable in variables:
        parents = [cause for cause, effect in edges or () if effect == variable.name]
        boundaries = f"{_as_typed(list(variable.boundaries))} {variable.unit}" if variable.unit else ""
        causes = "new in each row" if edges is None else ", ".join(parents)
        target = "hidden" if variable.hidden else "yes" if variable.target else "no"
        rows.append((variable.name, ", ".join(variable.labels), boundaries, causes, target))
    print_table(("variable", "labels", "boundaries", "parents", "target"), rows)
