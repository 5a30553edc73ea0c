"""The tables that any results give: scores with their baselines, paired differences, and rankings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from ..runs.formatting import COUNT, PERCENT, write_p
from ..runs.ranking import TO_BEAT, Standing
from ..runs.results import Measure, Paired, Result
from ..runs.statistics import ALPHA, Difference, Estimate, is_significant
from .blocks import INCOMPLETE, Column, Score, Span, Table, Value, columns, grouped
from .verdicts import verdicts

RANKING_METHOD = (
    "Each gap is measured on what both answered, with a paired 95% interval. Only its p-value has Holm's "
    f"correction for testing every pair. Below {ALPHA} the gap is called more than noise."
)
BASELINES_METHOD = (
    "Chance guesses uniformly. Blind learns from the support split's text and sees no pixel. A model beats "
    "one if it is ahead on its own rows by more than noise, corrected for all such tests here, and "
    "is also ahead of the task's fixed answer, such as always No."
)

Naming = Callable[[Result], str]
MODEL: Naming = attrgetter("model")


def score_of(result: Result, measure: Measure | None = None, part: Estimate | None = None) -> Score:
    """Its headline with all that had a part in it, or another measure. `part` is of some of its units."""
    measure = measure or result.headline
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


def baseline_span(results: Iterable[Result], name: str, measure: Measure) -> Span | None:
    scores = (baseline_score(result, name, measure) for result in results)
    values = [score.value for score in scores if score and score.value is not None]
    return Span(min(values), max(values), measure.scale) if values else None


def score_among(result: Result, others: Sequence[Result], measure: Measure | None = None) -> Value:
    """Its score, which says so if it rests on fewer units than another's."""
    score = score_of(result, measure)
    if score.minor:
        return score
    if result.in_words:
        return result.in_words + (INCOMPLETE if result.incomplete else "")
    if result.n < max((other.n for other in others), default=0):
        return replace(score, remarks=[f"n = {result.n:,}", *score.remarks])
    return score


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
            score_among(result, (), measure),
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
    keys = [key for key, first in results[0].setting.items() if any(x.setting[key] != first for x in results)]
    rows: list[list[Value]] = []
    for key, line in grouped(results, lambda x: (x.model, *(x.setting[key] for key in keys))).items():
        own = {result.data_name: result for result in line}
        rows.append([*key, *(score_among(own[x], scenes[x], y) if x in own else None for x, y in across)])
    references: list[list[Value]] = [
        [name, *(None for _ in keys), *(baseline_span(scenes[x], name, measure) for x, measure in across)]
        for name in baseline_names(results)
    ]
    sizes = {
        scene: dict.fromkeys((min(x.n for x in own), max(x.n for x in own))) for scene, own in scenes.items()
    }
    scored = ", ".join(f"{scene} {' to '.join(f'{n:,}' for n in ends)}" for scene, ends in sizes.items())
    sentences = [
        units_note(results),
        f"{results[0].unit.capitalize()}s scored: {scored}.",
        *notes_of(results),
        *_footnotes(results),
    ]
    if any(isinstance(cell, Span) and cell.low != cell.high for row in references for cell in row):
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
        sides = [(name_of(first), name_of(second)), *((_naming(first)[x], _naming(second)[x]) for x in keys)]
        lead = [ours if ours == theirs else f"{ours} vs {theirs}" for ours, theirs in sides]
        for measure in (each for each in first.measures if each.name in paired.changes):
            change = paired.changes[measure.name]
            scores: list[Value] = [
                result.in_words
                if result.in_words and measure is first.headline
                else replace(score_of(result, measure), value=shared["value"], ci=None, sd=None)
                for result, shared in ((first, change["first"]), (second, change["second"]))
            ]
            found = change["difference"]
            tested: list[Value] = [
                _difference(found, measure, minor=not is_significant(found)),
                write_p(found["p_adjusted"]),
            ]
            rows.append([*lead, paired.n, measure.label, *scores, *tested])
    results = [result for paired in pairs for result in (paired.first, paired.second)]
    gap, method = "second - first", "Each pair is scored on what both have."
    if results[0].headline.by_ratio:
        gap, method = "second / first", "Each pair is taken as independent, and n is of both."
    header = columns("runs", *keys, "n", "metric", "first", "second", gap, "p")
    method += " p has Holm's correction for all the tests here."
    caption = " ".join([units_note(results), method, *notes_of(results, name_of)])
    return Table("differences", "Paired differences", header, rows, caption, keys=len(keys) + 2)


def ranking_table(ranking: Sequence[Standing], baselines: Sequence[str] = ()) -> Table:
    """Each model with its gap to the best and its verdicts, and then the scores of those `baselines`."""
    best, measure = ranking[0].result, ranking[0].result.headline
    lines: list[dict[str, Value]] = []
    for standing in ranking:
        result, gap = standing.result, standing.gap
        line: dict[str, Value] = {"model": result.model, measure.label: score_among(result, ())}
        line |= dict.fromkeys(["gap to the best", "adjusted p", "more than noise"])
        if gap:
            line["gap to the best"] = replace(_difference(gap, measure, minor=True), sign="")
            line["adjusted p"] = write_p(gap["p_adjusted"])
            line["more than noise"] = "yes" if standing.is_behind else "no"
        line[f"{best.unit}s"] = result.n
        line |= {f"against {name}": verdicts(standing).get(name) for name in TO_BEAT}
        lines.append(line | {name: baseline_score(result, name) for name in baselines})
    header = [name for name in lines[0] if any(line[name] is not None for line in lines)]
    sentences = [RANKING_METHOD] if len(ranking) > 1 else []
    if any(standing.gains for standing in ranking):
        sentences.append(BASELINES_METHOD)
    rows = [[line[name] for name in header] for line in lines]
    return Table("ranking", "Ranking", columns(*header), rows, " ".join(sentences), stacked=True)
