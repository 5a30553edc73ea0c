"""The forms in which an answer is read. The replies are model-written."""

import json
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dolab.evaluators.parsing import Vocabulary, confusions, parse_labels, parse_target, parse_yes_no
from dolab.evaluators.parsing.answers import whole_probability
from dolab.evaluators.parsing.forms import find_answer
from dolab.evaluators.parsing.vocabulary import vocabulary_of
from dolab.scm import VariableSpec
from dolab.simulators.loading import load_scene
from dolab.simulators.words import Words

WORDS = Words("", {}, aliases={"door width": ["door"]}, label_aliases={"lamp 7": {"on": ["lit"]}})
GATE = vocabulary_of({"exit gate": tuple("ABDIKM")})
LAMPS = vocabulary_of(dict.fromkeys(["lamp 7", "lamp 8", "lamp 70"], ("off", "on")), WORDS)
ROOM = vocabulary_of(
    {"door width": ("narrow", "wide"), "draft": ("calm", "windy"), "fan": ("off", "on")}, WORDS
)
AFTER = {"lamp 7": "on", "lamp 8": "off", "lamp 70": "on"}
BEFORE = {"lamp 7": "off", "lamp 8": "off", "lamp 70": "off"}


def lines(labels, form="{}: {}", joint="\n"):
    return joint.join(form.format(*entry) for entry in labels.items())


MARKS = [
    "Answer: {}",
    "**Answer: {}**",
    "**Final answer:** {}.",
    "### Final Answer\n\n{}\n\nI hope that this helps!",
    "So the answer is ({}).",
    "With that settled, the correct answer is **{}**.",
    "<answer>\n{}\n</answer>",
    "Final answer: $\\boxed{{\\text{{{}}}}}$<|im_end|>",
    "<|begin_of_box|>{}<|end_of_box|>",
    "Answer: {}\n\nAt first it was otherwise: no lamp was on, the draft calm, and the gate M.",
]
BLOCKS = [
    lines(AFTER),
    lines(AFTER, "- **{}**: {}."),
    lines(AFTER, "3. {} = `{}`", "\n\n"),
    lines(AFTER, "{}: {}", "\r\n").upper(),
    "So the labels are: " + lines(AFTER, "{}: {}", ", "),
    "| lamp | label |\n|---|---|\n" + lines(AFTER, "| {} | {} |"),
    lines(AFTER, "{}: $\\boxed{{{}}}$"),
    "lamp 6: off\n" + lines(AFTER).replace("7: on", "7: lit"),
    json.dumps(AFTER),
    f"```json\n{json.dumps({'why': 'Answer: unclear', 'answer': AFTER}, indent=2)}\n```\nDone.",
]
WORKING = [
    "",
    "lamp 8 = NOT(lamp 7): on, or so it seems\nlamp 70 = OR(lamp 7, lamp 8) = off\n\n",
    f"Before:\n{lines(BEFORE)}\n\nNow the switch is turned.\n\n",
    f"```json\n{json.dumps(BEFORE)}\n```\nThat is as drawn.\n\n",
    "No, it is not that simple. Is it the draft? As drawn, the answer is M.\nLet me trace it again.\n\n",
    f"<think>Answer: M\n{lines(BEFORE)}</think>",
    "Answer: no</think>\n",
]


@pytest.mark.parametrize("mark", MARKS)
def test_a_marked_answer_of_any_kind_is_read_after_any_working(mark):
    for working in WORKING:
        assert parse_yes_no(working + mark.format("Yes")) == "yes"
        assert parse_target(working + mark.format("the door"), ROOM, ["fan"]) == "door width"
        assert parse_labels(working + mark.format("K"), GATE) == {"exit gate": "K"}
        assert parse_labels(working + mark.format(lines(AFTER)), LAMPS) == AFTER


@pytest.mark.parametrize("block", BLOCKS)
def test_the_last_block_is_read_after_any_working(block):
    for working in WORKING:
        assert parse_labels(working + block, LAMPS) == AFTER, working


