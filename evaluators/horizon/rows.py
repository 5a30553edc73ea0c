"""A horizon's rows: an ordinary file for each scene and number of steps, which grows as needed.

Workers make the rows that are likely to be needed next while the model answers. A row depends only on its
scene, seed, steps and index, so a wrong guess changes nothing.
"""

import pickle
import re
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
from cachetools import LRUCache, cached

from ...core.errors import InputError
from ...core.files import atomic
from ...core.pool import Pool
from ...datasets.generation.options import FileOptions
from ...datasets.generation.request import FileRequest
from ...datasets.generation.rows import RowMaker
from ...datasets.store.layout import QUERY, Block, split_of
from ...datasets.store.pairs import PairsFile
from ...datasets.store.writer import read_blocks, write_file
from ...simulators.loading import BUILT_IN, SceneSource, load_scene
from ...simulators.puzzles import PuzzleScene
from ...simulators.scene import STEPS
from .options import SearchOptions
from .stored import RowCounts, StoredScene

REPAYING_SECONDS = 3.0
"""Workers start once a row for each of the run's questions would take this long."""
KEPT_SCENES = 16  # in a worker, with their scenery drawn. The longest scale with pictures has so many rungs
MOST_WORKERS = 4  # since each kept scene takes about 40 MB
WRITTEN_ROWS = 8  # at once, since HDF5 takes as long over one
SPOOL = ".rows"
"""The folder, within the run's, in which the workers' rows wait."""


def query_index(place: int) -> int:
    """The index of a file's first, second, ... query row, counting from 0."""
    return next(islice((index for index in count() if split_of(index) == QUERY), place, None))


class SceneRows:
    """The rows of one scene, just as `generate` makes them with the same seed and steps."""

    def __init__(self, source: SceneSource, options: SearchOptions, *, pictures: bool) -> None:
        given = options.parameters or {}
        if STEPS in given:
            raise InputError("A horizon run chooses the steps itself. Take steps out of `parameters`.")
        scene = load_scene(source, given)
        if not isinstance(scene, PuzzleScene):
            raise InputError(
                f"The scene {scene.name} has no steps, so it has no horizon. Use one such as mirrors."
            )
        if not (scale := scene.steps_range(pictures=pictures)):
            raise InputError(f'The scene {scene.name} has no pictures. Use `state="text"`.')
        self.scene, self.source, self.stem = scene, source, re.sub(r"\W+", "-", scene.name).lower()
        size = None if pictures else 0
        self._options = FileOptions(
            source, seed=options.seed, style=options.style, size=size, parameters=given
        )
        request = FileRequest.to_create(Path(), self.options(scale[0]))
        self.code, self.is_named = request.config.code, request.scene_is_named
        parameters = scene.parameters.model_dump(mode="json", exclude={STEPS})
        self.stored = StoredScene(version=scene.version, parameters=parameters, scale=[scale[0], scale[-1]])
        if request.config.source not in BUILT_IN:
            self.stored.code = self.code

    def options(self, steps: int, rows: int = 1) -> FileOptions:
        return replace(self._options, n=rows, parameters={**(self._options.parameters or {}), STEPS: steps})


def _request(options: FileOptions, code: str) -> FileRequest:
    request = FileRequest.to_create(Path(), options)
    if request.config.code != code:
        raise InputError(
            f"The scene {request.config.scene} was edited during the run. Undo the edit to go on, or choose "
            "another folder."
        )
    return request


@cached(LRUCache(KEPT_SCENES), key=lambda options, code: repr(options))
def _kept_maker(options: FileOptions, code: str) -> RowMaker:
    return _request(options, code).maker


def _save_row(options: FileOptions, code: str, index: int, file: Path) -> Path:
    """A worker's job. The row waits on disk, so that memory does not grow with the rounds."""
    file.write_bytes(pickle.dumps(_kept_maker(options, code).block([index])))
    return file


def _joined(rows: Sequence[Block]) -> Block:
    columns = {name: np.concatenate([row.columns[name] for row in rows]) for name in rows[0].columns}
    return Block(columns, [images for row in rows for images in row.images])


