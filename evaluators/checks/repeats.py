"""Checks that a state comes out the same every time, whatever was done before it."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from ...core.pool import Pool
from ...scm.noise import permutation
from ...simulators.loading import SceneSource, instantiate
from .trial import Fact, Finding, Trial

STATELESS = (
    "Keep nothing on `self` or in a global from one state to the next, start a simulated mechanism with "
    "`self.fresh_world()`, and step with `world.step` or `world.settle`."
)
UNHASHED = "Do not use `hash`, or the order of a `set`, or anything else that a process chooses."


def determinism(trial: Trial) -> Iterator[Finding]:
    """Two instances that do the same things in the same order get the same results, in any process."""
    # Python hashes text differently in each process, and so in each worker.
    with Pool(1, {"PYTHONHASHSEED": "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"}) as pool:
        other = None
        if not trial.quick and isinstance(trial.source, str | os.PathLike):
            other = pool.submit(_facts_of, type(trial), trial.source, trial.parameters)
        if found := _difference(trial, trial.facts(), "from one run to the next", trial.seeding):
            yield from found
        elif other and (error := other.exception()):
            reason = str(error).strip().rpartition("\n")[2]
            yield Finding(
                None, f"It does not run in a new process: {reason}", "Make its file self-contained."
            )
        elif other:
            yield from _difference(trial, other.result(), "from one process to the next", UNHASHED)


def _facts_of(kind: type[Trial], source: SceneSource, parameters: Mapping[str, Any]) -> list[Fact]:
    return kind(instantiate(source, parameters), source).facts()


def order(trial: Trial) -> Iterator[Finding]:
    """A second instance gets the same results in another order."""
    count = trial.repeated_states
    numbers = permutation(count, trial.rng("order")) if count > 3 else range(count)[::-1]
    yield from _difference(trial, trial.facts(numbers), "when the states come in another order", STATELESS)


def in_any_order(trial: Trial) -> Iterator[Finding]:
    yield from list(determinism(trial)) or order(trial)


def _difference(trial: Trial, facts: list[Fact], when: str, remedy: str) -> list[Finding]:
    """The first, since later ones may only follow from it."""
    for one, other in zip(trial.first_facts, facts, strict=False):
        if (one.variable, one.digest) != (other.variable, other.digest):
            got = (
                f": {one.digest} and {other.digest}"
                if one.variable and one.variable == other.variable
                else ""
            )
            return [
                Finding(one.variable, f"{one.differs} {when}{got}.", remedy, one.sample, one.intervention)
            ]
    return []
