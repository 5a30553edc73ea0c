"""From the records of a horizon run to its horizons.

A question is *limited* if it is not answered rightly and something other than the model had a hand in that.
Nobody knows what the model would have said, so the curve is fitted twice: with all of them wrong, and with
all of them right. Where the two fits disagree, only the first one's lower bound is reported.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean, median
from typing import Self

from ..runs.folder import Json
from ..runs.statistics import Estimate, estimate
from ..runs.usage import USAGE_KEYS
from ..tasks.records import Record
from .curve import Point, Posterior

METRIC = "exact"
MANY_UNREAD = 0.1  # of the replies
# A limited horizon gets no more questions once so many are limited, or its bound is known within this factor.
MOST_LIMITED, SETTLED_SPAN = 24, 1.5
HOPELESS = 4  # limited questions, with none answered, after which so many steps are not asked about again
FAR = 2  # times the top of the interval. Having failed up to there, a model would not have succeeded beyond
LIMITS = {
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
    limit: str | None = None
    """One of `LIMITS`, if the question is limited."""
    tokens: int | None = None
    """Of output, reasoning included, whether it was cached or not."""

    @classmethod
    def of(cls, record: Record) -> Self:
        right, limit = record["scores"].get(METRIC) == 1, None
        if record["status"] == "failed":
            limit = "time" if record.get("timed_out") else "failures"
        elif not right and record.get("shrunk"):
            limit = "resolution"
        elif not right and record["status"] == "truncated":
            limit = "tokens"
        stored: Json = dict(record)
        tokens = sum(stored[key]["output"] for key in USAGE_KEYS if key in stored) or None
        chance = record["baseline_scores"]["chance"][METRIC]
        return cls(record["scene"], record["steps"], chance, right, limit, tokens)

    def within(self, budget: int) -> Self:
        """What would have come of it, had an answer that takes more output tokens counted as wrong."""
        needed = (self.tokens or 0) + (self.limit == "tokens")  # a cut reply needed at least one more
        return replace(self, right=False, limit=None) if needed > budget else self


def points_of(outcomes: Iterable[Outcome]) -> list[Point]:
    """The outcomes, counted by steps."""
    by_steps: dict[int, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_steps[outcome.steps].append(outcome)
    return [
        Point(steps, len(own), sum(each.right for each in own), fmean(each.chance for each in own))
        for steps, own in sorted(by_steps.items())
    ]


def fit(points: Sequence[Point], lowest: int, highest: int) -> Json:
    """The horizon's `value`, `ci` and `bound`, and the `curve` that was fitted.

    A horizon beyond the steps that have answers gets a `bound` and no value, and its interval is open there.
    """
    if not points:
        return dict.fromkeys(("value", "ci", "bound", "curve"))
    posterior = Posterior(points, lowest, highest)
    low, value, high = posterior.quantiles([0.025, 0.5, 0.975]).tolist()
    least, most = min(point.steps for point in points), max(point.steps for point in points)
    if value > most:
        return {"value": None, "ci": [min(low, most), None], "bound": "above", "curve": None}
    if value < least:
        return {"value": None, "ci": [None, max(high, least)], "bound": "below", "curve": None}
    slope, ceiling = posterior.shape()
    return {"value": value, "ci": [low, high], "bound": None, "curve": {"slope": slope, "ceiling": ceiling}}


def estimate_horizon(outcomes: Sequence[Outcome], lowest: int, highest: int) -> Json:
    """What `fit` gives, or `limited_by` and `at_least` if limited questions decide it, and the points."""
    points = points_of(each for each in outcomes if not each.limit)
    limited = points_of(each for each in outcomes if each.limit)
    found: Json = fit(points, lowest, highest) | {"limited_by": None, "at_least": None}
    if limited:
        worst = fit([*points, *limited], lowest, highest)
        near = [point for point in limited if point.steps <= FAR * (worst["ci"][1] or math.inf)]
        best = fit([*points, *(replace(point, right=point.n) for point in near)], lowest, highest)
        if worst["bound"] == "above" and points and points[-1].steps >= limited[-1].steps:
            found |= worst
        elif best["bound"] == "below":
            found |= best
        elif found["value"] and best["value"] and best["value"] <= worst["ci"][1]:
            found["ci"] = [worst["ci"][0] or min(lowest, found["ci"][0]), best["ci"][1]]
        else:
            # Below the scale, and beyond the last right answer, a bound would rest on the prior alone.
            solved = max((point.steps for point in points if point.right), default=0)
            least = min(worst["ci"][0] or 0, solved)
            least = least if least >= lowest else 0
            ((cause, _),) = Counter(each.limit for each in outcomes if each.limit).most_common(1)
            found = dict.fromkeys(found) | {"ci": [least, None], "limited_by": cause, "at_least": least}
    return found | {"points": list(map(asdict, points)), "limited_points": list(map(asdict, limited))}


def hopeless_steps(outcomes: Sequence[Outcome]) -> float:
    """The fewest steps from which on limits have kept the model from answering, or infinity."""
    answered = max((each.steps for each in outcomes if not each.limit), default=0)
    beyond = (point for point in points_of(outcomes) if point.steps > answered)
    return next((point.steps for point in beyond if point.n >= HOPELESS), math.inf)


def stopped_by_limit(outcomes: Sequence[Outcome], lowest: int, highest: int) -> bool:
    """Whether limits decide the horizon, and more questions under them would do little for its bound."""
    if (least := estimate_horizon(outcomes, lowest, highest)["at_least"]) is None:
        return False
    most = min(
        float(Posterior(points_of(outcomes), lowest, highest).quantiles(0.975)), hopeless_steps(outcomes)
    )
    return sum(bool(each.limit) for each in outcomes) >= MOST_LIMITED or most <= max(
        lowest, SETTLED_SPAN * least
    )


def by_tokens(outcomes: Sequence[Outcome], lowest: int, highest: int) -> list[Json]:
    """The horizon within each budget of output tokens.

    Budgets are powers of 2, up to the longest right answer. They end before one that a limit decides.
    """
    taken = [each.tokens for each in outcomes if each.right and each.tokens]
    found: list[Json] = []
    for power in range((min(taken) - 1).bit_length(), (max(taken) - 1).bit_length() + 1) if taken else ():
        within = [each.within(2**power) for each in outcomes]
        if (horizon := estimate_horizon(within, lowest, highest))["limited_by"]:
            break
        found.append({"tokens": 2**power, **{key: horizon[key] for key in ("value", "ci", "bound")}})
    return found


def with_horizons(summary: Json, settings: Json, outcomes: Sequence[Outcome]) -> Json:
    """The summary with its `horizons`. `settings` is the run.json, which has "horizon" in a horizon run."""
    if "horizon" not in settings:
        return summary
    horizons = [
        _horizon(scene, summary, settings, [each for each in outcomes if each.scene == scene])
        for scene in settings["horizon"]["scenes"]
    ]
    return summary | {"complete": not any(each["left_out"] for each in horizons), "horizons": horizons}


def _horizon(scene: str, summary: Json, settings: Json, outcomes: Sequence[Outcome]) -> Json:
    scale = settings["horizon"]["scenes"][scene]["scale"]
    results = [result for result in summary["results"] if result["scene"] == scene]
    answered = sum(result["n"] for result in results)
    if stopped_by_limit(outcomes, *scale):
        left_out = sum(result["left_out"] for result in results)
    else:
        left_out = settings["questions"] - answered
    rates = [each.tokens / each.steps for each in outcomes if each.right and each.tokens]
    return {
        "scene": scene,
        "state": settings["state"],
        **estimate_horizon(outcomes, *scale),
        "n": answered,
        "left_out": left_out,
        "unread": sum(result["counts"][status] for result in results for status in ("unparsed", "refused")),
        "limited": dict(Counter(each.limit for each in outcomes if each.limit)),
        "scale": scale,
        "tokens_per_step": median(rates) if rates else None,
        "by_tokens": by_tokens(outcomes, *scale),
    }


def accuracy(point: Json) -> Estimate:
    return estimate({1.0: point["right"], 0.0: point["n"] - point["right"]})


def write_number(number: float | None) -> str:
    """Steps, or tokens for a step."""
    if number is None:
        return "-"
    return f"{number:.1f}" if 0 < number < 9.95 else f"{number:,.0f}"


def write_horizon(horizon: Json) -> str:
    """Such as "14 [11, 18]", "above 256", "at least 32 (limited by tokens)" or "probably below 1 (...)"."""
    if horizon["limited_by"]:
        return f"at least {write_number(horizon['at_least'])} (limited by {horizon['limited_by']})"
    if not horizon["points"]:
        return "no answers"
    (low, high), points = horizon["ci"], horizon["points"]
    if not horizon["bound"]:
        return f"{write_number(horizon['value'])} [{write_number(low)}, {write_number(high)}]"
    if horizon["bound"] == "above":
        end, limit, word = points[-1]["steps"], low, "least"
    else:
        end, limit, word = points[0]["steps"], high, "most"
    sure = f"{horizon['bound']} {end:,}"
    return sure if limit == end else f"probably {sure} (at {word} {write_number(limit)})"


def cautions(horizon: Json) -> list[str]:
    """What a reader must know before quoting this horizon, as sentences."""
    found, scene = [], horizon["scene"]
    if limited := " and ".join(f"{n:,} {LIMITS[cause][0]}" for cause, n in horizon["limited"].items()):
        effect = "They do not decide the horizon, and its interval allows for any answers to them"
        if cause := horizon["limited_by"]:
            effect = f"They decide the horizon, so only a lower bound is known. {LIMITS[cause][1]}"
        found.append(f"Of the questions on {scene}, {limited}. {effect}.")
    if horizon["unread"] > MANY_UNREAD * horizon["n"]:
        found.append(
            f"On {scene}, {horizon['unread']:,} of {horizon['n']:,} replies were unparsed or refused. They "
            "count as wrong, so the horizon may measure the model's format, and not its reasoning."
        )
    if horizon["bound"] == "above" and (most := horizon["points"][-1]["steps"]) < horizon["scale"][1]:
        found.append(
            f"On {scene}, no question beyond {most:,} steps has an answer, though the scale goes on to "
            f"{horizon['scale'][1]:,}."
        )
    return found
