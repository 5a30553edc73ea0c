"""The same replies must get the same scores from inspect_ai as from `dolab eval`."""

import base64
import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import inspect_ai
import numpy as np
import PIL.Image
import pytest
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model

import dolab
from dolab.evaluators.backends.messages import Reply

REPLIES = {
    "structure": ["Yes.", "**No**", "no", "It depends."],
    "target": ["1. ball size", "The hole moved.", "water level", "ball or hole"],
    "counterfactual": [
        "ball size: large, hole: top, water level: high\nflow: left",
        "{lamps}",
        "Water flow: left -> right. Everything else stays the same.",
        "I cannot tell.",
    ],
}


def respond(task, conversation, asked):
    """A reply that hangs on every word and pixel, so that any difference in a prompt shows."""
    parts = [
        (
            role,
            [part if isinstance(part, str) else hashlib.sha256(part.tobytes()).hexdigest() for part in parts],
        )
        for role, parts in conversation
    ]
    digest = hashlib.sha256(json.dumps(parts).encode()).digest()
    asked.append(digest)
    replies = REPLIES[task.removesuffix("-paired")]
    names = re.findall(r"its label: ([^.]*)", json.dumps(parts)) or [""]
    reply = replies[digest[0] % len(replies)].replace("{lamps}", names[-1].replace("lamp", "lamp: off"))
    return reply, ("refused", "truncated", *["ok"] * 5)[digest[1] % 7]


class Ours:
    ranks_options = False

    def __init__(self, task):
        self.task, self.asked = task, []

    def identity(self):
        return {"model": "scripted"}

    def notes(self):
        return {}

    def close(self):
        pass

    def answer(self, requests):
        for tag, request in requests:
            conversation = [
                (message.role, [part if isinstance(part, str) else part.read() for part in message.parts])
                for message in request.messages
            ]
            yield tag, Reply(*respond(self.task, conversation, self.asked))


def theirs(task, asked):
    def decoded(part):
        if part.type == "text":
            return part.text
        return np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(part.image.partition(",")[2]))))

    def generate(messages, tools, tool_choice, config):
        assert config.temperature == 0
        conversation = [(message.role, [decoded(part) for part in message.content]) for message in messages]
        text, status = respond(task, conversation, asked)
        stop = {"ok": "stop", "truncated": "max_tokens", "refused": "content_filter"}[status]
        output = ModelOutput.from_content("mockllm", text, stop)
        output.usage = ModelUsage()  # Counting tokens would download a tokenizer.
        return output

    return get_model("mockllm/model", custom_outputs=generate, memoize=False)


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME", "INSPECT_LOG_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("INSPECT_DISPLAY", "none")


def values(log):
    assert log.status == "success", log.error
    return {name: metric.value for name, metric in log.results.scores[0].metrics.items()}


@pytest.mark.parametrize(
    ("scene", "task", "limit", "options"),
    [
        ("flow", "structure", 2, {}),
        ("rewired", "structure-paired", 1, {"shots": 1}),
        ("flow", "target", 24, {"protocol": "strict", "shots": 2, "selection": "balanced", "seed": 3}),
        ("flow", "counterfactual", 8, {"cot": True, "graph": False}),
        ("rewired", "counterfactual", 6, {"images": False}),
    ],
)
def test_the_same_prompts_and_scores_as_evaluate(scene, task, limit, options, data, tmp_path):
    asked, ours = [], Ours(task)
    name, arguments = f"dolab/{task.replace('-', '_')}", {"file": str(data(scene)), **options}
    (log,) = inspect_ai.eval(name, task_args=arguments, model=theirs(task, asked), limit=limit)
    settings = {"seeds" if key == "seed" else key: value for key, value in options.items()}
    run = dolab.evaluate(data(scene), model=ours, tasks=[task], limit=limit, out=tmp_path / "run", **settings)
    assert set(asked) == set(ours.asked)
    expected = {}
    for metric, estimate in run.summary["results"][0]["metrics"].items():
        expected |= zip(
            (metric, f"{metric}_low", f"{metric}_high"), (estimate["value"], *estimate["ci"]), strict=True
        )
    assert values(log) == pytest.approx(expected)
    assert 0 < expected["accuracy"] < 1


def test_a_log_is_scored_again_from_the_command_line_without_the_file(data, tmp_path):
    file = Path(shutil.copy(data("flow"), tmp_path))
    model = theirs("target", [])
    (log,) = inspect_ai.eval("dolab/target", task_args={"file": str(file)}, model=model, limit=6)
    file.unlink()
    command = [
        Path(sys.executable).with_name("inspect"),
        "score",
        log.location,
        "--scorer",
        "dolab/read_replies",
        "--action",
        "overwrite",
        "--overwrite",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr
    assert values(read_eval_log(log.location)) == values(log)


def test_bad_arguments_are_refused_before_any_request(data):
    with pytest.raises(dolab.InputError, match="Did you mean 'strict'"):
        arguments = {"file": str(data("flow")), "protocol": "strikt"}
        inspect_ai.eval("dolab/target", task_args=arguments, model="mockllm/model")


def test_a_users_task_gets_the_scores_of_evaluate(data, tmp_path):
    source, file = f"{Path(__file__).parents[2]}/examples/own_task.py:task", str(data("flow", n=20))
    arguments = {"file": file, "source": source, "protocol": "strict"}
    (log,) = inspect_ai.eval("dolab/own_task", task_args=arguments, model=theirs("target", []))
    run = dolab.evaluate(file, Ours("target"), tmp_path / "run", tasks=source, protocol="strict")
    assert 0 < values(log)["accuracy"] == run.summary["results"][0]["metrics"]["accuracy"]["value"]
