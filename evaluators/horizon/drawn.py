"""An editor's horizon: the search's rows are asked as `edit` asks them, naming only the intervention."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.options import fields_of
from ...datasets.store.pairs import PairsFile
from ..backends.dry_run import DryRuns, Forecast
from ..editing.instructions import asked_rows, picture_name
from ..editing.options import EditorOptions
from ..editing.reading.reader import PictureReader
from ..editing.run import Edit, EditConfig, EditRun, EditScores
from ..editing.work import Case, EditorPlan, add_file
from ..runs.drawing import read_drawings
from ..runs.options import Progress
from ..runs.usage import Budget
from ..vlm.options import AskingOptions
from .estimate import Horizon, Limit, Outcome
from .options import HorizonOptions
from .results import HorizonResult, SearchedRun
from .search import Rows, Search
from .stored import RowCounts, StoredSearch

CHECKED_ROWS = 4  # of each file, on which the reader is tested


class DrawnConfig(EditConfig):
    horizon: StoredSearch
    questions: int = 0


class DrawnScores(EditScores):
    horizons: list[Horizon]


class DrawnRun(SearchedRun, EditRun):
    """A finished or unfinished run of `horizon` with an editor."""

    config_type = DrawnConfig
    config: DrawnConfig
    scores: DrawnScores

    @property
    def asked(self) -> RowCounts:
        return Counter((each.scene, each.steps) for each in self.edits)

    def read_scores(self) -> DrawnScores:
        outcomes = [_outcome(each) for each in self.edits if each.drawing]
        return DrawnScores.model_validate(self.with_horizons(super().read_scores(), outcomes, "drawing"))

    def results(self) -> list[HorizonResult]:
        check = self.config.reader_check
        return [replace(x, notes=[*x.notes, f"{x.scene}: {check(x.scene)}"]) for x in super().results()]


def _outcome(edit: Edit) -> Outcome:
    right = bool(edit.scores.get("exact"))
    limit: Limit | None = None
    if edit.status == "failed":
        limit = "failures"
    elif not right and "shrunk" in edit.marks:
        limit = "resolution"
    unread = not limit and edit.status != "ok"
    return Outcome(edit.scene, edit.steps, edit.chance, right, limit, unread=unread)


class DrawnPlan(EditorPlan):
    run_type = DrawnRun

    def __init__(self, options: HorizonOptions) -> None:
        for name, field in fields_of(AskingOptions).items():
            if name not in fields_of(EditorOptions) and getattr(options, name) != field.default:
                raise InputError(f"An editor takes no `{name}`. Leave it out.")
        super().__init__(options.editor, options, options.seed)
        if self.kind == "folder":
            raise InputError("A horizon's rows depend on the pictures so far, so no folder: can hold them.")
        self._questions, self._search = options.questions, Search(options, pictures=True)

    def identity(self, earlier: DrawnRun | None = None) -> dict[str, Any]:
        return super().identity() | self._search.identity(earlier)

    def continues(self, folder: Path) -> bool:
        return super().continues(folder) and not self._search.is_past(_answered_run(folder))

    def is_finished(self, folder: Path) -> bool:
        return super().is_finished(folder) and DrawnRun(folder).config.questions == self._questions

    def forecast(self, folder: Path | None, dry_runs: DryRuns) -> Forecast:
        earlier = _answered_run(folder) if folder else None
        drawn = sum(bool(each.scores) for each in earlier.edits) if earlier else 0
        return Forecast(images_to_draw=max(0, self._questions * len(self._search.scenes) - drawn))

    def start(self, folder: Path, progress: Progress | None = None, budget: Budget | None = None) -> DrawnRun:
        earlier, allowed = _answered_run(folder), budget or Budget(self._asking.budget)
        self._search.check_not_past(earlier)
        with self.writing(folder, self.identity(earlier)) as run:
            run.update(questions=self._questions)
            draw = self.asker(run, allowed, progress, self._questions * len(self._search.scenes))

            def ask(batch: Sequence[Rows], score: str) -> Iterator[Outcome]:
                cases: dict[str, Case] = {}
                with ExitStack() as stack:
                    for scene, _, path, places in batch:
                        pairs = stack.enter_context(PairsFile(path))
                        rows = asked_rows(pairs, places.stop)[places.start :]
                        reader = PictureReader(pairs, self._search.scenes[scene].source)
                        add_file(run, reader, CHECKED_ROWS)
                        cases |= {picture_name(path.stem, x): Case(reader, x, "implicit") for x in rows}
                    edits = draw(cases, score)
                allowed.check()
                return map(_outcome, edits)

            self._search.run(run.folder, earlier, ask)
            finished = DrawnRun(folder)
            finished.store(finished.scores)
            return finished


def _answered_run(folder: Path) -> DrawnRun | None:
    """The run in the folder, if it has a picture. One that has none starts over."""
    with suppress(InputError):
        if any(each.status == "ok" for each in read_drawings(folder).values()):
            return DrawnRun(folder)
    return None
