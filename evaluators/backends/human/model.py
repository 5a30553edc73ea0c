"""A back end that shows each request to a person, and waits for their answer."""

import logging
import secrets
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import jinja2

from ..messages import Picture, Reply, Request, Tag, as_chat
from .form import Entries, Form
from .server import PageServer

_NEXT_QUESTION_WAIT = 5.0  # seconds, after which the page says that it is waiting and asks again
_log = logging.getLogger(__name__)


@dataclass
class _OpenRequest:
    """All that the page is given: what a model would get, and so never the right answer."""

    id: str
    chat: list[dict[str, Any]]
    form: Form
    reply: Reply | None = None


class HumanModel:
    """`rater` tells one person's run from another's."""

    ranks_options = wants_schema = True
    # Two people may give one name, or none.
    cacheable = False

    def __init__(self, rater: str | None) -> None:
        self._rater = rater
        templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "assets"), autoescape=True)
        self._page = templates.get_template("page.html")
        self._server: PageServer | None = None
        self._changed = threading.Condition()
        self._question: _OpenRequest | None = None
        self._closed = False
        self._answered, self._seconds = 0, 0.0
        self._progress = 0, 0

    def identity(self) -> dict[str, Any]:
        return {"model": "human"} | ({"rater": self._rater} if self._rater else {})

    def notes(self) -> dict[str, Any]:
        return {}

    def show_progress(self, done: int, total: int) -> None:
        """Set the progress of the whole run, which the page shows."""
        self._progress = done, total

    def answer(self, requests: Iterable[tuple[Tag, Request]]) -> Iterator[tuple[Tag, Reply]]:
        for tag, request in requests:
            if self._server is None:
                self._closed, self._server = False, PageServer(self._respond, self._rater)
                _log.warning("Open this address in a browser to answer:\n%s", self._server.url)
            chat = as_chat(request.messages, Picture.data_url)
            question = _OpenRequest(secrets.token_hex(8), chat, Form(request))
            with self._changed:
                self._question = question
                self._changed.notify_all()
                while question.reply is None:
                    self._changed.wait(0.5)  # on Windows, Ctrl-C does not end a wait
            yield tag, question.reply

    def close(self) -> None:
        with self._changed:
            self._question, self._closed = None, True
            self._changed.notify_all()
        if self._server:
            self._server.close()
            self._server = None

    def _respond(self, entries: Entries, nonce: str) -> str:
        """Take the answer, if one came, and give the page of the question that is open then."""
        with self._changed:
            question, alert = self._question, ""
            if question and entries.get("question") == [question.id]:
                try:
                    self._take(question, entries)
                except (ValueError, LookupError):
                    alert = "That is not a possible answer. Please check it and send it again."
            elif entries:
                alert = "That page was out of date, so its answer was not saved. This question is open now."
            self._changed.wait_for(lambda: self._question or self._closed, _NEXT_QUESTION_WAIT)
            done, total = self._progress
            return self._page.render(
                question=self._question,
                alert=alert,
                closed=self._closed,
                rater=self._rater,
                done=done if total else self._answered,
                total=total,
                seconds=self._seconds,
                nonce=nonce,
            )

    def _take(self, question: _OpenRequest, entries: Entries) -> None:
        seconds = int(entries.get("milliseconds", ["0"])[0]) / 1000
        question.reply = replace(question.form.reply(entries), seconds=seconds)
        self._question = None
        self._answered += 1
        self._seconds += seconds
        self._changed.notify_all()
