"""A run's summary: its metrics, and an account of everything that is not in them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import get_args

import numpy as np

from ...datasets.suites.groups import DENOMINALIZATION
from ..backends.generators.images import Drawing
from ..backends.generators.protocol import DrawingStatus
from ..report.blocks import grouped
from ..runs.statistics import Estimate
from ..runs.usage import Costs, Spent, add_usage
from .calibration import summarize_calibration
from .config import CFConfig, Role
from .intervals import mean_estimate
from .metrics import ScoredGroup, counted_estimate, prompt_score, summarize_groups
from .records import AnswerStatus, JudgedImage, PromptEntry, scored_group, scoring_units
from .scores import CalibrationScores, CFScores, Counts, Diagnostic, Outcome, Rewording, SuiteScores

SHOWN_NAMES = 6
OBSTACLES = ("generator_failed", "judge_failed", "pending")
_LEFT_OUT = {
    "unjudgeable": "Left out, having no questions at some level",
    "generator_failed": "Left out, because the generator failed",
    "judge_failed": "Left out, because the judge failed",
    "pending": "Left out, not yet generated or judged",
}
_FLAGS: dict[str, tuple[Callable[[Drawing], bool], str]] = {
    "missing": (
        lambda drawing: drawing.status == "missing",
        "Missing images, which score 0 until they arrive",
    ),
    "refused": (lambda drawing: drawing.status == "refused", "Images that the generator refused, scored 0"),
    "black": (lambda drawing: drawing.black, "Black images, as a safety filter returns, judged as they are"),
    "truncated": (
        lambda drawing: bool(drawing.cut),
        "Prompts cut short by a text encoder, which may have lost the altered law",
    ),
    "revised": (
        lambda drawing: bool(drawing.revised_prompt),
        "Prompts that the server rewrote before drawing",
    ),
}


def naming(what: str, names: Sequence[str]) -> str:
    """A sentence that counts the names and gives the first few."""
    more = f" and {len(names) - SHOWN_NAMES} more" if len(names) > SHOWN_NAMES else ""
    return f"{what} ({len(names)}): {', '.join(names[:SHOWN_NAMES])}{more}."


def summarize(
    images: Sequence[JudgedImage], config: CFConfig, costs: Mapping[Role, Costs], *, is_calibration: bool
) -> CFScores:
    """The metrics of the units that have all their scores, and what became of the others."""
    left_out: dict[str, list[str]] = {name: [] for name in _LEFT_OUT} | {"unjudgeable": config.unjudgeable}
    scored = []
    for key, unit in scoring_units(images).items():
        found = {image.obstacle for image in unit}
        if obstacle := next((name for name in OBSTACLES if name in found), None):
            left_out[obstacle].append(key)
        else:
            scored.append(unit)
    outcome = vars(_outcome(images, config, costs, left_out))
    if is_calibration:
        return CalibrationScores(kind="calibration", **outcome, **vars(summarize_calibration(scored)))
    groups = [scored_group(unit) for unit in scored if not unit[0].entry.diagnostic]
    items = [(unit[0].entry, prompt_score([image.marks for image in unit])) for unit in scored]
    by_diagnostic = grouped(items, lambda item: item[0].diagnostic)
    diagnostics = {name: _diagnostic(own, groups) for name, own in by_diagnostic.items() if name}
    return SuiteScores(kind="run", **outcome, **vars(summarize_groups(groups)), diagnostics=diagnostics)


def _diagnostic(items: Sequence[tuple[PromptEntry, float]], groups: Sequence[ScoredGroup]) -> Diagnostic:
    """Ungated means by category. Variants of one rule are alike, so they are one observation."""
    found = Diagnostic(n=len(items), categories={})
    for category, own in grouped(items, lambda item: item[0].category).items():
        mean = mean_estimate([score for _, score in own], [entry.group for entry, _ in own])
        found.categories[category] = counted_estimate(mean, len(own))
    if items[0][0].diagnostic == DENOMINALIZATION:
        by_key = {group.key: group for group in groups}
        pairs = [(by_key[entry.group], score) for entry, score in items if entry.group in by_key]
        gated, ungated = (_against_l2(pairs, gated=gated) for gated in (True, False))
        found.comparison = Rewording(n=len(pairs), gated=gated, ungated=ungated)
    return found


def _against_l2(pairs: Sequence[tuple[ScoredGroup, float]], *, gated: bool) -> dict[str, Estimate]:
    """Each group's L2 beside the score of its rewording, with the L1 gate on both or on neither."""
    kept = np.array([group.passes_gate or not gated for group, _ in pairs])
    l2 = kept * [prompt_score(group.levels["L2"]) for group, _ in pairs]
    reworded, clusters = kept * [score for _, score in pairs], [group.cluster for group, _ in pairs]
    return {
        "L2": mean_estimate(l2.tolist(), clusters),
        "denominalized": mean_estimate(reworded.tolist(), clusters),
        "difference": mean_estimate((reworded - l2).tolist(), clusters, low=-1.0),
    }


