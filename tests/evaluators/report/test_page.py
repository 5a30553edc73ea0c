"""The report in a real browser, opened from a file as its readers open it."""

import itertools
import random
import shutil
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest
from cf_helpers import asked, by_level, by_shade, item, reply, shade, shown, small_suite
from report_helpers import (
    LONG,
    MARKUP,
    NAME,
    compiles_and_fits,
    hostile_cf_run,
    hostile_run,
    scripted_run,
    stem_of,
)
from vlm_toy import records_of, result_of, write_toy

import dolab
from dolab.evaluators.report import samples
from dolab.evaluators.runs.formatting import PERCENT, SHARE

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
LONG_NAME = "python:models/m.py:a_rather_long_name"


def skilled(share):
    rng = random.Random(share)
    return lambda record: None if rng.random() < share else {"structure": "Yes"}.get(record["task"], "fan")


def vlm_runs(folder, flow):
    """Eleven models, of which "best" makes no mistake at 0 shots, and "learner" none at 2."""
    toy, tasks = write_toy(folder / "desk.h5"), ["structure", "target", "counterfactual"]
    guesses = dolab.evaluate(
        toy, "baseline:random", folder / "random", tasks=tasks, shots=[0, 2], seeds=[0, 1]
    )
    answers = {
        "best": lambda record: "?" * record["shots"],
        "learner": lambda record: "Yes" * (not record["shots"]),
        "mute": lambda record: "Hmm.",
        **{f"model-{number}": skilled(0.05 * number) for number in range(1, 6)},
    }
    return [
        guesses,
        *(scripted_run(guesses, folder / name, answer) for name, answer in answers.items()),
        scripted_run(guesses, folder / "long", skilled(0.1), name=LONG_NAME),
        hostile_run(toy, folder / "hostile"),
        dolab.evaluate(
            flow, "baseline:oracle", folder / "strict", tasks="counterfactual", protocol="strict", limit=3
        ),
    ]


def strict_runs(folder, data):
    """Scenes with steps in each way of asking, episodes, and a priced model with 81 of 144 answers right."""

    def oracle(out, files, **settings):
        return dolab.evaluate(files, "baseline:oracle", folder / out, protocol="strict", **settings)

    mirrors = [folder / f"mirrors-{steps}.h5" for steps in (128, 2)]
    for path, steps in zip(mirrors, (128, 2), strict=True):
        dolab.generate("mirrors", 2, out=path, style="flat", parameters={"steps": steps}).close()
    source = oracle("source", data("flow"), tasks="structure", limit=12, name="Priced", price="2,10")
    asked = itertools.count()

    def answer(record):
        return None if next(asked) < 81 else {"yes": "No", "no": "Yes"}[record["answer"]]

    return [
        oracle("mirrors", mirrors, tasks=["perceive", "counterfactual"]),
        oracle("mirrors-text", mirrors, tasks="counterfactual", state="text"),
        oracle("episodes", data("rewired"), tasks="structure", limit=2),
        scripted_run(source, folder / "priced", answer, usage={"input": 1000, "output": 50}),
    ]


def cf_runs(folder):
    for name in ("hostile-cf", "gated"):
        (folder / name).mkdir()
    suite = small_suite(folder / "gated", items=[item("rule_decoupling", "cf", 2, "rule")])
    simulated = folder / "simulated.h5"
    dolab.build_suite("simulated", out=simulated, n=2, scenes=["pendulum"], size=96, style="flat").close()

    def lenient(messages):
        return reply([1] * len(asked(shown(messages)[0])))

    fair = dolab.run_suite(suite, by_level, by_shade, out=folder / "fair")
    elsewhere = shutil.copytree(fair.folder / "images", folder / "elsewhere")
    min(elsewhere.rglob("*.png")).unlink()
    return [
        hostile_cf_run(folder / "hostile-cf"),
        dolab.run_suite(
            suite, lambda prompt: shade(0.25, prompt), by_shade, out=folder / "dark", diagnostics=True
        ),
        fair,
        dolab.run_suite(suite, f"folder:{elsewhere}", by_shade, out=folder / "lacking", name="Lacking"),
        dolab.run_suite(
            suite,
            lambda prompt: shade(1),
            by_shade,
            out=folder / "rewritten",
            rewriter=lambda _: "A plain leaf.",
        ),
        dolab.run_suite(simulated, "baseline:prior", lenient, out=folder / "prior"),
        dolab.run_suite(simulated, "baseline:prior", "baseline:oracle", out=folder / "oracle"),
        dolab.calibrate_judge(simulated, lenient, out=folder / "calibration", near_misses=True),
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, data):
    """One report for all the tests, on a page that has had to leave samples out."""
    folder = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOLAB_CACHE", str(folder / "cache"))
        patch.setattr(samples, "MOST_SAMPLES", 1500)
        runs = [*vlm_runs(folder, data("flow")), *strict_runs(folder, data), *cf_runs(folder)]
        dolab.report(
            runs, folder / "report.html", tables=folder / "files", figures=folder / "files", title=MARKUP
        )
    return folder


