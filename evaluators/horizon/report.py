"""The horizons: for each scene, every model's curve with its points on one plot."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..editing.report import sample_parts as edited_pictures
from ..report.blocks import Block, Figure, Figures, Notice, grouped, slug
from ..report.data_files import DataFiles
from ..report.figures import COLOURS, MARKERS, QUIET, Canvas, wrapped
from ..report.parts import Details, Part
from ..report.runs import ReportedRun
from ..report.tables import differences_table, score_of
from ..runs.compare import compare_results
from ..runs.results import Result
from ..vlm.report.samples import sample_parts
from .curve import above_chance
from .estimate import write_number
from .results import HorizonResult, horizon_results, horizons_table, points_table

CAPTION = (
    "A point's area is its number of questions. The bar at 50% is the horizon's 95% interval, "
    "and an arrow there marks a horizon that is off the scale or is only a lower bound."
)
BUDGET_CAPTION = (
    "The horizon if an answer that took more output tokens than the budget counts as wrong, with 95% "
    "intervals. An arrow marks one that is off the scale. The models were not told of any budget."
)


class _Series(NamedTuple):
    """One run's horizon on one scene, with its look."""

    result: HorizonResult
    colour: str
    marker: str

    @property
    def look(self) -> dict[str, Any]:
        """Of its line: dashed and hollow as text, solid by picture."""
        line, fill = ("--", "none") if self.result.horizon.state == "text" else ("-", self.colour)
        return {"color": self.colour, "ls": line, "lw": 1.1, "mfc": fill}

    def legend(self, score: object) -> Artist:
        state = ", as text" if self.result.horizon.state == "text" else ""
        label = f"{wrapped(self.result.model + state, 56)}: {score}"
        return Line2D([], [], marker=self.marker, markersize=3.4, label=label, **self.look)


def parts(runs: Sequence[ReportedRun[Any]], data: DataFiles) -> Iterator[Part]:
    yield from _details([result for each in runs for result in each.results])
    if asked := [each for each in runs if "editor" not in each.run.settings]:
        yield from sample_parts(asked, data)
    if drawn := [each for each in runs if each not in asked]:
        yield from edited_pictures(drawn, data)


def _details(results: Sequence[Result]) -> Iterator[Details]:
    """The longest horizon comes first. A model has one colour in every plot, by picture and as text."""
    horizons = horizon_results(results)
    models = dict.fromkeys(result.model for result in horizons)
    looks = dict(zip(models, zip(cycle(COLOURS), cycle(MARKERS[:-1])), strict=False))
    pairs = compare_results(
        [(x, y) for x, y in combinations(horizons, 2) if x.data == y.data and x.can_compare(y)]
    )
    for number, (scene, own) in enumerate(grouped(horizons, lambda result: result.data_name).items(), 1):
        own.sort(key=lambda result: -result.merit)
        series, name = [_Series(result, *looks[result.model]) for result in own], f"{slug(scene)}-{number}"
        blocks: list[Block] = [Notice(f"{result.model}: {note}") for result in own for note in result.notes]
        blocks.append(replace(horizons_table(own), name=f"horizons-{name}", title=f"Horizons on {scene}"))
        curves = Figure(f"horizon-{name}", f"Causal horizon: {scene}", partial(_draw_curves, series))
        blocks.append(Figures("Answers against steps", CAPTION, [curves]))
        if paired := [each for each in pairs if each.first in own]:
            blocks.append(
                replace(differences_table(paired), name=f"ratios-{name}", title="Ratios of horizons")
            )
        if counted := [each for each in series if each.result.horizon.by_tokens]:
            budgets = Figure(
                f"horizon-tokens-{name}", f"Horizon by tokens: {scene}", partial(_draw_budgets, counted)
            )
            blocks.append(Figures("Horizon by token budget", BUDGET_CAPTION, [budgets]))
        yield Details(own[0], below=[*blocks, points_table(own)])


def _axes(canvas: Canvas, xlabel: str, ylabel: str) -> Axes:
    canvas.set_size_inches(3.9, 1.7)
    axes = canvas.add_axes((0, 0, 1, 1), xlabel=xlabel, ylabel=ylabel)
    axes.tick_params(length=0, pad=4, labelcolor=QUIET)
    axes.grid()
    return axes


