"""What a data file holds: its columns, its header, blocks of its rows, and the hashes that cover them."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import h5py
import numpy as np
from numpy.typing import NDArray

from .design import Design

PAIRS = "dolab-pairs"
EPISODES = "dolab-episodes"
PUZZLES = "dolab-puzzles"
FORMAT_VERSION = 3
"""Of all three."""

SUPPORT, QUERY = 0, 1
SPLITS = ("support", "query")
SIDES = ("before", "after")
LAYERS = {"mask": "<u2", "depth": "<f4"}
"""What a picture can have beside its image, with the type of a pixel."""
ABSENT = -1
"""The label of a variable that a row lacks, the target of a row without exactly one, and lists' padding."""
FINGERPRINTS = {"fingerprint": "digest/content", "state_fingerprint": "digest/state"}
"""Each fingerprint's attribute, and the column of digests that it covers."""
NOTES = ("format_version", "config", "versions", "rejection_rates")
"""The attributes that say how a file was made. They are in no fingerprint, but in `notes_digest`."""
OPTIONAL_ATTRS = ("tasks", "min_size", "design")
"""What only some files state. The fingerprints cover those that a file has."""
TEXT = "S"
"""The type of a column of text: UTF-8 bytes of any length."""
BLOCK_BYTES = 4 << 20
"""About the most that a block holds, which keeps memory flat however large a file is."""

Array = NDArray[Any]
Columns = Mapping[str, Array]
"""Some rows, as an array for each column."""
ImageKey = tuple[str, tuple[int, ...]]
"""One image of a row: its column, and its slot if the column holds several for each row."""


def split_of(index: int) -> int:
    return QUERY if index % 5 in (1, 3, 4) else SUPPORT


def rank_in_split(index: int) -> int:
    """How many earlier rows are in the same split."""
    cycles, place = divmod(index, 5)
    return (2 + split_of(index)) * cycles + (0, 0, 1, 1, 2)[place]


@dataclass(frozen=True)
class Column:
    """One HDF5 dataset with an entry for each row."""

    kind: Literal["state", "observed", "digest", "image"]
    """The state digest covers the state columns. The content digest adds the observed ones and the images."""
    dtype: str
    shape: tuple[int, ...] = ()
    """Of one row."""
    optional: bool = False
    stacked: bool = False
    """Whether it holds several images for each row, along its first axis."""
    slots: str | None = None
    """If rows differ in how many, the column that lists them. Where it is ABSENT there is no image."""

    @property
    def stored_type(self) -> np.dtype[Any]:
        return np.dtype(h5py.string_dtype() if self.dtype == TEXT else self.dtype)

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.shape[1:] if self.stacked else self.shape

    @cached_property
    def image_bytes(self) -> int:
        return math.prod(self.image_shape) * self.stored_type.itemsize

    @property
    def chunk(self) -> tuple[int, ...]:
        """The shape of a chunk, which holds one image."""
        return (1, 1, *self.image_shape) if self.stacked else (1, *self.image_shape)

    def corner(self, place: tuple[int, ...]) -> tuple[int, ...]:
        """Where the chunk begins that holds the image at a position and, in a stack, a slot."""
        return place + (0,) * (1 + len(self.shape) - len(place))


