import json
from pathlib import Path

import pytest
from places import SHARED_DATA

from dolab.evaluators.parsing import Vocabulary, parse_labels, parse_target, parse_yes_no
from dolab.simulators.loading import load_scene

CASES = json.loads(Path(__file__).with_name("smolvlm_replies.json").read_text())["replies"]


def test_a_small_models_replies():
    for case in CASES:
        scene, reply = load_scene(case["scene"], {}), case["reply"]
        vocabulary = Vocabulary.of(scene.scm, scene.words())
        readings = {
            "structure": parse_yes_no(reply),
            "target": parse_target(reply, vocabulary, list(vocabulary.entries)),
            "counterfactual": parse_labels(reply, vocabulary),
        }
        assert readings[case["task"]] == case["reading"], reply


@pytest.mark.skipif(not (SHARED_DATA / "replies").exists(), reason="needs replies of large models")
@pytest.mark.parametrize("model", ["gpt-4o", "gemini-1.5-pro"])
def test_large_models_that_reason_aloud_and_end_in_a_letter(model):
    scene = load_scene("mirrors", {})
    vocabulary = Vocabulary.of([each for each in scene.scm if each.name == "exit gate"], scene.words())
    cases = list(map(json.loads, (SHARED_DATA / "replies" / f"{model}.jsonl").read_text().splitlines()))
    assert len(cases) == 200
    for case in cases:
        assert parse_labels(case["reply"], vocabulary) == {"exit gate": case["letter"]}, case["reply"]
