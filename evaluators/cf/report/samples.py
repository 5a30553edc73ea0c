"""Each CF group's images side by side, with the judge's reasons, for the sample browser."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from ....core.errors import InputError
from ....datasets.store.layout import Array
from ....datasets.suites.groups import LEVELS
from ....datasets.suites.groups import JudgeQuestion as Question
from ...backends.generators.images import NotAnImage, decode
from ...report.blocks import spaced
from ...report.browser import Browser, SampleStore, fill
from ...report.runs import NamedRun, ReportedRuns
from ...runs.folder import Json
from ..metrics import GATE, ROUNDING, passes
from ..records import Drawing, JudgedImage, Verdict
from ..run import CFRun

FACETS = ("run", "discipline", "task", "outcome")
KEY_LENGTH = 20  # characters of an image's SHA-256


def cf_browser(runs: ReportedRuns, room: float) -> Browser:
    store = SampleStore()
    for named in sorted(runs.cf, key=lambda each: each.run.is_calibration):
        for image in named.run.images:
            if (drawing := image.drawing) and drawing.status == "ok":
                store.readers[_key(named, drawing)] = partial(read_pixels, named.run.folder, drawing)
        for name, images in named.run.units.items():
            card = _card(named, name, images)
            store.add((named.folder, card["discipline"], card["task"], *card["outcome"]), card.copy)
    intro = f"A sample is a group or a diagnostic prompt. Its scores are before the gate, and {GATE} passes."
    return fill(store, room, anchor="images", title="Judged images", facets=FACETS, intro=intro, shrink=True)


def _key(named: NamedRun[CFRun], drawing: Drawing) -> str:
    return f"{named.folder}/{drawing.sha256[:KEY_LENGTH]}"


def read_pixels(folder: Path, drawing: Drawing) -> Array:
    try:
        data = (folder / drawing.path).read_bytes()
        if hashlib.sha256(data).hexdigest() != drawing.sha256:
            raise NotAnImage("it has changed since the run")
        return decode(data)[0]
    except (OSError, NotAnImage) as error:
        raise InputError(f"{drawing.path}: {getattr(error, 'strerror', error)}.") from error


def _card(named: NamedRun[CFRun], name: str, images: Sequence[JudgedImage]) -> Json:
    run, entry = named.run, images[0].entry
    task = spaced(entry.diagnostic) or ("calibration" if run.is_calibration else "three levels")
    return {
        "kind": "judged",
        "run": named.folder,
        "discipline": entry.discipline or "(none)",
        "task": task,
        "outcome": _outcome(run, images),
        "title": name,
        "about": " · ".join(
            filter(None, [named.folder, task, run.summary["generator"], run.summary["judge"]])
        ),
        # Each sample number makes a line of three.
        "images": [_image(named, image) for image in sorted(images, key=lambda image: image.sample)],
    }


def _outcome(run: CFRun, images: Sequence[JudgedImage]) -> list[str]:
    if any(image.obstacle for image in images):
        return ["left out" if run.summary["judge"] else "not judged"]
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


def _image(named: NamedRun[CFRun], image: JudgedImage) -> Json:
    entry, drawing = image.entry, image.drawing
    caption = f"{entry.category} image" if named.run.is_calibration else entry.level or entry.category
    return {
        "key": _key(named, drawing) if drawing and drawing.status == "ok" else "",
        "caption": caption + f", sample {image.sample}" * (entry.samples > 1),
        "score": image.score,
        "prompt": entry.prompt,
        "rewritten": drawing.rewritten_prompt if drawing else "",
        "remarks": list(_remarks(drawing)),
        "verdicts": [_verdict(*each) for each in zip(entry.questions, image.verdicts, strict=True)],
    }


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


def _verdict(question: Question, verdict: Verdict | None) -> Json:
    asked = {"dimension": question.dimension, "question": question.text}
    if verdict is None or verdict.status != "ok":
        told = [verdict.status, verdict.error, verdict.reply] if verdict else []
        return asked | {"score": None, "reason": ": ".join(filter(None, told))}
    odds = ", ".join(f"P({score}) = {chance:.2f}" for score, chance in verdict.probabilities.items())
    return asked | {"score": verdict.score, "reason": verdict.reason or odds}


def every_verdict(runs: ReportedRuns) -> Iterator[Sequence[object]]:
    """A header, then a line for each question that was judged, or that scores 0 for want of an image."""
    copied = ("name", "group", "discipline", "level", "diagnostic")
    yield ("run", *copied, "sample", "dimension", "weight", "question", "status", "score", "reason", "reply")
    for named in runs.cf:
        for image in named.run.images:
            about = (named.folder, *(getattr(image.entry, key) for key in copied), image.sample)
            for question, verdict in zip(image.entry.questions, image.verdicts, strict=True):
                asked = (question.dimension, question.weight, question.text)
                if verdict:
                    yield (*about, *asked, verdict.status, verdict.score, verdict.reason, verdict.reply)
                elif image.drawing and not image.obstacle:
                    yield (*about, *asked, image.drawing.status, 0.0, "", "")
