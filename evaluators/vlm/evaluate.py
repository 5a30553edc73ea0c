"""Asking a model some tasks, and keeping every answer."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import cast

from ...core.files import StrPath
from ..backends.options import ModelOptions
from ..runs import folder as runs
from ..runs.usage import Budget, Price, labels
from ..tasks.task import Task
from .checks import Files, open_question_sets
from .run import FORMAT, Run
from .runner import NOTES, Progress, Runner, describe_questions, finish
from .settings import Settings, is_person


def evaluate(
    files: Files,
    model: object,
    out: StrPath,
    *,
    tasks: str | Task | Sequence[str | Task] | None = None,
    protocol: str = "paper",
    shots: int | Sequence[int] = 0,
    selection: str = "random",
    cot: bool = False,
    graph: bool = True,
    images: bool = True,
    state: str = "image",
    limit: int | None = None,
    seeds: int | Sequence[int] = 0,
    scoring: str = "generate",
    temperature: float | str | None = None,
    max_tokens: int | None = None,
    templates: StrPath | None = None,
    trials: int | None = None,
    scene: StrPath | None = None,
    options: ModelOptions | None = None,
    name: str | None = None,
    price: Price | None = None,
    budget: float | Budget | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Run:
    """Score a model on the query rows of one or more files. The same call goes on with a stopped run.

    Args:
        files: A data file, or several.
        model: A name (`hf:`, `openai:`, `python:` or `baseline:`), "human", a callable that takes messages,
            or a `Backend`.
        out: The run's folder.
        tasks: Each is a task's name, `path/to/task.py:OBJECT`, or a `Task`. By default, those of the paper's
            four that each file supports.
        protocol: "paper", or "strict", whose prompts withhold what can be read from the picture.
        shots: How many solved support rows come before each question. Each count gets its own scores.
        selection: How those rows are drawn: "random", or "balanced" over targets.
        cot: Ask for reasoning first, and then for the answer.
        graph: Whether prompts may state the causal graph and the scene's laws.
        images: Whether pictures are sent.
        state: "image", or "text", which says in words and numbers what each picture would show.
        limit: Ask about only the first so many query rows of each file.
        seeds: Each picks demonstrations, the order of options and sampled replies. Scores are averaged.
        scoring: "generate" parses a free reply, "structured" holds the reply to a JSON schema, and
            "likelihood" ranks all the possible ones.
        temperature: 0 decodes greedily, and "model" leaves sampling to the model. By default it is "model"
            for experiments, and 0 for other tasks.
        max_tokens: The longest reply, thinking included. By default only the model's context limits it.
            With a higher limit, a run goes on by asking again what was cut.
        templates: A folder of Jinja templates that replace ours.
        trials: How many trials the experiment task allows. By default, the number with which
            `baseline:greedy-trials` finds about 90% of the scene's graphs.
        scene: For that task, the path of the data's scene, if it is not built in or installed.
        options: How the model is reached or run.
        name: The model's label in summaries, comparisons and reports. For "human", it names the rater.
        price: What a million input tokens and a million output tokens cost, such as (2.5, 10).
        budget: The most that the run may cost at that price, over all its starts. Requests that are in
            flight when it is spent are still paid for and kept.
        cache: Whether to use the reply cache. Without it, records that came from there are asked again.
        progress: Called with the number of records so far and the number in all. If it has a parameter
            `status`, that gets the spend and the score so far, as text.

    Returns:
        The run. A failed request raises nothing: its row is left out, and `summary["complete"]` is false.

    Raises:
        InputError: If an argument, file, task or template is bad, or `out` holds a run with other settings.
        CheckFailed: If the first requests all fail in the same way, or the budget is spent.
    """
    settings = Settings(
        tasks=tasks,
        protocol=protocol,
        shots=cast(Sequence[int], shots),
        selection=selection,
        cot=cot,
        graph=graph,
        images=images,
        state=state,
        limit=limit,
        seeds=cast(Sequence[int], seeds),
        scoring=scoring,
        temperature=temperature,
        max_tokens=max_tokens,
        templates=templates,
        trials=trials,
        scene=scene,
    ).for_model(model)
    given, budget = labels(name=name, price=price), Budget.of(budget, price)
    with ExitStack() as stack:
        sets = open_question_sets(files, settings, person=is_person(model))
        for questions in sets:
            stack.callback(questions.pairs.close)
        runner = stack.enter_context(Runner(model, settings, options, name=name, cache=cache, budget=budget))
        fixed, details = runner.with_model(describe_questions(sets, sampled=runner.sampled))
        folder = stack.enter_context(
            runs.writing_run(out, FORMAT, runs.Stage(fixed, notes=NOTES), details=details | given)
        )
        return finish(folder, runner.answer(Run(folder), sets, progress))