@pytest.fixture(scope="module")
def opened(chromium, folder):
    page, address = chromium.new_page(), (folder / "report.html").as_uri()
    faults = []
    page.on("request", lambda sent: sent.url.startswith((address, "data:")) or faults.append(sent.url))
    page.on("console", lambda message: faults.append(message.text))  # where a blocked request is told of
    page.on("pageerror", lambda error: faults.append(error.message))
    page.goto(address)
    return page, faults


@pytest.fixture
def page(opened):
    """Every test also shows that the page made no request, logged no error and ran nobody's markup."""
    page, faults = opened
    page.set_viewport_size(DESKTOP)
    go(page, "glance", protocol="paper", shots=0)
    yield page
    assert not faults
    assert page.evaluate("window.broken") is None
    assert page.locator("img:not([src^='data:image/']), pre *, td b").count() == 0


def go(page, anchor, **parameters):
    """Open an address, and return the section that shows."""
    page.goto(f"{page.url.partition('#')[0]}#{anchor}?{urlencode(parameters)}")
    page.wait_for_function("() => !location.hash.endsWith('?')")
    page.wait_for_selector(
        f"#{anchor} " + (".count:not(:empty)" if anchor in ("samples", "images") else "h2")
    )
    return page.locator(f"#{anchor}")


def choose(page, anchor="samples", text="", **chosen):
    """Set these filters by hand, and return what the browser says it found."""
    section = go(page, anchor)
    for name, value in chosen.items():
        section.locator(f"[name={name}]").select_option(value=value)
    section.locator(".filters input").fill(text)
    return section.locator(".count").inner_text()


def finding(page, title):
    return page.locator("#glance .finding:visible").filter(has=page.get_by_role("heading", name=title))


def on_screen(locator):
    """Whether the element is in the window, with nothing over it."""
    return locator.evaluate(
        """element => {
            const {left, top, width, height, right, bottom} = element.getBoundingClientRect();
            const found = document.elementFromPoint(left + width / 2, top + height / 2);
            return left >= 0 && right <= innerWidth + 1 && bottom <= innerHeight && element.contains(found);
        }"""
    )


def test_the_first_screen_answers_for_the_shots_that_the_reader_picks(page):
    card = finding(page, "Intervention target")
    assert card.locator(".answer").inner_text().split() == ["best", "100.0"]
    assert all(words in card.inner_text() for words in ("noise", "Beats chance (33.3)", "Beats blind"))
    assert all(on_screen(each) for each in page.locator("#glance .finding:visible ul").all()[:3])
    assert page.locator("main > section:visible").count() == 1
    page.locator("#glance").get_by_label("2", exact=True).check()
    assert card.locator(".answer b").inner_text() == "learner" and "shots=2" in page.url
    assert "0-shot" in finding(page, "Structure").inner_text()
    card.get_by_role("link").click()
    ranking = page.locator("#task-target table:visible").first
    assert ranking.locator("td").first.inner_text() == "learner"
    page.reload()
    assert ranking.locator("td").first.inner_text() == "learner"


def test_protocols_show_one_at_a_time(page):
    page.locator("#glance").get_by_label("strict", exact=True).check()
    assert finding(page, "Intervention target").count() == 0
    assert "ONLY MODEL\n\nbaseline:oracle" in finding(page, "Counterfactual").inner_text()


