"""The tables that any results give: scores with their baselines, and paired differences."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from ..runs.formatting import COUNT, PERCENT, SHARE, write_p
from ..runs.ranking import TO_BEAT
from ..runs.results import Measure, Paired, Result
from ..runs.statistics import Difference, Estimate, is_significant
from .blocks import Column, Score, Table, Value, columns, grouped

Naming = Callable[[Result], str]
MODEL: Naming = attrgetter("model")


def score_of(result: Result, measure: Measure | None = None, part: Estimate | None = None) -> Score:
    """Its headline with all that had a part in it, or another measure. `part` is of some of its units."""
    measure = measure or result.headline
    if result.in_words and measure is result.headline:
        found, words = result.scores[measure.name], result.in_words
        return Score(
            found["value"], measure.scale, found["ci"], None, result.incomplete, result.remarks, words=words
        )
    score = Score.of(part or result.scores[measure.name], measure.scale, incomplete=result.incomplete)
    if measure.name != result.headline.name:
        return replace(score, minor=True)
    if part and result.remarks:
        return replace(score, remarks=[f"over all {result.unit}s: {', '.join(result.remarks)}"])
    return replace(score, remarks=result.remarks)


def baseline_score(result: Result, name: str, measure: Measure | None = None) -> Score | None:
    measure = measure or result.headline
    found = result.baselines.get(name, {}).get(measure.name)
    return Score(found["value"], measure.scale, minor=True) if found else None


def baseline_names(results: Iterable[Result]) -> list[str]:
    names = dict.fromkeys(name for result in results for name in result.baselines)
    return [name for name in TO_BEAT if name in names] + [name for name in names if name not in TO_BEAT]


def baseline_span(results: Iterable[Result], name: str, measure: Measure) -> Score | None:
    """Its score or, where that differs between the results, its least and its greatest."""
    scores = (baseline_score(result, name, measure) for result in results)
    if not (values := sorted(score.value for score in scores if score and score.value is not None)):
        return None
    low, high = map(measure.scale.write, (values[0], values[-1]))
    if low == high:
        return Score(values[0], measure.scale, minor=True)
    return Score(None, measure.scale, [values[0], values[-1]], minor=True, words=f"{low} to {high}")


def score_among(result: Result, others: Sequence[Result], measure: Measure | None = None) -> Score:
    """Its score, which says so if it rests on fewer units than another's."""
    score = score_of(result, measure)
    if not score.minor and result.n < max((other.n for other in others), default=0):
        return replace(score, remarks=[f"n = {result.n:,}", *score.remarks])
    return score


def p_value(difference: Difference) -> Score:
    return Score(p := difference["p_adjusted"], SHARE, minor=True, words=write_p(p))


def units_note(results: Iterable[Result]) -> str:
    """How to read their scores."""
    measures = {measure.label: measure for result in results for measure in result.measures}.values()
    others = [measure.label for measure in measures if measure.scale != PERCENT]
    sentences = []
    if len(others) < len(measures):
        sentences.append(f"Scores but {', '.join(others)} are in %." if others else "Scores are in %.")
    if lower := [measure.label for measure in measures if measure.lower_is_better]:
        sentences.append(f"Lower is better for {', '.join(lower)}.")
    return " ".join([*sentences, "Brackets hold 95% intervals."])


def notes_of(results: Iterable[Result], name_of: Naming = MODEL) -> list[str]:
    """Whatever else had a part in their scores. A note names its models where it is not true of them all."""
    results = list(results)
    noted = grouped(((note, name_of(x)) for x in results for note in x.notes), lambda pair: pair[0])
    models, sentences = set(map(name_of, results)), []
    for note, own in noted.items():
        names = dict.fromkeys(model for _, model in own)
        sentences.append(note if names.keys() == models else f"{', '.join(names)}: {note}")
    return sentences


def _footnotes(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(note for result in results for note in result.footnotes))


def _naming(result: Result) -> Mapping[str, str | int]:
    return {"scene": result.data_name, "task": result.task, **result.setting}


