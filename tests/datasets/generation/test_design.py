"""The options that choose a file's states and interventions."""

import json
from collections import Counter
from itertools import combinations

import h5py
import numpy as np
import pytest
from scipy import stats

import dolab
from dolab.datasets.audit.audit import check_file
from dolab.datasets.generation.sampling import draw_group
from dolab.datasets.store.conditions import parse_condition
from dolab.datasets.store.design import Design
from dolab.scm import stream

CHANCE = 0.001  # of each statistical test failing by luck; there are fourteen
TINY = {"size": 64, "style": "flat"}


@pytest.fixture
def made(tmp_path):
    """A file that has passed the audit's checks."""

    def make(scene, n=20, **options):
        pairs = dolab.generate(scene, n, out=tmp_path / "a.h5", force=True, **TINY | options)
        assert [check for check in check_file(pairs)[0]["checks"] if not check["ok"]] == []
        return pairs

    return make


def table(states, names):
    return np.array([[state[name] for name in names] for state in states])


@pytest.mark.parametrize("name", ["pendulum", "flow"])
def test_unbiased_states_follow_the_model_and_clear_ones_do_not(name):
    scene, rng = dolab.load_scene(name), stream("reference")
    model = scene.scm
    reference = table((model.sample(rng).values for _ in range(20_000)), model.names)

    def near_a_boundary(values):
        return np.mean([not all(map(lambda v, x: v.clear_of_boundaries(x), model, row)) for row in values])

    rows = [draw_group(scene, Design(sampling="unbiased"), 0, group)[0] for group in range(500)]
    values = table((row.before.state.values for row in rows), model.names)
    assert not any(row.rejections[0] for row in rows)
    assert (
        min(stats.ks_2samp(ours, own).pvalue for ours, own in zip(values.T, reference.T, strict=True))
        > CHANCE
    )
    assert near_a_boundary(values) == pytest.approx(near_a_boundary(reference), abs=0.06)
    assert stats.pearsonr(values[:, 0], values[:, 1]).pvalue > CHANCE
    clear = table((row.before.state.values for row in rows if row.clear), model.names)
    assert near_a_boundary(clear) == 0 < len(clear)


def test_an_unbiased_new_value_is_uniform_and_knows_nothing_of_the_old_one():
    scene, name = dolab.load_scene("pendulum"), "light position"
    rows = [
        draw_group(scene, Design(sampling="unbiased", targets=(name,)), 0, group)[0] for group in range(400)
    ]
    old, new = np.array([(row.before.state[name], row.after.state[name]) for row in rows]).T
    assert stats.kstest(new, stats.uniform(-40, 80).cdf).pvalue > CHANCE
    assert stats.pearsonr(old, new).pvalue > CHANCE


def test_exactly_the_rows_that_break_a_rule_are_marked(made):
    pairs = made("pendulum", 40, sampling="unbiased")
    for pair in pairs:
        (target,) = (v for v in pair.variables if v.name == pair.target)
        old, new = pair.before.values[pair.target], pair.after.values[pair.target]
        plain = abs(new - old) >= target.min_change and target.label(new) != target.label(old)
        gaps = [
            abs(side.values[v.name] - cut) - v.margin
            for side in (pair.before, pair.after)
            for v in pair.variables
            for cut in v.boundaries
        ]
        assert pair.clear == (plain and min(gaps) >= 0)
    assert 0 < dolab.info(pairs)["clear"] == sum(pair.clear for pair in pairs) < 40


