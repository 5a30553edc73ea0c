"""A dolab task as an inspect_ai task. One sample is one row, which is what `dolab eval` scores."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageUser,
    Content,
    ContentImage,
    ContentReasoning,
    ContentText,
    GenerateConfig,
    ModelOutput,
    ResponseSchema,
)
from inspect_ai.scorer import Score, Scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import JSONSchema
from pydantic import TypeAdapter

from ...core.errors import InputError
from ...core.files import StrPath
from ...datasets.store.pairs import open_pairs
from ..backends.messages import Message, Reply, status_of
from ..runs.statistics import estimate
from ..tasks.answers import NO_ANSWER
from ..tasks.loading import BUILT_IN
from ..tasks.metrics import combined
from ..tasks.records import FileFacts, Record, read_last_reply, with_cuts
from ..tasks.task import TaskSpec
from ..vlm.checks import checked_questions
from ..vlm.job import Job
from ..vlm.options import PromptOptions, QuestionOptions
from ..vlm.questions import Item, QuestionSet
from ..vlm.rows import Cell

RECORDS = "dolab:records"
"""Where a sample's store keeps its questions and replies, as lines of records.jsonl."""
FACTS = "dolab:file"
TASK = "dolab:task"
_read_facts, _read_task = TypeAdapter(FileFacts).validate_python, TypeAdapter(TaskSpec).validate_python


def row_task(file: StrPath, task: str, scorer: Scorer, seed: int = 0, **given: Any) -> Task:
    """The task about a file's rows, under the `PromptOptions` that are given."""
    options = PromptOptions.from_table(given, Path(), tasks=task, seeds=seed).part(QuestionOptions)
    if options.scoring == "likelihood":
        raise InputError('inspect_ai gives no likelihoods. Use `scoring="structured"`, or leave it out.')
    if options.asked[0].multi_turn:
        raise InputError(f"The {options.asked[0].name} task has several turns. Run it with dolab eval.")
    if len(options.all_shots) > 1 or len(options.all_seeds) > 1:
        raise InputError("An inspect_ai task has one number of `shots` and one `seed`. Give one of each.")
    with checked_questions([open_pairs(file)], options) as (questions,):  # an open file stays open
        (cell,) = questions.cells()
    samples = [_sample(questions, int(position), cell) for position in questions.queries[cell.task].positions]

    @solver(name="ask")
    def ask() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            items = questions.items(state.metadata["position"], cell.task, cell.shots, options.all_seeds[0])
            state.store.set(RECORDS, [await _answer(questions, item, state, generate) for item in items])
            state.store.set(FACTS, asdict(questions.facts))
            state.store.set(TASK, items[0].task.to_json())
            return state

        return solve

    return Task(
        dataset=MemoryDataset(samples, name=questions.pairs.scene),
        solver=ask(),
        scorer=scorer,
        config=GenerateConfig(temperature=options.temperature_for(options.asked[0])),
        metadata=cell._asdict(),
    )


def _sample(questions: QuestionSet, position: int, cell: Cell) -> Sample:
    """Its input and target are for people to read. Images are loaded only when the row is asked."""
    items = questions.items(position, cell.task, 0, questions.options.all_seeds[0])
    return Sample(
        id=items[0].pair.index,
        input=questions.record(items[0])["prompt"],
        target=_by_subject((item.question.subject, questions.write(item, item.answer)) for item in items),
        metadata={"position": position, "target": items[0].pair.target},
    )


def _by_subject(answers: Iterable[tuple[Sequence[str] | None, str]]) -> str:
    return "\n".join(f"{' → '.join(subject)}: {text}" if subject else text for subject, text in answers)


async def _answer(questions: QuestionSet, item: Item, state: TaskState, generate: Generate) -> Record:
    job = Job(questions, item, [item.seed], questions.record(item))
    while True:
        stage, request = job.stage, job.request()
        state.messages = list(_chat(request.messages))
        if request.schema and request.schema_required:
            schema = ResponseSchema(name="answer", json_schema=JSONSchema(**request.schema), strict=True)
            state = await generate(state, response_schema=schema)
        else:
            state = await generate(state)
        job.take(_reply(state.output), stage)
        if (stage, job.stage) not in (("reasoning", "reply"), ("reply", "restatement")):
            return with_cuts(job.record)


def _reply(output: ModelOutput) -> Reply:
    if not output.choices:
        return Reply("")
    parts = [part for part in output.message.content if isinstance(part, ContentReasoning)]
    thought = "\n".join(part.reasoning for part in parts if not part.redacted)
    return Reply(output.completion, status_of(output.stop_reason) or "ok", reasoning=thought)


def _chat(messages: Iterable[Message]) -> Iterable[ChatMessage]:
    for message in messages:
        content: list[Content] = [
            ContentText(text=part) if isinstance(part, str) else ContentImage(image=part.data_url())
            for part in message.parts
        ]
        yield (ChatMessageUser if message.role == "user" else ChatMessageAssistant)(content=content)


def score_sample(state: TaskState) -> Score:
    facts = _read_facts(state.store.get(FACTS))
    stored: list[Record] = state.store.get(RECORDS)
    task = BUILT_IN.get(stored[0]["task"]) or _read_task(state.store.get(TASK))
    read = partial(task.read, facts=facts)
    records = [with_cuts(read_last_reply(record, read)) for record in stored] if task.can_score else stored
    return Score(
        value=combined(task.metrics, records, [record["scores"] for record in records]),
        answer=_by_subject(
            ([name] if name else record["question"], given or NO_ANSWER)
            for record in records
            for name, given, _ in task.answer_lines(record, facts)
        ),
        metadata={
            "statuses": [record["status"] for record in records],
            "greatest": {metric.name: metric.bound(facts) for metric in task.metrics},
            "group_size": facts.group_size,
        },
    )


def mean_scores(scores: list[Score]) -> dict[str, float]:
    rows = [score.as_dict() for score in scores]
    about = (scores[0].metadata if scores else None) or {}
    bounds, group_size = about.get("greatest", {}), about.get("group_size", 1)
    results: dict[str, float] = {}
    for name, high in bounds.items():
        mean = estimate([float(row[name] or 0) for row in rows if name in row], 0.0, high, group_size)
        if mean["value"] is not None and mean["ci"]:
            results |= {name: mean["value"], f"{name}_low": mean["ci"][0], f"{name}_high": mean["ci"][1]}
    return results