def test_a_right_answer_in_another_style_is_never_misread():
    endings = [
        "Lamp 7 and lamp 70 come on.",
        "lamp 7 = NOT(lamp 2): on\nlamp 8 = NOT(lamp 3): off\nlamp 70 = NOT(lamp 4): on",
        lines(AFTER, "{}: off -> {}"),
        lines(AFTER, "| {} | off | {} |"),
        lines(AFTER, "{}: off (before), {} (after)"),
        "lamp 7: on\nlamp 70: on\nThe other stays as it was.",
        f"After:\n{lines(AFTER)}\n\nBefore the change:\n{lines(BEFORE)}",
        json.dumps({"after": AFTER, "before": BEFORE}),
    ]
    for working, ending in product([*WORKING, lines(BEFORE) + "\n\n"], endings):
        assert parse_labels(working + ending, LAMPS) in (AFTER, None), working + ending


@pytest.mark.parametrize(
    "reply",
    [
        "The beam leaves at gate K.",
        "exit gate: not K",
        "exit gate: K (or B)",
        "exit gate: K\nOr perhaps B.",
        "exit gate: K\nexit gate: B",
        "exit gate: K\n\nor\n\nexit gate: B",
        "Answer: K\nB",
        "\\boxed{K} or \\boxed{B}",
        "Answer: K\n\nWait, it goes the other way, to B.",
        "Answer: K\n\nRevised answer: B",
        "Answer: K\n\nNow I doubt it.\n\nAnswer: unknown",
        "I doubt that the answer is K.",
        "As drawn, the answer is M.\nAfter the turn it leaves at K.",
        "As drawn:\nexit gate: M\n\nAfter the turn it leaves at K.",
        "The answer is K. I will trace it once more, from",
        "<think>Answer: K",
    ],
)
def test_no_gate(reply):
    assert parse_labels(reply, GATE) is None


@pytest.mark.parametrize("gap", [" ... ", "\n", "\n\nLet me check.\n\n"])
@pytest.mark.parametrize("form", ["Answer: {}", "\\boxed{{{}}}", "<answer>{}</answer>", '{{"answer": "{}"}}'])
@pytest.mark.parametrize(
    "change", ["No, {}", "No, {}, since it turns.", "Hmm, it's {}.", "That should be **{}**!", "Better: {}"]
)
def test_an_answer_that_is_replaced_is_not_read(gap, form, change):
    for read, first, second in [
        (lambda reply: find_answer(reply, whole_probability), "0.5", "0.25"),
        (lambda reply: find_answer(reply, whole_probability), "1", "0"),
        (lambda reply: parse_labels(reply, GATE), "K", "B"),
        (lambda reply: parse_labels(reply, LAMPS), lines(AFTER, joint=", "), "lamp 8 on"),
        (lambda reply: parse_target(reply, ROOM, ["fan"]), "fan", "the door"),
        (parse_yes_no, "Yes", "no"),
    ]:
        assert read(form.format(first)) is not None
        assert read(form.format(first) + gap + change.format(second)) is None, first


def test_an_explanation_may_mention_other_names_and_repeat_the_answer():
    reply = "Answer: fan\n\n- Door width: unchanged\n\nThe draft is windy in picture 2. So it is the fan."
    assert parse_target(reply, ROOM, ["fan", "draft"]) == "fan"
    assert find_answer("Answer: 0.25\n\nOne of 4 cases fits, which makes 25%.", whole_probability)
    assert find_answer("Answer: 0.5\n\nNo, 1/4 is right.", whole_probability) is None


def test_a_partial_answer_is_none_and_takes_nothing_from_the_working():
    for working in WORKING:
        assert parse_labels(working + "lamp 7: on\nlamp 8: off", LAMPS) is None


def test_the_given_labels_are_what_unchanged_means_and_their_echo_is_no_answer():
    reply = "lamp 7: on\nlamp 8: unchanged\nlamp 70: on"
    assert [parse_labels(reply, LAMPS, given) for given in (BEFORE, None)] == [AFTER, None]
    assert parse_labels(f"The present labels:\n{lines(BEFORE)}", LAMPS, BEFORE) is None


