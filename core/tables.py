"""Reading CSV, TSV and XLSX as people save them, and writing CSV in which text stays text."""

import csv
import io
import math
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TextIO

from .errors import InputError, require
from .files import StrPath
from .text import read_text

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 50
SAMPLE_CHARACTERS = 50_000
"""The separator is detected from so much of a file."""
Columns = Mapping[str, Sequence[str]]
"""Each column's name, and any other names that it goes by."""


class MissingColumns(InputError):
    """No row of the table names all the required columns."""


@dataclass(frozen=True)
class Row:
    number: int
    """As a spreadsheet shows it: the first row of the file is 1."""
    cells: dict[str, str]
    """Every known column, stripped. One that the file lacks is ""."""


@dataclass(frozen=True)
class Spreadsheet:
    rows: list[Row]
    columns: tuple[str, ...]
    """The known columns that the file has."""
    ignored: tuple[str, ...]
    """The headings that are not known."""


@lru_cache(maxsize=1024)
def folded(name: str) -> str:
    """A heading without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def spellings(columns: Columns) -> dict[str, str]:
    """Each column's name, under every folded heading that means it."""
    return {folded(heading): name for name, others in columns.items() for heading in (name, *others)}


def parse_number(text: str) -> float | None:
    """A finite number with a decimal point or comma, or a percentage, else None. Digits are not grouped."""
    match = re.fullmatch(
        r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?)\s*(%?)", text.strip().replace("−", "-")
    )
    if not match:
        return None
    number = float(match[1].replace(",", ".")) / (100 if match[2] else 1)
    return number if math.isfinite(number) else None


def is_workbook(path: StrPath) -> bool:
    return Path(path).suffix.lower() in (".xlsx", ".xlsm")


def read_table(path: StrPath, columns: Columns, required: Sequence[str]) -> Spreadsheet:
    """Read the rows below the header, which is the first row that names every `required` column.

    Raises MissingColumns if there is no such row, and InputError if the file or a row cannot be read.
    """
    if not is_workbook(path):
        return parse_table(read_text(path), path, columns, required)
    tables, errors = {}, []
    for title, rows in _worksheets(path).items():
        try:
            tables[title] = _table(rows, path, columns, required)
        except MissingColumns as error:
            errors.append(error)
    if len(tables) > 1:
        raise InputError(f"{path} has a table on several sheets ({', '.join(tables)}). Join them into one.")
    if not tables:
        raise errors[0]
    return next(iter(tables.values()))


def parse_table(text: str, path: StrPath, columns: Columns, required: Sequence[str]) -> Spreadsheet:
    """As `read_table`, for the text of a CSV or TSV file."""
    return _table(_csv_rows(text, path), path, columns, required)


def _csv_rows(text: str, path: StrPath) -> Iterator[list[str]]:
    from clevercsv import Detector

    dialect = Detector().detect(text[:SAMPLE_CHARACTERS], delimiters=list(SEPARATORS))
    separator = (dialect and dialect.delimiter) or ","  # a single column has none
    number = 1
    try:
        for cells in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True):
            yield [cell.strip() for cell in cells]
            number += 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number}: a quoted cell is not closed, or a cell is too long ({error}). Put the "
            "separator right after a closing quote, and double any quotes inside."
        ) from None


def _worksheets(path: StrPath) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, as text. A formula gives the value that was last saved for it."""
    openpyxl, sheets = require("openpyxl", "xlsx"), {}
    try:
        # openpyxl warns of styles and extensions that it does not keep, which reading does not need.
        with warnings.catch_warnings(action="ignore"), Path(path).expanduser().open("rb") as file:
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs record a size that leaves rows out
                    sheets[sheet.title] = [_cell_texts(row) for row in sheet.iter_rows(values_only=True)]
    except Exception as error:  # a damaged workbook fails with the errors of zipfile, XML and openpyxl
        raise InputError(
            f"{path} is not a readable workbook ({error}). Save it as .xlsx with no password, or as CSV."
        ) from error
    return sheets or {"": []}


def _cell_texts(row: Sequence[object]) -> list[str]:
    from openpyxl.utils.escape import unescape

    texts = ("" if value is None else unescape(str(value)) for value in row)
    cells = [unicodedata.normalize("NFC", text).replace("\r\n", "\n").strip() for text in texts]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _table(
    rows: Iterable[list[str]], path: StrPath, columns: Columns, required: Sequence[str]
) -> Spreadsheet:
    known, numbered = spellings(columns), enumerate(rows, 1)
    header_number, header = _find_header(numbered, path, known, required)
    names = [known.get(folded(heading)) for heading in header]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"{path}, row {header_number}: more than one column means {name!r}. Keep one.")
    width = max(place for place, heading in enumerate(header, 1) if heading)
    kept = []
    for number, cells in numbered:
        if not any(cells) or cells == header:
            continue
        # Even an empty extra cell is refused: an unquoted separator pushes the last cell out.
        if len(cells) > len(header) or any(cells[width:]):
            raise InputError(
                f"{path}, row {number}: it has {len(cells)} cells, but the header has {width}. Give every "
                "column a heading, and in CSV put double quotes round a cell that holds the separator."
            )
        found = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        kept.append(Row(number, dict.fromkeys(columns, "") | found))
    ignored = tuple(heading for heading, name in zip(header, names, strict=True) if heading and not name)
    return Spreadsheet(kept, tuple(filter(None, names)), ignored)


def _find_header(
    rows: Iterator[tuple[int, list[str]]], path: StrPath, known: Mapping[str, str], required: Sequence[str]
) -> tuple[int, list[str]]:
    """Take rows up to and including the header, and return its number and cells."""
    candidates = []
    for number, cells in islice(rows, HEADER_WITHIN_ROWS):
        names = {known.get(folded(cell)) for cell in cells}
        missing = [name for name in required if name not in names]
        if not missing:
            return number, cells
        if any(cells):
            candidates.append((missing, number, cells))
    remedy = f"Give it a header row with the columns {', '.join(required)}."
    if not candidates:
        raise MissingColumns(f"{path} is empty. {remedy}")
    missing, number, cells = min(candidates, key=lambda candidate: len(candidate[0]))
    raise MissingColumns(
        f"{path} has no column named {' or '.join(missing)}. "
        f"Row {number} has: {', '.join(cells)[:200]}. {remedy}"
    )


_FORMULA = re.compile(r"(?![-+]\d+(?:\.\d+)?\Z)\s*[=+\-@]|[\t\r]")


def write_csv(file: TextIO, rows: Iterable[Iterable[object]]) -> None:
    # Quoted text stays in one cell even where a spreadsheet also splits at semicolons.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _as_text(cell: str) -> str:
    """The cell, marked as text with an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
