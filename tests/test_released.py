"""The files that a release wrote open whole. Never regenerate these."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from exporting import TaskFile, messages_of, rows_of

import dolab
from dolab.simulators.loading import BUILT_IN

RELEASED = Path(__file__).parent / "released"
DATA = sorted(RELEASED.glob("pairs-1-*.h5")) + sorted(RELEASED.glob("episodes-1-*.h5"))
PUZZLES = sorted(RELEASED.glob("puzzles-1-*.h5"))
LADDER = RELEASED / "ladder-3-switches-1.h5"
RESULTS = json.loads((RELEASED / "results.json").read_text())


def each(pattern):
    paths = sorted(RELEASED.glob(pattern))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def stored_summary(folder):
    return json.loads((folder / "summary.json").read_text())


def narrowed(now, then):
    """What `now` holds of the keys that `then` has, since a later release may add others."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(narrowed, now, then))
    if isinstance(now, float):  # processors differ in the last digits of an exponential
        return pytest.approx(now, rel=1e-12, abs=0)
    return now


@pytest.mark.parametrize("name", RESULTS)
def test_a_run_keeps_its_summary_and_comparison(name, tmp_path):
    first, second = (shutil.copytree(RELEASED / name, tmp_path / copy) for copy in "ab")
    score = dolab.score_suite if name.startswith("cf") else dolab.score
    now = json.loads(json.dumps({"scored": score(first), "compared": dolab.compare(first, second)}))
    then = RESULTS[name]
    if name.startswith("cf"):  # whose intervals were too narrow
        then = json.loads(json.dumps(then), object_hook=lambda x: {key: x[key] for key in x if key != "ci"})
    assert narrowed(now, then) == then


@pytest.mark.parametrize("path", DATA, ids=lambda path: path.name)
def test_a_data_file_opens_whole(path, cli, tmp_path):
    pairs = dolab.open_pairs(path)
    for pair in pairs:
        assert pair.before.labels[pair.target] != pair.after.labels[pair.target]
        assert {view.image.shape for view in (pair.before, pair.after, *pair.evidence)} == {(96, 96, 3)}
    assert cli("audit", path).code == 0  # which computes both fingerprints from every stored value and pixel
    run = dolab.evaluate(pairs, "baseline:oracle", tmp_path / "run", protocol="strict", shots=1)
    assert [result["metrics"]["accuracy"]["value"] for result in run.summary["results"]] == [1.0] * 4


@pytest.mark.parametrize("path", DATA, ids=lambda path: path.name)
def test_a_seed_generates_what_it_did_until_the_scenes_version_is_raised(path, tmp_path):
    old = dolab.open_pairs(path)
    if dolab.load_scene(old.scene).version != old.scene_version:
        pytest.skip("the scene has a later version")
    settings = {key: old.config[key] for key in ("n", "seed", "size", "style", "parameters")}
    new = dolab.generate(old.scene, out=tmp_path / "new.h5", **settings)
    assert (new.variables, new.words) == (old.variables, old.words)
    for column in old.layout.state_columns:
        np.testing.assert_allclose(new.read(column), old.read(column), atol=1e-6, err_msg=column)
    assert np.abs(new.read("after/image").astype(int) - old.read("after/image")).mean() < 0.05


@pytest.mark.parametrize("path", PUZZLES, ids=lambda path: path.name)
def test_a_puzzles_file_opens_whole_and_its_seed_generates_what_it_did(path, tmp_path):
    old = dolab.open_pairs(path)
    assert dolab.audit(path)["ok"]
    assert all(pair.steps and pair.asked and pair.readings and pair.before.text for pair in old)
    if dolab.load_scene(old.scene).version == old.scene_version:
        settings = {key: old.config[key] for key in ("n", "seed", "size", "style", "parameters")}
        new = dolab.generate(old.scene, out=tmp_path / "new.h5", **settings)
        assert (new.variables, new.words) == (old.variables, old.words)
        for column in ("question", "before/text", "after/text", "after/labels", "graph"):
            np.testing.assert_array_equal(new.read(column), old.read(column), err_msg=column)
        assert np.abs(new.read("after/image").astype(int) - old.read("after/image")).mean() < 0.05


def test_a_ladders_file_is_asked_as_it_is_and_its_seed_generates_what_it_did(tmp_path):
    old = dolab.open_pairs(LADDER)
    assert dolab.audit(LADDER)["ok"]
    run = dolab.evaluate(old, "baseline:doing", tmp_path / "run", tasks="ladder", state="text")
    assert [each["value"] for each in run.summary["results"][0]["metrics"].values()] == [1 / 3, 0, 1, 0]
    if dolab.load_scene(old.scene).version == old.scene_version:
        new = dolab.generate(old.scene, len(old), size=0, out=tmp_path / "new.h5")
        assert new.state_fingerprint == old.state_fingerprint


