"""Turning a scene's rows into what a file stores: columns, digests and compressed images."""

import json
import math
import platform
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cache, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
from isal import isal_zlib
from rich.filesize import decimal

from ...core.errors import CheckFailed, InputError
from ...scm import SCM, stream
from ...simulators.motion import film
from ...simulators.puzzles import PuzzleScene
from ...simulators.scene import EpisodeScene, Observation, Scene
from ..store.layout import (
    ABSENT,
    CAMERA_COLUMNS,
    DESIGN_COLUMNS,
    EPISODE_COLUMNS,
    EPISODES,
    FORMAT_VERSION,
    PAIRS,
    PUZZLE_COLUMNS,
    PUZZLES,
    SIDES,
    Array,
    Block,
    Header,
    Layout,
    row_of,
    split_of,
)
from ..store.migration import stored_words
from .config import Config
from .sampling import Draw, draw_group

if TYPE_CHECKING:
    from ...simulators.render.renderer import Frame

COMPRESSION_LEVEL = 1
"""ISA-L writes ordinary zlib streams, several times faster than zlib does."""
ROUNDING_LEVELS, ROUNDING_SHARE = 2, 0.002
"""Two processors round a picture's colours by this much, and differ by more on this share of its pixels."""
MAX_ROW_BYTES = 10**9
"""The most that a row's pictures may take when they are not compressed, as in a reader's memory."""
STAGED_ROWS = 16
LIBRARIES = ("dolab", "numpy", "scipy", "pybullet", "numba", "h5py")


