"""Running a suite: what the judge sees, failures, stages and resuming."""

import json
import shutil
import signal
import subprocess
import sys
import weakref
from collections import Counter

import jsonschema
import numpy as np
import pytest
from cf_helpers import (
    QUESTIONS,
    Metered,
    asked,
    by_level,
    by_shade,
    group,
    item,
    lines,
    reply,
    shade,
    shown,
    small_suite,
    values,
)
from mock_openai import MockOpenAI
from places import ROOT

import dolab
from dolab.evaluators.cf.run import CFRun

EXAMPLE = ROOT / "examples" / "own_generator.py"
EXPECTED = {"L1": 1, "L2": 0.5, "L3": 0.25, "PRR": 0.5, "RRR": 0.25 / 0.5**0.5}


@pytest.fixture
def suite(tmp_path):
    return small_suite(tmp_path)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


class Counted:
    """Wraps a generator or a judge. Its `version` makes a judge's replies go through the cache."""

    version = 1

    def __init__(self, function):
        self.function, self.calls = function, []

    def __call__(self, given):
        self.calls.append(given)
        return self.function(given)


def test_the_folder_alone_holds_the_run(cli, suite, out, tmp_path):
    run = dolab.run_suite(suite, by_level, by_shade, out=out)
    assert values(run.summary) == pytest.approx(EXPECTED)
    suite.unlink()
    moved = out.rename(tmp_path / "moved")
    outcome = cli("cf", "score", moved, "--json")
    assert outcome.code == 0
    assert json.loads(outcome.out) == json.loads((moved / "summary.json").read_text()) == run.summary
    image = CFRun(moved).groups["Optics/1"][1]
    assert (image.entry.prompt, image.score, image.verdicts[2].reason) == ("Optics 1 L2", 0.5, "Reason 3.")
    assert image.drawing.path == "images/physics/Optics/1_l2.png" and (moved / image.drawing.path).is_file()
    assert len(lines(moved / "records.jsonl")) == 27


def test_the_judge_sees_the_same_words_at_every_level_and_no_prompt(suite, out):
    judge = Counted(by_shade)
    dolab.run_suite(suite, by_level, judge, out=out)
    (text,) = {shown(messages)[0] for messages in judge.calls}
    assert len(judge.calls) == 9 and len(asked(text)) == 3 and "0.5: fair" in text
    assert not any(word in text.lower() for word in ("optics", "biology", "l1", "l2", "l3", "counterfactual"))


def test_an_unreadable_score_is_retried_then_fails_and_is_asked_again_next_time(cli, suite, out):
    spoilt, bad_replies = by_level("Biology 2 L3"), iter(["Nice!", reply([1, 7, 1]), reply([1, 1]), "Hm."])

    def stubborn(messages):
        return (np.array_equal(shown(messages)[1], spoilt) and next(bad_replies, "")) or by_shade(messages)

    judge = Counted(stubborn)
    summary = dolab.run_suite(suite, by_level, judge, out=out).summary
    assert len(judge.calls) == 8 + 3
    assert (summary["n"], summary["left_out"]["judge_failed"]) == (2, ["Biology/2"])
    assert values(summary) == pytest.approx(EXPECTED)
    assert [line["score"] for line in lines(out / "records.jsonl") if line["status"] != "ok"] == [None] * 3
    outcome = cli("cf", "score", out)
    assert outcome.code == 1 and "Biology/2" in outcome.err

    summary = dolab.run_suite(suite, by_level, judge, out=out).summary
    assert len(judge.calls) == 8 + 3 + 2
    assert (summary["n"], summary["complete"], len(lines(out / "records.jsonl"))) == (3, True, 27)


def test_a_judge_that_reasons_aloud_is_asked_for_its_scores_in_the_same_conversation(suite, out):
    aloud = "Question 1: at first sight a score of 1. But no: 0.\nQuestion 2: likewise."
    judge = Counted(lambda messages: by_shade(messages[:1]) if len(messages) > 1 else aloud)
    summary = dolab.run_suite(suite, by_level, judge, out=out).summary
    assert values(summary) == pytest.approx(EXPECTED) and summary["counts"]["restated"] == 27
    assert (len(judge.calls), judge.calls[-1][1]["content"][0]["text"]) == (18, aloud)


