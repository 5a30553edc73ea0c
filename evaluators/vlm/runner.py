"""Putting a model to work in a run's folder: describing the run, and asking all that has no record."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Self

from ...core.errors import InputError
from ..backends.loading import ModelOptions, load_model
from ..backends.messages import Backend
from ..baselines.registry import check_baseline, is_sampled
from ..parsing import PARSER_VERSION
from ..runs import folder as runs
from ..runs.usage import Budget
from ..tasks.loading import BUILT_IN
from ..tasks.task import Task
from .answering import REASONING_FILE, Answers, ModelAsker, ask_baseline, pending_jobs
from .checks import task_digests
from .prompts import load_templates, own_templates
from .questions import QuestionSet
from .rows import Gatherer
from .run import Run, plan_of, store_readings, update_settings
from .settings import Settings
from .summary import Summarizer
from .turns import TURNS_FILE, Ask, ask_in_turns

Progress = Callable[[int, int], None]
Description = tuple[runs.Json, runs.Json]
"""Keys of run.json: those that must stay the same throughout the run, and those that only describe it."""

# Chain of thought waits for a stage's last replies, so a stage must fill a server many times over.
STAGE_ROUNDS = 16
NOTES = "model_notes"
_log = logging.getLogger(__name__)


def describe_settings(settings: Settings, tasks: Sequence[Task]) -> Description:
    """How these tasks are asked, whatever the data and the model."""
    templates = load_templates(settings.templates, settings.asked)
    versions = runs.versions("jinja2", "numpy", "pillow", "torch", "transformers")
    fixed = {
        "tasks": [task.name for task in tasks],
        **settings.to_json(),
        "own_templates": own_templates(templates, settings.asked),
    }
    details = {
        "dolab": versions.get("dolab"),
        "versions": versions,
        "decoding": settings.decoding,
        "templates": templates,
        "task_specs": {task.name: task.to_json() for task in tasks},
    }
    return fixed, details


def describe_files(sets: Sequence[QuestionSet], *, sampled: bool = False) -> runs.Json:
    """The `files` and `cells` of run.json. `sampled` says that the answers always depend on the seed."""
    return {
        "files": [
            questions.facts.to_json() | {"last_index": int(questions.indices[questions.positions].max())}
            for questions in sets
        ],
        "cells": [
            {
                **cell._asdict(),
                "seeded": questions.seeded(cell) or sampled,
                "rows": len(questions.queries[cell.task].positions),
            }
            for questions in sets
            for cell in questions.cells()
        ],
    }


def describe_questions(sets: Sequence[QuestionSet], *, sampled: bool = False) -> Description:
    """All that run.json says of a run on these question sets, apart from its model."""
    settings = sets[0].settings
    tasks = [task for task in settings.asked if any(task.name in questions.tasks for questions in sets)]
    fixed, details = describe_settings(settings, tasks)
    fixed["fingerprints"] = sorted(questions.facts.fingerprint for questions in sets)
    fixed["task_digests"] = {
        task.name: {questions.facts.fingerprint: task_digests(task, questions) for questions in sets}
        for task in tasks
        if task.name not in BUILT_IN
    }
    return fixed, details | describe_files(sets, sampled=sampled)


class Runner:
    """A model or a baseline, open within a `with` block. The arguments are those of `evaluate`."""

    def __init__(
        self,
        model: object,
        settings: Settings,
        options: ModelOptions | None,
        *,
        name: str | None,
        cache: bool,
        budget: Budget | None = None,
    ) -> None:
        self.settings, self._model, self._cache = settings, model, cache
        self.budget = budget or Budget()
        self._reference = reference = model.strip() if isinstance(model, str) else ""
        options = options or ModelOptions()
        served = reference.startswith("openai:")
        self._at_once = STAGE_ROUNDS * options.concurrency if served else options.batch_size
        self._answerer: Backend | str
        if reference.startswith("baseline:"):
            self._answerer = reference.removeprefix("baseline:")
            check_baseline(self._answerer)
        else:
            self._answerer = load_model(model, options, name)
        self.sampled = isinstance(self._answerer, str) and is_sampled(self._answerer)
        """Whether its answers depend on the seed even where the requests do not."""
        if settings.scoring == "likelihood" and not getattr(self._answerer, "ranks_options", False):
            self.__exit__()
            raise InputError(
                f"{reference or 'This model'} gives no likelihoods. Use an hf: model, or leave out `scoring`."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not isinstance(self._answerer, str) and self._answerer is not self._model:
            self._answerer.close()

    def with_model(self, description: Description) -> Description:
        """The description of a run, with this model in it."""
        answerer, (fixed, details) = self._answerer, description
        identity = {"model": self._reference} if isinstance(answerer, str) else answerer.identity()
        model = self._reference or identity.get("model", type(answerer).__name__)
        return {"model_identity": identity} | fixed, {"model": model} | details

    def answer(
        self,
        run: Run,
        sets: list[QuestionSet],
        progress: Progress | None,
        *,
        total: int | None = None,
        retry: bool = True,
    ) -> dict[str, Any]:
        """Ask all that has no record, append the records, and return the summary. Hold the lock first.

        Args:
            total: The records that the run is to have in the end, if more questions will follow these.
            retry: Whether requests that have failed are sent again.
        """
        answerer = self._answerer
        for questions in sets:
            run.tasks.update(questions.tasks)
        if run.settings["parser"] != PARSER_VERSION:
            store_readings(run)  # so that one parser has read every reply of the run
        summarizer, answered, retried = _take_stock(run, retry)
        total = total or len(run.seeds) * sum(
            each.queries[cell.task].questions for each in sets for cell in each.cells()
        )

        def report_progress() -> None:
            for show in filter(None, (progress, getattr(answerer, "show_progress", None))):
                show(answered, total)

        if isinstance(answerer, str):
            answers = _ask_pending(run, sets, summarizer.gatherer, partial(ask_baseline, answerer), False)
        else:
            asker = ModelAsker(answerer, self._cache, retried, on_sampled=lambda: _note_sampling(run))
            answers = _ask_model(run, sets, asker, summarizer.gatherer, self._at_once)
        report_progress()
        path = run.folder / runs.RECORDS_FILE
        try:
            with runs.Journal(path, durable=not isinstance(answerer, str)) as journal, closing(answers):
                for records in answers:
                    journal.append(*records)
                    for record in records:
                        summarizer.add(record)
                    answered += len(records)
                    report_progress()
        finally:
            if not isinstance(answerer, str) and (notes := answerer.notes()):
                runs.add_notes(run.folder, NOTES, notes)
        return summarizer.summary(run.model)


def finish(folder: Path, summary: dict[str, Any]) -> Run:
    """Store the summary of a run that has asked everything, and open the run."""
    runs.write_json(folder / runs.SUMMARY_FILE, summary)
    if summary["complete"]:
        for journal in (REASONING_FILE, TURNS_FILE):
            (folder / journal).unlink(missing_ok=True)
    else:
        _log.warning("Some requests failed, so their rows are left out of the scores.")
    finished = Run(folder)
    finished.summary = summary  # which saves reading the records again
    return finished


def _take_stock(run: Run, retry: bool) -> tuple[Summarizer, int, int]:
    """Score what is recorded already. To `retry` failed requests, their lines are dropped.

    Returns the scores so far, and the numbers of records that were kept and dropped.
    """
    summarizer, answered, failed = Summarizer(plan_of(run)), 0, 0
    with run.reading():
        for record in run.records():
            if retry and record["status"] == "failed":
                failed += 1
            else:
                summarizer.add(record)
                answered += 1
    if failed:
        kept = (record for record in run.records() if record["status"] != "failed")
        runs.rewrite_journal(run.folder / runs.RECORDS_FILE, kept)
    return summarizer, answered, failed


def _ask_pending(run: Run, sets: list[QuestionSet], done: Gatherer, ask: Ask, by_model: bool) -> Answers:
    jobs = pending_jobs(sets, done, run.cells)
    if any(task.multi_turn for questions in sets for task in questions.tasks.values()):
        return ask_in_turns(ask, jobs, run.folder, done, by_model=by_model)
    return ask(jobs)


def _ask_model(run: Run, sets: list[QuestionSet], asker: ModelAsker, done: Gatherer, at_once: int) -> Answers:
    in_stages = partial(asker.ask_in_stages, folder=run.folder, done=done, at_once=at_once)
    ask = partial(_ask_pending, run, sets, done, in_stages if sets[0].settings.cot else asker.ask, True)
    if run.settings.get(NOTES, {}).get("temperature_refused"):
        asker.sampled = True
        _note_sampling(run)
    known = asker.sampled
    yield from ask()
    if asker.sampled and not known:
        yield from ask()  # the seeds that were to share a reply


def _note_sampling(run: Run) -> None:
    """Record that the server samples at a temperature of its own, so that every seed gets its own replies."""
    run.cells.update(dict.fromkeys(run.cells, True))
    update_settings(
        run,
        decoding=run.settings["decoding"] | {"temperature": None},
        cells=[cell | {"seeded": True} for cell in run.settings["cells"]],
        model_notes=run.settings.get(NOTES, {}) | {"temperature_refused": True},
    )
    _log.warning("The server refused `temperature`, so its replies are sampled, and each seed gets its own.")
