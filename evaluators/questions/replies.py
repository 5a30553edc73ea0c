"""Turning replies that were made elsewhere into an ordinary run."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

from ...core.errors import InputError, require
from ...core.files import StrPath
from ...core.options import listed
from ...core.text import parse_json, read_text
from ..backends.messages import ReplyStatus
from ..backends.schemas import fits
from ..parsing import PARSER_VERSION, strip_reasoning
from ..runs import folder as runs
from ..runs.options import checked_name
from ..tasks.loading import load_task
from ..tasks.records import Record
from ..tasks.task import Task
from ..vlm.config import FORMAT
from ..vlm.run import Run
from .answer_key import AnswerKey
from .batches import from_batch

STATUSES = get_args(ReplyStatus)
NAMED_IDS = 5  # in one message
_log = logging.getLogger(__name__)


class _Line(NamedTuple):
    id: str
    reply: str
    status: str
    reasoning: str | None
    error: str


def score_replies(
    replies: StrPath,
    questions: StrPath,
    out: StrPath,
    *,
    name: str | None = None,
    tasks: str | Task | Sequence[str | Task] = (),
) -> Run:
    """Parse and score replies to exported questions, and write them as a run. No data file is needed.

    Args:
        replies: A JSON Lines file. Each line has a question's "id" and its "reply", which is null if the
            request failed. It may have a "status": "ok", "truncated", "refused" or "failed". If the
            questions were exported with `cot`, it has the "reasoning" that came before the reply too.
            A result file of OpenAI's, Anthropic's or Gemini's batch API is read as it is.
        questions: The folder that `export` wrote with `format="questions"`.
        out: The run's folder. It may hold the run of some of these replies.
        name: The model's label in results. By default it is made from the name of `replies`.
        tasks: Your own tasks, as for `evaluate`, if they have a `score` function or their own kind of answer.

    Returns:
        The run. Questions with no reply are named in a warning: their rows are left out of the scores, and
        `summary["complete"]` is false.

    Raises:
        InputError: If a file is damaged, an id is unknown or repeated, or `out` holds other replies.
    """
    require("pyarrow", "parquet")
    from .export import Export

    path, export = Path(replies).expanduser(), Export(questions)
    lines = list(_read_lines(path, cot=export.manifest.cot))
    answered = {line.id for line in lines if line.status != "failed"}
    # A request that failed may have been sent again.
    lines = [line for line in lines if line.status != "failed" or line.id not in answered]
    code = [load_task(task) for task in listed(tasks)]
    ids = []
    for id, key in export.answer_keys():  # before anything is written, so that bad input leaves no run
        _check_code(key, code)
        ids.append(id)
    _check_ids(path, lines, ids)
    by_id = {line.id: line for line in lines}

    def records() -> Iterator[Record]:
        for id, key in export.answer_keys():
            if line := by_id.get(id):
                record = _record(key.with_code(code), line, export.manifest.scoring)
                yield from (record | {"id": id, "seed": seed} for seed in key.seeds)

    def would_be_lost(record: Mapping[str, Any]) -> bool:
        line = by_id.get(record.get("id", ""))
        return record["status"] != "failed" and (line is None or line.reply != record["reply"])

    digest = hashlib.sha256(json.dumps(sorted(line[:4] for line in lines)).encode()).hexdigest()
    model = f"replies:{path.stem}"
    # How the replies were decoded is not known.
    fixed = export.manifest.settings | {"model_identity": {"replies": digest}, "requested_decoding": {}}
    details = export.manifest.details | {"model": model, "decoding": {}, "parser": PARSER_VERSION}
    if name := checked_name("name", name):
        details["name"] = name
    with runs.writing_run(out, FORMAT, runs.Stage(fixed, is_answer=would_be_lost), details=details) as folder:
        runs.rewrite_journal(folder / runs.RECORDS_FILE, records())
        run = Run(folder)
        run.store(run.scores)
    return run


def _record(key: AnswerKey, line: _Line, scoring: str) -> Record:
    record = key.read(line.reply, line.status)
    if line.error:
        record["error"] = line.error
    if line.reasoning is not None:
        record |= {"reasoning": line.reasoning, "reasoning_status": "ok"}
    if scoring == "structured" and line.status == "ok":
        schema = key.task.kind.from_record(record, key.facts).schema()
        if not fits(strip_reasoning(line.reply), schema):
            record["schema_ignored"] = True
    return record


def _check_code(key: AnswerKey, code: Sequence[Task]) -> None:
    """Refuse a user's task that has changed, because the export holds the scores of its baselines."""
    if key.task.can_score:
        return
    task, stored = key.with_code(code).task, key.record["baseline_scores"]
    scored = {baseline: task.scores(key.record, key.facts, baseline) for baseline in stored}
    if list(task.metrics) != list(key.task.metrics) or scored != stored:
        raise InputError(
            f"The task {task.name!r} scores otherwise than when its questions were exported. "
            "Give that version of it, or export again."
        )


