"""A rewriter between the suite and the generator."""

import pytest
from cf_helpers import QUESTIONS, Metered, by_level, by_shade, lines, small_suite, values

import dolab


def request_in(messages):
    (message,) = messages
    (part,) = message["content"]
    return part["text"].rpartition("Request: ")[2]


def spell_out(messages):
    """It turns each L3 into its L2, as a model that reasons well would."""
    return f"<think>Hm.</think>A picture of {request_in(messages).replace('L3', 'L2')}"


@pytest.fixture
def suite(tmp_path):
    return small_suite(tmp_path)


def test_the_generator_draws_the_rewrite_and_the_run_records_both(suite, tmp_path):
    rewriter, drawn = Metered(spell_out), []
    settings = {"out": tmp_path / "run", "samples": 2, "price": (1, 1), "rewriter_price": (10, 10)}
    models = (lambda prompt: drawn.append(prompt) or by_level(prompt)), Metered(by_shade)
    run = dolab.run_suite(suite, *models, rewriter=rewriter, **settings)
    assert drawn[4] == "A picture of Optics 1 L2" and values(run.summary)["L3"] == 0.5
    image = run.groups["Optics/1"][4]
    assert (image.entry.prompt, image.drawing.rewritten_prompt) == ("Optics 1 L3", drawn[4])
    sent = {request.messages[0].parts[0].rpartition("Request: ")[0] for request in rewriter.requests}
    assert len(sent) == 1 and not any(question.text in str(rewriter.requests) for question in QUESTIONS)

    parts = run.summary["usage_by_model"]
    assert parts["rewriter"]["cost"] == pytest.approx(9 * 110 * 10 / 1e6)
    assert run.summary["cost"] == pytest.approx(parts["rewriter"]["cost"] + parts["judge"]["cost"])
    assert run.summary["usage"]["input"] == 900 + parts["judge"]["usage"]["input"]

    assert dolab.run_suite(suite, *models, rewriter=rewriter, **settings).summary == run.summary
    assert (len(rewriter.requests), len(drawn)) == (9, 18)
    with pytest.raises(dolab.InputError, match="other settings: rewriter"):
        dolab.run_suite(suite, *models, **settings)

    second = dolab.run_suite(suite, f"folder:{run.folder}", "baseline:random", out=tmp_path / "second")
    assert lines(second.folder / "images.jsonl") == lines(run.folder / "images.jsonl")
    assert (second.summary["rewriter"], second.summary["usage"]) == ("metered", None)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (dolab.Reply("<think>So"), "is empty"),
        (dolab.Reply("A picture of", "truncated"), "cut short"),
        (dolab.Reply("So a frog falls up.", answer_in_reasoning=True), "is empty"),
        (dolab.Reply("I’m afraid that goes against my guidelines."), "refused"),
        (dolab.Reply("As a language model, I cannot draw Biology 1 L3."), "refused"),
        (dolab.Reply("Sorry, no."), "refused"),
        (dolab.Reply("", "failed", "No route."), "No route"),
    ],
)
def test_a_prompt_without_a_whole_rewrite_is_not_drawn_and_is_tried_again(suite, tmp_path, bad, cause):
    rewriter = Metered(
        lambda messages: bad if request_in(messages) == "Biology 1 L3" else spell_out(messages)
    )
    summary = dolab.run_suite(suite, by_level, by_shade, rewriter=rewriter, out=tmp_path / "run").summary
    assert (summary["complete"], summary["left_out"]["generator_failed"]) == (False, ["Biology/1"])
    assert cause in summary["warnings"][0] and summary["counts"]["images"]["ok"] == 8
    rewriter.function = spell_out
    summary = dolab.run_suite(suite, by_level, by_shade, rewriter=rewriter, out=tmp_path / "run").summary
    assert (summary["complete"], summary["usage"]["input"]) == (True, 100 * len(rewriter.requests))


def test_words_in_the_picture_are_no_refusal(suite, tmp_path):
    run = dolab.run_suite(
        suite, by_level, rewriter=lambda _: 'A sign reads "I am sorry".', out=tmp_path / "run"
    )
    assert run.summary["counts"]["images"]["ok"] == 9