def _outcome(
    images: Sequence[JudgedImage],
    config: CFConfig,
    costs: Mapping[Role, Costs],
    left_out: dict[str, list[str]],
) -> Outcome:
    drawings = [image.drawing for image in images if image.drawing]
    flagged = {
        flag: list(dict.fromkeys(drawing.name for drawing in drawings if applies(drawing)))
        for flag, (applies, _) in _FLAGS.items()
    }
    counts = _counts(images)
    undrawn = sum(counts.images[status] for status in ("missing", "failed", "pending"))
    unscored = config.judge is not None and any(image.obstacle for image in images)
    total = Costs.of(reduce(add_usage, map(vars, costs.values()), Spent()), None)
    paid = [each.cost for each in costs.values() if each.usage]
    return Outcome(
        generator=config.generator_label,
        rewriter=config.rewriter.model if config.rewriter else None,
        judge=config.judge_label,
        suite=config.suite_label,
        suite_version=config.suite_version,
        complete=not undrawn and not unscored,
        counts=counts,
        left_out=left_out,
        flagged=flagged,
        warnings=list(_warnings(images, config, left_out, flagged)),
        usage=total.usage,
        cached_usage=total.cached_usage,
        cost=sum(filter(None, paid)) if paid and None not in paid else None,
        usage_by_model=dict(costs),
    )


def _counts(images: Sequence[JudgedImage]) -> Counts:
    drawn = Counter(image.drawing.status if image.drawing else "pending" for image in images)
    asked = [v for image in images if image.drawing and image.drawing.status == "ok" for v in image.verdicts]
    verdicts = Counter(verdict.status if verdict else "pending" for verdict in asked)
    return Counts(
        images={status: drawn[status] for status in (*get_args(DrawingStatus), "pending")},
        questions={status: verdicts[status] for status in (*get_args(AnswerStatus), "pending")},
        restated=sum(v.status == "ok" and v.unreadable_replies > 0 for v in asked if v),
        timed_out=sum(v.timed_out for v in asked if v),
        cached=sum(v.cached for v in asked if v),
    )


def _warnings(
    images: Sequence[JudgedImage],
    config: CFConfig,
    left_out: Mapping[str, list[str]],
    flagged: Mapping[str, list[str]],
) -> Iterator[str]:
    for reason, names in left_out.items():
        if names and (config.judge or reason != "pending"):
            errors = (_error(image) for image in images if image.obstacle == reason)
            first = next(filter(None, errors), "")
            yield naming(_LEFT_OUT[reason], names) + (f" The first cause: {first}" if first else "")
    yield from (naming(_FLAGS[flag][1], names) for flag, names in flagged.items() if names)
    if unmatched := config.generator_notes.unmatched:
        yield naming("Files that match no prompt of the suite", unmatched)
    samples = sorted({image.entry.samples for image in images})
    if len(samples) > 1:
        yield f"Prompts have from {samples[0]} to {samples[-1]} images. Each is scored on those that it has."
    served = sorted({v.served_by for image in images for v in image.verdicts if v and v.served_by})
    if len(served) > 1:
        yield naming("The judge's version changed during the run", served)


def _error(image: JudgedImage) -> str:
    return next((record.error for record in (image.drawing, *image.verdicts) if record and record.error), "")
