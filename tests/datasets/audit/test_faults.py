"""Each fault is planted in a sound file, whose digests are then made right: only one check can see it."""

import json
import shutil
from contextlib import contextmanager

import h5py
import numpy as np
import pytest
from sealing import seal

import dolab
from dolab.datasets.audit.audit import check_file
from dolab.datasets.store.layout import SIDES

ROW = 13  # a query row


@pytest.fixture
def planted(data, tmp_path):
    @contextmanager
    def plant(scene="pendulum", n=40, sealed=True):
        plant.path = shutil.copy(data(scene, n=n), tmp_path / "planted.h5")
        with dolab.open_pairs(plant.path) as pairs:
            plant.variables = pairs.variables
        with h5py.File(plant.path, "r+") as file:
            yield file
        if sealed:
            seal(plant.path)

    return plant


def found(path, kind="checks"):
    with dolab.open_pairs(path) as pairs:
        report, _ = check_file(pairs)
    assert report["ok"] == all(check["ok"] for check in report["checks"])
    return {check["check"]: check["rows"] or check["details"] for check in report[kind] if not check["ok"]}


def leaf_row(file):
    """A row whose target causes nothing, and that target."""
    leaves = np.flatnonzero(~file["graph"][()].any(axis=1))
    row = int(np.flatnonzero(np.isin(file["target"][()], leaves))[2])
    return row, int(file["target"][row])


def copy_row(file, source, destination, keep=("index", "split")):
    def copy(name, item):
        if isinstance(item, h5py.Dataset) and name not in (*keep, "graph"):
            item[destination] = item[source]

    file.visititems(copy)


def twin_of(file, split):
    """Another row of that split with ROW's target."""
    same = (file["target"][()] == file["target"][ROW]) & (file["split"][()] == split)
    return int(np.flatnonzero(same)[0])


@pytest.mark.parametrize("scene", ["pendulum", "rewired"])
def test_sealing_alone_is_no_fault(planted, scene):
    with planted(scene):
        pass
    assert found(planted.path) == {}


def test_wrong_label(planted):
    with planted() as file:
        row, _ = leaf_row(file)
        for side in SIDES:
            file[f"{side}/labels"][row, 0] = (file[f"{side}/labels"][row, 0] + 1) % 3
    assert found(planted.path) == {"labels": [row]}


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e6])
def test_impossible_value(planted, value):
    with planted() as file:
        row, target = leaf_row(file)
        file["after/values"][row, target], file["after/labels"][row, target] = value, 2
    assert found(planted.path)["labels"] == [row]


@pytest.mark.parametrize(
    ("column", "value"),
    [("target", 9), ("target", -1), ("split", 2), ("after/labels", 7), ("before/labels", -1)],
)
def test_number_that_means_nothing(planted, cli, column, value):
    with planted() as file:
        file[column][ROW] = value
    outcome = cli("audit", planted.path, "--json")
    report = json.loads(outcome.out)
    assert (outcome.code, report["baselines"], report["target_from"]) == (1, None, None)
    assert found(planted.path) == {"columns": [ROW]}


def test_cycle(planted):
    with planted() as file:
        file["graph"][2, 0] = 1
    assert found(planted.path) == {"columns": list(range(40))}


def set_target(file, row, target, values, labels):
    for side, value, label in zip(SIDES, values, labels, strict=True):
        file[f"{side}/values"][row, target], file[f"{side}/labels"][row, target] = value, label
        file[f"{side}/measured"][row, target] = np.nan


def test_target_that_keeps_its_label(planted):
    with planted() as file:
        row, target = leaf_row(file)
        variable = planted.variables[target]
        low, high = variable.clear_spans[2]
        assert high - low > variable.min_change + 0.01
        set_target(file, row, target, (low + 0.01, high), (2, 2))
    assert found(planted.path) == {"change": [row]}


def test_target_that_barely_moves(planted):
    with planted() as file:
        row, target = leaf_row(file)
        spans = planted.variables[target].clear_spans
        set_target(file, row, target, (spans[0][1] - 0.01, spans[1][0] + 0.01), (0, 1))
    assert found(planted.path) == {"change": [row]}


def test_non_descendant_off_by_one_bit(planted):
    with planted() as file:
        row, _ = leaf_row(file)
        file["after/values"][row, 1] = np.nextafter(file["after/values"][row, 1], 0)
    assert found(planted.path) == {"non-descendants": [row]}


def test_value_in_a_margin(planted):
    with planted() as file:
        row, target = leaf_row(file)
        variable = planted.variables[target]
        near = variable.boundaries[0] - 0.99 * variable.margin
        set_target(file, row, target, (variable.range[1], near), (2, 0))
    assert found(planted.path) == {"margins": [row]}


@pytest.mark.parametrize(("side", "extent"), [("before", 0.99), ("after", np.nan)])
def test_outside_the_frame(planted, side, extent):
    with planted() as file:
        file[f"{side}/extent"][ROW] = extent
    assert found(planted.path) == {"frame": [ROW]}


def test_wrong_split(planted):
    with planted() as file:
        file["split"][ROW] = 0
    assert found(planted.path) == {"split": [ROW]}


def test_unbalanced_targets(planted):
    with planted() as file:
        copy_row(file, 1, 3)
        file["noise"][3, -1] += 1
    assert found(planted.path) == {"target-balance": [1, 3]}


