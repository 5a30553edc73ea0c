"""Starting an `edit` run: the editor draws what the folder lacks, and the reader scores each picture."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import PIL.Image

from ...core.errors import InputError, unknown
from ...core.options import keywords, listed
from ...datasets.exports.folder import MANIFEST
from ...datasets.store.pairs import Pair, PairsFile
from ..backends.dry_run import DryRuns, Forecast
from ..backends.generators.folder import FolderGenerator, source_folder
from ..backends.generators.images import Drawing, encode, read_pixels
from ..backends.generators.loading import load_generator, split_generator
from ..backends.generators.protocol import Drawn, Generator, ImageReply, ImageRequest, image_seed
from ..backends.messages import Picture
from ..backends.options import ModelOptions
from ..runs import folder as runs
from ..runs.drawing import GENERATOR_NOTES, Metered, draw_missing, read_drawings
from ..runs.options import Destination, Progress
from ..runs.plan import Plan
from ..runs.usage import Budget, with_status
from .instructions import WORDING, asked_rows, instruction, intervention_values, picture_name
from .options import LEVELS, EditOptions, EditorOptions
from .reading.reader import PictureReader
from .reading.scores import score_labels
from .reading.self_test import check_reader
from .run import FORMAT, Edit, EditRun, StoredFile

CHECKED_ROWS = 16  # of a file, on which the reader is tested
CONTROLS: dict[str, Callable[[PictureReader, Pair], object]] = {
    "truth": lambda reader, pair: pair.after.image,
    "copy": lambda reader, pair: pair.before.image,
    "target-only": lambda reader, pair: reader.target_only(pair),
}


class Case(NamedTuple):
    """One picture to ask for."""

    pairs: PairsFile
    reader: PictureReader
    pair: Pair
    level: str


class Control(Generator):
    """A `baseline:` editor, which is given the rows themselves."""

    def __init__(self, name: str) -> None:
        if name not in CONTROLS:
            raise unknown("baseline editor", name, CONTROLS)
        self._name = name
        self.cases: Mapping[str, Case] = {}

    def identity(self) -> dict[str, Any]:
        return {"model": f"baseline:{self._name}"}

    def draw(self, requests: Iterable[ImageRequest]) -> Drawn:
        for request in requests:
            case = self.cases[request.name]
            yield request, ImageReply(encode(CONTROLS[self._name](case.reader, case.pair)))


class EditorPlan(Plan[EditRun]):
    """All of a run that does not depend on how its rows are chosen."""

    run_type: Callable[[Path], EditRun] = EditRun

    def __init__(self, editor: object, options: EditorOptions, seed: int) -> None:
        self._asking, self.price, self._seed = options, options.prices, seed
        self.kind, self.name = split_generator(editor, "editor")
        self._loaded = load_generator(editor, options, options.options or ModelOptions())
        if self.kind == "baseline":
            self._loaded = Control(self.name)

    @cached_property
    def editor(self) -> Generator:
        assert self._loaded
        return self._loaded

    def identity(self) -> dict[str, Any]:
        return {"editor": self.editor.identity(), "instructions": WORDING, "seed": self._seed}

    def continues(self, folder: Path) -> bool:
        with suppress(InputError):
            return not runs.Stage(self.identity()).changes(runs.read_run_file(folder, FORMAT))
        return False

    @contextmanager
    def editing(
        self,
        folder: Path,
        identity: dict[str, Any],
        budget: Budget | None,
        progress: Progress | None,
        total: int,
    ) -> Iterator["Editing"]:
        """Start a run of `total` pictures in the folder, or go on with it, as its only writer."""
        budget = budget or Budget(self._asking.budget)
        labels = {"name": self._asking.name, "price": self.price}
        details: dict[str, Any] = {key: value for key, value in labels.items() if value is not None}
        details["versions"] = runs.versions("numpy", "pillow", "torch", "diffusers")
        stage = runs.Stage(
            identity, is_answer=lambda record: record.get("status") == "ok", notes=GENERATOR_NOTES
        )
        with (
            closing(self.editor) as editor,
            runs.writing_run(folder, FORMAT, stage, details=details) as folder,
        ):
            run = EditRun(folder)
            if self.kind == "openai" or (self.kind == "python" and budget.amount is not None):
                editor = Metered(editor, run.folder, budget, run.config.price)
            yield Editing(run, editor, budget, with_status(progress), total)


class Editing:
    """One start of a run. The run has the rows that this start asks about, and keeps any other pictures."""

    def __init__(
        self, run: EditRun, editor: Generator, budget: Budget, show: Callable[..., None], total: int
    ) -> None:
        self.run, self._editor, self.budget, self._show, self._total = run, editor, budget, show, total
        self._earlier = {each.name: each for each in run.edits}
        self._edits: dict[str, Edit] = {}
        self._done, self.status = 0, ""

    def add_file(self, pairs: PairsFile, reader: PictureReader, checked_rows: int) -> None:
        """Test the reader on a file, unless that has been done, before anything is paid for."""
        files, key = {(x.scene, x.steps): x for x in self.run.config.files}, (pairs.scene, pairs.steps)
        files[key] = StoredFile(
            scene=pairs.scene,
            steps=pairs.steps,
            fingerprint=pairs.fingerprint,
            path=str(pairs.path.absolute()),
            group_size=pairs.design.counterfactuals,
            reader=files[key].reader
            if key in files
            else check_reader(reader, asked_rows(pairs, checked_rows)),
        )
        self.run.update(files=[each.model_dump() for each in files.values()])

    def ask(self, cases: Mapping[str, Case]) -> list[Edit]:
        """Draw and read these pictures, as far as the budget allows. Each is stored as it comes."""
        folder, records = self.run.folder, self.run.folder / runs.RECORDS_FILE
        posed = {name: _pose(name, case) for name, case in cases.items()}
        self._edits |= {name: self._earlier.get(name, edit) for name, edit in posed.items()}
        runs.rewrite_journal(records, map(asdict, self._edits.values()))
        if isinstance(self._editor, Control):
            self._editor.cases = cases
        requests = [
            ImageRequest(
                name,
                posed[name].prompt,
                # Both levels get one seed, so that their gap is due to the words alone.
                image_seed(self.run.config.seed, posed[name].state_digest, 0),
                picture=Picture(case.pair.before.read_image, case.pairs.min_size),
                intervention=intervention_values(case.pair),
            )
            for name, case in cases.items()
        ]
        draw_missing(folder, self._editor, requests, self._advance)
        drawings = read_drawings(folder)
        with runs.Journal(records, durable=False) as journal:
            for name, case in cases.items():
                if (drawing := drawings.get((name, 0))) != self._edits[name].drawing:
                    self._edits[name] = self._scored(posed[name], case, drawing) if drawing else posed[name]
                    journal.append(asdict(self._edits[name]))
                self._advance(1)
        runs.rewrite_journal(records, map(asdict, self._edits.values()))
        return [self._edits[name] for name in cases]

    def _advance(self, count: int) -> None:
        self._done += count
        self._show(self._done // 2, self._total, self.budget.describe(), self.status)

    def _scored(self, edit: Edit, case: Case, drawing: Drawing) -> Edit:
        edit, labels = replace(edit, drawing=drawing, status=drawing.status), None
        if drawing.status == "failed":
            return edit
        if drawing.status == "ok":
            labels = case.reader.read(
                case.pair, PIL.Image.fromarray(read_pixels(self.run.folder, drawing))
            ).labels
            edit = replace(edit, status="unreadable" if labels is None else "ok")
        return replace(edit, parsed=labels, scores=score_labels(case.pair, labels))


def _pose(name: str, case: Case) -> Edit:
    pairs, pair = case.pairs, case.pair
    before, answer = (
        {x.name: side.labels[x.name] for x in pair.variables} for side in (pair.before, pair.after)
    )
    target_only = before | {target: answer[target] for target in pair.targets}
    caused = pair.descendants
    return Edit(
        name=name,
        scene=pairs.scene,
        steps=pairs.steps,
        index=pair.index,
        group=pair.group,
        state_digest=pairs.state_digest(pair),
        level=case.level,
        prompt=instruction(pairs, pair, case.level),
        answer=answer,
        chance=math.prod(1 / len(each.labels) for each in pair.variables if each.name in caused),
        baselines={
            "copy": score_labels(pair, {**before}),
            "target-only": score_labels(pair, {**target_only}),
        },
    )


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
        """A row's levels come together, so that a run which stops has both."""
        with self._pairs as pairs:
            levels = [level for level in LEVELS if level in listed(self.options.levels)]
            return {
                picture_name(y, x): (x, y) for x, y in product(asked_rows(pairs, self.options.limit), levels)
            }

    @cached_property
    def editor(self) -> Generator:
        if not (source := self._source):
            return super().editor
        exported = runs.read_json(source / MANIFEST) if (source / MANIFEST).exists() else {}
        if exported.get("fingerprint") not in (None, self._pairs.fingerprint):
            raise InputError(
                f"{source} was exported from other data than {self._pairs.path}. Give that file."
            )
        return FolderGenerator(source, {name: [name] for name in self._asked}, self._asked)

    def identity(self) -> dict[str, Any]:
        _ = self._asked
        return super().identity() | {"data": self._pairs.fingerprint}

    def is_finished(self, folder: Path) -> bool:
        return super().is_finished(folder) and [x.name for x in EditRun(folder).edits] == list(self._asked)

    def forecast(self, folder: Path | None, dry_runs: DryRuns) -> Forecast:
        drawings = read_drawings(folder) if folder and self.continues(folder) else {}
        drawn = {name for (name, _), each in drawings.items() if each.status != "failed"}
        return Forecast(images_to_draw=len(self._asked.keys() - drawn))

    def start(self, folder: Path, progress: Progress | None = None, budget: Budget | None = None) -> EditRun:
        if self._source and folder.resolve().is_relative_to(self._source):
            raise InputError(
                f"The run would write inside folder:{self.name}. Give `out` a folder outside it."
            )
        identity, scene = self.identity(), self.options.scene
        with self._pairs as pairs:
            reader = PictureReader(pairs, str(scene) if scene else None)
            with self.editing(folder, identity, budget, progress, len(self._asked)) as editing:
                editing.add_file(pairs, reader, CHECKED_ROWS)
                editing.ask({name: Case(pairs, reader, *asked) for name, asked in self._asked.items()})
                run = EditRun(folder)
                run.store(run.scores)
                editing.budget.check()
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
