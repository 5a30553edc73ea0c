"""What a kind of run may add to a report, which by itself has the summary and the scores of any results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..runs.results import Result
from .blocks import Block, Notice, Section, Statement
from .samples import Samples


@dataclass(frozen=True)
class Details:
    """What goes with one result."""

    result: Result
    above: Sequence[Block] = ()
    """Shown above the table of scores that has it."""
    below: Sequence[Block] = ()
    statements: Sequence[Statement] = ()
    """Where its errors come from, for its model's own table."""


@dataclass(frozen=True)
class Records:
    """A CSV file that is too large for the page, and is written beside the tables."""

    name: str
    header: Sequence[str]
    lines: Iterable[Sequence[object]]
    """Read only if the file is written."""


Part = Details | Section | Samples | Records | Notice
"""A section is a tab of its own, and a notice is on the first screen.

Records that have one name are joined, and so are samples that have one anchor.
"""
