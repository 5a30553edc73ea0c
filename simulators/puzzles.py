"""Scenes with steps: a new layout in every row, and one counterfactual question about it."""

import math
import random
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..core.errors import CheckFailed, InputError
from ..scm import SCM, Sample, VariableSpec
from ..scm.inference import Ladder, Ladders
from .camera import MAX_SIZE, READABLE_SIZE
from .scene import STEPS, Observation, Scene, State
from .words import Reading

PUZZLE_TRIES = 300
MIN_ANSWERS = 5
"""The answer is never the drawn outcome. With this many answers, knowing so gains at most 5 points."""


@dataclass(frozen=True, kw_only=True)
class Puzzle:
    """One row of a `PuzzleScene`: a causal model, the state that is drawn, and a question about it."""

    model: SCM
    """This row's variables, which are some or all of the scene's, with mechanisms for this layout."""
    noise: Mapping[str, float]
    """The exogenous values of the state that is drawn, by variable."""
    target: str
    value: float
    """What the intervention sets the target to."""
    intervention: str
    """The intervention as a clause that completes "Suppose that ..."."""
    asked: Sequence[str]
    """The variables whose labels after the intervention are the answer."""
    readings: Sequence[Reading] = ()
    """A few facts that the picture shows and that the answer depends on."""
    layout: Any = None
    """Whatever `stage` and `describe` need. They find it as `state.layout`. It is not stored."""
    outcome: str = ""
    """For the `ladder` task, a label of the one asked variable. The answers are then its probabilities."""

    @cached_property
    def factual(self) -> Sample:
        return self.model.solve(self.noise)

    @cached_property
    def counterfactual(self) -> Sample:
        return self.model.counterfactual(self.factual, {self.target: self.value})

    @cached_property
    def ladder(self) -> Ladder | None:
        """The probabilities of its `outcome`, if it has one and they can be told apart."""
        if not self.outcome:
            return None
        label, state = self.model[self.target].label(self.value), self.model.labels(self.factual.values)
        return Ladders(self.model).about(self.target, label, self.asked[0], self.outcome, state)

    def states(self, appearance: Mapping[str, float]) -> tuple[State, State]:
        """What is staged before the intervention, and after it."""
        before = State(self.factual.values, {**self.noise, **appearance}, (), self.model.edges, self.layout)
        return before, replace(before, values=self.counterfactual.values, forced=(self.target,))

    @property
    def drawn(self) -> tuple[str, ...]:
        """The labels that the asked variables have in the picture."""
        return tuple(self.model[name].label(self.factual.values[name]) for name in self.asked)

    @property
    def answer(self) -> tuple[str, ...]:
        """The labels that they would have had."""
        return tuple(self.model[name].label(self.counterfactual.values[name]) for name in self.asked)


@dataclass(frozen=True)
class PuzzleRow:
    """A puzzle that obeys the rules, with both of its states staged."""

    puzzle: Puzzle
    before: Observation
    after: Observation
    rejected: int
    """How many draws came to nothing before it."""


def count_answers(asked: Iterable[VariableSpec]) -> int:
    """How many answers a question about these variables has. Chance is one in so many."""
    return math.prod(len(variable.labels) for variable in asked)


def answer_to_guess(
    asked: Iterable[VariableSpec], labels: tuple[str, ...], ladder: Ladder | None
) -> tuple[tuple[str, ...], int]:
    """What a row's picture must settle and no shortcut may tell, and how many answers there are like it."""
    return ((f"{ladder.imagining:.1f}",), MIN_ANSWERS) if ladder else (labels, count_answers(asked))


