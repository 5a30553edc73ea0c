import json
import pickle
from collections import Counter
from itertools import islice

import pytest
from exporting import count, rows_of, write_lines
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
    right, wrong = (dolab.reward(solution_str=text, extra_info={}, **given) for text in (row["answer"], ""))
    assert right == dolab.reward(row["answer"], row) > wrong == 0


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


def shortcuts(row):
    """Replies that need no solving, by the name of the strategy. A strategy is followed on every row."""
    key = AnswerKey.of(row)
    record, kind = key.record, key.task.kind.from_record(key.record, key.facts)
    prompt = "".join(part["text"] or "" for message in row["prompt"] for part in message["content"])
    replies = {text: text for text in ("", "No", "Yes", "1", "Everything stays the same.", "All are off.")}
    replies |= {"echo": prompt, "instruction": kind.instruction, "marked echo": f"Answer: {prompt}"}
    replies["every answer"] = "\n".join(f"Answer: {kind.write(each)}" for each in islice(kind.answers(), 40))
    if isinstance(kind, dolab.Labels):
        entries = [f"Answer: {name}: {label}" for name, labels in kind.labels.items() for label in labels]
        replies["every label"] = "\n".join(entries)
        replies["unchanged"] = kind.write(dict.fromkeys(kind.labels, "unchanged"))
        replies["present labels"] = kind.reply(kind.factual)
    replies["copy"] = kind.reply(record["baselines"].get("copy"))
    return replies


@pytest.mark.parametrize(
    "scene", ["pendulum", "flow", "circuit", "ramp", "rewired", "mirrors", "gates", "pucks"]
)
def test_no_constant_copied_or_echoed_reply_beats_guessing(scene, tmp_path):
    rows = {"rewired": 20, "mirrors": 20, "gates": 20, "pucks": 6}.get(scene, 25)
    pictures = {"size": 0} if scene in ("mirrors", "gates", "pucks") else {"size": 64, "style": "flat"}
    with dolab.generate(scene, n=rows, out=tmp_path / "data.h5", **pictures) as pairs:
        exported = rows_of(dolab.export(pairs, format="questions", out=tmp_path / "q", state="text"))
    for task in {row["task"] for row in exported}:
        own, earned, guess = of_task(exported, task), Counter(), 0
        constants = [text for text, _ in Counter(row["answer"] for row in own).most_common(5)]
        for row in own:
            key, right = AnswerKey.of(row), dolab.reward(row["answer"], row)
            assert 0 < right <= 1
            guess += right / key.task.kind.from_record(key.record, key.facts).count()
            replies = shortcuts(row) | {text: text for text in constants}
            earned.update({name: dolab.reward(reply, row) for name, reply in replies.items()})
        # The luckiest constant is picked with hindsight, which a file with no bias rewards too.
        luck = 1e-9 if task.startswith("structure") else 4 * max(guess, 1) ** 0.5
        assert max(earned.values()) <= guess + luck, (task, earned.most_common(1), guess)
        assert earned["copy"] <= guess + 1 or scene == "gates"
        assert earned["echo"] == earned["present labels"] == earned["unchanged"] == 0


def test_the_commonest_labels_of_a_large_file_earn_no_more_than_chance(tmp_path):
    toy = write_toy(tmp_path / "toy.h5", n=300)
    rows = rows_of(
        dolab.export(toy, format="questions", out=tmp_path / "q", tasks="counterfactual", images=False)
    )
    ((commonest, times),) = Counter(row["answer"] for row in rows).most_common(1)
    assert sum(dolab.reward(commonest, row) for row in rows) <= len(rows) / 8 + 1e-9 < times / 1.5


def test_training_questions_are_thinned_so_that_scaling_within_a_group_lets_no_shortcut_pay(tmp_path, caplog):
    toy, asked = (
        write_toy(tmp_path / "toy.h5", n=500),
        {"tasks": ["structure", "counterfactual"], "images": False},
    )
    first, again = (
        rows_of(dolab.export(toy, format="questions", out=tmp_path / name, split="support", **asked))
        for name in ("q", "again")
    )
    assert first == again
    assert {dolab.reward(row["answer"], row) for row in first} == {1}
    assert f"{200 * 7 - len(first):,} of 1,400" in caplog.text
    edges, labels = of_task(first, "structure"), of_task(first, "counterfactual")
    assert sum(dolab.reward("No", row) for row in edges) / len(edges) == pytest.approx(0.5, abs=0.05)
    assert max(Counter(row["answer"] for row in labels).values()) < 200 / 8 * 1.4

    replies = write_lines(tmp_path / "r.jsonl", [{"id": row["id"], "reply": row["answer"]} for row in first])
    assert dolab.score_replies(replies, tmp_path / "q", tmp_path / "run").summary["complete"]
    tested = rows_of(dolab.export(toy, format="questions", out=tmp_path / "test", **asked))
    assert len(tested) == 300 * 7
    assert min(dolab.reward(row["answer"], row) for row in tested) < 1


def test_a_thought_that_the_template_opened_and_that_was_cut_earns_nothing(rows):
    row = of_task(rows, "target")[0]
    lucky = f"Let me look. The answer is {row['answer']}."
    finished = f"{lucky}\nLet me check.</think>Answer: {row['answer']}\n\nIt moved."
    assert [dolab.reward(lucky + more, row) for more in (" Let me", "\n\nLet me check.", "")] == [0, 0, 1]
    assert [dolab.reward(text, row, thinking=True) for text in (lucky, finished)] == [0, 1]
    keys = [row["reward_model"]] * 2
    assert dolab.reward(completions=[lucky, finished], reward_model=keys) == [0, 1]
    assert dolab.reward(completions=[lucky] * 2, prompts=["Which?<think>\n"] * 2, reward_model=keys) == [0, 0]
    split = [{"role": "assistant", "reasoning_content": "Hmm.", "content": row["answer"]}]
    assert dolab.reward(split, row, thinking=True) == 1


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
