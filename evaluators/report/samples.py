"""Samples of any kind of run, and fitting them into a page: as many as there is room for, each one whole."""

import base64
import gzip
import io
import json
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any, NamedTuple

import PIL.Image

from ...core.errors import InputError
from ...datasets.store.layout import Array

MOST_CHARACTERS = 24_000_000  # of distinct text once unpacked, which a phone still parses in a moment
MOST_SAMPLES = 15_000
TEXT_SHARE = 0.45  # of a browser's bytes, at most
SMALL = 128  # pixels; an image up to this size is kept without loss
FEW_IMAGES = 200  # up to this many are kept at the larger of SIDES
SIDES = (512, 256)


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


class _Kept(NamedTuple):
    rank: int
    """How many of its group came before it."""
    card: dict[str, Any]
    """As JSON."""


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
    """WebP in base 64, by key."""

    @property
    def size(self) -> int:
        return len(self.cards) + sum(len(key) + len(image) + 8 for key, image in self.images.items())


@dataclass(eq=False)
class Samples:
    """A tab of samples. It keeps the first of each group, and as many of every group, whatever their length.

    Those with one anchor are joined, and the first gives the title.
    """

    anchor: str
    title: str
    intro: str
    sizes: Sequence[int] = ()
    """How many samples each result will bring, so that few cards are made in vain."""
    shrink: bool = False
    """Whether to trade the images' size for their number."""
    left_out: list[str] = field(default_factory=list)
    """A sentence for each thing that it lacks."""

    def __post_init__(self) -> None:
        many = sum(self.sizes) > MOST_SAMPLES
        self._depth = max(1, MOST_SAMPLES // len(self.sizes)) if many else MOST_SAMPLES  # kept of each group
        self._seen: Counter[Hashable] = Counter()
        self._kept: list[_Kept] = []
        self._readers: dict[str, Callable[[], Array]] = {}
        self._texts: dict[str, str] = {}
        self._characters = 0

    def add(self, group: Hashable, card: Callable[[], Card]) -> None:
        """Count a sample, and make its card if it is kept. A group is one outcome in one result."""
        rank = self._seen[group]
        self._seen[group] += 1
        if rank < self._depth:
            self._kept.append(_Kept(rank, self._as_json(card())))
            self._keep_to_limits()

    def join(self, other: "Samples") -> "Samples":
        """Take in the other's samples."""
        self._seen += other._seen
        self._kept += other._kept
        self._readers |= other._readers
        self.left_out = list(dict.fromkeys(self.left_out + other.left_out))
        self._keep_first(min(self._depth, other._depth))
        self._keep_to_limits()
        return self

    def _as_json(self, value: Any) -> Any:
        """With one copy of each text, since thousands of records have the same prompt."""
        if isinstance(value, str):
            if value not in self._texts:
                self._characters += len(value)
            return self._texts.setdefault(value, value)
        if isinstance(value, list | tuple):
            return [self._as_json(each) for each in value]
        if isinstance(value, dict):
            return {key: self._as_json(each) for key, each in value.items()}
        if isinstance(value, Image) and value.read:
            self._readers[value.key] = value.read
        if is_dataclass(value):
            return {key: self._as_json(each) for key, each in vars(value).items() if key != "read"}
        return value

    def _keep_to_limits(self) -> None:
        while self._depth > 1 and (self._characters > MOST_CHARACTERS or len(self._kept) > MOST_SAMPLES):
            self._thin(0.75)

    def _thin(self, share: float) -> None:
        self._keep_first(max(1, int(share * min(self._depth, max(self._seen.values())))))

    def _keep_first(self, depth: int) -> None:
        self._depth, self._texts, self._characters = depth, {}, 0
        self._kept = [_Kept(rank, self._as_json(card)) for rank, card in self._kept if rank < depth]

    def _pack_cards(self, room: float) -> str:
        """A string stands for the text with that number in `texts`. Groups take turns."""
        self._kept.sort(key=lambda each: each.rank)
        while True:
            numbers = {text: str(number) for number, text in enumerate(self._texts)}
            data = {"texts": list(numbers), "cards": [_numbered(card, numbers) for _, card in self._kept]}
            packed = _base64(gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0))
            if len(packed) <= room or self._depth == 1:
                return packed
            self._thin(0.9 * room / len(packed))

    def pack(self, room: float) -> Packed:
        """The samples in about `room` bytes."""
        cards = self._pack_cards(TEXT_SHARE * room)
        room -= len(cards)
        wanted = [[image["key"] for image in card["images"] if image["key"]] for _, card in self._kept]
        in_order = dict.fromkeys(key for keys in wanted for key in keys)
        side = SIDES[len(in_order) > FEW_IMAGES] if self.shrink else None
        images: dict[str, str] = {}
        errors: dict[str, str] = {}
        for key in in_order:
            try:
                image = webp(self._readers[key](), side)
            except InputError as error:
                errors[key] = str(error)
                continue
            if (room := room - len(key) - len(image) - 8) < 0:
                break
            images[key] = image
        total, left_out = self._seen.total(), []
        if dropped := total - len(self._kept):
            left_out.append(
                f"For lack of room, {dropped:,} of the {total:,} samples are left out. The page has the "
                f"first {self._depth:,} of each outcome in each result. The scores count them all."
            )
        if bare := sum(any(key not in images and key not in errors for key in keys) for keys in wanted):
            left_out.append(f"For lack of room, {bare:,} samples have images left out. They come last.")
        if errors:
            first = next(iter(errors.values()))
            left_out.append(
                f"Images left out because they cannot be read: {len(errors):,}. The first is {first}"
            )
        intro = f"{self.intro} No text is cut short."
        if images:
            size = f" of at most {side} px" if side else ""
            intro += f" Images are compressed copies{size}. Click one to enlarge it."
        facets = [*dict.fromkeys(name for _, card in self._kept for name in card["facets"]), "outcome"]
        return Packed(self.anchor, self.title, facets, intro, left_out + self.left_out, cards, images)


def _numbered(value: Any, numbers: Mapping[str, str]) -> Any:
    if isinstance(value, str):
        return numbers[value]
    if isinstance(value, dict):
        return {key: _numbered(each, numbers) for key, each in value.items()}
    return [_numbered(each, numbers) for each in value] if isinstance(value, list) else value


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def webp(pixels: Array, side: int | None) -> str:
    """The image in base 64, shrunk to `side` pixels if that is given."""
    image, written = PIL.Image.fromarray(pixels), io.BytesIO()
    if side:
        image.thumbnail((side, side))
    small = max(image.size) <= SMALL
    image.save(written, "WEBP", lossless=small, quality=20 if small else 85, method=1 if small else 2)
    return _base64(written.getvalue())
