"""A tab for each task, of any kind of run: its rankings, their cards on the first screen, and its scores."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from ..runs.formatting import PERCENT
from ..runs.ranking import TO_BEAT, Standing, rank
from ..runs.results import Result
from .blocks import (
    Block,
    Figure,
    Figures,
    Glossary,
    Heading,
    Score,
    Section,
    Table,
    When,
    columns,
    grouped,
    slug,
)
from .cards import card, describe
from .figures import INTERVAL_LINES, dot_plot
from .parts import Details
from .tables import baseline_names, baseline_span, ranking_table, score_of, scores_table

SHOTS = "shots"
"""The one setting whose values share a table. The reader sees the values of any other one at a time."""
Scored = TypeVar("Scored", bound=Result)


def shots_of(result: Result) -> int:
    return int(result.setting.get(SHOTS, 0))


def _view(result: Result) -> dict[str, str]:
    return {key: str(value) for key, value in result.setting.items() if key != SHOTS}


def stem(result: Result, *words: str) -> str:
    """A name for a file about the result's task and setting, such as "paper-target-ranking"."""
    data = "" if result.pools else result.data[:8]
    return "-".join(filter(None, map(slug, [*_view(result).values(), result.task, data, *words])))


def titled(result: Result, what: str) -> str:
    """As "Scores: target, protocol paper"."""
    about = [result.task if result.pools else result.data_name]
    return f"{what}: {', '.join(about + [f'{key} {value}' for key, value in _view(result).items()])}"


def shown(result: Result, blocks: Sequence[Block], shots: Iterable[int] | None = None) -> When:
    """Blocks that show when the reader picks the result's setting, and one of these numbers of shots."""
    choices = {key: [value] for key, value in _view(result).items()}
    if shots is not None and SHOTS in result.setting:
        choices[SHOTS] = list(map(str, shots))
    return When(choices, blocks)


def comparable(results: Iterable[Scored]) -> list[list[Scored]]:
    """The results that share a table of scores. A scene's files come together, in order of their steps."""
    by_scene = grouped(results, lambda result: result.scene).values()
    in_order = (x for own in by_scene for x in sorted(own, key=lambda x: x.steps))
    return list(grouped(in_order, lambda x: (x.task, *_view(x).values(), x.pools or x.data)).values())


def by_data(results: Iterable[Scored]) -> list[list[Scored]]:
    return list(grouped(results, lambda result: result.data).values())


def by_shots(results: Sequence[Scored], among: Sequence[Result]) -> Iterator[tuple[list[int], list[Scored]]]:
    """The results at each number of shots, with the choices to show them for: those of `among` nearest it."""
    groups, offered = grouped(results, shots_of), sorted({shots_of(x) for x in among if SHOTS in x.setting})
    choices = grouped(offered, lambda choice: min(groups, key=lambda shots: (abs(shots - choice), shots)))
    return ((choices.get(shots, []), groups[shots]) for shots in sorted(groups))


def task_sections(results: Sequence[Result], details: Sequence[Details]) -> Iterator[Section]:
    """A result that is compared by its ratio has no ranking, and is left to its kind."""
    ranked = [result for result in results if not result.headline.by_ratio]
    for task, own in grouped(ranked, lambda result: result.task).items():
        anchor, asked, blocks, findings = f"task-{slug(task)}", set(map(shots_of, own)), [], []
        for group in sorted(comparable(own), key=lambda group: list(_view(group[0]).values())):
            first, more = group[0], [each for each in details if each.result in group]
            heading = [] if first.pools else [Heading(first.data_name)]
            blocks.append(shown(first, [*heading, *(block for each in more for block in each.above)]))
            for choices, found in by_shots(group, ranked):
                rankings = list(filter(None, map(rank, _pools(found))))
                findings.append(shown(first, [card(each, anchor, more) for each in rankings], choices))
                tables = [_ranking_table(each) for each in rankings if len(each) > 1 or each[0].gains]
                blocks.append(shown(first, tables, [shots for shots in choices if shots in asked]))
            blocks.append(shown(first, [*_scores(group), *(block for each in more for block in each.below)]))
        yield Section(anchor, own[0].title, own[0].description, blocks, findings, tab=task.capitalize())


def _pools(results: Sequence[Result]) -> Iterator[list[Result]]:
    """Data that have the same models and headline are ranked as one."""
    scored = by_data(result for result in results if result.n)
    pools = grouped(scored, lambda own: (own[0].headline.name, frozenset(result.model for result in own)))
    return ([result for own in pool for result in own] for pool in pools.values())


def _ranking_table(ranking: Sequence[Standing]) -> Table:
    first, results = ranking[0].parts[0], [standing.result for standing in ranking]
    table = ranking_table(ranking, [name for name in baseline_names(results) if name not in TO_BEAT])
    name = stem(first, "ranking", f"{shots_of(first)}-shot" if SHOTS in first.setting else "")
    return replace(table, name=name, title=f"Ranking: {', '.join([first.task, *describe(results[0])])}")


def _scores(results: Sequence[Result]) -> Iterator[Block]:
    first, table = results[0], scores_table(results)
    if first.pools:
        scenes = grouped((result for result in results if result.n), lambda x: (x.scene, x.headline.name))
        caption = f"{INTERVAL_LINES} A baseline is left out where it differs between the largest runs."
        yield Figures("Scores by scene", caption, list(map(_scores_figure, scenes.values())))
    else:  # its title names its data
        table = replace(table, columns=columns(*(column.name for column in table.columns)))
    yield replace(table, name=stem(first), title=titled(first, "Scores"), folded=first.pools)
    yield Glossary({x.label: x.description for result in results for x in result.measures if x.description})


def _scores_figure(results: Sequence[Result]) -> Figure:
    """One scene, with a point for each of its files and numbers of shots."""
    first, files = results[0], by_data(results)
    several = len(files) > 1

    def label(result: Result) -> str:
        shots = f"{shots_of(result)}-shot" if SHOTS in result.setting else ""
        return ", ".join(filter(None, [result.data_name if several else "", shots])) or result.headline.label

    rows: dict[str, dict[str, Score]] = {
        model: {label(result): score_of(result) for result in own}
        for model, own in grouped(results, lambda result: result.model).items()
    }
    levels = {}
    for own in files:
        largest = [result for result in own if result.n == max(other.n for other in own)]
        for name in baseline_names(largest):
            span = baseline_span(largest, name, own[0].headline)
            if span and span.low == span.high and several:
                rows.setdefault(name, {})[label(own[0])] = Score(span.low, span.scale)
            elif span and span.low == span.high:
                levels[name] = span.low
    return dot_plot(
        stem(first, "scores", first.scene),
        titled(first, first.scene if several else first.data_name),
        rows,
        axis=f"{first.headline.label}, %" if first.headline.scale == PERCENT else first.headline.label,
        levels=levels,
        greatest=max(result.headline.greatest for result in results),
        series=list(dict.fromkeys(map(label, results))),
    )
