"""The section on judges of the same images: how far they agree, and where they differ most."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

from ....core.errors import InputError
from ...backends.generators.images import read_pixels
from ...report.blocks import Block, Glossary, Picture, Pictures, Section, link
from ...report.runs import ReportedRun
from ...report.samples import SHRUNK_SIDE, embedded
from ...runs.formatting import SHARE
from ..agreement import Agreement, agreement, same_images
from ..run import CFRun
from ..tables import agreement_table

TERMS = {
    "Weighted kappa": "Agreement on single questions: 1 is perfect, and 0 is what chance gives.",
    "Rank correlation": "Whether they put the images in the same order, from -1 to 1.",
    "The gate": "Whether they let the same groups through on their L1 scores.",
}


def agreement_sections(runs: Sequence[ReportedRun[CFRun]]) -> Iterator[Section]:
    agreements: dict[tuple[str, str], Agreement] = {}
    galleries: list[Block] = []
    for pair in combinations(runs, 2):
        first, second = (each.run for each in pair)
        if first.judge_identity != second.judge_identity and (
            images := same_images(first.images, second.images)
        ):
            ours, theirs = (f"{each.run.judge_name} on {each.run.generator_name}" for each in pair)
            if (ours, theirs) in agreements or ours == theirs:
                ours, theirs = (f"{each.run.judge_name} in {each.folder}" for each in pair)
            agreements[ours, theirs] = found = agreement((first.groups, second.groups), images)
            if pictures := list(_disputed(first, second, found)):
                title = f"Where {ours} and {theirs} differ most"
                galleries.append(Pictures(title, pictures, folded=bool(galleries)))
    if agreements:
        blocks: list[Block] = [
            Glossary(TERMS),
            replace(agreement_table(agreements), printed=True),
            *galleries,
        ]
        yield Section("agreement", "Agreement", "How far two judges of the same images agree.", blocks)


def _disputed(first: CFRun, second: CFRun, found: Agreement) -> Iterator[Picture]:
    """Each leads to the samples with its prompt, which have the judges' reasons."""
    images = {(image.entry.name, image.sample): image for image in first.images}
    for scores in found["differ_most"]:
        image, data = images[scores["name"], scores["sample"]], ""
        with suppress(InputError):  # the samples say which images cannot be read
            if image.drawing:
                data = embedded(read_pixels(first.folder, image.drawing), SHRUNK_SIDE)
        sides = [(first, scores["first"]), (second, scores["second"])]
        lines = [f"{run.judge_name}: {SHARE.write(score)}" for run, score in sides]
        yield Picture(data, [scores["name"], *lines], link("images", text=image.entry.prompt))
