"""`dolab edit` as a run: its editors, resuming, the budget, comparing, studies, reports and horizons."""

import base64
import csv
import io
import json
import shutil

import PIL.Image
import pytest
from mock_openai import MockOpenAI, Response, fault

import dolab
from dolab.evaluators.backends.generators.images import encode
from dolab.evaluators.editing.instructions import asked_rows, instruction

pytest.importorskip("cv2")


@pytest.fixture(autouse=True)
def short_self_test(monkeypatch):
    monkeypatch.setattr("dolab.evaluators.editing.plan.CHECKED_ROWS", 1)
    monkeypatch.setattr("dolab.evaluators.horizon.drawn.CHECKED_ROWS", 1)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """A puzzle, whose reader needs no preparation and whose every row has effects."""
    path = tmp_path_factory.mktemp("data") / "mirrors.h5"
    dolab.generate("mirrors", n=10, style="flat", parameters={"steps": 2}, out=path).close()
    return path


def scores(run, metric="exact"):
    return {each["level"]: each["metrics"][metric]["value"] for each in run.summary["results"]}


def test_only_the_explicit_instruction_says_what_follows(data):
    pairs = dolab.open_pairs(data("pendulum"))
    for pair in asked_rows(pairs):
        explicit, implicit = (instruction(pairs, pair, level) for level in ("explicit", "implicit"))
        for variable in pair.variables:
            value = pair.after.values[variable.name]
            told = f"to {variable.amount(value)} ({pair.after.labels[variable.name]})"
            changed = value != pair.before.values[variable.name]
            assert (f"{variable.name} {told}" in explicit) == (changed and variable.name != pair.target)
            assert (f"{variable.name} were set {told}" in implicit) == (variable.name == pair.target)
        assert "That changes" not in implicit


@pytest.mark.parametrize(
    ("name", "target", "effects"), [("truth", 1, 1), ("copy", 0, 0), ("target-only", 1, 0)]
)
def test_the_controls(name, target, effects, file, tmp_path, cli):
    flags = ["--limit", 2, "--levels", "implicit", "--json"]
    outcome = cli("edit", file, "--editor", f"baseline:{name}", "-o", tmp_path, *flags)
    (result,) = json.loads(outcome.out)["results"]
    found = {metric: score["value"] for metric, score in result["metrics"].items()}
    assert found == {"target": target, "effects": effects, "rest": None, "exact": effects}
    assert (outcome.code, result["n"], result["unreadable"], result["reader"]["right"]) == (0, 2, 0, 1)
    assert result["baselines"].get(name, result["metrics"]) == result["metrics"]


def test_a_python_editor_is_resumed_compared_and_reported(file, tmp_path, cli):
    rows, calls = asked_rows(dolab.open_pairs(file)), []

    def editor(image, prompt, seed, intervention):
        """It draws what it is told, and else a blank. Its first call fails."""
        (pair,) = (x for x in rows if x.before.image.tobytes() == image.tobytes())
        calls.append((pair.index, seed))
        assert intervention == {pair.target: pair.after.values[pair.target]} and len(calls) > 1
        return pair.after.image if "That changes" in prompt else PIL.Image.new("RGB", (64, 64), "white")

    editor.version, out = 1, tmp_path / "run"
    run = dolab.edit(file, editor, out, limit=2)
    assert not run.summary["complete"] and [x["left_out"] for x in run.summary["results"]] == [1, 0]
    assert "1 pictures failed" in run.why_incomplete()
    run = dolab.edit(file, editor, out, limit=3, name="obedient")
    assert len(calls) == 7 and len(set(calls)) == 3
    assert run.summary["complete"] and scores(run) == {"explicit": 1, "implicit": 0}
    assert [(x["n"], x["unreadable"]) for x in run.summary["results"]] == [(3, 0), (3, 3)]
    assert dolab.compare(out)["results"][0]["metrics"]["exact"]["difference"]["value"] == -1
    with pytest.raises(dolab.InputError, match="other settings: seed"):
        dolab.edit(file, editor, out, seed=1)

    said = dolab.evaluate(file, "baseline:oracle", tmp_path / "said", tasks="counterfactual", limit=2)
    dolab.report([out, said], tmp_path / "report.html", tables=tmp_path / "tables")
    with (tmp_path / "tables" / "saying-and-drawing.csv").open(encoding="utf-8-sig") as lines:
        (line,) = csv.DictReader(lines)
    assert (line["editor"], line["n"]) == ("obedient", "2")
    assert (float(line["says"]), float(line["draws"])) == (1, 0)
    assert "true pictures as exact" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_export_comes_back_as_a_folder(file, data, tmp_path):
    folder = dolab.export(file, format="edits", out=tmp_path / "export")
    lines = [json.loads(line) for line in (folder / "instructions.jsonl").read_text().splitlines()]
    assert len(lines) == 12 and len(list(folder.rglob("*.png"))) == 6
    for done, line in enumerate(lines[:2], 1):
        (folder / line["path"]).parent.mkdir()
        shutil.copy(folder / line["image"], folder / line["path"])
        run = dolab.edit(file, f"folder:{folder}", tmp_path / "run", limit=1)
        assert run.summary["complete"] == (done == 2)
    assert [(x.prompt, x.status) for x in run.edits] == [(x["prompt"], "ok") for x in lines[:2]]
    assert scores(run, "target") == {"explicit": 0, "implicit": 0}
    with pytest.raises(dolab.InputError, match="exported from other data"):
        dolab.edit(data("pendulum"), f"folder:{folder}", tmp_path / "other")


