"""A scene for text-to-image prompts, whose variables are what any faithful drawing would show."""

import functools
import inspect
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar

from ..kit import SCM, Choice, Law, Sample, Scene, State, Variable, Words, World

PAINTS = {
    "red": "#e02b35",
    "blue": "#1d6fe0",
    "green": "#1fa84f",
    "yellow": "#ffcc00",
    "purple": "#8438d6",
    "pink": "#ff6fb5",
    "turquoise": "#14c4c0",
}
Given = SimpleNamespace
"""A state's causes and looks as words, and its constants as numbers, each under its name."""


class LawScene(Scene):
    """A law alters constants of physics, which both the causal model and the simulator then work from.

    So an altered outcome is never drawn as set: it is simulated, measured, and checked against the model.
    """

    template: ClassVar[str]
    """The set-up, with a field for each cause and look. It names everything that a phrase speaks of."""
    looks: ClassVar[Mapping[str, Sequence[str]]]
    """Choices that vary the prompt and decide nothing."""
    constants: ClassVar[Mapping[str, float]]
    """Their ordinary values. They are the model's hidden variables."""
    phrases: ClassVar[Mapping[str, Mapping[str, str]]]
    """By visible variable and label, the clause that describes it."""
    effects: ClassVar[Mapping[str, Callable[..., str]]]
    """For each visible variable that is no cause, its label as a function of causes and constants."""

    def __init__(self, parameters: Mapping[str, Any] | None = None) -> None:
        super().__init__(parameters)
        self.appearance = {name: Choice(*[1] * len(options)) for name, options in self.looks.items()}

    @abstractmethod
    def simulate(self, world: World, given: Given) -> Mapping[str, str]:
        """Stage the state, and return the label that the simulator finds for each effect."""

    def law(
        self, name: str, statement: str, *shows: str, when: Mapping[str, str] = {}, **constants: float
    ) -> Law:
        """A law that gives `constants` other values. It is used only where the causes are as in `when`.

        Unless some are named, it `shows` in every effect that depends on those constants.
        """

        def applies(values: Mapping[str, float]) -> bool:
            return all(self._decode(cause, values[cause]) == label for cause, label in when.items())

        reached = [each for each in self.effects if constants.keys() & self._parents(each)]
        mechanisms = {constant: _always(value) for constant, value in constants.items()}
        return Law(name, statement, mechanisms, shows=shows or reached, applies=applies, scene=self)

    def model(self) -> SCM:
        # A constant's label is stored with a group but never used, so its boundary lies out of the way.
        scale: dict[str, Any] = {"labels": ("low", "high"), "range": (-100, 100), "boundaries": (-90,)}
        hidden = [
            Variable(name, mechanism=_always(value), hidden=True, **scale)
            for name, value in self.constants.items()
        ]
        visible = [
            Variable(name, list(labels), kind="categorical", mechanism=self._mechanism(name))
            for name, labels in self.phrases.items()
        ]
        return SCM([*hidden, *visible])

    def words(self) -> Words:
        return Words("", {name: name for name in self.phrases}, phrases=self.phrases)

    def set_up(self, sample: Sample) -> str:
        return self.template.format_map(vars(self._given(sample.values, sample.noise)))

    def build(self, world: World) -> None:
        """Even the ground varies with the prompt, so `simulate` adds everything."""

    def stage(self, world: World, state: State) -> dict[str, float]:
        found = self.simulate(world, self._given(state.values, state.noise))
        return {name: list(self.phrases[name]).index(label) for name, label in found.items()}

    def _parents(self, effect: str) -> list[str]:
        return list(inspect.signature(self.effects[effect]).parameters)

    def _mechanism(self, name: str) -> Callable[..., float] | None:
        if name not in self.effects:
            return None
        effect, labels, parents = self.effects[name], list(self.phrases[name]), self._parents(name)

        @functools.wraps(effect)  # the model reads the parents from the signature
        def mechanism(*values: float) -> float:
            return labels.index(effect(*map(self._decode, parents, values)))

        return mechanism

    def _decode(self, name: str, value: float) -> str | float:
        return value if name in self.constants else list(self.phrases[name])[int(value)]

    def _given(self, values: Mapping[str, float], noise: Mapping[str, float]) -> Given:
        roots = {
            name: self._decode(name, value) for name, value in values.items() if name not in self.effects
        }
        return Given(**roots, **{name: options[int(noise[name])] for name, options in self.looks.items()})


def _always(value: float) -> Callable[[], float]:
    return lambda: value
