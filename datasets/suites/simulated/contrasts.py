"""Finding states in which an altered law has a plain outcome that a prompt's words are enough to predict."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ....core.errors import InputError, unknown
from ....scm import Sample, stream
from ....simulators.laws import Law
from ....simulators.scene import Observation, Scene, State, visible_causes
from ....simulators.shapes import Style
from ...generation.sampling import fault
from ..groups import NEAR_MISS, WORLDS

SURVEYED_STATES = 3000
FRUITLESS_DRAWS = 100
"""A survey ends early after this many draws in a row that it has seen before, as in a discrete scene."""
STATE_TRIES = 20_000
SET_UP_TRIES = 60
NEAR_MISS_TRIES = 100
STAGING_TRIES = 100
PREDICTABLE = 0.9
"""An outcome follows from a set-up's words if this share of the states that they describe have it."""
SLACK = 0.1
"""Where no set-up reaches that share, those within this of the best one are used."""
# Pictures are compared in one size and style, so that neither changes which states a seed gives.
CHECK_SIZE, VISIBLE_PIXELS, VISIBLE_STEP = 96, 12, 32


def changed_pixels(scene: Scene, first: Observation, second: Observation, style: Style) -> int:
    """How many pixels plainly differ at the smallest size."""
    return count_changed(scene.render(first, style, CHECK_SIZE), scene.render(second, style, CHECK_SIZE))


def count_changed(one: NDArray[np.uint8], other: NDArray[np.uint8], step: int = VISIBLE_STEP) -> int:
    """How many pixels of two pictures differ by this much in some colour."""
    apart = np.abs(one.astype(np.int16) - other) >= step
    return int(np.count_nonzero(apart[..., 0] | apart[..., 1] | apart[..., 2]))  # `any` is far slower


@dataclass(frozen=True)
class Contrast:
    """One draw of the noise under the ordinary law and the altered one. Mappings are by world."""

    set_up: str
    observations: Mapping[str, Observation]
    """With a near miss, if there is one: the altered outcome from other causes under the ordinary law."""
    labels: Mapping[str, Mapping[str, str]]
    outcome: tuple[str, ...]
    """The variables that the law is meant to show, and whose labels do differ."""
    causes: tuple[str, ...]
    """The causes that the outcome depends on."""
    context: Mapping[str, tuple[str, ...]]
    """Every cause, and every other effect whose label follows from the set-up's words."""


