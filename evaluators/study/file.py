"""Reading a study: a TOML file whose keys are the options of the calls that do its work."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ...core.errors import InputError, unknown, within
from ...core.text import read_toml
from ..runs.kinds import all_kinds
from .entrants import GROUPS, Entrant
from .inputs import DataFile, SuiteFile
from .tables import MOST_RUNS, PlannedRun, RunTable

FORMAT, FORMAT_VERSION = "dolab-study", 1
INPUTS = {"data": DataFile, "suites": SuiteFile}
_NAME = re.compile(r"\w([\w .+-]{0,78}[\w+-])?")


@dataclass(frozen=True)
class Study:
    title: str | None
    inputs: dict[str, DataFile | SuiteFile]
    """By the label of its table."""
    runs: dict[PlannedRun, str]
    """Each with the label of its table."""


def read_study(path: Path, out: Path, *, cache: bool) -> Study:
    """The data and the runs that a study file asks for in `out`. No file is made and no model is opened."""
    file, source = read_toml(path), path.parent.absolute()
    kinds = {kind.table: kind for kind in all_kinds() if kind.table}
    sections: dict[str, dict[str, Any]] = {section: {} for section in (*INPUTS, *GROUPS)}
    runs: dict[PlannedRun, str] = {}
    with within(path):
        _check_header(file, [*sections, *kinds])
        for section, found in sections.items():
            for name, table in _tables(file, section):
                with within(f"{section}.{name}"):
                    if section in GROUPS:
                        found[name] = Entrant(section, name, GROUPS[section].from_table(table, source))
                    else:
                        found[name] = INPUTS[section](name, table, source, out / "data")
        for section in filter(kinds.__contains__, file):
            for name, keys in _tables(file, section):
                with within(label := f"{section}.{name}"):
                    asked = RunTable(keys, sections, source, out / "runs" / name, cache)
                    runs |= dict.fromkeys(islice(kinds[section].study_runs(asked), MOST_RUNS + 1), label)
                if len(runs) > MOST_RUNS:
                    raise InputError(f"It has over {MOST_RUNS:,} runs, which is the most. Split it up.")
        if not runs:
            raise InputError(f"It has nothing to run. Add {' or '.join(f'[{each}.NAME]' for each in kinds)}.")
    inputs = {f"{section}.{name}": each for section in INPUTS for name, each in sections[section].items()}
    return Study(file.get("title"), inputs, runs)


def _check_header(file: dict[str, Any], sections: list[str]) -> None:
    version = file.get("format_version", FORMAT_VERSION)
    if file.get("format", FORMAT) != FORMAT or type(version) is not int:
        raise InputError(f'Its format must be "{FORMAT}", with a whole number as format_version.')
    if version > FORMAT_VERSION:
        raise InputError(f"It is in format version {version}, which this dolab cannot read. Upgrade it.")
    if not isinstance(file.get("title", ""), str):
        raise InputError("The title must be text in quotes.")
    for key in file:
        if key not in (known := ["format", "format_version", "title", *sections]):
            raise unknown("key", key, known)


def _tables(file: dict[str, Any], section: str) -> Iterator[tuple[str, dict[str, Any]]]:
    tables = file.get(section, {})
    if not (isinstance(tables, dict) and all(isinstance(table, dict) for table in tables.values())):
        raise InputError(f"{section} must hold tables, each with a heading such as [{section}.NAME].")
    for name, table in tables.items():
        if not _NAME.fullmatch(name):
            rule = "so use up to 80 letters, digits, spaces, - and _"
            raise InputError(f"{section}.{name}: A folder is named after it, {rule}.")
        yield name, table
