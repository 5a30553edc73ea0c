"""Reading the folder of an `edit` run. It needs neither the data, nor the editor, nor the reader."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel

from ...core.files import StrPath
from ..backends.generators.images import Drawing
from ..report.blocks import Notice, Table, grouped
from ..report.tables import differences_table
from ..runs.compare import compare_results
from ..runs.drawing import read_usage
from ..runs.folder import RECORDS_FILE, RunFormat, RunScores, StoredRun, read_records
from ..runs.formatting import PERCENT
from ..runs.results import Measure, Result, Units
from ..runs.statistics import Estimate, estimate
from ..runs.usage import Costs
from .reading.scores import METRICS, Labels, ReaderCheck

FORMAT = RunFormat("dolab-edit-run", 1)
DESCRIPTION = "Given a picture and an intervention in words, can the model draw what would have happened?"
MEASURES = [
    Measure("exact", "exact", PERCENT, "Every variable is drawn with its right label."),
    Measure("target", "target", PERCENT, "What the instruction sets is drawn with its new label."),
    Measure(
        "effects", "effects", PERCENT, "Every other label that should change does, in rows that have one."
    ),
    Measure("rest", "rest", PERCENT, "Every label that should stay does, in rows that have one."),
]
FOOTNOTE = (
    "A program reads each picture, and one that no longer shows the scene counts as wrong. Copy changes "
    "nothing, and target-only changes the target and ignores its effects."
)
Scores = dict[str, float]


@dataclass(frozen=True)
class Edit:
    """A line of records.jsonl: one row, asked at one level."""

    name: str
    """That of its picture in images.jsonl."""
    scene: str
    steps: int
    index: int
    group: int
    """Rows with the same number share their before state."""
    state_digest: str
    """It is the same in any run that asks about this row."""
    level: str
    prompt: str
    answer: dict[str, str]
    """The true labels."""
    chance: float
    """Of guessing the labels of all that the target causes."""
    baselines: dict[str, Scores]
    status: Literal["ok", "unreadable", "refused", "missing", "failed", "pending"] = "pending"
    """The last two are left out of the scores."""
    drawing: Drawing | None = None
    parsed: Labels | None = None
    """The labels that were read. One is null if what is drawn matches none."""
    scores: Scores = field(default_factory=dict)

    @property
    def marks(self) -> list[str]:
        """Its status, and whatever besides the editor had a part in it."""
        return [self.status, *(x for x in ("shrunk", "cut", "black") if getattr(self.drawing, x, None))]


class StoredFile(BaseModel):
    scene: str
    steps: int
    fingerprint: str
    path: str
    group_size: int
    reader: ReaderCheck


class EditConfig(BaseModel):
    editor: dict[str, Any]
    """Its `model`, and whatever else decides its pictures."""
    seed: int
    name: str | None = None
    price: tuple[float, float] | None = None
    files: list[StoredFile] = []
    versions: dict[str, str]

    def reader_check(self, scene: str) -> ReaderCheck:
        checks = (astuple(file.reader) for file in self.files if file.scene == scene)
        return ReaderCheck(*map(sum, zip((0, 0, 0, 0), *checks, strict=True)))


class LevelScores(BaseModel):
    level: str
    scene: str
    steps: int
    n: int
    left_out: int
    """Pictures that failed, or are not drawn yet."""
    unreadable: int
    """Pictures that no longer show the scene. They are among `n`, and count as wrong."""
    counts: dict[str, int]
    """By status, and by whether the input was `shrunk`, the instruction `cut` or the output `black`."""
    metrics: dict[str, Estimate]
    baselines: dict[str, dict[str, Estimate]]
    reader: ReaderCheck
    """How many distorted true and wrong pictures the reader was tried on, and how many it scored exact."""


class EditScores(RunScores):
    model: str
    results: list[LevelScores]


@dataclass(eq=False, kw_only=True)
class EditResult(Result):
    edits: Sequence[Edit]

    pools = True

    @cached_property
    def units(self) -> Units:
        scored = [each for each in self.edits if each.scores]
        return Units(
            np.array([int(each.state_digest, 16) for each in scored], np.int64),
            np.array([each.group for each in scored], np.int64),
            {name: np.array([each.scores.get(name, np.nan) for each in scored]) for name in METRICS},
            {name: np.array([each.baselines[name]["exact"] for each in scored]) for name in self.baselines},
        )

    def is_other_condition(self, other: Self) -> bool:
        return self.setting != other.setting


class EditRun(StoredRun[EditConfig, EditScores]):
    """A finished or unfinished run of `edit`.

    Args:
        folder: The run's folder.

    Attributes:
        edits: Each row at each level, with its prompt, its picture's record, what was read and its scores.

    Raises:
        InputError: If the folder holds no such run, or is damaged.
    """

    family = "edit"
    config_type: type[EditConfig] = EditConfig

    def __init__(self, folder: StrPath) -> None:
        super().__init__(folder, FORMAT, self.config_type)
        self.edits = list({x.name: x for x in read_records(self.folder / RECORDS_FILE, Edit)}.values())

    @property
    def model(self) -> str:
        return self.config.name or str(self.config.editor["model"])

    def file_of(self, edit: Edit) -> StoredFile:
        return next(x for x in self.config.files if (x.scene, x.steps) == (edit.scene, edit.steps))

    @property
    def _cells(self) -> list[list[Edit]]:
        return list(grouped(self.edits, lambda each: (each.scene, each.steps, each.level)).values())

    def read_scores(self) -> EditScores:
        results = list(map(self._level_scores, self._cells))
        complete = bool(results) and not any(x.left_out or "missing" in x.counts for x in results)
        costs = vars(Costs.of(read_usage(self.folder), self.config.price))
        return EditScores(model=self.model, complete=complete, results=results, **costs)

    def _level_scores(self, edits: Sequence[Edit]) -> LevelScores:
        file, scored = self.file_of(edits[0]), [each for each in edits if each.scores]
        counts = Counter(mark for each in edits for mark in each.marks)
        return LevelScores(
            level=edits[0].level,
            scene=file.scene,
            steps=file.steps,
            n=len(scored),
            left_out=len(edits) - len(scored),
            unreadable=counts["unreadable"],
            counts=counts,
            metrics=_estimates([each.scores for each in scored], file),
            baselines={
                x: _estimates([each.baselines[x] for each in scored], file) for x in edits[0].baselines
            },
            reader=file.reader,
        )

    def results(self) -> Sequence[Result]:
        return [
            EditResult(
                model=self.model,
                data=self.file_of(edits[0]).fingerprint,
                scene=entry.scene,
                steps=entry.steps,
                task="edit",
                title="Drawing the counterfactual",
                description=DESCRIPTION,
                setting={"level": entry.level},
                measures=MEASURES,
                scores=entry.metrics,
                baselines=entry.baselines,
                n=entry.n,
                left_out=entry.left_out,
                incomplete="missing" in entry.counts,
                replies=len(edits),
                counts={mark: count for mark, count in entry.counts.items() if mark not in ("ok", "pending")},
                notes=[f"{entry.scene}: {entry.reader}"],
                footnotes=[FOOTNOTE],
                cluster_size=self.file_of(edits[0]).group_size,
                edits=edits,
            )
            for entry, edits in zip(self.scores.results, self._cells, strict=True)
        ]

    def blocks(self, *, details: bool) -> Iterator[Table | Notice]:
        yield from gap_tables([self.results()])

    def reply_counts(self) -> dict[str, int]:
        return dict(Counter(mark for each in self.edits for mark in each.marks if mark != "pending"))

    def why_incomplete(self) -> str:
        if missing := [each.name for each in self.edits if each.status == "missing"]:
            return (
                f"{len(missing):,} pictures, such as {missing[0]}.png, are missing and count as wrong. Add "
                "them to the folder, or ask for fewer with `limit` or `levels`, and run the same command."
            )
        errors = [each.drawing.error for each in self.edits if each.drawing and each.status == "failed"]
        cause = (
            f"{len(errors):,} pictures failed (the first: {errors[0]})" if errors else "Some are not drawn"
        )
        return f"{cause}, and the scores leave them out. Run the same command to try what is left."

    def described(self) -> dict[str, object]:
        shown = {key: self.config.editor.get(key) for key in ("model", "revision", "dtype", "arguments")}
        return shown | {"seed": self.config.seed, "dolab": self.config.versions.get("dolab")}

    def conditions(self) -> Mapping[str, object]:
        return {"seed": self.config.seed, "instructions": self.settings["instructions"]}

    def model_identity(self) -> object:
        return self.config.editor

    def data_files(self) -> dict[str, str]:
        return {file.fingerprint: file.path for file in self.config.files}


def _estimates(rows: Sequence[Scores], file: StoredFile) -> dict[str, Estimate]:
    return {x: estimate([row[x] for row in rows if x in row], group_size=file.group_size) for x in METRICS}


def gap_tables(runs: Iterable[Sequence[Result]]) -> Iterator[Table]:
    """What being told the effects adds, if any of the runs has results at both levels."""
    pairs = [(own[1], own[0]) for own in runs if len(own) == 2 and own[0].n and own[1].n]
    if pairs:
        table = differences_table(compare_results(pairs), lambda result: result.model)
        why = "An editor that gains from being told the effects can draw more than it works out."
        yield replace(
            table, name="edit-levels", title="Explicit against implicit", caption=f"{why} {table.caption}"
        )
