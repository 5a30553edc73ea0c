"""Building a report from runs and datasets."""

import errno
import io
import json
import random
import shutil

import numpy as np
import PIL.Image
import pytest
from cf_helpers import by_level, by_shade, group, item, shade, small_suite
from places import ROOT
from report_helpers import (
    LONG,
    browser_of,
    hostile_run,
    named,
    read_csv,
    scripted_run,
    stem_of,
    table_of,
    text_in,
)
from vlm_toy import VARIABLES, records_of, result_of, write_toy

import dolab
from dolab.datasets.store.pairs import PairsFile
from dolab.evaluators.report import build, samples


@pytest.fixture
def toy(tmp_path):
    (tmp_path / "data").mkdir()
    return write_toy(tmp_path / "data" / "desk.h5")


@pytest.fixture
def write(tmp_path):
    """Writes a report, and gives its path and a function that reads one of its tables."""

    def report(*runs, **arguments):
        tables = tmp_path / "tables"
        page = dolab.report(runs, tmp_path / "report.html", tables=tables, force=True, **arguments)
        return (
            page,
            lambda name: (
                read_csv(file) if (file := tables / f"{name}.csv").exists() else table_of(page, name)
            ),
        )

    return report


def test_tables_hold_the_summarys_numbers_and_baselines(toy, tmp_path, write):
    run = dolab.evaluate(toy, "baseline:random", tmp_path / "run", shots=[0, 2], seeds=[0, 1])
    _, table = write(run)
    result = result_of(run.summary, "counterfactual", 2)
    _, row, *references = table("paper-counterfactual")
    assert (row["model"], row["shots"]) == ("baseline:random", "2")
    for metric, found in result["metrics"].items():
        parts = [float(row[f"desk: {metric}{part}"]) for part in ("", " low", " high", " sd")]
        assert parts == [found["value"], *found["ci"], found["sd"]]
    assert {each["model"]: float(each["desk: exact"]) for each in references} == {
        name: result["baselines"][name]["exact"]["value"] for name in ("chance", "blind", "copy")
    }
    by_target = {x["target"]: x for x in table("paper-counterfactual-by-target-desk-2-shot")}
    descendants = result["by_target"]["fan"]["metrics"]["descendants"]["value"]
    assert (float(by_target["fan"]["descendants"]), by_target["flag"]["descendants"]) == (descendants, "")
    matrix = result_of(run.summary, "target")["confusion"]
    lines = table("paper-target-confusion-desk-0-shot")
    assert [[float(each[f"answered: {said}"]) for said in matrix["names"]] for each in lines] == matrix[
        "counts"
    ]
    assert len(table("replies")) == len(records_of(run.folder))


TARGET = "target: paper, accuracy (%)"


@pytest.mark.parametrize(
    ("wrong_rows", "verdict"), [(0, "Within noise of"), (2, "Within noise of"), (9, "Ahead of")]
)
def test_the_summary_says_whether_a_lead_is_more_than_noise(wrong_rows, verdict, toy, tmp_path, write):
    oracle = dolab.evaluate(toy, "baseline:oracle", tmp_path / "oracle", tasks="target")
    missed = [record["index"] for record in oracle.records()][:wrong_rows]
    rival = scripted_run(oracle, tmp_path / "rival", lambda record: "?" * (record["index"] in missed))
    page, table = write(oracle, rival)
    assert f"{verdict} rival (+{100 * wrong_rows / 18:.1f})" in text_in(page)
    best, other = table("summary")[:2]
    assert (best[f"{TARGET} beats baselines"], float(other[TARGET])) == (
        "yes",
        pytest.approx(1 - wrong_rows / 18),
    )
    assert other.get(f"{TARGET} behind best") == ("yes" if wrong_rows == 9 else None)


