"""Exporting a data file or a suite for other tools."""

from collections.abc import Iterator
from contextlib import closing, nullcontext
from pathlib import Path

from ...core.errors import require
from ...core.options import keywords
from ...datasets.exports.causalvlbench import write_causalvlbench
from ...datasets.exports.folder import new_folder, write_manifest
from ...datasets.exports.png import write_png
from ...datasets.exports.prompts import write_prompts
from ...datasets.store.pairs import PairsFile, open_pairs
from ...datasets.store.row import Pair
from ...datasets.suites.suite import open_suite
from ..editing.instructions import write_edits
from ..runs.options import Progress
from .options import ExportOptions


@keywords(ExportOptions)
def export(options: ExportOptions) -> Path:
    """Write a data file or a suite in another format. `out` gets the whole export or nothing.

    Rows are read and written one at a time. `split` and the arguments that are shared with `evaluate` are
    for the format "questions".

    Returns:
        The folder.

    Raises:
        InputError: If the file is damaged, the format is unknown or cannot hold it, an argument is bad,
            or `out` is not empty.
    """
    if options.format in ("parquet", "questions"):
        require("pyarrow", "parquet")
    if options.format == "prompts":
        suite = open_suite(options.file)
        with new_folder(options.out) as folder:
            write_prompts(suite, folder)
    else:
        pairs = open_pairs(options.file)
        with nullcontext() if pairs is options.file else closing(pairs):
            _write_pairs(pairs, options)
    return Path(options.out).expanduser()


def _write_pairs(pairs: PairsFile, options: ExportOptions) -> None:
    if options.format == "questions":
        from .export import export_questions

        export_questions(pairs, options)
        return
    write = {"png": write_png, "edits": write_edits}.get(options.format, write_causalvlbench)
    if options.format == "parquet":
        from ...datasets.exports.parquet import write_parquet as write
    with new_folder(options.out) as folder:
        write(pairs, _rows(pairs, options.progress), folder)
        write_manifest(pairs, folder, options.format)


def _rows(pairs: PairsFile, progress: Progress | None) -> Iterator[Pair]:
    for done, pair in enumerate(pairs, 1):
        yield pair
        if progress:
            progress(done, len(pairs))
