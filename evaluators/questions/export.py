"""The folder of exported questions: writing it as a dataset of chats, and reading its answer keys back."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import AliasPath, BaseModel, Field, ValidationError

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.png import png_bytes
from ...datasets.exports.folder import FORMAT_VERSION, MANIFEST, new_folder, write_manifest
from ...datasets.exports.parquet import GROUP_BYTES, GROUP_ROWS, IMAGE
from ...datasets.store.pairs import PairsFile
from ..backends.messages import Message, Picture
from ..runs.options import Progress
from ..vlm.checks import checked_questions
from ..vlm.description import describe_questions
from ..vlm.job import Job
from ..vlm.options import QuestionOptions
from ..vlm.questions import Coverage, QuestionSet
from .answer_key import COLUMN, FIELD, AnswerKey
from .lmms_eval import write_task_file
from .options import ExportOptions
from .weights import Weights, thinned, weigh

_log = logging.getLogger(__name__)
LAYOUT = "questions"
QUESTIONS_FILE = "questions.parquet"
HUB_SPLITS = {"query": "test", "support": "train"}

_PART = pa.struct([("type", pa.string()), ("text", pa.string())])
_CHAT = pa.list_(pa.struct([("role", pa.string()), ("content", pa.list_(_PART))]))
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "prompt": _CHAT,
        "images": pa.list_(IMAGE),
        "answer": pa.string(),
        "completion": _CHAT,
        "follow_up": _CHAT,
        "schema": pa.string(),
        "task": pa.string(),
        "shots": pa.int64(),
        "index": pa.int64(),
        "data_source": pa.string(),
        COLUMN: pa.struct([("style", pa.string()), (FIELD, pa.string())]),
    },
    metadata={"huggingface": json.dumps({"info": {"features": {"images": [{"_type": "Image"}]}}})},
)
# `datasets` keys its cache on the folder's name and the card's config, so that must change with the rows.
_CARD = """\
---
task_categories: [visual-question-answering]
tags: [causal-reasoning, counterfactual, synthetic, dolab]
configs:
- config_name: default
  description: SHA-256 {digest}
  data_files:
  - split: {split}
    path: {file}
---

# Causal questions

Made by dolab. Each row is one question: a chat in `prompt`, its pictures in `images`, and the right reply in
`answer`. `dolab.reward(reply, row)` scores one reply, and `dolab score` a file of them. dolab.json says which
data and settings the questions came from.
"""


def export_questions(pairs: PairsFile, options: ExportOptions) -> None:
    """Write the questions of one split of a data file."""
    with (
        checked_questions([pairs], options.part(QuestionOptions), options.split) as (questions,),
        new_folder(options.out) as folder,
    ):
        weights = {name: weigh(questions, task) for name, task in questions.tasks.items()}
        if options.split == "support":
            weights = _thin(questions, weights)
        _write_rows(_rows(questions, weights, options.progress), folder / QUESTIONS_FILE)
        _write_card(folder, options.split)
        write_task_file(questions, folder, QUESTIONS_FILE)
        described = describe_questions([questions])
        run = {"settings": described.identity | {"split": options.split}, "details": described.details}
        write_manifest(pairs, folder, LAYOUT, run=run)


def _thin(questions: QuestionSet, weights: Mapping[str, Weights]) -> dict[str, Weights]:
    """Leave the questions that `thinned` drops out of the set, and give the weights of the others."""
    kept = {name: thinned(own, questions.facts.fingerprint, name) for name, own in weights.items()}
    before = sum(coverage.questions for coverage in questions.queries.values())
    for name, own in kept.items():
        questions.queries[name] = Coverage(np.array(list(own), int), sum(map(len, own.values())))
    after = sum(coverage.questions for coverage in questions.queries.values())
    if not after:
        raise InputError(
            f"A shortcut answers each support row of {questions.pairs.path}. Generate more rows."
        )
    if after < before:
        _log.warning(
            f"Left out {before - after:,} of {before:,} questions, so that a constant or copied answer is "
            "right no more often than a guess."
        )
    return kept


def _rows(
    questions: QuestionSet, weights: Mapping[str, Weights], progress: Progress | None
) -> Iterator[dict[str, Any]]:
    """All of a row's questions come together, so that its pictures are encoded and stored once."""
    encode = lru_cache(maxsize=64)(lambda read: png_bytes(read()))
    done, total = 0, questions.count_records()
    for position, cell in product(questions.positions.tolist(), questions.cells()):
        kept = weights[cell.task].get(position, {})
        for item, seeds in questions.items_with_seeds(position, cell) if kept else ():
            if (subject := item.question.subject) not in kept:
                continue
            job = Job.of(questions, item, seeds)
            if subject:
                job.record["questions"] = len(kept)
            yield _row(job, lambda picture: encode(picture.read), kept[subject])
            done += len(seeds)
            if progress:
                progress(done, total)


