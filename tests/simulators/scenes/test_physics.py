"""The built-in scenes against the textbook, and against their own simulators."""

import itertools
import math
import random

import numpy as np
import pytest
from scipy import stats

import dolab
from dolab.datasets.generation.sampling import draw
from dolab.simulators.loading import load_scene
from dolab.simulators.physics import bodies, world
from dolab.simulators.scene import State
from dolab.simulators.scenes import circuit, flow, pendulum

SCENES = ("pendulum", "flow", "circuit", "rewired")


def observe(scene, setting, forced=()):
    sample = scene.scm.do(setting).sample()
    return scene.observe(State(sample.values, sample.noise | scene.draw_appearance(random.Random(0)), forced))


def test_the_graphs_are_the_papers():
    shadow = {
        (cause, effect)
        for cause in ("pendulum angle", "light position")
        for effect in ("shadow length", "shadow position")
    }
    assert set(load_scene("pendulum").scm.edges) == shadow
    water = {("ball size", "water level"), ("water level", "water flow"), ("hole position", "water flow")}
    assert set(load_scene("flow").scm.edges) == water
    lights = {("robot arm", f"{colour} light") for colour in ("red", "green", "blue")}
    assert set(load_scene("circuit").scm.edges) == lights | {
        ("green light", "red light"),
        ("blue light", "red light"),
    }


def test_a_shadow_falls_away_from_the_light():
    scene = load_scene("pendulum")
    overhead = observe(scene, {"pendulum angle": 30, "light position": 0}).measured
    assert overhead["shadow length"] == pytest.approx(4.6 / 2 + 0.55 + 0.1, abs=0.01)
    assert overhead["shadow position"] > 1
    along_the_rod = observe(scene, {"pendulum angle": -30, "light position": 30}).measured
    assert along_the_rod["shadow position"] == pytest.approx(-6 * math.tan(math.radians(30)), abs=0.01)


def test_the_level_is_archimedes_and_the_jet_torricellis():
    staged = observe(load_scene("flow"), {"ball size": 6, "hole position": 2})
    level = staged.state.noise["water level"] + (4 / 3 * math.pi * 27) / (math.pi * 3.5**2)
    assert staged.measured["water level"] == pytest.approx(level, abs=0.005)
    assert staged.measured["water flow"] == pytest.approx(2 * math.sqrt((level - 2) * 2), rel=0.004)


def test_a_higher_hole_always_throws_further():
    model = load_scene("flow").scm
    assert model["hole position"].range[1] < model["water level"].range[0] / 2


@pytest.mark.parametrize(
    ("arm", "lit"),
    [(0.3, {"green", "red"}), (1.5, {"red"}), (2.7, {"blue", "red"}), (3.25, set()), (3.75, set())],
)
def test_contact_decides_which_lights_are_on(arm, lit):
    staged = observe(load_scene("circuit"), {"robot arm": arm})
    assert {colour for colour in ("red", "green", "blue") if staged.measured[f"{colour} light"] > 0.45} == lit
    assert staged.measured["robot arm"] == pytest.approx(arm, abs=0.005)
    assert staged.in_frame


def test_the_beta_mechanism_is_the_original_equations():
    scene = load_scene("circuit", {"mechanism": "beta"})
    noise = {
        "robot arm": 0.4,
        "green light": 0.3,
        "blue light": 0.6,
        "red light": 0.2,
    }  # green is pressed to 0.8

    def brightness(drive, quantile):
        mean = 0.2 + 0.6 * min(drive, 1)
        return stats.beta.ppf(quantile, 5 * mean, 5 * (1 - mean))

    green, blue = brightness(0.8, 0.3), brightness(0, 0.6)
    expected = {
        "robot arm": 0.4,
        "green light": green,
        "blue light": blue,
        "red light": brightness(green + blue, 0.2),
    }
    assert scene.scm.solve(noise).values == pytest.approx(expected)
    assert len([draw(scene, 0, index) for index in range(150)]) == 150  # the simulator agrees in each


@pytest.mark.parametrize(
    ("scene", "variable", "fault"),
    [
        ("pendulum", "shadow", (pendulum, "BISECTIONS", 3)),
        ("flow", "water flow", (flow.dl, "GRAVITY", world.GRAVITY * 1.2)),
        ("flow", "water level", (flow, "SLICES", (0.0, 0.0))),
        ("circuit", "robot arm", (bodies, "IK_ITERATIONS", 1)),
        ("circuit", "robot arm", (circuit, "HOVER_HEIGHT", 0.6)),
        ("rewired", "lamp", (world.World, "gap", lambda *_, **__: math.inf)),
    ],
)
def test_broken_physics_fails_generation(scene, variable, fault, monkeypatch, tmp_path):
    monkeypatch.setattr(*fault)
    with pytest.raises(dolab.CheckFailed, match=f"disagree in row .*{variable}|outside the frame"):
        dolab.generate(scene, n=60, size=96, style="flat", out=tmp_path / "broken.h5")
    assert not (tmp_path / "broken.h5").exists()


