"""One question on its way to a record: its next request, and what each reply adds to it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, cast

from ..backends.messages import Message, Reply, Request, Tokens
from ..runs.usage import NO_TOKENS, USAGE_KEYS, add_usage, reply_usage
from ..tasks.question import Question
from ..tasks.records import MARKS, Answer, Record, Turn, read_last_reply, with_cuts
from ..tasks.task import CHANCE, with_reading
from .questions import Item, QuestionSet, said
from .rows import Cell, Gatherer, scorable_record
from .unfinished import Key, Unfinished

Stage = Literal["reasoning", "reply", "restatement"]
"""The requests of one turn, in order, each named by the key that its reply is kept under.

Only chain of thought has the first. Only a finished reply that holds no whole answer gets the last.
"""
RESTATE = "State your final answer to that question, without any working."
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
    item: Item
    seeds: list[int]
    record: Record
    turns: Sequence[Turn] = ()
    """The moves that came before it."""
    dropped_usage: Tokens | None = None
    """The tokens of its replies that were asked for again."""

    @staticmethod
    def of(questions: QuestionSet, item: Item, seeds: list[int]) -> "Job":
        """The job, with the answers of the baselines that are reported beside the model in its record."""
        job = Job(questions, item, seeds, questions.record(item))
        if not item.question.is_move:
            job._add_baselines()
        return job

    def _add_baselines(self) -> None:
        item, record, facts = self.item, self.record, self.questions.facts
        task, scores = item.task, {}
        # Baselines learn from the support rows, so their scores on those would be too good.
        for name in self.questions.baselines.beside(task) if self.questions.split == "query" else ():
            if not task.multi_turn:
                record["baselines"][name] = self.baseline_answer(name, item.question, item.answer)
            elif (own := self._played_by(name))["parsed"] is not None:
                record["baselines"][name], scores[name] = own["parsed"], task.scores(own, facts)
        if task.own_scores:
            names = [name for name in (CHANCE, *record["baselines"]) if name not in scores]
            record["baseline_scores"] = {name: task.scores(record, facts, name) for name in names} | scores

    def baseline_answer(self, name: str, question: Question, truth: Answer) -> Answer | None:
        return self.questions.baselines.answer(name, self.item.task, question, self.item.pair, truth)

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
    def stage(self) -> Stage:
        """The key of the record that a model's next reply goes under."""
        if self.questions.options.cot and "reasoning" not in self.record:
            return "reasoning"
        return "restatement" if self.record["status"] == "unparsed" else "reply"

    def request(self, *, wants_schema: bool = False) -> Request:
        """The request of its `stage`. A second turn gives the schema as a hint, which a server may refuse."""
        record, stage, kind = self.record, self.stage, self.item.question.kind
        own_draw = self.questions.sampled and self.seeds[0] != 0
        request = self.questions.request(
            self.item, record.get("reasoning"), record.get("reasoning_thought", ""), own_draw=own_draw
        )
        if stage == "restatement":
            request = replace(request, messages=request.messages + self._second_turn(record))
        if wants_schema and stage != "reasoning":
            request = replace(request, schema=kind.form_schema(), schema_required=bool(request.schema))
        elif stage == "restatement" and request.schema is None:
            request = replace(request, schema=kind.schema(), schema_required=False)
        return request

    def _second_turn(self, turn: Turn) -> tuple[Message, Message]:
        asking = f"{RESTATE}\n{self.item.question.kind.json_instruction}"
        return said(turn["reply"], turn.get("server_reasoning", "")), Message("user", (asking,))

    def take(self, reply: Reply, stage: Stage = "reply") -> None:
        """Add the reply to the record, and read it unless it is reasoning."""
        record = cast(dict[str, Any], self.record)
        if reply.status in ("truncated", "failed") and "usage" in record:
            record["earlier_usage"] = {key: record[key] for key in USAGE_KEYS if key in record}
        add_usage(self.record, reply_usage(reply))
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
        if self.questions.options.scoring == "likelihood" and record["status"] == "ok":
            record["parsed"] = self.questions.possible_replies(self.item)[record["reply"]]
            return task.scored(record, facts)
        return task.read(record, facts)

    def after(self, move: Turn) -> "Job":
        """The job of the turn that follows, given what was said in this one."""
        questions, last = self.questions, "restatement" if "restatement" in move else "reply"
        asked = questions.messages(self.item, move.get("reasoning"), move.get("reasoning_thought", ""))
        if last == "restatement":
            asked += self._second_turn(move)
        text, thought = (str(move.get(key, "")) for key in (last, _THOUGHT_KEYS[last]))
        item = questions.following(self.item, move["parsed"], text, thought, asked)
        job = Job.of(questions, item, self.seeds)
        job.turns, job.dropped_usage = [*self.turns, move], self.dropped_usage
        return job

    def resumed(self, so_far: Unfinished) -> "Job":
        """The job, with what an earlier start of the run got for the turn that is under way."""
        self.record.update(cast(Any, so_far.stage))
        self.dropped_usage = so_far.dropped_usage
        return self

    def records(self) -> list[Record]:
        """Its record, once for each seed."""
        record = self._failed_episode() if self.item.question.is_move else self.record
        if self.item.task.multi_turn:
            for turn in self.turns:
                add_usage(record, turn)
                record.update(cast(Any, {key: True for key in (*MARKS, "schema_ignored") if key in turn}))
            record["turns"] = self.turns
            record["max_trials"] = self.item.task.trials(self.questions.pairs, self.questions.framing)
        first, *others = (with_cuts(record) | {"seed": seed} for seed in self.seeds)
        if self.dropped_usage:
            first["dropped_usage"] = self.dropped_usage
        for other in others:  # seeds share the reply, so only the first of them spent its tokens
            for key in USAGE_KEYS:
                if key in other:
                    other[key] = NO_TOKENS
        return [first, *others]

    def _failed_episode(self) -> Record:
        """Only a scored question has a record, so a move whose request failed skips to it."""
        job, keys = self, (*_FROM_REPLY, *USAGE_KEYS, "timeout")
        while job.item.question.is_move:
            job = job.after({"prompt": "", "reply": "", "parsed": job.item.answer, "status": "failed"})
        failure: Any = {key: value for key, value in self.record.items() if key in keys}
        return job._read(job.record | failure)


def pending_jobs(sets: Sequence[QuestionSet], done: Gatherer) -> Iterator[Job]:
    """The questions that have no record yet, row by row within each cell."""
    cells = [(questions, cell) for questions in sets for cell in questions.cells()]
    # Other tasks state the graph, which a person remembers.
    if any(questions.one_task_per_row for questions in sets):
        cells.sort(key=lambda each: not each[0].tasks[each[1].task].asks_graph)
    for questions, cell in cells:
        for position in questions.queries[cell.task].positions[questions.skip :]:
            index = int(questions.indices[position])
            if done.is_complete(cell, index):
                continue
            for item, seeds in questions.items_with_seeds(position, cell):
                subject = None if item.question.is_move else item.question.subject
                if missing := [seed for seed in seeds if not done.has(cell, index, seed, subject)]:
                    yield Job.of(questions, item, missing)
