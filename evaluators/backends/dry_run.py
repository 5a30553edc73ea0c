"""A dry run: finding which requests the cache cannot answer, and estimating their tokens."""

import json
import logging
import math
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

from ...core.errors import DolabError
from ..runs.usage import cost_of
from .cache import ReplyStore, is_cacheable, is_pinned, request_key
from .loading import baseline_of, opened_model
from .messages import CHARACTERS, LONG_REPLY, Backend, Request, Tokens
from .options import ModelOptions

PATCH = 28  # pixels along the side of the square that is one token
PER_MESSAGE = 4  # tokens
REASONING_TOKENS = 300
METHOD = (
    f"The estimate takes a token for every {CHARACTERS} characters, or for each word, digit and sign if they "
    f"are more, {PER_MESSAGE} for each message, and "
    f"one for every {PATCH} x {PATCH} pixels. Models count pictures differently, by several times. Each "
    f"reply is taken to be a bare answer, and reasoning that is asked for to be {REASONING_TOKENS} tokens. "
    f"At the limit, every reply is as long as it may be, or {LONG_REPLY:,} tokens if no limit is set."
)
SOME_REASONING = "x" * CHARACTERS * REASONING_TOKENS
_PIECES = re.compile(r"[^\W\d]+|\S|\n| (?=\d)")  # tokenizers give each of these a token at least
_log = logging.getLogger(__name__)


@dataclass
class Forecast:
    """Counts of requests. The tokens are those of the uncached ones."""

    requests: int = 0
    uncached: int = 0
    input: int = 0
    output: int = 0
    output_limit: int = 0
    images_to_draw: int = 0

    def add(self, request: Request, reply: str, size: tuple[int, int]) -> None:
        """Count an uncached request whose pictures have this size, and which gets about this reply."""
        texts = [part for message in request.messages for part in message.parts if isinstance(part, str)]
        if request.schema:
            texts.append(json.dumps(request.schema))
        patches = math.prod(math.ceil(side / PATCH) for side in size) * len(request.pictures)
        limit = 0 if request.options else request.decoding.max_tokens or LONG_REPLY
        self.requests += 1
        self.uncached += 1
        self.input += _tokens("".join(texts)) + PER_MESSAGE * len(request.messages) + patches
        self.output += min(_tokens(reply), limit)
        self.output_limit += limit

    def __add__(self, other: "Forecast") -> "Forecast":
        return Forecast(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, factor: float) -> "Forecast":
        return Forecast(*(round(factor * count) for count in astuple(self)))

    def to_json(self, price: Sequence[float] | None) -> dict[str, Any]:
        usage = Tokens(input=self.input, output=self.output)
        at_limit = Tokens(input=self.input, output=self.output_limit)
        return {
            "requests": self.requests,
            "uncached": self.uncached,
            "images_to_draw": self.images_to_draw,
            "usage": usage,
            "cost": cost_of(usage, price),
            "at_limit": {"usage": at_limit, "cost": cost_of(at_limit, price)},
        }


def _tokens(text: str) -> int:
    return max(math.ceil(len(text) / CHARACTERS), len(_PIECES.findall(text)))


class DryRun:
    """Stands in for a model. Without a back end, or with one that is never cached, no request is cached."""

    def __init__(self, backend: Backend | None) -> None:
        self._identity = backend.identity() if backend else {}
        self._store = ReplyStore(backend) if backend and is_cacheable(backend) else None
        self.pinned = backend is None or is_pinned(backend)
        self._counted: set[str] = set()

    def ask(self, request: Request, likely: str, size: tuple[int, int], forecast: Forecast) -> str:
        """Count a request, and return its cached reply or else the `likely` one. Repeats count as cached."""
        if self._store:
            key = request_key(self._identity, request)
            if (reply := self._store.get(key, request)) or key in self._counted:
                forecast.requests += 1
                return (reply.text.strip() or reply.reasoning) if reply else likely
            self._counted.add(key)
        forecast.add(request, likely, size)
        return likely

    def close(self) -> None:
        if self._store:
            self._store.close()


class DryRuns:
    """Gives a model's dry run. Runs share it where the weights are pinned, as they would share replies."""

    def __init__(self, cache: bool = True) -> None:
        self._cache = cache
        self._opened: list[tuple[object, ModelOptions | None, DryRun]] = []

    def __call__(self, model: object, options: ModelOptions | None) -> DryRun:
        if not self._cache or model is None or baseline_of(model) is not None:
            return DryRun(None)
        for known, known_options, dry_run in self._opened:
            if dry_run.pinned and (known, known_options) == (model, options):
                return dry_run
        self._opened.append((model, options, dry_run := _open(model, options)))
        return dry_run

    def close(self) -> None:
        for _, _, dry_run in self._opened:
            dry_run.close()


def _open(model: object, options: ModelOptions | None) -> DryRun:
    """A dry run needs no key and no connection, so a model that cannot be opened costs only a warning."""
    try:
        with opened_model(model, options) as backend:
            return DryRun(backend)
    except DolabError as error:
        _log.warning("Every request is counted as uncached, since the model cannot be opened. %s", error)
        return DryRun(None)
