"""Starting a run of `eval`, or finding out what it would ask and cost without calling a model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ...core.options import keywords, listed
from ...scm import stream
from ..backends.dry_run import METHOD, SOME_REASONING, DryRun, DryRuns, Forecast
from ..backends.loading import baseline_of
from ..backends.messages import Message
from ..runs.folder import RUN_FILE, file_stamp
from ..runs.options import Destination, Progress
from ..runs.plan import Plan
from ..runs.usage import Budget
from ..tasks.loading import BUILT_IN
from .checks import checked_questions
from .description import Description, describe_questions
from .options import EvalOptions, Model
from .prompts import load_templates
from .questions import Item, QuestionSet, supported_tasks
from .rows import Cell
from .run import Run
from .runner import Runner, describe_model, finish
from .summary import Summarizer


class EvalPlan(Plan[Run]):
    run_type = Run

    def __init__(self, options: EvalOptions) -> None:
        self.options, self.price = options.for_model(options.model), options.prices

    def _questions(self) -> AbstractContextManager[list[QuestionSet]]:
        return checked_questions(listed(self.options.files), self.options, model=self.options.model)

    def check(self, supported: Mapping[str, Sequence[str] | None]) -> None:
        """Open the model and the templates, and match the tasks with those that each file will support."""
        load_templates(self.options.templates, self.options.asked)
        for name, tasks in supported.items():
            supported_tasks(self.options, tasks, name)
        describe_model(self.options.model, self.options)

    @cached_property
    def _description(self) -> Description:
        with self._questions() as sets:
            return describe_model(self.options.model, self.options) | describe_questions(sets)

    def identity(self) -> dict[str, Any]:
        return self._description.identity

    def signature(self) -> object:
        """It opens no data, unless a task is a user's, whose edits show only in its questions."""
        options = self.options
        if any(task.name not in BUILT_IN for task in options.asked):
            return self.identity()
        model, files = describe_model(options.model, options), map(file_stamp, listed(options.files))
        return model.identity, load_templates(options.templates, options.asked), list(files)

    def continues(self, folder: Path) -> bool:
        return self._description.continues(folder)

    def is_finished(self, folder: Path) -> bool:
        return super().is_finished(folder) and not self._description.raises_limit(folder)

    def start(self, folder: Path, progress: Progress | None = None, budget: Budget | None = None) -> Run:
        options = self.options
        with (
            self._questions() as sets,
            Runner(options.model, options, progress, budget) as runner,
            (runner.description | describe_questions(sets)).writing(folder),
        ):
            run = Run(folder)
            summarizer = Summarizer(run.config, runner.resume(run))
            total = sum(questions.count_records() for questions in sets)
            for record in runner.ask(run, sets, total=total, status=summarizer.describe_latest):
                summarizer.add(record)
            return finish(run, summarizer.summary(run.config))

    def forecast(self, folder: Path | None, dry_runs: DryRuns) -> Forecast:
        total, options = Forecast(), self.options
        if baseline_of(options.model) is not None:
            return total
        left = self._shares_left(folder) if folder and (folder / RUN_FILE).exists() else {}
        dry_run = dry_runs(options.model, options.options)
        with self._questions() as sets:
            for questions in sets:
                for cell in questions.cells():
                    if share := left.get(cell, 1):
                        # Where a cell is partly answered, the cache holds the part that is not left.
                        whole, _ = forecast_cell(questions, cell, dry_run if share == 1 else DryRun(None))
                        total += whole * share
        return total

    def _shares_left(self, folder: Path) -> dict[Cell, float]:
        """For a run that has begun, the share of each cell that is unanswered, or cut at a lower limit."""
        shares, is_raised = {}, self._description.raises_limit(folder)
        for result in Run(folder).scores.results:
            cut = result.counts["truncated"] / max(1, sum(result.counts.values())) if is_raised else 0
            shares[result.cell] = (result.left_out + cut * result.n) / max(1, result.n + result.left_out)
        return shares

    def preview(self, folder: Path | None = None) -> dict[str, Any]:
        total, cells, options = Forecast(), [], self.options
        with self._questions() as sets, closing(DryRuns(options.cache)) as dry_runs:
            dry_run = dry_runs(options.model, options.options)
            for questions in sets:
                for cell in questions.cells():
                    forecast, images = forecast_cell(questions, cell, dry_run)
                    total += forecast
                    cells.append(_first_prompt(questions, cell) | forecast.to_json(self.price))
                    cells[-1]["images"] = images
        images = sum(cell["images"] for cell in cells)
        return total.to_json(self.price) | {"images": images, "method": METHOD, "cells": cells}


