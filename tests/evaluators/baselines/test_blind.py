"""Blind must find whatever a prompt gives away, and must use nothing else."""

import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sealing import edited
from vlm_toy import write_toy

import dolab
from dolab.evaluators.backends.baselines.blind.baseline import Blind
from dolab.evaluators.backends.baselines.blind.votes import Context, Example, Votes
from dolab.evaluators.tasks.loading import BUILT_IN, PAPER_TASKS
from dolab.evaluators.tasks.question import PROTOCOLS, Framing

STRICT = Framing("strict")
TASKS = [BUILT_IN[name] for name in PAPER_TASKS]
STRUCTURE, _, TARGET, COUNTERFACTUAL = TASKS


def answers(pairs, task, framing=STRICT):
    """(blind's answer, the right one) for every query question."""
    learner = Blind(pairs, framing)
    rows = (pairs[int(position)] for position in pairs.positions("query"))
    return [
        (learner.answer(task, asked), right)
        for row in rows
        for asked, right in task.questions(pairs, row, framing)
    ]


def share_right(given):
    return np.mean([answer == right for answer, right in given])


def best(votes, context):
    return votes.outcomes[votes.weights(context).argmax()]


@pytest.fixture
def episodes(data):
    with dolab.open_pairs(data("rewired", n=300)) as pairs:
        yield pairs


def test_bandwidth_follows_the_data():
    rng, grid = random.Random(0), [step / 100 for step in range(100)]
    stripes = Votes(Example(Context((), x), int(x * 10 + 0.01) % 2) for x in grid * 3)
    assert [best(stripes, Context((), x)) for x in (0.045, 0.145, 0.245, 0.945)] == [0, 1, 0, 1]
    noise = Votes(Example(Context((), x), rng.random() < 0.7) for x in grid * 3)
    assert all(best(noise, Context((), x)) for x in grid)


def test_facts_that_do_not_matter_are_ignored():
    rng = random.Random(0)
    rows = [tuple(rng.randrange(4) for _ in range(6)) for _ in range(400)]
    votes = Votes(Example(Context(row), (row[1] + row[4]) % 4) for row in rows[:200])
    assert np.mean([best(votes, Context(row)) == (row[1] + row[4]) % 4 for row in rows[200:]]) > 0.97


def test_merit_is_the_leave_one_out_brier_score():
    outcomes, ways = "aaabbc", {"a": 1, "b": 2, "c": 3}
    expected = 0
    for held, outcome in enumerate(outcomes):
        rest = outcomes[:held] + outcomes[held + 1 :]
        each = {name: rest.count(name) / len(rest) / count for name, count in ways.items()}
        expected += 2 * each[outcome] - sum(ways[name] * share**2 for name, share in each.items())
    assert Votes([Example(Context(), each) for each in outcomes], ways).merit == pytest.approx(expected, 1e-4)


def test_the_stated_number_is_used(data):
    """The answer is made to follow from the number, within a label."""

    def telling(row):
        ((question, answer),) = COUNTERFACTUAL.pose(row)
        variable, last = question.intervention.variable, question.variables[-1]
        low, high = variable.clear_spans[variable.label_index(question.intervention.value)]
        state = {each.name: each.labels[0] for each in question.variables}
        state[last.name] = last.labels[question.intervention.value > (low + high) / 2]
        return [(question, state | {variable.name: answer[variable.name]})]

    with dolab.open_pairs(data("flow", n=300)) as pairs:
        assert share_right(answers(pairs, replace(COUNTERFACTUAL, pose=telling))) > 0.8


def test_stated_labels_answer_the_papers_counterfactual(data):
    with dolab.open_pairs(data("circuit", n=200)) as pairs:
        assert share_right(answers(pairs, COUNTERFACTUAL, Framing("paper"))) > 0.93
        assert 0.5 < share_right(answers(pairs, COUNTERFACTUAL)) < 0.75
        assert share_right(answers(pairs, STRUCTURE)) == 1


