"""The back-end protocol, with its requests and replies. A back end knows no task."""

import base64
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol, TypeVar, runtime_checkable

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from typing_extensions import TypedDict

from ...core.png import png_bytes

Tag = TypeVar("Tag")
ReplyStatus = Literal["ok", "truncated", "refused", "failed"]
MAX_REPLY_BYTES = 8 * 2**20  # 100,000 tokens of reasoning take about 0.5 MiB
CHARACTERS = 4  # of a token, where nobody has counted
LONG_REPLY = 2**17  # tokens; stands for no limit where a number is needed
_STOP_REASONS: dict[ReplyStatus, str] = {
    "ok": "stop completed end_turn stop_sequence",
    "truncated": "length model_length max_tokens max_output_tokens model_context_window_exceeded",
    "refused": "content_filter refusal safety recitation blocklist prohibited_content spii image_safety",
}


class Picture:
    """An RGB image whose pixels are read when they are needed, and not kept.

    Args:
        read: Returns the pixels, as a (height, width, 3) array.
        least_size: The least length in pixels of its longer side at which it can be read.
    """

    def __init__(self, read: Callable[[], NDArray[np.uint8]], least_size: int = 0) -> None:
        self.read, self.least_size = read, least_size

    @cached_property
    def digest(self) -> str:
        """A hash of the size and the pixels."""
        pixels = np.ascontiguousarray(self.read())
        return hashlib.sha256(str(pixels.shape).encode() + pixels.tobytes()).hexdigest()

    def pil(self) -> PIL.Image.Image:
        return PIL.Image.fromarray(self.read())

    def png(self) -> bytes:
        return png_bytes(self.read())

    def data_url(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png()).decode()}"


@dataclass(frozen=True)
class Message:
    """One turn of a conversation: texts and pictures, in the order in which they are read."""

    role: Literal["system", "user", "assistant"]
    parts: tuple[str | Picture, ...]
    reasoning: str = ""
    """What the model thought before this turn of its own. A back end sends it back where that is needed."""


@dataclass(frozen=True)
class Decoding:
    """How a reply is generated."""

    max_tokens: int | None = None
    """The longest reply, thinking included. None leaves only the model's context as a limit."""
    temperature: float | None = 0.0
    """0 means greedy decoding, and None the model's own sampling."""
    seed: int | None = None
    """Set only when sampling, so that greedy requests are the same under every seed."""


@dataclass(frozen=True)
class Request:
    """A conversation that a model is asked to continue."""

    messages: tuple[Message, ...]
    decoding: Decoding = field(default_factory=Decoding)
    options: tuple[str, ...] = ()
    """If given, rank these replies by likelihood and generate nothing."""
    schema: Mapping[str, Any] | None = field(default=None, hash=False)
    """If given, the reply's text is a JSON object that fits this JSON schema. Thinking stays free."""
    schema_required: bool = True
    """False makes the schema a hint, for a prompt that asks for the same JSON: a reply without it will do."""

    @property
    def pictures(self) -> list[Picture]:
        return [part for message in self.messages for part in message.parts if isinstance(part, Picture)]

    @property
    def least_size(self) -> int:
        """The size that its pictures must keep, for a back end that treats them all alike."""
        return max((picture.least_size for picture in self.pictures), default=0)


@dataclass(frozen=True)
class Usage:
    """The tokens of one request. `output` includes hidden reasoning."""

    input: int
    output: int


class Tokens(TypedDict):
    """A `Usage`, or the sum of some, as it is stored."""

    input: int
    output: int


@dataclass(frozen=True)
class Reply:
    """A model's answer to one request, or the reason why there is none."""

    text: str
    """The generated text, or the likeliest of the request's options."""
    status: ReplyStatus = "ok"
    error: str = ""
    """Why the request failed."""
    reasoning: str = ""
    """What the model thought before it answered, if that can be told from the answer."""
    log_likelihoods: tuple[float, ...] = ()
    """One for each of the request's options."""
    served_by: str = ""
    """The exact model version, if the server names it."""
    usage: Usage | None = None
    """The tokens that it took, if the back end knows them."""
    sampled: bool = False
    """The server refused the request's temperature and sampled at its own, so another try may differ."""
    permanent: bool = False
    """The request failed in a way that sending it again cannot change, such as too long a prompt."""
    cached: bool = field(default=False, compare=False)
    """It came from the reply cache or from an equal request, so its `usage` was not spent again."""
    seconds: float | None = None
    """The time that a person took to answer."""
    timed_out: bool = False
    """The request failed because dolab stopped waiting. `usage` counts what had arrived."""
    system_fingerprint: str = ""
    """The server's name for its own configuration, if it gives one."""
    answer_in_reasoning: bool = False
    """The server left the content empty, so `text` was taken from its reasoning field."""
    picture_size: tuple[int, int] | None = None
    """The width and height at which the model got the request's last picture, if the back end knows them."""
    shrunk: bool = False
    """The model got a picture at less than the size at which it can be read."""


def status_of(reason: str) -> ReplyStatus | None:
    """What a reason for stopping means, in any vendor's words. Some add a detail after a colon."""
    word = reason.lower().partition(":")[0]
    return next((status for status, words in _STOP_REASONS.items() if word in words.split()), None)


def ranked(options: Sequence[str], log_likelihoods: Sequence[float]) -> Reply:
    """The reply that chooses the likeliest option."""
    return Reply(options[int(np.argmax(log_likelihoods))], log_likelihoods=tuple(log_likelihoods))


def note_decoding(notes: dict[str, Any], applied: Decoding) -> None:
    """Put the limit that last applied into a back end's notes, and the temperature that first did."""
    notes.setdefault("decoding", {"temperature": applied.temperature})["max_tokens"] = applied.max_tokens


def as_chat(
    messages: Iterable[Message], image: Callable[[Picture], Any] = Picture.pil
) -> list[dict[str, Any]]:
    """The messages as the lists and dictionaries that chat templates take."""
    return [
        {
            "role": message.role,
            "content": [
                {"type": "text", "text": part}
                if isinstance(part, str)
                else {"type": "image", "image": image(part)}
                for part in message.parts
            ],
        }
        for message in messages
    ]


@runtime_checkable
class Backend(Protocol):
    """A model that answers requests. An object with these members is accepted wherever a model is.

    Other runs reuse its replies if its `identity()` has a "revision" or a "version" that pins the weights,
    unless it has an attribute `cacheable` that is false.
    If it has a true `wants_schema`, every question comes with the schema of its answer. If it has a method
    `show_progress(done, total)`, it is told the run's progress.
    """

    ranks_options: bool
    """Whether it takes requests with `options`."""

    def identity(self) -> dict[str, Any]:
        """Everything that decides its answers, as JSON, with its name under "model". It holds no secret.

        It is the same throughout a run, goes into run.json, and is part of every cache key.
        """

    def notes(self) -> dict[str, Any]:
        """Facts found while answering, as JSON for run.json, such as the versions that a server named."""

    def answer(self, requests: Iterable[tuple[Tag, Request]]) -> Iterator[tuple[Tag, Reply]]:
        """Yield each reply with its request's tag as soon as it is known, in any order.

        It reads only a bounded number of requests ahead. A request that cannot be answered yields a
        `failed` reply. A fault that would fail every request raises a `DolabError`.
        """

    def close(self) -> None:
        """Free its memory and connections."""