def test_a_cut_reply_is_never_read_and_a_higher_limit_pays_only_for_it(suite, out):
    hard = by_level("Biology 2 L3")

    def thinker(messages):
        limit = judge.requests[-1].decoding.max_tokens
        if limit == 500 and np.array_equal(shown(messages)[1], hard):
            return dolab.Reply(f"A draft: {reply([1, 1, 1])} But", "truncated")
        return by_shade(messages)

    judge = Metered(thinker)
    summary = dolab.run_suite(suite, by_level, judge, out=out, max_tokens=500, cache=False).summary
    assert (len(judge.requests), summary["n"], "Raise `max_tokens`" in summary["warnings"][0]) == (9, 2, True)
    # As a released run holds it.
    settings = json.loads((out / "run.json").read_text())
    (out / "run.json").write_text(json.dumps(settings | {"judge": settings["judge"] | {"max_tokens": 500}}))
    summary = dolab.run_suite(suite, by_level, judge, out=out, cache=False).summary
    assert (len(judge.requests), summary["n"], values(summary)) == (10, 3, pytest.approx(EXPECTED))


@pytest.mark.parametrize("form", ["{}", '{{"score": {}}}'])
def test_a_judge_that_gives_one_score_is_asked_each_question_alone(suite, out, form):
    by_question = {question.text: score for question, score in zip(QUESTIONS, (1, 0.5, 0.25), strict=True)}
    judge = Counted(lambda messages: form.format(by_question[asked(shown(messages)[0])[0]]))
    summary = dolab.run_suite(suite, by_level, judge, out=out).summary
    assert len(judge.calls) == 9 * (1 + 3)
    assert [line["score"] for line in lines(out / "records.jsonl")] == [1, 0.5, 0.25] * 9
    assert summary["ungated"]["L2"]["value"] == pytest.approx((3 + 7.5 + 2) / 26)


def test_a_judge_that_takes_a_schema_gets_one_that_fits_the_form_asked_for(suite, out):
    schemas = []
    dolab.run_suite(
        suite, by_level, lambda m, schema: schemas.append(schema) or by_shade(m), out=out, limit=1
    )
    fits = jsonschema.Draft202012Validator(schemas[0]).is_valid
    replies = ([1, 0.5, 0], [1, 0.5], [1, 5, 0])
    assert [fits(json.loads(reply(scores))) for scores in replies] == [True, False, False]


def test_a_judge_that_ranks_scores_by_expectation(suite, out):
    class Ranker:
        def __call__(self, messages):
            return by_shade(messages)

        def rank(self, messages, options):
            assert len(asked(shown(messages)[0])) == 1
            return np.log([{"0": 0.1, "0.5": 0.2, "1": 0.7}[option] for option in options]) - 900

    run = dolab.run_suite(suite, by_level, Ranker(), out=out)
    assert (values(run.summary)["L3"], run.settings["judge"]["scoring"]) == (pytest.approx(0.8), "likelihood")
    written = dolab.run_suite(suite, by_level, Ranker(), out=out.with_name("other"), scoring="generate")
    assert values(written.summary) == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    "fault", [lambda: 1 / 0, lambda: None, lambda: b"<html>", lambda: np.zeros((3, 8, 8))]
)
def test_a_generator_s_failure_is_no_zero_and_is_tried_again(suite, out, fault):
    generator = Counted(lambda prompt: fault() if prompt == "Biology 1 L2" else by_level(prompt))
    summary = dolab.run_suite(suite, generator, by_shade, out=out).summary
    assert (summary["complete"], summary["left_out"]["generator_failed"]) == (False, ["Biology/1"])
    assert values(summary) == pytest.approx(EXPECTED)
    generator.function = by_level
    assert dolab.run_suite(suite, generator, by_shade, out=out).summary["n"] == 3
    assert generator.calls[9:] == ["Biology 1 L2"]


def test_groups_that_cannot_be_judged_are_named_and_not_drawn(tmp_path, out):
    suite, generator = (
        small_suite(tmp_path, [group("A", 1, unasked=["L2"]), group("A", 2)]),
        Counted(by_level),
    )
    summary = dolab.run_suite(suite, generator, by_shade, out=out).summary
    assert (summary["n"], summary["complete"], summary["left_out"]["unjudgeable"]) == (1, True, ["A/1"])
    assert len(generator.calls) == 3 and "A/1" in summary["warnings"][0]


