"""The data of a horizon run: an ordinary file for each scene and number of steps, which grows as needed."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import atomic
from ...datasets.generation.request import FileRequest
from ...datasets.store.layout import QUERY, split_of
from ...datasets.store.pairs import PairsFile
from ...datasets.store.writer import read_blocks, write_file
from ...simulators.loading import BUILT_IN, SceneSource, load_scene
from ...simulators.puzzles import PuzzleScene
from ...simulators.scene import STEPS
from ...simulators.shapes import Style
from ..runs.folder import Json

TASK = "counterfactual"


def query_index(place: int) -> int:
    """The index of a file's first, second, ... query row, counting from 0."""
    return next(islice((index for index in count() if split_of(index) == QUERY), place, None))


class SceneFiles:
    """Makes the rows of one scene, just as `generate` would with the same seed and steps."""

    def __init__(
        self, source: SceneSource, parameters: Mapping[str, Any], *, seed: int, style: Style, pictures: bool
    ) -> None:
        if STEPS in parameters:
            raise InputError("A horizon run chooses the steps itself. Take steps out of `parameters`.")
        scene = load_scene(source, parameters)
        if not isinstance(scene, PuzzleScene):
            raise InputError(
                f"The scene {scene.name} has no steps, so it has no horizon. Use one such as mirrors."
            )
        if scene.tasks is not None and TASK not in scene.tasks:
            raise InputError(f"With these parameters, the scene {scene.name} has no {TASK} question to ask.")
        if not (scale := scene.steps_range(pictures=pictures)):
            raise InputError(f'The scene {scene.name} has no pictures. Use `state="text"`.')
        self.scene, self.scale = scene, (scale[0], scale[-1])
        self.stem = re.sub(r"\W+", "-", scene.name).lower()
        self._source, self._parameters = source, parameters
        self._settings = {"seed": seed, "style": style, "size": None if pictures else 0}
        self._written: set[Path] = set()
        self._config = self._request(Path(), scale[0], 1).config  # which checks the seed and the style

    def to_json(self) -> Json:
        """What decides the rows, besides the seed and the style. For built-in code, the version does."""
        parameters = self.scene.parameters.model_dump(mode="json", exclude={STEPS})
        found = {"version": self.scene.version, "parameters": parameters, "scale": self.scale}
        return found if self._config.source in BUILT_IN else found | {"code": self._config.code}

    def file(self, folder: Path, steps: int, queries: int, *, keep: bool) -> Path:
        """The file of rows with these steps, grown if it has fewer query rows than `queries`.

        Unless `keep`, a file that is there is not this run's, and is replaced.
        """
        path, rows = folder / f"{self.stem}-{steps}.h5", query_index(queries - 1) + 1
        with ExitStack() as stack:
            old = stack.enter_context(PairsFile(path)) if keep and path.exists() else None
            if old and len(old) >= rows:
                return path
            request = self._request(path, steps, rows)
            if "code" in self.to_json() and request.config.code != self._config.code:
                raise InputError(
                    f"The scene {self.scene.name} was edited during the run. Undo the edit to go on, or "
                    "choose another folder."
                )
            if old and path not in self._written:
                # It refuses if the scene or the renderer has changed, but makes rows again to find out.
                FileRequest.to_extend(path, self._source, request.config.parameters, {"n": rows})
            new = (request.maker.block([index]) for index in range(len(old or ()), rows))
            with atomic(path) as temporary:
                write_file(temporary, request.header, rows, chain(read_blocks(old) if old else (), new))
                stack.close()  # Windows cannot replace an open file
        self._written.add(path)
        return path

    def _request(self, path: Path, steps: int, rows: int) -> FileRequest:
        parameters = {**self._parameters, STEPS: steps}
        return FileRequest.to_create(path, self._source, parameters, self._settings | {"n": rows})
