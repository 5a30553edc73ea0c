"""Writing a report: one HTML file from any mix of runs, and its tables and figures as files."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import atomic, output_file
from ...core.options import keywords, listed
from ...core.tables import write_csv
from ..runs.kinds import Kind, all_kinds, open_run
from .blocks import INCOMPLETE, Figure, Notice, Section, Table, grouped
from .data_files import DataFiles
from .options import ReportOptions
from .overview import runs_section
from .page import Page
from .parts import Details, Part, Records
from .runs import ReportedRun, named
from .samples import Samples, pack
from .scores import scores_section
from .summary import Headline, headline_figures, headlines_of, models_section, summary_table
from .written import destinations, remember

PAGE_BYTES = 18_000_000  # mail servers commonly stop at 20 to 25 MB
LEAST_ROOM = 2_000_000  # for samples, however large the tables are
TITLE = "Causal reasoning report"

Writer = Callable[[Path], object]


@keywords(ReportOptions)
def report(options: ReportOptions) -> Path:
    """Write one HTML file, which works offline, about runs: their folders, or the objects that made them.

    Returns:
        The path of the page.

    Raises:
        InputError: A run is missing or damaged, `data` is of no run, or a file exists without `force`.
        CheckFailed: The disk is full. No file is written or replaced.
    """
    write_report(options)
    return Path(options.out).expanduser()


def write_report(options: ReportOptions) -> tuple[list[Notice], Table]:
    """Do as `report` does, and return what the first screen shows."""
    reported = named({Path(run).expanduser().resolve(): open_run(run) for run in listed(options.runs)})
    out, force = Path(options.out).expanduser(), options.force
    if out.is_file() and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out} exists and is not an HTML file. Give the report a name that ends in .html.")
    output_file(out, force=force)
    by_kind, advance = _by_kind(reported), options.progress or (lambda done, total: None)
    steps = len(by_kind) + 2
    with ExitStack() as stack:
        files = DataFiles(reported, listed(options.data), stack)
        parts: list[Part] = []
        for done, (kind, own) in enumerate(by_kind):
            advance(done, steps)
            others = [result for each in reported if each not in own for result in each.results]
            parts += chain(kind.report(own, files), kind.report_beside(own, others))
        advance(steps - 2, steps)
        in_order = [each for _, own in by_kind for each in own]
        headlines = headlines_of([result for each in in_order for result in each.results])
        notices, summary = list(_notices(in_order, parts)), summary_table(in_order, headlines)
        page = Page(options.title or TITLE, _sections([summary, *notices], in_order, headlines, parts))
        for figure in headline_figures(headlines) if options.figures is not None else ():
            page.download(figure)
        writers: dict[Path, Writer] = {}
        for folder, found in [
            (options.tables, dict(chain(_downloads(page, Table), _record_files(parts)))),
            (options.figures, dict(_downloads(page, Figure))),
        ]:
            if folder is not None:
                place = Path(folder).expanduser()
                paths = destinations(place, found) if force else {name: place / name for name in found}
                writers |= {output_file(paths[name], force=force): write for name, write in found.items()}
        advance(steps - 1, steps)
        samples = [part for part in parts if isinstance(part, Samples)]
        html = page.html(pack(samples, max(LEAST_ROOM, PAGE_BYTES - len(page.html()))))
    _write_all(writers | {out: partial(Path.write_bytes, data=html)})
    for folder, written in grouped(writers, lambda path: path.parent).items():
        remember(folder, written)
    advance(steps, steps)
    return notices, summary


def _by_kind(runs: Sequence[ReportedRun[Any]]) -> list[tuple[Kind, list[ReportedRun[Any]]]]:
    """Kinds that share their `report` get their runs together."""
    found = []
    for kinds in grouped(all_kinds(), lambda kind: type(kind).report).values():
        if own := [each for each in runs if any(kind.holds(each.run.settings) for kind in kinds)]:
            found.append((kinds[0], own))
    return found


def _notices(runs: Sequence[ReportedRun[Any]], parts: Sequence[Part]) -> Iterator[Notice]:
    yield from (part for part in parts if isinstance(part, Notice))
    if incomplete := dict.fromkeys(each.name for each in runs if not each.run.scores.complete):
        what = f"Scores marked {INCOMPLETE} are not final. The Runs tab says what they lack."
        yield Notice(f"Incomplete: {'; '.join(incomplete)}. {what}")


def _sections(
    first_screen: Sequence[Table | Notice],
    runs: Sequence[ReportedRun[Any]],
    headlines: Sequence[Headline],
    parts: Sequence[Part],
) -> list[Section]:
    details = [part for part in parts if isinstance(part, Details)]
    intro = "Click a model for what it beats and where its errors come from, or a score for its breakdown."
    return [
        Section("summary", "Summary", intro, first_screen),
        models_section(runs, headlines, details),
        scores_section([result for each in runs for result in each.results], details),
        *(part for part in parts if isinstance(part, Section)),
        runs_section(runs),
    ]


def _downloads(page: Page, form: type[Table | Figure]) -> Iterator[tuple[str, Writer]]:
    for download in page.downloads.values():
        if isinstance(download.block, form) and download.printed:
            for suffix, data in download.files.items():
                yield f"{download.name}.{suffix}", partial(Path.write_bytes, data=data)


def _record_files(parts: Sequence[Part]) -> Iterator[tuple[str, Writer]]:
    for name, own in grouped((x for x in parts if isinstance(x, Records)), lambda x: x.name).items():
        yield f"{name}.csv", partial(_stream, chain([own[0].header], *(each.lines for each in own)))


def _stream(rows: Iterable[Sequence[object]], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        write_csv(file, rows)


def _write_all(writers: Mapping[Path, Writer]) -> None:
    """No file gets its name until all are written, so after a full disk the same command works."""
    with ExitStack() as written:
        for path, write in writers.items():
            write(written.enter_context(atomic(path)))
