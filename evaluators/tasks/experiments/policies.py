"""Two ways to choose trials, and how many trials a scene's graphs take."""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice

from ....core.errors import InputError
from ....scm import VariableSpec, stream
from .hypotheses import TOO_LARGE, Hypotheses, draw_episode
from .trials import Setting, System, Trial

AIM = 0.9  # the share of whole graphs that greedy trials find with the default number
SIMULATED_EPISODES = 400
LONGEST_DEFAULT = 20

Policy = Callable[[Hypotheses, Sequence[VariableSpec], Sequence[Trial], random.Random], Setting | None]
"""Chooses the next trial from the variables and the trials so far. None stops."""


def greedy(
    hypotheses: Hypotheses, variables: Sequence[VariableSpec], trials: Sequence[Trial], rng: random.Random
) -> Setting | None:
    """The trial that is expected to reveal most, given those so far. It stops when nothing is in doubt."""
    return next(hypotheses.given(variables, trials).informative(), None)


def at_random(
    hypotheses: Hypotheses, variables: Sequence[VariableSpec], trials: Sequence[Trial], rng: random.Random
) -> Setting | None:
    """A random trial. It is never a repeat, nor one whose outcome is known before the episode starts.

    Each further held variable halves the chance of that number of holds. Most settings hold most variables
    and so show little, which would make a uniform draw a straw man.
    """
    if greedy(hypotheses, variables, trials, rng) is None:
        return None
    tried = [trial.held for trial in trials]
    useful = [held for held in hypotheses.given(variables, ()).informative() if held not in tried]
    sizes = sorted({len(held) for held in useful})
    (size,) = rng.choices(sizes, [0.5**size for size in sizes])
    useful = [held for held in useful if len(held) == size]
    return useful[int(rng.random() * len(useful))]


def graphs_found(hypotheses: Hypotheses, policy: Policy, episodes: int) -> Iterator[float]:
    """The share of simulated episodes whose whole graph is inferred after 1, 2, 3, ... trials."""
    scene = hypotheses.scene
    systems = [System(scene, *draw_episode(scene, "curve", number)) for number in range(episodes)]
    played = [(system, [system.run({})]) for system in systems]
    for turn in count():
        found = 0
        for number, (system, trials) in enumerate(played):
            held = policy(hypotheses, system.variables, trials, stream("policy", number, turn))
            if held is not None:
                trials.append(system.run(held))
            graph = set(hypotheses.given(system.variables, trials).graph())
            found += set(system.revealable) <= graph <= set(system.model.edges)
        yield found / episodes


def default_trials(hypotheses: Hypotheses) -> int:
    """The number of trials with which `greedy` comes nearest to finding 90% of the scene's graphs."""
    if not hypotheses.can_infer:
        raise InputError(
            f"The scene {hypotheses.scene.name} has no default number of trials, because it {TOO_LARGE}. "
            "Give `trials`."
        )
    shares = []
    for share in islice(graphs_found(hypotheses, greedy, SIMULATED_EPISODES), LONGEST_DEFAULT):
        shares.append(share)
        if share >= AIM:
            break
    return 1 + shares.index(min(shares, key=lambda share: abs(share - AIM)))
