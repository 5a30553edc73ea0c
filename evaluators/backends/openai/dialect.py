"""The optional request parameters, and learning from a server's refusals which of them it takes."""

import logging
import re
import threading
from collections.abc import Mapping
from typing import Any

from ....core.errors import InputError
from ..messages import Decoding, Message, Request
from .server import RequestFailed

# Every server but OpenAI's takes `max_tokens`, while some ignore `max_completion_tokens` in silence.
_LIMIT, _NEWER_LIMIT = "max_tokens", "max_completion_tokens"
_SCHEMA, _REASONING = "response_format", "reasoning_content"
_REFUSAL = re.compile(
    r"unsupported|not (\w+ )?support|n't support|unknown|unrecognized|unexpected|not (permitted|allowed)"
    r"|extra_forbidden|deprecated|only (the default|be set|\S+ is allowed)",
    re.I,
)
_log = logging.getLogger(__name__)


class Dialect:
    """Writes requests for one model on one server. `extra_body` holds the user's own fields."""

    def __init__(self, model: str, extra_body: Mapping[str, Any]) -> None:
        self._model, self._extra = model, dict(extra_body)
        self._lock = threading.Lock()
        self.adapted: dict[str, str] = {}
        """For each refused parameter, what is done about it."""

    def body(self, request: Request) -> dict[str, Any]:
        decoding = request.decoding
        chosen: dict[str, Any] = {"temperature": decoding.temperature, "seed": decoding.seed}
        if "stream" not in self.adapted:
            chosen |= {"stream": True, "stream_options": {"include_usage": True}}
        if _LIMIT not in self._extra and _NEWER_LIMIT not in self._extra:
            chosen[_NEWER_LIMIT if _LIMIT in self.adapted else _LIMIT] = decoding.max_tokens
        chosen = {
            name: value for name, value in chosen.items() if value is not None and name not in self.adapted
        }
        if request.schema and (request.schema_required or _SCHEMA not in self.adapted):
            schema = {"name": "answer", "strict": True, "schema": request.schema}
            chosen[_SCHEMA] = {"type": "json_schema", "json_schema": schema}
        messages = [self._message(message) for message in request.messages]
        return {"model": self._model, "messages": messages} | chosen | self._extra

    def adapt(self, request: Request, body: Mapping[str, Any], failure: RequestFailed) -> bool:
        """Do without the parameters that a failure refuses. True if that changes the request.

        Raises `InputError` if they are the user's own, or a schema that is required.
        """
        sent = {name for part in (body, *body["messages"]) for name in part}
        refused = _refused_parameters(sent - {"model", "messages", "role", "content"}, failure)
        if _SCHEMA in refused and request.schema and request.schema_required:
            raise InputError(f'The server refuses a JSON schema ({failure}). Use `scoring="generate"`.')
        ours = [name for name in refused if name not in self._extra]
        if refused and not ours:
            raise InputError(
                f"The server refuses {', '.join(refused)} ({failure}). "
                "Change `extra_body` or `template_args`."
            )
        with self._lock:
            for name in ours:
                if name not in self.adapted:
                    self.adapted[name] = f"sent as {_NEWER_LIMIT}" if name == _LIMIT else "left out"
                    _log.warning("The server refuses %s, so it is %s.", name, self.adapted[name])
        return bool(ours)

    def _message(self, message: Message) -> dict[str, Any]:
        content: str | list[dict[str, Any]] = [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image_url", "image_url": {"url": part.data_url()}}
            for part in message.parts
        ]
        # Every server takes a string; not all take a list from the system or the assistant.
        if len(message.parts) == 1 and isinstance(message.parts[0], str):
            content = message.parts[0]
        thought = (
            {_REASONING: message.reasoning} if message.reasoning and _REASONING not in self.adapted else {}
        )
        return {"role": message.role, "content": content} | thought


def decoding_of(body: Mapping[str, Any]) -> Decoding:
    """The limit and the temperature that a request really carries. None is the server's own."""
    return Decoding(body.get(_LIMIT) or body.get(_NEWER_LIMIT), body.get("temperature"))


def _refused_parameters(sent: set[str], failure: RequestFailed) -> list[str]:
    """The parameters that a failure refuses. A complaint of too long a prompt only names some."""
    if failure.status not in (400, 422):
        return []
    refuses = _REFUSAL.search(f"{failure.code} {failure}")
    if failure.param in sent and (failure.param not in (_LIMIT, _NEWER_LIMIT) or refuses):
        return [failure.param]
    if _SCHEMA in sent and re.search(rf"{_SCHEMA}|schema|grammar|json.mode|structured", str(failure), re.I):
        return [_SCHEMA]
    named = [name for name in sorted(sent) if re.search(rf"\b{re.escape(name)}\b", str(failure), re.I)]
    return [name for name in named if name == "seed" or refuses]
