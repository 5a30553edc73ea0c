"""Each check is tried on a scene that is broken in just that way."""

import itertools
import json
import math
import os
import random
from contextlib import ExitStack, nullcontext
from dataclasses import replace

import pytest
from authored import PUSH, REACH, SCALE, Bars, Twins, scaffold

import dolab as dl
from dolab.core.pool import Pool
from dolab.evaluators.checks import repeats
from dolab.simulators.loading import BUILT_IN
from dolab.simulators.scenes.rewired import Rewired


def changed(changes, **members):
    return type("Changed", (Bars,), {"changes": lambda self: changes, **members})


def troubled_checks(scene):
    """Two bars that mirror each other can always be guessed blind, which has tests of its own."""
    return {
        check.name: check
        for check in dl.check_scene(scene).checks
        if check.findings and check.name != "blind"
    }


def only(scene, name, status="failed"):
    """The first finding of the one check that does not pass."""
    troubled = troubled_checks(scene)
    assert {key: check.status for key, check in troubled.items()} == {name: status}, troubled
    assert all(finding.problem and finding.remedy for finding in troubled[name].findings)
    return troubled[name].findings[0]


@pytest.fixture(scope="module")
def other_process():
    """Stands for `Pool`, so that the checks of several scenes share one start of a worker."""
    with ExitStack() as stack:
        pools = []

        def shared(*arguments):
            pools[:] = pools or [stack.enter_context(Pool(*arguments))]
            return nullcontext(pools[0])

        yield shared


@pytest.mark.parametrize("scene", BUILT_IN)
def test_sound_scenes_pass_every_check(scene, other_process, monkeypatch):
    monkeypatch.setattr(repeats, "Pool", other_process)
    report = dl.check_scene(scene)
    assert [check for check in report.checks if check.status != "passed"] == []


def test_a_mechanism_with_its_own_chance():
    found = only(
        changed({REACH: {"mechanism": lambda push: 8 - push + random.random() / 100}}), "determinism"
    )
    assert found.variable == REACH and PUSH in found.sample and "noise" in found.remedy


def test_a_picture_with_its_own_chance():
    def heights(self, state):
        return [state[PUSH] + random.random() / 100, state[REACH]]

    assert "draws differs" in only(changed({}, heights=heights), "determinism").problem


def test_a_value_that_depends_on_the_process(tmp_path):
    file = scaffold(tmp_path, ("return launch_speed *", 'return hash("a") % 9973 / 1e9 + launch_speed *'))
    found = only(file, "determinism")
    assert found.variable == "landing place" and "hash" in found.remedy


def test_a_file_that_runs_only_in_this_process(tmp_path):
    file = scaffold(
        tmp_path,
        ("import dolab as dl", f"import os\nimport dolab as dl\nassert os.getpid() == {os.getpid()}"),
    )
    assert "does not run in a new process" in only(file, "determinism").problem


def test_a_measurement_that_depends_on_the_state_before():
    def measure(self, state):
        last, self.last = getattr(self, "last", 0), state[PUSH]
        return {REACH: 8 - state[PUSH] + last / 1000}

    found = only(changed({}, measure=measure), "order")
    assert found.variable == REACH and found.sample


def test_a_mechanism_that_counts_its_calls():
    class Counting(Bars):
        def changes(self):
            calls = itertools.count()
            return {REACH: {"mechanism": lambda push: 8 - push + next(calls) / 1e9}}

    assert only(Counting, "order").variable == REACH


def test_a_label_that_the_mechanism_never_gives():
    wider = {"labels": ["short", "long", "huge"], "range": (0, 9.5), "boundaries": [4, 8.2], "target": False}
    found = only(changed({REACH: wider}), "labels")
    assert found.variable == REACH and "'huge'" in found.problem and found.sample[REACH] > 7.9


def test_a_label_that_the_scene_never_admits():
    three = {"labels": ["weak", "fair", "strong"], "boundaries": [3, 6]}
    found = only(changed({PUSH: three}, admits=lambda self, values: values[PUSH] < 6), "labels")
    assert found.variable == PUSH and "'strong'" in found.problem and "admits" in found.problem


def test_a_value_without_a_label():
    report = dl.check_scene(changed({REACH: {"mechanism": lambda push: 8 - push if push > 1 else math.nan}}))
    (check,) = [check for check in report.checks if check.status == "failed"]
    assert (check.name, check.findings[0].variable) == ("labels", REACH)
    assert json.loads(json.dumps(report.to_json(), allow_nan=False))["ok"] is False


def test_an_edge_without_an_effect():
    class Idle(Bars):
        def variables(self):
            return [*super().variables(), dl.Variable("decoy", ["low", "high"], **SCALE)]

        def changes(self):
            return {REACH: {"mechanism": lambda push, decoy: 8 - push}}

    found = only(Idle, "edges")
    assert found.variable == REACH and "'decoy'" in found.problem and found.sample


