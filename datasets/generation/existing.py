"""A finished file's settings and scene, and the check that the scene still makes that file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.settings import describe_differences
from ...simulators.loading import SceneSource, load_scene, scene_names
from ...simulators.scene import Scene
from ..store.hdf5 import damaged
from ..store.layout import Block, row_of
from ..store.pairs import PairsFile
from .config import Config
from .rows import RowMaker, is_colour, look_the_same
from .scene_code import is_path

# How many stored rows are made again, usually and when the scene's file has been edited.
CHECKED_STATES, CHECKED_STATES_AFTER_AN_EDIT = 12, 1000
CHECKED_PICTURES, CHECKED_PICTURES_AFTER_AN_EDIT = 3, 30


def spread(count: int, most: int) -> list[int]:
    """At most so many positions among `count`, from the first to the last."""
    return sorted({round(place) for place in np.linspace(0, count - 1, min(count, most)).tolist()})


@dataclass(frozen=True)
class ExistingFile:
    pairs: PairsFile
    config: Config

    @classmethod
    def of(cls, path: StrPath) -> Self:
        """Verify a file and read its settings. It stays closed until its rows are needed."""
        with PairsFile(path) as pairs:
            pairs.verify()
            try:
                config = Config.from_json(pairs.config)
                stated = (config.scene, config.seed, config.size, len(config.rows), config.design)
            except (TypeError, InputError):
                raise damaged(path, "its config is incomplete") from None
            found = (pairs.scene, pairs.seed, pairs.size, len(pairs), pairs.design)
            if stated != found or pairs.read("index", 0) != config.rows.start:
                raise damaged(path, "its rows are not those that its config describes")
        return cls(pairs, config)

    def scene_source(self, named: SceneSource | None, remedy: str) -> SceneSource:
        """The scene that the user named, else the stored one if it is installed. A stored path is never run.

        `remedy` shows how to name a scene's file.
        """
        source = self.config.source
        if named is not None:
            return named
        if is_path(source):
            raise InputError(
                f"{self.pairs.path} was made from the scene file {source}, and dolab runs no code that a "
                f"data file points to. Name the scene's file yourself: {remedy}"
            )
        if source not in scene_names():
            raise InputError(
                f"{self.pairs.path} was made from the scene {source!r}, which is not installed. Install it, "
                f"or name its file: {remedy}"
            )
        return source

    def load_scene(self, source: SceneSource, parameters: Mapping[str, Any] | None) -> Scene:
        """Load a scene, which must have the name and version of the file's."""
        scene, config = load_scene(source, parameters), self.config
        if (scene.name, scene.version) != (config.scene, config.scene_version):
            raise InputError(
                f"{self.pairs.path} was made from version {config.scene_version} of {config.scene}, and this "
                f"is version {scene.version} of {scene.name}. Use the scene, or the dolab, that made it."
            )
        return scene

    def state_difference(self, maker: RowMaker, positions: Sequence[int] = (), *, exact: bool = True) -> str:
        """How the maker's header, or its states at some positions, are not the file's. Empty if they are.

        Unless `exact`, the scene may have other words, and another platform's rounding is allowed for.
        """
        if exact and self.pairs.outdated:
            return self.pairs.outdated
        ignored = {} if exact else {"words": None}
        stored, made = (header.meaning | ignored for header in (self.pairs.header, maker.header()))
        if stored["variables"] != made["variables"]:
            return "its variables differ"
        if found := describe_differences(stored, made):
            return f"the file's {found}"
        most = CHECKED_STATES_AFTER_AN_EDIT if self._edited(maker) else CHECKED_STATES
        with self.pairs as pairs:
            for position in positions or spread(len(pairs), most):
                index = self.config.rows[position]
                for name, new in maker.state(index).items():
                    old = pairs.read(name, position)
                    rounded = not exact and new.dtype.kind == "f" and np.allclose(new, old, equal_nan=True)
                    if new.tobytes() != old.tobytes() and not rounded:
                        return f"row {index} has other values in {name}"
        return ""

    def picture_difference(
        self, maker: RowMaker, positions: Sequence[int] = (), *, exact: bool = True
    ) -> str:
        """Likewise for the pictures and, if `exact`, the measurements."""
        most = CHECKED_PICTURES_AFTER_AN_EDIT if self._edited(maker) else CHECKED_PICTURES
        with self.pairs as pairs:
            for position in positions or spread(len(pairs), most):
                new = maker.block([self.config.rows[position]])
                if np.array_equal(new.columns["digest/content"][0], pairs.read("digest/content", position)):
                    continue
                keys = pairs.layout.images_of(row_of(new.columns, 0))
                old = (pairs.read(name, (position, *slot)) for name, slot in keys if is_colour(name))
                if exact or not look_the_same(maker.colours_of(new), old):
                    return f"row {new.indices[0]} looks different"
        return ""

    def _edited(self, maker: RowMaker) -> bool:
        return maker.config.code != self.config.code

    def refuse_change(self, difference: str) -> None:
        if difference and self.pairs.outdated:
            raise InputError(
                f"{self.pairs.path} cannot be made again: {self.pairs.outdated}. Generate a new file."
            )
        if difference:
            raise InputError(
                f"The scene {self.config.scene} has changed since it made {self.pairs.path}: {difference}. "
                "Use the scene as it was, or generate a new file."
            )

    def first_other_state(self, block: Block) -> int | None:
        """The index of the first row of the block that the file has in another state."""
        rows, first = self.config.rows, block.indices[0]
        start, stop = max(first, rows.start), min(first + len(block), rows.stop)
        if start >= stop:
            return None
        stored = self.pairs.read("digest/state", slice(start - rows.start, stop - rows.start))
        other = np.flatnonzero((block.columns["digest/state"][start - first : stop - first] != stored).any(1))
        return start + int(other[0]) if other.size else None


def scene_of(pairs: PairsFile, named: SceneSource | None, remedy: str) -> Scene:
    """The scene that made a file, for work that draws new pictures. It may have been made on another machine.

    A few support rows are made again as a check. `named` and `remedy` are as for `scene_source`.
    """
    file = ExistingFile.of(pairs)
    scene = file.load_scene(file.scene_source(named, remedy), file.config.parameters)
    maker, positions = RowMaker(scene, file.config), pairs.positions("support")[:CHECKED_PICTURES].tolist()
    file.refuse_change(file.state_difference(maker, positions, exact=False))
    file.refuse_change(file.picture_difference(maker, positions, exact=False))
    return scene
