"""Exporting a pairs file, an episodes file or a suite for other tools."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...core.errors import InputError, require, unknown
from ...core.files import StrPath
from ...datasets.exports.causalvlbench import write_causalvlbench
from ...datasets.exports.folder import new_folder, write_manifest
from ...datasets.exports.png import write_png
from ...datasets.exports.prompts import write_prompts
from ...datasets.store.pairs import Pair, PairsFile, open_pairs
from ...datasets.suites.suite import open_suite
from ..vlm.settings import Settings

FORMATS = ("parquet", "png", "causalvlbench", "questions", "prompts")


def export(
    file: StrPath,
    *,
    format: str,
    out: StrPath,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Path:
    """Write a data file or a suite in another format. `out` gets the whole export or nothing.

    Args:
        file: The file, or an open `PairsFile`. Its rows are read and written one at a time.
        format: "parquet", "png", "causalvlbench" or "questions" for a data file, and "prompts" for a suite.
        out: A new or empty folder.
        progress: Called with the number of rows written so far and the number in all.
        **settings: For "questions": `split`, which is "query" or "support", and the arguments of `evaluate`
            that decide what is asked, such as `tasks`, `protocol` and `shots`.

    Returns:
        The folder.

    Raises:
        InputError: If the file is damaged, the format is unknown or cannot hold it, a setting is bad,
            or `out` is not empty.
    """
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if format == "questions":
        require("pyarrow", "parquet")
        from .export import export_questions

        export_questions(file, out, progress, **settings)
        return Path(out).expanduser()
    defaults = asdict(Settings()) | {"split": "query"}
    for name, value in settings.items():
        if value != defaults.get(name):
            raise InputError(f"`{name}` applies only to the format questions. Leave it out.")
    if format == "prompts":
        suite = open_suite(file)
        with new_folder(out) as folder:
            write_prompts(suite, folder)
        return Path(out).expanduser()
    write = _writer(format)
    pairs = open_pairs(file)
    try:
        with new_folder(out) as folder:
            write(pairs, _rows(pairs, progress), folder)
            write_manifest(pairs, folder, format)
    finally:
        if pairs is not file:
            pairs.close()
    return Path(out).expanduser()


def _writer(format: str) -> Callable[[PairsFile, Iterable[Pair], Path], None]:
    if format == "parquet":
        require("pyarrow", "parquet")
        from ...datasets.exports.parquet import write_parquet

        return write_parquet
    return write_png if format == "png" else write_causalvlbench


def _rows(pairs: PairsFile, progress: Callable[[int, int], None] | None) -> Iterator[Pair]:
    for done, pair in enumerate(pairs, 1):
        yield pair
        if progress:
            progress(done, len(pairs))
