"""The lmms-eval task of an export, and the functions that it calls.

Exported task files name this module and its functions, so those names cannot change.
"""

import json
import logging
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any, NoReturn

from ...core.errors import InputError
from ..tasks.loading import BUILT_IN
from ..tasks.metrics import Metric, combined
from ..vlm.questions import QuestionSet
from ..vlm.rows import over_seeds
from .answer_key import AnswerKey

TASK_FILE = "lmms_eval.yaml"
MOST_TOKENS = 16_384  # lmms-eval needs a limit, and some of OpenAI's models refuse a higher one
_TASK = """\
task: {name}
dataset_path: parquet
dataset_kwargs:
  data_files:
    test: {data}
test_split: test
output_type: generate_until
doc_to_messages: !function {module}.messages
doc_to_visual: !function {module}.refuse_plain_model
doc_to_text: id
doc_to_target: answer
process_results: !function {module}.process_results
generation_kwargs:
  max_new_tokens: {tokens}
  temperature: 0
  do_sample: false
  until: []
metric_list:
"""
_METRIC = """\
- metric: {name}
  aggregation: !function {module}.aggregate
  higher_is_better: {higher}
"""
_log = logging.getLogger(__name__)


def write_task_file(questions: QuestionSet, folder: Path, data: str) -> None:
    """Write one task, dolab_SCENE, with a metric for each of a run's. `data` names the questions' file."""
    tasks = questions.tasks
    if coded := [name for name, task in tasks.items() if task.own_scores and name not in BUILT_IN]:
        _log.warning("There is no %s, because the task %r needs code of its own.", TASK_FILE, coded[0])
        return
    if questions.options.cot:
        _log.warning("There is no %s, because `cot=True` asks each question in two turns.", TASK_FILE)
        return
    name = "dolab_" + re.sub(r"\W", "_", questions.facts.scene, flags=re.ASCII)
    text = _TASK.format(name=name, data=data, module=__name__, tokens=MOST_TOKENS)
    for cell in questions.cells():
        for metric in tasks[cell.task].metrics:
            name = json.dumps(_metric_name(cell.task, cell.shots, metric), ensure_ascii=False)
            text += _METRIC.format(name=name, module=__name__, higher=json.dumps(not metric.lower_is_better))
    (folder / TASK_FILE).write_text(text, encoding="utf-8")


def _metric_name(task: str, shots: int, metric: Metric) -> str:
    return f"{task}_{shots}shot_{metric.name}"


def messages(row: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The row's chat, with its pictures in their places."""
    images = iter(row["images"])

    def filled(part: Mapping[str, Any]) -> Mapping[str, Any]:
        return {"type": "image", "url": next(images)} if part["type"] == "image" else part

    return [message | {"content": list(map(filled, message["content"]))} for message in row["prompt"]]


def refuse_plain_model(row: Mapping[str, Any]) -> NoReturn:
    """lmms-eval calls this for a model that takes one text and some pictures, and so not our prompt."""
    raise InputError("dolab's prompts are chats with pictures amid the text. Use a chat model of lmms-eval.")


def process_results(row: Mapping[str, Any], replies: Sequence[str]) -> dict[str, Any]:
    """For each metric of the row's task, what `aggregate` needs of this reply."""
    key = AnswerKey.of(row)
    record: Mapping[str, Any] = key.read(replies[0])
    kept = {name: record[name] for name in ("index", "question", "answer", "scores")}
    kept |= {"questions": record.get("questions", 1), "seeds": key.seeds}
    return {
        _metric_name(row["task"], row["shots"], metric): kept | {"metric": asdict(metric)}
        for metric in key.task.metrics
    }


def aggregate(results: Sequence[Any]) -> float:
    """A metric's mean over the rows that have all their questions, as in a run. NaN if none defines it."""
    metric = Metric(**results[0]["metric"])
    rows: dict[int, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        for seed in result["seeds"]:
            rows[result["index"]][seed].append(result)
    scores = [
        over_seeds([combined([metric], own, [each["scores"] for each in own]) for own in by_seed.values()])
        for by_seed in rows.values()
        if all(len(own) == own[0]["questions"] for own in by_seed.values())
    ]
    values = [each[metric.name] for each in scores if each]
    return fmean(values) if values else math.nan
