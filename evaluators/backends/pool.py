"""Running calls in threads, a bounded number at a time."""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from .messages import Tag

Item = TypeVar("Item")
Result = TypeVar("Result")

_GRACE = 1.0  # seconds that calls in flight, which are paid for, get to finish after another has raised


def in_threads(
    function: Callable[[Item], Result],
    items: Iterable[tuple[Tag, Item]],
    concurrency: int,
    head_start: float = 0,
) -> Iterator[tuple[Tag, Result]]:
    """Yield each tag with `function(item)` as it finishes. An exception in a call is raised here.

    A call keeps its place until the consumer has taken its result and come back, so a killed process
    loses at most `concurrency` results. `items` is read in the consumer's thread, when there is room.
    The first call runs alone for up to `head_start` seconds. The threads are daemons, unlike an executor's,
    so Ctrl-C does not wait for them.
    """
    source, running = iter(items), 0
    done: queue.SimpleQueue[tuple[Tag, Any, BaseException | None]] = queue.SimpleQueue()
    allowed = 1 if head_start else concurrency

    def call(tag: Tag, item: Item) -> None:
        try:
            done.put((tag, function(item), None))
        except BaseException as error:
            done.put((tag, None, error))

    while True:
        while running < allowed and (tagged := next(source, None)):
            threading.Thread(target=call, args=tagged, daemon=True).start()
            running += 1
        if not running:
            return
        try:
            tag, result, error = done.get(timeout=head_start if allowed < concurrency else None)
        except queue.Empty:
            continue
        finally:
            allowed = concurrency
        running -= 1
        if error:
            break
        yield tag, result
    deadline = time.monotonic() + _GRACE
    with suppress(queue.Empty):
        for _ in range(running):
            tag, result, other_error = done.get(timeout=max(0, deadline - time.monotonic()))
            if not other_error:
                yield tag, result
    raise error
