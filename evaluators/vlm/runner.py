"""Putting a model to work in a run's folder: going on from what is there, and asking all that is not."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Self, TypeVar

from ...core.errors import InputError
from ..backends.baselines.registry import check_baseline
from ..backends.loading import baseline_of, is_person, opened_model
from ..backends.messages import Backend, Reply
from ..backends.schemas import ignores_schema
from ..parsing import PARSER_VERSION
from ..runs.asking import Asker, say_if_reused
from ..runs.folder import RECORDS_FILE, Journal, rewrite_journal
from ..runs.options import Progress
from ..runs.usage import NO_TOKENS, Budget, Spent, add_usage, reply_usage, with_status
from ..tasks.records import Record, is_cut
from .description import Description
from .job import Job, pending_jobs
from .options import QuestionOptions
from .questions import QuestionSet
from .rows import Gatherer
from .run import Run
from .scores import Summary
from .turns import ask_in_turns
from .unfinished import Key, Unfinished, key_of, read_unfinished, spent_on, write_unfinished

AnyRun = TypeVar("AnyRun", bound=Run)
_log = logging.getLogger(__name__)


class Runner:
    """A model or a baseline, open within a `with` block. Hold the run's lock, `resume` once, then `ask`.

    A `budget` that several runs share replaces that of the options.
    """

    def __init__(
        self,
        model: object,
        options: QuestionOptions,
        progress: Progress | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.options, self._progress = options, progress
        self._budget = budget or Budget(options.budget)
        self._baseline = baseline_of(model) or ""
        self._backend: Backend | None = None
        reference = model.strip() if isinstance(model, str) else ""
        with ExitStack() as stack:
            if baseline_of(model) is None:
                self._backend = stack.enter_context(opened_model(model, options.options, options.name))
            else:
                check_baseline(self._baseline)
            if options.scoring == "likelihood" and not (self._backend and self._backend.ranks_options):
                raise InputError(
                    f"{reference or 'This model'} gives no likelihoods. Use an hf: model, or leave out "
                    "`scoring`."
                )
            identity = self._backend.identity() if self._backend else {"model": reference}
            self._opened = stack.pop_all()
        if not self._backend or is_person(self._backend):  # they cost nothing, so they need no price
            self._budget = Budget()
        labels = {"name": options.name, "price": options.price}
        self.description = Description(
            {"model_identity": identity},
            {"model": reference or identity.get("model", type(model).__name__)}
            | {key: value for key, value in labels.items() if value is not None},
        )
        self._timeout = options.options.timeout if options.options else None
        self._asker: Asker | None = None
        self._done = Gatherer(options.all_seeds)
        self._unfinished: dict[Key, Unfinished] = {}
        self._kept = self._added = self._cached = self._failed_before = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._opened.close()
        if error is None:
            asked = self._asker.asked if self._asker else self._added
            say_if_reused(asked, self._kept, self._cached, self.options.cache)

    def resume(self, run: Run) -> Iterator[Record]:
        """Yield the records that are kept. Once they run out, the others are ready to be asked again."""
        should_repeat = partial(self._should_repeat, run.config.asked_under != run.config.requested_decoding)
        reopened: dict[Key, Unfinished] = {}
        spent: Spent = {}
        served_by = set()
        for record in run.records():
            if any(map(should_repeat, (*record.get("turns", ()), record))):
                reopened[key_of(record)] = Unfinished.reopen(record, should_repeat)
                self._failed_before += record["status"] == "failed"
            else:
                self._done.add(record)
                self._kept += 1
                add_usage(spent, spent_on(record))
                served_by.add(record.get("served_by", ""))
                yield record
        for key, question in read_unfinished(run.folder, self._done).items():
            self._unfinished[key] = question.without(should_repeat, question.usage)
        self._unfinished |= reopened
        for question in self._unfinished.values():
            add_usage(spent, question.usage)
            served_by |= question.served_by
        # The journal comes first, so that a kill between the two writes loses nothing.
        write_unfinished(run.folder, self._unfinished)
        if reopened:
            kept = (record for record in run.records() if key_of(record) not in reopened)
            rewrite_journal(run.folder / RECORDS_FILE, kept)
        parser = run.config.parser if self._kept else PARSER_VERSION
        run.update(asked_under=run.config.requested_decoding.to_json(), parser=parser)
        if self._backend:
            self._asker = Asker(
                self._backend,
                cache=self.options.cache,
                budget=self._budget,
                account=run.folder,
                price=run.config.options.prices,
                spent=spent.get("usage"),
                served_by=served_by - {""},
            )

    def _should_repeat(self, limit_raised: bool, turn: Mapping[str, Any]) -> bool:
        """Whether this start of the run can do better than a stored turn did."""
        if turn.get("timed_out"):
            before, now = turn.get("timeout"), self._timeout
            return bool(now > before if now and before else now != before)
        unwanted_cache = turn.get("cached", False) and not self.options.cache
        return turn.get("status") == "failed" or unwanted_cache or (limit_raised and is_cut(turn))

    def ask(
        self, run: Run, sets: Sequence[QuestionSet], *, total: int, status: Callable[[], str]
    ) -> Iterator[Record]:
        """Ask all that has no record, and yield each new record once it is stored.

        Args:
            total: How many records the run is to have in the end.
            status: Gives the score so far, for `progress`.

        Raises:
            CheckFailed: If the budget is spent, or the server names another model than the records do.
        """
        show, show_person = map(with_status, (self._progress, getattr(self._backend, "show_progress", None)))

        def show_progress() -> None:
            show_person(self._kept + self._added, total)
            if self._progress:
                show(self._kept + self._added, total, self._budget.describe(), status())

        def ask(jobs: Iterable[Job]) -> Iterator[tuple[Job, bool]]:
            answers = (
                self._ask_model(self._asker, jobs, run, sets) if self._asker else self._ask_baseline(jobs)
            )
            for answered in answers:
                yield answered
                show_progress()

        if run.config.temperature_refused:
            _note_sampling(run, sets)
        show_progress()
        with Journal(run.folder / RECORDS_FILE) as journal, ExitStack() as stack:
            stack.callback(self._store_notes, run)
            known = None
            # Finding that the server samples leaves the seeds that shared a reply, for a second pass.
            while known != (known := run.config.temperature_refused):
                jobs, by_model = pending_jobs(sets, self._done), self._asker is not None
                answers = ask_in_turns(ask, jobs, run.folder, self._unfinished, self._budget, by_model)
                for records in stack.enter_context(closing(answers)):
                    journal.append(*records)
                    for record in records:
                        self._done.add(record)
                        self._cached += "cached" in record
                        yield record
                    self._added += len(records)
        write_unfinished(run.folder, {})

    def _ask_baseline(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, bool]]:
        """A baseline's answers are written as replies, and parsed like any model's."""
        for job in jobs:
            answer = job.baseline_answer(self._baseline, job.item.question, job.item.answer)
            job.take(Reply(job.questions.write(job.item, answer)))
            yield job, False

    def _ask_model(
        self, asker: Asker, jobs: Iterable[Job], run: Run, sets: Sequence[QuestionSet]
    ) -> Iterator[tuple[Job, bool]]:
        restates, wants_schema = not is_person(asker.backend), getattr(asker.backend, "wants_schema", False)
        requests = ((job, job.request(wants_schema=wants_schema)) for job in jobs)
        for (job, request), reply in asker.answer(((x, x[1]) for x in requests), retried=self._failed_before):
            if reply.sampled:
                if not job.questions.sampled:
                    _note_sampling(run, sets)
                # Seeds cannot share such a reply, and one to an unseeded request counts for seed 0 alone.
                job.seeds = job.seeds[:1]
                if request.decoding.seed is None and job.seeds != [0]:
                    dropped = add_usage({"usage": job.dropped_usage or NO_TOKENS}, reply_usage(reply))
                    job.dropped_usage = dropped["usage"]
                    yield job, True
                    continue
            if ignores_schema(request, reply):
                job.record["schema_ignored"] = True
            if reply.timed_out:
                job.record["timeout"] = self._timeout
            job.take(reply, stage := job.stage)
            has_reasoned = stage == "reasoning" and "reasoning" in job.record
            lacks_answer = stage == "reply" and job.record["status"] == "unparsed"
            yield job, has_reasoned or (lacks_answer and restates)

    def _store_notes(self, run: Run) -> None:
        """Add what the back end learned to run.json, with the limits and sampling that really applied."""
        if self._backend and (notes := run.config.model_notes | self._backend.notes()):
            run.update(model_notes=notes, decoding=run.config.decoding.to_json() | notes.get("decoding", {}))


def _note_sampling(run: Run, sets: Sequence[QuestionSet]) -> None:
    """Record that the server samples at a temperature of its own, so that every seed gets its own replies."""
    for questions in sets:
        questions.sampled = True
    run.update(
        decoding=run.config.decoding.to_json() | {"temperature": None},
        cells=[cell.model_dump() | {"seeded": True} for cell in run.config.cells],
        model_notes=run.config.model_notes | {"temperature_refused": True},
    )
    _log.warning("The server refused `temperature`, so its replies are sampled, and each seed gets its own.")


def describe_model(model: object, options: QuestionOptions) -> Description:
    """Opening the model checks it, and that it can be scored in this way. No weights are loaded."""
    with Runner(model, options) as runner:
        return runner.description


def finish(run: AnyRun, scores: Summary) -> AnyRun:
    """Store the summary of a run that has asked everything."""
    run.store(scores)
    if not scores.complete:
        _log.warning("Some requests failed, so their rows are left out of the scores.")
    return run
