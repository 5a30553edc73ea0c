"""The sampled states that a scene's checks share, and what a check finds."""

import hashlib
import math
import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse, islice
from typing import Literal, NamedTuple

from ...datasets.generation.sampling import draw_new_value, fault
from ...scm import SCM, Sample, Variable, stream
from ...simulators.loading import SceneSource, instantiate
from ...simulators.scene import Observation, Scene, State

SOLVED_STATES = 600
STAGED_STATES = 24
QUICK_SHARE = 1 / 6  # of the staged states and the rows
VALUE_TRIES = 24
EXTREME_SHARES = (0.02, 0.35, 0.65, 0.98)
"""Quantiles that stand for a variable's ends and its middle."""


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a scene, or that may be."""

    variable: str | None
    problem: str
    remedy: str
    sample: Mapping[str, float] = field(default_factory=dict)
    """The values of a state that shows it. Empty if it lies in the words."""
    intervention: Mapping[str, float] = field(default_factory=dict)
    """What was then set, if anything."""
    severity: Literal["failure", "warning"] = "failure"


class Fact(NamedTuple):
    """One thing that a file stores, and that must come out the same every time."""

    variable: str | None
    differs: str
    """How a finding begins if it does not."""
    digest: str
    """Of a variable, this is its number in full."""
    sample: Mapping[str, float] = {}
    intervention: Mapping[str, float] = {}


def digest_of(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


@dataclass(frozen=True)
class Case:
    """A state to try: a model's sample, or its counterfactual with some variables forced."""

    model: SCM
    sample: Sample
    appearance: Mapping[str, float]
    forced: Mapping[str, float] = field(default_factory=dict)
    factual: Sample | None = None

    @property
    def values(self) -> dict[str, float]:
        return self.sample.values

    def do(self, interventions: Mapping[str, float]) -> "Case":
        changed = self.model.counterfactual(self.sample, interventions)
        return Case(self.model, changed, self.appearance, interventions, self.sample)

    def solved(self, noise: Mapping[str, float]) -> "Case":
        return Case(self.model, self.model.solve(noise), self.appearance)

    def staged(self, scene: Scene) -> Observation:
        noise = {**self.sample.noise, **self.appearance}
        return scene.observe(State(self.values, noise, tuple(self.forced), self.model.edges))

    @property
    def shown(self) -> tuple[Mapping[str, float], Mapping[str, float]]:
        """The sample and the intervention that a finding gives."""
        return (self.factual or self.sample).values, self.forced

    def finding(self, variable: str | None, problem: str, remedy: str, *, warn: bool = False) -> Finding:
        return Finding(variable, problem, remedy, *self.shown, "warning" if warn else "failure")


