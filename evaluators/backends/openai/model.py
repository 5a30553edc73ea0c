"""`openai:`: any server that speaks OpenAI's chat completions."""

import json
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from cachetools import LRUCache, cached

from ....core.errors import InputError
from ..messages import CHARACTERS, Decoding, Message, Picture, Reply, Request, Tag, Usage, note_decoding
from ..options import ModelOptions
from ..pool import in_threads
from ..schemas import fits, ignores_schema
from ..token_limit import LOOPED, NO_LIMIT, lower_limit
from .completion import Completion
from .dialect import Dialect, decoding_of
from .prompt_check import PromptCheck
from .server import RequestFailed, Server

_URL_BYTES = 64 * 2**20
_HEAD_START = 1.0  # seconds that the first request runs alone, so that a refusal is met once
_TOO_MANY_IMAGES = re.compile(r"at most \d+ image|only (one|1|a single) image|multiple image", re.I)
_NO_IMAGES = re.compile(
    r"image(_url| input)s? (is|are) (not|only) supported|not a multimodal model|not support (image|vision)",
    re.I,
)
_OUT_OF_TOKENS = "Could not finish the message because max_tokens"
_NEEDS_LIMIT = re.compile(r"max_tokens.{0,40}required|(missing|required).{0,40}max_tokens", re.I)
_AS_JSON = "Give that answer as a JSON object that fits this schema: "


class _Encoded(Picture):
    """A picture that is ready to send. It is encoded in the caller's thread, since files are not shared."""

    def __init__(self, url: str) -> None:
        self.url = url

    def data_url(self) -> str:
        return self.url


