"""What a kind of run may add to a report, which by itself has the rankings and scores of any results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..runs.results import Result
from .blocks import Block, Notice, Section, Statement, Table
from .samples import Samples


@dataclass(frozen=True)
class Details:
    """What goes with one result."""

    result: Result
    above: Sequence[Block] = ()
    """Shown above the ranking and the table of scores that have it."""
    below: Sequence[Block] = ()
    statements: Sequence[Statement] = ()
    """For its card, if it is the best."""
    saw_pictures: bool = False
    """Whether the model had pictures, which the blind baseline lacks."""


@dataclass(frozen=True)
class Records:
    """A CSV file that is too large for the page, and is written beside the tables."""

    name: str
    header: Sequence[str]
    lines: Iterable[Sequence[object]]
    """Read only if the file is written."""


Part = Details | Section | Samples | Records | Notice | Table
"""A section is a tab of its own. A notice tops the first screen, and a table goes in the Runs tab.

Records, or tables, that have one name are joined, and so are samples that have one anchor.
"""