class Trial:
    """A scene with seeded states to try it on."""

    repeats = STAGED_STATES
    seeding = (
        "Take all chance from a variable's `noise` or the scene's `appearance`, never from `random`, "
        "`numpy.random` or the clock."
    )

    def __init__(self, scene: Scene, source: SceneSource, quick: bool = False) -> None:
        self.scene, self.source, self.quick = scene, source, quick
        self.parameters = scene.parameters.model_dump(exclude_unset=True)
        self.staged_states = self.fewer(STAGED_STATES)
        self.repeated_states = max(self.fewer(self.repeats), 2)

    def fewer(self, count: int) -> int:
        """How many of `count` costly things to try."""
        return math.ceil(count * QUICK_SHARE) if self.quick else count

    def reload(self) -> Scene:
        """Another instance, which has staged nothing yet."""
        return instantiate(self.source, self.parameters, fitted=self.scene.scm)

    def rng(self, *purpose: object) -> random.Random:
        return stream("check", *purpose)

    def case(self, scene: Scene, number: int) -> Case:
        rng, targets = self.rng("state", number), [each.name for each in scene.scm if each.target]
        model = scene.draw_model(rng, targets[number % len(targets)])
        return Case(model, model.sample(rng), scene.draw_appearance(rng))

    def fault(self, case: Case) -> str | None:
        return fault(self.scene, case.model, case.values)

    @cached_property
    def cases(self) -> list[Case]:
        """Unbiased samples of the model."""
        return [self.case(self.scene, number) for number in range(SOLVED_STATES)]

    @cached_property
    def storable(self) -> list[Case]:
        """Those whose values the rules for pairs allow."""
        return [case for case in self.cases if not self.fault(case)]

    def new_values(self, case: Case, variable: Variable) -> list[float]:
        """Values that an intervention could set, the nearest to the present one first."""
        rng, old = self.rng("values", variable.name, *case.sample.noise.values()), case.values[variable.name]
        drawn = {draw_new_value(variable, old, rng) for _ in range(VALUE_TRIES)}
        allowed = (new for new in drawn if new is not None)
        return sorted(allowed, key=lambda new: (abs(new - old), new))

    def changes(self, case: Case, *, smallest: bool) -> Iterator[Case]:
        """For each target, the smallest or largest intervention that the rules allow."""
        for variable in case.model:
            if variable.target:
                values = self.new_values(case, variable)
                yield from self.first_allowed(case, variable, values if smallest else values[::-1])

    def first_allowed(self, case: Case, variable: Variable, values: Iterable[float]) -> list[Case]:
        """The case with the variable set to the first of these values that the rules allow, if any is."""
        return list(islice(filterfalse(self.fault, (case.do({variable.name: new}) for new in values)), 1))

    def evidence(self, case: Case) -> Iterator[Case]:
        return map(case.solved, self.scene.evidence_noises(case.model).values())

    @cached_property
    def staged(self) -> list[tuple[Case, Observation]]:
        """Ordinary states, each variable's extremes, the largest interventions and any evidence."""
        cases = self.storable[: self.staged_states]
        extremes = [
            pick(present, key=lambda case: case.values[name])
            for name in self.scene.scm.names
            if (present := [case for case in self.storable if name in case.values])
            for pick in (min, max)
        ]
        changed = [after for case in cases for after in self.changes(case, smallest=False)]
        shown = [picture for case in cases for picture in self.evidence(case)]
        return [(case, case.staged(self.scene)) for case in (*cases, *extremes, *changed, *shown)]

    @cached_property
    def first_facts(self) -> list[Fact]:
        return self.facts()

    def facts(self, order: Iterable[int] = ()) -> list[Fact]:
        """What a new instance makes of the numbered states, if it is given them in this order."""
        scene = self.reload()
        found = {
            number: list(self.state_facts(scene, number)) for number in order or range(self.repeated_states)
        }
        return [
            *(fact for number in sorted(found) for fact in found[number]),
            Fact(None, "The variables differ", digest_of([each.to_json() for each in scene.scm])),
            Fact(None, "The words differ", digest_of(scene.words().to_json())),
            Fact(None, "What `build` draws differs", digest_of(scene.fresh_world().scenery.tobytes())),
        ]

    def state_facts(self, scene: Scene, number: int) -> Iterator[Fact]:
        """Of one state and one intervention on it, with causes before their effects."""
        cases = [case := self.case(scene, number)]
        if not self.fault(case):
            targets = [variable for variable in case.model if variable.target]
            target = targets[number % len(targets)]
            cases += [case.do({target.name: new}) for new in self.new_values(case, target)[-1:]]
        for each in cases:
            for name in sorted(each.values, key=lambda name: -len(case.model.descendants(name))):
                yield Fact(name, "Its value differs", repr(each.values[name]), *each.shown)
            if not self.fault(each):
                seen = each.staged(scene)
                for name, value in seen.measured.items():
                    yield Fact(name, "What `stage` measures differs", repr(value), *each.shown)
                yield Fact(None, "What `stage` draws differs", digest_of(seen.shapes.tobytes()), *each.shown)
