"""Taking each question through all its requests, and through the turns that follow its moves.

What a request leaves unfinished goes into a journal, from which a stopped run goes on.
"""

import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path

import numpy as np

from ...core.files import atomic
from ..backends.messages import Picture
from ..runs.folder import Journal
from ..runs.usage import Budget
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
