import pytest
from hypothesis import given
from hypothesis import strategies as st

from dolab.evaluators.cf.score_reader import Unreadable, read_reply

PLAIN = (
    '{"scores": [{"question": 1, "reason": "a", "score": 1}, {"question": 2, "reason": "b", "score": 0.5}]}'
)


def scores(reply, count=2):
    return [score for score, _ in read_reply(reply, count)]


def test_reasons_are_kept_as_written():
    reply = PLAIN.replace('"a"', '"it lists [1, 2, ] in ```code```"')
    assert read_reply(reply, 2) == [(1, "it lists [1, 2, ] in ```code```"), (0.5, "b")]


@pytest.mark.parametrize(
    "reply",
    [
        f"Scores lie in [0, 1].\n```json\n{PLAIN}\n```\nI hope that helps {{:",
        f'<think>Perhaps {{"scores": [0, 0]}}</think>{PLAIN}',
        f'A draft: {{"scores": [0, 0]}}. On reflection: {PLAIN}',
        f"1. Score: 0\n2. Score: 0\nWait, on a scale of 1 to 10 that is harsh.\n\nAnswer: {PLAIN}",
        f"<answer>{PLAIN}</answer>",
        PLAIN.replace('"b"', '"two\nlines"'),
        '{"scores": [{"question": 2, "score": 0.5}, {"question": "1", "score": "1.0"}]}',
        '{"scores": [1, 0.5]}',
        "```\n[1, 0.5]\n```",
        "1. 1\n2. 0.5",
        "**Question 2:** 0.5\n\n**Question 1:** Score: 1.",
    ],
)
def test_layouts_that_mean_the_same(reply):
    assert scores(reply) == [1, 0.5]


@pytest.mark.parametrize("reply", ["0.5", " 0.5.", "Score: 0.5", '{"score": 0.5}', "[0.5]"])
def test_one_question_needs_no_numbering(reply):
    assert scores(reply, 1) == [0.5]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "It looks fine.",
        "Scores must lie in [0, 1].",
        '{"score": 1}',
        '{"scores": [1, 0.5, 0]}',
        '{"scores": [1, 5]}',
        '{"scores": [1, -0.5]}',
        '{"scores": [1, NaN]}',
        '{"scores": [1, null]}',
        '{"scores": [1, true]}',
        "Question 1: 0.5\nQuestion 2: 0.5\nLooking again, the first is fully sharp.",
        f"If it floated I would write {PLAIN}. It sinks, so the second gets 0.",
        '{"scores": [1, "good"]}',
        '{"scores": [1, "1/5"]}',
        '{"scores": [1, 1]} No, rather {"scores": [1, 7]}',
        '[{"question": 1, "score": 1}, {"question": 1, "score": 0}]',
        '[{"question": 1, "score": 1}, {"question": 3, "score": 0}]',
        '[{"question": 1, "score": 1, "score": 0}, {"question": 2, "score": 0}]',
        f"<think>{PLAIN}",
        f'{PLAIN} Correction: {{"question": 2, "score": 0}}',
        "1. Score: 1\n2. Score: 0 or 0.5",
        "1. Score: 1\n2. Score: 0.5-1",
        "1. Score: 1\n2. Score: 1 out of 10",
        "1. Score: 1\n2. 1.0 – It floats. 0.5 – Unclear. 0.0 – It sinks.",
        "1. Score: 1\n2. 1 moon is visible.",
        "1. Score: 1\n2. Score: 0. No, score: 1",
        '{"scores":[{"question":1,"score":1,"max_score":10},{"question":2,"score":0,"max_score":10}]}',
        '{"scale":"0-10","scores":[1,0]}',
        '{"scores":[1,1],"out_of":5}',
        "Scores out of 10:\n1. 1\n2. 0",
        'On a scale of 1 to 5:\n{"scores":[1,1]}',
        "1. Score: 1 (out of 10)\n2. Score: 0 (out of 10)",
        "1. Score: 1 of 5\n2. Score: 1 of 5",
        "1. Score: 1 on a 10-point scale\n2. Score: 0",
        "1. 1 (out of 5)\n2. 1 (out of 5)",
        '{"scores":[8,1]}',
        '{"scores":[100,0]}',
        "Q1: 1/10\nQ2: 0/10",
        '[{"question":1,"score":1},{"question":"overall","score":0.5}]',
        '{"q1":{"score":1},"overall":{"score":0.5}}',
        '{"question":1,"score":1}\nOverall: {"score":0.5}',
        '{"realism":{"score":0},"beauty":{"score":1}}',
        "1. Score: 1\n2. I cannot tell.\nOverall score: 0.5",
        "1. Score: 1\n2. It sinks. Confidence score: 0.9",
        "1. Score: 1\n2. It does not deserve a score of 1.",
        "1. Score: 1\n2. It would get a score of 1 if it floated, but it sinks, so 0.",
        "1. Score: 1\n2. A score of 1 requires floating. It sinks.",
        "1. Score: 1\n2. The maximum score is 1. It sinks.",
        "1. Score: 1\n2. The rubric says a score of 0.5 means unclear; I give 0.",
        '[{"question":1,"score":1},{"question":2,"score":1,"final_score":0}]',
        PLAIN + "\nCorrection: question 2 should be 0.",
        PLAIN + "\nWait, it sinks. Question 2 score: 0",
        '{"scores":[0,0]} No. Final: {"scores":[1, 0.5',
        "0.8",
        '{"score":0.8}',
        '{"score":0.8,"reason":"1. sharp 2. floats"}',
        "1. Score: 1\n2. Score: 0.5 -> 0",
        "1. Score: 1\n1. Score: 0",
        '{"question":1,"score":1}{"question":1,"score":0}',
        "| Question | Max | Score |\n|---|---|---|\n| 1 | 1 | 0 |\n| 2 | 1 | 0.5 |",
        "1. Score: 1\n2. Score: 1 minus 0.5 for blur",
        '{"q1_confidence":0.9,"q2_confidence":0.8}',
        '{"q1_weight":1,"q2_weight":1}',
        "1. Score: 1\n2. Initial score: 1, but on a closer look 0.",
        "1. Score: 1\n2. Score: 1\nCorrection: question 2 should be 0.5.",
        "1. Score: 1\n2. Score: 0. 5",
        "[" * 5000,
        "{[ " * 300 + "]}",
        *(
            f"{{scores: [{{question: 1, score: 1}}, {{question: 2, score: {guessable}}}]}}"
            for guessable in (
                "0 or 0.5",
                "<0.5",
                "−0.5",
                "0. 5",
                "0.5 -> 0",
                "1 out of 10",
                "1, score: 0",
                "",
            )
        ),
    ],
)
def test_what_is_unclear_or_out_of_range_is_never_guessed(reply):
    with pytest.raises(Unreadable):
        scores(reply)


def test_no_cut_of_a_reply_changes_a_score():
    for length in range(len(PLAIN)):
        try:
            assert scores(PLAIN[:length]) == [1, 0.5]
        except Unreadable:
            assert length < len(PLAIN)


@given(st.lists(st.sampled_from([*'{}[]":,.\n -', "score", "scores", "question", "1", "2", "0.5", "9"])))
def test_any_text_gives_scores_in_range_or_none(pieces):
    try:
        found = scores("".join(pieces))
    except Unreadable:
        return
    assert len(found) == 2 and all(0 <= score <= 1 for score in found)
