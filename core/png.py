"""Pixels as a PNG file."""

import struct
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB = 0, 2
_UP = 2
"""The filter that stores each byte as its difference from the one above."""


def png_bytes(pixels: NDArray[Any]) -> bytes:
    """Encode (H, W, 3) colours or (H, W) greys, of 8 or 16 bits.

    Pillow tries five filters on every line and compresses with zlib. That takes over ten times as long, for
    files of our pictures that are about a tenth smaller.
    """
    height, width = pixels.shape[:2]
    lines = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    filtered = np.empty((height, 1 + lines.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _UP, lines[0]
    np.subtract(lines[1:], lines[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, _RGB if pixels.ndim == 3 else _GREY)
    chunks = (b"IHDR" + header, b"IDAT" + isal_zlib.compress(filtered.data, 1), b"IEND")
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", isal_zlib.crc32(chunk))
        for chunk in chunks
    )
