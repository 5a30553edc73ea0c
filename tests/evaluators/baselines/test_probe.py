"""The probe's reasoning is tested with a faultless eye, and its eye by training on a very small scene."""

import shutil

import numpy as np
import pytest
from sealing import edited

import dolab
from dolab.datasets.generation.sampling import draw
from dolab.evaluators.backends.baselines.probe import cache as probe_cache
from dolab.evaluators.backends.baselines.probe import training_data
from dolab.evaluators.backends.baselines.probe.baseline import Probe
from dolab.evaluators.backends.baselines.probe.training_data import quantities_of
from dolab.evaluators.tasks.loading import BUILT_IN, PAPER_TASKS
from dolab.evaluators.tasks.question import Framing

SCENE = """
import pathlib
import dolab as dl

pathlib.Path(__file__).with_suffix(".ran").touch()


class Slider(dl.Scene):
    name = "slider"
    camera = dl.Camera(centre=(0, 2), width=14, elevation=0)

    def model(self):
        scale = {"range": (-5, 5), "boundaries": [0], "unit": "marks", "margin": 0.6}
        leader = dl.Variable("leader", ["left", "right"], noise=dl.Uniform(-3, 3), **scale)
        follows = {"mechanism": lambda leader, noise: leader / 2 + noise, "noise": dl.Uniform(-2, 2)}
        return dl.SCM([leader, dl.Variable("follower", ["left", "right"], **follows, **scale)])

    def build(self, world):
        world.floor(-5.5, 5.5)

    def stage(self, world, state):
        world.mark(dl.box((state["leader"], 0, 4), (1.5, 1, 2), "crimson"))
        world.mark(dl.box((state["follower"], 0, 1), (1.5, 1, 2), "royalblue"))

    def words(self):
        return dl.Words("Two blocks.", {"leader": "the red block", "follower": "the blue block"})
"""
STRICT = {"protocol": "strict", "tasks": ["target", "counterfactual"]}


def faultless_reader(pairs):
    """Knows the picture of every state in the file, and reads it as training would teach."""
    scene, seen = dolab.load_scene(pairs.scene), {}
    quantities = quantities_of(scene.scm)
    for index in range(len(pairs)):
        row = draw(scene, pairs.seed, index)
        for shown in (row.before, row.after, *(trial for _, trial in row.evidence)):
            truths = np.nan_to_num([each.of(shown) for each in quantities])
            seen.setdefault(
                scene.render(shown, "flat", 96).tobytes(),
                (
                    [
                        int(np.searchsorted(q.cuts, x, "right"))
                        for q, x in zip(quantities, truths, strict=True)
                    ],
                    [2 * (x - q.low) / (q.high - q.low) - 1 for q, x in zip(quantities, truths, strict=True)],
                ),
            )
    return lambda image: seen[image.tobytes()]


@pytest.mark.parametrize("scene", ["pendulum", "flow", "circuit", "rewired"])
def test_pictures_and_a_strict_prompt_decide_every_answer(data, scene):
    with dolab.open_pairs(data(scene)) as pairs:
        probe = Probe(pairs, Framing("strict"))
        probe.reader = faultless_reader(pairs)
        for pair in pairs:
            for task in map(BUILT_IN.get, PAPER_TASKS):
                for question, answer in task.questions(pairs, pair, Framing("strict")):
                    assert probe.answer(task, question) == answer
        task = BUILT_IN["counterfactual"]
        stated = [task.questions(pairs, pair, Framing("paper"))[0] for pair in pairs]
        assert np.mean([probe.answer(task, question) == answer for question, answer in stated]) >= 0.8
        for task in map(BUILT_IN.get, PAPER_TASKS):
            assert probe.answer(task, task.questions(pairs, pairs[1], Framing(images=False))[0][0]) is None


def test_evidence_misread_as_a_cycle_still_gives_a_graph(data):
    with dolab.open_pairs(data("rewired")) as pairs:
        probe = Probe(pairs, Framing())
        probe.reader = lambda image: ([1] * len(probe.quantities), [1.0] * len(probe.quantities))
        task = BUILT_IN["structure"]
        said = [probe.answer(task, question) for question, _ in task.questions(pairs, pairs[1], Framing())]
        assert said.count("yes") == len(pairs[1].variables) - 1


