"""A result: what one model scored at one task on some data. Comparing, ranking and tables need nothing else.

A kind of run gives a subclass of `Result`, and its runs fill in `ScoredRun`.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self, TypedDict

import numpy as np

from ..report.blocks import Notice, Table, counted
from .formatting import Scale
from .statistics import Difference, Estimate, Floats, Integers, estimate, paired_difference

NO_KEY = -1


@dataclass(frozen=True)
class Measure:
    """One number of a result."""

    name: str
    label: str
    scale: Scale
    description: str = ""
    greatest: float = 1.0
    lower_is_better: bool = False
    by_ratio: bool = False
    """Whether two of its values are compared by their ratio, and not by their difference."""
    statistic: Callable[..., Floats] | None = None
    """Makes it of the means of all the units' columns. Without one, it is the mean of its own column."""

    @property
    def no_difference(self) -> float:
        return 1.0 if self.by_ratio else 0.0


@dataclass(frozen=True)
class Units:
    """The things that were scored, such as rows or groups of prompts. Each array has an entry for each."""

    keys: Integers
    """A digest that is the same in every result that scores the unit, or `NO_KEY`."""
    clusters: Integers
    """Units that share one count as one observation. A cluster has one number in all results on its data."""
    columns: Mapping[str, Floats]
    """By name, the model's scores. NaN is undefined."""
    baselines: Mapping[str, Floats] = field(default_factory=dict)
    """By name, the headline scores of the baselines that the model is tested against."""

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, places: Integers) -> "Units":
        return Units(
            self.keys[places],
            self.clusters[places],
            {name: scores[places] for name, scores in self.columns.items()},
            {name: scores[places] for name, scores in self.baselines.items()},
        )


class Change(TypedDict):
    """One measure of two results, on the units that both have."""

    first: Estimate
    second: Estimate
    difference: Difference
    """The second minus the first, or the second over the first."""


@dataclass(frozen=True, eq=False)
class Paired:
    """Two results, compared."""

    first: "Result"
    second: "Result"
    n: int
    changes: Mapping[str, Change]
    """By the name of the measure."""


@dataclass(eq=False, kw_only=True)
class Result:
    model: str
    """Who is scored. A report adds to it whatever tells its models apart."""
    data: str
    """A key that is the same for results on the same data, such as its fingerprint."""
    scene: str
    """Or the suite."""
    steps: int = 0
    data_name: str = ""
    """By default the scene with its steps. `tell_data_apart` adds to it."""
    task: str
    """A short name, such as "target"."""
    title: str
    """The task's name in headings."""
    description: str = ""
    setting: Mapping[str, str | int] = field(default_factory=dict)
    """How the task was asked, such as the protocol and shots. Scores are ranked only where it is the same."""
    measures: Sequence[Measure]
    """Those worth showing. By default the first is the headline."""
    scores: Mapping[str, Estimate]
    """By the name of the measure."""
    baselines: Mapping[str, Mapping[str, Estimate]] = field(default_factory=dict)
    """By name, each baseline's `scores` on the same units."""
    n: int
    left_out: int = 0
    """How many units have no score, because they failed or were not reached."""
    incomplete: bool = False
    """Whether its scores may still change. They may wherever units are left out."""
    replies: int = 0
    counts: Mapping[str, int] = field(default_factory=dict)
    """How many of the replies were not simply given and read, by words such as "truncated"."""
    notes: Sequence[str] = ()
    """Sentences on whatever else had a part in the scores."""
    footnotes: Sequence[str] = ()
    """Sentences that only a table of its scores needs, such as what a baseline is."""
    meanings: Sequence[str] = ()
    """Sentences that say what the words of its setting mean."""
    in_words: str = ""
    """The headline, where a number and its interval cannot say it, as "at least 16"."""
    cluster_size: int = 1
    """How many units a full cluster has."""

    unit: ClassVar[str] = "row"
    pools: ClassVar[bool] = False
    """Whether a model's results on several files are ranked as one, by the mean over their clusters."""

    def __post_init__(self) -> None:
        steps = f" ({counted(self.steps, 'step')})" if self.steps else ""
        self.data_name = self.data_name or self.scene + steps
        self.incomplete |= self.left_out > 0

    @property
    def headline(self) -> Measure:
        return self.measures[0]

    @property
    def remarks(self) -> list[str]:
        """Its `counts`, as "3 of 40 truncated". They are shown wherever its score is."""
        return [f"{count:,} of {self.replies:,} {words}" for words, count in self.counts.items() if count]

    @property
    def merit(self) -> float:
        """Its headline as a number that is higher for a better result."""
        value = self.scores[self.headline.name]["value"] or 0
        return -value if self.headline.lower_is_better else value

    @cached_property
    def units(self) -> Units:
        """Only comparing and ranking read them."""
        return Units(np.zeros(0, np.int64), np.zeros(0, np.int64), {})

    def can_compare(self, other: Self) -> bool:
        """Whether their scores mean the same, where they are on the same data."""
        return self.task == other.task

    def same_setting(self, other: Self) -> bool:
        """Whether a comparison of two runs takes them as each other's match."""
        return self.setting == other.setting

    def is_other_condition(self, other: Self) -> bool:
        """Whether two results of one run differ in one thing, which comparing that run alone tests."""
        return False

    def shared(self, other: Self) -> tuple[Units, Units]:
        """The units that both have, in the order of this one's."""
        keys, ours, theirs = np.intersect1d(self.units.keys, other.units.keys, return_indices=True)
        order = np.argsort(ours)
        order = order[keys[order] != NO_KEY]
        return self.units.take(ours[order]), other.units.take(theirs[order])

    def estimate(self, units: Units, measure: Measure) -> Estimate:
        """Its score on some of its units."""
        return estimate(units.columns[measure.name], 0.0, measure.greatest, self.cluster_size)

    def difference(self, other: Self, measure: Measure) -> Difference:
        """How much more the other scores on the units that both have."""
        return _difference(*_defined(*self.shared(other), measure), measure)

    def compared(self, other: Self, measures: Sequence[Measure] = ()) -> Paired:
        """Both scores and their difference, in these measures or else in all of its own."""
        shared, changes = self.shared(other), {}
        for measure in measures or self.measures:
            ours, theirs = _defined(*shared, measure)
            changes[measure.name] = Change(
                first=self.estimate(ours, measure),
                second=other.estimate(theirs, measure),
                difference=_difference(ours, theirs, measure),
            )
        return Paired(self, other, len(shared[0]), changes)

    def comparison_json(self, paired: Paired) -> dict[str, object]:
        """What `compare` gives for a pair whose first is this result."""
        other = paired.second
        return {
            **self.to_json(),
            **{f"second_{key}": value for key, value in {"task": other.task, **other.setting}.items()},
            "n": paired.n,
            "left_out": {"first": self.left_out, "second": other.left_out},
            "metrics": paired.changes,
        }

    def to_json(self) -> dict[str, object]:
        """The keys that say which result it is."""
        return {"scene": self.scene, "task": self.task, **self.setting}