def test_the_view_of_the_samples_outlives_a_reload_and_going_back(page):
    choose(page, task="target", outcome="wrong", text="fan")
    page.click("#samples .next")
    address, cards = page.url, page.inner_text("#samples .cards")
    assert address.endswith("#samples?task=target&outcome=wrong&text=fan&page=2")

    def leave_and_go_back(address):
        page.goto(address)
        page.go_back()

    for step in (
        page.reload,
        lambda: leave_and_go_back("about:blank"),
        lambda: leave_and_go_back(address.partition("#")[0] + "#runs"),
    ):
        step()
        page.wait_for_selector("#samples .card")
        assert (page.url, page.inner_text("#samples .cards")) == (address, cards)
        assert page.input_value("[name=outcome]") == "wrong" and page.evaluate("scrollY") == 0


def test_on_a_phone_a_score_stays_with_its_name_and_its_baselines(page):
    page.set_viewport_size(PHONE)
    card = finding(page, "Intervention target")
    card.evaluate("card => card.scrollIntoView()")
    assert all(map(on_screen, card.locator("h3, .answer, .baseline").all()))
    row = go(page, "task-target").locator("#table-paper-target-ranking-0-shot tbody tr").nth(1)
    row.evaluate("row => row.scrollIntoView()")
    assert all(map(on_screen, row.locator(".key, [data-name=accuracy], [data-name^=against]").all()))
    go(page, "task-counterfactual").locator("summary:visible", has_text="Scores:").click()
    table = page.locator("#table-paper-counterfactual")
    table.evaluate("table => { table.parentNode.scrollIntoView(); table.parentNode.scrollBy(999, 400); }")
    row = table.locator("tbody tr", has_text="model-2").first
    together = [
        table.locator(".names th").last,
        row.locator("td").first,
        row.locator("td").last,
        table.locator("td").last,
    ]
    assert table.evaluate("table => table.parentNode.scrollTop") > 0 and all(map(on_screen, together))


def test_no_section_is_wider_than_a_phone(page):
    page.set_viewport_size(PHONE)
    for anchor in page.locator("main > section").evaluate_all("all => all.map(section => section.id)"):
        go(page, anchor).evaluate(
            "section => section.querySelectorAll('details').forEach(x => x.open = true)"
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], anchor
    page.reload()


def test_the_keyboard_goes_on_from_the_first_new_card(page):
    go(page, "samples").locator(".more").focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    assert page.inner_text("#samples .count").startswith("9–")
    assert page.locator("#samples .card").first.evaluate("card => card.contains(document.activeElement)")


def test_filters_find_what_the_records_hold(page, folder):
    records = [r for r in records_of(folder / "random") if (r["task"], r["shots"]) == ("target", 0)]
    right = [record for record in records if record["parsed"] == record["answer"]]
    found = choose(page, model="baseline:random", task="target", shots="0", outcome="right")
    assert found == f"1–8 of {len(right)}"
    assert set(page.locator("#samples .card h4").all_text_contents()) == {"desk · targetright"}
    card = page.locator("#samples .card").first
    card.locator("summary").click()
    assert card.locator("pre").all_inner_texts() == [right[0]["prompt"], right[0]["reply"]]
    assert card.locator("td").last.inner_text() == right[0]["answer"]
    assert choose(page, scene="flow", outcome="failed") == "No sample matches."
    assert page.locator("#samples .card").count() == 0


def test_search_looks_only_at_prompts_and_replies(page):
    assert choose(page, text="wrong") == choose(page, text="learner") == "No sample matches."
    assert choose(page, text="hmm") == choose(page, model="mute") != "No sample matches."


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_a_chosen_models_name_shows_whole(page, size):
    page.set_viewport_size(size)
    choose(page, model=LONG_NAME)
    room = """select => {
        const pen = document.createElement("canvas").getContext("2d");
        pen.font = getComputedStyle(select).font;
        return select.clientWidth - pen.measureText(select.value).width;
    }"""
    assert page.locator("[name=model]").evaluate(room) > 30


