"""Where a model's errors come from: its perception, its answers by picture and its answers by text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from ...report.blocks import Score, Statement, Table, Value, columns
from ...report.parts import Details
from ...report.scores import comparable, stem, titled
from ...report.tables import p_value, score_of
from ...runs.formatting import PERCENT
from ...runs.ranking import pool
from ...runs.results import Result
from ...runs.statistics import Integers, holm, is_significant, paired_difference
from ...tasks.records import MARKS, STATUSES
from ..results import VlmResult
from .observed import Observations

SEEN, PICTURE, TEXT = WAYS = ("reads the picture", "answers by picture", "answers by text")
MANY = 0.1  # of a model's replies, from which what became of them is the source of its errors
SHRUNK = MARKS["shrunk"]
CAPTION = (
    "The same rows are asked in three ways, in % with 95% intervals. Errors that text removes come "
    "from seeing, and those that stay from reasoning. One is named if it outweighs the other by more than "
    "noise. Both are named if errors stay with text and most pictures are misread too."
)
Ways = Mapping[str, VlmResult]
"""One model's results, by the way in which it was asked."""


def seeing_details(observed: Observations) -> Iterator[Details]:
    shares = [x for x in observed if x.n and x.headline.scale == PERCENT and not x.headline.lower_is_better]
    for own in comparable(x for x in shares if x.spec.perception and observed[x].by_picture):
        if lines := _diagnoses(_ways_of(each, shares, observed) for each in own):
            yield from (Details(x.first, statements=[x.statement(observed)]) for x in lines)
            header = columns(
                "model", "scene", "shots", *WAYS, "gain by text", "p", "source of errors", "rows"
            )
            name, title = stem(own[0], "seeing"), titled(own[0], "Seeing or reasoning")
            rows = [each.line() for each in lines]
            yield Details(own[0], below=[Table(name, title, header, rows, CAPTION, keys=3, printed=True)])


def _ways_of(picture: VlmResult, results: Sequence[VlmResult], observed: Observations) -> Ways:
    """A result by picture, with the same model's results on the same states in the other ways."""
    ways, cell = {PICTURE: picture}, picture.cell
    for way, task in ((SEEN, picture.spec.perception), (TEXT, picture.task)):
        found = [
            each
            for each in results
            if each.cell._replace(file=cell.file) == cell._replace(task=task)
            and (each.entry.state == "text") == (way == TEXT)
            and (way == TEXT or observed[each].by_picture)
            and each.model == picture.model
            and len(picture.shared(each)[0])
        ]
        if found:
            ways[way] = min(found, key=lambda each: each.data != picture.data)
    return {way: ways[way] for way in WAYS if way in ways}


def _diagnoses(candidates: Iterable[Ways]) -> list["Diagnosis"]:
    """Of those that have two ways or more, and a row in common."""
    found = []
    for ways in (ways for ways in candidates if len(ways) > 1):
        pooled = dict(zip(ways, pool([[each] for each in ways.values()]), strict=True))
        if len(keys := reduce(np.intersect1d, (result.units.keys for result in pooled.values()))):
            found.append(
                Diagnosis(ways[PICTURE], {way: _only(keys, result) for way, result in pooled.items()})
            )
    return found


def _only(keys: Integers, result: Result) -> Result:
    """A pooled result on these of its units."""
    units = result.units.take(np.flatnonzero(np.isin(result.units.keys, keys)))
    part = replace(
        result, n=len(units), scores={result.headline.name: result.estimate(units, result.headline)}
    )
    part.units = units
    return part


def _many_unread(result: Result) -> bool:
    """Whether many replies were unread, or were about a picture that was shrunk too far."""
    return 0 < sum(result.counts.get(cause, 0) for cause in (*STATUSES[1:], SHRUNK)) >= MANY * result.replies


class Diagnosis:
    """One model's scores in each way of asking. The `results` have the same units, in the same order."""

    def __init__(self, first: VlmResult, results: Mapping[str, Result]) -> None:
        self.first, self._results = first, results
        self.scores = {way: score_of(result) for way, result in results.items()}
        self._gain = self._seeing_over_reasoning = None
        if TEXT in results:
            picture, text = (
                results[way].units.columns[results[way].headline.name] for way in (PICTURE, TEXT)
            )
            self._gain = paired_difference(picture, text, greatest=1)
            self._seeing_over_reasoning = paired_difference(1 - text, text - picture)
            holm([self._gain, self._seeing_over_reasoning])

    @property
    def source(self) -> str:
        """Where most of its errors by picture come from."""
        excess, seen = self._seeing_over_reasoning, self.scores.get(SEEN)
        if self.scores[PICTURE].value == 1:
            return "none"
        if unread := list(filter(_many_unread, self._results.values())):
            return "shrunken pictures" if any(x.counts.get(SHRUNK) for x in unread) else "unread replies"
        if not (excess and is_significant(excess)):
            return "not clear"
        if (excess["value"] or 0) > 0:
            return "seeing"
        return "seeing and reasoning" if seen and seen.ci and seen.ci[1] < 0.5 else "reasoning"

    def statement(self, observed: Observations) -> Statement:
        scores = ", ".join(f"{way} {score.number}" for way, score in self.scores.items())
        sentences = [f"Main source of errors: {self.source} ({scores})."]
        if TEXT not in self.scores:
            sentences.append("A run with the state as text would tell seeing from reasoning.")
        if observed[self.first].told_labels:
            sentences.append("Its prompts give the present labels, so they ask little of seeing.")
        return Statement(" ".join(sentences))

    def line(self) -> list[Value]:
        gain = self._gain
        return [
            *(self.first.model, self.first.data_name, self.first.cell.shots, *map(self.scores.get, WAYS)),
            Score.of(gain, PERCENT, sign="+", minor=True) if gain else None,
            p_value(gain) if gain else None,
            *(self.source, self._results[PICTURE].n),
        ]
