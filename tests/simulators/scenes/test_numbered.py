import shutil

import numpy as np
import pytest
from places import ROOT

import dolab as dl
from dolab.datasets.generation.sampling import draw
from dolab.simulators.appearance import MAX_EXTENT


@pytest.mark.parametrize("name", ["pendulum", "flow", "ramp"])
def test_numbers_change_the_marks_and_words_but_no_state(name):
    plain, numbered = dl.load_scene(name, {"numbered": False}), dl.load_scene(name)
    assert numbered.words().setting.removeprefix(plain.words().setting).startswith(" The numbers")
    assert numbered.camera.extent(numbered.fresh_world().scenery) < MAX_EXTENT
    for index in range(3):
        one, other = draw(plain, 0, index), draw(numbered, 0, index)
        assert (one.before.state, one.after.state) == (other.before.state, other.after.state)
    assert (
        np.any(plain.render(one.before, "flat") != numbered.render(other.before, "flat"), axis=2).sum() > 300
    )


@pytest.mark.parametrize("name", ["pendulum", "flow", "ramp"])
def test_a_released_file_without_numbers_is_regenerated_and_extended_without_them(name, tmp_path):
    old = dl.open_pairs(shutil.copy(ROOT / "tests" / "released" / f"pairs-1-{name}-1.h5", tmp_path))
    again = dl.regenerate(old.path, out=tmp_path / "again.h5")
    assert (again.words, again.state_fingerprint) == (old.words, old.state_fingerprint)
    assert np.abs(again.read("after/image").astype(int) - old.read("after/image")).mean() < 0.05
    if again.fingerprint == old.fingerprint:  # another kind of machine may round a pixel otherwise
        rows = len(old)
        old.close()
        assert dl.generate(n=rows + 1, out=old.path, extend=True).words == again.words
