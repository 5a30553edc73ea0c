"""Putting a model to work in a run's folder: describing the run, and asking all that has no record."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Self

from ...core.errors import InputError
from ..backends.baselines.registry import check_baseline, is_sampled
from ..backends.cache import answer_all
from ..backends.loading import ModelOptions, load_model
from ..backends.messages import Backend, Reply, Request, Tag
from ..parsing import PARSER_VERSION
from ..runs import folder as runs
from ..runs.usage import Budget, add_usage, say_if_reused, with_status
from ..tasks.loading import BUILT_IN
from ..tasks.records import is_cut
from ..tasks.task import Task
from .answering import ModelAsker, ask_baseline, pending_jobs
from .checks import task_digests
from .prompts import load_templates, own_templates
from .questions import QuestionSet
from .run import Run, plan_of, update_settings
from .settings import Settings, is_person
from .summary import Summarizer
from .turns import Ask, ask_in_turns
from .unfinished import Key, Unfinished, key_of, read_unfinished, write_unfinished

Progress = Callable[[int, int], None]
Description = tuple[runs.Json, runs.Json]
"""Keys of run.json: those that must stay the same throughout the run, and those that only describe it."""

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
    if any(questions.dealt and len(questions.tasks) > 1 for questions in sets):
        fixed["one_task_for_each_row"] = True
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
        self._timeout = options.timeout
        self._kept: int | None = None
        self._asked = self._cached = 0
        self._answerer: Backend | str
        if reference.startswith("baseline:"):
            self._answerer = reference.removeprefix("baseline:")
            check_baseline(self._answerer)
        else:
            self._answerer = load_model(model, options, name)
        self.sampled = isinstance(self._answerer, str) and is_sampled(self._answerer)
        """Whether its answers depend on the seed even where the requests do not."""
        if settings.scoring == "likelihood" and not getattr(self._answerer, "ranks_options", False):
            self._close()
            raise InputError(
                f"{reference or 'This model'} gives no likelihoods. Use an hf: model, or leave out `scoring`."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._close()
        if error is None:
            say_if_reused(self._asked, self._kept or 0, self._cached, self._cache)

    def _close(self) -> None:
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
        score: str = "",
    ) -> dict[str, Any]:
        """Ask all that has no record, append the records, and return the summary. Hold the lock first.

        Args:
            total: The records that the run is to have in the end, if more questions will follow these.
            retry: Whether to ask again what failed, and what was cut, timed out or cached if the settings
                now allow better.
            score: What `progress` is told of the score so far, in place of the latest result's headline.

        Raises:
            CheckFailed: If the budget is spent, or the server names another model than the records do.
        """
        answerer, by_model = self._answerer, not isinstance(self._answerer, str)
        for questions in sets:
            run.tasks.update(questions.tasks)
        contents = _Contents(run, partial(self._spoiled, run) if retry else lambda turn: False)
        summarizer, answered = contents.summarizer, contents.kept
        self._kept = answered if self._kept is None else self._kept
        if retry or not answered:
            update_settings(run, asked_under=run.settings[runs.DECODING])
        if not answered:
            update_settings(run, parser=PARSER_VERSION)
        # A baseline or a person costs nothing, so needs no price in a study with a budget.
        budget = self.budget if by_model and not is_person(answerer) else Budget()
        budget.count(run.folder, contents.usage.get("usage"), run.settings.get("price"))
        total = total or len(run.seeds) * sum(
            each.queries[cell.task].questions for each in sets for cell in each.cells()
        )
        show, show_person = with_status(progress), with_status(getattr(answerer, "show_progress", None))

        def report_progress() -> None:
            show_person(answered, total)
            if progress:
                show(answered, total, budget.describe(), score or summarizer.describe_latest())

        ask: Ask
        if isinstance(answerer, str):
            ask = partial(ask_baseline, answerer)
        else:
            ask = self._asker(run, answerer, contents, budget, report_progress).ask
        report_progress()
        try:
            with runs.Journal(run.folder / runs.RECORDS_FILE, durable=by_model) as journal:
                known = None
                while known != _is_sampling(run):  # finding that out leaves the seeds that shared a reply
                    known, jobs = _is_sampling(run), pending_jobs(sets, summarizer.gatherer, run.cells)
                    answers = ask_in_turns(
                        ask, jobs, run.folder, contents.unfinished, budget, by_model=by_model
                    )
                    with closing(answers):
                        for records in answers:
                            journal.append(*records)
                            for record in records:
                                summarizer.add(record)
                            answered += len(records)
                            self._asked += not by_model
                            self._cached += len(records) if "cached" in records[0] else 0
                            report_progress()
        finally:
            if not isinstance(answerer, str):
                _store_notes(run, answerer.notes())
        write_unfinished(run.folder, ())
        return summarizer.summary(run.model)

    def _spoiled(self, run: Run, turn: Mapping[str, Any]) -> bool:
        """Whether this start of the run can do better than a stored turn did."""
        if turn.get("timed_out"):
            before, now = turn.get("timeout"), self._timeout
            return bool(now > before if now and before else now != before)
        limit_raised = run.settings["asked_under"] != run.settings[runs.DECODING]
        cached = turn.get("cached", False) and not self._cache
        return turn.get("status") == "failed" or cached or (limit_raised and is_cut(turn))

    def _asker(
        self, run: Run, backend: Backend, contents: "_Contents", budget: Budget, on_reply: Callable[[], None]
    ) -> ModelAsker:
        def send(requests: Iterable[tuple[Tag, Request]]) -> Iterator[tuple[Tag, Reply]]:
            for tag, reply in answer_all(
                backend, requests, cache=self._cache, retried=contents.failed, served_by=contents.served_by
            ):
                budget.charge(run.folder, reply, run.settings.get("price"))
                self._asked += not reply.cached
                yield tag, reply
                on_reply()

        if _is_sampling(run):
            _note_sampling(run)
        return ModelAsker(
            send,
            wants_schema=getattr(backend, "wants_schema", False),
            restates=not is_person(backend),
            timeout=self._timeout,
            on_sampled=partial(_note_sampling, run),
            sampled=_is_sampling(run),
        )


def finish(folder: Path, summary: dict[str, Any]) -> Run:
    """Store the summary of a run that has asked everything, and open the run."""
    runs.write_json(folder / runs.SUMMARY_FILE, summary)
    if not summary["complete"]:
        _log.warning("Some requests failed, so their rows are left out of the scores.")
    finished = Run(folder)
    finished.summary = summary  # which saves reading the records again
    return finished


class _Contents:
    """What a run's folder holds. Making it reopens each record that has a `spoiled` turn."""

    def __init__(self, run: Run, spoiled: Callable[[Mapping[str, Any]], bool]) -> None:
        self.summarizer, self.kept, self.failed = Summarizer(plan_of(run)), 0, 0
        self.served_by: set[str] = set()
        reopened: dict[Key, Unfinished] = {}
        with run.reading():
            for record in run.records():
                if any(map(spoiled, (*record.get("turns", ()), record))):
                    reopened[key_of(record)] = Unfinished.reopen(record, spoiled)
                    self.failed += record["status"] == "failed"
                else:
                    self.summarizer.add(record)
                    self.served_by.add(record.get("served_by", ""))
                    self.kept += 1
            journalled = read_unfinished(run.folder, self.summarizer.gatherer)
            self.unfinished = {key: each.without(spoiled, each.usage) for key, each in journalled.items()}
        self.unfinished |= reopened
        self.usage = dict(self.summarizer.usage)
        for each in self.unfinished.values():
            add_usage(self.usage, each.usage)
            self.served_by.update(str(turn.get("served_by", "")) for turn in (*each.turns, each.stage))
        self.served_by.discard("")
        # The journal comes first, so that a kill between the two writes loses nothing.
        write_unfinished(run.folder, self.unfinished.items())
        if reopened:
            kept = (record for record in run.records() if key_of(record) not in reopened)
            runs.rewrite_journal(run.folder / runs.RECORDS_FILE, kept)


def _store_notes(run: Run, notes: Mapping[str, Any]) -> None:
    """Add what the back end learned to run.json, with the limits and sampling that really applied."""
    if notes := {**run.settings.get(NOTES, {}), **notes}:
        update_settings(run, model_notes=notes, decoding=run.settings["decoding"] | notes.get("decoding", {}))


def _is_sampling(run: Run) -> bool:
    return bool(run.settings.get(NOTES, {}).get("temperature_refused"))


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
