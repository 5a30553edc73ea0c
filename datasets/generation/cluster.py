"""Making spans on a Dask cluster. Scenes and rows travel through the scheduler, not a shared disk."""

import logging
import queue
import time
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from ...core.errors import CutShort, InputError, require
from .parts import SPANS_A_WORKER, Parts, Schedule, SpanResult
from .worker import WorkerSpec, make_span

CONNECT_SECONDS = 10
LOOK_SECONDS = 3.0
"""How often the cluster's size is looked up, since workers may come and go."""

_log = logging.getLogger(__name__)


def run_on_cluster(
    address: str, spec: WorkerSpec, schedule: Schedule, parts: Parts
) -> Generator[SpanResult, None, None]:
    """Yield spans as they are finished. Dask gives a lost worker's spans to the others."""
    with _without_tracebacks(), _connect(address) as client:
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        pending: dict[Any, range] = {}
        shared = client.submit(_same, spec, key=f"dolab-spec-{spec.name}")
        threads, looked = -1, -LOOK_SECONDS
        while True:
            if time.monotonic() - looked > LOOK_SECONDS:
                before, threads, looked = threads, _threads(client, address), time.monotonic()
                if before and not threads:
                    _log.warning("The scheduler has no workers. Waiting for one to join.")
            wanted = SPANS_A_WORKER * max(threads, 1)
            while len(pending) < wanted and (span := schedule.claim(wanted)):
                key = (f"dolab-{spec.name}", span.start)
                future = client.submit(make_span, shared, span, key=key, priority=-span.start)
                pending[future] = span
                future.add_done_callback(finished.put)
            if not pending:
                return
            try:
                future = finished.get(timeout=LOOK_SECONDS)
            except queue.Empty:
                continue
            span, result = pending.pop(future), _result(future, address)
            future.release()
            if isinstance(result, Exception):
                yield SpanResult(span, result)
            else:
                block, seconds = result
                schedule.timed(span, seconds)
                parts.save(block)
                yield SpanResult(span, block=block)


def _same(spec: WorkerSpec) -> WorkerSpec:
    """As a task, the spec is sent once, and unlike scattered data it survives the loss of a worker."""
    return spec


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """The client logs a traceback when it loses the scheduler, which we report in a message of our own."""
    log = logging.getLogger("distributed.client")

    def plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    log.addFilter(plain)
    try:
        yield
    finally:
        log.removeFilter(plain)


def _connect(address: str) -> Any:
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="dolab")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` "
            "prints, as tcp://HOST:PORT."
        ) from error


def _threads(client: Any, address: str) -> int:
    try:
        return int(sum(client.nthreads().values()))
    except Exception as error:  # Dask has no one class for a lost connection
        raise _lost(address) from error


def _result(future: Any, address: str) -> Any:
    try:
        return future.result()
    except (CancelledError, OSError) as error:
        raise _lost(address) from error
    except Exception as error:
        # A scene's errors come back as results, so this is the cluster's own.
        raise CutShort(
            f"The cluster at {address} cannot run the work ({type(error).__name__}: {error}). Its scheduler "
            "and workers need this version of dolab. The same command goes on from the finished rows."
        ) from error


def _lost(address: str) -> CutShort:
    return CutShort(f"The scheduler at {address} was lost. The same command goes on from the finished rows.")
