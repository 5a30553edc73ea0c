"""A solver that is never wrong is above the scale, unless a limit stops it, which the result then says."""

import json
import re
import runpy
import zlib

import pytest
import relay
from cachetools import cached
from mock_openai import DIALECTS, MockOpenAI, acting_as, rambling
from places import ROOT

import dolab
from dolab.datasets.generation.rows import RowMaker
from dolab.evaluators.backends.messages import Reply

SOLVERS = {
    name: runpy.run_path(str(ROOT / "benchmarks" / "steps" / f"{name}.py")) for name in ("mirrors", "gates")
}
SHORT_SCENE = """
import dolab
from dolab.simulators.scenes.{name} import {title}

class Short({title}):
    class Parameters({title}.Parameters):
        steps: int = dolab.parameter(2, "steps", 1, 4)
"""
THOUGHT = 3200  # tokens a step, so that the longest chain takes more than any server's default limit
LETTER_STYLES = (
    "exit gate: {0}",
    "It passed gate {1} before, so exit gate: {1} is the drawn outcome.\nNow it goes up.\nAnswer: {0}",
    "The beam misses {1} and goes on.\n\n\\boxed{{{0}}}",
    "Was it {1}? No. **Final answer:** {0}",
    "Not {1}, I think: following it through, I end up at {0}, though it is close.",
)


def steps_of(prompt):
    if "ringed mirror" not in prompt:
        return len(SOLVERS["gates"]["from_text"](prompt).columns) - 1
    board = SOLVERS["mirrors"]["from_text"](prompt).turned()
    mirrors = [place for place, _ in board.beam(board.laser) if board.signs[place] in "/\\"]
    return len(mirrors) - mirrors.index(board.ring)


def solve(texts, schema=None, thought=THOUGHT):
    """A long thought, and the right answer after working in one of several styles."""
    prompt, style = texts[0], zlib.crc32(texts[0].encode())
    labels = SOLVERS["mirrors" if "ringed mirror" in prompt else "gates"]["solve"](prompt)
    answer = dict(zip(prompt.rpartition("its label: ")[2].rstrip(".\n").split(", "), labels, strict=True))
    lines = "\n".join(f"{name}: {label}" for name, label in answer.items())
    if schema or len(texts) > 1:
        return "", json.dumps(answer) if schema else lines
    if len(labels) == 1:
        reply = LETTER_STYLES[style % len(LETTER_STYLES)].format(labels[0], "BC"[labels[0] == "B"])
    else:
        drawn = re.findall(r"lamp \d+ = .*", prompt)
        working = [f"{name} = NOT(lamp 1): {label}" for name, label in answer.items()]
        reply = "\n".join([[*drawn, *working, "", lines], working, [*drawn, "So:", lines]][style % 3])
    return rambling(thought * steps_of(prompt)), reply


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    files = [tmp_path_factory.mktemp("scenes") / f"short_{name}.py" for name in SOLVERS]
    for name, file in zip(SOLVERS, files, strict=True):
        file.write_text(SHORT_SCENE.format(name=name, title=name.title()))
    return files


@pytest.fixture(scope="module", autouse=True)
def rows_made_once():
    """Every server is asked about the same rows."""
    once = cached({}, key=lambda maker, wanted: (maker.config.code, str(maker.config.row_settings), *wanted))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RowMaker, "block", once(RowMaker.block))
        yield


def command(scenes, mock, out, questions=16):
    model = ["--model", "openai:mock", "--base-url", mock.url]
    return ["horizon", *scenes, *model, "--state", "text", "--questions", questions, "-o", out]


def assert_faultless(summary):
    for horizon in summary["horizons"]:
        assert (horizon["bound"], horizon["ci"], horizon["limited"]) == ("above", [4, None], {})
        assert sum(point["right"] for point in horizon["points"]) == 16


@pytest.mark.parametrize("dialect", DIALECTS)
def test_it_is_above_the_scale_on_every_server(dialect, scenes, tmp_path, cli):
    pause = 0.02 * (dialect in ("openai", "vllm"))
    with MockOpenAI(
        acting_as(dialect, lambda call: solve(call.texts, call.schema), chunk=2000, pause=pause)
    ) as mock:
        done = cli(*command(scenes, mock, tmp_path / "run"), "--json")
    assert done.code == 0, done.err
    assert_faultless(summary := json.loads(done.out))
    assert [each["tokens_per_step"] for each in summary["horizons"]] == pytest.approx([THOUGHT] * 2, rel=0.02)
    assert not any("temperature" in call.body for call in mock.calls)