def test_a_counterfactuals_card_shows_its_intervention_and_enlarges_its_pictures(page, folder, data):
    card = go(page, "samples", scene="flow", task="counterfactual").locator(".card").first
    with dolab.PairsFile(data("flow")) as pairs:
        pair = pairs[records_of(folder / "strict")[0]["index"]]
    assert (
        f"{pair.target} is set to {pair.after.labels[pair.target]}"
        in card.locator(".intervention").inner_text()
    )
    card.locator("img").last.click()
    large = page.locator("dialog img")
    assert large.bounding_box()["width"] > 2 * card.locator("img").last.bounding_box()["width"]
    assert large.evaluate("image => image.naturalWidth") == 96 and "not shown" in page.inner_text("dialog")
    page.keyboard.press("Escape")
    assert not large.is_visible()


def test_wrong_edges_are_marked_and_an_unread_one_is_not_a_no(page):
    go(page, "task-structure")
    table = page.locator("#table-paper-structure-edges-desk")
    models = table.locator(".names th").all_text_contents()

    def cell(edge, model):
        return " ".join(
            table.locator("tr", has_text=edge).locator("td").nth(models.index(model)).text_content().split()
        )

    assert table.locator("tbody tr").count() == 6
    assert cell("dial → fan", "learner") == "100.0" and cell("fan → dial", "learner") == "100.0 spurious"
    assert cell("dial → fan", "mute") == "0.0 100.0 unread"
    assert cell("dial → fan", next(model for model in models if NAME in model)) == "0.0 missed"


def test_every_figure_holds_its_legend_and_names_every_model(page, folder):
    def words(name):
        texts = ElementTree.parse(folder / "files" / f"{name}.svg").iter("{http://www.w3.org/2000/svg}text")
        return {text.text.removesuffix("‡") for text in texts}

    models = {"best", "learner", "mute", *(f"model-{number}" for number in range(1, 6))}
    assert models | {"0-shot", "2-shot", "chance", "blind"} <= words("paper-target-scores-desk")
    assert "mute‡" in (folder / "files/paper-target-scores-desk.svg").read_text("utf-8")
    assert models | {"found", "spurious", "missed", "unread"} <= words("paper-structure-graphs-desk")
    assert {"1: dial", "?: unread"} <= words("paper-target-confusion-desk")
    levels = f"{stem_of(folder / 'fair')}-levels"
    assert {"L1", "L2", "L3"} <= words(levels)
    assert b"/Type3" not in (folder / "files" / f"{levels}.pdf").read_bytes()
    decoded = "images => Promise.all(images.map(image => image.decode().then(() => image.naturalWidth)))"
    assert min(page.locator(".figures img").evaluate_all(decoded)) > 100


def test_downloads_are_the_written_files_and_count_unparsed_replies(page, folder):
    go(page, "task-target").locator("summary:visible", has_text="Scores:").click()
    for name in (
        "paper-target.csv",
        "paper-target.md",
        "paper-target.tex",
        "paper-target-scores-desk.svg",
        "paper-target-scores-desk.pdf",
    ):
        with page.expect_download() as download:
            page.click(f"a[download='{name}']")
        data = download.value.path().read_bytes()
        assert data == (folder / "files" / name).read_bytes()
        assert "scores" in name or b"36 of 36 unparsed" in data


def test_a_score_is_one_figure_wherever_it_stands_and_has_its_spread_over_seeds(page, folder):
    accuracy = result_of(dolab.Run(folder / "random").summary, "structure")["metrics"]["accuracy"]
    go(page, "task-structure")
    for name in ("paper-structure-ranking-0-shot", "paper-structure"):
        row = page.locator(f"#table-{name} tr", has_text="baseline:random").first
        assert row.locator(".score").first.text_content() == PERCENT.write(accuracy["value"])
    assert f"sd {PERCENT.write(accuracy['sd'])}" in row.text_content()


