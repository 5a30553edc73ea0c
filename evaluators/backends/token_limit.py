"""Replies with no limit: the number to give a model that needs one, and telling when one will never end."""

import re

NO_LIMIT = 2**20  # tokens
LOOPED = "The reply was stopped, since it kept repeating itself."
_COPIES, _LEAST_TOKENS = 8, 64
_LEAST = 1024
_ABOUT_THE_LIMIT = re.compile(r"max\w*tokens|context (length|size|window)", re.I)


def lower_limit(refused: int, error: str, above: int = 0) -> int | None:
    """The limit to try next: half, or a higher one that the error names. None if no lower one can help."""
    named = [int(digits) for digits in re.findall(r"\b\d{1,9}\b", error)]
    lower = max([refused // 2, *(number for number in named if number < refused)])
    is_to_blame = refused in named or _ABOUT_THE_LIMIT.search(error)
    return lower if is_to_blame and lower > above and lower >= _LEAST else None


def is_looping(text: str, token_length: int) -> bool:
    """Whether it ends in copies of one long passage. A token takes `token_length` of its characters."""
    copies = rf"(.{{{_LEAST_TOKENS * token_length},}}?)\1{{{_COPIES - 1}}}"
    return bool(re.match(copies, text[::-1], re.DOTALL))
