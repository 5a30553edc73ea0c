"""What a study needs of each of its runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ..backends.dry_run import DryRun, Forecast
from ..backends.options import ModelOptions
from ..runs.compare import open_run
from ..runs.folder import SUMMARY_FILE, Json
from ..runs.usage import Budget
from ..vlm.runner import Progress

DryRuns = Callable[[str, ModelOptions], DryRun]
"""Gives a model's dry run. A pinned model's runs share it, since a request that two make is sent once."""


class Planned(ABC):
    """A run that a table asks for. `settings` tell it from the table's other runs of the same `name`.

    `key` names the table of the model, generator or judge that it asks.
    """

    is_reported = True

    def __init__(
        self, table: str, key: str, name: str, settings: Mapping[str, object], price: Sequence[float] | None
    ) -> None:
        self.table, self.key, self.name, self.settings, self.price = table, key, name, settings, price

    @abstractmethod
    def check(self) -> None:
        """Raise an `InputError` for whatever can be found wrong before the data is generated."""

    @property
    @abstractmethod
    def folder(self) -> Path:
        """Where it is kept, which depends on all that decides its answers. It needs the data."""

    @abstractmethod
    def start(self, budget: Budget | None, progress: Progress | None) -> Json:
        """Do what is left of it, and return its summary."""

    @abstractmethod
    def forecast(self, dry_runs: DryRuns) -> Forecast:
        """The requests that are left."""

    def is_finished(self) -> bool:
        """Whether an earlier start has done all that the study now asks of it."""
        return (self.folder / SUMMARY_FILE).exists() and bool(open_run(self.folder).summary["complete"])

    def images_to_draw(self) -> int:
        return 0
