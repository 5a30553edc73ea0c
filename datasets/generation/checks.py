"""Checking options against a scene. Each comes back in one spelling, so equal requests give equal files."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ...core.errors import InputError
from ...core.options import listed
from ...scm import Variable
from ...simulators.camera import MAX_SIZE, MIN_SIZE
from ...simulators.motion import time_steps
from ...simulators.puzzles import PuzzleScene
from ...simulators.scene import Scene
from ..store.conditions import find_variable, parse_condition
from ..store.design import Design
from ..store.layout import LAYERS
from .options import Pictures, whole_number
from .sampling import check_conditions, draw

MAX_VIEWS, MAX_FRAMES = 16, 100
DEFAULT_SIZE = 256
"""In pixels, for a scene that does not pick its own size."""


def checked_design(scene: Scene, design: Design) -> Design:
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


def checked_pictures(scene: Scene, pictures: Pictures) -> dict[str, Any]:
    size = _checked_size(scene, pictures.size)
    if not size and (pictures.layers or pictures.views or pictures.frames):
        raise InputError("These rows have no pictures. Leave out `layers`, `views` and `frames`.")
    if len(pictures.views) > MAX_VIEWS:
        raise InputError(f"Give at most {MAX_VIEWS} `views`, not {len(pictures.views)}.")
    if pictures.frames:
        whole_number("`frames`", pictures.frames, 2, MAX_FRAMES)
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
        return whole_number("The size in pixels", DEFAULT_SIZE if size is None else size, MIN_SIZE, MAX_SIZE)
    least, rows = scene.picture_size, f"{scene.name} at {scene.parameters.steps:,} steps"
    size = least if size is None else whole_number("The size in pixels", size, 0, MAX_SIZE)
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
