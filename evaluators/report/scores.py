"""The tab of every score, of any kind of run, and how results are grouped and named."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from ..runs.results import Result
from .blocks import Block, Glossary, Heading, Notice, Section, When, columns, grouped, link, slug
from .parts import Details
from .tables import scores_table

SHOTS = "shots"
AMOUNTS = {SHOTS: "{}-shot", "trials": "{}-trial"}
"""The settings whose values share a table, with their words. Any other has a table for each value."""
Scored = TypeVar("Scored", bound=Result)


def shots_of(result: Result) -> int:
    return int(result.setting.get(SHOTS, 0))


def words_of(result: Result, but: Collection[str] = ()) -> str:
    """Its setting, as "paper, 4-shot"."""
    words = (AMOUNTS.get(key, "{}").format(value) for key, value in result.setting.items() if key not in but)
    return ", ".join(words)


def _view(result: Result) -> str:
    """Ratios are taken between any settings, so those are seen together."""
    if result.headline.by_ratio:
        return result.task
    return ", ".join(filter(None, [result.task, words_of(result, but=AMOUNTS)]))


def link_to(result: Result) -> str:
    """The address of its table of scores."""
    return link("scores", task=_view(result), **({SHOTS: shots_of(result)} if shots_of(result) else {}))


def stem(result: Result, *words: str) -> str:
    """A name for a file about the result's task and setting, such as "paper-target-edges"."""
    data = "" if result.pools else result.data[:8]
    return "-".join(filter(None, map(slug, [words_of(result, but=AMOUNTS), result.task, data, *words])))


def titled(result: Result, what: str) -> str:
    """As "Scores: target, paper"."""
    return f"{what}: {_view(result)}" + ("" if result.pools else f", {result.data_name}")


def comparable(results: Iterable[Scored]) -> list[list[Scored]]:
    """The results that share a table of scores. A task's tables come together, as do a scene's files."""
    groups: list[list[Scored]] = []
    for of_task in grouped(results, lambda result: result.task).values():
        by_scene = grouped(of_task, lambda result: result.scene).values()
        in_order = (x for own in by_scene for x in sorted(own, key=lambda x: x.steps))
        found = grouped(in_order, lambda x: (_view(x), x.pools or x.data)).values()
        groups += sorted(found, key=lambda own: _view(own[0]))
    return groups


def by_data(results: Iterable[Scored]) -> list[list[Scored]]:
    return list(grouped(results, lambda result: result.data).values())


def scores_section(results: Sequence[Result], details: Sequence[Details]) -> Section:
    """One task shows at a time. A result that is compared by its ratio has only what its kind adds."""
    blocks: list[Block] = []
    for view, groups in grouped(comparable(results), lambda group: _view(group[0])).items():
        first = groups[0][0]
        shown: list[Block] = [Heading(first.title, " ".join([first.description, *first.meanings]))]
        for group in groups:
            more = [each for each in details if each.result in group]
            shown += [block for each in more for block in each.above]
            if not first.headline.by_ratio:
                shown += _scores(group)
            shown += [block for each in more for block in each.below]
        blocks.append(When({"task": view}, shown))
    return Section("scores", "Scores", "", blocks or [Notice("No run has a score yet.")])


def _scores(results: Sequence[Result]) -> Iterator[Block]:
    first, table = results[0], scores_table(results)
    if not first.pools:  # its title names its data
        table = replace(table, columns=columns(*(column.name for column in table.columns)))
    yield replace(table, name=stem(first), title=titled(first, "Scores"), printed=True)
    yield Glossary({x.label: x.description for result in results for x in result.measures if x.description})
