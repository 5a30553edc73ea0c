"""One question on its way to a record: its next request, and what each reply adds to it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from ..backends.baselines.registry import Baselines
from ..backends.messages import Message, Reply, Request
from ..backends.schemas import ignores_schema
from ..runs.usage import USAGE_KEYS, add_usage, reply_usage
from ..tasks.question import Question
from ..tasks.records import MARKS, Answer, Record, Turn, read_last_reply, with_cuts
from ..tasks.task import CHANCE, with_reading
from .questions import RESTATE, Item, QuestionSet, said, scorable_record
from .rows import Cell, Gatherer
from .unfinished import Key

_FROM_REPLY = (
    *("error", "permanent", "timed_out", "shrunk", "picture_size", "cached", "answer_in_reasoning"),
    *("served_by", "system_fingerprint"),
)
_THOUGHT_KEYS = {
    "reasoning": "reasoning_thought",
    "reply": "server_reasoning",
    "restatement": "restatement_thought",
}


@dataclass(slots=True)
class Job:
    """A question to ask once, and the seeds that will share its reply."""

    questions: QuestionSet
    baselines: Baselines
    item: Item
    seeds: list[int]
    record: Record
    turns: Sequence[Turn] = ()
    """The moves that came before it."""
    dropped_usage: dict[str, int] | None = None

    @staticmethod
    def of(questions: QuestionSet, baselines: Baselines, item: Item, seeds: list[int]) -> "Job":
        """The job, with the answers of the baselines that are reported beside the model in its record."""
        job = Job(questions, baselines, item, seeds, questions.record(item))
        if not item.question.is_move:
            job._add_baselines()
        return job

    def _add_baselines(self) -> None:
        item, record, facts = self.item, self.record, self.questions.facts
        task, scores = item.task, {}
        # Baselines learn from the support rows, so their scores on those would be too good.
        for name in self.baselines.beside(task) if self.questions.split == "query" else ():
            if not task.multi_turn:
                record["baselines"][name] = self.baseline_answer(name, item.question, item.answer)
            elif (own := self._played_by(name))["parsed"] is not None:
                record["baselines"][name], scores[name] = own["parsed"], task.scores(own, facts)
        if task.own_scores:
            names = [name for name in (CHANCE, *record["baselines"]) if name not in scores]
            record["baseline_scores"] = {name: task.scores(record, facts, name) for name in names} | scores

    def baseline_answer(self, name: str, question: Question, truth: Answer) -> Answer | None:
        return self.baselines.answer(name, self.item.task, question, self.item.pair, truth)

    def _played_by(self, name: str) -> Record:
        """The record of a baseline that has made its own moves in this job's row."""
        questions, item, choose = self.questions, self.item, partial(self.baseline_answer, name)
        ((question, truth),) = item.task.play(
            questions.pairs, item.pair, questions.framing, item.seed, choose
        )
        record = scorable_record(Cell.of(self.record), question, truth, item.pair, questions.facts, item.seed)
        return record | {"parsed": choose(question, truth)}

    @property
    def key(self) -> Key:
        subject = None if self.item.task.multi_turn else self.item.question.subject
        return Cell.of(self.record), self.seeds[0], self.record["index"], subject or ()

    @property
    def turn(self) -> Turn:
        """What has been said so far. Until a reply is read, the record's `status` is only a placeholder."""
        keys = Turn.__annotations__.keys() - ({"status"} if self.record["status"] == "failed" else set())
        return cast(Turn, {key: value for key, value in self.record.items() if key in keys})

    @property
    def stage(self) -> str:
        """The key of the record that a model's next reply goes under."""
        if self.questions.settings.cot and "reasoning" not in self.record:
            return "reasoning"
        return "restatement" if self.record["status"] == "unparsed" else "reply"

    def request(self, *, own_draw: bool, wants_schema: bool) -> Request:
        """The request of its `stage`. A second turn gives the schema as a hint, which a server may refuse."""
        record, stage = self.record, self.stage
        request = self.questions.request(
            self.item, record.get("reasoning"), record.get("reasoning_thought", ""), own_draw=own_draw
        )
        if stage == "restatement":
            request = replace(request, messages=request.messages + self._second_turn(record))
        if request.schema is None and (stage == "restatement" or (wants_schema and stage == "reply")):
            request = replace(request, schema=self.item.question.kind.schema(), schema_required=False)
        return request

    def _second_turn(self, turn: Turn) -> tuple[Message, Message]:
        asking = f"{RESTATE}\n{self.item.question.kind.json_instruction}"
        return said(turn["reply"], turn.get("server_reasoning", "")), Message("user", (asking,))

    def take(self, reply: Reply, stage: str = "reply") -> None:
        """Add the reply to the record, and read it unless it is reasoning."""
        record = cast(dict[str, Any], self.record)
        if reply.status in ("truncated", "failed") and "usage" in record:
            record["earlier_usage"] = {key: record[key] for key in USAGE_KEYS if key in record}
        add_usage(record, reply_usage(reply))
        record.update({key: value for key in _FROM_REPLY if (value := getattr(reply, key))})
        if reply.seconds is not None:
            record["seconds"] = record.get("seconds", 0) + reply.seconds
        if stage == "reasoning" and reply.status in ("failed", "refused"):
            stage = "reply"
        if stage == "reasoning":
            record.update(reasoning_status=reply.status, follow_up=self.item.wording.conclude)
            if not reply.text.strip():
                reply = replace(reply, text=reply.reasoning, reasoning="")
        record[stage] = reply.text
        if reply.reasoning:
            record[_THOUGHT_KEYS[stage]] = reply.reasoning
        if reply.log_likelihoods:
            record["log_likelihoods"] = [x if math.isfinite(x) else None for x in reply.log_likelihoods]
        if stage != "reasoning":
            record["status"] = reply.status
            self.record = read_last_reply(self.record, self._read)

    def _read(self, record: Record) -> Record:
        question, task, facts = self.item.question, self.item.task, self.questions.facts
        if question.is_move:
            return with_reading(record, question.kind, facts)
        if self.questions.settings.scoring == "likelihood" and record["status"] == "ok":
            record["parsed"] = self.questions.options(self.item)[record["reply"]]
            return record | {"scores": task.scores(record, facts)}
        return task.read(record, facts)

    def after(self, move: Turn) -> "Job":
        """The job of the turn that follows, given what was said in this one."""
        questions, last = self.questions, "restatement" if "restatement" in move else "reply"
        asked = questions.messages(self.item, move.get("reasoning"), move.get("reasoning_thought", ""))
        if last == "restatement":
            asked += self._second_turn(move)
        text, thought = (str(move.get(key, "")) for key in (last, _THOUGHT_KEYS[last]))
        item = questions.following(self.item, move["parsed"], text, thought, asked)
        job = Job.of(questions, self.baselines, item, self.seeds)
        job.turns, job.dropped_usage = [*self.turns, move], self.dropped_usage
        return job

    def records(self) -> list[Record]:
        """Its record, once for each seed."""
        record = cast(dict[str, Any], self._failed_episode() if self.item.question.is_move else self.record)
        if self.item.task.multi_turn:
            for turn in self.turns:
                add_usage(record, turn)
                record.update({key: True for key in (*MARKS, "schema_ignored") if key in turn})
            trials = self.item.task.trials(self.questions.pairs, self.questions.framing)
            record.update(turns=self.turns, max_trials=trials)
        whole, (first, *others) = with_cuts(cast(Record, record)), self.seeds
        # Seeds share the reply, so only the first of them spent its tokens.
        unspent: Any = {key: {"input": 0, "output": 0} for key in USAGE_KEYS if key in record}
        dropped: Any = {"dropped_usage": self.dropped_usage} if self.dropped_usage else {}
        return [whole | dropped | {"seed": first}, *(whole | unspent | {"seed": seed} for seed in others)]

    def _failed_episode(self) -> Record:
        """Only a scored question has a record, so a move whose request failed skips to it."""
        job, keys = self, (*_FROM_REPLY, *USAGE_KEYS, "timeout")
        while job.item.question.is_move:
            job = job.after({"prompt": "", "reply": "", "parsed": job.item.answer, "status": "failed"})
        failure: Any = {key: value for key, value in self.record.items() if key in keys}
        return job._read(job.record | failure)


