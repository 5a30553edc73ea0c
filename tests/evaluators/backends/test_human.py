"""human: a person answers in a real browser, and nobody else can."""

import json
import re
import threading
import time
from concurrent.futures import Future
from contextlib import closing
from functools import partial

import httpx2
import numpy as np
import PIL.Image
import pytest
from asking import ask, in_order, picture, schema
from places import ROOT
from relay import Relay

import dolab
from dolab.evaluators.backends.cache import answer_all
from dolab.evaluators.backends.loading import load_model
from dolab.evaluators.backends.messages import Message

YES_OR_NO = schema(answer={"enum": ["Yes", "No"]})
SUITE = ROOT / "tests" / "released" / "suite-1-simulated.h5"
MARKUP = "<img src=x onerror=\"document.title='hit'\"> & </script>"


@pytest.fixture
def start(caplog):
    """`start(work)` runs `work()` in a thread, and gives the address that it prints and its future result."""

    def start(work):
        caplog.clear()
        result = Future()

        def run():
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while not (address := re.search(r"http://127\.0\.0\.1:\S+", caplog.text)):
            assert not result.done(), result.result()
            time.sleep(0.01)
        return address[0], result

    return start


def asking(*requests, name="Rater 1"):
    def work():
        with closing(load_model("human", name=name)) as backend:
            return in_order(answer_all(backend, enumerate(requests)), len(requests))

    return work


def send(url, question=None, headers=None, **entries):
    with httpx2.Client(trust_env=False, timeout=30) as client:
        question = question or re.search(r'name="question" value="(\w+)"', client.get(url).text)[1]
        return client.post(url, data={"question": question, **entries}, headers=headers)


def ready(page):
    page.wait_for_selector("form:not([inert])")
    return page


@pytest.fixture
def page(chromium):
    with chromium.new_context(viewport={"width": 1280, "height": 720}) as context:
        yield context.new_page()


@pytest.mark.parametrize("width", [1280, 390])
def test_every_kind_of_answer_by_keys_and_by_clicks(chromium, start, width):
    form = schema(
        reasoning={"type": "string"},
        light={"enum": ["left", "center", MARKUP]},
        lamps={"type": "array", "items": schema(on={"type": "boolean"}), "minItems": 1},
        moved={"type": "array", "items": {"enum": ["a", "b", "c"]}},
        score={"type": "number", "minimum": 0, "maximum": 1},
    )
    shot = Message("user", (MARKUP, picture(0))), Message("assistant", ("left",))
    url, replies = start(
        asking(
            ask("Wide?", picture(1, 700), before=shot, schema=YES_OR_NO),
            ask("Score?", options=("0", "0.5", "1")),
            ask(picture(2), schema=form),
            ask("Anything?"),
        )
    )
    with chromium.new_context(viewport={"width": width, "height": 800}) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text))
        page.goto(url)
        assert page.locator("article p").all_inner_texts() == [MARKUP, "left", "Wide?"]
        assert page.evaluate("[...document.images].map((image) => image.naturalWidth)") == [32, 700]
        page.locator(".picture").last.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        with page.expect_navigation():
            ready(page).keyboard.press("n")
        page.reload()
        assert page.inner_text("#done") == "1 done"
        with page.expect_navigation():
            page.get_by_role("button", name="0.5").click()
        ready(page).fill("textarea", "Because é")
        page.click("#send")  # incomplete, so it stays
        page.keyboard.press("<")
        page.keyboard.press("3")
        page.keyboard.press("n")
        page.close()

        page = context.new_page()
        page.on("pageerror", errors.append)
        page.goto(url)
        ready(page).keyboard.type("ca")
        page.fill("[type=number]", "0.25")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        with page.expect_navigation():
            page.keyboard.press("Enter")
        ready(page).fill("textarea", "Two\nlines")
        page.click("#send")
        assert "last question" in page.inner_text("h1")
    chosen, ranked, filled, free = replies.result(30)
    assert (chosen.text, ranked.text, free.text) == ('{"answer": "No"}', "0.5", "Two\nlines")
    assert json.loads(filled.text) == {
        "reasoning": "Because é",
        "light": MARKUP,
        "lamps": [{"on": False}],
        "moved": ["a", "c"],
        "score": 0.25,
    }
    assert chosen.seconds > 0
    assert not errors


