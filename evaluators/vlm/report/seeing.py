"""Where a model's errors come from: its perception, its answers by picture and its answers by text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from ...report.blocks import (
    Bar,
    Block,
    Figure,
    Figures,
    Finding,
    Score,
    Section,
    Statement,
    Table,
    Value,
    When,
    columns,
    counted,
)
from ...report.figures import INTERVAL_LINES, dot_plot
from ...report.ranking import is_significant, with_p
from ...report.runs import AS_TEXT, grouped, same_model
from ...runs.formatting import PERCENT, write_p
from ...runs.statistics import holm, paired_difference
from .pooling import baseline_gains, many_unread, pooled, pooled_score, scenes_of, verdicts
from .results import Result, RowScore, by_shots, reply_counts, troubles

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
Ways = Mapping[str, Sequence[Result]]
"""One model's results, by the way in which it was asked."""


def seeing_sections(results: Sequence[Result]) -> Iterator[Section]:
    shares = [x for x in results if x.rows and x.headline.percent and not x.headline.lower_is_better]
    pictured = [result for result in shares if result.task.perception and result.by_picture]
    offered = sorted({result.cell.shots for result in results})
    blocks, findings = list[Block](), list[Block]()
    for (_, protocol), own in grouped(pictured, lambda x: (x.task.name, x.protocol)).items():
        for choices, found in by_shots(own, offered):
            if lines := _diagnoses(_ways_of(each, shares) for each in found):
                cards, shots = [each.finding() for each in _pooled_scenes(lines)], str(found[0].cell.shots)
                details: list[Block] = [
                    *cards,
                    Figures("By scene", INTERVAL_LINES, _figures(lines)),
                    _table(lines),
                ]
                blocks.append(When({"protocol": [protocol], "shots": [shots]}, details))
                findings.append(
                    When({"protocol": [protocol, protocol + AS_TEXT], "shots": choices}, cards[:CARDS])
                )
    if blocks:
        yield Section(ANCHOR, TITLE, INTRO, blocks, findings, tab="Seeing")


def _ways_of(picture: Result, results: Sequence[Result]) -> Ways:
    """A result by picture, with the same model's results on the same states in the other ways."""
    states, cell = set(picture.states.values()), picture.cell
    ways = {PICTURE: [picture]}
    for way, task in ((SEEN, picture.task.perception), (TEXT, picture.task.name)):
        found = [
            each
            for each in results
            if each.cell._replace(file=cell.file) == cell._replace(task=task)
            and each.as_text == (way == TEXT)
            and same_model(each.source.run, picture.source.run)
            and not states.isdisjoint(each.states.values())
        ]
        if found:
            ways[way] = [min(found, key=lambda each: each.cell.file != cell.file)]
    return {way: ways[way] for way in WAYS if way in ways}


def _diagnoses(candidates: Iterable[Ways]) -> list["Diagnosis"]:
    """Of those that have two ways or more, and a row in common."""
    found = []
    for ways in candidates:
        by_state = pooled(ways)
        shared = [state for state in by_state[PICTURE] if all(state in rows for rows in by_state.values())]
        if shared and len(ways) > 1:
            found.append(Diagnosis(ways, {way: [by_state[way][state] for state in shared] for way in ways}))
    return found