def all_columns(variables: int, noises: int, size: int, views: int, frames: int) -> dict[str, Column]:
    """Every column that a file can have. Digests hash them in this order, so add new ones at the end."""
    each, square, picture = (variables,), (variables, variables), (size, size, 3)
    columns = {
        "index": Column("state", "<i8"),
        "split": Column("state", "<i1"),
        "target": Column("state", "<i2"),
        "noise": Column("state", "<f8", (noises,)),
        "before/values": Column("state", "<f8", each),
        "before/labels": Column("state", "<i2", each),
        "after/values": Column("state", "<f8", each),
        "after/labels": Column("state", "<i2", each),
        "graph": Column("state", "u1", square, optional=True),
        "present": Column("state", "u1", each, optional=True),
        "evidence/order": Column("state", "<i2", each, optional=True),
        "evidence/labels": Column("state", "<i2", square, optional=True),
        "rejections": Column("observed", "<i4", (2,)),
        "before/measured": Column("observed", "<f8", each),
        "before/extent": Column("observed", "<f8"),
        "after/measured": Column("observed", "<f8", each),
        "after/extent": Column("observed", "<f8"),
        "digest/state": Column("digest", "u1", (32,)),
        "digest/content": Column("digest", "u1", (32,)),
        "before/image": Column("image", "u1", picture),
        "after/image": Column("image", "u1", picture),
        "evidence/image": Column(
            "image", "u1", (variables, *picture), optional=True, stacked=True, slots="evidence/order"
        ),
        "steps": Column("state", "<i4", optional=True),
        "question": Column("state", TEXT, optional=True),
        "before/text": Column("state", TEXT, optional=True),
        "after/text": Column("state", TEXT, optional=True),
        "group": Column("state", "<i8", optional=True),
        "targets": Column("state", "u1", each, optional=True),
        "clear": Column("state", "u1", optional=True),
        "shift": Column("state", "<f8", each, optional=True),
        "after/noise": Column("state", "<f8", (noises,), optional=True),
        "camera/view": Column("observed", "<f8", (1 + views, 4, 4), optional=True),
        "camera/projection": Column("observed", "<f8", (1 + views, 3, 4), optional=True),
    }
    pixels = {"image": ("u1", picture)} | {name: (dtype, (size, size)) for name, dtype in LAYERS.items()}
    for side in SIDES:
        columns[f"{side}/frames/time"] = Column("observed", "<f8", (frames,), optional=True)
        for folder, stack in ((side, ()), (f"{side}/views", (views,)), (f"{side}/frames", (frames,))):
            for layer, (dtype, shape) in pixels.items():
                column = Column("image", dtype, (*stack, *shape), optional=True, stacked=bool(stack))
                columns.setdefault(f"{folder}/{layer}", column)
    return columns


EPISODE_COLUMNS = ("graph", "present", "evidence/order", "evidence/labels", "evidence/image")
PUZZLE_COLUMNS = ("graph", "present", "steps", "question", "before/text", "after/text")
DESIGN_COLUMNS = ("group", "targets", "clear", "shift", "after/noise")
CAMERA_COLUMNS = ("camera/view", "camera/projection")


@dataclass(frozen=True)
class Layout:
    """The columns of one file."""

    format: str
    variables: int
    noises: int
    size: int
    """The side of its images in pixels, or 0 if it has none."""
    optional: tuple[str, ...] = ()
    """The optional columns that it has."""
    views: int = 0
    """How many cameras it has beside the scene's own."""
    frames: int = 0

    def _of_kind(self, *kinds: str) -> dict[str, Column]:
        return {
            name: column
            for name, column in all_columns(
                self.variables, self.noises, self.size, self.views, self.frames
            ).items()
            if column.kind in kinds and (not column.optional or name in self.optional)
        }

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Every column but the images."""
        return self._of_kind("state", "observed", "digest")

    @cached_property
    def state_columns(self) -> dict[str, Column]:
        return self._of_kind("state")

    @cached_property
    def observed_columns(self) -> dict[str, Column]:
        return self._of_kind("observed")

    @cached_property
    def image_columns(self) -> dict[str, Column]:
        return self._of_kind("image") if self.size else {}

    @cached_property
    def picture_bytes(self) -> int:
        """What one row's pictures take when they are not compressed."""
        return sum(math.prod(each.shape) * each.stored_type.itemsize for each in self.image_columns.values())

    @cached_property
    def extra_pictures(self) -> list[str]:
        """What each side has beside its image, by its path within the side, such as "views/mask"."""
        names = (name.removeprefix("before/") for name in self.image_columns if name.startswith("before/"))
        return [name for name in names if name != "image"]

    @cached_property
    def extra_columns(self) -> list[str]:
        """The cameras and the times that come with those."""
        return [name for name, column in self.observed_columns.items() if column.optional]

    def images_of(self, row: Mapping[str, Any]) -> list[ImageKey]:
        """The images that a row has, in the order that they are hashed."""
        keys: list[ImageKey] = []
        for name, column in self.image_columns.items():
            if column.slots:
                keys += [(name, (slot,)) for slot, entry in enumerate(row[column.slots]) if entry != ABSENT]
            elif column.stacked:
                keys += [(name, (slot,)) for slot in range(column.shape[0])]
            else:
                keys.append((name, ()))
        return keys

    def state_digests(self, rows: Mapping[str, Any]) -> Array:
        """The state digest of each row, as (rows, 32) bytes."""
        count = len(rows["index"])
        parts = [
            _text_digests(rows[name]) if each.dtype == TEXT else np.ascontiguousarray(rows[name], each.dtype)
            for name, each in self.state_columns.items()
        ]
        packed = np.hstack([part.reshape(count, -1).view(np.uint8) for part in parts])
        digests = b"".join([hashlib.sha256(row).digest() for row in packed])
        return np.frombuffer(digests, np.uint8).reshape(count, 32)

    def content_digest(self, row: Mapping[str, Any], images: Iterable[Array]) -> Array:
        """One row's content digest, as 32 bytes. It covers the row's state through its state digest."""
        total = hashlib.sha256(np.asarray(row["digest/state"], np.uint8).tobytes())
        for name, column in self.observed_columns.items():
            total.update(np.asarray(row[name], column.dtype).tobytes())
        for image in images:
            total.update(np.ascontiguousarray(image).data)
        return np.frombuffer(total.digest(), np.uint8)


