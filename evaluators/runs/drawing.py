"""Getting the images that a run's folder lacks from a generator, and recording each as it arrives."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import reduce
from pathlib import Path
from typing import Any

from ..backends.early_stop import EarlyStop
from ..backends.generators.folder import ExistingImages
from ..backends.generators.images import IMAGES_FOLDER, Drawing, store_image
from ..backends.generators.protocol import Drawn, Generator, ImageRequest
from ..backends.messages import Reply, Tokens
from .folder import Journal, add_notes, read_journal, read_records, rewrite_journal
from .usage import Budget, Spent, add_usage, cost_of

IMAGES_FILE = "images.jsonl"
USAGE_FILE = "usage.jsonl"
GENERATOR_NOTES = "generator_notes"
ImageKey = tuple[str, int]
"""An image: its prompt's name and its sample number."""
_log = logging.getLogger(__name__)


def read_drawings(folder: Path) -> dict[ImageKey, Drawing]:
    """The latest record of each image."""
    return {(each.name, each.sample): each for each in read_records(folder / IMAGES_FILE, Drawing)}


def read_usage(folder: Path) -> Spent:
    """The tokens of all that a `Metered` generator drew, also of images that were of no use or are gone."""
    return reduce(add_usage, read_journal(folder / USAGE_FILE), Spent())


class Metered(Generator):
    """A generator that is paid by the token, kept within a budget."""

    def __init__(
        self, generator: Generator, folder: Path, budget: Budget, price: Sequence[float] | None
    ) -> None:
        self._generator, self._folder, self._budget, self._price = generator, folder, budget, price
        budget.count(folder, read_usage(folder).get("usage"), price)
        costs = (cost_of(line["usage"], price) or 0.0 for line in read_journal(folder / USAGE_FILE))
        self._dearest = max(costs, default=None)

    def identity(self) -> dict[str, Any]:
        return self._generator.identity()

    def draw(self, requests: Iterable[ImageRequest]) -> Drawn:
        """In batches that the budget covers, since a request in flight must be paid for."""
        waiting, budget = list(requests), self._budget
        while count := budget.covers(len(waiting), self._dearest):
            batch, waiting = waiting[:count], waiting[count:]
            with Journal(self._folder / USAGE_FILE) as journal:
                for request, reply in self._generator.draw(budget.allow(batch)):
                    budget.charge(self._folder, Reply("", usage=reply.usage, error=reply.error), self._price)
                    if reply.usage:
                        usage = Tokens(input=reply.usage.input, output=reply.usage.output)
                        journal.append({"usage": usage})
                        self._dearest = max(self._dearest or 0, cost_of(usage, self._price) or 0)
                    yield request, reply


def draw_missing(
    folder: Path,
    generator: Generator,
    requests: Sequence[ImageRequest],
    advance: Callable[[int], None],
    failures: Iterable[Drawing] = (),
) -> int:
    """Draw those of the images that the folder lacks, and count them.

    Hold the lock first. `advance` is told how many more requests are done with. `failures` are the records
    of images that cannot be asked for.
    """
    earlier = read_drawings(folder)
    kept = _keep_current(folder, earlier, generator)
    missing = [request for request in requests if (request.name, request.sample) not in kept]
    advance(len(requests) - len(missing))
    role = "editor" if any(request.picture for request in missing) else "generator"
    early_stop = EarlyStop(f"Check the `{role}` and its settings.", retried=len(earlier) - len(kept))
    warned: set[str] = set()
    with Journal(folder / IMAGES_FILE) as journal:
        journal.append(*(asdict(each) for each in failures if (each.name, each.sample) not in kept))
        for count, (request, reply) in enumerate(generator.draw(missing)):
            drawing = store_image(folder, request, reply)
            # Noted first, since a run that resumes after its last image never starts the generator.
            if count == 0:
                add_notes(folder, GENERATOR_NOTES, generator.notes())
            journal.append(asdict(drawing))
            _warn_of_first(drawing, warned)
            advance(1)
            if drawing.status != "failed":
                early_stop.succeeded()
            elif not isinstance(generator, ExistingImages):
                early_stop.failed(drawing.error, permanent=reply.permanent)
    return len(missing)


def _keep_current(
    folder: Path, drawings: Mapping[ImageKey, Drawing], generator: Generator
) -> dict[ImageKey, Drawing]:
    """Drop the records of images that failed, were deleted or have arrived since, and return the others."""
    kept = {}
    for key, drawing in drawings.items():
        if drawing.status == "failed" or (drawing.path and not (folder / drawing.path).is_file()):
            continue
        if not isinstance(generator, ExistingImages) or generator.is_current(drawing):
            kept[key] = drawing
        elif drawing.path:
            (folder / drawing.path).unlink()
    rewrite_journal(folder / IMAGES_FILE, map(asdict, kept.values()))
    for leftover in (folder / IMAGES_FOLDER).rglob(".*.tmp"):
        leftover.unlink()
    return kept


def _warn_of_first(drawing: Drawing, warned: set[str]) -> None:
    """Warn of the first problem of each kind. The summary lists them all, but it may be hours away."""
    problems = {
        "cut": drawing.cut and f"the text encoder cut this from the prompt: {drawing.cut!r}",
        "black": drawing.black and "the image is black, as a safety filter returns",
        "failed": drawing.status == "failed" and f"the generator failed: {drawing.error!r}",
    }
    for kind, message in problems.items():
        if message and kind not in warned:
            warned.add(kind)
            _log.warning("Warning: %r: %s", drawing.name, message)
