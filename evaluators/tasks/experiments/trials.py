"""Trials on a causal model: holding variables at labels, and the edges that this can reveal."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

from ....datasets.generation.sampling import fault
from ....scm import SCM, Sample, VariableSpec
from ....scm.graph import Edge
from ....simulators.scene import EpisodeScene

Setting = Mapping[str, str]
"""The label at which each of some variables is held."""


class Trial(NamedTuple):
    held: Setting
    labels: Mapping[str, str] | None
    """What every visible variable then showed, or None if the scene refused the setting."""


def value_of(variable: VariableSpec, label: str) -> float:
    """The value at which a variable is held to have a label: its position, or the middle of its span."""
    place = variable.labels.index(label)
    return sum(variable.clear_spans[place]) / 2 if variable.kind == "continuous" else float(place)


def _settings(variables: Sequence[VariableSpec], count: int) -> Iterator[Setting]:
    """Every way to hold exactly `count` of the variables that can be held."""
    for chosen in combinations([variable for variable in variables if variable.target], count):
        for labels in product(*(variable.labels for variable in chosen)):
            yield {variable.name: label for variable, label in zip(chosen, labels, strict=True)}


class System:
    """One episode's model, under the noise that all its trials share."""

    def __init__(self, scene: EpisodeScene, model: SCM, noise: Mapping[str, float]) -> None:
        self.scene, self.model, self._untouched = scene, model, model.solve(noise)
        # By name, since the order in which a scene lists its variables may be their causal order.
        self.variables = sorted((each for each in model if each.askable), key=lambda each: each.name)

    def state(self, held: Setting) -> Sample:
        values = {name: value_of(self.model[name], label) for name, label in held.items()}
        return self.model.counterfactual(self._untouched, values)

    def run(self, held: Setting) -> Trial:
        """The trial of a setting. It is refused if it leads to a state that no row of a file could have."""
        values = self.state(held).values
        if held and fault(self.scene, self.model, values):
            return Trial(held, None)
        return Trial(held, {each.name: each.label(values[each.name]) for each in self.variables})

    def settings(self, most: int) -> list[Setting]:
        """Every way to hold up to `most` variables."""
        return [held for count in range(most + 1) for held in _settings(self.variables, count)]

    @cached_property
    def revealable(self) -> list[Edge]:
        """The edges along which a trial can change a label while the effect's other causes keep theirs."""
        found = set()
        for effect in self.variables:
            causes = [each.name for each in self.variables if each.name in self.model.parents(effect.name)]
            levers = [self.model[name] for name in sorted(self._levers(effect.name))]
            trials = map(self.run, _settings(levers, len(levers)))
            for first, second in combinations([trial.labels for trial in trials if trial.labels], 2):
                changed = [cause for cause in causes if first[cause] != second[cause]]
                if len(changed) == 1 and first[effect.name] != second[effect.name]:
                    found.add((changed[0], effect.name))
        return sorted(found)

    def _levers(self, name: str) -> set[str]:
        """The variables to hold so as to set its causes: those themselves, or else their own levers."""
        own = ({each} if self.model[each].target else self._levers(each) for each in self.model.parents(name))
        return set().union(*own)
