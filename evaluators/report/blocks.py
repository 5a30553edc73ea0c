"""What a report is made of. Every string here is plain text, which each output format escapes for itself."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlencode

from ..runs.formatting import Scale
from ..runs.statistics import Estimate

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure as Canvas

BEATS, BEHIND, INCOMPLETE = "*", "↓", "†"
MARKS = {
    BEATS: ("beats baselines", "Beats every baseline that it is tested against, by more than noise."),
    BEHIND: ("behind best", "Behind the best of its column, by more than noise."),
    INCOMPLETE: ("incomplete", "Incomplete: what failed or was not reached is left out."),
}
"""The signs that may follow a score, each with its column in a CSV file and its meaning."""
_BRACKET = re.compile(r" (?=[\[(])")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

Tone = Literal["good", "bad", "plain"]
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Score:
    """A measured number, with all that a reader must see beside it."""

    value: float | None
    scale: Scale
    ci: Sequence[float] | None = None
    sd: float | None = None
    incomplete: bool = False
    remarks: Sequence[str] = ()
    """Short warnings, such as "12 of 12 unparsed". Every format shows them with the number."""
    minor: bool = False
    """Whether the page sets it in lighter type than a headline."""
    sign: str = ""
    """"+" for a difference."""
    words: str = ""
    """Shown in place of the number and its interval, as "at least 16 (limited by tokens)"."""
    marks: Sequence[str] = ()
    link: str = ""
    """Where it leads, within the page."""
    shade: float = 0
    """From 0 to 1, how dark the page makes its cell."""

    @staticmethod
    def of(estimate: Estimate, scale: Scale, **fields: Any) -> "Score":
        ci = estimate["ci"] if scale.interval(estimate["ci"]) else None
        return replace(Score(estimate["value"], scale, ci, estimate.get("sd")), **fields)

    @property
    def number(self) -> str:
        written = "n/a" if self.value is None else self.scale.write(self.value, self.sign)
        return _BRACKET.split(self.words)[0] or written

    @property
    def signs(self) -> str:
        return "".join(self.marks) + (INCOMPLETE if self.incomplete else "")

    @property
    def uncertainty(self) -> list[str]:
        """Its interval and its spread over seeds, where it has them."""
        if self.words:
            return _BRACKET.split(self.words)[1:]
        spread = "" if self.sd is None else f"sd {self.scale.write(self.sd)}"
        return list(filter(None, [self.scale.interval(self.ci, self.sign), spread]))

    def __str__(self) -> str:
        return " ".join([self.number + self.signs, *self.uncertainty, *(f"({x})" for x in self.remarks)])


@dataclass(frozen=True)
class Statement:
    """Words that the page marks as good or bad news. Their meaning does not depend on the mark."""

    text: str
    tone: Tone = "plain"
    link: str = ""

    def __str__(self) -> str:
        return self.text


class Statements(tuple[Statement, ...]):
    def __str__(self) -> str:
        return "\n".join(map(str, self))


Value = str | int | Score | Statement | Statements | None


def link(anchor: str, **choices: object) -> str:
    """The address of a tab with these choices or filters."""
    return f"#{anchor}?{urlencode(choices)}"


def visible_lines(cell: Value) -> list[str]:
    """The lines of a cell that is not a score, with control characters written out."""
    lines = re.split(r"\r\n|[\r\n\u2028\u2029]", "" if cell is None else str(cell))
    return [_UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line) for line in lines]


def counted(count: int, noun: str) -> str:
    """As "1 row" or "1,000 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def spaced(key: str) -> str:
    return key.replace("_", " ")


def slug(text: str) -> str:
    """The text as part of a file's name or of an address."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-")


class Column(NamedTuple):
    name: str
    group: str = ""

    def __str__(self) -> str:
        return f"{self.group}: {self.name}" if self.group else self.name


def columns(*names: str) -> list[Column]:
    return [Column(name) for name in names]


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its files and its LaTeX label: a slug. A report numbers any that is taken."""
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Value]]
    caption: str = ""
    references: Sequence[Sequence[Value]] = ()
    """Rows of baselines, set apart below the others."""
    keys: int = 1
    """How many of the first columns name a row. They are repeated wherever the table is split."""
    printed: bool = False
    """Whether a paper would print it, and so it is written as files. The page offers every table."""
    folded: bool = False
    stacked: bool = False
    """Whether a narrow screen shows each row as a list, in place of scrolling sideways."""
    alerts: Sequence[str] = ()
    """The columns in which any count but 0 deserves attention."""

    @property
    def all_rows(self) -> list[Sequence[Value]]:
        return [*self.rows, *self.references]

    @property
    def textual(self) -> list[bool]:
        """For each column, whether it holds words."""
        by_column = zip(*self.all_rows, strict=True)
        return [any(isinstance(cell, str | Statement | Statements) for cell in cells) for cells in by_column]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The upper line of the header, if it has two: each name with the number of its columns."""
        names = [column.group for column in self.columns]
        return [(name, len(list(own))) for name, own in groupby(names)] if any(names) else []

    @property
    def note(self) -> str:
        """The caption, and what the marks beside its scores mean."""
        scores = [cell for row in self.rows for cell in row if isinstance(cell, Score)]
        sentences = [self.caption]
        if any(score.sd is not None for score in scores):
            sentences.append("The sd is over seeds.")
        signs = "".join(score.signs for score in scores)
        sentences += [f"{sign} {meaning}" for sign, (_, meaning) in MARKS.items() if sign in signs]
        return " ".join(sentences).strip()


@dataclass(frozen=True)
class Figure:
    name: str
    """The stem of its files: a slug. A report numbers any that is taken."""
    title: str
    draw: Callable[["Canvas"], Sequence["Artist"]] | str
    """Sizes an empty matplotlib figure, draws on it, and returns the labelled artists of its legend.

    Labels may reach past the edges, since the figure is then cropped to what was drawn. A string is a
    finished SVG, which only the page has.
    """


@dataclass(frozen=True)
class Figures:
    title: str
    caption: str
    figures: Sequence[Figure]


@dataclass(frozen=True)
class Heading:
    text: str
    intro: str = ""


@dataclass(frozen=True)
class Glossary:
    terms: Mapping[str, str]


@dataclass(frozen=True)
class Notice:
    text: str
    alarming: bool = False


@dataclass(frozen=True)
class When:
    """Blocks that show only for some of the reader's choices. Their section gets a control for each."""

    choices: Mapping[str, str]
    """As `{"shots": "2"}`."""
    blocks: Sequence["Block"]


Block = Table | Figures | Heading | Glossary | Notice | When


@dataclass(frozen=True)
class Section:
    """One tab of the page."""

    anchor: str
    title: str
    intro: str
    blocks: Sequence[Block]
