"""A language model that turns each prompt into a plain description of the picture. It sees no question."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import Any

from ..backends.messages import Backend, Decoding, Message, Reply, Request
from ..parsing import strip_reasoning
from ..runs.asking import Asker
from ..runs.usage import reply_usage
from .records import RAISE_LIMIT, AnswerStatus, PromptEntry, Rewrite, reply_fields

# The same words serve every level. Fifty words fit the 77 tokens of a CLIP text encoder.
INSTRUCTION = (
    "Below is a request for a picture. Work out what the picture must show. Any rule that the request states "
    "holds, even where the real world differs. Then describe the picture for an illustrator who will read "
    "only your description and will draw just what it says. Name each object, how it looks and where it is. "
    "Give results, not rules or reasons, and keep any style that is asked for. Reply with the description "
    "alone, in at most 50 words.\n\nRequest: {prompt}"
)
# A description speaks of the picture. A refusal speaks of its writer or of the request.
_NOT_DESCRIBING = re.compile(r"\bI(?:['’][a-z]| [a-z])|\b(?i:sorry|(?:this|that|your) request)\b")
_QUOTED = re.compile(r'["“][^"“”]*["”]')


class Rewriter:
    """The token limit is no part of its identity, since a reply that was cut short is never used."""

    def __init__(self, backend: Backend, max_tokens: int | None) -> None:
        self.backend, self._decoding = backend, Decoding(max_tokens)

    def identity(self) -> dict[str, Any]:
        return self.backend.identity() | {"wording": INSTRUCTION}

    def rewrite(
        self, asker: Asker, entries: Sequence[PromptEntry], tried: Container[str]
    ) -> Iterator[Rewrite]:
        """Yield each entry's rewrite as it arrives. The names that were `tried` in vain skip the cache."""
        for retry in (False, True):
            requests = [(entry, self.request(entry)) for entry in entries if (entry.name in tried) == retry]
            for entry, reply in asker.answer(requests, afresh=retry, retried=len(requests) if retry else 0):
                yield _read(entry, reply)

    def request(self, entry: PromptEntry) -> Request:
        message = Message("user", (INSTRUCTION.format(prompt=entry.prompt),))
        return Request((message,), self._decoding)


def _read(entry: PromptEntry, reply: Reply) -> Rewrite:
    text = "" if reply.answer_in_reasoning else strip_reasoning(reply.text).strip()
    status: AnswerStatus = reply.status
    if status == "ok" and not text:
        status = "unparsed"
    elif status == "ok" and any(
        x not in entry.prompt for x in _NOT_DESCRIBING.findall(_QUOTED.sub("", text))
    ):
        status = "refused"
    causes = {
        "ok": "",
        "unparsed": "The rewriter's reply is empty, but for any thought.",
        "truncated": f"The rewriter's reply was cut short. {RAISE_LIMIT}",
        "refused": "The rewriter refused to describe the picture.",
        "failed": f"The rewriter failed: {reply.error}",
    }
    kept = {**reply_fields(reply), **reply_usage(reply)}
    return Rewrite(entry.name, status, text if status == "ok" else "", error=causes[status], **kept)
