"""The pendulum with its lamp screened off."""

import math
import re

import numpy as np
import pytest

import dolab as dl
from dolab.datasets.generation.sampling import draw
from dolab.simulators.scenes.pendulum import ANGLE, LENGTH, LIGHT, POSITION

HIDDEN = {"lamp": "hidden"}


def test_it_passes_every_check():
    assert [check for check in dl.check_scene("pendulum", HIDDEN).checks if check.status != "passed"] == []


@pytest.mark.parametrize("style", ["studio", "flat"])
def test_the_lamp_changes_no_pixel_above_the_floor(style):
    scene = dl.load_scene("pendulum", HIDDEN)
    state = draw(scene, 0, 0).before.state
    seen = [scene.observe(dl.State({**state.values, LIGHT: light}, state.noise)) for light in (-20, 20)]
    first, second = (scene.render(each, style, 96) for each in seen)
    assert np.flatnonzero((first != second).any(axis=(1, 2))).min() > 70


def test_the_shadow_settles_the_answer_from_the_prompt_alone(tmp_path):
    pairs = dl.generate(
        "pendulum", 120, out=tmp_path / "a.h5", size=64, style="flat", parameters=HIDDEN, targets=[ANGLE]
    )
    run = dl.evaluate(
        pairs,
        "baseline:oracle",
        tasks="counterfactual",
        protocol="strict",
        state="text",
        out=tmp_path / "run",
    )
    records = list(run.records())
    assert len(records) > 50
    for record in records:
        prompt = record["prompt"]
        assert LIGHT not in prompt and "sun" not in prompt and LIGHT not in record["answer"]
        angle, length, middle = (
            float(re.search(rf"\n{x}: (-?[\d.]+)", prompt)[1]) for x in (ANGLE, LENGTH, POSITION)
        )
        new = math.radians(float(re.search(r"set to (-?\d+)", prompt)[1]))

        def shadow(swing, slope):
            bob, spread = 4.6 * math.sin(swing) - (6 - 4.6 * math.cos(swing)) * slope, math.hypot(1, slope)
            ends = [
                x + side * radius * spread
                for x, radius in ((-6 * slope, 0.1), (bob, 0.55))
                for side in (-1, 1)
            ]
            return max(ends) - min(ends), (max(ends) + min(ends)) / 2

        slope = min(
            np.linspace(-0.85, 0.85, 341),
            key=lambda s: math.dist(shadow(math.radians(angle), s), (length, middle)),
        )
        labels = [
            variable.label(x) for variable, x in zip(pairs.variables[2:], shadow(new, slope), strict=True)
        ]
        assert labels == [record["answer"][LENGTH], record["answer"][POSITION]]
