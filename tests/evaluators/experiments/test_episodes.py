"""Whole episodes, through the back ends and the run's folder."""

import base64
import io
import json
import re
import shutil

import numpy as np
import PIL.Image
import pytest
from mock_openai import MockOpenAI, completion, fault
from places import ROOT
from report_helpers import browser_of

import dolab
from dolab.evaluators.tasks.experiments.laboratory import laboratory_of
from dolab.scm.graph import descendants, transitive_reduction

TAPS = ROOT / "tests" / "support" / "taps.py"


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def lit_in_text(message):
    return set(re.findall(r"^(\w+ lamp): on$", text_of(message), re.MULTILINE))


def each_in_turn(messages, lit=lit_in_text, as_json=False):
    """A player of rewired who holds each lamp on in turn, and knows only what the conversation shows."""
    lamps = re.findall(r"^- (\w+ lamp):", text_of(messages[0]), re.MULTILINE)
    turns = [each for each in messages if re.search("Trials left|trials are over", text_of(each))]
    last = text_of(turns[-1])
    if "trials are over" not in last:
        lamp = (*lamps, None)[len(turns) - 1]
        hold = dict.fromkeys(lamps, "not held") | ({lamp: "on"} if lamp else {})
        move = f"Let me see.\n\nAnswer: {lamp} = on" if lamp else "Answer: stop"
        return json.dumps({"action": "try" if lamp else "stop", "hold": hold}) if as_json else move
    reached = [(lamp, other) for lamp, turn in zip(lamps, turns[1:]) for other in lit(turn) - {lamp}]  # noqa: B905
    edges, held = (
        transitive_reduction(reached),
        dict(re.findall(r"(\w+ lamp) = (on|off)", last.split("predict")[1])),
    )
    live = [edge for edge in edges if edge[1] not in held]
    on = set().union(*(descendants(live, lamp) for lamp in held if held[lamp] == "on"))
    links, labels = (
        [" -> ".join(e) for e in edges],
        {x: ("off", "on")[x in on] for x in lamps if x not in held},
    )
    if as_json:
        return json.dumps({"edges": links, "prediction": labels})
    return f"**Links:** {', '.join(links)}\n**Prediction:** " + ", ".join(map(" = ".join, labels.items()))


def play(file, server, out, concurrency=4, **settings):
    options = dolab.ModelOptions(base_url=server.url, concurrency=concurrency, retries=0, revision="1")
    settings = {"tasks": "experiment", "trials": 4, "state": "text", **settings}
    return dolab.evaluate(file, "openai:player", out, options=options, **settings)


def scores(run):
    (result,) = run.summary["results"]
    return {name: metric["value"] for name, metric in result["metrics"].items()}


def by_row(run):
    return {(record["index"], record["seed"]): record for record in run.records()}


PERFECT = {"whole_graph": 1, "edge_f1": 1, "exact": 1, "wasted": 0}


@pytest.mark.parametrize("settings", [{}, {"scoring": "structured"}, {"cot": True, "seeds": [0, 1]}], ids=str)
def test_a_scripted_model_plays_whole_episodes_through_a_server(boards, tmp_path, settings):
    def respond(call):
        reply = each_in_turn(call.body["messages"], as_json="response_format" in call.body)
        return completion(reply, usage=(10, 1))

    with MockOpenAI(respond, latency=0.005) as server:
        run = play(boards, server, tmp_path / "run", cache=False, limit=3, **settings)
    assert scores(run).items() >= PERFECT.items()
    assert server.most_in_flight > 1
    sent = len(server.calls)
    assert run.summary["usage"] == {"input": 10 * sent, "output": sent}
    assert all(record["scores"]["trials"] == len(record["variables"]) for record in run.records())
    assert sorted(path.name for path in run.folder.glob("*.jsonl")) == ["records.jsonl"]
    assert dolab.score(run)["results"] == run.summary["results"]


