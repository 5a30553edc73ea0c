"""The horizons: for each scene, every model's curve with its points on one plot."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..report.blocks import INCOMPLETE, Block, Figures, Notice, Score, Section, Table, Value, columns, slug
from ..report.figures import COLOURS, MARKERS, QUIET, Canvas, drawn, wrapped
from ..report.runs import AS_TEXT, ReportedRuns, grouped
from ..runs.folder import Json
from ..runs.formatting import PERCENT
from .compare import scene_key
from .curve import above_chance
from .estimate import accuracy, cautions, write_horizon, write_number

INTRO = (
    "A model's horizon is the number of causal steps that it follows before it is right only half the time, "
    "with lucky guesses taken out."
)
CAPTION = (
    f"{INTRO} A point's area is its number of questions. The bar at 50% is the horizon's 95% interval, and "
    "an arrow there marks a horizon that is off the scale or is only a lower bound."
)
BUDGET_CAPTION = (
    "The horizon if an answer that took more output tokens than the budget counts as wrong, with 95% "
    "intervals. An arrow marks one that is off the scale. The models were not told of any budget."
)


class _Curve(NamedTuple):
    """One run's horizon on one scene."""

    name: str
    horizon: Json
    colour: str
    marker: str

    @property
    def written(self) -> str:
        return write_horizon(self.horizon) + INCOMPLETE * bool(self.horizon["left_out"])

    @property
    def place(self) -> float:
        horizon = self.horizon
        return (
            math.inf if horizon["bound"] == "above" else float(horizon["value"] or horizon["at_least"] or 0)
        )

    @property
    def look(self) -> dict[str, Any]:
        """Of its line: dashed and hollow as text, solid by picture."""
        line, fill = ("--", "none") if self.horizon["state"] == "text" else ("-", self.colour)
        return {"color": self.colour, "ls": line, "lw": 1.1, "mfc": fill}

    def legend(self, result: str) -> Artist:
        label = f"{wrapped(self.name, 56)}: {result}"
        return Line2D([], [], marker=self.marker, markersize=3.4, label=label, **self.look)


def horizon_sections(runs: ReportedRuns) -> Iterator[Section]:
    if not (scenes := _by_scene(runs)):
        return
    figures = [
        drawn(f"horizon-{slug(scene)}-{number}", f"Causal horizon: {scene}", partial(_draw, curves))
        for number, (scene, curves) in enumerate(scenes.items(), 1)
    ]
    first_screen: list[Block] = [Figures("Causal horizon", CAPTION, figures)]
    first_screen += [
        Notice(f"{curve.name}: {caution}")
        for curves in scenes.values()
        for curve in curves
        for caution in cautions(curve.horizon)
    ]
    budgets = [
        drawn(
            f"horizon-tokens-{slug(scene)}-{number}",
            f"Horizon by tokens: {scene}",
            partial(_draw_budgets, own),
        )
        for number, (scene, curves) in enumerate(scenes.items(), 1)
        if (own := [curve for curve in curves if curve.horizon["by_tokens"]])
    ]
    blocks = [_horizons_table(scenes), *first_screen]
    if budgets:
        blocks.append(Figures("Horizon by token budget", BUDGET_CAPTION, budgets))
    blocks.append(_points_table(scenes))
    yield Section("horizon", "Causal horizon", INTRO, blocks, first_screen, tab="Horizon")


def _by_scene(runs: ReportedRuns) -> dict[str, list[_Curve]]:
    """A scene with other parameters is another scene. The longest horizon comes first.

    A model has one colour in every plot, by picture and as text.
    """
    found = [(each, horizon) for each in runs.vlm for horizon in each.run.summary.get("horizons", ())]
    models = dict.fromkeys(each.name.replace(AS_TEXT, "") for each, _ in found)
    looks = dict(zip(models, zip(cycle(COLOURS), cycle(MARKERS[:-1])), strict=False))
    groups = grouped(found, lambda pair: scene_key(pair[0].run, pair[1]["scene"])).values()
    scene_uses, scenes = Counter(own[0][1]["scene"] for own in groups), {}
    for own in groups:
        first, scene, uses = own[0][0], own[0][1]["scene"], Counter(each.name for each, _ in own)
        curves = [
            _Curve(
                each.name + f" ({each.folder})" * (uses[each.name] > 1),
                horizon,
                *looks[each.name.replace(AS_TEXT, "")],
            )
            for each, horizon in own
        ]
        title = scene + f" (as in {first.folder})" * (scene_uses[scene] > 1)
        scenes[title] = sorted(curves, key=lambda curve: -curve.place)
    return scenes


