import runpy

import pytest
from places import ROOT

from dolab.evaluators.backends import early_stop
from dolab.evaluators.horizon.curve import Point, Posterior, above_chance
from dolab.evaluators.horizon.estimate import Outcome, by_tokens, estimate_horizon
from dolab.evaluators.horizon.rounds import ladder, most_steps, next_round

BENCHMARK = runpy.run_path(str(ROOT / "benchmarks" / "bench_horizon.py"))


def outcomes(points, limit=None):
    return [Outcome("", p.steps, p.chance, k < p.right, limit) for p in points for k in range(p.n)]


def expected(curve, chance=0.25, n=400):
    """The points of a model that has exactly its expected score at each rung."""
    return [Point(s, n, round(n * (chance + (1 - chance) * curve(s))), chance) for s in ladder(1, 256)]


@pytest.mark.parametrize(("slope", "ceiling"), [(0.8, 1), (4, 1), (2, 0.7)])
def test_the_fit_recovers_a_curve_with_guessing_taken_out(slope, ceiling):
    assert above_chance(20, 20, slope, ceiling) == pytest.approx(0.5)
    found = estimate_horizon(
        outcomes(expected(lambda steps: above_chance(steps, 20, slope, ceiling))), (1, 256)
    )
    assert found.value == pytest.approx(20, rel=0.04) and found.ci[0] < 20 < found.ci[1]
    assert vars(found.curve) == pytest.approx({"slope": slope, "ceiling": ceiling}, rel=0.15)


@pytest.mark.parametrize(
    ("curve", "bound", "ci", "words"),
    [
        (lambda steps: 1, "above", [256, None], "above 256"),
        (lambda steps: 0, "below", [None, 1], "below 1"),
        (lambda steps: -1 / 3, "below", [None, 1], "below 1"),
        (lambda steps: 0.35, "below", [None, 1], "below 1"),
    ],
)
def test_a_horizon_off_the_scale_has_a_bound_and_no_value(curve, bound, ci, words):
    found = estimate_horizon(outcomes(expected(curve)), (1, 256))
    assert (found.value, found.bound, found.ci) == (None, bound, ci)
    assert str(found) == words


def test_a_horizon_just_off_the_scale_is_only_probably_so():
    points = expected(lambda steps: above_chance(steps, 300, 1.5, 1), n=20)
    found = estimate_horizon(outcomes(points), (1, 256))
    assert str(found).startswith("probably above 256 (at least ")


def test_no_value_is_given_beyond_the_steps_that_were_asked():
    found = estimate_horizon(outcomes(Point(steps, 4, 4, 0.125) for steps in (1, 2, 4, 8)), (1, 1024))
    assert (found.value, found.bound, found.ci) == (None, "above", [8, None])


def test_the_ladder_holds_the_ends_of_any_scale():
    assert ladder(1, 8) == [1, 2, 3, 4, 6, 8]
    assert ladder(5, 20) == [5, 6, 8, 11, 16, 20]
    assert ladder(3, 3) == [3]


def test_questions_start_low_and_then_gather_near_the_horizon():
    assert next_round([], (1, 256), 200) == dict.fromkeys([1, 2, 4, 8], 4)
    so_far = outcomes(expected(lambda steps: above_chance(steps, 20, 2, 1), n=6))
    chosen = next_round(so_far, (1, 256), 200)
    assert chosen.total() == 48 and sum(n for steps, n in chosen.items() if 11 <= steps <= 32) > 32
    assert next_round(so_far, (1, 256), 99).total() == 3
    assert not next_round(so_far, (1, 256), 96)


def test_steps_whose_requests_all_failed_are_not_asked_again():
    so_far = outcomes(Point(steps, 4, 4, 0.125) for steps in (1, 2, 4, 8))
    assert max(next_round(so_far, (1, 256), 200)) == 64
    assert max(next_round(so_far + outcomes([Point(32, 4, 0, 0.125)], "failures"), (1, 256), 200)) == 23


