import runpy

import pytest
from places import ROOT

import dolab as dl
from dolab.scm import stream
from dolab.simulators.scenes import pucks

SOLVER = runpy.run_path(str(ROOT / "benchmarks" / "steps" / "pucks.py"))


@pytest.mark.parametrize("steps", [1, 2, 5, 8])
def test_the_text_alone_gives_the_chain_and_its_answer_survives_a_pixel(steps):
    scene = dl.load_scene("pucks", {"steps": steps})
    for rng in (stream(steps, index) for index in range(2)):
        row = scene.draw_row(rng)
        prompt = f"{scene.words().laws}\n{scene.describe(row.before.state)}"
        _, *plain, lettered = SOLVER["movers"](SOLVER["from_text"](prompt))
        assert (lettered,) == row.puzzle.answer and len(plain) == steps - 1
        assert all(scene.nudged(row.puzzle, rng).answer == row.puzzle.answer for _ in range(50))
    nudged = scene.nudged(row.puzzle, rng)
    seen = scene.observe(dl.State(nudged.counterfactual.values, {}, [nudged.target], layout=nudged.layout))
    assert (seen.measured[pucks.MOVED], seen.steps) == (row.after.measured[pucks.MOVED], steps)


def test_the_text_tells_the_paths_that_pybullet_draws(monkeypatch):
    drawn, trail = [], pucks._trail
    monkeypatch.setattr(
        pucks, "_trail", lambda corners, colour: drawn.append(corners) or trail(corners, colour)
    )
    layout = dl.load_scene("pucks", {"steps": 6}).draw_row(stream(0)).puzzle.layout
    ends = [
        {puck: end for puck, _, end in layout.slides(ringed)}[name]
        for ringed in (1, 0)
        for name in pucks._movers(layout.slides(ringed))
    ]
    assert [corners[-1] for corners in drawn] == pytest.approx(ends, abs=0.15)
    # The first stretch of the push shows beside the puck.
    assert abs(drawn[0][1] - drawn[0][0]) > 2.5


def test_it_is_pybullets_collisions_that_are_checked(monkeypatch):
    add = dl.World.add
    monkeypatch.setattr(dl.World, "add", lambda *given, **how: add(*given, **how | {"restitution": 0.3}))
    with pytest.raises(dl.CheckFailed, match="simulator"):
        dl.load_scene("pucks").draw_row(stream(0))
