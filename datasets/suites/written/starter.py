"""The starter suite: the model-written groups and diagnostics that ship in `starter/`."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from ....core.text import read_json
from ..groups import (
    ATTRIBUTE_DECOUPLING,
    IMAGE_FOLDERS,
    RULE_DECOUPLING,
    WORLDS,
    Irregularities,
    Item,
    Prompt,
)
from ..suite import Contents
from .assemble import PROMPT_FIELDS, Draft
from .prompt_file import FILE_FIELDS, draft_of, written_groups
from .records import read_questions, read_records

FOLDER = Path(__file__).parents[1] / "starter"
VERSION = 2
"""Raise it whenever a prompt or a question changes."""
_DECOUPLING = {RULE_DECOUPLING: ("original", "cf"), ATTRIBUTE_DECOUPLING: ("factual", "unusual")}
"""CF-World's category for each world."""


def read_starter() -> Contents:
    notes = Irregularities()
    by_discipline: list[list[Draft]] = [
        [
            draft_of(record, path.stem, record.required("id"))
            for record in read_records(path, FILE_FIELDS, PROMPT_FIELDS)
        ]
        for path in sorted(FOLDER.glob("*.json"))
        if path.stem not in _DECOUPLING
    ]
    # Disciplines take turns, so that the first few groups are a fair sample.
    drafts = (draft for turn in zip_longest(*by_discipline) for draft in turn if draft)
    groups, reworded = written_groups(drafts, notes)
    authorship = "model-written for dolab, and not checked by a person"
    return Contents("starter", authorship, groups, [*_decoupling(), *reworded], notes, {"version": VERSION})


def _decoupling() -> Iterator[Item]:
    for diagnostic, categories in _DECOUPLING.items():
        for pair in read_json(FOLDER / f"{diagnostic}.json"):
            for world, category in zip(WORLDS, categories, strict=True):
                id = f"{pair['id']}_{category}"
                questions = read_questions(pair[world]["questions"], f"{diagnostic}/{id}")
                prompt = Prompt(pair[world]["prompt"], f"{IMAGE_FOLDERS[diagnostic]}/{id}", questions)
                yield Item(diagnostic, category, id, prompt, pair["id"])
