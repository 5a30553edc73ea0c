"""Constrained decoding: which tokens keep a reply within its JSON schema."""

from collections.abc import Mapping
from typing import Any

import torch

from ....core.errors import InputError, require

_LAYOUT = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False}


def grammar_tokenizer(tokenizer: Any, vocabulary_size: int) -> Any:
    """The tokenizer as a `Grammar` takes it."""
    try:
        return require("llguidance.hf", "hf").from_tokenizer(tokenizer, vocabulary_size)
    except ValueError as error:
        raise InputError(
            f'This model\'s tokenizer cannot be constrained ({error}). Use `scoring="generate"`.'
        ) from error


class Grammar:
    """Follows one reply, token by token."""

    def __init__(self, tokenizer: Any, schema: Mapping[str, Any]) -> None:
        matchers = require("llguidance", "hf").LLMatcher
        grammar = matchers.grammar_from_json_schema(_finite(schema), overrides=_LAYOUT)
        self._matcher = matchers(tokenizer, grammar, log_level=0)
        if self._matcher.is_error():
            raise InputError(f"The JSON schema cannot be used: {self._matcher.get_error()}")
        self._allowed = self._next_tokens()

    @property
    def finished(self) -> bool:
        return bool(self._matcher.is_stopped() and not self._matcher.is_error())

    @property
    def has_choice(self) -> bool:
        return int(self._allowed.count_nonzero()) != 1

    def restrict(self, logits: torch.Tensor) -> torch.Tensor:
        """The logits of the tokens that may come next."""
        return logits.masked_fill(~self._allowed[: len(logits)].to(logits.device), -torch.inf)

    def take(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._allowed = self._next_tokens()

    def _next_tokens(self) -> torch.Tensor:
        return torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8) > 0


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
