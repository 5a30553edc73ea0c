"""The reply cache sends each request once, and never confuses two."""

import itertools
import json
import os
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from asking import ask, in_order, picture, schema

from dolab import CheckFailed
from dolab.evaluators.backends import cache
from dolab.evaluators.backends.dry_run import DryRun, Forecast
from dolab.evaluators.backends.messages import Decoding, Message, Picture, Reply, Request, Usage


class Counting:
    """A back end that reads three requests ahead, and answers them backwards."""

    ranks_options = True
    served_by = "v1"

    def __init__(self, status="ok", **identity):
        self.status, self.asked = status, []
        self.identity = lambda: {"model": "counting", "revision": "1", **identity}

    def answer(self, requests):
        while batch := list(itertools.islice(requests, 3)):
            for tag, request in reversed(batch):
                self.asked.append(request)
                text = f"{request.messages[-1].parts[-1]} \ud83d"
                yield (
                    tag,
                    Reply(
                        text,
                        self.status,
                        reasoning="é",
                        log_likelihoods=(-0.1, -2.5),
                        served_by=self.served_by,
                        usage=Usage(7, 2),
                    ),
                )


def cached(backend, requests, **settings):
    return in_order(cache.answer_all(backend, enumerate(requests), **settings), len(requests))


def test_a_reply_comes_back_whole_and_equal_requests_are_sent_once():
    requests = [
        ask(picture(n % 2), f"question {n % 4}", decoding=Decoding(2)) for n in (0, 0, 1, 2, 4, 3, 5, 6)
    ]
    first, second = Counting("truncated"), Counting()
    replies = cached(first, requests)
    assert [reply.text[:10] for reply in replies] == [request.messages[0].parts[1] for request in requests]
    assert cached(second, requests) == replies
    assert (len(first.asked), len(second.asked)) == (4, 0)
    assert sum(not reply.cached for reply in replies) == 4
    assert all(reply.cached for reply in cached(second, requests))


@pytest.mark.parametrize("limit", [None, 3])
def test_a_reply_that_a_servers_context_cut_is_asked_again_of_the_same_weights(limit):
    requests = [ask("question", decoding=Decoding(limit))]
    statuses = [cached(Counting(status), requests)[0].status for status in ("truncated", "ok", "refused")]
    assert statuses == ["truncated", "ok", "ok"]


def test_every_part_of_a_request_is_in_the_key():
    base = ask(picture(0), "ab")
    reshaped = Picture(lambda: picture(0).read().reshape(16, 64, 3))
    others = [
        ask(picture(1), "ab"),
        ask(reshaped, "ab"),
        ask("ab", picture(0)),
        ask(picture(0), "a", "b"),
        ask(picture(0).digest, "ab"),
        ask(picture(0), "ab", before=(Message("system", ("",)),)),
        Request((Message("assistant", base.messages[0].parts),), base.decoding),
        Request((Message("assistant", base.messages[0].parts, "a thought"),), base.decoding),
        ask(Picture(picture(0).read, least_size=32), "ab"),
        replace(base, options=("Yes", "No")),
        replace(base, schema=schema(a={}, b={})),
        replace(base, schema=schema(a={}, b={}) | {"properties": {"b": {}, "a": {}}}),
        *(replace(base, decoding=each) for each in (Decoding(11), Decoding(10, 1.0), Decoding(10, seed=0))),
    ]
    keys = {cache.request_key({"model": "a"}, request) for request in (base, *others)}
    keys.add(cache.request_key({"model": "a", "revision": "2"}, base))
    assert len(keys) == len(others) + 2
    assert cache.request_key({"model": "a"}, ask(picture(0), "ab")) in keys


def store(request, row):
    cached(Counting(), [request])
    with closing(sqlite3.connect(Path(os.environ["DOLAB_CACHE"]) / cache.FILE_NAME)) as database, database:
        database.execute("UPDATE replies SET reply = CAST(? AS TEXT), stored = NULL", [row])


def test_keys_and_rows_of_the_first_release_still_hit():
    request = ask(picture(0), "ab")
    for same in (request, replace(request, schema=schema(a={}), schema_required=False)):
        assert (
            cache.request_key({"model": "a"}, same)
            == "de0ce6cb49c7a4f7fd379e4497cd855e150d0c1fed76aa6d13b7c09f91d3a3f2"
        )
    row = {"text": "Old", "status": "ok", "error": "", "reasoning": "", "log_likelihoods": []}
    store(request, json.dumps(row | {"served_by": ""}))
    assert cached(Counting(), [request]) == [Reply("Old")]