def model(messages):
    thought, reply = solve(["".join(part["text"] for part in each["content"]) for each in messages])
    return f"<think>{thought}</think>{reply}"


def test_it_is_above_the_scale_as_a_python_function(scenes, tmp_path):
    run = dolab.horizon(scenes, f"python:{__file__}:model", tmp_path / "run", state="text", questions=16)
    assert_faultless(run.summary)


def test_a_token_limit_gives_a_bound_everywhere_and_raising_it_asks_only_what_was_cut(tmp_path, cli):
    def prompts(records):
        return sorted(record["prompt"] for record in records)

    with MockOpenAI(acting_as("vllm", lambda call: solve(call.texts, call.schema, 100), chunk=2000)) as mock:
        run = tmp_path / "run"
        cut = cli(*command(["mirrors"], mock, run, 200), "--max-tokens", 1400)
        (horizon,) = dolab.Run(run).summary["horizons"]
        assert (cut.code, horizon["value"], horizon["limited_by"]) == (0, None, "tokens")
        assert 8 <= horizon["at_least"] <= 11 and horizon["n"] < 80 and horizon["limited"]["tokens"] <= 30
        assert horizon["tokens_per_step"] == pytest.approx(100, rel=0.05)

        other = dolab.horizon("mirrors", "baseline:random", tmp_path / "other", state="text", questions=32)
        (compared,) = dolab.compare(other, run)["horizons"]
        assert compared["ratio"]["value"] is None and compared["ratio"]["p"] < 0.05
        assert dolab.compare(run, run)["horizons"][0]["ratio"]["p"] is None
        page = dolab.report([run, other], tmp_path / "report.html", figures=tmp_path).read_text()
        plot = (tmp_path / "horizon-mirrors-1.svg").read_text()
        for text in (cut.out, cli("compare", other.folder, run).out, page, plot):
            assert "(limited by tokens)" in text
        assert "tokens a step" in (tmp_path / "horizon-tokens-mirrors-1.svg").read_text()

        lost, sent = (
            prompts(x for x in dolab.Run(run).records() if x["status"] == "truncated"),
            len(mock.calls),
        )
        raised = cli(*command(["mirrors"], mock, run, horizon["n"]), "--max-tokens", 100_000, "--json")
        assert sorted(call.text for call in mock.calls[sent:] if len(call.texts) == 1) == lost
        assert json.loads(raised.out)["horizons"][0]["bound"] == "above"


def test_a_time_out_gives_a_bound_is_sent_once_and_can_be_raised(scenes, tmp_path, cli):
    def slow_on_long_chains(call):
        slow = steps_of(call.texts[0]) == 4 and stalling
        return acting_as("vllm", lambda call: solve(call.texts[:1] * 2), pause=3 * slow)(call)

    with MockOpenAI(slow_on_long_chains) as mock:
        stalling, arguments = True, [*command(scenes[:1], mock, tmp_path / "run"), "--json", "--timeout"]
        stopped = cli(*arguments, 2)
        (horizon,) = json.loads(stopped.out)["horizons"]
        assert (stopped.code, horizon["limited_by"], len(mock.calls)) == (1, "time", 16)
        assert horizon["at_least"] <= 2 and horizon["limited"] == {"time": 8}
        stalling = False
        assert_faultless(json.loads(cli(*arguments, 60).out))
        assert len(mock.calls) == 24


def test_a_wrong_answer_to_a_shrunken_picture_is_not_the_models(tmp_path):
    class Squinting:
        ranks_options = False
        identity, notes, close = (lambda self: {"model": "squinting"}), dict, (lambda self: None)

        def answer(self, requests):
            return ((tag, Reply("last holder: one", shrunk=True)) for tag, _ in requests)

    run = dolab.horizon(relay.Relay, Squinting(), tmp_path / "run", style="flat", cache=False)
    (horizon,) = run.summary["horizons"]
    assert (horizon["limited_by"], horizon["at_least"]) == ("resolution", 0) and horizon["n"] < 50
