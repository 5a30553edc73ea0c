import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import time
from dataclasses import asdict
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest
import relay
from mock_openai import MockOpenAI, completion, fault
from places import ROOT

import dolab
from dolab.evaluators.horizon import rows
from dolab.evaluators.horizon.options import HorizonOptions
from dolab.evaluators.horizon.plan import HorizonPlan

RELAY = relay.__file__
BENCHMARK = Path(__file__).parents[3] / "benchmarks" / "bench_horizon.py"


def follow(prompt, most=3):
    """A reply to a question about the relay as text, which is right up to `most` passes."""
    passes = int(re.search(r"passed (\d) times", prompt)[1])
    arrows = json.loads(re.search(r"point to (\[.*?\])", prompt)[1])
    post = relay.POSTS.index(re.search(r"post (\w+) had held", prompt)[1])
    for _ in range(passes):
        post = arrows[post] - 1
    return f"last holder: {relay.POSTS[post if passes <= most else post - 1]}"


def served(mock, out, concurrency=8, **settings):
    options = dolab.ModelOptions(base_url=mock.url, concurrency=concurrency, retries=0, revision="1")
    settings = {"questions": 40, "state": "text", "cache": False} | settings
    return dolab.horizon(RELAY, "openai:mock", out, options=options, **settings)


@pytest.fixture(scope="module")
def slips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slips")
    return [
        dolab.horizon("mirrors", f"baseline:slip:{risk}", folder / risk, questions=48, state="text", seed=3)
        for risk in ("0.3", "0.05")
    ]


def test_the_benchmark_gives_the_answer_of_the_whole_command(slips):
    benchmark, run = runpy.run_path(str(BENCHMARK)), slips[1]
    truths = {(record["steps"], record["index"]): record["answer"] for record in run.records()}
    model = benchmark["slipping"](0.05, 3, lambda steps, index: truths[steps, index])
    (horizon,) = run.summary["horizons"]
    assert horizon.items() >= asdict(benchmark["simulate"](model, 48, scale=(1, 4096))).items()
    assert (horizon["scene"], horizon["state"], horizon["n"], horizon["bound"]) == (
        "mirrors",
        "text",
        48,
        None,
    )
    assert horizon["ci"][0] < 13.5 < horizon["ci"][1]


def test_models_share_their_rows_with_each_other_and_with_generate(slips, tmp_path):
    first, second = ({(x["steps"], x["index"]): x["prompt"] for x in run.records()} for run in slips)
    shared = first.keys() & second.keys()
    assert len(shared) >= 16 and all(first[key] == second[key] for key in shared)
    kept = dolab.open_pairs(slips[0].folder / "mirrors-2.h5")
    made = dolab.generate(
        "mirrors", len(kept), seed=3, size=0, parameters={"steps": 2}, out=tmp_path / "m.h5"
    )
    assert len(kept) > 7 and kept.fingerprint == made.fingerprint
    again = dolab.evaluate(made, "baseline:slip:0.3", tmp_path / "run", state="text")
    replies = [record["reply"] for record in slips[0].records() if record["steps"] == 2]
    assert [record["reply"] for record in again.records()] == replies


def test_score_compare_and_report_open_a_moved_run(slips, tmp_path, cli):
    runs = [shutil.copytree(run.folder, tmp_path / run.folder.name) for run in slips]
    assert json.loads(cli("score", runs[0], "--json").out) == json.loads(
        (runs[0] / "summary.json").read_text()
    )
    assert "horizon" in cli("score", runs[0]).out
    comparison = dolab.compare(*runs)
    (compared,) = comparison["horizons"]
    values = [each["value"] for each in compared["horizons"]]
    assert compared["ratio"]["value"] == pytest.approx(values[1] / values[0], rel=0.1)
    assert compared["ratio"]["ci"][0] > 1 and compared["ratio"]["p_adjusted"] < 0.05
    printed = cli("compare", *runs).out
    assert "second / first" in printed and "tokens a step" in printed
    page = dolab.report(runs, tmp_path / "report.html", figures=tmp_path).read_text()
    assert "Causal horizon: mirrors" in page
    plot = (tmp_path / "horizon-mirrors-1.svg").read_text()
    assert "baseline:slip:0.3" in plot and "baseline:slip:0.05" in plot


