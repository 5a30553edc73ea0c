"""Tables of one task on one file that only a VLM run has, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence

from ..report.blocks import Column, Notice, Score, Table, Value, columns, grouped
from ..report.tables import score_of, units_note
from ..runs.formatting import COUNT
from .results import VlmResult
from .scores import Part

UNREAD = "(unread)"
CONFUSION = "Rows, averaged over seeds, with the true answer down and the given one across."


def run_blocks(results: Sequence[VlmResult], *, details: bool) -> Iterator[Table | Notice]:
    """What is printed after a run's scores."""
    if details:
        for own in grouped(results, lambda result: (result.data, result.task)).values():
            if own[0].entry.confusion:
                yield confusion_table(own)
            yield from breakdown_tables(own)
    if any(result.counts["truncated"] for result in results):
        yield Notice("To ask the truncated replies again, give a higher --max-tokens that fits the context.")


def confusion_table(results: Sequence[VlmResult]) -> Table:
    """The page shades each count by its share of its line."""
    matrices = {result: result.entry.confusion for result in results if result.entry.confusion}
    names = list(dict.fromkeys(name for matrix in matrices.values() for name in matrix.names))
    rows: list[list[Value]] = []
    for result, matrix in matrices.items():
        for true, counts, unread in zip(matrix.names, matrix.counts, matrix.unread, strict=True):
            given, total = dict(zip(matrix.names, counts, strict=True)), sum(counts) + unread or 1
            line = [*(given.get(name, 0) for name in names), unread]
            cells = (Score(x, COUNT, minor=True, words=f"{round(x, 2):,.10g}", shade=x / total) for x in line)
            rows.append([result.model, result.cell.shots, true, *cells])
    header = [*columns("model", "shots", "true"), *(Column(name, "answered") for name in (*names, UNREAD))]
    return Table("confusion", _titled("Confusion", results[0]), header, rows, CONFUSION, keys=3)


def breakdown_tables(results: Sequence[VlmResult]) -> Iterator[Table]:
    """The scores by target, and by how many variables the intervention changes."""
    by_target = [result.entry.by_target for result in results]
    by_changes = [result.entry.by_changes for result in results]
    if any(by_target):
        yield _breakdown("by-target", "By target", "target", results, by_target)
    if any(by_changes):
        yield _breakdown(
            "by-changes", "By how many variables change", "variables changed", results, by_changes
        )


def _breakdown(
    name: str, words: str, heading: str, results: Sequence[VlmResult], parts: Sequence[dict[str, Part]]
) -> Table:
    measures = max(results, key=lambda result: result.n).measures
    rows: list[list[Value]] = [
        [
            *(result.model, result.cell.shots, key, part.n),
            *(score_of(result, measure, part.metrics[measure.name]) for measure in measures),
        ]
        for result, own in zip(results, parts, strict=True)
        for key, part in own.items()
    ]
    header = columns("model", "shots", heading, "n", *(measure.label for measure in measures))
    return Table(name, _titled(words, results[0]), header, rows, units_note(results), keys=3, folded=True)


def _titled(what: str, result: VlmResult) -> str:
    return f"{what} in {result.data_name}: {result.task}, protocol {result.setting['protocol']}"
