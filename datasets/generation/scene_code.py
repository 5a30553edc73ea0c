"""A scene's code as files: to notice that it has changed, and to take it to another process or machine."""

import hashlib
import os
import pickle
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.user_code import neighbours, was_run_from_a_file
from ...simulators.asset_files import PYBULLET_DATA, quoted_in, with_references
from ...simulators.loading import ENTRY_POINT, SceneSource, is_built_in, scene_file
from ...simulators.scene import Scene


def source_of(scene: Scene, source: SceneSource) -> str:
    """The name that the scene is loaded by, or else the path of its file."""
    if not isinstance(source, str | os.PathLike):
        module = type(scene).__module__
        if is_built_in(type(scene)):
            return scene.name
        names = (point.name for point in entry_points(group=ENTRY_POINT) if point.module == module)
        source = scene.name if scene.name in names else scene_file(scene) or f"{type(scene).__name__}.py"
    named = os.fspath(source)
    return str(Path(named).expanduser().resolve()) if is_path(named) else named


def is_path(source: str) -> bool:
    return source.lower().endswith(".py")


def as_workers_see(source: SceneSource) -> tuple[SceneSource, dict[str, Any]]:
    """A scene that was run from a file, as its path and parameters, since the file may have changed."""
    found = source if isinstance(source, type) else type(source)
    if not issubclass(found, Scene) or not was_run_from_a_file(found):
        return source, {}
    return scene_file(found) or source, source.parameters.model_dump() if isinstance(source, Scene) else {}


def files_of(scene: Scene) -> dict[str, bytes]:
    """The scene's file, the neighbours that it imports and the assets that they name, by relative path."""
    file = Path(scene_file(scene) or "")
    if not file.is_file():
        return {}
    files = {file.name: file.read_bytes()}
    if was_run_from_a_file(type(scene)):
        files |= neighbours(file)
    for name, code in list(files.items()):
        folders = dict.fromkeys([file.parent, (file.parent / name).parent])
        named = [path for folder in folders for path in quoted_in(code.decode(errors="replace"), folder)]
        for asset in with_references(named):
            # PyBullet's own files go beside the scene's, where a worker looks first.
            home = PYBULLET_DATA if asset.is_relative_to(PYBULLET_DATA) else file.parent
            files[Path(os.path.relpath(asset, home)).as_posix()] = asset.read_bytes()
    return files


def digest_of(files: dict[str, bytes]) -> str:
    """A hash that neither the files' names nor their line endings change."""
    return hashlib.sha256(b"\0".join(files.values()).replace(b"\r\n", b"\n")).hexdigest()[:16]


@dataclass(frozen=True)
class PortableScene:
    """How another process finds a scene."""

    source: str | bytes
    """A name, a path, or a pickled reference to a class that can be imported."""
    files: dict[str, bytes]
    """For a path, what `files_of` found there."""

    @staticmethod
    def of(scene: Scene, source: str) -> "PortableScene":
        found = type(scene)
        if not is_path(source):
            return PortableScene(source, {})
        if was_run_from_a_file(found):
            return PortableScene(source, files_of(scene))
        if found.__module__ != "__main__":
            with suppress(pickle.PicklingError, AttributeError):
                return PortableScene(pickle.dumps(found), {})
        raise InputError(
            f"Workers cannot load the scene {found.__name__}, because it is defined in a script, a notebook "
            "or a function. Save it in a .py file of its own and pass that file's path, or use one worker."
        )

    def unpack(self, folder: Path) -> Path:
        """Write the files into a folder, and return the scene's."""
        above = max(name.count("../") for name in self.files)  # assets may lie above the scene's folder
        folder = folder.joinpath(*["inner"] * above)
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder / next(iter(self.files))
