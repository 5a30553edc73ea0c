"""Questions that take several requests, cuts, time-outs and budgets: what is asked, kept and paid for."""

import json
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest
from mock_openai import MockOpenAI, acting_as, completion
from vlm_toy import images_of, records_of, text_of, write_toy

import dolab
from dolab.evaluators.backends.messages import Reply, Usage
from dolab.evaluators.vlm.job import RESTATE

RELEASED = Path(__file__).parents[2] / "released"
PROSE = "Looking closely, something about the blades seems off."


class Model:
    """A back end whose replies take `needs[stage]` tokens, and whose prompts take 10.

    It answers in prose, and in its second turn as the schema says. It makes two moves in an experiment.
    """

    ranks_options = cacheable = False

    def __init__(self, stop_at=None, name="model", **needs):
        self.needs, self.stop_at, self.name = needs, stop_at, name
        self.stages, self.requests = [], []

    def identity(self):
        return {"model": self.name}

    def notes(self):
        return {}

    def close(self):
        pass

    def answer(self, requests):
        for tag, request in requests:
            if len(self.stages) == self.stop_at:
                raise KeyboardInterrupt
            yield tag, self.reply(request)

    def reply(self, request):
        text = "".join(part for part in request.messages[-1].parts if isinstance(part, str))
        stage = "restatement" if RESTATE in text else "reasoning" if "step by step" in text else "reply"
        self.stages.append(stage)
        self.requests.append(request)
        tokens, limit = self.needs.get(stage, 5), request.decoding.max_tokens
        if "Trials left: 1." in text:
            tokens = self.needs.get("last_move", tokens)
        if limit and tokens > limit:
            return Reply("Well,", "truncated", usage=Usage(10, limit))
        said = json.dumps(example(request.schema)) if stage == "restatement" else PROSE
        return Reply(said, reasoning=f"thought {stage}", usage=Usage(10, tokens))


def example(schema):
    if "enum" in schema:
        return schema["enum"][0]
    return (
        {key: example(each) for key, each in schema["properties"].items()} if "properties" in schema else []
    )


@pytest.fixture
def toy(tmp_path):
    return write_toy(tmp_path / "toy.h5")


@pytest.fixture(scope="module")
def boards(tmp_path_factory):
    out = tmp_path_factory.mktemp("data") / "boards.h5"
    return dolab.generate("rewired", 5, parameters={"max_lamps": 3}, size=96, style="flat", out=out).path


@pytest.fixture
def run(toy, boards, tmp_path):
    def evaluate(model, folder="run", **settings):
        task = {"tasks": "target", "limit": 1}
        if episodes := settings.pop("episodes", False):
            task |= {"tasks": "experiment", "trials": 2, "state": "text"}
        return dolab.evaluate(boards if episodes else toy, model, tmp_path / folder, **task | settings)

    return evaluate


def test_an_unreadable_reply_is_asked_once_more_in_the_same_conversation(run, cli):
    model = Model()
    done = run(model)
    first, second = model.requests
    assert second.messages[:-2] == first.messages and (first.schema, second.schema_required) == (None, False)
    assert (second.messages[-2].parts, second.messages[-2].reasoning) == ((PROSE,), "thought reply")
    (record,), (result,) = done.records(), done.summary["results"]
    assert (record["reply"], record["restatement"]) == (PROSE, '{"answer": "dial"}')
    assert (record["parsed"], record["status"], record["restated"]) == ("dial", "ok", True)
    assert (result["restated"], result["output_tokens"], record["usage"]["input"]) == (1, 10, 20)
    assert dolab.score(done) == done.summary
    assert "1 of 1 restated" in cli("score", done.folder).out
    assert "1 of 1 restated" in cli("compare", run("baseline:oracle", "oracle").folder, done.folder).out


def test_there_is_no_third_turn_and_none_for_a_person_or_a_baseline(run):
    turns = []
    (record,) = run(lambda messages: turns.append(len(messages)) or PROSE).records()
    assert (turns, record["status"], "restated" in record) == ([1, 3], "unparsed", False)
    for number, model in enumerate([Model(name="human"), "baseline:always-no"]):
        (record,) = run(model, str(number)).records()
        assert (record["status"], "restatement" in record) == ("unparsed", False)


def test_a_restated_move_is_made_and_stays_in_the_conversation(run):
    model = Model()
    (record,) = run(model, episodes=True).records()
    assert [turn["restated"] for turn in record["turns"]] == [True, True]
    assert (record["scores"]["wasted"], record["status"]) == (0, "ok")
    assert [len(request.messages) for request in model.requests] == [1, 3, 5, 7, 9, 11]
    assert model.requests[-1].messages[:3] == model.requests[1].messages


@pytest.mark.parametrize("stop_at", [1, 2, 3, 5, 8])
def test_a_stop_after_any_request_pays_for_none_twice(run, stop_at):
    settings = {"episodes": True, "cot": True}
    whole, first, second = run(Model(), "whole", **settings), Model(stop_at), Model()
    with pytest.raises(KeyboardInterrupt):
        run(first, **settings)
    assert dolab.Run(whole.folder.with_name("run")).summary["usage"]["input"] == 10 * stop_at
    resumed = run(second, **settings)
    assert first.stages + second.stages == ["reasoning", "reply", "restatement"] * 3
    assert records_of(resumed.folder) == records_of(whole.folder)


