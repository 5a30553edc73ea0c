"""What a run would ask and cost, found without calling a model."""

from collections.abc import Iterator
from typing import Any

from ...scm import stream
from ..backends.dry_run import SOME_REASONING, DryRun, Forecast
from ..backends.messages import Message
from .questions import Item, QuestionSet
from .rows import Cell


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


def first_prompt(questions: QuestionSet, cell: Cell) -> dict[str, Any]:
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