def test_an_explanation_may_follow_a_block_that_opens_the_reply():
    assert parse_labels(lines(AFTER) + "\n\nThe switch is off, and so lamp 7 is on.", LAMPS) == AFTER
    assert parse_labels(f"{WORKING[2]}{lines(AFTER)}\n\nThat is all.", LAMPS) == AFTER


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("**No**, only indirectly.", "no"),
        ("Yes. There is no other path.", "yes"),
        ("No\n\nThe fan has its own switch.", "no"),
        ("The fan is far away.\nAnswer: No, since it has its own switch.", "no"),
        ("Yes, at first sight.\n\nAnswer: No", "no"),
        ("Yes.\nQuestion: And the door?\nAnswer: No.", "yes"),
        ('{"answer": true}', "yes"),
        *((reply, None) for reply in ["No idea.", "Yes or No", "Yes, no", "Yes\nNo", "No. 3"]),
        *((reply, None) for reply in ["Yes, but only indirectly.", "Yes. Wait, it is not.", "It does.", ""]),
    ],
)
def test_yes_or_no(reply, answer):
    assert parse_yes_no(reply) == answer


@pytest.mark.parametrize(
    ("reply", "name"),
    [
        ("1. Door_Width.", "door width"),
        ("Option 2", "door width"),
        ("draft", "draft"),
        *((reply, None) for reply in ["3", "fan, door", "1. fan\n2. door width", "The fan changed."]),
    ],
)
def test_a_variable(reply, name):
    assert parse_target(reply, ROOM, ["fan", "door width"]) == name


PIECES = [
    "Answer:",
    "the answer is ",
    "\\boxed{",
    "}",
    "{",
    "[",
    "<answer>",
    "</answer>",
    "```json",
    "<think>",
    "\n",
]
PIECES += [
    "lamp 7: on",
    "lamp 8: off",
    "lamp 70: on",
    "Yes",
    ", ",
    " ",
    "*",
    "-",
    '"answer"',
    ":",
    "1",
    "\ud83d",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_a_whole_answer_or_none(reply):
    assert parse_labels(reply, LAMPS) in (AFTER, None)
    assert parse_yes_no(reply) in ("yes", None)


@pytest.mark.parametrize(
    "piece", [*PIECES, "lamp 7: on, ", "an answer\n", "\n{", "\n ", "\\boxed{{}"], ids=ascii
)
def test_a_model_that_repeats_itself_is_read_to_its_end(piece):
    """Quadratic time would take minutes here."""
    reply = piece * (200_000 // len(piece))
    assert parse_labels(reply + "?", LAMPS) is None
    assert parse_labels(f"{reply}</think>\n{lines(AFTER)}", LAMPS) == AFTER


@pytest.mark.parametrize(
    "name", ["pendulum", "flow", "circuit", "ramp", "rewired", "mirrors", "gates", "pucks"]
)
def test_every_spelling_of_a_scene_is_read_back(name):
    scene = load_scene(name, {})
    assert confusions(Vocabulary.of(scene.scm, scene.words())) == []


def test_awkward_words_are_told_apart_and_clashes_are_named():
    labels = {"salt and pepper": ("1,000", "-1", "1", "red and blue"), "café": ("a: b", "50%")}
    for chosen in product(*labels.values()):
        answer = dict(zip(labels, chosen, strict=True))
        assert parse_labels(lines(answer, joint=", "), vocabulary_of(labels)) == answer
    clashing = {
        "door": ("a", "b"),
        "door width": ("a", "b"),
        "fan": ("slow", "Slow"),
        "bell": ("***", "loud"),
    }
    found = [name for name, _ in confusions(vocabulary_of(clashing, WORDS))]
    assert found == ["door width", "fan", "fan", "bell"]


def test_a_hidden_variable_is_never_read():
    hidden = VariableSpec("wind", ("calm", "gusty"), kind="categorical", hidden=True)
    assert parse_target("wind", Vocabulary.of([hidden]), []) is None
