"""Files of every version say the same of their rows, and can be built on."""

import shutil
from pathlib import Path

import h5py
import pytest
from generating import SMALL, scene_file

import dolab
from dolab.datasets.store.migration import migrated

RELEASED = Path(__file__).parents[2] / "released"


def test_a_released_episode_shows_its_buttons_as_a_new_one_does(data):
    old, new = dolab.open_pairs(RELEASED / "episodes-1-rewired-1.h5"), dolab.open_pairs(data("rewired"))
    assert old.header.attrs["words"] == new.header.attrs["words"]  # which the fingerprints cover
    assert old.words.input == new.words.input == dolab.load_scene("rewired").words().input
    for pair in old:
        assert [(name, each.phrase, each.label) for name, each in pair.before.inputs.items()] == [
            (name, f"whether the button of the {name} is pressed", "yes" if pair.noise[name] else "no")
            for name in pair.readable
        ]
        assert {each.name for each in pair.readings} == {f"{name} input" for name in pair.descendants}
    assert any(pair.readings for pair in old)


def test_a_scene_words_its_own_inputs(tmp_path):
    scene = scene_file(tmp_path, "rewired")
    words = (
        "def words(self): return __import__('dataclasses').replace(super().words(), input='{name} is held')"
    )
    scene.write_text(f"{scene.read_text()}\n    {words}\n")
    pair = dolab.generate(scene, 1, out=tmp_path / "a.h5", **SMALL)[0]
    assert pair.before.inputs[pair.target].phrase == f"whether {pair.target} is held"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("pairs-1-flow-1", (True, False, False, False)),
        ("episodes-1-rewired-1", (False, True, True, False)),
        ("puzzles-1-mirrors-1", (False, False, False, True)),
        ("puzzles-3-mirrors-1", (False, False, False, True)),
    ],
)
def test_a_file_says_what_its_rows_show_and_ask(name, said):
    pairs = dolab.open_pairs(RELEASED / f"{name}.h5")
    assert (pairs.fixed_graph, pairs.hides_graph, pairs.has_evidence, pairs.own_questions) == said
    assert bool(pairs.steps) == bool(pairs.min_size) == (not pairs[0].readable) == pairs.own_questions
    assert tuple(each.name for each in pairs[0].asked_variables) == pairs[0].asked


@pytest.mark.parametrize("scene", ["pendulum", "flow", "ramp"])
def test_a_file_without_numbered_marks_is_repeated_and_extended_without_them(scene, tmp_path):
    old = dolab.open_pairs(RELEASED / f"pairs-1-{scene}-1.h5")
    new = dolab.regenerate(old, out=tmp_path / "a.h5")
    assert (new.format_version, new.words, new.config["parameters"]["numbered"]) == (3, old.words, False)
    assert migrated(new.header.attrs)["config"] == new.header.attrs["config"]
    if new.fingerprint != old.fingerprint:
        pytest.skip("this platform draws other pixels")
    grown = dolab.generate(n=len(old) + 1, out=shutil.copy(old, tmp_path / "b.h5"), extend=True)
    assert (len(grown), grown.words) == (len(old) + 1, old.words)


@pytest.mark.parametrize("where", [None, "after:ball size=large"])
def test_shards_of_two_versions_merge_unless_their_rules_differ(where, tmp_path):
    shards = [tmp_path / "0.h5", tmp_path / "1.h5"]
    for place, path in enumerate(shards):
        dolab.generate("flow", 2, out=path, shard=(place, 2), where=where, **SMALL).close()
    with h5py.File(shards[0], "r+") as file:
        file.attrs["format_version"] = 2
        del file.attrs["notes_digest"]
    if where:
        with pytest.raises(dolab.InputError, match="format version is 3, not 2"):
            dolab.merge(shards, out=tmp_path / "a.h5")
    else:
        assert dolab.merge(shards, out=tmp_path / "a.h5").format_version == 3