class PuzzleScene(Scene):
    """A scene whose difficulty is a dial: the parameter `steps`.

    A row's steps are the links in the chain of changes from the intervention to what is asked. `model` gives
    every variable that a row can have, with no edges. For a state in which something is forced, `stage`
    also returns the simulator's own count of the steps, under the key `STEPS`.
    """

    resolution: float
    """How many pixels a scene unit needs to be read. With the camera's width it gives the picture's size."""
    max_picture_steps: int | None = None
    """Rows with more steps than this have no pictures, and are asked as text."""
    strata = 1
    """Each so many rows of a split give `draw_stratum` every number below this, in a random order."""
    tasks: Sequence[str] | None = ("counterfactual", "perceive")
    fixed_graph = False

    @abstractmethod
    def draw_puzzle(self, rng: random.Random) -> Puzzle | None:
        """A puzzle with `self.parameters.steps` steps, or None to be called again."""

    def draw_stratum(self, rng: random.Random, stratum: int) -> Puzzle | None:
        """Like `draw_puzzle`, for a scene whose `strata` keep the answers of even a small file balanced."""
        return self.draw_puzzle(rng)

    @abstractmethod
    def describe(self, state: State) -> str:
        """What the picture of a state shows, in words and numbers, and nothing that it does not show."""

    def nudged(self, puzzle: Puzzle, rng: random.Random) -> Puzzle | None:
        """The puzzle with everything moved at random by as much as a pixel hides. None if nothing can move.

        `check_scene` requires that the answer stays the same.
        """
        return None

    @property
    def picture_size(self) -> int:
        """The side of the smallest picture that can be read, in pixels. 0 if rows have no pictures."""
        if self.parameters.steps not in self.steps_range():
            return 0
        return max(READABLE_SIZE, math.ceil(self.camera.width * self.resolution))

    def steps_range(self, *, pictures: bool = True) -> range:
        """The steps that rows can have with pictures, or else as text."""
        low, high = self.Parameters.limits(STEPS)
        if pictures and self.max_picture_steps is not None:
            high = min(high, self.max_picture_steps)
        return range(int(low), int(high) + 1)

    def check_declarations(self) -> None:
        super().check_declarations()
        title = f"The scene {type(self).__name__}"
        if STEPS not in self.Parameters.model_fields or math.inf in map(abs, self.Parameters.limits(STEPS)):
            raise InputError(
                f'{title} needs the parameter steps: int = parameter(default, "...", low, high).'
            )
        if self.Parameters.limits(STEPS)[0] < 1:
            raise InputError(f"{title} allows fewer than 1 step. Raise the low limit of steps.")
        if not getattr(self, "resolution", 0) > 0:
            raise InputError(
                f"{title} needs resolution = ..., the pixels that a scene unit needs to be read."
            )
        if self.picture_size > MAX_SIZE:
            raise InputError(
                f"{title} needs a picture of {self.picture_size} px at {self.parameters.steps} steps, and "
                f"{MAX_SIZE} is the most. Pack it more tightly, or give it a lower max_picture_steps."
            )

    def draw_row(self, rng: random.Random, stratum: int | None = None) -> PuzzleRow:
        """Draw puzzles until one obeys the rules, and stage it.

        Raises:
            CheckFailed: If none does, or if the simulator contradicts the puzzle.
        """
        appearance = self.draw_appearance(rng)
        puzzle, rejected = self.draw_accepted(rng, stratum)
        before, after = map(self.observe, puzzle.states(appearance))
        if problem := self._contradiction(puzzle, before, after):
            raise CheckFailed(f"In a puzzle of the scene {self.name}, {problem}.")
        return PuzzleRow(puzzle, before, after, rejected)

    def draw_accepted(self, rng: random.Random, stratum: int | None = None) -> tuple[Puzzle, int]:
        """A puzzle that obeys the rules, not yet staged, and how many draws came to nothing before it."""
        reasons: Counter[str] = Counter()
        for rejected in range(PUZZLE_TRIES):
            puzzle = self.draw_puzzle(rng) if stratum is None else self.draw_stratum(rng, stratum)
            if puzzle is None:
                reasons["draw_puzzle returned None"] += 1
            elif reason := self._rejection(puzzle):
                reasons[reason] += 1
            else:
                return puzzle, rejected
        reason, count = reasons.most_common(1)[0]
        raise CheckFailed(
            f"The scene {self.name} found no puzzle of {self.parameters.steps} steps in {PUZZLE_TRIES} "
            f"tries; in {count} of them, {reason}."
        )

    def _rejection(self, puzzle: Puzzle) -> str | None:
        model, target = puzzle.model, puzzle.model[puzzle.target]
        for variable in model:
            if variable.labels != self.scm[variable.name].labels:
                return f"{variable.name!r} had other labels than in the scene's model"
        if not self.scm[target.name].target:
            return f"the target was {target.name!r}, which has target=False"
        if target.label(puzzle.value) == target.label(puzzle.factual.values[target.name]):
            return "the intervention left the target's label as it was"
        if target.name in puzzle.asked:
            return "the target was among the asked variables"
        if puzzle.outcome:
            return None if puzzle.ladder else "the three probabilities were not 20 points apart"
        if count_answers(model[name] for name in puzzle.asked) < MIN_ANSWERS:
            return f"the question had fewer than {MIN_ANSWERS} possible answers"
        return "the answer was the drawn outcome" if puzzle.answer == puzzle.drawn else None

    def _contradiction(self, puzzle: Puzzle, before: Observation, after: Observation) -> str | None:
        for observation in (before, after):
            if found := self.disagreement(observation):
                return found[1]
            if not observation.in_frame:
                return "something is outside the frame. Widen the camera"
            for name in puzzle.asked:
                if math.isnan(observation.measured[name]):
                    return (
                        f"{name!r} is asked, but `stage()` does not return the simulator's measurement of it"
                    )
        if after.steps is None:
            return "`stage()` does not return {STEPS: count} for the state in which the target is forced"
        if after.steps != self.parameters.steps:
            return f"the simulator counts {after.steps} steps, not {self.parameters.steps}"
        return None
