"""A result: what one model scored in one setting. Comparing, ranking and tables need nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from .formatting import Scale
from .statistics import Difference, Estimate, Floats


@dataclass(frozen=True)
class Measure:
    """One number of a result."""

    name: str
    label: str
    scale: Scale
    description: str = ""
    greatest: float = 1.0
    lower_is_better: bool = False
    statistic: Callable[..., Floats] | None = None
    """Makes it of the means of all the units' columns. Without one, it is the mean of its own column."""


@dataclass(frozen=True)
class Units:
    """The things that were scored, such as rows or groups of prompts."""

    keys: Sequence[Hashable]
    """A unit has the same key in every result that scores it."""
    clusters: Sequence[Hashable]
    """Units that share one count as one observation."""
    columns: Mapping[str, Floats]
    """By name, each unit's score. NaN is undefined."""


@dataclass(eq=False, kw_only=True)
class Result(ABC):
    model: str
    """Who is scored, with a label for each unusual option that had a part in this result."""
    setting: Mapping[str, str | int]
    """What was asked, such as the scene, task, protocol and shots, under its keys in JSON."""
    title: str
    """Heads its column in a table of models. Results of one title on the same data can be ranked."""
    measures: Sequence[Measure]
    """The headline first."""
    scores: Mapping[str, Estimate]
    baselines: Mapping[str, Mapping[str, Estimate]]
    n: int
    left_out: int
    remarks: Sequence[str]
    """Whatever else had a part in the scores, such as "3 of 40 truncated". It is shown with them."""

    @abstractmethod
    def units(self, baseline: str | None = None) -> Units:
        """The model's scores, or a baseline's on the same units."""

    def difference(self, other: Self, measure: Measure) -> Difference:
        """How much more the other scores on the units that both have. A horizon gives a ratio instead."""
        raise NotImplementedError
