"""What a run would ask and cost, found without calling a model."""

import logging
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from ...core.errors import DolabError
from ...scm import stream
from ..backends.dry_run import METHOD, SOME_REASONING, DryRun, Forecast
from ..backends.loading import ModelOptions, load_model
from ..backends.messages import Message
from ..runs.usage import Price, labels
from .checks import Files, open_question_sets
from .questions import Item, QuestionSet
from .rows import Cell
from .settings import Settings, is_person

_log = logging.getLogger(__name__)


def preview(
    files: Files,
    model: object = None,
    *,
    options: ModelOptions | None = None,
    price: Price | None = None,
    cache: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Count the requests that `evaluate` would send, estimate their tokens and cost, and show prompts.

    Args:
        files: A data file, or several.
        model: If it is given, its cached replies are left out of the estimate. It is not called.
        options, price, cache: As for `evaluate`.
        **settings: The arguments of `evaluate` that decide what is asked, from `tasks` to `templates`.

    Returns:
        The numbers of `requests` and of their `images`, and how many are `uncached`. `usage` and `cost`
        estimate those by the `method` that is stated, and `at_limit` has both if every reply runs to its
        limit. `cells` has the same for each file, task and count of shots, and its first question's
        `messages`.

    Raises:
        InputError: If an argument, file, task or template is bad.
    """
    chosen, prices = Settings(**settings).for_model(model), labels(price=price).get("price")
    sets, total, cells = open_question_sets(files, chosen, person=is_person(model)), Forecast(), []
    with closing(dry_run_of(model if cache else None, options)) as dry_run:
        for questions in sets:
            with questions.pairs:
                for cell in questions.cells():
                    forecast, images = forecast_cell(questions, cell, dry_run)
                    total += forecast
                    cells.append(_describe(questions, cell) | forecast.to_json(prices) | {"images": images})
    images = sum(cell["images"] for cell in cells)
    return total.to_json(prices) | {"images": images, "method": METHOD, "cells": cells}


def dry_run_of(model: object, options: ModelOptions | None) -> DryRun:
    """A dry run needs no key and no connection, so a model that cannot be opened costs only a warning."""
    if model is None or (isinstance(model, str) and model.strip().startswith("baseline:")):
        return DryRun(None)
    try:
        backend = load_model(model, options)
        dry_run = DryRun(backend)
    except DolabError as error:
        _log.warning("Every request is counted as uncached, since the model cannot be opened. %s", error)
        return DryRun(None)
    if backend is not model:
        backend.close()
    return dry_run


def forecast_cell(questions: QuestionSet, cell: Cell, dry_run: DryRun) -> tuple[Forecast, int]:
    """The requests of one cell, and the number of pictures in them."""
    forecast, pictures, size = Forecast(), 0, (questions.pairs.size, questions.pairs.size)
    for item in _items(questions, cell):
        while True:
            request, question = questions.request(item), item.question
            if questions.settings.cot:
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
    seeds = questions.settings.seeds
    for position in questions.queries[cell.task].positions:
        for seed in seeds if questions.seeded(cell) else seeds[:1]:
            yield from questions.items(position, cell.task, cell.shots, seed)


def _describe(questions: QuestionSet, cell: Cell) -> dict[str, Any]:
    reasoning = "[the model's reasoning]" if questions.settings.cot else None
    messages = questions.messages(next(_items(questions, cell)), reasoning)
    return {
        **cell._asdict(),
        "scene": questions.facts.scene,
        "n": len(questions.queries[cell.task].positions),
        "messages": [{"role": message.role, "text": _text(message)} for message in messages],
    }


def _text(message: Message) -> str:
    return "".join(part if isinstance(part, str) else "[image]\n" for part in message.parts)
