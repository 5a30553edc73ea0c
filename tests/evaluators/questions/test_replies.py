import json
import shutil
from dataclasses import replace
from itertools import cycle

import exporting
import pytest
from exporting import count, rows_of, write_lines
from vlm_toy import write_toy

import dolab


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return write_toy(tmp_path_factory.mktemp("toy") / "toy.h5", n=10)


@pytest.fixture(scope="module")
def export(toy):
    return dolab.export(toy, format="questions", out=toy.parent / "q", tasks="target")


def right_lines(export):
    return [{"id": row["id"], "reply": row["answer"]} for row in rows_of(export)]


@pytest.fixture
def score(cli, export, tmp_path):
    def run(lines, *flags, questions=export):
        replies = write_lines(tmp_path / "replies.jsonl", lines)
        outcome = cli("score", replies, "--questions", questions, "-o", tmp_path / "run", "--json", *flags)
        outcome.err = " ".join(outcome.err.split())
        return outcome

    return run


def test_the_run_is_an_ordinary_one(score, toy, export, cli, tmp_path):
    outcome = score(right_lines(export), "--name", "batch")
    summary = json.loads(outcome.out)
    assert (outcome.code, summary["model"]) == (0, "batch")
    assert json.loads(cli("score", tmp_path / "run", "--json").out) == summary
    oracle = dolab.evaluate(toy, "baseline:oracle", tmp_path / "oracle", tasks="target", name="batch")
    assert summary["results"] == oracle.summary["results"]
    assert cli("compare", tmp_path / "run", oracle.folder).code == 0
    assert "batch" in dolab.report([tmp_path / "run"], out=tmp_path / "report.html").read_text()


def test_missing_and_failed_replies_are_left_out_and_can_be_added(score, export):
    first, second, *rest = lines = right_lines(export)
    outcome = score([second | {"reply": None}, *rest])
    (result,) = json.loads(outcome.out)["results"]
    assert (outcome.code, result["n"], result["left_out"], result["counts"]["failed"]) == (1, 4, 2, 1)
    assert f"1 id is missing: {first['id']}." in outcome.err
    outcome = score(lines)
    assert (outcome.code, json.loads(outcome.out)["results"][0]["n"]) == (0, 6)


def test_a_refusal_and_an_empty_reply_are_wrong(score, export):
    first, second, *rest = right_lines(export)
    outcome = score([first | {"status": "refused"}, second | {"reply": ""}, *rest])
    (result,) = json.loads(outcome.out)["results"]
    assert (outcome.code, result["counts"]["refused"], result["counts"]["unparsed"]) == (0, 1, 1)
    assert result["metrics"]["accuracy"]["value"] == pytest.approx(4 / 6)


def openai(id, text, reason, refusal=None):
    choice = {"message": {"content": text, "refusal": refusal}, "finish_reason": reason}
    return {"id": "request", "custom_id": id, "response": {"status_code": 200, "body": {"choices": [choice]}}}


def responses(id, part, cut=None):
    output = [{"type": "reasoning", "summary": []}, {"type": "message", "content": [part]}]
    body = {"status": "incomplete" if cut else "completed", "incomplete_details": cut, "output": output}
    return {"custom_id": id, "response": {"status_code": 200, "body": body}, "error": None}


def anthropic(id, text, reason):
    content = [{"type": "thinking", "thinking": "Answer: none\n"}, {"type": "text", "text": text}]
    return {
        "custom_id": id,
        "result": {"type": "succeeded", "message": {"content": content, "stop_reason": reason}},
    }


def gemini(id, text, reason):
    content = {"parts": [{"text": "Hmm, ", "thought": True}, {"text": text}]}
    return {"key": id, "response": {"candidates": [{"content": content, "finishReason": reason}]}}


BATCH_LINES = {
    "ok": [
        lambda id, text: openai(id, text, "stop"),
        lambda id, text: responses(id, {"type": "output_text", "text": text}),
        lambda id, text: anthropic(id, text, "end_turn"),
        lambda id, text: gemini(id, text, "STOP"),
    ],
    "truncated": [
        lambda id, text: openai(id, None, "length"),
        lambda id, text: responses(
            id, {"type": "output_text", "text": text}, {"reason": "max_output_tokens"}
        ),
        lambda id, text: anthropic(id, text, "max_tokens"),
        lambda id, text: {
            "key": id,
            "response": {"candidates": [{"content": {}, "finishReason": "MAX_TOKENS"}]},
        },
    ],
    "refused": [
        lambda id, text: openai(id, None, "stop", "I will not."),
        lambda id, text: responses(id, {"type": "refusal", "refusal": "I will not."}),
        lambda id, text: anthropic(id, text, "refusal"),
        lambda id, text: gemini(id, text, "SAFETY"),
        lambda id, text: {"key": id, "response": {"promptFeedback": {"blockReason": "OTHER"}}},
    ],
    "failed": [
        lambda id, text: {"custom_id": id, "response": None, "error": {"code": "batch_expired"}},
        lambda id, text: {
            "custom_id": id,
            "response": {"status_code": 400, "body": {"error": "expired key"}},
        },
        lambda id, text: {"custom_id": id, "result": {"type": "expired"}},
        lambda id, text: {"key": id, "error": {"code": 4, "message": "expired"}},
    ],
}


