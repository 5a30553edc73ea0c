"""`openai:` generators and judges, against servers on the loopback address."""

import base64
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cf_helpers import by_level, lines, reply, small_suite, values
from mock_openai import MockOpenAI, Response, acting_as, completion, fault, rambling

import dolab
from dolab.evaluators.backends.generators.images import encode
from dolab.evaluators.backends.messages import Picture

KEY = "sk-test-0123456789abcdef"


def png(prompt):
    return encode(by_level(prompt))


def inline(call):
    return Response({"data": [{"b64_json": base64.b64encode(png(call.body["prompt"])).decode()}]})


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("dolab.evaluators.backends.openai.server.FIRST_WAIT", 0.001)
    command = ["cf", "run", small_suite(tmp_path), "--generator", "openai:painter", "-o", tmp_path / "run"]
    return lambda mock, *flags: cli(*command, "--base-url", mock.url, "--json", *flags)


@contextmanager
def image_host(seen):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(dict(self.headers))
            self.send_response(503 if len(seen) == 1 else 200)
            self.end_headers()
            self.wfile.write(png(self.path.strip("/").replace("-", " ")))

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_generating_and_judging_on_two_servers(run, tmp_path):
    def judge(call):
        return completion(reply([1, 0.5, 1]), model="judge-2031-01")

    with MockOpenAI(inline) as painter, MockOpenAI(judge) as judging:
        flags = ["--judge", "openai:judge", "--generator-base-url", painter.url]
        outcome = run(judging, *flags, "--size", "64x32", "--generator-args", '{"quality": "low"}')
    assert (outcome.code, values(json.loads(outcome.out))["L3"]) == (0, pytest.approx(18.5 / 26))
    assert {call.path for call in painter.calls} == {"/v1/images/generations"}
    sent = {"model": "painter", "prompt": "Optics 1 L1", "n": 1, "size": "64x32", "quality": "low"}
    assert sent in [call.body for call in painter.calls]
    assert len(judging.calls) == 9 + 1  # one shows whether the schema silences a thought
    assert not any("Optics" in json.dumps(call.body) for call in judging.calls)
    folder = tmp_path / "run"
    assert (folder / "images/Biology/2_l3.png").read_bytes() == png("Biology 2 L3")
    assert json.loads((folder / "run.json").read_text())["judge_notes"]["served_by"] == ["judge-2031-01"]
    assert not any(KEY in path.read_text() for path in folder.glob("*.json*"))


def test_a_url_is_downloaded_without_the_key_and_without_drawing_again(run, tmp_path):
    def by_url(call):
        url = f"{host}/{call.body['prompt'].replace(' ', '-')}"
        return Response({"data": [{"url": url, "revised_prompt": "A finer prompt."}]})

    downloads = []
    with image_host(downloads) as host, MockOpenAI(by_url) as mock:
        outcome = run(mock, "--limit", 1)
    assert (outcome.code, len(mock.calls), len(downloads)) == (0, 3, 4)
    assert KEY not in str(downloads) and "rewrote" in outcome.err
    assert (tmp_path / "run/images/physics/Optics/1_l2.png").read_bytes() == png("Optics 1 L2")


def test_a_refusal_scores_zero_and_a_fault_does_not(run, tmp_path):
    (tmp_path / "local.png").write_bytes(png("A file that is not the server's to name"))
    troubles = {
        "Optics 1 L2": fault(400, "Not allowed.", code="moderation_blocked"),
        "Biology 1 L1": fault(500),
        "Biology 1 L2": Response({"data": [{"url": (tmp_path / "local.png").as_uri()}]}),
    }
    with MockOpenAI(lambda call: troubles.get(call.body["prompt"]) or inline(call)) as mock:
        outcome = run(mock, "--judge", "baseline:always-yes", "--retries", 1)
        summary = json.loads(outcome.out)
        assert (outcome.code, summary["n"], values(summary)["L2"]) == (1, 2, 0.5)
        assert summary["counts"]["images"] == {"ok": 6, "missing": 0, "refused": 1, "failed": 2, "pending": 0}
        troubles.clear()
        mock.calls.clear()
        assert run(mock, "--judge", "baseline:always-yes").code == 0
    assert sorted(call.body["prompt"] for call in mock.calls) == ["Biology 1 L1", "Biology 1 L2"]


