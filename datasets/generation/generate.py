"""Generating a data file: check the request, make the rows that are missing, and write them in order."""

import logging
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from rich.filesize import decimal

from ...core.errors import CheckFailed, CutShort, DolabError
from ...core.files import check_room, output_file
from ...core.options import keywords
from ...core.pool import Pool
from ...simulators.camera import READABLE_SIZE
from ..store.layout import Block
from ..store.pairs import PairsFile
from ..store.writer import read_blocks
from .cluster import run_on_cluster
from .options import FileOptions, GenerateOptions, Progress, RegenerateOptions, Work
from .parts import SPANS_A_WORKER, Schedule, SpanResult
from .request import FileRequest
from .scene_code import PortableScene, as_workers_see
from .worker import WorkerSpec, load, save_span

WRITES_PER_SPAN = 3
"""Blocks written for each span made, so that catching up on old parts never holds up new work for long."""
START_SECONDS = 2.0
"""The work that must be left for each worker that is started on demand."""

_log = logging.getLogger(__name__)


@keywords(GenerateOptions)
def generate(options: GenerateOptions) -> PairsFile:
    """Generate intervention pairs into a file. A call that was cut short goes on when it is repeated.

    With `extend`, options that are not given are the file's own, and so is a scene that is installed.

    Returns:
        The file, open for reading.

    Raises:
        InputError: An argument is wrong, `out` exists, or the disk is too small. Nothing has been changed.
        CheckFailed: The scene broke a rule for pairs, or the work was cut short.
    """
    path, chosen = Path(options.out).expanduser(), options.given(FileOptions)
    if options.scene is not None and options.has_workers:
        chosen["scene"], own = as_workers_see(options.scene)
        chosen["parameters"] = {**own, **(options.parameters or {})}
    request = FileRequest.to_extend if options.extend else FileRequest.to_create
    with options.pool() as pool:
        carry_out(request(path, FileOptions(**chosen), options.shard), options, pool)
    return PairsFile(path)


@keywords(RegenerateOptions)
def regenerate(options: RegenerateOptions) -> PairsFile:
    """Generate a file's states again from its stored settings, with the same or other pictures or length.

    Options that are not given are the file's own. A scene that came from a .py file must be given, since a
    path inside a data file is never run.

    Returns:
        The new file, open for reading.

    Raises:
        InputError: As for `generate`, or the scene is not the one that made `file`.
        CheckFailed: As for `generate`, or a row that both files have comes out in another state.
    """
    path, chosen = Path(options.out).expanduser(), options.given(FileOptions)
    if options.scene is not None and options.has_workers:
        chosen["scene"], _ = as_workers_see(options.scene)
    request = FileRequest.to_repeat(path, options.file, FileOptions(**chosen), options.shard)
    with options.pool() as pool:
        carry_out(request, options, pool)
    return PairsFile(path)


def carry_out(request: FileRequest, work: Work, pool: Pool) -> None:
    """Write the requested file, going on from any parts of an earlier try."""
    parts, rows = request.parts, request.config.rows
    # With parts beside it, an existing file may be the last try's, which was killed before it tidied up.
    interrupted = parts.folder.is_dir()
    output_file(request.path, force=work.force or interrupted or request.extended is not None)
    with parts.locked():
        if request.new_rows and (work.force or not interrupted or not request.is_written()):
            _write(request, work, pool)
        elif parts.stored_settings() == parts.settings and parts.all_within(rows):
            parts.discard()
    if work.progress:
        work.progress(len(rows), len(rows))


def _write(request: FileRequest, work: Work, pool: Pool) -> None:
    path, parts, total = request.path, request.parts, len(request.config.rows)
    force = work.force or request.extended is not None
    output_file(path, force=force)
    if request.extended:
        request.extended.pairs.read("index", 0)  # fails if another writer replaced it before our lock
    spec = None
    if work.has_workers or (work.workers is None and request.scene_is_named):
        scene = PortableScene.of(request.maker.scene, request.config.source)
        scene = scene if work.scheduler else replace(scene, files={})  # local workers share the disk
        spec = WorkerSpec(scene, request.config, request.header.meaning, request.sample)
    ready = [SpanResult(span) for span in request.usable_parts(force=work.force)]
    if not ready:
        parts.discard()
    missing = len(request.new_rows) - sum(len(result.span) for result in ready)
    check_room(path, request.row_bytes * total, request.row_bytes * missing)
    going_on = f", going on from {total - missing:,}" if missing < total else ""
    _log.info(f"{path}: {total:,} rows, about {decimal(request.row_bytes * total)}{going_on}")

    if 0 < request.config.size < READABLE_SIZE:
        _log.warning(f"Warning: below {READABLE_SIZE} px, the labels may be unreadable from the pictures.")

    parts.start()
    sampled = request.new_rows[: len(request.sample)]
    if not ready or sampled.stop <= ready[0].span.start:
        ready.insert(0, SpanResult(sampled, block=request.sample))
    schedule = Schedule(request.new_rows, [result.span for result in ready], request.row_bytes)
    if spec and work.scheduler:
        results = run_on_cluster(work.scheduler, spec, schedule, parts)
    else:
        results = _run_locally(request, schedule, pool, spec, on_demand=work.workers is None)
    with closing(results):
        blocks = _RowOrder(request, ready, work.progress).blocks(results, schedule)
        parts.finish(request.header, total, blocks, replace=force)
    if request.config.sampling == "unbiased":
        _report_bias(path)


