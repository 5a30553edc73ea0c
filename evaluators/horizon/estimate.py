"""From the outcomes of questions to a horizon.

A question is *limited* if it is not answered rightly and something other than the model had a hand in that.
Nobody knows what the model would have said, so the curve is fitted twice: with all of them wrong, and with
all of them right. Where the two fits disagree, only the first one's lower bound is reported.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median
from typing import Literal, Self

from .curve import Curve, Point, Posterior, StepRange

Limit = Literal["tokens", "time", "failures", "resolution"]
Bound = Literal["above", "below"]

MANY_UNREAD = 0.1  # of the replies
# A limited horizon gets no more questions once so many are limited, or its bound is known within this factor.
MOST_LIMITED, SETTLED_SPAN = 24, 1.5
HOPELESS = 4  # limited questions, with none answered, after which so many steps are not asked about again
FAR = 2  # times the top of the interval. Having failed up to there, a model would not have succeeded beyond
LIMITS: dict[Limit, tuple[str, str]] = {
    "tokens": ("were cut at the token limit", "Raise the limit to go on"),
    "time": ("timed out", "Raise the time-out to go on"),
    "failures": ("failed", "Run it again to retry them"),
    "resolution": ("had a picture shrunk too far to read", "Give the model larger pictures, or ask by text"),
}
"""What can limit a horizon: what happened to its questions, and the remedy."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What came of one question."""

    scene: str
    steps: int
    chance: float
    right: bool
    limit: Limit | None = None
    tokens: int | None = None
    """Of output, reasoning included, whether it was cached or not."""
    unread: bool = False
    """Whether it got a reply in which no answer could be read."""

    @property
    def failed(self) -> bool:
        """Whether it got no reply, and so is asked again when the run goes on."""
        return self.limit in ("time", "failures")

    def within(self, budget: int) -> Self:
        """What would have come of it, had an answer that takes more output tokens counted as wrong."""
        needed = (self.tokens or 0) + (self.limit == "tokens")  # a cut reply needed at least one more
        return replace(self, right=False, limit=None) if needed > budget else self


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A horizon's `value`, or the `bound` of the answered steps that it lies beyond, or its `at_least`."""

    value: float | None = None
    """In steps. None if it lies beyond the answered steps, as `bound` says, or is `limited_by` something."""
    ci: list[float | None] | None = None
    """None stands for an open end."""
    bound: Bound | None = None
    curve: Curve | None = None
    limited_by: Limit | None = None
    at_least: float | None = None
    """The lower bound of one that is limited."""
    points: list[Point] = field(default_factory=list)
    limited_points: list[Point] = field(default_factory=list)

    @property
    def low(self) -> float:
        return (self.ci and self.ci[0]) or 0

    @property
    def high(self) -> float:
        return (self.ci and self.ci[1]) or math.inf

    def __str__(self) -> str:
        """Such as "14 [11, 18]", "above 256", "probably below 1 (at most 1.4)" or "at least 32 (...)"."""
        if self.limited_by:
            return f"at least {write_number(self.at_least)} (limited by {self.limited_by})"
        if not self.points:
            return "no answers"
        if not self.bound:
            return f"{write_number(self.value)} [{write_number(self.low)}, {write_number(self.high)}]"
        if self.bound == "above":
            end, limit, word = self.points[-1].steps, self.low, "least"
        else:
            end, limit, word = self.points[0].steps, self.high, "most"
        sure = f"{self.bound} {end:,}"
        return sure if limit == end else f"probably {sure} (at {word} {write_number(limit)})"


@dataclass(frozen=True)
class WithinBudget:
    """The horizon if an answer that takes more output `tokens` counts as wrong."""

    tokens: int
    value: float | None
    ci: list[float | None] | None
    bound: Bound | None


