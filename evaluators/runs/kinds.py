"""A kind of run, and all that the command line, studies, `compare` and reports know of one.

Each kind has a folder, which `evaluators/__init__.py` lists and whose `kind.py` holds its `KINDS`. That file
and its options import nothing heavy, since `dolab --help` reads them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ...core.options import Options
from .. import KIND_FOLDERS

if TYPE_CHECKING:
    from ..backends.dry_run import DryRuns, Forecast
    from ..report.blocks import Section
    from .folder import StoredRun
    from .usage import Budget

Asked = TypeVar("Asked", bound=Options)
Stored = TypeVar("Stored", bound="StoredRun[Any, Any]")

Progress = Callable[..., None]
"""Called with the steps done and their total, and with a `status` if it has that parameter."""


class Plan(ABC, Generic[Stored]):
    """A run that has been checked, and has neither spent nor written anything."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All that decides its answers, as the keys of run.json that hold it."""

    @abstractmethod
    def continues(self, folder: Path) -> bool:
        """Whether `start` would go on with the run that is in this folder."""

    @abstractmethod
    def forecast(self, folder: Path | None, dry_runs: "DryRuns") -> "Forecast":
        """The requests that neither the folder nor the cache can answer."""

    @abstractmethod
    def start(self, folder: Path, progress: Progress | None, budget: "Budget") -> Stored:
        """Do what is left of it in this folder."""


class Kind(ABC, Generic[Asked, Stored]):
    name: str
    """Its `kind` in JSON."""
    command: str
    """The words after `dolab` that start such a run."""
    about: str
    """That command's help."""
    options: type[Asked]

    @abstractmethod
    def plan(self, options: Asked) -> Plan[Stored]:
        """Raises an `InputError` for all that can be found wrong without asking a model."""

    @abstractmethod
    def holds(self, stored: dict[str, Any]) -> bool:
        """Whether this is the run.json of a run of this kind."""

    @abstractmethod
    def open(self, folder: Path) -> Stored:
        """Reading a run needs neither its data nor its models."""

    def sections(self, runs: Sequence[Stored]) -> Iterator["Section"]:
        """What a report shows of these runs, besides the tables that it makes of any results."""
        return iter(())


def all_kinds() -> list[Kind[Any, Any]]:
    return [kind for name in KIND_FOLDERS for kind in import_module(f"..{name}.kind", __package__).KINDS]
