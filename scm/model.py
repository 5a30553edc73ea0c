"""The structural causal model."""

import graphlib
import inspect
import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from ..core.errors import InputError, unknown
from .graph import Edge, descendants
from .noise import stream
from .variable import Mechanism, Variable, identifier

Values = dict[str, float]


@dataclass(frozen=True)
class Sample:
    """A state of the world, and the exogenous noise that made it."""

    values: Values
    noise: Values


class _Step(NamedTuple):
    name: str
    mechanism: Mechanism | None
    parents: tuple[str, ...]
    noise_position: int | None
    """Where the noise goes among the positional arguments; -1 passes it by keyword."""

    def evaluate(self, values: Mapping[str, float], noise: Mapping[str, float]) -> float:
        if self.mechanism is None:
            return noise[self.name]
        arguments = [values[parent] for parent in self.parents]
        if self.noise_position == -1:
            return float(self.mechanism(*arguments, noise=noise[self.name]))
        if self.noise_position is not None:
            arguments.insert(self.noise_position, noise[self.name])
        return float(self.mechanism(*arguments))


class SCM:
    """A structural causal model. It never changes: `do` and `altered` return another.

    Args:
        variables: The variables with their mechanisms, in any order.

    Raises:
        InputError: If two variables share a name, a parent is unknown, or the graph has a cycle.
    """

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.variables = tuple(variables)
        self.names = tuple(variable.name for variable in self.variables)
        self._by_name = dict(zip(self.names, self.variables, strict=True))
        spellings = [identifier(name) for name in self.names]
        if not spellings:
            raise InputError("A causal model needs at least one variable.")
        uses = Counter(spellings)
        for name, spelling in zip(self.names, spellings, strict=True):
            if uses[spelling] > 1 or spelling == "noise":
                raise InputError(f"The variable name {name!r} is taken. Give each variable its own name.")
        self._spelled = dict(zip(spellings, self.names, strict=True))
        steps = {variable.name: self._step(variable) for variable in self.variables}
        try:
            order = graphlib.TopologicalSorter({name: step.parents for name, step in steps.items()})
            self._steps = {name: steps[name] for name in order.static_order()}
        except graphlib.CycleError as error:
            raise InputError(f"The causal graph has a cycle: {' -> '.join(error.args[1])}.") from None
        self.order = tuple(self._steps)
        """The names, with each cause before its effects."""
        self.edges: tuple[Edge, ...] = tuple(
            (parent, name) for name in self.names for parent in steps[name].parents
        )
        self._descendants: dict[str, frozenset[str]] = {}

    def _step(self, variable: Variable) -> _Step:
        parents = []
        for parent in variable.parent_names:
            if identifier(parent) not in self._spelled:
                raise unknown(f"parent of {variable.name!r}:", parent, self._spelled)
            parents.append(self._spelled[identifier(parent)])
        if variable.hidden and parents:
            raise InputError(f"Variable {variable.name!r} has parents. Only a root can be hidden.")
        position = None
        if variable.mechanism is not None and variable.takes_noise:
            signature = inspect.signature(variable.mechanism).parameters
            position = list(signature).index("noise")
            if position >= len(parents) or signature["noise"].kind is inspect.Parameter.KEYWORD_ONLY:
                position = -1
        return _Step(variable.name, variable.mechanism, tuple(parents), position)

    def __getitem__(self, name: str) -> Variable:
        if name not in self._by_name:
            raise unknown("variable", name, self.names)
        return self._by_name[name]

    def __iter__(self) -> Iterator[Variable]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)

    def __repr__(self) -> str:
        return f"SCM({', '.join(self.names)})"

    def parents(self, name: str) -> tuple[str, ...]:
        """The direct causes of `name`, in the order that its mechanism takes them."""
        return self._steps[self[name].name].parents

    def descendants(self, name: str) -> frozenset[str]:
        """Every variable that `name` causes, directly or not."""
        if name not in self._descendants:
            self._descendants[name] = descendants(self.edges, self[name].name)
        return self._descendants[name]

    def labels(self, values: Mapping[str, float]) -> dict[str, str]:
        """Each variable's label for these `values`, which are by name."""
        return {variable.name: variable.label(values[variable.name]) for variable in self.variables}

    def draw_noise(self, rng: random.Random) -> Values:
        """One value for each variable that has noise, under the variable's name."""
        return {v.name: v.noise.quantile(rng.random()) for v in self.variables if v.noise is not None}

    def evaluate(self, name: str, values: Mapping[str, float], noise: float) -> float:
        """One variable's value, from its parents' among `values` and from its own noise."""
        return self._steps[name].evaluate(values, {name: noise})

    def solve(self, noise: Mapping[str, float]) -> Sample:
        """The state that this noise leads to."""
        values = dict.fromkeys(self.names, math.nan)
        for name, step in self._steps.items():
            values[name] = step.evaluate(values, noise)
        return Sample(values, dict(noise))

    def sample(self, seed: int | random.Random = 0) -> Sample:
        """A random state. `seed` is a number, or a generator to draw the noise from."""
        return self.solve(self.draw_noise(seed if isinstance(seed, random.Random) else stream("scm", seed)))

    def counterfactual(
        self,
        factual: Sample,
        interventions: Mapping[str, float],
        *,
        shifts: Mapping[str, float] = {},
        noise: Mapping[str, float] = {},
    ) -> Sample:
        """What `factual` would have been under some interventions, with all other noise the same.

        With hard interventions alone this equals `self.do(interventions).solve(factual.noise)`, but only
        descendants are computed again. Soft ones leave a variable depending on its parents.

        Args:
            factual: The state as it was.
            interventions: Hard: the value that each of these variables is held at, by name.
            shifts: Soft: what is added to the result of each one's mechanism. A continuous value stops at
                the ends of its range. Any other goes round from its last label to its first.
            noise: Soft: each one's new noise.
        """
        values, noise_after = dict(factual.values), {**factual.noise, **noise}
        targets = {*interventions, *shifts, *noise}
        affected = targets.union(*map(self.descendants, targets))
        for name, step in self._steps.items():
            if name in interventions:
                values[name] = float(interventions[name])
            elif name in affected:
                values[name] = step.evaluate(values, noise_after)
                if name in shifts:
                    values[name] = _shifted(self[name], values[name], shifts[name])
        return Sample(values, noise_after)

    def do(self, interventions: Mapping[str, float]) -> "SCM":
        """The model in which these variables are cut from their parents and held at these values."""
        return self.altered({name: _constant(float(value)) for name, value in interventions.items()})

    def altered(self, mechanisms: Mapping[str, Mechanism]) -> "SCM":
        """The model with new `mechanisms`, given by variable name. Every variable keeps its noise."""
        swapped = {name: replace(self[name], mechanism=new, parents=None) for name, new in mechanisms.items()}
        return SCM(swapped.get(variable.name, variable) for variable in self.variables)

    def fitted(self, samples: int = 2000) -> "SCM":
        """The model with missing ranges and boundaries set to quantiles of so many seeded `samples`."""
        if all(variable.complete for variable in self.variables):
            return self
        rng = stream("fit")
        states = [self.sample(rng).values for _ in range(samples)]
        return SCM(v if v.complete else _fit(v, sorted(s[v.name] for s in states)) for v in self.variables)


