"""The JSON objects that the source builds as plain dictionaries. A test holds these to real output."""

from typing import Any, NotRequired, TypedDict

from dolab.evaluators.cf.agreement import Agreement
from dolab.evaluators.horizon.estimate import Horizon
from dolab.evaluators.runs.results import Change
from dolab.evaluators.runs.statistics import Difference
from dolab.evaluators.runs.usage import Costs
from dolab.evaluators.study.run import RunEntry
from dolab.evaluators.tasks.task import TaskSpec


class Versioned(TypedDict):
    format: str
    """Such as "dolab-vlm-run"."""
    format_version: int


class Places(TypedDict):
    first: int
    """A place in `runs`, from 0."""
    second: int


class ComparedRun(TypedDict):
    """A CF run adds its `kind`, `generator`, `rewriter`, `judge`, `suite`, `complete` and `missing_images`.

    A horizon adds its `cautions`.
    """

    label: str
    folder: str
    model: str
    left_out: int
    """How many of its rows, questions or groups have no score."""


class ComparedResults(Places):
    """Two results on what both have scored.

    From `eval` it also has the `scene`, `steps`, `file`, `task`, `protocol` and `shots` of the first, and
    `second_file`, `second_task`, `second_protocol` and `second_shots`. Experiments add `trials` and
    `second_trials`. From `edit`, `level` and `second_level` say how each was asked.
    """

    n: int
    metrics: dict[str, Change]
    left_out: NotRequired[dict[str, int]]
    """For `first` and `second`."""
    replies: NotRequired[dict[str, str]]
    """For either side whose score a limit or a second turn had a part in, its counts in words."""
    laws: NotRequired[int | None]
    """In CF runs, how many laws the intervals rest on."""


class ComparedHorizons(Places):
    scene: str
    horizons: list[Horizon]
    ratio: Difference
    """The second over the first. It has no value if either is only a bound."""


class ComparedJudges(Places, Agreement):
    """Two CF runs of the same images."""


class Refusal(Places):
    reason: str


class Comparison(TypedDict):
    kind: str
    """What the runs are, such as "vlm", "horizon" or "cf"."""
    runs: list[ComparedRun]
    settings_that_differ: list[str]
    """The ways in which the runs were not asked alike."""
    results: NotRequired[list[ComparedResults]]
    horizons: NotRequired[list[ComparedHorizons]]
    """In place of `results`."""
    unmatched: list[dict[str, Any]]
    """The results that have no counterpart, each with the label of its `run`."""
    not_compared: list[Refusal]
    """The pairs of runs with nothing in common."""
    tasks: NotRequired[dict[str, TaskSpec]]
    agreement: NotRequired[list[ComparedJudges]]


class StudyResults(Costs):
    """The results of the last start."""

    complete: bool
    new: bool
    """False if every run was complete and the report up to date, so that nothing was done."""
    report: str | None
    """Its path, unless no run has an answer."""
    summary: dict[str, list[object]] | None
    """The report's first screen as text: its `header`, `rows` and `notes`."""
    digest: str | None
    """Only in study.json. By it the next start knows whether anything is new."""
    runs: list[RunEntry]