def test_the_summary_has_each_models_cost_and_fewest_shots(toy, tmp_path, write):
    def run(name, shots):
        source = dolab.evaluate(
            toy, "baseline:oracle", tmp_path / name, tasks="target", shots=shots, name=name, price="2,10"
        )
        return scripted_run(
            source, tmp_path / f"my-{name}", lambda _: None, usage={"input": 1000, "output": 50}
        )

    first, second = write(run("a", [0, 1, 2]), run("b", [2]))[1]("summary")[:2]
    assert [name for name in first if name.endswith("(%)")] == [
        TARGET,
        TARGET.replace("paper", "paper, 2-shot"),
    ]
    assert [float(row["cost"]) for row in (first, second)] == pytest.approx([54 * 0.0025, 18 * 0.0025])


def test_easier_rows_win_nothing_and_guessing_beats_no_baseline(toy, tmp_path, write):
    whole, few = (
        dolab.evaluate(toy, "baseline:oracle", tmp_path / str(limit), tasks="target", limit=limit)
        for limit in (18, 4)
    )
    easy = [record["index"] for record in few.records()]
    steady = scripted_run(whole, tmp_path / "steady", lambda record: "?" * (record["index"] not in easy))
    lucky = scripted_run(few, tmp_path / "lucky", lambda record: "?" * (record["index"] == easy[0]))
    page, table = write(lucky, steady)
    few, whole = table("summary")[:2]
    assert float(whole[TARGET]) < float(few[TARGET]) and few[f"{TARGET} note"].startswith("n = 4")
    assert "Within noise of lucky (+25.0)" in text_in(page) and "Does not beat chance (33.3)" in text_in(page)


def test_a_few_right_answers_beat_a_small_chance(data, tmp_path, write):
    run = dolab.evaluate(data("pendulum"), "baseline:oracle", tmp_path / "run", tasks="perceive", limit=5)
    text = text_in(write(run)[0])
    assert "Beats chance" in text and "Within noise of blind" not in text


def test_a_model_below_the_fixed_answer_gets_no_good_news(toy, tmp_path, write):
    run = dolab.evaluate(toy, "baseline:always-no", tmp_path / "no", tasks="structure")
    first = next(record for record in run.records() if record["answer"] == "no")

    def answer(record):
        slips = record["question"] == first["question"] and record["index"] % 5 == 1
        return "yes" if slips else "no"

    page, table = write(scripted_run(run, tmp_path / "timid", answer))
    assert "Does not beat always-no (66.7)" in text_in(page) and "statement good" not in page.read_text(
        "utf-8"
    )
    assert not [name for name in table("summary")[0] if "beats" in name]


def test_whatever_else_decided_a_score_stands_beside_it(toy, tmp_path, write):
    oracle = dolab.evaluate(toy, "baseline:oracle", tmp_path / "oracle", tasks="target")
    cut = scripted_run(oracle, tmp_path / "cut", lambda record: "Let me", status="truncated", shrunk=True)
    asked = scripted_run(oracle, tmp_path / "asked", lambda record: "Hm.", restated=True, restatement="fan")
    page, table = write(oracle, cut)
    assert (
        table("summary")[1][f"{TARGET} note"] == "18 of 18 truncated; 18 of 18 with a picture shrunk too far"
    )
    assert [(row["truncated"], row["shrunk"]) for row in table("runs")] == [("0", "0"), ("18", "18")]
    page, table = write(asked)
    assert table("paper-target")[0]["desk: accuracy note"] == "18 of 18 restated"
    assert (
        browser_of(page)[0][0]["exchanges"][0]["turns"][-1][1] == table("replies")[0]["restatement"] == "fan"
    )


def test_force_keeps_a_table_that_was_edited(toy, tmp_path, write):
    run = dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", tasks="target", limit=1)
    write(run)
    (tmp_path / "tables/paper-target.csv").write_text("mine")
    assert write(run)[1]("paper-target.new") and (tmp_path / "tables/paper-target.csv").read_text() == "mine"