class RowMaker:
    """Makes any rows of one file."""

    def __init__(self, scene: Scene, config: Config) -> None:
        self.scene, self.config = scene, config
        self.names = scene.scm.names
        self.noise_names = [*scene.scm.draw_noise(stream()), *scene.draw_appearance(stream())]
        format, optional = _format_of(scene)
        optional += tuple(_columns_for_options(config))
        sizes = len(self.names), len(self.noise_names), config.size
        self.layout = Layout(format, *sizes, optional, len(config.views), config.frames)
        if self.layout.picture_bytes > MAX_ROW_BYTES:
            raise InputError(
                f"The pictures of one row would take {decimal(self.layout.picture_bytes)} of memory, and "
                f"the limit is {decimal(MAX_ROW_BYTES)}. Give a smaller `size`, or fewer `frames`, `views` "
                "or `layers`."
            )
        self._cameras = [scene.camera.seen_from(*view) for view in config.views]
        self._group = -1
        self._members: list[Draw] = []

    def header(self) -> Header:
        scene, design = self.scene, self.config.design
        # A file's variables say which are targets in that file, so that tasks offer no others.
        variables = [
            variable.to_json() | ({"target": variable.name in design.targets} if design.targets else {})
            for variable in scene.scm
        ]
        attrs = {
            "format": self.layout.format,
            "format_version": FORMAT_VERSION,
            "scene": scene.name,
            "scene_version": scene.version,
            "seed": self.config.seed,
            "config": json.dumps(self.config.to_json()),
            "variables": json.dumps(variables),
            "noise_names": json.dumps(self.noise_names),
            "words": stored_words(scene.words()),
            "versions": json.dumps(
                {"python": platform.python_version(), **{name: _version(name) for name in LIBRARIES}}
            ),
        }
        if scene.tasks is not None:
            attrs["tasks"] = json.dumps(list(scene.tasks))
        if isinstance(scene, PuzzleScene):
            attrs["min_size"] = scene.picture_size
        if not design.is_default:
            attrs["design"] = json.dumps(design.to_json())
        if "mask" in self.config.layers:
            attrs["mask_ids"] = json.dumps([asdict(each) for each in scene.mask_ids])
        return Header(attrs, self.layout, None if "graph" in self.layout.columns else self._graph(scene.scm))

    def block(self, indices: Sequence[int]) -> Block:
        """These rows, ready to be written."""
        layout, rows, images = self.layout, [], []
        shared: dict[str, Any] = {}
        for drawn, row in self._staged(indices):
            if layout.size:
                if shared.get("group") != row["group"]:
                    shared = {"group": row["group"], **self._shared_pictures(drawn)}
                row |= shared | self._pictures("after", drawn.after)
            pictures = [row[name][slot[0]] if slot else row[name] for name, slot in layout.images_of(row)]
            row["digest/content"] = layout.content_digest(row, map(_pixels, pictures))
            rows.append([row[name] for name in layout.columns])
            images.append(list(map(_compressed, pictures)))
            if layout.size and images[-1][0] == images[-1][1]:  # before and after come first
                self._check_may_look_same(drawn)
        columns = zip(layout.columns.items(), zip(*rows, strict=True), strict=True)
        return Block({name: np.array(entries, each.dtype) for (name, each), entries in columns}, images)

    def _staged(self, indices: Sequence[int]) -> Iterator[tuple[Draw, dict[str, Any]]]:
        """Each row with its values. Staging several together keeps that code in the CPU's caches."""
        for start in range(0, len(indices), STAGED_ROWS):
            batch, draws = indices[start : start + STAGED_ROWS], []
            try:
                for index in batch:
                    draws.append(self._draw(index))
            except Exception:
                if draws:  # so that the earliest failure is raised, even if it is a picture's
                    self.block(batch[: len(draws)])
                raise
            rows = list(map(self._values, batch, draws))
            states = {name: [row[name] for row in rows] for name in self.layout.state_columns}
            for drawn, row, digest in zip(draws, rows, self.layout.state_digests(states), strict=True):
                row["digest/state"] = digest
                yield drawn, row

    def state(self, index: int) -> dict[str, Array]:
        """A row's state columns. No picture is rendered for them."""
        row = self._values(index, self._draw(index))
        return {name: np.asarray(row[name], each.dtype) for name, each in self.layout.state_columns.items()}

    def repeats(self, block: Block) -> bool:
        """Whether it makes these rows again, but for the rounding of another processor."""
        own = self.block(block.indices)
        if not np.array_equal(own.columns["digest/state"], block.columns["digest/state"]):
            return False
        return own.images == block.images or look_the_same(self.colours_of(own), self.colours_of(block))

    def colours_of(self, block: Block) -> Iterator[Array]:
        for offset, images in enumerate(block.images):
            keys = self.layout.images_of(row_of(block.columns, offset))
            yield from (_pixels(image) for key, image in zip(keys, images, strict=True) if is_colour(key[0]))

    def _draw(self, index: int) -> Draw:
        group, member = divmod(index, self.config.design.counterfactuals)
        if group != self._group:
            self._members = draw_group(self.scene, self.config.design, self.config.seed, group)
            self._group = group
        return self._members[member]

    def _values(self, index: int, drawn: Draw) -> dict[str, Any]:
        """The row's entry in every column but those of its pictures. The layout says which are stored."""
        names, group = self.names, index // self.config.design.counterfactuals
        row: dict[str, Any] = {
            "index": index,
            "group": group,
            "split": split_of(group),
            "target": names.index(drawn.target) if drawn.target else ABSENT,
            "noise": _listed(drawn.before.state.noise, self.noise_names),
            "rejections": drawn.rejections,
        }
        for side, observation in (("before", drawn.before), ("after", drawn.after)):
            row[f"{side}/values"] = _listed(observation.state.values, names)
            row[f"{side}/labels"] = self._labels(observation.state.values)
            row[f"{side}/measured"] = _listed(observation.measured, names)
            row[f"{side}/extent"] = observation.extent
            if drawn.texts:
                row[f"{side}/text"] = drawn.texts[side].encode()
        if "targets" in self.layout.columns:
            row["targets"], row["clear"] = [name in drawn.targets for name in names], drawn.clear
            row["shift"] = [drawn.shifts.get(name, 0.0) for name in names]
            row["after/noise"] = _listed(drawn.after.state.noise, self.noise_names)
        if "graph" in self.layout.columns:
            unused, trials = len(names) - len(drawn.evidence), [x.state.values for _, x in drawn.evidence]
            row["graph"], row["present"] = self._graph(drawn.model), [x in drawn.model.names for x in names]
            row["evidence/order"] = [names.index(name) for name, _ in drawn.evidence] + [ABSENT] * unused
            row["evidence/labels"] = [*map(self._labels, trials), *[self._labels({})] * unused]
        if puzzle := drawn.puzzle:
            readings = [asdict(reading) for reading in puzzle.readings]
            question: dict[str, Any] = {
                "intervention": puzzle.intervention,
                "asked": list(puzzle.asked),
                "readings": readings,
            }
            if puzzle.ladder:
                question["ladder"] = puzzle.ladder._asdict()
            row |= {"steps": drawn.after.steps, "question": json.dumps(question).encode()}
        return row

    def _shared_pictures(self, drawn: Draw) -> dict[str, Any]:
        """Those that all rows of a group have."""
        trials = [self.scene.render(each, self.config.style, self.config.size) for _, each in drawn.evidence]
        return self._pictures("before", drawn.before) | {"evidence/image": trials}

    def _pictures(self, side: str, shown: Observation) -> dict[str, Any]:
        """One side's entry in each column of pictures, and in those of their cameras and times."""
        config = self.config
        if not config.has_further_pictures:
            return {f"{side}/image": self.scene.render(shown, config.style, config.size)}
        capture = partial(
            self.scene.capture, style=config.style, size=config.size, layers=bool(config.layers)
        )
        own, layers = capture(shown), ("image", *config.layers)
        filmed = film(self.scene, shown.state, config.frames) if config.frames else []
        row: dict[str, Any] = defaultdict(list, {f"{side}/{layer}": getattr(own, layer) for layer in layers})
        row[f"{side}/frames/time"] = [time for time, _ in filmed]
        row["camera/view"], row["camera/projection"] = [own.view], [own.projection]

        def add(stack: str, frame: "Frame") -> None:
            for layer in layers:  # compressed at once, since a row can have hundreds
                row[f"{side}/{stack}/{layer}"].append(_compressed(getattr(frame, layer)))

        for camera in self._cameras:
            add("views", view := capture(shown, camera=camera))
            row["camera/view"].append(view.view)
            row["camera/projection"].append(view.projection)
        for _, moment in filmed:
            add("frames", capture(moment))
        return row

    def _check_may_look_same(self, drawn: Draw) -> None:
        if drawn.clear and self.config.design.intervention == "hard":
            targets = " with ".join(map(repr, drawn.targets))
            raise CheckFailed(
                f"The scene {self.scene.name} draws the same picture before and after {targets} is set, in "
                f"the state {dict(drawn.before.state.values)}. Draw it in `stage()`, with world.mark or "
                "world.add and where nothing covers it, or give it target=False."
            )

    def _labels(self, values: Mapping[str, float]) -> list[int]:
        return [
            v.label_index(values[v.name]) if v.name in values else ABSENT for v in self.scene.scm.variables
        ]

    def _graph(self, model: SCM) -> Array:
        graph = np.zeros((len(self.names), len(self.names)), np.uint8)
        for cause, effect in model.edges:
            graph[self.names.index(cause), self.names.index(effect)] = 1
        return graph


