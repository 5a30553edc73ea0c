"""Conditions on a row's states, as `where` takes them and a file stores them."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...core.errors import InputError, unknown
from ...scm import VariableSpec
from ...scm.variable import identifier

_CONDITION = re.compile(r"\s*(after\s*:)?(.+?)(!=|<=|>=|==?|<|>)(.+)", re.IGNORECASE)
_QUOTES = " \u00a0\"'“”‘’"
_COMPARISONS = {">=": "{}..", "<": "{}..", "<=": "..{}", ">": "..{}"}
"""The range that each comparison accepts or, if it is among the negations, refuses."""
_NEGATIONS = ("!=", "<", ">")

Span = tuple[float, float]


@dataclass(frozen=True)
class Condition:
    """That a variable's value lies in one of some spans, or in none of them."""

    text: str
    """As it is stored, with the variable's name as the scene spells it."""
    side: str
    name: str
    spans: tuple[Span, ...]
    negated: bool

    def holds(self, values: Mapping[str, float]) -> bool:
        """A state that lacks the variable meets no condition on it."""
        value = values.get(self.name, math.nan)
        return not math.isnan(value) and any(low <= value <= high for low, high in self.spans) != self.negated


def find_variable(name: str, variables: Iterable[VariableSpec]) -> VariableSpec:
    """The variable of this name, whatever its case, and with or without underscores for its spaces."""
    known = {identifier(variable.name): variable for variable in variables}
    if (spelling := identifier(name.strip(_QUOTES))) not in known:
        raise unknown("variable", name.strip(), (variable.name for variable in known.values()))
    return known[spelling]


def parse_condition(text: str, variables: Iterable[VariableSpec]) -> Condition:
    if not (match := _CONDITION.fullmatch(text)):
        raise InputError(
            f"`where` takes NAME=LABEL, NAME!=LABEL, NAME=LOW..HIGH or NAME<VALUE, not {text!r}."
        )
    side, variable = "after" if match[1] else "before", find_variable(match[2], variables)
    operator, wanted = match[3].replace("==", "="), match[4].strip(_QUOTES)
    if operator in _COMPARISONS:
        terms = [_COMPARISONS[operator].format(wanted)]
    else:
        terms = [wanted] if wanted in variable.labels else wanted.split(",")
    return Condition(
        f"{'after:' if side == 'after' else ''}{variable.name}{operator}{wanted}",
        side,
        variable.name,
        tuple(_range(variable, term) for term in terms),
        operator in _NEGATIONS,
    )


def _range(variable: VariableSpec, text: str) -> Span:
    """The values of LOW..HIGH, where either end may be left out, or of a single label or number."""
    low, dots, high = map(str.strip, text.partition(".."))
    if not dots:
        return _span(variable, low)
    return _span(variable, low)[0] if low else -math.inf, _span(variable, high)[1] if high else math.inf


def _span(variable: VariableSpec, text: str) -> Span:
    """The least and the greatest value that a label or a number stands for."""
    labels, text = [label.casefold() for label in variable.labels], text.strip(_QUOTES)
    if text.casefold() in labels:
        place, cuts = labels.index(text.casefold()), (-math.inf, *variable.boundaries, math.inf)
        return cuts[place], math.nextafter(cuts[place + 1], -math.inf)
    number = text.replace("\u2212", "-")
    if variable.kind == "continuous" and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", number):
        return float(number), float(number)
    raise unknown(f"label of {variable.name!r}:", text, variable.labels)
