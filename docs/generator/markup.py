"""Markdown. A page is a function that yields its blocks."""

import re
from collections.abc import Iterable, Sequence


def code(text: object) -> str:
    return f"`{text}`"


def codes(names: Iterable[object]) -> str:
    return ", ".join(map(code, names))


def link(heading: str, page: str = "") -> str:
    anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
    return f"[{heading}]({page}#{anchor})"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Columns with nothing in them are left out, and so is a table without rows."""
    if not (rows := list(rows)):
        return ""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    first, *others = (" | ".join(map(_cell, row)) for row in zip(*columns, strict=True))
    return "\n".join([f"| {first} |", "|---" * len(columns) + "|", *(f"| {row} |" for row in others)])


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")
