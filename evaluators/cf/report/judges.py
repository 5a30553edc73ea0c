"""Whether a calibration shows that a judge can tell the right image from the wrong one."""

from collections.abc import Iterable, Iterator

from ...report.blocks import Statement, counted, spaced
from ...runs.formatting import SHARE, write_p
from ...runs.statistics import is_ahead, paired_difference
from ..run import CFRun
from ..scores import CalibrationScores

# Scores are averaged and gated, so a judge must do more than put two images in order.
LEAST_GAP = 0.25  # between the mean scores of right and wrong images
LEAST_SORTED = 0.5  # between the shares of them that pass


def trust_in_judge(run: CFRun, others: Iterable[CFRun]) -> Statement:
    """What a calibration of the very same judge, among the others, says of a run's scores."""
    for other in others:
        scores = other.scores
        if isinstance(scores, CalibrationScores) and scores.n and other.judge_identity == run.judge_identity:
            return _verdict(scores)
    return Statement("This report holds no calibration of the judge.")


def calibration_statements(scores: CalibrationScores) -> Iterator[Statement]:
    if scores.n:
        yield _verdict(scores)
    if near := {kind: part.metrics["tells_apart"]["value"] or 0 for kind, part in scores.near_misses.items()}:
        worst = min(near, key=near.__getitem__)
        yield Statement(f"Its worst near miss is {spaced(worst)}, at {SHARE.write(near[worst])}.")


def _verdict(scores: CalibrationScores) -> Statement:
    """A judge at chance prefers the wrong image as often as the right one."""
    groups, means = scores.n, {name: found["value"] or 0 for name, found in scores.metrics.items()}
    right, ties = (round(groups * means[name]) for name in ("tells_apart", "ties"))
    wrong = groups - right - ties
    lead = paired_difference([0] * groups, [1] * right + [0] * ties + [-1] * wrong)
    lead["p_adjusted"] = lead["p"]
    counts = (
        f"it scored the right image higher in {right:,} of {counted(groups, 'group')}, "
        f"and the wrong one in {wrong:,}"
    )
    right_score, wrong_score, passes_right, passes_wrong = (
        means[name] for name in ("right_score", "wrong_score", "passes_right", "passes_wrong")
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
        return Statement(f"The judge beats chance (p: {write_p(lead['p'])}): {counts}.", "good")
    if right == groups:
        return Statement(f"Too few groups to tell the judge from chance: {counts}.")
    verdict = "cannot be told from chance" if right > wrong else "is no better than chance"
    return Statement(f"The judge {verdict}: {counts}. Do not trust its scores.", "bad")
