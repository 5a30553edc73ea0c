"""Exact inference about a hidden graph, from trials in which every variable's label is seen.

A hypothesis gives each variable a rule: its label for every state of all the variables. A state is the
outcome of a trial just when it has the held labels and obeys the rule of each free variable. So one bit mask
for each hypothesis and state, of the variables whose rules it obeys, settles every possible trial.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import permutations, product
from math import prod

import numpy as np

from ....datasets.store.layout import Array
from ....scm import SCM, VariableSpec, stream
from ....scm.graph import Edge
from ....simulators.scene import EpisodeScene
from .trials import Setting, Trial, value_of

MOST_VARIABLES, MOST_STATES, MOST_HYPOTHESES = 6, 256, 250_000
TOO_LARGE = f"has more than {MOST_VARIABLES} variables or {MOST_STATES} combinations of labels"
DRAWS = 4000  # models that stand for a scene that does not list its own
FREE = -1

Weighted = tuple[SCM, Mapping[str, float], float]
"""A model, the noise of its trials, and its weight."""


class Prior:
    """Every hypothesis about some variables, which it knows by their places and not by their names."""

    def __init__(self, variables: Sequence[VariableSpec], models: Iterable[Weighted]) -> None:
        self.shape = tuple(len(variable.labels) for variable in variables)
        count = len(variables)
        self.states = np.indices(self.shape).reshape(count, -1).T
        rules = _Rules(variables)
        chosen, self.weights = rules.hypotheses(models)
        tables = np.array(rules.tables).reshape(-1, len(self.states))
        causes = np.array([_causes(table) for table in rules.tables], np.int64)
        self.obeyed = np.zeros((len(chosen), len(self.states)), np.uint8)
        self.graphs = np.zeros(len(chosen), np.int64)
        """Bit `effect * count + cause` is set for each edge."""
        for place in range(count):
            self.obeyed |= ((tables == self.states[:, place]).astype(np.uint8) << place)[chosen[:, place]]
            self.graphs |= causes[chosen[:, place]] << place * count

        masks = np.arange(2**count)
        self.includes = (masks[:, None] & masks == masks).astype(float)
        """By two masks, whether the first has every bit of the second."""
        free = masks[:, None] >> np.arange(count) & 1
        held = np.where(free, FREE, self.states[:, None]).reshape(-1, count)
        self.settings, self.setting_of = np.unique(held, axis=0, return_inverse=True)
        """Every setting, and the one that each state and mask of free variables stands for."""
        self.legal = (self.settings[:, [not variable.target for variable in variables]] == FREE).all(axis=1)
        self.information = lru_cache(maxsize=4096)(self._information)

    def fitting(self, seen: Sequence[tuple[int, int]]) -> Array:
        """The hypotheses that fit each (state, mask of free variables), or else those that come nearest."""
        kept = np.arange(len(self.weights))
        for state, free in seen:
            broken = np.array([(free & ~mask).bit_count() for mask in range(len(self.includes))])
            misfit = broken[self.obeyed[kept, state]]
            kept = kept[misfit == misfit.min()]
        return kept

    def chances(self, kept: Array) -> Array:
        """By state and mask of free variables, the chance that holding the others so gives that state."""
        weights, masks = self.weights[kept] / self.weights[kept].sum(), len(self.includes)
        by_mask = np.array([np.bincount(column, weights, masks) for column in self.obeyed[kept].T])
        return np.asarray(by_mask @ self.includes)

    def _information(self, seen: tuple[tuple[int, int], ...]) -> Array:
        """The entropy of each setting's outcome, in bits, which is what that trial is expected to reveal."""
        chances = self.chances(self.fitting(seen)).ravel()
        bits = np.bincount(self.setting_of.ravel(), -chances * np.log2(np.maximum(chances, 1e-300)))
        return np.where(self.legal, bits.round(9), 0)  # rounded, so that every processor breaks ties alike


