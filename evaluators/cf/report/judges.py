"""The section on judges: whether each can tell the right image from the wrong one."""

from collections.abc import Iterator, Sequence

from ...report.blocks import (
    Bar,
    Block,
    Column,
    Finding,
    Notice,
    Score,
    Section,
    Statement,
    Table,
    Value,
    columns,
    counted,
    slug,
    spaced,
)
from ...report.ranking import is_ahead, with_p
from ...report.runs import NamedRun, ReportedRuns
from ...runs.folder import Json
from ...runs.formatting import SHARE
from ...runs.statistics import paired_difference
from ...vlm.report.results import troubles_in
from ..metrics import GATE
from ..run import CFRun

# Scores are averaged and gated, so a judge must do more than put two images in order.
LEAST_GAP = 0.25  # between the mean scores of right and wrong images
LEAST_SORTED = 0.5  # between the shares of them that pass
INTRO = (
    "The judge is asked each group's counterfactual questions about two images, one at a time: the right "
    "one, and the wrong one that the ordinary law gives. A good judge scores the right one higher, and "
    f"passes ({GATE} or more) only that. These are simple renders, not photographs."
)
INTERVALS = (
    "Brackets hold 95% intervals over groups, or over laws where groups share them. "
    "They are omitted where all agree."
)
NEAR_MISSES = (
    "Recompressed, resized and recoloured edit both images in ways that should not matter. In changed "
    "causes, the wrong image has the right outcome, but only because its causes are not those of the prompt."
)
COLUMNS = {
    "tells_apart": Column("tells apart", "share of groups"),
    "ties": Column("ties", "share of groups"),
    "passes_right": Column("passes right", "share of groups"),
    "passes_wrong": Column("passes wrong", "share of groups"),
    "right_score": Column("right image", "mean score"),
    "wrong_score": Column("wrong image", "mean score"),
}


def scores_of(run: CFRun, estimates: Json, *names: str) -> list[Score]:
    """Those of the run's estimates, marked if the run is incomplete. Its headline gets `troubles_of` it."""
    headlines = [run.summary["metrics"].get(name) for name in ("L3", "tells_apart")]
    return [
        Score.of(
            estimates[name],
            SHARE,
            incomplete=not run.summary["complete"],
            remarks=troubles_of(run) if any(estimates[name] is each for each in headlines) else (),
        )
        for name in names
    ]


def troubles_of(run: CFRun) -> list[str]:
    """The judge's verdicts that were not simply given and read."""
    return troubles_in([run.summary["counts"] | {"counts": run.summary["counts"]["questions"]}])


def judge_sections(runs: ReportedRuns) -> Iterator[Section]:
    if calibrations := [each for each in runs.cf if each.run.is_calibration]:
        findings = [_finding(each, runs) for each in calibrations if each.run.summary["n"]]
        warnings = [Notice(f"{x.name}: {text}") for x in calibrations for text in x.run.summary["warnings"]]
        blocks: list[Block] = [*findings, *warnings, *_tables(calibrations, runs)]
        yield Section("judges", "Judge calibration", INTRO, blocks, findings, tab="Judges")


def trust_in_judge(run: CFRun, runs: ReportedRuns) -> Statement:
    """What the report's calibration of the very same judge says of a run's scores."""
    for other in (each.run for each in runs.cf):
        if other.is_calibration and other.summary["n"] and other.judge_identity == run.judge_identity:
            return _verdict(other)
    return Statement("This report holds no calibration of the judge.")


def _verdict(calibration: CFRun) -> Statement:
    """A judge at chance prefers the wrong image as often as the right one."""
    groups, metrics = calibration.summary["n"], calibration.summary["metrics"]
    right, ties = (round(groups * metrics[name]["value"]) for name in ("tells_apart", "ties"))
    wrong = groups - right - ties
    lead = paired_difference([0] * groups, [1] * right + [0] * ties + [-1] * wrong)
    lead["p_adjusted"] = lead["p"]
    counts = (
        f"it scored the right image higher in {right:,} of {counted(groups, 'group')}, "
        f"and the wrong one in {wrong:,}"
    )
    right_score, wrong_score, passes_right, passes_wrong = (
        metrics[name]["value"] for name in ("right_score", "wrong_score", "passes_right", "passes_wrong")
    )
    if (is_ahead(lead) or right == groups) and (
        right_score - wrong_score < LEAST_GAP or passes_right - passes_wrong < LEAST_SORTED
    ):
        return Statement(
            f"The judge hardly separates right from wrong images: their mean scores are "
            f"{SHARE.write(right_score)} and {SHARE.write(wrong_score)}, and it passes {passes_right:.0%} of "
            f"the right ones and {passes_wrong:.0%} of the wrong ones. Do not trust its scores.",
            "bad",
        )
    if is_ahead(lead):
        return Statement(with_p(f"The judge beats chance: {counts}", lead), "good")
    if right == groups:
        return Statement(f"Too few groups to tell the judge from chance: {counts}.")
    verdict = "cannot be told from chance" if right > wrong else "is no better than chance"
    return Statement(f"The judge {verdict}: {counts}. Do not trust its scores.", "bad")


def _finding(named: NamedRun[CFRun], runs: ReportedRuns) -> Finding:
    run = named.run
    told, right, wrong = scores_of(run, run.summary["metrics"], "tells_apart", "passes_right", "passes_wrong")
    bars = [
        Bar("scores the right image higher", told),
        Bar("passes the right image", right),
        Bar("passes the wrong image", wrong, baseline=True),
    ]
    statements = [_verdict(run), *(Statement(f"Its verdicts: {each}.") for each in troubles_of(run))]
    if near := {kind: x["metrics"]["tells_apart"]["value"] for kind, x in run.summary["near_misses"].items()}:
        worst = min(near, key=near.__getitem__)
        statements.append(
            Statement(f"Its worst near miss is {spaced(worst)}, at {SHARE.write(near[worst])}.")
        )
    about = f"share of groups told apart in {runs.suite_of(run)}"
    return Finding("Judge calibration", about, "judge", named.name, told, statements, "judges", bars)


def _tables(calibrations: Sequence[NamedRun[CFRun]], runs: ReportedRuns) -> Iterator[Table]:
    def cells(run: CFRun, found: Json) -> list[Value]:
        return [runs.suite_of(run), found["n"], *scores_of(run, found["metrics"], *COLUMNS)]

    header = [*columns("suite", "n"), *COLUMNS.values()]
    rows: list[list[Value]] = [[each.name, *cells(each.run, each.run.summary)] for each in calibrations]
    yield Table("calibration", "Calibration", [Column("judge"), *header], rows, INTERVALS)
    for key, part, caption in [
        ("near_misses", "near miss", NEAR_MISSES),
        ("by_discipline", "scene", ""),
        ("by_dimension", "dimension", ""),
    ]:
        rows = [
            [each.name, spaced(name), *cells(each.run, found)]
            for each in calibrations
            for name, found in each.run.summary[key].items()
        ]
        title, keyed = f"Calibration by {part}", [*columns("judge", part), *header]
        yield Table(slug(title), title, keyed, rows, f"{caption} {INTERVALS}", keys=2, folded=not caption)