def test_a_file_with_the_first_rule_for_after_opens_but_gets_no_rows_of_the_second(tmp_path):
    path = shutil.copy(RELEASED / "after-condition-2-flow-1.h5", tmp_path / "a.h5")
    assert dolab.audit(path)["ok"]
    with pytest.raises(dolab.InputError, match="also removed before states"):
        dolab.generate(n=9, out=path, extend=True)
    with pytest.raises(dolab.InputError, match="also removed before states"):
        dolab.regenerate(path, out=tmp_path / "b.h5")


@pytest.mark.parametrize("kind", ["pairs-2", "episodes-2", "puzzles-2", "pairs-3", "episodes-3", "puzzles-3"])
def test_a_file_with_options_opens_whole_and_they_generate_what_they_did(kind, tmp_path):
    (path,) = RELEASED.glob(f"{kind}-*.h5")
    old = dolab.open_pairs(path)
    assert dolab.audit(path)["ok"] and old.format_version == int(kind[-1])
    assert all(pair.after.read("mask").max() < len(old.mask_ids) for pair in old)
    if dolab.load_scene(old.scene).version == old.scene_version:
        about = ("scene_version", "source", "code")
        settings = {key: value for key, value in old.config.items() if key not in about}
        new = dolab.generate(out=tmp_path / "new.h5", **settings)
        for name, column in old.layout.columns.items():
            if column.kind != "digest" and column.dtype != "S":
                np.testing.assert_allclose(new.read(name), old.read(name), atol=1e-4, err_msg=name)
        assert (new.read("after/mask") != old.read("after/mask")).mean() < 0.001


def test_every_built_in_scenes_present_version_has_a_stored_file():
    stored = {
        (pairs.scene, pairs.scene_version) for pairs in map(dolab.open_pairs, [*DATA, *PUZZLES, LADDER])
    }
    assert {(name, dolab.load_scene(name).version) for name in BUILT_IN} <= stored


@each("suite-*.h5")
def test_a_suite_opens_whole(path, tmp_path):
    suite, described = dolab.open_suite(path), json.loads(path.with_suffix(".json").read_text())
    assert dolab.info(path).items() >= described.items()
    assert all(prompt.text and prompt.questions for group in suite for prompt in group.prompts.values())
    if suite.simulated:
        run = dolab.run_suite(path, "baseline:reference", "baseline:oracle", out=tmp_path / "run")
        assert [run.summary["metrics"][level]["value"] for level in ("L1", "L2", "L3")] == [1, 1, 1]


@each("vlm-run-*")
def test_a_vlm_run_opens_whole(path, tmp_path):
    copy = shutil.copytree(path, tmp_path / "run")
    assert len(list(dolab.Run(copy).records())) == len((path / "records.jsonl").read_text().splitlines())
    for again, stored in zip(dolab.score(copy)["results"], stored_summary(path)["results"], strict=True):
        assert (again["metrics"], again["counts"]) == (stored["metrics"], stored["counts"])
    assert "baseline:random" in dolab.report([copy], out=tmp_path / "report.html").read_text()


@each("questions-*")
def test_an_export_of_questions_opens_whole(path, tmp_path):
    rows = rows_of(path)
    assert all(messages_of(row) and dolab.reward(row["answer"], row) == 1 for row in rows)
    run = dolab.score_replies(path / "replies.jsonl", path, tmp_path / "run")
    for again, stored in zip(run.summary["results"], stored_summary(path)["results"], strict=True):
        assert again["metrics"] == stored["metrics"]
    assert "replies:replies" in dolab.report([run], out=tmp_path / "report.html").read_text()
    assert yaml.load((path / "lmms_eval.yaml").read_text(), TaskFile)["process_results"](rows[0], ["Yes"])


@each("horizon-run-*")
def test_a_horizon_run_opens_whole(path, tmp_path):
    copy = shutil.copytree(path, tmp_path / "run")
    (again,), (stored,) = dolab.score(copy)["horizons"], stored_summary(path)["horizons"]
    assert again["points"] == stored["points"] and again["value"] == pytest.approx(stored["value"], rel=0.1)
    assert "Causal horizon: mirrors" in dolab.report([copy], out=tmp_path / "report.html").read_text()


@each("edit-run-*")
def test_an_edit_run_opens_whole(path):
    run, stored = dolab.EditRun(path), stored_summary(path)
    assert narrowed(json.loads(json.dumps(run.summary)), stored) == stored
    assert all(each.parsed and (path / each.drawing.path).is_file() for each in run.edits)


@each("cf-*")
def test_a_cf_run_opens_whole(path, tmp_path):
    copy = shutil.copytree(path, tmp_path / "run")
    again, stored = dolab.score_suite(copy), stored_summary(path)
    assert again["n"] == stored["n"] > 0
    for name, metric in stored["metrics"].items():
        assert again["metrics"][name]["value"] == pytest.approx(metric["value"])
    assert "baseline:random" in dolab.report([copy], out=tmp_path / "report.html").read_text()
