"""A kind of run, and all that the command line, studies, `compare` and reports know of one.

Each kind has a folder, which `evaluators/__init__.py` lists and whose `kind.py` holds its `KINDS`. That file
and its options import nothing heavy, since `dolab --help` reads them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from importlib import import_module
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.options import Options
from .. import KIND_FOLDERS
from .options import Progress

if TYPE_CHECKING:
    from ..backends.dry_run import DryRuns, Forecast
    from ..report.data_files import DataFiles
    from ..report.parts import Part
    from ..report.runs import ReportedRun
    from ..study.tables import PlannedRun, RunTable
    from .folder import StoredRun
    from .usage import Budget

Asked = TypeVar("Asked", bound=Options)
Stored = TypeVar("Stored", bound="StoredRun[Any, Any]")


class Plan(ABC, Generic[Stored]):
    """A run that is still to be started.

    Making one checks all that can be checked without the data files, which a study may not have made yet.
    It spends nothing, writes nothing, and holds nothing open.
    """

    price: Sequence[float] | None = None
    """Of a million tokens in and out, where its forecast has one price."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All that decides its answers, as JSON. Working it out tries the questions on the data."""

    @abstractmethod
    def continues(self, folder: Path) -> bool:
        """Whether the run in this folder has these settings, or ones that it may grow from."""

    @abstractmethod
    def is_finished(self, folder: Path) -> bool:
        """Whether a folder that it `continues` holds all that it asks."""

    @abstractmethod
    def forecast(self, folder: Path | None, dry_runs: "DryRuns") -> "Forecast":
        """The requests that neither the folder, which may not exist, nor the cache can answer."""

    @abstractmethod
    def start(self, folder: Path, progress: Progress | None = None, budget: "Budget | None" = None) -> Stored:
        """Do what is left of it in this folder. A `budget` that it shares replaces that of its options."""

    def preview(self, folder: Path | None = None) -> dict[str, Any]:
        """What `--dry-run` prints."""
        from ..backends.dry_run import METHOD, DryRuns

        with closing(DryRuns()) as dry_runs:
            return self.forecast(folder, dry_runs).to_json(self.price) | {"method": METHOD}


class Kind(ABC, Generic[Asked, Stored]):
    name: str
    """Its `kind` in JSON."""
    command: str
    """The words after `dolab` that start such a run."""
    about: str
    """That command's help."""
    activity: str
    """What its progress bar is called."""
    options: type[Asked]
    dry_run_defaults: Mapping[str, object] = MappingProxyType({})
    """Values for the options that a dry run may leave out."""
    table: str = ""
    """What its tables are called in a study, if it has any."""

    @abstractmethod
    def plan(self, options: Asked) -> Plan[Stored]: ...

    @abstractmethod
    def holds(self, stored: dict[str, Any]) -> bool:
        """Whether this is the run.json of a run of this kind."""

    @abstractmethod
    def open(self, folder: Path) -> Stored:
        """Reading a run needs neither its data nor its models."""

    def study_runs(self, table: "RunTable") -> Iterator["PlannedRun"]:
        """The runs that one of its tables in a study asks for."""
        return iter(())

    def report(self, runs: Sequence["ReportedRun[Stored]"], data: "DataFiles") -> Iterator["Part"]:
        """What a report shows of these runs besides their scores: sections, samples and records."""
        return iter(())


def all_kinds() -> list[Kind[Any, Any]]:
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
            return cast("StoredRun[Any, Any]", kind.open(folder))
    raise InputError(f"{folder} holds a {stored['format']}, which this dolab cannot read. Upgrade it.")
