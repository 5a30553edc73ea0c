"""All that runs of `evaluate` add to a report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from ....datasets.audit.guess import guess_targets
from ...report.blocks import Block, Table, When, grouped
from ...report.data_files import DataFiles
from ...report.parts import Details, Part
from ...report.runs import ReportedRun
from ...report.scores import SHOTS, by_data, comparable, shots_of, stem
from ...runs.statistics import Estimate
from ..results import VlmResult
from ..run import Run, check_same_tasks
from ..tables import breakdown_tables, confusion_table
from .graphs import edge_blocks
from .observed import Observations, Observed
from .samples import sample_parts
from .seeing import seeing_details

AFTER_ALONE = "after state alone"
AFTER_ALONE_NOTE = (
    f"{AFTER_ALONE.capitalize()} is the audit's guess of the target from the true values after the "
    "intervention, over the file's query rows. It learns from the support split, and so is low on a small "
    "file."
)


def parts(runs: Sequence[ReportedRun[Run]], data: DataFiles) -> Iterator[Part]:
    for first, second in combinations(runs, 2):
        check_same_tasks(first.run, second.run)
    observed: dict[VlmResult, Observed] = {}
    for each in runs:
        options = each.run.config.options
        shown = (result for result in each.run.cell_results if result in each.results)
        observed |= {result: Observed(options.images and options.state == "image") for result in shown}
    yield from sample_parts(runs, data, lambda result, row: observed[result].add(row))
    _add_after_alone([result for result in observed if result.spec.kind.asks_target], data)
    yield from seeing_details(observed)
    for own in comparable(observed):
        blocks = [x for file in by_data(x for x in own if x.n) for x in _file_blocks(file, observed)]
        yield Details(own[0], below=blocks)


def _add_after_alone(results: Sequence[VlmResult], data: DataFiles) -> None:
    """Give them, as a baseline, how often the after state alone tells the target."""
    for key, own in grouped(results, lambda result: result.data).items():
        if key in data.files and (guess := guess_targets(data.files[key], "after")) and guess.rows:
            for result in own:
                score: Estimate = {"value": guess.right / guess.rows, "ci": None}
                result.baselines = {**result.baselines, AFTER_ALONE: {result.headline.name: score}}
                result.footnotes = [*result.footnotes, AFTER_ALONE_NOTE]


def _file_blocks(results: Sequence[VlmResult], observed: Observations) -> Iterator[Block]:
    first = results[0]
    for shots, own in sorted(grouped(results, shots_of).items()):
        tables: list[Table] = [confusion_table(own)] if first.entry.confusion else []
        if not first.steps:
            tables += breakdown_tables(own)
        blocks = [*edge_blocks(own, observed)] if first.spec.asks_graph else []
        blocks += [replace(x, name=stem(first, x.name, first.data_name, f"{shots}-shot")) for x in tables]
        yield When({SHOTS: str(shots)}, blocks)
