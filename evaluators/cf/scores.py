"""What the summary.json of a CF run or a calibration holds."""

from typing import Literal

from pydantic import BaseModel

from ..runs.folder import RunScores
from ..runs.statistics import Estimate
from ..runs.usage import Costs
from .config import Role


class CountedEstimate(Estimate):
    n: int


class Part(BaseModel):
    """The metrics of `n` groups."""

    metrics: dict[str, Estimate]
    n: int


class GatedPart(Part):
    laws: int | None
    """How many laws the intervals rest on, or None where each group is an observation."""
    gated: CountedEstimate
    """The share of groups that were gated out, and their number."""
    ungated: dict[str, Estimate]


class GroupScores(GatedPart):
    by_discipline: dict[str, GatedPart]
    by_dimension: dict[str, Part]


class Rewording(BaseModel):
    """L2 beside its de-nominalized prompt on the same groups, with the gate on both and on neither."""

    n: int
    gated: dict[str, Estimate]
    ungated: dict[str, Estimate]


class Diagnostic(BaseModel):
    n: int
    categories: dict[str, CountedEstimate]
    comparison: Rewording | None = None


class Counts(BaseModel):
    images: dict[str, int]
    """By status."""
    questions: dict[str, int]
    """By the status of their verdicts."""
    restated: int
    timed_out: int
    cached: int


class Outcome(RunScores):
    """Who took part in a run or a calibration, and an account of all that is not in its metrics."""

    generator: str
    rewriter: str | None
    judge: str | None
    suite: str
    suite_version: int | None
    counts: Counts
    left_out: dict[str, list[str]]
    """By cause, the groups and diagnostic prompts that have no score."""
    flagged: dict[str, list[str]]
    """By flag, such as "black", the names of the prompts."""
    usage_by_model: dict[Role, Costs]


class SuiteScores(Outcome, GroupScores):
    kind: Literal["run"]
    diagnostics: dict[str, Diagnostic]


class PairScores(Part):
    """How well a judge tells right pictures from wrong ones."""

    by_discipline: dict[str, Part]
    by_dimension: dict[str, Part]
    near_misses: dict[str, Part]


class CalibrationScores(Outcome, PairScores):
    kind: Literal["calibration"]


class TableScores(GroupScores):
    """Of a table of judgements that were made elsewhere."""

    kind: Literal["table"] = "table"
    complete: bool = True
    left_out: dict[str, list[str]]
    warnings: list[str]


CFScores = SuiteScores | CalibrationScores
