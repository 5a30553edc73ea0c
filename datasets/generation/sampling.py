"""Drawing a row's states under the rules for pairs.

Row i depends on the scene, the design, the seed and i alone. Rows are drawn in groups that share a before
state. By default a group is one row.
"""

import math
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice, repeat, zip_longest

from ...core.errors import CheckFailed, InputError
from ...scm import SCM, Sample, Uniform, Variable, stream
from ...scm.noise import permutation
from ...simulators.loading import users_errors
from ...simulators.puzzles import Puzzle, PuzzleScene
from ...simulators.scene import Observation, Scene, State
from ..store.conditions import Condition, parse_condition
from ..store.design import Design
from ..store.layout import rank_in_split, split_of

STATE_TRIES = 300
VALUE_TRIES = 60
RAREST = 1000
"""Conditions must be met by about one state in so many."""
TRIAL_HITS = 3
"""How many states must meet them, in as many times `RAREST` draws, before any row is made."""
OUT_OF_FRAME = "something is outside the frame (rule 3)"


@dataclass(frozen=True)
class Draw:
    """One row, staged but not yet drawn."""

    targets: tuple[str, ...]
    model: SCM
    before: Observation
    after: Observation
    evidence: tuple[tuple[str, Observation], ...]
    rejections: tuple[int, int]
    """How many before states, and how many new values for the target, were rejected on the way."""
    clear: bool = True
    """Whether it keeps rule 1 and the margins of rule 3, which only unbiased sampling waives."""
    shifts: Mapping[str, float] = field(default_factory=dict)
    puzzle: Puzzle | None = None
    texts: Mapping[str, str] = field(default_factory=dict)
    """A puzzle's "before" and "after" states in words."""

    @property
    def target(self) -> str:
        """Its target, if it has exactly one."""
        return self.targets[0] if len(self.targets) == 1 else ""


@dataclass(frozen=True)
class _Change:
    """An intervention and its result."""

    drawn: dict[str, float]
    """By target: its new value, its shift or its new noise."""
    result: Sample
    rejected: int


def fault(scene: Scene, model: SCM, values: Mapping[str, float], *, margins: bool = True) -> str | None:
    """Why these values cannot be stored, if they cannot."""
    for variable in model.variables:
        value = values[variable.name]
        if not variable.in_range(value):
            return f"{variable.name!r} lies outside its range {variable.range}"
        if variable.kind != "continuous" and value % 1:
            return (
                f"{variable.name!r} is {variable.kind}, but its mechanism gives a value that is no label's "
                "position"
            )
        if margins and not variable.clear_of_boundaries(value):
            return f"{variable.name!r} lies within its margin of a label boundary (rule 3)"
    return None if scene.admits(values) else "the scene's `admits` refuses the state (rule 3)"


def draw_new_value(variable: Variable, old: float, rng: random.Random) -> float | None:
    """One draw of an intervention's value, or None if it breaks rule 1."""
    new = _rounded(variable, variable.new_values.quantile(rng.random()))
    return new if variable.changes_plainly(old, new) else None


def _rounded(variable: Variable, value: float) -> float:
    """So that a prompt can state it exactly. Adding zero turns -0.0 into 0.0."""
    return round(value, variable.decimals) + 0.0 if variable.unit else value


def draw(scene: Scene, seed: int, index: int) -> Draw:
    """Draw and stage a row of the default design."""
    return draw_group(scene, Design(), seed, index)[0]


def draw_group(scene: Scene, design: Design, seed: int, group: int) -> list[Draw]:
    """Draw and stage a group. Fails if the rules cannot be met, or if the simulator contradicts the model."""
    tries = STATE_TRIES * RAREST if design.limits_after else STATE_TRIES
    with users_errors(scene):
        rows = (
            [_draw_puzzle(scene, seed, group)]
            if isinstance(scene, PuzzleScene)
            else _Sampler(scene, design, seed, group).draw(tries)
        )
    for index, row in enumerate(rows, group * design.counterfactuals):
        for observation in (row.before, row.after, *(shown for _, shown in row.evidence)):
            if found := scene.disagreement(observation):
                raise CheckFailed(
                    f"The simulator and the causal model of {scene.name} disagree in row {index}: "
                    f"{found[1]}. The state was {dict(observation.state.values)}."
                )
    return rows


def _named(targets: Sequence[str]) -> str:
    return " with ".join(map(repr, targets))


def check_conditions(scene: Scene, design: Design) -> None:
    """Refuse conditions that too few states meet: before, or after an intervention on any one target."""
    draws, sampler = TRIAL_HITS * RAREST, _Sampler(scene, design, 0, 0)
    with users_errors(scene):
        hits = len(list(islice(sampler.states(draws), TRIAL_HITS)))
    if hits < TRIAL_HITS:
        wanted = [*design.where, f"{design.at_once} targets"] if design.at_once > 1 else design.where
        raise InputError(
            f"{hits or 'None'} of {draws + hits:,} states of {scene.name} had {' and '.join(wanted)}, and "
            f"about 1 in {RAREST:,} must. Ask for less. `dolab scenes` shows the labels and their boundaries."
        )
    for _ in sampler.order if design.limits_after else ():
        with users_errors(scene):
            sampler.draw(RAREST)
        sampler.order = [*sampler.order[1:], sampler.order[0]]


