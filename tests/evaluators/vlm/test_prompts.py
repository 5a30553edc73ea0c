import json
import re
from collections import Counter

import pytest
from vlm_toy import WORDS, images_of, recording, records_of, text_of, write_toy

import dolab
from dolab.evaluators.vlm.options import QuestionOptions
from dolab.evaluators.vlm.questions import QuestionSet


@pytest.fixture
def toy(tmp_path):
    return write_toy(tmp_path / "toy.h5", 60)


@pytest.fixture
def ask(toy, tmp_path_factory):
    """`ask(**settings)` runs a model, and returns what it was sent and the run's records."""

    def run(reply="No", **settings):
        model, seen = recording(reply)
        folder = dolab.evaluate(toy, model, tmp_path_factory.mktemp("run"), **settings).folder
        return seen, records_of(folder)

    return run


@pytest.mark.parametrize(
    ("task", "sides"),
    [("structure", [0]), ("structure-paired", [0, 1]), ("target", [0, 1]), ("counterfactual", [0])],
)
def test_each_task_shows_its_own_rows_images_and_records_its_whole_text(ask, task, sides):
    seen, records = ask(tasks=task, limit=3)
    assert sorted({record["index"] for record in records}) == [1, 3, 4]
    for messages, record in zip(seen, records, strict=True):
        assert images_of(messages[0]) == [(record["index"], side) for side in sides]
        assert text_of(messages) == record["prompt"]
        assert ("dial affects fan" in record["prompt"]) == (not task.startswith("structure"))


@pytest.mark.parametrize("protocol", ["paper", "strict"])
def test_a_hidden_variable_is_never_named(ask, protocol):
    seen, records = ask(protocol=protocol, shots=[0, 2], cot=True, limit=3)
    said = "".join(map(text_of, seen)) + json.dumps(records)
    assert "flag" in said
    assert not any(word in said for word in ("draught", "calm", "gusty"))


def test_a_rows_structure_questions_differ_only_at_the_end_and_are_never_demonstrated(ask):
    seen, records = ask(tasks="structure", limit=1, shots=[2, 4])
    assert [(len(messages), record["shots"]) for messages, record in zip(seen, records, strict=True)] == [
        (1, 0)
    ] * 6
    assert all(messages[0]["content"][:-1] == seen[0][0]["content"][:-1] for messages in seen)
    assert all(messages[0]["content"][-1]["text"].startswith("Is the") for messages in seen)


def test_a_strict_counterfactual_gives_the_laws_and_the_exact_value_but_no_factual_label(toy, ask):
    pairs, (_, records) = dolab.open_pairs(toy), ask(tasks="counterfactual", protocol="strict")
    texts = {}
    for record in records:
        pair = pairs[record["index"]]
        value = (
            f"{pair.after.values['dial']} notches"
            if pair.target == "dial"
            else pair.after.labels[pair.target]
        )
        assert f"the {pair.target} were set to {value}." in record["prompt"]
        assert WORDS.laws in record["prompt"]
        texts[record["prompt"].replace(f"{pair.target} were set to {value}", "")] = None
    assert len(texts) == 1
    question = QuestionSet(toy, QuestionOptions(protocol="strict")).items(1, "counterfactual")[0].question
    assert (question.factual, question.intervention.label, question.after) == (None, None, None)


def test_the_papers_counterfactual_gives_labels_and_no_value(toy, ask):
    pair, (_, (record,)) = dolab.open_pairs(toy)[1], ask(tasks="counterfactual", limit=1)
    assert all(
        f"{name}: {pair.before.labels[name]}\n" in record["prompt"] for name in ("dial", "fan", "flag")
    )
    assert f"set to {pair.after.labels['dial']}." in record["prompt"]
    assert WORDS.laws not in record["prompt"]


def test_a_strict_target_prompt_varies_only_in_the_seeded_order_of_its_options(ask):
    _, records = ask(tasks="target", protocol="strict", seeds=[0, 1, 2])
    assert len({re.sub(r"(?m)^\d\. .*", "", each["prompt"]) for each in records}) == 1
    assert all(re.findall(r"(?m)^\d\. (.*)", each["prompt"]) == each["options"] for each in records)
    places = Counter(record["options"].index(record["answer"]) for record in records)
    assert min(places[place] for place in range(3)) > len(records) / 5
    _, again = ask(tasks="target", protocol="strict", seeds=1)
    assert again == records[1::3]
    assert [each["options"] for each in again] != [each["options"] for each in records[::3]]


def test_no_graph_also_withholds_the_laws_and_no_image_every_picture(toy, ask):
    seen, _ = ask(protocol="strict", graph=False, images=False, shots=1, limit=1)
    assert not any(images_of(message) for messages in seen for message in messages)
    assert not any("affects" in text or WORDS.laws in text for text in map(text_of, seen))
    question = QuestionSet(toy, QuestionOptions(graph=False, images=False)).items(1, "target")[0].question
    assert (question.before, question.after, question.edges) == (None, None, None)


