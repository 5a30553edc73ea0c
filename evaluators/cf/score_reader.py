"""Reading a judge's scores from a few strict forms. Its working is never read, and nothing is guessed."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from ..parsing import strip_reasoning

_FENCE = re.compile(r"^[ \t]*```(?:json)?|```[ \t]*$", re.I | re.M)
_SCORES = re.compile(r'\{\s*"scores"\s*:')
_LINE = re.compile(r"(?:(?:question ?|q)?(\d+)[.:)] +)?(?:score: *)?(\d*\.?\d+)\.?", re.I)


class Unreadable(Exception):
    """The reply does not give one score from 0 to 1 for each question."""


class _Entry(BaseModel, extra="forbid"):
    """Any other key, such as a maximum or a second score, could change what the score means."""

    question: int | None = None
    reason: str = ""
    score: Annotated[float, Field(ge=0, le=1), BeforeValidator(lambda x: str(x))]  # true is not 1


def read_reply(reply: str, count: int) -> list[tuple[float, str]]:
    """The score and the reason for each of `count` questions, in their order."""
    try:
        given = _given(_FENCE.sub("", strip_reasoning(reply)).strip())
        entries = [
            _Entry.model_validate(each if isinstance(each, dict) else {"score": each}) for each in given
        ]
    except (ValueError, RecursionError):
        raise Unreadable("the scores are not in the form that was asked for, or not from 0 to 1") from None
    if len(entries) != count:
        raise Unreadable(f"{len(entries)} scores were given for {count} questions")
    if any(entry.question is not None for entry in entries):
        entries.sort(key=lambda entry: entry.question or 0)
        if [entry.question for entry in entries] != list(range(1, count + 1)):
            raise Unreadable(f"the scores are not numbered 1 to {count}")
    return [(entry.score, entry.reason) for entry in entries]


def _given(text: str) -> list[Any]:
    """The last {"scores": ...}, or else a whole reply that is JSON or has a score on each line."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)
    if openings := list(_SCORES.finditer(text)):
        found, end = decoder.raw_decode(text, openings[-1].start())
        if re.search(r"\d", text[end:]):
            raise Unreadable("a number follows the scores, and may correct them")
        if len(found) > 1 or not isinstance(found["scores"], list):
            raise Unreadable("the object holds more than a list of scores")
        if openings[-1].start() and not all(isinstance(each, dict) for each in found["scores"]):
            raise Unreadable("bare numbers follow words that may give them another scale")
        return list(found["scores"])
    with suppress(json.JSONDecodeError):
        value = decoder.decode(text)
        return value if isinstance(value, list) else [value]
    lines = [_LINE.fullmatch(line.strip()) for line in text.replace("*", "").splitlines() if line.strip()]
    return [line and {"question": line[1], "score": line[2]} for line in lines]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise Unreadable("an object gives one key twice")
    return found