@lru_cache(maxsize=8, typed=True)
def _order(count: int, *key: object) -> tuple[int, ...]:
    """The seeded order that a run of rows shares."""
    return tuple(permutation(count, stream(*key)))


def _draw_puzzle(scene: PuzzleScene, seed: int, index: int) -> Draw:
    # With the steps in the key, rows of one index share nothing from one difficulty to the next.
    key, steps = (scene.name, scene.version, seed), scene.parameters.steps
    run, place = divmod(rank_in_split(index), scene.strata)
    stratum = _order(scene.strata, *key, "strata", split_of(index), run, steps)[place]
    row = scene.draw_row(stream(*key, "row", index, steps), stratum)
    puzzle = row.puzzle
    texts = {"before": scene.describe(row.before.state), "after": scene.describe(row.after.state)}
    rejections = (row.rejected, 0)
    return Draw(
        (puzzle.target,), puzzle.model, row.before, row.after, (), rejections, puzzle=puzzle, texts=texts
    )


class _Sampler:
    """Draws one group."""

    def __init__(self, scene: Scene, design: Design, seed: int, group: int) -> None:
        self.scene, self.design, self.group = scene, design, group
        self.conditions = [parse_condition(text, scene.scm) for text in design.where]
        self.strict = design.sampling == "clear"
        # Within a split, each run of groups shares a seeded order of the targets, and starts one further on.
        targets = design.targets or [variable.name for variable in scene.scm if variable.target]
        run, place = divmod(rank_in_split(group), len(targets))
        order = _order(len(targets), scene.name, scene.version, seed, "targets", split_of(group), run)
        self.order = [targets[each] for each in order[place:] + order[:place]]
        self.rng: random.Random = stream(scene.name, scene.version, seed, "row", group)
        self.appearance = scene.draw_appearance(self.rng)
        # A scene without its own `admits` is known to be in frame only by staging it.
        self.stages_all = type(scene).admits is Scene.admits

    def draw(self, tries: int) -> list[Draw]:
        reasons: Counter[str | Condition] = Counter()
        for rejected, (model, factual) in enumerate(islice(self.states(STATE_TRIES * RAREST), tries)):
            rows = self.rows(model, factual, rejected)
            if isinstance(rows, list):
                return rows
            reasons[rows] += 1
        for unmet in reasons:
            if isinstance(unmet, Condition):
                targets = _named(self.order[: self.design.targets_per_row])
                raise InputError(
                    f"{unmet.text} does not hold in any of {tries:,} rows of {self.scene.name} that were "
                    f"tried with {targets or 'nothing'} as the target. Ask for less, or change `targets`."
                )
        reason, count = (reasons.most_common(1) or [("none met the conditions", 0)])[0]
        failure = (
            f"Row {self.group * self.design.counterfactuals} found no state in {reasons.total()} tries; in "
            f"{count} of them, {reason}."
        )
        if self.design.is_default:
            raise CheckFailed(f"The scene {self.scene.name} cannot meet the rules for pairs. {failure}")
        options = ", ".join(f"`{name}`" for name in self.design.to_json())
        raise InputError(f"{self.scene.name} cannot meet the rules for pairs. {failure} Change {options}.")

    def states(self, misses: int) -> Iterator[tuple[SCM, Sample]]:
        """Samples that have enough targets and meet the conditions, until so many others have been drawn."""
        needed = max(self.design.at_once, min(2, len(self.design.targets)))
        for model in self.models():
            factual = model.sample(self.rng)
            if len(self.targets_in(model)) >= needed and not self.unmet("before", factual):
                yield model, factual
            elif not (misses := misses - 1):
                return

    def models(self) -> Iterator[SCM]:
        scene = self.scene
        while not (scene.fixed_graph or self.design.is_default):
            # An episode that is chosen for its variables must not have been built around the row's target.
            anchors = [variable.name for variable in scene.scm if variable.target]
            yield scene.draw_model(self.rng, anchors[int(self.rng.random() * len(anchors))])
        yield from repeat(scene.draw_model(self.rng, self.order[0]))

    def targets_in(self, model: SCM) -> list[str]:
        return [name for name in self.order if name in model.names]

    def unmet(self, side: str, sample: Sample) -> Condition | None:
        for condition in self.conditions:
            if condition.side == side and not condition.holds(sample.values):
                return condition
        return None

    def rows(self, model: SCM, factual: Sample, rejected: int) -> list[Draw] | str | Condition:
        """The group with this before state, or why there is none."""
        if reason := fault(self.scene, model, factual.values, margins=self.strict):
            return reason
        # Keeping only states in which every target can be changed makes them independent of the target.
        # A condition on the after state binds only the first row's target. Any other that fails it sits out.
        order, count = self.targets_in(model), self.design.counterfactuals
        changes: dict[str, list[_Change]] = {name: [] for name in model.names if name in order}
        while sum(map(len, changes.values())) < count:
            for name, earlier in changes.items():
                targets = (2 * order)[order.index(name) :][: self.design.targets_per_row]
                change = self.change(model, factual, targets, earlier)
                if isinstance(change, _Change):
                    earlier.append(change)
                elif isinstance(change, str):
                    return f"no new value of {_named(targets)} is allowed: {change}" if targets else change
                elif name == order[0] and not earlier:
                    return change
        before = self.observe(model, factual)
        if not before.in_frame:
            return OUT_OF_FRAME
        evidence, rows = self.evidence(model), list[Draw]()
        in_turn = chain(*zip_longest(*(changes[name] for name in order)))
        for change in islice(filter(None, in_turn), count):
            after = self.observe(model, change.result, tuple(change.drawn))
            if not after.in_frame:
                raise CheckFailed(
                    f"The scene {self.scene.name} admits a state that is outside the frame (rule 3): "
                    f"{change.result.values}. Refuse it in `admits`, or widen the camera."
                )
            clear = self.strict or self.is_clear(model, factual, change)
            shifts = change.drawn if self.design.intervention == "shift" else {}
            rejections = (0 if rows else rejected, change.rejected)
            rows.append(Draw(tuple(change.drawn), model, before, after, evidence, rejections, clear, shifts))
        return rows

    def change(
        self, model: SCM, factual: Sample, targets: Sequence[str], earlier: Sequence[_Change]
    ) -> _Change | str | Condition:
        """An intervention that obeys the rules, or why there is none.

        Under clear sampling it repeats one of the group's `earlier` ones only if no other is found.
        """
        found: _Change | str | Condition = "it must change plainly (rule 1)"
        for rejected in range(VALUE_TRIES):
            drawn = {}
            for name in targets:
                if (value := self.draw_value(model[name], factual)) is not None:
                    drawn[name] = value
            if len(drawn) < len(targets):
                continue
            result = self.intervene(model, factual, drawn)
            if not (reason := self.fault_after(model, result, tuple(targets))):
                found = _Change(drawn, result, rejected)
                if not (self.strict and earlier and any(each.drawn == drawn for each in earlier)):
                    break
            elif isinstance(found, str):
                found = reason
        return found

    def fault_after(self, model: SCM, result: Sample, targets: tuple[str, ...]) -> str | Condition | None:
        for variable in map(model.__getitem__, targets if self.design.intervention == "shift" else ()):
            if variable.kind == "continuous" and result.values[variable.name] in variable.range:
                return f"{variable.name!r} is shifted to an end of its range"
        if reason := fault(self.scene, model, result.values, margins=self.strict):
            return reason
        if condition := self.unmet("after", result):
            return condition
        return OUT_OF_FRAME if self.stages_all and not self.observe(model, result, targets).in_frame else None

    def draw_value(self, variable: Variable, factual: Sample) -> float | None:
        """A target's new value, shift or new noise. None if it breaks rule 1."""
        rng, continuous = self.rng, variable.kind == "continuous"
        if self.design.intervention == "noise":
            assert variable.noise is not None
            noise = variable.noise.quantile(rng.random())
            return None if self.strict and noise == factual.noise[variable.name] else noise
        if self.design.intervention == "shift" and continuous:
            return math.copysign(variable.min_change * (1 + rng.random()), rng.random() - 0.5)
        if self.design.intervention == "shift":
            return 1.0 + int(rng.random() * (len(variable.labels) - 1))
        if self.strict:
            return draw_new_value(variable, factual.values[variable.name], rng)
        anywhere = Uniform(*variable.range) if continuous else variable.new_values
        return _rounded(variable, (variable.interventions or anywhere).quantile(rng.random()))

    def intervene(self, model: SCM, factual: Sample, drawn: dict[str, float]) -> Sample:
        if self.design.intervention == "noise":
            return model.counterfactual(factual, {}, noise=drawn)
        if self.design.intervention == "shift":
            return model.counterfactual(factual, {}, shifts=drawn)
        return model.counterfactual(factual, drawn)

    def is_clear(self, model: SCM, factual: Sample, change: _Change) -> bool:
        old, new = factual.values, change.result.values
        checked = change.drawn if self.design.intervention == "hard" else ()
        plain = all(model[name].changes_plainly(old[name], new[name]) for name in checked)
        return plain and all(v.clear_of_boundaries(values[v.name]) for v in model for values in (old, new))

    def observe(self, model: SCM, sample: Sample, targets: tuple[str, ...] = ()) -> Observation:
        # With new noise a target still follows its mechanism, so the simulator works it out and measures it.
        forced = () if self.design.intervention == "noise" else targets
        return self.scene.observe(State(sample.values, sample.noise | self.appearance, forced, model.edges))

    def evidence(self, model: SCM) -> tuple[tuple[str, Observation], ...]:
        if not (noises := self.scene.evidence_noises(model)):
            return ()
        names = [model.names[place] for place in permutation(len(model), self.rng)]
        return tuple((name, self.observe(model, model.solve(noises[name]))) for name in names)
