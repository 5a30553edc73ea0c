"""A pairs file written by hand, with a hidden confounder, whose scores can be worked out on paper.

dial -> fan -> flag, and a hidden draught -> flag. Targets go round dial, fan, flag within each split.
Each image's first pixel holds its row, and 0 before or 1 after.
"""

import json
import random

import h5py
import numpy as np
from sealing import seal

from dolab.datasets.store.layout import PAIRS, Layout, rank_in_split, split_of
from dolab.evaluators.vlm.job import RESTATE
from dolab.scm import VariableSpec
from dolab.simulators.words import Words

VARIABLES = [
    VariableSpec("draught", ["calm", "gusty"], kind="categorical", hidden=True),
    VariableSpec("dial", ["low", "high"], range=(0, 10), boundaries=[5], unit="notches"),
    VariableSpec("fan", ["stopped", "spinning"], kind="categorical"),
    VariableSpec("flag", ["limp", "flying"], kind="categorical"),
]
WORDS = Words(
    "A desk with a dial, a fan and a flag.",
    {"dial": "its pointer", "fan": "its blades", "flag": "its cloth"},
    laws="The fan spins above notch 5, and blows the flag.",
)


def _state(draught, dial, fan=None, flag=None):
    fan = int(dial > 5) if fan is None else fan
    return [draught, dial, fan, max(fan, draught) if flag is None else flag]


def write_toy(path, n=30, seed=0):
    layout, rng = Layout(PAIRS, len(VARIABLES), 0, 4), random.Random(seed)
    stored = layout.columns | layout.image_columns
    columns = {name: np.zeros((n, *column.shape), column.dtype) for name, column in stored.items()}
    for row in range(n):
        draught, dial, target = (
            int(rng.random() < 0.2),
            rng.choice([1.2, 3.4, 6.7, 8.9]),
            rank_in_split(row) % 3,
        )
        before = _state(draught, dial)
        change = [{"dial": round(10 - dial, 1)}, {"fan": 1 - before[2]}, {"flag": 1 - before[3]}][target]
        after = _state(draught, **{"dial": dial} | change)
        columns["index"][row], columns["split"][row], columns["target"][row] = row, split_of(row), target + 1
        for place, (side, values) in enumerate([("before", before), ("after", after)]):
            columns[f"{side}/values"][row] = values
            columns[f"{side}/labels"][row] = list(map(VariableSpec.label_index, VARIABLES, values))
            columns[f"{side}/image"][row, 0, 0] = (row % 256, place, 0)
    with h5py.File(path, "w") as file:
        file.update(columns)
        file["graph"] = np.array([[0, 0, 0, 1], [0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]], "u1")
        file.attrs.update(
            format=PAIRS,
            format_version=1,
            scene="desk",
            scene_version=1,
            seed=seed,
            fingerprint="",
            state_fingerprint="",
            config="{}",
            noise_names="[]",
            variables=json.dumps([variable.to_json() for variable in VARIABLES]),
            words=json.dumps(WORDS.to_json()),
        )
    return seal(path)


def text_of(messages):
    """All the text that a python: model was sent."""
    return "".join(part.get("text") or "" for message in messages for part in message["content"])


def is_second_turn(messages):
    return text_of(messages[-1:]).startswith(RESTATE)


def images_of(message):
    """The (row, side) of each image in a message."""
    return [part["image"].getpixel((0, 0))[:2] for part in message["content"] if part["type"] == "image"]


def records_of(folder):
    return [json.loads(line) for line in (folder / "records.jsonl").read_text().splitlines()]


def result_of(summary, task, shots=0):
    (found,) = (each for each in summary["results"] if (each["task"], each["shots"]) == (task, shots))
    return found


def values_of(metrics):
    return {name: metric["value"] for name, metric in metrics.items()}


def recording(reply="No"):
    """A model that always gives this reply, and the conversations that it was sent, but for second turns."""
    seen = []

    def model(messages):
        if not is_second_turn(messages):
            seen.append(messages)
        return reply

    return model, seen