def test_a_model_that_reads_only_the_pictures_finds_the_graph(boards, tmp_path):
    lab, pair = laboratory_of(boards, None), boards[boards.positions("query")[0]]
    system, lamps = lab.system(pair), [each.name for each in pair.variables]
    at_rest, dark = lab.picture(system, {}), dict.fromkeys(lamps, "off")
    bulbs = {lamp: lab.picture(system, dark | {lamp: "on"}) != at_rest for lamp in lamps}

    def lit(message):
        (url,) = [part["image_url"]["url"] for part in message["content"] if "image_url" in part]
        pixels = np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))
        return {lamp for lamp, bulb in bulbs.items() if (pixels != at_rest)[bulb].mean() > 0.5}

    with MockOpenAI(lambda call: each_in_turn(call.body["messages"], lit)) as server:
        run = play(boards, server, tmp_path / "run", state="image", limit=1)
    assert scores(run).items() >= PERFECT.items()
    assert not any(lit_in_text(message) for call in server.calls for message in call.body["messages"])


def test_before_its_first_trial_a_model_is_told_nothing_of_the_wiring(tmp_path):
    same_look = {"wires": "hidden", "lamps": 3, "appearance": False}
    dolab.generate(
        "gates", 12, parameters=same_look, size=96, style="flat", out=tmp_path / "gates.h5"
    ).close()
    with MockOpenAI(lambda call: "Answer: stop") as server:
        run = play(tmp_path / "gates.h5", server, tmp_path / "run", state="image", cache=False)
    assert len({str(record["edges"]) for record in run.records()}) > 3
    assert len({json.dumps(call.body["messages"][0]) for call in server.calls}) == 1


def test_an_illegal_or_unreadable_move_uses_up_a_trial_and_is_told_so(boards, tmp_path):
    unread, illegal = ["I would look closely."] * 2, ["Answer: white lamp = on"] * 2  # each has a second turn
    replies = iter([*unread, *illegal, "Answer: none", *unread])
    with MockOpenAI(lambda call: next(replies)) as server:
        run = play(boards, server, tmp_path / "run", trials=3, limit=1)
    told = ["could not be read, or is not allowed" in call.text for call in server.calls]
    assert told == [False, False, True, False, True, False, False]
    assert scores(run) == {"whole_graph": 0, "edge_f1": 0, "exact": 0, "trials": 3, "wasted": 2}
    assert run.summary["results"][0]["counts"]["unparsed"] == 1


def test_a_setting_that_the_scene_cannot_show_is_refused_and_never_asked(boards, tmp_path, monkeypatch):
    lab = laboratory_of(boards, None)
    systems = {pair.index: lab.system(pair) for pair in boards}  # drawn while every state is admitted
    monkeypatch.setattr(lab.scene, "admits", lambda values: not all(values.values()))
    monkeypatch.setattr("dolab.evaluators.tasks.experiments.laboratory.laboratory_of", lambda *_: lab)

    def hold_all(messages):
        return ", ".join(f"{lamp} = on" for lamp in re.findall(r"- (\w+ lamp):", text_of(messages[0])))

    run = dolab.evaluate(boards, hold_all, tmp_path, tasks="experiment", trials=1, state="text")
    assert scores(run)["wasted"] == 1
    for record in run.records():
        assert "cannot be set in that way" in record["prompt"]
        assert systems[record["index"]].run(record["details"]["asked"]).labels


def test_a_scene_too_large_for_exact_inference_has_no_references(boards, tmp_path, monkeypatch):
    monkeypatch.setattr("dolab.evaluators.tasks.experiments.hypotheses.MOST_VARIABLES", 2)
    monkeypatch.setattr("dolab.evaluators.tasks.experiments.hypotheses.DRAWS", 5)
    with pytest.raises(dolab.InputError, match="Give `trials`"):
        dolab.evaluate(boards.path, "baseline:oracle", tmp_path, tasks="experiment")
    run = dolab.evaluate(boards.path, "baseline:oracle", tmp_path, tasks="experiment", trials=1, state="text")
    assert list(run.summary["results"][0]["baselines"]) == ["chance"]


