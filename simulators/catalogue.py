"""What `dolab scenes` says about each scene."""

import sys
from collections.abc import Sequence
from typing import Any

from ..core.errors import DolabError
from .loading import SceneSource, load_scene, scene_names
from .scene import Scene


def scenes(sources: Sequence[SceneSource] = ()) -> list[dict[str, Any]]:
    """Descriptions of these scenes, or of every installed one, ready for JSON.

    `sources` are as for `load_scene`, and one that cannot be loaded raises InputError.
    An installed scene that cannot be loaded has only its `name` and an `error`, and does not hide the rest.
    """
    if sources:
        return [_describe(load_scene(source)) for source in sources]
    found = []
    for name in scene_names():
        try:
            found.append(_describe(load_scene(name)))
        except DolabError as error:
            found.append({"name": name, "error": str(error)})
    return found


def _describe(scene: Scene) -> dict[str, Any]:
    about = type(scene).__doc__ or getattr(sys.modules.get(type(scene).__module__), "__doc__", None) or ""
    defaults = scene.parameters.model_dump(mode="json")
    return {
        "name": scene.name,
        "version": scene.version,
        "about": about.strip().split("\n")[0],
        "variables": [variable.to_json() for variable in scene.scm],
        "edges": [list(edge) for edge in scene.scm.edges] if scene.fixed_graph else None,
        "tasks": None if scene.tasks is None else list(scene.tasks),
        "laws": [law.name for law in scene.laws()],
        "parameters": [
            {
                "name": name,
                "default": defaults[name],
                "allowed": scene.Parameters.allowed(name),
                "about": field.description or "",
            }
            for name, field in scene.Parameters.model_fields.items()
        ],
    }
