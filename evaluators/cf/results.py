"""The scores of a CF run or a calibration as a result, for comparing, ranking and tables."""

import hashlib
import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np

from ...datasets.suites.groups import LEVELS
from ..runs.formatting import SHARE
from ..runs.results import Measure, Paired, Result, Units
from ..runs.statistics import Estimate
from .calibration import PAIR_METRICS, pair_metrics
from .metrics import GATE, METRICS, count_laws, metric_estimate
from .records import JudgedImage, scored_group
from .scores import CalibrationScores, CFScores
from .summary import OBSTACLES

MEASURES = {
    name: Measure(name, name, SHARE, words, 1.0 if name in LEVELS else math.inf, statistic=METRICS[name])
    for name, words in {
        "L1": "The ordinary world. Can the generator draw the scene at all?",
        "L2": "A law is altered, and the prompt says what then shows. Can it draw against habit when told?",
        "L3": "The law is altered, and the prompt does not say what shows. Can it work that out?",
        "PRR": "Prior resistance rate: how much of the ordinary score survives an altered law, L2 / √L1.",
        "RRR": "Reasoning retention rate: how much survives when the outcome is no longer told, L3 / √L2.",
    }.items()
}
_ABOUT_CALIBRATION = (
    "The judge is asked each group's counterfactual questions about two images, one at a time: the right "
    "one, and the wrong one that the ordinary law gives. A good judge scores the right one higher, and "
    f"passes ({GATE} or more) only that. These are simple renders, not photographs."
)
CALIBRATION_MEASURES = [
    Measure(name, words, SHARE, lower_is_better=name in ("ties", "passes_wrong", "wrong_score"))
    for name, words in PAIR_METRICS.items()
]


@dataclass(eq=False, kw_only=True)
class CFResult(Result):
    groups: Sequence[Sequence[JudgedImage]]
    """The images of each group that has all its scores."""

    unit = "group"

    def _key(self, images: Sequence[JudgedImage]) -> list[object]:
        """Two runs share a group only if they ask it with the same prompts and questions."""
        asked = {x.entry.level: (x.entry.prompt, *map(asdict, x.entry.questions)) for x in images}
        return [images[0].entry.group, asked]

    def _units(self, names: Collection[str], rows: Sequence[object]) -> Units:
        keys = [_digest(self._key(images)) for images in self.groups]
        clusters = [_digest(images[0].entry.cluster) for images in self.groups]
        columns = np.array(rows, float).reshape(-1, len(names)).T
        return Units(
            np.array(keys, np.int64), np.array(clusters, np.int64), dict(zip(names, columns, strict=True))
        )


class CalibrationResult(CFResult):
    @cached_property
    def units(self) -> Units:
        return self._units(
            PAIR_METRICS, [[*pair_metrics(right, wrong).values()] for right, wrong in self.groups]
        )

    def can_compare(self, other: Self) -> bool:
        """Comparing calibrations gives their judges' agreement instead."""
        return False


@dataclass(eq=False, kw_only=True)
class SuiteResult(CFResult):
    judge: Mapping[str, Any]
    """The judge's identity."""

    @property
    def headline(self) -> Measure:
        return MEASURES["L3"]

    def _key(self, images: Sequence[JudgedImage]) -> list[object]:
        """Scores compare only under the very same judge."""
        return [self.judge, *super()._key(images)]

    @cached_property
    def units(self) -> Units:
        """Each run keeps its own gate."""
        return self._units(LEVELS, [scored_group(images).scores() for images in self.groups])

    def can_compare(self, other: Self) -> bool:
        return len(self.shared(other)[0]) > 0

    def estimate(self, units: Units, measure: Measure) -> Estimate:
        rows = np.column_stack([*units.columns.values()]).tolist()
        return metric_estimate(measure.name, rows, units.clusters.tolist())

    def comparison_json(self, paired: Paired) -> dict[str, object]:
        shared = np.isin(self.units.keys, paired.second.units.keys)
        laws = count_laws([scored_group(images) for images in compress(self.groups, shared)])
        return {"n": paired.n, "laws": laws, "metrics": paired.changes}


def _digest(value: object) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()[:7])


def result_of(
    scores: CFScores, suite: str, judge: Mapping[str, Any], groups: Sequence[Sequence[JudgedImage]]
) -> CFResult:
    """The result of a run that has a judge. `suite` is the suite's fingerprint."""
    counts, missing = scores.counts, scores.counts.images["missing"]
    unread = {status: count for status, count in counts.questions.items() if status not in ("ok", "pending")}
    shared: dict[str, Any] = {
        "groups": [images for images in groups if not any(image.obstacle for image in images)],
        "scene": scores.suite,
        "scores": scores.metrics,
        "n": scores.n,
        "incomplete": not scores.complete,
        "left_out": sum(len(scores.left_out[cause]) for cause in OBSTACLES),
        "replies": counts.questions["ok"] + sum(unread.values()),
        "counts": unread | {"restated": counts.restated, "timed out": counts.timed_out},
        "notes": [f"{missing:,} of its images are missing, and score 0."] if missing else [],
    }
    if isinstance(scores, CalibrationScores):
        return CalibrationResult(
            model=str(scores.judge),
            data=suite,
            task="judges",
            title="Judge calibration",
            description=_ABOUT_CALIBRATION,
            measures=CALIBRATION_MEASURES,
            **shared,
        )
    versions = ", ".join(name for name in judge["served_by"] if name not in str(scores.judge))
    return SuiteResult(
        model=scores.generator,
        data=f"{_digest([suite, judge]):014x}",
        data_name=f"{scores.suite}, judged by {scores.judge}" + (f" ({versions})" if versions else ""),
        task="text-to-image",
        title="Drawing an altered world",
        description="A group is one principle in three prompts. A judge scores each picture from 0 to 1.",
        measures=list(MEASURES.values()),
        judge=judge,
        **shared,
    )