def test_a_budget_counts_the_generators_images_over_all_starts(run, tmp_path):
    def paid(call):
        return Response(inline(call).body | {"usage": {"input_tokens": 0, "output_tokens": 1000}})

    priced = ["--generator-price", "0,1000", "--judge", "baseline:always-yes"]  # an image costs 1
    with MockOpenAI(paid) as mock:
        unpriced = run(mock, "--budget", 4, "--price", "1,1")
        assert (unpriced.code, "--generator-price" in unpriced.err, mock.calls) == (2, True, [])
        for _ in range(2):
            stopped = run(mock, *priced, "--budget", 4)
            assert (stopped.code, "budget of 4 is spent" in stopped.err, len(mock.calls)) == (1, True, 4)
        assert (json.loads(run(mock, *priced, "--budget", 9).out)["cost"], len(mock.calls)) == (9, 9)
        (tmp_path / "study.toml").write_text(f"""
            suites.starter = {{}}
            generators.g = {{ generator = "openai:g", price = [0, 1000], options.base_url = "{mock.url}" }}
            judges.yes.model = "baseline:always-yes"
            cf.main = {{ suite = "starter", limit = 1 }}
        """)
        for _ in range(2):
            found = dolab.study(tmp_path / "study.toml", tmp_path / "study", budget=2)
            assert (found["runs"][0]["status"], found["cost"], len(mock.calls)) == ("stopped", 2, 9 + 2)


def test_settings_that_the_server_cannot_take_stop_the_run(run):
    with MockOpenAI(lambda call: fault(400, "Invalid size.", param="size")) as mock:
        for flag in ("--steps", "--size"):
            outcome = run(mock, flag, 7)
            assert outcome.code == 2 and flag in outcome.err


def test_retries_change_the_request_and_no_token_limit_is_set(run, tmp_path):
    with MockOpenAI(inline) as mock:
        run(mock, "--limit", 1)
        first = base64.b64encode(Picture(lambda: by_level("Optics 1 L1")).png()).decode()
        mock.respond = lambda call: (
            "What a picture!"
            if first in json.dumps(call.body) and not call.body["temperature"]
            else reply([1, 1, 1])
        )
        assert run(mock, "--limit", 1, "--judge", "openai:judge").code == 0
    bodies = [call.body for call in mock.calls if first in json.dumps(call.body)]
    assert {(len(body["messages"]), body["temperature"]) for body in bodies} == {(1, 0), (3, 0), (1, 0.7)}
    assert not any(body.get("max_tokens") or body.get("max_completion_tokens") for body in bodies)
    assert {line["score"] for line in lines(tmp_path / "run/records.jsonl")} == {1}


@pytest.mark.parametrize("dialect", ["openai", "vllm-no-parser", "anthropic"])
def test_a_judge_may_think_at_length_before_its_scores(cli, tmp_path, dialect):
    suite, thought = small_suite(tmp_path), f"A draft: {reply([0, 0, 0])} " + rambling(5000)
    dolab.run_suite(suite, by_level, out=tmp_path / "images", limit=1)
    with MockOpenAI(acting_as(dialect, lambda call: (thought, reply([1, 1, 1])), chunk=2000)) as mock:
        flags = [
            "--generator",
            f"folder:{tmp_path / 'images'}",
            "--judge",
            "openai:j",
            "--base-url",
            mock.url,
        ]
        assert cli("cf", "run", suite, *flags, "-o", tmp_path / "run").code == 0
    assert {line["score"] for line in lines(tmp_path / "run/records.jsonl")} == {1}
    assert dolab.score_suite(tmp_path / "run")["usage"]["output"] > 3 * 5000


def test_each_model_has_its_own_revision_and_key(cli, tmp_path, monkeypatch):
    for name in ("JUDGE", "REWRITER"):
        monkeypatch.setenv(name, f"made-up-{name}")
    with (
        MockOpenAI(inline) as painter,
        MockOpenAI(lambda call: "Optics 1 L1") as rewriter,
        MockOpenAI(lambda call: reply([1, 1, 1])) as judge,
    ):
        flags = [
            "--judge",
            "openai:j",
            "--base-url",
            judge.url,
            "--key-variable",
            "JUDGE",
            "--revision",
            "j1",
        ]
        flags += [
            "--generator",
            "openai:g",
            "--generator-base-url",
            painter.url,
            "--generator-revision",
            "g1",
        ]
        flags += ["--rewriter", "openai:r", "--rewriter-base-url", rewriter.url, "--rewriter-revision", "r1"]
        flags += ["--rewriter-key-variable", "REWRITER", "--limit", 1, "-o", tmp_path / "run"]
        assert cli("cf", "run", small_suite(tmp_path), *flags).code == 0
    sent = [" ".join(str(call.headers) for call in server.calls) for server in (judge, rewriter, painter)]
    assert [re.findall(r"made-up-(\w+)", each)[:1] for each in sent] == [["JUDGE"], ["REWRITER"], []]
    settings = json.loads((tmp_path / "run/run.json").read_text())
    assert [settings[role]["revision"] for role in ("judge", "rewriter", "generator")] == ["j1", "r1", "g1"]
