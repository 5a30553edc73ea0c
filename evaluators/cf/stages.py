"""Taking a run's folder through its stages, in order: check its settings, rewrite, draw, judge, summarise.

Each stage does only what its journal lacks, and stores each answer as it arrives.
"""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.files import StrPath, atomic
from ...datasets.suites.suite import Suite
from ..backends.early_stop import EarlyStop
from ..backends.generators.folder import ExistingImages, RunGenerator
from ..backends.generators.images import BLACK, NotAnImage, decode
from ..backends.generators.loading import SimulatorGenerator
from ..backends.generators.protocol import Generator, ImageReply, ImageRequest, image_seed
from ..backends.messages import Picture
from ..runs import folder as runs
from ..runs.usage import Budget, say_if_reused, with_status
from .baseline_judges import BaselineJudge
from .judge import Judge, OpenQuestions
from .model_role import ModelRole
from .records import (
    IMAGES_FILE,
    IMAGES_FOLDER,
    PROMPTS_FILE,
    REWRITES_FILE,
    Drawing,
    ImageKey,
    PromptEntry,
    Rewrite,
    as_record,
    read_drawings,
    read_rewrites,
    stored_image,
    verdict_record,
)
from .rewriter import Rewriter
from .run import CFRun

Progress = Callable[[int, int], None]
Advance = Callable[[int], None]
"""Is told how many more prompts or images a stage has finished with."""

# How often one start of a run asks a model whose reply is of no use.
JUDGE_ATTEMPTS = 3
REWRITER_ATTEMPTS = 2
_PACKAGES = ("numpy", "pillow", "torch", "transformers", "diffusers")
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A checked request for a run or a calibration."""

    format: runs.RunFormat
    suite: Suite
    entries: Sequence[PromptEntry]
    generator: Generator
    judge: Judge | None
    rewriter: Rewriter | None = None
    budget: Budget = field(default_factory=Budget)
    settings: Mapping[str, Any]
    """Whatever else decides the images, `seed` among it."""
    additions: Mapping[str, bool]
    """Switches that add prompts, such as `diagnostics`. A finished run can turn them on, but not off."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Keys of run.json that decide no answer."""


def carry_out(plan: Plan, out: StrPath, progress: Progress | None) -> CFRun:
    images = sum(entry.samples for entry in plan.entries)
    done, total = 0, images * (2 if plan.judge else 1) + (len(plan.entries) if plan.rewriter else 0)
    show, models = with_status(progress), [x for x in (plan.rewriter, plan.judge) if isinstance(x, ModelRole)]

    def advance(count: int) -> None:
        nonlocal done
        done += count
        show(done, total, plan.budget.describe())

    with ExitStack() as stack:
        for model in (plan.rewriter, plan.generator, plan.judge):
            if model:
                stack.callback(model.close)
        folder = _open_folder(plan, Path(out).expanduser(), stack)
        earlier = CFRun(folder)
        for each in models:
            each.resume(earlier, plan.budget)
        rewrites = plan.generator.rewrites if isinstance(plan.generator, RunGenerator) else {}
        if plan.rewriter:
            rewrites = _rewrite_prompts(folder, plan.entries, plan.rewriter, advance)
            plan.budget.check()
        drawn = _draw_images(folder, plan, rewrites, advance)
        if plan.judge:
            _judge_images(folder, plan.judge, advance)
        run = CFRun(folder)
        _sort_records(run)
        runs.write_json(folder / runs.SUMMARY_FILE, run.summary)
    plan.budget.check()
    kept = sum(answer.status == "ok" for each in models for answer in earlier.answers[each.role])
    asked, cached = sum(each.asked for each in models), sum(each.cached for each in models)
    if not isinstance(plan.generator, ExistingImages | SimulatorGenerator):
        asked, kept = asked + drawn, kept + images - drawn
    say_if_reused(asked, kept, cached, all(each.cache for each in models))
    return run


