"""A horizon as a result. Two are compared by their ratio, and have no units to be paired on."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from pydantic import BaseModel

from ..report.blocks import Notice, Score, Table, Value, columns
from ..report.tables import score_of
from ..runs.formatting import COUNT, PERCENT
from ..runs.results import Addition, Change, Measure, Paired, Result, ScoredRun
from ..runs.statistics import Difference, Estimate, estimate
from .curve import Posterior
from .estimate import Horizon, Outcome, write_number
from .stored import RowCounts, StoredScene, by_steps

DEFINITION = (
    "A model's horizon is the number of causal steps that it follows before it is right only half the time, "
    "with lucky guesses taken out."
)
HORIZON = Measure("horizon", "horizon", COUNT, DEFINITION, greatest=math.inf, by_ratio=True)


@dataclass(eq=False, kw_only=True)
class HorizonResult(Result):
    horizon: Horizon

    unit = "question"

    @staticmethod
    def of(model: str, horizon: Horizon, scene: StoredScene) -> "HorizonResult":
        ci = [horizon.low, horizon.high] if horizon.ci else None
        if horizon.at_least:
            ci = [horizon.at_least, math.inf]
        return HorizonResult(
            horizon=horizon,
            model=model,
            data=scene.digest(horizon.scene),
            scene=horizon.scene,
            task="horizon",
            title="Causal horizon",
            description=DEFINITION,
            setting={"state": horizon.state},
            measures=[HORIZON],
            scores={HORIZON.name: Estimate(value=horizon.value, ci=ci)},
            n=horizon.n,
            left_out=horizon.left_out,
            notes=horizon.cautions,
            in_words=str(horizon),
        )

    @property
    def merit(self) -> float:
        return math.inf if self.horizon.bound == "above" else self.horizon.value or self.horizon.at_least or 0

    @property
    def _is_lower_bound(self) -> bool:
        return bool(self.horizon.limited_by) or self.horizon.bound == "above"

    def _posterior(self) -> Posterior:
        """Limited questions count as wrong in a lower bound, so they do here."""
        limited = self.horizon.limited_points if self._is_lower_bound else []
        return Posterior(self.horizon.points + limited, self.horizon.scale)

    def can_compare(self, other: Self) -> bool:
        return all(each.horizon.points or each.horizon.limited_by for each in (self, other))

    def difference(self, other: Self, measure: Measure) -> Difference:
        """The other horizon over this one. Taking them as independent is cautious where they share rows."""
        ratio = self._posterior().ratio(other._posterior())
        # A bound says on which side a horizon lies and not how far, so it shows a difference only that way.
        shorter, longer = (self, other) if (ratio["value"] or 0) > 1 else (other, self)
        if shorter._is_lower_bound or longer.horizon.bound == "below":
            ratio["p"] = None
        if self.horizon.value is None or other.horizon.value is None:
            ratio["value"], ratio["ci"] = None, None
        return ratio

    def compared(self, other: Self, measures: Sequence[Measure] = ()) -> Paired:
        first, second = self.scores[HORIZON.name], other.scores[HORIZON.name]
        change = Change(first=first, second=second, difference=self.difference(other, HORIZON))
        return Paired(self, other, self.n + other.n, {HORIZON.name: change})

    def comparison_json(self, paired: Paired) -> dict[str, object]:
        horizons = [asdict(each.horizon) for each in horizon_results([paired.first, paired.second])]
        ratio = paired.changes[HORIZON.name]["difference"]
        return {"scene": self.scene, "horizons": horizons, "ratio": ratio}


class SearchedRun(ScoredRun):
    """How a horizon run is summed up, printed and compared, whoever was asked."""

    family, pairs_key, pair_labels = "horizon", "horizons", ("run 1", "run 2")
    config: Any
    scores: Any

    @property
    @abstractmethod
    def asked(self) -> RowCounts: ...

    def with_horizons(self, summary: BaseModel, outcomes: Sequence[Outcome], state: str) -> dict[str, Any]:
        horizons = []
        for name, scene in self.config.horizon.scenes.items():
            own, asked = [each for each in outcomes if each.scene == name], by_steps(self.asked, name).total()
            horizons.append(Horizon.of(own, name, state, scene.scale, asked, self.config.questions))
        complete = not any(each.left_out for each in horizons)
        return summary.model_dump(exclude_unset=True) | {"complete": complete, "horizons": horizons}

    def results(self) -> list[HorizonResult]:
        scenes = self.config.horizon.scenes
        return [HorizonResult.of(self.model, each, scenes[each.scene]) for each in self.scores.horizons]

    def blocks(self, *, details: bool) -> Iterator[Table | Notice]:
        yield horizons_table(results := self.results(), scores=False)
        yield points_table(results)

    def comparison_json(self) -> dict[str, object]:
        return {"cautions": [x for result in self.results() for x in result.horizon.cautions]}

    @classmethod
    def add_to_comparison(cls, runs: Sequence[ScoredRun]) -> Addition:
        results = [replace(x, model=f"run {k}") for k, run in enumerate(runs, 1) for x in run.results()]
        return Addition(blocks=[horizons_table(horizon_results(results))])

    def why_not_compared(self, other: ScoredRun) -> str:
        return "Comparing horizons takes answers about one scene, with the same parameters."


def horizon_results(results: Sequence[Result]) -> list[HorizonResult]:
    return [result for result in results if isinstance(result, HorizonResult)]


def horizons_table(results: Sequence[HorizonResult], *, scores: bool = True) -> Table:
    """Without `scores`, it has only what lies behind them."""
    lines: list[dict[str, Value]] = []
    for result in results:
        horizon, rate = result.horizon, result.horizon.tokens_per_step
        lines.append({"scene": result.data_name, "model": result.model, "state": horizon.state})
        if scores:
            lines[-1]["horizon"] = score_of(result)
        lines[-1] |= {
            "tokens a step": Score(rate, COUNT, minor=True, words=write_number(rate)) if rate else None,
            "scale": Score(
                None, COUNT, horizon.scale, minor=True, words="{:,} to {:,}".format(*horizon.scale)
            ),
            "questions": horizon.n,
            "unread": horizon.unread,
            "limited": sum(horizon.limited.values()),
            "left out": horizon.left_out,
        }
    rows, alerts = [list(line.values()) for line in lines], ("unread", "limited", "left out")
    caption = (
        "In steps, with 95% intervals. Tokens are the output of a typical right answer. Unread replies were "
        "unparsed or refused. Limited questions were cut, timed out, failed or had a shrunken picture."
    )
    return Table(
        "horizons", "Horizons", columns(*lines[0]), rows, caption, keys=3, printed=True, alerts=alerts
    )


def points_table(results: Sequence[HorizonResult]) -> Table:
    rows: list[list[Value]] = []
    for result in results:
        answered = {point.steps: point for point in result.horizon.points}
        limited = {point.steps: point for point in result.horizon.limited_points}
        for steps, point in sorted((limited | answered).items()):
            n = point.n if steps in answered else 0
            right = Score.of(estimate({1.0: point.right, 0.0: n - point.right}), PERCENT) if n else None
            chance = Score(point.chance, PERCENT, minor=True)
            cut = limited[steps].n if steps in limited else 0
            rows.append([result.data_name, result.model, result.horizon.state, steps, n, right, chance, cut])
    header = columns("scene", "model", "state", "steps", "questions", "right", "chance", "limited")
    caption = "In %, with 95% intervals. Limited questions are counted apart."
    return Table("horizon-points", "Answers by steps", header, rows, caption, keys=4, folded=True)
