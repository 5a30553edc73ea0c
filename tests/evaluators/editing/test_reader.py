from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PIL import Image
from places import ROOT

import dolab
from dolab.datasets.generation.sampling import draw
from dolab.evaluators.editing.reading import matching
from dolab.evaluators.editing.reading.self_test import check_reader, distorted
from dolab.simulators.shapes import NAME, NAMES

SEESAW = str(ROOT / "examples" / "seesaw.py")


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    @cache
    def make(scene, **parameters):
        out = tmp_path_factory.mktemp("reader") / "data.h5"
        pairs = dolab.generate(scene, n=4, style="flat", parameters=parameters, out=out, workers=1)
        return dolab.PictureReader(pairs, scene)

    return make


def read(reader, pair, pixels):
    return reader.read(pair, Image.fromarray(np.asarray(pixels, np.uint8))).labels


@pytest.mark.parametrize(
    ("scene", "parameters"), [("pendulum", {}), ("mirrors", {"steps": 2}), ("gates", {"steps": 2})]
)
def test_each_picture_reads_as_what_it_shows(reader, scene, parameters):
    reader = reader(scene, **parameters)
    for pair in reader.pairs:
        assert read(reader, pair, pair.after.image) == pair.after.labels
        assert read(reader, pair, pair.before.image) == pair.before.labels
        alone = pair.before.labels | {pair.target: pair.after.labels[pair.target]}
        assert read(reader, pair, reader.target_only(pair)) == alone


def test_the_reader_never_looks_at_the_answer(reader):
    reader = reader("pendulum")
    pair = reader.pairs[0]
    blind = replace(pair, after=None, target=None, targets=None, after_noise=None)
    assert read(reader, blind, pair.after.image) == pair.after.labels


def test_a_users_scene_passes_the_self_test_though_most_of_it_moves(reader, monkeypatch):
    monkeypatch.setattr(matching, "EXAMPLES", 200)
    reader = reader(SEESAW)
    check = check_reader(reader, reader.pairs[:2])
    assert (check.right, check.right_exact, check.wrong_exact) == (2, 2, 0) and check.wrong >= 4


def test_the_aligned_picture_lies_on_the_truth(reader):
    reader = reader("pendulum")
    pair = reader.pairs[0]
    edited = distorted(Image.fromarray(pair.after.image), np.random.default_rng(0))
    pictures = edited.resize((256, 256)), reader.read(pair, edited).aligned
    raw, aligned = (np.abs(np.asarray(each, float) - pair.after.image).mean() for each in pictures)
    assert aligned < raw / 3


@pytest.mark.parametrize(("scene", "parameters"), [("pendulum", {}), ("gates", {"steps": 2})])
def test_what_does_not_show_the_scene_is_unreadable(reader, scene, parameters):
    reader = reader(scene, **parameters)
    pair = reader.pairs[0]
    noise = np.random.default_rng(0).integers(0, 256, (200, 300, 3))
    for pixels in (noise, np.zeros((64, 64)), np.full((1, 1, 4), 255), pair.after.image[::-1]):
        assert read(reader, pair, pixels) is None


def test_an_object_that_is_missing_or_drawn_twice_gets_no_label(reader):
    reader = reader("pendulum")
    pair = next(pair for pair in reader.pairs if pair.target == "pendulum angle")
    twice = read(reader, pair, np.minimum(pair.before.image, pair.after.image))
    assert twice["pendulum angle"] is None and twice["light position"] == pair.after.labels["light position"]

    after = draw(reader.scene, 0, pair.index).after
    kept = [NAMES.get(code) != "shadow" for code in after.shapes[:, NAME]]
    shadowless = reader.scene.render(replace(after, shapes=after.shapes[kept]), "flat")
    assert read(reader, pair, shadowless) == pair.after.labels | {
        "shadow length": None,
        "shadow position": None,
    }


def test_a_beam_that_stops_at_its_last_mirror_reaches_no_gate(reader):
    reader = reader("mirrors", steps=8)
    for pair in reader.pairs:
        after = draw(reader.scene, 0, pair.index).after
        cut = replace(after, shapes=after.shapes[:-3])  # the last run and its arrowhead
        labels = read(reader, pair, reader.scene.render(cut, "flat", reader.pairs.size))
        assert labels == pair.after.labels | {"exit gate": None}


def test_scores_give_nothing_for_leaving_the_picture_alone(reader):
    for pair in reader("gates", steps=2).pairs:
        assert dolab.score_labels(pair, pair.after.labels) == {
            "target": 1,
            "effects": 1,
            "rest": 1,
            "exact": 1,
        }
        assert dolab.score_labels(pair, pair.before.labels) == {
            "target": 0,
            "effects": 0,
            "rest": 1,
            "exact": 0,
        }
        assert dolab.score_labels(pair, None) == {"target": 0, "effects": 0, "rest": 0, "exact": 0}
    assert "rest" not in dolab.score_labels(reader("mirrors", steps=2).pairs[0], None)