def _open_folder(plan: Plan, out: Path, stack: ExitStack) -> Path:
    """Lock the folder until `stack` closes, once it is known to hold this run or no answer."""
    stored = runs.read_run_file(out, plan.format) if (out / runs.RUN_FILE).exists() else {}
    suite, generator = plan.suite, plan.generator.identity()
    if isinstance(plan.generator, ExistingImages) and stored.get("generator") == generator:
        plan.generator.check_unchanged(out)
    prompts = {"suite": suite.fingerprint, "rewriter": plan.settings.get("rewriter")}
    added = {name: wanted for name, wanted in plan.additions.items() if stored.get(name)}
    images = {**prompts, "generator": generator, **plan.settings, **added}
    # A run that only generates leaves its verdicts as they are.
    judge = {"judge": plan.judge.identity() if plan.judge else stored.get("judge")}
    stages = [
        runs.Stage(images, IMAGES_FILE, _is_ok, "generator_notes", ("name",)),
        runs.Stage(prompts, REWRITES_FILE, _is_ok, "rewriter_notes", ("rewriter_price",)),
        runs.Stage(judge, runs.RECORDS_FILE, _is_ok, "judge_notes", ("judge_name", "price")),
    ]
    details = {
        "suite_file": str(suite.path),
        "suite_source": suite.source,
        "suite_version": suite.version,
        "authorship": suite.authorship,
        "versions": runs.versions(*_PACKAGES),
        **plan.additions,
        **plan.details,
    }
    folder = stack.enter_context(runs.writing_run(out, plan.format, *stages, details=details))
    runs.rewrite_journal(folder / PROMPTS_FILE, map(asdict, plan.entries))
    return folder


def _is_ok(record: Mapping[str, Any]) -> bool:
    return record.get("status") == "ok"


def _rewrite_prompts(
    folder: Path, entries: Sequence[PromptEntry], rewriter: Rewriter, advance: Advance
) -> dict[str, Rewrite]:
    """Return each prompt's latest rewrite, and free the rewriter's memory for the generator."""
    rewrites = read_rewrites(folder)
    waiting = [
        entry for entry in entries if entry.name not in rewrites or rewrites[entry.name].status != "ok"
    ]
    advance(len(entries) - len(waiting))
    with closing(rewriter), runs.Journal(folder / REWRITES_FILE) as journal:
        for attempt in range(REWRITER_ATTEMPTS):
            for rewrite in rewriter.rewrite(waiting, dict(rewrites)):
                journal.append(as_record(rewrite))
                rewrites[rewrite.name] = rewrite
                advance(attempt == 0)
            again = {name for name, rewrite in rewrites.items() if _worth_asking_again(rewrite.status)}
            waiting = [entry for entry in waiting if entry.name in again]
        runs.add_notes(folder, "rewriter_notes", rewriter.notes())
    return rewrites


def _worth_asking_again(status: str) -> bool:
    """A back end has retried a failed request already, and a cut reply would only be cut again."""
    return status in ("unparsed", "refused")


def _draw_images(folder: Path, plan: Plan, rewrites: Mapping[str, Rewrite], advance: Advance) -> int:
    """Get and count the images that the folder lacks, and free the generator's memory for the judge."""
    generator, earlier = plan.generator, read_drawings(folder)
    kept = _keep_current(folder, earlier, generator)
    requests, undescribed = [], []
    for entry in plan.entries:
        rewrite = rewrites.get(entry.name)
        for sample in range(entry.samples):
            if (entry.name, sample) in kept:
                continue
            if rewrite and rewrite.status != "ok":
                undescribed.append(Drawing(entry.name, sample, "failed", error=rewrite.error))
            else:
                seed = image_seed(plan.settings["seed"], entry.name, sample)
                requests.append(
                    ImageRequest(replace(entry, prompt=rewrite.text) if rewrite else entry, sample, seed)
                )
    advance(sum(entry.samples for entry in plan.entries) - len(requests))
    early_stop = EarlyStop("Check the `generator` and its settings.", retried=len(earlier) - len(kept))
    warned: set[str] = set()
    with closing(generator), runs.Journal(folder / IMAGES_FILE) as journal:
        journal.append(*map(asdict, undescribed))
        for count, (request, reply) in enumerate(generator.draw(requests)):
            drawing = _store_image(folder, request, reply)
            if drawing.name in rewrites:
                drawing = replace(drawing, rewritten_prompt=request.entry.prompt)
            # Noted first, since a run that resumes after its last image never starts the generator.
            if count == 0:
                runs.add_notes(folder, "generator_notes", generator.notes())
            journal.append(asdict(drawing))
            _warn_of_first(drawing, warned)
            advance(1)
            if drawing.status != "failed":
                early_stop.succeeded()
            elif not isinstance(generator, ExistingImages):
                early_stop.failed(drawing.error, permanent=reply.permanent)
    return len(requests)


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
    runs.rewrite_journal(folder / IMAGES_FILE, map(asdict, kept.values()))
    for leftover in (folder / IMAGES_FOLDER).rglob(".*.tmp"):
        leftover.unlink()
    return kept


