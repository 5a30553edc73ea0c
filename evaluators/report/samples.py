"""Samples of any kind of run, and fitting them into a page: as many as there is room for, each one whole."""

import base64
import gzip
import io
import json
import zlib
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any, NamedTuple

import PIL.Image

from ...core.errors import InputError
from ...core.png import png_bytes
from ...datasets.store.layout import Array
from .blocks import grouped

DEPTH = 60  # samples of one outcome in one result, at most
GOOD_WEIGHT = 4  # so many samples that went wrong get room for each that went well
MOST_SAMPLES = 4_000
MOST_CHARACTERS = 24_000_000  # of distinct text once unpacked, which a phone still parses in a moment
CARD_BYTES = 60  # what a card takes besides its texts and images
SMALL = 128  # pixels; an image up to this size is kept without loss
SHRUNK_SIDE = 384


@dataclass(frozen=True)
class Note:
    """A paragraph under a picture."""

    text: str
    title: str = ""
    subtitle: str = ""
    alert: bool = False


@dataclass(frozen=True)
class Image:
    caption: str
    key: str = ""
    """Images with one key are stored once. One with no key does not exist."""
    read: Callable[[], Array] | None = None
    """Gives its pixels, or raises InputError."""
    notes: Sequence[Note] = ()
    svg: str = ""
    """A drawing, in place of pixels."""


@dataclass(frozen=True)
class Exchange:
    """One request, and what came of it."""

    prompt: str
    answers: Sequence[tuple[str, str | None, str | None]]
    """What was asked, what the answer was read as, and the truth."""
    status: str = "ok"
    turns: Sequence[tuple[str, str]] = ()
    """The texts that followed the prompt, each after its heading."""
    right: bool = False
    """Whether every answer counts as right, though its text may differ from the truth's."""


@dataclass(frozen=True)
class Card:
    """One sample, as cards.js shows it: the images beside the exchanges, or in a line if there are none."""

    title: str
    about: str
    facets: Mapping[str, str | int]
    """What the reader can filter by, besides the outcome."""
    outcome: Sequence[str]
    images: Sequence[Image]
    exchanges: Sequence[Exchange] = ()
    intervention: str = ""
    good: bool = False
    demonstrations: Sequence[Image] = ()


class Packed(NamedTuple):
    """Samples as the page holds them."""

    anchor: str
    title: str
    facets: Sequence[str]
    intro: str
    left_out: Sequence[str]
    cards: str
    """Gzipped JSON in base 64."""
    images: Mapping[str, str]
    """As `data:` addresses, by key."""


@dataclass(eq=False)
class Samples:
    """A tab of samples. Those with one anchor are joined, and the first gives the title."""

    anchor: str
    title: str
    intro: str
    sizes: Sequence[int] = ()
    """How many samples each result will bring, so that few are held in vain."""
    shrink: bool = False
    """Whether to trade the images' size for their number."""
    left_out: list[str] = field(default_factory=list)
    """A sentence for each thing that it lacks."""

    def __post_init__(self) -> None:
        self.seen: Counter[Hashable] = Counter()
        self.held: list[tuple[int, Callable[[], Card]]] = []
        """Each with its rank. Those of low rank get their room first."""
        many = sum(self.sizes) > MOST_SAMPLES
        self._depth = min(DEPTH, max(1, MOST_SAMPLES // len(self.sizes))) if many else DEPTH

    def add(self, group: Hashable, card: Callable[[], Card], *, good: bool = False) -> None:
        """Count a sample, whose card is made later if there is room. A group is one outcome in one result."""
        if self.seen[group] < self._depth:
            self.held.append((self.seen[group] * (GOOD_WEIGHT if good else 1), card))
        self.seen[group] += 1


class _Tab:
    """The samples that have been given room in one tab."""

    def __init__(self, parts: Sequence[Samples]) -> None:
        self._parts = parts
        self._cards: list[Any] = []
        self._facets: dict[str, object] = {}
        self._texts: dict[str, str] = {}
        """The number that stands for each, since thousands of records have the same prompt."""
        self._images: dict[str, str] = {}
        self._errors: dict[str, str] = {}
        self.bytes = self.characters = 0

    def add(self, card: Card) -> None:
        self._facets |= card.facets
        self._cards.append(self._as_json(card))
        self.bytes += CARD_BYTES

    def _as_json(self, value: Any) -> Any:
        if isinstance(value, str):
            if value not in self._texts:
                self._texts[value] = str(len(self._texts))
                self.characters += len(value)
                self.bytes += len(zlib.compress(ascii(value).encode(), 1)) * 4 // 3
            return self._texts[value]
        if isinstance(value, list | tuple):
            return [self._as_json(each) for each in value]
        if isinstance(value, Image) and value.read and value.key not in self._images:
            try:
                self._images[value.key] = _embedded(value.read(), shrink=self._parts[0].shrink)
                self.bytes += len(value.key) + len(self._images[value.key])
            except InputError as error:
                self._errors[value.key] = str(error)
        if is_dataclass(value):
            value = {key: each for key, each in vars(value).items() if key != "read"}
        return {key: self._as_json(each) for key, each in value.items()} if isinstance(value, dict) else value

    def packed(self) -> Packed:
        first, total = self._parts[0], sum(part.seen.total() for part in self._parts)
        left_out = list(dict.fromkeys(sentence for part in self._parts for sentence in part.left_out))
        if self._errors:
            error = next(iter(self._errors.values()))
            left_out.append(f"{len(self._errors):,} images cannot be read. The first is {error}")
        intro = f"{first.intro} No text is cut short, and a click enlarges a picture."
        if len(self._cards) < total:
            intro += (
                f" The page has {len(self._cards):,} of the {total:,} samples: the first of each outcome in "
                "each result. The scores count them all."
            )
        data = json.dumps({"texts": list(self._texts), "cards": self._cards}, separators=(",", ":"))
        cards = _base64(gzip.compress(data.encode(), 6, mtime=0))
        return Packed(
            first.anchor, first.title, [*self._facets, "outcome"], intro, left_out, cards, self._images
        )


def pack(parts: Sequence[Samples], room: float) -> list[Packed]:
    """Whole samples in about `room` bytes. The groups of all tabs take turns, and each gets its first."""
    tabs = {anchor: _Tab(own) for anchor, own in grouped(parts, lambda part: part.anchor).items()}
    held = [(rank, tabs[part.anchor], card) for part in parts for rank, card in part.held]
    for rank, tab, card in sorted(held, key=lambda each: each[0]):
        if rank and (sum(each.bytes for each in tabs.values()) > room or tab.characters > MOST_CHARACTERS):
            break
        tab.add(card())
    return [tab.packed() for tab in tabs.values()]


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _embedded(pixels: Array, *, shrink: bool) -> str:
    """The image as a `data:` address."""
    if max(pixels.shape[:2]) <= SMALL:
        return f"data:image/png;base64,{_base64(png_bytes(pixels))}"
    image, written = PIL.Image.fromarray(pixels), io.BytesIO()
    if shrink:
        image.thumbnail((SHRUNK_SIDE, SHRUNK_SIDE))
    image.save(written, "jpeg", quality=80, subsampling=0)  # WebP is smaller, but takes five times as long
    return f"data:image/jpeg;base64,{_base64(written.getvalue())}"