def test_a_simulator_that_disagrees():
    found = only(changed({}, measure=lambda self, state: {REACH: 8.3 - state[PUSH]}), "agreement")
    assert found.variable == REACH and f"{8.3 - found.sample[PUSH]:.4g}" in found.problem


def test_an_effect_that_is_never_measured():
    assert only(changed({}, measure=lambda self, state: None), "agreement", "warning").variable == REACH


def test_a_bar_that_leaves_the_frame():
    found = only(changed({}, heights=lambda self, state: [state[PUSH], 1.5 * state[REACH]]), "frame")
    assert found.variable == REACH and "camera" in found.remedy
    shown = found.sample | found.intervention
    assert max(shown[REACH], 8 - shown[PUSH]) > 7


def test_scenery_that_leaves_the_frame():
    assert "`build`" in only(changed({}, build=lambda self, w: w.floor(-9, 9)), "frame", "warning").problem


def test_an_effect_that_is_not_drawn_as_set():
    found = only(changed({}, heights=lambda self, state: [state[PUSH], 8 - state[PUSH]]), "visibility")
    assert found.variable == REACH and REACH in found.intervention and "state.forced" in found.remedy


def test_a_cause_that_shows_only_through_its_effect():
    assert only(changed({}, heights=lambda self, state: [4, state[REACH]]), "visibility").variable == PUSH


def test_a_change_too_small_to_see():
    found = only(changed({}, heights=lambda self, state: [state[PUSH] / 200, state[REACH]]), "visibility")
    assert found.variable == PUSH and "96 px" in found.problem


def test_a_target_that_cannot_be_moved():
    found = only(changed({PUSH: {"min_change": 9}}), "pairs")
    assert found.variable == PUSH and "min_change" in found.remedy


@pytest.mark.parametrize(
    "changes", [{REACH: {"labels": ["long", "Long"]}}, {"words": {"aliases": {REACH: ["push"]}}}]
)
def test_words_that_the_parser_confuses(changes):
    assert only(changed(changes), "parsing").variable in (REACH, PUSH)


@pytest.mark.parametrize(
    ("words", "variable", "status"),
    [
        ({"variables": {PUSH: "the left bar"}}, REACH, "failed"),
        ({"setting": " "}, None, "failed"),
        ({"phrases": {REACH: {"lung": "it is long"}}}, None, "failed"),
        ({"laws": ""}, None, "warning"),
    ],
)
def test_incomplete_words(words, variable, status):
    assert only(changed({"words": words}), "words", status).variable == variable


def test_a_law_that_changes_no_label():
    law = dl.Law("nudge", "Bars grow a hair.", {REACH: lambda push: 8.01 - push})
    found = only(changed({}, laws=lambda self: [law]), "laws")
    assert found.variable == REACH and "'nudge'" in found.problem


class Confounded(Bars):
    """The hidden wind moves both bars. The push reveals it, unless the push has noise of its own."""

    blur = 0

    def variables(self):
        def push(wind, noise):
            return wind + self.blur * noise

        return [
            dl.Variable("wind", ["calm", "gale"], hidden=True, **SCALE),
            dl.Variable(PUSH, ["weak", "strong"], mechanism=push, noise=dl.Uniform(-1, 1), **SCALE),
            dl.Variable(REACH, ["short", "long"], mechanism=self.reach, **SCALE),
        ]

    def reach(self, push, wind):
        return (push + wind) / 2

    def measure(self, state):
        return {name: state[name] for name in (PUSH, REACH)}


class Unrevealed(Confounded):
    """The wind counts only under a strong push, and nothing shows it under a weak one."""

    blur = 4

    def variables(self):
        wind, push, reach = super().variables()
        return [wind, replace(push, mechanism=lambda wind, noise: 3 + wind / 4 + 3 * noise), reach]

    def reach(self, push, wind):
        return wind if push > 4 else 1


def test_a_confounder_that_the_picture_reveals_is_no_trouble():
    assert not troubled_checks(Confounded)


def test_a_confounder_that_leaves_two_answers():
    found = only(Unrevealed, "answers")
    assert found.variable == "wind" and found.sample[PUSH] < 4 < found.intervention[PUSH]
    assert repr(REACH) in found.problem


def test_a_hidden_variable_that_is_drawn_leaves_one_answer():
    class Drawn(Unrevealed):
        def heights(self, state):
            return [state[PUSH], state[REACH], state["wind"]]

    assert not troubled_checks(Drawn)


