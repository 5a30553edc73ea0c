"""Writing a report: one HTML file from any mix of runs, and its tables and figures as files."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ...core.csv_writer import write_csv
from ...core.errors import InputError
from ...core.files import StrPath, atomic, output_file
from ..cf.report.agreement import agreement_sections
from ..cf.report.generators import generator_sections
from ..cf.report.judges import judge_sections
from ..cf.report.samples import cf_browser, every_verdict
from ..horizon.report import horizon_sections
from ..vlm.report.data_files import DataFiles
from ..vlm.report.episodes import episode_sections
from ..vlm.report.results import Result, read_results
from ..vlm.report.samples import VlmSamples, every_reply
from ..vlm.report.seeing import seeing_sections
from ..vlm.report.tasks import task_sections
from .blocks import Block, Figure, Figures, Section, Table, flattened
from .browser import Browser
from .formats import files_of
from .overview import glance_section, runs_section, subtitle
from .page import Page
from .runs import ReportedRuns, Runs, grouped, open_runs
from .written import destinations, remember

PAGE_BYTES = 18_000_000  # mail servers commonly stop at 20 to 25 MB
LEAST_ROOM = 2_000_000  # for samples, however large the tables are
TITLE = "Causal reasoning report"

Writer = Callable[[Path], object]


def report(
    runs: Runs,
    out: StrPath,
    *,
    data: StrPath | Iterable[StrPath] = (),
    tables: StrPath | None = None,
    figures: StrPath | None = None,
    title: str | None = None,
    force: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Path:
    """Write one HTML file, which works offline, about any mix of VLM runs, CF runs and calibrations.

    Args:
        runs: One run or several, as folders or as the objects that made them.
        out: The file to write.
        data: Data files that have moved since their runs.
        tables: A folder in which to write each table as CSV, Markdown and LaTeX, and every reply as CSV.
        figures: A folder in which to write each figure as SVG and PDF.
        title: The page's heading.
        force: Replace files that exist. A table or figure that was edited after a report wrote it is kept.
        progress: Called with the steps done and the steps in all.

    Returns:
        The path of the page.

    Raises:
        InputError: A run is missing or damaged, `data` is of no run, or a file exists without `force`.
        CheckFailed: The disk is full. No file is written or replaced.
    """
    reported = open_runs(runs)
    out = Path(out).expanduser()
    if out.is_file() and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out} exists and is not an HTML file. Give the report a name that ends in .html.")
    output_file(out, force=force)
    steps, advance = len(reported.vlm) + 2, progress or (lambda done, total: None)
    with ExitStack() as stack:
        files = DataFiles(reported, [data] if isinstance(data, str | os.PathLike) else data, stack)
        samples, results = VlmSamples(reported, files), []
        for done, each in enumerate(reported.vlm):
            advance(done, steps)
            results += read_results(reported, each, files, samples.add)
        advance(steps - 2, steps)
        sections = _sections(reported, results)
        blocks = list(flattened(block for section in sections for block in section.blocks))
        drawn = [figure for block in blocks if isinstance(block, Figures) for figure in block.figures]
        writers: dict[Path, Writer] = {}
        for folder, found in [(tables, dict(_table_files(reported, blocks))), (figures, dict(_files(drawn)))]:
            if folder is not None:
                place = Path(folder).expanduser()
                paths = destinations(place, found) if force else {name: place / name for name in found}
                writers |= {output_file(paths[name], force=force): write for name, write in found.items()}
        advance(steps - 1, steps)
        page = Page(title or TITLE, subtitle(reported), sections)
        html = page.html(_browsers(reported, samples, PAGE_BYTES - len(page.html())))
    _write_all(writers | {out: partial(Path.write_bytes, data=html)})
    for folder, written in grouped(writers, lambda path: path.parent).items():
        remember(folder, written)
    advance(steps, steps)
    return out


def _sections(runs: ReportedRuns, results: Sequence[Result]) -> list[Section]:
    """The tabs, in order. Each function yields no section if the runs have nothing for it."""
    scored = [result for result in results if not result.source.run.is_horizon]
    details = [
        *horizon_sections(runs),
        *seeing_sections(scored),
        *task_sections(scored),
        *episode_sections(scored),
        *generator_sections(runs),
        *judge_sections(runs),
        *agreement_sections(runs),
    ]
    return [glance_section(runs, scored, details), *details, runs_section(runs, results)]


def _browsers(runs: ReportedRuns, samples: VlmSamples, room: float) -> list[Browser]:
    room, browsers = max(LEAST_ROOM, room), []
    if runs.vlm:
        browsers.append(samples.browser(room / 2 if runs.cf else room))
    if runs.cf:
        browsers.append(cf_browser(runs, max(LEAST_ROOM, room - sum(each.size for each in browsers))))
    return browsers


def _table_files(runs: ReportedRuns, blocks: Sequence[Block]) -> Iterator[tuple[str, Writer]]:
    yield from _files(block for block in blocks if isinstance(block, Table) and block.rows)
    if runs.vlm:
        yield "replies.csv", partial(_stream, every_reply(runs))
    if runs.cf:
        yield "verdicts.csv", partial(_stream, every_verdict(runs))


def _files(blocks: Iterable[Table | Figure]) -> Iterator[tuple[str, Writer]]:
    for block in blocks:
        for suffix, data in files_of(block).items():
            yield f"{block.name}.{suffix}", partial(Path.write_bytes, data=data)


def _stream(rows: Iterable[Sequence[object]], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        write_csv(file, rows)


def _write_all(writers: Mapping[Path, Writer]) -> None:
    """No file gets its name until all are written, so after a full disk the same command works."""
    with ExitStack() as written:
        for path, write in writers.items():
            write(written.enter_context(atomic(path)))
