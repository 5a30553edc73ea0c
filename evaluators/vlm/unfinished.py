"""Questions that have some replies but no record yet. A journal keeps them, so none is paid for twice."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from pydantic import Field

from ..backends.messages import Tokens
from ..runs.folder import read_journal, rewrite_journal, validated
from ..runs.usage import NO_TOKENS, Spent, add_usage
from ..tasks.records import Record, Turn
from .rows import Cell, Gatherer, InCell

TURNS_FILE = "turns.jsonl"
_FILES = ("reasoning.jsonl", TURNS_FILE)  # a release kept the first stage of chain of thought in the first
_REASONING_KEYS = ("reasoning", "reasoning_status", "reasoning_thought", "follow_up", "cached", "served_by")

Key = tuple[Cell, int, int, tuple[str, ...]]
"""A question's cell, seed, row and subject. All the turns of an episode have one key."""
ShouldRepeat = Callable[[Mapping[str, Any]], bool]
"""Tells whether a turn, or a part of one, is to be asked again."""


def key_of(record: Record) -> Key:
    return Cell.of(record), record["seed"], record["index"], tuple(record["question"] or ())


def spent_on(record: Record) -> Spent:
    """A record's tokens, with those of the earlier tries that it replaced."""
    return add_usage(add_usage({}, record), {"usage": record.get("dropped_usage")})


@dataclass
class Unfinished:
    """What one question has so far."""

    turns: list[Turn] = field(default_factory=list)
    """Its finished moves."""
    stage: dict[str, Any] = field(default_factory=dict)
    """The keys of the turn that is under way."""
    dropped_usage: Tokens | None = None

    @property
    def usage(self) -> Spent:
        """Its tokens, those of dropped replies included."""
        total: Spent = {}
        for part in (*self.turns, self.stage, {"usage": self.dropped_usage}):
            add_usage(total, part)
        return total

    @property
    def served_by(self) -> set[str]:
        return {turn.get("served_by", "") for turn in self.turns} | {self.stage.get("served_by", "")}

    def without(self, should_repeat: ShouldRepeat, spent: Spent) -> "Unfinished":
        """What came before the first reply to repeat. The rest of the tokens `spent` count as dropped."""
        turns = list(takewhile(lambda turn: not should_repeat(turn), self.turns))
        stage = dict(self.turns[len(turns)]) if len(turns) < len(self.turns) else self.stage
        left = Unfinished(turns, _before_last_reply(stage, should_repeat) if should_repeat(stage) else stage)
        paid, kept = spent.get("usage", NO_TOKENS), left.usage.get("usage", NO_TOKENS)
        if paid != kept:
            left.dropped_usage = Tokens(
                input=paid["input"] - kept["input"], output=paid["output"] - kept["output"]
            )
        return left

    @staticmethod
    def reopen(record: Record, should_repeat: ShouldRepeat) -> "Unfinished":
        """What can be kept of a record that is to be asked again."""
        whole = Unfinished(list(record.get("turns", ())), dict(record))
        return whole.without(should_repeat, spent_on(record))


def _before_last_reply(stage: Mapping[str, Any], should_repeat: ShouldRepeat) -> dict[str, Any]:
    """The turn's reasoning, and the reply that a second turn followed. Nothing if those are at fault too."""
    earlier = {key: stage[key] for key in _REASONING_KEYS if key in stage}
    if "restatement" in stage:
        earlier |= {key: stage[key] for key in ("reply", "server_reasoning") if key in stage}
        earlier["status"] = "unparsed"
    if should_repeat(earlier) or not ("reasoning" in earlier or "reply" in earlier):
        return {}
    return {**earlier, **stage.get("earlier_usage", {})}


class _Entry(InCell):
    """A line of the journal. It adds moves to a question, and replaces its `stage`."""

    seed: int
    index: int
    question: tuple[str, ...] | None = None
    turn: Turn | None = None
    turns: list[Turn] = Field(default_factory=list)
    stage: dict[str, Any] = Field(default_factory=dict)
    dropped_usage: Tokens | None = None


def journal_entry(key: Key, progress: Unfinished) -> dict[str, Any]:
    cell, seed, index, subject = key
    return cell._asdict() | {"seed": seed, "index": index, "question": subject, **vars(progress)}


def read_unfinished(folder: Path, done: Gatherer) -> dict[Key, Unfinished]:
    """The questions in the folder's journal that have no record."""
    found: dict[Key, Unfinished] = defaultdict(Unfinished)
    for path in (folder / name for name in _FILES):
        for line in read_journal(path):
            entry = validated(path, _Entry.model_validate, line)
            cell, subject = entry.cell, entry.question or ()
            if not done.has(cell, entry.index, entry.seed, subject):
                question = found[cell, entry.seed, entry.index, subject]
                question.turns += [entry.turn] if entry.turn else entry.turns
                question.stage = entry.stage
                question.dropped_usage = entry.dropped_usage or question.dropped_usage
    return dict(found)


def write_unfinished(folder: Path, questions: Mapping[Key, Unfinished]) -> None:
    """Replace the folder's journal, or remove it if there is nothing to keep."""
    if questions:
        rewrite_journal(folder / TURNS_FILE, (journal_entry(*each) for each in questions.items()))
    for name in _FILES:
        if name != TURNS_FILE or not questions:
            (folder / name).unlink(missing_ok=True)
