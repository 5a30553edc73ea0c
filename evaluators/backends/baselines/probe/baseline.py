"""The probe: a small vision model reads the state from pixels, and the scene's causal model does the rest."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

from .....datasets.generation.existing import scene_of
from .....datasets.generation.sampling import fault
from .....datasets.store.layout import Array
from .....datasets.store.pairs import PairsFile
from .....scm import SCM, Sample
from .....scm.graph import Edge, descendants, transitive_reduction
from .....simulators.loading import users_errors
from .....simulators.scene import EpisodeScene
from ....tasks.experiments.trials import value_of
from ....tasks.question import Framing, Intervention, Question
from ....tasks.records import Answer
from ....tasks.task import Task
from ...messages import Picture
from ...torch_setup import load_torch
from .training_data import quantities_of, shrunk

TRIED_VALUES = 32  # quantiles of a variable's new values, for an intervention that is stated by label alone
Reader = Callable[[Array], tuple[list[int], list[float]]]
"""From a picture to each quantity's class, and its number from -1 to 1 across its range."""


class Probe:
    """It answers from a question's pictures and stated facts, and declines a question without pictures.

    It knows edges, counterfactuals and intervention targets, and declines questions about anything else.

    `scene` is the path of the scene's file, which the user must give if the data did not come from a
    built-in or installed scene.
    """

    def __init__(self, pairs: PairsFile, framing: Framing, scene: str | None = None) -> None:
        load_torch()
        self.pairs = pairs
        self.scene = scene_of(pairs, scene, "baseline:probe:path/to/scene.py")
        self.quantities = quantities_of(self.scene.scm)
        self._model = lru_cache(maxsize=1)(self._infer_model)  # a row's questions share their pictures

    @cached_property
    def reader(self) -> Reader:
        from .cache import trained_network

        return trained_network(self.scene, self.pairs.config["style"], self.pairs.size).read

    def answer(self, task: Task, question: Question) -> Answer | None:
        asks_target = task.kind.asks_target and task.shows_after
        known = question.edge or (question.intervention and question.asks_counterfactual) or asks_target
        if not (known and isinstance(question.before, Picture)):
            return None
        with users_errors(self.scene):
            model = self._model(question.evidence)
            if question.edge:
                return "yes" if question.edge in model.edges else "no"
            before = self.read(question.before, model, question.factual)
            if question.intervention and not asks_target:
                labels = self._imagine(model, before, question.intervention)
                return {name: labels[name] for name in question.labels}
            assert isinstance(question.after, Picture)
            after = self.read(question.after, model).values
            return min(question.options, key=lambda name: _misfit(model, before, after, name))

    def read(self, picture: Picture, model: SCM, stated: Mapping[str, str] | None = None) -> Sample:
        """The state that a picture shows. Each value is kept within its label, as read or as stated."""
        values, noise = {}, {}
        for quantity, chosen, number in zip(
            self.quantities, *self.reader(shrunk(picture.read())), strict=True
        ):
            name = quantity.variable
            if name not in model.names:
                continue
            variable, (low, high) = model[name], (quantity.low, quantity.high)
            value = low + (high - low) * (number + 1) / 2
            if not quantity.is_noise:
                chosen = variable.labels.index(stated[name]) if stated and name in stated else chosen
                low, high = variable.clear_spans[chosen]
            value = float(chosen) if quantity.discrete else min(max(value, low), high)
            if not quantity.is_noise:
                values[name] = value
            noise[name] = value  # a variable's noise, if it has its own, comes after its value
        return Sample(values, noise)

    def _infer_model(self, evidence: tuple[tuple[str, Picture], ...]) -> SCM:
        """An episode's model. A trial reaches whatever it leaves otherwise than it would with no edges."""
        if not isinstance(self.scene, EpisodeScene):
            return self.scene.scm
        tried = dict(evidence)
        unwired = SCM(variable for variable in self.scene.scm if variable.name in tried)
        reaches: list[Edge] = []
        for cause, picture in evidence:
            seen = unwired.labels(self.read(picture, unwired).values)
            alone = unwired.labels(unwired.solve(self.scene.evidence_noise(unwired, cause)).values)
            for effect in unwired.names:
                # A misread picture must not make a cycle.
                if (
                    effect != cause
                    and seen[effect] != alone[effect]
                    and cause not in descendants(reaches, effect)
                ):
                    reaches.append((cause, effect))
        edges = transitive_reduction(reaches)
        if not edges:
            return unwired
        return SCM(
            replace(each, parents=[name for name in unwired.names if (name, each.name) in edges])
            for each in unwired
        )

    def _imagine(self, model: SCM, before: Sample, change: Intervention) -> dict[str, str]:
        """The counterfactual's labels: by a vote among the values that fit, if only a label is stated."""
        variable = model[change.variable.name]
        name, label = variable.name, change.new_label
        if change.value is not None:
            return model.labels(model.counterfactual(before, {name: change.value}).values)
        quantiles = (variable.new_values.quantile((k + 0.5) / TRIED_VALUES) for k in range(TRIED_VALUES))
        values = Counter(value for value in quantiles if variable.label(value) == label)
        votes: dict[tuple[str, ...], float] = {}
        for value, weight in (values or {value_of(variable, label): 1}).items():
            after = model.counterfactual(before, {name: value}).values
            possible = abs(value - before.values[name]) >= variable.min_change
            possible = possible and fault(self.scene, model, after) is None
            labels = tuple(model.labels(after).values())
            votes[labels] = votes.get(labels, 0) + weight * (1 if possible else 1 / TRIED_VALUES)
        return dict(zip(model.names, max(votes, key=votes.__getitem__), strict=True))


def _misfit(model: SCM, before: Sample, after: Mapping[str, float], target: str) -> float:
    """How badly setting `target` to its new value explains the after state, in shares of ranges."""
    expected = model.counterfactual(before, {target: after[target]}).values
    unchanged = model[target].label(before.values[target]) == model[target].label(after[target])
    return unchanged + sum(abs(expected[v.name] - after[v.name]) / v.span for v in model if not v.hidden)
