"""Drawing figures with matplotlib, as SVG and PDF. A figure holds its own title and legend."""

import io
import math
import re
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import cycle

import matplotlib.figure
import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from .blocks import INCOMPLETE, Figure, Score, visible_lines

Canvas = matplotlib.figure.Figure

INK, QUIET, RULE, PANEL = "#1f2328", "#5f6670", "#d9d9d9", "#f3f3f3"
COLOURS = ("#0b66ad", "#d55e00", "#009e73", "#b0509a", "#c99700", "#3fa7dc", INK)  # after Okabe and Ito
MARKERS = "osD^vPX"
_DASHES = ((1, 2), (4, 2), (6, 2, 1, 2), (9, 3), (3, 1, 1, 1, 1, 1))
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_STYLE = {
    "font.size": 7.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": INK,
    "text.parse_math": False,  # a dollar sign in a model's name is a dollar sign
    "axes.edgecolor": QUIET,
    "axes.labelcolor": QUIET,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": RULE,
    "grid.linewidth": 0.4,
    "xtick.color": QUIET,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "dolab",
}


def render(title: str, draw: Callable[[Canvas], Sequence[Artist]]) -> tuple[dict[str, bytes], float]:
    """A figure in the report's style: its files by extension, and its width in inches."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG has them, in the reader's fonts
        canvas = Canvas(dpi=72)
        FigureCanvasAgg(canvas)
        _frame(canvas, title, draw(canvas))
        box, files = canvas.get_tightbbox().padded(0.06), {}
        for suffix, metadata in _NO_DATE.items():
            written = io.BytesIO()
            canvas.savefig(written, format=suffix, bbox_inches=box, metadata=metadata)
            files[suffix] = written.getvalue()
    return files, box.width


def _frame(canvas: Canvas, title: str, legend: Sequence[Artist]) -> None:
    """Put the title above all that is drawn, and the legend below it."""
    box, (width, height) = canvas.get_tightbbox(), canvas.get_size_inches()
    heading = wrapped(title, int(12.5 * box.width))
    # Not bold, since each font that a PDF embeds takes longer than the drawing does.
    canvas.text(box.x0 / width, (box.y1 + 0.08) / height, heading, va="bottom", size=9.5)
    if legend:
        widest = max(len(str(each.get_label())) for each in legend)
        fitting = max(1, int(box.width / (0.35 + 0.055 * widest)))
        canvas.legend(
            handles=legend,
            loc="upper center",
            bbox_to_anchor=((box.x0 + box.x1) / 2 / width, box.y0 / height),
            ncols=math.ceil(len(legend) / math.ceil(len(legend) / fitting)),
            columnspacing=1.2,
        )


def wrapped(text: str, width: int) -> str:
    """A label in lines of at most `width` characters. A long name breaks after its punctuation."""
    lines = [""]
    for piece in re.findall(rf"[^-/:_ ]{{0,{width - 1}}}.", " ".join(visible_lines(text))):
        if len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


def dot_plot(
    name: str,
    title: str,
    rows: Mapping[str, Mapping[str, Score]],
    *,
    axis: str,
    levels: Mapping[str, float] | None = None,
    greatest: float = 1.0,
) -> Figure:
    """A named row for each model, so that no model depends on a colour, with a point for each series.

    Args:
        name: The stem of its files.
        title: Written above it.
        rows: By model, its score in each series, such as "0-shot" or "L1".
        axis: What the scores are.
        levels: Baselines, drawn as lines through every row.
        greatest: The end of the axis.
    """
    series = list(dict.fromkeys(each for scores in rows.values() for each in scores))
    return Figure(name, title, partial(_draw_dots, rows, series, axis, levels or {}, greatest))


def _draw_dots(
    rows: Mapping[str, Mapping[str, Score]],
    series: Sequence[str],
    axis: str,
    levels: Mapping[str, float],
    greatest: float,
    canvas: Canvas,
) -> list[Artist]:
    every = [score for scores in rows.values() for score in scores.values()]
    labels = [wrapped(row + "".join(_marks(scores.values())), 22) for row, scores in rows.items()]
    lines = 1 + max(label.count("\n") for label in labels)
    canvas.set_size_inches(2.2, len(rows) * (0.1 + max(0.075 * len(series), 0.125 * lines)))
    axes = canvas.add_axes((0, 0, 1, 1), xlim=(0, greatest), ylim=(len(rows) - 0.5, -0.5), xlabel=axis)
    axes.set_yticks(range(len(rows)), labels)
    axes.tick_params(length=0, pad=5)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{every[0].scale.factor * value:g}"))
    axes.locator_params("x", nbins=5)
    axes.grid(axis="x")
    axes.spines["left"].set_visible(False)
    for place in range(0, len(rows), 2):
        axes.axhspan(place - 0.5, place + 0.5, color=PANEL, linewidth=0, zorder=0)
    legend: list[Artist] = []
    for number, (label, colour, marker) in enumerate(zip(series, cycle(COLOURS), cycle(MARKERS))):
        shift = 0.75 * (number + 0.5) / len(series) - 0.375
        points = {
            place + shift: (score.value, *(score.ci or (score.value, score.value)))
            for place, scores in enumerate(rows.values())
            if (score := scores.get(label)) and score.value is not None
        }
        if points:
            values, lows, highs = zip(*points.values(), strict=True)
            axes.hlines(list(points), lows, highs, colour, linewidth=0.9, zorder=3)
            axes.plot(values, list(points), marker, color=colour, markersize=3.4, zorder=4, clip_on=False)
            legend.append(Line2D([], [], color=colour, marker=marker, markersize=3.4, lw=0.9, label=label))
    for (label, value), dashes in zip(levels.items(), cycle(_DASHES)):
        legend.append(
            axes.axvline(value, color=QUIET, linewidth=0.9, dashes=dashes, label=label, clip_on=False)
        )
    return legend + [Line2D([], [], ls="none", label=f"{x} {words}") for x, words in _marks(every).items()]


def _marks(scores: Collection[Score]) -> dict[str, str]:
    """The footnotes that these scores need, by their signs."""
    marks = {}
    if any(score.incomplete for score in scores):
        marks[INCOMPLETE] = "incomplete"
    if any(score.remarks for score in scores):
        marks["‡"] = "cut, unread or restated replies, or shrunken pictures"
    return marks
