"""Choosing the steps to ask about next."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..backends import early_stop
from .curve import Posterior, StepRange
from .estimate import Outcome, hopeless_steps, points_of, stopped_by_limit

LEAST_ROUND = early_stop.LIMIT  # questions, so that the first round stops a run whose requests all fail
SPREAD = 0.4  # of questions around the horizon, in log steps, so that they show the slope too
SURELY = 0.001  # the posterior probability of the contrary
# Beyond the most steps that have an answer, a prompt may be too long for the model. A round goes at most
# REACH times as far, with too few questions there to stop the run.
REACH, MOST_UNTRIED = 8, LEAST_ROUND - 4


def ladder(lowest: int, highest: int) -> list[int]:
    """The steps that may be asked about: the scale's ends, and powers of the square root of 2.

    They are few, so that different models are asked about the same rows.
    """
    powers = (round(2 ** (half / 2)) for half in range(2 * highest.bit_length()))
    return sorted({lowest, highest, *(steps for steps in powers if lowest < steps < highest)})


def next_round(outcomes: Sequence[Outcome], scale: StepRange, questions: int) -> Counter[int]:
    """How many further questions to ask at each number of steps. Empty once the run is over.

    The first round starts at the foot of the scale, where rows are cheap. Later ones follow the posterior.
    Once the horizon is surely above the scale they go over all of it, to show what each length costs.

    Args:
        outcomes: Of the questions so far.
        scale: The fewest and the most steps.
        questions: How many to ask in all, unless a limit decides the horizon first.
    """
    lowest, highest = scale
    size = min(max(LEAST_ROUND, len(outcomes) // 2), questions - len(outcomes))
    if size <= 0 or stopped_by_limit(outcomes, scale):
        return Counter()
    if not (answered := max((each.steps for each in outcomes if not each.limit), default=0)):
        return Counter(_nearest(ladder(*scale), lowest * 2 ** (turn % 4)) for turn in range(size))
    most = min(REACH * answered, hopeless_steps(outcomes) - 1)
    rungs = [steps for steps in ladder(*scale) if steps <= most]
    posterior = Posterior(points_of(outcomes), scale)
    if answered == highest < posterior.quantiles(SURELY):
        return Counter(rungs[(len(outcomes) + turn) % len(rungs)] for turn in range(size))
    wanted = posterior.quantiles((np.arange(size) + 0.5) / size, SPREAD)
    chosen = [_nearest(rungs, steps) for steps in wanted]
    return Counter(chosen[: sum(steps <= answered for steps in chosen) + MOST_UNTRIED])


def with_guesses(outcomes: Sequence[Outcome], asked: Counter[int], scale: StepRange) -> list[Outcome]:
    """An outcome for each asked question. One that has none yet is taken as right up to the horizon."""
    horizon = float(Posterior(points_of(outcomes), scale).quantiles(0.5))
    waiting, chance = asked - Counter(each.steps for each in outcomes), outcomes[0].chance if outcomes else 0
    return [*outcomes, *(Outcome("", steps, chance, steps <= horizon) for steps in waiting.elements())]


def most_steps(place: int, lowest: int, highest: int) -> int:
    """The most steps that a run's first, second, ... question can have, counting from 0."""
    later_rounds = math.ceil((place + 1 - LEAST_ROUND) / MOST_UNTRIED)
    return min(highest, lowest * REACH ** (1 + min(max(later_rounds, 0), highest.bit_length())))


def most_left(
    outcomes: Sequence[Outcome], scale: StepRange, questions: int, *, retry_cut: bool
) -> Counter[int]:
    """The most that a run can still ask, with each question at the most steps that it can have."""
    left = Counter(each.steps for each in outcomes if each.failed or (retry_cut and each.limit == "tokens"))
    if left or next_round(outcomes, scale, questions):
        # A stopped round can have been answered in any order, so its open questions may be the longest.
        left.update(scale[1] if outcomes else most_steps(k, *scale) for k in range(len(outcomes), questions))
    return left


def _nearest(rungs: Sequence[int], steps: float) -> int:
    return min(rungs, key=lambda rung: max(rung / steps, steps / rung))