def test_seeds_are_hashed_recorded_and_independent_of_the_limit(suite, tmp_path):
    def seeds(name, **settings):
        given = []
        dolab.run_suite(
            suite, lambda _, seed: given.append(seed) or shade(1), out=tmp_path / name, **settings
        )
        assert [line["seed"] for line in lines(tmp_path / name / "images.jsonl")] == given
        return given

    first = seeds("a", samples=2)
    assert len({*first, *seeds("b", samples=2, seed=1)}) == 36
    assert seeds("c", limit=1) == first[:6:2]


def test_a_limit_spreads_over_the_disciplines_and_a_begun_run_keeps_its_groups(tmp_path, monkeypatch):
    suite = small_suite(tmp_path, [group(name, n) for name in "ABC" for n in range(3)])

    def groups(name, generator=by_level, judge=None, **settings):
        return list(dolab.run_suite(suite, generator, judge, out=tmp_path / name, **settings).groups)

    with monkeypatch.context() as patch:
        patch.setattr("dolab.evaluators.cf.sources.in_turns", list)  # as released runs were chosen
        first = groups("old", limit=4)
        groups("old copy", copied := f"folder:{tmp_path / 'old'}", limit=2)
    assert groups("new", limit=4) == ["A/0", "A/1", "B/0", "C/0"] != first
    assert groups("old", judge=by_shade, limit=4) == groups("copy", copied, by_shade) == first
    assert groups("old copy", copied, by_shade, limit=2) == first[:2]
    assert groups("part", copied, by_shade, limit=2) == ["A/0", "B/0"]


def test_black_images_are_flagged(suite, out):
    def filtered(prompt):
        return shade(1) * (prompt != "Optics 1 L2")

    summary = dolab.run_suite(suite, filtered, "baseline:always-yes", out=out).summary
    assert summary["flagged"]["black"] == ["physics/Optics/1_l2"] and "Black" in summary["warnings"][0]


def test_the_generator_is_freed_before_the_judge_loads(suite, out):
    loaded = weakref.WeakSet()

    class Generator:
        def __init__(self):
            loaded.add(self)
            self.cycle = self

        def __call__(self, prompt):
            return by_level(prompt)

    class Judge:
        def __init__(self):
            assert not loaded

        def __call__(self, messages):
            return by_shade(messages)

    assert dolab.run_suite(suite, Generator, Judge, out=out).summary["n"] == 3


def test_one_set_of_images_meets_two_judges(cli, suite, out, tmp_path):
    generate = ["cf", "run", suite, "--generator", f"python:{EXAMPLE}:Painter", "--size", 16, "--limit", 2]
    outcome = cli(*generate, "-o", out)
    assert outcome.code == 0 and "6 images" in outcome.out
    assert "not been judged" in cli("cf", "score", out).err
    drawn = {path: path.stat().st_mtime_ns for path in out.rglob("*.png")}
    first = json.loads(cli(*generate, "--judge", "baseline:always-yes", "-o", out, "--json").out)
    assert drawn == {path: path.stat().st_mtime_ns for path in out.rglob("*.png")}

    second = dolab.run_suite(suite, f"folder:{out}", "baseline:always-no", out=tmp_path / "second")
    assert (values(first)["L1"], values(second.summary)["L1"], second.summary["n"]) == (1, 0, 2)
    assert second.summary["generator"] == first["generator"]
    assert lines(second.folder / "images.jsonl") == lines(out / "images.jsonl")
    with pytest.raises(dolab.InputError, match="no higher `limit`"):
        dolab.run_suite(suite, f"folder:{out}", by_shade, out=tmp_path / "third", limit=3)


