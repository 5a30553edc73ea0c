"""Solving `gates` from its text, and guessing at it by following only a part of the chain."""

import re
from collections import Counter
from itertools import product
from typing import NamedTuple

STEPS = (1, 2, 3, 4, 8, 16, 32, 64, 256, 1024)
ON_COUNTS = {"AND": {2}, "OR": {1, 2}, "XOR": {1}, "NOT": {0}}
"""How many of the lamps that a gate reads must be on for its own to be on."""


class Question(NamedTuple):
    gates: dict
    """By lamp number: its kind of gate, and the lamps that the gate reads."""
    drawn: dict
    held: dict
    asked: list

    @property
    def columns(self):
        """The lamps, by their distance from those with no gate."""
        depths = {}
        for lamp in sorted(self.drawn):
            depths[lamp] = 1 + depths[self.gates[lamp][1][0]] if lamp in self.gates else 0
        return [[lamp for lamp in depths if depths[lamp] == k] for k in range(max(depths.values()) + 1)]

    def outcome(self, given):
        """The asked lamps' labels, with these lamps set."""
        known = dict(given)
        for lamp, drawn in sorted(self.drawn.items()):  # a gate reads only lamps with lower numbers
            if lamp not in known and lamp in self.gates:
                kind, sources = self.gates[lamp]
                known[lamp] = sum(known[source] for source in sources) in ON_COUNTS[kind]
            known.setdefault(lamp, drawn)
        return tuple("on" if known[lamp] else "off" for lamp in self.asked)


def from_text(prompt):
    gates, drawn = {}, {}
    for lamp, kind, sources, label in re.findall(r"lamp (\d+) = (?:no gate|(\w+)\((.*)\)): (on|off)", prompt):
        drawn[int(lamp)] = label == "on"
        if kind:
            gates[int(lamp)] = kind, [int(number) for number in re.findall(r"\d+", sources)]
    held = re.search(r"lamp (\d+) had been held (on|off)", prompt)
    asked = [int(number) for number in re.findall(r"the lamp on chip (\d+)", prompt)]
    return Question(gates, drawn, {int(held[1]): held[2] == "on"}, asked)


def solve(prompt):
    question = from_text(prompt)
    return question.outcome(question.held)


def everything_flips(prompt):
    question = from_text(prompt)
    return ["off" if question.drawn[lamp] else "on" for lamp in question.asked]


def working_back(share):
    """Try every state of the column this share of the way back, and guess the commonest new outcome.

    It stops one gate short of the held lamp at the latest.
    """

    def guess(prompt):
        question = from_text(prompt)
        columns = question.columns[1:]
        column = columns[-1 - round(share * (len(columns) - 1))]
        states = (zip(column, state, strict=True) for state in product((False, True), repeat=len(column)))
        outcomes = Counter(map(question.outcome, states))
        del outcomes[question.outcome({})]
        return outcomes.most_common(1)[0][0]

    return guess


def any_other_lamp(prompt):
    """Follow the whole circuit, but from the wrong lamp."""
    question = from_text(prompt)
    other = next(lamp for lamp in question.columns[0] if lamp not in question.held)
    return question.outcome({other: not question.drawn[other]})


def stopping_halfway(prompt):
    """Follow half of the chain, and guess that the same rows of lamps differ at its end."""
    question = from_text(prompt)
    columns = question.columns
    middle = columns[(len(columns) - 1) // 2]
    reached = question._replace(asked=middle).outcome(question.held)
    differs = [(label == "on") != question.drawn[lamp] for lamp, label in zip(middle, reached, strict=True)]
    rows = zip(question.asked, differs, strict=False)
    return ["on" if question.drawn[lamp] != differ else "off" for lamp, differ in rows]


SHORTCUTS = {
    "everything flips": everything_flips,
    "back a quarter": working_back(0.25),
    "back all but one gate": working_back(1),
    "from another lamp": any_other_lamp,
    "stopping halfway": stopping_halfway,
}
