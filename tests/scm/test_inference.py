import pytest

import dolab as dl
from dolab.scm import probability
from dolab.scm.inference import Ladders

NO_YES = ("no", "yes")


def flag(name, mechanism=None, **more):
    return dl.Variable(name, NO_YES, kind="ordered", mechanism=mechanism, **more)


def exactly(value):
    return (pytest.approx(value), 0)


def firing_squad():
    """The court orders it 3 times in 10. A also fires from nerves 1 time in 10. Either shot kills."""
    return dl.SCM(
        [
            flag("order", noise=dl.Choice(7, 3)),
            flag("a", lambda order, noise: order or noise, noise=dl.Choice(9, 1)),
            flag("b", lambda order: order),
            flag("death", lambda a, b: a or b),
        ]
    )


def test_the_firing_squad():
    model, dead = firing_squad(), {"death": "yes"}
    # Seeing that A held fire means that there was no order. Stopping A leaves B, who fires on 0.3.
    assert probability(model, dead, given={"a": "no"}) == (0, 0)
    assert probability(model, dead, do={"a": "no"}) == exactly(0.3)
    # Death has 0.3 + 0.7 * 0.1 = 0.37, of which 0.07 is nerves alone. Only then would stopping A save him.
    assert probability(model, {"death": "no"}, given=dead, do={"a": 0}) == exactly(0.07 / 0.37)


def kidney_stones(noise, recovers):
    """Half of the stones are large. Surgery is chosen for 3 in 4 of those, and for 1 in 4 of the small."""
    return dl.SCM(
        [
            flag("large"),
            flag("surgery", lambda large, noise: noise < 1 + 2 * large, noise=dl.Choice(1, 1, 1, 1)),
            flag("cured", recovers, noise=noise),
        ]
    )


@pytest.mark.parametrize("noise", [dl.Choice(*[1] * 10), dl.Uniform(0, 10)])
def test_simpsons_paradox(noise):
    # Of ten patients, 8 with small stones recover and 2 with large ones. Surgery cures one more of each.
    model = kidney_stones(noise, lambda large, surgery, noise: noise < 8 - 6 * large + surgery)
    cases = [
        ({"surgery": "yes"}, {}, 0.75 * 0.3 + 0.25 * 0.9),
        ({"surgery": "no"}, {}, 0.25 * 0.2 + 0.75 * 0.8),
        ({}, {"surgery": "yes"}, 0.5 * 0.3 + 0.5 * 0.9),
        ({}, {"surgery": "no"}, 0.5 * 0.2 + 0.5 * 0.8),
        # Of the untreated 0.35 were not cured, and 1 in 10 of all the untreated would have been: 0.1.
        ({"surgery": "no", "cured": "no"}, {"surgery": "yes"}, 0.1 / 0.35),
    ]
    for given, do, truth in cases:
        value, error = probability(model, {"cured": "yes"}, given=given, do=do, samples=4000)
        assert (error == 0) if isinstance(noise, dl.Choice) else (0.005 < error < 0.02)
        assert value == pytest.approx(truth, abs=3 * error + 1e-12)


def test_a_continuous_model_is_sampled_with_its_error():
    scale = {"range": (-9, 9), "boundaries": [0], "noise": dl.Normal()}
    cause = dl.Variable("x", ["low", "high"], **scale)
    model = dl.SCM([cause, dl.Variable("y", ["low", "high"], mechanism=lambda x, noise: x + noise, **scale)])
    # x and y lie 45 degrees apart, so their signs agree 3 times in 4. At x = 1, y is high with Phi(1).
    for asked, truth in (({"given": {"x": "high"}}, 0.75), ({"do": {"x": 1.0}}, 0.8413)):
        value, error = probability(model, {"y": "high"}, samples=4000, **asked)
        assert 0 < error < 0.011 and abs(value - truth) < 3 * error
    assert probability(model, {"y": "high"}, do={"x": -9}, samples=100).error > 0
    with pytest.raises(dl.InputError, match="hold it at a number"):
        probability(model, {"y": "high"}, do={"x": "high"})


def test_a_long_chain_with_noise_at_each_link_stays_exact():
    links = [
        flag(f"v{k}", lambda x, noise: x != noise, parents=[f"v{k - 1}"], noise=dl.Choice(99, 1))
        for k in range(1, 101)
    ]
    model = dl.SCM([flag("v0"), *links])
    # An even number of 100 flips has (1 + 0.98^100) / 2. The same flips would pass any change on.
    assert probability(model, {"v100": "yes"}, do={"v0": "yes"}) == exactly((1 + 0.98**100) / 2)
    assert probability(model, {"v100": 1}, given={"v0": 0, "v100": 0}, do={"v0": 1}) == (1, 0)


def test_bad_questions_are_refused():
    with pytest.raises(dl.InputError, match="is impossible"):
        probability(firing_squad(), {"death": "yes"}, given={"order": "yes", "b": "no"})
    with pytest.raises(dl.InputError, match="label of 'death'"):
        probability(firing_squad(), {"death": "dead"})
    with pytest.raises(dl.InputError, match="variable"):
        probability(firing_squad(), {"death": "yes"}, do={"c": 1})


def test_a_ladder_needs_rungs_that_lie_apart():
    ladders, calm = Ladders(firing_squad()), dict.fromkeys(("order", "a", "b", "death"), "no")
    assert ladders.about("a", "yes", "death", "yes", calm) is None  # 1 on every rung
    # A fires on 0.37, and on 0.3 of that B does too. Making A fire tells nothing of B.
    found = ladders.about("a", "yes", "b", "yes", calm)
    assert found.truths == pytest.approx({"seeing": 0.3 / 0.37, "doing": 0.3, "imagining": 0})
