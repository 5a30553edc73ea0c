"""Writing a data file from blocks of rows, and reading blocks back without decompressing their images."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import h5py
import numpy as np

from .hdf5 import READ_ERRORS, Hdf5Writer, damaged
from .layout import BLOCK_BYTES, FINGERPRINTS, Block, Header, ImageKey, notes_digest, row_of
from .pairs import PairsFile

DIGEST_ROWS = 4096
INDEX_CACHE_BYTES = 256 << 10
"""Left alone, HDF5 keeps ever more of a file's chunk index, though rows in order need only its end."""


def write_file(path: Path, header: Header, rows: int, blocks: Iterable[Block]) -> None:
    """Write a whole file from its blocks, in order. `path` should be temporary until this returns."""
    layout = header.layout
    with Hdf5Writer(path) as writer:
        with writer.turn() as file:
            _limit_cache(file)
            file.attrs.update({key: value for key, value in header.attrs.items() if key not in FINGERPRINTS})
            if header.graph is not None:
                file["graph"] = header.graph
            datasets = {
                name: file.create_dataset(name, (rows, *column.shape), column.stored_type)
                for name, column in layout.columns.items()
            }
            images = {
                name: file.create_dataset(
                    name, (rows, *column.shape), column.dtype, chunks=column.chunk, compression="gzip"
                ).id
                for name, column in layout.image_columns.items()
            }
        written, rejections = 0, np.zeros(2)
        for block in blocks:
            with writer.turn():
                for name, dataset in datasets.items():
                    dataset[written : written + len(block)] = block.columns[name].astype(dataset.dtype)
                for offset, compressed in enumerate(block.images):
                    keys = layout.images_of(row_of(block.columns, offset))
                    for (name, slot), image in zip(keys, compressed, strict=True):
                        corner = layout.image_columns[name].corner((written + offset, *slot))
                        images[name].write_direct_chunk(corner, image)
            written += len(block)
            rejections += block.columns["rejections"].sum(axis=0)
        if written != rows:
            raise RuntimeError(f"{written} rows were given for a file of {rows}.")
        with writer.turn() as file:
            groups = datasets["group"][-1] - datasets["group"][0] + 1 if "group" in datasets else rows
            rates = (rejections / (rejections + np.array([groups, rows]))).tolist()
            file.attrs["rejection_rates"] = json.dumps({"before_state": rates[0], "new_value": rates[1]})
            file.attrs["notes_digest"] = notes_digest(file.attrs)
            for attribute, name in FINGERPRINTS.items():
                starts = range(0, rows, DIGEST_ROWS)
                digests = (datasets[name][start : start + DIGEST_ROWS] for start in starts)
                file.attrs[attribute] = header.fingerprint(digests, attribute)


def read_blocks(pairs: PairsFile) -> Iterator[Block]:
    """All of a finished file's rows, with their images as they are stored."""
    _limit_cache(pairs.hdf5)
    layout = pairs.layout
    for name in layout.image_columns:
        if not pairs.stored(name).has_image_chunks:
            raise damaged(pairs.path, f"{name} was repacked, and is no longer one gzip chunk an image")

    def compressed(position: int, key: ImageKey) -> bytes:
        try:
            return pairs.stored(key[0]).compressed((position, *key[1]))
        except READ_ERRORS as error:
            raise damaged(pairs.path, f"{key[0]} is missing at position {position}") from error

    step = max(1, BLOCK_BYTES * len(pairs) // pairs.hdf5.id.get_filesize())
    for start in range(0, len(pairs), step):
        columns = {name: pairs.read(name, slice(start, start + step)) for name in layout.columns}
        rows = [
            [compressed(start + offset, key) for key in layout.images_of(row_of(columns, offset))]
            for offset in range(len(columns["index"]))
        ]
        yield Block(columns, rows)


def _limit_cache(file: h5py.File) -> None:
    config = file.id.get_mdc_config()
    config.set_initial_size = True
    config.initial_size = config.min_size = config.max_size = INDEX_CACHE_BYTES
    file.id.set_mdc_config(config)
