"""One model's results on several files, read as one."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from statistics import fmean

from ...report.blocks import Score, Statement
from ...report.ranking import against, is_ahead
from ...report.runs import grouped
from ...runs.statistics import Estimate, estimate, gain_over_chance, paired_difference
from ...tasks.records import STATUSES
from ...tasks.task import CHANCE
from .results import BASELINES, Result, RowScore, by_scene, reply_counts, troubles

MANY_UNREAD = 0.1  # of a model's replies, from which its card says so


def pooled(groups: Mapping[str, Sequence[Result]]) -> dict[str, dict[Hashable, RowScore]]:
    """Each group's rows, under keys that pair them. A state that is in several files counts once.

    So do rows that share a before state, under the state of the first.
    """

    def unit(result: Result, index: int) -> tuple[int, int]:
        return result.file_number, index // result.facts.group_size

    # A run of dolab 0.1 has no states, and borrows those of another run on its file.
    states = {
        unit(x, i): x.states[i]
        for own in groups.values()
        for x in own
        for i in sorted(x.states, reverse=True)
    }
    found: dict[str, dict[Hashable, RowScore]] = {}
    for name, own in groups.items():
        rows = [(unit(each, index), row) for each in own for index, row in each.rows.items()]
        by_state = grouped(rows, lambda keyed: states.get(keyed[0], keyed[0]))
        found[name] = {state: mean_row([row for _, row in same]) for state, same in by_state.items()}
    return found


def mean_row(rows: Iterable[RowScore]) -> RowScore:
    model, *baselines = zip(*rows, strict=True)
    return RowScore(fmean(model), *(None if None in scores else fmean(scores) for scores in baselines))


def pooled_score(results: Sequence[Result], rows: Iterable[RowScore]) -> Score:
    """One model's headline score on rows that `pooled` took from these results."""
    metric = results[0].headline
    found = estimate([row.model for row in rows], 0.0, max(metric.bound(each.facts) for each in results))
    incomplete = any(result.incomplete for result in results)
    return Score.of(found, metric.scale, incomplete=incomplete, remarks=troubles(results))


def many_unread(results: Sequence[Result]) -> bool:
    """Whether many replies were unread, or were about a picture that was shrunk too far."""
    counts = reply_counts(result.entry for result in results)
    return counts["ok"] - counts["shrunk"] <= (1 - MANY_UNREAD) * sum(counts[status] for status in STATUSES)


def many_cut(results: Sequence[Result]) -> bool:
    """Whether many replies were cut short, or were about a picture that was shrunk too far."""
    counts = reply_counts(result.entry for result in results)
    return counts["truncated"] + counts["shrunk"] >= MANY_UNREAD * sum(counts[status] for status in STATUSES)


def baseline_gains(results: Sequence[Result], rows: Sequence[RowScore]) -> dict[str, Estimate]:
    """How far a model is ahead of each baseline that all the rows have, by the name of its field."""
    metric, gains = results[0].headline, {}
    greatest = max(metric.bound(result.facts) for result in results)
    for name in RowScore._fields[1:]:
        theirs, ours = [getattr(row, name) for row in rows], [row.model for row in rows]
        if None not in theirs:
            if metric.lower_is_better:
                theirs, ours = ([greatest - score for score in side] for side in (theirs, ours))
            test = gain_over_chance if name == CHANCE else paired_difference
            gains[name] = test(theirs, ours, greatest=greatest)
    return gains


def verdicts(result: Result, rows: Sequence[RowScore], gains: Mapping[str, Estimate]) -> dict[str, Statement]:
    """Whether a model beats chance and blind. That is no good news unless it beats the fixed answer too."""
    mean, found = mean_row(rows), {}
    names = {x: f"{x} ({result.headline.scale.write(getattr(mean, x))})" for x in gains}
    for name in (name for name in BASELINES if name in gains):
        found[name] = against(names[name], gains[name], len(rows))
        if found[name].tone == "good" and "fixed" in gains and not is_ahead(gains["fixed"]):
            fixed = against(names["fixed"].replace("fixed", result.fixed_answer), gains["fixed"], len(rows))
            found[name] = Statement(f"{fixed}, though it is above {names[name]}", fixed.tone)
    return found


def scenes_of(results: Iterable[Result]) -> str:
    """As "pendulum + mirrors (2 to 32 steps)"."""
    names = []
    for scene, files in grouped((own[0] for own in by_scene(results)), lambda x: x.facts.scene).items():
        least, most = files[0].facts.steps, files[-1].facts.steps
        names += [f"{scene} ({least} to {most:,} steps)"] if least < most else [x.scene for x in files]
    return " + ".join(names)
