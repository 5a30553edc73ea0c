import json
import re
import runpy
from collections import Counter

import pyarrow.parquet
import pytest
from places import ROOT

import dolab
from dolab.evaluators.backends.human.form import Form
from dolab.evaluators.backends.messages import Request
from dolab.scm import stream
from dolab.simulators.scenes import switches

BENCH = runpy.run_path(str(ROOT / "benchmarks" / "bench_ladder.py"))
RUNGS = BENCH["RUNGS"]
LAWN = """
import dolab as dl

class Lawn(dl.Scene):
    name = "lawn"
    camera = dl.Camera(centre=(0, 1), width=6)

    def model(self):
        def flag(name, **more):
            return dl.Variable(name, ["no", "yes"], kind="ordered", **more)

        return dl.SCM([
            flag("front", hidden=True),
            flag("alarm", mechanism=lambda front, noise: front or noise, noise=dl.Choice(4, 1)),
            flag("rain", mechanism=lambda front: front, target=False),
        ])

    def build(self, world):
        world.floor(-2, 2)

    def stage(self, world, state):
        for x, name in ((-1, "alarm"), (1, "rain")):
            world.mark(dl.lamp((x, 0, 1), 0.5, "gold", on=bool(state[name])))

    def words(self):
        laws = "It rains on half of all days. The alarm rings then, and on a fifth of the others."
        return dl.Words("Two lamps.", {"alarm": "the left lamp", "rain": "the right lamp"}, laws=laws)
"""


@pytest.fixture(scope="module")
def boards(tmp_path_factory):
    return dolab.generate("switches", 50, size=0, out=tmp_path_factory.mktemp("ladder") / "switches.h5")


def ask(pairs, model, folder, **options):
    run = dolab.evaluate(pairs, model, folder, **{"tasks": "ladder", "state": "text"} | options)
    (result,) = run.summary["results"]
    return run, result, [result["metrics"][rung]["value"] for rung in RUNGS]


def test_a_solver_with_only_the_prompt_is_right_on_every_rung(boards, tmp_path):
    run, result, scores = ask(boards, BENCH["solver"], tmp_path)
    assert (scores, result["n"], result.get("note")) == ([1, 1, 1], 30, None)
    assert all(record["parsed"] == record["answer"] for record in run.records())


@pytest.mark.parametrize("rung", ["seeing", "doing"])
def test_a_baseline_of_one_rung_is_named_for_its_confusion(rung, boards, tmp_path, cli):
    _, result, scores = ask(boards, f"baseline:{rung}", tmp_path / "run", limit=5)
    assert scores == [each == rung for each in RUNGS]
    assert result["confusion"]["names"] == list(RUNGS)
    assert result["confusion"]["counts"] == [[5 * (each == rung) for each in RUNGS]] * 3
    said = f"imagining as if it were {rung} in 100% of rows"
    assert said in " ".join(cli("score", tmp_path / "run").out.split())


def test_each_rung_has_five_truths_equally_often_and_boards_have_them(boards):
    for split in ("support", "query"):
        first = [pair.ladder.truths.values() for pair in boards if pair.split == split][:10]
        for truths in zip(*first, strict=True):
            assert list(Counter(truths).values()) == [2] * 5
    for steps in (3, 12):
        scene = dolab.load_scene("switches", {"steps": steps})
        found = [scene.draw_accepted(stream(index))[0].ladder.truths.values() for index in range(4)]
        assert {tuple(8 * truth for truth in truths) for truths in found} <= set(switches.TRUTHS)


def test_a_picture_does_not_show_the_switches():
    scene = dolab.load_scene("switches")
    seen = scene.draw_row(stream(0)).before
    state, flipped = seen.state, {name: 1 - seen.state.noise[name] for name in switches.SWITCHES[-2:]}
    other = dolab.State(state.values | flipped, state.noise | flipped, (), state.edges, state.layout)
    assert (scene.observe(other).shapes == seen.shapes).all()
    assert scene.describe(other) == scene.describe(state)


QUARTER = ["0.25", ".25", "25%", "25 %", "25 percent", "1/4", "1 in 4", "¼", "**0.25**.", "about 0.25"]
QUARTER += [r"\boxed{\frac{1}{4}}", r"Answer: $25\%$", "Answer: 1/4 = 0.25", "Answer: 1/4 (25%)"]
QUARTER += ['{"answer": 0.25}', '{"answer": "25%"}', "It is 1/2 at first, then half.\n\nThe answer is 2/8."]
UNREAD = ["25", "Answer: 25", '{"answer": 25}', '{"answer": true}', "-0.25", "5/4", "0/0", "125%", "0,25"]
UNREAD += ["0.25 or 0.75", "0.2-0.3", "1/4 = 0.75", "1:3", "0.25 0.25", "1/2 of 1/2", "nan", "1/2 (1/4)", ""]
UNREAD += ["Answer: 1/2³", "0.5²", "0.12½"]


