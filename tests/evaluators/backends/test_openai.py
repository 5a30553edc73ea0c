"""openai: against a loopback server that misbehaves in each way that real ones do."""

import base64
import email.utils
import io
import itertools
import json
import logging
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
import tracemalloc
import urllib.parse
from collections import Counter
from contextlib import closing, contextmanager

import numpy as np
import PIL.Image
import pytest
from asking import answers, ask, in_order, picture, schema
from mock_openai import DIALECTS, MockOpenAI, Response, acting_as, completion, delta, events, fault, rambling

from dolab import CheckFailed, InputError
from dolab.evaluators.backends import cache, pool
from dolab.evaluators.backends.cache import answer_all
from dolab.evaluators.backends.loading import load_model
from dolab.evaluators.backends.messages import Decoding, Message, Reply, Usage
from dolab.evaluators.backends.openai import access, server
from dolab.evaluators.backends.openai import model as openai_model
from dolab.evaluators.backends.openai.access import Access
from dolab.evaluators.backends.options import ModelOptions

KEY = "sk-test-0123456789abcdefghij"
STREAM = {"stream": True, "stream_options": {"include_usage": True}}
FREE = Decoding(max_tokens=None, temperature=None)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(server, "FIRST_WAIT", 0.001)
    # So that counts of requests hold on a busy machine.
    monkeypatch.setattr(openai_model, "_HEAD_START", 30)
    monkeypatch.setattr(pool, "_GRACE", 30)


@contextmanager
def serving(respond, url=lambda url: url, latency=0.0, streams=True, **options):
    with MockOpenAI(respond, latency, streams) as mock:
        backend = load_model("openai:mock", ModelOptions(base_url=url(mock.url), **options))
        with closing(backend):
            yield backend, mock


def questions(count, **settings):
    return [ask(f"question {number}", **settings) for number in range(count)]


def gemini(code, message, **fields):
    return Response([{"error": {"code": code, "message": message, **fields}}], code)


def test_a_request_is_sent_in_the_form_that_every_server_takes():
    before = Message("user", (picture(0), "first")), Message("assistant", ("left",))
    with serving(lambda call: "Yes.") as (backend, mock):
        assert answers(backend, [ask("a", picture(1), "b", before=before)]) == [
            Reply("Yes.", served_by="mock-1")
        ]
    (call,) = mock.calls
    shown, answer, query = call.body.pop("messages")
    assert (call.path, call.body) == (
        "/v1/chat/completions",
        {"model": "mock", "temperature": 0, "max_tokens": 10} | STREAM,
    )
    assert answer == {"role": "assistant", "content": "left"}
    assert [part["type"] for part in query["content"]] == ["text", "image_url", "text"]
    for seed, part in enumerate((shown["content"][0], query["content"][1])):
        png = base64.b64decode(part["image_url"]["url"].removeprefix("data:image/png;base64,"))
        assert np.array_equal(PIL.Image.open(io.BytesIO(png)), picture(seed).read())
    assert backend.identity() == {"model": "openai:mock", "server": mock.url}
    assert backend.notes() == {"served_by": ["mock-1"], "decoding": {"max_tokens": 10, "temperature": 0}}


