"""What a generator is asked for and what it gives back. A generator knows nothing of judging."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from ....core.errors import InputError
from ...cf.records import DrawingStatus, PromptEntry
from ...runs.folder import Json
from .images import MAX_PIXELS, PIXEL_LIMIT


@dataclass(frozen=True)
class ImageSettings:
    """None leaves a setting to the generator."""

    steps: int | None = None
    guidance: float | None = None
    size: tuple[int, int] | None = None
    """Width and height in pixels."""
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.steps is not None and self.steps < 1:
            raise InputError(f"`steps` must be 1 or more, not {self.steps}.")
        if self.guidance is not None and not 0 <= self.guidance < math.inf:
            raise InputError(f"`guidance` must be a number of 0 or more, not {self.guidance}.")
        try:
            json.dumps({**self.arguments}, allow_nan=False)
        except (TypeError, ValueError):
            raise InputError('`generator_args` must be a JSON object, such as {"quality": "low"}.') from None
        if taken := {"prompt", "seed", "generator", "n", "num_images_per_prompt"} & self.arguments.keys():
            raise InputError(f"dolab sets {min(taken)!r} itself. Remove it from `generator_args`.")

    def given(self) -> Json:
        named = {"steps": self.steps, "guidance": self.guidance, "size": self.size}
        return {name: value for name, value in named.items() if value is not None}

    def refuse(self, generator: str, *, allowed: Iterable[str] = ()) -> None:
        """A setting that a generator would ignore must not be recorded as if it had been used."""
        given = [*self.given(), *(["generator_args"] if self.arguments else [])]
        if ignored := [name for name in given if name not in allowed]:
            raise InputError(f"{generator} takes no `{ignored[0]}`. Leave it out.")


def parse_size(size: int | str | tuple[int, int] | None) -> tuple[int, int] | None:
    if size is None:
        return None
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    if not (match := re.fullmatch(r"\s*([1-9]\d{0,4})(?:\s*[xX×]\s*([1-9]\d{0,4}))?\s*", text)):
        raise InputError(f"`size` must be pixels, such as 512 or 1024x768 (width x height), not {size!r}.")
    width, height = int(match[1]), int(match[2] or match[1])
    if width * height > MAX_PIXELS:
        raise InputError(f"`size` is {width} x {height}, and {PIXEL_LIMIT}. Choose a smaller one.")
    return width, height


def image_seed(seed: int, name: str, sample: int) -> int:
    """Hashed, so that neighbouring seeds share no image and `limit` changes none. It fits any API's int32."""
    digest = hashlib.sha256(json.dumps([seed, name, sample]).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


@dataclass(frozen=True)
class ImageRequest:
    """One image to draw, of `entry.prompt`."""

    entry: PromptEntry
    sample: int
    seed: int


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


class Generator(Protocol):
    def identity(self) -> Json:
        """Everything that decides its images, as JSON, with its name under "model". It holds no secret."""

    def notes(self) -> Json:
        """Facts found while drawing, as JSON for run.json."""

    def draw(self, requests: Iterable[ImageRequest]) -> Iterator[tuple[ImageRequest, ImageReply]]:
        """Yield each image as soon as it is ready. A fault that would fail them all raises a `DolabError`."""

    def close(self) -> None:
        """Free its memory and connections."""
