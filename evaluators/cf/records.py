"""The lines of a CF run's journals, and reading them back."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path, PureWindowsPath
from typing import Any, Literal, TypeVar

from ...core.errors import InputError
from ...datasets.suites.groups import JudgeQuestion as Question
from ..backends.messages import Reply
from ..runs.folder import RECORDS_FILE, Json, read_journal
from ..runs.usage import USAGE_KEYS, add_usage
from .metrics import Mark, image_score

PROMPTS_FILE = "prompts.jsonl"
REWRITES_FILE = "rewrites.jsonl"
IMAGES_FILE = "images.jsonl"
IMAGES_FOLDER = "images"
MAX_SAMPLES = 1000  # images of one prompt

T = TypeVar("T")
DrawingStatus = Literal["ok", "missing", "refused", "failed"]
AnswerStatus = Literal["ok", "unparsed", "truncated", "refused", "failed"]
ImageKey = tuple[str, int]
"""An image: its entry's name and its sample number."""


@dataclass(frozen=True)
class PromptEntry:
    """A prompt of the run. A line of prompts.jsonl."""

    name: str
    """Unique in the run. It is also the path of its images, less the sample and the extension."""
    group: str
    """The group's key. For a decoupling diagnostic, its rule or pairing."""
    discipline: str
    level: str
    """"L1", "L2" or "L3", or "" for a diagnostic."""
    prompt: str
    questions: tuple[Question, ...]
    diagnostic: str = ""
    """The diagnostic that it belongs to or, in a calibration, the kind of near miss."""
    category: str = ""
    samples: int = 1
    law: str = ""
    """The altered law, where several groups share it. Intervals then resample laws."""


@dataclass(frozen=True, kw_only=True)
class _Replied:
    """What a record keeps of a model's reply."""

    reply: str = ""
    error: str = ""
    served_by: str = ""
    system_fingerprint: str = ""
    cached: bool = False
    timed_out: bool = False
    seconds: float | None = None
    """The time that a person took to answer."""
    usage: Json | None = None
    """The tokens of all tries. A request about several questions is counted with the first of them."""
    cached_usage: Json | None = None


_COPIED = ("served_by", "system_fingerprint", "cached", "timed_out", "seconds")


def reply_fields(reply: Reply) -> Json:
    """The fields that a `Rewrite` or a `Verdict` takes from its reply as they are."""
    return {"reply": reply.text, **{key: getattr(reply, key) for key in _COPIED}}


@dataclass(frozen=True)
class Rewrite(_Replied):
    """The rewriter's description of the picture that a prompt asks for. A line of rewrites.jsonl."""

    name: str
    status: AnswerStatus
    text: str = ""


@dataclass(frozen=True)
class Drawing:
    """The result of asking a generator for one image. A line of images.jsonl."""

    name: str
    sample: int
    status: DrawingStatus
    """`missing` and `refused` score 0. `failed` leaves its group out of the scores."""
    path: str = ""
    """Relative to the run's folder."""
    sha256: str = ""
    size: tuple[int, int] | None = None
    seed: int | None = None
    """None if the generator takes no seed."""
    black: bool = False
    cut: str = ""
    """The end of the prompt, if a text encoder had no room for it."""
    revised_prompt: str = ""
    """What the generator's server made of the prompt, if it changed it."""
    error: str = ""
    rewritten_prompt: str = ""
    """What the generator was given in place of the prompt, if the run has a rewriter."""


@dataclass(frozen=True)
class Verdict(_Replied):
    """The judge's answer to one question about one image. A line of records.jsonl."""

    status: AnswerStatus
    score: float | None = None
    reason: str = ""
    probabilities: dict[str, float] = field(default_factory=dict)
    """Of each score, when the judge scores by likelihood."""
    unreadable_replies: int = 0
    """How many of the judge's replies about this image could not be read, over all starts of the run."""


Answer = TypeVar("Answer", Rewrite, Verdict)


@dataclass(frozen=True)
class JudgedImage:
    """One image of the run, as far as the run got with it."""

    entry: PromptEntry
    sample: int
    drawing: Drawing | None
    verdicts: tuple[Verdict | None, ...]
    """One for each of the entry's questions."""

    @property
    def obstacle(self) -> str:
        """Why it has no score: "generator_failed", "judge_failed" or "pending". Else ""."""
        if self.drawing is None:
            return "pending"
        if self.drawing.status != "ok":
            return "generator_failed" if self.drawing.status == "failed" else ""
        if any(verdict and verdict.status != "ok" for verdict in self.verdicts):
            return "judge_failed"
        return "" if all(self.verdicts) else "pending"

    @property
    def marks(self) -> list[Mark]:
        """Its questions' scores, which are 0 if the image is missing or was refused. Empty at an obstacle."""
        pairs = () if self.obstacle else zip(self.entry.questions, self.verdicts, strict=True)
        return [Mark(q.dimension, q.weight, (verdict and verdict.score) or 0.0) for q, verdict in pairs]

    @property
    def score(self) -> float | None:
        """The weighted mean of its questions, before the gate."""
        return None if self.obstacle else image_score(self.marks)


