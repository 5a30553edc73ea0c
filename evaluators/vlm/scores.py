"""A VLM run's summary.json."""

from typing import Any

from pydantic import BaseModel, Field

from ..runs.folder import RunScores
from ..runs.statistics import Estimate
from ..tasks.records import MARKS
from .rows import InCell


class Part(BaseModel):
    """The scores on some of a cell's rows."""

    n: int
    metrics: dict[str, Estimate]


class EdgeAnswers(BaseModel):
    """The shares of the answers about one possible edge."""

    cause: str
    effect: str
    true: bool
    yes: float | None
    unread: float | None


class Confusion(BaseModel):
    """How often each true option (a line of `counts`) got each answer, averaged over seeds."""

    names: list[str]
    counts: list[list[int | float]]
    unread: list[int | float]


class CellScores(InCell, extra="allow"):
    """One entry of `results`. It also counts the records with each mark, such as `restated` or `cached`."""

    scene: str
    steps: int = 0
    state: str = "image"
    model: str
    n: int
    left_out: int
    """Rows with a failed or missing reply. They are not among the `n` that are scored."""
    counts: dict[str, int]
    """Its records, by status."""
    output_tokens: int = 0
    first_error: str = ""
    permanent_failures: int = 0
    headline: str
    """The metric to quote."""
    metrics: dict[str, Estimate]
    baselines: dict[str, dict[str, Estimate]]
    """By baseline and metric, on the same rows."""
    by_target: dict[str, Part] = Field(default_factory=dict)
    by_changes: dict[str, Part] = Field(default_factory=dict)
    """By how many variables changed their labels."""
    max_trials: int | None = None
    recallable: bool = False
    """Whether every row has the same graph, which is what the task asks for."""
    note: str = ""
    edges: list[EdgeAnswers] = Field(default_factory=list)
    confusion: Confusion | None = None

    @property
    def marks(self) -> dict[str, int]:
        """How many of its records have each mark, for those that some have."""
        return {key: count for key in MARKS if (count := getattr(self, key, 0))}

    def describe_counts(self) -> str:
        """What it has besides plain answers, such as "3 truncated, 2 restated of 40", or ""."""
        counts = {status: count for status, count in self.counts.items() if status != "ok"}
        counts |= {MARKS[key]: count for key, count in self.marks.items()}
        said = ", ".join(f"{count} {words}" for words, count in counts.items() if count)
        return said and f"{said} of {sum(self.counts.values())}"


class Summary(RunScores):
    """What summary.json holds."""

    model: str
    tasks: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each task's declaration."""
    results: list[CellScores]

    @property
    def records(self) -> int:
        return sum(sum(result.counts.values()) for result in self.results)
