"""`openai:`: any server that speaks OpenAI's image generations or edits."""

import base64
import json
from collections.abc import Iterable
from typing import Any

from ....core.errors import InputError
from ..messages import Usage
from ..openai.server import RequestFailed, Server
from ..options import ModelOptions
from ..pool import in_threads
from .images import encode
from .options import ImageOptions
from .protocol import USUAL_SIZE, Drawn, Generator, ImageReply, ImageRequest

_LARGEST = 64 * 2**20  # bytes in a response; a PNG of 4,096 x 4,096 px takes about 30 MiB


class OpenAIGenerator(Generator):
    """It sends no `response_format`, which GPT image models refuse, and takes whichever form comes back."""

    def __init__(self, name: str, settings: ImageOptions, options: ModelOptions) -> None:
        settings.refuse_unused("openai:", used=["size", "generator_args"])
        if reserved := sorted(settings.arguments.keys() & {"model", "stream"}):
            raise InputError(f"`generator_args` cannot set {', '.join(reserved)}. Remove it.")
        self._name, self._options, self._size = name, options, settings.dimensions or USUAL_SIZE
        size = {"size": "{}x{}".format(*settings.dimensions)} if settings.dimensions else {}
        self._arguments = size | settings.arguments
        self._server = Server(options, _LARGEST)

    def identity(self) -> dict[str, Any]:
        arguments = json.loads(self._server.access.redact(json.dumps(self._arguments)))
        return self._server.identity(self._name) | {"arguments": arguments}

    def draw(self, requests: Iterable[ImageRequest]) -> Drawn:
        # Pictures are read in this thread, since a data file is not to be shared between threads.
        pictured = ((x, (x, encode(x.resized(self._size)) if x.picture else b"")) for x in requests)
        return in_threads(lambda each: self._draw_one(*each), pictured, self._options.concurrency)

    def close(self) -> None:
        self._server.close()

    def _draw_one(self, request: ImageRequest, png: bytes) -> ImageReply:
        body = {"model": self._name, "prompt": request.prompt, "n": 1, **self._arguments}
        path, files, usage = "/images/generations", None, None
        if png:
            path, files = "/images/edits", [("image", ("image.png", png, "image/png"))]
            body.setdefault("size", "{}x{}".format(*self._size))  # or the server may choose another shape
        try:
            data, url, revised, usage = self._server.post(path, body, _read, files)
            revised = self._server.access.redact(revised) if revised != request.prompt else ""
            data = data or self._server.download(url)
            return ImageReply(data, revised_prompt=revised, shrunk=request.shrinks(self._size), usage=usage)
        except RequestFailed as failure:
            if failure.param in self._arguments:
                raise InputError(
                    f"The server refuses {failure.param} ({failure}). Change `size` or `generator_args`."
                ) from None
            if failure.filtered:
                return ImageReply(status="refused", error=str(failure))
            return ImageReply(status="failed", error=str(failure), permanent=failure.permanent, usage=usage)


def _read(chunks: Iterable[Any]) -> tuple[bytes, str, str, Usage | None]:
    """The image's bytes or else its URL, the prompt as the server rewrote it, and the tokens."""
    (body,) = chunks
    image = (body.get("data") or [{}])[0]
    encoded, url, revised = (str(image.get(key) or "") for key in ("b64_json", "url", "revised_prompt"))
    tokens = body.get("usage") or {}
    usage = Usage(tokens["input_tokens"], tokens["output_tokens"]) if tokens.get("output_tokens") else None
    if encoded or url.startswith("data:"):
        return base64.b64decode((encoded or url).rpartition("base64,")[2]), "", revised, usage
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("the response holds neither an image nor the web address of one")
    return b"", url, revised, usage
