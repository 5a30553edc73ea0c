"""Checks of a scene with steps: that its questions are hard, and never unfair."""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np

from ...core.errors import InputError
from ...datasets.audit.puzzles import Guessers
from ...datasets.generation.sampling import Draw, draw
from ...datasets.suites.simulated.contrasts import count_changed
from ...scm import VariableSpec
from ...simulators.loading import instantiate
from ...simulators.puzzles import Puzzle, PuzzleScene, answer_to_guess
from ...simulators.scene import Scene
from ...simulators.shapes import CAPSULE, HALF, KIND, STYLES
from ..parsing import Vocabulary, confusions
from .trial import Fact, Finding, Trial, digest_of

ROWS, REPEATED_ROWS = 6, 3
NUDGES = 4  # for each row
GUESSED_ROWS, LEAST_GUESSED_ROWS, GUESSING_SECONDS = 300, 30, 4.0
"""At each number of steps. A slow scene is judged on fewer rows, so only a larger fault is found in it."""
VISIBLE_PIXELS, VISIBLE_LEVELS = 30, 25
"""An intervention must change so many pixels, by so much of 255."""
THINNEST = 1.0  # pixels


class PuzzleTrial(Trial):
    scene: PuzzleScene
    repeats = REPEATED_ROWS
    seeding = "Take all chance from the `rng` that `draw_puzzle()` is given."

    def state_facts(self, scene: Scene, number: int) -> Iterator[Fact]:
        row = draw(scene, 0, number)
        puzzle = row.puzzle
        assert puzzle
        states = [(x.state.values, x.measured, x.shapes.tobytes()) for x in (row.before, row.after)]
        question = puzzle.intervention, puzzle.asked, puzzle.readings, puzzle.ladder
        yield Fact(
            None, "A row differs", digest_of((row.target, question, row.texts, states, row.model.edges))
        )

    @cached_property
    def rows(self) -> list[tuple[PuzzleScene, list[Draw]]]:
        """The scene at each number of steps that is tried, with some of its rows."""
        scene = self.scene
        counts = {scene.parameters.steps: self.fewer(ROWS)}
        if "steps" not in scene.parameters.model_fields_set and not self.quick:
            pictured = scene.steps_range()
            counts = {pictured[-1]: 1, pictured[0]: ROWS} | counts
        scenes = {steps: cast(PuzzleScene, instantiate(scene, {"steps": steps})) for steps in sorted(counts)}
        return [
            (each, [draw(each, 0, index) for index in range(counts[steps])]) for steps, each in scenes.items()
        ]


def _puzzles(trial: PuzzleTrial) -> Iterator[tuple[PuzzleScene, Puzzle]]:
    return ((scene, row.puzzle) for scene, rows in trial.rows for row in rows if row.puzzle)


def _at(scene: PuzzleScene) -> str:
    return f"At steps={scene.parameters.steps}"


def rows(trial: PuzzleTrial) -> Iterator[Finding]:
    """Rows obey the rules, or drawing them raises. Prompts need the intervention in words."""
    for scene, puzzle in _puzzles(trial):
        if not puzzle.intervention.strip():
            remedy = 'Give the puzzle a clause that completes "Suppose that ...".'
            yield Finding(puzzle.target, f"{_at(scene)}, the intervention has no words.", remedy)
            return


def legibility(trial: PuzzleTrial) -> Iterator[Finding]:
    """At the scene's own size nothing is thinner than a pixel, and picture and text show the intervention."""
    for scene, (row, *_) in trial.rows:
        if row.texts["before"] == row.texts["after"]:
            problem = f"{_at(scene)}, the text is the same before and after the intervention."
            yield Finding(row.target, problem, "In `describe()`, tell all that the picture shows.")
        if not (size := scene.picture_size):
            continue
        shapes = np.concatenate([scene.fresh_world().scenery, row.before.shapes])
        halves = shapes[:, HALF : HALF + 3]
        # A sheet is thin one way only, and is seen from its face.
        widths = 2 * np.where(shapes[:, KIND] == CAPSULE, halves[:, 0], np.median(halves, axis=1))
        if (thinnest := widths.min() * size / scene.camera.width) < THINNEST:
            problem = f"{_at(scene)}, a shape is {thinnest:.2f} px wide in the {size} px picture."
            yield Finding(None, problem, "Draw it wider, or raise the scene's resolution.")
        for style in STYLES:
            before, after = (scene.render(seen, style, size) for seen in (row.before, row.after))
            if (changed := count_changed(before, after, VISIBLE_LEVELS)) < VISIBLE_PIXELS:
                problem = f"{_at(scene)}, the intervention changes {changed} pixels of a {style} picture."
                yield Finding(row.target, problem, "Draw it larger, where nothing covers it.")


def readings(trial: PuzzleTrial) -> Iterator[Finding]:
    """A scene that supports `perceive` gives facts to read, under names that a reply can repeat."""
    for scene, puzzle in _puzzles(trial):
        names = [reading.name for reading in puzzle.readings]
        if (not names and "perceive" in (scene.tasks or ["perceive"])) or len(set(names)) < len(names):
            remedy = 'Give each puzzle readings with different names, or leave "perceive" out of `tasks`.'
            yield Finding(None, f"{_at(scene)}, a puzzle has the readings {names}.", remedy)
            return
        try:
            specs = [VariableSpec(each.name, each.labels, kind="categorical") for each in puzzle.readings]
            confused = confusions(Vocabulary.of(specs))
        except InputError as error:
            confused = [("", str(error))]
        for name, problem in confused:
            yield Finding(name or None, problem, "Change that reading's name or labels.")
            return


def robustness(trial: PuzzleTrial) -> Iterator[Finding]:
    """The answer survives every move that a pixel hides."""
    for number, (scene, puzzle) in enumerate(_puzzles(trial)):
        rng = trial.rng("nudges", number)
        for nudged in (scene.nudged(puzzle, rng) for _ in range(NUDGES)):
            if nudged and nudged.answer != puzzle.answer:
                problem = f"{_at(scene)}, a nudge turns the answer {puzzle.answer} into {nudged.answer}."
                yield Finding(None, problem, "In `draw_puzzle()`, return None for such a close call.")
                return


def shortcuts(trial: PuzzleTrial) -> Iterator[Finding]:
    """The text settles the answer, and no simple guesser comes near it."""
    for scene, _ in trial.rows[:2]:
        guessers, started = Guessers(), time.process_time()
        for number in range(GUESSED_ROWS):
            if number >= LEAST_GUESSED_ROWS and time.process_time() - started > GUESSING_SECONDS:
                break
            rng = trial.rng("guesses", number)
            appearance, (puzzle, _) = scene.draw_appearance(rng), scene.draw_accepted(rng)
            question, model = (puzzle.intervention, tuple(puzzle.asked)), puzzle.model
            answer, answers = answer_to_guess((model[n] for n in puzzle.asked), puzzle.answer, puzzle.ladder)
            if guessers.contradicted(scene.describe(puzzle.states(appearance)[0]), question, answer):
                problem = f"{_at(scene)}, two puzzles have the same text and question, and different answers."
                yield Finding(None, problem, "In `describe()`, tell all that the answer depends on.")
                break
            guessers.add(question, puzzle.drawn, answer, answers)
        for shortcut in guessers.shortcuts():
            remedy = "Draw the answer first, each as likely as any other, and build the layout to give it."
            yield Finding(None, f"{_at(scene)}, {shortcut}.", remedy)
