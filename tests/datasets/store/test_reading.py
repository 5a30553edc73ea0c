import json
import pickle
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image

import dolab


def test_a_pair_is_what_plain_h5py_reads(data):
    with dolab.open_pairs(data("flow")) as pairs, h5py.File(data("flow"), locking=False) as plain:
        pair, variables = pairs[-3], json.loads(plain.attrs["variables"])
        assert (pair.index, pair.split, pair.target) == (
            37,
            "support",
            variables[plain["target"][37]]["name"],
        )
        stored = zip(variables, plain["after/labels"][37], strict=True)
        assert pair.after.labels == {
            variable["name"]: variable["labels"][label] for variable, label in stored
        }
        assert np.array_equal(pair.before.image, plain["before/image"][37])
        assert (plain["before/image"].compression, plain["before/image"].chunks) == ("gzip", (1, 96, 96, 3))
        assert (plain.attrs["format"], plain.attrs["format_version"]) == ("dolab-pairs", 3)
        assert pickle.loads(pickle.dumps(pairs))[37].after.values == pair.after.values


def test_a_file_is_a_sequence(data):
    with dolab.open_pairs(data("flow")) as pairs:
        assert [[pair.index for pair in part] for part in (pairs[:3], pairs[:-3:-1])] == [[0, 1, 2], [39, 38]]
        assert pairs[np.int64(-40)].index == 0
        for position in (40, -41):
            with pytest.raises(IndexError, match=f"has 40 rows, so there is no row {position}"):
                pairs[position]


@pytest.mark.parametrize("scene", ["flow", "rewired"])
def test_every_row_has_a_graph_and_variables_in_either_kind_of_file(data, scene):
    with dolab.open_pairs(data(scene)) as pairs:
        columns, names = pairs.columns(slice(5, 9)), np.array(pairs.names)
        for pair, graph, present in zip(pairs[5:9], columns["graph"], columns["present"], strict=True):
            assert tuple(map(tuple, names[np.argwhere(graph)])) == pair.edges
            assert list(names[present > 0]) == list(pair.before.labels)
        assert pairs.edges == (pair.edges if scene == "flow" else None)


def test_a_file_that_the_user_has_open_can_still_be_read(data):
    with h5py.File(data("flow", seed=5)), dolab.open_pairs(data("flow", seed=5)) as pairs:
        assert len(pairs) == 40


def test_a_replaced_file_is_not_read_as_the_old_one(data, tmp_path):
    pairs = dolab.open_pairs(shutil.copy(data("flow"), tmp_path / "a.h5"))
    pairs.close()
    shutil.copy(data("flow", seed=1), tmp_path / "a.h5")
    with pytest.raises(dolab.InputError, match="was replaced"):
        pairs[0]


def edit(change):
    def apply(path):
        with h5py.File(path, "r+") as file:
            change(file)

    return apply


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "does not exist"),
        (lambda path: path.write_bytes(b""), "not an HDF5 file"),
        (lambda path: path.write_text("index,target\n"), "not an HDF5 file"),
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "truncated"),
        (edit(lambda file: file.attrs.pop("format")), "not one of dolab's"),
        (edit(lambda file: file.attrs.modify("format_version", 99)), "newer than this dolab"),
        (edit(lambda file: file.pop("after/labels")), "damaged"),
        (edit(lambda file: file.update(target=file.pop("target")[()].astype("S2"))), "the type |S2"),
    ],
)
@pytest.mark.parametrize("command", ["info", "show", "audit", "eval"])
def test_a_file_that_cannot_be_read_gets_one_message(spoil, message, command, data, cli, tmp_path):
    path = tmp_path / "spoiled.h5"
    shutil.copy(data("pendulum"), path)
    spoil(path)
    more = {
        "show": ["-o", tmp_path / "out.png"],
        "eval": ["--model", "baseline:oracle", "-o", tmp_path / "out"],
    }
    outcome = cli(command, path, *more.get(command, []))
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert message in outcome.err
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize("scene", ["flow", "rewired"])
def test_info_and_show(scene, data, cli, tmp_path):
    described = json.loads(cli("info", data(scene), "--json").out)
    assert (described["n"], described["scene"], described["splits"]) == (
        40,
        scene,
        {"support": 16, "query": 24},
    )
    assert described["fingerprint"] in cli("info", data(scene)).out

    sheet = tmp_path / "sheet.png"
    assert cli("show", data(scene), "-o", sheet, "--rows", 2).code == 0
    first = np.kron(dolab.open_pairs(data(scene))[0].before.image, np.ones((3, 3, 1), np.uint8))
    assert first[150].tobytes() in Image.open(sheet).tobytes()
    again = cli("show", data(scene), "-o", sheet)
    assert (again.code, "already exists" in again.err) == (2, True)
    assert cli("show", data(scene), "-o", tmp_path / "sheet.h5").code == 2


def test_scenes_lists_typed_parameters(cli):
    listed = {scene["name"]: scene for scene in json.loads(cli("scenes", "--json").out)}
    assert list(listed)[:5] == ["pendulum", "flow", "circuit", "rewired", "ramp"]
    assert all(len(listed[name]["laws"]) >= 4 for name in ("pendulum", "flow", "circuit"))
    assert "legible or beta" in cli("scenes", "circuit").out
    assert "Did you mean 'pendulum'" in cli("scenes", "pendlum").err


def test_a_shard_says_so_and_a_file_keeps_no_private_path(cli, tmp_path):
    scene = dolab.new_scene("mine", out=tmp_path / "private folder" / "mine.py")
    dolab.generate(scene, 4, size=96, style="flat", shard=(1, 2), out=tmp_path / "a.h5")
    assert "shard 1/2 of 4 rows" in cli("info", tmp_path / "a.h5").out
    assert b"private folder" not in (tmp_path / "a.h5").read_bytes()


@pytest.mark.parametrize("options", [{}, {"locking": False}])
def test_plain_h5py_opens_the_same_file_before_or_after_dolab(tmp_path, options):
    path = tmp_path / "a.h5"
    pairs = dolab.generate("pendulum", 2, size=64, style="flat", out=path)
    with h5py.File(path, **options) as plain, dolab.open_pairs(path) as again:
        assert (plain["after/image"][1] == pairs[1].after.image).all()
        assert (plain["after/image"][1] == again[1].after.image).all()


def test_reading_needs_no_lock(data):
    fcntl = pytest.importorskip("fcntl")
    with data("flow", n=2).open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert dolab.open_pairs(file.name)[0].after.image.any()