def pending_jobs(sets: Sequence[QuestionSet], done: Gatherer, seeded: Mapping[Cell, bool]) -> Iterator[Job]:
    """The questions that have no record yet, row by row. Seeds that change nothing share one job."""
    baselines = {questions: Baselines(questions.pairs, questions.framing) for questions in sets}
    cells = [(questions, cell) for questions in sets for cell in questions.cells()]
    if any(questions.dealt for questions in sets):  # other tasks state the graph, which a person remembers
        cells.sort(key=lambda each: not each[0].tasks[each[1].task].asks_graph)
    for questions, cell in cells:
        seeds = questions.settings.seeds
        for position in questions.queries[cell.task].positions:
            index = int(questions.indices[position])
            if done.is_whole(cell, index):
                continue
            for group in [[seed] for seed in seeds] if seeded[cell] else [seeds]:
                for item in questions.items(position, cell.task, cell.shots, group[0]):
                    subject = None if item.question.is_move else item.question.subject
                    if missing := [seed for seed in group if not done.has(cell, index, seed, subject)]:
                        yield Job.of(questions, baselines[questions], item, missing)


def ask_baseline(name: str, jobs: Iterable[Job]) -> Iterator[tuple[Job, bool]]:
    """A baseline's answers are written as replies, and parsed like any model's."""
    for job in jobs:
        answer = job.baseline_answer(name, job.item.question, job.item.answer)
        job.take(Reply(job.questions.write(job.item, answer)))
        yield job, False


