"""The reward of a reply to an exported question, for reinforcement learning."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

from ...core.errors import InputError
from ..parsing import open_thought
from ..parsing.thoughts import closes_thought, starts_in_thought
from ..tasks.answers import wholly_right
from ..tasks.loading import load_task
from ..tasks.task import Task
from .answer_key import COLUMN, FIELD, AnswerKey

Completion = str | Sequence[Mapping[str, Any]]
"""A reply's text, or chat messages that end with the reply."""


@overload
def reward(
    reply: Completion,
    row: Mapping[str, Any],
    *,
    metric: str | None = None,
    tasks: Sequence[Task] = (),
    thinking: bool = False,
) -> float: ...
@overload
def reward(*, completions: Sequence[Completion], **columns: Any) -> list[float]: ...
@overload
def reward(*, solution_str: str, ground_truth: str, **columns: Any) -> float: ...
def reward(
    reply: Completion | None = None,
    row: Mapping[str, Any] | None = None,
    *,
    completions: Sequence[Completion] | None = None,
    solution_str: str | None = None,
    ground_truth: str | None = None,
    metric: str | None = None,
    tasks: Sequence[Task] = (),
    thinking: bool = False,
    **columns: Any,
) -> float | list[float]:
    """Score a reply to an exported question from 0 to 1, with the parser of `evaluate`.

    Call it as `reward(reply, row)`, or give it to TRL or verl as their reward function. A reply that closes
    no thought must end with its answer, since it may be a thought that the chat template opened.

    Args:
        reply: The reply's text, or chat messages that end with it.
        row: The row of questions.parquet that it answers.
        completions: From TRL: a batch of replies.
        solution_str: From verl: one reply.
        ground_truth: From verl: its row's answer key.
        metric: The name of the task's metric to reward. A metric that combines a row's questions gives this
            one question's score. By default only a wholly right reply earns anything. In the query
            split it earns less than 1 where a constant or copied reply would be right too often.
        tasks: Your own `Task` objects, if they have a `score` function or a kind of answer of your own.
        thinking: Whether the chat template opens a thought, so that a reply which never closes it earns 0.
            In a batch, this is also told from the other completions and from prompts that are text.
        **columns: From TRL: the `prompts`, and the columns of their rows, of which `reward_model` is read.

    Returns:
        The reward, or a list with one for each of the `completions`.

    Raises:
        InputError: If the answer key is missing or damaged, the metric is unknown, or `tasks` lacks one.
    """
    if completions is not None and COLUMN in columns:
        thinking = thinking or _template_opens_thought(completions, columns.get("prompts", ()))
        return [
            _reward(completion, AnswerKey.parse(stored[FIELD]), metric, tasks, thinking)
            for completion, stored in zip(completions, columns[COLUMN], strict=True)
        ]
    if solution_str is not None and ground_truth is not None:
        return _reward(solution_str, AnswerKey.parse(ground_truth), metric, tasks, thinking)
    if reply is not None and row is not None:
        return _reward(reply, AnswerKey.of(row), metric, tasks, thinking)
    raise InputError(
        f"A reward needs a reply and the exported row that it answers, with its {COLUMN} column."
    )


def _reward(
    completion: Completion, key: AnswerKey, metric_name: str | None, tasks: Sequence[Task], thinking: bool
) -> float:
    key = key.with_code(map(load_task, tasks))
    task, record, facts, text = key.task, key.record, key.facts, _text(completion)
    metric = task.metric(metric_name or task.headline(record["protocol"], facts))
    found = task.kind.from_record(record, facts).find(text, record, facts)
    if found and (thinking or found.rest) and not closes_thought(text):
        found = None
    parsed, status = (found.answer, "ok") if found else (None, "unparsed")
    scores = task.scores(record | {"reply": text, "parsed": parsed, "status": status}, facts)
    if metric_name is None and metric.of in ("accuracy", "exact"):
        return key.weight * wholly_right(scores)
    if metric.of not in scores:  # the question does not define it, so no reply is better than another
        return 0.0
    share = scores[metric.of] / metric.greatest
    # "wrong-pairs" counts errors, but from scores in which higher is better.
    return 1 - share if metric.lower_is_better and metric.combine != "wrong-pairs" else share


def _template_opens_thought(completions: Sequence[Completion], prompts: Sequence[object]) -> bool:
    rendered = (prompt for prompt in prompts if isinstance(prompt, str))
    return any(map(open_thought, rendered)) or any(starts_in_thought(_text(each)) for each in completions)


def _text(completion: Completion) -> str:
    """The reply's text. Where a trainer has split off a thought, an empty one stands for it."""
    if isinstance(completion, str):
        return completion
    message = completion[-1]
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
    return f"<think></think>{text}" if message.get("reasoning_content") else text
