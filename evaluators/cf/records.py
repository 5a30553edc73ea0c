"""The lines of a CF run's journals, and reading them back."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from annotated_types import Interval, MinLen

from ...datasets.suites.groups import Group, JudgeQuestion
from ..backends.generators.images import Drawing
from ..backends.generators.options import MAX_SAMPLES
from ..backends.messages import Reply, Tokens
from ..report.blocks import grouped
from ..runs.drawing import ImageKey, read_drawings
from ..runs.folder import RECORDS_FILE, read_records
from ..runs.usage import USAGE_KEYS, add_usage
from .metrics import Mark, ScoredGroup, image_score

PROMPTS_FILE = "prompts.jsonl"
REWRITES_FILE = "rewrites.jsonl"
RAISE_LIMIT = "Raise `max_tokens` or the model's context, and only what was cut is asked again."

AnswerStatus = Literal["ok", "unparsed", "truncated", "refused", "failed"]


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
    questions: Annotated[tuple[JudgeQuestion, ...], MinLen(1)]
    diagnostic: str = ""
    """The diagnostic that it belongs to or, in a calibration, the kind of near miss."""
    category: str = ""
    samples: Annotated[int, Interval(ge=1, le=MAX_SAMPLES)] = 1
    law: str = ""
    """The altered law, where several groups share it. Intervals then count them as one."""

    @staticmethod
    def of(group: Group, level: str) -> "PromptEntry":
        prompt = group.prompts[level]
        asked = prompt.image, group.key, group.discipline, level, prompt.text, prompt.questions
        return PromptEntry(*asked, category=group.category, law=group.law)

    @property
    def cluster(self) -> str:
        return self.law or self.group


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
    usage: Tokens | None = None
    """The tokens of all tries. A request about several questions is counted with the first of them."""
    cached_usage: Tokens | None = None


_COPIED = ("served_by", "system_fingerprint", "cached", "timed_out", "seconds")


def reply_fields(reply: Reply) -> dict[str, Any]:
    """The fields that a `Rewrite` or a `Verdict` takes from its reply as they are."""
    return {"reply": reply.text, **{key: getattr(reply, key) for key in _COPIED}}


@dataclass(frozen=True)
class Rewrite(_Replied):
    """The rewriter's description of the picture that a prompt asks for. A line of rewrites.jsonl."""

    name: str
    status: AnswerStatus
    text: str = ""


@dataclass(frozen=True)
class Verdict(_Replied):
    """The judge's answer to one question about one image."""

    status: AnswerStatus
    score: float | None = None
    reason: str = ""
    probabilities: dict[str, float] = field(default_factory=dict)
    """Of each score, when the judge scores by likelihood."""
    unreadable_replies: int = 0
    """How many of the judge's replies about this image could not be read, over all starts of the run."""


@dataclass(frozen=True, kw_only=True)
class _RecordedVerdict(Verdict):
    """A line of records.jsonl. `question` is a place among the prompt's questions, from 0.

    It repeats their `group`, `discipline`, `level`, `diagnostic`, `dimension` and `weight`.
    """

    name: str
    sample: int
    sha256: str
    question: int

    def __post_init__(self) -> None:
        if self.status == "ok" and (self.score is None or not 0 <= self.score <= 1):
            raise ValueError(f"the score {self.score} is not from 0 to 1")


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
    def key(self) -> ImageKey:
        return self.entry.name, self.sample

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
    return grouped(images, lambda image: image.entry.name if image.entry.diagnostic else image.entry.group)


def scored_group(images: Sequence[JudgedImage]) -> ScoredGroup:
    """The marks of one group's images, none of which has an obstacle."""
    entry, levels = images[0].entry, defaultdict(list)
    for image in images:
        levels[image.entry.level].append(image.marks)
    return ScoredGroup(entry.group, entry.discipline, dict(levels), entry.law)


def as_record(answer: Rewrite | Verdict) -> dict[str, Any]:
    """Its fields, without the optional ones that are empty."""
    optional = (*USAGE_KEYS, "system_fingerprint", "cached", "timed_out", "seconds")
    return {key: value for key, value in asdict(answer).items() if value or key not in optional}


def verdict_record(entry: PromptEntry, drawing: Drawing, number: int, verdict: Verdict) -> dict[str, Any]:
    """A line of records.jsonl. It repeats what a reader of that file alone would want."""
    question = entry.questions[number]
    prompt = {key: getattr(entry, key) for key in ("name", "group", "discipline", "level", "diagnostic")}
    image = {"sample": drawing.sample, "sha256": drawing.sha256}
    asked = {"question": number, "dimension": question.dimension, "weight": question.weight}
    return prompt | image | asked | as_record(verdict)


def read_rewrites(folder: Path) -> dict[str, Rewrite]:
    """The latest rewrite of each prompt, by the prompt's name."""
    rewrites: dict[str, Rewrite] = {}
    for rewrite in read_records(folder / REWRITES_FILE, Rewrite):
        rewrites[rewrite.name] = _replacing(rewrites.get(rewrite.name), rewrite)
    return rewrites


def read_images(folder: Path) -> list[JudgedImage]:
    """Each image that a run is to have, with its latest verdicts, less any on an image since replaced."""
    drawings = read_drawings(folder)
    verdicts: dict[tuple[str, int, int], Verdict] = {}
    for line in read_records(folder / RECORDS_FILE, _RecordedVerdict):
        if (drawing := drawings.get((line.name, line.sample))) and drawing.sha256 == line.sha256:
            key = line.name, line.sample, line.question
            verdicts[key] = _replacing(verdicts.get(key), line)
    return [
        JudgedImage(
            entry,
            sample,
            drawings.get((entry.name, sample)),
            tuple(verdicts.get((entry.name, sample, number)) for number in range(len(entry.questions))),
        )
        for entry in read_records(folder / PROMPTS_FILE, PromptEntry)
        for sample in range(entry.samples)
    ]


def _replacing(earlier: Answer | None, latest: Answer) -> Answer:
    """The latest try, with the tokens of the earlier ones, which were paid for too."""
    if earlier is None:
        return latest
    return replace(latest, **add_usage(add_usage({}, vars(earlier)), vars(latest)))
