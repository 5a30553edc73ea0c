"""The checks of an audit, and the rows that fail each."""

from collections import Counter, defaultdict
from typing import TypedDict

from ..store.layout import Array

MOST_NAMED = 1000  # rows named for one check; all are counted

CHECKS = {
    "columns": "a split, target, label or graph is not one that the file allows",
    "labels": "a value is outside its range, or its label is not the one that the value has",
    "change": "the target's label does not change, or its value changes too little (rule 1)",
    "non-descendants": "a variable that the target does not cause differs before and after (rule 2)",
    "margins": "a value lies within its margin of a label boundary (rule 3)",
    "frame": "something reaches outside the frame (rule 3)",
    "marks": "a row that keeps rules 1 and 3 is marked as not clear",
    "conditions": "a state does not meet a condition that the file was made with",
    "groups": "the group is not the one that the row's number gives, or does not share one before state",
    "split": "the split is not the one that the row's number gives (rule 4)",
    "target-balance": "a target comes twice in one run of rows (rule 4)",
    "directions": "a target only ever changes in one direction (rule 4)",
    "independence": "the before state gives the target away (rule 4)",
    "index": "row numbers are missing, repeated or out of order (rule 5)",
    "simulator": "the simulator's measurement disagrees with the value",
    "evidence": "the evidence does not give the stored graph",
    "steps": "the simulator's count of steps is not the number that the file was made for",
    "questions": "the answer is the drawn outcome, one of too few, too near another rung's, or unmeasured",
    "size": "the pictures are too small to read",
    "shortcuts": "the answer can be guessed without following the chain",
    "ambiguity": "rows with the same text and question have different answers",
    "readable": "stored data cannot be read",
    "images": "the before and after images are the same",
    "digests": "the row is not what its digests say was written",
    "fingerprints": "a fingerprint does not match the header and the rows' digests",
    "duplicates": "the before state and its noise are those of another row of the same split",
    "leaks": "the before state and its noise are those of a row of the other split",
}
QUESTION_CHECKS = ("steps", "questions", "size", "shortcuts", "ambiguity")
"""For rows that word their own question."""
TARGET_CHECKS = ("target-balance", "directions", "independence")
"""For the other rows, whose target can be asked for."""
WARNINGS = {
    "repeated-states": "rows share a state that is all whole numbers, as they may by chance",
    "repeated-images": "rows with different states have the same two images",
    "unused-labels": "a label is in no row",
}


class CheckResult(TypedDict):
    check: str
    ok: bool
    problem: str | None
    count: int
    rows: list[int]
    """The first 1,000 of the `count` that fail it."""
    details: list[str]
    """Faults that are no one row's."""


class Findings:
    """What has failed so far. Rows are named by their `index`."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._rows: dict[str, list[int]] = defaultdict(list)
        self._details: dict[str, list[str]] = defaultdict(list)

    def add_rows(self, check: str, indices: Array) -> None:
        self._counts[check] += len(indices)
        self._rows[check] += indices[: MOST_NAMED - len(self._rows[check])].tolist()

    def add_detail(self, check: str, detail: str) -> None:
        """A fault of the file as a whole, or more about one."""
        if detail not in self._details[check]:
            self._details[check].append(detail)

    def failed(self, check: str) -> bool:
        return bool(self._counts[check] or self._details[check])

    def result(self, check: str) -> CheckResult:
        return {
            "check": check,
            "ok": not self.failed(check),
            "problem": (CHECKS | WARNINGS)[check] if self.failed(check) else None,
            "count": self._counts[check],
            "rows": self._rows[check],
            "details": self._details[check],
        }