def tell_data_apart(results: Collection[Result]) -> None:
    """Where different data have one name, add the start of each one's key to it."""
    uses = Counter(name for name, _ in {(result.data_name, result.data) for result in results})
    for result in results:
        if uses[result.data_name] > 1:
            result.data_name += f" {result.data[:8]}"


def _defined(ours: Units, theirs: Units, measure: Measure) -> tuple[Units, Units]:
    if measure.statistic:
        return ours, theirs
    places = np.flatnonzero(~np.isnan(ours.columns[measure.name] + theirs.columns[measure.name]))
    return ours.take(places), theirs.take(places)


def _difference(ours: Units, theirs: Units, measure: Measure) -> Difference:
    names = list(ours.columns) if measure.statistic else [measure.name]
    first, second = (np.column_stack([side.columns[name] for name in names]) for side in (ours, theirs))
    return paired_difference(
        first, second, statistic=measure.statistic, clusters=ours.clusters.tolist(), greatest=measure.greatest
    )


@dataclass(frozen=True)
class Addition:
    """What a kind of run adds to a comparison, such as the agreement of two judges."""

    keys: Mapping[str, object] = field(default_factory=dict)
    """Of the JSON."""
    blocks: Sequence[Table | Notice] = ()
    places: Collection[tuple[int, int]] = ()
    """The pairs of runs that it compares."""


class ScoredRun(ABC):
    """What the comparer and the tables ask of a run."""

    folder: Path
    family: ClassVar[str]
    """Only runs of one family are compared. It is the `kind` of their comparison."""
    pairs_key: ClassVar[str] = "results"
    """Where a comparison lists its pairs."""
    pair_labels: ClassVar[tuple[str, str]] = ("run 1", "run 2")
    """What a comparison of just two runs calls them."""

    @property
    @abstractmethod
    def model(self) -> str:
        """The label of whatever is scored."""

    @abstractmethod
    def results(self) -> Sequence[Result]:
        """Made of its summary. Its records are read only for their `units`."""

    def blocks(self, *, details: bool) -> Iterator[Table | Notice]:
        """What is printed after its scores. `details` asks for breakdowns."""
        return iter(())

    def labels(self, result: Result) -> Mapping[str, str]:
        """By option, the words for each unusual way of asking that had a part in one of its results."""
        return {}

    def model_identity(self) -> object:
        """Results with one name and the same labels are of one model only if this is equal too."""
        return None

    def conditions(self) -> Mapping[str, object]:
        """How it was asked, besides its results' settings. A comparison names those in which runs differ."""
        return {}

    def comparison_json(self) -> dict[str, object]:
        """What its entry in a comparison's `runs` has besides its label, folder, model and `left_out`."""
        return {}

    def why_not_compared(self, other: Self) -> str:
        """The cause and the remedy, if it can say more than that the two have no unit in common."""
        return ""

    @classmethod
    def add_to_comparison(cls, runs: Sequence[Self]) -> Addition:
        """It is called first, and raises an `InputError` if these runs must not be compared."""
        return Addition()