@pytest.mark.parametrize(
    ("response", "text", "status", "reasoning"),
    [
        (completion(None, refusal="I cannot help."), "I cannot help.", "refused", ""),
        (completion(None, "content_filter"), "", "refused", ""),
        (fault(400, "Filtered.", code="content_filter"), "", "refused", ""),
        (fault(403, "Your input was flagged", code=403, metadata={"reasons": ["x"]}), "", "refused", ""),
        (Response({"error": {"code": 403, "message": "Input flagged by moderation"}}), "", "refused", ""),
        (Response({"error": {"code": 400, "message": "Too long"}}), "", "failed", ""),
        (Response({"choices": [{"error": {"code": 400, "message": "Too long"}}]}), "", "failed", ""),
        (fault(400, "Could not finish the message because max_tokens was reached."), "", "truncated", ""),
        (completion("<|channel>thought\nNo.<channel|>Yes"), "Yes", "ok", "No."),
        (completion("No, wait.</think>Yes"), "Yes", "ok", "No, wait."),
        (completion(" Yes\n"), " Yes\n", "ok", ""),
        (completion(None, "length"), "", "truncated", ""),
        (completion("Yes, unless", "model_length"), "Yes, unless", "truncated", ""),
        (completion("Yes, unless", "MAX_TOKENS"), "Yes, unless", "truncated", ""),
        (completion(None, "content_filter: PROHIBITED_CONTENT"), "", "refused", ""),
        (Response({"choices": [{"finish_reason": "length"}]}), "", "truncated", ""),
        (completion(None), "", "ok", ""),
        (completion(None, "length", reasoning="Yes"), "", "truncated", "Yes"),
        (completion("No \ud83d", "length"), "No \ufffd", "truncated", ""),
        (completion("No", reasoning="Yes, perhaps"), "No", "ok", "Yes, perhaps"),
        (completion("No", reasoning_content="Yes?"), "No", "ok", "Yes?"),
        (completion("<think>Yes?</think>\n\nNo"), "No", "ok", "Yes?"),
        (completion("<think>Yes?</think>No", reasoning_content="Yes?"), "No", "ok", "Yes?"),
        (completion("<think>Yes", "length"), "", "truncated", "Yes"),
        (completion([{"type": "thinking", "text": "Yes"}, {"type": "text", "text": "No"}]), "No", "ok", ""),
        (
            fault(400, "max_tokens is too large: the context holds 4096 tokens", param="max_tokens"),
            "",
            "failed",
            "",
        ),
    ],
)
@pytest.mark.parametrize("streams", [True, False])
def test_reading_a_response(response, text, status, reasoning, streams):
    with serving(lambda call: response, streams=streams) as (backend, mock):
        (reply,) = answers(backend, questions(1))
    assert (reply.text, reply.status, reply.reasoning, len(mock.calls)) == (text, status, reasoning, 1)


def never_streams(body):
    if "stream" in body:
        return fault(400, "Your organization must be verified to stream this model.", param="stream")


def unknown_fields(body):
    if extra := body.keys() - {"model", "messages", "max_tokens"}:
        return Response({"detail": f"Unexpected fields in the request: {extra}"}, 422)


@pytest.mark.parametrize(
    ("refuse", "refusals", "adapted", "sent"),
    [
        (
            DIALECTS["openai"].refuse,
            2,
            {"max_tokens", "temperature"},
            {"seed", "max_completion_tokens", *STREAM},
        ),
        (DIALECTS["gemini"].refuse, 1, {"seed"}, {"temperature", "max_tokens", *STREAM}),
        (DIALECTS["anthropic"].refuse, 1, {"temperature"}, {"seed", "max_tokens", *STREAM}),
        (DIALECTS["kimi"].refuse, 1, {"temperature"}, {"seed", "max_tokens", *STREAM}),
        (never_streams, 1, {"stream"}, {"seed", "temperature", "max_tokens"}),
        (unknown_fields, 1, {"seed", "temperature", *STREAM}, {"max_tokens"}),
    ],
)
def test_a_refused_parameter_is_adapted_once_and_recorded(refuse, refusals, adapted, sent, caplog):
    with serving(lambda call: refuse(call.body) or "Yes") as (backend, mock):
        identity = backend.identity()
        replies = answers(backend, questions(20, decoding=Decoding(16, 0.7, seed=0)))
    assert {reply.text for reply in replies} == {"Yes"}
    assert {reply.sampled for reply in replies} == {"temperature" in adapted}
    assert len(mock.calls) == 20 + refusals
    assert mock.calls[-1].body.keys() == {"model", "messages", *sent}
    assert backend.notes()["decoding"] == {
        "max_tokens": 16,
        "temperature": mock.calls[-1].body.get("temperature"),
    }
    assert backend.notes()["adapted"].keys() == adapted
    assert caplog.text.count("The server refuses") == len(adapted)
    assert backend.identity() == identity