def painter(call):
    """Each picture costs 1 at a price of 0,1000. The second is of no use, and the third is refused."""
    if call.number == 3:
        return fault(400, "Rejected by the safety system.", code="moderation_blocked")
    png = b"no picture" if call.number == 2 else encode(PIL.Image.new("RGB", (32, 32), "grey"))
    usage = {"input_tokens": 300, "output_tokens": 1000}
    return Response({"data": [{"b64_json": base64.b64encode(png).decode()}], "usage": usage})


def test_a_budget_bounds_what_a_server_is_paid(file, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("PAINTER_KEY", "sk-test-0123456789abcdef")
    with MockOpenAI(painter, latency=0.02) as mock:
        command = ["edit", file, "--editor", "openai:painter", "--base-url", mock.url, "-o", tmp_path]
        command += ["--key-variable", "PAINTER_KEY"]
        assert "needs the price" in cli(*command, "--budget", 1).err and not mock.calls
        for budget, paid in [(2.5, 2), (2.5, 2), (7, 7)]:
            outcome = cli(*command, "--budget", budget, "--price", "0,1000")
            assert (outcome.code, "Raise --budget" in outcome.err) == (1, True)
            assert dolab.EditRun(tmp_path).summary["cost"] == paid
        assert len(mock.calls) == 8
        summary = json.loads(cli(*command, "--json").out)
    assert (summary["complete"], summary["cost"], len(mock.calls)) == (True, 12, 13)
    assert sum(each["counts"].get("refused", 0) for each in summary["results"]) == 1
    call = mock.calls[0]
    assert (call.path, call.headers["authorization"]) == (
        "/v1/images/edits",
        "Bearer sk-test-0123456789abcdef",
    )
    assert PIL.Image.open(io.BytesIO(call.body.pop("image"))).size == (1024, 1024)
    assert call.body.pop("prompt").startswith("Edit this picture")
    assert call.body == {"model": "painter", "n": "1", "size": "1024x1024"}


def test_a_budget_stops_a_server_that_counts_no_tokens(file, tmp_path):
    with MockOpenAI(lambda call: Response({"data": painter(call).body["data"]})) as mock:
        options = dolab.ModelOptions(base_url=mock.url)
        with pytest.raises(dolab.CheckFailed, match="does not report its tokens"):
            dolab.edit(file, "openai:painter", tmp_path, options=options, price=(1, 1), budget=100)
    assert len(mock.calls) == 1


def test_a_study_shares_its_budget_among_its_editors(file, tmp_path):
    study, out = tmp_path / "study.toml", tmp_path / "out"
    with MockOpenAI(painter) as mock:
        text = f"""
            [data.small]
            file = "{file.as_posix()}"
            [edits.main]
            limit = 2
            [generators.truth]
            generator = "baseline:truth"
            [generators.paid]
            generator = "openai:painter"
            options.base_url = "{mock.url}"
        """
        study.write_text(text)
        with pytest.raises(dolab.InputError, match="paid: `budget` needs its price"):
            dolab.study(study, out, budget=1)
        study.write_text(text + "price = [0, 1000]")
        assert dolab.study(study, out, dry_run=True)["images_to_draw"] == 8
        found = dolab.study(study, out, budget=1)
    assert ([run["status"] for run in found["runs"]], found["cost"]) == (["complete", "stopped"], 1)
    (pair, _) = dolab.compare(*(run["folder"] for run in found["runs"]))["results"]
    assert (pair["level"], pair["n"], pair["metrics"]["exact"]["difference"]["value"]) == ("explicit", 1, -1)


def test_the_horizon_by_drawing(tmp_path, cli):
    command = ["horizon", "mirrors", "--style", "flat", "--editor", "baseline:copy", "-o", tmp_path / "run"]
    assert "takes no --cot" in cli(*command, "--cot").err
    assert "one of the two" in cli(*command, "--model", "baseline:oracle").err
    for questions in (2, 3):
        (horizon,) = json.loads(cli(*command, "--questions", questions, "--json").out)["horizons"]
        assert (horizon["state"], horizon["n"], horizon["unread"]) == ("drawing", questions, 0)
    assert not any(point["right"] for point in horizon["points"])
    assert "has come to 3 questions" in cli(*command, "--questions", 2).err
    page = dolab.report(tmp_path / "run", tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Edited pictures" in page and "true pictures as exact" in page


def test_a_picture_that_is_given_too_small_is_marked(file, tmp_path):
    run = dolab.edit(file, lambda image, prompt: image, tmp_path, limit=1, levels="implicit", size=32)
    assert run.edits[0].drawing.size == (32, 32) and "1 of 1 shrunk" in run.results()[0].remarks


def test_files_that_cannot_be_drawn_are_refused_before_the_run_starts(data, tmp_path):
    with pytest.raises(dolab.InputError, match="one picture does not tell"):
        dolab.edit(data("rewired", n=5), "baseline:copy", tmp_path / "run")
    with pytest.raises(dolab.InputError, match="Did you mean 'truth'"):
        dolab.edit(data("pendulum"), "baseline:truht", tmp_path / "run")
    assert not (tmp_path / "run").exists()
