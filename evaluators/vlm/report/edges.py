"""What models said of each edge: a table of their answers, and their graphs beside the true one."""

import cmath
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from ....scm.graph import Edge
from ...report.blocks import Block, Column, Figure, Figures, Score, Table, Value, columns
from ...report.figures import BLUE, INK, ORANGE, PANEL, RULE, Canvas, drawn, panels, wrapped
from ...runs.formatting import PERCENT
from .results import RELATIONS, Result, asked_edge, by_scene

STYLES: dict[str, dict[str, Any]] = {
    "true": {"color": INK},
    "found": {"color": BLUE},
    "spurious": {"color": ORANGE},
    "missed": {"color": ORANGE, "linestyle": (0, (1, 1.5))},
    "unread": {"color": "#a8adb4", "linestyle": (0, (4, 2))},
}
FEW_MODELS = 3  # beyond which the graphs are folded away
NODE = complex(0.29, 0.15)  # half the width and half the height of a variable's box, in inches


class Answers(NamedTuple):
    """The replies about one ordered pair, as shares."""

    true: bool
    yes: float
    unread: float

    @property
    def kind(self) -> str:
        """By the commonest answer: one of `STYLES`, or "" for a rightly absent edge."""
        no = 1 - self.yes - self.unread
        if self.unread > max(self.yes, no):
            return "unread"
        if self.yes > no:
            return "found" if self.true else "spurious"
        return "missed" if self.true else ""


def edge_blocks(results: Sequence[Result]) -> Iterator[Block]:
    scenes = by_scene(results)
    caption = "Each pair is drawn by its commonest answer. Unread means no readable answer, not No."
    figures, many = [_graph_figure(own) for own in scenes], any(len(own) > FEW_MODELS for own in scenes)
    yield Figures("The inferred graphs beside the true one", caption, figures, folded=many)
    for own in scenes:
        yield _edges_table(own)


def _by_edge(result: Result) -> dict[Edge, Answers]:
    asked = (edge for edge in result.entry["edges"] if edge["yes"] is not None)
    return {(x["cause"], x["effect"]): Answers(x["true"], x["yes"], x["unread"]) for x in asked}


def _by_line(result: Result) -> dict[str, Answers]:
    """The true edges come first. Episodes have no edge in common, so theirs are pooled by relation."""
    if "edges" in result.entry:
        edges = sorted(_by_edge(result).items(), key=lambda item: not item[1].true)
        return {" → ".join(edge): answers for edge, answers in edges}
    return {
        name: Answers(name == RELATIONS[0], counts["yes"] / counts.total(), counts[None] / counts.total())
        for name in RELATIONS
        if (counts := result.answers_by_relation.get(name))
    }


def _edges_table(results: Sequence[Result]) -> Table:
    first, found = results[0], [_by_line(result) for result in results]
    truths = {line: answers.true for each in found for line, answers in each.items()}
    rows: list[list[Value]] = [
        [
            line,
            "yes" if true else "no",
            *(_said_yes(x.get(line), r) for x, r in zip(found, results, strict=True)),
        ]
        for line, true in truths.items()
    ]
    header = [*columns("pair", "truth"), *(Column(result.model, "said yes") for result in results)]
    caption = "In % of replies. Missed and spurious mark the pairs whose commonest answer is wrong."
    if "edges" not in first.entry:
        caption += (
            " Each episode has its own graph, so the pairs of all episodes are pooled by their relation."
        )
    name, title = first.stem("edges", of_scene=True), first.titled(f"Answers by edge in {first.scene}")
    return Table(name, title, header, rows, caption, keys=2, folded=True)


def _said_yes(answers: Answers | None, result: Result) -> Score | None:
    if answers is None:
        return None
    remarks = [answers.kind] if answers.kind in ("missed", "spurious") else []
    remarks += [f"{PERCENT.write(answers.unread)} unread"] if answers.unread else []
    return Score(answers.yes, PERCENT, incomplete=result.incomplete, remarks=remarks, minor=not remarks)


def _graph_figure(results: Sequence[Result]) -> Figure:
    """Of a fixed graph over all rows, or else of the first episode."""
    first = results[0]
    if "edges" in first.entry:
        about, graphs = first.scene, {result.model: _by_edge(result) for result in results}
    else:
        rows = {result.model: result.first_row for result in results if result.first_row}
        index = min(row.index for row in rows.values())
        about = f"{first.scene}, episode {index} alone"
        graphs = {
            model: {
                asked_edge(x): Answers(x["answer"] == "yes", x["parsed"] == "yes", x["parsed"] is None)
                for x in row.by_seed[0]
            }
            for model, row in rows.items()
            if row.index == index
        }
    return drawn(first.stem("graphs", of_scene=True), first.titled(about), partial(draw_graphs, graphs))


def draw_graphs(graphs: Mapping[str, Mapping[Edge, Answers]], canvas: Canvas) -> list[Artist]:
    asked = next(iter(graphs.values()))
    names = list(dict.fromkeys(name for edge in asked for name in edge))
    kinds = [("the true graph", {edge: "true" for edge, answers in asked.items() if answers.true})]
    kinds += [(model, {e: x.kind for e, x in found.items() if x.kind}) for model, found in graphs.items()]
    # Round a ring, so that each variable has the same place in every graph.
    radius, turn = max(0.68, 0.15 * len(names)), math.tau / len(names)
    ring = [cmath.rect(radius, math.pi / 2 + turn / 2 - turn * place) for place in range(len(names))]
    places = {name: complex(point.real, 0.8 * point.imag) for name, point in zip(names, ring, strict=True)}
    reach = max(point.real for point in places.values()) + NODE.real + 0.1
    heights = [point.imag for point in places.values()]
    bottom, top = min(heights) - NODE.imag - 0.08, max(heights) + NODE.imag + 0.05
    found = panels(canvas, len(kinds), 2 * reach, top + 0.35 - bottom)
    for axes, (title, edges) in zip(found, kinds, strict=True):
        axes.set(xlim=(-reach, reach), ylim=(bottom, top + 0.35))
        axes.text(0, top, wrapped(title, int(30 * reach)), ha="center", va="bottom", size=7)
        _draw_graph(axes, places, edges)
    used = {kind for _, edges in kinds for kind in edges.values()}
    return [Line2D([], [], label=kind, lw=1.1, **style) for kind, style in STYLES.items() if kind in used]


def _draw_graph(axes: Axes, places: Mapping[str, complex], edges: Mapping[Edge, str]) -> None:
    box = {"boxstyle": "round,pad=0.25", "facecolor": PANEL, "edgecolor": RULE, "linewidth": 0.5}
    for name, place in places.items():
        axes.text(place.real, place.imag, wrapped(name, 10), ha="center", va="center", size=6.5, bbox=box)
    for (cause, effect), kind in edges.items():
        along = (places[effect] - places[cause]) / abs(places[effect] - places[cause])
        inside = along / max(abs(along.real) / NODE.real, abs(along.imag) / NODE.imag)
        aside = along * 0.04j if (effect, cause) in edges else 0
        start, end = places[cause] + inside + aside, places[effect] - inside + aside
        ends = (start.real, start.imag), (end.real, end.imag)
        line = FancyArrowPatch(
            *ends, arrowstyle="-|>", mutation_scale=7, shrinkA=0, shrinkB=0, **STYLES[kind]
        )
        line.set_in_layout(False)
        axes.add_artist(line)
