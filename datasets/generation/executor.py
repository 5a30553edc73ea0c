"""Making a schedule's spans: in this process, in worker processes beside it, or on a Dask cluster."""

import queue
import threading
import time
from collections.abc import Generator

from .cluster import run_on_cluster
from .options import Work
from .request import FileRequest
from .scene_code import PortableScene
from .schedule import Schedule, SpanResult
from .worker import WorkerProcess, WorkerSpec


def worker_spec(request: FileRequest) -> WorkerSpec:
    """What other processes are told. Refuses a scene that they could not load."""
    scene = PortableScene.of(request.maker.scene, request.config.source)
    return WorkerSpec(scene, request.config, request.header.meaning, request.sample)


def make_spans(
    request: FileRequest, work: Work, spec: WorkerSpec | None, schedule: Schedule
) -> Generator[SpanResult, None, None]:
    """Save each span as a part, and yield them as they are finished."""
    if spec and work.scheduler:
        return run_on_cluster(work.scheduler, spec, schedule, request.parts)
    return _run_locally(request, work.workers, spec, schedule)


def _run_locally(
    request: FileRequest, workers: int, spec: WorkerSpec | None, schedule: Schedule
) -> Generator[SpanResult, None, None]:
    finished: queue.SimpleQueue[SpanResult | None] = queue.SimpleQueue()
    others: dict[WorkerProcess, threading.Thread] = {}
    try:
        own = schedule.claim(workers)
        while spec and len(others) < workers - 1 and (first := schedule.claim(workers)):
            worker = WorkerProcess(spec, request.parts)
            arguments = (worker, first, workers, schedule, finished)
            others[worker] = threading.Thread(target=_supply, args=arguments, daemon=True)
            others[worker].start()
        running = len(others)
        while own or running:
            if own:
                yield _make_here(request, schedule, own)
            while running and not (own and finished.empty()):
                if result := finished.get():
                    yield result
                else:
                    running -= 1
            own = schedule.claim(workers)
    finally:
        schedule.stop()
        for worker in others:
            worker.kill()
        for thread in others.values():
            if thread.is_alive():
                thread.join()


def _supply(
    worker: WorkerProcess,
    span: range | None,
    workers: int,
    schedule: Schedule,
    finished: "queue.SimpleQueue[SpanResult | None]",
) -> None:
    """Keep one worker busy, and report each span. The last report is None."""
    try:
        while span:
            try:
                schedule.timed(span, worker.make(span))
                finished.put(SpanResult(span))
            except Exception as error:
                schedule.stop()
                finished.put(SpanResult(span, error))
            span = schedule.claim(workers)
    finally:
        finished.put(None)
        worker.close()


def _make_here(request: FileRequest, schedule: Schedule, span: range) -> SpanResult:
    started = time.perf_counter()
    try:
        block = request.maker.block(span)
    except Exception as error:
        return SpanResult(span, error)
    schedule.timed(span, time.perf_counter() - started)
    request.parts.save(block)
    return SpanResult(span, block=block)
