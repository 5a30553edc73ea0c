"""Looking for horizons in rounds: choose the steps, make the rows, and have somebody answer them.

The rows are in an ordinary file for each scene and number of steps, which grows as needed.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from itertools import chain, count, islice
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from ...core.files import atomic
from ...core.options import listed
from ...datasets.generation.options import FileOptions
from ...datasets.generation.request import FileRequest
from ...datasets.store.layout import QUERY, split_of
from ...datasets.store.pairs import PairsFile
from ...datasets.store.writer import read_blocks, write_file
from ...simulators.loading import BUILT_IN, SceneSource, load_scene
from ...simulators.puzzles import PuzzleScene
from ...simulators.scene import STEPS
from .estimate import Outcome, estimate_horizon
from .options import SearchOptions
from .rounds import next_round
from .stored import RowCounts, StoredScene, StoredSearch


def query_index(place: int) -> int:
    """The index of a file's first, second, ... query row, counting from 0."""
    return next(islice((index for index in count() if split_of(index) == QUERY), place, None))


class SceneFiles:
    """Makes the rows of one scene, just as `generate` would with the same seed and steps."""

    def __init__(self, source: SceneSource, options: SearchOptions, *, pictures: bool) -> None:
        if STEPS in (options.parameters or {}):
            raise InputError("A horizon run chooses the steps itself. Take steps out of `parameters`.")
        scene = load_scene(source, options.parameters)
        if not isinstance(scene, PuzzleScene):
            raise InputError(
                f"The scene {scene.name} has no steps, so it has no horizon. Use one such as mirrors."
            )
        if not (scale := scene.steps_range(pictures=pictures)):
            raise InputError(f'The scene {scene.name} has no pictures. Use `state="text"`.')
        self.scene, self.stem = scene, re.sub(r"\W+", "-", scene.name).lower()
        self.source, self._options, self._pictures = source, options, pictures
        self._written: set[Path] = set()
        parameters = scene.parameters.model_dump(mode="json", exclude={STEPS})
        self.stored = StoredScene(version=scene.version, parameters=parameters, scale=[scale[0], scale[-1]])
        config = FileRequest.to_create(Path(), self._file_options(scale[0], 1)).config
        if config.source not in BUILT_IN:
            self.stored.code = config.code

    def file(self, folder: Path, steps: int, queries: int, *, keep: bool) -> Path:
        """The file of rows with these steps, grown if it has fewer query rows than `queries`.

        Unless `keep`, a file that is there is not this run's, and is replaced.
        """
        path, rows = folder / f"{self.stem}-{steps}.h5", query_index(queries - 1) + 1
        with ExitStack() as stack:
            old = stack.enter_context(PairsFile(path)) if keep and path.exists() else None
            if old and len(old) >= rows:
                return path
            request = FileRequest.to_create(path, options := self._file_options(steps, rows))
            if self.stored.code not in (None, request.config.code):
                raise InputError(
                    f"The scene {self.scene.name} was edited during the run. Undo the edit to go on, or "
                    "choose another folder."
                )
            if old and path not in self._written:
                # It refuses if the scene or the renderer has changed, but makes rows again to find out.
                FileRequest.to_extend(path, options)
            new = (request.maker.block([index]) for index in range(len(old or ()), rows))
            with atomic(path) as temporary:
                write_file(temporary, request.header, rows, chain(read_blocks(old) if old else (), new))
                stack.close()  # Windows cannot replace an open file
        self._written.add(path)
        return path

    def _file_options(self, steps: int, rows: int) -> FileOptions:
        options, size = self._options, None if self._pictures else 0
        parameters = {**(options.parameters or {}), STEPS: steps}
        return FileOptions(
            self.source, rows, seed=options.seed, style=options.style, size=size, parameters=parameters
        )


class Rows(NamedTuple):
    """Some query rows of the file that has one scene at one number of steps."""

    scene: str
    steps: int
    path: Path
    places: range
    """Among the file's query rows. Those before them were in earlier rounds."""


Ask = Callable[[Sequence[Rows], str], Iterable[Outcome]]
"""Gives the outcomes of a round's rows, and shows the text as the score so far.

It stores the rows in the run before it asks about them. A run that goes on gets all of those as its first
round, and asks only what it has no answer to.
"""


def _most_asked(asked: RowCounts) -> int:
    return max(Counter(scene for scene, _ in asked.elements()).values(), default=0)


class Search:
    """All of a horizon run that does not depend on who is asked.

    Raises:
        InputError: A scene has no horizon, or is given twice.
    """

    def __init__(self, options: SearchOptions, *, pictures: bool) -> None:
        self._options = options
        self.scenes: dict[str, SceneFiles] = {}
        for source in listed(options.scenes):
            files = SceneFiles(source, options, pictures=pictures)
            if any(files.stem == other.stem for other in self.scenes.values()):
                raise InputError(f"Two of the scenes are named {files.scene.name}. Give each one once.")
            self.scenes[files.scene.name] = files

    def stored(self, earlier: StoredSearch | None) -> StoredSearch:
        """Its description, with the scales of any run that it is to go on with."""
        scenes = {name: files.stored for name, files in self.scenes.items()}
        for name, began in earlier.scenes.items() if earlier else ():
            if name in scenes:
                scenes[name] = scenes[name].model_copy(update={"scale": began.scale})
        return StoredSearch(seed=self._options.seed, style=self._options.style, scenes=scenes)

    def is_past(self, asked: RowCounts) -> bool:
        """Whether a run has asked more about some scene than this search may."""
        return _most_asked(asked) > self._options.questions

    def check_not_past(self, folder: Path, asked: RowCounts) -> None:
        if self.is_past(asked):
            raise InputError(
                f"{folder} holds a run that has come to {_most_asked(asked):,} questions, and `questions` is "
                f"only {self._options.questions:,}. Ask for as many or more, or choose another folder."
            )

    def run(self, folder: Path, stored: StoredSearch, earlier: RowCounts, ask: Ask) -> None:
        """A round is chosen only when the last one is over, so the order of replies changes nothing."""
        outcomes: dict[str, list[Outcome]] = {name: [] for name in self.scenes}
        asked: RowCounts = Counter()

        def choose() -> RowCounts:
            chosen: RowCounts = Counter()
            for name, own in outcomes.items():
                counts = next_round(own, stored.scenes[name].scale, self._options.questions)
                chosen.update({(name, steps): counts[steps] for steps in sorted(counts)})
            return chosen

        more, score = earlier or choose(), ""
        while more:
            batch = []
            for (name, steps), added in more.items():
                places = range(asked[name, steps], asked[name, steps] + added)
                keep = (name, steps) in asked or (name, steps) in earlier
                path = self.scenes[name].file(folder, steps, places.stop, keep=keep)
                batch.append(Rows(name, steps, path, places))
            for outcome in ask(batch, score):
                outcomes[outcome.scene].append(outcome)
            asked += more
            more = choose()
            score = ", ".join(
                f"{name} {estimate_horizon(own, stored.scenes[name].scale)}" for name, own in outcomes.items()
            )
