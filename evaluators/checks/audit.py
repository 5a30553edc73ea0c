"""Auditing a file: whether it keeps the rules for pairs, and what can be scored on it without looking."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Final, NotRequired, TypedDict

from ...core.files import StrPath
from ...datasets.audit.audit import FileChecks, check_file
from ...datasets.audit.guess import Guess
from ...datasets.audit.overlap import Overlap, overlap
from ...datasets.store.pairs import PairsFile, open_pairs
from ..backends.baselines.registry import Baselines
from ..runs.statistics import Estimate, estimate
from ..tasks.loading import BUILT_IN, PAPER_TASKS
from ..tasks.metrics import combined
from ..tasks.question import PROTOCOLS, Framing
from ..tasks.records import FileFacts
from ..tasks.task import CHANCE, Task
from ..vlm.rows import Cell, scorable_record
from ..vlm.summary import Tally

MOST_QUERIES = 5000  # rows that the baselines are scored on, which gives intervals within 1.4 points
AUDITED_BASELINES: Final = ("blind", "copy")


class TargetGuess(Estimate):
    """The share of `n` targets that one state alone tells."""

    n: int
    chance: float | None


class BlindScores(TypedDict):
    """A task's metrics for chance, and for the baselines that it has, on the first 5,000 query rows."""

    protocol: str
    task: str
    n: int
    headline: str
    chance: dict[str, Estimate]
    blind: NotRequired[dict[str, Estimate]]
    copy: NotRequired[dict[str, Estimate]]


class AuditReport(FileChecks):
    format: str
    format_version: int
    path: str
    scene: str
    fingerprint: str
    n: int
    target_from: dict[str, TargetGuess] | None
    """For "before" and "after"."""
    baselines: list[BlindScores] | None
    """Like `target_from`, it is None if rows are too broken to be posed as questions."""
    other: NotRequired["AuditReport"]
    shared: NotRequired[dict[str, Overlap] | None]


def audit(
    file: StrPath, other: StrPath | None = None, *, progress: Callable[[int, int], None] | None = None
) -> AuditReport:
    """Check a data file, without its scene's code.

    Args:
        file: The file, or an open `PairsFile`.
        other: A second file. Its report is added as `["other"]`, and `["shared"]` counts the states, and the
            graphs up to renaming, that both files have. Sharing fails no check.
        progress: Called with the number of rows checked so far and the number in all.

    Returns:
        What `dolab audit --json` prints. A broken rule raises nothing: `["ok"]` is false, and `["checks"]`
        names the rows.

    Raises:
        InputError: If it is not such a file, or cannot be opened.
    """
    with ExitStack() as opened:
        files = [
            given if isinstance(given, PairsFile) else opened.enter_context(open_pairs(given))
            for given in ([file] if other is None else [file, other])
        ]
        reports = [_report(pairs, progress) for pairs in files]
        if other is None:
            return reports[0]
        readable = all(report["baselines"] is not None for report in reports)
        ok = all(report["ok"] for report in reports)
        shared = overlap(*files) if readable else None
        return {**reports[0], "ok": ok, "other": reports[1], "shared": shared}


def _report(pairs: PairsFile, progress: Callable[[int, int], None] | None) -> AuditReport:
    checks, guesses = check_file(pairs, progress)
    return {
        "format": "dolab-audit",
        "format_version": 1,
        "path": str(pairs.path),
        "scene": pairs.scene,
        "fingerprint": pairs.fingerprint,
        "n": len(pairs),
        **checks,  # type: ignore[typeddict-item]  # which has no `other` or `shared`
        "target_from": None if guesses is None else {side: _share(each) for side, each in guesses.items()},
        "baselines": None if guesses is None else _blind_scores(pairs),
    }


def _share(guess: Guess) -> TargetGuess:
    counts = {score: rows for score, rows in ((1.0, guess.right), (0.0, guess.rows - guess.right)) if rows}
    share, chance = estimate(counts), guess.expected / guess.rows if guess.rows else None
    return {"n": guess.rows, "value": share["value"], "ci": share["ci"], "chance": chance}


def _blind_scores(pairs: PairsFile) -> list[BlindScores]:
    """What `dolab eval` would report for the baselines that see no pixel. No prompt is written."""
    positions = pairs.legible_positions("query")[:MOST_QUERIES].tolist()
    if not positions:
        return []
    facts = FileFacts.of(pairs, len(positions))
    tasks: dict[object, Task] = {}
    for task in map(BUILT_IN.__getitem__, PAPER_TASKS):
        if (pairs.tasks is None or task.name in pairs.tasks) and not task.reason_to_skip(pairs):
            # Without pixels, tasks that differ only in their pictures are one.
            tasks.setdefault(task.pose, task)
    scores = [
        _score(pairs, facts, positions, protocol, task) for protocol in PROTOCOLS for task in tasks.values()
    ]
    return [each for each in scores if each["n"]]


def _score(
    pairs: PairsFile, facts: FileFacts, positions: list[int], protocol: str, task: Task
) -> BlindScores:
    framing, cell = Framing(protocol), Cell(facts.fingerprint, task.name, protocol, 0)
    baselines = Baselines(pairs, framing)
    names = [name for name in AUDITED_BASELINES if name in task.baselines]
    tallies = {name: Tally() for name in (CHANCE, *names)}
    for position in positions:
        pair, records = pairs[position], []
        for question, answer in task.questions(pairs, pair, framing):
            record = scorable_record(cell, question, answer, pair, facts)
            record["baselines"] = {
                name: baselines.answer(name, task, question, pair, answer) for name in names
            }
            records.append(record)
        for name, tally in tallies.items() if records else ():
            tally.add(combined(task.metrics, records, [task.scores(each, facts, name) for each in records]))
    scores = BlindScores(
        protocol=protocol,
        task=task.name,
        n=tallies[CHANCE].rows,
        headline=task.headline(protocol, facts),
        chance=tallies[CHANCE].expectations(task),
    )
    for baseline in AUDITED_BASELINES:
        if baseline in tallies:
            scores[baseline] = tallies[baseline].estimates(task, facts)
    return scores
