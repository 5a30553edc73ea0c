"""A user's task gets all that a built-in one gets."""

import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from vlm_toy import images_of, recording, records_of, text_of, values_of, write_toy

import dolab

EXAMPLE = Path(__file__).parents[3] / "examples" / "own_task.py"


@pytest.fixture
def toy(tmp_path):
    return write_toy(tmp_path / "toy.h5", 60)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "my tasks").mkdir()
    return Path(shutil.copy(EXAMPLE, tmp_path / "my tasks"))


def changes(row):
    for each in row.pair.variables:
        changed = row.pair.before.labels[each.name] != row.pair.after.labels[each.name]
        yield row.question(dolab.YesNo(), subject=each.name, name=each.name), "yes" if changed else "no"


CHANGES = dolab.Task(
    name="changes",
    kind=dolab.YesNo,
    pose=changes,
    goal="Compare the pictures.",
    template="Did the {{ name }} change?",
    shows_after=True,
    metrics=[dolab.Metric("all_right", of="accuracy", combine="all"), dolab.Metric("accuracy")],
)


def count(row):
    changed = sum(answer == "yes" for _, answer in changes(row))
    yield row.question(dolab.OneOf(["1", "2", "3"]), details={"changed": changed}), str(changed)


def miss(given, record, facts):
    return {"miss": abs(int(given) - record["details"]["changed"]) if given else 2}


COUNT = replace(
    CHANGES,
    name="count",
    kind=dolab.OneOf,
    pose=count,
    template="How many variables changed?",
    score=miss,
    metrics=[dolab.Metric("miss", greatest=2, lower_is_better=True)],
)


def test_the_example_is_run_compared_and_reported_without_its_code(data, source, tmp_path, cli):
    assert len(EXAMPLE.read_text().splitlines()) < 50
    file, runs = data("pendulum"), [tmp_path / "random", tmp_path / "oracle"]
    for run in runs:
        flags = ["--task", f"{source}:task,target", "--shots", "0,2", "--protocol", "strict"]
        assert cli("eval", file, *flags, "--model", f"baseline:{run.name}", "-o", run).code == 0
    source.unlink()
    *_, result = dolab.Run(runs[1]).summary["results"]
    assert (result["task"], result["metrics"]["accuracy"]["value"]) == ("changed-most", 1)
    assert result["metrics"]["accuracy"]["ci"][0] < 1
    assert result["baselines"]["chance"]["accuracy"]["value"] == 0.25
    assert 0 < result["n"] < 24 and result["left_out"] == 0  # it skips close races
    assert dolab.score(runs[0]) == dolab.Run(runs[0]).summary
    assert "changed-most" in cli("compare", *runs).out
    assert "Largest change" in dolab.report(runs, out=tmp_path / "report.html").read_text()


def test_it_gets_demonstrations_reasoning_and_likelihoods(data, tmp_path):
    task = runpy.run_path(EXAMPLE)["task"]
    model, seen = recording("The shadow moved far.")
    model.rank = lambda messages, options: [-float(option != "shadow position") for option in options]
    settings = {"tasks": task, "shots": 2, "cot": True, "scoring": "likelihood", "limit": 4}
    pairs = dolab.open_pairs(data("pendulum"))
    records = list(dolab.evaluate(pairs, model, tmp_path / "run", **settings).records())
    for messages, record in zip(seen, records, strict=True):
        assert [message["role"] for message in messages] == ["user", "assistant"] * 2 + ["user"]
        assert task.goal in text_of(messages[:1]) and len(images_of(messages[-1])) == 2
        assert text_of(messages[1:2]) in record["options"]
        assert (record["reasoning"], record["parsed"]) == ("The shadow moved far.", "shadow position")
        assert record["scores"] == {"accuracy": float(record["answer"] == "shadow position")}


def test_several_questions_in_a_row_are_combined_and_resumed(toy, tmp_path):
    model, seen = recording("Yes")
    run = dolab.evaluate(toy, model, tmp_path / "run", tasks=CHANGES, cache=False)
    (result,) = run.summary["results"]
    truths = [record["answer"] == "yes" for record in run.records()]
    whole = [all(truths[start : start + 3]) for start in range(0, 108, 3)]
    expected = {"all_right": sum(whole) / 36, "accuracy": sum(truths) / 108}
    assert values_of(result["metrics"]) == pytest.approx(expected)
    assert values_of(result["baselines"]["chance"]) == {"all_right": 1 / 8, "accuracy": 0.5}
    assert result["headline"] == "all_right"
    lines = (run.folder / "records.jsonl").read_text().splitlines(keepends=True)
    (run.folder / "records.jsonl").write_text("".join(lines[:-4]))
    assert dolab.evaluate(toy, model, run.folder, tasks=CHANGES, cache=False).summary == run.summary
    assert len(seen) == 108 + 4


def test_scores_from_a_tasks_own_code_are_stored_with_chance_and_baselines(toy, tmp_path, cli):
    run = dolab.evaluate(toy, lambda messages: "3.", tmp_path / "run", tasks=COUNT)
    truths = [int(record["answer"]) for record in run.records()]
    (result,) = run.summary["results"]
    assert result["metrics"]["miss"]["value"] == pytest.approx(3 - sum(truths) / 36)
    chance = sum(abs(guess - truth) for guess in (1, 2, 3) for truth in truths) / 108
    assert result["baselines"]["chance"]["miss"]["value"] == pytest.approx(chance)
    assert result["confusion"]["names"] == ["1", "2", "3"]
    assert dolab.score(run.folder) == run.summary
    assert "1.11 [0.85, 1.35]" in cli("score", run.folder).out


