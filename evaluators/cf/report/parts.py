"""All that CF runs and calibrations add to a report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from ....datasets.suites.groups import LEVELS
from ...report.blocks import Block, Notice, Section, Statement, Table, link
from ...report.data_files import DataFiles
from ...report.parts import Details, Part
from ...report.runs import ReportedRun
from ...report.scores import comparable, stem, titled
from ...report.tables import differences_table
from ...runs.compare import compare_results
from ...runs.formatting import SHARE
from ...runs.results import Result
from ..agreement import Agreement, agreement
from ..run import CFRun
from ..scores import CalibrationScores, SuiteScores
from ..tables import agreement_blocks, breakdown_tables, calibration_tables, gate_table
from .judges import calibration_statements, trust_in_judge
from .samples import sample_parts


def parts(runs: Sequence[ReportedRun[CFRun]], data: DataFiles) -> Iterator[Part]:
    # A run that only drew for the others adds its cost, and they show its images.
    copied = {dict(each.run.config.generator).get("images_from") for each in runs}
    runs = [each for each in runs if each.run.judge_name or str(each.run.folder.resolve()) not in copied]
    for each in runs:
        if missing := each.run.scores.counts.images["missing"]:
            lack = f"{each.name} lacks {missing:,} of {len(each.run.images):,}"
            remedy = "They score 0, so its scores are too low. When they arrive, run the same command again."
            yield Notice(f"Missing images: {lack}. {remedy}", alarming=True)
        if not each.run.judge_name:
            yield Notice(f"{each.name} has no judge yet, so it has images and no scores.")
    run_of = {result: each.run for each in runs for result in each.results}
    for results in comparable(run_of):
        own = {result: run_of[result] for result in results}
        warnings = [Notice(f"{x.model}: {text}") for x, run in own.items() for text in run.scores.warnings]
        yield Details(results[0], above=warnings)
        if own[results[0]].is_calibration:
            yield from _judges(own)
        else:
            yield from _generators(own, trust_in_judge(own[results[0]], run_of.values()))
    yield from _agreement(runs)
    yield from sample_parts(runs)


def _agreement(runs: Sequence[ReportedRun[CFRun]]) -> Iterator[Section]:
    """Of each two judges of the same images. An image leads to its samples, which have their reasons."""
    found: dict[tuple[str, str], Agreement] = {}
    for pair in combinations(runs, 2):
        first, second = (each.run for each in pair)
        if first.judge_identity != second.judge_identity and (both := agreement(first.images, second.images)):
            ours, theirs = (f"{each.run.judge_name} on {each.run.generator_name}" for each in pair)
            if (ours, theirs) in found or ours == theirs:
                ours, theirs = (f"{each.run.judge_name} in {each.folder}" for each in pair)
            found[ours, theirs] = both
    if found:
        links = {x.name: link("images", text=x.prompt) for each in runs for x in each.run.entries}
        blocks = list(agreement_blocks(found, links))
        yield Section("agreement", "Agreement", "How far two judges of the same images agree.", blocks)


def _named(result: Result, tables: Iterable[Table]) -> list[Block]:
    return [replace(x, name=stem(result, x.name), title=titled(result, x.title)) for x in tables]


def _judges(runs: Mapping[Result, CFRun]) -> Iterator[Part]:
    """The calibrations on one suite. The first screen says whether each judge can be trusted."""
    scores = {x.model: run.scores for x, run in runs.items() if isinstance(run.scores, CalibrationScores)}
    for result in runs:
        said = list(calibration_statements(scores[result.model]))
        yield Details(result, statements=said)
        yield from (Notice(f"{result.model}: {each}", alarming=each.tone == "bad") for each in said[:1])
    first = next(iter(runs))
    yield Details(first, below=_named(first, calibration_tables(scores)))


def _generators(runs: Mapping[Result, CFRun], trust: Statement) -> Iterator[Details]:
    """The runs on one suite under one judge."""
    first, scored = next(iter(runs)), [result for result in runs if result.n]
    scores = {x.model: run.scores for x, run in runs.items() if isinstance(run.scores, SuiteScores)}
    paired = compare_results([(x, y) for x, y in combinations(scored, 2) if x.can_compare(y)])
    tables = [replace(differences_table(paired), folded=True)] if paired else []
    below = _named(first, [gate_table(scores), *tables, *breakdown_tables(scores)])
    yield Details(first, above=[Notice(trust.text, alarming=trust.tone == "bad")], below=below)
    for result in scored:
        ordinary, told = (SHARE.write(result.scores[level]["value"]) for level in LEVELS[:2])
        levels = (
            f"It scores {ordinary} on the ordinary world, and {told} when told what the altered law does."
        )
        images = Statement("Its images", link=link("images", model=result.model))
        yield Details(result, statements=[Statement(levels), trust, images])
