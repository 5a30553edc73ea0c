"""The one table, with a row for each model and a column for each headline, and each model's own table."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from ..runs.formatting import COUNT, MONEY, PERCENT
from ..runs.ranking import TO_BEAT, Standing, rank
from ..runs.results import Result
from ..runs.statistics import ALPHA, TIE, Difference, is_ahead, is_significant
from .blocks import (
    BEATS,
    BEHIND,
    Block,
    Column,
    Figure,
    Score,
    Section,
    Statement,
    Statements,
    Table,
    Value,
    When,
    columns,
    grouped,
    link,
)
from .parts import Details
from .runs import ReportedRun
from .scores import SHOTS, by_data, comparable, link_to, shots_of, stem, titled, words_of
from .tables import baseline_names, baseline_score, baseline_span, notes_of, score_among, score_of

FEW_ROWS = 10  # on fewer, even a large gain can fail the test
METHOD = (
    "Each gap is measured on the rows that both answered. It is more than noise if a paired test gives "
    f"p < {ALPHA}, after Holm's correction for all the tests of that headline. Chance guesses uniformly. "
    "Blind learns from the support split's text, and sees no pixel."
)


@dataclass(frozen=True)
class Headline:
    """Results that are ranked together."""

    results: Sequence[Result]
    standings: Mapping[str, Standing]
    """By model, the best first. A model with no score has none."""

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def data_name(self) -> str:
        return next((each.result.data_name for each in self.standings.values()), self.first.data_name)

    @property
    def measured(self) -> str:
        """As "accuracy (%)", or "" for a measure that has its task's name."""
        measure = self.first.headline
        label = f"{measure.label} (%)" if measure.scale == PERCENT else measure.label
        return (
            ""
            if label == self.first.task
            else label + (" (lower is better)" if measure.lower_is_better else "")
        )

    def score(self, model: str) -> Score | None:
        """A model's score with its marks, or None if it was not asked."""
        if not (standing := self.standings.get(model)):
            return next((score_of(result) for result in self.results if result.model == model), None)
        result, others = standing.result, [each.result for each in self.standings.values()]
        beats = bool(standing.gains) and all(map(is_ahead, standing.gains.values()))
        marks = [mark for mark, holds in {BEATS: beats, BEHIND: standing.is_behind}.items() if holds]
        score = score_among(result, [] if result.headline.by_ratio else others)
        return replace(score, marks=marks, link=link_to(self.first))


def headlines_of(results: Sequence[Result]) -> list[Headline]:
    """Data that have the same models, setting and measure are ranked as one."""

    def pool_of(own: Sequence[Result]) -> tuple[str, frozenset[str]]:
        return own[0].headline.name, frozenset(result.model for result in own)

    found = []
    for group in comparable(results):
        for alike in grouped(sorted(group, key=shots_of), words_of).values():
            for files in grouped(by_data(alike), pool_of).values():
                own = list(chain(*files))
                found.append(Headline(own, {each.result.model: each for each in rank(own)}))
    return found


def models_of(runs: Sequence[ReportedRun[Any]]) -> list[str]:
    """In the order of the runs, with the ways of asking one model together."""
    by_model = grouped(runs, lambda each: each.run.model).values()
    return list(dict.fromkeys(result.model for own in by_model for each in own for result in each.results))


def summary_table(runs: Sequence[ReportedRun[Any]], headlines: Sequence[Headline]) -> Table:
    shown, costs = list(_at_fewest_shots(headlines)), dict[str, float]()
    for each in runs:
        if (cost := each.run.scores.cost) is not None:
            costs[each.name] = costs.get(each.name, 0) + cost
    pooled = {each.data_name for each in shown if each.first.pools}
    header = columns("model")
    for headline in shown:
        data = "" if headline.first.pools and len(pooled) == 1 else headline.data_name
        setting = words_of(headline.first, but=() if shots_of(headline.first) else [SHOTS])
        header.append(
            Column(", ".join(filter(None, [data, setting, headline.measured])), headline.first.task)
        )
    rows: list[list[Value]] = [
        [Statement(model, link=link("models", model=model)), *(each.score(model) for each in shown)]
        for model in models_of(runs)
    ]
    ranked = [[standing.result for standing in each.standings.values()] for each in shown]
    lines: dict[str, list[Value]] = {
        name: [baseline_span(own, name, each.first.headline) for each, own in zip(shown, ranked, strict=True)]
        for name in TO_BEAT
    }
    lines["best other baseline"] = list(map(_best_other, ranked))
    references: list[list[Value]] = [[name, *line] for name, line in lines.items() if any(line)]
    results = [result for each in shown for result in each.results]
    sentences = ["Brackets hold 95% intervals."]
    if len(pooled) == 1:
        sentences.append(f"Where no data is named, it is {pooled.pop()}.")
    if len(shown) < len(headlines):
        sentences.append("Each model is at its fewest shots, which are 0 unless stated.")
    sentences += dict.fromkeys(meaning for result in results for meaning in result.meanings)
    if costs:
        header.append(Column("cost"))
        for row in rows:
            row.append(Score(costs[str(row[0])], MONEY, minor=True) if str(row[0]) in costs else None)
        for row in references:
            row.append(None)
        sentences.append("The cost is of all of a model's runs, with their judges.")
    caption = " ".join([*sentences, *notes_of(results)])
    return Table("summary", "Summary", header, rows, caption, references, printed=True)


