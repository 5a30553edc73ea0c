"""Asking a back end through the reply cache, so that no request is answered twice."""

import functools
import hashlib
import json
import logging
import sqlite3
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from ...core.errors import CheckFailed
from ...core.files import cache_folder
from .early_stop import EarlyStop
from .messages import Backend, Reply, Request, Tag, as_chat
from .schemas import ignores_schema

FILE_NAME = "replies-v1.sqlite"
_MOST_HELD = 512  # requests kept back, already answered or repeated, while the back end reads ahead
REMEDY = (
    "If they are too long, lower `max_tokens` or `shots`, or give the model a longer context. "
    "If they hold too many pictures, use fewer `shots` or other `tasks`."
)
_log = logging.getLogger(__name__)


def request_key(identity: dict[str, Any], request: Request) -> str:
    """A hash of everything that decides a reply: the model, the text, the pixels and the decoding."""
    chat = as_chat(request.messages, lambda picture: f"{picture.digest}{picture.least_size or ''}")
    whole = [identity, chat, vars(request.decoding), request.options]
    if request.schema is not None and request.schema_required:
        # As a string, because the order of its properties is the order in which they are written.
        whole.append(json.dumps(request.schema))
    whole += [message.reasoning for message in request.messages if message.reasoning]
    return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()


def answer_all(
    backend: Backend,
    requests: Iterable[tuple[Tag, Request]],
    *,
    cache: bool = True,
    retried: int = 0,
    remedy: str = REMEDY,
    served_by: set[str] | None = None,
) -> Iterator[tuple[Tag, Reply]]:
    """Yield each request's tag and reply, in any order. A new reply is stored before it is yielded.

    `served_by` holds the names that the server has given its model in this run, and gains the first one.
    Raises a `DolabError` if the server names another, or if the first requests all fail alike. See
    `EarlyStop` for `retried` and `remedy`.
    """
    early_stop, name = EarlyStop(remedy, retried), backend.identity().get("model", "The model")
    known = set() if served_by is None else served_by
    tagged = (((tag, request), request) for tag, request in requests)
    if cache and is_cacheable(backend):
        replies = _through_cache(backend, tagged, known)
    else:
        replies = ((tag, _of_one_model(reply, known)) for tag, reply in backend.answer(tagged))
    for (tag, request), reply in replies:
        if ignores_schema(request, reply):
            _warn_once(f"{name} ignores the JSON schema that it is sent, so its replies may be malformed.")
        if reply.answer_in_reasoning:
            _warn_once(f"{name} gave an answer only in its `reasoning` field, so that is read as the reply.")
        yield tag, reply
        pictures = len(request.pictures)
        # Once the server has answered, a time-out says only that this question takes long.
        if reply.status == "failed" and not (reply.timed_out and known):
            early_stop.failed(reply.error, pictures, permanent=reply.permanent)
        else:
            early_stop.succeeded(pictures)


def is_cacheable(backend: Backend) -> bool:
    return getattr(backend, "cacheable", True)


def is_pinned(backend: Backend) -> bool:
    """Whether its identity says which weights answer, so that other runs may reuse its replies."""
    identity = backend.identity()
    return getattr(backend, "pinned", bool(identity.get("revision") or identity.get("version")))


def _of_one_model(reply: Reply, known: set[str]) -> Reply:
    if reply.served_by:
        if known and reply.served_by not in known:
            raise CheckFailed(
                f"The server now names its model {reply.served_by!r}, but this run's replies are from "
                f"{min(known)!r}. Serve that model again, or start a run in another folder, with a new "
                "`revision` if it has one."
            )
        known.add(reply.served_by)
    return reply


def _through_cache(
    backend: Backend, requests: Iterable[tuple[Tag, Request]], served_by: set[str]
) -> Iterator[tuple[Tag, Reply]]:
    identity = backend.identity()
    source = iter(requests)
    known: deque[tuple[Tag, Reply]] = deque()
    waiting: dict[str, list[Tag]] = {}
    exhausted = False

    def misses(store: ReplyStore) -> Iterator[tuple[str, Request]]:
        """The requests to send. It ends early when too many are held, which keeps memory bounded."""
        nonlocal exhausted
        for tag, request in source:
            key = request_key(identity, request)
            if key in waiting:
                waiting[key].append(tag)
            elif reply := store.get(key, request):
                known.append((tag, _of_one_model(reply, served_by)))
            else:
                waiting[key] = [tag]
                yield key, request
            if len(known) + sum(len(tags) - 1 for tags in waiting.values()) >= _MOST_HELD:
                return
        exhausted = True

    with closing(ReplyStore(backend)) as store:
        while not exhausted:
            for key, reply in backend.answer(misses(store)):
                if _of_one_model(reply, served_by).status != "failed":
                    store.put(key, reply)
                first, *repeats = waiting.pop(key)
                yield first, reply
                yield from ((tag, replace(reply, cached=True)) for tag in repeats)
                while known:
                    yield known.popleft()
            while known:
                yield known.popleft()


class ReplyStore:
    """A back end's replies by key. A cache that cannot be used costs a warning, never an answer.

    Unless the weights are pinned it is a temporary file, which only spares asking the same twice in one run.
    """

    def __init__(self, backend: Backend) -> None:
        from pydantic import TypeAdapter

        self._replies = TypeAdapter(Reply)
        self._path = cache_folder() / FILE_NAME
        self._database: sqlite3.Connection | None = None
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            file = self._path if is_pinned(backend) else ""
            self._database = sqlite3.connect(file, timeout=30, isolation_level=None)
            self._database.text_factory = bytes
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)
        # A write-ahead log is quicker, but corrupts the network folders that clusters keep caches in.
        self._run("PRAGMA journal_mode = PERSIST")
        # Safe from a killed process. A run's own journal is what outlasts a power cut.
        self._run("PRAGMA synchronous = OFF")
        self._run(
            "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT, stored REAL) WITHOUT ROWID"
        )

    def get(self, key: str, request: Request) -> Reply | None:
        """The stored reply. One that is damaged or may be outdated counts as missing, and is replaced."""
        for (text,) in self._run("SELECT reply FROM replies WHERE key = ?", key):
            with suppress(ValueError, TypeError, RecursionError):
                reply = self._replies.validate_python(json.loads(text))
                return None if _cut_by_server(request, reply) else replace(reply, cached=True)
        return None

    def put(self, key: str, reply: Reply) -> None:
        text = json.dumps(reply, default=vars)
        self._run("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", key, text, time.time())

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall() if self._database else []
        except sqlite3.Error as error:
            self._give_up(error)
            return []

    def _give_up(self, error: Exception) -> None:
        self.close()
        _warn_once(
            f"Going on without the reply cache {self._path}: {error}. "
            "Delete that file, or set DOLAB_CACHE to another folder."
        )


def _cut_by_server(request: Request, reply: Reply) -> bool:
    """Whether a context window or a server's own limit may have ended it. No identity holds those.

    A back end that stops a reply itself, for a loop or for a context that its weights fix, gives the reason.
    """
    limit = request.decoding.max_tokens
    at_limit = limit and reply.usage and reply.usage.output >= limit
    return reply.status == "truncated" and not reply.error and not at_limit


@functools.cache
def _warn_once(message: str) -> None:
    _log.warning(message)
