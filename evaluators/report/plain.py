"""A table as plain cells, for the terminal and for notebooks, where there is little room."""

from typing import NamedTuple

from ...core import notebook
from .blocks import Table


class PlainTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def as_plain(table: Table) -> PlainTable:
    """A key that all rows share moves into the title, and one that repeats the row above is left blank."""
    rows = [["" if cell is None else str(cell) for cell in row] for row in table.all_rows]
    names = [f"{column.group}\n{column.name}" if table.groups else column.name for column in table.columns]
    shared = [x for x in range(table.keys) if len({row[x] for row in rows}) == 1]
    about = ", ".join(f"{table.columns[x].name} {rows[0][x]}" for x in shared if rows[0][x])
    lines, above = [], [""] * len(names)
    for row in rows:
        repeated = next((x for x in range(table.keys) if row[x] != above[x]), table.keys)
        lines.append(["" if x < repeated else cell for x, cell in enumerate(row) if x not in shared])
        above = row
    header = [name for x, name in enumerate(names) if x not in shared]
    return PlainTable(f"{table.title} ({about})" if about else table.title, header, lines)


def as_html(table: Table) -> str:
    """For a `_repr_html_`."""
    title, header, rows = as_plain(table)
    return notebook.heading(title, table.note) + notebook.table(header, rows)
