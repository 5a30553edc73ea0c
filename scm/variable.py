"""Variables: a scale that is cut into labels, and the mechanism that gives the value."""

import bisect
import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, Literal

from ..core.errors import InputError, unknown
from .noise import Choice, Distribution, Spans, Uniform

Kind = Literal["continuous", "ordered", "categorical"]
Mechanism = Callable[..., float]

# Shares of a variable's range.
TOLERANCE = 0.02
DEFAULT_MARGIN = 0.03
DEFAULT_MIN_CHANGE = 0.2


def identifier(name: str) -> str:
    """How a mechanism spells a variable in its signature: "door width" is `door_width`."""
    return re.sub(r"\W+", "_", name.strip().lower())


@dataclass(frozen=True)
class VariableSpec:
    """What a data file knows about a variable: everything but its mechanism.

    A continuous value takes the label of the span between `boundaries` that it lies in. The value of an
    ordered or categorical variable is the position of its label. A continuous variable may have no labels:
    it is then stored and intervened on, but never asked about.
    """

    name: str
    labels: Sequence[str] = ()
    _: KW_ONLY
    kind: Kind = "continuous"
    range: Sequence[float] = ()
    """The least and greatest value. Left out, it is fitted from samples."""
    boundaries: Sequence[float] = ()
    """Where one label ends and the next begins. Left out, they are fitted from samples."""
    unit: str = ""
    """The unit of the visible marks. A variable without one is read, and asked about, by label alone."""
    decimals: int = 1
    """An intervention on a variable with a unit is rounded to this, so a prompt can state it exactly."""
    margin: float = math.nan
    """No stored value is nearer than this to a boundary. Left out, it is 3% of the range."""
    min_change: float = math.nan
    """The least that an intervention moves the value. Left out, it is 20% of the range."""
    target: bool = True
    """Whether pairs intervene on it."""
    hidden: bool = False
    """A hidden root is stored, but never named in a prompt or intervened on."""

    def __post_init__(self) -> None:
        if isinstance(self.labels, str):
            raise self._invalid(f'give labels as a list such as ["low", "high"], not as {self.labels!r}')
        self._set(labels=tuple(self.labels), target=self.target and not self.hidden)
        count = len(self.labels)
        if not self.name.strip() or not all(
            isinstance(label, str) and label.strip() for label in self.labels
        ):
            raise self._invalid("its name and its labels must be words")
        if count == 1 or len(set(self.labels)) < count or (not count and self.kind != "continuous"):
            raise self._invalid("it needs two or more different labels")
        if self.kind not in ("continuous", "ordered", "categorical"):
            raise unknown("kind of variable", self.kind, ("continuous", "ordered", "categorical"))
        if self.kind != "continuous":
            cuts = [position + 0.5 for position in range(count - 1)]
            self._set(range=(0, count - 1), boundaries=cuts, margin=0.25, min_change=1.0, unit="")
        self._set(range=tuple(map(float, self.range)), boundaries=tuple(map(float, self.boundaries)))
        if self.range and (len(self.range) != 2 or not self.range[0] < self.range[1]):
            raise self._invalid(f"its range {self.range} must be (low, high) with low < high")
        if self.boundaries and not count:
            raise self._invalid("it has boundaries, so it needs labels")
        if self.boundaries and len(self.boundaries) != count - 1:
            raise self._invalid(f"{count} labels need {count - 1} boundaries, not {len(self.boundaries)}")
        if self.complete:
            self._settle_scale()

    def _settle_scale(self) -> None:
        if math.isnan(self.margin):
            self._set(margin=DEFAULT_MARGIN * self.span)
        if math.isnan(self.min_change):
            self._set(min_change=DEFAULT_MIN_CHANGE * self.span)
        if self.kind == "continuous" and self.margin <= self.tolerance:
            raise self._invalid(f"its `margin` must exceed the simulator's tolerance, {self.tolerance:.3g}")
        if not all(low < high for low, high in self.clear_spans):
            low, high = self.range
            raise self._invalid(
                f"its boundaries {self.boundaries} must rise, lie between {low + self.margin:.4g} and "
                f"{high - self.margin:.4g}, and be more than {2 * self.margin:.3g} apart"
            )

    def _set(self, **values: object) -> None:
        for key, value in values.items():
            object.__setattr__(self, key, value)

    def _invalid(self, reason: str) -> InputError:
        return InputError(f"Variable {self.name!r}: {reason}.")

    @property
    def complete(self) -> bool:
        """False while the range or the boundaries wait to be fitted."""
        return bool(self.range and (self.boundaries or not self.labels))

    @property
    def askable(self) -> bool:
        """Whether a question can be about it: it has labels, and is not hidden."""
        return bool(self.labels) and not self.hidden

    @property
    def span(self) -> float:
        return self.range[1] - self.range[0]

    @cached_property
    def tolerance(self) -> float:
        """How far the simulator's measurement may lie from the model's value."""
        return TOLERANCE * self.span

    @property
    def clear_spans(self) -> list[tuple[float, float]]:
        """Each label's (low, high) values, less the margins."""
        lows = [self.range[0], *(boundary + self.margin for boundary in self.boundaries)]
        highs = [*(boundary - self.margin for boundary in self.boundaries), self.range[1]]
        return list(zip(lows, highs, strict=True))

    def label_index(self, value: float) -> int:
        if math.isnan(value):
            raise self._invalid("its value is NaN, which has no label")
        return bisect.bisect_right(self.boundaries, value)

    def label(self, value: float) -> str:
        """Empty if it has no labels."""
        return self.labels[self.label_index(value)] if self.labels else ""

    def amount(self, value: float) -> str:
        """The value and its unit in words. Any more than `decimals` would give an intervention away."""
        number = round(value, self.decimals) + 0.0  # + 0.0 turns -0.0 into 0.0
        return f"{number:.{max(self.decimals, 0)}f} {self.unit}".rstrip()

    def changes_plainly(self, old: float, new: float) -> bool:
        """Whether the value moves by `min_change` or more and, if there are labels, to another one."""
        return abs(new - old) >= self.min_change and (
            not self.labels or self.label_index(new) != self.label_index(old)
        )

    def in_range(self, value: float) -> bool:
        return self.range[0] <= value <= self.range[1]

    def clear_of_boundaries(self, value: float) -> bool:
        for boundary in self.boundaries:  # noqa: SIM110 - sampling calls this most, and `all` is slower
            if abs(value - boundary) < self.margin:
                return False
        return True

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(VariableSpec)}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "VariableSpec":
        names = {field.name for field in fields(VariableSpec)}
        return VariableSpec(**{key: value for key, value in data.items() if key in names})


