"""A table as CSV, Markdown and LaTeX. No cell is cut short, and none becomes markup or a formula."""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence

from ...core.tables import write_csv
from ..runs.formatting import SHARE
from .blocks import MARKS, Score, Table, Value, visible_lines
from .latex import as_latex

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&$@#]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def as_csv(table: Table) -> str:
    """Numbers are unrounded, with shares from 0 to 1, and a score's parts each have a column."""
    found = [
        column
        for name, cells in zip(table.columns, zip(*table.all_rows, strict=True), strict=True)
        for column in _csv_columns(str(name), cells)
    ]
    text = io.StringIO()
    write_csv(text, zip(*found, strict=True))
    return text.getvalue()


def _csv_columns(name: str, cells: Sequence[Value]) -> Iterator[list[object]]:
    yield [name, *map(_unrounded, cells)]
    scores = [cell if isinstance(cell, Score) else Score(None, SHARE) for cell in cells]
    parts: dict[str, list[object]] = {
        "low": [score.ci[0] if score.ci else None for score in scores],
        "high": [score.ci[1] if score.ci and score.ci[1] < math.inf else None for score in scores],
        "sd": [score.sd for score in scores],
        **{word: ["yes" if x in score.signs else None for score in scores] for x, (word, _) in MARKS.items()},
        "note": list(map(_note, scores)),
    }
    yield from ([f"{name} {part}", *each] for part, each in parts.items() if set(each) != {None})


def _note(score: Score) -> str | None:
    return "; ".join(filter(None, [score.words if score.value is None else "", *score.remarks])) or None


def _unrounded(cell: Value) -> object:
    if isinstance(cell, Score):
        return cell.value
    return cell if isinstance(cell, int | None) else str(cell)


def _markdown(cell: Value) -> str:
    if isinstance(cell, Score):
        remarks = [f"({_markdown(remark)})" for remark in cell.remarks]
        return " ".join([_markdown(cell.number + cell.signs), *cell.uncertainty, *remarks])
    return "<br>".join(_MARKDOWN.sub(r"\\\g<0>", line) for line in visible_lines(cell))


def as_markdown(table: Table) -> str:
    lines = [
        [_markdown(str(column)) for column in table.columns],
        [":--" if textual else "--:" for textual in table.textual],
        *(list(map(_markdown, row)) for row in table.all_rows),
    ]
    caption = f"**{_markdown(table.title)}.** {_markdown(table.note)}".strip()
    return f"{caption}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


FORMATS = {"csv": as_csv, "md": as_markdown, "tex": as_latex}


def files_of(table: Table) -> Mapping[str, bytes]:
    """By file extension. They are the page's downloads, and what `tables` writes."""
    return {suffix: encoded(write(table)) for suffix, write in FORMATS.items()}


def encoded(text: str) -> bytes:
    """UTF-8. A reply that was cut inside a character can hold half a surrogate pair."""
    return text.encode("utf-8", "backslashreplace")
