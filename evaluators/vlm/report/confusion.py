"""Which answer is taken for which, in a task whose answer is one of some names."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D

from ...report.blocks import Block, Column, Figure, Figures, Score, Table, Value, columns
from ...report.figures import INK, QUIET, Canvas, drawn, panels, wrapped
from ...report.runs import grouped
from ...runs.formatting import COUNT
from .results import Result, by_scene

CELL = 0.26  # inches
UNREAD = "(unread)"
CENTRED: dict[str, Any] = {"ha": "center", "va": "center", "size": 6.5}
CAPTION = "Rows, averaged over seeds, with the true answer down and the given one across."


def confusion_blocks(results: Sequence[Result]) -> Iterator[Block]:
    scenes = by_scene(results)
    caption = f"{CAPTION} Each model is at its fewest shots; the tables have the others."
    yield Figures("Which answer is taken for which", caption, [_figure(own) for own in scenes], folded=True)
    yield from map(_table, scenes)


def _names(results: Sequence[Result]) -> list[str]:
    return list(dict.fromkeys(name for result in results for name in result.entry["confusion"]["names"]))


def _counts(result: Result, names: Sequence[str]) -> list[list[float]]:
    """A line for each true name, and a column for each given one and then for the unread."""
    matrix = result.entry["confusion"]
    found = {
        (true, given): count
        for true, counts, unread in zip(matrix["names"], matrix["counts"], matrix["unread"], strict=True)
        for given, count in zip([*matrix["names"], None], [*counts, unread], strict=True)
    }
    return [[found.get((true, given), 0) for given in (*names, None)] for true in names]


def _table(results: Sequence[Result]) -> Table:
    first, names = results[0], _names(results)
    rows: list[list[Value]] = [
        [
            result.model,
            result.cell.shots,
            true,
            *(Score(x, COUNT, minor=True) if x % 1 else int(x) for x in counts),
        ]
        for result in results
        for true, counts in zip(names, _counts(result, names), strict=True)
    ]
    header = [*columns("model", "shots", "true"), *(Column(name, "answered") for name in (*names, UNREAD))]
    name, title = first.stem("confusion", of_scene=True), first.titled(f"Confusion counts in {first.scene}")
    return Table(name, title, header, rows, CAPTION, keys=3, folded=True)


def _figure(results: Sequence[Result]) -> Figure:
    by_model = grouped(results, lambda result: result.model).values()
    shown = [min(own, key=lambda result: result.cell.shots) for own in by_model]
    first = shown[0]
    return drawn(first.stem("confusion", of_scene=True), first.titled(first.scene), partial(_draw, shown))


def _draw(results: Sequence[Result], canvas: Canvas) -> list[Artist]:
    """The names are numbered, and the legend spells them out once for all the models."""
    names = _names(results)
    size, marks = len(names), [*(str(number + 1) for number in range(len(names))), "?"]
    found = panels(canvas, len(results), CELL * (size + 2.6), CELL * (size + 2.8))
    for axes, result in zip(found, results, strict=True):
        counts = np.array(_counts(result, names))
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