def _store_image(folder: Path, request: ImageRequest, reply: ImageReply) -> Drawing:
    entry = request.entry
    record = Drawing(entry.name, request.sample, reply.status, seed=reply.seed, cut=reply.cut)
    record = replace(record, revised_prompt=reply.revised_prompt, error=reply.error)
    if reply.status != "ok":
        return record
    try:
        pixels, suffix = decode(reply.data)
    except NotAnImage as error:
        return replace(record, status="failed", error=f"The image for {entry.name} is unusable: {error}.")
    number = f"_s{request.sample}" if entry.samples > 1 else ""
    path = f"{IMAGES_FOLDER}/{entry.name}{number}{suffix}"
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    with atomic(folder / path) as temporary:
        temporary.write_bytes(reply.data)
    return replace(
        record,
        path=path,
        sha256=hashlib.sha256(reply.data).hexdigest(),
        size=(pixels.shape[1], pixels.shape[0]),
        black=bool(pixels.max() <= BLACK),
    )


def _warn_of_first(drawing: Drawing, warned: set[str]) -> None:
    """Warn of the first trouble of each kind. The summary lists them all, but it may be hours away."""
    troubles = {
        "cut": drawing.cut and f"the text encoder cut this from the prompt: {drawing.cut!r}",
        "black": drawing.black and "the image is black, as a safety filter returns",
        "failed": drawing.status == "failed" and f"the generator failed: {drawing.error!r}",
    }
    for kind, message in troubles.items():
        if message and kind not in warned:
            warned.add(kind)
            _log.warning("Warning: %r: %s", drawing.name, message)


def _judge_images(folder: Path, judge: Judge, advance: Advance) -> None:
    """Get a verdict on every question that lacks one."""
    run = CFRun(folder)
    cases = list(_open_questions(run))
    advance(len(run.images) - len(cases))
    if not cases:
        return
    questions = sum(len(image.verdicts) for image in run.images if image.drawing and image.drawing.path)
    waiting = Counter({(case.entry.name, case.drawing.sample): len(case.numbers) for case in cases})
    with runs.Journal(folder / runs.RECORDS_FILE, durable=not isinstance(judge, BaselineJudge)) as journal:
        for _ in range(JUDGE_ATTEMPTS):
            again = []
            for case, verdicts in judge.judge(cases, questions - sum(len(case.numbers) for case in cases)):
                journal.append(
                    *(verdict_record(case.entry, case.drawing, *item) for item in verdicts.items())
                )
                key, verdict = (case.entry.name, case.drawing.sample), next(iter(verdicts.values()))
                if _worth_asking_again(verdict.status):
                    again.append(replace(case, last=verdict))
                if waiting[key] > 0:
                    waiting[key] -= len(verdicts)
                    advance(waiting[key] <= 0)
            cases = again
    if notes := judge.notes():
        runs.add_notes(folder, "judge_notes", notes)


def _sort_records(run: CFRun) -> None:
    """Leave one line for each question, in the run's order, whatever order the answers came in."""
    records = (
        verdict_record(image.entry, image.drawing, number, verdict)
        for image in run.images
        for number, verdict in enumerate(image.verdicts)
        if image.drawing and verdict
    )
    runs.rewrite_journal(run.folder / runs.RECORDS_FILE, records)


def _open_questions(run: CFRun) -> Iterator[OpenQuestions]:
    # A back end reads the pixels for the cache key, and again for each question.
    @lru_cache(maxsize=4)
    def pixels(drawing: Drawing) -> NDArray[np.uint8]:
        return decode(stored_image(run.folder, drawing))[0]

    for image in run.images:
        unscored = {n: found for n, found in enumerate(image.verdicts) if not found or found.status != "ok"}
        if image.drawing and image.drawing.status == "ok" and unscored:
            last = next(filter(None, unscored.values()), None)
            picture = Picture(partial(pixels, image.drawing))
            yield OpenQuestions(image.entry, image.drawing, picture, tuple(unscored), last)
