"""`hf:`: any image-text-to-text model of transformers, run in this process."""

import itertools
import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ....core.errors import InputError, first_line, require
from ..messages import Reply, Request, Tag
from ..options import ModelOptions
from ..torch_setup import pick_device, release_memory
from .source import resolve

if TYPE_CHECKING:
    from .chat import Chat
    from .checkpoint import Checkpoint
    from .jobs import Job
    from .plain import PlainPath
    from .shared import SharedPath

# A CPU encodes pictures no faster in a batch, and a long batch holds back answers that could be stored.
_MOST_PICTURES_ON_CPU = 8
_VERSION = 2  # raised whenever a request would get another reply, so that old and new ones are never mixed
_SLOWER = "%s shares no prefixes or image features between requests, and so runs slower: %s."
_log = logging.getLogger(__name__)


class HFModel:
    ranks_options = True

    def __init__(self, name: str, options: ModelOptions) -> None:
        self._device = pick_device(options.device)
        for module in ("transformers", "accelerate"):
            require(module, "hf")
        self._source, self._options = resolve(name, options.revision), options
        on_cpu = self._device.startswith("cpu")
        self._dtype = "float32" if options.dtype == "auto" and on_cpu else options.dtype
        self._most_pictures = _MOST_PICTURES_ON_CPU if on_cpu else math.inf
        self._batch_size = options.batch_size
        self._checkpoint: Checkpoint | None = None
        self._path: SharedPath | PlainPath | None = None
        self._notes: dict[str, Any] = {}

    @cached_property
    def _chat(self) -> "Chat":
        from .chat import Chat

        return Chat(self._source, self._options.template_args or {})

    def identity(self) -> dict[str, Any]:
        identity: dict[str, Any] = {
            "model": f"hf:{self._chat.source.name}",
            "revision": self._source.revision,
            "dtype": self._dtype,
            "tiling": self._options.tiling,
            "backend_version": _VERSION,
        }
        if self._options.template_args:
            identity["template_args"] = dict(self._options.template_args)
        return identity

    def notes(self) -> dict[str, Any]:
        return dict(self._notes)

    def answer(self, requests: Iterable[tuple[Tag, Request]]) -> Iterator[tuple[Tag, Reply]]:
        for batch in batches(requests, self._options.batch_size, self._most_pictures):
            yield from self._answer(batch)

    def close(self) -> None:
        if self._checkpoint:
            self._checkpoint = self._path = None
            release_memory()

    def _answer(self, batch: list[tuple[Tag, Request]]) -> Iterator[tuple[Tag, Reply]]:
        """Answer a batch. After an error, the rest is tried in smaller batches or on the plain path."""
        import torch

        from .jobs import Unanswerable, job_for
        from .plain import PlainPath
        from .prompts import CannotShare
        from .shared import SharedPath

        checkpoint = self._checkpoint = self._checkpoint or self._load()
        left, size = dict(enumerate(batch)), self._batch_size
        while left:
            numbers, fault = list(left)[:size], None
            try:
                self._path = self._path or SharedPath(checkpoint)
                jobs = {job_for(left[number][1], checkpoint): number for number in numbers}
                for job in self._path.run(list(jobs)):
                    yield left.pop(jobs[job])[0], self._reply(job, checkpoint)
            except CannotShare as reason:
                self._path = PlainPath(checkpoint)
                self._notes |= {"path": "plain", "why_plain": str(reason)}
                _log.warning(_SLOWER, self._source.name, reason)
            except Unanswerable as error:
                size, fault = 1, str(error)
            except torch.OutOfMemoryError:
                fault = "Out of memory. Use fewer `shots`, smaller images or `dtype=bfloat16`."
                if len(numbers) > 1:
                    size = self._batch_size = self._notes["batch_size"] = len(numbers) // 2
                    _log.warning("Out of memory, so batches are now of %d requests.", size)
            except InputError:
                raise
            except (ValueError, ImportError) as error:
                # Some processors cannot batch requests with different numbers of pictures.
                if len(numbers) == 1:
                    raise InputError(
                        f"{self._source.name} cannot take our prompt: {first_line(error)}"
                    ) from error
                size = 1
            if fault and len(numbers) == 1:
                yield left.pop(numbers[0])[0], Reply("", "failed", error=fault, permanent=True)

    def _reply(self, job: "Job", checkpoint: "Checkpoint") -> Reply:
        """The job's reply, with the size of its pictures. What else applied to it goes into the notes."""
        request, reply = job.request, job.reply()
        if not request.options:
            decoding = checkpoint.sampling_for(request) | {"max_tokens": request.decoding.max_tokens}
            self._notes.setdefault("decoding", decoding)
        if not request.pictures:
            return reply
        least, (height, width) = request.least_size, request.pictures[-1].read().shape[:2]
        side = checkpoint.resolution.side(max(height, width), least)
        return replace(reply, picture_size=(side, side) if height == width else None, shrunk=side < least)

    def _load(self) -> "Checkpoint":
        from .checkpoint import Checkpoint

        # Left to choose among GPUs, transformers spreads a model over as many as it needs.
        spread = self._options.device == "auto" and self._device == "cuda"
        checkpoint = Checkpoint(
            self._chat,
            device="auto" if spread else self._device,
            dtype=self._dtype,
            tiling=self._options.tiling,
        )
        self._notes |= {
            "device": self._device,
            "dtype": str(checkpoint.model.dtype).removeprefix("torch."),
            "image_processor": type(checkpoint.processor.image_processor).__name__,
            "image_settings": checkpoint.resolution.usual,
            "context": checkpoint.context,
            "path": "shared",
        }
        return checkpoint


def batches(
    requests: Iterable[tuple[Tag, Request]], size: int, most_pictures: float
) -> Iterator[list[tuple[Tag, Request]]]:
    """Batches of up to `size`. Requests about the same pictures stay together, since they can share a prefix.

    The others are pooled, until a batch has `most_pictures`.
    """
    for _, alike in itertools.groupby(requests, lambda tagged: _form(tagged[1])):
        pool: list[tuple[Tag, Request]] = []
        for _, run in itertools.groupby(alike, lambda tagged: [p.digest for p in tagged[1].pictures]):
            while batch := list(itertools.islice(run, size)):
                if len(batch) == 1:
                    pool += batch
                pictures = sum(len(request.pictures) for _, request in pool)
                if pool and (len(batch) > 1 or len(pool) >= size or pictures >= most_pictures):
                    yield pool
                    pool = []
                if len(batch) > 1:
                    yield batch
        if pool:
            yield pool


def _form(request: Request) -> tuple[bool, int, bool]:
    """What a processor needs to be the same throughout a batch."""
    return bool(request.pictures), request.least_size, request.messages[-1].role == "assistant"
