import json
import pickle

import pytest
from exporting import count, rows_of
from vlm_toy import write_toy

import dolab
from dolab.evaluators.questions.answer_key import AnswerKey

TASKS = ["structure", "target", "counterfactual", "perceive"]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reward")
    toy = write_toy(folder / "toy.h5", n=10)
    return rows_of(dolab.export(toy, format="questions", out=folder / "q", tasks=[*TASKS, count]))


def of_task(rows, task):
    return [row for row in rows if row["task"] == task]


def test_trl_calls_it_with_a_batch_and_every_column(rows):
    batch = of_task(rows, "target")[:3]
    columns = {name: [row[name] for row in batch] for name in batch[0].keys() - {"prompt", "completion"}}
    completions = [
        [{"role": "assistant", "content": batch[0]["answer"]}],
        [{"role": "assistant", "content": "No idea."}],
        batch[2]["answer"],
    ]
    reward = pickle.loads(pickle.dumps(dolab.reward))
    given = {"prompts": [row["prompt"] for row in batch], "completion_ids": [[1]] * 3, "trainer_state": None}
    assert reward(completions=completions, **given, **columns) == [1, 0, 1]


def test_verl_calls_it_with_one_reply_and_its_ground_truth(rows):
    row = of_task(rows, "counterfactual")[0]
    given = {"data_source": row["data_source"], "ground_truth": row["reward_model"]["ground_truth"]}
    assert [dolab.reward(solution_str=text, extra_info={}, **given) for text in (row["answer"], "")] == [1, 0]


def test_another_metric_can_be_rewarded(rows):
    row = of_task(rows, "counterfactual")[0]
    *others, last = row["answer"].splitlines()
    name, label = last.split(": ")
    wrong = next(each for each in AnswerKey.of(row).facts.by_name[name].labels if each != label)
    two_of_three = "\n".join([*others, f"{name}: {wrong}"])
    assert dolab.reward(two_of_three, row, metric="accuracy") == pytest.approx(2 / 3)
    assert dolab.reward(two_of_three, row, metric="exact") == 0
    edge = of_task(rows, "structure")[0]
    assert [dolab.reward(text, edge, metric="shd") for text in (edge["answer"], "?")] == [1, 0]


def listings(row):
    """Replies that give every possible answer, each in both orders."""
    key = AnswerKey.of(row)
    kind = key.task.kind.from_record(key.record, key.facts)
    for order in (list, lambda items: list(items)[::-1]):
        written = [kind.write(answer) for answer in order(kind.answers())]
        yield from (
            joint.join(written) for joint in (" ", ", ", "\n", "\n\n", " or ", "/", " | ", "\n\nor\n\n")
        )
        if isinstance(kind, dolab.Labels):
            listed = {name: order(labels) for name, labels in kind.labels.items()}
            yield "\n".join(f"{name}: {label}" for name, labels in listed.items() for label in labels)
            for joint in (" ", ", ", " or ", "/", " | ", "\n"):
                yield "\n".join(f"{name}: {joint.join(labels)}" for name, labels in listed.items())
        yield "\n".join(f"{number}. {text}" for number, text in enumerate(written, 1))
        yield "\n".join(f"- {text}" for text in written)
        choices = {name: order(entry["enum"]) for name, entry in kind.schema()["properties"].items()}
        yield json.dumps(choices)
        yield "\n".join(kind.write_json(answer) for answer in order(kind.answers()))


@pytest.mark.parametrize("task", TASKS)
def test_a_reply_that_lists_every_answer_earns_nothing(task, rows):
    paid = {reply for row in of_task(rows, task)[:6] for reply in listings(row) if dolab.reward(reply, row)}
    assert paid == set()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda row: dolab.reward("2", row), "never run from an export"),
        (lambda row: dolab.reward("2", row, tasks=[count], metric="mis"), "miss"),
        (lambda row: dolab.reward("2", {"answer": "2"}), "no reward_model column"),
        (lambda row: dolab.reward(completions=["2"], answer=["2"]), "reward_model column"),
        (lambda row: dolab.reward(solution_str="2", ground_truth=row["answer"]), "is not the answer key"),
        (lambda row: dolab.reward(solution_str="2", ground_truth='{"version": 2}\n{}'), "newer dolab"),
    ],
)
def test_bad_input_is_named(call, message, rows):
    with pytest.raises(dolab.InputError, match=message):
        call(of_task(rows, "count")[0])