def test_a_failure_stays_a_failure_for_the_second_judge(suite, out, tmp_path):
    dolab.run_suite(suite, lambda prompt: None if prompt == "Biology 1 L2" else by_level(prompt), out=out)
    summary = dolab.run_suite(suite, f"folder:{out / 'images'}", by_shade, out=tmp_path / "second").summary
    assert (summary["left_out"]["generator_failed"], summary["flagged"]["missing"]) == (["Biology/1"], [])


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"samples": 2}, {"limit": 1}, {"judge": "baseline:random"}, {"generator": shade}]
)
def test_changed_settings_are_refused_and_nothing_is_lost(suite, out, change):
    settings = {"generator": by_level, "judge": by_shade, "out": out}
    dolab.run_suite(suite, **settings)
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    with pytest.raises(dolab.InputError, match=f"other settings: {next(iter(change))}"):
        dolab.run_suite(suite, **settings | change)
    assert before == {path: path.read_bytes() for path in out.rglob("*.*")}


def test_a_model_that_produced_nothing_can_be_replaced(suite, out):
    assert not dolab.run_suite(suite, lambda _: None, by_shade, out=out).summary["complete"]
    assert not dolab.run_suite(suite, by_level, lambda _: "No idea.", out=out, judge_name="old").summary[
        "complete"
    ]
    summary = dolab.run_suite(suite, by_level, by_shade, out=out).summary
    assert summary["n"] == 3 and "by_shade" in summary["judge"]


@pytest.mark.parametrize("broken", ["generator", "judge", "rewriter"])
def test_a_model_that_always_fails_is_stopped_early_and_can_be_replaced(tmp_path, out, broken):
    suite = small_suite(tmp_path, [group("A", n) for n in range(8)])
    models, failing = {"generator": by_level, "judge": by_shade}, Counted(lambda _: 1 / 0)
    with pytest.raises(dolab.CheckFailed, match=f"first 16 requests all failed.*ZeroDivision.*`{broken}`"):
        dolab.run_suite(suite, **models | {broken: failing}, out=out)
    assert len(failing.calls) == 16
    assert dolab.run_suite(suite, **models, out=out).summary["n"] == 8


def test_every_try_s_tokens_are_counted_once_and_cached_ones_apart(suite, out):
    replies = iter(["Nice!"])
    judge = Metered(lambda messages: next(replies, "") or by_shade(messages))
    first = dolab.run_suite(suite, by_level, judge, out=out, name="mine")
    assert (first.summary["usage"], first.summary["cost"]) == ({"input": 1000, "output": 100}, None)
    assert sum(line.get("usage", {"input": 0})["input"] for line in lines(out / "records.jsonl")) == 1000
    priced = dolab.run_suite(suite, by_level, judge, out=out, price=(2, 10)).summary
    assert (priced["cost"], priced["generator"]) == (pytest.approx(0.003), "mine")

    # The reply that could not be read is in the cache too, so one request is paid for again.
    again = dolab.run_suite(suite, by_level, judge, out=out.with_name("again")).summary
    assert (again["usage"]["input"], again["cached_usage"]["input"]) == (100, 900)
    assert sum(line.get("cached", 0) for line in lines(out.with_name("again") / "records.jsonl")) == 24


def test_a_budget_stops_the_run_and_a_higher_one_goes_on(suite, out):
    judge, rewriter, seen = Metered(by_shade), Metered(lambda messages: str(len(rewriter.requests))), []

    def spend(budget):
        settings = {"rewriter": rewriter, "price": (10_000, 0), "cache": False, "budget": budget}
        settings["progress"] = lambda done, total, status: seen.append(status)
        return dolab.run_suite(suite, by_level, judge, out=out, **settings)

    # A request costs 1.
    for budget, rewritten, drawn, judged in [(4, 4, 0, 0), (4, 4, 0, 0), (12, 9, 9, 3)]:
        with pytest.raises(dolab.CheckFailed, match=f"budget of {budget} is spent"):
            spend(budget)
        found = len(rewriter.requests), len(list(out.rglob("*.png"))), len(judge.requests)
        assert found == (rewritten, drawn, judged)
    assert (spend(18).summary["cost"], seen[-1]) == (18, "spent 18.0000 of 18")
    with pytest.raises(dolab.InputError, match="needs the price"):
        dolab.run_suite(suite, by_level, judge, out=out.with_name("unpriced"), budget=1)