def test_runs_with_other_seeds_still_compare_their_horizons(tmp_path):
    runs = [
        dolab.horizon(RELAY, model, tmp_path / str(seed), questions=16, state="text", seed=seed)
        for seed, model in enumerate(["baseline:random", "baseline:oracle"])
    ]
    (compared,) = dolab.compare(*runs)["horizons"]
    assert [each["bound"] for each in compared["horizons"]] == ["below", "above"]
    assert compared["ratio"]["value"] is None and compared["ratio"]["p"] < 0.05


def test_a_stopped_run_ends_as_an_unbroken_one_whatever_the_concurrency(tmp_path):
    def interrupt(done, total):
        if (done, total) == (16, 24):
            raise KeyboardInterrupt

    with MockOpenAI(lambda call: follow(str(call.body["messages"]))) as mock:
        run = partial(served, mock, questions=24, cot=True)
        whole = run(tmp_path / "whole").summary
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path / "run", 1, progress=interrupt)
        stopped = dolab.Run(tmp_path / "run").summary
        assert (stopped["complete"], stopped["horizons"][0]["n"]) == (False, 16)
        assert run(tmp_path / "run", 3).summary == whole and len(mock.calls) <= 4 * 24
    assert 3 <= whole["horizons"][0]["value"] <= 4 and whole["complete"]


def test_a_killed_command_asks_only_what_was_in_flight(tmp_path, cli):
    def respond(call):
        if call.number == 20:
            process.kill()
        return json.dumps(dict([follow(call.text).split(": ")]))

    with MockOpenAI(respond) as mock:
        command = ["horizon", RELAY, "--model", "openai:mock", "--base-url", mock.url, "--concurrency", "1"]
        command += ["--questions", "24", "--state", "text", "--scoring", "structured", "--no-cache", "--json"]
        with subprocess.Popen(
            [sys.executable, "-m", "dolab.cli", *command, "-o", tmp_path / "run"]
        ) as process:
            assert process.wait() != 0
        assert "no reply" in cli("score", tmp_path / "run").err
        resumed = json.loads(cli(*command, "-o", tmp_path / "run").out)
        assert sum("response_format" in call.body for call in mock.calls) in (24, 25, 26)
        assert resumed["complete"] and 3 <= resumed["horizons"][0]["value"] <= 4


@pytest.fixture
def made_here(monkeypatch):
    """Workers start at the second row. The list gets the rows that this process makes."""
    made, block = [], rows.RowMaker.block
    monkeypatch.setattr(rows, "REPAYING_SECONDS", 0)
    monkeypatch.setattr(rows, "MOST_WORKERS", 1)
    monkeypatch.setattr(
        rows.RowMaker, "block", lambda self, wanted: made.extend(wanted) or block(self, wanted)
    )
    return made


def test_workers_make_the_next_round_while_the_model_answers_and_change_nothing(made_here, tmp_path):
    def run(scene, name, model):
        done = dolab.horizon(scene, model, tmp_path / name, questions=32, state="text", cache=False, name="x")
        return [*done.records()], sorted(path.name for path in done.folder.iterdir())

    def model(messages):
        return follow(str(messages), 5)

    def waiting(messages):
        deadline = time.monotonic() + 60
        while not (seen or any((tmp_path / "workers" / rows.SPOOL).iterdir())):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        seen.append(messages)
        return model(messages)

    seen = []
    records, files = run(RELAY, "workers", waiting)
    assert len(made_here) == 2 and len(seen) == 32
    alone, same_files = run(relay.Relay, "alone", model)  # a class may hold what a worker would lack
    assert len(made_here) > 50 and files == same_files
    assert [(x["file"], x["prompt"]) for x in records] == [(x["file"], x["prompt"]) for x in alone]


def test_a_row_that_a_worker_cannot_make_is_made_here(made_here, tmp_path):
    scene = tmp_path / "fussy.py"
    scene.write_text(f"import os\nassert os.getpid() == {os.getpid()}\n{Path(RELAY).read_text()}")
    run = dolab.horizon(scene, "baseline:oracle", tmp_path / "run", questions=8, state="text")
    assert run.summary["complete"] and len(made_here) == 16


