import runpy
from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from places import ROOT

import dolab as dl
from dolab.scm import stream
from dolab.simulators.scenes import board, gates

SOLVER = runpy.run_path(str(ROOT / "benchmarks" / "steps" / "gates.py"))


def prompt_of(scene, puzzle):
    text = scene.describe(dl.State(puzzle.factual.values, {}, layout=puzzle.layout))
    words = scene.words()
    return "\n".join([text, puzzle.intervention, *(words.variables[name] for name in puzzle.asked)])


@pytest.mark.parametrize(("steps", "rows"), [(1, 10), (2, 5), (13, 3), (64, 1), (65, 1)])
def test_the_text_gives_the_answer_and_every_column_changes_without_going_dark(steps, rows):
    scene = dl.load_scene("gates", {"steps": steps})
    for row in (scene.draw_row(stream(steps, index)) for index in range(rows)):
        prompt = prompt_of(scene, row.puzzle)
        assert SOLVER["solve"](prompt) == row.puzzle.answer
        question = SOLVER["from_text"](prompt)
        assert len(question.columns) == steps + 1 == row.after.steps + 1
        for column in question.columns[:-1]:
            before, after = (question._replace(asked=column).outcome(held) for held in ({}, question.held))
            assert before != after and "on" in before and "on" in after


def test_the_longest_circuit_is_a_small_row_whose_text_gives_the_answer(tmp_path):
    pairs = dl.generate("gates", 1, parameters={"steps": 1024}, out=tmp_path / "gates.h5")
    (pair,) = pairs
    prompt = "\n".join([pair.before.text, pair.intervention, *map(pairs.words.variables.get, pair.asked)])
    assert SOLVER["solve"](prompt) == tuple(pair.after.labels[name] for name in pair.asked)
    assert len(SOLVER["from_text"](prompt).columns) == 1025 and pairs.path.stat().st_size < 2**20


def test_working_back_through_all_but_the_first_gates_leaves_every_answer_open():
    scene = dl.load_scene("gates", {"steps": 4})
    puzzles = [scene.draw_puzzle(stream(index)) for index in range(200)]
    for puzzle in puzzles[:20]:
        question = SOLVER["from_text"](prompt_of(scene, puzzle))
        states = (zip(question.columns[1], state, strict=True) for state in product((0, 1), repeat=4))
        assert len(set(map(question.outcome, states))) == 8
    for guess in SOLVER["SHORTCUTS"].values():
        assert sum(tuple(guess(prompt_of(scene, puzzle))) == puzzle.answer for puzzle in puzzles) < 45


def test_wires_never_come_within_six_pixels_except_to_cross_at_a_right_angle():
    scene = dl.load_scene("gates", {"steps": 10})
    for index in range(5):
        ends = {name: [] for name in scene.chips}
        for name, _, parents in gates.gates_of(scene.draw_puzzle(stream(index)).layout):
            for pin, parent in enumerate(parents):
                ends[parent].append((scene.chips[name], pin))
        runs = [
            (
                name,
                np.array(shape.centre[:2]),
                np.abs(shape.axes[6:8]) * shape.half[2],
                np.abs(shape.axes[6:8]),
            )
            for name in filter(ends.get, ends)
            for shape in board._wire(scene.chips[name], *ends[name])
            if shape.half[0] == board.WIRE_RADIUS and max(np.abs(shape.axes[6:8])) > 0.999
        ]
        room = 6 / scene.resolution + 2 * board.WIRE_RADIUS
        for (one, here, reach, way), (other, there, extent, other_way) in combinations(runs, 2):
            apart = np.abs(here - there)
            if one != other and (apart < reach + extent + room).all():
                assert way @ other_way < 0.001 and (apart < reach + extent - room).all()


def test_every_picture_fits_and_no_smaller_one_is_accepted(tmp_path):
    assert max(gates.Gates({"steps": steps}).picture_size for steps in range(1, 65)) <= 1568
    with pytest.raises(dl.InputError, match="too small to read"):
        dl.generate("gates", 1, size=512, out=tmp_path / "small.h5")


def test_readings_are_what_the_text_says():
    scene = dl.load_scene("gates", {"steps": 3})
    for puzzle in (scene.draw_puzzle(stream(index)) for index in range(20)):
        question = SOLVER["from_text"](prompt_of(scene, puzzle))
        for reading in puzzle.readings:
            (lamp,) = (int(word) for word in reading.phrase.split() if word.isdigit())
            kind, sources = question.gates.get(lamp, (None, [None]))
            said = {
                "kind": f"{kind} gate",
                "wire": str(sources[0]),
                "lamp": gates.LABELS[question.drawn[lamp]],
            }
            assert reading.label == said[reading.name.split()[1]]


def test_it_is_the_wires_in_the_world_that_are_traced(monkeypatch):
    def from_the_neighbour(chip, *ends, wire=board._joints):
        return wire(chip._replace(y=chip.y + (1 if chip.track % 2 else -1)), *ends)

    monkeypatch.setattr(board, "_joints", from_the_neighbour)
    with pytest.raises(dl.CheckFailed, match="simulator"):
        dl.load_scene("gates").draw_row(stream(0))


HIDDEN = {"wires": "hidden"}


def test_hidden_circuits_look_alike_and_favour_no_order():
    scene = dl.load_scene("gates", HIDDEN)
    models = [scene.draw_model(stream(index), "lamp 1") for index in range(600)]
    counts = Counter(edge for model in models for edge in model.edges)
    assert len(counts) == 12 and max(counts.values()) < 1.35 * min(counts.values())
    assert {model.names for model in models} == {scene.scm.names}
    shapes = set()
    for model in models[:30]:
        rest = model.sample()
        shapes.add(scene.observe(dl.State(rest.values, rest.noise, (), model.edges)).shapes.tobytes())
    assert len(shapes) == 1


def test_holding_lamps_tells_every_hidden_circuit_apart_and_the_simulator_agrees():
    scene = dl.load_scene("gates", HIDDEN | {"lamps": 3})
    models = [scene.draw_model(stream(index), "lamp 1") for index in range(500)]
    circuits = {(model.edges, *model.sample().noise.values()): model for model in models}
    assert len(circuits) == 42  # 15 graphs without a gate, and 9 with one of three kinds
    trials = [
        {name: value for name, value in zip(scene.scm.names, values, strict=True) if value is not None}
        for values in product((None, 0, 1), repeat=3)
    ]
    outcomes = set()
    for model in circuits.values():
        results = [model.counterfactual(model.sample(), held) for held in trials]
        outcomes.add(str([result.values for result in results]))
        for held, result in zip(trials, results, strict=True):
            seen = scene.observe(dl.State(result.values, result.noise, tuple(held), model.edges))
            assert all(
                seen.measured[name] == value for name, value in result.values.items() if name not in held
            )
    assert len(outcomes) == len(circuits)


def test_a_hidden_file_has_no_evidence_and_audits_and_extends(cli, tmp_path):
    out = tmp_path / "hidden.h5"
    options = ("--set", "wires=hidden", "--size", 96, "--style", "flat", "-o", out)
    assert cli("generate", "gates", "-n", 160, *options).code == 0
    assert cli("generate", "gates", "-n", 162, "--extend", "-o", out).code == 0
    with dl.open_pairs(out) as pairs:
        assert (len(pairs), pairs.tasks, pairs[161].evidence) == (162, ("experiment",), ())
    assert dl.audit(out)["ok"]
    with pytest.raises(dl.InputError, match="steps"):
        dl.load_scene("gates", HIDDEN | {"steps": 3})