def test_81_of_144_is_one_figure_and_its_model_has_its_name_and_cost(page):
    go(page, "glance", protocol="strict")
    card = finding(page, "Structure").filter(has_text="flow")
    assert card.locator(".answer").inner_text().split() == ["Priced", "56.3"]
    cells = page.locator("#task-structure tbody tr", has_text="Priced").locator(".score:not(.minor)")
    assert cells.all_text_contents() == ["56.3"] * 2
    usage = go(page, "runs").locator("#table-usage tbody td").all_inner_texts()
    assert usage == ["priced", "Priced", "144,000", "7,200", "0", "0", "0.3600"]


def test_the_edges_of_episodes_are_pooled_by_relation(page):
    section = go(page, "task-structure", protocol="strict")
    section.locator("summary", has_text="Answers by edge in rewired").click()
    lines = section.locator("details[open] tbody tr:visible").all_inner_texts()
    assert [line.split() for line in lines[:2]] == [
        ["an", "edge", "yes", "100.0"],
        ["the", "reverse", "of", "an", "edge", "no", "0.0"],
    ]
    assert section.locator("img[alt*='rewired, episode']").is_visible()


def test_seeing_stands_beside_reasoning_on_the_first_screen(page):
    go(page, "glance", protocol="strict")
    bars = finding(page, "Seeing or reasoning?").locator(".bars p").all()
    assert [bar.locator("span").first.inner_text() for bar in bars] == [
        "reads the picture",
        "answers by picture",
        "answers by text",
    ]
    assert all(map(on_screen, bars))


def test_scenes_with_steps_are_in_order_and_a_large_picture_opens_at_its_own_size(page, folder):
    table = go(page, "task-counterfactual", protocol="strict").locator("#table-strict-counterfactual")
    assert table.locator(".groups span").all_text_contents()[1:] == [
        "mirrors (2 steps)",
        "mirrors (128 steps)",
    ]
    assert page.locator("#task-counterfactual img[alt^='mirrors:']:visible").count() == 1
    card = go(page, "samples", scene="mirrors (128 steps)", task="perceive").locator(".card")
    assert card.locator(".intervention").count() == 0
    card.locator("img").click()
    with dolab.PairsFile(folder / "mirrors-128.h5") as pairs:
        assert page.locator("dialog img").bounding_box()["width"] == pairs.size > DESKTOP["height"]
    page.keyboard.press("Escape")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_table_compiles_and_fits_an_article(folder, tmp_path):
    tables = [path.read_text("utf-8") for path in (folder / "files").glob("*.tex")]
    assert all(r"\label{tab:" in table for table in tables)
    compiles_and_fits(r"\clearpage".join(tables), tmp_path)


def test_what_is_incomplete_or_left_out_is_said(page):
    missing, incomplete = page.locator("#glance .notice").all_inner_texts()
    assert missing.startswith("Missing images: lacking lacks 1 of 9. They score 0")
    assert incomplete.startswith("Incomplete: hostile, lacking.")
    assert "Lacking scores 0 on 1 missing image" in finding(page, "altered world").nth(1).inner_text()
    assert go(page, "task-text-to-image").locator("tr:visible", has_text="Lacking").locator("sup").count()
    assert (
        go(page, "task-counterfactual").locator("tr:visible", has_text=NAME).locator("sup").inner_text()
        == "†"
    )
    assert "leave out 1 row" in go(page, "runs").locator(".notice").first.inner_text()
    assert "samples are left out" in go(page, "samples").locator(".notice").inner_text()


def test_generators_are_shown_with_the_gate_their_diagnostics_and_their_judge(page, folder):
    assert "no better than chance" in finding(page, "Judge calibration").inner_text()
    assert "no better than chance" in finding(page, "altered world").nth(2).inner_text()
    section = go(page, "task-text-to-image")
    assert "Prior resistance rate" in section.inner_text() and "Reasoning retention" in section.inner_text()
    assert "Do not trust its scores" in section.locator(".alarming").inner_text()
    assert "simulated v" in section.locator("h3").last.inner_text()
    name = f"#table-{stem_of(folder / 'dark')}"
    dark = [
        section.locator(f"{x} tbody tr").first.locator(".score").all_inner_texts()
        for x in (name, f"{name}-gate")
    ]
    assert dark == [["0.250", "0.000", "0.000", "0.000", "n/a"], ["1.000", "0.250", "0.250", "0.250"]]
    assert "rule decoupling" in section.locator(f"{name}-diagnostics").text_content()
    assert choose(page, "images", run="dark", outcome="gated out") == "1–3 of 3"


