"""Asking about files whose rows are marked, share before states, or have other interventions."""

from dataclasses import replace
from statistics import fmean

import pytest
import vlm_toy
from authored import PUSH, REACH, Twins

import dolab
from dolab.evaluators.runs.statistics import estimate
from dolab.evaluators.tasks import counterfactual, target
from dolab.evaluators.vlm.options import QuestionOptions
from dolab.evaluators.vlm.questions import QuestionSet


def made(folder, n=10, **options):
    return dolab.generate("circuit", n, out=folder / "a.h5", size=64, style="flat", **options)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return made(tmp_path_factory.mktemp("mixed"), 80, sampling="unbiased", counterfactuals=4)


def test_marked_rows_are_neither_asked_nor_shown_and_the_run_says_so(mixed, cli, tmp_path):
    outcome = cli(
        "eval", mixed.path, "--model", "baseline:oracle", "--task", "target", "--shots", 3, "-o", tmp_path
    )
    records, queries = list(dolab.Run(tmp_path).records()), [pair for pair in mixed if pair.split == "query"]
    assert [record["index"] for record in records] == [pair.index for pair in queries if pair.clear]
    assert f"asks about {len(records)} of {len(queries)} rows" in outcome.out + outcome.err
    for record in records:
        shown = [mixed[index] for index in record["demonstrations"]]
        assert all(pair.clear and pair.group != mixed[record["index"]].group for pair in shown)


def test_a_task_that_needs_no_change_gets_the_unbiased_rows(tmp_path):
    pairs = dolab.generate(Twins, 400, out=tmp_path / "a.h5", size=64, style="flat", sampling="unbiased")
    changing = replace(counterfactual.task, name="changing", needs_change=True)
    run = dolab.evaluate(
        pairs, "baseline:oracle", tasks=["counterfactual", changing], protocol="strict", out=tmp_path / "run"
    )

    def share_alike(task):
        return fmean(r["answer"][PUSH] == r["answer"][REACH] for r in run.records() if r["task"] == task)

    assert share_alike("counterfactual") == pytest.approx(0.5, abs=0.1) and share_alike("changing") == 0
    for record in run.records():
        values = [
            side.values[name]
            for side in (pairs[record["index"]].before, pairs[record["index"]].after)
            for name in (PUSH, REACH)
        ]
        assert min(abs(value - 4) for value in values) >= 0.24


def test_a_hidden_common_cause_is_stated_with_the_graph_and_never_named(tmp_path):
    pairs = dolab.generate(Twins, 4, out=tmp_path / "a.h5", size=64, style="flat")

    def stated(task, **options):
        text = dolab.preview(pairs, tasks=task, **options)["cells"][0]["messages"][0]["text"]
        assert "heat" not in text
        return "An unseen common cause affects each of these: push, reach." in text

    assert stated("counterfactual") and stated("target")
    assert not (stated("structure") or stated("perceive") or stated("counterfactual", graph=False))


def test_a_support_row_is_not_demonstrated_by_its_own_group(mixed):
    questions = QuestionSet(mixed, QuestionOptions(tasks="target"), "support")
    for position in questions.queries["target"].positions:
        (item,) = questions.items(position, "target", shots=8)
        assert item.pair.group not in {mixed[shown].group for shown in item.demonstrations}


def test_asking_about_a_before_state_four_times_does_not_narrow_an_interval(tmp_path):
    pairs = made(tmp_path, 40, counterfactuals=4)
    runs = [
        dolab.evaluate(pairs, f"baseline:{x}", tmp_path / x, tasks="structure")
        for x in ("always-no", "oracle")
    ]
    (result,) = runs[1].summary["results"]
    assert result["n"] == 24 and result["metrics"]["accuracy"]["ci"] == pytest.approx(estimate([1] * 6)["ci"])
    (compared,) = dolab.compare(*(run.folder for run in runs))["results"]
    assert compared["metrics"]["accuracy"]["difference"]["p"] >= 0.5**5


@pytest.mark.parametrize(
    ("options", "asked", "reason"),
    [
        ({"intervention": "noise"}, ["structure"], "a soft intervention"),
        ({"intervention": "none"}, ["structure"], "no intervention"),
        ({"at_once": 2}, ["structure"], "several targets"),
        ({"targets": "red light"}, ["structure", "structure-paired", "counterfactual"], "the same target"),
    ],
)
def test_a_task_without_a_meaning_is_left_out_or_refused(options, asked, reason, tmp_path, caplog):
    pairs = made(tmp_path, **options)
    run = dolab.evaluate(pairs, "baseline:oracle", tmp_path / "run")
    assert [result["task"] for result in run.summary["results"]] == asked and reason in caplog.text
    assert {entry["task"] for entry in dolab.audit(pairs)["baselines"]} <= set(asked)
    with pytest.raises(dolab.InputError, match=f"target task has no meaning .* {reason}"):
        dolab.evaluate(pairs, "baseline:oracle", tmp_path / "other", tasks="target")


def test_a_users_task_declares_the_rows_that_it_takes(tmp_path):
    pairs, task = made(tmp_path, intervention="noise"), replace(target.task, name="mine")
    assert "a soft intervention" in task.reason_to_skip(pairs)
    assert not replace(task, interventions=["soft"]).reason_to_skip(pairs)
    with pytest.raises(dolab.InputError, match="Did you mean 'soft'"):
        replace(task, interventions=["sofft"])


def test_episodes_of_any_size_can_have_two_candidates(tmp_path):
    pairs = dolab.generate(
        "rewired", 10, out=tmp_path / "a.h5", size=64, style="flat", targets="red lamp,blue lamp"
    )
    run = dolab.evaluate(pairs, "baseline:blind", tmp_path / "run", tasks="target")
    assert {frozenset(record["options"]) for record in run.records()} == {
        frozenset(("red lamp", "blue lamp"))
    }


def test_only_the_files_own_targets_are_offered(tmp_path):
    pairs = made(tmp_path, targets=["red light", "robot arm"])
    run = dolab.evaluate(pairs, "baseline:random", tmp_path / "run", tasks="target")
    assert {tuple(record["options"]) for record in run.records()} == {("robot arm", "red light")}
    assert run.summary["results"][0]["baselines"]["chance"]["accuracy"]["value"] == 0.5


def test_rows_whose_target_has_no_labels_are_skipped_with_a_remark(tmp_path, monkeypatch):
    draught, dial, *others = vlm_toy.VARIABLES
    monkeypatch.setattr(vlm_toy, "VARIABLES", [draught, replace(dial, labels=(), boundaries=()), *others])
    toy = vlm_toy.write_toy(tmp_path / "toy.h5")
    summary = dolab.score(dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", tasks="target"))
    assert summary["results"][0]["n"] == 12
    assert summary["warnings"] == ["In toy.h5, 6 query rows have a target with no labels, and are skipped."]