def results_table(results: Sequence[Result], *, headlines: bool = False) -> Table:
    """A line for each score, or only for each of the `headlines`, with its baselines on the same units."""
    keys = list(dict.fromkeys(key for result in results for key in _naming(result)))
    baselines = baseline_names(results)
    rows: list[list[Value]] = [
        [
            *(result.model, *map(_naming(result).get, keys), result.n, measure.label),
            score_of(result, measure),
            *(baseline_score(result, name, measure) for name in baselines),
        ]
        for result in results
        for measure in ([result.headline] if headlines else result.measures)
    ]
    header = columns("model", *keys, "n", "metric", "score", *baselines)
    caption = " ".join([units_note(results), *notes_of(results), *_footnotes(results)])
    return Table("results", "Scores", header, rows, caption, keys=len(keys) + 2)


def scores_table(results: Sequence[Result]) -> Table:
    """Results of one task as a paper prints them: models down, data across, and the baselines below."""
    scenes = grouped(results, lambda result: result.data_name)
    across = [(scene, x) for scene, own in scenes.items() for x in max(own, key=lambda each: each.n).measures]
    keys = [
        key for key, first in results[0].setting.items() if any(x.setting.get(key) != first for x in results)
    ]
    rows: list[list[Value]] = []
    for key, line in grouped(results, lambda x: (x.model, *map(x.setting.get, keys))).items():
        own = {result.data_name: result for result in line}
        rows.append([*key, *(score_among(own[x], scenes[x], y) if x in own else None for x, y in across)])
    references: list[list[Value]] = [
        [name, *(None for _ in keys), *(baseline_span(scenes[x], name, measure) for x, measure in across)]
        for name in baseline_names(results)
    ]
    sizes = {
        scene: dict.fromkeys((min(x.n for x in own), max(x.n for x in own))) for scene, own in scenes.items()
    }
    scored = "; ".join(f"{' to '.join(f'{n:,}' for n in ends)} of {scene}" for scene, ends in sizes.items())
    sentences = [
        units_note(results),
        f"{results[0].unit.capitalize()}s scored: {scored}.",
        *notes_of(results),
        *_footnotes(results),
    ]
    if any(isinstance(cell, Score) and cell.words for row in references for cell in row):
        sentences.append("A baseline has a range where it differs between runs.")
    header = [*columns("model", *keys), *(Column(measure.label, scene) for scene, measure in across)]
    return Table("scores", "Scores", header, rows, " ".join(sentences), references, keys=1 + len(keys))


def _difference(difference: Difference, measure: Measure, *, minor: bool) -> Score:
    scale, sign = (COUNT, "") if measure.by_ratio else (measure.scale, "+")
    return Score.of(difference, scale, sign=sign, minor=minor)


def differences_table(pairs: Sequence[Paired], name_of: Naming = MODEL) -> Table:
    """A line for each pair and measure: both scores on the units that both have, and their difference."""
    keys = list(dict.fromkeys(key for paired in pairs for key in _naming(paired.first)))
    rows: list[list[Value]] = []
    for paired in pairs:
        first, second = paired.first, paired.second
        sides = [
            (name_of(first), name_of(second)),
            *((_naming(first).get(x), _naming(second).get(x)) for x in keys),
        ]
        lead = [ours if ours == theirs else f"{ours} vs {theirs}" for ours, theirs in sides]
        for measure in (each for each in first.measures if each.name in paired.changes):
            change = paired.changes[measure.name]
            scores: list[Value] = [
                score_of(result)
                if result.in_words and measure is first.headline
                else replace(score_of(result, measure), value=shared["value"], ci=None, sd=None)
                for result, shared in ((first, change["first"]), (second, change["second"]))
            ]
            found = change["difference"]
            tested: list[Value] = [
                _difference(found, measure, minor=not is_significant(found)),
                p_value(found),
                "yes" if is_significant(found) else "no",
            ]
            rows.append([*lead, paired.n, measure.label, *scores, *tested])
    results = [result for paired in pairs for result in (paired.first, paired.second)]
    gap, method = "second - first", "Each pair is scored on what both have."
    if results[0].headline.by_ratio:
        gap, method = "second / first", "Each pair is taken as independent, and n is of both."
    header = columns("runs", *keys, "n", "metric", "first", "second", gap, "p", "more than noise")
    method += " p has Holm's correction for all the tests here."
    caption = " ".join([units_note(results), method, *notes_of(results, name_of)])
    return Table("differences", "Paired differences", header, rows, caption, keys=len(keys) + 2)
