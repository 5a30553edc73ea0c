"""The weights, the gate and the ratios, through `dolab cf score` on tables."""

import json
import math

import numpy as np
import pytest
from cf_helpers import values

import dolab

VI, AP, LC = "Visual Integrity", "Assessment Point", "Logic Consistency"
HEADER = "group,level,dimension,score"


@pytest.fixture
def table(tmp_path):
    def write(rows, header=HEADER):
        path = tmp_path / "scores.csv"
        path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n", "utf-8")
        return path

    return write


def even(group, *levels, more=()):
    return [(group, f"L{n}", d, score, *more) for n, score in enumerate(levels, 1) for d in (VI, AP, LC)]


@pytest.mark.parametrize(
    "row",
    [
        (0.83, 0.36, 0.23, 0.40, 0.38),
        (0.88, 0.43, 0.29, 0.46, 0.44),
        (0.81, 0.42, 0.26, 0.47, 0.40),
        (0.95, 0.67, 0.58, 0.69, 0.71),
        (0.92, 0.66, 0.49, 0.69, 0.60),
    ],
)
def test_the_published_ratios_follow_from_the_published_levels(cli, table, row):
    outcome = cli("cf", "score", table(even("g", *row[:3])), "--json")
    summary = json.loads(outcome.out)
    assert (outcome.code, summary["n"], list(summary["metrics"])) == (0, 1, ["L1", "L2", "L3", "PRR", "RRR"])
    assert list(values(summary).values()) == pytest.approx(row, abs=0.0051)


@pytest.mark.parametrize(("dimension", "weight"), [(VI, 3), (AP, 15), (LC, 8)])
def test_each_dimension_has_its_weight(table, dimension, weight):
    rows = even("g", 1, 0, 0)
    rows = [(*row[:3], 1) if row[1:3] == ("L2", dimension) else row for row in rows]
    assert values(dolab.score_suite(table(rows)))["L2"] == pytest.approx(weight / 26)


def test_every_question_weighs_in_and_a_weight_column_overrides(table):
    rows = [
        *even("g", 1, 0, 0, more=[""]),
        ("g", "L2", "counterfactual logic", 1, ""),
        ("g", "L3", "Style", 1, 2),
    ]
    found = values(dolab.score_suite(table(rows, f"{HEADER},weight")))
    assert (found["L2"], found["L3"]) == pytest.approx((8 / 34, 2 / 28))


def test_the_gate_passes_exactly_half_and_keeps_failures_in_the_mean(table):
    summary = dolab.score_suite(table(even("at", 0.5, 1, 0.8) + even("below", 0.499, 1, 1)))
    assert values(summary) == pytest.approx(
        {"L1": 0.4995, "L2": 0.5, "L3": 0.4, "PRR": 0.5 / math.sqrt(0.4995), "RRR": 0.4 / math.sqrt(0.5)}
    )
    assert (summary["gated"]["value"], summary["gated"]["n"]) == (0.5, 1)
    assert [summary["ungated"][level]["value"] for level in ("L2", "L3")] == pytest.approx([1, 0.9])


def test_half_on_paper_passes_despite_floating_point(table):
    rows = [
        ("g", "L1", AP, 0.1, 0.1),
        ("g", "L1", AP, 0.7, 0.2),
        ("g", "L2", AP, 1, 1),
        ("g", "L3", AP, 1, 1),
    ]
    summary = dolab.score_suite(table(rows, f"{HEADER},weight"))
    assert values(summary)["L1"] < 0.5
    assert values(summary)["L2"] == 1


def test_samples_are_averaged_before_the_gate(table):
    rows = [*even("g", 1, 1, 1, more="a"), *even("g", 0.2, 0, 1, more="b"), ("g", "L2", LC, 0, "b")]
    found = values(dolab.score_suite(table(rows, f"{HEADER},sample")))
    assert (found["L1"], found["L2"], found["L3"]) == pytest.approx((0.6, 0.5, 1))


def test_a_zero_denominator_gives_null(cli, table):
    assert values(dolab.score_suite(table(even("g", 1, 0, 1)))) == {
        "L1": 1,
        "L2": 0,
        "L3": 1,
        "PRR": 0,
        "RRR": None,
    }
    metrics = json.loads(cli("cf", "score", table(even("g", 0, 1, 1)), "--json").out)["metrics"]
    assert metrics["PRR"] == metrics["RRR"] == {"value": None, "ci": None}


