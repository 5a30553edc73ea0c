"""Studies, on files written by hand and with a server on this machine."""

import json
import re
import shutil
from pathlib import Path

import pytest
from mock_openai import MockOpenAI, completion, fault
from vlm_toy import write_toy

import dolab
from dolab.evaluators.report import figures
from dolab.evaluators.report.blocks import Column, Table
from dolab.evaluators.study import run as study_module

SHIPPED = Path(__file__).parents[3] / "examples" / "studies"
START = """
[data.toy]
file = "toy.h5"

[models.oracle]
model = "baseline:oracle"
"""
PINNED = 'options.revision = "1"'
EVAL = """
[evals.main]
tasks = "target"
limit = 3
"""


@pytest.fixture
def write(tmp_path):
    """Writes a study beside a toy data file."""
    write_toy(tmp_path / "toy.h5")

    def write(*parts):
        (tmp_path / "study.toml").write_text("".join(parts), encoding="utf-8")
        return tmp_path / "study.toml"

    return write


@pytest.fixture
def reported(monkeypatch):
    """Takes the report's place, which is slow, and lists the runs that it was given."""
    folders = []

    def report(options):
        folders[:] = options.runs
        return [], Table("summary", "Summary", [Column("model")], [])

    monkeypatch.setattr(study_module, "write_report", report)
    return folders


@pytest.fixture
def plain_figures(monkeypatch):
    """Drawing takes most of a small report's time."""
    monkeypatch.setattr(figures, "render", lambda title, draw: ({"svg": title.encode()}, 1))


def served(name, server, *lines, kind="models"):
    start = f'\n[{kind}.{name}]\nmodel = "openai:{name}"\noptions.base_url = "{server.url}"\n'
    return start + "".join(f"{line}\n" for line in lines)


def statuses(found):
    return [(run["name"], run["status"]) for run in found["runs"]]


def test_a_grid_gives_a_run_for_each_model_and_combination_and_one_report(
    write, tmp_path, cli, plain_figures
):
    (tmp_path / "mine.py").write_text("def answer(messages):\n    return 'fan'\n")
    mine = '[models.mine]\nmodel = "python:mine.py:answer"\nname = "My <model>"\n'
    file = write('title = "Desks"', START, mine, EVAL, 'protocol = ["paper", "strict"]\n')
    dolab.study(file, tmp_path / "out", dry_run=True)
    assert cli("study", file, "-o", tmp_path / "out").code == 0
    runs = json.loads((tmp_path / "out/study.json").read_text())["runs"]
    stored = [dolab.Run(run["folder"]) for run in runs]
    assert [(run.model, run.settings["protocol"]) for run in stored] == [
        (name, protocol) for protocol in ("paper", "strict") for name in ("oracle", "My <model>")
    ]
    assert [run.summary["results"][0]["metrics"]["accuracy"]["value"] for run in stored] == [1, 1 / 3] * 2
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert ("Desks" in page, "My &lt;model&gt;" in page) == (True, True)
    assert all(any((tmp_path / "out" / folder).iterdir()) for folder in ("tables", "figures"))


def test_only_what_is_new_is_asked_and_a_dry_run_counts_it(write, tmp_path, reported):
    out = tmp_path / "out"
    with MockOpenAI(lambda call: completion("fan", usage=(100, 1))) as server:

        def sent(*parts, **settings):
            before = len(server.calls)
            expected = dolab.study(write(START, *parts), out, dry_run=True, **settings)["uncached"]
            assert len(server.calls) == before
            found = dolab.study(write(START, *parts), out, **settings)
            assert (found["complete"], len(server.calls) - before) == (True, expected)
            return expected, found

        first, second = served("a", server, "price = [2, 10]", PINNED), served("b", server, PINNED)
        count, found = sent(first, EVAL, cache=False)
        assert (count, found["cost"]) == (3, pytest.approx(3 * 210 / 1e6))
        # Without a cache, only the run's folder can spare the requests.
        relabelled = first + 'name = "A"\noptions.concurrency = 2\n'
        assert sent(relabelled, EVAL, "cot = [false]\n", cache=False)[0] == 0
        assert dolab.Run(reported[1]).model == "A"
        assert sent(first, second, EVAL)[0] == 3
        earlier = list(reported)
        # Two tables that share requests, and a larger limit, whose first rows b has in the cache.
        twice = EVAL.replace("3", "5") + EVAL.replace("main", "again").replace("3", "4")
        assert sent(first, second, twice)[0] == 5 + 2
    assert (len(reported), set(earlier) & set(reported)) == (6, set())
    assert all(dolab.Run(folder).summary["complete"] for folder in earlier)