@pytest.fixture(scope="module")
def slider(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slider")
    (folder / "slider.py").write_text(SCENE)
    dolab.generate(folder / "slider.py", n=100, size=128, style="flat", out=folder / "slider.h5").close()
    return folder / "slider.h5", folder / "slider.py"


@pytest.fixture
def trainings(monkeypatch):
    """Counts trainings, and makes them short."""
    calls, train = [], probe_cache.train
    monkeypatch.setattr(probe_cache, "train", lambda *arguments: calls.append(1) or train(*arguments))
    monkeypatch.setattr(probe_cache, "PICTURES", 32)
    monkeypatch.setattr(probe_cache, "STEPS", 1)
    return calls


def test_it_learns_to_see_and_answers_from_pixels_alone(slider, tmp_path, trainings, monkeypatch):
    file, scene = slider
    monkeypatch.setattr(probe_cache, "PICTURES", 640)
    monkeypatch.setattr(probe_cache, "STEPS", 120)

    def run(name, spoil=lambda file: None):
        with edited(shutil.copy(file, tmp_path / f"{name}.h5")) as opened:
            spoil(opened)
        done = dolab.evaluate(tmp_path / f"{name}.h5", f"baseline:probe:{scene}", tmp_path / name, **STRICT)
        scores = [each["metrics"][each["headline"]]["value"] for each in done.summary["results"]]
        return scores, [record["reply"] for record in done.records()]

    def spoil_values(file):
        for row in file["split"][()].nonzero()[0]:
            other = 1 - file["target"][row]  # the target's new value is in the prompt
            file["before/values"][row] = file["noise"][row] = file["before/measured"][row] = 3
            file["before/labels"][row], file["after/labels"][row, other] = 1, 1
            file["after/values"][row, other] = 3

    def spoil_pictures(file):
        for row in file["split"][()].nonzero()[0]:
            file["before/image"][row] = file["after/image"][row] = file["before/image"][0]

    scores, replies = run("sound")
    assert min(scores) >= 0.95
    assert run("values", spoil_values)[1] == replies
    assert max(run("pictures", spoil_pictures)[0]) < 0.8
    assert len(trainings) == 1


def test_the_cache_knows_all_that_decides_a_network(slider, tmp_path, trainings):
    def trains(scene, style="flat", size=96, **parameters):
        before = len(trainings)
        probe_cache.trained_network(dolab.load_scene(scene, parameters), style, size)
        return len(trainings) > before

    scene = tmp_path / "slider.py"
    scene.write_text(SCENE)
    assert trains(scene)
    (kept,) = (probe_cache.cache_folder() / "probes").iterdir()
    assert not trains(slider[1])
    kept.write_bytes(kept.read_bytes()[:5000])
    assert trains(scene)
    assert not trains(scene)
    assert trains(scene, size=112)
    assert trains(scene, "studio")
    assert trains(scene, appearance=False)
    scene.write_text(SCENE.replace("crimson", "green"))
    assert trains(scene)


def test_no_file_can_hold_the_training_rows(tmp_path):
    with pytest.raises(dolab.InputError, match="seed"):
        dolab.generate("pendulum", n=1, seed=training_data.TRAINING_SEED, out=tmp_path / "no.h5")


def test_a_stored_path_is_never_run(slider, cli, tmp_path, trainings):
    file, scene = slider
    scene.with_suffix(".ran").unlink()
    outcome = cli("eval", file, "--model", "baseline:probe", "-o", tmp_path / "run")
    assert outcome.code == 2
    assert "baseline:probe:path/to/scene.py" in outcome.err
    assert not scene.with_suffix(".ran").exists()
    assert (
        cli("eval", file, "--model", f"baseline:probe:{scene}", "--limit", 2, "-o", tmp_path / "run").code
        == 0
    )
    assert scene.with_suffix(".ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('name = "slider"', 'name = "slider"; version = 2', "is version 2"),
        ('"margin": 0.6', '"margin": 0.7', "its variables differ"),
        ("leader / 2", "leader / 3", "row 0 has other values"),
        ("crimson", "green", "row 0 looks different"),
    ],
)
def test_a_changed_scene_is_refused(slider, tmp_path, old, new, problem):
    (tmp_path / "changed.py").write_text(SCENE.replace(old, new))
    with pytest.raises(dolab.InputError, match=problem):
        dolab.evaluate(slider[0], f"baseline:probe:{tmp_path / 'changed.py'}", tmp_path / "run")


@pytest.mark.parametrize("model", ["baseline:blind:scene.py", "baseline:probe:", "baseline:oracle:scene.py"])
def test_only_the_probe_takes_a_scene(slider, tmp_path, model):
    with pytest.raises(dolab.InputError, match="Unknown baseline"):
        dolab.evaluate(slider[0], model, tmp_path / "run")