def test_a_dry_run_counts_what_is_left_and_touches_nothing(cli, suite, out):
    helpers = ROOT / "tests" / "support" / "cf_helpers.py"
    command = ["cf", "run", suite, "--generator", f"python:{helpers}:by_level", "-o", out]

    def forecast():
        found = json.loads(cli(*command, *judging, "--dry-run", "--json").out)
        return found["images_to_draw"], found["uncached"], found["usage"]["input"]

    with MockOpenAI(lambda call: reply([1, 1, 1])) as server:
        judging = ["--judge", "openai:judge", "--base-url", server.url]
        images, requests, tokens = forecast()
        assert (images, requests, out.exists()) == (9, 9, False)
        assert cli(*command).code == 0
        images, requests, fewer = forecast()  # the images turn out to be small
        assert (images, requests, fewer < tokens, server.calls) == (0, 9, True, [])
        assert cli(*command, *judging).code == 0
        assert forecast() == (0, 0, 0)


def test_a_reply_that_is_not_valid_unicode_is_stored_and_read_back(suite, out):
    dolab.run_suite(suite, by_level, lambda messages: "\ud83d " + by_shade(messages), out=out, limit=1)
    assert CFRun(out).images[0].verdicts[0].reply.startswith("\ud83d")


def test_a_run_stops_when_its_server_names_another_judge(suite, out):
    judge = Metered(by_shade, "january")
    settings = {"out": out, "price": (10_000, 0), "cache": False}
    with pytest.raises(dolab.CheckFailed, match="budget"):
        dolab.run_suite(suite, by_level, judge, budget=2, **settings)
    judge.served_by = "june"
    with pytest.raises(dolab.CheckFailed, match="now names its model 'june'"):
        dolab.run_suite(suite, by_level, judge, **settings)
    assert CFRun(out).judge_identity["served_by"] == ["january"]


def test_a_command_that_asked_nothing_says_so(suite, out, caplog):
    caplog.set_level("INFO")
    for said in (False, True):
        dolab.run_suite(suite, by_level, by_shade, out=out)
        assert ("othing was asked" in caplog.text) == said


def test_verdicts_do_not_outlive_their_image(suite, out):
    generator = Counted(by_level)
    dolab.run_suite(suite, generator, by_shade, out=out, limit=1)
    shutil.rmtree(out / "images")
    generator.function = lambda _: shade(0.75)
    assert values(dolab.run_suite(suite, generator, by_shade, out=out, limit=1).summary)["L3"] == 0.75


def test_diagnostics_are_ungated_means_and_rewordings_meet_l2_under_the_same_gate(tmp_path, out):
    wanted = {
        "A 1 L1": 0,
        "A 1 L2": 1,
        "A 2 L2": 0.5,
        "denominalization 1 A": 0.75,
        "denominalization 2 A": 0.25,
    }
    wanted |= {"rule_decoupling 2 cf": 0, "rule_decoupling 3 cf": 0.25, "attribute_decoupling 2 unusual": 0.5}
    items = [item("denominalization", "A", n, f"A/{n}") for n in (1, 2)]
    items += [item("rule_decoupling", c, n, "rule") for n, c in enumerate(["original", "cf", "cf", "cf"], 1)]
    items += [item("attribute_decoupling", c, n, "pair") for n, c in enumerate(["factual", "unusual"], 1)]
    suite = small_suite(tmp_path, [group("A", 1), group("A", 2)], items)
    generator = Counted(lambda prompt: shade(wanted.get(prompt, 1)))
    plain = dolab.run_suite(suite, generator, by_shade, out=out).summary
    summary = dolab.run_suite(suite, generator, by_shade, out=out, diagnostics=True).summary
    assert (len(generator.calls), plain["diagnostics"], plain["metrics"]) == (14, {}, summary["metrics"])
    found = summary["diagnostics"]
    assert {c: mean["value"] for d in found.values() for c, mean in d["categories"].items()} == pytest.approx(
        {"A": 0.5, "original": 1, "cf": 1.25 / 3, "factual": 1, "unusual": 0.5}
    )
    comparison = found["denominalization"]["comparison"]
    assert [mean["value"] for mean in comparison["gated"].values()] == [0.25, 0.125, -0.125]
    assert [mean["value"] for mean in comparison["ungated"].values()] == [0.75, 0.5, -0.25]


