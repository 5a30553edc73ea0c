"""The section on judges of the same images: how far they agree, and where they differ most."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from ...report.blocks import Block, Glossary, Score, Section, Statement, Table, Value, columns, link
from ...report.runs import ReportedRun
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
    disputes: list[Block] = []
    for pair in combinations(runs, 2):
        first, second = (each.run for each in pair)
        if first.judge_identity != second.judge_identity and (
            images := same_images(first.images, second.images)
        ):
            ours, theirs = (f"{each.run.judge_name} on {each.run.generator_name}" for each in pair)
            if (ours, theirs) in agreements or ours == theirs:
                ours, theirs = (f"{each.run.judge_name} in {each.folder}" for each in pair)
            agreements[ours, theirs] = found = agreement((first.groups, second.groups), images)
            disputes.append(_disputed(first, found, ours, theirs))
    if agreements:
        blocks: list[Block] = [
            Glossary(TERMS),
            replace(agreement_table(agreements), printed=True),
            *disputes,
        ]
        yield Section("agreement", "Agreement", "How far two judges of the same images agree.", blocks)


def _disputed(run: CFRun, found: Agreement, *judges: str) -> Table:
    """Each image leads to its samples, which have the judges' reasons."""
    entries = {entry.name: entry for entry in run.entries}
    rows: list[list[Value]] = [
        [
            Statement(image["name"], link=link("images", text=entries[image["name"]].prompt)),
            *(Score(score, SHARE) for score in (image["first"], image["second"])),
        ]
        for image in found["differ_most"]
    ]
    return Table(
        "differ-most", "Where {} and {} differ most".format(*judges), columns("image", *judges), rows
    )
