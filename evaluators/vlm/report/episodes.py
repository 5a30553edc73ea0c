"""Experiments: scores against the number of trials, and each model's first episode turn by turn."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle, permutations
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from matplotlib.artist import Artist

from ....core.errors import InputError
from ....datasets.store.layout import Array
from ...report.blocks import Block, Figure, Figures, Heading, Picture, Pictures, Score, Section
from ...report.browser import SIDES, webp
from ...report.figures import COLOURS, MARKERS, QUIET, Canvas, drawn, wrapped
from ...report.runs import grouped, trials_mark
from ...tasks.experiments.answers import ARROW, STOP, Findings, write_labels
from ...tasks.records import Record, Turn
from ..turns import picture_path
from .edges import Answers, draw_graphs
from .results import Result, baselines_of, by_scene

INTRO = "How far each model gets with a number of trials, and how it played its first episode."
QUOTED = 80  # characters of a reply that could not be read

Curves = Mapping[str, Mapping[int, Score]]
"""By model or baseline, the score with each number of trials."""


def episode_sections(results: Sequence[Result]) -> Iterator[Section]:
    scenes = by_scene(result for result in results if result.task.kind is Findings and result.first_row)
    if not scenes:
        return
    caption = (
        "Each point is a run with that many trials allowed, and its 95% interval. The references play the "
        "same episodes with every label read rightly. Give the report runs at several numbers to get curves."
    )
    blocks: list[Block] = [Figures("Scores against trials", caption, list(map(_curves_figure, scenes)))]
    blocks += [block for own in scenes for block in _first_episode(own)]
    yield Section("episodes", "Episodes", INTRO, blocks)


def _curves_figure(results: Sequence[Result]) -> Figure:
    first, metric = results[0], results[0].headline
    by_size = sorted(results, key=lambda result: result.entry["n"])  # so that the largest run has the say
    by_model = grouped(
        by_size, lambda result: result.model.replace(f", {trials_mark(result.source.run)}", "")
    )
    models = {name: {x.entry["max_trials"]: x.score(metric) for x in own} for name, own in by_model.items()}
    references = {
        name: {x.entry["max_trials"]: score for x in by_size if (score := x.baseline(name, metric))}
        for name in baselines_of(results)
    }
    name = f"trials-{first.stem(of_scene=True)}"
    return drawn(name, first.scene, partial(_draw_curves, models, references, metric.label))


def _draw_curves(models: Curves, references: Curves, axis: str, canvas: Canvas) -> list[Artist]:
    trials = sorted({count for curve in models.values() for count in curve})
    canvas.set_size_inches(3.4, 1.9)
    axes = canvas.add_axes((0, 0, 1, 1), xlabel="trials allowed", ylabel=f"{axis}, %", xticks=trials)
    axes.set(xlim=(trials[0] - 0.5, trials[-1] + 0.5), ylim=(-4, 104))
    axes.tick_params(length=0, pad=4, labelcolor=QUIET)
    axes.grid()

    def points(curve: Mapping[int, Score]) -> tuple[list[int], list[float]]:
        return sorted(curve), [100 * (curve[count].value or 0) for count in sorted(curve)]

    legend: list[Artist] = []
    for (name, curve), colour, marker in zip(models.items(), cycle(COLOURS), cycle(MARKERS)):
        style: dict[str, Any] = {"color": colour, "linewidth": 1.1, "zorder": 3}
        legend += axes.plot(*points(curve), marker=marker, markersize=3.4, label=wrapped(name, 56), **style)
        for count, score in curve.items():
            axes.plot([count, count], [100 * end for end in score.ci or (0, 0)], alpha=0.6, **style)
    for (name, curve), marker, line in zip(references.items(), cycle("_x+"), cycle([":", "--", "-."])):
        legend += axes.plot(*points(curve), marker + line, color=QUIET, lw=0.9, markersize=6, label=name)
    return legend


def _first_episode(results: Sequence[Result]) -> Iterator[Block]:
    rows = {result: result.first_row for result in results if result.first_row}
    index, first = min(row.index for row in rows.values()), results[0]
    records = {result: row.by_seed[0][0] for result, row in rows.items() if row.index == index}
    about, stem = f"{first.scene}, episode {index}", first.stem(of_scene=True)
    yield Heading(about, "The samples have its prompts, replies and prediction, and other episodes.")
    for place, (result, record) in enumerate(records.items()):
        pictures = list(_pictures(result.source.run.folder, record))
        yield Pictures(f"The trials of {result.model}", pictures, folded=place > 0)
    graphs = {result.model: _graph(record) for result, record in records.items()}
    figure = drawn(f"graphs-{stem}", about, partial(draw_graphs, graphs))
    yield Figures("The graphs beside the true one", "Edges that no trial reveals are left out.", [figure])


def _pictures(folder: Path, record: Record) -> Iterator[Picture]:
    for name, caption in captioned_pictures(record):
        try:
            yield Picture(webp(read_picture(folder, name), SIDES[0]), caption)
        except InputError:
            yield Picture("", caption)


def captioned_pictures(record: Record) -> Iterator[tuple[str, list[str]]]:
    """The name of each picture of an episode, or "" if it is not kept, and the move that led to it."""
    turns, seen = record["turns"], iter(record["details"]["seen"])
    rest = next(seen)["labels"]
    captions = [["At the start", write_labels(rest)]]
    for number, turn in enumerate((turn for turn in turns if turn["parsed"] != STOP), 1):
        if turn["parsed"] is None:
            reply = turn["reply"][:QUOTED] + "…" * (len(turn["reply"]) > QUOTED)
            captions.append([f"Trial {number} is wasted", f"The reply ({turn['status']}) was: {reply}"])
        else:
            labels = next(seen)["labels"]
            changed = {name: label for name, label in (labels or rest).items() if label != rest[name]}
            outcome = f"Changed: {write_labels(changed)}" if labels else "The scene refused it."
            captions.append([f"Trial {number} holds {write_labels(turn['parsed'])}", outcome])
    shown: list[Turn | Record] = [*turns, record]
    # The picture after a stop shows nothing new, and has no caption.
    return zip((each.get("picture", "") for each in shown), captions, strict=False)


def read_picture(folder: Path, name: str) -> Array:
    """A picture that a run has kept. Raises `InputError` if it is not there."""
    try:
        with PIL.Image.open(picture_path(folder, name)) as image:
            return np.asarray(image.convert("RGB"))
    except (OSError, ValueError) as error:
        raise InputError(f"a turn's picture in {folder}: {error}") from error


def _graph(record: Record) -> dict[tuple[str, str], Answers]:
    truth, given = record["answer"], record["parsed"]
    assert isinstance(truth, Mapping) and not isinstance(given, str)
    existing, graph = set(map(ARROW.join, record["edges"])), {}
    for cause, effect in permutations(record["variables"], 2):
        edge = f"{cause}{ARROW}{effect}"
        if (true := edge in truth["edges"]) or edge not in existing:
            graph[cause, effect] = Answers(
                true, bool(given and edge in given["edges"]), given is None and true
            )
    return graph
