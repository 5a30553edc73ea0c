"""A section for each task, made from what the task declares and what its results hold."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...report.blocks import Block, Figure, Figures, Glossary, Score, Section, When, slug
from ...report.figures import INTERVAL_LINES, dot_plot
from ...report.runs import grouped
from .confusion import confusion_blocks
from .edges import edge_blocks
from .results import Result, baselines_of, by_scene, by_shots, fullest
from .standings import standings
from .tables import breakdown_tables, details_table, scores_table


def task_sections(results: Sequence[Result]) -> Iterator[Section]:
    offered = sorted({result.cell.shots for result in results})
    by_task = grouped(results, lambda result: result.task.name)
    for name in dict.fromkeys(name for result in results for name in result.source.run.tasks):
        yield _section(by_task[name], offered)


def _section(results: Sequence[Result], offered: Sequence[int]) -> Section:
    task, blocks, findings = results[0].task, [], []
    anchor = f"task-{slug(task.name)}"
    asked = sorted({result.cell.shots for result in results})
    # The scores of two protocols do not compare, so the reader sees one at a time.
    for protocol, own in sorted(grouped(results, lambda result: result.protocol).items()):
        for choices, found in by_shots(own, offered):
            ranked = list(standings(found))
            findings.append(
                When({"protocol": [protocol], "shots": choices}, [x.finding(anchor) for x in ranked])
            )
            choices = [choice for choice in choices if int(choice) in asked]
            blocks.append(When({"protocol": [protocol], "shots": choices}, [each.table() for each in ranked]))
        blocks.append(When({"protocol": [protocol]}, list(_details(own))))
    return Section(anchor, task.title, task.description, blocks, findings, tab=task.name.capitalize())


def _details(results: Sequence[Result]) -> Iterator[Block]:
    scored = [result for result in results if result.rows]
    caption = f"{INTERVAL_LINES} The baselines are those of the result with most rows."
    scenes = grouped((x for x in scored if x.facts.steps), lambda x: (x.facts.scene, x.cell.shots))
    stepped = [own for own in scenes.values() if len(by_scene(own)) > 1]
    plain = by_scene(result for result in scored if not any(result in own for own in stepped))
    figures = [*map(_scores_figure, plain), *map(_steps_figure, stepped)]
    yield Figures("Scores by scene" + " and steps" * bool(stepped), caption, figures)
    metrics = {metric.label: metric.description for result in results for metric in result.metrics}
    yield Glossary({label: description for label, description in metrics.items() if description})
    yield scores_table(results)
    if results[0].task.asks_graph:
        yield from edge_blocks(scored)
    yield from confusion_blocks([result for result in scored if "confusion" in result.entry])
    yield from breakdown_tables(results)
    yield details_table(results)


def _scores_figure(results: Sequence[Result]) -> Figure:
    first, metric = results[0], results[0].headline
    rows = {
        model: {f"{result.cell.shots}-shot": result.score(metric) for result in own}
        for model, own in grouped(results, lambda result: result.model).items()
    }
    # No one line gives a baseline at several numbers of trials.
    beside = _baselines(results) if len({result.entry.get("max_trials") for result in results}) == 1 else ()
    return dot_plot(
        first.stem("scores", of_scene=True),
        first.titled(first.scene),
        rows,
        axis=metric.label + ", %" * metric.percent,
        levels={name: score.value for name, score in beside if score.value is not None},
        greatest=metric.bound(first.facts),
    )


def _steps_figure(results: Sequence[Result]) -> Figure:
    """One scene at one number of shots, with a point for each of its files."""
    first, metric, files = results[0], results[0].headline, by_scene(results)
    rows: dict[str, dict[str, Score]] = defaultdict(dict)
    for result in results:
        rows[result.model][result.scene] = result.score(metric)
    for own in files:
        for name, score in _baselines(own):
            rows[name][own[0].scene] = score
    return dot_plot(
        first.stem("steps", f"{first.cell.shots}-shot", slug(first.facts.scene)),
        first.titled(f"{first.facts.scene}, {first.cell.shots}-shot"),
        rows,
        axis=metric.label + ", %" * metric.percent,
        series=[own[0].scene for own in files],
        greatest=metric.bound(first.facts),
    )


def _baselines(results: Sequence[Result]) -> Iterator[tuple[str, Score]]:
    result = fullest(results)
    for name in baselines_of([result]):
        if score := result.baseline(name, result.headline):
            yield name, score