def test_a_kill_after_a_file_has_grown_is_mended(tmp_path, monkeypatch):
    from dolab.evaluators.runs import folder

    def run(name):
        return dolab.horizon(RELAY, "baseline:slip:0.3", tmp_path / name, questions=20, state="text").summary

    def killed(path, data, write=folder.write_json):
        if sum(file["rows"] for file in data["files"]) > 16:
            raise KeyboardInterrupt
        write(path, data)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(folder, "write_json", killed)
        run("run")
    assert run("run") == run("whole")


def test_rounds_only_append_to_the_journal_and_a_finished_one_names_the_last_files(tmp_path):
    journal, seen = tmp_path / "run" / "records.jsonl", []

    def watch(done, total):
        seen.append(journal.read_bytes() if journal.exists() else b"")

    with MockOpenAI(lambda call: follow(call.text)) as mock:
        run = served(mock, tmp_path / "run", progress=watch)
    assert all(later.startswith(earlier) for earlier, later in pairwise(seen))
    meanwhile, last = (
        {json.loads(x)["file"] for x in each.splitlines()} for each in (seen[-1], journal.read_bytes())
    )
    assert meanwhile > last == {dolab.open_pairs(path).fingerprint for path in run.folder.glob("*.h5")}


def test_more_questions_extend_a_run_and_cached_replies_are_not_asked_again(tmp_path):
    with MockOpenAI(lambda call: completion(follow(call.text), usage=(100, 10))) as mock:
        served(mock, tmp_path / "run", questions=16, cache=True)
        longer = served(mock, tmp_path / "run", questions=32, cache=True, price=(1, 10), name="Mine").summary
        sent = len(mock.calls)
        direct = served(mock, tmp_path / "direct", questions=32, cache=True).summary
        assert len(mock.calls) == sent <= 32 and direct["horizons"] == longer["horizons"]
        assert (longer["model"], longer["cost"]) == ("Mine", pytest.approx(sent * 200 / 1e6))
        with pytest.raises(dolab.InputError, match="has come to 32 questions"):
            served(mock, tmp_path / "run", questions=20)
        with pytest.raises(dolab.InputError, match=r"other settings.*seed"):
            served(mock, tmp_path / "run", seed=1)


def test_failed_requests_are_left_out_counted_and_sent_once_in_each_start(tmp_path, cli):
    def respond(call):
        return fault(400, "The prompt is too long.") if "passed 5" in call.text else follow(call.text, 5)

    with MockOpenAI(respond) as mock:
        command = ["horizon", RELAY, "--model", "openai:mock", "--base-url", mock.url, "-o", tmp_path / "run"]
        command += ["--questions", 40, "--state", "text"]
        first = cli(*command, "--no-cache")
        assert first.code == 1 and "too long" in first.err
        assert "at least 4.0† (limited by failures)" in first.out
        (horizon,) = dolab.Run(tmp_path / "run").summary["horizons"]
        assert (horizon["n"], horizon["left_out"]) == (len(mock.calls) - 4, 4)
        mock.respond = lambda call: follow(call.text, 5)
        second = cli(*command, "--no-cache", "--json")
        assert (second.code, len(mock.calls)) == (0, 44)
        assert json.loads(second.out)["horizons"][0]["ci"] == [5, None]


def test_a_run_whose_requests_all_fail_stops_early_and_can_start_over(tmp_path):
    with MockOpenAI(lambda call: fault(500)) as mock:
        with pytest.raises(dolab.CheckFailed, match="first 16 requests"):
            served(mock, tmp_path / "run", questions=200)
        assert len(mock.calls) == 16
        mock.respond = lambda call: follow(call.text)
        assert served(mock, tmp_path / "run", questions=8).summary["complete"]


def test_pictures_end_the_scale_and_a_horizon_of_unparsed_replies_says_so(tmp_path, cli):
    sizes = []

    def mumble(messages):
        sizes.extend(part["image"].size for part in messages[0]["content"] if part["type"] == "image")
        return "Hmm."

    run = dolab.horizon(relay.Relay, mumble, tmp_path / "run", questions=12, style="flat", cache=False)
    (horizon,) = run.summary["horizons"]
    assert (horizon["scale"], horizon["bound"], horizon["unread"]) == ([1, 3], "below", 12)
    assert set(sizes) == {(128, 128)}
    assert "12 of 12 replies were unparsed" in cli("score", run.folder).out
    assert "12 of 12 replies were unparsed" in cli("compare", run.folder, run.folder).out
    assert "12 of 12 replies were unparsed" in dolab.report(run, tmp_path / "report.html").read_text()