def _run_locally(
    request: FileRequest, schedule: Schedule, pool: Pool, spec: WorkerSpec | None, *, on_demand: bool
) -> Generator[SpanResult, None, None]:
    """Make the spans here and in the pool. Each is saved as a part, and yielded as it is finished.

    Workers `on_demand` start once the rest of the job repays that, and get spans only when they have the
    scene. So a slow or failed start holds nothing up.
    """
    starting: list[Future[None]] = []
    pending: dict[Future[float], range] = {}
    try:
        while True:
            if on_demand:
                repaid = int(schedule.seconds_left / START_SECONDS)
                while spec and len(starting) < repaid and len(starting) < pool.size:
                    starting.append(pool.submit(load, spec))
                ready = sum(each.done() and not each.exception() for each in starting)
            else:
                ready = pool.size
            workers = 1 + max(ready, len(starting))
            finished = [each for each in pending if each.done()]
            own = None if finished else schedule.claim(workers)  # writing comes first
            while spec and len(pending) - len(finished) < SPANS_A_WORKER * ready:
                if not (span := schedule.claim(workers)):
                    break
                pending[pool.submit(save_span, spec, span, request.parts)] = span
            if finished:
                yield from (_result_of(each, pending.pop(each), schedule) for each in finished)
            elif own := own or next((pending.pop(each) for each in list(pending) if each.cancel()), None):
                yield _make_here(request, schedule, own)
            elif pending:
                wait(pending, return_when=FIRST_COMPLETED)
            else:
                return
    finally:
        if pending:
            pool.close()


def _result_of(future: Future[float], span: range, schedule: Schedule) -> SpanResult:
    try:
        schedule.timed(span, future.result())
    except Exception as error:
        return SpanResult(span, error)
    return SpanResult(span)


def _make_here(request: FileRequest, schedule: Schedule, span: range) -> SpanResult:
    started = time.perf_counter()
    try:
        block = request.maker.block(span)
    except Exception as error:
        return SpanResult(span, error)
    schedule.timed(span, time.perf_counter() - started)
    request.parts.save(block)
    return SpanResult(span, block=block)


def _report_bias(path: Path) -> None:
    with PairsFile(path) as pairs:
        clear, rates = int(pairs.read("clear").sum()), pairs.rejection_rates
        _log.info(f"{path}: {clear:,} of {len(pairs):,} rows are marked as clear.")
    for key, drawn in (("before_state", "before states"), ("new_value", "interventions")):
        if rates[key]:
            _log.warning(
                f"Warning: {rates[key]:.1%} of the {drawn} were drawn again, because the scene cannot show "
                "the result or a condition on the after state refuses it."
            )


class _RowOrder:
    """Puts a file's rows in order: those of the file being extended, then old parts and new spans.

    Of several failures it raises the earliest row's, so the message does not depend on the workers.
    """

    def __init__(self, request: FileRequest, ready: list[SpanResult], progress: Progress | None) -> None:
        self._request, self._progress = request, progress
        self._copied = read_blocks(request.extended.pairs) if request.extended else iter(())
        self._waiting = {result.span.start: result for result in ready}
        self._next_index = request.config.rows.start
        self._done = request.new_rows.start - self._next_index + sum(len(result.span) for result in ready)

    def blocks(self, results: Iterable[SpanResult], schedule: Schedule) -> Iterator[Block]:
        """Every row of the file, given the schedule's spans in any order."""
        self._report()
        for result in results:
            if result.error:
                schedule.stop()
            else:
                self._done += len(result.span)
                self._report()
            # Rows that must wait their turn wait on disk.
            is_next = result.span.start == self._next_index
            self._waiting[result.span.start] = result if is_next else SpanResult(result.span, result.error)
            for _ in range(WRITES_PER_SPAN):
                if block := self._next():
                    yield block
        yield from iter(self._next, None)
        for existing in filter(None, (self._request.extended, self._request.repeated)):
            existing.pairs.close()

    def _report(self) -> None:
        if self._progress:
            total = len(self._request.config.rows)
            self._progress(min(self._done, total - 1), total)  # the last step is the finished file

    def _next(self) -> Block | None:
        block = next(self._copied, None)
        if block is None and (result := self._waiting.pop(self._next_index, None)):
            try:
                block = self._block_of(result)
            except DolabError as error:
                if not isinstance(error, CutShort):
                    self._request.parts.mark_failed()
                raise
        self._next_index += len(block or ())
        return block

    def _block_of(self, result: SpanResult) -> Block:
        if result.error:
            raise result.error
        request, repeated = self._request, self._request.repeated
        block = result.block or request.parts.load(result.span) or request.maker.block(result.span)
        if repeated and (index := repeated.first_other_state(block)) is not None:
            raise CheckFailed(
                f"Row {index} does not come out in the state that it has in {repeated.pairs.path}, so the "
                f"scene {repeated.config.scene} has changed. Use the scene as it was, or generate a new file."
            )
        return block
