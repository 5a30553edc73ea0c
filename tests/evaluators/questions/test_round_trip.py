"""Exporting, answering outside and scoring is the same as `evaluate`."""

from pathlib import Path

import pytest
import yaml
from exporting import Erratic, TaskFile, answer, count, rows_of, write_lines
from vlm_toy import records_of

import dolab

ROOT = Path(__file__).parents[3]
REWIRED, MIRRORS, GATES = (
    ROOT / "tests" / "released" / f"{name}-1.h5"
    for name in ("episodes-1-rewired", "puzzles-1-mirrors", "puzzles-1-gates")
)
OWN = f"{ROOT / 'examples' / 'own_task.py'}:task"
CASES = {
    "paper": ("flow", {"limit": 3}),
    "shots and seeds": (
        "flow",
        {
            "tasks": ["target", "counterfactual"],
            "protocol": "strict",
            "shots": [0, 2],
            "seeds": [0, 3],
            "limit": 5,
        },
    ),
    "cot": ("flow", {"tasks": ["target", "counterfactual"], "cot": True, "shots": 1, "limit": 5}),
    "text": ("flow", {"tasks": ["counterfactual", "perceive"], "state": "text", "graph": False, "limit": 6}),
    "no pictures": ("flow", {"tasks": "counterfactual", "images": False, "limit": 6}),
    "structured": ("flow", {"tasks": ["target", "counterfactual"], "scoring": "structured", "limit": 6}),
    "own task": ("flow", {"tasks": OWN, "shots": 2, "selection": "balanced", "limit": 8}),
    "own scores": ("flow", {"tasks": count, "limit": 8}),
    "episodes": (REWIRED, {"tasks": ["structure", "counterfactual"], "limit": 2}),
    "mirrors": (MIRRORS, {"tasks": ["counterfactual", "perceive"], "shots": 1}),
    "gates as text": (GATES, {"state": "text"}),
    "ladder": (GATES.with_name("ladder-3-switches-1.h5"), {"tasks": "ladder", "state": "text", "shots": 1}),
}


@pytest.fixture(scope="module", params=CASES)
def case(request, data, tmp_path_factory):
    """One model's answers, got by `evaluate` and from an export."""
    file, settings = CASES[request.param]
    file, folder = data(file) if isinstance(file, str) else file, tmp_path_factory.mktemp("case")
    export = dolab.export(file, format="questions", out=folder / "export", **settings)
    rows = rows_of(export)
    inside, outside = Erratic(rows), Erratic(rows)
    evaluated = dolab.evaluate(file, inside, folder / "evaluated", name="m", cache=False, **settings)
    lines = [answer(row, outside) for row in rows]
    replies = write_lines(folder / "replies.jsonl", reversed(lines))
    scored = dolab.score_replies(replies, export, folder / "scored", name="m", tasks=count)
    return locals()


def test_the_prompts_are_those_that_evaluate_sends(case):
    assert set(case["outside"].seen) == set(case["inside"].seen)
    assert len({row["id"] for row in case["rows"]}) == len(case["rows"])


def test_the_records_and_the_summary_are_those_of_evaluate(case):
    def by_question(run):
        found = {
            (each["task"], each["shots"], each["seed"], each["index"], str(each["question"])): each
            for each in records_of(run.folder)
        }
        return {
            key: {name: each[name] for name in each.keys() - {"id", "restatement"}}
            for key, each in found.items()
        }

    assert by_question(case["scored"]) == by_question(case["evaluated"])
    assert case["scored"].summary == case["evaluated"].summary
    assert case["scored"].summary["complete"]


def test_rows_that_share_a_state_get_the_intervals_of_evaluate(tmp_path):
    design = {"counterfactuals": 2, "sampling": "unbiased"}
    file = dolab.generate("flow", n=20, size=96, style="flat", out=tmp_path / "flow.h5", **design)
    export = dolab.export(file, format="questions", out=tmp_path / "q", tasks="counterfactual")
    model = Erratic(rows_of(export))
    replies = write_lines(tmp_path / "r.jsonl", [answer(row, model) for row in rows_of(export)])
    evaluated = dolab.evaluate(file, model, tmp_path / "evaluated", tasks="counterfactual", name="m")
    assert dolab.score_replies(replies, export, tmp_path / "scored", name="m").summary == evaluated.summary


def test_the_reward_of_a_metric_is_the_runs_score_and_the_right_answer_earns_1(case):
    run, records = case["scored"], {each["id"]: each for each in case["scored"].records()}
    for row, line in zip(case["rows"], case["lines"], strict=True):
        headline = next(each["headline"] for each in run.summary["results"] if each["task"] == row["task"])
        score = records[row["id"]]["scores"][run.tasks[row["task"]].metric(headline).of]
        expected = 1 - score / 3 if row["task"] == "count" else score
        assert dolab.reward(line["reply"], row, metric=headline, tasks=[count]) == expected
        assert dolab.reward(row["answer"], row, metric=headline, tasks=[count]) == 1


def test_the_lmms_eval_task_gives_the_runs_metrics(case):
    path = case["export"] / "lmms_eval.yaml"
    if case["settings"].get("cot") or case["settings"].get("tasks") is count:
        assert not path.exists()
        return
    task = yaml.load(path.read_text(), TaskFile)
    results = []
    for row, line in zip(case["rows"], case["lines"], strict=True):
        parts = [part for message in task["doc_to_messages"](row) for part in message["content"]]
        assert [part["url"] for part in parts if part["type"] == "image"] == row["images"]
        results.append(task["process_results"](row, [line["reply"]]))
    found = {
        entry["metric"]: entry["aggregation"](
            [each[entry["metric"]] for each in results if entry["metric"] in each]
        )
        for entry in task["metric_list"]
    }
    expected = {
        f"{result['task']}_{result['shots']}shot_{name}": float("nan")
        if metric["value"] is None
        else metric["value"]
        for result in case["evaluated"].summary["results"]
        for name, metric in result["metrics"].items()
    }
    assert found == pytest.approx(expected, nan_ok=True)
