"""What a generator is asked for and what it gives back. A generator knows no kind of run."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import PIL.Image

from ..messages import Picture, Usage

USUAL_SIZE = (1024, 1024)  # of the images of large generators and editors
DrawingStatus = Literal["ok", "missing", "refused", "failed"]


def image_seed(seed: int, name: str, sample: int) -> int:
    """Hashed, so that neighbouring seeds share no image and `limit` changes none. It fits any API's int32."""
    digest = hashlib.sha256(json.dumps([seed, name, sample]).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


@dataclass(frozen=True)
class ImageRequest:
    """One image to draw."""

    name: str
    """Unique to the prompt within a run. It is also the path of its images, less sample and extension."""
    prompt: str
    seed: int
    sample: int = 0
    samples: int = 1
    """How many images of this prompt the run has."""
    is_rewritten: bool = False
    """Whether a model wrote the prompt, which is then recorded with the image."""
    picture: Picture | None = None
    """The one to edit, if any."""
    intervention: Mapping[str, float] | None = None
    """What the prompt asks of the picture, as values by name."""

    def resized(self, size: tuple[int, int] | None) -> PIL.Image.Image:
        """Its picture at the size that an editor needs, if it needs one."""
        assert self.picture
        image = self.picture.pil()
        return image.resize(size, PIL.Image.Resampling.LANCZOS) if size else image

    def shrinks(self, size: tuple[int, int] | None) -> bool:
        """Whether its picture cannot be read at this size."""
        return bool(self.picture and size and min(size) < self.picture.least_size)


@dataclass(frozen=True)
class ImageReply:
    """The bytes of an image file, or why there are none. The other fields are those of a `Drawing`."""

    data: bytes = b""
    status: DrawingStatus = "ok"
    seed: int | None = None
    """The seed that was used, if any."""
    cut: str = ""
    revised_prompt: str = ""
    error: str = ""
    permanent: bool = False
    """The request failed in a way that sending it again cannot change."""
    shrunk: bool = False
    usage: Usage | None = None


Drawn = Iterator[tuple[ImageRequest, ImageReply]]


class Generator(Protocol):
    def identity(self) -> dict[str, Any]:
        """Everything that decides its images, as JSON, with its name under "model". It holds no secret."""

    def draw(self, requests: Iterable[ImageRequest]) -> Drawn:
        """Yield each image as soon as it is ready. A fault that would fail them all raises a `DolabError`."""

    def notes(self) -> dict[str, Any]:
        """Facts found while drawing, as JSON for run.json."""
        return {}

    def close(self) -> None:
        """Free its memory and connections."""
        return