class Posterior:
    """What follows from some trials. It is given no graph and no picture."""

    def __init__(self, prior: Prior, variables: Sequence[VariableSpec], trials: Sequence[Trial]) -> None:
        self._prior, self._variables = prior, _in_places(variables)
        self._seen = tuple((self._state(labels), self._free(held)) for held, labels in trials if labels)
        self._tried = [held for held, _ in trials]

    def _state(self, labels: Mapping[str, str]) -> int:
        places = [variable.labels.index(labels[variable.name]) for variable in self._variables]
        return int(np.ravel_multi_index(places, self._prior.shape))

    def _free(self, held: Setting) -> int:
        return sum(1 << place for place, variable in enumerate(self._variables) if variable.name not in held)

    def _named(self, labels: Iterable[int]) -> dict[str, str]:
        pairs = zip(self._variables, labels, strict=True)
        return {variable.name: variable.labels[label] for variable, label in pairs if label != FREE}

    @cached_property
    def _kept(self) -> Array:
        return self._prior.fitting(self._seen)

    def informative(self) -> Iterator[Setting]:
        """The untried settings whose outcome is still in doubt, the most informative first."""
        bits = self._prior.information(self._seen)
        order = np.argsort(-bits, kind="stable")[: np.count_nonzero(bits)]
        settings = (self._named(self._prior.settings[place].tolist()) for place in order)
        return (setting for setting in settings if setting not in self._tried)

    def graph(self) -> list[Edge]:
        """The likeliest graph."""
        graphs, which = np.unique(self._prior.graphs[self._kept], return_inverse=True)
        best = int(graphs[np.bincount(which, self._prior.weights[self._kept]).round(12).argmax()])
        pairs = product([variable.name for variable in self._variables], repeat=2)
        return [(cause, effect) for bit, (effect, cause) in enumerate(pairs) if best >> bit & 1]

    def outcome(self, held: Setting) -> dict[str, str]:
        """The likeliest labels under a setting."""
        chances = self._prior.chances(self._kept)[:, self._free(held)].round(12)
        states = (self._named(self._prior.states[at].tolist()) for at in np.argsort(-chances, kind="stable"))
        return next(labels for labels in states if held.items() <= labels.items())


class _Rules:
    """Numbers the rules that models have, and those that renaming their variables gives."""

    def __init__(self, variables: Sequence[VariableSpec]) -> None:
        roles = [_role(variable) for variable in variables]
        self._shape = tuple(len(variable.labels) for variable in variables)
        orders = permutations(range(len(roles)))
        self._renamings = np.array([order for order in orders if [roles[k] for k in order] == roles])
        self.tables: list[Array] = []
        self._numbers: dict[bytes, int] = {}
        self._by_mechanism: dict[object, int] = {}
        self._renamed = cache(self._rename)

    def hypotheses(self, models: Iterable[Weighted]) -> tuple[Array, Array]:
        """The rule of each variable under each hypothesis, and the weights, which renamings share."""
        family_of: dict[tuple[int, ...], int] = {}
        families: list[Array] = []
        weights: list[float] = []
        for model, noise, weight in models:
            rules = self._of(model, noise)
            if rules not in family_of:
                if len(family_of) >= MOST_HYPOTHESES:
                    continue
                renamed = np.stack([self._renamed(rule) for rule in rules], axis=1)
                families.append(np.unique(np.take_along_axis(renamed, self._renamings, axis=1), axis=0))
                family_of |= dict.fromkeys(map(tuple, families[-1].tolist()), len(weights))
                weights.append(0.0)
            weights[family_of[rules]] += weight
        sizes = [len(family) for family in families]
        return np.concatenate(families), np.repeat(np.divide(weights, sizes) / sum(weights), sizes)

    def _of(self, model: SCM, noise: Mapping[str, float]) -> tuple[int, ...]:
        names, sample = [variable.name for variable in _in_places(model.variables)], model.solve(noise)
        rules = []
        for name in names:
            parents = model.parents(name)
            inputs = (names.index(each) if each in names else (sample.values[each],) for each in parents)
            key = (name, model[name].mechanism, noise.get(name), *inputs)
            if key not in self._by_mechanism:
                causes = [model[each] for each in names if each in parents]
                table = np.zeros([len(model[each].labels) if each in parents else 1 for each in names], "u1")
                for place, labels in enumerate(product(*(cause.labels for cause in causes))):
                    held = {c.name: value_of(c, label) for c, label in zip(causes, labels, strict=True)}
                    table.flat[place] = model[name].label_index(
                        model.counterfactual(sample, held).values[name]
                    )
                self._by_mechanism[key] = self._number(np.broadcast_to(table, self._shape))
            rules.append(self._by_mechanism[key])
        return tuple(rules)

    def _number(self, table: Array) -> int:
        number = self._numbers.setdefault(table.tobytes(), len(self.tables))
        if number == len(self.tables):
            self.tables.append(table)
        return number

    def _rename(self, rule: int) -> Array:
        return np.array([self._number(self.tables[rule].transpose(order)) for order in self._renamings])


