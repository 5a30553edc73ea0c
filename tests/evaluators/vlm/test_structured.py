"""Replies that are held to a JSON schema, through whole runs."""

import json

import jsonschema
import pytest
from mock_openai import MockOpenAI, completion, fault
from tiny_vlm import save_tiny_vlm
from vlm_toy import records_of, write_toy

import dolab

TASKS = ["structure", "target", "counterfactual", "perceive"]


@pytest.fixture
def toy(tmp_path):
    return write_toy(tmp_path / "toy.h5")


def schema_of(call):
    return call.body.get("response_format", {}).get("json_schema", {}).get("schema")


def obedient(call):
    if not (schema := schema_of(call)):
        return completion("Let me see.", usage=(10, 3))
    chosen = {name: entry["enum"][0] for name, entry in schema["properties"].items()}
    return completion(json.dumps(chosen), usage=(10, 2))


def run_on(server, cli, toy, *flags):
    out = toy.with_name("run")
    asked = ("--model", "openai:m", "--base-url", server.url, "--scoring", "structured", "--limit", 2)
    return cli("eval", toy, *asked, "-o", out, *flags), out


def test_a_server_gets_the_schema_with_the_answers_request_and_not_with_the_reasonings(toy, cli):
    with MockOpenAI(obedient) as server:
        outcome, out = run_on(
            server, cli, toy, "--task", ",".join(TASKS), "--cot", "--price", "1,2", "--json"
        )
    summary, records = json.loads(outcome.out), records_of(out)
    assert ({record["status"] for record in records}, summary["warnings"]) == ({"ok"}, [])
    assert all(bool(schema_of(call)) == ("final answer" in call.text) for call in server.calls)
    assert summary["usage"] == {"input": 20 * len(records), "output": 5 * len(records)}
    assert summary["cost"] == pytest.approx(30 * len(records) / 1e6)


def test_demonstrations_fit_the_schema(toy, cli):
    with MockOpenAI(obedient) as server:
        run_on(server, cli, toy, "--task", "target,counterfactual", "--shots", 2)
    held = [call for call in server.calls if schema_of(call)]
    assert len(held) == 4
    for call in held:
        for turn in call.body["messages"][1::2]:
            jsonschema.validate(json.loads(turn["content"]), schema_of(call))


@pytest.mark.parametrize(
    ("reply", "parsed"), [("The fan.", "fan"), ('```json\n{"answer": "fan"}\n```', "fan"), ("Hm.", None)]
)
def test_a_server_that_ignores_the_schema_is_named_and_its_replies_are_read_as_text(toy, cli, reply, parsed):
    with MockOpenAI(lambda call: reply) as server:
        outcome, out = run_on(server, cli, toy, "--task", "target")
    assert (outcome.code, "ignored the JSON schema in 2 of its replies" in outcome.out) == (0, True)
    assert [(record["parsed"], record["schema_ignored"]) for record in records_of(out)] == [
        (parsed, True)
    ] * 2
    assert dolab.score(out)["warnings"] == dolab.Run(out).summary["warnings"]


def test_a_server_that_refuses_the_schema_stops_the_run(toy, cli):
    with MockOpenAI(lambda call: fault(400, "response_format is not supported")) as server:
        outcome, _ = run_on(server, cli, toy)
    assert (outcome.code, "--scoring generate" in outcome.err) == (2, True)


@pytest.mark.parametrize(("max_tokens", "status"), [(2, "truncated"), (None, "ok")])
def test_a_model_with_random_weights_gives_no_unparsed_reply(data, tmp_path, max_tokens, status):
    model = f"hf:{save_tiny_vlm(tmp_path / 'model', stops=range(150, 250))}"
    settings = {"tasks": TASKS, "limit": 1, "max_tokens": max_tokens, "scoring": "structured", "cot": True}
    run = dolab.evaluate(data("flow"), model, tmp_path / "run", **settings)
    assert [record["status"] for record in run.records()] == [status] * 15
