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
from ...report.blocks import Block, Figure, Figures, Heading, Picture, Pictures, Score, Section, grouped
from ...report.figures import COLOURS, MARKERS, QUIET, Canvas, wrapped
from ...report.samples import SIDES, webp
from ...report.scores import by_data, stem
from ...report.tables import baseline_names, baseline_score, score_of
from ...tasks.experiments.answers import ARROW, STOP, write_labels
from ...tasks.records import Record, Turn
from ..results import VlmResult
from ..turns import picture_path
from .edges import Answers, draw_graphs
from .observed import Observations, first_rows

INTRO = "How far each model gets with a number of trials, and how it played its first episode."
QUOTED = 80  # characters of a reply that could not be read

Curves = Mapping[str, Mapping[int, Score]]
"""By model or baseline, the score with each number of trials."""


def episode_sections(observed: Observations) -> Iterator[Section]:
    scenes = by_data(result for result in observed if result.spec.kind.follows_trials and result.n)
    if not scenes:
        return
    caption = (
        "Each point is a run with that many trials allowed, and its 95% interval. The references play the "
        "same episodes with every label read rightly. Give the report runs at several numbers to get curves."
    )
    blocks: list[Block] = [Figures("Scores against trials", caption, [_curves(x, observed) for x in scenes])]
    blocks += [block for own in scenes for block in _first_episode(own, observed)]
    yield Section("episodes", "Episodes", INTRO, blocks)


def _curves(results: Sequence[VlmResult], observed: Observations) -> Figure:
    def player(result: VlmResult) -> str:
        label = observed[result].run.labels().get("trials")
        return result.model.replace(f", {label}", "") if label else result.model

    first, by_size = results[0], sorted(results, key=lambda result: result.n)  # the largest run has the say
    trials = {result: result.entry.max_trials or 0 for result in results}
    models = {name: {trials[x]: score_of(x) for x in own} for name, own in grouped(by_size, player).items()}
    references = {
        name: {trials[x]: score for x in by_size if (score := baseline_score(x, name))}
        for name in baseline_names(results)
    }
    draw = partial(_draw_curves, models, references, first.headline.label)
    return Figure(f"trials-{stem(first, first.data_name)}", first.data_name, draw)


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


def _first_episode(results: Sequence[VlmResult], observed: Observations) -> Iterator[Block]:
    first, (index, rows) = results[0], first_rows(results, observed)
    records = {result: row.by_seed[0][0] for result, row in rows.items()}
    about = f"{first.data_name}, episode {index}"
    yield Heading(about, "The samples have its prompts, replies and prediction, and other episodes.")
    for place, (result, record) in enumerate(records.items()):
        pictures = list(_pictures(observed[result].run.folder, record))
        yield Pictures(f"The trials of {result.model}", pictures, folded=place > 0)
    graphs = {result.model: _graph(record) for result, record in records.items()}
    figure = Figure(f"graphs-{stem(first, first.data_name)}", about, partial(draw_graphs, graphs))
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
            reply = turn["reply"] if len(turn["reply"]) <= QUOTED else f"{turn['reply'][:QUOTED]}…"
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
    assert isinstance(truth, Mapping) and isinstance(given, Mapping | None)
    existing, graph = set(map(ARROW.join, record["edges"])), {}
    for cause, effect in permutations(record["variables"], 2):
        edge = f"{cause}{ARROW}{effect}"
        if (true := edge in truth["edges"]) or edge not in existing:
            graph[cause, effect] = Answers(
                true, bool(given and edge in given["edges"]), given is None and true
            )
    return graph