class Diagnosis:
    """One model's scores in each way of asking. Each way has the same `rows`, in the same order."""

    def __init__(self, ways: Ways, rows: Mapping[str, Sequence[RowScore]]) -> None:
        self.ways, self.first, self._rows = ways, ways[PICTURE][0], rows
        self.scores = {way: pooled_score(own, rows[way]) for way, own in ways.items()}
        values = {way: np.array([row.model for row in own]) for way, own in rows.items()}
        self._over = {way: baseline_gains(own, rows[way]) for way, own in ways.items() if way != PICTURE}
        for gains in self._over.values():
            gains.pop("blind", None)
        self._gain = self._seeing_over_reasoning = None
        if TEXT in ways:
            picture, text = values[PICTURE], values[TEXT]
            self._gain = paired_difference(picture, text, greatest=1)
            self._seeing_over_reasoning = paired_difference(1 - text, text - picture)
        tested = [gain for gains in self._over.values() for gain in gains.values()]
        holm(filter(None, [*tested, self._gain, self._seeing_over_reasoning]))

    @property
    def source(self) -> str:
        """Where most of its errors by picture come from."""
        excess, seen = self._seeing_over_reasoning, self.scores.get(SEEN)
        if self.scores[PICTURE].value == 1:
            return "none"
        if hindered := [x.entry for own in self.ways.values() if many_unread(own) for x in own]:
            return "shrunken pictures" if reply_counts(hindered)["shrunk"] else "unread replies"
        if not (excess and is_significant(excess)):
            return "not clear"
        if excess["value"] > 0:
            return "seeing"
        return "seeing and reasoning" if seen and seen.ci and seen.ci[1] < 0.5 else "reasoning"

    def _statements(self) -> Iterator[Statement]:
        for way, gains in self._over.items():
            for verdict in verdicts(self.ways[way][0], self._rows[way], gains).values():
                yield Statement(f"{verdict} when it {way}.", verdict.tone)
        if self._gain:
            verb, points = "adds" if self._gain["value"] >= 0 else "costs", abs(self._gain["value"])
            yield Statement(
                with_p(f"Text in place of the picture {verb} {PERCENT.write(points)} points", self._gain)
            )
        else:
            yield Statement("A run with the state as text would tell seeing from reasoning.")
        for way, own in self.ways.items():
            if many_unread(own):
                yield Statement(f"Its replies when it {way}: {', '.join(troubles(own))}.", "bad")
        if any(x.first_row and x.first_row.by_seed[0][0].get("factual") for x in self.ways[PICTURE]):
            yield Statement("Its prompts give the present labels, so they ask little of seeing.")

    def finding(self) -> Finding:
        first = self.first
        about = [
            f"{first.cell.shots}-shot {first.task.name}, {first.headline.label}",
            first.protocol_words,
            scenes_of(self.ways[PICTURE]),
            counted(len(self._rows[PICTURE]), "row"),
        ]
        bars = [Bar(way, score) for way, score in self.scores.items()]
        label, statements = "main source of errors", list(self._statements())
        return Finding(TITLE, " · ".join(about), label, first.model, self.source, statements, ANCHOR, bars)

    def line(self) -> list[Value]:
        gain = self._gain
        return [
            *(self.first.model, self.first.scene, *map(self.scores.get, WAYS)),
            Score.of(gain, PERCENT, sign="+", minor=True) if gain else None,
            write_p(gain["p_adjusted"]) if gain else None,
            *(self.source, len(self._rows[PICTURE])),
        ]


def _pooled_scenes(lines: Sequence[Diagnosis]) -> list[Diagnosis]:
    """For each model, the scenes that have the same metric and ways. The best by picture comes first."""
    pools = grouped(lines, lambda line: (line.first.model, line.first.headline.name, *line.ways)).values()
    found = _diagnoses(
        {way: [x for line in own for x in line.ways[way]] for way in own[0].ways} for own in pools
    )
    return sorted(found, key=lambda each: (-len(each.ways), -(each.scores[PICTURE].value or 0)))


def _table(lines: Sequence[Diagnosis]) -> Table:
    first, header = (
        lines[0].first,
        columns("model", "scene", *WAYS, "gain by text", "p", "source of errors", "rows"),
    )
    name, title = first.stem("seeing", f"{first.cell.shots}-shot"), first.titled("Seeing and reasoning")
    return Table(name, title, header, [each.line() for each in lines], CAPTION, keys=2, stacked=True)


def _figures(lines: Sequence[Diagnosis]) -> list[Figure]:
    """One for each scene. Where it has files of several steps, each model has a row for each."""
    figures = []
    for scene, own in grouped(lines, lambda line: line.first.facts.scene).items():
        first, several = own[0].first, len({line.first.scene for line in own}) > 1
        rows = {x.first.model + x.first.scene.removeprefix(scene) * several: x.scores for x in own}
        name = first.stem("seeing", f"{first.cell.shots}-shot", of_scene=True)
        title = first.titled(scene if several else first.scene)
        figures.append(dot_plot(name, title, rows, axis="score, %", series=WAYS))
    return figures