def _causes(table: Array) -> int:
    """The mask of the variables that a rule depends on."""
    return sum(1 << axis for axis in range(table.ndim) if np.diff(table, axis=axis).any())


def _role(variable: VariableSpec) -> tuple[tuple[str, ...], bool]:
    """Variables with the same role can take each other's place in a hypothesis."""
    return tuple(variable.labels), variable.target


def _in_places(variables: Iterable[VariableSpec]) -> list[VariableSpec]:
    visible = (variable for variable in variables if variable.askable)
    return sorted(visible, key=lambda variable: (_role(variable), variable.name))


def _roles(variables: Iterable[VariableSpec]) -> tuple[object, ...]:
    return tuple(map(_role, _in_places(variables)))


class Hypotheses:
    """What a scene's episodes can be, before any trial."""

    def __init__(self, scene: EpisodeScene) -> None:
        self.scene = scene
        self._priors: dict[object, Prior] = {}

    @cached_property
    def can_infer(self) -> bool:
        """Whether the scene's episodes are small enough for `given`."""
        models = [self.scene.scm]
        if not _small(self.scene.scm):  # an episode may have only some of the variables
            models = [model for model, _, _ in self._drawn]
        return all(map(_small, models))

    def given(self, variables: Sequence[VariableSpec], trials: Sequence[Trial]) -> Posterior:
        """What the trials imply for an episode with these variables."""
        roles, placed = _roles(variables), _in_places(variables)
        if roles not in self._priors:
            models = self.scene.all_models([variable.name for variable in placed])
            if models is None:
                unwired = SCM(self.scene.scm[variable.name] for variable in placed)
                models = [each for each in self._drawn if _roles(each[0]) == roles] or [
                    (unwired, unwired.draw_noise(stream()), 1.0)
                ]
            self._priors[roles] = Prior(placed, models)
        return Posterior(self._priors[roles], variables, trials)

    @cached_property
    def _drawn(self) -> list[Weighted]:
        return [(*draw_episode(self.scene, "prior", number), 1.0) for number in range(DRAWS)]


def _small(model: SCM) -> bool:
    labels = [len(variable.labels) for variable in _in_places(model)]
    return len(labels) <= MOST_VARIABLES and prod(labels) <= MOST_STATES


def draw_episode(scene: EpisodeScene, *key: object) -> tuple[SCM, Mapping[str, float]]:
    """A model with the noise of its trials, from a stream that no file's row uses."""
    rng, targets = stream("experiments", *key), [variable.name for variable in scene.scm if variable.target]
    model = scene.draw_model(rng, targets[int(rng.random() * len(targets))])
    return model, scene.trial_noise(model, model.draw_noise(rng))
