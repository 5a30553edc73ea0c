"""A run that has been asked for: what decides it, what it will take, and starting it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .options import Progress

if TYPE_CHECKING:
    from ..backends.dry_run import DryRuns, Forecast
    from .folder import StoredRun
    from .usage import Budget

Stored = TypeVar("Stored", bound="StoredRun[Any, Any]")


class Plan(ABC, Generic[Stored]):
    """A run that is still to be started.

    Making one checks all that can be checked without the data files, which a study may not have made yet.
    It spends nothing, writes nothing, and holds nothing open.
    """

    run_type: Callable[[Path], Stored]
    """The class that reads its folder."""
    price: Sequence[float] | None = None
    """Of a million tokens in and out, where its forecast has one price."""
    cache = True

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All that decides its answers, as JSON. Working it out tries the questions on the data."""

    def signature(self) -> object:
        """JSON that changes if its `identity` does while its options do not, and may be quicker to get."""
        return self.identity()

    @abstractmethod
    def continues(self, folder: Path) -> bool:
        """Whether the run in this folder has these settings, or ones that it may grow from."""

    def is_finished(self, folder: Path) -> bool:
        """Whether a folder that it `continues` holds all that it asks. By default, if its run ended whole."""
        from .folder import SUMMARY_FILE

        return (folder / SUMMARY_FILE).exists() and bool(self.run_type(folder).scores.complete)

    @abstractmethod
    def forecast(self, folder: Path | None, dry_runs: "DryRuns") -> "Forecast":
        """The requests that neither the folder, which may not exist, nor the cache can answer."""

    @abstractmethod
    def start(self, folder: Path, progress: Progress | None = None, budget: "Budget | None" = None) -> Stored:
        """Do what is left of it in this folder. A `budget` that it shares replaces that of its options."""

    def preview(self, folder: Path | None = None) -> dict[str, Any]:
        """What `--dry-run` prints."""
        from ..backends.dry_run import METHOD, DryRuns

        with closing(DryRuns(self.cache)) as dry_runs:
            return self.forecast(folder, dry_runs).to_json(self.price) | {"method": METHOD}
