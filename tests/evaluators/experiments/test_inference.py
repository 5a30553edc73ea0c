"""The references' inference, against brute force over every circuit of three lamps."""

import math
from collections import Counter
from itertools import islice, permutations, product

import pytest

import dolab
from dolab.evaluators.tasks.experiments.hypotheses import Hypotheses
from dolab.evaluators.tasks.experiments.policies import at_random, default_trials, graphs_found, greedy
from dolab.evaluators.tasks.experiments.trials import System
from dolab.scm import stream


@pytest.fixture(scope="module")
def scene():
    return dolab.load_scene("gates", {"wires": "hidden", "lamps": 3})


@pytest.fixture(scope="module")
def circuits(scene):
    """Each is as likely as any other. They are found by drawing, and not from the scene's own list."""
    drawn = (scene.draw_model(stream(number), "lamp 1") for number in range(500))
    systems = (System(scene, model, model.sample().noise) for model in drawn)
    found = {str([system.run(held) for held in system.settings(2)]): system for system in systems}
    assert len(found) == 42
    return list(found.values())


def entropy(systems, held):
    counts = Counter(str(system.run(held)) for system in systems).values()
    return -sum(count / len(systems) * math.log2(count / len(systems)) for count in counts)


def test_greedy_makes_the_most_informative_trial_and_stops_when_one_circuit_is_left(scene, circuits):
    hypotheses = Hypotheses(scene)
    for truth in circuits[::6]:
        trials, left = [truth.run({})], circuits
        while held := greedy(hypotheses, truth.variables, trials, stream()):
            assert entropy(left, held) == pytest.approx(
                max(entropy(left, each) for each in truth.settings(3))
            )
            trials.append(truth.run(held))
            left = [system for system in left if system.run(held) == trials[-1]]
        known = hypotheses.given(truth.variables, trials)
        assert left == [truth]
        assert sorted(known.graph()) == sorted(truth.model.edges)
        assert all(known.outcome(held) == truth.run(held).labels for held in truth.settings(2))


def test_an_edge_is_revealable_just_when_some_pair_of_trials_shows_it(scene, circuits):
    for system in circuits:
        shown = set()
        for cause, effect, other in permutations(system.model.names):
            for label in ("off", "on"):
                first, second = (system.run({cause: each, other: label}) for each in ("off", "on"))
                shown |= {(cause, effect)} if first.labels[effect] != second.labels[effect] else set()
        assert set(system.revealable) == shown


def test_at_the_default_choosing_matters(monkeypatch):
    monkeypatch.setattr("dolab.evaluators.tasks.experiments.policies.SIMULATED_EPISODES", 100)
    hypotheses = Hypotheses(dolab.load_scene("gates", {"wires": "hidden"}))
    trials = default_trials(hypotheses)
    chosen, drawn = (
        next(islice(graphs_found(hypotheses, policy, 60), trials - 1, None)) for policy in (greedy, at_random)
    )
    assert trials == 6
    assert 0.8 < chosen < 0.97 and drawn < chosen - 0.2


def test_a_reference_is_not_told_the_graph(boards, tmp_path):
    """After one trial, boards that looked alike get one answer, though their graphs differ."""
    run = dolab.evaluate(
        boards, "baseline:greedy-trials", tmp_path, tasks="experiment", trials=1, state="text"
    )
    assert run.summary["results"][0]["metrics"]["whole_graph"]["value"] < 0.5
    for first, second in product(run.records(), repeat=2):
        assert first["parsed"] == first["baselines"]["greedy-trials"]
        if first["details"]["seen"] == second["details"]["seen"]:
            assert first["parsed"]["edges"] == second["parsed"]["edges"]
