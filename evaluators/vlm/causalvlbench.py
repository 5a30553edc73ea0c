"""Scoring CausalVLBench's own results files with our parser and metrics."""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import InputError
from ...core.text import parse_json, read_text
from ...datasets.exports.causalvlbench import state_keys
from ...scm import VariableSpec
from ...simulators.words import Words
from ..tasks import counterfactual, structure, target
from ..tasks.records import FileFacts, Record
from ..tasks.task import Task
from .config import FORMAT, RunConfig
from .rows import Cell
from .run import Run
from .summary import Summarizer


class _Theirs(NamedTuple):
    """One of their variables."""

    name: str
    labels: tuple[str, ...]
    effects: tuple[str, ...] = ()
    target: bool = True


_SIDES, _SWITCH = ("left", "center", "right"), ("off", "on")
_SHADOW, _LIGHTS = ("shadow length", "shadow position"), ("green light", "blue light", "red light")
_TOUCHES = (*(f"touching {light}" for light in _LIGHTS), "not touching any light")
_SCENES = {
    "pendulum": (
        _Theirs("pendulum angle", _SIDES, _SHADOW),
        _Theirs("light position", _SIDES, _SHADOW),
        _Theirs("shadow length", ("short", "medium", "long")),
        _Theirs("shadow position", _SIDES),
    ),
    "flow": (
        _Theirs("ball size", ("small", "medium", "large"), ("water level",)),
        _Theirs("hole position", ("bottom", "middle", "top"), ("water flow",)),
        _Theirs("water level", ("low", "medium", "high"), ("water flow",)),
        _Theirs("water flow", ("left", "middle", "right"), target=False),
    ),
    "circuit": (
        _Theirs("robot arm", _TOUCHES, _LIGHTS),
        _Theirs("green light", _SWITCH, ("red light",)),
        _Theirs("blue light", _SWITCH, ("red light",)),
        _Theirs("red light", _SWITCH),
    ),
}
_ALIASES = {
    "pendulum angle": ["angle", "pendulum"],
    "light position": ["light", "light source"],
    "ball size": ["ball"],
    "hole position": ["hole"],
    "robot arm": ["robot arm position", "arm"],
}
_FILE_NAME = re.compile(r"(?P<model>.+)_(?P<shots>[0-9]+)-shot.*")


class ResultsFile(Run):
    """A results file, as the run that would have given its replies."""

    def __init__(self, path: Path) -> None:
        self.folder, (self.config, records) = path, _read(path)
        self.scores = Summarizer(self.config, records).summary(self.config)

    def why_incomplete(self) -> str:
        rows = sum(result.left_out for result in self.scores.results)
        return f"The scores leave out {rows} row(s), for which the file lacks a reply."


def _read(path: Path) -> tuple[RunConfig, list[Record]]:
    """Its records tell the task and scene, and its name the model and the shots."""
    text = read_text(path)
    entries = parse_json(text, path)
    if not (isinstance(entries, list) and entries and all(isinstance(entry, dict) for entry in entries)):
        raise InputError(
            f"{path} is not a list of records. Give a run's folder or a CausalVLBench results file."
        )
    if not any("prediction" in entry for entry in entries):
        raise InputError(f'{path} has no "prediction" in its records. Give a file from the results folder.')
    facts = _facts(path, entries[0], hashlib.sha256(text.encode()).hexdigest())
    named = _FILE_NAME.fullmatch(path.stem)
    task = _task(facts, entries[0])
    cell = Cell(facts.fingerprint, task.name, "paper", int(named["shots"]) if named else 0)
    records = list(_records(path, facts, task, cell, entries))
    if not all(record["baselines"] for record in records):
        for record in records:
            record["baselines"] = {}
    stored: dict[str, Any] = {
        "model": named["model"] if named else path.stem,
        "tasks": [task.name],
        "files": [replace(facts, rows=records[-1]["index"] + 1)],
        "cells": [cell._asdict() | {"seeded": False}],
        **{unknown: {} for unknown in ("model_identity", "decoding", "templates", "versions")},
    }
    return RunConfig.model_validate(FORMAT.upgrade(stored)), records


def _named(text: object, names: Sequence[str]) -> list[str]:
    """The names that occur in one of their questions or answers, in order."""
    return re.findall("|".join(names), str(text).lower().replace("_", " "))


