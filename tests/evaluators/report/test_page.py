"""The report of one study in a real browser, opened from a file as its readers open it."""

import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest
from report_helpers import LONG, MARKUP, NAME, compiles_and_fits, read_csv
from vlm_toy import records_of, result_of, write_toy

import dolab
from dolab.evaluators.runs.formatting import COUNT, PERCENT, SHARE, write_p

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
MODELS = f"""
def hostile(messages):
    parts = [part for message in messages for part in message["content"]]
    images = [part["image"] for part in parts if part["type"] == "image"]
    if images[0].getpixel((0, 0))[0] % 3 == 0:
        raise RuntimeError({MARKUP!r})
    return "=" + "zq " * 50_000 + "\\n\\nthe very end" if len(messages) == 1 else {MARKUP!r}

def down(messages):
    raise RuntimeError("down")
"""
SHORT_MIRRORS = """
from dolab.simulators import kit
from dolab.simulators.scenes import mirrors

class Parameters(kit.Parameters):
    steps: int = kit.parameter(8, "Long chains take long to make.", 1, 32)

class Short(mirrors.Mirrors):
    Parameters = Parameters
"""
STUDY = f"""
title = '''{MARKUP}'''
data.desk.file = "desk.h5"
data.boards = {{ scene = "rewired", n = 5, size = 96, style = "flat", parameters.max_lamps = 4 }}
suites.simulated = {{ n = 8, scenes = ["pendulum"], size = 96, style = "flat" }}
generators = {{ reference.generator = "baseline:reference", prior.generator = "baseline:prior" }}
judges = {{ fair.model = "baseline:oracle", lenient.model = "baseline:always-yes" }}
cf.main.suite = "simulated"

[models]
oracle.model = "baseline:oracle"
guess.model = "baseline:random"
hostile = {{ model = "python:models.py:hostile", name = '{NAME}' }}
down.model = "python:models.py:down"
shaky.model = "baseline:slip:0.4"
steady.model = "baseline:slip:0.07"

[evals.main]
data = "desk"
models = ["oracle", "guess"]
tasks = ["structure", "target", "counterfactual"]
protocol = ["paper", "strict"]
shots = [0, 4]
seeds = [0, 1]

[evals.overlap]
data = "desk"
models = ["oracle", "guess", "hostile", "down"]
tasks = "target"
limit = 6
max_tokens = 500

[evals.thought]
data = "desk"
models = "guess"
tasks = "target"
cot = true

[evals.experiments]
data = "boards"
models = "guess"
tasks = ["experiment", "structure"]
trials = [1, 2]

[horizons.main]
models = ["oracle", "shaky", "steady"]
scenes = "short.py"
state = "text"
questions = 32
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_toy(folder / "desk.h5")
    (folder / "models.py").write_text(MODELS)
    (folder / "short.py").write_text(SHORT_MIRRORS)
    (folder / "study.toml").write_text(STUDY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOLAB_CACHE", str(folder / "cache"))
        return dolab.study(folder / "study.toml", folder / "out")


@pytest.fixture(scope="module")
def folder(study):
    return Path(study["report"]).parent


def runs_of(study, table, name):
    return [Path(run["folder"]) for run in study["runs"] if (run["table"], run["name"]) == (table, name)]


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
    go(page, "summary")
    yield page
    assert not faults
    assert page.evaluate("window.broken") is None
    assert page.locator("img:not([src^='data:image/']), pre *, td b").count() == 0


def go(page, anchor, **parameters):
    """Open an address, and return the section that shows."""
    page.goto(f"{page.url.partition('#')[0]}#{anchor}?{urlencode(parameters)}")
    page.evaluate("followAddress()")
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


def cell(page, model, headline, setting):
    """Of the summary."""
    table = page.locator("#table-summary")
    groups = table.locator(".groups th").evaluate_all(
        "all => all.flatMap(x => Array(x.colSpan).fill(x.textContent))"
    )
    names = zip(groups, table.locator(".names th").all_text_contents(), strict=True)
    place = next(k for k, (group, name) in enumerate(names) if group == headline and setting in name)
    return table.locator("tr").filter(has=page.get_by_text(model, exact=True)).locator("td").nth(place)


def on_screen(locator):
    """Whether the element is in the window, with nothing over it."""
    return locator.evaluate(
        """element => {
            const {left, top, width, height, right, bottom} = element.getBoundingClientRect();
            const found = document.elementFromPoint(left + width / 2, top + height / 2);
            return left >= 0 && right <= innerWidth + 1 && bottom <= innerHeight && element.contains(found);
        }"""
    )


def test_the_first_screen_is_one_table_in_which_a_model_has_one_name(page, study, folder):
    names = ["oracle", "guess", "guess, chain of thought", NAME, "down", "shaky", "steady"]
    names += ["reference", "prior", "fair", "lenient"]
    assert page.locator("table:visible").count() == 1
    assert sorted(page.locator("#table-summary tbody .key").all_inner_texts()) == sorted(names)
    lines = read_csv(folder / "tables/summary.csv")
    assert sorted(line["model"].lstrip("'") for line in lines[: len(names)]) == sorted(names)
    assert [row[0] for row in study["summary"]["rows"]] == [line["model"].lstrip("'") for line in lines]
    assert (
        "The paper protocol" in (caption := page.inner_text("#summary .caption")) and "The strict" in caption
    )
    found = result_of(dolab.Run(runs_of(study, "evals.main", "guess")[1]).summary, "target")["metrics"][
        "accuracy"
    ]
    shown = cell(page, "guess", "target", "desk, strict").inner_text()
    assert shown.startswith(PERCENT.write(found["value"]) + "↓")
    assert cell(page, "oracle", "target", "desk, strict").inner_text().startswith("100.0*")
    assert cell(page, "oracle", "horizon", "text").inner_text().startswith(("above", "probably above"))
    assert "†" in cell(page, NAME, "target", "desk, paper").inner_text()
    assert f"Incomplete: {NAME}; down." in page.inner_text("#summary")
    assert cell(page, "down", "target", "desk, paper").inner_text().split() == [
        "n/a†",
        "6",
        "of",
        "6",
        "failed",
    ]


def test_a_click_on_a_model_says_what_it_beats_and_leads_to_its_errors(page):
    page.locator("#summary").get_by_role("link", name="guess", exact=True).click()
    row = page.locator("#models tr:visible", has_text="target, desk, strict, 4-shot")
    assert "Behind oracle" in row.inner_text() and "chance (33.3)" in row.inner_text()
    row.get_by_role("link", name="samples wrong").click()
    page.wait_for_selector("#samples .card:visible")
    assert {x.rpartition(" · row")[0] for x in page.locator("#samples .about").all_inner_texts()} == {
        "guess · strict protocol · 4-shot"
    }


def test_two_horizons_have_the_ratio_and_the_p_of_a_comparison(page, study):
    runs = [runs_of(study, "horizons.main", name)[0] for name in ("oracle", "shaky", "steady")]
    ratio = dolab.compare(*runs)["horizons"][-1]["ratio"]
    cell(page, "shaky", "horizon", "text").get_by_role("link").click()
    *_, found, p, verdict = (
        page.locator("#scores tr:visible", has_text="shaky vs steady").locator("td").all_inner_texts()
    )
    assert (found.split()[0], p.strip(), verdict) == (
        COUNT.write(ratio["value"]),
        write_p(ratio["p_adjusted"]),
        "yes",
    )
    assert "Ahead of shaky" in go(page, "models", model="steady").inner_text()


def test_a_strict_score_leads_to_the_strict_table(page):
    blind = cell(page, "blind", "counterfactual", "desk, strict").inner_text().strip()
    assert blind != cell(page, "blind", "counterfactual", "desk, paper").inner_text().strip()
    cell(page, "oracle", "counterfactual", "desk, strict").get_by_role("link").click()
    for _ in range(2):
        table = page.locator("#scores table:visible").first
        assert blind in table.locator("tfoot tr", has_text="blind").locator(".score").first.inner_text()
        assert table.get_attribute("id") == "table-strict-counterfactual"
        page.reload()


def test_every_models_wrong_samples_have_their_pictures(page):
    for model in ("guess", "guess, chain of thought", NAME):
        assert choose(page, model=model, task="target", outcome="wrong").startswith("1–")
        cards = page.locator("#samples .card").all()
        assert [card.locator(".sides img").count() for card in cards] == [2] * len(cards)


def test_the_focus_stays_in_the_tab_bar(page):
    tabs = page.locator("nav a").all()
    tabs[0].focus()
    for tab in tabs[1:]:
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert tab.get_attribute("aria-current") == "page"


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_every_tab_is_on_the_screen(page, size):
    page.set_viewport_size(size)
    assert all(map(on_screen, page.locator("nav a").all()))


def test_an_episode_that_went_wrong_has_its_graph_with_the_wrong_edges_marked(page, study):
    card = go(page, "samples", task="experiment", trials=2, outcome="wrong").locator(".card").first
    index = int(card.locator("h4").inner_text().split()[0].rpartition("/")[2])
    records = records_of(runs_of(study, "evals.experiments", "guess")[1])
    (record,) = (x for x in records if (x["task"], x["index"]) == ("experiment", index))
    true, given = set(record["answer"]["edges"]), set(record["parsed"]["edges"])
    drawing = card.locator(".drawing img")
    svg = drawing.evaluate("async image => (await image.decode(), decodeURIComponent(image.src))")
    for kind, edges in {"missed": true - given, "found": true & given}.items():
        assert svg.count(f'class="{kind}"') == len(edges) + bool(edges)  # one more is in the legend
    assert 'class="missed"' in svg or 'class="spurious"' in svg


def test_a_four_shot_sample_shows_its_demonstrations(page, study, folder):
    card = (
        go(page, "samples", model="oracle", task="target", protocol="paper", shots=4).locator(".card").first
    )
    card.get_by_text("demonstrations").click()
    record = next(
        x
        for x in records_of(runs_of(study, "evals.main", "oracle")[0])
        if (x["task"], x["shots"]) == ("target", 4)
    )
    with dolab.PairsFile(folder.parent / "desk.h5") as pairs:
        shown = [f"after. Row {index}. Answer: {pairs[index].target}" for index in record["demonstrations"]]
    assert card.locator(".demonstrations figcaption").all_inner_texts()[1::2] == shown
    assert card.locator(".demonstrations img:visible").count() == 8


def test_the_confusion_is_that_of_the_chosen_shots(page, study):
    section = go(page, "scores", task="target, paper")
    section.locator("[name=shots]").select_option("4")
    matrix = result_of(dolab.Run(runs_of(study, "evals.main", "guess")[0]).summary, "target", 4)["confusion"]
    rows = section.locator("[id*=confusion]:visible tbody tr", has_text="guess").all_inner_texts()
    assert [list(map(float, row.split()[3:-1])) for row in rows] == matrix["counts"]
    assert {row.split()[1] for row in rows} == {"4"} and section.locator(".shade4:visible").count() >= 3


def test_samples_are_found_by_their_scene_and_their_name(page, study):
    go(page, "samples")
    assert page.locator("[name=scene] option").all_text_contents() == ["all", "desk", "mirrors", "rewired"]
    assert choose(page, scene="mirrors", model="shaky").startswith("1–8 of")
    group = next(iter(dolab.CFRun(runs_of(study, "cf.main", "fair")[0]).groups))
    assert choose(page, "images", text=group) == "1–6 of 6"
    assert choose(page, text="wrong") == "No sample matches."


def test_back_closes_an_enlarged_picture(page):
    card = go(page, "samples", task="counterfactual").locator(".card").first
    address = page.url
    for close in (page.go_back, lambda: page.keyboard.press("Escape")):
        card.locator("img").last.click()
        assert "not shown" in page.inner_text("dialog")
        close()
        page.wait_for_function("() => !history.state && !document.querySelector('dialog').open")
        assert page.url == address and card.is_visible()
    page.go_back()
    page.wait_for_selector("#summary:visible")


def test_a_study_calibrates_its_judges(page):
    assert "fair: The judge beats chance" in page.inner_text("#summary")
    assert page.inner_text("#summary .alarming").startswith("lenient: The judge is no better than chance")
    assert "Do not trust its scores" in go(page, "models", model="prior").inner_text()


def test_only_what_a_paper_would_print_is_written_and_the_page_offers_the_rest(page, folder):
    written = {path.stem for path in (folder / "tables").glob("*.tex")}
    offered = page.locator("a[download$='.tex']").count()
    assert {"summary", "paper-target", "strict-target"} <= written and len(written) < 15 < offered / 2
    with page.expect_download() as download:
        page.click("a[download='summary.tex']")
    assert download.value.path().read_bytes() == (folder / "tables/summary.tex").read_bytes()
    decoded = "images => Promise.all(images.map(image => image.decode().then(() => image.naturalWidth)))"
    assert min(page.locator(".figures img").evaluate_all(decoded)) > 100
    figure = (folder / "figures/paper-target-scores.svg").read_text("utf-8")
    assert all(words in figure for words in ("oracle", "guess", "4-shot", "chance"))
    assert b"/Type3" not in (folder / "figures/paper-target-scores.pdf").read_bytes()


def test_a_csv_file_holds_numbers(folder):
    for line in read_csv(folder / "tables/summary.csv"):
        for name, value in line.items():
            if value and not name.endswith(("model", "note", "incomplete", "baselines", "best")):
                float(value)
    longest, steady, _ = read_csv(folder / "tables/horizons-mirrors-1.csv")
    assert float(steady["horizon low"]) < float(steady["horizon"]) < float(steady["horizon high"])
    assert longest["horizon"] == "" and "above" in longest["horizon note"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_tables_compile_and_only_the_widest_is_split(folder, tmp_path):
    tables = {path.stem: path.read_text("utf-8") for path in (folder / "tables").glob("*.tex")}
    assert {name for name, table in tables.items() if "continued" in table} <= {"summary"}
    compiles_and_fits(r"\clearpage".join(tables.values()), tmp_path)


def test_a_score_has_its_spread_over_seeds_and_a_thought_its_reply(page, study):
    found = result_of(dolab.Run(runs_of(study, "evals.main", "guess")[0]).summary, "target", 4)
    table = go(page, "scores", task="target, paper").locator("#table-paper-target")
    assert f"sd {PERCENT.write(found['metrics']['accuracy']['sd'])}" in table.inner_text()
    choose(page, model="guess, chain of thought")
    assert "reply" in page.locator("#samples .card").first.locator("h5").all_inner_texts()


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


def test_on_a_phone_a_score_stays_with_its_model_and_its_heading(page):
    page.set_viewport_size(PHONE)
    table = page.locator("#table-summary")
    table.evaluate("table => { table.parentNode.scrollIntoView(); table.parentNode.scrollBy(9999, 0); }")
    row = table.locator("tbody tr").first
    assert all(
        map(on_screen, [table.locator(".names th").last, row.locator("td").first, row.locator("td").last])
    )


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


def test_two_judges_of_the_same_images_are_compared(page, study):
    (found,) = dolab.compare(*runs_of(study, "cf.main", "prior")[1:])["agreement"]
    section = go(page, "agreement")
    assert SHARE.write(found["mean_difference"]["value"]) in section.locator("tbody .score").all_inner_texts()
    section.get_by_role("link", name=found["differ_most"][0]["name"]).first.click()
    page.wait_for_function("() => document.querySelector('#images input').value")
    assert page.locator("#images .card").count()


def test_hostile_text_stays_text_and_whole(page):
    assert page.title() == page.text_content("h1") == MARKUP
    assert (
        choose(page, text="THE VERY END") == choose(page, model=NAME, outcome="wrong") != "No sample matches."
    )
    assert page.locator("#samples .card").first.locator(".turn").all_text_contents() == [LONG, MARKUP]
    choose(page, outcome="failed")
    assert MARKUP in page.text_content("#samples .turn")


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_a_groups_images_stand_side_by_side(page, size):
    page.set_viewport_size(size)
    card = go(page, "images", model="prior", judge="fair").locator(".card").first
    boxes = [image.bounding_box() for image in card.locator("img").all()]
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