def test_an_intervened_effect_is_staged_as_set_and_not_measured():
    scene = load_scene("pendulum", {"numbered": False})  # so that only the shadow is dark
    causes = {"pendulum angle": 0, "light position": 0}
    pictures = []
    for length in (2.0, 6.0):
        staged = observe(scene, causes | {"shadow length": length}, forced=["shadow length"])
        assert math.isnan(staged.measured["shadow length"])
        assert staged.measured["shadow position"] == pytest.approx(0, abs=0.01)
        floor = scene.render(staged, "flat", 300)[245:].astype(int)
        pictures.append((floor.sum(axis=2) < 200).any(axis=0).sum() * scene.camera.width / 300)
    assert pictures == pytest.approx([2, 6], abs=0.15)


@pytest.mark.parametrize("name", SCENES)
def test_no_state_carries_from_one_row_to_the_next(name):
    def staged(order):
        scene = load_scene(name)
        rows = {index: draw(scene, 3, index) for index in order}
        return [(repr(rows[i].after.measured), rows[i].after.shapes.tobytes()) for i in sorted(rows)]

    indices = list(range(120))  # enough for flow's world to be rebuilt on the way
    assert staged(indices) == staged(random.Random(0).sample(indices, len(indices)))


@pytest.mark.parametrize("name", SCENES)
def test_every_parameter_works_at_its_limits(name):
    for key, field in load_scene(name).Parameters.model_fields.items():
        for limit in field.metadata:
            scene = load_scene(name, {key: getattr(limit, "ge", None) if hasattr(limit, "ge") else limit.le})
            assert all(draw(scene, 0, index).after.in_frame for index in range(25)), key


def test_words_and_marks_follow_the_parameters():
    usual, changed = load_scene("pendulum"), load_scene("pendulum", {"angle_boundaries": "-10, 20"})
    assert "center (from -10 to 20)" in changed.words().describe(changed.scm["pendulum angle"])
    assert not np.array_equal(usual.fresh_world().scenery, changed.fresh_world().scenery)


def test_the_evidence_determines_the_graph_and_each_question_has_one_answer(data):
    sizes = set()
    for pair in dolab.open_pairs(data("rewired", n=300)):
        lamps = [variable.name for variable in pair.variables]
        sizes.add(len(lamps))
        reaches = {
            shown.name: {n for n, label in shown.labels.items() if label == "on"} - {shown.name}
            for shown in pair.evidence
        }
        assert sorted(reaches) == sorted(lamps)
        edges = {
            (a, b) for a in lamps for b in reaches[a] if not any(b in reaches[via] for via in reaches[a])
        }
        assert edges == set(pair.edges)

        def lit(setting, edges=edges, lamps=lamps, pair=pair):
            on = {name for name in lamps if setting.get(name, pair.noise[name])}
            for _, (cause, effect) in itertools.product(lamps, edges):
                if cause in on and effect not in setting:
                    on.add(effect)
            return {name: "on" if name in on else "off" for name in lamps}

        assert lit({}) == pair.before.labels
        explaining = [name for name in lamps for value in (0, 1) if lit({name: value}) == pair.after.labels]
        assert explaining == [pair.target]
    assert sizes == {3, 4, 5, 6}


def test_colour_place_and_evidence_order_say_nothing_of_the_causal_order():
    scene = load_scene("rewired")
    earlier = {"colour": [], "place": [], "evidence": []}
    for index in range(500):
        row = draw(scene, 1, index)
        cause, effect = random.Random(index).choice(row.model.edges)
        order, noise = [name for name, _ in row.evidence], row.before.state.noise
        earlier["colour"].append(scene.scm.names.index(cause) < scene.scm.names.index(effect))
        earlier["place"].append(noise[f"{cause} slot"] < noise[f"{effect} slot"])
        earlier["evidence"].append(order.index(cause) < order.index(effect))
    assert {key: np.mean(values) for key, values in earlier.items()} == pytest.approx(
        dict.fromkeys(earlier, 0.5), abs=0.07
    )


def test_rays_find_the_shadow_where_the_model_does_not_expect_it(monkeypatch):
    scene = load_scene("pendulum")
    state = draw(scene, 0, 0).before.state
    measured = scene.observe(state).measured
    for wrong in ((-6.5, 6.5), (0.3, 0.4)):
        monkeypatch.setattr(pendulum, "shadow_ends", lambda *_, ends=wrong: ends)
        assert scene.observe(state).measured == pytest.approx(measured, abs=0, rel=0, nan_ok=True)


def test_a_ball_is_measured_the_same_after_any_other():
    used = load_scene("flow")
    for index in range(5):
        shown = draw(used, 0, index).after
        assert np.array_equal(load_scene("flow").observe(shown.state).shapes, shown.shapes)
