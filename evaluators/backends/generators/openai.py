"""`openai:`: any server that speaks OpenAI's image generations."""

import base64
import json
from collections.abc import Iterable
from typing import Any

from ....core.errors import InputError
from ..openai.server import RequestFailed, Server
from ..options import ModelOptions
from ..pool import in_threads
from .options import ImageOptions
from .protocol import Drawn, Generator, ImageReply, ImageRequest

_LARGEST = 64 * 2**20  # bytes in a response; a PNG of 4,096 x 4,096 px takes about 30 MiB


class OpenAIGenerator(Generator):
    """It sends no `response_format`, which GPT image models refuse, and takes whichever form comes back."""

    def __init__(self, name: str, settings: ImageOptions, options: ModelOptions) -> None:
        settings.refuse_unused("openai:", used=["size", "generator_args"])
        if reserved := sorted(settings.arguments.keys() & {"model", "stream"}):
            raise InputError(f"`generator_args` cannot set {', '.join(reserved)}. Remove it.")
        self._name, self._options = name, options
        size = {"size": "{}x{}".format(*settings.dimensions)} if settings.dimensions else {}
        self._arguments = size | settings.arguments
        self._server = Server(options, _LARGEST)

    def identity(self) -> dict[str, Any]:
        arguments = json.loads(self._server.access.redact(json.dumps(self._arguments)))
        return self._server.identity(self._name) | {"arguments": arguments}

    def draw(self, requests: Iterable[ImageRequest]) -> Drawn:
        prompts = ((request, request.prompt) for request in requests)
        return in_threads(self._draw_one, prompts, self._options.concurrency)

    def close(self) -> None:
        self._server.close()

    def _draw_one(self, prompt: str) -> ImageReply:
        body = {"model": self._name, "prompt": prompt, "n": 1, **self._arguments}
        try:
            data, url, revised = self._server.post("/images/generations", body, _read)
            revised = self._server.access.redact(revised) if revised != prompt else ""
            return ImageReply(data or self._server.download(url), revised_prompt=revised)
        except RequestFailed as failure:
            if failure.param in self._arguments:
                raise InputError(
                    f"The server refuses {failure.param} ({failure}). Change `size` or `generator_args`."
                ) from None
            if failure.filtered:
                return ImageReply(status="refused", error=str(failure))
            return ImageReply(status="failed", error=str(failure), permanent=failure.permanent)


def _read(chunks: Iterable[Any]) -> tuple[bytes, str, str]:
    """The image's bytes or else its URL, and the prompt as the server rewrote it."""
    (body,) = chunks
    image = (body.get("data") or [{}])[0]
    encoded, url, revised = (str(image.get(key) or "") for key in ("b64_json", "url", "revised_prompt"))
    if encoded or url.startswith("data:"):
        return base64.b64decode((encoded or url).rpartition("base64,")[2]), "", revised
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("the response holds neither an image nor the web address of one")
    return b"", url, revised
