import csv
import errno
import json
import shutil
import sys
import tracemalloc
from itertools import permutations
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from places import SHARED_DATA
from sealing import edited

import dolab
from dolab.datasets.exports import parquet
from dolab.datasets.store import pairs as store

FORMATS = ("parquet", "png", "causalvlbench")  # those that hold a file's rows

RELEASE = SHARED_DATA / "causalvlbench"


def pixels(path):
    with PIL.Image.open(path) as image:
        return np.asarray(image)


def table(folder):
    with (folder / "metadata.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def records(folder, task, scene, name="query"):
    return json.loads((folder / "new_data" / task / scene / f"{name}.json").read_text())


def rewritten(source, folder, change):
    """A copy of a file whose JSON attributes, and its scene's name, went through `change`."""
    path = Path(shutil.copy(source, folder / "changed.h5"))
    with edited(path) as file:
        for key in ("variables", "words", "scene"):
            file.attrs[key] = change(key, file.attrs[key])
    return path


def load(folder, tmp_path):
    import datasets

    return datasets.load_dataset(str(folder), cache_dir=str(tmp_path / "hf"))


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)


@pytest.mark.parametrize("scene", ["pendulum", "rewired"])
def test_parquet_loads_in_datasets_with_every_row(scene, data, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "GROUP_ROWS", 7)
    monkeypatch.setattr(parquet, "SHARD_BYTES", 1)
    out = dolab.export(data(scene), format="parquet", out=tmp_path / "out")
    assert len(list(out.glob("data/query-*.parquet"))) == 4
    loaded, pairs = load(out, tmp_path), dolab.open_pairs(data(scene))
    assert {name: len(split) for name, split in loaded.items()} == {"support": 16, "query": 24}
    assert type(loaded["query"].features["before_image"]).__name__ == "Image"
    for name, split in loaded.items():
        for row, position in zip(split, pairs.positions(name), strict=True):
            pair = pairs[position]
            assert (row["index"], row["target"]) == (pair.index, pair.target)
            assert [(edge["cause"], edge["effect"]) for edge in row["edges"]] == list(pair.edges)
            np.testing.assert_equal(row["noise"], pair.noise)
            for side, view in (("before", pair.before), ("after", pair.after)):
                assert np.array_equal(row[f"{side}_image"], view.image)
                for kind in ("labels", "values", "measured"):
                    np.testing.assert_equal(
                        row[f"{side}_{kind}"], dict.fromkeys(pairs.names) | getattr(view, kind)
                    )
            assert row.get("evidence_tried", []) == [trial.name for trial in pair.evidence]
            for image, trial in zip(row.get("evidence_images", []), pair.evidence, strict=True):
                assert np.array_equal(image, trial.image)
    assert pairs.fingerprint in (out / "README.md").read_text(encoding="utf-8")


def test_an_empty_split_is_left_out_of_the_card(data, tmp_path):
    out = dolab.export(data("flow", n=1), format="parquet", out=tmp_path / "out")
    assert list(load(out, tmp_path)) == ["support"]


@pytest.mark.parametrize("scene", ["flow", "rewired"])
def test_png_holds_the_same_pixels_and_numbers(scene, data, tmp_path, cli):
    assert cli("export", data(scene), "--format", "png", "-o", tmp_path / "out").code == 0
    out, pairs = tmp_path / "out", dolab.open_pairs(data(scene))
    for row, pair in zip(table(out), pairs, strict=True):
        assert (row["index"], row["split"], row["target"]) == (str(pair.index), pair.split, pair.target)
        for side, view in (("before", pair.before), ("after", pair.after)):
            assert np.array_equal(pixels(out / row[f"{side}_file_name"]), view.image)
            assert [row[f"{side}_label:{name}"] for name in pairs.names] == [
                view.labels.get(name, "") for name in pairs.names
            ]
            assert {name: float(row[f"{side}_value:{name}"]) for name in view.values} == view.values
        for shown, trial in zip(json.loads(row.get("evidence", "[]")), pair.evidence, strict=True):
            assert (shown["tried"], shown["labels"]) == (trial.name, trial.labels)
            assert np.array_equal(pixels(out / shown["image"]), trial.image)
    manifest = json.loads((out / "dolab.json").read_text())
    assert (manifest["format"], manifest["n"], manifest["fingerprint"]) == (
        "dolab-export",
        40,
        pairs.fingerprint,
    )


