"""A table as LaTeX for the `article` class, never shrunk. Every character is printed as itself.

Long text wraps, and a long table runs over pages. A wide one is turned on its side or reaches into the
margins, and only what then still does not fit is split into parts.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from .blocks import BEHIND, INCOMPLETE, Column, Score, Table, Value, visible_lines

# Widths are in points, at \footnotesize in a 10 pt article.
LINE_WIDTH = 343
WIDEST = 490  # which leaves margins of 2 cm
GAP = 6  # between columns
LABEL_WIDTH = 76  # beyond which a column of text wraps
HEADING_WIDTH = 40  # beyond which a heading wraps, if its column is no wider
REMARK_WIDTH = 46
PAGE_LINES = 42  # in a float, leaving room for its caption
_CHARACTER_WIDTHS = {
    character: width
    for characters, width in {
        " .,:[]-il": 2.8,
        "0123456789acefgjorstz": 4.3,
        "bdhknpquvxy": 4.8,
        "MW": 8.8,
    }.items()
    for character in characters
}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "{}$&#_%"}
    # After a row's end, [ and * would be read as its arguments.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
    | {INCOMPLETE: r"\dag{}", BEHIND: r"$\downarrow$", "√": r"$\surd$", "→": r"$\rightarrow$"}
)


def as_latex(table: Table) -> str:
    note = table.note
    table = min(table, _transposed(table), key=_overflow) if len(table.columns) > table.keys else table
    widths = _column_widths(table)
    lines = [r"% Needs \usepackage{booktabs,longtable}"]
    for number, places in enumerate(_parts(table, widths), 1):
        part = replace(
            table,
            name=f"{table.name}-part-{number}" if number > 1 else table.name,
            columns=[table.columns[place] for place in places],
            rows=[[row[place] for place in places] for row in table.rows],
            references=[[row[place] for place in places] for row in table.references],
        )
        caption = f"{table.title}. {note}" if number == 1 else f"{table.title}, continued."
        lines += _environment(part, _widened(part, [widths[place] for place in places]), caption.strip())
    return "\n".join([*lines, ""])


def _overflow(table: Table) -> int:
    """0 if it fits the line, and otherwise the number of its parts."""
    widths = _column_widths(table)
    return 0 if sum(widths) + GAP * (len(widths) - 1) <= LINE_WIDTH else len(_parts(table, widths))


def _transposed(table: Table) -> Table:
    names = (", ".join(str(key) for key in row[: table.keys] if key is not None) for row in table.all_rows)
    rows = [[str(x), *(row[place] for row in table.all_rows)] for place, x in enumerate(table.columns)]
    header = [Column(""), *map(Column, names)]
    return replace(table, columns=header, rows=rows[table.keys :], references=(), keys=1)


@lru_cache(maxsize=1024)
def _width(text: str) -> float:
    """A slight overestimate, for Computer Modern."""
    return sum(_CHARACTER_WIDTHS.get(character, 7.2) for character in text)


def _natural_width(cell: Value) -> float:
    if not isinstance(cell, Score):
        return max(map(_width, visible_lines(cell)))
    numbers = [cell.number + cell.signs, *cell.uncertainty]
    remarks = [min(_width(remark), REMARK_WIDTH) for remark in cell.remarks]
    return max([*(_width(text.replace("-", "+")) for text in numbers), *remarks])


def _column_widths(table: Table) -> list[float]:
    widths = []
    for column, cells in zip(table.columns, zip(*table.all_rows, strict=True), strict=True):
        heading = " ".join(visible_lines(column.name))
        word = min(max(map(_width, heading.split()), default=0), LABEL_WIDTH)
        content = max(
            _natural_width(x) if isinstance(x, Score) else min(_natural_width(x), LABEL_WIDTH) for x in cells
        )
        widths.append(max(content, min(_width(heading), HEADING_WIDTH), word))
    return widths


def _parts(table: Table, widths: Sequence[float]) -> list[list[int]]:
    """The columns of each part. All have the key columns, and a group is kept together if it can be."""

    def fits(places: Iterable[int]) -> bool:
        return sum(widths[place] + GAP for place in places) - GAP <= WIDEST

    keys = list(range(table.keys))
    parts = [keys]
    for name, found in groupby(range(table.keys, len(widths)), lambda place: table.columns[place].group):
        group = list(found)
        for places in [group] if name and fits(keys + group) else [[place] for place in group]:
            if fits(parts[-1] + places) or parts[-1] == keys:
                parts[-1] = parts[-1] + places
            else:
                parts.append(keys + places)
    return parts


def _widened(table: Table, widths: Sequence[float]) -> list[float]:
    """The room that is left on the line goes to the columns that wrap, by how much they lack."""
    spare = max(0, LINE_WIDTH + GAP - sum(width + GAP for width in widths))
    wanted = [max(map(_natural_width, cells)) for cells in zip(*table.all_rows, strict=True)]
    lacking = [max(0, min(want, LINE_WIDTH) - width) for want, width in zip(wanted, widths, strict=True)]
    share = min(1, spare / sum(lacking)) if any(lacking) else 0
    return [width + share * lack for width, lack in zip(widths, lacking, strict=True)]


def _environment(table: Table, widths: Sequence[float], caption: str) -> list[str]:
    layout = "@{}" + "".join("l" if textual else "r" for textual in table.textual) + "@{}"
    small = rf"\footnotesize\setlength{{\tabcolsep}}{{{GAP / 2:g}pt}}"
    label = rf"\caption{{{_words(caption, LABEL_WIDTH)}}}\label{{tab:{table.name}}}"
    head, body = list(_head(table, widths)), [*_body(table, widths), r"\bottomrule"]
    if sum(max(map(_height, row, widths)) for row in table.all_rows) <= PAGE_LINES:
        start = [r"\begin{table}[htbp]", r"\centering", label, r"\smallskip", small]
        start += [r"\makebox[\linewidth]{%", rf"\begin{{tabular}}{{{layout}}}"]
        return [*start, *head, *body, r"\end{tabular}}", r"\end{table}"]
    centred = "".join(rf"\setlength{{\LT{side}}}{{-3cm plus 1fill}}" for side in ("left", "right"))
    start = [
        "{" + small + centred + r"\setlength{\LTcapwidth}{\linewidth}",
        rf"\begin{{longtable}}{{{layout}}}",
    ]
    return [*start, _row([label]), *head, r"\endfirsthead", *head, r"\endhead", *body, r"\end{longtable}}"]


def _height(cell: Value, width: float) -> int:
    """In lines."""
    if isinstance(cell, Score):
        return 1 + len(cell.uncertainty) + sum(_height(remark, width) for remark in cell.remarks)
    return sum(math.ceil(_width(line) / width) for line in visible_lines(cell) if line)


def _head(table: Table, widths: Sequence[float]) -> Iterator[str]:
    yield r"\toprule"
    names, rules, start = [], [], 0
    for name, span in table.groups:
        width = sum(widths[start : start + span]) + GAP * (span - 1)
        names.append(rf"\multicolumn{{{span}}}{{@{{}}c@{{}}}}{{{_boxed(name, width, 'centering', 'b')}}}")
        if name:
            rules.append(rf"\cmidrule(lr){{{start + 1}-{start + span}}}")
        start += span
    if names:
        yield from (_row(names), "".join(rules))
    sides = ["raggedright" if textual else "raggedleft" for textual in table.textual]
    yield _row(
        _boxed(x.name, width, side, "b") for x, width, side in zip(table.columns, widths, sides, strict=True)
    )
    yield r"\midrule"


def _body(table: Table, widths: Sequence[float]) -> Iterator[str]:
    for place, row in enumerate(table.all_rows):
        if place == len(table.rows):
            yield r"\midrule"
        yield _row(map(_cell, row, widths))


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Value, width: float) -> str:
    if not isinstance(cell, Score):
        return _boxed(cell, width, "raggedright", "t")
    numbers = map(_escaped, [cell.number + cell.signs, *cell.uncertainty])
    lines = [text.replace("-", "$-$") for text in numbers]
    lines += [_boxed(remark, width, "raggedleft", "t") for remark in cell.remarks]
    if len(lines) == 1:
        return lines[0]
    return r"\begin{tabular}[t]{@{}r@{}}" + r"\\".join(lines) + r"\end{tabular}"


def _boxed(cell: Value, width: float, side: str, baseline: str) -> str:
    """The text, wrapped to `width` if it is wider."""
    text = " ".join(visible_lines(cell))
    if _width(text) <= width + 0.01:
        return _escaped(text)
    return rf"\parbox[{baseline}]{{{width:.1f}pt}}{{\{side}\strut {_words(text, width)}\strut}}"


def _words(text: str, width: float) -> str:
    """The text, in which a line may end inside any word that is wider than `width`."""
    return " ".join(_escaped(word, breakable=_width(word) > width + 0.01) for word in text.split(" "))


def _escaped(text: str, *, breakable: bool = False) -> str:
    """`breakable` lets a line end inside the text: after punctuation, or after any eight characters."""
    text = " ".join(visible_lines(text))
    parts = re.findall(r"[^-/:_.]{0,7}.", text) if breakable else [text]
    escaped = r"\allowbreak{}".join(part.translate(_ESCAPES) for part in parts)
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # doubled, these would form ligatures
