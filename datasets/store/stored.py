"""Reading one column of a file, past HDF5 where that is several times faster."""

from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib

from .layout import TEXT, Array, Column


class StoredColumn:
    """A dataset of the file at `path`. Damage raises OSError or RuntimeError, as it does in h5py."""

    def __init__(self, dataset: h5py.Dataset, column: Column, path: Path) -> None:
        self._dataset, self._column, self._path = dataset, column, path
        packing = (dataset.chunks, dataset.compression, dataset.shuffle, dataset.fletcher32)
        self.has_image_chunks = packing == (column.chunk, "gzip", False, False)
        """Whether each image is one zlib stream, as it is unless another program has repacked the file."""

    def read(self, selection: Any) -> Array:
        return np.asarray(self._dataset[selection], TEXT if self._column.dtype == TEXT else None)

    def take(self, positions: Array) -> Array:
        """Rows in any order. Only the system caches them, so workers share that memory."""
        if self._mapped is None:
            return np.array([self.read(position) for position in positions.tolist()])
        return np.asarray(self._mapped[positions])

    @cached_property
    def _mapped(self) -> Array | None:
        if self._column.dtype == TEXT or (offset := self._dataset.id.get_offset()) is None:
            return None
        return np.asarray(np.memmap(self._path, self._column.dtype, "r", offset, self._dataset.shape))

    def compressed(self, place: tuple[int, ...]) -> bytes:
        """The chunk of the image at a position and, in a stack, a slot."""
        return bytes(self._dataset.id.read_direct_chunk(self._column.corner(place))[1])

    def image(self, place: tuple[int, ...]) -> Array:
        """Its pixels, which may be read-only."""
        if not self.has_image_chunks:
            return self.read(place)
        try:
            pixels = isal_zlib.decompress(self.compressed(place), bufsize=self._column.image_bytes)
            return np.frombuffer(pixels, self._column.dtype).reshape(self._column.image_shape)
        except (isal_zlib.error, ValueError) as error:  # type: ignore[misc]  # its stub is wrong
            raise OSError(error) from error
