"""What runs of `edit` add to a report: each picture with what was read, and drawing beside saying."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from ..backends.generators.images import read_pixels
from ..report.blocks import Score, Section, Table, Value, columns, counted
from ..report.data_files import DataFiles
from ..report.parts import Details, Part, Records
from ..report.runs import ReportedRun
from ..report.samples import Card, Exchange, Image, Samples
from ..report.tables import score_of
from ..runs.formatting import PERCENT
from ..runs.results import Result
from ..runs.statistics import paired_difference
from .instructions import supposition
from .reading.scores import METRICS
from .run import Edit, EditRun, gap_tables

_COPIED = ("scene", "steps", "index", "level", "status")


def parts(runs: Sequence[ReportedRun[EditRun]], data: DataFiles) -> Iterator[Part]:
    tables = list(gap_tables(each.results for each in runs))
    for level in {result.setting["level"]: result for each in runs for result in each.results}.values():
        yield Details(level, below=tables)
    yield from sample_parts(runs, data)


def sample_parts(runs: Sequence[ReportedRun[EditRun]], data: DataFiles) -> Iterator[Part]:
    intro = "Each sample has the picture that the editor was given, the one that it drew, and the true one."
    samples, lines = Samples("edits", "Edited pictures", intro, shrink=True, left_out=list(data.notes)), []
    for each in runs:
        for edit in (edit for edit in each.run.edits if edit.drawing):
            group, card = (each, edit.steps, edit.level, *_outcome(edit)), partial(_card, each, edit, data)
            samples.add(group, card, good=bool(edit.scores.get("exact")))
            lines.append(
                [each.folder, *(getattr(edit, key) for key in _COPIED), *map(edit.scores.get, METRICS)]
            )
    yield from (samples, Records("edits", ("run", *_COPIED, *METRICS), lines))


def _outcome(edit: Edit) -> list[str]:
    wrong = [f"wrong {name}" for name, score in edit.scores.items() if not score and name != "exact"]
    return (wrong or ["right"]) + edit.marks[1:] if edit.status == "ok" else edit.marks


def _card(source: ReportedRun[EditRun], edit: Edit, data: DataFiles) -> Card:
    fingerprint, drawing, read = source.run.file_of(edit).fingerprint, edit.drawing, edit.parsed or {}
    assert drawing
    images = [Image("output")]
    if drawing.path:
        images = [Image("output", drawing.sha256[:20], partial(read_pixels, source.run.folder, drawing))]
    if pair := data.pair(fingerprint, edit.index):
        key = f"{fingerprint[:12]}/{edit.index}"
        images.insert(0, Image("input", f"{key}/before", pair.before.read_image))
        images.append(Image("truth", f"{key}/after", pair.after.read_image))
    said = {
        "error": drawing.error,
        "cut off": drawing.cut,
        "as the server rewrote it": drawing.revised_prompt,
    }
    answers = [
        (name, read.get(name) or ("none" if read else None), label) for name, label in edit.answer.items()
    ]
    steps = f" ({counted(edit.steps, 'step')})" if edit.steps else ""
    return Card(
        title=f"{edit.scene}{steps}/{edit.index}",
        about=" · ".join([source.name, edit.level]),
        facets={"model": source.name, "scene": edit.scene, "level": edit.level},
        outcome=_outcome(edit),
        good=bool(edit.scores.get("exact")),
        images=images,
        exchanges=[Exchange(edit.prompt, answers, edit.status, [x for x in said.items() if x[1]])],
        intervention=f"If {supposition(pair)}" if pair else "",
    )


def saying_and_drawing(runs: Sequence[ReportedRun[EditRun]], others: Sequence[Result]) -> Iterator[Section]:
    """Each editor that is told only the intervention, beside each model that gave the same rows' labels."""
    rows: list[list[Value]] = []
    for draws, says in product((result for each in runs for result in each.results), others):
        if draws.setting["level"] != "implicit" or says.task != "counterfactual":
            continue
        ours, theirs = draws.shared(says)
        if not len(ours):
            continue
        said, drew = theirs.columns["exact"], ours.columns["exact"]
        gap = paired_difference(said, drew, clusters=ours.clusters.tolist(), greatest=1)
        exact, asked = draws.headline, ", ".join(f"{key} {value}" for key, value in says.setting.items())
        rows.append(
            [
                *(draws.data_name, says.model, asked, draws.model, len(ours)),
                score_of(says, exact, says.estimate(theirs, exact)),
                score_of(draws, exact, draws.estimate(ours, exact)),
                Score.of(gap, PERCENT, sign="+"),
                *(
                    Score(float(np.mean(x)), PERCENT, minor=True)
                    for x in (said * (1 - drew), drew * (1 - said))
                ),
            ]
        )
    if rows:
        scores = ("says", "draws", "draws - says", "only says", "only draws")
        header, title = columns("scene", "model", "asked", "editor", "n", *scores), "Saying and drawing"
        caption = (
            "The share of rows with every label right, in %, on those that both have, with 95% intervals."
        )
        intro = "A model that names a counterfactual's labels may not draw them, and the reverse."
        table = Table("saying-and-drawing", title, header, rows, caption, keys=4, printed=True)
        yield Section("saying-and-drawing", title, intro, [table])
