"""Getting the images that a run's folder lacks from a generator, and recording each as it arrives."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from ..backends.early_stop import EarlyStop
from ..backends.generators.folder import ExistingImages
from ..backends.generators.images import IMAGES_FOLDER, Drawing, store_image
from ..backends.generators.protocol import Generator, ImageRequest
from .folder import Journal, add_notes, read_records, rewrite_journal

IMAGES_FILE = "images.jsonl"
GENERATOR_NOTES = "generator_notes"
ImageKey = tuple[str, int]
"""An image: its prompt's name and its sample number."""
_log = logging.getLogger(__name__)


def read_drawings(folder: Path) -> dict[ImageKey, Drawing]:
    """The latest record of each image."""
    return {(each.name, each.sample): each for each in read_records(folder / IMAGES_FILE, Drawing)}


def draw_missing(
    folder: Path,
    generator: Generator,
    requests: Sequence[ImageRequest],
    advance: Callable[[int], None],
    failures: Iterable[Drawing] = (),
) -> int:
    """Draw those of the images that the folder lacks, count them, and close the generator.

    Hold the lock first. `advance` is told how many more requests are done with. `failures` are the records
    of images that cannot be asked for.
    """
    earlier = read_drawings(folder)
    kept = _keep_current(folder, earlier, generator)
    missing = [request for request in requests if (request.name, request.sample) not in kept]
    advance(len(requests) - len(missing))
    early_stop = EarlyStop("Check the `generator` and its settings.", retried=len(earlier) - len(kept))
    warned: set[str] = set()
    with closing(generator), Journal(folder / IMAGES_FILE) as journal:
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
