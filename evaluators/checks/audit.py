"""Auditing a file: whether it keeps the rules for pairs, and what can be scored on it without looking."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from ...core.files import StrPath
from ...datasets.audit.audit import check_file
from ...datasets.audit.guess import Guess
from ...datasets.audit.overlap import overlap
from ...datasets.store.pairs import PairsFile, open_pairs
from ..backends.baselines.registry import Baselines
from ..runs.statistics import estimate
from ..tasks.loading import BUILT_IN, PAPER_TASKS
from ..tasks.metrics import combined
from ..tasks.question import PROTOCOLS, Framing
from ..tasks.records import FileFacts
from ..tasks.task import CHANCE, Task
from ..vlm.questions import scorable_record
from ..vlm.rows import Cell
from ..vlm.summary import Tally

MOST_QUERIES = 5000  # rows that the baselines are scored on, which gives intervals within 1.4 points
AUDITED_BASELINES = ("blind", "copy")


def audit(
    file: StrPath, other: StrPath | None = None, *, progress: Callable[[int, int], None] | None = None
) -> dict[str, Any]:
    """Check a pairs or episodes file, without its scene's code.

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
        return reports[0] | {"ok": ok, "other": reports[1], "shared": overlap(*files) if readable else None}


def _report(pairs: PairsFile, progress: Callable[[int, int], None] | None) -> dict[str, Any]:
    report = check_file(pairs, progress)
    guesses = report.pop("guesses")
    head = {"format": "dolab-audit", "format_version": 1, "path": str(pairs.path), "scene": pairs.scene}
    return {
        **head,
        "fingerprint": pairs.fingerprint,
        "n": len(pairs),
        **report,
        "target_from": guesses and {side: _guess_json(guess) for side, guess in guesses.items()},
        "baselines": None if guesses is None else _blind_scores(pairs),
    }


def _guess_json(guess: Guess) -> dict[str, Any]:
    counts = {score: rows for score, rows in ((1.0, guess.right), (0.0, guess.rows - guess.right)) if rows}
    return {
        "n": guess.rows,
        **estimate(counts),
        "chance": guess.expected / guess.rows if guess.rows else None,
    }


def _blind_scores(pairs: PairsFile) -> list[dict[str, Any]]:
    """What `dolab eval` would report for the baselines that see no pixel. No prompt is written."""
    positions = pairs.positions("query", clear=True)[:MOST_QUERIES].tolist()
    if not positions:
        return []
    facts = FileFacts.of(pairs, len(positions))
    tasks: dict[object, Task] = {}
    for task in map(BUILT_IN.__getitem__, PAPER_TASKS):
        if (pairs.tasks is None or task.name in pairs.tasks) and not task.objection(pairs):
            # Without pixels, tasks that differ only in their pictures are one.
            tasks.setdefault(task.pose, task)
    scores = [
        _score(pairs, facts, positions, protocol, task) for protocol in PROTOCOLS for task in tasks.values()
    ]
    return [each for each in scores if each["n"]]


def _score(
    pairs: PairsFile, facts: FileFacts, positions: list[int], protocol: str, task: Task
) -> dict[str, Any]:
    framing, cell = Framing(protocol), Cell(facts.fingerprint, task.name, protocol, 0)
    baselines, names = (
        Baselines(pairs, framing),
        [name for name in AUDITED_BASELINES if name in task.baselines],
    )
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
    return {
        "protocol": protocol,
        "task": task.name,
        "n": tallies[CHANCE].rows,
        "headline": task.headline(protocol, facts),
        CHANCE: tallies[CHANCE].expectations(task),
        **{name: tallies[name].estimates(task, facts) for name in names},
    }
