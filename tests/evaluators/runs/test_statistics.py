import numpy as np
import pytest
from scipy import stats

from dolab.evaluators.runs.statistics import holm, paired_difference


def prr(l1, l2):
    return l2 / np.sqrt(l1)


@pytest.mark.parametrize("gains", [[1] * 12, [1 / 12] * 12, [0.25] * 11 + [1]])
def test_winning_all_twelve_rows_is_more_than_noise(gains):
    found = paired_difference(np.zeros(12), gains, greatest=1)
    low, high = found["ci"]
    assert 0 < low < found["value"] <= high <= 1
    assert 2 / 2**12 <= found["p"] < 0.01


def test_a_run_does_not_differ_from_itself():
    scores = np.random.default_rng(0).random((12, 2))
    nothing = {"value": 0, "ci": [0, 0], "p": 1}
    assert paired_difference(scores[:, 0], scores[:, 0]) == nothing
    assert paired_difference(scores, scores, statistic=prr, clusters="aabbccddeeff") == nothing


@pytest.mark.parametrize("rows", [2, 3, 4, 5])
def test_five_wins_or_fewer_can_be_luck(rows):
    assert paired_difference([0] * rows, [1] * rows)["p"] > 0.05


def test_many_rows_give_the_plain_paired_t_test():
    first, second = np.random.default_rng(0).random((2, 2000))
    found, plain = paired_difference(first, second), stats.ttest_rel(second, first)
    assert found["ci"] == pytest.approx(plain.confidence_interval(), abs=1e-4)
    assert found["p"] == pytest.approx(plain.pvalue, rel=0.01)


def test_repeating_rows_inside_their_clusters_adds_no_evidence():
    sides = np.random.default_rng(0).random((2, 10, 2))
    once = paired_difference(*sides, statistic=prr)
    repeated = paired_difference(*np.tile(sides, (1, 5, 1)), statistic=prr, clusters=[*range(10)] * 5)
    assert once["value"] == pytest.approx(prr(*sides[1].mean(axis=0)) - prr(*sides[0].mean(axis=0)))
    assert [repeated["p"], *repeated["ci"]] == pytest.approx([once["p"], *once["ci"]])


def test_what_cannot_be_computed_is_none():
    assert paired_difference([], []) == {"value": None, "ci": None, "p": None}
    assert paired_difference([0, 0], [1, 1], clusters="aa") == {"value": 1, "ci": None, "p": None}
    assert paired_difference([[0, 0]] * 3, [[1, 1]] * 3, statistic=prr)["value"] is None


@pytest.mark.parametrize(("wins", "losses", "rows"), [(0.2, 0.2, 50), (0.3, 0.1, 12), (0.9, 0.0, 12)])
def test_coverage_and_false_positives(wins, losses, rows):
    outcomes = np.random.default_rng(0).choice([1, -1, 0], (300, rows), p=[wins, losses, 1 - wins - losses])
    found = [paired_difference(each < 0, each > 0, greatest=1) for each in outcomes]
    assert np.mean([each["ci"][0] <= wins - losses <= each["ci"][1] for each in found]) > 0.93
    if wins == losses:
        assert 0.01 < np.mean([each["p"] < 0.05 for each in found]) < 0.07


def test_holms_correction():
    family = [{"p": p} for p in (0.04, None, 0.01, 0.03, 0.005, 0.9)]
    holm(family)
    assert [each["p_adjusted"] for each in family] == pytest.approx([0.09, None, 0.04, 0.09, 0.025, 0.9])
