"""What every export shares: a folder that appears whole or not at all, its manifest, and PNG images."""

import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import PIL.Image

from ...core.errors import InputError
from ...core.files import StrPath, room_for, sole_writer, writable_folder
from ...core.png import png_bytes
from ..store.layout import SIDES, Array
from ..store.pairs import PairsFile
from ..store.row import Pair

MANIFEST = "dolab.json"
FORMAT, FORMAT_VERSION = "dolab-export", 1
_STAGING = ".dolab-export"


@contextmanager
def new_folder(out: StrPath) -> Iterator[Path]:
    """Yield a hidden folder to fill. If the block succeeds, what it holds becomes `out`."""
    out = Path(out).expanduser()
    # An empty folder may be a mount point or someone's working directory, so it is filled, not replaced.
    staging = writable_folder(out) / _STAGING if os.path.isdir(out) else _beside(out)
    _check_unused(out)
    staging.mkdir(exist_ok=True)
    content = staging / "content"
    with sole_writer(staging / "lock", out), room_for(out):
        try:
            shutil.rmtree(content, ignore_errors=True)  # left by an export that was killed
            content.mkdir()
            yield content
            _check_unused(out)
            if out.is_dir():
                for entry in sorted(content.iterdir(), key=lambda entry: entry.name == MANIFEST):
                    entry.rename(out / entry.name)
            else:
                content.rename(out)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    with suppress(OSError):  # Windows cannot remove the lock while it is held.
        staging.rmdir()


def _beside(out: Path) -> Path:
    return writable_folder(out.parent) / f".{out.name}{_STAGING}"


def _check_unused(out: Path) -> None:
    if not os.path.isdir(out):
        if os.path.lexists(out):
            raise InputError(f"{out} exists and is not a folder. Give the name of a new or empty folder.")
    elif any(entry.name not in (_STAGING, ".DS_Store") for entry in out.iterdir()):
        raise InputError(f"{out} is not empty, and an export replaces nothing. Give a new or empty folder.")


def save_manifest(folder: Path, layout: str, **facts: object) -> None:
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "layout": layout, **facts}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def write_manifest(pairs: PairsFile, folder: Path, layout: str, **more: object) -> None:
    """Say what was exported, with all that is needed to understand the rows and to make them again."""
    save_manifest(
        folder,
        layout,
        source_format=pairs.format,
        scene=pairs.scene,
        scene_version=pairs.scene_version,
        seed=pairs.seed,
        n=len(pairs),
        fingerprint=pairs.fingerprint,
        config=pairs.config,
        variables=[variable.to_json() for variable in pairs.variables],
        **({"mask_ids": pairs.mask_ids} if pairs.mask_ids else {}),
        graph=None if pairs.graph is None else pairs.graph.tolist(),
        words=pairs.words.to_json(),
        **more,
    )


def images_of(pair: Pair) -> Iterator[tuple[str, bytes]]:
    """(file name, PNG) for the before image, the after image, then any evidence in the order it is shown."""
    sources = [pair.before.read_image, pair.after.read_image, *(trial.read_image for trial in pair.evidence)]
    roles = ["before", "after", *(f"evidence_{number + 1}" for number in range(len(pair.evidence)))]
    for role, read in zip(roles, sources, strict=True):
        yield f"{pair.index:06d}_{role}.png", png_bytes(read())


def extras_of(pair: Pair) -> Iterator[tuple[str, bool, list[tuple[str, bytes]]]]:
    """Each column of further pictures, such as "before_mask", whether it is a stack, and its files."""
    for side, view in zip(SIDES, (pair.before, pair.after), strict=True):
        for name in view.extras:
            column, stacked = f"{side}/{name}".replace("/", "_"), "/" in name
            stem, pixels = f"{pair.index:06d}_{column}", view.read(name)
            stems = [f"{stem}_{place:02d}" for place in range(len(pixels))] if stacked else [stem]
            yield column, stacked, list(map(_lossless_file, stems, pixels if stacked else [pixels]))


def _lossless_file(stem: str, pixels: Array) -> tuple[str, bytes]:
    """A file's name and content: PNG, or TIFF for depths, since PNG holds no fractions."""
    if pixels.dtype.kind != "f":
        return f"{stem}.png", png_bytes(pixels)
    encoded = io.BytesIO()
    PIL.Image.fromarray(pixels).save(encoded, "TIFF", compression="tiff_adobe_deflate")
    return f"{stem}.tif", encoded.getvalue()


def numbers_of(pairs: PairsFile, pair: Pair) -> dict[str, Any]:
    """The row's cameras and the times of its frames, as nested lists, by their columns in an export."""
    return {
        name.replace("/", "_"): pairs.read(name, pair.index - pairs.read("index", 0)).tolist()
        for name in pairs.layout.extra_columns
    }


def save_images(pair: Pair, folder: Path, within: str) -> list[str]:
    """Write a row's images under `folder / within`, and return their paths relative to `folder`."""
    (folder / within).mkdir(parents=True, exist_ok=True)
    paths = []
    for name, data in images_of(pair):
        paths.append(f"{within}/{name}")
        (folder / paths[-1]).write_bytes(data)
    return paths