class Capped(Bars):
    """The reach follows the push up to a cap, which nothing shows while the push is below it."""

    def changes(self):
        return {REACH: {"mechanism": lambda push, noise: min(push, noise), "noise": dl.Uniform(1, 7)}}

    def measure(self, state):
        return {REACH: min(state[PUSH], state.noise[REACH])}


def test_noise_that_the_picture_does_not_show_leaves_two_answers():
    found = only(Capped, "answers")
    assert found.variable == REACH and "noise" in found.problem
    assert "'short'" in found.problem and "'long'" in found.problem
    assert found.sample[REACH] == pytest.approx(found.sample[PUSH], abs=0.1)
    assert found.sample[PUSH] < 4 < found.intervention[PUSH]


def test_noise_that_is_drawn_leaves_one_answer():
    class Drawn(Capped):
        def heights(self, state):
            return [state[PUSH], state[REACH], state.noise[REACH]]

    assert not troubled_checks(Drawn)


def test_a_scene_that_asks_no_counterfactual_may_leave_it_open():
    assert dl.check_scene(type("Open", (Capped,), {"tasks": ("target",)})).ok


def blind_check(scene):
    report = dl.check_scene(scene)
    (check,) = [check for check in report.checks if check.name == "blind"]
    assert report.ok == (check.status != "failed")
    return check


def test_a_counterfactual_that_needs_no_picture_fails_with_the_reason():
    (found,) = blind_check(Twins).findings
    assert found.severity == "failure" and "100%" in found.problem and found.intervention
    assert "must change the label" in found.problem and "which it does not cause" in found.problem


def test_a_third_label_mends_it():
    three = {"labels": ["low", "middling", "high"], "boundaries": [2.7, 5.3]}
    mended = type("Mended", (Twins,), {"changes": lambda self: {PUSH: three, REACH: three}})
    assert blind_check(mended).status == "passed"


def test_an_independent_variable_does_not_hide_a_label_that_is_given_away():
    class Padded(Twins):
        def variables(self):
            return [*super().variables(), dl.Variable("decoy", ["low", "high"], target=False, **SCALE)]

    check = blind_check(Padded)
    assert check.status == "warning" and {found.variable for found in check.findings} == {PUSH, REACH}


@pytest.mark.parametrize("words", [{"setting": "Bars in the Wind."}, {"laws": "Winds lift both bars."}])
def test_words_that_name_a_hidden_variable(words):
    scene = type("Telling", (Confounded,), {"changes": lambda self: {"words": words}})
    assert only(scene, "hidden").variable == "wind"
    with pytest.raises(dl.InputError, match="hidden variable 'wind' is named"):
        dl.load_scene(scene)


def test_a_visible_name_may_contain_a_hidden_one():
    class Sock(Confounded):
        def variables(self):
            return [*super().variables(), dl.Variable("wind sock", ["limp", "full"], **SCALE)]

        def changes(self):
            return {"words": {"setting": "A wind sock by a window."}}

    assert "wind sock" in dl.load_scene(Sock).scm.names


def test_evidence_that_does_not_settle_the_graph():
    class Unlit(Rewired):
        def evidence_noise(self, model, name):
            return dict.fromkeys(model.names, 0.0)

    assert only(Unlit, "evidence").variable.endswith("lamp")


def test_the_command_shows_variable_sample_and_remedy(cli, tmp_path):
    file = scaffold(
        tmp_path, ("return {LANDING: measured}", "print('debug'); return {LANDING: measured + 1}")
    )
    text = cli("check-scene", file, "--set", "max_height=6")
    assert text.code == 1 and "FAILED   agreement" in text.out and "toss fails" in text.out
    assert "    landing place: The model gives" in text.out
    assert "      sample: post height = " in text.out and "      change: " in text.out
    report = json.loads(cli("check-scene", file, "--json").out)
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    assert (report["ok"], statuses["agreement"], statuses["pairs"]) == (False, "failed", "skipped")
    refused = cli("check-scene", file, "--set", "max_height=60")
    assert refused.code == 2 and "from 6 up to 8" in refused.err


def test_a_quick_check_stages_fewer_states_says_what_it_skips_and_still_finds_a_fault(cli, tmp_path):
    staged = []
    counted = changed({}, measure=lambda self, state: staged.append(state) or Bars.measure(self, state))
    report = dl.check_scene(counted, quick=True)
    assert report.ok and [c.name for c in report.checks if c.status != "passed"] == [
        "answers",
        "blind",
        "laws",
    ]
    quick = len(staged)
    dl.check_scene(counted)
    assert len(staged) - quick > 4 * quick
    file = scaffold(tmp_path, ("return {LANDING: measured}", "return {LANDING: measured + 1}"))
    text = cli("check-scene", file, "--quick")
    assert text.code == 1 and "FAILED   agreement" in text.out