def _entries(path: Path) -> Iterator[tuple[str, Any]]:
    """Each value of a JSON Lines file or of one JSON list, with its place for messages."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        for number, entry in enumerate(parse_json(text, path), 1):
            yield f"{path}, item {number}", entry
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield f"{path}, line {number}", parse_json(line, path, number)


def _read_lines(path: Path, *, cot: bool) -> Iterator[_Line]:
    for place, entry in _entries(path):
        line = from_batch(entry)
        if not (
            isinstance(line, dict)
            and isinstance(line.get("id"), str)
            and "reply" in line
            and isinstance(line["reply"], str | None)
        ):
            raise InputError(
                f"{place}: {json.dumps(line):.80} is not a reply. "
                'Give each line as {"id": "...", "reply": "..."}, with null if the request failed, '
                "or as the batch API of OpenAI, Anthropic or Gemini wrote it."
            )
        status = line.get("status") or ("failed" if line["reply"] is None else "ok")
        if status not in STATUSES:
            raise InputError(
                f"{place}: the status {status!r} is not known. "
                f"Leave it out, or give one of: {', '.join(STATUSES)}."
            )
        reasoning = line.get("reasoning") if cot else None
        if cot and line["reply"] is not None and not isinstance(reasoning, str):
            raise InputError(
                f'{place} has no "reasoning", and these questions have two turns. Give the '
                'answer to a row\'s prompt as "reasoning", and the answer to its follow_up as "reply".'
            )
        yield _Line(line["id"].strip(), line["reply"] or "", status, reasoning, str(line.get("error") or ""))


def _check_ids(path: Path, lines: Sequence[_Line], ids: Sequence[str]) -> None:
    """Refuse ids that are unknown or repeated, and warn of those that are missing."""
    if not lines:
        raise InputError(f'{path} is empty. Give it a line such as {{"id": "{ids[0]}", "reply": "..."}}.')
    given, known = Counter(line.id for line in lines), set(ids)
    faults = {
        "unknown": [id for id in given if id not in known],
        "repeated": [id for id, count in given.items() if count > 1],
        "missing": [id for id in ids if id not in given],
    }
    found = " ".join(_naming(fault, named) for fault, named in faults.items() if named)
    if faults["unknown"] or faults["repeated"]:
        raise InputError(
            f"{path} does not fit these questions. {found} Give one line for each question, and the export "
            "that the replies were made from."
        )
    if found:
        _log.warning("%s does not answer every question. %s", path, found)


def _naming(fault: str, ids: Sequence[str]) -> str:
    more = f" and {len(ids) - NAMED_IDS:,} more" if len(ids) > NAMED_IDS else ""
    return (
        f"{len(ids):,} {'id is' if len(ids) == 1 else 'ids are'} {fault}: {', '.join(ids[:NAMED_IDS])}{more}."
    )
