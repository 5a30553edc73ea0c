import json
import math

import numpy as np
import pytest
from vlm_toy import recording, records_of, result_of, text_of, values_of, write_toy

import dolab
from dolab.evaluators.backends.messages import Reply
from dolab.evaluators.runs.statistics import estimate
from dolab.evaluators.tasks.metrics import combined
from dolab.evaluators.vlm.options import QuestionOptions
from dolab.evaluators.vlm.questions import QuestionSet


@pytest.fixture
def toy(tmp_path):
    return write_toy(tmp_path / "toy.h5")


def row_scores(toy, task, replies, position=1, protocol="paper"):
    questions = QuestionSet(toy, QuestionOptions(protocol=protocol))
    task = questions.tasks[task]
    records = [
        task.read(questions.record(item) | {"reply": replies(item), "status": "ok"}, questions.facts)
        for item in questions.items(position, task.name)
    ]
    return combined(task.metrics, records, [record["scores"] for record in records])


def test_a_reversed_edge_is_two_wrong_answers_and_one_in_shd(toy):
    said = {("fan", "dial"), ("fan", "flag")}
    scores = row_scores(toy, "structure", lambda item: "Yes." if item.question.edge in said else "No.")
    assert scores == {"accuracy": 4 / 6, "shd": 1, "whole_graph": 0, "balanced_accuracy": (1 / 2 + 3 / 4) / 2}


def test_an_unreadable_reply_is_wrong_whichever_answer_was_right(toy):
    scores = row_scores(toy, "structure", lambda item: "Lovely weather.")
    assert scores == {"accuracy": 0, "shd": 3, "whole_graph": 0, "balanced_accuracy": 0}


def test_a_counterfactual_with_one_wrong_label_scores_the_others_and_fails_exact(toy):
    def two_of_three(item):
        assert item.pair.target == "dial"
        (wrong,) = set(item.question.labels["flag"]) - {item.answer["flag"]}
        return item.question.kind.write(item.answer | {"flag": wrong})

    scores = row_scores(toy, "counterfactual", two_of_three)
    assert scores == {"accuracy": 2 / 3, "exact": 0, "descendants": 0.5}


def test_descendants_leaves_out_targets_that_have_none(toy, tmp_path):
    result = dolab.evaluate(toy, "baseline:copy", tmp_path / "run", tasks="counterfactual").summary[
        "results"
    ][0]
    pairs = [pair for pair in dolab.open_pairs(toy) if pair.split == "query"]
    kept = [
        np.mean([pair.before.labels[name] == pair.after.labels[name] for name in pair.descendants])
        for pair in pairs
        if pair.target != "flag"
    ]
    assert result["metrics"]["descendants"]["value"] == pytest.approx(np.mean(kept))
    assert values_of(result["by_target"]["flag"]["metrics"]) == {
        "accuracy": 1,
        "exact": 1,
        "descendants": None,
    }
    assert values_of(result["baselines"]["copy"]) == values_of(result["metrics"])
    assert values_of(result["baselines"]["chance"]) == {"accuracy": 0.5, "exact": 0.125, "descendants": 0.5}


def test_the_confusion_matrix_and_each_edges_share_of_yes(toy, tmp_path):
    def model(messages):
        text = text_of(messages)
        return "fan" if "candidates" in text else "Yes" if "Is the fan a" in text else "No"

    summary = dolab.evaluate(toy, model, tmp_path / "run").summary
    assert result_of(summary, "target")["confusion"] == {
        "names": ["dial", "fan", "flag"],
        "counts": [[0, 6, 0]] * 3,
        "unread": [0, 0, 0],
    }
    structure = result_of(summary, "structure")
    said = {(edge["cause"], edge["effect"]): edge["true"] for edge in structure["edges"] if edge["yes"] == 1}
    assert said == {("fan", "dial"): False, ("fan", "flag"): True}
    assert structure["recallable"]
    assert result_of(summary, "counterfactual")["counts"]["unparsed"] == 18


class Scripted:
    """A back end that gives these replies in turn."""

    ranks_options = False

    def __init__(self, *replies):
        self.replies = iter(replies)

    def identity(self):
        return {"model": "scripted"}

    def notes(self):
        return {"learned": "something"}

    def answer(self, requests):
        return ((tag, next(self.replies)) for tag, _ in requests)

    def close(self):
        pass


def test_each_status_counts_as_the_manual_says(toy, tmp_path):
    # The targets are dial, fan, flag, dial, fan, flag.
    model = Scripted(
        Reply("dial"),
        Reply("fan", "truncated"),
        Reply("Let me think about", "truncated"),
        Reply("dial", "refused"),
        *[Reply("Hmm.")] * 2,
        Reply("", "failed", error="boom"),
    )
    run = dolab.evaluate(toy, model, tmp_path / "run", tasks="target", limit=6, cache=False)
    (result,) = run.summary["results"]
    assert result["counts"] == {"ok": 1, "unparsed": 1, "truncated": 2, "refused": 1, "failed": 1}
    assert (result["n"], result["left_out"], result["metrics"]["accuracy"]["value"]) == (5, 1, 1 / 5)
    assert [record["parsed"] for record in run.records()] == ["dial", None, None, None, None, None]
    assert not run.summary["complete"]
    assert run.settings["model_notes"]["learned"] == "something"
    assert dolab.score(run) == run.summary


