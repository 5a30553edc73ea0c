"""Scoring a table of judgements made elsewhere: a row for each question about each image."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path

from ...core.errors import InputError, unknown
from ...core.tables import Row, parse_number, read_table
from ...datasets.suites.groups import LARGEST_WEIGHT, LEVELS, WEIGHTS, dimension_named, level_named
from .metrics import Mark, ScoredGroup, summarize_groups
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


@dataclass(frozen=True)
class _Judgement:
    """One row of the table."""

    row: int
    discipline: str
    group: str
    """The group's key."""
    level: str
    sample: str
    question: str
    mark: Mark | None
    """None if the row's status says that the judge gave no score."""


def score_table(path: Path) -> TableScores:
    """Return the five metrics of a CSV or XLSX table, with a warning for each thing that was left out."""
    table = read_table(path, COLUMNS, REQUIRED)
    _check_one_run(table.rows, path)
    rows = [row for row in table.rows if not row.cells["diagnostic"]]
    by_group = defaultdict(list)
    for judgement in _read_judgements(rows, path):
        by_group[judgement.group].append(judgement)

    groups, left_out = [], []
    notes = defaultdict(list)  # the groups that each warning names, by its text and remedy
    for key, judgements in by_group.items():
        group, gap = _scored_group(judgements, path)
        if group is None:
            left_out.append(key)
            notes[f"Left out, because {gap}", MISSING_IMAGE].append(key)
            continue
        groups.append(group)
        if gap:
            notes[f"Gated out on L1, so it does not matter that {gap}", ""].append(key)
        asked = Counter((j.level, j.sample, j.question, j.mark and j.mark.dimension) for j in judgements)
        if max(asked.values()) > 1:
            remedy = (
                "If the rows are of different images, number them in a sample column. "
                "If they are different questions, give their text in a question column."
            )
            notes["Questions repeat within one image, and were averaged", remedy].append(key)

    warnings = [f"{naming(text, keys)} {remedy}".strip() for (text, remedy), keys in notes.items()]
    if not groups:
        raise InputError(f"No group in {path} can be scored. {' '.join(warnings)}")
    if diagnostics := sorted({row.cells["diagnostic"] for row in table.rows} - {""}):
        warnings.append(naming("Diagnostics, which are scored only from a run's folder", diagnostics))
    if table.ignored:
        warnings.append(naming("Columns that were not used", table.ignored))
    return TableScores(
        **vars(summarize_groups(groups)), left_out={"unjudgeable": left_out}, warnings=warnings
    )


def _check_one_run(rows: Sequence[Row], path: Path) -> None:
    for column in ONE_RUN:
        names = list(dict.fromkeys(row.cells[column] for row in rows if row.cells[column]))
        if len(names) > 1:
            raise InputError(
                f"{naming(f'{path} mixes several values in its {column} column', names)} Keep the rows "
                "of one, or score each run's folder. If they are repeats of one run, name the column sample."
            )


def _read_judgements(rows: Sequence[Row], path: Path) -> list[_Judgement]:
    if not rows:
        raise InputError(f"{path} has a header and no scores. Add a row for each question.")
    # A column that is filled in only where its value changes would split groups apart.
    filled = ["group", *(c for c in ("discipline", "sample") if any(row.cells[c] for row in rows))]
    spelling: dict[tuple[str, str], str] = {}

    def first_spelling(column: str, name: str) -> str:
        return spelling.setdefault((column, " ".join(name.casefold().rstrip(".").split())), name)

    judgements = []
    for row in rows:
        cells = {name: unicodedata.normalize("NFKC", cell) for name, cell in row.cells.items()}
        try:
            for column in filled:
                if not cells[column]:
                    raise InputError(f"its {column} is empty. Give the {column} in every row.")
            dimension = dimension_named(cells["dimension"]) or first_spelling("dimension", cells["dimension"])
            unjudged = not cells["score"] and cells["status"] not in ("", "ok")
            mark = None if unjudged else _mark(cells["score"], cells["weight"], dimension)
            if not (level := level_named(cells["level"])):
                raise InputError(
                    f"the level {cells['level']!r} is not one of {', '.join(LEVELS)}. Correct it."
                )
        except InputError as error:
            raise InputError(f"{path}, row {row.number}: {error}") from None
        discipline, key = first_spelling("discipline", cells["discipline"]), cells["group"]
        if discipline:
            key = f"{discipline}/{key.removeprefix(f'{discipline}/')}"
        judgements.append(
            _Judgement(row.number, discipline, key, level, cells["sample"], cells["question"], mark)
        )
    return judgements