def test_changes_in_one_direction(planted):
    with planted(n=200) as file:
        rose = file["after/values"][:, 0] > file["before/values"][:, 0]
        for row in np.flatnonzero((file["target"][()] == 0) & rose):
            for name in ("values", "labels", "measured", "extent", "image"):
                before, after = (file[f"{side}/{name}"] for side in SIDES)
                before[row], after[row] = after[row], before[row]
    assert found(planted.path)["directions"] == [f"{planted.variables[0].name} goes down in all 50 rows"]


def test_before_state_that_gives_the_target_away(planted):
    with planted("circuit", n=200) as file:  # its after states do, so swap the sides
        file.move("before", "other")
        file.move("after", "before")
        file.move("other", "after")
    assert list(found(planted.path)) == ["independence"]


def test_repeated_row_number(planted):
    with planted() as file:
        file["index"][14] = ROW
    assert found(planted.path)["index"] == [ROW]


def test_missing_rows(planted):
    with planted() as file:
        file.attrs["config"] = json.dumps(json.loads(file.attrs["config"]) | {"n": 41})
    assert found(planted.path) == {"index": ["its config gives 41 rows, and it has 40"]}


def test_simulator_that_disagrees(planted):
    with planted() as file:
        file["before/measured"][ROW, 2] = (
            file["before/values"][ROW, 2] + 1.01 * planted.variables[2].tolerance
        )
    assert found(planted.path) == {"simulator": [ROW]}


def test_same_image_twice(planted):
    with planted() as file:
        file["after/image"][ROW] = file["before/image"][ROW]
    assert found(planted.path) == {"images": [ROW]}


@pytest.mark.parametrize(
    ("scene", "column"), [("pendulum", "after/image"), ("pendulum", "noise"), ("rewired", "evidence/image")]
)
def test_change_after_writing(planted, scene, column):
    with planted(scene, sealed=False) as file:
        place = (ROW,) + (0,) * (file[column].ndim - 1)
        file[column][place] = file[column][place] // 2 + 7
    assert found(planted.path) == {"digests": [ROW]}


def test_changed_header(planted):
    with planted(sealed=False) as file:
        file.attrs["seed"] = 5
    assert found(planted.path) == {"fingerprints": ["fingerprint", "state_fingerprint"]}


@pytest.mark.parametrize(("split", "check"), [(1, "duplicates"), (0, "leaks")])
def test_copied_row(planted, split, check):
    with planted() as file:
        twin = twin_of(file, split)
        copy_row(file, twin, ROW)
    assert found(planted.path) == {check: [twin, ROW]}


def test_copied_images_are_a_warning(planted):
    with planted() as file:
        for side in SIDES:
            file[f"{side}/image"][ROW] = file[f"{side}/image"][0]
    assert found(planted.path) == {}
    assert found(planted.path, "warnings") == {"repeated-images": [0, ROW]}


def test_damaged_chunk_is_a_named_row(planted, cli):
    with planted(sealed=False) as file:
        offset = file["after/image"].id.get_chunk_info_by_coord((ROW, 0, 0, 0)).byte_offset
    with open(planted.path, "r+b") as raw:
        raw.seek(offset + 20)
        raw.write(b"\xff" * 40)
    outcome = cli("audit", planted.path)
    assert outcome.code == 1
    assert f"readable: stored data cannot be read: row {ROW}" in outcome.err
    assert "Failed: readable." in outcome.out


def test_evidence_that_shows_another_graph(planted):
    with planted("rewired") as file:
        file["evidence/labels"][ROW, 0, file["evidence/order"][ROW, 1]] ^= 1
    assert found(planted.path) == {"evidence": [ROW]}


def test_evidence_that_misses_a_trial(planted):
    with planted("rewired") as file:
        file["evidence/order"][ROW, 1] = file["evidence/order"][ROW, 0]
    assert found(planted.path) == {"evidence": [ROW]}


def test_shortcut_edge_that_no_evidence_could_show(planted):
    with planted("rewired") as file:
        graphs = file["graph"][()]
        row, cause, effect = np.argwhere(graphs @ graphs)[0]
        file["graph"][row, cause, effect] = 1
    assert found(planted.path) == {"evidence": [row]}


@pytest.fixture(scope="module")
def designed(tmp_path_factory):
    options = {"sampling": "unbiased", "counterfactuals": 2, "where": "ball size!=large", "size": 64}
    with dolab.generate(
        "flow", 40, out=tmp_path_factory.mktemp("d") / "a.h5", style="flat", **options
    ) as pairs:
        return pairs


def test_faults_in_marks_groups_and_conditions(designed, tmp_path):
    def after(change):
        with h5py.File(shutil.copy(designed, tmp_path / "a.h5"), "r+") as file:
            change(file)
        return found(seal(tmp_path / "a.h5"))

    def setting(name, place, value):
        return lambda file: file[name].__setitem__(place, value)

    clear = designed.read("clear")
    assert after(setting("clear", clear.argmax(), 0)) == {"marks": [clear.argmax()]}
    unmarked = after(setting("clear", slice(None), 1))
    assert {*unmarked["margins"], *unmarked["change"]} == set(np.flatnonzero(clear == 0))
    assert after(setting("group", 3, 2)) == {"groups": [3]}
    assert after(setting("noise", (3, -1), 0.5)) == {"groups": [3], "non-descendants": [3]}
    assert after(setting("shift", (3, 0), 1.0)) == {"change": [3]}
    assert after(setting("targets", 3, [1, 1, 0, 0]))["columns"] == [3]
    design = json.dumps(designed.design.to_json() | {"where": ["ball size=small"]})
    others = [pair.index for pair in designed if pair.before.labels["ball size"] != "small"]
    assert after(lambda file: file.attrs.__setitem__("design", design)) == {"conditions": others}
