import gc
import json
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest
from mock_openai import MockOpenAI, completion, fault
from vlm_toy import recording, records_of, write_toy

import dolab
from dolab.evaluators.parsing import PARSER_VERSION

MODEL = """
import hashlib, pathlib, time

HERE = pathlib.Path(__file__).parent

def model(messages):
    seen = [p.get("text") or p["image"].tobytes() for message in messages for p in message["content"]]
    digest = hashlib.sha256(repr(seen).encode()).hexdigest()
    if (HERE / "down").exists() and int(digest, 16) % 3 == 0:
        raise ConnectionError("the line is down")
    with open(HERE / "calls", "a") as calls:
        print(digest, file=calls)
    time.sleep(0.002)
    return ["dial", "fan", "flag"][int(digest, 16) % 3]
"""


@pytest.fixture
def toy(tmp_path):
    return write_toy(tmp_path / "toy.h5")


@pytest.fixture
def command(toy, tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    model = f"python:{tmp_path / 'model.py'}:model"
    return ["eval", str(toy), "--model", model, "--task", "target", "--shots", "0,1", "--no-cache"]


def calls(tmp_path):
    return (tmp_path / "calls").read_text().split() if (tmp_path / "calls").exists() else []


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def start(*arguments, **options):
    command = [sys.executable, "-m", "dolab.cli", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def wait_for_calls(process, tmp_path, count):
    while len(calls(tmp_path)) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)


@pytest.mark.parametrize("flags", [["--seeds", "0,1,2"], ["--cot"]])
def test_a_run_killed_at_random_moments_ends_like_an_unbroken_one(command, tmp_path, cli, flags):
    assert cli(*command, *flags, "-o", tmp_path / "whole").code == 0
    needed, rng, kills = calls(tmp_path), random.Random(0), 4
    (tmp_path / "calls").unlink()
    for kill in range(kills):
        with start(*command, *flags, "-o", tmp_path / "broken") as process:
            wait_for_calls(process, tmp_path, 14 * kill + rng.randint(2, 12))
            time.sleep(rng.random() * 0.003)
            process.kill()
    assert cli(*command, *flags, "-o", tmp_path / "broken").code == 0
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")
    assert set(calls(tmp_path)) == set(needed)
    assert len(calls(tmp_path)) <= len(needed) + kills


@pytest.mark.parametrize(("cut", "asked_again"), [(1, 0), (2, 1), (300, 1)])
def test_a_torn_last_line_is_asked_again_and_nothing_else(command, tmp_path, cli, cut, asked_again):
    cli(*command, "-o", tmp_path / "run")
    whole, before = contents(tmp_path / "run"), len(calls(tmp_path))
    (tmp_path / "run" / "records.jsonl").write_bytes(whole["records.jsonl"][:-cut])
    assert cli("score", tmp_path / "run").code == asked_again
    assert cli(*command, "-o", tmp_path / "run").code == 0
    assert (contents(tmp_path / "run"), len(calls(tmp_path))) == (whole, before + asked_again)


def test_a_full_disk_stops_the_run_and_costs_one_answer(command, tmp_path, cli):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000))

    with start(*command, "-o", tmp_path / "run", preexec_fn=small_disk) as process:
        error = process.stderr.read()
    assert (process.returncode, "no room" in error, "Traceback" in error) == (1, True, False)
    assert cli(*command, "-o", tmp_path / "run").code == 0
    assert (len(records_of(tmp_path / "run")), len(calls(tmp_path))) == (36, 37)


@pytest.mark.parametrize("flags", [[], ["--cot"]])
def test_failures_exit_1_and_only_they_are_tried_again(command, tmp_path, cli, flags):
    (tmp_path / "down").touch()
    outcome = cli(*command, *flags, "-o", tmp_path / "run")
    assert (outcome.code, "the line is down" in outcome.err) == (1, True)
    assert len(records_of(tmp_path / "run")) == 36
    (tmp_path / "down").unlink()
    assert cli(*command, *flags, "-o", tmp_path / "run").code == 0
    assert [record["status"] for record in records_of(tmp_path / "run")] == ["ok"] * 36
    assert len(calls(tmp_path)) == len(set(calls(tmp_path)))


def test_ctrl_c_says_how_to_go_on(command, tmp_path):
    def default_signals():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with start(
        *command, "--seeds", "0,1,2,3,4,5", "-o", tmp_path / "run", preexec_fn=default_signals
    ) as process:
        wait_for_calls(process, tmp_path, 5)
        process.send_signal(signal.SIGINT)
        error = process.stderr.read()
    assert (process.returncode, "same command" in error, "Traceback" in error) == (1, True, False)
    assert not dolab.Run(tmp_path / "run").summary["complete"]