def test_prompts_that_outgrow_the_context_do_not_stop_the_run():
    chosen = next_round(outcomes(Point(steps, 50, 50, 0.125) for steps in (1, 2, 4, 8)), (1, 1024), 1000)
    assert min(chosen) > 8 and 0 < chosen.total() < early_stop.LIMIT


def test_a_faultless_model_is_asked_over_the_whole_scale_and_no_higher_than_the_dry_run_allows_for():
    so_far = []
    while more := next_round(so_far, (1, 4096), 100):
        so_far += outcomes(Point(steps, n, n, 0.125) for steps, n in sorted(more.items()))
    assert all(each.steps <= most_steps(place, 1, 4096) for place, each in enumerate(so_far))
    assert {each.steps for each in so_far} == set(ladder(1, 4096))
    assert [most_steps(place, 1, 4096) for place in (15, 16, 27, 28, 99_999)] == [8, 64, 64, 512, 4096]


@pytest.mark.parametrize("limit", ["wherever it would be wrong", "every chain over half the horizon"])
def test_limits_that_decide_a_horizon_give_a_true_bound_and_end_the_run(limit):
    bounds, true, share, asked = BENCHMARK["measure_limited"](limit, 6.6, 5, 200)
    assert (bounds, true) == (1, 1) and 0.35 < share < 1 and asked < 120


@pytest.mark.parametrize("limit", ["every chain over 4 times the horizon", "2% of questions"])
def test_stray_limits_leave_a_good_estimate(limit):
    bounds, true, _, asked = BENCHMARK["measure_limited"](limit, 6.6, 5, 200)
    assert (bounds, asked) == (0, 200) and true >= 0.8


@pytest.mark.parametrize(
    ("right", "limited", "words"),
    [
        ({1: 9, 4: 9, 8: 40}, {8: 4}, "above 8"),
        ({1: 1, 2: 1, 4: 1}, {2: 1}, "below 1"),
        ({1: 40, 2: 40, 4: 40}, {6: 9, 8: 9}, "at least 4.0 (limited by tokens)"),
        ({}, {1: 9, 2: 9}, "at least 0 (limited by tokens)"),
        ({1: 1}, {1: 40}, "at least 0 (limited by tokens)"),
    ],
)
def test_a_cut_is_neither_a_wrong_answer_nor_a_right_one(right, limited, words):
    answered = outcomes(Point(steps, max(n, 9), n, 0.125) for steps, n in right.items())
    cut = outcomes((Point(steps, n, 0, 0.125) for steps, n in limited.items()), "tokens")
    assert str(estimate_horizon(answered + cut, (1, 8))) == words


def test_a_budget_of_tokens_buys_the_steps_that_it_pays_for_up_to_where_replies_were_cut():
    solved = [Outcome("", steps, 0.125, True, None, 100 * steps) for steps in ladder(1, 32)]
    cut = [Outcome("", steps, 0.125, False, "tokens", 4096) for steps in (45, 64)]
    found = by_tokens((solved + cut) * 10, (1, 256))
    assert [each.tokens for each in found] == [128, 256, 512, 1024, 2048, 4096]
    assert [each.value for each in found] == pytest.approx([x.tokens / 100 for x in found], rel=0.2)
    timed_out = [Outcome("", steps, 0.125, False, "time", 1500) for steps in (45, 64)]
    assert by_tokens((solved + timed_out) * 10, (1, 256))[:4] == found[:4]
    assert all(each.tokens < 4096 for each in by_tokens((solved + timed_out) * 10, (1, 256)))


def test_more_answers_narrow_the_interval():
    few, many = (Posterior(expected(lambda s: 0.5 ** (s / 14), n=n), (1, 256)) for n in (10, 160))
    (low, high), (least, most) = (each.quantiles([0.025, 0.975]) for each in (few, many))
    assert low < least < most < high
