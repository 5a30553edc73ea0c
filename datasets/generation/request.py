"""A validated request to generate one file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.options import fields_of
from ...simulators.loading import load_scene
from ..store.layout import Block, Header
from .config import Config, other_settings
from .existing import CHECKED_PICTURES, ExistingFile, spread
from .options import FileOptions, Pictures
from .parts import Parts
from .rows import RowMaker

SAMPLE_ROWS, SAMPLE_BYTES = 4, 64 << 20
"""The sample has fewer rows if their pictures would take more."""
CHUNK_INDEX_BYTES = 100
"""What HDF5 spends on finding each image."""


@dataclass(frozen=True)
class FileRequest:
    """A file to write, with its scene loaded and its options checked."""

    path: Path
    maker: RowMaker
    extended: ExistingFile | None = None
    """The file whose rows are copied, when one is extended."""
    repeated: ExistingFile | None = None
    """The file whose states must come out again, when one is regenerated."""
    scene_is_named: bool = False
    """Whether a name or a path gave the scene. An object may hold changes that a worker would lack."""

    @classmethod
    def to_create(cls, path: Path, options: FileOptions, shard: Sequence[int] | None = None) -> Self:
        if options.scene is None:
            raise InputError("Name a scene, a scene's .py file or a recipe. `dolab scenes` lists the scenes.")
        scene = load_scene(options.scene, options.parameters)
        named = isinstance(options.scene, str | os.PathLike)
        return cls(path, RowMaker(scene, Config.of(scene, options, shard)), scene_is_named=named)

    @classmethod
    def from_table(cls, name: str, table: Mapping[str, Any], folder: Path) -> Self:
        """For the file NAME.h5 that a table of a TOML file in `folder` describes."""
        return cls.to_create(Path(f"{name}.h5"), FileOptions.of_table(name, table, folder))

    @classmethod
    def to_extend(cls, path: Path, options: FileOptions, shard: Sequence[int] | None = None) -> Self:
        if not path.exists():
            raise InputError(
                f"{path} does not exist, so it cannot be extended. Leave out `extend=True` to start it."
            )
        old = ExistingFile.of(path)
        if old.config.shard or shard:
            raise InputError("A shard cannot be extended. Merge the shards, and extend the whole file.")
        if options.n is None:
            raise InputError(
                f"Give the number of rows to extend {path} to, with `n`. It has {old.config.n:,}."
            )
        request = cls._like(old, path, options, None)
        maker = request.maker
        if found := other_settings(old.config.row_settings, _stated(maker)):
            raise InputError(
                f"{path} cannot be extended with other settings: its {found}. Leave them out to use the "
                "file's, or write a new file."
            )
        if maker.config.n < old.config.n:
            raise InputError(
                f"{path} has {old.config.n:,} rows, more than {maker.config.n:,}. Give the total as `n`."
            )
        old.refuse_change(old.state_difference(maker))
        if old.picture_difference(maker):
            raise InputError(
                f"{path} was drawn by another renderer or on another kind of machine, so new pictures would "
                "not match its own. Draw all of them afresh by repeating the file with a larger `n`."
            )
        return replace(request, extended=old)

    @classmethod
    def to_repeat(cls, path: Path, file: StrPath, options: FileOptions, shard: Sequence[int] | None) -> Self:
        old = ExistingFile.of(file)
        request = cls._like(old, path, options, shard or old.config.shard)
        maker = request.maker
        redrawn = dict.fromkeys(fields_of(Pictures))
        if found := other_settings(old.config.row_settings | redrawn, _stated(maker) | redrawn):
            raise InputError(
                f"{old.pairs.path} was made from another scene: its {found}. Use the scene, or the version "
                "of dolab, that made it."
            )
        old.refuse_change(old.state_difference(maker))
        return replace(request, repeated=old)

    @classmethod
    def _like(cls, old: ExistingFile, path: Path, options: FileOptions, shard: Sequence[int] | None) -> Self:
        """With the old file's settings and parameters wherever none are given."""
        source = old.scene_source(options.scene, remedy="dolab generate SCENE.py ...")
        parameters = old.load_scene(source, options.parameters).parameters
        stated = parameters.model_dump(include=parameters.model_fields_set)
        chosen = old.config.given(FileOptions) | options.given(FileOptions)
        chosen |= {"scene": source, "parameters": old.config.parameters | stated}
        return cls.to_create(path, FileOptions(**chosen), shard)

    @property
    def config(self) -> Config:
        return self.maker.config

    @property
    def new_rows(self) -> range:
        return self.config.rows[len(self.extended.pairs) if self.extended else 0 :]

    @cached_property
    def header(self) -> Header:
        return self.maker.header()

    @cached_property
    def parts(self) -> Parts:
        return Parts(self.path, {**self.config.row_settings, **self.header.provenance, **self.header.meaning})

    @cached_property
    def sample(self) -> Block:
        """The first new rows. They show the size of the rest, and compile the renderer for all workers."""
        fitting = SAMPLE_BYTES // max(self.maker.layout.picture_bytes, 1)
        return self.maker.block(self.new_rows[:SAMPLE_ROWS][: max(fitting, 1)])

    @property
    def row_bytes(self) -> int:
        """An estimate of the room that a row takes on disk."""
        images = sum(map(len, self.sample.images))
        return (self.sample.size + CHUNK_INDEX_BYTES * images) // len(self.sample)

    def is_written(self) -> bool:
        """Whether the requested file is there already."""
        try:
            found = ExistingFile.of(self.path)
        except InputError:
            return False
        return (
            (found.config.file_settings, found.config.code) == (self.config.file_settings, self.config.code)
            and not found.state_difference(self.maker)
            and not found.picture_difference(self.maker)
        )

    def usable_parts(self, *, force: bool) -> list[range]:
        """The spans of an earlier try that belong in the file. Refuses to lose any others, unless forced."""
        parts, wanted = self.parts, self.new_rows
        spans = parts.spans() if parts.folder.is_dir() else []
        if not spans:
            return []
        problem = foreign = self._why_foreign(spans)
        if not problem and not parts.all_within(self.config.rows):
            problem = (
                f"its rows reach from {spans[0][0]:,} to {spans[-1][-1]:,}, so its n or shard was another"
            )
        if problem and not (force or parts.failed):
            raise InputError(
                f"{parts.folder} holds {sum(map(len, spans)):,} rows of another unfinished run: {problem}. "
                "Repeat that run to finish it, or discard its rows with `force=True`."
            )
        kept: list[range] = []
        for span in [] if foreign else spans:
            if (kept[-1].stop if kept else wanted.start) <= span.start and span.stop <= wanted.stop:
                kept.append(span)
        return kept

    def _why_foreign(self, spans: list[range]) -> str:
        stored, wanted = self.parts.stored_settings(), self.parts.settings
        if stored != wanted:
            return f"its {other_settings(stored, wanted)}" if stored else "its settings are missing"
        for position in spread(len(spans), CHECKED_PICTURES):
            old, index = self.parts.load(spans[position]), spans[position].start
            if old and not self.maker.repeats(old[:1]):
                return f"row {index} comes out differently now, so the scene or the renderer has changed"
        return ""


def _stated(maker: RowMaker) -> dict[str, Any]:
    """Its row settings, but for parameters that are newer than the file and left at their defaults."""
    stated = maker.scene.parameters.model_fields_set
    parameters = {name: value for name, value in maker.config.parameters.items() if name in stated}
    return replace(maker.config, parameters=parameters).row_settings
