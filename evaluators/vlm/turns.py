"""Taking each question through all its requests, and through the turns that follow its moves.

What a request leaves unfinished goes into a journal, from which a stopped run goes on.
"""

import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.files import atomic
from ..backends.loading import is_person
from ..backends.messages import Picture, Reply, Request
from ..backends.schemas import ignores_schema
from ..runs.asking import Asker
from ..runs.folder import Journal
from ..runs.usage import NO_TOKENS, Budget, add_usage, reply_usage
from ..tasks.records import Record
from .job import Job
from .unfinished import TURNS_FILE, Key, Unfinished, journal_entry

PICTURES_FOLDER = "pictures"
PICTURED_ROWS = 10  # of each file; a run keeps those of their pictures that no data file has

Ask = Callable[[Iterable[Job]], Iterator[tuple[Job, bool]]]
"""Gets each job one more reply, and yields it with whether its turn needs another."""


def ask_in_turns(
    ask: Ask,
    jobs: Iterator[Job],
    folder: Path,
    unfinished: dict[Key, Unfinished],
    budget: Budget,
    by_model: bool,
) -> Generator[list[Record], None, None]:
    """Ask the jobs to their ends, and yield the records of each.

    A question that is under way goes before a new one. So a person plays one episode at a time, and new
    questions keep a server full in the meantime.
    """
    ready: deque[Job] = deque()

    def drawn(job: Job) -> Job:
        if job.item.task.multi_turn:
            _fix_picture(job, folder, by_model)
        names, own = job.record.get("pictures", {}), job.item.question.pictures
        if names and _is_pictured(job):
            names |= {name: _keep(own[name], folder) for name in names if name in own and not names[name]}
        return job

    def started(job: Job) -> Job:
        job, so_far = drawn(job), unfinished.pop(job.key, None)
        if so_far is None:
            return job
        for turn in so_far.turns:
            job = drawn(job.after(turn))
        return job.resumed(so_far)

    def next_jobs() -> Iterator[Job]:
        while job := ready.popleft() if ready else next(new, None):
            yield job

    new = map(started, jobs)
    with Journal(folder / TURNS_FILE) as journal:
        while True:
            for job, needs_more in ask(next_jobs()):
                if needs_more:
                    journal.append(journal_entry(job.key, Unfinished([], dict(job.turn), job.dropped_usage)))
                    ready.append(job)
                elif job.item.question.is_move and job.record["status"] != "failed":
                    journal.append(journal_entry(job.key, Unfinished([job.turn])))
                    ready.append(drawn(job.after(job.turn)))
                else:
                    yield job.records()
            budget.check()
            if not ready:
                return


def ask_baseline(name: str, jobs: Iterable[Job]) -> Iterator[tuple[Job, bool]]:
    """A baseline's answers are written as replies, and parsed like any model's."""
    for job in jobs:
        answer = job.baseline_answer(name, job.item.question, job.item.answer)
        job.take(Reply(job.questions.write(job.item, answer)))
        yield job, False


@dataclass
class ModelTurns:
    """Sends each job's next request to a model."""

    asker: Asker
    timeout: float | None
    retried: int
    """How many of the questions failed in an earlier start of the run."""
    on_reply: Callable[[], None]
    on_sampled: Callable[[], None]
    """Called when a reply first shows that the server refused the temperature."""
    sampled: bool

    def ask(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, bool]]:
        restates = not is_person(self.asker.backend)
        for (job, request), reply in self.asker.answer(map(self._tagged_request, jobs), retried=self.retried):
            if reply.sampled and self._lacks_own_draw(job, request):
                job.dropped_usage = add_usage(
                    {"usage": job.dropped_usage or NO_TOKENS}, reply_usage(reply)
                ).get("usage")
                yield job, True
            else:
                if ignores_schema(request, reply):
                    job.record["schema_ignored"] = True
                if reply.timed_out:
                    job.record["timeout"] = self.timeout
                job.take(reply, stage := job.stage)
                has_reasoned = stage == "reasoning" and "reasoning" in job.record
                lacks_answer = stage == "reply" and job.record["status"] == "unparsed"
                yield job, has_reasoned or (lacks_answer and restates)
            self.on_reply()

    def _tagged_request(self, job: Job) -> tuple[tuple[Job, Request], Request]:
        wants_schema = getattr(self.asker.backend, "wants_schema", False)
        request = job.request(own_draw=self.sampled and job.seeds[0] != 0, wants_schema=wants_schema)
        return (job, request), request

    def _lacks_own_draw(self, job: Job, request: Request) -> bool:
        """Take note of a reply that the server sampled, and tell whether it must be asked for again.

        Seeds cannot share such a reply, and one to a request without a seed counts for seed 0 alone.
        """
        if not self.sampled:
            self.sampled = True
            self.on_sampled()
        job.seeds = job.seeds[:1]
        return request.decoding.seed is None and job.seeds != [0]


def _fix_picture(job: Job, folder: Path, by_model: bool) -> None:
    """Draw a turn's picture now, since later turns send it again and from other threads."""
    question, pictured = job.item.question, _is_pictured(job)
    if not (isinstance(question.before, Picture) and (by_model or pictured)):
        return
    pixels = question.before.read()
    packed, shape = zlib.compress(pixels.tobytes(), 1), pixels.shape
    question.before = Picture(
        lambda: np.frombuffer(zlib.decompress(packed), np.uint8).reshape(shape), question.before.least_size
    )
    if pictured:
        job.record["picture"] = _keep(question.before, folder)


def _is_pictured(job: Job) -> bool:
    return bool(job.item.position <= job.questions.positions[:PICTURED_ROWS][-1])


def _keep(picture: Picture, folder: Path) -> str:
    """Save it in a run's folder, and give its name there."""
    name = picture.digest[:16]
    (folder / PICTURES_FOLDER).mkdir(exist_ok=True)
    with atomic(picture_path(folder, name)) as temporary:
        temporary.write_bytes(picture.png())
    return name


def picture_path(folder: Path, name: str) -> Path:
    """Where a run keeps the picture that a turn names."""
    return folder / PICTURES_FOLDER / f"{int(name, 16):016x}.png"
