"""Small scenes for testing what authors use: a sound one to break, and the scaffold with edits."""

from dataclasses import replace
from pathlib import Path

import dolab as dl

SEESAW = Path(__file__).parents[2] / "examples" / "seesaw.py"
PUSH, REACH = "push", "reach"
SCALE = {"range": (0, 8), "boundaries": [4], "unit": "marks"}


class Bars(dl.Scene):
    """One bar for each visible variable. A subclass gives `changes` to its variables or its words."""

    name = "bars"
    camera = dl.Camera(centre=(0, 4.5), width=12)

    def changes(self):
        return {}

    def variables(self):
        return [
            dl.Variable(PUSH, ["weak", "strong"], **SCALE),
            dl.Variable(REACH, ["short", "long"], mechanism=lambda push: 8 - push, **SCALE),
        ]

    def model(self):
        return dl.SCM(replace(v, **self.changes().get(v.name, {})) for v in self.variables())

    def build(self, world):
        world.floor(-5, 5)

    def measure(self, state):
        return {REACH: 8 - state[PUSH]}

    def heights(self, state):
        return [state[variable.name] for variable in self.scm if not variable.hidden]

    def stage(self, world, state):
        for place, height in enumerate(self.heights(state)):
            world.mark(dl.box((2.5 * place - 3.5, 0, height / 2 + 0.1), (1.5, 1, height + 0.2), "navy"))
        return self.measure(state)

    def words(self):
        phrases = {v.name: "the height of its bar" for v in self.scm if not v.hidden}
        words = dl.Words("Bars stand on a floor.", phrases, laws="The bars add up to 8.")
        return replace(words, **self.changes().get("words", {}))


class Twins(Bars):
    """A hidden heat makes both bars about as tall. Neither moves the other."""

    name = "twins"

    def variables(self):
        warmed = {"mechanism": lambda heat, noise: heat + noise, "noise": dl.Uniform(-0.2, 0.2), **SCALE}
        heat = dl.Variable("heat", range=(0.5, 7.5), hidden=True)
        return [heat, *(dl.Variable(name, ["low", "high"], **warmed) for name in (PUSH, REACH))]

    def measure(self, state):
        return {name: state[name] for name in (PUSH, REACH)}


def scaffold(folder, *edits, file="toss.py"):
    """Write the scaffold, with each (old, new) edit made."""
    path = dl.new_scene("toss", folder / file)
    text = path.read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)
    return path


def line_of(path, text):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)