def _best_other(results: Sequence[Result]) -> Score | None:
    """Of the baselines that only some tasks have, with its name."""
    names = [name for name in baseline_names(results) if name not in TO_BEAT]
    spans = ((name, baseline_span(results, name, results[0].headline)) for name in names)
    scores = [replace(span, remarks=[name]) for name, span in spans if span]
    sign = -1 if scores and results[0].headline.lower_is_better else 1
    return max(scores, key=lambda score: sign * (score.value or max(score.ci or [0])), default=None)


def _at_fewest_shots(headlines: Sequence[Headline]) -> Iterator[Headline]:
    """Those that give some model its first score on some data, whatever the number of shots."""
    seen: set[tuple[str, ...]] = set()
    for headline in headlines:
        asked = {(x.model, x.data, x.task, words_of(x, but=[SHOTS])) for x in headline.results}
        if not asked <= seen:
            yield headline
        seen |= asked


def headline_figures(headlines: Sequence[Headline]) -> Iterator[Figure]:
    """One for each task, setting and data, with a point for each model and number of shots."""
    from .figures import dot_plot

    ranked = (each for each in headlines if each.standings and not each.first.headline.by_ratio)
    for own in grouped(ranked, lambda each: (titled(each.first, each.data_name), each.measured)).values():
        first, measure, rows = own[0], own[0].first.headline, defaultdict[str, dict[str, Score]](dict)
        for headline in own:
            for model, standing in headline.standings.items():
                rows[model][words_of(headline.first) or measure.label] = score_of(standing.result)
        results = [standing.result for each in own for standing in each.standings.values()]
        spans = {name: baseline_span(results, name, measure) for name in baseline_names(results)}
        yield dot_plot(
            stem(first.first, "scores"),
            titled(first.first, first.data_name if first.first.pools else "Scores"),
            rows,
            axis=first.measured,
            levels={name: span.value for name, span in spans.items() if span and span.value is not None},
            greatest=max(result.headline.greatest for result in results),
        )


def models_section(
    runs: Sequence[ReportedRun[Any]], headlines: Sequence[Headline], details: Sequence[Details]
) -> Section:
    said = grouped((each for each in details if each.statements), lambda each: each.result)
    header, blocks = columns("headline", "score", "baselines", "other models", "errors"), list[Block]()
    for model in models_of(runs):
        rows: list[list[Value]] = []
        for headline in headlines:
            if own := [result for result in headline.results if result.model == model]:
                standing = headline.standings.get(model)
                words = [own[0].task, headline.data_name, words_of(own[0]), headline.measured]
                about = ", ".join(filter(None, words))
                errors = [
                    Statement(f"{result.data_name}: {x}", x.tone, x.link) if len(own) > 1 else x
                    for result in own
                    for each in said.get(result, ())
                    for x in each.statements
                ]
                errors += map(Statement, dict.fromkeys(note for result in own for note in result.notes))
                verdicts = [_against_baselines(standing), _against_models(standing)] if standing else [(), ()]
                rows.append([about, headline.score(model), *map(Statements, [*verdicts, errors])])
        table = Table("model", model, header, rows, METHOD, stacked=True)
        blocks.append(When({"model": model}, [table]))
    return Section("models", "Models", "What a model beats, and where its errors come from.", blocks)


def _against_baselines(standing: Standing) -> Iterator[Statement]:
    """Beating one is good news only for a model that beats them all, a task's fixed answer included."""
    result, gains = standing.result, standing.gains
    for name in baseline_names([result]):
        if not (score := baseline_score(result, name)):
            continue
        named, gain = f"{name} ({score.number})", gains.get(name)
        if gain is None:
            yield Statement(f"For reference: {named}")
        elif is_ahead(gain):
            yield Statement(f"Beats {named}", "good" if all(map(is_ahead, gains.values())) else "plain")
        elif (gain["value"] or 0) <= TIE:
            yield Statement(f"Does not beat {named}", "bad")
        elif result.n < FEW_ROWS or (gain["ci"] and gain["ci"][0] > 0):
            yield Statement(f"Ahead of {named}, but on too few rows to rule out luck")
        else:
            yield Statement(f"Within noise of {named}")


def _against_models(standing: Standing) -> Iterator[Statement]:
    measure = standing.result.headline

    def verdict(model: str) -> Statement:
        lead = standing.leads[model]
        if lead["p"] is None:
            return Statement("Cannot be told from")
        if not is_significant(lead):
            return Statement("Within noise of")
        return Statement("Behind", "bad") if standing.is_behind_of(model) else Statement("Ahead of", "good")

    def gap(lead: Difference) -> str:
        if (value := lead["value"]) is None:
            return ""
        return (
            f" ({COUNT.write(value)} times)" if measure.by_ratio else f" ({measure.scale.write(value, '+')})"
        )

    for found, models in grouped(standing.leads, verdict).items():
        yield replace(found, text=f"{found} {'; '.join(x + gap(standing.leads[x]) for x in models)}")
