"""Taking a run's folder through its stages, in order: rewrite, draw, judge, summarise.

Each stage does only what its journal lacks, and stores each answer as it arrives.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

from ..backends.generators.folder import ExistingImages
from ..backends.generators.images import Drawing, read_pixels
from ..backends.generators.protocol import Generator, ImageRequest, image_seed
from ..backends.generators.python import KnownImages
from ..backends.messages import Backend, Picture
from ..runs.asking import Asker, say_if_reused
from ..runs.drawing import Metered, draw_missing
from ..runs.folder import RECORDS_FILE, Journal, add_notes, rewrite_journal
from ..runs.options import Progress
from ..runs.usage import Budget, with_status
from .baselines import BaselineJudge
from .config import Role
from .judge import ModelJudge, OpenQuestions
from .records import REWRITES_FILE, Rewrite, as_record, read_rewrites, verdict_record
from .rewriter import Rewriter
from .run import CFRun
from .sources import Source

Judge = ModelJudge | BaselineJudge

# How often one start of a run asks a model whose reply is of no use.
JUDGE_ATTEMPTS = 3
REWRITER_ATTEMPTS = 2
# A back end has retried a failed request already, and a cut reply would only be cut again.
_WORTH_ASKING_AGAIN = ("unparsed", "refused")


@dataclass
class Stages:
    """One start of a run, in a locked folder that holds its run.json and its prompts."""

    folder: Path
    source: Source
    rewriter: Rewriter | None
    judge: Judge | None
    budget: Budget
    cache: bool
    progress: Progress | None
    _askers: dict[Role, Asker] = field(init=False, default_factory=dict)
    _done: int = field(init=False, default=0)

    def run(self) -> CFRun:
        earlier = CFRun(self.folder)
        images = len(earlier.images)
        self._total = images * (2 if self.judge else 1) + (len(earlier.entries) if self.rewriter else 0)
        self._show = with_status(self.progress)
        if self.rewriter:
            self._open_account(earlier, "rewriter", self.rewriter.backend)
        if isinstance(self.judge, ModelJudge):
            self._open_account(earlier, "judge", self.judge.backend)
        generator = self.source.generator
        if self.source.is_paid:
            generator = Metered(generator, earlier.folder, self.budget, earlier.config.generator_price)

        drawn = self._draw(generator, self._rewrite(self.rewriter) if self.rewriter else {})
        if self.judge:
            self._judge(self.judge)
        run = CFRun(self.folder)
        _sort_records(run)
        run.store(run.scores)
        self.budget.check()

        askers = self._askers.values()
        kept = sum(answer.status == "ok" for role in self._askers for answer in earlier.answers[role])
        asked, cached = sum(each.asked for each in askers), sum(each.cached for each in askers)
        if not isinstance(generator, ExistingImages | KnownImages):
            asked, kept = asked + drawn, kept + images - drawn
        say_if_reused(asked, kept, cached, self.cache or not askers)
        return run

    def _open_account(self, run: CFRun, role: Role, backend: Backend) -> None:
        self._askers[role] = Asker(
            backend,
            cache=self.cache,
            budget=self.budget,
            account=(run.folder, role),
            price=run.config.price_of(role),
            spent=run.costs[role].usage,
            served_by=run.served_by(role),
            remedy=f"Check the `{role}`, its server and `max_tokens`. What the run has is kept.",
        )

    def _advance(self, count: int) -> None:
        self._done += count
        self._show(self._done, self._total, self.budget.describe())

    def _rewrite(self, rewriter: Rewriter) -> dict[str, Rewrite]:
        """Return each prompt's latest rewrite, and free the rewriter's memory for the generator."""
        entries, rewrites = self.source.selection.entries, read_rewrites(self.folder)
        waiting = [x for x in entries if x.name not in rewrites or rewrites[x.name].status != "ok"]
        self._advance(len(entries) - len(waiting))
        with closing(rewriter.backend), Journal(self.folder / REWRITES_FILE) as journal:
            for attempt in range(REWRITER_ATTEMPTS):
                for rewrite in rewriter.rewrite(self._askers["rewriter"], waiting, set(rewrites)):
                    journal.append(as_record(rewrite))
                    rewrites[rewrite.name] = rewrite
                    if attempt == 0:
                        self._advance(1)
                again = {name for name, rewrite in rewrites.items() if rewrite.status in _WORTH_ASKING_AGAIN}
                waiting = [entry for entry in waiting if entry.name in again]
            add_notes(self.folder, "rewriter_notes", rewriter.backend.notes())
        self.budget.check()
        return rewrites

    def _draw(self, generator: Generator, rewrites: Mapping[str, Rewrite]) -> int:
        """Get and count the images that the folder lacks, and free the generator's memory for the judge."""
        requests, undescribed = [], []
        for entry in self.source.selection.entries:
            rewrite = rewrites.get(entry.name)
            for sample in range(entry.samples):
                if rewrite and rewrite.status != "ok":
                    undescribed.append(Drawing(entry.name, sample, "failed", error=rewrite.error))
                    continue
                prompt, seed = (
                    rewrite.text if rewrite else entry.prompt,
                    image_seed(self.source.seed, entry.name, sample),
                )
                requests.append(ImageRequest(entry.name, prompt, seed, sample, entry.samples, bool(rewrite)))
        self._advance(len(undescribed))
        with closing(self.source.generator):
            return draw_missing(self.folder, generator, requests, self._advance, undescribed)

    def _judge(self, judge: Judge) -> None:
        """Get a verdict on every question that lacks one."""
        run = CFRun(self.folder)
        cases = list(_open_questions(run))
        self._advance(len(run.images) - len(cases))
        if not cases:
            return
        questions = sum(len(image.verdicts) for image in run.images if image.drawing and image.drawing.path)
        waiting = Counter({(case.entry.name, case.drawing.sample): len(case.numbers) for case in cases})
        with Journal(self.folder / RECORDS_FILE) as journal:
            for _ in range(JUDGE_ATTEMPTS):
                if isinstance(judge, ModelJudge):
                    answers = judge.judge(self._askers["judge"], cases, questions)
                else:
                    answers = judge.judge(self.source.selection.groups, cases)
                cases = []
                for case, verdicts in answers:
                    journal.append(*(verdict_record(case.entry, case.drawing, *x) for x in verdicts.items()))
                    key, verdict = (case.entry.name, case.drawing.sample), next(iter(verdicts.values()))
                    if verdict.status in _WORTH_ASKING_AGAIN:
                        cases.append(replace(case, last=verdict))
                    if waiting[key] > 0:
                        waiting[key] -= len(verdicts)
                        self._advance(1 if waiting[key] <= 0 else 0)
        if isinstance(judge, ModelJudge) and (notes := judge.backend.notes()):
            add_notes(self.folder, "judge_notes", notes)


def _sort_records(run: CFRun) -> None:
    """Leave one line for each question, in the run's order, whatever order the answers came in."""
    records = (
        verdict_record(image.entry, image.drawing, number, verdict)
        for image in run.images
        for number, verdict in enumerate(image.verdicts)
        if image.drawing and verdict
    )
    rewrite_journal(run.folder / RECORDS_FILE, records)


def _open_questions(run: CFRun) -> Iterator[OpenQuestions]:
    # A back end reads the pixels for the cache key, and again for each question.
    pixels = lru_cache(maxsize=4)(partial(read_pixels, run.folder))
    for image in run.images:
        unscored = {n: found for n, found in enumerate(image.verdicts) if not found or found.status != "ok"}
        if image.drawing and image.drawing.status == "ok" and unscored:
            last = next(filter(None, unscored.values()), None)
            picture = Picture(partial(pixels, image.drawing))
            yield OpenQuestions(image.entry, image.drawing, picture, tuple(unscored), last)
