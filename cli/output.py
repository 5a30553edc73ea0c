"""What commands print. Results go to stdout and all else to stderr; users' and models' text stays text."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from .flags import spelled

if TYPE_CHECKING:
    from ..evaluators.report.blocks import Notice, Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: object) -> str:
    """The text with control characters made visible, so that it cannot drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", str(text))


def say(text: object = "") -> None:
    print(plain(text), flush=True)


def note(text: object) -> None:
    """Print an error, a warning or a remark, with the library's arguments spelled as flags."""
    print(plain(spelled(str(text))), file=sys.stderr, flush=True)


def warn(warnings: Iterable[str], *, as_json: bool) -> None:
    """Print a run's warnings to stderr. Tables that go to a file take a copy along, as JSON does."""
    for warning in warnings:
        note(f"Warning: {warning}")
        if not as_json and not sys.stdout.isatty():
            say(warning)


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print cells as text. No cell is cut short, and only a terminal's width makes one wrap."""
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    table = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in header:
        table.add_column(Text(plain(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    if title:
        say(title)
    Console(width=None if sys.stdout.isatty() else 400, highlight=False).print(table)


def show(blocks: Iterable["Table | Notice"]) -> None:
    """Print tables of results, each with its caption, and notices."""
    from ..evaluators.report.blocks import Notice
    from ..evaluators.report.plain import as_plain

    for block in blocks:
        if isinstance(block, Notice):
            say(block.text)
        elif block.rows:
            title, header, rows = as_plain(block)
            print_table(header, rows, title)
            say(f"{block.note}\n" if block.note else "")


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[..., None]]:
    """Yield a `progress(done, total, status)` callback. The bar appears on stderr at the first call."""
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        progress.TextColumn("{task.fields[status]}", markup=False),
        console=Console(stderr=True),
        redirect_stdout=False,
    )
    task = bar.add_task(plain(description), status="")
    updated, stopped, usual_hook = -1.0, False, sys.unraisablehook

    def hook(unraisable: "sys.UnraisableHookArgs") -> None:
        """Python drops a Ctrl-C that lands in a finalizer. Keep it for the next report, or the end."""
        nonlocal stopped
        if unraisable.exc_type is KeyboardInterrupt:
            stopped = True
        else:
            usual_hook(unraisable)

    def advance(done: int, total: int, status: str = "") -> None:
        nonlocal updated
        if stopped:
            raise KeyboardInterrupt
        bar.tasks[0].fields["status"] = plain(status)
        # Updating the bar takes longer than a baseline's answer, so skip updates that nobody could see.
        if done == total or time.monotonic() - updated > 0.05:
            updated = time.monotonic()
            bar.update(task, completed=done, total=total)
            bar.start()

    sys.unraisablehook = hook
    try:
        yield advance
        if stopped:
            raise KeyboardInterrupt
    finally:
        sys.unraisablehook = usual_hook
        if bar.live.is_started:
            bar.stop()
