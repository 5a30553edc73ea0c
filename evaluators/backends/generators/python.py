"""`python:`: any generator or editor that a Python callable can wrap."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ....core.errors import InputError
from ....core.user_code import accepts
from ..torch_setup import release_memory
from ..user_callable import CallFailed, UserCallable
from .images import NotAnImage, encode
from .options import ImageOptions
from .protocol import Drawn, Generator, ImageReply, ImageRequest


class KnownImages(Generator):
    """A `baseline:`, whose kind of run gives the image for each request's name."""

    def __init__(self, name: str, image_of: Callable[[str], object]) -> None:
        self._name, self._image_of = name, image_of

    def identity(self) -> dict[str, Any]:
        return {"model": self._name}

    def draw(self, requests: Iterable[ImageRequest]) -> Drawn:
        return ((request, ImageReply(encode(self._image_of(request.name)))) for request in requests)


class PythonGenerator(Generator):
    """Calls `generator(prompt)` or `editor(image, prompt)`. A class is instantiated only while it draws."""

    def __init__(self, generator: Any, settings: ImageOptions, revision: str | None = None) -> None:
        self._generator = UserCallable(generator, "returns an image", revision)
        named = {"steps": settings.steps, "guidance": settings.guidance, "size": settings.dimensions}
        given = {name: value for name, value in named.items() if value is not None}
        self._arguments, self._size = given | settings.arguments, settings.dimensions

    def identity(self) -> dict[str, Any]:
        return self._generator.identity | {"arguments": self._arguments}

    def draw(self, requests: Iterable[ImageRequest]) -> Drawn:
        for request in requests:
            try:
                drawn = self._generator.call(partial(self._draw_one, request))
            except CallFailed as error:
                drawn = ImageReply(status="failed", error=str(error))
            yield request, drawn

    def close(self) -> None:
        if isinstance(self._generator.given, type) and self._generator.started is not None:
            self._generator.started = None
            release_memory()

    def _draw_one(self, request: ImageRequest, generator: Any) -> ImageReply:
        inputs: dict[str, object] = {"the prompt": request.prompt}
        offered, arguments = {"seed": request.seed, "intervention": request.intervention}, {**self._arguments}
        if request.picture:
            inputs = {"the picture": request.resized(self._size)} | inputs
            arguments.pop("size", None)
        taken = {name: x for name, x in offered.items() if x is not None and accepts(generator, name)}
        try:
            inspect.signature(generator).bind(*inputs.values(), **taken, **arguments)
        except TypeError as error:
            given = ", ".join([*inputs, *arguments])
            raise InputError(
                f"{self._generator.name} cannot be called with {given}: {error}. "
                "Change its parameters or the settings."
            ) from None
        try:
            data = encode(generator(*inputs.values(), **taken, **arguments))
        except NotAnImage as error:
            return ImageReply(status="failed", error=f"What the generator returned is unusable: {error}.")
        seed = request.seed if "seed" in taken else None
        return ImageReply(data, seed=seed, shrunk=request.shrinks(self._size))
