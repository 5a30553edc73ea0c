"""A kind of run that the report has never heard of."""

import json
from functools import cached_property

import numpy as np
from pydantic import BaseModel
from report_helpers import browser_of, read_csv, text_in

import dolab
from dolab.evaluators.report import build
from dolab.evaluators.report.parts import Records
from dolab.evaluators.report.samples import Card, Exchange, Image, Samples
from dolab.evaluators.runs import kinds
from dolab.evaluators.runs.folder import RunFormat, RunScores, StoredRun
from dolab.evaluators.runs.formatting import PERCENT
from dolab.evaluators.runs.results import Measure, Result, Units
from dolab.evaluators.runs.statistics import estimate

FORMAT, ROWS = RunFormat("dolab-sketch", 1), np.arange(20)


class Config(BaseModel):
    right: int


class SketchResult(Result):
    pools = True

    @cached_property
    def units(self):
        exact = round(self.n * self.scores["exact"]["value"]) > ROWS
        return Units(ROWS, ROWS, {"exact": exact.astype(float)})


class SketchRun(StoredRun):
    family = "sketch"
    model = property(lambda self: self.folder.name)
    count_spent = why_incomplete = None

    def read_scores(self):
        return RunScores(complete=True)

    def reply_counts(self):
        return {"ok": len(ROWS)}

    def described(self):
        return {"pencil": "soft"}

    def results(self):
        about = {"data": "0" * 16, "scene": "desk", "task": "sketch", "title": "Sketching", "n": len(ROWS)}
        scores = {"exact": estimate(self.config.right > ROWS)}
        measures, setting = [Measure("exact", "exact", PERCENT)], {"level": "implicit"}
        return [SketchResult(model=self.model, setting=setting, measures=measures, scores=scores, **about)]


class Sketch(kinds.Kind):
    plan = None

    def holds(self, stored):
        return stored["format"] == FORMAT.name

    def open(self, folder):
        return SketchRun(folder, FORMAT, Config)

    def report(self, runs, data):
        samples = Samples("sketches", "Sketches", "")
        images = [Image(x, x, lambda: np.zeros((4, 4, 3), np.uint8)) for x in ("input", "output", "truth")]
        read = Exchange("Draw it.", [("fan", "on", "off")])
        samples.add("wrong", lambda: Card("row 0", "", {"level": "implicit"}, ["wrong"], images, [read]))
        yield from (samples, Records("sketches", ["model"], ([each.name] for each in runs)))


def test_a_new_kind_is_ranked_and_shown_with_its_samples(tmp_path, monkeypatch):
    for module in (kinds, build):
        monkeypatch.setattr(module, "all_kinds", lambda: [Sketch()])
    for name, right in {"poor": 2, "good": 19}.items():
        (tmp_path / name).mkdir()
        stored = {"format": FORMAT.name, "format_version": 1, "right": right}
        (tmp_path / name / "run.json").write_text(json.dumps(stored))
    page = dolab.report([tmp_path / "poor", tmp_path / "good"], tmp_path / "r.html", tables=tmp_path / "t")
    text = text_in(page)
    assert "Ahead of poor (+85.0)" in text and "pencil soft" in text
    assert read_csv(tmp_path / "t/summary.csv")[0]["sketch: implicit, exact (%) behind best"] == "yes"
    assert [row["desk: exact"] for row in read_csv(tmp_path / "t/implicit-sketch.csv")] == ["0.1", "0.95"]
    assert [row["model"] for row in read_csv(tmp_path / "t/sketches.csv")] == ["poor", "good"]
    assert list(browser_of(page, "sketches")[1]) == ["input", "output", "truth"]