def _listed(values: Mapping[str, float], names: Sequence[str]) -> list[float]:
    return [values.get(name, math.nan) for name in names]


def _format_of(scene: Scene) -> tuple[str, tuple[str, ...]]:
    """The format of a scene's files, and the optional columns that come with it."""
    if isinstance(scene, PuzzleScene):
        return PUZZLES, PUZZLE_COLUMNS
    return (EPISODES, EPISODE_COLUMNS) if isinstance(scene, EpisodeScene) else (PAIRS, ())


def _columns_for_options(config: Config) -> list[str]:
    columns = [] if config.design.is_default else [*DESIGN_COLUMNS]
    columns += CAMERA_COLUMNS if config.has_further_pictures else ()
    for side in SIDES:
        stacks = [f"{side}/{name}" for name in ("views", "frames") if getattr(config, name)]
        columns += [f"{side}/{layer}" for layer in config.layers]
        columns += [f"{stack}/{layer}" for stack in stacks for layer in ("image", *config.layers)]
        columns += [f"{side}/frames/time"] if config.frames else []
    return columns


def is_colour(column: str) -> bool:
    """Whether a column of pictures holds colours, and not a layer."""
    return column.endswith("/image")


def _compressed(picture: Array | bytes) -> bytes:
    if isinstance(picture, bytes):
        return picture
    return isal_zlib.compress(np.ascontiguousarray(picture).data, COMPRESSION_LEVEL)


def _pixels(picture: Array | bytes) -> Array:
    return np.frombuffer(isal_zlib.decompress(picture), np.uint8) if isinstance(picture, bytes) else picture


def look_the_same(first: Iterable[Array], second: Iterable[Array]) -> bool:
    """Whether two series of pictures differ by no more than rounding."""
    shares = [
        np.mean(np.abs(one.ravel().astype(np.int16) - other.ravel()) > ROUNDING_LEVELS)
        for one, other in zip(first, second, strict=True)
    ]
    return bool(sum(shares) <= ROUNDING_SHARE * len(shares))


@cache
def _version(library: str) -> str:
    try:
        return version(library)
    except ImportError:  # some builds come without package metadata
        return "unknown"
