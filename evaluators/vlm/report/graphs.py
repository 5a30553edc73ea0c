"""The graphs that models inferred, drawn with their wrong edges marked, and their answers about each edge."""

import cmath
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import permutations
from typing import NamedTuple

from ....scm.graph import Edge
from ...report.blocks import Block, Column, Figure, Figures, Score, Table, Value, columns, visible_lines
from ...report.scores import stem, titled
from ...runs.formatting import PERCENT
from ...tasks.experiments.answers import ARROW
from ...tasks.records import Record
from ..results import VlmResult
from .observed import EDGE, RELATIONS, Observations, Observed, asked_edge

STYLES = {
    "found": 'stroke="#0b66ad"',
    "spurious": 'stroke="#d55e00"',
    "missed": 'stroke="#d55e00" stroke-dasharray="2 3"',
    "unread": 'stroke="#a8adb4" stroke-dasharray="6 3"',
}
NODE = complex(36, 17)  # half the width and half the height that a variable takes, in pixels
BARB = cmath.rect(8, 0.4)  # of an arrow's head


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


Graph = Mapping[Edge, Answers]


def graph_of_row(records: Sequence[Record]) -> Graph:
    """From a question about each ordered pair."""
    return {
        asked_edge(x): Answers(x["answer"] == "yes", x["parsed"] == "yes", x["parsed"] is None)
        for x in records
    }


def graph_of_episode(record: Record) -> Graph:
    """From the answer after some trials. Edges that no trial reveals are left out."""
    truth, given = record["answer"], record["parsed"]
    assert isinstance(truth, Mapping) and isinstance(given, Mapping | None)
    existing, graph = set(map(ARROW.join, record["edges"])), {}
    for cause, effect in permutations(record["variables"], 2):
        edge = f"{cause}{ARROW}{effect}"
        if (true := edge in truth["edges"]) or edge not in existing:
            said = bool(given and edge in given["edges"])
            graph[cause, effect] = Answers(true, said, given is None and true)
    return graph


def as_svg(graph: Graph, title: str = "") -> str:
    """The variables stand round a ring, with the title above them and the legend below."""
    names = list(dict.fromkeys(name for edge in graph for name in edge))
    radius, turn = max(85, 19 * len(names)), math.tau / max(1, len(names))
    places = {
        name: cmath.rect(radius, turn * (place - 0.5) - math.pi / 2) for place, name in enumerate(names)
    }
    right, bottom = radius + NODE.real + 10, max((x.imag for x in places.values()), default=0) + 45
    top = min((x.imag for x in places.values()), default=0) - 50
    shapes = [_text(title, complex(0, top + 16), 42), *(_text(name, x, 11) for name, x in places.items())]
    for (cause, effect), answers in graph.items():
        along = (places[effect] - places[cause]) / abs(places[effect] - places[cause])
        inside = along / max(abs(along.real) / NODE.real, abs(along.imag) / NODE.imag)
        if answers.kind:
            shapes.append(
                _arrow(
                    places[cause] + inside + 4j * along, places[effect] - inside + 4j * along, answers.kind
                )
            )
    used = [kind for kind in STYLES if any(answers.kind == kind for answers in graph.values())]
    for place, kind in enumerate(used):
        at = complex(62 * (place + 0.5 - len(used) / 2), bottom - 8)
        shapes += [_arrow(at - 16 - 12j, at + 16 - 12j, kind), _text(kind, at, 11)]
    box = f'viewBox="{-right} {top:.0f} {2 * right} {bottom - top:.0f}" width="{2 * right}"'
    font = 'font-family="sans-serif" font-size="12" text-anchor="middle"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {box} {font}>{"".join(shapes)}</svg>'


def _text(text: str, centre: complex, width: int) -> str:
    lines = textwrap.wrap(" ".join(visible_lines(text)), width)
    top = centre.imag + 4 - 6.5 * (len(lines) - 1)
    return "".join(
        f'<text x="{centre.real:.0f}" y="{top + 13 * k:.0f}">{escape(x)}</text>' for k, x in enumerate(lines)
    )


def _arrow(start: complex, end: complex, kind: str) -> str:
    back = (start - end) / abs(start - end)
    points = (start, end, end + back * BARB, end, end + back * BARB.conjugate())
    path = "M{} L{} M{} L{} L{}".format(*(f"{point.real:.1f},{point.imag:.1f}" for point in points))
    return f'<path class="{kind}" d="{path}" fill="none" stroke-width="1.6" {STYLES[kind]}/>'


def edge_blocks(results: Sequence[VlmResult], observed: Observations) -> Iterator[Block]:
    """Of one file. Where each row has its own graph, the samples draw it."""
    first = results[0]
    if first.facts.fixed_graph:
        name = stem(first, "graph", first.data_name)
        figures = [Figure(name, x.model, as_svg(_by_edge(x), x.model)) for x in results]
        caption = "Each pair is drawn by its commonest answer. Unread means no readable answer, not No."
        yield Figures(f"The graphs inferred of {first.data_name}", caption, figures)
    yield _edges_table(results, observed)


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