def test_a_group_has_one_before_state_one_split_and_different_after_states(made, data):
    pairs, plain = made("flow", 38, counterfactuals=5, size=96), dolab.open_pairs(data("flow"))
    assert pairs.read("group").tolist() == [index // 5 for index in range(38)]
    for start in range(0, 38, 5):
        group = pairs[start : start + 5]
        assert all((pair.before.image == group[0].before.image).all() for pair in group)
        assert {pair.split for pair in group} == {plain[start // 5].split}
        assert len({pair.target for pair in group[:3]}) == 3
        assert len({tuple(pair.after.values.values()) for pair in group}) == len(group)


def test_a_variable_with_few_labels_takes_each_before_it_repeats_one():
    design = Design(counterfactuals=3, targets=("block weight",))
    rows = draw_group(dolab.load_scene("ramp"), design, 0, 0)
    first, second, third = (row.after.state["block weight"] for row in rows)
    assert {rows[0].before.state["block weight"], first, second} == {0, 1, 2} and third in (first, second)


def test_targets_are_limited_and_balanced_and_the_file_says_so(made):
    pairs = made("pendulum", targets="Shadow_Length, light position")
    assert Counter(pair.target for pair in pairs) == {"light position": 10, "shadow length": 10}
    assert [v.name for v in pairs.variables if v.target] == ["light position", "shadow length"]


def test_several_targets_are_all_set_and_the_rest_follow(made):
    pairs, model = made("pendulum", 40, at_once=2), dolab.load_scene("pendulum").scm
    assert {pair.targets for pair in pairs} == set(combinations(model.names, 2))
    assert set(pairs.read("target")) == {-1} and pairs[0].target == ""
    for pair in pairs:
        assert all(pair.before.labels[name] != pair.after.labels[name] for name in pair.targets)
        held = model.do({name: pair.after.values[name] for name in pair.targets})
        assert held.solve(pair.noise).values == pair.after.values


def test_a_shifted_variable_still_follows_its_parents(made):
    pairs = made("flow", intervention="shift", at_once=2, targets="ball size,water level")
    level = dolab.load_scene("flow").scm["water level"].mechanism
    for pair in pairs:
        ball = pair.before.values["ball size"] + pair.shifts["ball size"]
        expected = level(ball, pair.noise["water level"]) + pair.shifts["water level"]
        assert (pair.after.values["ball size"], pair.after.values["water level"]) == (ball, expected)


def test_new_noise_goes_through_the_mechanism_and_the_simulator_measures_it(made):
    pairs, model = made("flow", intervention="noise"), dolab.load_scene("flow").scm
    for pair in pairs:
        assert [name for name in pair.noise if pair.noise[name] != pair.after_noise[name]] == [pair.target]
        assert model.solve(pair.after_noise).values == pair.after.values
        assert pair.after.measured["water level"] == pytest.approx(pair.after.values["water level"], abs=0.1)


def test_no_intervention_changes_nothing(made):
    for pair in made("circuit", 5, intervention="none"):
        assert (pair.targets, pair.after.values) == ((), pair.before.values)
        assert (pair.before.image == pair.after.image).all()


def test_conditions_hold_on_the_side_that_they_name(made):
    where = ["pendulum angle!=right", "light position=-35..20", "after: pendulum angle != right"]
    pairs = made("pendulum", where=where)
    assert "right" not in {side.labels["pendulum angle"] for x in pairs for side in (x.before, x.after)}
    assert all(-35 <= pair.before.values["light position"] <= 20 for pair in pairs)
    assert not all(-35 <= pair.after.values["light position"] <= 20 for pair in pairs)


@pytest.mark.parametrize("counterfactuals", [1, 3])
def test_a_condition_on_the_after_state_leaves_the_before_state_free(made, counterfactuals):
    pairs = made("flow", 45, where="after:ball size!=large", counterfactuals=counterfactuals)
    assert {pair.after.labels["ball size"] for pair in pairs} == {"small", "medium"}
    assert {pair.target for pair in pairs if pair.before.labels["ball size"] == "large"} == {"ball size"}


def test_every_target_can_end_in_one_label_and_the_audit_warns_that_this_tells(made):
    pairs = made("flow", 150, where="after:ball size=large")
    assert {pair.after.labels["ball size"] for pair in pairs} == {"large"}
    assert set(Counter(pair.target for pair in pairs).values()) == {50}
    assert "independence" in [warning["check"] for warning in check_file(pairs)[0]["warnings"]]


def test_a_condition_on_episodes_does_not_give_the_target_away():
    scene, design = dolab.load_scene("rewired"), Design(where=("red lamp=on",))
    rows = [draw_group(scene, design, 0, group)[0] for group in range(200)]
    assert all(row.before.state["red lamp"] == 1 for row in rows)
    chance = np.mean([1 / len(row.model) for row in rows])
    assert stats.binomtest(sum(row.target == "red lamp" for row in rows), 200, chance).pvalue > CHANCE


@pytest.mark.parametrize(
    ("text", "accepted"),
    [
        ("pendulum angle=left", [-30]),
        (" Pendulum_Angle == “LEFT” ", [-30]),
        ("pendulum angle=left, right", [-30, 15, 30]),
        ("pendulum angle!=center", [-30, 15, 30]),
        ("pendulum angle=left..center", [-30, -15, 0]),
        ("pendulum angle=\u221215..15", [-15, 0, 15]),
        ("pendulum angle!=-15..15", [-30, 30]),
        ("pendulum angle=..0", [-30, -15, 0]),
        ("pendulum angle<0", [-30, -15]),
        ("pendulum angle>=0", [0, 15, 30]),
        ("pendulum angle>center", [15, 30]),
    ],
)
def test_conditions_as_people_write_them(text, accepted):
    model = dolab.load_scene("pendulum").scm
    for condition in (first := parse_condition(text, model)), parse_condition(first.text, model):
        assert [x for x in (-30, -15, 0, 15, 30) if condition.holds({"pendulum angle": x})] == accepted


def test_options_at_their_defaults_change_nothing(made, data):
    every = [v.name for v in dolab.load_scene("flow").scm if v.target]
    defaults = {"sampling": "clear", "counterfactuals": 1, "intervention": "hard", "at_once": 1, "frames": 0}
    pairs = made("flow", 40, size=96, targets=every[::-1], where=[], layers=[], views=[], **defaults)
    with h5py.File(data("flow")) as plain:
        assert dict(pairs.hdf5.attrs) == dict(plain.attrs) and plain.attrs["format_version"] == 3
        assert not json.loads(plain.attrs["config"]).keys() & defaults.keys()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("flow|--sampling|unbaised", "Did you mean 'unbiased'?"),
        ("flow|--counterfactuals|0", "--counterfactuals should be greater than or equal to 1"),
        ("flow|--targets|ball sise", "Did you mean 'ball size'?"),
        ("flow|--targets|water flow", "'water flow' is never intervened on"),
        ("flow|--at-once|4", "--at-once 4 needs 4 targets"),
        ("flow|--intervention|soft", "Choose from: hard, shift, noise, none"),
        ("flow|--intervention|none|--counterfactuals|2", "leave out --counterfactuals"),
        ("pendulum|--intervention|noise|--targets|shadow length", "has no noise"),
        ("circuit|--intervention|shift", "cannot be shifted"),
        ("flow|--where|ball size", "--where takes NAME=LABEL"),
        ("flow|--where|ball size=smal", "Did you mean 'small'?"),
        ("flow|--where|ball size=small|--where|ball size=large", "None of 3,000 states"),
        ("pendulum|--where|pendulum angle=14..16", "within its margin"),
        ("pendulum|--where|after:pendulum angle>50", "after:pendulum angle>50 does not hold"),
        (
            "flow|--where|ball size=small|--where|after:ball size=large",
            "after:ball size=large does not hold in any of 1,000 rows",
        ),
        ("ramp|--size|1568|--frames|100|--layers|mask,depth", "4.5 GB of memory, and the limit is 1.0 GB"),
        ("mirrors|--sampling|unbiased|--at-once|2", "Leave out --sampling and --at-once"),
        ("flow|--layers|masks", "Did you mean 'mask'?"),
        ("flow|--views|30:100", "an elevation from 0 to 90"),
        ("flow|--views|left", "AZIMUTH:ELEVATION"),
        ("flow|--frames|8", "has no motion"),
        ("ramp|--frames|1", "--frames from 2 to 100"),
        ("mirrors|--size|0|--layers|mask", "no pictures"),
        ("--from|old.h5|--where|ball size=small", "leave out --where"),
    ],
)
def test_a_bad_option_gets_one_message_and_writes_nothing(arguments, words, cli, tmp_path):
    outcome = cli("generate", *arguments.split("|"), "-n", 3, "-o", tmp_path / "a.h5")
    assert (outcome.code, outcome.err.count("Error: ")) == (2, 1) and words in " ".join(outcome.err.split())
    assert not list(tmp_path.iterdir())
