"""Scoring a CF run's folder or a table of scores, without calling a model."""

from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import StrPath
from .run import CFRun
from .score_table import score_table
from .scores import TableScores


def score_suite(source: StrPath) -> dict[str, Any]:
    """Compute CF-World's metrics from judgements that were already made.

    Args:
        source: The folder of a CF run or calibration, or a CSV or XLSX table with a row for each question
            and the columns group, level, dimension and score.

    Returns:
        The summary that `dolab cf score --json` prints. Its "warnings" name whatever was left out.

    Raises:
        InputError: The source is missing, cannot be read, or holds no judged group.
    """
    found = read_scores(source)
    return found.summary if isinstance(found, CFRun) else found.model_dump()


def read_scores(source: StrPath) -> CFRun | TableScores:
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the folder of a CF run, or a table of scores.")
    if not path.is_dir():
        return score_table(path)
    run = CFRun(path)
    run.check_judged()
    return run