@pytest.mark.parametrize("selection", ["random", "balanced"])
@pytest.mark.parametrize("shots", [1, 2, 4, 24])
def test_demonstrations_are_distinct_support_rows_with_their_own_images_and_answers(
    toy, ask, selection, shots
):
    pairs = dolab.open_pairs(toy)
    seen, records = ask(tasks="target", shots=shots, selection=selection, limit=12)
    for messages, record in zip(seen, records, strict=True):
        rows = [pairs[index] for index in record["demonstrations"]]
        assert len({row.index for row in rows if row.split == "support"}) == shots
        assert [message["role"] for message in messages] == ["user", "assistant"] * shots + ["user"]
        for row, question, answer in zip(rows, messages[:-1:2], messages[1::2], strict=True):
            assert images_of(question) == [(row.index, 0), (row.index, 1)]
            assert text_of([answer]) == row.target
        counts = [sum(row.target == name for row in rows) for name in ("dial", "fan", "flag")]
        assert selection == "random" or max(counts) - min(counts) <= 1
    assert len({pairs[record["demonstrations"][0]].target for record in records}) == 3


def test_chain_of_thought_answers_given_its_own_reasoning(ask):
    (first, second), (record,) = ask("The fan, I think.", tasks="target", cot=True, limit=1)
    assert "step by step" in text_of(first)
    assert second[0] == first[0]
    assert [text_of([message]) for message in second[1:]] == [record["reasoning"], record["follow_up"]]


def test_sampling_gives_each_question_and_seed_its_own_draw(toy, tmp_path):
    seeds = []

    def model(messages, temperature, seed):
        seeds.append((temperature, seed))
        return "fan"

    dolab.evaluate(toy, model, tmp_path / "run", tasks="target", limit=3, seeds=[0, 1], temperature=0.7)
    assert len(set(seeds)) == 6
    assert {temperature for temperature, _ in seeds} == {0.7}


def test_likelihood_takes_the_best_ranked_option(toy, tmp_path):
    def model(messages):
        raise AssertionError("nothing is generated")

    liked = ("No", "flag", "dial: high\nfan: stopped\nflag: flying")
    model.rank = lambda messages, options: [0.0 if option in liked else -5.0 for option in options]
    run = dolab.evaluate(toy, model, tmp_path / "run", scoring="likelihood", limit=1)
    *structure, target, counterfactual = run.records()
    assert {record["parsed"] for record in structure} == {"no"}
    assert (target["parsed"], target["log_likelihoods"]) == ("flag", [-5, -5, 0])
    assert counterfactual["parsed"] == {"dial": "high", "fan": "stopped", "flag": "flying"}
    assert dolab.score(run) == run.summary


def test_a_dry_run_counts_what_the_run_then_sends(toy, ask, cli, tmp_path):
    flags = ["--shots", "0,2", "--seeds", "0,1", "--cot", "--limit", 3, "-o", tmp_path / "run"]
    counted = json.loads(cli("eval", toy, "--model", "hf:none/none", "--dry-run", "--json", *flags).out)
    seen, _ = ask(shots=[0, 2], seeds=[0, 1], cot=True, limit=3)
    assert counted["requests"] == len(seen)
    assert counted["images"] == sum(len(images_of(message)) for messages in seen for message in messages)
    assert WORDS.setting in cli("eval", toy, "--dry-run", *flags).out
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_template_replaces_ours(ask, tmp_path, encoding):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "target.jinja").write_text(
        "Lequel? \n{{ options | join('/') }}\n", encoding, newline="\r\n"
    )
    _, (record,) = ask(tasks="target", limit=1, templates=tmp_path / "mine")
    assert "\nLequel?\ndial/fan/flag\nAnswer with" in record["prompt"]


def test_the_encoding_that_was_assumed_for_a_template_is_named(toy, tmp_path, cli):
    text = "{{ cause }} 是否是 {{ effect }} 的直接原因？请只回答是或者否，不要解释。"
    (tmp_path / "structure.jinja").write_text(text, "gbk")
    outcome = cli(
        "eval", toy, "--task", "structure", "--templates", tmp_path / "structure.jinja", "--dry-run"
    )
    assert "请只回答是或者否" in outcome.out
    assert outcome.err.count("not UTF-8") == 1


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("target.jinja", "ok\n{% if %}", "target template, line 2"),
        ("target.jinja", "{{ answer }}", "'answer' is undefined"),
        ("target.jinja", "{{ options.__class__.__mro__ }}", "unsafe"),
        ("target.jinja", "{{ variables.pop() }}", "unsafe"),
        (
            "structure.jinja",
            "Does {cause} cause {effect}?",
            "same prompt. Make its template say what is asked",
        ),
        ("structure.jinja", "", "{{ cause }}, {{ effect }}"),
        ("counterfactual.jinja", "What would follow?", "{{ target }}, {{ value }}"),
        ("images.jinja", "Look: {before}", "place no picture"),
        ("traget.jinja", "", "Did you mean 'target.jinja'"),
        ("notes.md", "", "holds no template"),
    ],
)
def test_a_bad_template_is_named_before_anything_is_written(toy, tmp_path, cli, name, source, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / name).write_text(source)
    outcome = cli(
        "eval", toy, "--model", "baseline:oracle", "-o", tmp_path / "run", "--templates", tmp_path / "mine"
    )
    assert (outcome.code, message in outcome.err, (tmp_path / "run").exists()) == (2, True, False)
