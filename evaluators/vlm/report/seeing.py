"""Where a model's errors come from: its perception, its answers by picture and its answers by text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from ...report.blocks import (
    Bar,
    Block,
    Finding,
    Score,
    Section,
    Statement,
    Table,
    Value,
    When,
    columns,
    counted,
    grouped,
)
from ...report.cards import SHRUNK, describe, many_unread
from ...report.scores import by_shots, comparable, shown, stem, titled
from ...report.tables import score_of
from ...report.verdicts import verdicts, with_p
from ...runs.formatting import PERCENT, write_p
from ...runs.ranking import pool, rank
from ...runs.results import Result
from ...runs.statistics import Integers, holm, is_significant, paired_difference
from ..results import AS_TEXT, VlmResult
from .observed import Observations

ANCHOR, TITLE = "seeing", "Seeing or reasoning?"
SEEN, PICTURE, TEXT = WAYS = ("reads the picture", "answers by picture", "answers by text")
CARDS = 2  # on the first screen
INTRO = (
    "The same rows are asked in three ways: only to read the facts from the picture, to answer from the "
    "picture, and to answer with the state given as text. Errors that text removes come from seeing. Those "
    "that stay come from reasoning."
)
CAPTION = (
    "In %, on the rows that have every way of asking, with 95% intervals. Seeing or reasoning is named if it "
    "outweighs the other by more than noise. Both are named if errors stay with text and most pictures are "
    "misread too. The p-value is corrected for the tests in its line."
)
Ways = Mapping[str, Sequence[VlmResult]]
"""One model's results, by the way in which it was asked."""


def seeing_sections(observed: Observations) -> Iterator[Section]:
    shares = [x for x in observed if x.n and x.headline.scale == PERCENT and not x.headline.lower_is_better]
    blocks, findings = list[Block](), list[Block]()
    for own in comparable(x for x in shares if x.spec.perception and observed[x].by_picture):
        for choices, found in by_shots(own, list(observed)):
            if lines := _diagnoses(_ways_of(each, shares, observed) for each in found):
                cards, cell = [each.finding(observed) for each in _pooled_scenes(lines)], found[0].cell
                blocks.append(shown(found[0], [*cards, _table(lines)], [cell.shots]))
                protocols = [cell.protocol, cell.protocol + AS_TEXT]
                findings.append(
                    When({"protocol": protocols, "shots": list(map(str, choices))}, cards[:CARDS])
                )
    if blocks:
        yield Section(ANCHOR, TITLE, INTRO, blocks, findings, tab="Seeing")


def _ways_of(picture: VlmResult, results: Sequence[VlmResult], observed: Observations) -> Ways:
    """A result by picture, with the same model's results on the same states in the other ways."""
    ways, cell = {PICTURE: [picture]}, picture.cell
    for way, task in ((SEEN, picture.spec.perception), (TEXT, picture.task)):
        found = [
            each
            for each in results
            if each.cell._replace(file=cell.file) == cell._replace(task=task)
            and (each.entry.state == "text") == (way == TEXT)
            and observed[each].respondent == observed[picture].respondent
            and len(picture.shared(each)[0])
        ]
        if found:
            ways[way] = [min(found, key=lambda each: each.data != picture.data)]
    return {way: ways[way] for way in WAYS if way in ways}


def _diagnoses(candidates: Iterable[Ways]) -> list["Diagnosis"]:
    """Of those that have two ways or more, and a row in common."""
    found = []
    for ways in (ways for ways in candidates if len(ways) > 1):
        pooled = dict(zip(ways, pool(list(ways.values())), strict=True))
        if len(keys := reduce(np.intersect1d, (result.units.keys for result in pooled.values()))):
            found.append(Diagnosis(ways, {way: _only(keys, result) for way, result in pooled.items()}))
    return found


def _only(keys: Integers, result: Result) -> Result:
    """A pooled result on these of its units. Blind is left out, since text is no picture to do without."""
    units, name = result.units.take(np.flatnonzero(np.isin(result.units.keys, keys))), result.headline.name
    tested = {baseline: scores for baseline, scores in units.baselines.items() if baseline != "blind"}
    part = replace(
        result,
        n=len(units),
        scores={name: result.estimate(units, result.headline)},
        baselines={x: {name: {"value": float(scores.mean()), "ci": None}} for x, scores in tested.items()},
    )
    part.units = replace(units, baselines=tested)
    return part


