"""The reference is what `python docs/generator` writes today, and is true of what dolab writes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dolab
from dolab.evaluators.runs.kinds import all_kinds

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text(encoding="utf-8") for page in (ROOT / "docs/reference").glob("*.md")}
LINK = re.compile(r"\]\(([\w.]*)#([^)]+)\)")


def sections(page):
    """Each heading's text, by its anchor."""
    _, *parts = re.split(r"^#+ (.*)\n", PAGES[page], flags=re.MULTILINE)
    anchors = (re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in parts[::2])
    return dict(zip(anchors, parts[1::2], strict=True))


def test_the_pages_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, ROOT / "docs/generator", tmp_path], check=True)
    written = {page.name: page.read_text(encoding="utf-8") for page in tmp_path.iterdir()}
    stale = sorted(name for name in written | PAGES if written.get(name) != PAGES.get(name))
    assert not stale, "Renew docs/reference with: python docs/generator"


def test_links_lead_somewhere():
    anchors = {name: sections(name) for name in PAGES}
    for name, text in PAGES.items():
        assert not [x for page, x in LINK.findall(text) if x not in anchors[page or name]], name


def test_a_docstrings_result_is_given_whole():
    assert "What `dolab audit --json` prints. A broken rule raises nothing: " in PAGES["python.md"]


OBJECTS = sections("json.md")


def about(anchor):
    bases = re.findall(r"It has the keys of .*?\(#(.*?)\)", OBJECTS[anchor])
    return "".join([OBJECTS[anchor], *map(about, bases)])


def unlisted(value, kind, path=""):
    """The keys in a value that the page does not give it, where `kind` is its type there."""
    if isinstance(value, list):
        return {key for each in value for key in unlisted(each, kind, path)}
    if not (isinstance(value, dict) and LINK.search(kind)):
        return set()
    if kind.startswith("{name: "):
        return unlisted(list(value.values()), kind.removeprefix("{name: "), path)
    text, found = "".join(about(anchor) for _, anchor in LINK.findall(kind)), set()
    for key, held in value.items():
        if kinds := re.findall(rf"^\| `{key}` \| (.*?) \|", text, re.MULTILINE):
            found |= min((unlisted(held, each, f"{path}{key}.") for each in kinds), key=len)
        elif f"`{key}`" not in text and "whatever else" not in text:
            found.add(path + key)
    return found


def held_by(command, file):
    return re.search(rf"^\| `dolab {command}` \| {file}.*? \| (.*) \|", PAGES["json.md"], re.MULTILINE)[1]


def unlisted_in_run(command, folder):
    found = set()
    for name in re.findall(rf"^\| `dolab {command}` \| (\S+)", PAGES["json.md"], re.MULTILINE):
        if (file := folder / name).exists():
            text = file.read_text(encoding="utf-8")
            values = list(map(json.loads, text.splitlines() if file.suffix == ".jsonl" else [text]))
            found |= unlisted(values, held_by(command, name) + "[](#versioned)", f"{name}: ")
    return found


def test_a_key_that_is_not_on_the_page_is_found():
    summary = {"model": "m", "results": [{"metrics": {"exact": {"value": 1, "median": 1}}}]}
    assert unlisted(summary, held_by("eval", "summary.json")) == {"results.metrics.median"}


def test_every_key_of_a_run_its_comparison_and_an_audit_is_listed(data, tmp_path):
    run = dolab.evaluate(data("flow"), "baseline:random", tmp_path, shots=[0, 2], seeds=[0, 1], limit=3)
    assert not unlisted_in_run("eval", run.folder)
    assert not unlisted(dolab.compare(run), held_by("compare", "`--json`"))
    assert not unlisted(dolab.audit(data("flow"), data("flow")), held_by("audit", "`--json`"))


@pytest.mark.parametrize("file", sorted(ROOT.glob("tests/released/*/run.json")), ids=lambda x: x.parent.name)
def test_every_key_of_a_released_run_and_its_comparison_is_listed(file):
    folder, stored = file.parent, json.loads(file.read_text(encoding="utf-8"))
    command = next(kind.command for kind in all_kinds() if kind.holds(stored))
    assert not unlisted_in_run(command, folder)
    assert not unlisted(dolab.compare(folder, folder), held_by("compare", "`--json`"))


def test_every_key_of_a_study_is_listed():
    stored = json.loads((ROOT / "tests/released/study-results-1/study.json").read_text(encoding="utf-8"))
    assert not unlisted(stored, held_by("study", "study.json") + "[](#versioned)")
