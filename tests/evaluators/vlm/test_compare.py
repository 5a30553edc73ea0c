import json

import pytest
from vlm_toy import write_toy

import dolab
from dolab.evaluators.runs.ranking import rank
from dolab.evaluators.runs.statistics import paired_difference


@pytest.fixture
def toy(tmp_path):
    return write_toy(tmp_path / "toy.h5")


@pytest.fixture
def run(toy, tmp_path):
    def evaluate(name, model="oracle", file=toy, tasks="target", **settings):
        return dolab.evaluate(file, f"baseline:{model}", tmp_path / name, tasks=tasks, **settings)

    return evaluate


def differences(comparison):
    return [metric["difference"] for result in comparison["results"] for metric in result["metrics"].values()]


def test_two_runs_are_paired_on_their_shared_rows(run, cli):
    first, second = run("a", "random", tasks=["target", "structure"]), run("b", limit=10, shots=2)
    comparison = json.loads(cli("compare", first.folder, second.folder, "--json").out)
    (result,) = comparison["results"]
    right = [each["parsed"] == each["answer"] for each in first.records() if each["task"] == "target"][:10]
    expected = paired_difference(right, [1] * 10, greatest=1)
    assert (result["n"], result["shots"], result["second_shots"]) == (10, 0, 2)
    assert differences(comparison) == [expected | {"p_adjusted": expected["p"]}]
    assert [(cell["run"], cell["task"]) for cell in comparison["unmatched"]] == [("first", "structure")]
    assert comparison["runs"][1]["model"] == "baseline:oracle" and "second" not in comparison
    assert "0 vs 2" in cli("compare", first.folder, second.folder).out


def test_three_runs_give_three_pairs_with_one_correction(run, cli):
    runs = [run(name, name, tasks="structure", limit=12) for name in ("always-no", "oracle")]
    comparison = dolab.compare(*runs, runs[1])
    assert [(each["first"], each["second"]) for each in comparison["results"]] == [(0, 1), (0, 2), (1, 2)]
    won, _, same = (result["metrics"]["accuracy"]["difference"] for result in comparison["results"])
    assert won["ci"][0] > 0 and won["p_adjusted"] == pytest.approx(len(differences(comparison)) * won["p"])
    assert same == {"value": 0, "ci": [0, 0], "p": 1, "p_adjusted": 1}
    assert "run 1 vs run 3" in cli("compare", *(each.folder for each in (*runs, runs[1]))).out


def test_one_run_compares_its_conditions(run, cli):
    both = run("a", "random", tasks=["structure", "structure-paired", "target"], shots=[0, 2, 4], limit=4)
    pairs = [
        (x["task"], x["shots"], x["second_task"], x["second_shots"]) for x in dolab.compare(both)["results"]
    ]
    assert pairs == [
        ("structure", 0, "structure-paired", 0),
        *(("target", fewer, "target", more) for fewer, more in [(0, 2), (0, 4), (2, 4)]),
    ]
    assert "structure vs structure-paired" in cli("compare", both.folder).out
    with pytest.raises(dolab.InputError, match="no two results to compare"):
        dolab.compare(run("b"))


def test_other_pictures_and_more_rows_of_the_same_states_compare_and_count_once(run, data, tmp_path):
    files = [data("flow"), tmp_path / "other.h5"]
    dolab.generate("flow", n=10, seed=0, size=112, style="flat", out=files[1]).close()
    first, second = run("a", "random", files[0]), run("b", file=files[1])
    (result,) = dolab.compare(first, second)["results"]
    right = [each["parsed"] == each["answer"] for each in first.records() if each["index"] < 10]
    assert (result["n"], result["metrics"]["accuracy"]["first"]["value"]) == (
        6,
        pytest.approx(sum(right) / 6),
    )
    both = run("both", file=files)
    assert [each["n"] for each in dolab.compare(both)["results"]] == [6]
    assert rank(both.results())[0].result.n == 24


def test_other_data_and_runs_with_nothing_in_common_are_refused(run, tmp_path, cli):
    first = run("a")
    others = {
        "different data": run("b", file=write_toy(tmp_path / "other.h5", seed=1)),
        "no scored row in common": run("c", tasks="structure"),
    }
    for cause, other in others.items():
        outcome = cli("compare", first.folder, other.folder)
        assert (outcome.code, cause in outcome.err) == (2, True)


def test_a_run_as_text_pairs_with_one_by_picture_at_each_number_of_shots(run, data, cli):
    runs = [run(state, file=data("flow"), shots=[0, 1], limit=3, state=state) for state in ("image", "text")]
    comparison = dolab.compare(*runs)
    assert [(x["shots"], x["second_shots"], x["second_protocol"]) for x in comparison["results"]] == [
        (0, 0, "paper"),
        (1, 1, "paper"),
    ]
    assert comparison["settings_that_differ"] == ["state"]
    assert "paper vs paper, as text" in cli("compare", *(each.folder for each in runs)).out
