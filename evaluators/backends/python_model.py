"""Models of the user's own: `python:` callables, and objects that are back ends."""

import inspect
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

from ...core.errors import InputError
from ...core.user_code import accepts
from .messages import (
    LONG_REPLY,
    MAX_REPLY_BYTES,
    Backend,
    Decoding,
    Reply,
    Request,
    Tag,
    as_chat,
    note_decoding,
    ranked,
)
from .token_limit import NO_LIMIT, lower_limit
from .user_callable import CallFailed, UserCallable


class PythonModel:
    """Calls `model(messages)` for a reply, and `model.rank(messages, options)` for likelihoods."""

    def __init__(self, model: Any, revision: str | None = None) -> None:
        self._model = UserCallable(model, "takes messages and returns a string", revision)
        self.ranks_options = callable(getattr(self._model.given, "rank", None))
        # A hash of its code says nothing of its weights.
        self.pinned = bool(revision) or "version" in self._model.identity
        self.cacheable = self.pinned or isinstance(model, str)
        self._accepts = cache(lambda name: accepts(self._model.start(), name))
        self._limit = 0
        """What it has taken for no limit."""
        self._notes: dict[str, Any] = {}

    def identity(self) -> dict[str, Any]:
        return dict(self._model.identity)

    def notes(self) -> dict[str, Any]:
        return self._notes

    def answer(self, requests: Iterable[tuple[Tag, Request]]) -> Iterator[tuple[Tag, Reply]]:
        for tag, request in requests:
            if request.options and not self.ranks_options:
                raise InputError(f"{self._model.name} has no rank method, so it cannot score by likelihood.")
            try:
                reply = self._model.call(partial(_rank if request.options else self._write, request))
            except CallFailed as error:
                reply = Reply("", "failed", error=str(error))
            yield tag, reply

    def close(self) -> None:
        """The object is the user's, and so is its memory."""

    def _write(self, request: Request, model: Any) -> Reply:
        """It gets numbers: for no limit the highest that it takes, and its own default temperature."""
        limit, temperature = request.decoding.max_tokens, request.decoding.temperature
        if temperature is None:
            own = getattr(inspect.signature(model).parameters.get("temperature"), "default", None)
            temperature = own if isinstance(own, int | float) else 1.0
        settings = vars(Decoding(limit or self._limit or NO_LIMIT, temperature, request.decoding.seed))
        # A function that passes **kwargs on to a library gets no keyword that the request does not need.
        if request.schema is not None:
            settings["schema"] = request.schema
        settings = {name: value for name, value in settings.items() if self._accepts(name)}
        while True:
            try:
                text = model(as_chat(request.messages), **settings)
                break
            except Exception as error:
                if limit or not (lower := lower_limit(settings.get("max_tokens", 0), str(error))):
                    raise
                settings["max_tokens"] = lower
        if not limit:
            self._limit = max(self._limit, settings.get("max_tokens", 0))
        note_decoding(self._notes, Decoding(settings.get("max_tokens"), settings.get("temperature")))
        if not isinstance(text, str):
            return Reply("", "failed", error=f"The model returned {type(text).__name__}, not a string.")
        if len(text) > MAX_REPLY_BYTES:
            return Reply("", "failed", error=f"The reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB.")
        return Reply(text)


class OwnBackend:
    """A user's back end, which gets numbers for no limit and for its own sampling."""

    def __init__(self, backend: Backend, revision: str | None) -> None:
        self._backend, self.ranks_options = backend, backend.ranks_options
        self._revision = {"revision": revision} if revision else {}
        self._notes: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def identity(self) -> dict[str, Any]:
        own = self._backend.identity()
        if self._revision and "revision" in own:
            own = own | {"own_revision": own["revision"]}
        return own | self._revision

    def notes(self) -> dict[str, Any]:
        return self._notes | self._backend.notes()

    def answer(self, requests: Iterable[tuple[Tag, Request]]) -> Iterator[tuple[Tag, Reply]]:
        return self._backend.answer((tag, self._with_numbers(request)) for tag, request in requests)

    def close(self) -> None:
        """Whoever made it closes it."""

    def _with_numbers(self, request: Request) -> Request:
        asked = request.decoding
        given = Decoding(
            asked.max_tokens or LONG_REPLY, 1.0 if asked.temperature is None else asked.temperature
        )
        note_decoding(self._notes, given)
        return replace(request, decoding=replace(given, seed=asked.seed))


def _rank(request: Request, model: Any) -> Reply:
    options = list(request.options)
    scores = [float(score) for score in model.rank(as_chat(request.messages), options)]
    if len(scores) != len(options) or not all(map(math.isfinite, scores)):
        return Reply("", "failed", error=f"rank must return {len(options)} finite numbers, not {scores}.")
    return ranked(request.options, scores)
