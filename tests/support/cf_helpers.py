"""Small suites, generators and judges for the CF tests."""

import hashlib
import json
import re
from dataclasses import replace

import numpy as np

from dolab.datasets.suites.groups import LEVELS, WEIGHTS, Group, Item, JudgeQuestion, Prompt
from dolab.datasets.suites.suite import Contents, write_suite
from dolab.evaluators.backends.messages import Reply, Usage, as_chat

QUESTIONS = tuple(
    JudgeQuestion(
        dimension, f"How is its {dimension.split()[1].lower()}?", "1: good. 0.5: fair. 0: bad.", weight
    )
    for dimension, weight in WEIGHTS.items()
)


def group(discipline, id, folder=None, unasked=(), law=""):
    """Its prompts read "<discipline> <id> <level>". The levels in `unasked` have no questions."""
    prompts = {
        level: Prompt(
            f"{discipline} {id} {level}",
            f"{folder or discipline}/{id}_{level.lower()}",
            () if level in unasked else QUESTIONS,
        )
        for level in LEVELS
    }
    return Group(discipline, str(id), "", prompts, law=law)


def item(diagnostic, category, id, belongs):
    prompt = Prompt(f"{diagnostic} {id} {category}", f"{diagnostic}/{id}", QUESTIONS[1:2])
    return Item(diagnostic, category, str(id), prompt, belongs)


def small_suite(folder, groups=None, items=()):
    groups = groups or [group("Optics", 1, "physics/Optics"), group("Biology", 1), group("Biology", 2)]
    return write_suite(Contents("test", "model-written", groups, items), folder / "suite.h5").path


def shade(score, mark=""):
    """An image that `by_shade` gives this score. Different marks make different images."""
    pixels = np.full((8, 8, 3), 50 + round(200 * score), np.uint8)
    pixels[-1].flat = list(hashlib.sha256(mark.encode()).digest()[:24])
    return pixels


def shown(messages):
    """The text and the image that a judge was sent."""
    parts = [part for message in messages for part in message["content"]]
    (image,) = (part["image"] for part in parts if part["type"] == "image")
    return "\n".join(part["text"] for part in parts if part["type"] == "text"), np.asarray(image)


def asked(text):
    return re.findall(r"^Question \d+: (.*)$", text, re.M)


def reply(scores):
    entries = [{"question": n, "reason": f"Reason {n}.", "score": s} for n, s in enumerate(scores, 1)]
    return json.dumps({"scores": entries})


def by_shade(messages):
    text, pixels = shown(messages)
    return reply([(int(pixels[0, 0, 0]) - 50) / 200] * len(asked(text)))


class Metered:
    """A back end around a judge or a rewriter. Each reply takes 100 tokens in and 10 out."""

    ranks_options = False

    def __init__(self, function, served_by=""):
        self.function, self.served_by, self.requests = function, served_by, []

    def identity(self):
        return {"model": "metered", "version": "1"}

    def notes(self):
        return {}

    def answer(self, requests):
        for tag, request in requests:
            self.requests.append(request)
            given = self.function(as_chat(request.messages))
            answer = given if isinstance(given, Reply) else Reply(given)
            yield tag, replace(answer, usage=Usage(100, 10), served_by=self.served_by)

    def close(self):
        pass


def by_level(prompt):
    return shade({"L1": 1, "L2": 0.5, "L3": 0.25}.get(prompt.split()[-1], 1), prompt)


def values(summary):
    return {name: found["value"] for name, found in summary["metrics"].items()}


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