def _facts(path: Path, entry: Mapping[str, Any], fingerprint: str) -> FileFacts:
    for scene, theirs in _SCENES.items():
        if _named([entry.get("question"), entry.get("answer")], [each.name for each in theirs]):
            variables = (VariableSpec(v.name, v.labels, kind="categorical", target=v.target) for v in theirs)
            edges = tuple((each.name, effect) for each in theirs for effect in each.effects)
            aliases = {each.name: _ALIASES.get(each.name, []) for each in theirs}
            words = Words("", {each.name: "" for each in theirs}, aliases=aliases)
            return FileFacts(fingerprint, str(path), scene, 0, tuple(variables), edges, words)
    raise InputError(
        f"{path}, record 1: its question and answer name variables of none of CausalVLBench's scenes "
        f"({', '.join(_SCENES)}). Correct or remove it."
    )


def _task(facts: FileFacts, entry: Mapping[str, Any]) -> Task:
    if str(entry.get("answer")).strip(" .\n").lower() in ("yes", "no"):
        paired = isinstance(entry.get("image"), list) and len(entry["image"]) > 1
        return structure.paired if paired else structure.task
    return counterfactual.task if len(_named(entry.get("answer"), facts.names)) > 1 else target.task


def _records(
    path: Path, facts: FileFacts, task: Task, cell: Cell, entries: list[dict[str, Any]]
) -> Iterator[Record]:
    index, row_id = -1, None
    asked: list[Any] = []
    for number, entry in enumerate(entries, 1):
        try:
            record = _record(facts, task, cell, entry)
        except ValueError as error:
            raise InputError(f"{path}, record {number}: {error}. Correct or remove it.") from None
        # A structure row is the consecutive records of one id. Other tasks repeat the question None.
        if index < 0 or entry.get("id") != row_id or record["question"] in asked:
            index, row_id, asked = index + 1, entry.get("id"), []
        asked.append(record["question"])
        # Added after the reading: their prompts' order is not stored, so a bare number picks no option.
        record["options"] = [variable.name for variable in facts.variables if variable.target]
        record["index"] = index
        yield record


def _record(facts: FileFacts, task: Task, cell: Cell, entry: Mapping[str, Any]) -> Record:
    # Any labels stand in for the answer until it is read: they say which variables it is about.
    record = cell.blank_record(facts, seed=0, index=0, answer=dict.fromkeys(facts.names, ""), target="")
    if task.asks_graph:
        edge = _named(entry.get("question"), facts.names)[-2:]
        if len(set(edge)) < 2:
            raise ValueError(f"its question does not name two variables of the {facts.scene} scene")
        record["question"], record["baselines"] = edge, {"always-no": "no"}
        record["questions"] = math.perm(len(facts.names), 2)
    answer = task.kind.from_record(record, facts).read(str(entry.get("answer", "")), record, facts)
    if answer is None:
        raise ValueError(f"{entry.get('answer')!r} is no answer to the {cell.task} task in {facts.scene}")
    record["answer"] = answer
    if isinstance(answer, Mapping):
        _add_intervention(record, facts, entry, answer)
    else:
        record["target"] = str(answer)
    prediction = entry.get("prediction")
    if isinstance(prediction, list) and len(prediction) < 2:
        prediction = prediction[0] if prediction else None
    if prediction is None:
        record["error"] = "a record has no prediction"
        return record
    if not isinstance(prediction, str):
        raise ValueError("its prediction is neither a string nor a list of one")
    record["reply"], record["status"] = prediction, "ok"
    return task.read(record, facts)


def _add_intervention(
    record: Record, facts: FileFacts, entry: Mapping[str, Any], answer: Mapping[str, str]
) -> None:
    """Add a counterfactual's target, and what copying the factual state would answer."""
    theirs, given = _SCENES[facts.scene], str(entry.get("intervention")).strip().lower()
    keys = {each.name: state_keys(facts.scene, each.name)[0] for each in theirs}
    targets = _named(given, facts.names) or [name for name, key in keys.items() if key == f"{given}_orig"]
    if len(targets) != 1:
        raise ValueError(f"its intervention, {entry.get('intervention')!r}, is no variable of {facts.scene}")
    record["target"] = targets[0]
    factual = {name: str(entry.get(key)) for name, key in keys.items()}
    if all(factual[each.name] in each.labels for each in theirs):
        record["factual"] = factual
        record["baselines"] = {"copy": factual | {targets[0]: answer[targets[0]]}}
