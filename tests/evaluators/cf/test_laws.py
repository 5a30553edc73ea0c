"""Intervals: groups that share a law are not independent, and a few that agree prove little."""

import numpy as np
import pytest
from cf_helpers import by_shade, group, shade, small_suite

import dolab
from dolab.evaluators.cf.intervals import mean_estimate
from dolab.evaluators.cf.metrics import METRICS, metric_estimate
from dolab.evaluators.runs.statistics import estimate


def test_more_groups_of_the_same_laws_do_not_narrow_the_interval(tmp_path):
    def summary(name, copies, laws):
        groups = [group(law, n, law=law if laws else "") for law in "ABCD" for n in range(copies)]
        (tmp_path / name).mkdir()
        suite = small_suite(tmp_path / name, groups)
        return dolab.run_suite(suite, by_law, by_shade, out=tmp_path / name / "run").summary

    def by_law(prompt):
        return shade(1 if prompt.endswith("L1") else "ABCD".index(prompt[0]) / 4)

    once, by_laws, by_groups = (
        summary("once", 1, False),
        summary("laws", 4, True),
        summary("groups", 4, False),
    )
    assert (by_laws["n"], by_laws["laws"], by_groups["laws"]) == (16, 4, None)
    assert by_laws["metrics"] == once["metrics"] and by_laws["ungated"] == once["ungated"]
    assert by_groups["metrics"]["L3"]["ci"][0] > once["metrics"]["L3"]["ci"][0]


def test_a_law_counts_once_and_unequal_laws_count_for_less():
    laws = [law for law in "ABCDEF" for _ in range(4)]
    assert mean_estimate([1] * 24, laws) == estimate([1] * 6)
    assert mean_estimate([1] * 12 + [0] * 12, laws) == estimate([0, 1] * 3)
    assert mean_estimate([0, 1] * 12, ["A"] * 24) == estimate([0.5])
    assert mean_estimate([1] * 24, [*"A" * 19, *"BCDEF"])["ci"][0] < estimate([1] * 2)["ci"][0]


@pytest.mark.parametrize("name", METRICS)
def test_a_few_groups_that_agree_get_a_wide_interval(name):
    low, high = metric_estimate(name, [[1, 1, 1]] * 4, range(4))["ci"]
    assert low < 0.6 and high >= 1


@pytest.mark.parametrize("name", METRICS)
def test_intervals_of_five_groups_cover_the_truth(name):
    rng, truth = np.random.default_rng(0), (0.9, 0.4, 0.2)
    suites = rng.binomial(2, truth, (300, 5, 3)) / 2
    intervals = filter(None, (metric_estimate(name, rows, range(5))["ci"] for rows in suites.tolist()))
    assert np.mean([low <= METRICS[name](*truth) <= high for low, high in intervals]) > 0.93
