"""Scoring stored replies again, without a model or a data file."""

import os
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import StrPath
from ..parsing import PARSER_VERSION
from ..runs import folder as runs
from .causalvlbench import ResultsFile
from .run import Run


def score(source: StrPath, *, write: bool = False) -> dict[str, Any]:
    """Parse and score stored replies again, without a model or a data file.

    Args:
        source: A run's folder, or a results file of CausalVLBench.
        write: Store the new readings and summary in the run's folder. Otherwise nothing is changed.

    Returns:
        The summary, as summary.json holds it.

    Raises:
        InputError: If `source` is neither, or is damaged.
    """
    return rescored(source, write=write).summary


def rescored(source: StrPath, *, write: bool = False) -> Run:
    """The run, with the scores of its replies as the parser now reads them."""
    path = Path(source).expanduser()
    if path.name in (runs.RUN_FILE, runs.RECORDS_FILE, runs.SUMMARY_FILE) and os.path.isfile(path):
        path = path.parent if path.with_name(runs.RUN_FILE).exists() else path
    if os.path.isfile(path):
        if write:
            raise InputError(
                f"`write=True` needs a run's folder, and {path} is a file. Save the result yourself instead."
            )
        return ResultsFile(path)
    run = Run(path)
    if not write:
        run.scores = run.summarize(run.records(reread=True))
        return run
    with runs.locked(path):
        scores = run.summarize(run.records(reread=True))
        (path / runs.SUMMARY_FILE).unlink(missing_ok=True)
        runs.rewrite_journal(path / runs.RECORDS_FILE, run.records(reread=True))
        if all(task.can_score for task in run.tasks.values()):
            run.update(parser=PARSER_VERSION)
        run.store(scores)
    return run
