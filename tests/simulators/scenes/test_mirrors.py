import runpy

import pytest
from places import ROOT

import dolab as dl
from dolab.scm import stream
from dolab.simulators.scenes import mirrors

SOLVER = runpy.run_path(str(ROOT / "benchmarks" / "steps" / "mirrors.py"))


@pytest.mark.parametrize(("steps", "rows"), [(1, 8), (2, 8), (20, 4), (256, 1), (4096, 1)])
def test_the_text_alone_and_the_pixels_alone_give_the_answer(steps, rows):
    scene = dl.load_scene("mirrors", {"steps": steps})
    for row in (scene.draw_row(stream(steps, index)) for index in range(rows)):
        laws, answer = scene.words().laws, list(row.puzzle.answer)
        prompt = f"{laws}\n{scene.describe(row.before.state)}"
        assert SOLVER["solve"](prompt) == answer
        board = SOLVER["from_text"](prompt).turned()
        met = [place for place, _ in board.beam(board.laser) if board.signs[place] in "/\\"]
        assert met.count(board.ring) == 1 and len(met) - met.index(board.ring) == steps
        if steps <= 256:
            assert SOLVER["read"](scene.render(row.before, "flat", scene.picture_size), laws) == answer


def test_a_cell_has_24_pixels_or_more_in_a_picture_of_1568_or_fewer():
    for steps in (1, 17, 256):
        scene = dl.load_scene("mirrors", {"steps": steps})
        assert 24 * scene.camera.width <= scene.picture_size <= 1568
    assert dl.load_scene("mirrors", {"steps": 257}).picture_size == 0


def test_readings_are_what_the_text_says():
    scene = dl.load_scene("mirrors", {"steps": 6})
    for index in range(20):
        puzzle, _ = scene.draw_accepted(stream(index))
        text = scene.describe(dl.State(puzzle.factual.values, {}, layout=puzzle.layout))
        board = SOLVER["from_text"](f"{scene.words().laws}\n{text}")
        slant, heading, *cells, gate = puzzle.readings
        names = dict(zip(mirrors.SIGNS, mirrors.CONTENTS, strict=True))
        assert slant.label == names[board.signs[board.ring]] and f"going {heading.label}," in text
        assert (gate.label,) == puzzle.answer
        passed = [place for place, _ in board.turned().beam(board.laser)]
        for cell in cells:
            place = tuple(int(word) for word in cell.phrase.replace(",", "").split() if word.isdigit())
            assert place in passed and cell.label == names[board.signs[place]]


def test_it_is_pybullets_rays_that_are_checked(monkeypatch):
    monkeypatch.setattr(mirrors, "_mirror", mirrors._mirror.__wrapped__)
    monkeypatch.setattr(
        mirrors.dl, "box", lambda *given, turn=0, box=dl.box, **look: box(*given, turn=-turn, **look)
    )
    with pytest.raises(dl.CheckFailed, match="simulator"):
        dl.load_scene("mirrors").draw_row(stream(0))