def test_blind_finds_what_the_text_of_a_users_task_gives_away(toy, tmp_path):
    def pose(row):
        yield (
            row.question(dolab.OneOf(["yes", "no"]), hint=row.pair.target),
            ["no", "yes"][row.pair.target == "fan"],
        )

    task = replace(CHANGES, kind=dolab.OneOf, pose=pose, template="{{ hint }}?")
    (result,) = dolab.evaluate(toy, "baseline:copy", tmp_path / "run", tasks=task).summary["results"]
    assert (result["baselines"]["blind"]["accuracy"]["value"], result["counts"]["unparsed"]) == (1, 36)


@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        ("ranges), first", "ranges), second", True),
        ("Which one", "What", True),
        ("closer race", "nearer one", False),
    ],
)
def test_an_edit_that_matters_is_refused_on_resuming_and_comparing(
    toy, source, tmp_path, old, new, refused, cli
):
    command = ["eval", toy, "--task", f"{source}:task", "--model", "baseline:oracle", "-o"]
    assert cli(*command, tmp_path / "before").code == 0
    source.write_text(source.read_text().replace(old, new))
    assert cli(*command, tmp_path / "after", "--limit", 20).code == 0
    for outcome in (
        cli(*command, tmp_path / "before"),
        cli("compare", tmp_path / "before", tmp_path / "after"),
    ):
        assert (outcome.code, "changed-most" in outcome.err.partition("Error")[2]) == (2 * refused, refused)


def test_a_redefined_score_function_is_refused(toy, tmp_path):
    dolab.evaluate(toy, "baseline:random", tmp_path / "run", tasks=COUNT)
    halved = replace(COUNT, score=lambda *arguments: {"miss": miss(*arguments)["miss"] / 2})
    with pytest.raises(dolab.InputError, match="count"):
        dolab.evaluate(toy, "baseline:random", tmp_path / "run", tasks=halved)


def test_an_installed_task_is_found_by_name(toy, source, tmp_path, cli, monkeypatch):
    installed = source.parent / "mine-1.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(
        "[dolab.tasks]\nchanged-most = own_task:task\nlost = gone:task\n"
    )
    monkeypatch.syspath_prepend(source.parent)
    shown = json.loads(cli("eval", toy, "--task", "changed-most", "--dry-run", "--json").out)
    assert [cell["task"] for cell in shown["cells"]] == ["changed-most"]
    assert "Did you mean 'changed-most'" in cli("eval", toy, "--task", "changed", "--dry-run").err
    assert "No module named 'gone'" in cli("eval", toy, "--task", "lost", "--dry-run").err


def test_a_template_replaces_a_users_task_text_too(toy, tmp_path):
    (tmp_path / "changes.jinja").write_text("{{ name }} anders?")
    run = dolab.evaluate(
        toy, "baseline:oracle", tmp_path / "run", tasks=CHANGES, templates=tmp_path / "changes.jinja"
    )
    assert "dial anders?" in records_of(run.folder)[0]["prompt"]


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"name": "target"}, "name of a built-in task"),
        ({"name": "my task"}, "cannot be named"),
        ({"kind": dolab.YesNo()}, "must be a class"),
        ({"kind": dolab.OneOf}, "must be a OneOf"),
        ({"metrics": [dolab.Metric("exact")]}, "no score 'exact'"),
        ({"headlines": {"strict": "acuracy"}}, "Did you mean 'accuracy'"),
        ({"baselines": ["blnd"]}, "Did you mean 'blind'"),
        ({"template": "Did it change?"}, "the same prompt"),
        ({"pose": lambda row: None}, "has no question"),
        ({"pose": lambda row: [row.pair.labels]}, r"test_own_tasks.py, line \d+: AttributeError"),
        ({"pose": lambda row: [row.question(dolab.YesNo())]}, "must yield pairs"),
        ({"pose": lambda row: [(row.question(dolab.YesNo()), True)]}, "such as 'yes'"),
        ({"pose": lambda row: [(row.question(dolab.YesNo()), "no")] * 2}, "different subject"),
        ({"pose": lambda row: [(row.question(dolab.OneOf([1, 2])), 1)]}, "different strings"),
        ({"pose": lambda row: [(row.question(dolab.YesNo(), name={1}), "no")]}, "not JSON"),
        ({"score": lambda *_: {"accuracy": 7}}, "scored 7.0"),
    ],
)
def test_a_faulty_task_gets_one_message_before_anything_is_written(toy, tmp_path, changed, message):
    with pytest.raises(dolab.InputError, match=message):
        dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", tasks=replace(CHANGES, **changed))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("key", [1, None, ("dial", "fan")])
def test_a_score_whose_key_is_no_name_is_refused(key, tmp_path):
    task = replace(COUNT, score=lambda *_: {key: 1})
    with pytest.raises(dolab.InputError, match="gave a score the key"):
        dolab.evaluate(write_toy(tmp_path / "toy.h5", 5), "baseline:oracle", tmp_path / "run", tasks=task)