def test_a_users_own_files_and_edits_outlive_every_start(write, tmp_path, cli, plain_figures):
    tables = tmp_path / "out/tables"
    dolab.study(write(START, EVAL, 'protocol = ["paper", "strict"]'), tmp_path / "out")
    mine = [tables / name for name in ("notes.txt", "paper-target.tex", "strict-target.tex")]
    mine.append(tmp_path / "out/figures/drawing.svg")
    for file in mine:
        file.write_text("mine")
    for title in ("One", "Two"):
        outcome = cli("study", write(f'title = "{title}"', START, EVAL), "-o", tmp_path / "out")
        assert outcome.code == 0 and "paper-target.tex" in outcome.err
    assert [file.read_text() for file in mine] == ["mine"] * 4
    assert [file.name for file in tables.glob("*strict*")] == ["strict-target.tex"]
    assert [file.name for file in tables.glob("*.new*")] == ["paper-target.new.tex"]


def test_a_study_with_nothing_new_starts_no_run_and_writes_nothing(write, tmp_path, cli, plain_figures):
    out = tmp_path / "out"
    command = ("study", write(START, EVAL), "-o", out)
    first = cli(*command)
    written = {path: path.stat().st_mtime_ns for path in out.rglob("[!.]*.*")}
    again = cli(*command)
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert (again.code, again.err, again.out.count("Nothing is new")) == (0, "", 1)
    table = again.out.partition("\n\n")[2]
    assert re.search(r"oracle +100\.0", table) and first.out.endswith(table)
    for lost in (out / "tables/summary.csv", next(out.glob("runs/main/*/records.jsonl"))):
        lost.unlink()
        assert "Nothing is new" not in cli(*command).out and lost.exists()
    write(START, 'name = "Renamed"', EVAL)
    assert "Renamed" in cli(*command).out
    write_toy(tmp_path / "toy.h5", seed=1)
    assert "Nothing is new" not in cli(*command).out and len(list(out.glob("runs/main/*"))) == 2


def test_the_tables_of_the_first_release_are_replaced_and_a_users_are_kept(write, tmp_path, plain_figures):
    out = tmp_path / "out"
    dolab.study(write(START, EVAL, 'protocol = ["paper", "strict"]'), out)
    (out / "tables/.dolab-written.json").unlink()  # it kept no such list
    (out / "tables/mine.csv").write_text("mine")
    dolab.study(write(START, EVAL), out)
    assert not [*out.glob("*/*.new.*"), *out.glob("*/strict*")] and (out / "tables/mine.csv").exists()


def test_judges_are_calibrated_on_the_suite_that_is_named(write, tmp_path):
    def calibrations(keys):
        file = write(f"""
            suites = {{ starter = {{}}, simulated = {{ n = 1, scenes = "flow", size = 64, style = "flat" }} }}
            generators.painter.generator = 'python:{SHIPPED.parent}/own_generator.py:Painter'
            judges.yes.model = "baseline:always-yes"
            cf.main = {{ {keys} }}
        """)
        return [run["settings"] for run in dolab.study(file, tmp_path / "out", dry_run=True)["runs"][2:]]

    assert calibrations('suite = "starter"') == calibrations('suite = "simulated", calibrate = false') == []
    assert calibrations('suite = "starter", calibrate = "simulated"') == [{"calibrate": "simulated"}]
    with pytest.raises(dolab.InputError, match="calibrate needs a simulated suite"):
        calibrations('suite = "starter", calibrate = true')


