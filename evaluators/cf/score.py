"""Scoring without a model: a CF run's folder, or a table with a row for each question about each image."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from typing import Any

from ...core.errors import InputError, within
from ...core.files import StrPath
from ...core.tables import Row, parse_number, read_table
from ...datasets.suites.groups import LEVELS, WEIGHTS, dimension_named, level_named, weight_of
from ..report.blocks import grouped
from .metrics import Mark, ScoredGroup, summarize_groups
from .run import CFRun
from .scores import TableScores
from .summary import naming

REQUIRED = ("group", "level", "dimension", "score")
ONE_RUN = ("run", "model", "generator")
"""Columns that must have one value throughout, since a table gives one score."""
COLUMNS: dict[str, list[str]] = {
    "group": ["group id", "source id"],
    "level": ["prompt level"],
    "dimension": ["question type"],
    "weight": ["weights"],
    **{name: [] for name in ("score", "discipline", "sample", "question", "diagnostic", "status", *ONE_RUN)},
}
MISSING_IMAGE = "Give a missing image a row with score 0."
REPEATS = (
    "If the rows are of different images, number them in a sample column. "
    "If they are different questions, give their text in a question column."
)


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
    if not (path := Path(source).expanduser()).exists():
        raise InputError(f"{path} does not exist. Give the folder of a CF run, or a table of scores.")
    if not path.is_dir():
        return _score_table(path)
    run = CFRun(path)
    run.check_judged()
    return run


@dataclass(frozen=True)
class _Judgement(Mark):
    """One row of the table."""

    place: str
    """Its file and row, for messages."""
    discipline: str
    group: str
    """The group's key."""
    level: str
    sample: str
    question: str
    failed: bool
    """Whether its status says that the judge gave no score."""


def _score_table(path: Path) -> TableScores:
    """The five metrics, with a warning for each thing that was left out."""
    table = read_table(path, COLUMNS, REQUIRED)
    for column in ONE_RUN:
        if len(names := list(dict.fromkeys(filter(None, (row.cells[column] for row in table.rows))))) > 1:
            raise InputError(
                f"{naming(f'{path} mixes several values in its {column} column', names)} Keep the rows "
                "of one, or score each run's folder. If they are repeats of one run, name the column sample."
            )
    if not (rows := [row for row in table.rows if not row.cells["diagnostic"]]):
        raise InputError(f"{path} has a header and no scores. Add a row for each question.")
    groups, left_out = [], []
    notes = defaultdict(list)  # the groups that each warning names, by its text and remedy
    for key, judgements in grouped(_read_judgements(rows, path), lambda each: each.group).items():
        group, gap = _scored_group(judgements)
        if group is None:
            left_out.append(key)
            notes[f"Left out, because {gap}", MISSING_IMAGE].append(key)
            continue
        groups.append(group)
        if gap:
            notes[f"Gated out on L1, so it does not matter that {gap}", ""].append(key)
        if len({(x.level, x.sample, x.question, x.dimension) for x in judgements}) < len(judgements):
            notes["Questions repeat within one image, and were averaged", REPEATS].append(key)

    warnings = [f"{naming(text, keys)} {remedy}".strip() for (text, remedy), keys in notes.items()]
    if not groups:
        raise InputError(f"No group in {path} can be scored. {' '.join(warnings)}")
    if diagnostics := sorted({row.cells["diagnostic"] for row in table.rows} - {""}):
        warnings.append(naming("Diagnostics, which are scored only from a run's folder", diagnostics))
    if table.ignored:
        warnings.append(naming("Columns that were not used", table.ignored))
    scores = vars(summarize_groups(groups))
    return TableScores(**scores, left_out={"unjudgeable": left_out}, warnings=warnings)


def _read_judgements(rows: Sequence[Row], path: Path) -> Iterator[_Judgement]:
    # A column that is filled in only where its value changes would split groups apart.
    filled = ["group", *(c for c in ("discipline", "sample") if any(row.cells[c] for row in rows))]
    spelling: dict[tuple[str, str], str] = {}

    def first_spelling(column: str, name: str) -> str:
        return spelling.setdefault((column, " ".join(name.casefold().rstrip(".").split())), name)

    for row in rows:
        cells = {name: unicodedata.normalize("NFKC", cell) for name, cell in row.cells.items()}
        dimension = dimension_named(cells["dimension"]) or first_spelling("dimension", cells["dimension"])
        failed = not cells["score"] and cells["status"] not in ("", "ok")
        with within(place := f"{path}, row {row.number}"):
            for column in filled:
                if not cells[column]:
                    raise InputError(f"its {column} is empty. Give the {column} in every row.")
            if not (level := level_named(cells["level"])):
                raise InputError(f"the level {cells['level']!r} is not L1, L2 or L3. Correct it.")
            weight, score = (0.0, 0.0) if failed else _weight_and_score(cells, dimension)
        discipline, key = first_spelling("discipline", cells["discipline"]), cells["group"]
        if discipline:
            key = f"{discipline}/{key.removeprefix(f'{discipline}/')}"
        about = discipline, key, level, cells["sample"], cells["question"]
        yield _Judgement(dimension, weight, score, place, *about, failed)


def _weight_and_score(cells: dict[str, str], dimension: str) -> tuple[float, float]:
    if (score := parse_number(cells["score"])) is None or not 0 <= score <= 1:
        raise InputError(
            f"the score {cells['score']!r} is not a number from 0 to 1. Correct it, or remove the "
            "group's rows if it could not be judged."
        )
    if not dimension:
        raise InputError(f"its dimension is empty. Write one of: {', '.join(WEIGHTS)}.")
    return weight_of(dimension, cells["weight"]), score


def _scored_group(judgements: Sequence[_Judgement]) -> tuple[ScoredGroup | None, str]:
    """The group, or None if it cannot be scored, and what its rows lack, if anything."""
    if any(each.failed for each in judgements):
        return None, "the judge gave no score"
    images = grouped(judgements, lambda each: (each.level, each.sample)).values()
    for rows in images:
        if not any(row.weight for row in rows):
            raise InputError(f"{rows[-1].place}: every weight of this image is 0. Raise one of them.")
    levels = grouped(images, lambda rows: rows[0].level)
    group = ScoredGroup(judgements[0].group, judgements[0].discipline, levels)
    if gap := _gap(levels, LEVELS[:1]):
        return None, gap
    if not (gap := _gap(levels, LEVELS[1:])):
        return group, ""
    # The gate settles the later levels of a group that fails it, whether or not they were judged.
    return None if group.passes_gate else replace(group, levels={"L1": levels["L1"]}), gap


def _gap(levels: dict[str, list[list[_Judgement]]], alike: Sequence[str]) -> str:
    """What is missing from the levels `alike`, whose images are all asked the same questions, or ""."""
    asked: list[tuple[str, int, Counter[str]]] = []
    for level in alike:
        if level not in levels:
            return f"there are no rows for {level}"
        for rows in levels[level]:
            if [row.score for row in rows] != [0]:  # one row with 0 stands for a missing image
                questions = {(row.dimension, row.question) for row in rows}
                asked.append((level, len(rows), Counter(dimension for dimension, _ in questions)))
    for (level, count, dimensions), (other, other_count, other_dimensions) in permutations(asked, 2):
        if count < other_count and dimensions < other_dimensions:
            return f"{level} lacks a question that {'another sample' if level == other else other} has"
    return ""
