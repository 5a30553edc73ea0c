"""Finding out, with an extra request, whether a server cut a prompt in silence."""

import threading
from collections.abc import Callable
from dataclasses import replace

from ....core.errors import InputError
from ..messages import Decoding, Message, Request, Usage

_FEWEST_CUT_TOKENS = 500  # contexts start at 2,048 tokens, and a cut prompt still fills much of one
_SHORT = Request((Message("user", ("Reply with the word OK.",)),), Decoding(1, temperature=None))


class PromptCheck:
    """Threads can share it. `count` sends a request, and gives the tokens that the server counted."""

    def __init__(self, count: Callable[[Request], Usage | None]) -> None:
        self._count, self._lock = count, threading.Lock()
        self._fitting: dict[tuple[int, int], int] = {}
        """By number of messages and of pictures, the most characters that are known to fit."""

    def check(self, request: Request, input_tokens: int) -> None:
        """Raise `InputError` if the server dropped the start of the prompt, as Ollama does in silence.

        Only the server knows how many tokens a picture takes, so its count cannot be checked directly. But
        if words are added at the start of the prompt and the count stays the same, the start is not read.
        """
        text = " ".join(
            part for message in request.messages for part in message.parts if isinstance(part, str)
        )
        form = len(request.messages), len(request.pictures)
        suspect = len(request.messages) > 1 or input_tokens < len(text.split())
        if not suspect or input_tokens < _FEWEST_CUT_TOKENS:
            return
        with self._lock:
            if len(text) <= self._fitting.get(form, -1):
                return
            padding = "and " * (8 + len(text) // 16)
            padded = self._count(_padded(request, padding))
            # Some gateways report one count for every prompt.
            if padded and padded.input == input_tokens and self._counts_tokens(input_tokens):
                raise InputError(
                    f"The server drops the start of our prompt: it read only {input_tokens} tokens of "
                    f"{form[0]} message(s) with {form[1]} picture(s). Give the model a longer context "
                    "(in Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx), or use fewer `shots`."
                )
            padding_fits = not padded or padded.input >= input_tokens
            self._fitting[form] = len(text) + (len(padding) if padding_fits else 0)

    def _counts_tokens(self, count: int) -> bool:
        usage = self._count(_SHORT)
        return usage is None or usage.input != count


def _padded(request: Request, padding: str) -> Request:
    """The request with words before its first user message, asking for one token."""
    messages = list(request.messages)
    first = next((number for number, message in enumerate(messages) if message.role == "user"), 0)
    messages[first] = replace(messages[first], parts=(padding, *messages[first].parts))
    return replace(request, messages=tuple(messages), decoding=replace(request.decoding, max_tokens=1))