class LawSampler:
    """Draws contrasts for one law of one scene."""

    def __init__(self, scene: Scene, law: Law) -> None:
        self.scene: Scene = law.scene or scene
        self.law, self.words = law, law.worded(self.scene.words())
        model = self.scene.scm
        self._visible = [variable.name for variable in model if variable.askable]
        hidden = [name for name in law.mechanisms if name in model.names and model[name].hidden]
        reached = set[str]().union(*map(model.descendants, hidden))
        self._causes = [name for name in visible_causes(model) if name not in reached]
        self._effects = [name for name in self._visible if name not in self._causes]
        for name in (*(name for name in law.mechanisms if name not in hidden), *law.shows):
            if name not in self._effects:
                raise self._law_error(
                    "can alter only effects and hidden variables, and show only effects. "
                    f"{unknown('effect', name, self._effects)}"
                )
        self._altered = model.altered(law.mechanisms)
        # Set-ups are compared under one appearance, which decides no outcome but may be in the words.
        self._survey_appearance = self.scene.draw_appearance(stream("survey"))
        self._seen: dict[str, Counter[tuple[str, str, str] | None]] = defaultdict(Counter)
        self._out_of_set_ups = False

    def _law_error(self, reason: str) -> InputError:
        return InputError(f"The law {self.law.name!r} of the scene {self.scene.name} {reason}")

    def _pair(self, rng: random.Random) -> dict[str, Sample]:
        ordinary = self.scene.scm.sample(rng)
        return {"ordinary": ordinary, "altered": self._altered.solve(ordinary.noise)}

    def _set_up(self, pair: Mapping[str, Sample], appearance: Mapping[str, float]) -> str:
        return self.scene.set_up(Sample(pair["ordinary"].values, {**pair["ordinary"].noise, **appearance}))

    def _label(self, pair: Mapping[str, Sample], world: str, name: str) -> str:
        return self.scene.scm[name].label(pair[world].values[name])

    @cached_property
    def best_share(self) -> float:
        """How well the most telling set-up predicts the outcome.

        Finding out counts the labels that go with each set-up, in a sample that is the same for every seed.
        """
        rng = stream(self.scene.name, self.scene.version, "survey")
        usable = {}  # one pair stands for all that have its set-up and labels
        first_drawn: dict[tuple[float, ...], int] = {}
        latest = 0
        for number in range(SURVEYED_STATES):
            pair = self._pair(rng)
            state = tuple(value for sample in pair.values() for value in sample.values.values())
            latest = max(latest, first_drawn.setdefault(state, number))
            if number - latest > FRUITLESS_DRAWS:
                break
            if self.scene.admits(pair["ordinary"].values) and _finite(pair):
                set_up = self._set_up(pair, self._survey_appearance)
                labels = [(w, name, self._label(pair, w, name)) for w in WORLDS for name in self._visible]
                self._seen[set_up].update([None, *labels])
                if (set_up, *labels) not in usable and not self._fault(pair):
                    usable[set_up, *labels] = pair
        return max(map(self._outcome_share, usable.values()), default=1.0)

    def _share(self, pair: Mapping[str, Sample], world: str, name: str) -> float:
        """Of the states with this one's set-up, itself included, the share with its label."""
        counts = self._seen.get(self._set_up(pair, self._survey_appearance), Counter())
        return (counts[world, name, self._label(pair, world, name)] + 1) / (counts[None] + 1)

    def _outcome_share(self, pair: Mapping[str, Sample]) -> float:
        return min(self._share(pair, world, name) for world in WORLDS for name in self._outcome(pair))

    def _outcome(self, pair: Mapping[str, Sample]) -> tuple[str, ...]:
        return tuple(name for name in self.law.shows if len({self._label(pair, w, name) for w in WORLDS}) > 1)

    def _fault(self, pair: Mapping[str, Sample]) -> str | None:
        """Why the values will not do, if they will not."""
        scene, ordinary, altered = self.scene, pair["ordinary"].values, pair["altered"].values
        if not _finite(pair):
            return "a mechanism gives a value that is not finite"
        if not self.law.applies(ordinary):
            return "the law's `applies` refuses the state"
        if not (outcome := self._outcome(pair)):
            return f"both laws give the same label to {' and '.join(self.law.shows)}"
        if any(abs(altered[name] - ordinary[name]) < scene.scm[name].min_change for name in outcome):
            return "the outcome moves by less than its variable's `min_change`"
        # An altered law may take a value out of its ordinary range.
        for variable in scene.scm:
            value = altered[variable.name]
            if not variable.clear_of_boundaries(value):
                return f"the altered {variable.name!r} lies within its margin of a label boundary"
            if variable.kind != "continuous" and value not in range(len(variable.labels)):
                return f"the altered {variable.name!r} is no label's position"
        if not scene.admits(altered):
            return "the scene's `admits` refuses the altered state"
        return fault(scene, scene.scm, ordinary)

    def _wording_fault(self, pair: Mapping[str, Sample], set_up: str) -> str | None:
        for name in self._outcome(pair):
            ordinary, altered = (
                self.words.phrase(name, self._label(pair, w, name)).casefold() for w in WORLDS
            )
            if ordinary == altered:
                return f"two labels of {name!r} have the same phrase"
            if ordinary in set_up.casefold() or altered in f"{self.law.statement} {set_up}".casefold():
                return f"the statement or the set-up gives away the outcome for {name!r}"
        return None

    def _staging_fault(self, observations: Mapping[str, Observation], outcome: Collection[str]) -> str | None:
        if not all(observation.in_frame for observation in observations.values()):
            return "something is outside the frame"
        ordinary, altered = observations.values()
        if changed_pixels(self.scene, ordinary, altered, "flat") < VISIBLE_PIXELS:
            return "the two pictures look the same (`stage()` must show what is in `state.forced` as set)"
        # The pictures may differ in something other than the outcome, so put each part of it back alone.
        changed = [name for name in self._effects if ordinary.state[name] != altered.state[name]]
        for name in outcome:
            if len(changed) > 1 and math.isnan(altered.measured[name]):
                as_set = replace(altered.state, forced=(*altered.state.forced, *changed))
                put_back = replace(as_set, values={**as_set.values, name: ordinary.state[name]})
                first, second = map(self.scene.observe, (as_set, put_back))
                if not changed_pixels(self.scene, first, second, "flat"):
                    return f"the outcome {name!r} is not drawn: the picture is the same at its ordinary value"
        return None

    def draw(self, rng: random.Random, used: Collection[str] = ()) -> Contrast:
        """Draw a contrast, with a set-up that is not among those `used` if the scene has one left."""
        reasons: Counter[str] = Counter()
        while reasons.total() < STAGING_TRIES:
            for _ in range(1 if self._out_of_set_ups else SET_UP_TRIES):
                appearance, pair = self.scene.draw_appearance(rng), self._usable_pair(rng)
                if (set_up := self._set_up(pair, appearance)) not in used:
                    break
            else:
                self._out_of_set_ups = True
            forced = {"ordinary": (), "altered": tuple(self.law.mechanisms)}
            observations = {
                world: self.scene.observe(State(sample.values, sample.noise | appearance, forced[world]))
                for world, sample in pair.items()
            }
            if reason := self._wording_fault(pair, set_up) or self._staging_fault(
                observations, self._outcome(pair)
            ):
                reasons[reason] += 1
            else:
                return self._with_near_miss(self._contrast(pair, set_up, observations), appearance, rng)
        raise self._no_state_error(reasons)

    def _usable_pair(self, rng: random.Random) -> dict[str, Sample]:
        least_share = PREDICTABLE if self.best_share >= PREDICTABLE else self.best_share - SLACK
        reasons: Counter[str] = Counter()
        for _ in range(STATE_TRIES):
            pair = self._pair(rng)
            if reason := self._fault(pair):
                reasons[reason] += 1
            elif self._outcome_share(pair) < least_share:
                reasons["the outcome does not follow from the words of `set_up()`"] += 1
            else:
                return pair
        raise self._no_state_error(reasons)

    def _no_state_error(self, reasons: Counter[str]) -> InputError:
        causes = "; ".join(f"in {count}, {why}" for why, count in reasons.most_common(3))
        return self._law_error(
            f"shows plainly in no state. Of {reasons.total()} tried: {causes}. "
            "Change the law in the scene's file, or leave it out."
        )

    def _with_near_miss(
        self, contrast: Contrast, appearance: Mapping[str, float], rng: random.Random
    ) -> Contrast:
        model, wanted = self.scene.scm, contrast.labels["altered"]
        for _ in range(NEAR_MISS_TRIES if contrast.causes else 0):
            sample = model.sample(rng)
            if fault(self.scene, model, sample.values):
                continue
            labels = model.labels(sample.values)
            same_outcome = all(labels[name] == wanted[name] for name in contrast.outcome)
            if same_outcome and any(labels[name] != wanted[name] for name in contrast.causes):
                seen = self.scene.observe(State(sample.values, {**sample.noise, **appearance}))
                if seen.in_frame:
                    return replace(
                        contrast,
                        observations={**contrast.observations, NEAR_MISS: seen},
                        labels={**contrast.labels, NEAR_MISS: labels},
                    )
        return contrast

    def _contrast(
        self, pair: Mapping[str, Sample], set_up: str, observations: Mapping[str, Observation]
    ) -> Contrast:
        model, outcome = self.scene.scm, self._outcome(pair)
        return Contrast(
            set_up,
            observations,
            labels={world: model.labels(sample.values) for world, sample in pair.items()},
            outcome=outcome,
            causes=tuple(
                name
                for name in self._causes
                if (model.descendants(name) | self._altered.descendants(name)).intersection(outcome)
                and self._share(pair, "ordinary", name) >= PREDICTABLE
            ),
            context={
                world: tuple(
                    name
                    for name in self._visible
                    if name not in outcome and self._share(pair, world, name) >= PREDICTABLE
                )
                for world in WORLDS
            },
        )


def _finite(pair: Mapping[str, Sample]) -> bool:
    return all(math.isfinite(value) for sample in pair.values() for value in sample.values.values())