def _log_axis(axes: Axes, name: str, lowest: int, highest: int) -> None:
    """Give the "x" or "y" axis a log scale, with ticks at powers of 2."""
    ticks = [2**power for power in range(highest.bit_length()) if 2**power >= lowest]
    ticks = ticks[:: 1 + len(ticks) * len(f"{highest:,}") // 45]  # so that their labels stay apart
    labels = [f"{tick:,}" for tick in ticks]
    properties = {"scale": "log", "lim": (lowest / 1.4, highest * 1.4), "ticks": ticks, "ticklabels": labels}
    axes.set(**{name + key: value for key, value in properties.items()})
    axes.minorticks_off()


def _draw_curves(series: Sequence[_Series], canvas: Canvas) -> list[Artist]:
    axes = _axes(canvas, "causal steps", "right beyond chance, %")
    ends = [end for each in series for end in each.result.horizon.scale]
    _log_axis(axes, "x", min(ends), max(ends))
    axes.set_yticks([0, 25, 50, 75, 100])
    axes.axhline(50, color=QUIET, linewidth=0.7)
    for each in series:
        _draw_curve(axes, each)
    axes.set_ylim(min(-8, axes.get_ylim()[0]), 108)
    return [each.legend(score_of(each.result)) for each in series]


def _draw_curve(axes: Axes, series: _Series) -> None:
    """Draw a run's points, and its curve or its bound."""
    horizon, colour, fill = series.result.horizon, series.colour, series.look["mfc"]
    steps = [point.steps for point in horizon.points]
    beyond = [100 * (point.right / point.n - point.chance) / (1 - point.chance) for point in horizon.points]
    areas = [4 + 200 * point.n / max(horizon.n, 100) for point in horizon.points]
    axes.scatter(steps, beyond, areas, marker=series.marker, fc=fill, ec=colour, alpha=0.65, lw=0.7, zorder=3)
    if least := horizon.at_least:
        axes.plot([least, 1.4 * least], [50, 50], "|-", color=colour, markevery=[0], markersize=5, zorder=5)
        axes.plot(1.4 * least, 50, ">", color=colour, mfc=fill, markersize=5, zorder=5)
    elif horizon.bound:
        end, arrow = (steps[-1] * 1.2, ">") if horizon.bound == "above" else (steps[0] / 1.2, "<")
        axes.plot(end, 50, arrow, color=colour, mfc=fill, markersize=5, zorder=5)
    elif horizon.value and (curve := horizon.curve):
        along = np.geomspace(horizon.scale[0], horizon.scale[1], 200)
        axes.plot(along, 100 * above_chance(along, horizon.value, curve.slope, curve.ceiling), **series.look)
        axes.plot([horizon.low, horizon.high], [50, 50], "|-", color=colour, lw=2, markersize=5, zorder=5)


def _draw_budgets(series: Sequence[_Series], canvas: Canvas) -> list[Artist]:
    axes = _axes(canvas, "budget of output tokens for a question", "horizon, steps")
    budgets = [budget.tokens for each in series for budget in each.result.horizon.by_tokens]
    _log_axis(axes, "x", min(budgets), max(budgets))
    asked = [point.steps for each in series for point in each.result.horizon.points]
    _log_axis(axes, "y", min(asked), max(asked))
    for each in series:
        points, line = each.result.horizon.points, []
        ends = {"above": (points[-1].steps, "^"), "below": (points[0].steps, "v")}
        for budget in each.result.horizon.by_tokens:
            steps, marker = ends[budget.bound] if budget.bound else (budget.value or 0, each.marker)
            line.append((budget.tokens, steps))
            axes.plot(*line[-1], marker=marker, markersize=5 if budget.bound else 3.4, **each.look)
            low, high = (end or steps for end in budget.ci or (None, None))
            axes.vlines(budget.tokens, low, high, each.colour, lw=0.6, alpha=0.6)
        axes.plot(*zip(*line, strict=True), **each.look)
    return [
        each.legend(f"{write_number(each.result.horizon.tokens_per_step)} tokens a step") for each in series
    ]