def test_two_checkpoints_under_one_name_are_asked_one_at_a_time(write, tmp_path, cli, reported):
    with MockOpenAI() as server:
        table = f'model = "openai:m"\noptions.base_url = "{server.url}"\n'
        file = write('data.toy.file = "toy.h5"\n[models.early]\n', table, "[models.late]\n", table, EVAL)
        command = ("study", file, "-o", tmp_path / "out")
        outcome = cli(*command)
        assert (outcome.code, "--only early" in outcome.err, server.calls) == (2, True, [])
        assert "Did you mean 'late'" in cli(*command, "--only", "lat").err
        for name, states in [("early", ["complete", "skipped"]), ("late", ["complete", "complete"])]:
            server.respond = lambda call, name=name: f"I am {name}.\nAnswer: fan"
            outcome = cli(*command, "--only", name, "--json")
            assert (outcome.code, [run["status"] for run in json.loads(outcome.out)["runs"]]) == (0, states)
        replies = [{record["reply"][5:9] for record in dolab.Run(folder).records()} for folder in reported]
        assert replies == [{"earl"}, {"late"}]
        # One model that is asked in two ways is not two checkpoints.
        write(file.read_text().replace("[evals", 'options.extra_body = {reasoning_effort = "low"}\n[evals'))
        assert cli(*command).code == 0


def test_a_cut_is_shown_and_a_higher_limit_pays_only_for_it(write, tmp_path, cli, reported):
    def respond(call):
        limited = call.body.get("max_tokens") == 50 and len(server.calls) == 2
        return completion("Let me see", "length") if limited else "fan"

    with MockOpenAI(respond) as server:

        def start(limit, *flags):
            file = write(START, served("a", server, limit, "options.concurrency = 1"), EVAL, 'models = "a"')
            return cli("study", file, "-o", tmp_path / "out", *flags)

        outcome, first = start("max_tokens = 50"), list(reported)
        assert "2 ok, 1 truncated" in outcome.out and "cut 1 replies short" in outcome.err
        assert json.loads(start("max_tokens = 99", "--dry-run", "--json").out)["uncached"] == 1
        (run,) = json.loads(start("max_tokens = 99", "--json").out)["runs"]
        assert (reported, len(server.calls), run["counts"]["ok"]) == (first, 4, 3)
        assert (start("max_tokens = 9").code, reported != first, len(server.calls)) == (0, True, 7)


def test_one_budget_covers_all_runs_and_starts(write, tmp_path, cli, reported):
    with MockOpenAI(lambda call: completion("fan", usage=(100, 0))) as server:
        models = [served(name, server, "price = [10000, 0]", "options.concurrency = 1") for name in "abc"]
        command = ("study", write(START, *models, EVAL), "-o", tmp_path / "out", "--json", "--budget")
        outcome = cli(*command, 4)
        found, sent = json.loads(outcome.out), len(server.calls)
        assert [state for _, state in statuses(found)] == ["complete", "complete", "stopped", "skipped"]
        assert (outcome.code, "Raise --budget" in outcome.err, found["cost"]) == (1, True, sent)
        assert (cli(*command, 4).code, len(server.calls)) == (1, sent)
        assert (cli(*command, 9.5).code, len(server.calls)) == (0, 9)
        write(START, served("d", server), EVAL)
        assert "models.d: --budget needs its price" in cli(*command, 20).err


def test_an_edited_scene_gets_a_new_horizon_and_new_data(write, tmp_path, reported):
    code = "from dolab.simulators.scenes.mirrors import Mirrors\nclass Mine(Mirrors):\n    name = 'mine'\n"
    file = write("""
        data.mine = { scene = "mine.py", n = 2, size = 0 }
        models.oracle.model = "baseline:oracle"
        evals.e = { tasks = "counterfactual", state = "text" }
        horizons.h = { scenes = "mine.py", state = "text", questions = 1 }
    """)
    for edit in ("", "", "    edited = True\n"):
        (tmp_path / "mine.py").write_text(code + edit)
        assert dolab.study(file, tmp_path / "out")["complete"]
    assert [len(list((tmp_path / "out" / part).iterdir())) for part in ("runs/h", "data")] == [2, 2]


def test_an_edited_template_or_model_gets_a_new_run(write, tmp_path, reported):
    file = write(START.replace("baseline:oracle", "python:m.py:f"), EVAL, 'templates = "target.jinja"')
    for reply, prompt in [("fan", "Which?"), ("fan", "Say which."), ("no idea", "Say which.")]:
        (tmp_path / "m.py").write_text(f"def f(messages):\n    return {reply!r}\n")
        (tmp_path / "target.jinja").write_text(prompt)
        dolab.study(file, tmp_path / "out")
        record = next(dolab.Run(reported[0]).records())
        assert (record["reply"], prompt in record["prompt"]) == (reply, True)


