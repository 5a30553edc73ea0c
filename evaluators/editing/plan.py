"""Starting a run of `edit` on a file's query rows."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.options import keywords, listed
from ...datasets.exports.folder import MANIFEST
from ...datasets.store.pairs import PairsFile
from ...datasets.store.row import Pair
from ..backends.dry_run import DryRuns, Forecast
from ..backends.generators.folder import FolderGenerator, source_folder
from ..backends.generators.protocol import Generator
from ..runs.drawing import read_drawings
from ..runs.folder import read_json
from ..runs.options import Destination, Progress
from ..runs.usage import Budget
from .instructions import asked_rows, picture_name
from .options import LEVELS, EditOptions
from .reading.reader import PictureReader
from .run import EditRun
from .work import Case, EditorPlan, add_file

CHECKED_ROWS = 16  # on which the reader is tested


class EditPlan(EditorPlan):
    def __init__(self, options: EditOptions) -> None:
        super().__init__(options.editor, options, options.seed)
        self.options, self._source = options, source_folder(self.name) if self.kind == "folder" else None

    @cached_property
    def _pairs(self) -> PairsFile:
        with PairsFile(self.options.file) as pairs:
            return pairs

    @cached_property
    def _asked(self) -> dict[str, tuple[Pair, str]]:
        """Each picture's row and level. A row's levels come together, so that a run which stops has both."""
        levels = [level for level in LEVELS if level in listed(self.options.levels)]
        with self._pairs as pairs:
            return {picture_name(y, x): (x, y) for x in asked_rows(pairs, self.options.limit) for y in levels}

    @cached_property
    def editor(self) -> Generator:
        if not (source := self._source):
            return super().editor
        fingerprint, asked = self._pairs.fingerprint, self._asked
        exported = read_json(source / MANIFEST) if (source / MANIFEST).exists() else {}
        if exported.get("fingerprint", fingerprint) != fingerprint:
            raise InputError(f"{source} was exported from other data. Give the file that it came from.")
        return FolderGenerator(source, {name: [name] for name in asked}, asked)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"data": self._pairs.fingerprint}

    def is_finished(self, folder: Path) -> bool:
        return super().is_finished(folder) and [x.name for x in EditRun(folder).edits] == list(self._asked)

    def forecast(self, folder: Path | None, dry_runs: DryRuns) -> Forecast:
        drawings = read_drawings(folder) if folder and self.continues(folder) else {}
        drawn = {name for (name, _), each in drawings.items() if each.status != "failed"}
        return Forecast(images_to_draw=len(self._asked.keys() - drawn))

    def start(self, folder: Path, progress: Progress | None = None, budget: Budget | None = None) -> EditRun:
        if self._source and folder.resolve().is_relative_to(self._source):
            raise InputError(f"The run would write inside folder:{self.name}. Give `out` another folder.")
        options, budget, asked = self.options, budget or Budget(self.options.budget), self._asked
        with self._pairs as pairs:
            reader = PictureReader(pairs, options.scene)
            with self.writing(folder, self.identity()) as run:
                ask = self.asker(run, budget, progress, len(asked))
                add_file(run, reader, CHECKED_ROWS)
                ask({name: Case(reader, *each) for name, each in asked.items()}, "")
                run = EditRun(folder)
                run.store(run.scores)
        budget.check()
        return run


@dataclass(frozen=True)
class EditArguments(Destination, EditOptions):
    pass


@keywords(EditArguments)
def edit(arguments: EditArguments) -> EditRun:
    """Have an image editor draw each query row's counterfactual, and score it. The same call resumes.

    A callable is `edit(image, prompt)`, which takes and returns a PIL image. It also gets `seed`, and
    `intervention` as values by name, if it has such parameters.

    Returns:
        The run. Its `summary["results"]` has an entry for each level. A failed picture raises nothing: it is
        left out, and `summary["complete"]` is false.

    Raises:
        InputError: If an argument or the file is bad, or `out` holds a run with other settings.
        CheckFailed: If the first requests all fail in the same way, or the budget is spent.
    """
    return EditPlan(arguments).start(Path(arguments.out).expanduser(), arguments.progress)
