"""The work of an `edit` run: the editor draws what the folder lacks, and the reader scores each picture."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import PIL.Image

from ...core.errors import InputError, unknown
from ...datasets.store.row import Pair
from ..backends.generators.images import Drawing, read_pixels
from ..backends.generators.loading import load_generator, split_generator
from ..backends.generators.protocol import Generator, ImageRequest, image_seed
from ..backends.generators.python import KnownImages
from ..backends.messages import Picture
from ..backends.options import ModelOptions
from ..runs import folder as runs
from ..runs.drawing import GENERATOR_NOTES, Metered, draw_missing, read_drawings
from ..runs.options import Progress
from ..runs.plan import Plan
from ..runs.usage import Budget, with_status
from .instructions import WORDING, asked_rows, instruction, intervention_values
from .options import EditorOptions
from .reading.reader import PictureReader
from .reading.scores import Labels, score_labels
from .reading.self_test import check_reader
from .run import FORMAT, Edit, EditRun, StoredFile


class Case(NamedTuple):
    """One picture to ask for: a row of the reader's file, at one level."""

    reader: PictureReader
    pair: Pair
    level: str

    def request(self, edit: Edit, seed: int) -> ImageRequest:
        """Both levels get one seed, so that their gap is due to the words alone."""
        picture = Picture(self.pair.before.read_image, self.reader.pairs.min_size)
        seed, values = image_seed(seed, edit.state_digest, 0), intervention_values(self.pair)
        return ImageRequest(edit.name, edit.prompt, seed, picture=picture, intervention=values)

    def pending(self, name: str) -> Edit:
        pairs, pair, caused = self.reader.pairs, self.pair, self.pair.descendants
        copied: Labels = {**pair.before.labels}
        target_only = copied | {target: pair.after.labels[target] for target in pair.targets}
        return Edit(
            name=name,
            scene=pairs.scene,
            steps=pairs.steps,
            index=pair.index,
            group=pair.group,
            state_digest=pairs.state_digest(pair),
            level=self.level,
            prompt=instruction(pairs, pair, self.level),
            answer={each.name: pair.after.labels[each.name] for each in pair.variables},
            chance=math.prod(1 / len(each.labels) for each in pair.variables if each.name in caused),
            baselines={"copy": score_labels(pair, copied), "target-only": score_labels(pair, target_only)},
        )

    def scored(self, edit: Edit, folder: Path, drawing: Drawing) -> Edit:
        edit, labels = replace(edit, drawing=drawing, status=drawing.status), None
        if drawing.status == "failed":
            return edit
        if drawing.status == "ok":
            labels = self.reader.read(self.pair, PIL.Image.fromarray(read_pixels(folder, drawing))).labels
            edit = replace(edit, status="unreadable" if labels is None else "ok")
        return replace(edit, parsed=labels, scores=score_labels(self.pair, labels))


CONTROLS: dict[str, Callable[[Case], object]] = {
    "truth": lambda case: case.pair.after.image,
    "copy": lambda case: case.pair.before.image,
    "target-only": lambda case: case.reader.target_only(case.pair),
}
Ask = Callable[[Mapping[str, Case], str], list[Edit]]
"""Draws and reads these pictures as far as the budget allows, and shows the text as the score so far."""


class EditorPlan(Plan[EditRun]):
    """All of a run that does not depend on how its rows are chosen."""

    run_type: Callable[[Path], EditRun] = EditRun

    def __init__(self, editor: object, options: EditorOptions, seed: int) -> None:
        self._asking, self.price, self._seed = options, options.prices, seed
        self.kind, self.name = split_generator(editor, "editor")
        self._cases: dict[str, Case] = {}
        if (reached := options.options or ModelOptions()).extra_body:
            raise InputError("An editor takes no `extra_body`. Give its fields as `generator_args`.")
        self._editor = load_generator(editor, options, reached)
        if self.kind == "baseline":
            if not (control := CONTROLS.get(self.name)):
                raise unknown("baseline editor", self.name, CONTROLS)
            self._editor = KnownImages(f"baseline:{self.name}", lambda name: control(self._cases[name]))

    @property
    def editor(self) -> Generator:
        assert self._editor
        return self._editor

    def identity(self) -> dict[str, Any]:
        return {"editor": self.editor.identity(), "instructions": WORDING, "seed": self._seed}

    def continues(self, folder: Path) -> bool:
        with suppress(InputError):
            return not runs.Stage(self.identity()).changes(runs.read_run_file(folder, FORMAT))
        return False

    @contextmanager
    def writing(self, folder: Path, identity: dict[str, Any]) -> Iterator[EditRun]:
        """Start the run in the folder, or go on with it, as its only writer."""
        versions = runs.versions("numpy", "pillow", "torch", "diffusers")
        details = {"name": self._asking.name, "price": self.price, "versions": versions}
        stage = runs.Stage(identity, is_answer=lambda line: line.get("status") == "ok", notes=GENERATOR_NOTES)
        given = {key: value for key, value in details.items() if value is not None}
        with closing(self.editor), runs.writing_run(folder, FORMAT, stage, details=given):
            yield self.run_type(folder)

    def asker(self, run: EditRun, budget: Budget, progress: Progress | None, total: int) -> Ask:
        """The run gets the records of what is asked in this start. It keeps any other pictures."""
        editor, show, records = self.editor, with_status(progress), run.folder / runs.RECORDS_FILE
        if self.kind == "openai" or (self.kind == "python" and budget.amount is not None):
            editor = Metered(editor, run.folder, budget, run.config.price)
        earlier, steps = {each.name: each for each in run.edits}, 0
        edits: dict[str, Edit] = {}

        def ask(cases: Mapping[str, Case], score: str) -> list[Edit]:
            def advance(count: int) -> None:
                nonlocal steps
                steps += count  # each picture is drawn, and then read
                show(steps // 2, total, budget.describe(), score)

            self._cases, pending = {**cases}, {name: case.pending(name) for name, case in cases.items()}
            edits.update({name: earlier.get(name, edit) for name, edit in pending.items()})
            runs.rewrite_journal(records, map(asdict, edits.values()))
            requests = [case.request(pending[name], self._seed) for name, case in cases.items()]
            draw_missing(run.folder, editor, requests, advance)
            drawings = read_drawings(run.folder)
            with runs.Journal(records) as journal:
                for name, edit in pending.items():
                    if (drawing := drawings.get((name, 0))) != edits[name].drawing:
                        edits[name] = cases[name].scored(edit, run.folder, drawing) if drawing else edit
                        journal.append(asdict(edits[name]))
                    advance(1)
            runs.rewrite_journal(records, map(asdict, edits.values()))
            return [edits[name] for name in cases]

        return ask


def add_file(run: EditRun, reader: PictureReader, checked_rows: int) -> None:
    """Store the reader's file in the run, and test the reader on it unless that has been done."""
    pairs, files = reader.pairs, {(each.scene, each.steps): each for each in run.config.files}
    known = files.get(key := (pairs.scene, pairs.steps))
    files[key] = StoredFile(
        scene=pairs.scene,
        steps=pairs.steps,
        fingerprint=pairs.fingerprint,
        path=str(pairs.path.absolute()),
        group_size=pairs.design.counterfactuals,
        reader=known.reader if known else check_reader(reader, asked_rows(pairs, checked_rows)),
    )
    run.update(files=[each.model_dump() for each in files.values()])
