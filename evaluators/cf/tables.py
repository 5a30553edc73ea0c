"""Tables that only CF runs and calibrations have, for the terminal and the report alike.

Each takes the scores of one or more runs by name.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...datasets.suites.groups import LEVELS
from ..report.blocks import Column, Notice, Score, Statement, Table, Value, columns, slug, spaced
from ..runs.formatting import SHARE
from ..runs.statistics import Estimate
from .agreement import Agreement
from .metrics import GATE, METRICS
from .scores import CalibrationScores, Part, SuiteScores, TableScores

INTERVALS = "Brackets hold 95% intervals over groups, or over laws where groups share them."
NEAR_MISSES = (
    "Recompressed, resized and recoloured edit both images in ways that should not matter. In changed "
    "causes, the wrong image has the right outcome, but only because its causes are not those of the prompt."
)
AGREEMENT = (
    "Weighted kappa is over single questions: 1 is perfect, and 0 is chance. Rank correlation is of the "
    "images' order, and the gate is which groups they let through. Brackets hold 95% intervals. "
    "A measure is undefined if a judge gives one score throughout."
)

Generated = SuiteScores | TableScores
AnyScores = Generated | CalibrationScores


def run_blocks(name: str, scores: AnyScores, *, details: bool) -> Iterator[Table | Notice]:
    """What is printed after a run's scores, or all that is printed of a table of judgements."""
    if isinstance(scores, CalibrationScores):
        if details:
            yield from calibration_tables({name: scores})
        if details and not scores.near_misses:
            yield Notice("For a harder test, run the calibration again with --near-misses.")
        return
    if isinstance(scores, TableScores):
        row: list[Value] = [name, scores.n, *_cells(scores, scores.metrics, METRICS)]
        yield Table("cf", "Scores", columns("table", "n", *METRICS), [row], INTERVALS, keys=2)
    elif scores.judge is None:
        yield Notice(f"{scores.counts.images['ok']} images from {scores.generator}. None is judged yet.")
    if scores.n:
        yield gate_table({name: scores})
    if details:
        yield from breakdown_tables({name: scores})


def _cells(run: AnyScores, estimates: Mapping[str, Estimate], names: Iterable[str]) -> list[Value]:
    return [Score.of(estimates[name], SHARE, incomplete=not run.complete) for name in names]


def gate_table(runs: Mapping[str, Generated]) -> Table:
    rows: list[list[Value]] = [
        [
            *(name, run.n, run.laws, run.gated["n"]),
            *_cells(run, {"share": run.gated, **run.ungated}, ["share", *LEVELS]),
        ]
        for name, run in runs.items()
    ]
    header = [*columns("generator", "n", "laws"), Column("groups", "gated out"), Column("share", "gated out")]
    header += [Column(level, "ungated") for level in LEVELS]
    caption = f"A group whose L1 is below {GATE} is gated out: its L2 and L3 count as 0. {INTERVALS}"
    return Table("gate", "The gate", header, rows, caption, keys=3)


def breakdown_tables(runs: Mapping[str, Generated]) -> Iterator[Table]:
    """By discipline and by dimension, and then the diagnostics. A table with nothing to tell is left out."""
    parts: dict[str, dict[str, Mapping[str, Part]]] = {
        "discipline": {name: run.by_discipline for name, run in runs.items()},
        "dimension": {name: run.by_dimension for name, run in runs.items()},
    }
    for heading, own in parts.items():
        if any(len(each) > 1 for each in own.values()):
            yield _by_part(f"By {heading}", ["generator", heading], runs, own)
    means: list[list[Value]] = []
    reworded: list[list[Value]] = []
    compared = ("L2", "denominalized", "difference")
    for name, run in runs.items():
        for key, diagnostic in run.diagnostics.items() if isinstance(run, SuiteScores) else ():
            for category, mean in diagnostic.categories.items():
                means.append([name, spaced(key), category, mean["n"], *_cells(run, {"": mean}, [""])])
            if (found := diagnostic.comparison) and found.n:
                reworded.append([name, "gated", found.n, *_cells(run, found.gated, compared)])
                reworded.append([name, "ungated", found.n, *_cells(run, found.ungated, compared)])
    if means:
        yield _folded("Diagnostics", ["generator", "diagnostic", "category"], ["ungated mean"], means)
    if reworded:
        caption = "L2 beside the same groups' prompts with the trigger noun replaced by a description."
        yield _folded("Denominalization", ["generator", "gate"], compared, reworded, caption)


def calibration_tables(runs: Mapping[str, CalibrationScores]) -> Iterator[Table]:
    for heading, parts, caption in [
        ("near miss", {name: run.near_misses for name, run in runs.items()}, NEAR_MISSES),
        ("scene", {name: run.by_discipline for name, run in runs.items()}, ""),
        ("dimension", {name: run.by_dimension for name, run in runs.items()}, ""),
    ]:
        if any(parts.values()):
            yield _by_part(f"Calibration by {heading}", ["judge", heading], runs, parts, caption)


def agreement_blocks(
    pairs: Mapping[tuple[str, str], Agreement], links: Mapping[str, str] | None = None
) -> Iterator[Table]:
    """A line for each two judges, by their names, and then the images on which they differ most.

    An image leads to the address that `links` has for its prompt's name.
    """
    rows: list[list[Value]] = []
    for names, found in pairs.items():
        estimates = found["weighted_kappa"], found["rank_correlation"], found["mean_difference"]
        gate = found["gate"]
        gated: list[Value] = (
            [Score.of(x, SHARE) for x in (gate["agreement"], gate["kappa"])] if gate else [None] * 2
        )
        rows.append([*names, found["images"], *(Score.of(each, SHARE) for each in estimates), *gated])
    header = columns("first judge", "second judge", "images", "weighted kappa", "rank correlation")
    header += [Column("second minus first"), Column("same decision", "gate"), Column("kappa", "gate")]
    yield Table("judge-agreement", "Agreement between judges", header, rows, AGREEMENT, keys=2, printed=True)
    for judges, found in pairs.items():
        rows = [
            [
                Statement(str(image["path"]), link=links[image["name"]] if links else ""),
                *(Score(score, SHARE) for score in (image["first"], image["second"])),
            ]
            for image in found["differ_most"]
        ]
        title = "Where {} and {} differ most".format(*judges)
        yield Table("differ-most", title, columns("image", "first", "second"), rows, keys=0)


def _by_part(
    title: str,
    keys: Sequence[str],
    runs: Mapping[str, AnyScores],
    parts: Mapping[str, Mapping[str, Part]],
    caption: str = "",
) -> Table:
    metrics = list(next(iter(runs.values())).metrics)
    rows: list[list[Value]] = [
        [name, spaced(key), part.n, *_cells(runs[name], part.metrics, metrics)]
        for name, own in parts.items()
        for key, part in own.items()
    ]
    return _folded(title, keys, [spaced(metric) for metric in metrics], rows, caption)


def _folded(
    title: str, keys: Sequence[str], scores: Sequence[str], rows: Sequence[Sequence[Value]], caption: str = ""
) -> Table:
    header = columns(*keys, "n", *scores)
    return Table(slug(title), title, header, rows, f"{caption} {INTERVALS}", keys=len(keys), folded=True)