def thinker(call):
    return rambling(3000), "Answer: F"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_by_default_no_server_cuts_a_long_thought_and_every_token_is_counted(dialect):
    with serving(acting_as(dialect, thinker, most=64_000)) as (backend, mock):
        replies = answers(backend, questions(4, decoding=FREE))
    assert {(reply.text, reply.status, reply.sampled) for reply in replies} == {("Answer: F", "ok", False)}
    assert {len(reply.reasoning.split()) for reply in replies} == {3000 if DIALECTS[dialect].reasoning else 0}
    assert {reply.system_fingerprint for reply in replies} == {"fp_mock"}
    made = [call.made for call in mock.calls if call.made]
    assert sum(reply.usage.output for reply in replies) == sum(made)
    assert len(made) == (5 if DIALECTS[dialect].default_limit else 4)
    limit = 64_000 if dialect in ("anthropic", "kimi", "transformers") else None
    assert backend.notes()["decoding"] == {"max_tokens": limit, "temperature": None}


@pytest.mark.parametrize(("most", "limit"), [(2000, None), (64_000, 2000)])
@pytest.mark.parametrize("dialect", ["openai", "vllm", "anthropic"])
def test_a_reply_that_meets_the_models_limit_or_the_users_is_paid_for_once(dialect, most, limit):
    with serving(acting_as(dialect, thinker, most=most)) as (backend, mock):
        replies = answers(backend, questions(2, decoding=Decoding(limit, None)))
    assert {(reply.text, reply.status, reply.usage.output) for reply in replies} == {("", "truncated", 2000)}
    assert sum(call.made for call in mock.calls) == 4000


@pytest.mark.parametrize("field", ["content", "reasoning_content"])
def test_a_reply_that_loops_is_stopped_and_counted_unless_the_user_set_a_limit(field):
    def respond(call):
        if not (limit := call.body.get("max_tokens")):
            return completion(rambling(1024), "length")
        words = itertools.islice(itertools.chain(rambling(2000).split(), itertools.cycle("abcde")), limit)
        return events(itertools.chain((delta(**{field: f"{word} "}) for word in words), [delta("length")]))

    with serving(respond) as (backend, _):
        free, limited = answers(backend, [ask("a", decoding=FREE), ask("b", decoding=Decoding(5000))])
    assert (free.status, "repeating" in free.error) == ("truncated", True)
    assert 3000 < free.usage.output < 5000
    assert (len((limited.text + limited.reasoning).split()), limited.error) == (5000, "")


def test_a_loop_within_the_servers_own_limit_is_not_asked_for_again():
    with serving(acting_as("transformers", lambda call: "It is " + "left, " * 5000)) as (backend, mock):
        assert answers(backend, questions(1, decoding=FREE))[0].status == "truncated"
    assert len(mock.calls) == 1


@pytest.mark.parametrize("refuses", [False, True])
def test_reasoning_is_sent_back_unless_the_server_refuses_it(refuses):
    def respond(call):
        if refuses and "reasoning_content" in call.body["messages"][1]:
            return fault(400, "'messages.1' : property 'reasoning_content' is unsupported")
        return call.body["messages"][1].get("reasoning_content", "none")

    before = Message("user", ("Which?",)), Message("assistant", ("F",), "my thought")
    with serving(respond) as (backend, _):
        assert answers(backend, [ask("Again?", before=before)])[0].text == (
            "none" if refuses else "my thought"
        )


def test_an_answer_that_came_only_as_reasoning_is_read_and_said(caplog):
    cache._warn_once.cache_clear()
    with serving(lambda call: completion(None, reasoning='{"answer": "No"}')) as (backend, _):
        ((_, reply),) = answer_all(backend, enumerate(questions(1, schema=YES_OR_NO)))
    assert (reply.text, reply.answer_in_reasoning) == ('{"answer": "No"}', True)
    assert "only in its `reasoning` field" in caplog.text


def test_the_users_own_fields_are_sent_and_never_dropped():
    extra = {"reasoning_effort": "low", "max_completion_tokens": 99}
    with serving(lambda call: unknown_fields(call.body) or "Yes", extra_body=extra) as (backend, mock):
        assert backend.identity()["extra_body"] == extra
        with pytest.raises(InputError, match="Change `extra_body`"):
            answers(backend, questions(1))
    assert mock.calls[-1].body.keys() == {"model", "messages", *extra}


