"""Finding the longest reply that a model takes, for those that must be given a number."""

import re

NO_LIMIT = 2**20  # tokens
_LEAST = 1024
_ABOUT_THE_LIMIT = re.compile(r"max\w*tokens|context (length|size|window)", re.I)


def lower_limit(refused: int, error: str, above: int = 0) -> int | None:
    """The limit to try next: half, or a higher one that the error names. None if no lower one can help."""
    named = [int(digits) for digits in re.findall(r"\b\d{1,9}\b", error)]
    lower = max([refused // 2, *(number for number in named if number < refused)])
    is_to_blame = refused in named or _ABOUT_THE_LIMIT.search(error)
    return lower if is_to_blame and lower > above and lower >= _LEAST else None