def scoring_units(images: Iterable[JudgedImage]) -> dict[str, list[JudgedImage]]:
    """The images that are scored or left out together: each group's, and each diagnostic prompt's."""
    units: dict[str, list[JudgedImage]] = {}
    for image in images:
        units.setdefault(image.entry.name if image.entry.diagnostic else image.entry.group, []).append(image)
    return units


def stored_image(folder: Path, drawing: Drawing) -> bytes:
    """The bytes of a run's image, which must be the ones that were recorded."""
    data = (folder / drawing.path).read_bytes()
    if hashlib.sha256(data).hexdigest() != drawing.sha256:
        raise InputError(
            f"{folder / drawing.path} has changed since the run stored it. Restore it, or delete it and run "
            "the command that made it again."
        )
    return data


def as_record(answer: Rewrite | Verdict) -> Json:
    """Its fields, without the optional ones that are empty."""
    optional = (*USAGE_KEYS, "system_fingerprint", "cached", "timed_out", "seconds")
    return {key: value for key, value in asdict(answer).items() if value or key not in optional}


def verdict_record(entry: PromptEntry, drawing: Drawing, number: int, verdict: Verdict) -> Json:
    """A line of records.jsonl. It repeats what a reader of that file alone would want."""
    question = entry.questions[number]
    prompt = {key: getattr(entry, key) for key in ("name", "group", "discipline", "level", "diagnostic")}
    image = {"sample": drawing.sample, "sha256": drawing.sha256}
    asked = {"question": number, "dimension": question.dimension, "weight": question.weight}
    return prompt | image | asked | as_record(verdict)


def read_entries(folder: Path) -> list[PromptEntry]:
    return list(_lines(folder / PROMPTS_FILE, _entry))


def read_rewrites(folder: Path) -> dict[str, Rewrite]:
    """The latest rewrite of each prompt, by the prompt's name."""
    rewrites: dict[str, Rewrite] = {}
    for rewrite in _lines(folder / REWRITES_FILE, lambda line: Rewrite(**_known(Rewrite, line))):
        rewrites[rewrite.name] = _replacing(rewrites.get(rewrite.name), rewrite)
    return rewrites


def read_drawings(folder: Path) -> dict[ImageKey, Drawing]:
    """The latest record of each image."""
    return {(drawing.name, drawing.sample): drawing for drawing in _lines(folder / IMAGES_FILE, _drawing)}


def read_verdicts(folder: Path, drawings: Mapping[ImageKey, Drawing]) -> dict[tuple[str, int, int], Verdict]:
    """The latest verdict by name, sample and question, less any on an image that was since replaced."""
    verdicts: dict[tuple[str, int, int], Verdict] = {}
    for key, number, sha256, verdict in _lines(folder / RECORDS_FILE, _verdict):
        if key in drawings and drawings[key].sha256 == sha256:
            verdicts[*key, number] = _replacing(verdicts.get((*key, number)), verdict)
    return verdicts


def _replacing(earlier: Answer | None, latest: Answer) -> Answer:
    """The latest try, with the tokens of the earlier ones, which were paid for too."""
    if earlier is None:
        return latest
    return replace(latest, **add_usage(add_usage({}, vars(earlier)), vars(latest)))


def _lines(path: Path, make: Callable[[Json], T]) -> Iterator[T]:
    for number, line in enumerate(read_journal(path), 1):
        try:
            yield make(line)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"Record {number} of {path} is not as dolab wrote it ({error}). Mend or delete it, and run "
                "the command that made the run again."
            ) from error


def _known(kind: Any, line: Json, **converted: Any) -> Json:
    return {field.name: line[field.name] for field in fields(kind) if field.name in line} | converted


def _entry(line: Json) -> PromptEntry:
    if not 1 <= line["samples"] <= MAX_SAMPLES:
        raise ValueError(f"its samples are not from 1 to {MAX_SAMPLES}")
    questions = tuple(Question(**_known(Question, question)) for question in line["questions"])
    return PromptEntry(**_known(PromptEntry, line, questions=questions))


def _drawing(line: Json) -> Drawing:
    # A report opens these paths, and a run may have come from anyone.
    path = PureWindowsPath(line["path"])
    if path.anchor or ".." in path.parts:
        raise ValueError(f"the path {line['path']!r} leads out of the run's folder")
    return Drawing(**_known(Drawing, line, size=line["size"] and tuple(line["size"])))


def _verdict(line: Json) -> tuple[ImageKey, int, str, Verdict]:
    if line["status"] == "ok" and not 0 <= line["score"] <= 1:
        raise ValueError(f"the score {line['score']} is not from 0 to 1")
    return (line["name"], line["sample"]), line["question"], line["sha256"], Verdict(**_known(Verdict, line))