def test_a_scenes_words_stay_text_and_inside_the_folder(data, tmp_path):
    def change(key, text):
        text = text.replace("ball size", "=SUM(1;2)|<b>é").replace('"small"', '"@x"').replace('"low"', '"-1"')
        return "../../up" if key == "scene" else text

    path = rewritten(data("flow"), tmp_path, change)
    outs = {name: dolab.export(path, format=name, out=tmp_path / "deep" / name) for name in FORMATS}
    rows = table(outs["png"])
    cells = {*rows[0], *(cell for row in rows for cell in row.values())}
    assert {"'=SUM(1;2)|<b>é", "'@x", "-1"} <= cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)
    assert r"| =SUM(1;2)\|\<b\>é |" in (outs["parquet"] / "README.md").read_text(encoding="utf-8")
    assert "=SUM(1;2)|<b>é" in load(outs["parquet"], tmp_path)["query"][0]["before_labels"]
    assert len(records(outs["causalvlbench"], "intervention", "_up")) == 24
    assert sorted(entry.name for entry in (tmp_path / "deep").iterdir()) == sorted(FORMATS)


@pytest.mark.parametrize("scene", ["pendulum", "flow", "circuit"])
def test_causalvlbench_records_score_perfectly_when_answered_with_their_answers(scene, data, tmp_path):
    out = dolab.export(data(scene), format="causalvlbench", out=tmp_path / "out")
    pairs = dolab.open_pairs(data(scene))
    queries = [pairs[position] for position in pairs.positions("query")]
    tasks = {"discovery": 1, "discovery_interleaved": 2, "intervention": 2, "counterfactual": 1}
    for task, shown in tasks.items():
        found, each = records(out, task, scene), 12 if "discovery" in task else 1
        assert (len(found), len(records(out, task, scene, "support"))) == (24 * each, 16 * each)
        assert len({record["id"] for record in found}) == 24
        for record, pair in zip(found[::each], queries, strict=True):
            images = [pixels(out / path) for path in record["image"]]
            assert np.array_equal(images, [pair.before.image, pair.after.image][:shown])
        results = tmp_path / f"{task}_0-shot_1.json"
        results.write_text(json.dumps([record | {"prediction": record["answer"]} for record in found]))
        (result,) = dolab.score(results)["results"]
        assert (result["scene"], result["n"], result["metrics"]["accuracy"]["value"]) == (scene, 24, 1.0)
    assert "copy" in result["baselines"], "the reader of results did not find the factual keys"
    for record, pair in zip(records(out, "counterfactual", scene), queries, strict=True):
        assert dict(line.split(": ") for line in record["answer"].strip().split("\n")) == pair.after.labels
        assert record["intervention"] == pair.target
    assert [record["answer"] for record in records(out, "intervention", scene)] == [
        pair.target for pair in queries
    ]


@pytest.mark.parametrize(
    ("scene", "edges", "pools"),
    [
        ("pendulum", {(0, 2), (0, 3), (1, 2), (1, 3)}, "angle light shadow_len shadow_pos"),
        ("flow", {(0, 2), (1, 3), (2, 3)}, "ball_size hole_position water_level"),
        ("circuit", {(0, 1), (0, 2), (0, 3), (1, 3), (2, 3)}, "robot_arm green_light blue_light red_light"),
    ],
)
def test_causalvlbench_has_the_order_and_pools_that_the_runner_assumes(scene, edges, pools, data, tmp_path):
    out = dolab.export(data(scene), format="causalvlbench", out=tmp_path / "out")
    answers = [record["answer"] == "Yes" for record in records(out, "discovery", scene)[:12]]
    assert answers == [edge in edges for edge in permutations(range(4), 2)]
    support = records(out, "intervention", scene, "support")
    for pool, name in zip(pools.split(), dolab.open_pairs(data(scene)).names, strict=False):
        assert records(out, "intervention", scene, pool) == [
            each for each in support if each["answer"] == name
        ]


@pytest.mark.skipif(not RELEASE.is_dir(), reason="needs samples of CausalVLBench's release")
@pytest.mark.parametrize("part", ["intervention/flow", "intervention/circuit", "counterfactual/circuit"])
def test_causalvlbench_keys_are_the_releases(part, data, tmp_path):
    task, scene = part.split("/")
    theirs = json.loads((RELEASE / part / "query.json").read_text())[0]
    ours = records(dolab.export(data(scene), format="causalvlbench", out=tmp_path / "out"), task, scene)[0]
    assert {key: type(value) for key, value in ours.items()} == {
        key: type(value) for key, value in theirs.items()
    }
    assert len(ours["image"]) == len(theirs["image"])
    assert ours["answer"].count("\n") == theirs["answer"].count("\n")


