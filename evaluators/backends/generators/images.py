"""Images as files in a run's folder: the bytes are kept as they came, and are read as 8-bit RGB."""

import hashlib
import io
import warnings
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from ....core.errors import InputError
from ....core.files import atomic
from .options import MAX_PIXELS, PIXEL_LIMIT
from .protocol import DrawingStatus, ImageReply, ImageRequest

IMAGES_FOLDER = "images"
SUFFIXES = {"PNG": ".png", "JPEG": ".jpg", "MPO": ".jpg", "WEBP": ".webp"}
BLACK = 2  # the brightest value, of 255, that lossy compression leaves in a black image


@dataclass(frozen=True)
class Drawing:
    """The record of asking a generator for one image. A line of images.jsonl."""

    name: str
    sample: int
    status: DrawingStatus
    """`missing` and `refused` score 0. `failed` is left out of the scores."""
    path: str = ""
    """Relative to the run's folder."""
    sha256: str = ""
    size: tuple[int, int] | None = None
    seed: int | None = None
    """None if the generator takes no seed."""
    black: bool = False
    cut: str = ""
    """The end of the prompt, if a text encoder had no room for it."""
    revised_prompt: str = ""
    """What the generator's server made of the prompt, if it changed it."""
    error: str = ""
    rewritten_prompt: str = ""
    """What the generator was given in place of the prompt, if the run has a rewriter."""
    shrunk: bool = False
    """Whether an editor was given its picture too small to be read."""

    def __post_init__(self) -> None:
        # A report opens these paths, and a run may have come from anyone.
        path = PureWindowsPath(self.path)
        if path.anchor or ".." in path.parts:
            raise ValueError(f"the path {self.path!r} leads out of the run's folder")


class NotAnImage(Exception):
    """The message says what it is instead."""


def store_image(folder: Path, request: ImageRequest, reply: ImageReply) -> Drawing:
    """Write the reply's image into a run's folder, if it is one, and return its record."""
    record = Drawing(
        request.name,
        request.sample,
        reply.status,
        seed=reply.seed,
        cut=reply.cut,
        revised_prompt=reply.revised_prompt,
        error=reply.error,
        shrunk=reply.shrunk,
        rewritten_prompt=request.prompt if request.is_rewritten else "",
    )
    if reply.status != "ok":
        return record
    try:
        pixels, suffix = decode(reply.data)
    except NotAnImage as error:
        return replace(record, status="failed", error=f"The image for {request.name} is unusable: {error}.")
    number = f"_s{request.sample}" if request.samples > 1 else ""
    path = f"{IMAGES_FOLDER}/{request.name}{number}{suffix}"
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    with atomic(folder / path) as temporary:
        temporary.write_bytes(reply.data)
    return replace(
        record,
        path=path,
        sha256=hashlib.sha256(reply.data).hexdigest(),
        size=(pixels.shape[1], pixels.shape[0]),
        black=bool(pixels.max() <= BLACK),
    )


def read_bytes(folder: Path, drawing: Drawing) -> bytes:
    """The file of a run's image. Raises `InputError` unless it is the one that was recorded."""
    remedy = "Restore it, or delete it and run the command that made it again."
    try:
        data = (folder / drawing.path).read_bytes()
    except OSError as error:
        raise InputError(
            f"{folder.name}/{drawing.path} cannot be read: {error.strerror}. {remedy}"
        ) from error
    if hashlib.sha256(data).hexdigest() != drawing.sha256:
        raise InputError(f"{folder.name}/{drawing.path} has changed since the run stored it. {remedy}")
    return data


def read_pixels(folder: Path, drawing: Drawing) -> NDArray[np.uint8]:
    """The pixels of a run's image. Raises `InputError` as `read_bytes` does."""
    try:
        return decode(read_bytes(folder, drawing))[0]
    except NotAnImage as error:
        raise InputError(f"{folder.name}/{drawing.path} is unusable: {error}. Delete it.") from error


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
