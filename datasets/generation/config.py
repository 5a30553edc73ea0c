"""The settings that decide a file's rows. A file stores them, so that it can be generated again."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, Any

from ...core.errors import InputError
from ...core.options import Count, Option, Whole, fields_of, listed
from ...core.settings import describe_differences
from ...scm import Variable
from ...simulators.camera import check_picture
from ...simulators.motion import time_steps
from ...simulators.puzzles import PuzzleScene
from ...simulators.scene import Scene
from ..store.conditions import find_variable, parse_condition
from ..store.design import Design, non_defaults
from ..store.layout import LAYERS
from .options import FileOptions, Pictures, Settings
from .sampling import check_conditions, draw
from .scene_code import digest_of, files_of, source_of

DEFAULT_ROWS, MAX_VIEWS = 1667, 16
DEFAULT_SIZE = 256
"""In pixels, for a scene that does not pick its own size."""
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
        checked = _checked_pictures(scene, options) | vars(_checked_design(scene, options.part(Design)))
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
        config = Config(**{name: value for name, value in data.items() if name in fields_of(Config)})
        _checked_shard(config.shard, config.n)
        return config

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


def _checked_design(scene: Scene, design: Design) -> Design:
    given = design.to_json()
    if given and isinstance(scene, PuzzleScene):
        raise InputError(
            f"{scene.name} is a scene with steps, which builds each row around its own question. Leave out "
            f"{_spelled(given)}."
        )
    idle = [name for name in ("counterfactuals", "targets", "at_once") if name in given]
    if design.intervention == "none" and idle:
        raise InputError(f'With `intervention="none"` nothing is changed, so leave out {_spelled(idle)}.')
    chosen = _checked_targets(scene, design.targets, design.intervention)
    if (count := design.at_once) > len(chosen):
        raise InputError(f"`at_once={count}` needs {count} targets, and there are only: {', '.join(chosen)}.")
    design = replace(
        design,
        targets=() if len(chosen) == sum(variable.target for variable in scene.scm) else chosen,
        where=sorted({parse_condition(text, scene.scm).text for text in design.where}),
    )
    if not design.is_default:
        check_conditions(scene, design)
    return design


def _spelled(arguments: Iterable[str]) -> str:
    return " and ".join(f"`{name}`" for name in arguments)


def _checked_targets(scene: Scene, names: Sequence[str], intervention: str) -> tuple[str, ...]:
    obstacles = {variable.name: _obstacle(variable, intervention) for variable in scene.scm}
    possible = [name for name, obstacle in obstacles.items() if not obstacle]
    chosen = [find_variable(name, scene.scm).name for name in names] or possible
    for name in chosen or [variable.name for variable in scene.scm if variable.target]:
        if obstacles[name]:
            remedy = f"`targets` among: {', '.join(possible)}" if possible else "another `intervention`"
            raise InputError(f"In {scene.name}, {name!r} {obstacles[name]}. Choose {remedy}.")
    return tuple(name for name in possible if name in chosen)


def _obstacle(variable: Variable, intervention: str) -> str:
    """Why the variable cannot be the target of such an intervention, if it cannot."""
    if not variable.target:
        return "is never intervened on"
    if intervention == "noise" and variable.noise is None:
        return "has no noise to draw again"
    if intervention == "shift" and variable.interventions is not None:
        return "can only be set to certain values, so it cannot be shifted"
    return ""


def _checked_pictures(scene: Scene, pictures: Pictures) -> dict[str, Any]:
    if size := _checked_size(scene, pictures.size):
        check_picture(pictures.style, size)
    elif pictures.layers or pictures.views or pictures.frames:
        raise InputError("These rows have no pictures. Leave out `layers`, `views` and `frames`.")
    if len(pictures.views) > MAX_VIEWS:
        raise InputError(f"Give at most {MAX_VIEWS} `views`, not {len(pictures.views)}.")
    if pictures.frames == 1:
        raise InputError("One frame shows no motion. Give `frames` from 2 to 100.")
    if pictures.frames:
        row = draw(scene, 0, 0)
        if not any(time_steps(scene, side.state) for side in (row.before, row.after)):
            raise InputError(
                f"{scene.name} does not step its world, so it has no motion. Leave out `frames`."
            )
    return {
        "size": size,
        "layers": [name for name in LAYERS if name in pictures.layers],
        "views": [_checked_view(scene, view) for view in pictures.views],
    }


def _checked_size(scene: Scene, size: int | None) -> int:
    """A scene with steps picks its own, and can do without: 0 is no pictures."""
    if not isinstance(scene, PuzzleScene):
        if size == 0:
            raise InputError("Only a scene with steps has rows without pictures. Give another `size`.")
        return size or DEFAULT_SIZE
    least, rows = scene.picture_size, f"{scene.name} at {scene.parameters.steps:,} steps"
    size = least if size is None else size
    if size and not least:
        raise InputError(
            f"No picture can hold {rows}: pictures end at {scene.steps_range()[-1]:,} steps. Leave out "
            "`size` to get the states as text."
        )
    if 0 < size < least:
        raise InputError(
            f"A picture of {size} px is too small to read: {rows} needs {least} px. Leave out `size`, or "
            "give `size=0` for text without pictures."
        )
    return size


def _checked_view(scene: Scene, view: Any) -> list[float]:
    """Its azimuth and elevation."""
    try:
        parts = view.replace("\u2212", "-").split(":") if isinstance(view, str) else listed(view)
        azimuth, elevation = map(float, parts if len(parts) == 2 else (*parts, scene.camera.elevation))
    except (TypeError, ValueError):
        azimuth = elevation = math.nan
    if not (abs(azimuth) <= 360 and 0 <= elevation <= 90):
        raise InputError(
            "Each of `views` is AZIMUTH or AZIMUTH:ELEVATION in degrees, with an azimuth from -360 to "
            f"360 and an elevation from 0 to 90, not {view!r}."
        )
    return [azimuth, elevation]


def _checked_shard(shard: Sequence[int] | None, n: int) -> Sequence[int] | None:
    if shard and not (len(shard) == 2 and shard[0] < shard[1] <= n):
        raise InputError(
            f"`shard` cannot be {'/'.join(map(str, shard))}. It is I/N, or (I, N), where the number of "
            f"shards N is from 1 to {n:,} and I counts from 0 to N - 1."
        )
    return shard if shard and shard[1] > 1 else None


def other_settings(found: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    """The settings in which `found` is not `wanted`, in words. Of two scenes, only the names are compared."""
    scenes = ({"scene": settings.get("scene")} for settings in (found, wanted))
    return describe_differences(*scenes) or describe_differences(found, wanted)
