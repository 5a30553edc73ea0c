"""Constrained decoding: which tokens keep a reply within its JSON schema."""

from collections.abc import Mapping
from typing import Any

import torch

from ....core.errors import InputError, require

_LAYOUT = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False}


class Grammars:
    """Makes a `Grammar` for each reply of one model."""

    def __init__(self, tokenizer: Any, vocabulary_size: int) -> None:
        self._library = require("llguidance", "hf")
        try:
            self._tokenizer = require("llguidance.hf", "hf").from_tokenizer(tokenizer, vocabulary_size)
        except ValueError as error:
            raise InputError(
                f'This model\'s tokenizer cannot be constrained ({error}). Use `scoring="generate"`.'
            ) from error

    def start(self, schema: Mapping[str, Any]) -> "Grammar":
        matchers = self._library.LLMatcher
        grammar = matchers.grammar_from_json_schema(_finite(schema), overrides=_LAYOUT)
        matcher = matchers(self._tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise InputError(f"The JSON schema cannot be used: {matcher.get_error()}")
        return Grammar(matcher)


class Grammar:
    """Follows one reply, token by token."""

    def __init__(self, matcher: Any) -> None:
        self._matcher = matcher

    @property
    def finished(self) -> bool:
        return bool(self._matcher.is_stopped() and not self._matcher.is_error())

    def restrict(self, logits: torch.Tensor) -> torch.Tensor:
        """The logits of the tokens that may come next."""
        allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8) > 0
        return logits.masked_fill(~allowed[: len(logits)].to(logits.device), -torch.inf)

    def take(self, token: int) -> None:
        self._matcher.consume_token(token)


def _finite(schema: Mapping[str, Any]) -> dict[str, Any]:
    """The schema with an end to its arrays and decimals, in which a small model could go on for ever."""
    finite = dict(schema)
    if "properties" in schema:
        finite["properties"] = {name: _finite(each) for name, each in schema["properties"].items()}
    if "items" in schema:
        finite["items"] = _finite(schema["items"])
        finite.setdefault("maxItems", max(len(schema["items"].get("enum", ())), schema.get("minItems", 1)))
        finite.pop("uniqueItems", None)  # no grammar can express it
    if schema.get("type") == "number" and "enum" not in schema:
        finite.setdefault("multipleOf", 0.001)
    return finite
