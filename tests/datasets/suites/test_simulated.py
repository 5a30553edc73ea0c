"""Simulated suites: the built-in scenes' laws, and a user's scene that is broken in one way at a time."""

import weakref

import numpy as np
import pytest

import dolab
from dolab import CheckFailed, InputError
from dolab.datasets.suites.describe import suite_info
from dolab.datasets.suites.options import SuiteOptions
from dolab.datasets.suites.sheet import suite_sheet
from dolab.datasets.suites.simulated.build import DEFAULT_SCENES, simulate_suite
from dolab.datasets.suites.simulated.wording import estimate_tokens
from dolab.datasets.suites.suite import write_suite
from dolab.simulators.law_scenes import built_in_laws

SMALL = {"size": 96, "style": "flat"}
BALLOON = """
from dolab.simulators.kit import SCM, Camera, Law, Scene, Variable, Words, box, sphere

class Balloon(Scene):
    name = "balloon"
    camera = Camera(centre=(0, 5), width=14)

    def model(self):
        scale = {"range": (1, 9), "boundaries": (5,)}
        return SCM([
            Variable("heat", ("weak", "strong"), **scale),
            Variable("height", ("low", "high"), mechanism=lambda heat: heat, **scale),
        ])

    def words(self):
        return Words("A balloon over a burner.", {"heat": "the flame's width", "height": "how high it is"})

    def build(self, world):
        world.mark(box((0, 0, -0.2), (10, 2, 0.2), "grey"))

    def stage(self, world, state):
        world.mark(box((0, 0, 0.1), (state["heat"], 1, 0.2), "orange"))
        world.mark(sphere((0, 0, state["height"]), 0.8, "red"))

    def laws(self):
        return [Law("hot air sinks", "hot air sinks", {"height": lambda heat: 10 - heat})]
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return dolab.build_suite("simulated", n=100, out=tmp_path_factory.mktemp("suite") / "suite.h5", **SMALL)


@pytest.fixture(scope="module")
def scenes():
    return {name: {law.name: law for law in built_in_laws(name)} for name in DEFAULT_SCENES}


@pytest.fixture
def balloon(tmp_path):
    def build(old="", new="", n=6, name="suite.h5", **options):
        assert old in BALLOON
        (tmp_path / "balloon.py").write_text(BALLOON.replace(old, new))
        options = SMALL | {"scenes": [tmp_path / "balloon.py"], "out": tmp_path / name} | options
        return dolab.build_suite("simulated", n=n, **options)

    return build


def law_of(group, scenes):
    return scenes[group.discipline][group.simulation.law]


def test_groups_spread_evenly_over_scenes_and_laws(suite, scenes):
    info = suite_info(suite)
    assert info["disciplines"] == dict(zip(DEFAULT_SCENES, (17, 17, 17, 17, 16, 16), strict=True))
    for name, counts in info["laws"].items():
        assert len(counts) == len(scenes[name]) >= 5
        assert max(counts.values()) - min(counts.values()) <= 1
    assert (suite.version, len({group.law for group in suite})) == (2, 31)


def test_no_prompt_repeats_and_none_is_unfair(suite):
    texts = [prompt.text for group in suite for prompt in group.prompts.values()]
    assert len(set(texts)) == 300
    assert max(map(estimate_tokens, texts)) <= 77
    assert not suite.irregularities


def test_a_shadow_that_falls_toward_the_light_is_the_mirror_image_of_the_ordinary_one(suite):
    for group in (group for group in suite if group.category == "shadows fall toward the light"):
        ordinary, altered = (
            group.reference(world)[70:].max(axis=2) < 170 for world in ("ordinary", "altered")
        )
        toward_sun = -1 if group.simulation.labels["altered"]["sun"] == "left" else 1
        for shadow, away in ((ordinary, -toward_sun), (altered, toward_sun)):
            columns = np.nonzero(shadow.any(axis=0))[0]
            ball = np.average(np.arange(96), weights=shadow.sum(axis=0) ** 4)  # its shadow is the thick part
            assert (columns.mean() - 48) * away > 5
            assert (columns.mean() - ball) * away > 1


def test_a_near_miss_has_the_outcome_from_other_causes_and_misses_the_point(suite):
    having = [group for group in suite if "near_miss" in group.worlds]
    assert {"pendulum", "flow", "circuit", "ramp"} <= {group.discipline for group in having}
    for group in having:
        assert group.prompts["L2"].questions[1].truth["near_miss"] == 0
        pictures = {group.reference(world).tobytes() for world in group.worlds}
        assert len(pictures) == 3 and group.reference("near_miss").any()
    with pytest.raises(InputError, match="Unknown world"):
        next(group for group in suite if group not in having).reference("near_miss")


def test_a_group_depends_on_the_seed_and_its_number_alone(balloon):
    few, many = balloon(n=3), balloon(n=6, name="many.h5", size=128, style="studio")
    assert list(few) == list(many)[:3]
    assert many[0].reference("altered").shape == (128, 128, 3)
    assert balloon(n=3, name="again.h5").fingerprint == few.fingerprint
    larger = balloon(n=3, name="larger.h5", size=128)
    assert (larger.state_fingerprint, larger.fingerprint == few.fingerprint) == (few.state_fingerprint, False)
    heats = [g.simulation.values["ordinary"]["heat"] for g in (*many, *balloon(seed=1, name="other.h5"))]
    assert len(set(heats)) == 12


def test_the_two_worlds_differ_plainly_and_only_downstream_of_the_law(suite, scenes):
    for group in suite:
        law = law_of(group, scenes)
        model = law.scene.scm
        ordinary, altered = group.simulation.values["ordinary"], group.simulation.values["altered"]
        assert any(
            model[name].label(ordinary[name]) != model[name].label(altered[name]) for name in law.shows
        )
        touched = set(law.mechanisms).union(*map(model.descendants, law.mechanisms))
        for variable in model:
            assert variable.clear_of_boundaries(ordinary[variable.name])
            assert variable.clear_of_boundaries(altered[variable.name])
            assert variable.name in touched or ordinary[variable.name] == altered[variable.name]
        steps = np.abs(group.reference("ordinary").astype(int) - group.reference("altered")).max(axis=2)
        assert (steps >= 32).sum() >= 12


def test_only_l2_states_the_outcome(suite, scenes):
    for group in suite:
        law = law_of(group, scenes)
        words = law.scene.words()
        first, second, third = (prompt.text for prompt in group.prompts.values())
        assert second.startswith(third)
        assert law.statement in third
        assert law.statement not in first
        ordinary, altered = group.simulation.labels["ordinary"], group.simulation.labels["altered"]
        for name in (name for name in law.shows if ordinary[name] != altered[name]):
            assert words.phrase(name, altered[name]) in second
            for label in law.scene.scm[name].labels:
                assert words.phrase(name, label).lower() not in f"{first} {third}".lower()


def test_each_worlds_picture_is_right_for_its_own_questions_and_misses_the_others_point(suite, scenes):
    for group in suite:
        words = law_of(group, scenes).scene.words()
        assert group.prompts["L3"].questions == group.prompts["L2"].questions
        for level, world, other in (("L1", "ordinary", "altered"), ("L2", "altered", "ordinary")):
            questions = group.prompts[level].questions
            assert [question.weight for question in questions] == [3, 15, 8]
            assert [question.truth[world] for question in questions] == [1, 1, 1]
            assert questions[1].truth[other] == 0
            assert questions[2].truth[other] <= 0.5
            for question in questions:
                assert law_of(group, scenes).statement not in question.text + question.rubric
                for name, label in question.expects.items():
                    assert label == group.simulation.labels[world][name]
                    assert words.phrase(name, label) in question.text


def test_a_users_scene_gets_the_right_words_answers_and_pictures(balloon):
    def height_in(image):
        rows, _ = np.nonzero((image[..., 0] > 180) & (image[..., 1] < 70))
        return "high" if rows.mean() < len(image) / 2 else "low"

    for group in balloon():
        strong = group.simulation.values["ordinary"]["heat"] > 5
        heat, ordinary, altered = ("strong", "high", "low") if strong else ("weak", "low", "high")
        assert group.prompts["L1"].text == f"A balloon over a burner. The heat is {heat}."
        assert group.prompts["L3"].text.endswith(f"Hot air sinks. {group.prompts['L1'].text}")
        assert group.prompts["L2"].text.endswith(f"the height is {altered}.")
        assert group.prompts["L2"].questions[1].expects == {"height": altered, "heat": heat}
        assert [height_in(group.reference(world)) for world in ("ordinary", "altered")] == [ordinary, altered]


def test_states_whose_outcome_the_words_do_not_settle_are_left_out(balloon):
    # A strong flame always sinks the balloon under this law, but a weak one lifts it only half the time.
    suite = balloon("10 - heat", "8 if heat < 3 else 2", n=12)
    assert {group.simulation.labels["ordinary"]["heat"] for group in suite} == {"strong"}
    assert not any("do not settle" in odd.kind for odd in suite.irregularities)


@pytest.mark.parametrize(
    ("old", "new", "kind", "detail"),
    [
        ("10 - heat", "8 if heat < 3 else heat", "do not settle", "%"),
        ("", "", "does not name", "height"),
        ("", "", "prompts repeat", "group 2"),
        ("over a burner", "3.5 m over a burner", "gives numbers", "3.5"),
        ("over a burner", "high and " * 40, "would cut L2", "about"),
    ],
)
def test_unfair_words_are_built_with_a_warning(balloon, old, new, kind, detail):
    (odd,) = (odd for odd in balloon(old, new, n=3).irregularities if kind in odd.kind)
    assert (odd.where, detail in odd.detail) == ("balloon: hot air sinks", True)


def test_an_outcome_that_is_not_drawn_is_refused_though_the_pictures_differ(tmp_path):
    scene = BALLOON.replace(
        "        ])", '    Variable("glow", ("dim", "bright"), mechanism=lambda height: height, **scale)])'
    )
    scene = scene.replace('{"heat":', '{"glow": "its glow", "heat":').replace(
        "heat})]", 'heat}, shows=["glow"])]'
    )
    (tmp_path / "balloon.py").write_text(scene)
    with pytest.raises(InputError, match="'glow' is not drawn"):
        dolab.build_suite(
            "simulated", scenes=[tmp_path / "balloon.py"], n=1, out=tmp_path / "suite.h5", **SMALL
        )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("10 - heat", "heat", "both laws give the same label"),
        ("10 - heat", "float('nan')", "not finite"),
        ("10 - heat", "30", "outside the frame"),
        ("10 - heat", "5.1", "margin"),
        ("10 - heat", "1 / 0", r"balloon\.py, line \d+: ZeroDivisionError"),
        ('(0, 0, state["height"])', '(0, 0, state["heat"])', "pictures look the same"),
        ('"hot air sinks", {', '"the height is low, or the height is high", {', "gives away the outcome"),
        ('{"height": lambda heat: 10 - heat}', '{"heat": lambda: 2}', "only effects"),
        ('{"height": lambda', '{"hieght": lambda', "Did you mean 'height'"),
        ("def laws", "def unused", "declares no altered laws"),
    ],
)
def test_a_law_that_cannot_be_shown_says_why_and_leaves_no_file(balloon, tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        balloon(old, new)
    assert [path.name for path in tmp_path.iterdir()] == ["balloon.py"]


def test_a_simulator_that_contradicts_the_model_fails_the_build(balloon):
    with pytest.raises(CheckFailed, match="disagree in the ordinary world"):
        balloon('0.8, "red"))', '0.8, "red"))\n        return {"height": state["height"] + 1}')


def test_pictures_do_not_pile_up_in_memory(tmp_path):
    contents = simulate_suite(SuiteOptions("simulated", n=12, scenes="circuit", **SMALL))
    pictures, alive = [], []

    def watched():
        for group in contents.groups:
            pictures.append(weakref.ref(group.reference("altered")))
            alive.append(sum(picture() is not None for picture in pictures))
            yield group

    write_suite(type(contents)("simulated", "", watched()), tmp_path / "suite.h5")
    assert (len(alive), max(alive) <= 2) == (12, True)


def test_the_sheet_shows_the_reference_images(suite):
    sheet = np.asarray(suite_sheet(suite, 1))
    for world in ("ordinary", "altered"):
        backdrop = suite[0].reference(world)[2, 2]
        assert (sheet == backdrop).all(axis=2).sum() > 100


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--scene", "pendulem"], "Did you mean 'pendulum'"),
        (["--scene", "flow", "--scene", "flow"], "Give each once"),
        (["--scene", "rewired"], "no altered laws"),
        (["--size", 0], "size must be"),
        (["--style", "oil"], "Unknown style"),
    ],
)
def test_bad_arguments(cli, tmp_path, arguments, cause):
    outcome = cli("cf", "build", "simulated", *arguments, "-o", tmp_path / "suite.h5")
    assert (outcome.code, cause in outcome.err) == (2, True)
