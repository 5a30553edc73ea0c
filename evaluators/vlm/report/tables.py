"""Tables of scores: one of all the tasks, and those of one task under one protocol."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...backends.baselines.registry import TRUE_STATE_COPY
from ...report.blocks import Column, Score, Span, Table, Value, When, columns, slug, spaced
from ...report.runs import grouped
from ...tasks.metrics import Metric
from .results import (
    AFTER_ALONE,
    ALERTS,
    COUNTED,
    Result,
    baselines_of,
    by_scene,
    by_shots,
    fullest,
    reply_counts,
)

AFTER_ALONE_NOTE = (
    f"{AFTER_ALONE.capitalize()} is the audit's guess of the target from the true values after the "
    "intervention, over the file's query rows. It learns from the support split, and so is low on a small "
    "file."
)


def glance_tables(results: Sequence[Result]) -> Iterator[When]:
    """For each protocol and number of shots, every headline score with its baselines beside it."""
    offered = sorted({result.cell.shots for result in results})
    for protocol, asked in grouped(results, lambda result: result.protocol).items():
        by_task = grouped(asked, lambda result: result.task.name).values()
        shown = [each for own in by_task for each in by_shots(own, offered)]
        for shots in offered:
            lines = [own for choices, found in shown if str(shots) in choices for own in by_scene(found)]
            name = slug(protocol) + f"-{shots}-shot" * (shots != offered[0])
            yield When({"protocol": [protocol], "shots": [str(shots)]}, [_glance_table(name, lines)])


def _glance_table(name: str, lines: Sequence[Sequence[Result]]) -> Table:
    results = [result for own in lines for result in own]
    models, baselines = list(dict.fromkeys(result.model for result in results)), baselines_of(results)
    rows: list[list[Value]] = []
    for own in lines:
        cell, metric = own[0].cell, own[0].headline
        scores = {result.model: _among(result, metric, own) for result in own}
        beside = [_span(own, baseline, metric) for baseline in baselines]
        task = own[0].task.name + f", {cell.shots}-shot" * bool(cell.shots)
        rows.append([task, own[0].scene, *map(scores.get, models), *beside, metric.label])
    header = [*(Column(x, "models") for x in models), *(Column(x, "baselines") for x in baselines)]
    header = [*columns("task", "scene"), *header, Column("metric")]
    title = f"Every model and scene: {results[0].protocol_words}"
    caption = "Headline scores with 95% intervals." + _asides(results, rows)
    return Table(name, title, header, rows, caption, keys=2, folded=True, stacked=True)


def _units(results: Sequence[Result]) -> str:
    metrics = {metric.label: metric for result in results for metric in result.metrics}
    counts = [label for label, metric in metrics.items() if not metric.percent]
    lower = [label for label, metric in metrics.items() if metric.lower_is_better]
    seeds = any(result.score(result.headline).sd is not None for result in results)
    sentences = {
        "Scores are in %" + f", but for {' and '.join(counts)}" * bool(counts): len(counts) < len(metrics),
        f"Lower is better for {' and '.join(lower)}": lower,
        "Brackets hold 95% intervals over rows" + "; sd is over seeds" * seeds: True,
    }
    return " ".join(f"{sentence}." for sentence, applies in sentences.items() if applies)


def _asides(results: Sequence[Result], rows: Sequence[Sequence[Value]]) -> str:
    """What a reader must know about the baselines in these rows."""
    ranges = any(isinstance(cell, Span) and cell.low != cell.high for row in rows for cell in row)
    fixed = dict.fromkeys(result.scene for result in results if result.entry.get("recallable"))
    asides = {
        "A reply with no readable answer counts as wrong.": any(result.unread for result in results),
        "A baseline has a range where it differs between runs.": ranges,
        f"{TRUE_STATE_COPY} is told the factual labels, which prompts withhold.": (
            TRUE_STATE_COPY in baselines_of(results)
        ),
        AFTER_ALONE_NOTE: AFTER_ALONE in baselines_of(results),
        f"A fixed graph ({', '.join(fixed)}) can be recalled without looking.": bool(fixed),
    }
    return "".join(f" {aside}" for aside, applies in asides.items() if applies)


def scores_table(results: Sequence[Result]) -> Table:
    """As in the paper: models down, scenes across, and the baselines below."""
    scenes = {own[0].scene: own for own in by_scene(results)}
    across = [(scene, metric) for scene, own in scenes.items() for metric in fullest(own).metrics]
    rows: list[list[Value]] = []
    for key, line in grouped(results, lambda result: (result.model, result.cell.shots)).items():
        own = {result.scene: result for result in line}
        rows.append(
            [*key, *(_among(own[x], metric, scenes[x]) if x in own else None for x, metric in across)]
        )
    references: list[list[Value]] = [
        [name, None, *(_span(scenes[scene], name, metric) for scene, metric in across)]
        for name in baselines_of(results)
    ]
    sizes = {scene: sorted({result.entry["n"] for result in own}) for scene, own in scenes.items()}
    counts = (f"{scene} {n[0]:,}" + f" to {n[-1]:,}" * (len(n) > 1) for scene, n in sizes.items())
    caption = f"{_units(results)} Rows scored: {', '.join(counts)}.{_asides(results, references)}"
    header = [*columns("model", "shots"), *(Column(metric.label, scene) for scene, metric in across)]
    title = results[0].titled("Scores")
    return Table(results[0].stem(), title, header, rows, caption, references, keys=2, folded=True)


def _among(result: Result, metric: Metric, rivals: Sequence[Result]) -> Score:
    """Its score, which says so if it rests on fewer rows than a rival's."""
    score, rows = result.score(metric), result.entry["n"]
    fewer = not score.minor and rows < max(rival.entry["n"] for rival in rivals)
    return replace(score, remarks=[f"n = {rows:,}", *score.remarks]) if fewer else score