@dataclass(frozen=True, kw_only=True)
class Horizon(Fit):
    """All that a run found on one scene. It is an entry of `horizons` in summary.json."""

    scene: str
    state: str
    n: int
    left_out: int
    """Questions that failed or were not reached."""
    unread: int
    """Replies that were unparsed or refused."""
    limited: dict[Limit, int]
    scale: list[int]
    """The fewest and the most steps that the scene allows."""
    tokens_per_step: float | None
    """The median over right answers."""
    by_tokens: list[WithinBudget]

    @staticmethod
    def of(
        outcomes: Sequence[Outcome], scene: str, state: str, scale: list[int], asked: int, questions: int
    ) -> "Horizon":
        """The run has chosen `asked` of its `questions`. Once a limit decides, the rest are not due."""
        answered = sum(not each.failed for each in outcomes)
        rates = [each.tokens / each.steps for each in outcomes if each.right and each.tokens]
        return Horizon(
            **vars(estimate_horizon(outcomes, scale)),
            scene=scene,
            state=state,
            n=answered,
            left_out=(asked if stopped_by_limit(outcomes, scale) else questions) - answered,
            unread=sum(each.unread for each in outcomes),
            limited=dict(_count_limits(outcomes)),
            scale=scale,
            tokens_per_step=median(rates) if rates else None,
            by_tokens=by_tokens(outcomes, scale),
        )

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before quoting it, as sentences."""
        found = []
        if limited := " and ".join(f"{n:,} {LIMITS[cause][0]}" for cause, n in self.limited.items()):
            effect = "They do not decide the horizon, and its interval allows for any answers to them"
            if self.limited_by:
                effect = (
                    f"They decide the horizon, so only a lower bound is known. {LIMITS[self.limited_by][1]}"
                )
            found.append(f"Of the questions on {self.scene}, {limited}. {effect}.")
        if self.unread > MANY_UNREAD * self.n:
            found.append(
                f"On {self.scene}, {self.unread:,} of {self.n:,} replies were unparsed or refused. They "
                "count as wrong, so the horizon may measure the model's format, and not its reasoning."
            )
        if self.bound == "above" and (most := self.points[-1].steps) < self.scale[1]:
            found.append(
                f"On {self.scene}, no question beyond {most:,} steps has an answer, though the scale goes on "
                f"to {self.scale[1]:,}."
            )
        return found


def write_number(number: float | None) -> str:
    """Steps, or tokens for a step."""
    if number is None:
        return "-"
    return f"{number:.1f}" if 0 < number < 9.95 else f"{number:,.0f}"


def points_of(outcomes: Iterable[Outcome]) -> list[Point]:
    """The outcomes, counted by steps."""
    by_steps: dict[int, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_steps[outcome.steps].append(outcome)
    return [
        Point(steps, len(own), sum(each.right for each in own), fmean(each.chance for each in own))
        for steps, own in sorted(by_steps.items())
    ]


def _count_limits(outcomes: Iterable[Outcome]) -> Counter[Limit]:
    return Counter(each.limit for each in outcomes if each.limit)


def _fit(points: Sequence[Point], scale: StepRange) -> Fit:
    if not points:
        return Fit()
    posterior = Posterior(points, scale)
    low, value, high = posterior.quantiles([0.025, 0.5, 0.975]).tolist()
    least, most = min(point.steps for point in points), max(point.steps for point in points)
    if value > most:
        return Fit(ci=[min(low, most), None], bound="above")
    if value < least:
        return Fit(ci=[None, max(high, least)], bound="below")
    return Fit(value=value, ci=[low, high], curve=posterior.curve())


def estimate_horizon(outcomes: Sequence[Outcome], scale: StepRange) -> Fit:
    points = points_of(each for each in outcomes if not each.limit)
    limited = points_of(each for each in outcomes if each.limit)
    found = _fit(points, scale)
    if limited:
        worst = _fit([*points, *limited], scale)
        near = [replace(point, right=point.n) for point in limited if point.steps <= FAR * worst.high]
        best = _fit([*points, *near], scale)
        if worst.bound == "above" and points and points[-1].steps >= limited[-1].steps:
            found = worst
        elif best.bound == "below":
            found = best
        elif found.value and best.value and best.value <= worst.high:
            found = replace(found, ci=[worst.low or min(scale[0], found.low), best.high])
        else:
            # Below the scale, and beyond the last right answer, a bound would rest on the prior alone.
            solved = max((point.steps for point in points if point.right), default=0)
            least = min(worst.low, solved)
            least = least if least >= scale[0] else 0
            ((cause, _),) = _count_limits(outcomes).most_common(1)
            found = Fit(ci=[least, None], limited_by=cause, at_least=least)
    return replace(found, points=points, limited_points=limited)


def hopeless_steps(outcomes: Sequence[Outcome]) -> float:
    """The fewest steps from which on limits have kept the model from answering, or infinity."""
    answered = max((each.steps for each in outcomes if not each.limit), default=0)
    beyond = (point for point in points_of(outcomes) if point.steps > answered)
    return next((point.steps for point in beyond if point.n >= HOPELESS), math.inf)


def stopped_by_limit(outcomes: Sequence[Outcome], scale: StepRange) -> bool:
    """Whether limits decide the horizon, and more questions under them would do little for its bound."""
    if (least := estimate_horizon(outcomes, scale).at_least) is None:
        return False
    top = float(Posterior(points_of(outcomes), scale).quantiles(0.975))
    settled = min(top, hopeless_steps(outcomes)) <= max(scale[0], SETTLED_SPAN * least)
    return settled or _count_limits(outcomes).total() >= MOST_LIMITED


def by_tokens(outcomes: Sequence[Outcome], scale: StepRange) -> list[WithinBudget]:
    """Budgets are powers of 2, up to the longest right answer. They end before one that a limit decides."""
    taken = [each.tokens for each in outcomes if each.right and each.tokens]
    found = []
    for power in range((min(taken) - 1).bit_length(), (max(taken) - 1).bit_length() + 1) if taken else ():
        fit = estimate_horizon([each.within(2**power) for each in outcomes], scale)
        if fit.limited_by:
            break
        found.append(WithinBudget(2**power, fit.value, fit.ci, fit.bound))
    return found