def test_a_failure_under_one_seed_takes_the_row_out_for_the_baselines_too(toy, tmp_path):
    model = Scripted(Reply("", "failed"), *[Reply("?")] * 10)
    settings = {"tasks": "counterfactual", "limit": 3, "shots": 1, "seeds": [0, 1], "cache": False}
    (result,) = dolab.evaluate(toy, model, tmp_path / "run", **settings).summary["results"]
    assert (result["n"], list(result["by_target"])) == (2, ["fan", "flag"])
    kept = [record for record in records_of(tmp_path / "run") if record["index"] != 1]
    exact = np.mean([record["baselines"]["copy"] == record["answer"] for record in kept])
    assert result["baselines"]["copy"]["exact"]["value"] == exact > 1 / 3


def test_seeds_are_averaged_within_a_row_and_give_a_population_sd(toy, tmp_path):
    run = dolab.evaluate(toy, "baseline:random", tmp_path / "run", tasks="target", seeds=[0, 1, 2])
    right = np.array([record["parsed"] == record["answer"] for record in run.records()]).reshape(18, 3)
    accuracy = run.summary["results"][0]["metrics"]["accuracy"]
    assert accuracy["ci"] == pytest.approx(estimate(right.mean(axis=1))["ci"])
    assert accuracy["sd"] == pytest.approx(right.mean(axis=0).std())
    assert accuracy["sd"] > 0


def test_seeds_that_change_no_request_are_asked_once_and_have_no_sd(toy, tmp_path):
    model, seen = recording("fan")
    run = dolab.evaluate(toy, model, tmp_path / "run", tasks="target", shots=[0, 1], seeds=[0, 1, 2], limit=4)
    assert (len(seen), len(records_of(run.folder))) == (4 + 12, 24)
    assert [result["metrics"]["accuracy"]["sd"] for result in run.summary["results"]] == [None, 0]


def test_random_guessing_scores_the_stated_chance(tmp_path):
    run = dolab.evaluate(write_toy(tmp_path / "toy.h5", 500), "baseline:random", tmp_path / "run")
    for result in run.summary["results"]:
        for name, metric in result["metrics"].items():
            low, high = metric["ci"]
            assert abs(metric["value"] - result["baselines"]["chance"][name]["value"]) < high - low


def test_intervals_match_agresti_coull_and_keep_a_width_at_the_ends():
    rows = 20 + 1.96**2
    centre = (15 + 1.96**2 / 2) / rows
    reach = 1.96 * math.sqrt(centre * (1 - centre) / rows)
    assert estimate([1] * 15 + [0] * 5)["ci"] == pytest.approx([centre - reach, centre + reach], abs=1e-4)
    assert estimate([1] * 5)["ci"] == pytest.approx([0.511, 1], abs=1e-3)
    assert estimate([0] * 5)["ci"] == pytest.approx([0, 0.489], abs=1e-3)
    assert estimate([]) == {"value": None, "ci": None}


@pytest.mark.parametrize(("rows", "share"), [(10, 0.95), (30, 0.5), (200, 0.8)])
def test_intervals_cover_when_a_rows_questions_are_right_or_wrong_together(rows, share):
    rng = np.random.default_rng(0)
    draws = rng.binomial(12, rng.beta(share, 1 - share, (1000, rows))) / 12
    assert np.mean([low <= share <= high for low, high in (estimate(draw)["ci"] for draw in draws)]) >= 0.94


def test_score_reads_replies_again_from_the_folder_alone(toy, tmp_path, cli):
    run = dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", tasks="target", limit=4)
    stored, records = run.summary, records_of(run.folder)
    toy.unlink()
    folder = run.folder.rename(tmp_path / "moved")
    assert json.loads(cli("score", folder, "--json").out) == stored
    records[0]["reply"] = "No idea."
    (folder / "records.jsonl").write_text(
        "".join(json.dumps(record) + "\r\n" for record in records), "utf-8-sig"
    )
    assert "75.0" in cli("score", folder).out
    assert json.loads((folder / "summary.json").read_text()) == stored
    assert cli("score", folder, "--write").code == 0
    assert records_of(folder)[0]["status"] == "unparsed"
    assert json.loads((folder / "summary.json").read_text())["results"][0]["counts"]["unparsed"] == 1


def test_confusion_counts_do_not_multiply_with_seeds(toy, tmp_path):
    run = dolab.evaluate(toy, "baseline:random", tmp_path / "run", tasks="target", seeds=[0, 1, 2])
    (result,) = run.summary["results"]
    assert np.sum(result["confusion"]["counts"]) == pytest.approx(result["n"])
    # As the last release stored it.
    summed = {key: value for key, value in result.items() if key != "by_changes"}
    summed["confusion"] = result["confusion"] | {
        "counts": np.multiply(result["confusion"]["counts"], 3).tolist()
    }
    (run.folder / "summary.json").write_text(json.dumps(run.summary | {"results": [summed]}))
    assert dolab.Run(run.folder).summary["results"][0]["confusion"] == result["confusion"]


def test_copying_is_exact_just_where_only_the_target_changes(toy, tmp_path, cli):
    run = dolab.evaluate(toy, "baseline:copy", tmp_path / "run", tasks="counterfactual")
    parts = run.summary["results"][0]["by_changes"]
    assert {count: part["metrics"]["exact"]["value"] for count, part in parts.items()} == {
        "1": 1,
        "2": 0,
        "3": 0,
    }
    assert sum(part["n"] for part in parts.values()) == 18
    assert "variables changed" in cli("score", run.folder).out


def test_unchanged_is_read_only_where_the_prompt_stated_the_labels(toy):
    def reply(item):
        return f"dial: unchanged\nfan: unchanged\nflag: {item.answer['flag']}"

    scores = [row_scores(toy, "counterfactual", reply, 4, protocol) for protocol in ("paper", "strict")]
    assert [score["accuracy"] for score in scores] == [1, 0]