def test_a_run_of_an_edited_scene_does_not_go_on_and_compare_says_so(tmp_path):
    def edit(done, total):
        scene.write_text(Path(RELAY).read_text().replace("Six posts", "Seven posts"))

    def run(name, **settings):
        return dolab.horizon(scene, "baseline:oracle", tmp_path / name, state="text", **settings)

    scene = Path(shutil.copy(RELAY, tmp_path))
    first = run("first", questions=4)
    with pytest.raises(dolab.InputError, match="edited during the run"):
        run("during", questions=20, progress=edit)
    with pytest.raises(dolab.InputError, match=r"other settings.*code"):
        run("first", questions=4)
    differing = dolab.compare(first, run("second", questions=4))["settings_that_differ"]
    assert differing == ["the file of the scene relay"]


def test_a_released_run_on_a_shorter_scale_keeps_its_numbers_compares_and_goes_on(slips, tmp_path):
    old = shutil.copytree(ROOT / "tests" / "released" / "horizon-run-1", tmp_path / "old")
    (stored,) = json.loads((old / "summary.json").read_text())["horizons"]
    (compared,) = dolab.compare(old, slips[0])["horizons"]
    found, new = compared["horizons"]
    assert [found["value"], *found["ci"]] == pytest.approx([stored["value"], *stored["ci"]])
    assert (found["scale"], new["scale"], found["limited_by"]) == ([1, 1024], [1, 4096], None)
    (longer,) = dolab.horizon("mirrors", "baseline:slip:0.35", old, state="text", questions=9).summary[
        "horizons"
    ]
    assert (longer["n"], longer["scale"]) == (9, [1, 1024])


def test_a_spent_budget_stops_the_run_and_a_higher_one_goes_on(tmp_path):
    said = []
    with MockOpenAI(lambda call: completion(follow(call.text), usage=(100, 10))) as mock:
        run = partial(served, mock, tmp_path / "run", 1, questions=24, price=(1e4, 0))
        with pytest.raises(dolab.CheckFailed, match="budget of 18 is spent"):
            run(budget=18, progress=lambda done, total, status: said.append(status))
        assert 18 <= len(mock.calls) <= 20 and re.match(r"spent 1\d.* of 18, relay \d\.\d \[", said[-1])
        assert run(budget=30).summary["cost"] == len(mock.calls) == 24


def test_the_dry_run_is_a_ceiling_on_a_strong_models_input(tmp_path):
    def ceiling():
        return plan.preview(tmp_path / "run")

    plan = HorizonPlan(HorizonOptions("mirrors", "openai:mock", state="text", questions=24))
    before = ceiling()
    run = dolab.horizon("mirrors", "baseline:oracle", tmp_path / "run", questions=24, state="text")
    pieces = sum(len(re.findall(r"\w+|\S", record["prompt"])) for record in run.records())
    assert before["requests"] == 24 and pieces < before["usage"]["input"] < 1.6 * pieces
    assert ceiling()["requests"] == 0


def test_each_scene_gets_its_own_questions(tmp_path):
    run = dolab.horizon([RELAY, "mirrors"], "baseline:oracle", tmp_path / "run", questions=4, state="text")
    assert [(each["scene"], each["n"]) for each in run.summary["horizons"]] == [("relay", 4), ("mirrors", 4)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pendulum", "has no steps"),
        ("mirors", "mirrors"),
        ("mirrors mirrors", "Give each one once"),
        ("mirrors --set steps=4", "Take steps out of --set"),
        ("mirrors --set colour=4", "colour"),
        ("mirrors --questions 0", "--questions should be greater than or equal to 1"),
        ("mirrors --seed -1", "seed"),
        ("mirrors --state txt", "text"),
        ("mirrors --style flta", "flat"),
        ("mirrors --scoring likelihood", "no likelihoods"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(arguments, message, tmp_path, cli):
    refused = cli("horizon", *arguments.split(), "--model", "baseline:oracle", "-o", tmp_path / "run")
    assert refused.code == 2 and message in refused.err and not (tmp_path / "run").exists()
