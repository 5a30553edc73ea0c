"""All that runs of `evaluate` add to a report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from ....datasets.audit.guess import guess_targets
from ...report.blocks import Block, Table, grouped
from ...report.data_files import DataFiles
from ...report.parts import Details, Part
from ...report.runs import ReportedRun
from ...report.scores import by_data, comparable, stem
from ...runs.statistics import Estimate
from ..results import VlmResult
from ..run import Run, check_same_tasks
from ..tables import breakdown_tables, confusion_table
from .confusion import confusion_figures
from .edges import edge_blocks
from .episodes import episode_sections
from .observed import Observations, Observed
from .samples import sample_parts
from .seeing import seeing_sections

AFTER_ALONE = "after state alone"
AFTER_ALONE_NOTE = (
    f"{AFTER_ALONE.capitalize()} is the audit's guess of the target from the true values after the "
    "intervention, over the file's query rows. It learns from the support split, and so is low on a small "
    "file."
)


def parts(runs: Sequence[ReportedRun[Run]], data: DataFiles) -> Iterator[Part]:
    for first, second in combinations(runs, 2):
        check_same_tasks(first.run, second.run)
    observed = {result: Observed(each.run) for each in runs for result in each.run.cell_results}
    yield from sample_parts(runs, data, lambda result, row: observed[result].add(row))
    _add_after_alone([result for result in observed if result.spec.kind.asks_target], data)
    yield from (Details(result, saw_pictures=each.by_picture) for result, each in observed.items())
    for own in comparable(observed):
        yield Details(own[0], below=list(_task_blocks([result for result in own if result.n], observed)))
    yield from seeing_sections(observed)
    yield from episode_sections(observed)


def _add_after_alone(results: Sequence[VlmResult], data: DataFiles) -> None:
    """Give them, as a baseline, how often the after state alone tells the target."""
    for key, own in grouped(results, lambda result: result.data).items():
        if key in data.files and (guess := guess_targets(data.files[key], "after")) and guess.rows:
            for result in own:
                score: Estimate = {"value": guess.right / guess.rows, "ci": None}
                result.baselines = {**result.baselines, AFTER_ALONE: {result.headline.name: score}}
                result.footnotes = [*result.footnotes, AFTER_ALONE_NOTE]


def _task_blocks(results: Sequence[VlmResult], observed: Observations) -> Iterator[Block]:
    files = by_data(results)
    if results and results[0].spec.asks_graph:
        yield from edge_blocks(files, observed)
    yield confusion_figures([own for own in files if own[0].entry.confusion])
    for own in files:
        tables: list[Table] = [confusion_table(own)] if own[0].entry.confusion else []
        if not own[0].steps:
            tables += breakdown_tables(own)
        yield from (replace(table, name=stem(own[0], table.name, own[0].data_name)) for table in tables)
