"""Answering exported questions as another tool would, and a model that `evaluate` can be given too."""

import importlib
import io
import json
import zlib

import PIL.Image
import pyarrow.parquet as pq
import yaml
from vlm_toy import is_second_turn

import dolab


def rows_of(export):
    return pq.read_table(export / "questions.parquet").to_pylist()


def messages_of(row):
    """The row's prompt, with its pictures in their places."""
    images = [PIL.Image.open(io.BytesIO(image["bytes"])) for image in row["images"]]
    messages = [
        message
        | {
            "content": [
                part | {"image": part["type"] == "image" and images.pop(0)} for part in message["content"]
            ]
        }
        for message in row["prompt"]
    ]
    assert not images
    return messages


def content_of(messages):
    """Every role, character and pixel of a conversation."""
    return tuple(
        (message["role"], part["text"] if part["type"] == "text" else part["image"].tobytes())
        for message in messages
        for part in message["content"]
    )


class Erratic:
    """Answers a question by a hash of all that it is sent: rightly, wrongly or unreadably."""

    def __init__(self, rows):
        self.seen = []
        self._answers = {}
        for row in rows:
            self._answers.setdefault(self._last_text(row["follow_up"] or row["prompt"]), []).append(
                row["answer"]
            )
        self._all = sorted({row["answer"] for row in rows})

    @staticmethod
    def _last_text(messages):
        return messages[-1]["content"][-1]["text"]

    def __call__(self, messages):
        if is_second_turn(messages):  # which replies made elsewhere do not get
            return "Hard to say."
        self.seen.append(content_of(messages))
        likely = self._answers.get(self._last_text(messages), self._all)
        draw = zlib.crc32(repr(self.seen[-1]).encode())
        replies = [*likely, *likely, self._all[draw // 64 % len(self._all)], "Hard to say."]
        return replies[draw % len(replies)]


def answer(row, model):
    """The row's line in a file of replies."""
    messages = messages_of(row)
    if not row["follow_up"]:
        return {"id": row["id"], "reply": model(messages)}
    reasoning = model(messages)
    said = {"role": "assistant", "content": [{"type": "text", "text": reasoning}]}
    return {"id": row["id"], "reasoning": reasoning, "reply": model([*messages, said, *row["follow_up"]])}


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


class TaskFile(yaml.SafeLoader):
    """Loads a task of lmms-eval with the functions that it names."""

    def function(self, node):
        module, _, name = node.value.rpartition(".")
        return getattr(importlib.import_module(module), name)


TaskFile.add_constructor("!function", TaskFile.function)


def _pose_count(row):
    before, after = row.pair.before.labels, row.pair.after.labels
    changed = sum(before[each.name] != after[each.name] for each in row.pair.variables)
    yield row.question(dolab.OneOf(["1", "2", "3", "4"])), str(changed)


def _score_count(given, record, facts):
    return {"miss": 3 if given is None else abs(int(given) - int(record["answer"]))}


# A user's task that scores with its own code, and whose best score is the lowest.
count = dolab.Task(
    name="count",
    kind=dolab.OneOf,
    pose=_pose_count,
    score=_score_count,
    goal="Compare two pictures.",
    template="How many variables have another label: {{ options | join(', ') }}?",
    shows_after=True,
    metrics=[dolab.Metric("miss", greatest=3, lower_is_better=True)],
)