def test_a_double_click_answers_one_question(page, start):
    url, replies = start(asking(*(ask(f"Number {n}?", options=("Yes", "No")) for n in range(3))))
    page.clock.install()
    page.goto(url)
    page.clock.pause_at(time.time() + 600)
    box = ready(page).get_by_role("button", name="Yes").bounding_box()
    click = partial(page.mouse.click, box["x"] + 5, box["y"] + 5)
    with page.expect_navigation():
        click()
    click()  # the next question has come between the two clicks
    page.keyboard.press("y")
    page.clock.run_for(1000)
    assert page.inner_text("article") == "Number 1?"
    with page.expect_navigation():
        page.get_by_role("button", name="No").dblclick()
    assert (page.inner_text("article"), page.get_by_role("alert").count()) == ("Number 2?", 0)
    send(url, answer=1)
    assert [reply.text for reply in replies.result(30)] == ["Yes", "No", "No"]


def test_a_stale_tab_is_told_that_its_answer_was_not_saved(page, start):
    url, replies = start(asking(*(ask(text, options=("Yes", "No")) for text in ("First?", "Second?"))))
    page.goto(url)
    send(url, answer=1)
    page.get_by_role("button", name="Yes").click()
    assert "not saved" in page.get_by_role("alert").inner_text()
    assert page.inner_text("article") == "Second?"
    send(url, answer=1)
    assert [reply.text for reply in replies.result(30)] == ["No", "No"]


@pytest.mark.parametrize("sides", [[96], [1147], [512, 512]])
def test_a_question_opens_on_its_pictures_and_they_enlarge_to_the_window(page, start, sides):
    shot = Message("user", (picture(0, 512),)), Message("assistant", ("Yes",))
    parts = [part for side in sides for part in ("Caption:", picture(1, side))]
    url, replies = start(asking(ask("A line.\n" * 60, *parts, "Why?", before=shot, options=("Yes", "No"))))
    page.goto(url)
    images = ready(page).locator("article:last-child img").all()
    top = page.locator("header").bounding_box()["height"]
    boxes = [image.bounding_box() for image in images]
    assert all(top <= box["y"] <= 721 - box["height"] for box in boxes), boxes
    images[0].click()
    large = page.locator("dialog img").bounding_box()
    assert (large["y"], large["height"], large["width"]) == (0, *[max(720, sides[0])] * 2)
    page.keyboard.press("Escape")
    assert not page.locator("dialog").is_visible()
    send(url, answer=0)
    replies.result(30)


def test_a_move_holds_only_what_the_person_chose(page, start, data, tmp_path):
    url, finished = start(
        lambda: dolab.evaluate(data("rewired"), "human", tmp_path, tasks="experiment", trials=1, limit=1)
    )
    page.goto(url)
    ready(page).keyboard.press("t")
    name = page.locator("legend").nth(1).inner_text().removeprefix("hold: ")
    page.locator("fieldset").nth(1).get_by_role("radio", name="on").check()
    with page.expect_navigation():
        page.click("#send")
    ready(page)
    answer_everything(url)
    (record,) = finished.result(30).records()
    assert record["turns"][0]["parsed"] == {name: "on"}


def test_a_restart_keeps_the_address_and_the_count(page, start, data, tmp_path):
    def stop_at_two(done, total):
        if done == 2:
            raise KeyboardInterrupt

    work = partial(dolab.evaluate, data("pendulum"), "human", tmp_path, tasks="structure", limit=1, name="A")
    url, stopped = start(partial(work, progress=stop_at_two))
    for _ in range(2):
        send(url, **{"answer-0": 0})
    assert isinstance(stopped.exception(30), KeyboardInterrupt)
    again, finished = start(work)
    page.goto(url)
    assert (again, page.inner_text("#done")) == (url, "2 of 12 done")

    # Its port is taken now, so the same rater's other run has an address of its own.
    other, replies = start(asking(ask("Other?", options=("Yes", "No")), name="A"))
    assert other.partition("?")[2] != url.partition("?")[2]
    send(other, answer=0)
    answer_everything(url)
    assert (replies.result(30)[0].text, finished.result(30).summary["complete"]) == ("Yes", True)