def _shifted(variable: Variable, value: float, shift: float) -> float:
    if variable.kind != "continuous":
        return (value + shift) % len(variable.labels)
    low, high = variable.range or (-math.inf, math.inf)
    return min(max(value + shift, low), high)


def _constant(value: float) -> Mechanism:
    return lambda: value


def _fit(variable: Variable, values: list[float]) -> Variable:
    if not all(map(math.isfinite, values)) or values[0] == values[-1]:
        raise InputError(
            f"Variable {variable.name!r}: its scale cannot be fitted, because its values are "
            "all the same or not all finite. Check its mechanism."
        )
    scale, count = 10**variable.decimals, len(variable.labels)
    extent = (math.floor(values[0] * scale) / scale, math.ceil(values[-1] * scale) / scale)
    cuts = [round(values[len(values) * cut // count], variable.decimals) for cut in range(1, count)]
    return replace(variable, range=variable.range or extent, boundaries=variable.boundaries or cuts)


def provisional(model: SCM) -> SCM:
    """The model with made-up ranges and boundaries where it lacks them, so that `build` can lay out marks.

    Fitting a simulated mechanism builds the world. Nothing of that world is ever drawn.
    """
    return SCM(variable if variable.complete else _with_made_up_scale(variable) for variable in model)


def scaled_like(model: SCM, fitted: SCM) -> SCM:
    """The model with the ranges and boundaries that were fitted to another copy of it."""
    return SCM(
        v if v.complete else replace(v, range=fitted[v.name].range, boundaries=fitted[v.name].boundaries)
        for v in model
    )


def _with_made_up_scale(variable: Variable) -> Variable:
    cuts, count = variable.boundaries, len(variable.labels)
    if cuts:
        pad = min((high - low for low, high in pairwise(cuts)), default=1.0)
        return replace(variable, range=(cuts[0] - pad, cuts[-1] + pad), margin=math.nan)
    low, high = variable.range or (0, count or 1)
    even = [low + (high - low) * k / count for k in range(1, count)]
    return replace(variable, range=(low, high), boundaries=even, margin=math.nan)
