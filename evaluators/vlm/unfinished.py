"""Questions that have some replies but no record yet. A journal keeps them, so none is paid for twice."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

from ..runs.folder import Json, read_journal, rewrite_journal
from ..runs.usage import add_usage
from ..tasks.records import Record, Turn
from .rows import Cell, Gatherer

TURNS_FILE = "turns.jsonl"
_REASONING_FILE = "reasoning.jsonl"  # where earlier releases kept the first stage of chain of thought
_REASONING_KEYS = ("reasoning", "reasoning_status", "reasoning_thought", "follow_up", "cached", "served_by")

Key = tuple[Cell, int, int, tuple[str, ...]]
"""A question's cell, seed, row and subject. All the turns of an episode have one key."""


def key_of(record: Mapping[str, Any]) -> Key:
    return Cell.of(record), record["seed"], record["index"], tuple(record.get("question") or ())


def journal_entry(key: Key, **progress: Any) -> Json:
    cell, seed, index, subject = key
    return cell._asdict() | {"seed": seed, "index": index, "question": subject, **progress}


@dataclass
class Unfinished:
    """What one question has so far."""

    turns: list[Turn] = field(default_factory=list)
    """Its finished moves."""
    stage: Json = field(default_factory=dict)
    """The keys of the turn that is under way."""
    dropped_usage: dict[str, int] | None = None

    @property
    def usage(self) -> Json:
        """Its `usage`, dropped replies included, and its `cached_usage`."""
        total: Json = {}
        for part in (*self.turns, self.stage, {"usage": self.dropped_usage}):
            add_usage(total, part)
        return total

    def without(self, spoiled: Callable[[Mapping[str, Any]], bool], spent: Mapping[str, Any]) -> "Unfinished":
        """What came before the first spoiled reply. The rest of the tokens `spent` count as dropped."""
        turns = list(takewhile(lambda turn: not spoiled(turn), self.turns))
        stage: Json = dict([*self.turns, self.stage][len(turns)])
        if spoiled(stage):
            earlier = {key: stage[key] for key in _REASONING_KEYS if key in stage}
            if "restatement" in stage:
                earlier |= {key: stage[key] for key in ("reply", "server_reasoning") if key in stage}
                earlier["status"] = "unparsed"
            whole = earlier.keys() & {"reasoning", "reply"} and not spoiled(earlier)
            stage = earlier | stage.get("earlier_usage", {}) if whole else {}
        left = Unfinished(turns, stage)
        if usage := spent.get("usage"):
            kept = left.usage.get("usage", {})
            if usage != kept:
                left.dropped_usage = {side: count - kept.get(side, 0) for side, count in usage.items()}
        return left

    @staticmethod
    def reopen(record: Record, spoiled: Callable[[Mapping[str, Any]], bool]) -> "Unfinished":
        """What can be kept of a record that is to be asked again."""
        spent = add_usage(add_usage({}, record), {"usage": record.get("dropped_usage")})
        return Unfinished(list(record.get("turns", ())), dict(record)).without(spoiled, spent)


def read_unfinished(folder: Path, done: Gatherer) -> dict[Key, Unfinished]:
    """The questions in the folder's journal that have no record."""
    found: dict[Key, Unfinished] = defaultdict(Unfinished)
    for entry in chain(read_journal(folder / _REASONING_FILE), read_journal(folder / TURNS_FILE)):
        cell, seed, index, subject = key = key_of(entry)
        if not done.has(cell, index, seed, subject):
            question = found[key]
            question.turns += [entry["turn"]] if "turn" in entry else entry.get("turns", ())
            question.stage = entry.get("stage", {})
            question.dropped_usage = entry.get("dropped_usage", question.dropped_usage)
    return dict(found)


def write_unfinished(folder: Path, questions: Iterable[tuple[Key, Unfinished]]) -> None:
    """Replace the folder's journal, or remove it if there is nothing to keep."""
    if entries := [journal_entry(key, **vars(question)) for key, question in questions]:
        rewrite_journal(folder / TURNS_FILE, entries)
    else:
        (folder / TURNS_FILE).unlink(missing_ok=True)
    (folder / _REASONING_FILE).unlink(missing_ok=True)
