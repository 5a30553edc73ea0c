"""Which answer is taken for which, in a task whose answer is one of some names."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D

from ...report.blocks import Figure, Figures, grouped
from ...report.figures import INK, QUIET, Canvas, panels, wrapped
from ...report.scores import stem, titled
from ..results import VlmResult
from ..tables import CONFUSION, confusion_counts, confusion_names

CELL = 0.26  # inches
CENTRED: dict[str, Any] = {"ha": "center", "va": "center", "size": 6.5}


def confusion_figures(files: Sequence[Sequence[VlmResult]]) -> Figures:
    caption = f"{CONFUSION} Each model is at its fewest shots; the tables have the others."
    return Figures("Which answer is taken for which", caption, list(map(_figure, files)), folded=True)


def _figure(results: Sequence[VlmResult]) -> Figure:
    first, by_model = results[0], grouped(results, lambda result: result.model).values()
    shown = [min(own, key=lambda result: result.cell.shots) for own in by_model]
    name, title = stem(first, "confusion", first.data_name), titled(first, first.data_name)
    return Figure(name, title, partial(_draw, shown))


def _draw(results: Sequence[VlmResult], canvas: Canvas) -> list[Artist]:
    """The names are numbered, and the legend spells them out once for all the models."""
    names = confusion_names(results)
    size, marks = len(names), [*(str(number + 1) for number in range(len(names))), "?"]
    found = panels(canvas, len(results), CELL * (size + 2.6), CELL * (size + 2.8))
    for axes, result in zip(found, results, strict=True):
        counts = np.array(confusion_counts(result, names))
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.pcolormesh(shares, cmap="Blues", vmin=-0.03, vmax=1.1, edgecolors="white", linewidth=0.6)
        axes.set(xlim=(-1, size + 1.6), ylim=(size + 0.3, -2.5))
        title = wrapped(f"{result.model}, {result.cell.shots}-shot", 4 * size + 10)
        axes.text((size + 1) / 2, -0.8, title, ha="center", va="bottom", size=7)
        axes.text(-0.75, size / 2, "true", rotation=90, color=QUIET, **CENTRED)
        for place, mark in enumerate(marks):
            axes.text(place + 0.5, -0.3, mark, color=QUIET, **CENTRED)
        for line, mark in enumerate(marks[:-1]):
            axes.text(-0.25, line + 0.5, mark, color=QUIET, **CENTRED)
        for line, place in zip(*counts.nonzero(), strict=True):
            colour = "white" if shares[line, place] > 0.6 else INK
            count = f"{round(counts[line, place], 1):g}"
            axes.text(place + 0.5, line + 0.5, count, color=colour, in_layout=False, **CENTRED)
    labels = [f"{mark}: {wrapped(name, 30)}" for mark, name in zip(marks, [*names, "unread"], strict=True)]
    return [Line2D([], [], linestyle="none", label=label) for label in labels]
