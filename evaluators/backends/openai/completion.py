"""Putting a reply together from the chunks of a chat completion."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from ...parsing import split_thought
from ..messages import CHARACTERS, MAX_REPLY_BYTES, Reply, Usage, status_of
from ..token_limit import LOOPED, is_looping
from .server import too_large

_GROWTH = 1.1  # of a reply between two searches for a loop, each of which reads all of it


class Completion:
    """Reads the responses to one request, and counts the tokens of those that break off too."""

    def __init__(self, redact: Callable[[str], str], *, stop_loops: bool) -> None:
        self._redact, self._stop_loops = redact, stop_loops
        self.lost = 0
        """About how many tokens arrived in responses that were never finished."""
        self.thinks_inline = False
        """The content held a thought, so the server has no reasoning parser."""

    def read(self, chunks: Iterable[Any]) -> Reply:
        """A response that was not streamed is one chunk. Raises `ValueError` if the reply is not whole."""
        content = refusal = reasoning = finish = model = fingerprint = error = ""
        usage, searched, lost_before = None, 0, self.lost
        for count, chunk in enumerate(chunks, 1):
            choice = (chunk.get("choices") or [{}])[0]
            message = choice.get("delta") or choice.get("message") or {}
            content += _text(message.get("content"))
            refusal += _text(message.get("refusal"))
            reasoning += _text(message.get("reasoning") or message.get("reasoning_content"))
            if (size := len(content) + len(refusal) + len(reasoning)) > MAX_REPLY_BYTES:
                raise too_large(MAX_REPLY_BYTES)
            self.lost = lost_before + max(count - 1, size // CHARACTERS)
            finish = str(choice.get("finish_reason") or ("stop" if choice.get("message") else finish)).lower()
            model, fingerprint = chunk.get("model") or model, chunk.get("system_fingerprint") or fingerprint
            usage = _usage(chunk.get("usage") or choice.get("usage")) or usage
            if self._stop_loops and finish in ("", "length") and size > _GROWTH * searched:
                searched = size
                if is_looping(reasoning + content, CHARACTERS):
                    finish, error, usage = "length", LOOPED, usage or Usage(0, self.lost - lost_before)
                    break
        if finish in ("", "error", "abort"):
            raise ValueError("the server broke off its reply, or sent no chat completion")
        self.lost = lost_before
        content, refusal, reasoning = map(self._clean, (content, refusal, reasoning))
        thought, answer = split_thought(content)
        if answer == content.strip():
            answer = content  # as it was written, since it may become part of a later prompt
        self.thinks_inline = answer != content and not reasoning
        status = "refused" if refusal else status_of(finish) or "ok"
        misplaced = status == "ok" and bool(reasoning.strip()) and not content.strip()
        return Reply(
            reasoning if misplaced else answer or refusal,
            status,
            error,
            reasoning="" if misplaced else reasoning or thought,
            answer_in_reasoning=misplaced,
            served_by=self._clean(_text(model)),
            system_fingerprint=self._clean(_text(fingerprint)),
            usage=usage,
        )

    def _clean(self, text: str) -> str:
        # Half of a character, which JSON allows and UTF-8 does not, becomes U+FFFD.
        return self._redact(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _text(content: Any) -> str:
    """A field's text, whether it is a string, null or a list of parts."""
    if isinstance(content, list):
        return "".join(x.get("text", "") for x in content if x.get("type") in ("text", "output_text"))
    return content if isinstance(content, str) else ""


def _usage(counts: Any) -> Usage | None:
    with suppress(LookupError, TypeError, ValueError, OverflowError):
        read, written = int(counts["prompt_tokens"]), int(counts["completion_tokens"])
        # Gemini counts its thinking only in the total.
        return Usage(read, max(written, int(counts.get("total_tokens") or 0) - read)) if read > 0 else None
    return None