class Diagnosis:
    """One model's scores in each way of asking. The `results` have the same units, in the same order."""

    def __init__(self, ways: Ways, results: Mapping[str, Result]) -> None:
        self.ways, self.first, self._results = ways, ways[PICTURE][0], results
        self.scores = {way: score_of(result) for way, result in results.items()}
        self._standings = {way: rank([result])[0] for way, result in results.items() if way != PICTURE}
        self._gain = self._seeing_over_reasoning = None
        if TEXT in ways:
            picture, text = (
                results[way].units.columns[results[way].headline.name] for way in (PICTURE, TEXT)
            )
            self._gain = paired_difference(picture, text, greatest=1)
            self._seeing_over_reasoning = paired_difference(1 - text, text - picture)
        tested = [gain for standing in self._standings.values() for gain in standing.gains.values()]
        holm(filter(None, [*tested, self._gain, self._seeing_over_reasoning]))

    @property
    def source(self) -> str:
        """Where most of its errors by picture come from."""
        excess, seen = self._seeing_over_reasoning, self.scores.get(SEEN)
        if self.scores[PICTURE].value == 1:
            return "none"
        if unread := list(filter(many_unread, self._results.values())):
            return "shrunken pictures" if any(x.counts.get(SHRUNK) for x in unread) else "unread replies"
        if not (excess and is_significant(excess)):
            return "not clear"
        if (excess["value"] or 0) > 0:
            return "seeing"
        return "seeing and reasoning" if seen and seen.ci and seen.ci[1] < 0.5 else "reasoning"

    def _statements(self, observed: Observations) -> Iterator[Statement]:
        for way, standing in self._standings.items():
            yield from (
                Statement(f"{each} when it {way}.", each.tone) for each in verdicts(standing).values()
            )
        if self._gain:
            points = self._gain["value"] or 0
            change = f"{'adds' if points >= 0 else 'costs'} {PERCENT.write(abs(points))} points"
            yield Statement(with_p(f"Text in place of the picture {change}", self._gain))
        else:
            yield Statement("A run with the state as text would tell seeing from reasoning.")
        for way, result in self._results.items():
            if many_unread(result):
                yield Statement(f"Its replies when it {way}: {', '.join(result.remarks)}.", "bad")
        if any(
            (row := observed[x].first_row) and row.by_seed[0][0].get("factual") for x in self.ways[PICTURE]
        ):
            yield Statement("Its prompts give the present labels, so they ask little of seeing.")

    def finding(self, observed: Observations) -> Finding:
        result = self._results[PICTURE]
        about = " · ".join([result.task, *describe(result), counted(result.n, "row")])
        bars = [Bar(way, score) for way, score in self.scores.items()]
        label, statements = "main source of errors", list(self._statements(observed))
        return Finding(TITLE, about, label, result.model, self.source, statements, ANCHOR, bars)

    def line(self) -> list[Value]:
        gain = self._gain
        return [
            *(self.first.model, self.first.data_name, *map(self.scores.get, WAYS)),
            Score.of(gain, PERCENT, sign="+", minor=True) if gain else None,
            write_p(gain["p_adjusted"]) if gain else None,
            *(self.source, self._results[PICTURE].n),
        ]


def _pooled_scenes(lines: Sequence[Diagnosis]) -> list[Diagnosis]:
    """For each model, the scenes that have the same metric and ways. The best by picture comes first."""
    pools = grouped(lines, lambda line: (line.first.model, line.first.headline.name, *line.ways)).values()
    found = _diagnoses(
        {way: [x for line in own for x in line.ways[way]] for way in own[0].ways} for own in pools
    )
    return sorted(found, key=lambda each: (-len(each.ways), -(each.scores[PICTURE].value or 0)))


def _table(lines: Sequence[Diagnosis]) -> Table:
    first = lines[0].first
    header = columns("model", "scene", *WAYS, "gain by text", "p", "source of errors", "rows")
    name, title = stem(first, "seeing", f"{first.cell.shots}-shot"), titled(first, "Seeing and reasoning")
    return Table(name, title, header, [each.line() for each in lines], CAPTION, keys=2, stacked=True)
