from statistics import fmean

import pytest

import dolab
from dolab.evaluators.tasks.experiments.answers import Findings, Holds
from dolab.evaluators.tasks.records import FileFacts
from dolab.scm import stream

RED, BLUE, CYAN = LAMPS = ("red lamp", "blue lamp", "cyan lamp")
HOLDS = Holds(dict.fromkeys(LAMPS, ("off", "on")))
FINDINGS = Findings(LAMPS, dolab.Labels({CYAN: ("off", "on")}))
CHAIN = {"edges": [f"{BLUE} -> {CYAN}", f"{RED} -> {BLUE}"], "prediction": {CYAN: "on"}}


@pytest.fixture
def read(boards):
    return lambda kind, reply: kind.read(reply, {}, FileFacts.of(boards, 1))


@pytest.mark.parametrize("kind", [HOLDS, FINDINGS], ids=["holds", "findings"])
def test_every_answer_is_read_as_it_was_written(kind, read):
    answers = list(kind.answers())
    assert len(answers) == kind.count() and kind.guess(stream()) in answers
    for answer in answers:
        assert kind.allows(answer)
        assert read(kind, kind.write(answer)) == read(kind, kind.write_json(answer)) == answer
    assert read(kind, kind.reply(None)) is read(kind, kind.instruction) is None


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        (
            "I tried Answer: red lamp = off.\n\n**Answer:** `Red lamp = ON`; blue: dark.",
            {RED: "on", BLUE: "off"},
        ),
        ("<think>Answer: stop</think>red lamp = on", {RED: "on"}),
        ("Answer:\n- red lamp = on\n- cyan lamp = not held\n\nThat should tell us.", {RED: "on"}),
        ("Answer: red lamp = on and blue lamp = off", {RED: "on", BLUE: "off"}),
        ("That is enough.\nFinal answer: Stop.", "stop"),
        ("Answer: red lamp = on, red lamp = off", None),
        ("Answer: red lamp = on, green lamp = on", None),
        ("Answer: red lamp = bright", None),
        ("Answer: red lamp = on, stop", None),
        ("I will not stop yet, but hold the red lamp on.", None),
        ("", None),
    ],
)
def test_moves(reply, move, read):
    assert read(HOLDS, reply) == move


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Links: red → blue → cyan\nPrediction: red lamp = off, cyan lamp = on", CHAIN),
        (
            "Some links: x\n### Links:\n1. red -> blue\n2. blue => cyan\n\n**Prediction**: cyan: lit",
            CHAIN,
        ),
        ("Answer: Links: blue lamp -> cyan lamp, red lamp -> blue lamp.", None),
        ("Links: red -> blue, and blue -> cyan\n\nPrediction: cyan = on\n\nSo red lights cyan.", CHAIN),
        ("Links: None.\nPrediction: cyan lamp = on", CHAIN | {"edges": []}),
        ("Links: red lamp -> red lamp\nPrediction: cyan lamp = on", None),
        ("Links: red lamp -> green lamp\nPrediction: cyan lamp = on", None),
        ("Links: red lamp <-> blue lamp\nPrediction: cyan lamp = on", None),
        ("Links: red lamp -> blue lamp, cyan lamp\nPrediction: cyan lamp = on", None),
        ("Links:\nred lamp -> blue lamp\nblue lamp causes cyan lamp\nPrediction: cyan lamp = on", None),
        ("Links:\nPrediction: cyan lamp = on", None),
    ],
)
def test_findings(reply, answer, read):
    assert read(FINDINGS, reply) == answer


def test_graph_scores_and_their_chance():
    record = {"answer": CHAIN, "edges": [(RED, BLUE), (BLUE, CYAN), (RED, CYAN)]}

    def scores(*edges):
        return FINDINGS.graph_scores(FINDINGS.of(edges, {}), record)

    assert scores(*record["edges"]) == scores(*record["edges"][:2]) == {"whole_graph": 1, "edge_f1": 1}
    assert scores((RED, BLUE), (CYAN, BLUE)) == {"whole_graph": 0, "edge_f1": 0.5}
    every = [FINDINGS.graph_scores(answer, record) for answer in FINDINGS.answers()]
    assert FINDINGS.graph_chance(record) == pytest.approx(
        {key: fmean(x[key] for x in every) for key in every[0]}
    )