@pytest.mark.parametrize("cot", [False, True])
def test_a_stopped_run_goes_on_in_mid_episode_without_the_cache(boards, tmp_path, cot):
    asked = []

    def player(messages, stop_at=None):
        if len(asked) == stop_at:
            raise KeyboardInterrupt
        asked.append(json.dumps(messages))
        return each_in_turn(messages)

    class Player:
        ranks_options = False
        stop_at = None
        identity = notes = close = dict

        def answer(self, requests):
            for tag, request in requests:
                chat = [{"role": each.role, "content": "".join(each.parts)} for each in request.messages]
                yield tag, dolab.Reply(player(chat, self.stop_at))

    model, settings = (
        Player(),
        {"tasks": "experiment", "trials": 4, "state": "text", "cot": cot, "cache": False},
    )
    whole = dolab.evaluate(boards, model, tmp_path / "whole", limit=2, **settings)
    unbroken, asked[:] = sorted(asked), []
    for model.stop_at in (2, 6, 7):
        with pytest.raises(KeyboardInterrupt):
            dolab.evaluate(boards, model, tmp_path / "run", limit=2, **settings)
    model.stop_at = None
    run = dolab.evaluate(boards, model, tmp_path / "run", limit=2, **settings)
    assert sorted(asked) == unbroken
    assert by_row(run) == by_row(whole)


def test_a_failed_move_leaves_its_episode_out_until_it_is_sent_again(boards, tmp_path):
    def respond(call):
        return fault(500) if call.number == 3 else each_in_turn(call.body["messages"])

    with MockOpenAI(respond) as server:
        first = play(boards, server, tmp_path / "run", limit=1, cache=False).summary
        assert (first["complete"], first["results"][0]["counts"]["failed"]) == (False, 1)
        run = play(boards, server, tmp_path / "run", limit=1, cache=False)
    assert server.calls[3].body == server.calls[2].body
    assert scores(run).items() >= PERFECT.items()


def test_the_cache_answers_a_second_run_and_a_dry_run_knows_it(boards, tmp_path):
    with MockOpenAI(lambda call: each_in_turn(call.body["messages"])) as server:
        options = dolab.ModelOptions(base_url=server.url, revision="1")
        settings = {"tasks": "experiment", "trials": 4, "state": "text", "limit": 2, "options": options}
        assert dolab.preview(boards, "openai:player", **settings)["requests"] == 2 * 5
        first, count = play(boards, server, tmp_path / "first", limit=2), len(server.calls)
        assert dolab.preview(boards, "openai:player", **settings)["uncached"] == 0
        assert scores(play(boards, server, tmp_path / "second", limit=2)) == scores(first)
    assert len(server.calls) == count


def test_a_person_plays_one_episode_at_a_time_with_the_pages_controls(boards, tmp_path, monkeypatch):
    from dolab.evaluators.backends.human.form import Form
    from dolab.evaluators.backends.human.model import HumanModel

    turns = []

    def click_the_first_of_each(self, requests):
        for tag, request in requests:
            form = Form(request)
            turns.append(len(request.pictures))
            yield tag, form.reply({control.name: ["0"] for control in form.controls})

    monkeypatch.setattr(HumanModel, "answer", click_the_first_of_each)
    run = dolab.evaluate(boards, "human", tmp_path / "run", tasks="experiment", trials=2, limit=2)
    assert turns == [1, 2, 3, 1, 2, 3]
    assert all(len(x["parsed"]["edges"]) == 1 and not x["scores"]["wasted"] for x in run.records())


def test_the_prediction_is_of_a_setting_that_was_not_tried(boards, tmp_path):
    settings = {"tasks": "experiment", "trials": 1, "state": "text", "limit": 1}
    (idle,) = dolab.evaluate(boards, "baseline:oracle", tmp_path / "idle", **settings).records()
    move = "Answer: " + ", ".join(map(" = ".join, idle["details"]["asked"].items()))
    assert "on" in idle["details"]["asked"].values()
    (keen,) = dolab.evaluate(boards, lambda messages: move, tmp_path / "keen", **settings).records()
    assert keen["turns"][0]["parsed"] == idle["details"]["asked"] != keen["details"]["asked"]
    settings |= {"trials": 4, "limit": None}
    for record in dolab.evaluate(boards, "baseline:greedy-trials", tmp_path / "all", **settings).records():
        for trial in record["details"]["seen"]:
            assert not trial["held"].items() <= record["details"]["asked"].items() <= trial["labels"].items()


