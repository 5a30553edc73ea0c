"""Images as files: the bytes are kept as they came, and judges see them as 8-bit RGB."""

import io
import warnings
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

SUFFIXES = {"PNG": ".png", "JPEG": ".jpg", "MPO": ".jpg", "WEBP": ".webp"}
BLACK = 2  # the brightest value, of 255, that lossy compression leaves in a black image
MAX_PIXELS = 8192 * 8192
PIXEL_LIMIT = "an image may have at most as many pixels as 8192 x 8192"


class NotAnImage(Exception):
    """The message says what it is instead."""


def decode(data: bytes) -> tuple[NDArray[np.uint8], str]:
    """The pixels as a viewer shows them, upright and over white, and the extension that suits the bytes."""
    try:
        with warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning):
            opened = PIL.Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP"])
        if opened.width * opened.height > MAX_PIXELS:
            raise NotAnImage(f"it is {opened.width} x {opened.height}, and {PIXEL_LIMIT}")
        image = PIL.ImageOps.exif_transpose(opened)
        if image.mode.startswith("I"):
            # Pillow clips 16-bit grey to white instead of scaling it.
            image = PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = PIL.Image.new("RGBA", image.size, "white")
            image = PIL.Image.alpha_composite(white, image.convert("RGBA"))
        return np.asarray(image.convert("RGB")), SUFFIXES[str(opened.format)]
    except PIL.UnidentifiedImageError:
        raise NotAnImage("it is not a PNG, JPEG or WebP image") from None
    except PIL.Image.DecompressionBombError:
        raise NotAnImage(f"it is too large: {PIXEL_LIMIT}") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise NotAnImage(f"the image is damaged ({error})") from error


def encode(image: object) -> bytes:
    """The bytes of a PIL image, an array, a file's path, or bytes."""
    if isinstance(image, bytes):
        return image
    if isinstance(image, str | Path):
        return Path(image).read_bytes()
    if isinstance(image, np.ndarray):
        image = PIL.Image.fromarray(_as_uint8(image))
    if not isinstance(image, PIL.Image.Image):
        raise NotAnImage(f"it is {type(image).__name__}, not a PIL image, an array, bytes or a path")
    encoded = io.BytesIO()
    (image.convert("RGB") if image.mode in ("CMYK", "YCbCr", "HSV") else image).save(encoded, "PNG")
    return encoded.getvalue()


def _as_uint8(pixels: NDArray[np.floating | np.uint8]) -> NDArray[np.uint8]:
    if pixels.ndim != 2 and (pixels.ndim != 3 or pixels.shape[2] not in (3, 4)):
        raise NotAnImage(f"its shape is {pixels.shape}, not (height, width, 3)")
    if pixels.dtype.kind == "f" and ((pixels >= 0) & (pixels <= 1)).all():
        return np.rint(pixels * 255).astype(np.uint8)
    if pixels.dtype != np.uint8:
        raise NotAnImage("its values are neither uint8 nor floats from 0 to 1")
    return pixels.astype(np.uint8)