KILLABLE = """
import os, signal, sys
from pathlib import Path
sys.path.append({tests!r})
import cf_helpers

def called(what):
    with (Path(__file__).parent / "calls").open("a+") as log:
        log.write(what + "\\n")
        log.seek(0)
        count = len(log.readlines())
    if count in (5, 15):
        os.kill(os.getpid(), signal.SIGKILL)

def draw(prompt):
    called("draw " + prompt)
    return cf_helpers.by_level(prompt)

def judge(messages):
    called("judge " + cf_helpers.shown(messages)[1][-1].tobytes().hex())
    return cf_helpers.by_shade(messages)
"""


def test_a_killed_run_repeats_only_what_was_in_flight(suite, out, tmp_path):
    code = tmp_path / "killable.py"
    code.write_text(KILLABLE.format(tests=str(ROOT / "tests" / "support")))
    command = [sys.executable, "-m", "dolab.cli", "cf", "run", suite, "--no-cache", "-o", out, "--json"]
    command += ["--generator", f"python:{code}:draw", "--judge", f"python:{code}:judge"]
    for journal in ("images.jsonl", "records.jsonl"):
        assert subprocess.run(command, capture_output=True, cwd=tmp_path).returncode == -signal.SIGKILL
        assert not dolab.score_suite(out)["complete"]
        with (out / journal).open("a") as torn:
            torn.write('{"name": "Biol')
    summary = json.loads(subprocess.run(command, capture_output=True, check=True, cwd=tmp_path).stdout)
    calls = (tmp_path / "calls").read_text().splitlines()
    assert Counter(calls) - Counter(set(calls)) == Counter([calls[4], calls[14]])
    assert (len(calls), summary["n"], values(summary)) == (20, 3, pytest.approx(EXPECTED))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--generator", "difusers:x"], "Did you mean 'diffusers'"),
        (["--generator", "baseline:prior"], "cf build simulated"),
        (["--judge", "baseline:oracle"], "cf build simulated"),
        (["--judge", "smolvlm"], "has no kind"),
        (["--limit", 0], "--limit"),
        (["--samples", 0], "--samples"),
        (["--samples", 10**9], "--samples should be less than or equal to 1000"),
        (["--size", "big"], "--size"),
        (["--size", 20000], "8192 x 8192"),
        (["--price", "3"], "--price must be two numbers"),
        (["--generator", "folder:.", "--rewriter", "hf:x"], "takes no --rewriter"),
        (["--steps", 4], "steps"),
        (["--generator-args", "[1]"], "JSON object"),
        (["--diagnostics"], "no diagnostics"),
    ],
)
def test_bad_input_is_refused_before_anything_is_drawn(cli, suite, out, flags, cause):
    generator = [] if "--generator" in flags else ["--generator", f"python:{EXAMPLE}:Painter"]
    outcome = cli("cf", "run", suite, *generator, *flags, "-o", out)
    assert outcome.code == 2 and cause in outcome.err
    assert not (out / "images").exists()


def test_released_runs_resume(tmp_path):
    released = ROOT / "tests" / "released"
    suite, stored = released / "suite-1-simulated.h5", CFRun(released / "cf-run-1")
    out = shutil.copytree(stored.folder, tmp_path / "run")
    next(out.rglob("0_l2.png")).unlink()
    resumed = dolab.run_suite(suite, "baseline:prior", "baseline:random", out=out)
    assert values(resumed.summary) == pytest.approx(
        values(json.loads((stored.folder / "summary.json").read_text()))
    )
    assert resumed.summary["suite"] == "simulated v1"
    with pytest.raises(dolab.InputError, match="other settings: judge"):
        dolab.run_suite(suite, "baseline:prior", "baseline:oracle", out=out)
    out = shutil.copytree(released / "cf-calibration-1", tmp_path / "calibration")
    before = CFRun(out).summary["metrics"]
    assert (
        dolab.calibrate_judge(suite, "baseline:random", out=out, near_misses=True).summary["metrics"]
        == before
    )


def test_a_newer_run_is_refused(suite, out):
    run = dolab.run_suite(suite, by_level, by_shade, out=out)
    (out / "run.json").write_text(json.dumps(run.settings | {"format_version": 2}))
    with pytest.raises(dolab.InputError, match="Upgrade dolab"):
        dolab.score_suite(out)
