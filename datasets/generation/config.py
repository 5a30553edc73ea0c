"""The settings that decide a file's rows. A file stores them, so that it can be generated again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, Any

from ...core.errors import InputError
from ...core.options import Count, Option, Whole, fields_of
from ...core.settings import describe_differences
from ...simulators.scene import Scene
from ..store.design import Design, non_defaults
from .checks import checked_design, checked_pictures
from .options import FileOptions, Settings, whole_number
from .scene_code import digest_of, files_of, source_of

DEFAULT_ROWS = 1667
ALWAYS_STORED = ("scene", "scene_version", "parameters", "n", "seed", "size", "style", "shard", "code")
"""Any other setting is stored only where it is not at its default."""


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    """A file's `config` attribute: settings that suit its scene, each in its one spelling."""

    scene: Annotated[str, Option("The scene's name.")]
    scene_version: Annotated[int, Option("The scene's version.")]
    source: Annotated[str, Option("The name that the scene is loaded by, or the path of its file.")]
    code: Annotated[str, Option("A hash of the scene's files.")] = ""
    parameters: Annotated[dict[str, Any], Option("Every parameter, except an `added` one at its default.")]
    size: Annotated[Whole, Option("Pixels a side, or 0 for no pictures.")]
    n: Annotated[Count, Option("Rows in the whole file.")]
    shard: Annotated[Sequence[Whole] | None, Option("(I, N) if it holds only the Ith of N parts.")] = None

    @staticmethod
    def of(scene: Scene, options: FileOptions, shard: Sequence[int] | None = None) -> "Config":
        """`scene` is the one that the options name, as it was loaded."""
        n = options.n or DEFAULT_ROWS
        checked = checked_pictures(scene, options) | vars(checked_design(scene, options.part(Design)))
        return Config(
            scene=scene.name,
            scene_version=scene.version,
            source=source_of(scene, options.scene or scene),
            code=digest_of(files_of(scene)),
            n=n,
            shard=_checked_shard(shard, n),
            **options.given(Settings) | checked | {"parameters": scene.parameters.stored()},
        )

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Config":
        return Config(**{name: value for name, value in data.items() if name in fields_of(Config)})

    def to_json(self) -> dict[str, Any]:
        """As it is stored. Files get published, so a scene's path keeps only its last part."""
        always = {name: getattr(self, name) for name in ALWAYS_STORED}
        return always | {"source": PurePath(self.source).name} | non_defaults(self, Settings)

    @cached_property
    def design(self) -> Design:
        return self.part(Design)

    @property
    def has_further_pictures(self) -> bool:
        return bool(self.layers or self.views or self.frames)

    @property
    def rows(self) -> range:
        """The indices of the rows that the file holds."""
        place, count = self.shard or (0, 1)
        return range(self.n * place // count, self.n * (place + 1) // count)

    @property
    def row_settings(self) -> dict[str, Any]:
        """What decides a row with a given index, under the names that messages use."""
        settings = {name: value for name, value in self.to_json().items() if name in fields_of(Settings)}
        parameters = {f"parameter {name}": value for name, value in settings.pop("parameters").items()}
        return {"scene": self.scene, "scene version": self.scene_version, **settings, **parameters}

    @property
    def file_settings(self) -> dict[str, Any]:
        """Likewise for a whole file."""
        return {**self.row_settings, "n": self.n, "shard": self.shard and "/".join(map(str, self.shard))}


def _checked_shard(shard: Sequence[int] | None, n: int) -> tuple[int, int] | None:
    if shard is None:
        return None
    if len(shard) != 2:
        raise InputError(f"A shard is a pair (I, N), such as (0, 4) for the first of four, not {shard!r}.")
    count = whole_number(f"The number of shards of {n:,} pairs", shard[1], 1, n)
    place = whole_number(f"Shards count from 0, so the I of I/{count}", shard[0], 0, count - 1)
    return None if count == 1 else (place, count)


def other_settings(found: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    """The settings in which `found` is not `wanted`, in words. Of two scenes, only the names are compared."""
    scenes = ({"scene": settings.get("scene")} for settings in (found, wanted))
    return describe_differences(*scenes) or describe_differences(found, wanted)