def _row(job: Job, png: Callable[[Picture], bytes], weight: float) -> dict[str, Any]:
    questions, item, record = job.questions, job.item, job.record
    first = last = questions.request(item)
    answer, follow_up = questions.write(item, item.answer), None
    if questions.options.cot:
        last = questions.request(item, reasoning="")
        follow_up, record["follow_up"] = _chat(last.messages[-1:]), item.wording.conclude
    prompt = _chat(first.messages)
    # The digest keeps replies from being scored against other data or other prompts.
    asked = [record["question"], record.get("demonstrations"), prompt, follow_up]
    naming = json.dumps([record["file"], item.seed, *asked])
    digest = hashlib.sha256(naming.encode()).hexdigest()[:12]
    key = AnswerKey(item.task, questions.facts, record, job.seeds, weight)
    return {
        "id": f"{item.task.name}-{record['index']}-{digest}",
        "prompt": prompt,
        "images": [{"bytes": png(picture), "path": None} for picture in first.pictures],
        "answer": answer,
        "completion": None if follow_up else _chat([Message("assistant", (answer,))]),
        "follow_up": follow_up,
        "schema": json.dumps(last.schema) if last.schema else None,
        "task": item.task.name,
        "shots": record["shots"],
        "index": record["index"],
        "data_source": f"dolab/{record['scene']}/{item.task.name}",
        COLUMN: {"style": "rule", FIELD: key.to_text()},
    }


def _chat(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """The messages with a placeholder for each picture. TRL fills them from `images`, in order."""

    def content(part: str | Picture) -> dict[str, str]:
        return {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}

    return [{"role": message.role, "content": list(map(content, message.parts))} for message in messages]


def _write_card(folder: Path, split: str) -> None:
    with (folder / QUESTIONS_FILE).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    card = _CARD.format(split=HUB_SPLITS[split], file=QUESTIONS_FILE, digest=digest)
    (folder / "README.md").write_text(card, encoding="utf-8")


def _write_rows(rows: Iterable[dict[str, Any]], path: Path) -> None:
    options = {
        "compression": "zstd",
        "dictionary_pagesize_limit": 2 * GROUP_BYTES,  # a whole group, so each picture is stored once
        "write_statistics": False,  # those of every group would stay in memory until the end
    }
    with (
        path.open("wb") as file,
        closing(pq.ParquetWriter(file, _SCHEMA, **options)) as writer,
        ThreadPoolExecutor(1) as thread,  # writes each group while the next is made
    ):
        written = thread.submit(lambda: None)
        for group in _groups(rows):
            written.result()
            written = thread.submit(writer.write_table, pa.Table.from_pylist(group, _SCHEMA))
        written.result()


def _groups(rows: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += sum(len(image["bytes"]) for image in row["images"])
        if len(group) >= GROUP_ROWS or size >= GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


class Manifest(BaseModel):
    """What scoring needs of dolab.json. A run of the questions has `settings` and `details` in run.json."""

    format_version: int
    settings: dict[str, Any] = Field(validation_alias=AliasPath("run", "settings"))
    details: dict[str, Any] = Field(validation_alias=AliasPath("run", "details"))
    cot: bool = Field(validation_alias=AliasPath("run", "settings", "cot"))
    scoring: str = Field(validation_alias=AliasPath("run", "settings", "scoring"))


class Export:
    """The manifest and the answer keys of an export."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).expanduser()
        try:
            self.manifest = Manifest.model_validate_json((self.folder / MANIFEST).read_bytes())
        except (OSError, ValidationError):
            raise InputError(
                f"{self.folder} has no {MANIFEST} that describes questions. "
                f"Give the folder of an export in the format {LAYOUT}."
            ) from None
        if self.manifest.format_version > FORMAT_VERSION:
            raise InputError(f"{self.folder} was exported by a newer dolab. Upgrade dolab.")

    def answer_keys(self) -> Iterator[tuple[str, AnswerKey]]:
        """Stream each question's id and answer key. The pictures are not read."""
        path = self.folder / QUESTIONS_FILE
        try:
            with path.open("rb") as file:
                for batch in pq.ParquetFile(file).iter_batches(GROUP_ROWS, columns=["id", COLUMN]):
                    yield from ((row["id"], AnswerKey.of(row)) for row in batch.to_pylist())
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{path} cannot be read ({error}). Export the questions again.") from error
