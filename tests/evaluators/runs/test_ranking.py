"""Ranking, pooling and tables, on results of a kind that dolab does not have."""

import math

import numpy as np
import pytest

from dolab.evaluators.report.plain import as_html, as_plain
from dolab.evaluators.report.tables import differences_table, results_table, scores_table
from dolab.evaluators.runs.compare import compare_results
from dolab.evaluators.runs.formatting import COUNT, PERCENT
from dolab.evaluators.runs.ranking import pool, rank
from dolab.evaluators.runs.results import NO_KEY, Measure, Result, Units
from dolab.evaluators.runs.statistics import estimate, is_ahead

RIGHT = Measure("right", "right", PERCENT)


class Pooled(Result):
    pools = True


def result(model, scores, *, data="a", keys=None, size=1, measure=RIGHT, baselines=None, **fields):
    scores, places = np.array(scores, float), np.arange(len(scores))
    baselines = {name: np.full(len(scores), score) for name, score in (baselines or {}).items()}
    made = Pooled(
        model=model,
        data=data,
        scene=data,
        task="toy",
        title="Toy",
        n=len(scores),
        measures=[measure],
        scores={measure.name: estimate(scores[~np.isnan(scores)])},
        baselines={name: {measure.name: estimate(each)} for name, each in baselines.items()},
        **fields,
    )
    made.units = Units(
        np.array(places if keys is None else keys), places // size, {measure.name: scores}, baselines
    )
    return made


def order(ranking):
    return [standing.result.model for standing in ranking]


def test_an_easier_share_of_the_units_earns_nothing():
    whole, easy = result("whole", [1] * 20 + [0] * 20), result("easy", [1] * 12 + [0] * 8)
    best, other = ranking = rank([easy, whole])
    assert order(ranking) == ["whole", "easy"] and other.result.merit > best.result.merit
    assert best.leads["easy"]["value"] == pytest.approx(0.4) and other.is_behind and not best.is_behind


def test_where_lower_is_better_the_lowest_leads_and_beats_a_higher_baseline():
    errors = Measure("errors", "errors", COUNT, greatest=6, lower_is_better=True)
    ranking = rank(result(str(x), [x] * 30, measure=errors, baselines={"chance": 3.0}) for x in (5, 1))
    assert order(ranking) == ["1", "5"] and ranking[0].leads["5"]["value"] == 4
    assert [is_ahead(each.gains["chance"]) for each in ranking] == [True, False]


def test_a_state_in_two_files_and_the_rows_of_a_cluster_count_once():
    first = result("m", [1, 1, 0, 0], keys=[10, 11, 12, 13], size=2, replies=4, counts={"unparsed": 1})
    second = result(
        "m", [0, 0, 1, 1], data="b", keys=[10, 11, 20, 21], size=2, replies=4, counts={"unparsed": 2}
    )
    (pooled,) = pool([[first, second]])
    assert pooled.units.columns["right"].tolist() == [0.5, 0, 1]
    assert (pooled.n, pooled.data_name, pooled.remarks) == (3, "a + b", ["3 of 8 unparsed"])


def test_units_without_keys_pair_within_a_file_and_never_across_files():
    unknown = [NO_KEY] * 12
    old = [result("old", [0] * 12, data=data, keys=unknown) for data in "ab"]
    new, behind = rank([*old, result("new", [1] * 12)])
    assert (new.result.n, behind.result.n, new.leads["old"]["value"]) == (12, 24, 1)
    assert old[0].compared(old[1]).n == 0


def test_a_model_with_no_score_is_not_ranked():
    assert order(rank([result("none", [math.nan]), result("some", [1, math.nan])])) == ["some"]
    assert rank([result("none", [])]) == []


def test_whatever_else_decided_a_score_is_in_every_table_of_it():
    cut = result("<cut>", [0, 1], replies=2, counts={"truncated": 1, "refused": 0}, left_out=1)
    results = [cut, result("plain", [1, 1])]
    pairs = compare_results([(results[0], results[1])])
    for table in (
        results_table(results),
        scores_table(results),
        differences_table(pairs),
    ):
        shown = as_html(table)
        assert "50.0†" in shown and "(1 of 2 truncated)" in shown and "Incomplete" in shown
        assert "refused" not in shown and "<cut>" not in shown


def test_a_plain_table_says_once_what_its_rows_share():
    results = [result("m", [1], data=data, setting={"shots": shots}) for data in "ab" for shots in (0, 2)]
    title, header, rows = as_plain(results_table(results))
    assert title == "Scores (model m, task toy, n 1)" and header == ["scene", "shots", "metric", "score"]
    assert [row[:2] for row in rows] == [["a", "0"], ["", "2"], ["b", "0"], ["", "2"]]


class ByRatio(Result):
    def difference(self, other, measure):
        ratio = other.merit / self.merit
        return {"value": ratio, "ci": [ratio / 2, ratio * 2], "p": 0.01}


def test_results_that_compare_by_their_ratio_rank_alike_in_either_order():
    about = {"data": "a", "scene": "a", "task": "toy", "title": "Toy", "n": 1}
    about["measures"] = [Measure("steps", "steps", COUNT, by_ratio=True)]
    results = [ByRatio(model=str(x), scores={"steps": {"value": x, "ci": None}}, **about) for x in (8, 2)]
    for given in (results, results[::-1]):
        best, other = rank(given)
        assert best.result.model == "8" and other.is_behind
        assert (best.leads["2"]["value"], best.leads["2"]["ci"]) == (4, [2, 8])
