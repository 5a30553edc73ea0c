"""A run's summary: its metrics, and an account of everything that is not in them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce

from ..runs.folder import Json
from ..runs.usage import add_usage, summarize_usage
from .calibration import summarize_calibration
from .diagnostics import summarize_diagnostics
from .metrics import ScoredGroup, summarize_groups
from .records import Drawing, JudgedImage, Rewrite, Verdict, scoring_units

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


def summarize(images: Sequence[JudgedImage], settings: Json, is_calibration: bool) -> Json:
    """The metrics of the units that have all their scores, and what became of the others."""
    left_out: dict[str, list[str]] = {name: [] for name in _LEFT_OUT}
    left_out["unjudgeable"] += settings.get("unjudgeable", [])
    whole = []
    for key, unit in scoring_units(images).items():
        found = {image.obstacle for image in unit}
        if obstacle := next((name for name in OBSTACLES if name in found), None):
            left_out[obstacle].append(key)
        else:
            whole.append(unit)
    drawings = [image.drawing for image in images if image.drawing]
    flagged = {
        flag: list(dict.fromkeys(drawing.name for drawing in drawings if applies(drawing)))
        for flag, (applies, _) in _FLAGS.items()
    }
    judged = settings.get("judge") is not None
    counts = _counts(images)
    undrawn = sum(counts["images"][status] for status in ("missing", "failed", "pending"))
    unscored = judged and any(image.obstacle for image in images)
    return (summarize_calibration(whole) if is_calibration else _scores(whole)) | {
        "complete": not undrawn and not unscored,
        "counts": counts,
        "left_out": left_out,
        "flagged": flagged,
        "warnings": list(
            _warnings(images, settings, left_out if judged else left_out | {"pending": []}, flagged)
        ),
    }


def summarize_costs(
    answers: Mapping[str, Iterable[Verdict | Rewrite]], price_of: Callable[[str], Sequence[float] | None]
) -> Json:
    """The tokens and cost of the judge and the rewriter, together and apart. Generators count no tokens."""
    parts = {
        role: summarize_usage(reduce(add_usage, map(vars, own), Json()), price_of(role))
        for role, own in answers.items()
    }
    costs = [part["cost"] for part in parts.values() if part["usage"]]
    return summarize_usage(reduce(add_usage, parts.values(), Json()), None) | {
        "cost": sum(costs) if costs and None not in costs else None,
        "usage_by_model": parts,
    }


def scored_group(images: Sequence[JudgedImage]) -> ScoredGroup:
    """The marks of one group's images, none of which has an obstacle."""
    entry, levels = images[0].entry, defaultdict(list)
    for image in images:
        levels[image.entry.level].append(image.marks)
    return ScoredGroup(entry.group, entry.discipline, dict(levels), entry.law)


def _scores(whole: Sequence[list[JudgedImage]]) -> Json:
    groups = [scored_group(unit) for unit in whole if not unit[0].entry.diagnostic]
    diagnostics = [
        (unit[0].entry, [image.marks for image in unit]) for unit in whole if unit[0].entry.diagnostic
    ]
    return summarize_groups(groups) | {"diagnostics": summarize_diagnostics(diagnostics, groups)}


def _counts(images: Sequence[JudgedImage]) -> Json:
    drawn = Counter(image.drawing.status if image.drawing else "pending" for image in images)
    asked = [v for image in images if image.drawing and image.drawing.status == "ok" for v in image.verdicts]
    verdicts = Counter(verdict.status if verdict else "pending" for verdict in asked)
    return {
        "images": {status: drawn[status] for status in ("ok", "missing", "refused", "failed", "pending")},
        "questions": {
            s: verdicts[s] for s in ("ok", "unparsed", "truncated", "refused", "failed", "pending")
        },
        "restated": sum(v.status == "ok" and v.unreadable_replies > 0 for v in asked if v),
        "timed_out": sum(v.timed_out for v in asked if v),
        "cached": sum(v.cached for v in asked if v),
    }


def _warnings(
    images: Sequence[JudgedImage],
    settings: Json,
    left_out: Mapping[str, list[str]],
    flagged: Mapping[str, list[str]],
) -> Iterator[str]:
    for reason, names in left_out.items():
        if names:
            errors = (_error(image) for image in images if image.obstacle == reason)
            first = next(filter(None, errors), "")
            yield naming(_LEFT_OUT[reason], names) + (f" The first cause: {first}" if first else "")
    yield from (naming(_FLAGS[flag][1], names) for flag, names in flagged.items() if names)
    if unmatched := settings.get("generator_notes", {}).get("unmatched"):
        yield naming("Files that match no prompt of the suite", unmatched)
    samples = sorted({image.entry.samples for image in images})
    if len(samples) > 1:
        yield f"Prompts have from {samples[0]} to {samples[-1]} images. Each is scored on those that it has."
    served = sorted({v.served_by for image in images for v in image.verdicts if v and v.served_by})
    if len(served) > 1:
        yield naming("The judge's version changed during the run", served)


def _error(image: JudgedImage) -> str:
    return next((record.error for record in (image.drawing, *image.verdicts) if record and record.error), "")
