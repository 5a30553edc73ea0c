"""The VLM runs' rows as cards for the sample browser, and every record as a line of a table."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ....datasets.store.pairs import Pair
from ...report.blocks import spaced
from ...report.browser import Browser, SampleStore, fill
from ...report.runs import ReportedRuns
from ...runs.folder import Json
from ...tasks.experiments.answers import Findings
from ...tasks.records import STATUSES, Answer, Record
from ..rows import Row
from .data_files import DataFiles
from .episodes import captioned_pictures, read_picture
from .results import MARKED, Result

FACETS = ("model", "protocol", "scene", "task", "shots", "outcome")
_TURNS = {
    "reasoning": "reasoning",
    "follow_up": "then asked",
    "server_reasoning": "reasoning, as the server sent it",
}


class VlmSamples:
    def __init__(self, runs: ReportedRuns, files: DataFiles) -> None:
        sizes = [size for each in runs.vlm for size in each.run.sizes.values()]
        self._files, self._store = files, SampleStore(sizes)

    def add(self, result: Result, row: Row) -> None:
        # Seeds that change no request share one reply.
        for records in row.by_seed if result.source.run.cells[row.cell] else row.by_seed[:1]:
            statuses = {record["status"] for record in records}
            right = all(record["parsed"] == record["answer"] for record in records)
            outcome = ["failed" if "failed" in statuses else "right" if right else "wrong"]
            outcome += [status for status in STATUSES[1:-1] if status in statuses]
            outcome += [spaced(key) for key in MARKED if any(record.get(key) for record in records)]
            self._store.add((result, *outcome), partial(self._card, result, row.index, records, outcome))

    def _card(self, result: Result, index: int, records: Sequence[Record], outcome: list[str]) -> Json:
        first, cell, task = records[0], result.cell, result.task
        about = [result.model, f"{cell.protocol} protocol", f"{cell.shots}-shot", f"row {index}"]
        if result.source.run.cells[cell]:
            about.append(f"seed {first['seed']}")
        if shown := first.get("demonstrations"):
            about.append(f"after demonstration rows {', '.join(map(str, shown))}")
        pair = self._files.pair(cell.file, index)
        # Records of dolab 0.1 lack the intervention, which all its tasks but the graph's stated.
        stated = "intervention" in first if "state_digest" in first else not task.asks_graph
        intervened = task.shows_after or stated
        if "turns" in first:
            images = self._turn_images(result, first)
        elif pair and self._files.has_pictures(cell.file):
            images = self._images(result, pair, intervened)
        else:
            images = iter(())
        return {
            "kind": "questions",
            "model": result.model,
            "protocol": result.protocol,
            "scene": result.scene,
            "task": task.name,
            "shots": cell.shots,
            "outcome": outcome,
            "title": f"{result.scene} · {task.name}",
            "about": " · ".join(about),
            "intervention": _intervention(first, pair) if intervened else "",
            "images": list(images),
            "questions": [_question(record, task.name) for record in records],
        }

    def _images(self, result: Result, pair: Pair, intervened: bool) -> Iterator[Json]:
        readers = {f"evidence: {each.name}": each.read_image for each in pair.evidence}
        sent = [*readers, *result.task.shows] if result.by_picture else []
        readers["before"] = pair.before.read_image
        if intervened:
            readers["after"] = pair.after.read_image
        for place, (name, reader) in enumerate(readers.items()):
            key = f"{result.file_number}.{pair.index}.{place}"
            self._store.readers[key] = reader
            yield {"key": key, "caption": name if name in sent else f"{name} (not shown to the model)"}

    def _turn_images(self, result: Result, record: Record) -> Iterator[Json]:
        for name, caption in captioned_pictures(record) if result.task.kind is Findings else ():
            if name:
                self._store.readers[name] = partial(read_picture, result.source.run.folder, name)
                yield {"key": name, "caption": caption[0]}

    def browser(self, room: float) -> Browser:
        intro = "A sample is one row's questions in one task. It is right if every answer is."
        browser = fill(self._store, room, anchor="samples", title="Samples", facets=FACETS, intro=intro)
        return replace(browser, left_out=[*browser.left_out, *self._files.notes])


def _intervention(record: Record, pair: Pair | None) -> str:
    if pair is None:
        return f"Intervention: {record.get('intervention') or record['target']}"
    if pair.intervention:
        return f"Intervention: suppose that {pair.intervention}."
    if not pair.target:
        return f"Intervened on: {', '.join(pair.targets) or 'nothing'}."
    variable = next(each for each in pair.variables if each.name == pair.target)
    before, after = (
        state.labels[pair.target]
        + f" ({state.values[pair.target]:.4g} {variable.unit})" * bool(variable.unit)
        for state in (pair.before, pair.after)
    )
    return f"Intervention: {pair.target} is set to {after}. It was {before}."


def _question(record: Record, task: str) -> Json:
    truth, read = record["answer"], record["parsed"]
    if isinstance(truth, Mapping):
        given = read if isinstance(read, Mapping) else {}
        answers = [[name, _written(given.get(name)), _written(label)] for name, label in truth.items()]
    else:
        answers = [[" → ".join(record["question"] or [task]), _written(read), _written(truth)]]
    exchanges: list[Mapping[str, Any]] = [*record.get("turns", ()), record]
    turns: list[list[str]] = []
    for each in exchanges:
        turns += [["then asked", each["prompt"]]] if turns else []
        turns += [[words, each[key]] for key, words in _TURNS.items() if each.get(key)]
        turns.append(["error", each["error"]] if each.get("error") else ["reply", each["reply"]])
        if "restatement" in each:
            turns.append(["asked again for its answer, it replied", each["restatement"]])
    return {
        "answers": answers,
        "status": record["status"],
        "prompt": exchanges[0].get("prompt", ""),
        "turns": turns,
    }


def _written(answer: Answer | None) -> str | None:
    return answer if answer is None or isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)


def every_reply(runs: ReportedRuns) -> Iterator[Sequence[object]]:
    """A header, then a line for each record of each run."""
    copied = ("task", "protocol", "shots", "seed", "index", "status")
    further = ("restatement", *MARKED, "cached")
    yield (
        "run",
        "model",
        "scene",
        *copied,
        "question",
        "parsed",
        "answer",
        "reply",
        "reasoning",
        "error",
        *further,
    )
    for each in runs.vlm:
        for record in each.run.records():
            about = (each.folder, each.name, runs.scenes[record["file"]], *map(record.get, copied))
            asked = (
                " → ".join(record["question"] or ()),
                _written(record["parsed"]),
                _written(record["answer"]),
            )
            reasoning = record.get("reasoning") or record.get("server_reasoning")
            yield (*about, *asked, record["reply"], reasoning, record.get("error"), *map(record.get, further))