def test_a_server_that_fails_one_request_in_seven_costs_no_answer():
    faults = [
        fault(500),
        fault(429, headers={"Retry-After": "0"}),
        Response({"error": "server busy, please try again"}, 503),
        gemini(429, "You exceeded your current quota.", status="RESOURCE_EXHAUSTED"),
        Response(b"<html>Bad gateway</html>", 502, {"Content-Type": "text/html"}),
        Response(b'{"choices": [{"mess'),
        Response({"error": {"message": "Upstream error"}}),
        Response({"choices": []}),
        Response(b"[" * 100_000),
        Response(b'"\xff"'),
        completion("Ye", "error"),
        Response(None),
        events([delta(content="Ye"), {"error": {"message": "Overloaded"}}]),
        events([delta(content="Ye")]),
    ]

    def respond(call):
        return call.text if call.number % 7 else faults[call.number // 7 % len(faults)]

    with serving(respond) as (backend, mock):
        replies = answers(backend, questions(120))
    assert [(reply.text, reply.status) for reply in replies] == [(f"question {n}", "ok") for n in range(120)]
    assert len(mock.calls) == 139


@pytest.mark.parametrize(
    "busy",
    [
        lambda: fault(429, headers={"Retry-After": "0.3"}),
        lambda: fault(503, headers={"retry-after-ms": "300"}),
        lambda: fault(503, headers={"Retry-After": email.utils.formatdate(time.time() + 1.4, usegmt=True)}),
        lambda: gemini(429, "You exceeded your current quota.", details=[{"retryDelay": "0.3s"}]),
    ],
)
def test_the_wait_that_a_server_asks_for_is_honoured(busy):
    with serving(lambda call: busy() if call.number == 1 else "Yes") as (backend, mock):
        assert answers(backend, questions(1))[0].text == "Yes"
    assert mock.calls[1].arrived - mock.calls[0].arrived >= 0.3


@pytest.mark.parametrize("status", [200, 307, 429])
def test_a_header_that_cannot_be_parsed_costs_no_answer(status):
    values = [
        "Mon, 01 Jan 99999999999 00:00:00 GMT",
        "nan",
        "1e999",
        "http://[",
        "a; charset=hex",
        "gzip",
        "é",
    ]
    names = ["Retry-After", "retry-after-ms", "Location", "Content-Type", "Content-Encoding", "Set-Cookie"]
    headers = [{name: value} for name in names for value in values if name != "Location" or "[" in value]

    with serving(None) as (backend, mock):
        for header in headers:
            script = iter([fault(status, headers=header), "Yes"])
            mock.respond = lambda call, script=script: next(script)
            (reply,) = answers(backend, questions(1))
            assert reply.text == "Yes" or (status, reply.status) == (307, "failed")


def test_a_request_that_keeps_failing_fails_alone():
    with serving(lambda call: fault(500) if call.text == "question 1" else "Yes", retries=2) as (
        backend,
        mock,
    ):
        replies = answers(backend, questions(3))
    assert [reply.status for reply in replies] == ["ok", "failed", "ok"]
    assert replies[1].error == "HTTP 500: It went wrong."
    assert Counter(call.text for call in mock.calls)["question 1"] == 3


def test_a_silent_server_is_given_up_on_and_not_asked_again():
    release = threading.Event()
    with serving(lambda call: release.wait(30) and "late", timeout=0.3) as (backend, mock):
        (reply,) = answers(backend, questions(1))
        release.set()
    assert (reply.status, reply.timed_out, "`timeout`" in reply.error) == ("failed", True, True)
    assert len(mock.calls) <= 1


def test_a_reply_that_is_arriving_is_abandoned_only_at_the_users_timeout_and_is_counted(monkeypatch):
    monkeypatch.setattr(server, "LONGEST_SILENCE", 1.0)
    slow = acting_as("vllm", thinker, pause=0.03)
    with serving(slow) as (backend, _):
        assert answers(backend, questions(1, decoding=FREE))[0].text == "Answer: F"
    with serving(slow, timeout=1.0) as (backend, mock):
        (reply,) = answers(backend, questions(1, decoding=FREE))
    assert (reply.status, reply.timed_out, len(mock.calls)) == ("failed", True, 1)
    assert 0 < reply.usage.output <= 1.25 * mock.calls[0].made


def test_a_reply_that_keeps_breaking_off_is_asked_for_twice_and_counted():
    with serving(lambda call: events([delta(content="word")] * 100)) as (backend, mock):
        (reply,) = answers(backend, questions(1))
    assert (reply.status, reply.usage.output, len(mock.calls)) == ("failed", 200, 2)


def test_time_outs_stop_a_run_only_if_nothing_has_been_answered():
    with serving(lambda call: Response(dripping()), timeout=0.05) as (backend, _):
        assert len(list(answer_all(backend, enumerate(questions(40)), served_by={"mock-1"}))) == 40
        with pytest.raises(CheckFailed, match="timed out"):
            list(answer_all(backend, enumerate(questions(40))))


@pytest.mark.parametrize(
    ("response", "kind", "remedy"),
    [
        (fault(401, "Incorrect API key provided"), InputError, "OPENAI_API_KEY"),
        (gemini(400, "API key not valid. Please pass a valid API key."), InputError, "OPENAI_API_KEY"),
        (fault(404, "The model `mock` does not exist"), InputError, "model's name"),
        (Response({"detail": "Server is pinned to 'x'; requested 'mock'."}, 400), InputError, "model's name"),
        (fault(429, "You exceeded your current quota", code="insufficient_quota"), CheckFailed, "quota"),
        (gemini(429, "Quota exceeded", details=[{"quotaId": "RequestsPerDay"}]), CheckFailed, "quota"),
        (fault(402, "Insufficient credits"), CheckFailed, "quota"),
        (Response({"error": {"code": 402, "message": "Insufficient credits"}}), CheckFailed, "quota"),
        (fault(403, "Forbidden"), InputError, "OPENAI_API_KEY"),
        (fault(429, headers={"Retry-After": "7200"}), CheckFailed, "wait 120 minutes"),
        (fault(400, "At most 1 image(s) may be provided in one request."), InputError, "limit-mm-per-prompt"),
        (fault(400, "image_url is only supported by certain models."), InputError, "vision model"),
    ],
)
def test_a_fault_that_would_fail_every_request_stops_at_once(response, kind, remedy):
    with serving(lambda call: response) as (backend, mock), pytest.raises(kind, match=remedy):
        answers(backend, questions(50))
    assert len(mock.calls) == 1


def test_replies_in_flight_are_kept_when_the_quota_runs_out():
    def respond(call):
        if call.text == "question 2":
            return fault(429, code="insufficient_quota")
        time.sleep(0.05)
        return "Yes"

    got = []
    with serving(respond, concurrency=3) as (backend, mock), pytest.raises(CheckFailed):
        got.extend(tag for tag, _ in backend.answer(enumerate(questions(50))))
    assert len(got) == len(mock.calls) - 1 < 40


def test_a_server_that_always_fails_stops_the_run():
    with (
        serving(lambda call: fault(500), retries=0) as (backend, mock),
        pytest.raises(CheckFailed, match="keeps"),
    ):
        answers(backend, questions(500))
    assert len(mock.calls) < 60


def test_a_server_that_is_not_there_is_bad_input():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1?key={KEY}"
        with pytest.raises(InputError, match="Cannot reach") as raised:
            answers(load_model("openai:mock", ModelOptions(base_url=url)), questions(1))
    assert KEY not in "".join(traceback.format_exception(raised.value))


def test_concurrency_is_reached_and_bounded_and_nothing_is_read_ahead():
    together, read = threading.Barrier(4, timeout=30), []

    def respond(call):
        if 2 <= call.number <= 5:
            together.wait()
        return "Yes"

    with serving(respond, concurrency=4) as (backend, mock):
        source = (read.append(tagged) or tagged for tagged in enumerate(questions(40)))
        for taken, (_, reply) in enumerate(backend.answer(source)):
            assert reply.text == "Yes"
            assert len(mock.calls) <= taken + 4
            assert len(read) <= taken + 4
    assert (mock.most_in_flight, len(mock.calls)) == (4, 40)


def test_a_slow_first_request_holds_the_others_back_only_briefly(monkeypatch):
    monkeypatch.setattr(openai_model, "_HEAD_START", 0.01)
    together = threading.Barrier(3, timeout=30)
    with serving(lambda call: str(together.wait()), retries=0) as (backend, _):
        assert {reply.text for reply in answers(backend, questions(3))} == {"0", "1", "2"}


@pytest.mark.parametrize("place", ["environment", "query", "password"])
def test_the_key_reaches_the_server_and_nothing_else(place, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    secret = "AIza0123456789-secret"
    if place == "environment":
        monkeypatch.setenv("OPENAI_API_KEY", f"{secret}\r\n")
    url = {
        "environment": lambda url: url,
        "query": lambda url: f"{url}?key={secret}",
        "password": lambda url: url.replace("//", f"//me:{secret}@"),
    }[place]

    def respond(call):
        echo = f"{call.path} {call.headers['authorization']} {secret} sk-abc***wxyz"
        responses = [completion(echo, model=secret, reasoning=echo), fault(400, echo), fault(401, echo)]
        return responses[call.number - 1]

    variable = "OPENAI_API_KEY" if place == "environment" else None
    with serving(respond, url, concurrency=1, key_variable=variable) as (backend, mock):
        replies = answers(backend, questions(2))
        with pytest.raises(InputError) as raised:
            answers(backend, questions(1))
    login = base64.b64encode(f"me:{secret}".encode()).decode()
    received = {"environment": f"Bearer {secret}", "query": f"?key={secret}", "password": f"Basic {login}"}
    assert received[place] in mock.calls[0].path + mock.calls[0].headers["authorization"]
    shown = "".join(traceback.format_exception(raised.value))
    written = f"{replies} {json.dumps([backend.identity(), backend.notes()])} {caplog.text} {shown}"
    assert secret not in written + repr(ModelOptions(base_url=url(mock.url)))
    assert login not in written
    assert "wxyz" not in str(raised.value)
    assert backend.identity()["server"] == mock.url


@pytest.fixture
def account(monkeypatch):
    """Everything that the SDK would take from the environment. Each value holds the word "private"."""
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: private-header\nAuthorization: Bearer private")
    monkeypatch.setenv("OTHER_KEY", "other-key")
    return {"authorization", "openai-organization", "openai-project"}


def private(headers):
    return {name.lower() for name, value in headers.items() if "private" in value}


def test_openais_key_goes_to_the_server_in_its_variable_and_to_no_other(account, monkeypatch):
    with MockOpenAI(lambda call: fault(401)) as other, MockOpenAI() as own:
        monkeypatch.setenv("OPENAI_BASE_URL", own.url)
        for url in (None, f"{own.url}/"):
            answers(load_model("openai:mock", ModelOptions(base_url=url)), questions(1))
        for variable, remedy in ((None, "with `key_variable`"), ("OTHER_KEY", "Check OTHER_KEY")):
            with pytest.raises(InputError, match=remedy):
                options = ModelOptions(base_url=other.url, key_variable=variable)
                answers(load_model("openai:mock", options), questions(1))
        assert [private(call.headers) for call in own.calls] == [account, account]
        own.respond = lambda call: Response(b"", 307, {"Location": f"{other.url}/chat/completions"})
        other.respond = lambda call: "Moved"
        assert answers(load_model("openai:mock"), questions(1))[0].text == "Moved"
    assert [private(call.headers) for call in other.calls] == [set()] * 3
    assert other.calls[1].headers["authorization"] == "Bearer other-key"


@pytest.mark.parametrize(
    ("url", "is_openai"),
    [
        (None, True),
        ("https://api.openai.com/v1/", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@example/v1", False),
    ],
)
def test_which_addresses_are_openais(url, is_openai, account):
    """Only the headers are worked out: nothing is sent."""
    assert private(Access.find(url).headers) == (account if is_openai else set())


@pytest.mark.parametrize(
    "url",
    ["", "localhost:8000", "http://127.0.0.1 /v1", "ftp://127.0.0.1/v1", f"http://me:{KEY}@127.0.0.1:x/v1"],
)
def test_a_malformed_address_is_refused_without_being_shown(url):
    with pytest.raises(InputError, match="not a web address") as raised:
        Access.find(url)
    assert KEY not in str(raised.value)


def test_a_key_is_needed_only_without_a_server(monkeypatch):
    with pytest.raises(InputError, match="OPENAI_API_KEY is not set"):
        Access.find(None)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:8000/v1/chat/completions")
    assert Access.find(None).address == "http://127.0.0.1:8000/v1"
    monkeypatch.setenv("OPENAI_API_KEY", "“sk-pasted”")
    with pytest.raises(InputError, match="Copy the key again"):
        Access.find(None)


@pytest.mark.parametrize("written", ["abc+def/ghi=", "abc def/ghi=", "abc%2Bdef%2fghi%3D", "abc%20def/ghi="])
def test_a_key_in_the_query_is_hidden_however_the_server_spells_it(written):
    def respond(call):
        decoded = urllib.parse.unquote(call.path), urllib.parse.unquote_plus(call.path)
        echo = " ".join([call.path, *decoded, *map(urllib.parse.quote_plus, decoded)])
        return fault(400, echo) if call.number == 1 else echo

    with serving(respond, lambda url: f"{url}?key={written}", concurrency=1) as (backend, mock):
        replies = answers(backend, questions(2))
    assert mock.calls[0].path.endswith(written.replace(" ", "%20"))
    assert [(reply.error or reply.text).count("[key]") for reply in replies] == [5, 5]
    assert "ghi" not in str(replies)


def test_a_proxy_is_bypassed_for_this_machine_and_named_otherwise(monkeypatch):
    with MockOpenAI(lambda call: fault(502)) as proxy:
        for name in ("no_proxy", "NO_PROXY", "http_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        with serving(lambda call: "Yes") as (backend, _):
            assert answers(backend, questions(1))[0].text == "Yes"
        assert not proxy.calls
        monkeypatch.setattr(access, "_is_this_machine", lambda host: False)
        with serving(lambda call: "Yes", retries=0) as (backend, _):
            assert "502 through the proxy in HTTP_PROXY" in answers(backend, questions(1))[0].error


def dripping():
    for _ in range(3000):
        time.sleep(0.01)
        yield b" "


@pytest.mark.parametrize("status", [200, 500])
@pytest.mark.parametrize(
    ("body", "error", "timeout"),
    [
        (lambda: itertools.repeat(b" " * 2**16, 2**14), "limit of 8 MiB", 60),
        (
            lambda: itertools.repeat(next(events([delta(content="x" * 2**16)]).body), 2**14),
            "limit of 8 MiB",
            60,
        ),
        (dripping, "`timeout`", 0.1),
    ],
)
def test_a_response_past_a_limit_fails_in_bounded_time_and_memory(body, error, timeout, status):
    kind = {"Content-Type": "text/event-stream"}
    with serving(lambda call: Response(body(), status, kind), timeout=timeout, retries=0) as (backend, _):
        tracemalloc.start()
        (reply,) = answers(backend, questions(1))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (reply.status, error in reply.error, reply.permanent) == ("failed", True, "timeout" not in error)
    assert peak < 32 * 2**20


def test_first_requests_that_all_fail_alike_stop_the_run():
    def respond(call):
        return fault(400, f"The context is 4096 tokens, and you asked for {4200 + call.number}.")

    with serving(respond) as (backend, mock), pytest.raises(InputError, match=r"4096 tokens.*`max_tokens`"):
        list(answer_all(backend, enumerate(questions(500))))
    assert len(mock.calls) <= 24


@pytest.mark.parametrize("refusal", [fault(400, "Too many images in request"), fault(500, "Only one, sorry")])
def test_a_limit_on_pictures_stops_the_run_when_it_is_met(refusal):
    def respond(call):
        return refusal if len(call.body["messages"][0]["content"]) > 2 else "Yes"

    requests = [ask(*[picture(0)] * count, str(n)) for count in (1, 2) for n in range(40)]
    with serving(respond, retries=0) as (backend, mock), pytest.raises(InputError, match="with 1 picture"):
        list(answer_all(backend, enumerate(requests)))
    assert len(mock.calls) <= 40 + 24


def ollama(context):
    """Drops the oldest messages that do not fit, and counts the tokens of the rest."""

    def tokens(content):
        parts = [{"text": content}] if isinstance(content, str) else content
        return sum(len(part["text"].split()) if "text" in part else 300 for part in parts)

    def respond(call):
        sizes = [tokens(message["content"]) for message in call.body["messages"]]
        while sum(sizes) > context and len(sizes) > 1:
            del sizes[0]
        return completion("Yes", usage=(min(sum(sizes), context), 1))

    return respond


SHOT = Message("user", (picture(0), "Which?")), Message("assistant", ("left",))
EIGHT_SHOTS = [ask(picture(1), f"Which {n}?", before=SHOT * 8) for n in range(10)]  # 2,718 tokens


@pytest.mark.parametrize("requests", [EIGHT_SHOTS, [ask("word " * 3000)]])
def test_a_prompt_that_the_server_cut_stops_the_run(requests):
    got = []
    with serving(ollama(2048)) as (backend, _), pytest.raises(InputError, match="OLLAMA_CONTEXT_LENGTH"):
        got.extend(backend.answer(enumerate(requests)))
    assert not got


@pytest.mark.parametrize(
    ("respond", "read", "probes"),
    [
        (ollama(4096), 2718, 1),
        (ollama(2719), 2718, 1),
        (lambda call: completion("Yes", usage=(1000, 1)), 1000, 2),
    ],
)
def test_a_prompt_that_fits_is_checked_once_and_its_usage_is_kept(respond, read, probes):
    with serving(respond) as (backend, mock):
        assert {reply.usage for reply in answers(backend, EIGHT_SHOTS)} == {Usage(read, 1)}
    assert len(mock.calls) == 10 + probes


YES_OR_NO = schema(answer={"enum": ["Yes", "No"]})


@pytest.mark.parametrize("text", ['{"answer": "No"}', '{"answer": "Maybe"}', "No"])
def test_a_schema_is_sent_and_a_server_that_ignores_it_is_named(text, caplog):
    cache._warn_once.cache_clear()
    with serving(lambda call: text, template_args={"enable_thinking": False}) as (backend, mock):
        in_order(answer_all(backend, enumerate(questions(2, schema=YES_OR_NO))), 2)
    assert mock.calls[0].body["response_format"]["json_schema"]["schema"] == YES_OR_NO
    assert mock.calls[0].body["chat_template_kwargs"] == {"enable_thinking": False}
    ignored = text != '{"answer": "No"}'
    assert caplog.text.count("ignores the JSON schema") == ("schema_ignored" in backend.notes()) == ignored


@pytest.mark.parametrize(("dialect", "calls"), [("vllm", 3), ("openai", 3), ("vllm-no-parser", 1 + 2 * 3)])
def test_a_schema_does_not_silence_a_thought(dialect, calls):
    def solver(call):
        found = "Yes" if call.may_think or "So it is Yes" in call.texts else "No"
        return "step " * 100, json.dumps({"answer": found}) if call.schema else f"So it is {found}"

    with serving(acting_as(dialect, solver)) as (backend, mock):
        replies = answers(backend, questions(3, decoding=FREE, schema=YES_OR_NO))
    assert ({reply.text for reply in replies}, len(mock.calls)) == ({'{"answer": "Yes"}'}, calls)
    assert all(reply.usage.output > 100 for reply in replies)
    assert sum(reply.usage.output for reply in replies) == sum(call.made for call in mock.calls)


def test_a_model_that_does_not_think_is_asked_without_the_schema_only_once():
    with serving(acting_as("vllm-no-parser", lambda call: '{"answer": "No"}')) as (backend, mock):
        answers(backend, questions(20, schema=YES_OR_NO))
    assert Counter(call.schema is None for call in mock.calls) == {False: 20, True: 1}


def test_a_refused_schema_stops_the_run_unless_it_is_a_hint():
    def respond(call):
        return fault(400, "This model has no json_schema mode.") if "response_format" in call.body else "No"

    with serving(respond) as (backend, _):
        (reply,) = answers(backend, questions(1, schema=YES_OR_NO, schema_required=False))
        assert (reply.text, backend.notes()["adapted"]) == ("No", {"response_format": "left out"})
        with pytest.raises(InputError, match="refuses a JSON schema"):
            answers(backend, questions(1, schema=YES_OR_NO))


def test_ctrl_c_does_not_wait_for_requests_in_flight(data, tmp_path):
    arrived, release = threading.Event(), threading.Event()

    def respond(call):
        arrived.set()
        release.wait(120)
        return "Yes"

    with MockOpenAI(respond) as mock:
        arguments = [
            "eval",
            data("pendulum"),
            "--model",
            "openai:mock",
            "--base-url",
            mock.url,
            "-o",
            tmp_path / "run",
        ]
        process = subprocess.Popen(
            [sys.executable, "-m", "dolab.cli", *arguments], stderr=subprocess.PIPE, text=True
        )
        try:
            assert arrived.wait(60)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=30)
        finally:
            process.kill()
            release.set()
    assert process.returncode != 0
    assert "Traceback" not in errors