def test_a_users_scene_is_named_and_only_revealable_edges_count(cli, data, tmp_path, monkeypatch):
    monkeypatch.setattr("dolab.evaluators.tasks.experiments.hypotheses.DRAWS", 400)
    file, out = data(TAPS, n=12), tmp_path / "run"
    command = ["eval", file, "--task", "experiment", "--model", "baseline:greedy-trials", "-o", out]
    refused = cli(*command)
    assert refused.code == 2 and "--scene" in refused.err
    assert cli(*command, "--scene", TAPS, "--trials", 6).code == 0
    run = dolab.Run(out)
    assert scores(run).items() >= PERFECT.items()
    masked = [record for record in run.records() if len(record["answer"]["edges"]) < len(record["edges"])]
    assert masked
    for record in masked:
        every = {"edges": list(map(" -> ".join, record["edges"])), "prediction": {}}
        assert run.tasks["experiment"].scores(record | {"parsed": every}, run.files[record["file"]])[
            "whole_graph"
        ]


def test_rows_that_were_sampled_in_another_way_are_played_as_they_are_stored(tmp_path):
    settings = {"parameters": {"max_lamps": 3}, "size": 96, "style": "flat", "counterfactuals": 2}
    with dolab.generate("rewired", 12, out=tmp_path / "groups.h5", **settings) as pairs:
        run = dolab.evaluate(pairs, "baseline:greedy-trials", tmp_path / "run", tasks="experiment", trials=4)
    assert scores(run).items() >= PERFECT.items()


@pytest.mark.parametrize(
    ("scene", "flags", "message"),
    [
        ("flow", ["--task", "experiment"], "need a hidden graph"),
        ("flow", ["--trials", 3], "Add experiment to --task"),
        ("flow", ["--task", "experiment", "--trials", 0], "--trials should be greater than or equal to 1"),
        ("flow", ["--task", "experiment", "--trials", 31], "less than or equal to 30"),
        ("flow", ["--task", "experiment", "--scoring", "likelihood"], "too many answers"),
    ],
)
def test_bad_settings_are_refused(cli, data, tmp_path, scene, flags, message):
    done = cli("eval", data(scene), *flags, "--model", "baseline:oracle", "-o", tmp_path / "run")
    assert done.code == 2 and message in " ".join(done.err.split())
    assert not (tmp_path / "run").exists()


def test_a_users_task_can_have_several_turns(data, tmp_path):
    def pose(row):
        labels = row.pair.before.labels
        if not row.moves:
            yield row.move(dolab.OneOf(list(labels)), hint="Which label do you want?"), row.pair.target
        else:
            yield row.question(dolab.YesNo(), hint=f"It is {labels.get(row.moves[0])}."), "yes"

    task = dolab.Task(
        name="ask", kind=dolab.YesNo, pose=pose, goal="", template="{{ hint }}", default_trials=lambda *_: 1
    )
    run = dolab.evaluate(data("flow"), "baseline:oracle", tmp_path / "run", tasks=task, limit=2)
    pairs = dolab.open_pairs(data("flow"))
    for record in run.records():
        assert f"It is {pairs[record['index']].before.labels[record['target']]}." in record["prompt"]
    assert dolab.score(run)["results"][0]["metrics"]["accuracy"]["value"] == 1


def test_the_report_shows_an_episode_without_the_data_or_its_scene(boards, tmp_path):
    settings = {"tasks": "experiment", "limit": 2}
    runs = [
        dolab.evaluate(boards, "baseline:greedy-trials", tmp_path / f"{k}", trials=k, **settings)
        for k in (1, 2)
    ]
    shutil.rmtree(tmp_path / "2" / "pictures")
    page = dolab.report(runs, tmp_path / "report.html", figures=tmp_path / "figures")
    cards, images = browser_of(page)
    captions = [image["caption"] for card in cards for image in card["images"]]
    assert (
        images and "images cannot be read" in page.read_text() and any("Trial 2 holds" in x for x in captions)
    )
    figure = (tmp_path / "figures/paper-experiment-scores.svg").read_text()
    assert "1-trial" in figure and "2-trial" in figure