@pytest.mark.parametrize("status", BATCH_LINES)
def test_the_batch_apis_lines_are_read_as_they_come(status, score, export, tmp_path):
    writers = cycle(BATCH_LINES[status])
    lines = [next(writers)(line["id"], line["reply"]) for line in right_lines(export)]
    outcome = score(lines)
    (result,) = json.loads(outcome.out)["results"]
    assert (outcome.code, result["counts"][status]) == (status == "failed", 6)
    if status == "failed":
        assert "expired" in outcome.err
        assert score(lines + right_lines(export)).code == 0
    else:
        assert result["metrics"]["accuracy"]["value"] == (status == "ok")


def test_unknown_and_repeated_ids_are_named_and_nothing_is_written(score, export, tmp_path):
    first, second, *rest = right_lines(export)
    outcome = score([first | {"id": "target-1-0"}, second, second, *rest])
    assert (outcome.code, (tmp_path / "run").exists()) == (2, False)
    for said in ("unknown: target-1-0.", f"repeated: {second['id']}.", f"missing: {first['id']}."):
        assert said in outcome.err


def test_other_replies_never_replace_a_run(score, toy, export, tmp_path):
    first, *rest = lines = right_lines(export)
    score(lines)
    stored = (tmp_path / "run" / "records.jsonl").read_bytes()
    assert [score(other).code for other in ([first | {"reply": "?"}, *rest], rest, lines[::-1])] == [2, 2, 0]
    assert (tmp_path / "run" / "records.jsonl").read_bytes() == stored
    shutil.rmtree(tmp_path / "run")
    dolab.evaluate(toy, "baseline:oracle", tmp_path / "run", tasks="target")
    assert score(lines).code == 2


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "is empty"),
        ([{"custom_id": "a", "response": {}}], "line 1"),
        ([{"id": "a", "reply": "b"}, {"id": "a", "reply": ["b"]}], "line 2"),
        ([{"id": "a", "reply": "b", "status": "stop"}], "the status 'stop' is not known"),
    ],
)
def test_a_bad_line_is_named(lines, message, score):
    outcome = score(lines)
    assert outcome.code == 2
    assert message in outcome.err


def test_a_file_as_windows_saves_it_gives_the_same(score, export, tmp_path):
    clean = json.loads(score(right_lines(export)).out)
    saved = tmp_path / "saved" / "replies.jsonl"
    saved.parent.mkdir()
    saved.write_text((tmp_path / "replies.jsonl").read_text().replace("\n", "\r\n\r\n"), encoding="utf-16")
    assert dolab.score_replies(saved, export, tmp_path / "again").summary == clean


def test_one_json_list_gives_the_same(score, export):
    assert score([right_lines(export)]).out == score(right_lines(export)).out != ""


def test_what_is_no_whole_export_is_named(score, toy, export, cli, tmp_path):
    lines = right_lines(export)
    pictures = dolab.export(toy, format="png", out=tmp_path / "png")
    assert "no dolab.json that describes questions" in score(lines, questions=pictures).err
    cut = shutil.copytree(export, tmp_path / "cut")
    (cut / "questions.parquet").write_bytes((export / "questions.parquet").read_bytes()[:-100])
    assert "Export the questions again" in score(lines, questions=cut).err
    assert "--questions DIR" in cli("score", tmp_path / "replies.jsonl").err


def test_a_reply_to_the_first_of_two_turns_is_not_taken_for_the_answer(score, toy, tmp_path):
    export = dolab.export(toy, format="questions", out=tmp_path / "q", tasks="target", cot=True)
    assert 'line 1 has no "reasoning"' in score(right_lines(export), questions=export).err


def test_a_task_with_its_own_scores_needs_the_same_code(score, toy, tmp_path):
    export = dolab.export(toy, format="questions", out=tmp_path / "q", tasks=count)
    lines = right_lines(export)
    assert "Give the task in --task" in score(lines, questions=export).err
    changed = replace(count, score=lambda *_: {"miss": 0})
    with pytest.raises(dolab.InputError, match="scores otherwise"):
        dolab.score_replies(tmp_path / "replies.jsonl", export, tmp_path / "run", tasks=changed)
    assert score(lines, "--task", f"{exporting.__file__}:count", questions=export).code == 0
