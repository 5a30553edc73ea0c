"""The section on judges of the same images: how far they agree, and where they differ most."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from urllib.parse import urlencode

from ....core.errors import InputError
from ...report.blocks import Block, Column, Glossary, Picture, Pictures, Score, Section, Table, Value, columns
from ...report.browser import SIDES, webp
from ...report.runs import NamedRun, ReportedRuns
from ...runs.folder import Json
from ...runs.formatting import SHARE
from ..agreement import agreement, same_images
from ..run import CFRun
from .samples import read_pixels

TERMS = {
    "Weighted kappa": "Agreement on single questions: 1 is perfect, and 0 is what chance gives.",
    "Rank correlation": "Whether they put the images in the same order, from -1 to 1.",
    "The gate": "Whether they let the same groups through on their L1 scores.",
}
_MEASURES = ("weighted_kappa", "rank_correlation", "mean_difference")


def agreement_sections(runs: ReportedRuns) -> Iterator[Section]:
    rows: list[list[Value]] = []
    galleries: list[Block] = []
    for pair in combinations(runs.cf, 2):
        first, second = (each.run for each in pair)
        if first.judge_identity != second.judge_identity and (images := same_images(first, second)):
            found = agreement((first, second), images)
            names = [f"{each.run.judge_name} in {each.folder}" for each in pair]
            gate = [
                Score.of(found["gate"][key], SHARE) if found["gate"] else None
                for key in ("agreement", "kappa")
            ]
            rows.append([*names, found["images"], *(Score.of(found[key], SHARE) for key in _MEASURES), *gate])
            title = f"Where {names[0]} and {names[1]} differ most"
            if pictures := list(_disputed(pair, found)):
                galleries.append(Pictures(title, pictures, folded=bool(galleries)))
    if rows:
        header = columns("first judge", "second judge", "images", "weighted kappa", "rank correlation")
        header += [Column("second minus first"), Column("same decision", "gate"), Column("kappa", "gate")]
        caption = "Brackets hold 95% intervals. A measure is undefined if a judge gives one score throughout."
        table = Table("judge-agreement", "Agreement between judges", header, rows, caption, keys=2)
        yield Section(
            "agreement", "Judge agreement", "", [Glossary(TERMS), table, *galleries], tab="Agreement"
        )


def _disputed(pair: Sequence[NamedRun[CFRun]], found: Json) -> Iterator[Picture]:
    """Each leads to the samples with its prompt, which have the judges' reasons."""
    images = {(image.entry.name, image.sample): image for image in pair[0].run.images}
    for scores in found["differ_most"]:
        image, data = images[scores["name"], scores["sample"]], ""
        with suppress(InputError):  # the sample browser says which images cannot be read
            if image.drawing:
                data = webp(read_pixels(pair[0].run.folder, image.drawing), SIDES[-1])
        sides = zip(pair, ("first", "second"), strict=True)
        lines = [f"{each.run.judge_name}: {SHARE.write(scores[side])}" for each, side in sides]
        yield Picture(data, [scores["name"], *lines], f"#images?{urlencode({'text': image.entry.prompt})}")
