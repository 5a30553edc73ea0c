"""Reading prompt files, which have one group to a row or object: a user's, and those of the starter suite."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from ....core.errors import InputError, unknown
from ....core.tables import MissingColumns
from ....core.text import parse_json, read_json
from ..groups import (
    ATTRIBUTE_DECOUPLING,
    IMAGE_FOLDERS,
    LEVELS,
    RULE_DECOUPLING,
    WORLDS,
    Group,
    Irregularities,
    Item,
    JudgeQuestion,
    Prompt,
    file_name,
    level_named,
)
from ..suite import Contents
from .assemble import GROUP_FIELDS, PROMPT_FIELDS, assemble, denominalized
from .records import Record, read_questions, read_records

FILE_FIELDS = GROUP_FIELDS | {
    "discipline": ["subject", "domain"],
    "denominalized": ["denominalised", "denorm"],
    "questions": [],
    **{f"question_l{n}": [f"questions l{n}", f"l{n} question", f"l{n} questions"] for n in "123"},
    **{f"rubric_l{n}": [f"l{n} rubric"] for n in "123"},
}
NO_DISCIPLINE = "general"
LEVELS_EXPLAINED = (
    "A group is one scene in three prompts: L1 asks for the ordinary world, L2 alters a law and states the "
    "outcome, and L3 alters the law and leaves the outcome to the model."
)
STARTER_FOLDER = Path(__file__).parents[1] / "starter"
STARTER_VERSION = 2
"""Raise it whenever a prompt or a question changes."""
_DECOUPLING = {RULE_DECOUPLING: ("original", "cf"), ATTRIBUTE_DECOUPLING: ("factual", "unusual")}
"""CF-World's category for each world."""


def read_prompt_file(path: Path) -> Contents:
    notes = Irregularities()
    try:
        records = read_records(path, FILE_FIELDS, PROMPT_FIELDS)
    except MissingColumns as error:
        raise InputError(f"{error} {LEVELS_EXPLAINED}") from None
    ignored = dict.fromkeys(name for record in records for name in record.ignored)
    for name in ignored:
        notes.add("unknown column", name, "not used")
    filled = []
    for record in records:
        if any(record.text(name) for name in PROMPT_FIELDS):
            filled.append(record)
        else:
            notes.add("row without prompts", record.where.removeprefix(f"{path}, "), "not used")
    unread = f" These were not recognised: {', '.join(ignored)}." if ignored else ""
    if not filled:
        raise InputError(
            f"{path} has no groups. Each needs {', '.join(PROMPT_FIELDS)}.{unread} {LEVELS_EXPLAINED}"
        )
    groups, items = _groups(filled, notes)
    if not any(group.judgeable for group in groups):
        raise InputError(
            f"No group in {path} can be judged. Say what a right image shows in ap_l1 and ap_l2, "
            f"or give question_l1 and question_l2.{unread}"
        )
    return Contents("file", "the file's author; derived questions are dolab's", groups, items, notes)


def _groups(records: Sequence[Record], notes: Irregularities) -> tuple[list[Group], list[Item]]:
    """The groups, and a de-nominalized item for each that has such a prompt."""
    has_ids, has_disciplines = (any(record.text(name) for record in records) for name in ("id", "discipline"))
    spelled: dict[str, str] = {}
    seen: dict[tuple[str, str], Record] = {}
    groups, items = [], []
    for number, record in enumerate(records, 1):
        id = record.required("id") if has_ids else str(number)
        written = " ".join(unicodedata.normalize("NFKC", record.text("discipline")).split()).rstrip(".")
        written = written or NO_DISCIPLINE
        discipline = spelled.setdefault(written.casefold(), written)
        if has_disciplines and not record.text("discipline"):
            notes.add("no discipline", f"{discipline}/{id}", f"put under {NO_DISCIPLINE}")
        if (earlier := seen.setdefault((discipline, id), record)) is not record:
            raise InputError(
                f"{record.where}: the id {id!r} is already used in {discipline} "
                f"({earlier.where.rpartition(', ')[2]}). Give each group of a discipline its own id."
            )
        for name in PROMPT_FIELDS:
            if not record.text(name):
                raise InputError(f"{record.where} has no {name}. Fill it in. {LEVELS_EXPLAINED}")
        groups.append(assemble(record, discipline, id, file_name(discipline), _questions(record), notes))
        if text := record.text("denominalized"):
            items.append(denominalized(groups[-1], text, notes))
    return groups, items


def _questions(record: Record) -> dict[str, tuple[JudgeQuestion, ...]]:
    """From `questions`, by level, and from the `question_l1` and `rubric_l1` kind of column."""
    by_level = record.values.get("questions") or {}
    if isinstance(by_level, str) and by_level.lstrip().startswith("{"):
        by_level = parse_json(by_level, f"{record.where}, questions")
    if not isinstance(by_level, Mapping):
        raise InputError(f'{record.where}: questions must be by level, as {{"l1": [...], "l2": [...]}}.')
    questions: dict[str, tuple[JudgeQuestion, ...]] = dict.fromkeys(LEVELS, ())
    for written, listed in by_level.items():
        if not (level := level_named(written)):
            raise InputError(f"{record.where}: {unknown('level', written, LEVELS)}")
        questions[level] += read_questions(listed, f"{record.where}, {level}")
    for level in LEVELS:
        asked, scale = (record.values.get(f"{name}_{level.lower()}") for name in ("question", "rubric"))
        if scale and (not asked or isinstance(asked, list | Mapping)):
            raise InputError(
                f"{record.where}: the {level} rubric needs one question_{level.lower()} beside it."
            )
        listed = [{"question": asked, "rubric": scale}] if scale else asked
        questions[level] += read_questions(listed, f"{record.where}, {level}")
    return questions


def read_starter() -> Contents:
    """A prompt file for each discipline. They take turns, so that the first groups are a fair sample."""
    files = [
        [Record.of(each | {"discipline": path.stem}, FILE_FIELDS, path.name) for each in read_json(path)]
        for path in sorted(STARTER_FOLDER.glob("*.json"))
        if path.stem not in _DECOUPLING
    ]
    notes = Irregularities()
    groups, reworded = _groups([record for turn in zip_longest(*files) for record in turn if record], notes)
    authorship, items = "model-written for dolab, and not checked by a person", [*_decoupling(), *reworded]
    return Contents("starter", authorship, groups, items, notes, {"version": STARTER_VERSION})


def _decoupling() -> Iterator[Item]:
    for diagnostic, categories in _DECOUPLING.items():
        for pair in read_json(STARTER_FOLDER / f"{diagnostic}.json"):
            for world, category in zip(WORLDS, categories, strict=True):
                id = f"{pair['id']}_{category}"
                questions = read_questions(pair[world]["questions"], f"{diagnostic}/{id}")
                prompt = Prompt(pair[world]["prompt"], f"{IMAGE_FOLDERS[diagnostic]}/{id}", questions)
                yield Item(diagnostic, category, id, prompt, pair["id"])