def _mark(score_text: str, weight_text: str, dimension: str) -> Mark:
    score = parse_number(score_text)
    if score is None or not 0 <= score <= 1:
        raise InputError(
            f"the score {score_text!r} is not a number from 0 to 1. Correct it, or remove the "
            "group's rows if it could not be judged."
        )
    if not dimension:
        raise InputError(f"its dimension is empty. Write one of: {', '.join(WEIGHTS)}.")
    if not weight_text:
        if dimension not in WEIGHTS:
            raise InputError(f"{unknown('dimension', dimension, WEIGHTS)} Any other needs a weight.")
        return Mark(dimension, WEIGHTS[dimension], score)
    weight = parse_number(weight_text)
    if weight is None or not 0 <= weight <= LARGEST_WEIGHT:
        raise InputError(
            f"the weight {weight_text!r} is not a number from 0 to {LARGEST_WEIGHT:,}. Correct it."
        )
    return Mark(dimension, weight, score)


def _scored_group(judgements: Sequence[_Judgement], path: Path) -> tuple[ScoredGroup | None, str]:
    """The group, or None if it cannot be scored, and what its rows lack, if anything."""
    images: dict[tuple[str, str], list[Mark]] = defaultdict(list)
    for judgement in judgements:
        if judgement.mark is None:
            return None, "the judge gave no score"
        images[judgement.level, judgement.sample].append(judgement.mark)
    levels: dict[str, list[list[Mark]]] = {}
    for (level, sample), marks in images.items():
        if not any(mark.weight for mark in marks):
            row = max(j.row for j in judgements if (j.level, j.sample) == (level, sample))
            raise InputError(
                f"{path}, row {row}: every weight of this image is 0. Give one a positive weight."
            )
        levels.setdefault(level, []).append(marks)
    group = ScoredGroup(judgements[0].group, judgements[0].discipline, levels)
    if gap := _gap(judgements, ["L1"]):
        return None, gap
    if not (gap := _gap(judgements, ["L2", "L3"])):
        return group, ""
    # The gate settles the later levels of a group that fails it, whether or not they were judged.
    return None if group.passes_gate else replace(group, levels={"L1": levels["L1"]}), gap


def _gap(judgements: Sequence[_Judgement], alike: Sequence[str]) -> str:
    """What is missing from the levels `alike`, whose images are all asked the same questions, or ""."""
    asked: list[tuple[str, int, Counter[str]]] = []
    for level in alike:
        samples = defaultdict(list)
        for judgement in judgements:
            if judgement.level == level and judgement.mark:
                samples[judgement.sample].append((judgement.mark, judgement.question))
        if not samples:
            return f"there are no rows for {level}"
        for rows in samples.values():
            if [mark.score for mark, _ in rows] != [0]:  # one row with 0 stands for a missing image
                questions = {(mark.dimension, question) for mark, question in rows}
                asked.append((level, len(rows), Counter(dimension for dimension, _ in questions)))
    for (level, count, dimensions), (other, other_count, other_dimensions) in permutations(asked, 2):
        if count < other_count and dimensions < other_dimensions:
            return f"{level} lacks a question that {'another sample' if level == other else other} has"
    return ""
