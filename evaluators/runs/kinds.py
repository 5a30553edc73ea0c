"""A kind of run, and all that the command line, studies, `compare` and reports know of one.

Each kind has a folder, which `evaluators/__init__.py` lists and whose `kind.py` holds its `KINDS`. That file
and its options import nothing heavy, since `dolab --help` reads them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.options import Options
from .. import KIND_FOLDERS
from .plan import Plan

if TYPE_CHECKING:
    from ..report.data_files import DataFiles
    from ..report.parts import Part
    from ..report.runs import ReportedRun
    from ..study.tables import PlannedRun, RunTable
    from .folder import StoredRun
    from .results import Result


def deferred(name: str) -> Any:
    """A kind's method that imports something in its folder, such as "plan:EvalPlan", and calls it."""

    def method(kind: "Kind", *arguments: object) -> Any:
        return resolve_name(f"{type(kind).__module__.removesuffix('kind')}{name}")(*arguments)

    return method


class Kind(ABC):
    name: str
    """Its `kind` in JSON."""
    format: str
    """Its `format` in run.json."""
    key = "format"
    """A key of run.json that tells its runs from those of other kinds in that format."""
    command: str
    """The words after `dolab` that start such a run."""
    about: str
    """That command's help."""
    activity: str
    """What its progress bar is called."""
    options: type[Options]
    dry_run_defaults: Mapping[str, object] = MappingProxyType({})
    """Values for the options that a dry run may leave out."""
    table: str = ""
    """What its tables are called in a study, if it has any."""

    @abstractmethod
    def plan(self, options: Any) -> Plan[Any]: ...

    def holds(self, stored: dict[str, Any]) -> bool:
        """Whether this is the run.json of a run of this kind."""
        return stored["format"] == self.format and self.key in stored

    @abstractmethod
    def open(self, folder: Path) -> "StoredRun[Any, Any]":
        """Reading a run needs neither its data nor its models."""

    def study_runs(self, table: "RunTable") -> Iterator["PlannedRun"]:
        """The runs that one of its tables in a study asks for."""
        return iter(())

    def report(self, runs: Sequence["ReportedRun[Any]"], data: "DataFiles") -> Iterator["Part"]:
        """What a report shows of these runs besides their scores: sections, samples and records."""
        return iter(())

    def report_beside(
        self, runs: Sequence["ReportedRun[Any]"], others: Sequence["Result"]
    ) -> Iterator["Part"]:
        """What a report shows of these runs beside the results of other kinds."""
        return iter(())


def all_kinds() -> list[Kind]:
    return [kind for name in KIND_FOLDERS for kind in import_module(f"..{name}.kind", __package__).KINDS]


def open_run(folder: StrPath) -> "StoredRun[Any, Any]":
    """The run in a folder, whatever its kind."""
    from .folder import RUN_FILE, read_run_file

    folder = Path(folder).expanduser()
    if not (folder / RUN_FILE).exists() and any(folder.glob(f"*/{RUN_FILE}")):
        raise InputError(f"{folder} is not a run, but holds some. Give each one, as in {folder / '*'}.")
    stored = read_run_file(folder)
    for kind in all_kinds():
        if kind.holds(stored):
            return kind.open(folder)
    raise InputError(f"{folder} holds a {stored['format']}, which this dolab cannot read. Upgrade it.")