def test_a_busy_server_costs_no_answer_and_a_larger_run_pays_only_for_its_new_rows(toy, tmp_path, cli):
    def respond(call):
        return fault(429, headers={"Retry-After": "0"}) if call.number % 7 == 0 else "fan"

    with MockOpenAI(respond) as mock:
        flags = [
            "--model",
            "openai:m",
            "--base-url",
            mock.url,
            "--task",
            "target",
            "--cot",
            "--concurrency",
            4,
            "--revision",
            "1",
        ]
        for limit in (8, 12):
            assert cli("eval", toy, *flags, "--limit", limit, "-o", tmp_path / str(limit)).code == 0
    assert sum(call.number % 7 > 0 for call in mock.calls) == 2 * 12
    assert [record["parsed"] for record in records_of(tmp_path / "12")] == ["fan"] * 12


def test_a_second_writer_is_refused(toy, tmp_path):
    errors = []

    def model(messages):
        with start("eval", toy, "--model", "baseline:oracle", "-o", tmp_path / "run") as second:
            errors.append((second.stderr.read(), second.wait()))
        return "fan"

    assert dolab.evaluate(toy, model, tmp_path / "run", tasks="target", limit=1).summary["complete"]
    assert [("Another dolab process" in error, code) for error, code in errors] == [(True, 2)]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--protocol", "strict"], "protocol is paper, not strict"),
        (["--shots", "2"], "shots is [0, 1]"),
        (["--limit", "2"], "limit is none"),
        (["--no-image"], "images is True"),
        (["--max-tokens", "9"], "max_tokens is none, not 9"),
    ],
)
def test_changed_settings_are_refused_by_name(command, tmp_path, cli, flags, named):
    cli(*command, "-o", tmp_path / "run")
    before = contents(tmp_path / "run")
    outcome = cli(*command, *flags, "-o", tmp_path / "run")
    assert (outcome.code, named in outcome.err, contents(tmp_path / "run")) == (2, True, before)


def test_another_model_is_refused_and_a_misspelt_baseline_is_named(toy, tmp_path):
    dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", limit=1)
    with pytest.raises(dolab.InputError, match="not baseline:copy"):
        dolab.evaluate(toy, "baseline:copy", tmp_path / "run", limit=1)
    with pytest.raises(dolab.InputError, match="Did you mean 'oracle'"):
        dolab.evaluate(toy, "baseline:orcale", tmp_path / "other")


def test_a_moved_file_goes_on_but_other_data_is_refused(toy, tmp_path):
    model, seen = recording()
    dolab.evaluate(toy, model, tmp_path / "run", tasks="target")
    run = dolab.evaluate(toy.rename(tmp_path / "moved.h5"), model, tmp_path / "run", tasks="target")
    assert (len(seen), run.settings["files"][0]["path"]) == (18, str(tmp_path / "moved.h5"))
    with pytest.raises(dolab.InputError, match="fingerprints"):
        dolab.evaluate(write_toy(toy, seed=1), model, tmp_path / "run", tasks="target")


def test_a_run_that_got_no_answer_can_start_again_with_other_settings(toy, tmp_path):
    def wrong_key(messages):
        raise dolab.InputError("wrong key")

    with pytest.raises(dolab.InputError, match="wrong key"):
        dolab.evaluate(toy, wrong_key, tmp_path / "run")
    assert dolab.evaluate(toy, "baseline:oracle", tmp_path / "run").summary["complete"]


