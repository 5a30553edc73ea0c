"""Probabilities from a causal model, on each rung of Pearl's ladder."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import chain, combinations, islice
from typing import NamedTuple

from ..core.errors import InputError, unknown
from .model import SCM, Sample
from .noise import Choice, stream
from .variable import Variable

RUNGS = ("seeing", "doing", "imagining")
GAP, MOST_ERROR = 0.2, 0.015
"""How far apart a ladder's probabilities must lie, and the standard error that each may have."""
MOST_STATES = 50_000  # that exact inference holds at once
MOST_KEPT = 10_000  # samples that meet the evidence, which give a standard error of 0.005 or less


class Impossible(InputError):
    """No state fits the evidence."""


class Estimate(NamedTuple):
    value: float
    error: float
    """The standard error, which is 0 only if the value is exact."""


def probability(
    model: SCM,
    event: Mapping[str, str | float],
    *,
    given: Mapping[str, str | float] = {},
    do: Mapping[str, str | float] = {},
    samples: int = 40_000,
    seed: int = 0,
) -> Estimate:
    """How likely `event` would be under `do`, in a world that is as `given` without that intervention.

    So `given` alone is seeing, P(y | x), `do` alone is doing, P(y | do x), and both are a counterfactual.
    It is exact if all the noise that matters is a `Choice`, unless more than 50,000 combinations of values
    would have to be held at once. Otherwise it is sampled.

    Args:
        model: The causal model.
        event: By variable, the label that it is to have. A discrete one may be given the label's position.
        given: The evidence, in the same form.
        do: By variable, the value that it is held at. A discrete one may be given its label.
        samples: The most states to draw, if it is sampled.
        seed: Decides those states.

    Returns:
        The probability as `value`, with its standard `error`.

    Raises:
        InputError: If a variable or a label is unknown, or no state that was tried fits the evidence.
    """
    model = model.fitted()
    wanted, seen = ({x: _position(model[x], label) for x, label in each.items()} for each in (event, given))
    held = {name: _value(model[name], setting) for name, setting in do.items()}
    if exact := _enumerate(model, wanted, seen, held):
        hits, total = exact[True], sum(exact.values())
    else:
        fitting = (each for each in _draw(model, samples, seed) if _meets(model, each.values, seen))
        met = [
            _meets(model, model.counterfactual(x, held).values, wanted) for x in islice(fitting, MOST_KEPT)
        ]
        hits, total = sum(met), len(met)
    if not total:
        found = "is impossible" if exact else f"was in none of {samples:,} samples"
        raise Impossible(f"The evidence {dict(given)} {found}, so nothing follows from it.")
    share = (hits + 2) / (total + 4)  # Agresti and Coull's, so that no hit at all still has an error
    return Estimate(hits / total, 0.0 if exact else math.sqrt(share * (1 - share) / (total + 4)))


def _position(variable: Variable, label: str | float) -> int:
    if label in variable.labels:
        return variable.labels.index(label)
    if variable.kind != "continuous" and label in range(len(variable.labels)):
        return int(label)
    raise unknown(f"label of {variable.name!r}:", str(label), variable.labels)


def _value(variable: Variable, setting: str | float) -> float:
    if variable.kind != "continuous":
        return float(_position(variable, setting))
    if isinstance(setting, str):
        raise InputError(f"{variable.name!r} is continuous, so hold it at a number and not at {setting!r}.")
    return setting


def _meets(model: SCM, values: Mapping[str, float], labels: Mapping[str, int]) -> bool:
    return all(model[name].label_index(values[name]) == label for name, label in labels.items())


@lru_cache(maxsize=1)
def _draw(model: SCM, count: int, seed: int) -> list[Sample]:
    rng = stream("probability", seed)
    return [model.sample(rng) for _ in range(count)]


def _enumerate(
    model: SCM, event: Mapping[str, int], given: Mapping[str, int], do: Mapping[str, float]
) -> dict[bool, float] | None:
    """The weight of the worlds that fit the evidence, by whether the event holds. None if it must sample.

    This is variable elimination on the twin network: it goes from causes to effects in the actual world and
    the changed one together, and sums each variable out after its last use.
    """
    needed = {*event, *given}
    for name in reversed(model.order):
        if name in needed:
            needed.update(model.parents(name))
    effects = [name for name in model.order if name in needed and model.parents(name)]
    # A root comes just before its first use, so that few are held at once.
    order = list(dict.fromkeys(chain(*((*model.parents(x), x) for x in effects), given, event)))
    last_use = {parent: place for place, name in enumerate(order) for parent in model.parents(name)}
    live: list[str] = []
    weights: dict[tuple[tuple[float, ...], ...], float] = {((), ()): 1.0}
    for place, name in enumerate(order):
        noise = model[name].noise if model[name].noise and model[name].takes_noise else Choice(1)
        if not isinstance(noise, Choice) or len(weights) > MOST_STATES:
            return None
        kept = [each for each in (*live, name) if each in event or last_use.get(each, 0) > place]
        earlier, weights = weights, defaultdict(float)
        draws = {float(value): odds / sum(noise.weights) for value, odds in enumerate(noise.weights) if odds}
        for state, weight in earlier.items():
            actual, changed = (dict(zip(live, world, strict=True)) for world in state)
            for drawn, odds in draws.items():
                actual[name] = model.evaluate(name, actual, drawn)
                if name not in given or model[name].label_index(actual[name]) == given[name]:
                    changed[name] = do[name] if name in do else model.evaluate(name, changed, drawn)
                    weights[tuple(actual[x] for x in kept), tuple(changed[x] for x in kept)] += weight * odds
        live = kept
    outcomes = {True: 0.0, False: 0.0}
    for (_, values), weight in weights.items():
        outcomes[_meets(model, dict(zip(live, values, strict=True)), event)] += weight
    return outcomes


class Ladder(NamedTuple):
    """How likely `effect` is to be `outcome` if `cause` is seen to be `label`, is held so, or had been."""

    cause: str
    label: str
    effect: str
    outcome: str
    seeing: float
    doing: float
    imagining: float

    @property
    def truths(self) -> dict[str, float]:
        return {rung: getattr(self, rung) for rung in RUNGS}


class Ladders:
    """Makes the ladders of one model, and works out each probability once."""

    def __init__(self, model: SCM) -> None:
        self._model, self._estimate = model, cache(self._work_out)

    def about(
        self, cause: str, label: str, effect: str, outcome: str, state: Mapping[str, str]
    ) -> Ladder | None:
        """The ladder about a `state`, whose visible labels are the evidence for imagining.

        It is None if its rungs cannot be told apart: one is undefined or uncertain, or two lie close.
        """
        setting = ((cause, label),)
        evidence = tuple((each.name, state[each.name]) for each in self._model if each.askable)
        found: list[float] = []
        for given, do in ((setting, ()), ((), setting), (evidence, setting)):
            value, error = self._estimate(((effect, outcome),), given, do)
            if error > MOST_ERROR or not lie_apart(*found, value):
                return None
            found.append(round(value, 9))
        return Ladder(cause, label, effect, outcome, *found)

    def _work_out(self, *parts: tuple[tuple[str, str], ...]) -> Estimate:
        event, given, do = map(dict, parts)
        try:
            return probability(self._model, event, given=given, do=do)
        except Impossible:
            return Estimate(math.nan, math.inf)


def lie_apart(*probabilities: float) -> bool:
    return all(abs(one - other) > GAP - 1e-8 for one, other in combinations(probabilities, 2))
