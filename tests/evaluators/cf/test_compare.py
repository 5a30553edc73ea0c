"""Comparing generators and judges."""

import numpy as np
import pytest
from cf_helpers import Metered, asked, by_shade, group, reply, shade, shown, small_suite, values
from scipy import stats

import dolab

GROUPS = 12


@pytest.fixture
def run(tmp_path):
    """`run(name, generator, judge)` on twelve groups, which test four laws."""
    suite = small_suite(tmp_path, [group("A", n, law=f"law {n % 4}") for n in range(GROUPS)])

    def run_in(name, generator, judge=by_shade, **settings):
        return dolab.run_suite(suite, generator, judge, out=tmp_path / name, cache=False, **settings)

    return run_in


def drawing(l3):
    """Its L1 fails the gate in every fourth group, and its L3 earns `l3` or a little more."""

    def generator(prompt):
        _, number, level = prompt.split()
        return shade({"L1": int(number) % 4 / 2 % 1.25, "L2": 1, "L3": l3 + int(number) / 100}[level], prompt)

    return generator


def test_generators_get_paired_differences_of_all_five_metrics(run):
    runs = [run("a", drawing(0)), run("b", drawing(0.5)), run("c", drawing(0.5), limit=8)]
    results = dolab.compare(*runs)["results"]
    assert [(r["first"], r["second"], r["n"], r["laws"]) for r in results] == [
        (0, 1, 12, 4),
        (0, 2, 8, 4),
        (1, 2, 8, 4),
    ]
    first, second = (values(each.summary) for each in runs[:2])
    differences = {name: metric["difference"] for name, metric in results[0]["metrics"].items()}
    assert {name: found["value"] for name, found in differences.items()} == pytest.approx(
        {name: second[name] - first[name] for name in first}
    )
    assert differences["L2"] == {"value": 0, "ci": [0, 0], "p": 1, "p_adjusted": 1}
    # Only two laws pass the gate, and six groups of two laws prove nothing.
    assert differences["L3"]["value"] == pytest.approx(0.25) and differences["L3"]["p"] >= 0.5
    assert {metric["difference"]["value"] for metric in results[2]["metrics"].values()} == {0}


def test_a_steady_gain_over_independent_groups_survives_holm_s_correction(tmp_path):
    suite = small_suite(tmp_path, [group("A", n) for n in range(24)])
    runs = [dolab.run_suite(suite, drawing(l3), by_shade, out=tmp_path / str(l3)) for l3 in (0, 0.5)]
    (result,) = dolab.compare(*runs)["results"]
    for name in ("L3", "RRR"):
        found = result["metrics"][name]["difference"]
        assert found["ci"][0] > 0 and found["p"] < found["p_adjusted"] < 0.05


def test_two_judges_of_the_same_images_get_the_textbook_agreement(run):
    rng = np.random.default_rng(0)

    def noisy(messages):
        text, pixels = shown(messages)
        true = (int(pixels[0, 0, 0]) - 50) / 100
        return reply([float(np.clip(round(true + rng.normal(0, 0.7)), 0, 2)) / 2 for _ in asked(text)])

    first = run("first", drawing(0.25), noisy, judge_name="one")
    second = run("second", f"folder:{first.folder}", lambda messages: noisy(messages), judge_name="other")
    comparison = dolab.compare(first, second)
    (found,) = comparison["agreement"]
    assert (comparison["results"], [each["judge"] for each in comparison["runs"]]) == ([], ["one", "other"])

    ours, theirs = ([int(2 * v.score) for i in each.images for v in i.verdicts] for each in (first, second))
    table = stats.contingency.crosstab(ours, theirs).count
    weights = np.subtract.outer(range(3), range(3)) ** 2
    kappa = 1 - (weights * table).sum() / (weights * stats.contingency.expected_freq(table)).sum()
    scores = np.round([[image.score for image in each.images] for each in (first, second)], 9)
    assert found["weighted_kappa"]["value"] == pytest.approx(kappa) and 0.2 < kappa < 0.9
    assert found["rank_correlation"]["value"] == pytest.approx(stats.spearmanr(*scores).statistic)
    passed = scores[:, ::3] >= 0.5
    assert found["gate"]["agreement"]["value"] == pytest.approx(np.mean(passed[0] == passed[1]))
    assert found["gate"]["first_only"] == np.sum(passed[0] & ~passed[1])
    worst = found["differ_most"][0]
    assert abs(worst["first"] - worst["second"]) == pytest.approx(np.abs(scores[0] - scores[1]).max())
    assert (first.folder / worst["path"]).is_file()


def test_a_judge_that_passes_everything_has_no_correlation_and_no_kappa_above_chance(run):
    runs = [run("a", drawing(0)), run("b", drawing(0), "baseline:always-yes")]
    (found,) = dolab.compare(*runs)["agreement"]
    assert (found["weighted_kappa"]["value"], found["rank_correlation"]["value"]) == (pytest.approx(0), None)


def test_the_command_prints_differences_and_agreement(cli, run):
    runs = [run("a", drawing(0)), run("b", drawing(0.5)), run("c", drawing(0), "baseline:random", limit=4)]
    outcome = cli("compare", *(each.folder for each in runs))
    assert outcome.code == 0 and "runs run 1 vs run 2" in outcome.out and "n 12)" in outcome.out
    assert "baseline:random in run 3" in outcome.out and "images/A/" in outcome.out
    assert "Runs 2 and 3 are not compared" in outcome.err


def test_a_notebook_shows_a_run_and_its_suite(run):
    drawn = run("drawn", drawing(0.25), by_shade)
    shown = drawn._repr_html_()
    assert "<td>RRR</td>" in shown and f"<td>{drawn.summary['metrics']['RRR']['value']:.3f} [" in shown
    assert drawn.entries[0].prompt in dolab.Suite(drawn.settings["suite_file"])._repr_html_()
    with pytest.raises(dolab.InputError, match="folder of another"):
        dolab.compare(drawn)


def test_generators_are_not_compared_across_versions_of_a_judge(run):
    old, new = (run(name, drawing(l3), Metered(by_shade, name)) for name, l3 in (("may", 0), ("june", 0.5)))
    assert old.settings["judge"] == new.settings["judge"]
    with pytest.raises(dolab.InputError, match=r"cannot be compared.*served_by.*may.*june"):
        dolab.compare(old, new)
    comparison = dolab.compare(old, new, run("third", drawing(0.25), Metered(by_shade, "may")))
    assert [(pair["first"], pair["second"]) for pair in comparison["not_compared"]] == [(0, 1), (1, 2)]