@pytest.mark.parametrize(
    ("reply", "read"),
    [*((x, 0.25) for x in QUARTER), *((x, None) for x in UNREAD), ("0", 0), ("1", 1), ("1%", 0.01)],
)
def test_reading_a_probability(reply, read):
    assert dolab.Probability().read(reply, {}, None) == read


def test_five_points_off_is_right_and_more_is_wrong():
    scores = [dolab.Probability().scores(given, 0.75)["accuracy"] for given in (0.7, 0.8, 0.699, 0.801, None)]
    assert scores == [1, 1, 0, 0, 0]


def test_a_bare_percentage_gets_a_second_turn(boards, tmp_path):
    def model(messages):
        truth = BENCH["solve"](messages[0]["content"][0]["text"])
        return f"{100 * float(truth)}{'%' if len(messages) > 1 else ''}"

    run, _, scores = ask(boards, model, tmp_path, limit=2)
    assert scores == [1, 1, 1]
    assert all(record.get("restated", False) == (record["answer"] > 0) for record in run.records())


def test_structured_replies_and_a_persons_form(boards, tmp_path):
    run, _, scores = ask(boards, "baseline:oracle", tmp_path, limit=2, scoring="structured")
    assert scores == [1, 1, 1]
    assert all(json.loads(record["reply"]) == {"answer": record["answer"]} for record in run.records())
    form = Form(Request((), schema=dolab.Probability().form_schema()))
    assert form.reply({"answer-0": ["0.25"]}).text == '{"answer": 0.25}'
    with pytest.raises(ValueError, match="does not fit"):
        form.reply({"answer-0": ["25"]})


def test_no_constant_earns_more_than_chance_on_any_rung(boards, tmp_path):
    folder = dolab.export(boards, format="questions", out=tmp_path / "q", tasks="ladder", state="text")
    rows = pyarrow.parquet.read_table(folder / "questions.parquet").to_pylist()
    assert all(dolab.reward(row["answer"], row) > 0 for row in rows)
    for rung in range(3):
        own = rows[rung::3]
        best = max(sum(dolab.reward(f"{k}/16", row) for row in own) for k in range(17))
        assert 0 < best <= 0.1 * len(own) + 1e-9


def test_a_horizon_asks_the_top_rung(tmp_path):
    run = dolab.horizon("switches", BENCH["solver"], tmp_path, questions=6, state="text")
    assert [(record["question"], record["scores"]) for record in run.records()] == 6 * [
        (["imagining"], {"accuracy": 1})
    ]


def test_a_users_scene_gives_its_own_ladders(tmp_path):
    (scene := tmp_path / "lawn.py").write_text(LAWN)
    pairs = dolab.generate(scene, 20, size=64, style="flat", out=tmp_path / "lawn.h5")
    with pytest.raises(dolab.InputError, match="give its path as `scene`"):
        ask(pairs, "baseline:oracle", tmp_path / "none")
    run, result, scores = ask(pairs, "baseline:seeing", tmp_path / "run", scene=scene, state="image")
    assert scores == [1, 0, 0] and "by_target" not in result
    # Rain is on 0.5 of days, and the alarm on 0.6. A false alarm has no ladder: two rungs give 0.
    states = {pair.index: tuple(pair.before.labels.values())[1:] for pair in pairs if pair.split == "query"}
    rain = {("no", "no"): (5 / 6, 0.5, 0), ("yes", "yes"): (0, 0.5, 1)}
    asked = {index for index, state in states.items() if state in rain}
    assert {record["index"] for record in run.records()} == asked
    assert f"no question about {12 - len(asked)} of 12 rows" in result["note"]
    for record in run.records():
        truth = rain[states[record["index"]]][RUNGS.index(*record["question"])]
        asks_dry = re.search(r"be no( there)?\?", record["prompt"])
        assert record["answer"] == pytest.approx(1 - truth if asks_dry else truth)
    dolab.export(pairs, format="questions", out=tmp_path / "q", tasks="ladder", scene=scene)
    scene.write_text(LAWN.replace("Choice(4, 1)", "Choice(1, 4)"))
    with pytest.raises(dolab.InputError, match="has changed since"):
        ask(pairs.path, "baseline:oracle", tmp_path / "changed", scene=scene)


def test_a_scene_with_continuous_variables_is_refused(tmp_path):
    with pytest.raises(dolab.InputError, match="ordered or categorical"):
        ask(ROOT / "tests" / "released" / "pairs-1-pendulum-1.h5", "baseline:oracle", tmp_path)
