"""`dolab generate` and `dolab merge`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import InputError
from ..core.options import fields_of
from ..datasets.generation.options import GenerateOptions, RegenerateOptions
from .declared import Given, filled, with_flags
from .output import progress_bar, say

if TYPE_CHECKING:
    from ..datasets.store.pairs import PairsFile


@with_flags(GenerateOptions)
def generate(
    given: Given,
    original: Annotated[
        Path | None, typer.Option("--from", help="Generate this file's states again, with any pictures.")
    ] = None,
) -> None:
    """Generate intervention pairs. If it is cut short, the same command goes on where it stopped.

    In place of a scene, it takes a recipe's .toml file, or the recipe `paper`.
    """
    from ..datasets.generation import generate as api
    from ..datasets.generation.recipe import generate_recipe, is_recipe

    chosen = filled(GenerateOptions, given).given(GenerateOptions)
    extra = [f"`{name}`" for name in chosen if name not in fields_of(RegenerateOptions)]
    if original and (extra or is_recipe(chosen.get("scene"))):
        raise InputError(
            f"--from repeats one file's states, so leave out {', '.join(extra) or 'the recipe'}."
        )
    with progress_bar("Generating") as progress:
        if original:
            files = [api.regenerate(original, progress=progress, **chosen)]
        elif is_recipe(chosen.get("scene")):
            files = generate_recipe(chosen.pop("scene"), progress=progress, **chosen)
        else:
            files = [api.generate(progress=progress, **chosen)]
    for file in files:
        _print_file(file)
    if original:
        _print_confirmation(original, files[0])


def merge(
    shards: Annotated[list[Path], typer.Argument(help="Every shard of one command, in any order.")],
    out: Annotated[Path, typer.Option("-o", "--out", help="The file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Join the shards of `dolab generate --shard I/N` into one file."""
    from ..datasets.generation.merge import merge

    with progress_bar("Merging") as progress:
        file = merge(shards, out=out, force=force, progress=progress)
    _print_file(file)


def _print_file(file: "PairsFile") -> None:
    with file:
        shard = ", shard {}/{}".format(*file.config["shard"]) if file.config.get("shard") else ""
        kind = file.format.removeprefix("dolab-")
        say(f"{file.path}: {len(file):,} {kind} of {file.scene}{shard}, fingerprint {file.fingerprint}")


def _print_confirmation(original: Path, file: "PairsFile") -> None:
    from ..datasets.store.pairs import PairsFile

    with PairsFile(original) as old:
        if old.state_fingerprint == file.state_fingerprint:
            say(f"State fingerprint confirmed: {file.state_fingerprint}")
        else:
            say(f"Every row that {original} also has is confirmed to be in the same state.")


def register(app: typer.Typer) -> None:
    app.command("generate")(generate)
    app.command("merge")(merge)