def test_second_turns_keep_a_server_full(toy, tmp_path):
    def respond(call):
        if call.number == 2:  # all the other questions can finish while this one is held
            deadline = time.monotonic() + 20
            while len(mock.calls) < 30 and time.monotonic() < deadline:
                time.sleep(0.01)
            sent_meanwhile.append(len(mock.calls))
        return '{"answer": "fan"}' if call.schema else PROSE

    sent_meanwhile = []
    with MockOpenAI(respond) as mock:
        options = dolab.ModelOptions(base_url=mock.url, concurrency=2)
        done = dolab.evaluate(toy, "openai:m", tmp_path / "run", tasks="target", options=options)
    assert (done.summary["results"][0]["restated"], sent_meanwhile[0] >= 30) == (18, True)


@pytest.mark.parametrize(
    ("settings", "needs", "asked_again"),
    [
        ({}, {"reply": 50}, ["reply", "restatement"]),
        ({}, {"restatement": 50}, ["restatement"]),
        ({"cot": True}, {"reasoning": 50}, ["reasoning", "reply", "restatement"]),
        ({"cot": True}, {"reply": 50}, ["reply", "restatement"]),
        ({"cot": True, "seeds": [0, 1]}, {"restatement": 50}, ["restatement"]),
        ({"episodes": True}, {"last_move": 50}, ["reply", "restatement"] * 2),
    ],
)
def test_a_cut_shows_and_a_higher_limit_pays_only_for_it(run, settings, needs, asked_again):
    cut = run(Model(**needs), max_tokens=20, **settings)
    assert {record["status"] for record in cut.records()} == {"truncated"}
    spent, again = cut.summary["usage"], Model(**needs)
    if "episodes" not in settings:
        assert dolab.score(cut) == cut.summary
    run(again, max_tokens=20, **settings)
    assert again.stages == []
    with pytest.raises(dolab.InputError, match="max_tokens is 20, not 10"):
        run(again, max_tokens=10, **settings)
    lifted, fresh = run(again, **settings), run(Model(**needs), "fresh", **settings)
    assert again.stages == asked_again
    assert lifted.summary["usage"]["input"] == spent["input"] + 10 * len(asked_again)
    assert lifted.summary["results"] == fresh.summary["results"]
    kept = [{key: x for key, x in record.items() if key != "dropped_usage"} for record in lifted.records()]
    assert kept == records_of(fresh.folder)


def test_what_a_short_context_cut_is_asked_again_under_a_limit_that_no_whole_reply_meets(run):
    class Short(Model):
        def reply(self, request):
            limit = 20 if len(self.stages) > 1 else None
            return super().reply(replace(request, decoding=replace(request.decoding, max_tokens=limit)))

    whole, cut = run(Short(reply=50), shots=[0, 1]).records()
    assert (whole["status"] != "truncated", cut["status"]) == (True, "truncated")
    longer = Model(reply=50)
    run(longer, shots=[0, 1])
    with pytest.raises(dolab.InputError, match="max_tokens is none, not 30"):
        run(longer, shots=[0, 1], max_tokens=30)
    for _ in range(2):
        done = run(longer, shots=[0, 1], max_tokens=1000)
        assert longer.stages == ["reply", "restatement"]
    assert "truncated" not in {record["status"] for record in done.records()}


def test_a_released_run_is_asked_again_what_its_default_limit_cut(tmp_path):
    folder = shutil.copytree(RELEASED / "vlm-run-1", tmp_path / "run")
    old, (first, *rest) = dolab.Run(folder), records_of(folder)
    lines = [json.dumps(record) + "\n" for record in (first | {"parsed": None, "status": "truncated"}, *rest)]
    (folder / "records.jsonl").write_text("".join(lines))
    files = [RELEASED / Path(facts.path).name for facts in old.files.values()]
    for limit, truncated in [(256, 1), (None, 0)]:
        done = dolab.evaluate(
            files, old.model, folder, tasks=old.settings["tasks"], limit=1, max_tokens=limit
        )
        assert sum(result["counts"]["truncated"] for result in done.summary["results"]) == truncated


def test_a_time_out_is_counted_and_sent_again_only_with_more_time(toy, tmp_path, cli):
    with MockOpenAI(acting_as("vllm", lambda call: ("hm " * 60, "fan"), pause=0.03, chunk=1)) as mock:
        command = ["eval", toy, "--model", "openai:m", "--base-url", mock.url, "--task", "target"]
        command += ["--limit", 1, "-o", tmp_path / "run"]
        for _ in range(2):
            outcome = cli(*command, "--timeout", 1)
            assert (outcome.code, "1 timed out" in outcome.out, len(mock.calls)) == (1, True, 1)
            assert "longer --timeout" in outcome.err
        lost = dolab.Run(tmp_path / "run").summary["usage"]["output"]
        assert (cli(*command).code, len(mock.calls)) == (0, 2)
    assert dolab.Run(tmp_path / "run").summary["usage"]["output"] == lost + 61 > 61