def test_a_model_that_fails_stops_no_other_and_is_tried_again(write, tmp_path, cli, reported):
    with MockOpenAI(lambda call: fault(401, "Incorrect API key")) as server:
        file = write(served("down", server), START, EVAL)
        outcome = cli("study", file, "-o", tmp_path / "out", "--json")
        assert statuses(json.loads(outcome.out)) == [("down", "failed"), ("oracle", "complete")]
        assert (outcome.code, len(reported), "refused the key" in outcome.err) == (1, 1, True)
        server.respond = lambda call: "fan"
        assert (cli("study", file, "-o", tmp_path / "out").code, len(reported)) == (0, 2)


def test_each_server_gets_its_own_key(write, tmp_path, monkeypatch, reported):
    monkeypatch.setenv("MY_KEY", "first-made-up-key")
    monkeypatch.setenv("OTHER_KEY", "second-made-up-key")
    with MockOpenAI() as one, MockOpenAI() as other:
        models = (
            served("a", one, 'options.key_variable = "MY_KEY"'),
            served("b", other, 'options.key_variable = "OTHER_KEY"'),
        )
        dolab.study(write(START, *models, EVAL), tmp_path / "out")
    keys = [{call.headers["authorization"] for call in server.calls} for server in (one, other)]
    assert keys == [{"Bearer first-made-up-key"}, {"Bearer second-made-up-key"}]


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("shot = 2", "evals.main: Unknown key 'shot'. Did you mean 'shots'?"),
        ('shots = "two"', "evals.main: `shots` should be a valid integer, not 'two'"),
        ("cot = 1", "main: `cot` should be a valid boolean"),
        ("seeds = []", "main: The list of `seeds` is empty"),
        ('protocol = ["paper", "strcit"]', "evals.main: Unknown protocol 'strcit'"),
        ('models = ["orcale"]', "Did you mean 'oracle'"),
        ('scoring = "likelihood"', "models.oracle: baseline:oracle gives no likelihoods"),
        ('templates = "absent"', "absent does not exist"),
        ('[models.b]\nmodel = "opnai:x"', "models.b: Unknown kind of model 'opnai'"),
        ("[models.b]\nname = 'B'", "models.b: The key model is missing"),
        ('[models.b]\nmodel = "human"\nprice = [1]', "models.b: `price` must be two numbers"),
        ('[models.b]\nmodel = "human"\noptions.retry = 1', "models.b: Unknown key 'retry'"),
        ('[models."../b"]\nmodel = "human"', "A folder is named after it"),
        ("[data.pendlum]", "data.pendlum: Unknown scene"),
        ("[data.flow]\nn = 0", "data.flow: `n` should be greater"),
        ("[data.mirrors]", "data.mirrors does not support target"),
        ('[horizons.h]\nscenes = "flow"', "horizons.h with models.oracle: The scene flow has no steps"),
        (f"seeds = {list(range(101))}", "`seeds` has more than 100"),
        (f"temperature = {list(range(400))}\ntrials = {list(range(400))}", "160,000 runs.*from 1 to 1,000"),
        (f"temperature = {list(range(501))}\n[models.b]\nmodel = 'human'", "over 1,000 runs"),
        ("[models.oracle]", "is not valid TOML"),
    ],
)
def test_a_fault_anywhere_is_named_before_any_work(write, tmp_path, ending, message):
    with pytest.raises(dolab.InputError, match=message):
        dolab.study(write(START, EVAL, ending), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_what_only_the_data_shows_is_found_before_any_model_is_asked(write, tmp_path):
    with pytest.raises(dolab.InputError, match=r"evals\.late.*: `shots=99` needs 99 support rows"):
        dolab.study(write(START, EVAL, "[evals.late]\nshots = 99"), tmp_path / "out")
    assert not (tmp_path / "out/runs").exists()


def test_a_folder_with_other_files_is_refused(write, tmp_path):
    with pytest.raises(dolab.InputError, match="holds other files"):
        dolab.study(write(START, EVAL), tmp_path)


def test_a_horizon_grows_in_its_folder(write, tmp_path, reported):
    table = '[horizons.h]\nscenes = "mirrors"\nstate = "text"\nquestions = {}\n'
    with MockOpenAI(lambda call: "exit gate: B") as server:
        dolab.study(write(served("a", server), table.format(2)), tmp_path / "out")
        first, file = list(reported), write(served("a", server), table.format(5))
        found = dolab.study(file, tmp_path / "out", dry_run=True)
        assert (found["uncached"], found["usage"]["input"] > 3 * 300) == (3, True)
        dolab.study(file, tmp_path / "out")
    assert (reported, len(server.calls), dolab.Run(first[0]).summary["horizons"][0]["n"]) == (first, 5, 5)


def test_images_are_drawn_once_for_all_judges(write, tmp_path, reported):
    drawer = "from PIL import Image\ndef draw(prompt):\n    open(__file__ + '.log', 'a').write('x')\n"
    (tmp_path / "g.py").write_text(drawer + "    return Image.new('RGB', (56, 56), len(prompt))\n")
    start = """
        suites.starter = {}
        generators.mine = { generator = "python:g.py:draw", name = "Mine" }
        judges.yes = { model = "baseline:always-yes" }
        cf.main = { suite = "starter", limit = 1 }
    """

    def verdicts(call):
        count = len(re.findall(r"Question \d", call.text))
        return json.dumps({"scores": [{"question": n + 1, "score": 0.5} for n in range(count)]})

    assert dolab.study(write(start), tmp_path / "out", dry_run=True)["images_to_draw"] == 3
    dolab.study(write(start), tmp_path / "out")
    with MockOpenAI(verdicts) as server:
        file = write(start.replace("judges.yes = {", "[judges]\nyes = {").replace("cf.main", "[cf]\nmain"))
        file = write(file.read_text(), served("half", server, kind="judges"))
        found = dolab.study(file, tmp_path / "out", dry_run=True)
        dolab.study(file, tmp_path / "out")
        # One more request finds out whether the judge thinks.
        assert (found["images_to_draw"], found["uncached"], len(server.calls)) == (0, 3, 3 + 1)
        assert dolab.study(file, tmp_path / "out", dry_run=True, cache=False)["uncached"] == 0
    summaries = [dolab.CFRun(folder).summary for folder in reported[1:]]
    scores = [(each["generator"], each["judge"], each["metrics"]["L2"]["value"]) for each in summaries]
    assert (scores, (tmp_path / "g.py.log").read_text()) == (
        [("Mine", "yes", 1), ("Mine", "half", 0.5)],
        "xxx",
    )


def test_a_rewriter_is_estimated_and_paid_for_once(write, tmp_path, plain_figures):
    with MockOpenAI(lambda call: completion("A cube.", usage=(100, 3))) as server:
        file = write(f"""
            suites.starter = {{}}
            judges = {{ yes.model = "baseline:always-yes", no.model = "baseline:always-no" }}
            cf.main = {{ suite = "starter", limit = 1 }}
            [generators.painter]
            generator = 'python:{SHIPPED.parent}/own_generator.py:Painter'
            rewriter = {{ model = "openai:r", price = [1, 0], options.base_url = "{server.url}" }}
        """)
        assert dolab.study(file, tmp_path / "out", dry_run=True)["uncached"] == 3
        found = dolab.study(file, tmp_path / "out")
    assert (found["cost"], len(server.calls)) == (pytest.approx(300 / 1e6), 3)
    (row,) = found["summary"]["rows"]
    assert (row[0], row[-1], len(found["summary"]["notes"])) == ("painter", "0.0003", 1)


def test_a_released_study_goes_on_in_its_folders(tmp_path):
    released = Path(__file__).parents[2] / "released"
    out = shutil.copytree(released / "study-results-1", tmp_path / "out")
    found = dolab.study(released / "study-1.toml", out, dry_run=True)
    folders = {Path(run["folder"]) for run in found["runs"] if run["table"] != "cf.main"}
    assert folders == set(out.glob("runs/*/oracle-*")) and len(folders) == 3
    assert (len(found["runs"]), found["images_to_draw"]) == (5, 3)


@pytest.mark.parametrize(("name", "runs"), [("causalvlbench", 10), ("cf-world", 8)])
def test_the_shipped_studies_run_on_baselines(write, tmp_path, reported, name, runs):
    text = (SHIPPED / f"{name}.toml").read_text()
    text = text.replace("n = 1667", "n = 20").replace("n = 60", "n = 2")
    text = re.sub(r"(?m)^n = ", 'size = 64\nstyle = "flat"\nn = ', text)
    text = re.sub(r"(?m)^tasks = ", "limit = 1\ntasks = ", text)
    text = re.sub(r"(?m)^seeds = .*", 'data = "flow"', text)
    assert (dolab.study(write(text), tmp_path / "out")["complete"], len(reported)) == (True, runs)
