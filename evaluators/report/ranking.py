"""Which of several models is best, and whether its lead is more than noise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from ..runs.formatting import PERCENT, write_p
from ..runs.statistics import ALPHA, TIE, Estimate, holm
from .blocks import Bar, Score, Statement, Table, Value, columns, counted

NO_BREAK = "\u00a0"
FEW_ROWS = 10  # on fewer, even a large gain can fail the test
SHOWN = 3  # models on a card
METHOD = (
    "Each gap is measured on what both answered, with a paired 95% interval. Only its p-value has Holm's "
    f"correction for testing every pair. Below {ALPHA} the gap is called more than noise."
)
GAP_COLUMNS = ("gap to the best", "adjusted p", "more than noise")


def is_significant(difference: Estimate) -> bool:
    return difference["p_adjusted"] is not None and difference["p_adjusted"] < ALPHA


def is_ahead(difference: Estimate) -> bool:
    """Whether a difference is above 0 by more than noise."""
    return is_significant(difference) and difference["value"] > 0


def against(baseline: str, gain: Estimate, rows: int) -> Statement:
    """Whether a model that is ahead of the baseline by `gain`, on so many rows, beats it."""
    if is_ahead(gain):
        return Statement(f"Beats {baseline}", "good")
    if gain["value"] > TIE and (rows < FEW_ROWS or gain["ci"][0] > 0):
        return Statement(f"Ahead of {baseline}, but on too few rows to rule out luck")
    if gain["value"] > TIE:
        return Statement(f"Within noise of {baseline}")
    return Statement(f"Does not beat {baseline}", "bad")


def with_p(words: str, difference: Estimate) -> str:
    if difference["p_adjusted"] is None:
        return f"{words} (too few rows to test)."
    p = write_p(difference["p_adjusted"])
    relation = f"p < {p[1:]}" if p.startswith("<") else f"p = {p}"
    return f"{words} ({relation.replace(' ', NO_BREAK)})."


@dataclass(frozen=True)
class Ranking:
    scores: Mapping[str, Score]
    """By name, the best first."""
    leads: Mapping[str, Estimate]
    """For each of the others, how far the best is ahead of it."""

    @staticmethod
    def of(
        scores: Mapping[str, Score], gain: Callable[[str, str], Estimate], *, lower_is_better: bool = False
    ) -> "Ranking":
        """`gain(first, second)` is how much better the second does on the rows that both have.

        Models are ranked by how many others they beat on shared rows. Where all have the same rows, that is
        the order of their scores. Where they do not, an easier share of the rows earns nothing.
        """
        gains = {(first, second): gain(first, second) for first, second in combinations(scores, 2)}
        holm(gains.values())
        gains |= {(second, first): _negated(found) for (first, second), found in gains.items()}

        def merit(name: str) -> tuple[int, float]:
            wins = sum((gains[other, name]["value"] or 0) > TIE for other in scores if other != name)
            return wins, (scores[name].value or 0) * (-1 if lower_is_better else 1)

        best, *others = sorted(scores, key=merit, reverse=True)
        return Ranking({name: scores[name] for name in (best, *others)}, {x: gains[x, best] for x in others})

    @property
    def best(self) -> str:
        return next(iter(self.scores))

    @property
    def bars(self) -> list[Bar]:
        return [Bar(name, score) for name, score in self.scores.items()][:SHOWN]

    def label(self, noun: str) -> str:
        """What to call the first of them, where they are each a `noun`."""
        if not self.leads:
            return f"only {noun}"
        return f"best {noun}" if all(map(is_ahead, self.leads.values())) else "highest score, no clear winner"

    def statements(self) -> list[Statement]:
        """Whether the lead is more than noise. A model that stands alone has no lead to speak of."""
        if not self.leads:
            return []
        close = [name for name, lead in self.leads.items() if not is_ahead(lead)]
        rival = (close or list(self.leads))[0]
        lead, scale = self.leads[rival], self.scores[rival].scale
        if lead["value"] is None:
            return [Statement(f"Shares no scored row with {rival}.")]
        gap = scale.write(lead["value"]) + " points" * (scale == PERCENT)
        if not close:
            return [Statement(with_p(f"Its lead of {gap} is more than noise", lead), "good")]
        more = f" So could its lead over {counted(len(close) - 1, 'other')}." * (len(close) > 1)
        if abs(lead["value"]) < TIE:
            return [Statement(f"Tied with {rival}.")]
        return [Statement(with_p(f"Its lead of {gap} over {rival} could be noise", lead) + more)]

    def table(
        self,
        name: str,
        about: str,
        header: Sequence[str],
        more: Mapping[str, Sequence[Value]],
        caption: str = "",
    ) -> Table:
        """`header` names the entrants, their score, and then the cells that each has in `more`."""
        gaps = GAP_COLUMNS if self.leads else ()
        rows = [[each, score, *self._gap(each), *more[each]] for each, score in self.scores.items()]
        caption = f"{METHOD} {caption}" if self.leads else caption
        headings = columns(*header[:2], *gaps, *header[2:])
        return Table(name, f"Ranking: {about}", headings, rows, caption, stacked=True)

    def _gap(self, name: str) -> list[Value]:
        if name == self.best:
            return [None] * len(GAP_COLUMNS) if self.leads else []
        lead = self.leads[name]
        gap = Score.of(lead, self.scores[name].scale, minor=True)
        return [gap, write_p(lead["p_adjusted"]), "yes" if is_ahead(lead) else "no"]


def _negated(difference: Estimate) -> Estimate:
    value, ci = difference["value"], difference["ci"]
    return difference | {"value": value and -value, "ci": ci and [-ci[1], -ci[0]]}