@dataclass
class ModelAsker:
    """Sends jobs to a back end."""

    send: Callable[[Iterable[tuple[Any, Request]]], Iterator[tuple[Any, Reply]]]
    wants_schema: bool
    restates: bool
    """Whether a finished reply with no whole answer gets a second turn."""
    timeout: float | None
    on_sampled: Callable[[], None]
    """Called when a reply first shows that the server refused the temperature."""
    sampled: bool = False

    def ask(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, bool]]:
        """Send each job's next request, and yield the job with whether its turn needs another.

        A server that refuses temperature 0 samples. Its reply to a request without a seed then counts for
        seed 0 alone, and every other seed has to be asked with a draw of its own.
        """

        def requests() -> Iterator[tuple[tuple[Job, Request], Request]]:
            for job in jobs:
                own_draw = self.sampled and job.seeds[0] != 0
                request = job.request(own_draw=own_draw, wants_schema=self.wants_schema)
                yield (job, request), request

        for (job, request), reply in self.send(requests()):
            if reply.sampled and not self.sampled:
                self.sampled = True
                self.on_sampled()
            if reply.sampled:
                job.seeds = job.seeds[:1]
                if request.decoding.seed is None and job.seeds != [0]:
                    job.dropped_usage = add_usage({"usage": job.dropped_usage}, reply_usage(reply))["usage"]
                    yield job, True
                    continue
            if ignores_schema(request, reply):
                job.record["schema_ignored"] = True
            if reply.timed_out:
                job.record["timeout"] = self.timeout
            job.take(reply, stage := job.stage)
            reasoned = stage == "reasoning" and "reasoning" in job.record
            restating = self.restates and stage == "reply" and job.record["status"] == "unparsed"
            yield job, reasoned or restating