def allowed_error(variable: VariableSpec) -> float:
    """How far a measurement may lie from the value. A label's position must be met exactly."""
    return variable.tolerance if variable.kind == "continuous" else 0.0


@dataclass(frozen=True, kw_only=True)
class Variable(VariableSpec):
    """A variable with its mechanism: a plain function of named parents and, if it asks for it, `noise`.

    Without a mechanism it is a root whose value is its noise: by default uniform over its range or labels.
    """

    mechanism: Mechanism | None = None
    noise: Distribution | None = None
    parents: Sequence[str] | None = None
    """Names to pass to the mechanism in order. Left out, they are read from its signature."""
    interventions: Distribution | None = None
    """What new values are drawn from. Left out, every label is as likely, and uniform within."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mechanism is None and self.parents:
            raise self._invalid("it has parents, so it needs a mechanism")
        if self.mechanism is None and self.noise is None:
            if not self.range:
                raise self._invalid("give it a mechanism, a noise or a range")
            discrete = self.kind != "continuous"
            self._set(noise=Choice(*[1.0] * len(self.labels)) if discrete else Uniform(*self.range))
        if self.takes_noise and self.noise is None:
            raise self._invalid("its mechanism takes `noise`, so give it one, such as noise=Uniform(0, 1)")

    @property
    def takes_noise(self) -> bool:
        return self.mechanism is None or "noise" in inspect.signature(self.mechanism).parameters

    @property
    def parent_names(self) -> tuple[str, ...]:
        """Its parents as they were written: names, or the identifiers in the mechanism's signature."""
        if self.parents is not None or self.mechanism is None:
            return tuple(self.parents or ())
        return tuple(
            name
            for name, parameter in inspect.signature(self.mechanism).parameters.items()
            if name != "noise"
            and parameter.default is parameter.empty
            and parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        )

    @cached_property
    def new_values(self) -> Distribution:
        """The distribution of an intervention's value."""
        if self.interventions is not None:
            return self.interventions
        return Spans(*self.clear_spans) if self.kind == "continuous" else Choice(*[1.0] * len(self.labels))