def _span(results: Sequence[Result], baseline: str, metric: Metric) -> Span | None:
    scores = (result.baseline(baseline, metric) for result in results)
    values = [score.value for score in scores if score and score.value is not None]
    return Span(min(values), max(values), metric.scale) if values else None


def details_table(results: Sequence[Result]) -> Table:
    """A line for each score, with the baselines on its own rows and the replies by status."""
    baselines = baselines_of(results)
    rows: list[list[Value]] = [
        [
            *(result.model, result.scene, result.cell.shots, metric.label),
            *(result.entry["n"], replace(result.score(metric), remarks=())),
            *(result.baseline(name, metric) for name in baselines),
            *map(reply_counts([result.entry]).get, COUNTED),
        ]
        for result in results
        for metric in result.metrics
    ]
    header = columns("model", "scene", "shots", "metric", "n", "score", *baselines, *map(spaced, COUNTED))
    name, title = (
        results[0].stem("details"),
        results[0].titled("Each score with its baselines and reply counts"),
    )
    return Table(name, title, header, rows, _units(results), keys=4, folded=True, alerts=ALERTS)


def breakdown_tables(results: Sequence[Result]) -> Iterator[Table]:
    """For each scene, the scores by target, and by how many variables the intervention changes."""
    for number, own in enumerate(by_scene(x for x in results if not x.facts.steps), 1):
        targets = {name: name for name in own[0].facts.names}
        changes = {str(count): f"{count} changed" for count in range(len(targets) + 1)}
        for key, words, parts in [
            ("by_target", "By target", targets),
            ("by_changes", "By how many variables change", changes),
        ]:
            metrics = [x for x in fullest(own).metrics if x.name == own[0].headline.name or x.by_target]
            cells = {
                Column(metric.label, heading): [_part(result, key, part, metric) for result in own]
                for part, heading in parts.items()
                for metric in metrics
            }
            cells = {x: found for x, found in cells.items() if any(s and s.value is not None for s in found)}
            rows = [[x.model, x.cell.shots, *line] for x, *line in zip(own, *cells.values(), strict=True)]
            name, title = (
                own[0].stem(key.replace("_", "-"), str(number)),
                own[0].titled(f"{words} in {own[0].scene}"),
            )
            if cells:
                header = [*columns("model", "shots"), *cells]
                yield Table(name, title, header, rows, _units(own), keys=2, folded=True)


def _part(result: Result, key: str, name: str, metric: Metric) -> Score | None:
    part = result.entry.get(key, {}).get(name)
    return result.score(metric, part) if part else None