def test_means_pool_groups_whose_keys_include_the_discipline(table):
    rows = even(1, 1, 1, 1, more=["Optics"]) + even(1, 1, 0, 0, more=["Biology"])
    summary = dolab.score_suite(table(rows + even(2, 1, 0, 0, more=["ｂiology."]), f"{HEADER},discipline"))
    assert (summary["n"], values(summary)["L2"]) == (3, pytest.approx(1 / 3))
    parts = {name: (part["n"], values(part)["L2"]) for name, part in summary["by_discipline"].items()}
    assert parts == {"Biology": (2, 0), "Optics": (1, 1)}


def test_a_dimension_is_gated_by_the_whole_of_l1(table):
    rows = [(*row[:3], 0) if row[1:3] == ("L1", AP) else row for row in even("gated", 1, 1, 1)]
    parts = dolab.score_suite(table(rows + even("kept", 1, 1, 1)))["by_dimension"]
    assert [values(parts[name])["L1"] for name in (VI, AP, LC)] == [1, 0.5, 1]
    assert [values(parts[name])["L2"] for name in (VI, AP, LC)] == [0.5, 0.5, 0.5]


def test_intervals_are_over_groups_and_ignore_the_order_of_rows(table):
    l2 = np.random.default_rng(1).random(200)
    rows = [row for group, score in enumerate(l2) for row in even(group, 1, score, score / 2)]
    summary = dolab.score_suite(table(rows))
    reach = 1.96 * l2.std() / math.sqrt(len(l2))
    assert summary["metrics"]["L2"]["ci"] == pytest.approx([l2.mean() - reach, l2.mean() + reach], abs=0.004)
    # L3 is half of L2 in each group, so RRR is half the root of L2 only if the levels vary together.
    low, high = summary["metrics"]["RRR"]["ci"]
    assert high - low == pytest.approx(reach / math.sqrt(l2.mean()) / 2, abs=0.025)
    assert dolab.score_suite(table(rows[::-1])) == summary


def test_a_group_without_a_level_is_named_unless_the_gate_settles_it(cli, table):
    outcome = cli(
        "cf", "score", table(even("whole", 1, 1, 1) + even("cut", 1, 1) + even("gated", 0)), "--json"
    )
    summary = json.loads(outcome.out)
    assert (summary["n"], values(summary)["L3"], summary["left_out"]) == (2, 0.5, {"unjudgeable": ["cut"]})
    assert summary["ungated"]["L2"]["value"] is None
    assert "(1): cut" in outcome.err and "(1): gated" in outcome.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spreadsheet_s_file_scores_as_a_clean_one(table, tmp_path, encoding):
    rows = even("é", 0.75, 0.5, 0.25) + even("b", 0.25, 1, 1)
    body = [f"{g};{level.lower()};{d.upper()};{str(s).replace('.', ',')}\r\n;;;" for g, level, d, s in rows]
    saved = tmp_path / "saved.csv"
    saved.write_bytes(
        "\r\n".join(["My scores;;;", "", "Group;LEVEL;Dimension;Score", *body]).encode(encoding)
    )
    assert dolab.score_suite(saved) == dolab.score_suite(table(rows))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (("g", "L2", AP, 1.5), "score '1.5'"),
        (("g", "L2", AP, -0.1), "score '-0.1'"),
        (("g", "L2", AP, "nan"), "score 'nan'"),
        (("g", "L2", AP, ""), "score ''"),
        (("g", "L4", AP, 1), "level 'L4'"),
        (("", "L2", AP, 1), "group is empty"),
        (("g", "L2", "Assesment Point", 1), "Did you mean 'Assessment Point'"),
        (("g", "L2", AP, 1, -3), "weight '-3'"),
        (("h", "L2", AP, 1, 0), "every weight"),
    ],
)
def test_a_bad_cell_names_its_row(cli, table, row, cause):
    outcome = cli("cf", "score", table([*even("g", 1, 1, 1), row], f"{HEADER},weight"), "--json")
    assert (outcome.code, outcome.out) == (2, "")
    assert "row 11" in outcome.err and cause in outcome.err