def test_two_judges_of_the_same_images_are_compared(page, folder):
    (found,) = dolab.compare(folder / "prior", folder / "oracle")["agreement"]
    section = go(page, "agreement")
    assert SHARE.write(found["mean_difference"]["value"]) in section.locator("tbody .score").all_inner_texts()
    assert section.locator(".gallery img").count() == len(found["differ_most"]) > 0
    section.get_by_role("link", name=found["differ_most"][0]["name"]).click()
    page.wait_for_function("() => document.querySelector('#images input').value")
    runs = {about.split(" · ")[0] for about in page.locator("#images .about").all_inner_texts()}
    assert {"prior", "oracle"} <= runs and "fair" not in runs


def test_near_misses_paired_generators_and_the_rewriters_text_are_shown(page, folder):
    near_misses = go(page, "task-judges").locator("[id$=by-near-miss]").text_content()
    assert all(kind in near_misses for kind in ("recompressed", "resized", "recoloured"))
    dark_and_fair = page.locator(
        f"#table-{stem_of(folder / 'dark')}-differences tbody .score"
    ).all_text_contents()
    assert dark_and_fair[2:9:3] == ["+0.750", "+0.500", "+0.250"]
    assert choose(page, "images", text="a plain leaf") == "1–3 of 3"
    assert page.locator("#images .note").nth(1).inner_text() == "Rewritten as\nA plain leaf."


def test_hostile_text_stays_text_and_whole(page):
    assert page.title() == page.text_content("h1") == MARKUP
    go(page, "samples")
    (model,) = (name for name in page.locator("[name=model] option").all_text_contents() if NAME in name)
    assert model in page.locator("#table-runs td div").all_text_contents()
    assert LONG in page.locator("#table-unread-replies td div").all_text_contents()
    assert choose(page, text="THE VERY END") == "1–3 of 3"
    assert page.locator("#samples .turn").first.text_content() == LONG
    assert choose(page, outcome="failed") == "1–1 of 1"
    assert MARKUP in page.text_content("#samples .turn")
    assert choose(page, model=model, task="structure") == "1–3 of 3"
    card = page.locator("#samples .card").first
    card.locator("select").select_option(label="flag → dial")
    question = card.locator(".prompt").text_content().splitlines()[-2]
    assert question.index("flag") < question.index("dial")
    assert card.locator(".turn").text_content() == f"No.\n\n{MARKUP}"


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_a_groups_images_stand_side_by_side(page, size):
    page.set_viewport_size(size)
    assert choose(page, "images", discipline=NAME) == "1–1 of 1"
    assert page.locator("#images figcaption").all_text_contents() == ["L1 · 1.00", "L2 · 0.50", "L3 · 0.25"]
    assert page.locator("#images .note .quiet + .text").all_text_contents() == [MARKUP] * 9
    boxes = [image.bounding_box() for image in page.locator("#images img").all()]
    assert len({box["y"] for box in boxes}) == 1 and len({box["x"] for box in boxes}) == 3


def test_without_scripts_every_section_shows(chromium, folder):
    page = chromium.new_page(java_script_enabled=False)
    page.goto((folder / "report.html").as_uri())
    assert page.locator("main > section:visible").count() == page.locator("nav a").count()
    page.close()


def test_it_is_dark_on_a_dark_screen_and_light_in_print(page):
    def red(**media):
        page.emulate_media(**media)
        return int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0])

    assert red(color_scheme="dark") < 50
    assert red(media="print") == 255
    assert red(media="screen", color_scheme="light") > 240


def test_the_policy_stops_markup_that_did_get_in(chromium, folder):
    tampered = folder / "tampered.html"
    tampered.write_bytes(
        (folder / "report.html").read_bytes().replace(b"<main>", b"<main>" + MARKUP.encode())
    )
    page, refusals = chromium.new_page(), []
    page.on("requestfailed", lambda request: refusals.append(request.failure))
    page.goto(tampered.as_uri())
    assert page.evaluate("window.broken") is None
    assert refusals == ["csp"]