def test_only_the_page_itself_can_answer_and_only_its_own_question(start):
    url, replies = start(asking(ask("First?", schema=YES_OR_NO), ask("Second?", schema=YES_OR_NO)))
    with httpx2.Client(trust_env=False, timeout=30) as client:
        first = re.search(r'name="question" value="(\w+)"', client.get(url).text)[1]
        for wrong in (url.partition("?")[0], url[:-1], f"{url}é"):
            assert client.get(wrong).status_code == send(wrong, first, **{"answer-0": 0}).status_code == 403
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Host": "other.test"}):
        assert send(url, first, headers, **{"answer-0": 0}).status_code == 403
    for entries in ({}, {"answer-0": 2}, {"answer-0": "x"}):
        assert "not a possible answer" in send(url, **entries).text
    for _ in range(2):
        assert "Second?" in send(url, first, **{"answer-0": 1}).text
    send(url, **{"answer-0": 0})
    assert [json.loads(reply.text)["answer"] for reply in replies.result(30)] == ["No", "Yes"]


def test_raters_are_told_apart_and_never_share_answers(start):
    for choice, text in enumerate(["Yes", "No"]):
        url, replies = start(asking(ask("Same?", options=("Yes", "No")), name=None))
        send(url, answer=choice)
        assert replies.result(30)[0].text == text
    assert load_model("human", name="A").identity() != load_model("human", name="B").identity()


def answer_everything(url):
    """Take the first choice of every control, and return the pages that were shown."""
    with httpx2.Client(trust_env=False, timeout=30) as client:
        pages = [client.get(url).text]
        while "last question" not in pages[-1]:
            assert "<textarea" not in pages[-1]
            entries = re.findall(r'name="(question|answer[-\d]*)" value="(\w+)"', pages[-1])
            pages.append(client.post(url, data=dict(reversed(entries)) | {"milliseconds": 1500}).text)
    return pages


def test_a_person_answers_every_task_with_buttons(start, data, tmp_path):
    file = data("pendulum")
    url, finished = start(lambda: dolab.evaluate(file, "human", tmp_path / "run", limit=4, name="A"))
    pages = answer_everything(url)
    records = list(finished.result(30).records())
    progress = re.findall(r"\d+ of \d+ done", "".join(pages))
    assert progress == [f"{done} of {len(records)} done" for done in range(len(records) + 1)]
    assert finished.result().summary["model"] == "A"
    with pytest.raises(dolab.InputError, match="rater"):
        dolab.evaluate(file, "human", tmp_path / "run", limit=4, name="B")
    assert len({record["task"] for record in records}) == 4
    for record in records:
        given = json.loads(record["reply"])
        assert (record["parsed"], record["seconds"]) == (given.get("answer", given), 1.5)


def test_a_person_stays_on_one_page_through_the_rounds_of_a_horizon(start, tmp_path):
    url, finished = start(lambda: dolab.horizon(Relay, "human", tmp_path, questions=18, state="text"))
    assert "17 of 18 done" in "".join(answer_everything(url))
    assert finished.result(30).summary["horizons"][0]["n"] == 18


def test_a_judges_count_outlasts_a_restart(start, tmp_path):
    def judge():
        url, finished = start(lambda: dolab.calibrate_judge(SUITE, "human", out=tmp_path, limit=1))
        pages = answer_everything(url)
        finished.result(30)
        return re.findall(r"\d+ of \d+ done", "".join(pages))

    whole, records = judge(), tmp_path / "records.jsonl"
    records.write_text("".join(records.read_text().splitlines(keepends=True)[:2]))
    assert judge() == whole[2:]


def test_a_person_judges_in_a_shuffled_order(start, tmp_path):
    url, finished = start(
        lambda: dolab.calibrate_judge(SUITE, "human", out=tmp_path, limit=2, name="Rater 1")
    )
    pages = answer_everything(url)
    run = finished.result(30)
    assert (run.settings["judge"]["rater"], run.summary["complete"]) == ("Rater 1", True)
    assert {verdict.score for image in run.images for verdict in image.verdicts} == {0}
    assert "11 of 12 done" in pages[-2]
    assert {verdict.seconds for image in run.images for verdict in image.verdicts} == {1.5}
    shown = list(dict.fromkeys(re.findall(r'<img src="([^"]+)', "".join(pages))))
    stored = [np.array(PIL.Image.open(tmp_path / image.drawing.path)) for image in run.images]
    in_run_order = [dolab.Picture(pixels.copy).data_url() for pixels in stored]
    assert shown != in_run_order
    assert sorted(shown) == sorted(in_run_order)