def test_a_budget_counts_earlier_starts_and_goes_on_when_raised(run):
    model, said = Model(), []
    settings = {"limit": 5, "price": (1e5, 0)}  # so each request costs 1
    for _ in range(2):
        with pytest.raises(dolab.CheckFailed, match=r"budget of 3 is spent \(3.0000"):
            run(model, budget=3, progress=lambda done, total: None, **settings)
        assert len(model.stages) == 3
    done = run(model, budget=10, progress=lambda done, total, status: said.append(status), **settings)
    assert (len(model.stages), done.summary["cost"], done.summary["complete"]) == (10, 10, True)
    assert said[-1] == "spent 10.0000 of 10, target accuracy 40.0"


def test_a_budget_stops_a_model_that_reports_no_tokens(run):
    calls = []
    with pytest.raises(dolab.CheckFailed, match="does not report its tokens"):
        run(lambda messages: calls.append(1) or "fan", limit=5, budget=100, price=(1, 1))
    assert len(calls) == 1


def test_reused_replies_are_marked_and_no_cache_asks_them_again(toy, tmp_path, cli):
    with MockOpenAI(acting_as("vllm", lambda call: "fan")) as mock:
        command = ["eval", toy, "--model", "openai:m", "--base-url", mock.url, "--revision", "1"]
        command += ["--task", "target", "--limit", 2]
        assert "Nothing was asked" not in cli(*command, "-o", tmp_path / "first").err
        outcome = cli(*command, "-o", tmp_path / "run")
        assert "Nothing was asked" in outcome.err and "2 cached" in outcome.out
        assert [(x["cached"], x["system_fingerprint"]) for x in records_of(tmp_path / "run")] == [
            (True, "fp_mock")
        ] * 2
        assert "Nothing was asked" not in cli(*command, "--no-cache", "-o", tmp_path / "run").err
        assert not any("cached" in record for record in records_of(tmp_path / "run"))
        assert "Nothing was asked" in cli(*command, "--no-cache", "-o", tmp_path / "run").err
    assert len(mock.calls) == 4


def test_a_resumed_run_stops_when_its_server_names_another_model(run, tmp_path):
    with MockOpenAI(lambda call: completion("fan", model=f"step-{call.number}", usage=(10, 1))) as mock:
        settings = {"options": dolab.ModelOptions(base_url=mock.url, concurrency=1), "limit": 2}
        with pytest.raises(dolab.CheckFailed, match="budget"):
            run("openai:m", budget=1, price=(1e5, 0), **settings)
        with pytest.raises(dolab.CheckFailed, match="step-2"):
            run("openai:m", **settings)
    assert [record["served_by"] for record in records_of(tmp_path / "run")] == ["step-1"]


def test_only_experiments_default_to_the_models_own_sampling(run):
    model = Model()
    done = run(model, episodes=True, tasks=["target", "experiment"], seeds=[0, 1])
    target, experiment = {x.decoding for x in model.requests[:2]}, {x.decoding for x in model.requests[2:]}
    assert [(x.temperature, x.seed) for x in target] == [(0, None)]
    assert 0 not in {x.temperature for x in experiment} and len({x.seed for x in experiment}) == 6
    asked = {"temperature": 0, "max_tokens": None, "own_sampling": ["experiment"]}
    assert done.settings["requested_decoding"] == asked
    assert done.settings["decoding"]["max_tokens"] == model.requests[0].decoding.max_tokens
    assert [x["metrics"][x["headline"]]["sd"] for x in done.summary["results"]] == [None, 0]


def test_a_person_gets_each_row_in_one_task_and_the_graph_first(toy, tmp_path):
    shorter, person = write_toy(tmp_path / "shorter.h5", 20), Model(name="human")
    tasks = ["structure", "target", "counterfactual", "perceive"]
    done = dolab.evaluate([toy, shorter], person, tmp_path / "run", tasks=tasks, shots=[0, 2], seeds=[0, 1])
    records = list(done.records())
    asked = {(record["index"], record["task"]) for record in records}
    assert done.summary["complete"] and {task for _, task in asked} == set(tasks)
    assert len(asked) == len(dict(asked)) == 18
    assert not {row for record in records for row in record.get("demonstrations", ())} & dict(asked).keys()
    told_graph = ["dial affects fan" in record["prompt"] for record in records]
    assert "structure" not in {record["task"] for record in records[told_graph.index(True) :]}
    with pytest.raises(dolab.InputError, match="each row in one task only"):
        dolab.evaluate(toy, person, tmp_path / "few", tasks=tasks, limit=2)


def test_the_state_as_text_is_withheld_with_the_images(run):
    seen = []
    for number, images in enumerate([True, False]):
        run(lambda messages: seen.append(messages) or "fan", str(number), state="text", images=images)
    assert ["After one variable" in text_of(messages) for messages in seen] == [True, False]
    assert not images_of(seen[1][0])