def _horizons_table(scenes: Mapping[str, Sequence[_Curve]]) -> Table:
    rows: list[list[Value]] = [
        [
            *(scene, curve.name, curve.written, write_number(curve.horizon["tokens_per_step"])),
            *(curve.horizon["n"], curve.horizon["unread"], sum(curve.horizon["limited"].values())),
            curve.horizon["left_out"],
        ]
        for scene, curves in scenes.items()
        for curve in curves
    ]
    alerts = ("unread", "limited", "left out")
    header = columns("scene", "model", "horizon", "tokens a step", "questions", *alerts)
    caption = (
        "In steps, with 95% intervals. Tokens are the output of a typical right answer. Unread replies were "
        "unparsed or refused. Limited questions were cut, timed out, failed or had a shrunken picture."
    )
    return Table("horizons", "Horizons", header, rows, caption, keys=2, alerts=alerts)


def _points_table(scenes: Mapping[str, Sequence[_Curve]]) -> Table:
    rows: list[list[Value]] = [
        [
            *(scene, curve.name, point["steps"], point["n"]),
            Score.of(accuracy(point), PERCENT),
            Score(point["chance"], PERCENT, minor=True),
        ]
        for scene, curves in scenes.items()
        for curve in curves
        for point in curve.horizon["points"]
    ]
    header = columns("scene", "model", "steps", "questions", "right", "chance")
    caption = "In %, with 95% intervals. Limited questions are left out."
    return Table("horizon-points", "Answers by steps", header, rows, caption, keys=3, folded=True)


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


def _draw(curves: Sequence[_Curve], canvas: Canvas) -> list[Artist]:
    axes = _axes(canvas, "causal steps", "right beyond chance, %")
    ends = [end for curve in curves for end in curve.horizon["scale"]]
    _log_axis(axes, "x", min(ends), max(ends))
    axes.set_yticks([0, 25, 50, 75, 100])
    axes.axhline(50, color=QUIET, linewidth=0.7)
    for curve in curves:
        _draw_curve(axes, curve)
    axes.set_ylim(min(-8, axes.get_ylim()[0]), 108)
    return [curve.legend(curve.written) for curve in curves]


def _draw_curve(axes: Axes, curve: _Curve) -> None:
    """Draw a run's points, and its curve or its bound."""
    _, horizon, colour, marker = curve
    points, fill = horizon["points"], curve.look["mfc"]
    steps = [point["steps"] for point in points]
    beyond = [100 * (each["right"] / each["n"] - each["chance"]) / (1 - each["chance"]) for each in points]
    areas = [4 + 200 * point["n"] / max(horizon["n"], 100) for point in points]
    axes.scatter(steps, beyond, areas, marker=marker, fc=fill, ec=colour, alpha=0.65, lw=0.7, zorder=3)
    if least := horizon["at_least"]:
        axes.plot([least, 1.4 * least], [50, 50], "|-", color=colour, markevery=[0], markersize=5, zorder=5)
        axes.plot(1.4 * least, 50, ">", color=colour, mfc=fill, markersize=5, zorder=5)
    elif horizon["bound"]:
        end, arrow = (steps[-1] * 1.2, ">") if horizon["bound"] == "above" else (steps[0] / 1.2, "<")
        axes.plot(end, 50, arrow, color=colour, mfc=fill, markersize=5, zorder=5)
    elif horizon["value"]:
        along = np.geomspace(horizon["scale"][0], horizon["scale"][1], 200)
        axes.plot(along, 100 * above_chance(along, horizon["value"], **horizon["curve"]), **curve.look)
        axes.plot(horizon["ci"], [50, 50], "|-", color=colour, linewidth=2, markersize=5, zorder=5)


def _draw_budgets(curves: Sequence[_Curve], canvas: Canvas) -> list[Artist]:
    axes = _axes(canvas, "budget of output tokens for a question", "horizon, steps")
    budgets = [each["tokens"] for curve in curves for each in curve.horizon["by_tokens"]]
    _log_axis(axes, "x", min(budgets), max(budgets))
    asked = [point["steps"] for curve in curves for point in curve.horizon["points"]]
    _log_axis(axes, "y", min(asked), max(asked))
    for curve in curves:
        points, line = curve.horizon["points"], []
        ends = {"above": (points[-1]["steps"], "^"), "below": (points[0]["steps"], "v")}
        for each in curve.horizon["by_tokens"]:
            steps, marker = ends.get(each["bound"], (each["value"], curve.marker))
            line.append((each["tokens"], steps))
            axes.plot(*line[-1], marker=marker, markersize=5 if each["bound"] else 3.4, **curve.look)
            low, high = (end or steps for end in each["ci"])
            axes.vlines(each["tokens"], low, high, curve.colour, lw=0.6, alpha=0.6)
        axes.plot(*zip(*line, strict=True), **curve.look)
    return [
        curve.legend(f"{write_number(curve.horizon['tokens_per_step'])} tokens a step") for curve in curves
    ]