class OpenAIModel:
    ranks_options = False

    def __init__(self, name: str, options: ModelOptions) -> None:
        self._name, self._options = name, options
        self._extra = dict(options.extra_body or {})
        if reserved := sorted(self._extra.keys() & {"model", "messages", "stream", "n"}):
            raise InputError(f"`extra_body` cannot set {', '.join(reserved)}. Remove it.")
        if options.template_args:
            self._extra["chat_template_kwargs"] = dict(options.template_args)
        self._server = Server(options)
        self._dialect = Dialect(name, self._extra)
        self._prompt_check = PromptCheck(lambda request: self._post(request)[0].usage)
        urls: LRUCache[str, str] = LRUCache(_URL_BYTES, len)
        self._url = cached(urls, key=lambda picture: picture.digest)(Picture.data_url)
        self._notes: dict[str, Any] = {}
        self._limit = 0
        """What is sent for no limit, once the server has shown that it needs a number."""
        self._thinks_inline: bool | None = None
        """Whether thoughts come in the content. None until a request without a schema has been answered."""
        self._probing = threading.Lock()

    def identity(self) -> dict[str, Any]:
        extra = json.loads(self._server.access.redact(json.dumps(self._extra)))
        return self._server.identity(self._name) | ({"extra_body": extra} if extra else {})

    def notes(self) -> dict[str, Any]:
        return self._notes | ({"adapted": dict(self._dialect.adapted)} if self._dialect.adapted else {})

    def answer(self, requests: Iterable[tuple[Tag, Request]]) -> Iterator[tuple[Tag, Reply]]:
        encoded = ((tag, self._encode(request)) for tag, request in requests)
        return in_threads(self._answer, encoded, self._options.concurrency, _HEAD_START)

    def close(self) -> None:
        self._server.close()

    def _encode(self, request: Request) -> Request:
        if request.options:
            raise InputError("openai: models give no likelihoods. Use an hf: model, or generate replies.")
        messages = []
        for message in request.messages:
            parts = (part if isinstance(part, str) else _Encoded(self._url(part)) for part in message.parts)
            messages.append(replace(message, parts=tuple(parts)))
        return replace(request, messages=tuple(messages))

    def _answer(self, request: Request) -> Reply:
        """Without a reasoning parser, a schema binds from the first token. There the model thinks first."""
        if request.schema is None:
            return self._complete(request)
        unbound, free, spent = replace(request, schema=None), None, None
        if not self._thinks_inline:
            bound = self._complete(request)
            hides_thought = bound.usage and bound.usage.output > len(bound.text)
            if bound.status != "ok" or bound.reasoning or bound.answer_in_reasoning or hides_thought:
                return bound
            with self._probing:
                if self._thinks_inline is None:
                    free = self._complete(unbound)
            if not self._thinks_inline:
                return _with_spent(bound, free.usage if free else None)
            spent = bound.usage
        free = _with_spent(free or self._complete(unbound), spent)
        if free.status != "ok" or fits(free.text, request.schema):
            return free
        said = Message("assistant", (free.text or free.reasoning,))
        again = Message("user", (_AS_JSON + json.dumps(request.schema),))
        bound = self._complete(replace(request, messages=(*request.messages, said, again)))
        return _with_spent(replace(bound, reasoning=f"{free.reasoning}\n\n{free.text}".strip()), free.usage)

    def _complete(self, request: Request) -> Reply:
        reply, applied = self._send_unlimited(request)
        if reply.status == "failed":
            return reply
        if request.schema is None and self._thinks_inline is None:
            self._thinks_inline = False
        if ignores_schema(request, reply):
            self._notes["schema_ignored"] = True
        if reply.served_by:
            self._notes.setdefault("served_by", [reply.served_by])
        note_decoding(self._notes, applied)
        return reply

    def _send_unlimited(self, request: Request) -> tuple[Reply, Decoding]:
        """Lift the server's own limit, or meet its demand for one, with the highest limit that it takes."""
        if request.decoding.max_tokens or decoding_of(self._extra).max_tokens:
            return self._send(request)
        cut, limit = None, self._limit
        if not limit:
            reply, applied = self._send(request, stop_loops=True)
            if reply.status == "truncated" and reply.error != LOOPED:
                cut = reply, applied
            elif not _NEEDS_LIMIT.search(reply.error):
                return reply, applied
        spent = (cut[0].usage or Usage(0, len(cut[0].reasoning + cut[0].text) // CHARACTERS)) if cut else None
        lower: int | None = limit or NO_LIMIT
        while lower:
            limit = lower
            limited = replace(request, decoding=replace(request.decoding, max_tokens=limit))
            reply, applied = self._send(limited, stop_loops=True)
            lower = lower_limit(limit, reply.error, spent.output if spent else 0) if reply.permanent else None
        if reply.status != "failed":
            self._limit = max(self._limit, limit)
        return cut if cut and reply.permanent else (_with_spent(reply, spent), applied)

    def _send(self, request: Request, *, stop_loops: bool = False) -> tuple[Reply, Decoding]:
        reply, applied = self._post(request, stop_loops=stop_loops)
        if reply.usage:
            self._prompt_check.check(request, reply.usage.input)
        return reply, applied

    def _post(self, request: Request, *, stop_loops: bool = False) -> tuple[Reply, Decoding]:
        """Send a request, and again without any parameter that the server refuses."""
        completion = Completion(self._server.access.redact, stop_loops=stop_loops)
        while True:
            body = self._dialect.body(request)
            try:
                reply = self._server.post("/chat/completions", body, completion.read)
                break
            except RequestFailed as failure:
                if not self._dialect.adapt(request, body, failure):
                    reply = _unanswered(failure)
                    break
        if completion.thinks_inline:
            self._thinks_inline = True
        sampled = request.decoding.temperature is not None and "temperature" not in body
        lost = Usage(0, completion.lost) if completion.lost else None
        return _with_spent(replace(reply, sampled=sampled), lost), decoding_of(body)


def _with_spent(reply: Reply, spent: Usage | None) -> Reply:
    """The reply, with the tokens of an earlier try added to its own."""
    if not spent:
        return reply
    own = reply.usage or Usage(0, 0)
    return replace(reply, usage=Usage(own.input + spent.input, own.output + spent.output))


def _unanswered(failure: RequestFailed) -> Reply:
    if _TOO_MANY_IMAGES.search(str(failure)):
        raise InputError(
            f"The server takes too few images in a prompt ({failure}). Raise its limit "
            "(--limit-mm-per-prompt in vLLM), or use fewer `shots` and `tasks` with one image."
        )
    if _NO_IMAGES.search(str(failure)):
        raise InputError(f"The model takes no images ({failure}). Choose a vision model.")
    if failure.filtered:
        return Reply("", "refused", error=str(failure))
    if _OUT_OF_TOKENS in str(failure):
        return Reply("", "truncated", error=str(failure))
    return Reply("", "failed", error=str(failure), permanent=failure.permanent, timed_out=failure.timed_out)
