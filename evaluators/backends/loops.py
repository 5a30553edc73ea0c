"""Telling when a reply that has no limit will never end."""

import re

LOOPED = "The reply was stopped, since it kept repeating itself."
_COPIES, _LEAST_TOKENS = 8, 64


def is_looping(text: str, token_length: int) -> bool:
    """Whether it ends in copies of one long passage. A token takes `token_length` of its characters."""
    copies = rf"(.{{{_LEAST_TOKENS * token_length},}}?)\1{{{_COPIES - 1}}}"
    return bool(re.match(copies, text[::-1], re.DOTALL))