@dataclass(frozen=True)
class EvaluateArguments(Destination, EvalOptions):
    pass


@keywords(EvaluateArguments)
def evaluate(arguments: EvaluateArguments) -> Run:
    """Score a model on the query rows of one or more files. The same call goes on with a stopped run.

    Returns:
        The run. A failed request raises nothing: its row is left out, and `summary["complete"]` is false.

    Raises:
        InputError: If an argument, file, task or template is bad, or `out` holds a run with other settings.
        CheckFailed: If the first requests all fail in the same way, or the budget is spent.
    """
    return EvalPlan(arguments).start(Path(arguments.out), arguments.progress)


@dataclass(frozen=True)
class PreviewArguments(EvalOptions):
    model: Model = None


@keywords(PreviewArguments)
def preview(arguments: PreviewArguments) -> dict[str, Any]:
    """Count the requests that `evaluate` would send, estimate their tokens and cost, and show prompts.

    A model, if one is given, is not called. Its cached replies are left out of the estimate.

    Returns:
        The numbers of `requests` and of their `images`, and how many are `uncached`. `usage` and `cost`
        estimate those by the `method` that is stated, and `at_limit` has both if every reply runs to its
        limit. `cells` has the same for each file, task and count of shots, and its first question's
        `messages`.

    Raises:
        InputError: If an argument, file, task or template is bad.
    """
    return EvalPlan(arguments).preview()


def forecast_cell(questions: QuestionSet, cell: Cell, dry_run: DryRun) -> tuple[Forecast, int]:
    """The requests of one cell, and the number of pictures in them."""
    forecast, pictures, size = Forecast(), 0, (questions.pairs.size, questions.pairs.size)
    for item in _items(questions, cell):
        while True:
            request, question = questions.request(item), item.question
            if questions.options.cot:
                pictures += len(request.pictures)
                reasoning = dry_run.ask(request, SOME_REASONING, size, forecast)
                request = questions.request(item, reasoning)
            pictures += len(request.pictures)
            # A guessed move never stops, so an episode that is not cached is counted at its longest.
            answer = question.kind.guess(stream(question.key)) if question.is_move else item.answer
            reply = dry_run.ask(request, questions.write(item, answer), size, forecast)
            if not question.is_move:
                break
            move = question.kind.read(reply, questions.record(item), questions.facts)
            item = questions.following(item, move, reply, asked=request.messages)
    return forecast, pictures


def _items(questions: QuestionSet, cell: Cell) -> Iterator[Item]:
    seeds = questions.options.all_seeds
    for position in questions.queries[cell.task].positions:
        for seed in seeds if questions.seeded(cell) else seeds[:1]:
            yield from questions.items(position, cell.task, cell.shots, seed)


def _first_prompt(questions: QuestionSet, cell: Cell) -> dict[str, Any]:
    """A cell's entry in a preview, with the messages of its first question."""
    reasoning = "[the model's reasoning]" if questions.options.cot else None
    messages = questions.messages(next(_items(questions, cell)), reasoning)
    return {
        **cell._asdict(),
        "scene": questions.facts.scene,
        "n": len(questions.queries[cell.task].positions),
        "messages": [{"role": message.role, "text": _text(message)} for message in messages],
    }


def _text(message: Message) -> str:
    return "".join(part if isinstance(part, str) else "[image]\n" for part in message.parts)