@pytest.mark.parametrize("leak", ["none", "option", "evidence"])
def test_an_order_that_gives_the_target_away(episodes, leak):
    def leaking(row):
        ((question, target),) = TARGET.pose(row)
        if leak == "option":
            question = replace(question, kind=dolab.WhichTarget(sorted(question.options, key=target.__eq__)))
        if leak == "evidence":
            question = replace(
                question, evidence=tuple(sorted(question.evidence, key=lambda e: e[0] != target))
            )
        return [(question, target)]

    score = share_right(answers(episodes, replace(TARGET, pose=leaking)))
    assert score < 0.34 if leak == "none" else score == 1


@pytest.mark.parametrize("leak", [False, True])
def test_evidence_in_causal_order_gives_edges_away(episodes, leak):
    def leaking(row):
        lit = {trial.name: list(trial.labels.values()).count("on") for trial in row.pair.evidence}
        for question, answer in STRUCTURE.pose(row):
            ordered = tuple(sorted(question.evidence, key=lambda trial: -lit[trial[0]]))
            yield replace(question, evidence=ordered) if leak else question, answer

    given = answers(episodes, replace(STRUCTURE, pose=leaking))
    balanced = np.mean([share_right(each for each in given if each[1] == word) for word in ("yes", "no")])
    low, high = (0.62, 1) if leak else (0.46, 0.54)
    assert low < balanced < high


def test_lamps_share_their_examples(episodes):
    """Names and order tell nothing here, so they must not sway it: like questions get like answers."""
    learner, said = Blind(episodes, STRICT), {}
    for pair in episodes:
        ((question, _),) = COUNTERFACTUAL.questions(episodes, pair, STRICT)
        labels = sorted(learner.answer(COUNTERFACTUAL, question).values())
        assert said.setdefault((len(labels), question.intervention.label), labels) == labels
    given = answers(episodes, COUNTERFACTUAL)
    assert share_right(given) > 0.15  # a uniform guess gets 0.06


@pytest.mark.parametrize("scene", ["pendulum", "rewired"])
def test_no_pixel_and_no_query_row_is_read(data, tmp_path, scene):
    spoiled = shutil.copy(data(scene), tmp_path / "spoiled.h5")
    with edited(spoiled) as file:
        for name in ("before/values", "after/values", "before/labels", "after/labels", "target"):
            file[name][...] = (file[name][()].T * (file["split"][()] == 0)).T
        for name in {"before", "after", "evidence"} & set(file):
            file[f"{name}/image"][...] = np.zeros(file[f"{name}/image"].shape, np.uint8)
    with dolab.open_pairs(data(scene)) as sound, dolab.open_pairs(spoiled) as other:
        for framing in map(Framing, PROTOCOLS):
            first, second = Blind(sound, framing), Blind(other, framing)
            for task in TASKS:
                for position in sound.positions("query"):
                    for question, _ in task.questions(sound, sound[int(position)], framing):
                        assert first.answer(task, question) == second.answer(task, question)


@pytest.mark.parametrize("scene", ["pendulum", "rewired"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("shard", [None, (1, 2)], ids=["one support row", "none"])
def test_few_support_rows(tmp_path, scene, protocol, shard):
    with dolab.generate(scene, n=2, size=96, style="flat", shard=shard, out=tmp_path / "few.h5") as pairs:
        run = dolab.evaluate(pairs, "baseline:blind", tmp_path / "run", protocol=protocol, images=bool(shard))
    assert {record["status"] for record in run.records()} == {"ok"}
    (record,) = (each for each in run.records() if each["task"] == "counterfactual")
    assert record["parsed"][record["target"]] == record["answer"][record["target"]]


def test_it_stands_beside_every_score(tmp_path):
    toy = write_toy(tmp_path / "toy.h5", n=60)
    alone = dolab.evaluate(toy, "baseline:blind", tmp_path / "alone").summary["results"]
    beside = dolab.evaluate(toy, lambda messages: "No", tmp_path / "beside").summary["results"]
    assert len(beside) == len(TASKS)
    for own, other in zip(alone, beside, strict=True):
        for metric, estimate in own["metrics"].items():
            assert other["baselines"]["blind"][metric]["value"] == estimate["value"]
