"""Each CF group's images side by side with the judge's reasons, and every verdict as a line of a table."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean

from ....datasets.suites.groups import LEVELS, JudgeQuestion
from ...backends.generators.images import Drawing, read_pixels
from ...report.blocks import spaced
from ...report.parts import Part, Records
from ...report.runs import ReportedRun
from ...report.samples import Card, Image, Note, Samples
from ..metrics import GATE, ROUNDING, passes
from ..records import JudgedImage, Verdict
from ..run import CFRun

INTRO = f"A sample is a group or a diagnostic prompt. Its scores are before the gate, and {GATE} passes."
GOOD = ("right", "passes", "told apart")
KEY_LENGTH = 20  # characters of an image's SHA-256
_COPIED = ("name", "group", "discipline", "level", "diagnostic")
_HEADER = ("run", *_COPIED, "sample", "dimension", "weight", "question", "status", "score", "reason", "reply")


def sample_parts(runs: Sequence[ReportedRun[CFRun]]) -> Iterator[Part]:
    samples = Samples("images", "Judged images", INTRO, shrink=True)
    for each in sorted(runs, key=lambda each: each.run.is_calibration):
        for name, images in () if each.repeats else each.run.units.items():
            entry, outcome = images[0].entry, _outcome(each.run, images)
            samples.add(
                (each, entry.discipline, entry.diagnostic, *outcome),
                partial(_card, each, name, images),
                good=outcome[0] in GOOD,
            )
    yield from (samples, Records("verdicts", _HEADER, _verdicts(runs)))


def _card(source: ReportedRun[CFRun], name: str, images: Sequence[JudgedImage]) -> Card:
    run, entry, outcome = source.run, images[0].entry, _outcome(source.run, images)
    task = spaced(entry.diagnostic) or ("calibration" if run.is_calibration else "three levels")
    return Card(
        title=name,
        about=" · ".join(filter(None, [source.name, task, run.judge_name and f"judged by {run.judge_name}"])),
        facets={
            "model": source.name,
            "judge": run.judge_name or "(none)",
            "discipline": entry.discipline or "(none)",
            "task": task,
        },
        outcome=outcome,
        good=outcome[0] in GOOD,
        # Each sample number makes a line of three.
        images=[_image(source, image) for image in sorted(images, key=lambda image: image.sample)],
    )


def _outcome(run: CFRun, images: Sequence[JudgedImage]) -> list[str]:
    if any(image.obstacle for image in images):
        return ["left out" if run.judge_name else "not judged"]
    scores = [image.score or 0.0 for image in images]
    if run.is_calibration and not images[0].entry.diagnostic:
        return ["told apart" if scores[0] > scores[1] + ROUNDING else "not told apart"]
    if run.is_calibration:
        right = passes(scores[0]) == (images[0].entry.category == "right")
        return ["right" if right else "wrong"]
    if images[0].entry.diagnostic:
        return ["passes" if passes(fmean(scores)) else "fails"]
    means = {level: fmean(i.score or 0.0 for i in images if i.entry.level == level) for level in LEVELS}
    low = [f"fails {level}" for level in LEVELS[1:] if not passes(means[level])]
    return (low or ["passes"]) if passes(means[LEVELS[0]]) else ["gated out"]


def _scored(name: str, score: float | None) -> str:
    return name if score is None else f"{name} · {score:.2f}"


def _image(source: ReportedRun[CFRun], image: JudgedImage) -> Image:
    entry, drawing = image.entry, image.drawing
    name = f"{entry.category} image" if source.run.is_calibration else entry.level or entry.category
    caption = _scored(f"{name}, sample {image.sample}" if entry.samples > 1 else name, image.score)
    notes = [Note(entry.prompt)]
    if drawing and drawing.rewritten_prompt:
        notes.append(Note(drawing.rewritten_prompt, "Rewritten as"))
    notes += [Note(remark, alert=True) for remark in _remarks(drawing)]
    notes += map(_verdict, entry.questions, image.verdicts)
    if drawing is None or drawing.status != "ok":
        return Image(caption, notes=notes)
    key = f"{source.folder}/{drawing.sha256[:KEY_LENGTH]}"
    return Image(caption, key, partial(read_pixels, source.run.folder, drawing), notes)


def _remarks(drawing: Drawing | None) -> Iterator[str]:
    if drawing is None or drawing.status != "ok":
        yield f"No image: {drawing.status}. {drawing.error}" if drawing else "Not drawn yet."
        return
    if drawing.black:
        yield "The image is black, as a safety filter returns."
    if drawing.cut:
        yield f"The text encoder cut off: {drawing.cut}"
    if drawing.revised_prompt:
        yield f"The server rewrote the prompt: {drawing.revised_prompt}"


def _verdict(question: JudgeQuestion, verdict: Verdict | None) -> Note:
    if verdict is None or verdict.status != "ok":
        told = [verdict.status, verdict.error, verdict.reply] if verdict else []
        return Note(": ".join(filter(None, told)), question.dimension, question.text)
    odds = ", ".join(f"P({score}) = {chance:.2f}" for score, chance in verdict.probabilities.items())
    return Note(verdict.reason or odds, _scored(question.dimension, verdict.score), question.text)


def _verdicts(runs: Sequence[ReportedRun[CFRun]]) -> Iterator[Sequence[object]]:
    """A line for each question that was judged, or that scores 0 for want of an image."""
    for each in runs:
        for image in each.run.images:
            about = (each.folder, *(getattr(image.entry, key) for key in _COPIED), image.sample)
            for question, verdict in zip(image.entry.questions, image.verdicts, strict=True):
                asked = (question.dimension, question.weight, question.text)
                if verdict:
                    yield (*about, *asked, verdict.status, verdict.score, verdict.reason, verdict.reply)
                elif image.drawing and not image.obstacle:
                    yield (*about, *asked, image.drawing.status, 0.0, "", "")
