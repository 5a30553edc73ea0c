"""Joining shards into the file that one run would have written. This needs no scene."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import StrPath, check_room, output_file
from ...core.options import listed
from ..store.hdf5 import damaged
from ..store.layout import FORMAT_VERSION, Block
from ..store.pairs import PairsFile
from ..store.writer import read_blocks
from .config import other_settings
from .existing import ExistingFile
from .options import Progress
from .parts import Parts

NAMED = 8
"""How many gaps and overlaps a message names."""


def merge(
    shards: Iterable[StrPath], *, out: StrPath, force: bool = False, progress: Progress | None = None
) -> PairsFile:
    """Join shards into the file that one run would have written.

    Args:
        shards: Every shard of one `generate` command, in any order.
        out: The HDF5 file to write.
        force: Replace `out` if it exists.
        progress: Called with the number of rows that are done, and the total.

    Returns:
        The file, open for reading.

    Raises:
        InputError: The shards have different settings, leave a gap or overlap, or one is damaged.
    """
    if not (given := listed(shards)):
        raise InputError("Give the shards to merge.")
    files = sorted(map(ExistingFile.of, given), key=lambda shard: shard.config.rows.start)
    first = files[0]
    for shard in files[1:]:
        if found := other_settings(_settings(shard), _settings(first)):
            raise InputError(
                f"{shard.pairs.path} does not belong with {first.pairs.path}: its {found}. "
                "Merge only shards of one command."
            )
    _check_cover(files)
    target = Path(out).expanduser()
    if target.exists() and any(target.samefile(shard.pairs) for shard in files):
        raise InputError(f"{target} is one of the shards. Choose another name for the merged file.")
    path, total = output_file(out, force=force), first.config.n
    attrs = {**first.pairs.header.attrs, "config": json.dumps(replace(first.config, shard=None).to_json())}
    if not first.pairs.outdated:
        attrs["format_version"] = FORMAT_VERSION
    header = replace(first.pairs.header, attrs=attrs)

    def blocks() -> Iterator[Block]:
        done = 0
        for shard in files:
            with shard.pairs as pairs:
                for block in read_blocks(pairs):
                    if block.indices != list(range(done, done + len(block))):
                        raise damaged(pairs.path, "its rows are out of order")
                    yield block
                    done += len(block)
                    if progress:
                        progress(done, total)

    parts = Parts(path, {})
    with parts.locked():
        if parts.spans() and not force:
            raise InputError(
                f"{parts.folder} holds an unfinished run. Choose another name, or give `force=True`."
            )
        check_room(path, sum(os.path.getsize(shard.pairs) for shard in files))
        parts.finish(header, total, blocks(), replace=force)
    return PairsFile(path)


def _settings(shard: ExistingFile) -> dict[str, Any]:
    return {
        **shard.config.row_settings,
        "n": shard.config.n,
        **shard.pairs.header.provenance,
        **shard.pairs.header.meaning,
    }


def _check_cover(shards: list[ExistingFile]) -> None:
    """Refuse unless the shards, in order of their first rows, hold each row once."""
    faults, reached, last = [], 0, shards[0]
    for shard in shards:
        rows = shard.config.rows
        if rows.start > reached:
            faults.append(_gap(range(reached, rows.start), shard))
        elif rows.start < reached:
            both = f"rows {rows.start:,} to {min(reached, rows.stop) - 1:,}"
            faults.append(f"{last.pairs.path} and {shard.pairs.path} overlap in {both}")
        if rows.stop > reached:
            reached, last = rows.stop, shard
    if reached < last.config.n:
        faults.append(_gap(range(reached, last.config.n), last))
    if faults:
        more = f"; and {len(faults) - NAMED} more" if len(faults) > NAMED else ""
        raise InputError(
            f"These shards do not make a whole file: {'; '.join(faults[:NAMED])}{more}. Give each shard once."
        )


def _gap(rows: range, neighbour: ExistingFile) -> str:
    """A gap in words, with the shards that would fill it if it was cut like its neighbour."""
    n, (_, count) = neighbour.config.n, neighbour.config.shard or (0, 1)
    first, last = (((row + 1) * count - 1) // n for row in (rows[0], rows[-1]))
    named = f"shard {first}/{count}" if first == last else f"shards {first}/{count} to {last}/{count}"
    return f"there is a gap where rows {rows[0]:,} to {rows[-1]:,} are missing ({named})"
