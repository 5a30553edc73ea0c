"""A user's kind of answer: the manual's, whose numbers cannot be listed and are right within a tolerance."""

import json
import re
from dataclasses import dataclass, make_dataclass, replace
from statistics import fmean

import pytest
from exporting import rows_of, write_lines
from places import ROOT
from report_helpers import browser_of
from vlm_toy import is_second_turn, text_of

import dolab
from dolab.core.user_code import load_object
from dolab.evaluators.backends.human.form import Form

BLOCKS = (ROOT / "docs" / "tasks.md").read_text().split("```python\n")
SOURCE = next(block for block in BLOCKS if "dolab.AnswerKind" in block.partition("```")[0]).split("run =")[0]


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    path = tmp_path_factory.mktemp("kind") / "angle_task.py"
    path.write_text(SOURCE)
    return load_object(f"{path}:task", prefix="")


@pytest.fixture(scope="module")
def file(data):
    return data("pendulum")


def result(run):
    return run.summary["results"][0]


def accuracy(run):
    return result(run)["metrics"]["accuracy"]["value"]


def share_within(run, number):
    return fmean(abs(record["answer"] - number) <= 5 for record in run.records())


@pytest.mark.parametrize("scoring", ["generate", "structured"])
def test_the_oracle_is_right_and_chance_is_the_tolerances_share(task, file, scoring, tmp_path):
    run = dolab.evaluate(file, "baseline:oracle", tmp_path, tasks=task, scoring=scoring, shots=2)
    low, high, _ = next(run.records())["kind"].values()
    shares = [(min(x["answer"] + 5, high) - max(x["answer"] - 5, low)) / (high - low) for x in run.records()]
    assert accuracy(run) == 1
    assert result(run)["baselines"]["chance"]["accuracy"]["value"] == pytest.approx(fmean(shares), abs=0.01)
    assert result(run)["baselines"]["blind"]["accuracy"]["value"] < 0.5


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        ("0", 0),
        ("It leans by 10 or 20.\n\n**Answer:** -12.5.", -12.5),
        ("<think>Answer: 3</think>\\boxed{7}", 7),
        ('{"answer": 1e1}', 10),
        *((text, None) for text in ("Between 10 and 20", "9000", "true", "NaN", '{"answer": NaN}', "")),
    ],
)
def test_only_one_allowed_number_is_read(task, reply, read):
    assert task.kind(-45, 45, 5).read(reply, {}, None) == read


def test_a_reply_with_no_number_gets_the_second_turn(task, file, tmp_path):
    def model(messages):
        assert is_second_turn(messages) == ('"type": "number"' in text_of(messages[-1:]))
        return '{"answer": 0}' if is_second_turn(messages) else "It hangs about straight, I would say."

    run = dolab.evaluate(file, model, tmp_path, tasks=task)
    assert {(record["parsed"], record["restated"]) for record in run.records()} == {(0, True)}
    assert accuracy(run) == share_within(run, 0)


def test_a_person_gets_a_box_for_the_number(task):
    kind = task.kind(-45, 45, 5)
    form = Form(dolab.Request((), schema=kind.form_schema()))
    (control,) = form.controls
    assert (control.kind, kind.read(form.reply({control.name: ["12.5"]}).text, {}, None)) == ("number", 12.5)


def test_likelihood_scoring_is_refused(task, file):
    with pytest.raises(dolab.InputError, match="structured"):
        dolab.preview(file, tasks=task, scoring="likelihood")


def test_blind_finds_a_number_that_is_nearly_always_the_same(task, file, tmp_path):
    def pose(row):
        yield row.question(task.kind(0, 100, 5)), 90 if row.pair.index == 0 else 30 + row.pair.index / 10

    run = dolab.evaluate(file, "baseline:random", tmp_path, tasks=replace(task, pose=pose))
    assert result(run)["baselines"]["blind"]["accuracy"]["value"] > 0.9 > 0.4 > accuracy(run)


def test_the_export_is_rewarded_and_scored_within_the_tolerance(task, file, tmp_path):
    rows = rows_of(dolab.export(file, format="questions", out=tmp_path / "q", tasks=task))
    near = [
        float(row["answer"]) - 4 if float(row["answer"]) > 0 else float(row["answer"]) + 4 for row in rows
    ]
    for row, number in zip(rows, near, strict=True):
        assert dolab.reward(f"Answer: {number}", row, tasks=[task]) > 0
        assert dolab.reward(f"Answer: {2 * number - float(row['answer'])}", row, tasks=[task]) == 0
    lines = [{"id": row["id"], "reply": str(number)} for row, number in zip(rows, near, strict=True)]
    replies = write_lines(tmp_path / "r.jsonl", lines)
    assert accuracy(dolab.score_replies(replies, tmp_path / "q", tmp_path / "run", tasks=task)) == 1
    with pytest.raises(dolab.InputError, match="Give the task in `tasks`"):
        dolab.reward("0", rows[0])


def test_its_runs_open_compare_and_report_without_its_code(file, cli, tmp_path):
    path = tmp_path / "shown_task.py"
    show = '    def show(self, answer):\n        return f"{answer:.0f} degrees of arc"\n\n    def guess('
    path.write_text(SOURCE.replace("    def guess(", show))
    runs = [
        dolab.evaluate(file, lambda _, said=said: said, tmp_path / said, tasks=f"{path}:task", cache=False)
        for said in ("0", "30")
    ]
    path.unlink()
    assert dolab.score(tmp_path / "30")["results"][0]["metrics"] == result(runs[1])["metrics"]
    assert accuracy(runs[1]) == share_within(runs[1], 30) > 0
    assert cli("compare", tmp_path / "0", tmp_path / "30").code == 0
    cards, _ = browser_of(dolab.report(runs, out=tmp_path / "report.html"))
    assert sum("30 degrees of arc" in json.dumps(card) for card in cards) >= result(runs[1])["n"]


def test_an_edit_of_its_instruction_is_another_task(file, tmp_path):
    for name, text in (("first", SOURCE), ("second", SOURCE.replace("one number", "a number"))):
        (tmp_path / f"{name}.py").write_text(text)
    dolab.evaluate(file, "baseline:oracle", tmp_path / "run", tasks=f"{tmp_path}/first.py:task")
    with pytest.raises(dolab.InputError, match="other settings"):
        dolab.evaluate(file, "baseline:oracle", tmp_path / "run", tasks=f"{tmp_path}/second.py:task")


@dataclass(frozen=True)
class Digit(dolab.AnswerKind):
    instruction = "Answer with a digit."

    def answers(self):
        return range(10)


def test_a_kind_that_lists_its_answers_needs_nothing_more():
    kind = Digit()
    assert [kind.read(text, {}, None) for text in ("Answer: 0.", '{"answer": 7}', "12")] == [0, 7, None]
    assert (kind.chance(3), json.loads(kind.reply(3, structured=True))) == ({"accuracy": 0.1}, {"answer": 3})
    assert re.search(r'"answer": 0 \| 1', kind.json_instruction)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (make_dataclass("Counted", ["count"], bases=(Digit,), frozen=True), "has a field 'count'"),
        (type("Plain", (Digit,), {}), "must be a dataclass"),
        (dataclass(frozen=True)(type("Mine", (dolab.YesNo,), {})), "cannot extend a built-in"),
        (dataclass(frozen=True)(type("Bare", (dolab.AnswerKind,), {"instruction": "?"})), "answer_schema"),
    ],
)
def test_a_kind_that_cannot_work_is_refused(task, kind, message):
    with pytest.raises(dolab.InputError, match=message):
        replace(task, kind=kind)
