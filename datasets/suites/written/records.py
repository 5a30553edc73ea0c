"""Reading records and questions from JSON, JSON Lines or a table, however their fields are spelled."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....core.errors import InputError, within
from ....core.tables import Columns, folded, is_workbook, parse_number, parse_table, read_table, spellings
from ....core.text import parse_json, read_text
from ..groups import (
    ASSESSMENT_POINT,
    PLAIN_RUBRIC,
    JudgeQuestion,
    dimension_named,
    weight_of,
)

QUESTION_FIELDS = {
    "dimension": ["question_type", "type"],
    "question": ["text"],
    "rubric": ["evaluation_criteria", "criteria"],
    "weight": [],
}


@dataclass(frozen=True)
class Record:
    """A row or JSON object, with its known fields under their standard names."""

    where: str
    """Its file and its place there, for messages."""
    values: Mapping[str, Any]
    ignored: tuple[str, ...] = ()
    """The names of the fields that are not known."""

    @staticmethod
    def of(data: object, fields: Columns, where: str) -> "Record":
        if not isinstance(data, Mapping):
            raise InputError(f"{where} is not an object. Give one with the fields {', '.join(fields)}.")
        known = spellings(fields)
        values: dict[str, Any] = {}
        for key, value in data.items():
            name = known.get(folded(key))
            # Data frames write an empty cell as NaN, which alone is unequal to itself.
            given = value not in (None, "") and value == value
            if name and given and values.setdefault(name, value) != value:
                raise InputError(f"{where}: more than one field means {name!r}, and they differ. Keep one.")
        return Record(where, values, tuple(key for key in data if folded(key) not in known))

    def text(self, name: str) -> str:
        """The field as stripped text, or "" if it is absent. A list of strings is joined."""
        value = self.values.get(name, "")
        if isinstance(value, float):
            value = repr(value)
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            return " ".join(part.strip() for part in value).strip()
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise InputError(f"{self.where}: {name} must be text, not {json.dumps(value)[:60]}.")
        text = str(value).replace("\N{NO-BREAK SPACE}", " ").strip()
        # Data frames turn whole numbers into floats.
        return text.removesuffix(".0") if re.fullmatch(r"\d+\.0", text) else text

    def required(self, name: str) -> str:
        if not (text := self.text(name)):
            raise InputError(f"{self.where} has no {name}. Fill it in.")
        return text


def read_records(path: Path, fields: Columns, required: Sequence[str]) -> list[Record]:
    """Return the rows of a table or the objects of a JSON file. JSON is recognised under any extension."""
    text = "" if is_workbook(path) else read_text(path)
    text = re.sub(r"\A(\s*)```\w*(\n.*\n)```\s*\Z", r"\1\2", text, flags=re.DOTALL)  # as pasted from a chat
    if re.match(r'\s*(\{\s*["}]|\[\s*[\]{])', text) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        entries = _json_entries(text, path, fields, required)
        return [Record.of(entry, fields, f"{path}, {place}") for place, entry in entries]
    table = parse_table(text, path, fields, required) if text else read_table(path, fields, required)
    return [Record(f"{path}, row {row.number}", row.cells, table.ignored) for row in table.rows]


def _json_entries(text: str, path: Path, fields: Columns, required: Sequence[str]) -> list[tuple[str, Any]]:
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith(("#", "//"))]
    if not lines:
        raise InputError(f"{path} is empty. It needs objects with the fields {', '.join(required)}.")
    if len(lines) > 1 and re.fullmatch(r"\{.*\},?", lines[0][1]) and lines[1][1].startswith("{"):
        return [(f"line {number}", parse_json(line.rstrip(","), path, number)) for number, line in lines]
    data = parse_json(text, path)
    if isinstance(data, dict):
        data = _unwrapped(data, path, fields, required)
    if not isinstance(data, list):
        raise InputError(
            f"{path} holds no list of records. Give objects with the fields {', '.join(required)}."
        )
    return [(f"record {number}", entry) for number, entry in enumerate(data, 1)]


def _unwrapped(data: dict[str, Any], path: Path, fields: Columns, required: Sequence[str]) -> list[Any]:
    """The records in a top-level object: itself, its one list of objects, or its values by id."""
    known = spellings(fields)
    if any(known.get(folded(key)) in required for key in data):
        return [data]
    lists = {key: value for key, value in data.items() if isinstance(value, list)}
    lists = {key: value for key, value in lists.items() if any(isinstance(part, dict) for part in value)}
    if len(lists) > 1:
        raise InputError(f"{path} holds several lists of records ({', '.join(lists)}). Join them into one.")
    if lists:
        return next(iter(lists.values()))
    if all(isinstance(value, dict) for value in data.values()):
        return [{"id": key} | value for key, value in data.items()]
    return [data]


def read_question(record: Record) -> JudgeQuestion:
    """A question as a source wrote it. Its dimension is Assessment Point unless it names another."""
    name = record.text("dimension") or ASSESSMENT_POINT
    dimension = dimension_named(name) or name
    written = record.text("weight")
    with within(record.where):
        if not (weight := weight_of(dimension, written)):
            raise InputError("a question of weight 0 decides nothing. Leave it out, or raise its weight.")
    return JudgeQuestion(dimension, record.required("question"), _read_rubric(record), weight)


def read_questions(listed: object, where: str) -> tuple[JudgeQuestion, ...]:
    """A list of questions, each an object or just its text."""
    entries = listed if isinstance(listed, list) else [listed] if listed else []
    objects = ({"question": entry} if isinstance(entry, str) else entry for entry in entries)
    return tuple(
        read_question(Record.of(each, QUESTION_FIELDS, f"{where}, question {number}"))
        for number, each in enumerate(objects, 1)
    )


def _read_rubric(record: Record) -> str:
    by_score = record.values.get("rubric")
    if not isinstance(by_score, Mapping):
        return record.text("rubric") or PLAIN_RUBRIC
    lines = []
    for written, meaning in by_score.items():
        score = parse_number(written)
        if score is None or not 0 <= score <= 1 or not isinstance(meaning, str):
            raise InputError(
                f"{record.where}: the rubric's entry {written!r} must be a score from 0 to 1 and its words."
            )
        lines.append((score, meaning.strip()))
    return (
        "\n".join(f"{score:g}: {meaning}" for score, meaning in sorted(lines, reverse=True)) or PLAIN_RUBRIC
    )