def test_causalvlbench_episodes_come_with_their_evidence(data, tmp_path):
    out = dolab.export(data("rewired"), format="causalvlbench", out=tmp_path / "out")
    pair, record = dolab.open_pairs(data("rewired"))[1], records(out, "intervention", "rewired")[0]
    shown = [*(trial.image for trial in pair.evidence), pair.before.image, pair.after.image]
    assert np.array_equal([pixels(out / path) for path in record["image"]], shown)
    assert f"Image 2: Only the button of the {pair.evidence[1].name} is" in record["question"]


def test_a_hidden_variable_is_in_no_question(data, tmp_path):
    def hide(key, text):
        if key != "variables":
            return text
        return json.dumps([each | {"hidden": each["name"] == "water flow"} for each in json.loads(text)])

    out = dolab.export(rewritten(data("flow"), tmp_path, hide), format="causalvlbench", out=tmp_path / "out")
    text = "".join(path.read_text() for path in (out / "new_data").rglob("*.json"))
    assert "water level" in text
    assert "water flow" not in text.replace("_", " ")
    assert len(records(out, "discovery", "flow")) == 24 * 6


@pytest.mark.parametrize("layout", FORMATS)
@pytest.mark.parametrize("existing", [False, True])
def test_a_stopped_export_leaves_nothing(layout, existing, data, tmp_path):
    out = tmp_path / "out"
    if existing:
        out.mkdir()
    for fault, seen in (
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, ""), dolab.CheckFailed),
    ):

        def stop(done, total, fault=fault):
            assert not list(out.glob("[!.]*"))
            if done == 5:
                raise fault

        with pytest.raises(seen):
            dolab.export(data("flow"), format=layout, out=out, progress=stop)
        assert list(tmp_path.rglob("*")) == [out] * existing


def test_what_a_killed_export_left_is_cleared(data, tmp_path):
    left = tmp_path / ".out.dolab-export" / "content"
    left.mkdir(parents=True)
    (left / "stale.png").touch()
    dolab.export(data("flow", n=1), format="png", out=tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert not list(tmp_path.rglob("stale.png"))


def test_a_second_export_to_the_same_folder_is_refused_and_harms_nothing(data, tmp_path):
    def again(done, total):
        with pytest.raises(dolab.InputError, match="Another dolab process"):
            dolab.export(data("flow"), format="png", out=tmp_path / "out")

    assert (
        len(table(dolab.export(data("flow", n=1), format="png", out=tmp_path / "out", progress=again))) == 1
    )


def test_the_working_directory_can_be_filled(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dolab.export(data("flow", n=1), format="png", out=".")
    assert sorted(path.name for path in Path().iterdir()) == ["dolab.json", "metadata.csv", "support"]


def test_bad_input_gets_one_message_and_changes_nothing(data, tmp_path, cli, monkeypatch):
    mine = tmp_path / "mine.txt"
    mine.write_text("keep")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for file, layout, out, message in [
        (data("flow"), "png", tmp_path, "is not empty"),
        (data("flow"), "png", mine, "is not a folder"),
        (data("flow"), "png", mine / "out", "part of that path is a file"),
        (data("flow"), "parqet", tmp_path / "out", "Did you mean 'parquet'"),
        (data("flow"), "parquet", tmp_path / "out", "[parquet]"),
        (mine, "png", tmp_path / "out", "not an HDF5 file"),
    ]:
        outcome = cli("export", file, "--format", layout, "-o", out)
        assert (outcome.code, message in outcome.err) == (2, True), outcome.err
    assert (list(tmp_path.iterdir()), mine.read_text()) == ([mine], "keep")


@pytest.mark.parametrize("layout", FORMATS)
def test_images_are_not_kept_in_memory(layout, data, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "GROUP_ROWS", 2)
    monkeypatch.setattr(store, "KEPT_PIXELS", 2 * dolab.open_pairs(data("flow")).size ** 2)
    held = []
    tracemalloc.start()
    try:
        dolab.export(
            data("flow"),
            format=layout,
            out=tmp_path / "out",
            progress=lambda *_: held.append(tracemalloc.get_traced_memory()[0]),
        )
    finally:
        tracemalloc.stop()
    written = sum(path.stat().st_size for path in (tmp_path / "out").rglob("*.p*"))
    assert held[-1] - held[9] < written / 2


def test_a_file_without_noise_goes_to_parquet(data, tmp_path):
    with edited(path := shutil.copy(data("pendulum"), tmp_path / "a.h5")) as file:
        file["noise"], file.attrs["noise_names"] = file.pop("noise")[()][:, :0], "[]"
    dolab.export(path, out=tmp_path / "out", format="parquet")
    row = load(tmp_path / "out", tmp_path)["query"][0]
    assert "noise" not in row and row["after_labels"] == dolab.open_pairs(path)[1].after.labels