def _text_digests(texts: Iterable[bytes]) -> Array:
    return np.frombuffer(b"".join(hashlib.sha256(text).digest() for text in texts), np.uint8)


@dataclass(frozen=True)
class Header:
    """What a file says before it has any rows."""

    attrs: Mapping[str, Any]
    layout: Layout
    graph: Array | None
    """The graph that all rows share, or None if it is one of their columns."""

    @property
    def _optional_attrs(self) -> list[str]:
        return [key for key in OPTIONAL_ATTRS if key in self.attrs]

    @property
    def meaning(self) -> dict[str, Any]:
        """What the rows' numbers stand for. Rows may share a file only if this is the same."""
        keys = ("format", "variables", "noise_names", "words", *self._optional_attrs)
        graph = None if self.graph is None else self.graph.tolist()
        return {**{key: str(self.attrs[key]) for key in keys}, "graph": graph}

    @property
    def provenance(self) -> dict[str, Any]:
        """The code that makes the rows."""
        config, versions = (json.loads(self.attrs.get(key, "{}")) for key in ("config", "versions"))
        code = {"scene file's hash": config.get("code"), "dolab version": versions.get("dolab")}
        if Design.from_attrs(self.attrs).limits_after:  # no other rows depend on the version
            code["format version"] = int(self.attrs["format_version"])
        return code

    def fingerprint(self, digests: Iterable[Array], attribute: str = "fingerprint") -> str:
        """One of `FINGERPRINTS`: the hash of this header and then of the rows' digests, given in blocks."""
        keys = ["format", "scene", "scene_version", "seed", "noise_names", "variables", "words"]
        keys += self._optional_attrs
        if "mask_ids" in self.attrs and attribute == "fingerprint":
            keys.append("mask_ids")
        graph = "" if self.graph is None else str(self.graph.tolist())
        total = hashlib.sha256(json.dumps([*(str(self.attrs[key]) for key in keys), graph]).encode())
        for block in digests:
            total.update(block.tobytes())
        return total.hexdigest()


def notes_digest(attrs: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps([str(attrs.get(key)) for key in NOTES]).encode()).hexdigest()


@dataclass(frozen=True)
class Block:
    """Consecutive rows, as they are stored."""

    columns: dict[str, Array]
    images: list[list[bytes]]
    """Each row's zlib-compressed images, in the order of `Layout.images_of`."""

    def __len__(self) -> int:
        return len(self.images)

    @property
    def indices(self) -> list[int]:
        return [int(index) for index in self.columns["index"]]

    @property
    def size(self) -> int:
        """In bytes."""
        pixels = sum(len(image) for row in self.images for image in row)
        return pixels + sum(column.nbytes for column in self.columns.values())

    def __getitem__(self, rows: slice) -> "Block":
        return Block({name: column[rows] for name, column in self.columns.items()}, self.images[rows])


def row_of(rows: Columns, offset: int) -> dict[str, Array]:
    return {name: column[offset] for name, column in rows.items()}