@pytest.mark.parametrize("name", ["thesis.tex", "run.json", "records.jsonl", "summary.json"])
def test_someone_elses_folder_is_left_as_it_is(toy, tmp_path, cli, name):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / name).write_text("{}")
    assert cli("eval", toy, "--model", "baseline:oracle", "-o", tmp_path / "theirs").code == 2
    assert [(path.name, path.read_text()) for path in (tmp_path / "theirs").iterdir()] == [(name, "{}")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--task", "targt"], "Did you mean 'target'"),
        (["--task", ","], "list of --task is empty"),
        (["--protocol", "strikt"], "Did you mean 'strict'"),
        (["--shots", "two"], "--shots cannot be 'two'"),
        (["--shots", "-1"], "--shots should be greater than or equal to 0"),
        (["--shots", "13"], "has 12"),
        (["--limit", "0"], "--limit should be greater than or equal to 1"),
        (["--seeds", ",".join(map(str, range(101)))], "--seeds has more than 100"),
        (["--budget", "1"], "Add --price"),
        (["--budget", "nan", "--price", "1,1"], "--budget should be"),
        (["--temperature", "own"], "0 or more, or model"),
        (["--temperature", "nan"], "--temperature"),
        (["--scoring", "likelihood"], "gives no likelihoods"),
        (["missing.h5"], "does not exist"),
        (["toy.h5"], "the same data"),
        (["-o", "toy.h5/run"], "part of that path is a file"),
    ],
)
def test_bad_input_gets_one_message_and_makes_no_folder(toy, tmp_path, cli, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli("eval", toy, "--model", "baseline:oracle", "-o", "run", *flags)
    assert (outcome.code, message in outcome.err, (tmp_path / "run").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (
            "run.json",
            lambda text: text.replace('"format_version": 1', '"format_version": 2'),
            "Upgrade dolab",
        ),
        ("run.json", lambda text: text.replace("dolab-vlm-run", "dolab-cf-run"), "holds a dolab-cf-run"),
        ("run.json", lambda text: text[:50], "cannot be read"),
        ("records.jsonl", lambda text: "oops\n" + text, "Line 1 of"),
        ("records.jsonl", lambda text: text + text, "recorded twice"),
        ("records.jsonl", lambda text: text.replace('"seed": 0', '"seed": 7'), "is damaged"),
        ("records.jsonl", lambda text: text.replace('"index": ', '"index": 0.5, "was": '), "is damaged"),
        ("records.jsonl", lambda text: text.replace('"answer": {', '"answer": "on", "was": {'), "not fit"),
        ("records.jsonl", lambda text: text.replace('"parsed": "', '"parsed": [], "was": "'), "not fit"),
        ("records.jsonl", lambda text: text.replace('"answer": "', '"answer": "odd '), "not fit"),
        ("records.jsonl", lambda text: text.replace('"index": 1', '"index": "1"'), "index: Input should"),
        ("records.jsonl", lambda text: text.replace('"state_digest": "', '"state_digest": "z'), "digest"),
        ("records.jsonl", lambda text: text.replace('"accuracy": 1.0', '"accuracy": NaN'), "finite"),
        ("records.jsonl", lambda text: text.replace('"answer": {', '"answer": {}, "was": {'), "not fit"),
        ("records.jsonl", lambda text: text.replace('"baseline_scores"', '"was"'), "not fit"),
        ("records.jsonl", lambda text: text.replace('"always-no"', '"other"', 1), "different baselines"),
        ("records.jsonl", lambda text: json.dumps({"file": "other"}) + "\n", "is damaged"),
    ],
)
def test_a_damaged_run_gets_a_message(toy, tmp_path, cli, name, damage, message):
    path = dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", limit=1).folder / name
    path.write_text(damage(path.read_text()))
    for arguments in (["score"], ["eval", toy, "--model", "baseline:oracle", "--limit", 1, "-o"]):
        outcome = cli(*arguments, tmp_path / "run")
        assert (outcome.code, message in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "key"), [("run.json", "cot"), ("run.json", "files"), ("summary.json", "results")]
)
def test_a_damaged_key_is_named(toy, tmp_path, name, key):
    path = dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", limit=1).folder / name
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: [{}]}))
    with pytest.raises(dolab.InputError, match=f"{name} is damaged .*{key}"):
        dolab.Run(path.parent).summary  # noqa: B018


def test_a_fault_in_our_own_code_is_not_called_damage(toy, tmp_path, monkeypatch):
    run = dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", limit=1)
    monkeypatch.setattr("dolab.evaluators.vlm.summary.over_seeds", None)
    with pytest.raises(TypeError):
        dolab.score(run.folder)


def test_half_a_character_in_a_reply_is_stored_and_read(toy, tmp_path):
    run = dolab.evaluate(toy, lambda messages: "\ud83d", tmp_path / "run", tasks="target", limit=1)
    assert [record["reply"] for record in run.records()] == ["\ud83d"]


def test_memory_does_not_grow_with_the_number_of_records(tmp_path, monkeypatch):
    monkeypatch.setattr("dolab.datasets.store.pairs.CACHED_BLOCKS", 1)  # full in the short run too
    toy, peaks = write_toy(tmp_path / "toy.h5", 850), []
    for limit in (5, 100, 500):
        gc.collect()  # empties Python's free lists, whose reuse tracemalloc cannot see
        tracemalloc.start()
        dolab.evaluate(toy, "baseline:oracle", tmp_path / str(limit), tasks="structure", limit=limit)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # Holding the 2,400 further records would take several megabytes.
    assert peaks[2] - peaks[1] < 300_000


def test_a_path_that_the_system_refuses_is_bad_input(toy, tmp_path):
    endless = tmp_path / ("x" * 300)
    with pytest.raises(dolab.InputError, match="Cannot write in the folder"):
        dolab.evaluate(toy, "baseline:oracle", endless)
    with pytest.raises(dolab.InputError, match="does not exist"):
        dolab.score(endless)