@pytest.mark.parametrize(
    "row",
    [None, "{", "[]", "{}", '{"text": 1}', '{"text": "", "status": "?"}', b"\xff", "[" * 5000],
    ids=range(8),
)
def test_a_damaged_row_is_asked_again_and_replaced(row):
    store(ask("question"), row)
    backend = Counting()
    for _ in range(2):
        assert cached(backend, [ask("question")])[0].text.startswith("question")
    assert len(backend.asked) == 1


def test_a_dry_run_finds_what_is_cached_and_estimates_the_rest():
    known, new = ask("known"), ask(picture(0, 56), "x" * 40)
    (reply,) = cached(Counting(), [known])
    backend, forecast = Counting(), Forecast()
    dry_run = DryRun(backend)
    texts = [dry_run.ask(request, "Yes, it does", (56, 56), forecast) for request in (known, new, new)]
    assert (texts, backend.asked) == ([reply.text, "Yes, it does", "Yes, it does"], [])
    assert forecast == Forecast(requests=3, uncached=1, input=10 + 4 + 4, output=4, output_limit=10)


def test_failures_stop_a_run_only_if_they_come_first_and_are_new():
    requests = [ask(f"question {n}") for n in range(30)]
    with pytest.raises(CheckFailed, match="first 16 requests"):
        cached(Counting("failed"), requests)
    assert len(cached(Counting("failed"), requests, retried=30)) == 30
    cached(Counting(), requests[:1])
    assert len(cached(Counting("failed"), requests)) == 30


def test_failures_and_other_models_replies_are_not_reused():
    backends = Counting("failed"), Counting(), Counting(revision="2")
    for backend in backends:
        cached(backend, [ask("question")])
    assert [len(backend.asked) for backend in backends] == [1, 1, 1]


def test_a_reply_is_stored_before_it_is_yielded():
    stream = cache.answer_all(Counting(), enumerate([ask("question")]))
    next(stream)
    other = Counting()
    cached(other, [ask("question")])
    assert not other.asked


def test_without_the_cache_nothing_is_read_or_written():
    backend = Counting()
    cached(backend, [ask("question")] * 2, cache=False)
    assert len(backend.asked) == 2
    assert not list(Path(os.environ["DOLAB_CACHE"]).iterdir())


def test_a_long_run_of_known_replies_is_not_held_in_memory(monkeypatch):
    monkeypatch.setattr(cache, "_MOST_HELD", 10)
    cached(Counting(), [ask("known")])
    read = []
    texts = ["new", *["known"] * 50, *["newer"] * 50, "newest"]
    source = (read.append(number) or (number, ask(text)) for number, text in enumerate(texts))
    for taken, (number, reply) in enumerate(cache.answer_all(Counting(), source)):
        assert reply.text.split()[0] == texts[number]
        assert len(read) <= taken + 13
    assert taken == len(texts) - 1


def test_replies_of_unpinned_weights_are_shared_within_a_run_and_never_across_runs():
    backends = Counting(revision=None), Counting(revision=None)
    for backend in backends:
        replies = cached(backend, [ask("question"), ask("other"), ask("third"), ask("question")])
        assert (len(backend.asked), replies[-1].cached) == (3, True)
    assert not list(Path(os.environ["DOLAB_CACHE"]).iterdir())


@pytest.mark.parametrize("use_cache", [True, False])
def test_a_reply_from_another_model_stops_the_run_and_is_not_kept(use_cache):
    backend, names = Counting(), set()
    cached(backend, [ask("first")], served_by=names, cache=use_cache)
    backend.served_by = "v2"
    with pytest.raises(CheckFailed, match=r"'v2'.*'v1'"):
        cached(backend, [ask("second")], served_by=names, cache=use_cache)
    assert cached(Counting(), [ask("second")])[0].served_by == "v1"


def test_a_dry_run_takes_no_limit_for_a_long_reply():
    forecast = Forecast()
    DryRun(None).ask(ask("1+2=3", decoding=Decoding()), "Yes", (0, 0), forecast)
    assert forecast == Forecast(requests=1, uncached=1, input=5 + 4, output=1, output_limit=2**17)


@pytest.mark.parametrize("damage", ["not a database", "not a folder"])
def test_a_cache_that_cannot_be_used_costs_a_warning_and_no_answer(damage, tmp_path, monkeypatch, caplog):
    (tmp_path / cache.FILE_NAME).write_text("damaged " * 200)
    monkeypatch.setenv("DOLAB_CACHE", str(tmp_path / ("" if damage == "not a database" else cache.FILE_NAME)))
    assert cached(Counting(), [ask("question")])[0].status == "ok"
    assert "Going on without the reply cache" in caplog.text
