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
from ...report.figures import BLUE, INK, ORANGE, PANEL, RULE, Canvas, panels, wrapped
from ...report.scores import stem, titled
from ...runs.formatting import PERCENT
from ..results import VlmResult
from .observed import EDGE, RELATIONS, Observations, Observed, asked_edge, first_rows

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


def edge_blocks(files: Sequence[Sequence[VlmResult]], observed: Observations) -> Iterator[Block]:
    caption = "Each pair is drawn by its commonest answer. Unread means no readable answer, not No."
    figures, many = [_graph_figure(own, observed) for own in files], max(map(len, files)) > FEW_MODELS
    yield Figures("The inferred graphs beside the true one", caption, figures, folded=many)
    yield from (_edges_table(own, observed) for own in files)


def _by_edge(result: VlmResult) -> dict[Edge, Answers]:
    return {
        (x.cause, x.effect): Answers(x.true, x.yes, x.unread or 0)
        for x in result.entry.edges
        if x.yes is not None
    }


def _by_line(result: VlmResult, observed: Observed) -> dict[str, Answers]:
    """The true edges come first. Episodes have no edge in common, so theirs are pooled by relation."""
    if result.facts.fixed_graph:
        edges = sorted(_by_edge(result).items(), key=lambda item: not item[1].true)
        return {" → ".join(edge): answers for edge, answers in edges}
    return {
        name: Answers(name == EDGE, counts["yes"] / counts.total(), counts[None] / counts.total())
        for name in RELATIONS
        if (counts := observed.by_relation.get(name))
    }


def _edges_table(results: Sequence[VlmResult], observed: Observations) -> Table:
    first, found = results[0], {result: _by_line(result, observed[result]) for result in results}
    truths = {line: answers.true for each in found.values() for line, answers in each.items()}
    rows: list[list[Value]] = [
        [line, "yes" if true else "no", *(_said_yes(found[result].get(line), result) for result in results)]
        for line, true in truths.items()
    ]
    header = [*columns("pair", "truth"), *(Column(result.model, "said yes") for result in results)]
    caption = "In % of replies. Missed and spurious mark the pairs whose commonest answer is wrong."
    if not first.facts.fixed_graph:
        caption += " Each episode has its own graph, so the pairs of all are pooled by their relation."
    name, title = (
        stem(first, "edges", first.data_name),
        titled(first, f"Answers by edge in {first.data_name}"),
    )
    return Table(name, title, header, rows, caption, keys=2, folded=True)


def _said_yes(answers: Answers | None, result: VlmResult) -> Score | None:
    if answers is None:
        return None
    remarks = [answers.kind] if answers.kind in ("missed", "spurious") else []
    remarks += [f"{PERCENT.write(answers.unread)} unread"] if answers.unread else []
    return Score(answers.yes, PERCENT, incomplete=result.incomplete, remarks=remarks, minor=not remarks)


def _graph_figure(results: Sequence[VlmResult], observed: Observations) -> Figure:
    """Of a fixed graph over all rows, or else of the first episode."""
    first = results[0]
    if first.facts.fixed_graph:
        about, graphs = first.data_name, {result.model: _by_edge(result) for result in results}
    else:
        index, rows = first_rows(results, observed)
        about = f"{first.data_name}, episode {index} alone"
        graphs = {
            result.model: {
                asked_edge(x): Answers(x["answer"] == "yes", x["parsed"] == "yes", x["parsed"] is None)
                for x in row.by_seed[0]
            }
            for result, row in rows.items()
        }
    return Figure(stem(first, "graphs", first.data_name), titled(first, about), partial(draw_graphs, graphs))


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