@pytest.mark.parametrize("index", [10**15, 10**400, 31, -1])
def test_a_record_of_a_row_that_was_not_asked_is_refused(toy, tmp_path, cli, index):
    run = dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", tasks="target")
    first, *rest = records_of(run.folder)
    lines = [json.dumps(record) + "\n" for record in (first | {"index": index}, *rest)]
    (run.folder / "records.jsonl").write_text("".join(lines))
    outcome = cli("score", run.folder)
    assert (outcome.code, "did not ask about" in outcome.err) == (2, True)


@pytest.mark.parametrize("lose", [lambda text: text.split("\n", 1)[1], lambda text: text[:-2]])
def test_a_run_that_lost_a_record_is_not_complete(toy, tmp_path, cli, lose):
    whole = dolab.evaluate(toy, "baseline:oracle", tmp_path / "whole", tasks="structure")
    path = shutil.copytree(whole.folder, tmp_path / "holed") / "records.jsonl"
    path.write_text(lose(path.read_text()))
    summary = dolab.Run(path.parent).summary
    assert (summary["complete"], summary["results"][0]["n"]) == (False, 17)
    assert "incomplete" in cli("compare", whole.folder, path.parent).err
    assert "holds 107" in cli("report", path.parent, "-o", tmp_path / "report.html").err


@pytest.mark.parametrize("cot", [False, True])
@pytest.mark.parametrize("seeds", [[0, 1, 2], [1, 2]])
def test_each_seed_gets_its_own_reply_from_a_server_that_refuses_temperature(toy, tmp_path, seeds, cot):
    def respond(call):
        if "temperature" in call.body:
            return fault(400, "Unsupported value: 'temperature' does not support 0.", param="temperature")
        return completion(f"Draw {call.number}. The answer is the fan.", usage=(1, 1))

    with MockOpenAI(respond) as mock:
        options = dolab.ModelOptions(base_url=mock.url, revision="1")
        settings = {"tasks": "target", "limit": 4, "seeds": seeds, "cot": cot, "options": options}
        run = dolab.evaluate(toy, "openai:m", tmp_path / "run", **settings)
        sent = len(mock.calls)
        again = dolab.evaluate(toy, "openai:m", tmp_path / "run", **settings)
        assert len(mock.calls) == sent
        assert run.summary["usage"]["input"] == sum("temperature" not in call.body for call in mock.calls)
        cached = dolab.evaluate(toy, "openai:m", tmp_path / "cached", **settings)
    assert {record["reply"] for record in cached.records()} == {record["reply"] for record in run.records()}
    for each in (run, again, cached):
        drawn = [record["reasoning" if cot else "reply"] for record in each.records()]
        assert len(set(drawn)) == len(drawn) == 4 * len(seeds)
        assert json.loads((each.folder / "run.json").read_text())["decoding"]["temperature"] is None
        assert each.summary["results"][0]["metrics"]["accuracy"]["sd"] == 0


def test_a_run_whose_requests_all_failed_takes_other_settings(toy, tmp_path, cli):
    def respond(call):
        return (
            "fan"
            if call.body.get("max_tokens", 999) < 100
            else fault(400, "The context holds only 100 tokens.")
        )

    with MockOpenAI(respond) as mock:
        command = [
            "eval",
            toy,
            "--model",
            "openai:m",
            "--base-url",
            mock.url,
            "--task",
            "target",
            "--limit",
            2,
        ]
        outcome = cli(*command, "-o", tmp_path / "run")
        assert (outcome.code, "again cannot help" in outcome.err) == (1, True)
        assert cli(*command, "--max-tokens", 50, "-o", tmp_path / "run").code == 0


def test_a_released_run_goes_on_and_keeps_its_readings(tmp_path):
    released = Path(__file__).parents[2] / "released"
    folder = shutil.copytree(released / "vlm-run-1", tmp_path / "run")
    old = dolab.Run(folder)
    stored, (first, *kept, _) = old.summary, records_of(folder)
    assert (old.settings["parser"], old.settings["own_templates"]) == (1, {})
    lines = [json.dumps(record) + "\n" for record in (first | {"reply": "Unreadable today."}, *kept)]
    (folder / "records.jsonl").write_text("".join(lines))
    files = [released / Path(facts.path).name for facts in old.files.values()]
    run = dolab.evaluate(files, old.model, folder, tasks=old.settings["tasks"], limit=1)
    assert run.summary["complete"] and run.settings["parser"] == 1
    for again, earlier in zip(run.summary["results"], stored["results"], strict=True):
        assert again.items() >= earlier.items()
    differences = (
        x["metrics"]["accuracy"]["difference"] for x in dolab.compare(released / "vlm-run-1", run)["results"]
    )
    assert {each["value"] for each in differences} == {0}
    assert dolab.score(run, write=True)["results"][0]["counts"]["unparsed"] == 1
    assert dolab.Run(folder).settings["parser"] == PARSER_VERSION
