"""What a generator is told about every image."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Ge

from ....core.errors import InputError
from ....core.options import Count, Option, Options, fields_of

MAX_PIXELS = 8192 * 8192
PIXEL_LIMIT = "an image may have at most as many pixels as 8192 x 8192"
MAX_SAMPLES = 1000  # images of one prompt

Size = int | str | tuple[int, int]
"""One number, (width, height) or "1024x768"."""


@dataclass(frozen=True, kw_only=True)
class ImageOptions(Options):
    """None leaves a setting to the generator, whose identity holds those that are given."""

    steps: Annotated[Count | None, Option("The generator's denoising steps.", stored=False)] = None
    guidance: Annotated[
        Annotated[float, Ge(0)] | None, Option("The generator's guidance scale.", stored=False)
    ] = None
    size: Annotated[
        "Size | None",
        Option("The images' size in pixels, as 512 or 1024x768.", stored=False, metavar="N|WxH"),
    ] = None
    generator_args: Annotated[
        Mapping[str, Any] | None,
        Option("Further arguments for the generator.", stored=False, metavar="JSON", secret=True),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "size", self.dimensions)
        try:
            json.dumps(self.arguments, allow_nan=False)
        except (TypeError, ValueError):
            raise InputError('`generator_args` must be a JSON object, such as {"quality": "low"}.') from None
        if taken := {"prompt", "seed", "generator", "n", "num_images_per_prompt"} & self.arguments.keys():
            raise InputError(f"dolab sets {min(taken)!r} itself. Remove it from `generator_args`.")

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.generator_args or {})

    @property
    def dimensions(self) -> tuple[int, int] | None:
        """The width and height that `size` asks for."""
        if (size := self.size) is None:
            return None
        text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
        if not (match := re.fullmatch(r"\s*([1-9]\d{0,4})(?:\s*[xX×]\s*([1-9]\d{0,4}))?\s*", text)):
            raise InputError(
                f"`size` must be pixels, such as 512 or 1024x768 (width x height), not {size!r}."
            )
        width, height = int(match[1]), int(match[2] or match[1])
        if width * height > MAX_PIXELS:
            raise InputError(f"`size` is {width} x {height}, and {PIXEL_LIMIT}. Choose a smaller one.")
        return width, height

    def refuse_unused(self, generator: str, *, used: Iterable[str] = ()) -> None:
        """A setting that a generator would ignore must not be recorded as if it had been used."""
        for name in fields_of(ImageOptions):
            if name not in used and getattr(self, name) not in (None, {}):
                raise InputError(f"{generator} takes no `{name}`. Leave it out.")