def test_a_judge_that_passes_every_image_is_not_trusted(tmp_path, write):
    suite = tmp_path / "simulated.h5"
    dolab.build_suite("simulated", out=suite, n=8, scenes=["pendulum"], size=96, style="flat").close()
    run = dolab.calibrate_judge(suite, "baseline:oracle", out=tmp_path / "run")
    assert "The judge beats chance" in text_in(write(run.folder)[0])
    lenient = (x | {"score": 1 if x["name"].endswith("right") else 0.95} for x in records_of(run.folder))
    (run.folder / "records.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lenient))
    text = text_in(write(run.folder)[0])
    assert "hardly separates" in text and "100% of the wrong ones" in text and "beats chance" not in text


def test_a_users_task_appears_whole_without_its_code(data, tmp_path, write):
    code = shutil.copy(ROOT / "examples" / "own_task.py", tmp_path / "mine.py")
    run = dolab.evaluate(
        data("pendulum"), "baseline:oracle", tmp_path / "run", tasks=f"{code}:task", shots=[0, 2]
    )
    code.unlink()
    page, table = write(run.folder)
    (task,) = run.tasks.values()
    assert (
        task.title in text_in(page) and task.description in text_in(page) and "Beats chance" in text_in(page)
    )
    assert [row["model"] for row in table(f"paper-{task.name}")] == ["baseline:oracle"] * 2 + [
        "chance",
        "blind",
    ]
    assert {card["facets"]["task"] for card in browser_of(page)[0]} == {task.name}


def test_protocols_datasets_and_variants_are_kept_apart(toy, tmp_path, write):
    other = write_toy(tmp_path / "other.h5", seed=1)

    def run(name, file=toy, model="baseline:oracle", **settings):
        return dolab.evaluate(file, model, tmp_path / name, tasks="target", **settings)

    runs = [run("a"), run("b", other), run("strict", protocol="strict"), run("blindfold", images=False)]
    runs += [run("one/run", model="baseline:random"), run("two/run", model="baseline:random", seeds=[1])]
    runs += [run("fewer", limit=4), run("unused", selection="balanced", max_tokens=9)]
    _, table = write(*runs, runs[0])
    rows = {row["model"]: row for row in table("paper-target")}
    assert list(rows)[:-3] == [
        "baseline:oracle",
        "baseline:oracle, no image",
        "baseline:random (one/run)",
        "baseline:random (two/run)",
    ]
    columns = [f"desk {dolab.open_pairs(file).fingerprint[:8]}: accuracy" for file in (toy, other)]
    assert [rows["baseline:oracle"][name] for name in columns] == ["1.0", "1.0"]
    assert [rows["baseline:oracle, no image"][name] for name in columns] == ["1.0", ""]
    assert [row["model"] for row in table("strict-target")] == [
        "baseline:oracle",
        "chance",
        "blind",
        "after state alone",
    ]
    assert len(table("runs")) == len(runs)
    assert len(browser_of(tmp_path / "report.html")[0]) == 6 * 18


def test_baselines_that_differ_between_runs_are_not_merged(toy, tmp_path, write):
    runs = [
        dolab.evaluate(
            toy,
            "baseline:oracle",
            tmp_path / str(limit),
            tasks="counterfactual",
            limit=limit,
            name=str(limit),
        )
        for limit in (1, 18)
    ]
    low, high = sorted(run.summary["results"][0]["baselines"]["copy"]["exact"]["value"] for run in runs)
    assert low < high
    row = write(*runs)[1]("paper-counterfactual")[-1]
    assert [row[f"desk: exact{part}"] for part in ("", " low", " high")] == ["", str(low), str(high)]


def test_failed_and_stopped_runs_are_marked(toy, tmp_path, write):
    stopped = dolab.evaluate(
        toy, "baseline:oracle", tmp_path / "stopped", tasks=["structure", "target"]
    ).folder
    lines = (stopped / "records.jsonl").read_text().splitlines(keepends=True)
    (stopped / "records.jsonl").write_text("".join(lines[:8]))
    (stopped / "summary.json").unlink()
    page, table = write(hostile_run(toy, tmp_path / "failing"), stopped)
    assert [(row["state"], row["unparsed"], row["failed"]) for row in table("runs")] == [
        ("incomplete", "5", "1"),
        ("incomplete", "0", "0"),
    ]
    assert [row["desk: accuracy incomplete"] for row in table("paper-structure")[:2]] == ["", "yes"]
    assert table("paper-target")[1]["desk: accuracy"] == ""
    text = page.read_text("utf-8")
    assert "stopped is incomplete. The scores leave out 35 row" in text


def test_samples_have_their_own_rows_images_and_no_hidden_variable(toy, tmp_path, write):
    run = dolab.evaluate(toy, "baseline:random", tmp_path / "run", tasks="counterfactual")
    page, _ = write(run)
    cards, images = browser_of(page)
    records = {
        f"baseline:random · paper protocol · 0-shot · row {record['index']} · seed 0": record
        for record in records_of(run.folder)
    }
    assert len(cards) == len(records) == 18
    for card in cards:
        record, (question,) = records[card["about"]], card["exchanges"]
        assert (question["prompt"], question["turns"]) == (record["prompt"], [["reply", record["reply"]]])
        assert {name: truth for name, _, truth in question["answers"]} == record["answer"]
        assert card["outcome"] == ["right" if record["parsed"] == record["answer"] else "wrong"]
        corners = [PIL.Image.open(io.BytesIO(images[x["key"]])).getpixel((0, 0)) for x in card["images"]]
        assert corners == [(record["index"], 0, 0), (record["index"], 1, 0)]
        assert card["images"][1]["caption"] == "after (not shown to the model)"
    assert "draught" not in json.dumps(cards) + page.read_text("utf-8")


def test_chain_of_thought_is_shown_and_exported_with_its_reply(toy, tmp_path, write):
    def model(messages):
        return "fan" if len(messages) > 1 else "The blades moved."

    page, table = write(dolab.evaluate(toy, model, tmp_path / "run", tasks="target", cot=True, limit=1))
    ((card,), _), (line,) = browser_of(page), table("replies")
    assert card["facets"]["model"].endswith(", chain of thought")
    for shown in (dict(card["exchanges"][0]["turns"]), line):
        assert (shown["reasoning"], shown["reply"]) == ("The blades moved.", "fan")


def test_episodes_show_their_evidence_and_their_own_graph(data, tmp_path, write):
    run = dolab.evaluate(data("rewired"), "baseline:oracle", tmp_path / "run", limit=2)
    page, table = write(run)
    with PairsFile(data("rewired")) as pairs:
        pair = pairs[1]
    captions = [image["caption"] for image in browser_of(page)[0][0]["images"]]
    assert captions == [
        *(f"evidence: {each.name}" for each in pair.evidence),
        "before",
        "its graph, against the true one",
    ]
    assert "structure: paper, balanced accuracy (%)" in table("summary")[0]
    said = {
        row["pair"]: float(row["said yes: baseline:oracle"]) for row in table("paper-structure-edges-rewired")
    }
    assert said.pop("an edge") == 1 and said["the reverse of an edge"] == max(said.values()) == 0


@pytest.mark.parametrize(("replaced", "why"), [(False, "was not found"), (True, "has changed since the run")])
def test_data_that_moved_or_changed(replaced, why, toy, tmp_path, cli):
    run = dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", tasks="target").folder
    moved, page = toy.rename(tmp_path / "renamed.h5"), tmp_path / "report.html"
    if replaced:
        write_toy(toy, seed=1)
        refusal = cli("report", run, "-o", page, "--data", toy)
        assert (refusal.code, page.exists()) == (2, False)
        assert "None of these runs was made on" in refusal.err
    assert cli("report", run, "-o", page).code == 0
    cards, images = browser_of(page)
    assert (len(cards), images) == (18, {})
    assert f"The images of desk.h5 are left out, because it {why}." in page.read_text("utf-8")
    assert cli("report", run, "-o", page, "--force", "--data", moved).code == 0
    assert len(browser_of(page)[1]) == 36
    assert "left out, because" not in page.read_text("utf-8")


def test_data_that_moved_with_its_run_is_found(toy, tmp_path, write):
    dolab.evaluate(toy, "baseline:oracle", toy.parent / "runs" / "oracle", tasks="target")
    toy.parent.rename(tmp_path / "elsewhere")
    assert len(browser_of(write(tmp_path / "elsewhere" / "runs" / "oracle")[0])[1]) == 36


@pytest.mark.parametrize("limit", ["bytes", "characters"])
def test_a_full_page_keeps_every_outcome_whole_and_says_what_it_lacks(limit, tmp_path, write, monkeypatch):
    rng, replies = random.Random(0), []

    def model(messages):
        if len(messages) > 1:
            return "Hm."
        replies.append(LONG if len(replies) == 170 else f"{rng.randbytes(2000).hex()}\n\nAnswer: fan")
        return replies[-1]

    run = dolab.evaluate(write_toy(tmp_path / "desk.h5", n=300), model, tmp_path / "run", tasks="target")
    if limit == "bytes":
        monkeypatch.setattr(build, "PAGE_BYTES", 0)
        monkeypatch.setattr(build, "LEAST_ROOM", 200_000)
    else:
        monkeypatch.setattr(samples, "MOST_CHARACTERS", 300_000)
    page, table = write(run)
    cards, _ = browser_of(page)
    kept = [card["exchanges"][0]["turns"][0][1] for card in cards]
    assert 10 < len(kept) < 100 and LONG in kept and set(kept) <= set(replies)
    assert {tuple(card["outcome"]) for card in cards} == {("right",), ("wrong",), ("wrong", "unparsed")}
    assert f"has {len(cards)} of the 180 samples" in page.read_text("utf-8")
    assert [row["reply"].lstrip("'") for row in table("replies")] == replies


def test_large_images_are_shrunk_and_counted_against_the_size(tmp_path, write, monkeypatch):
    rng = np.random.default_rng(0)
    suite = small_suite(tmp_path, [group("Optics", number) for number in range(6)])
    run = dolab.run_suite(
        suite, lambda _: rng.integers(0, 256, (300, 600, 3), np.uint8), out=tmp_path / "run"
    )
    monkeypatch.setattr(build, "PAGE_BYTES", 500_000)
    monkeypatch.setattr(build, "LEAST_ROOM", 0)
    page, _ = write(run)
    cards, images = browser_of(page, "images")
    assert all(image["key"] in images for card in cards for image in card["images"])
    assert 500_000 < page.stat().st_size < 700_000 and 1 < len(cards) < 6
    assert {PIL.Image.open(io.BytesIO(image)).size for image in images.values()} == {(384, 192)}
    assert f"has {len(cards)} of the 6 samples" in text_in(page) and "has no judge yet" in text_in(page)


def test_cf_runs_compare_only_under_one_judge(tmp_path, write):
    items = [item("denominalization", "Biology", 1, "Biology/1"), item("rule_decoupling", "cf", 2, "rule")]
    suite = small_suite(tmp_path, items=items)
    dark = named(lambda prompt: shade(0.25, prompt), "dark")
    runs = [
        dolab.run_suite(suite, by_level, by_shade, out=tmp_path / "a", diagnostics=True),
        dolab.run_suite(suite, dark, by_shade, out=tmp_path / "b"),
        dolab.run_suite(suite, by_level, "baseline:random", out=tmp_path / "c"),
    ]
    (tmp_path / "b" / runs[1].images[0].drawing.path).write_bytes(b"something else")
    page, table = write(*runs)
    one, other = (stem_of(run) for run in runs[1:])
    scores = [[float(row[name]) for name in ("L1", "L2", "L3", "PRR")] for row in table(one)]
    assert scores == [[1, 0.5, 0.25, 0.5], [0.25, 0, 0, 0]]
    gate = [(float(row["gated out: share"]), float(row["ungated: L2"])) for row in table(f"{one}-gate")]
    assert gate == [(0, 0.5), (1, 0.25)]
    paired = table(f"{one}-differences")[0]
    assert (paired["runs"].endswith("dark"), paired["metric"], float(paired["second - first"])) == (
        True,
        "L1",
        -0.75,
    )
    assert (table(one)[1]["RRR"], len(table(other))) == ("", 1)
    assert [(row["discipline"], row["n"]) for row in table(f"{one}-by-discipline")[:2]] == [
        ("Biology", "2"),
        ("Optics", "1"),
    ]
    assert [row["diagnostic"] for row in table(f"{one}-diagnostics")] == [
        "denominalization",
        "rule decoupling",
    ]
    assert float(table(f"{one}-denominalization")[0]["difference"]) == 0.5
    cards, _ = browser_of(page, "images")
    outcomes = {
        (card["facets"]["model"].rpartition(".")[2], *card["outcome"])
        for card in cards
        if card["facets"]["task"] == "three levels" and "by_shade" in card["facets"]["judge"]
    }
    assert outcomes == {("by_level", "fails L3"), ("dark", "gated out")}
    assert [(x["caption"], x["notes"][2]["text"]) for x in cards[0]["images"]] == [
        (caption, "Reason 2.") for caption in ("L1 · 1.00", "L2 · 0.50", "L3 · 0.25")
    ]
    assert "has changed since the run" in page.read_text("utf-8")


def test_runs_whose_judge_was_served_as_other_versions_share_no_table(tmp_path, write):
    suite = small_suite(tmp_path)
    for version in ("judge-january", "judge-june"):
        records = dolab.run_suite(suite, by_level, by_shade, out=tmp_path / version).folder / "records.jsonl"
        lines = [json.loads(line) | {"served_by": version} for line in records.read_text().splitlines()]
        records.write_text("".join(json.dumps(line) + "\n" for line in lines))
    page, table = write(tmp_path / "judge-january", tmp_path / "judge-june")
    assert [len(table(stem_of(folder))) for folder in tmp_path.glob("judge-*")] == [1, 1]
    assert "(judge-june)" in text_in(page)


def test_a_calibration_stands_beside_its_own_judge_only(tmp_path, write):
    suite = tmp_path / "simulated.h5"
    dolab.build_suite("simulated", out=suite, n=2, scenes=["pendulum"], size=96, style="flat").close()
    runs = [
        dolab.run_suite(suite, "baseline:prior", f"baseline:{judge}", out=tmp_path / judge)
        for judge in ("oracle", "random")
    ]
    calibration = dolab.calibrate_judge(suite, "baseline:oracle", out=tmp_path / "calibration")
    page, table = write(*runs, calibration)
    (row,) = table(stem_of(calibration))
    assert list(row.values())[:2] == ["baseline:oracle", "1.0"]
    section = page.read_text("utf-8").partition('<section id="scores">')[2]
    oracle, other = section.split('<p class="notice')[1:3]
    assert "scored the right image higher in 2 of 2 groups" in oracle and "holds no calibration" in other


def test_bad_input_is_refused_and_nothing_is_lost(toy, tmp_path, cli):
    run = dolab.evaluate(toy, "baseline:oracle", tmp_path / "runs" / "a", tasks="target").folder
    page, tables = tmp_path / "report.html", tmp_path / "tables"
    tables.mkdir()
    for mine in (tmp_path / "mine.html", tables / "replies.csv"):
        mine.write_text("mine")
    damaged = shutil.copytree(run, tmp_path / "damaged")
    (damaged / "summary.json").write_text("{}")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for arguments, words in [
        ([tmp_path / "absent", "-o", page], "does not exist"),
        ([run.parent, "-o", page], "is not a run, but holds some"),
        ([damaged, "-o", page], "is damaged"),
        ([run, "-o", tmp_path / "mine.html"], "--force"),
        ([run, "-o", toy, "--force"], "is not an HTML file"),
        ([run, "-o", page, "--tables", tables], "replies.csv already exists"),
        ([run, "-o", page, "--data", run / "run.json"], "run.json"),
    ]:
        outcome = cli("report", *arguments)
        assert outcome.code == 2 and words in outcome.err
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(dolab.InputError, match="`runs` is empty"):
        dolab.report([], page)


def test_after_a_full_disk_the_same_command_works(toy, tmp_path, cli, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "full")

    run = dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", tasks="target").folder
    out = tmp_path / "out"
    command = ("report", run, "-o", out / "report.html", "--tables", out, "--figures", out)
    with monkeypatch.context() as patch:
        patch.setattr(build, "write_csv", full)
        stopped = cli(*command)
    assert stopped.code == 1 and "run the same command again" in stopped.err and not list(out.iterdir())
    assert cli(*command).code == 0
    assert {"report.html", "replies.csv", "paper-target-scores.svg"} <= {x.name for x in out.iterdir()}


def test_the_same_runs_give_the_same_file_and_it_names_no_path(toy, tmp_path):
    run = dolab.evaluate(toy, "baseline:random", tmp_path / "run", tasks="target")
    first, second = (dolab.report(run, tmp_path / name).read_text("utf-8") for name in ("a.html", "b.html"))
    assert first == second and str(tmp_path) not in first


@pytest.fixture(scope="module")
def three_ways(tmp_path_factory):
    """The oracle's runs at perception, and at counterfactuals by picture and as text."""
    folder = tmp_path_factory.mktemp("ways")
    toy = write_toy(folder / "desk.h5")
    return [
        dolab.evaluate(
            toy, "baseline:oracle", folder / (task + state), tasks=task, protocol="strict", state=state
        )
        for task, state in [("perceive", "image"), ("counterfactual", "image"), ("counterfactual", "text")]
    ]


@pytest.mark.parametrize(
    ("seen", "picture", "text", "source"),
    [
        (0.2, 0.2, 1, "seeing"),
        (1, 0.2, 0.2, "reasoning"),
        (0, 0, 0, "seeing and reasoning"),
        (0.5, 0, 0.5, "not clear"),
        (1, 1, 1, "none"),
        (1, 0.2, None, "unread replies"),
    ],
)
def test_perception_picture_and_text_tell_where_errors_come_from(
    seen, picture, text, source, three_ways, tmp_path, write
):
    def wrong(record):
        other = {each.name: each.labels for each in VARIABLES}
        return json.dumps({x: other[x][label == other[x][0]] for x, label in record["answer"].items()})

    def run(oracle, share):
        def answer(record):
            return "Hmm." if share is None else None if record["index"] < 30 * share else wrong(record)

        return dolab.Run(scripted_run(oracle, tmp_path / oracle.folder.name, answer, "mine"))

    runs = list(map(run, three_ways, (seen, picture, text)))
    page, table = write(*runs)
    (row,) = table("strict-counterfactual-seeing")
    assert row["source of errors"] == source and f"Main source of errors: {source} (" in text_in(page)
    for way, each in zip(("reads the picture", "answers by picture", "answers by text"), runs, strict=True):
        assert float(row[way]) == each.summary["results"][0]["metrics"]["exact"]["value"]
    assert [row["model"] for row in table("summary")][:2] == ["mine", "chance"]
    assert table("strict-as-text-counterfactual")[0]["model"] == "mine"


def test_seeing_is_told_only_of_one_model_on_the_states_that_it_saw_in_each_way(toy, tmp_path, write):
    def run(name, file=toy, model="baseline:oracle", **settings):
        return dolab.evaluate(file, model, tmp_path / name, tasks="counterfactual", **settings)

    picture, other_states = run("picture"), write_toy(tmp_path / "other.h5", seed=1)
    strangers = [run("a", model="baseline:random", state="text"), run("b", other_states, state="text")]
    assert "Seeing or" not in write(picture, *strangers)[0].read_text("utf-8")
    page, table = write(picture, run("text", state="text", limit=5))
    (row,) = table("paper-counterfactual-seeing")
    assert (row["rows"], row["reads the picture"]) == ("5", "")
    assert "prompts give the present labels" in text_in(page)
    captions = {(x["facets"]["protocol"], x["images"][0]["caption"]) for x in browser_of(page)[0]}
    assert captions == {
        ("paper", "before"),
        ("paper, as text", "before (not shown to the model)"),
    }


def test_a_target_score_stands_beside_what_the_audit_tells_from_the_after_state(toy, tmp_path, write):
    page, table = write(dolab.evaluate(toy, "baseline:random", tmp_path / "run", tasks="target"))
    told = dolab.audit(toy)["target_from"]["after"]["value"]
    assert float(table("paper-target")[-1]["desk: accuracy"]) == told > 1 / 3
    other = table("summary")[-1]
    assert (float(other[TARGET]), other[f"{TARGET} note"]) == (told, "after state alone")
    assert f"after state alone ({100 * told:.1f})" in text_in(page)
