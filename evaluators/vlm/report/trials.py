"""Experiments: scores against the number of trials."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any

from matplotlib.artist import Artist

from ...report.blocks import Figure, Figures, Score, grouped
from ...report.figures import COLOURS, MARKERS, QUIET, Canvas, wrapped
from ...report.scores import stem
from ...report.tables import baseline_names, baseline_score, score_of
from ..results import VlmResult

CAPTION = (
    "Each point is a run with that many trials allowed, and its 95% interval. The references play the same "
    "episodes with every label read rightly."
)
Curves = Mapping[str, Mapping[int, Score]]
"""By model or baseline, the score with each number of trials."""


def trials_figure(results: Sequence[VlmResult]) -> Figures:
    """Of one file."""
    first, by_size = results[0], sorted(results, key=lambda result: result.n)  # the largest run has the say
    trials = {result: result.entry.max_trials or 0 for result in results}
    by_model = grouped(results, lambda result: result.model)
    models = {name: {trials[x]: score_of(x) for x in own} for name, own in by_model.items()}
    references = {
        name: {trials[x]: score for x in by_size if (score := baseline_score(x, name))}
        for name in baseline_names(results)
    }
    draw = partial(_draw_curves, models, references, first.headline.label)
    figure = Figure(f"trials-{stem(first, first.data_name)}", first.data_name, draw)
    return Figures("Scores against trials", CAPTION, [figure])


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
