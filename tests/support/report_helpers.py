"""Runs with hostile text, and ways to read a report, for the report tests."""

import base64
import csv
import gzip
import html
import io
import json
import re
import subprocess

from vlm_toy import text_of

import dolab
from dolab.evaluators.report.scores import stem

# The image's address is relative, so even a page that obeyed it would ask only for a local file.
MARKUP = (
    '</script></pre><script>window.broken = 1</script><img src="missing.png" onerror="window.broken = 1">'
)
NAME = "=1+1 <b>|&_{{7*7}}%$\\input{x}"
LONG = "=" + "zq " * 50_000 + "\n\nthe very end"


def named(model, name):
    model.__qualname__ = model.__name__ = name
    return model


def hostile_run(file, out, **settings):
    """Structure gets "No" and markup, target an unreadable long reply, and one counterfactual fails."""
    calls = []

    def model(messages):
        if messages[-1]["role"] == "user" and any(message["role"] == "assistant" for message in messages):
            return MARKUP  # asked again, it gives no answer either
        text = text_of(messages)
        if "Yes or No" in text:
            return f"No.\n\n{MARKUP}"
        if sum(part["type"] == "image" for part in messages[-1]["content"]) == 2:
            return LONG
        calls.append(text)
        if len(calls) == 1:
            raise RuntimeError(MARKUP)
        return MARKUP

    settings = {"tasks": ["structure", "target", "counterfactual"], "limit": 3} | settings
    return dolab.evaluate(file, named(model, NAME), out, **settings)


def scripted_run(source, out, answer, name=None, **keys):
    """A copy of a run in which another model replied `answer(record)`, or the truth where that is None."""
    out.mkdir(parents=True)
    (out / "run.json").write_text(json.dumps(source.settings | {"model": name or out.name}))
    with (out / "records.jsonl").open("w") as lines:
        for record in source.records():
            truth = record["answer"] if isinstance(record["answer"], str) else json.dumps(record["answer"])
            lines.write(json.dumps(record | {"reply": answer(record) or truth} | keys) + "\n")
    dolab.score(out, write=True)
    return out


def stem_of(run):
    """What the names of the tables about a CF run or a calibration begin with."""
    return stem(dolab.CFRun(run).results()[0])


def text_in(page):
    """The page's words, without its markup."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.read_text("utf-8"))).split())


def browser_of(page, anchor="samples"):
    """The cards and the images that a sample browser holds."""
    section = page.read_text("utf-8").partition(f'<section id="{anchor}"')[2]
    cards, images = re.findall(r'-data">(.*?)</script>', section)[:2]
    data = json.loads(gzip.decompress(base64.b64decode(cards)))

    def restore(value):
        if isinstance(value, dict):
            return {key: restore(each) for key, each in value.items()}
        if isinstance(value, list):
            return [restore(each) for each in value]
        return data["texts"][int(value)] if isinstance(value, str) else value

    return restore(data["cards"]), {
        key: base64.b64decode(image.partition(",")[2]) for key, image in json.loads(images).items()
    }


def table_of(page, name):
    """A table that the page offers as CSV."""
    data = re.search(rf'download="{name}.csv" href="[^,]*,(.*?)"', page.read_text("utf-8"))[1]
    return list(csv.DictReader(io.StringIO(base64.b64decode(data).decode(), newline="")))


def read_csv(path):
    limit = csv.field_size_limit(10**8)
    try:
        with path.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))
    finally:
        csv.field_size_limit(limit)


def compiles_and_fits(tables, folder):
    start = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (folder / "t.tex").write_text(f"{start}\n{tables}\\end{{document}}", "utf-8")
    command = [
        "pdflatex",
        "-halt-on-error",
        "-interaction=nonstopmode",
        "-no-shell-escape",
        "-draftmode",
        "t",
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall(r".*(?:Overfull|too large|multiply defined).*", done.stdout)