class RowFiles:
    """The files in a run's folder. Close it to end its workers.

    Args:
        scenes: By name.
        earlier: The files that the run has already. Any other that is there is replaced.
        questions: How many the run is to have in all.
        expected: Gives how many query rows the files will probably need, the nearest round first.
    """

    def __init__(
        self,
        folder: Path,
        scenes: dict[str, SceneRows],
        earlier: Iterable[tuple[str, int]] = (),
        questions: int = 0,
        expected: Callable[[], Iterable[RowCounts]] = list,
    ) -> None:
        self._folder, self._scenes, self._questions, self._expected = folder, scenes, questions, expected
        self._lengths: Counter[tuple[str, int]] = Counter()
        for key in earlier:
            if self._path(*key).exists():
                with PairsFile(self._path(*key)) as pairs:
                    self._lengths[key] = len(pairs)
        self._unchecked = set(self._lengths)
        self._pool: Pool | None = None
        self._ahead: dict[tuple[str, int, int], Future[Path]] = {}
        self._made_here, self._seconds = 0, 0.0
        self._may_start = all(scene.is_named for scene in scenes.values())

    def _path(self, name: str, steps: int) -> Path:
        return self._folder / f"{self._scenes[name].stem}-{steps}.h5"

    def grown(self, name: str, steps: int, queries: int) -> Path:
        """The file with these steps, grown if it has fewer query rows than `queries`."""
        scene, path = self._scenes[name], self._path(name, steps)
        old_rows, rows = self._lengths[name, steps], query_index(queries - 1) + 1
        if old_rows >= rows:
            return path
        request = _request(options := scene.options(steps, rows), scene.code)
        if (name, steps) in self._unchecked:
            # It refuses if the scene or the renderer has changed, but makes rows again to find out.
            FileRequest.to_extend(path, options)
            self._unchecked.remove((name, steps))
        with ExitStack() as stack, atomic(path) as temporary:
            old = read_blocks(stack.enter_context(PairsFile(path))) if old_rows else ()
            spans = (
                range(rows)[start : start + WRITTEN_ROWS] for start in range(old_rows, rows, WRITTEN_ROWS)
            )
            new = (_joined([self._next_row(name, steps, request) for _ in span]) for span in spans)
            write_file(temporary, request.header, rows, chain(old, new))
            stack.close()  # Windows cannot replace an open file
        return path

    def _next_row(self, name: str, steps: int, request: FileRequest) -> Block:
        index = self._lengths[name, steps]
        self._lengths[name, steps] += 1
        if made := self._ahead.pop((name, steps, index), None):
            if not made.exception():
                row: Block = pickle.loads(made.result().read_bytes())
                made.result().unlink()
                return row
            self.close()  # if the fault is the row's and not the worker's, it is raised here too
        started = time.thread_time()
        row = request.maker.block([index])
        if self._made_here:  # the first row also loads the libraries
            self._seconds += time.thread_time() - started
        is_repaid = self._seconds * self._questions > REPAYING_SECONDS * self._made_here
        self._made_here += 1
        if is_repaid and self._may_start:
            self._start()
        return row

    def _start(self) -> None:
        """This process mostly waits from now on, so its core gets a worker too."""
        (self._folder / SPOOL).mkdir(exist_ok=True)
        self._pool, self._may_start = Pool(min(Pool().size + 1, MOST_WORKERS)), False
        self.look_ahead()

    def look_ahead(self) -> None:
        """Give the workers the rows that are expected now, in place of those that they have not begun."""
        if not self._pool:
            return
        self._ahead = {key: made for key, made in self._ahead.items() if not made.cancel()}
        for (name, steps), queries in chain.from_iterable(each.items() for each in self._expected()):
            scene = self._scenes[name]
            for index in range(self._lengths[name, steps], query_index(queries - 1) + 1):
                if (key := (name, steps, index)) not in self._ahead:
                    file = self._folder / SPOOL / f"{scene.stem}-{steps}-{index}"
                    self._ahead[key] = self._pool.submit(
                        _save_row, scene.options(steps), scene.code, index, file
                    )

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool, self._ahead = None, {}
        shutil.rmtree(self._folder / SPOOL, ignore_errors=True)
