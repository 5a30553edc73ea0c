"""Finding strict counterfactuals that the picture does not settle, and those that need no picture.

A question that is not settled has a twin: a state with the same picture and another hidden value or another
noise, in which the same intervention leads to other labels.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from ...datasets.suites.simulated.contrasts import VISIBLE_PIXELS, changed_pixels
from ...scm import Sample, Variable
from ...simulators.shapes import STYLES
from .trial import STAGED_STATES, Case, Finding, Trial

TWIN_TRIES = 8
NOISE_GRID, NOISE_REFINEMENTS = 8, 5
ALIKE = 0.5
"""Values within this share of the simulator's tolerance look the same."""
GUESSED_ROWS, VOTERS = 400, 9
TOO_EASY = 0.85
"""The share of right answers from which a question counts as answered without the picture."""
LEAST_GAIN = 0.2
"""A label is given away only if the question makes it so much easier to guess than it is anyway."""
NO_COUNTERFACTUAL = 'leave "counterfactual" out of `tasks`.'


def determined(trial: Trial) -> Iterator[Finding]:
    """The picture and the intervention settle the answer, whatever the hidden values and the noise are."""
    reported: set[str] = set()
    for number, case in enumerate(trial.storable[:STAGED_STATES]):
        for unseen, twin in _twins(trial, case, number):
            found = unseen.name not in reported and _other_outcome(trial, case, twin)
            if not (found and _same_picture(trial, case, twin)):
                continue
            reported.add(unseen.name)
            labels, others = map(_answer, found)
            name = next(name for name in labels if labels[name] != others[name])
            here, there = ((x.values if unseen.hidden else x.sample.noise)[unseen.name] for x in (case, twin))
            yield found[0].finding(
                unseen.name,
                "The picture does not determine the answer. It is the same with this variable's "
                f"{'value' if unseen.hidden else 'noise'} at {here:.4g} and at {there:.4g}, but the "
                f"intervention makes {name!r} {labels[name]!r} in one and {others[name]!r} in the other.",
                f"Draw what reveals it, refuse such states in `admits`, or {NO_COUNTERFACTUAL}",
            )


def _other_outcome(trial: Trial, case: Case, twin: Case) -> tuple[Case, Case] | None:
    """Both states under an intervention that gives them different labels, if one is found."""
    for after in chain(trial.changes(case, smallest=True), trial.changes(case, smallest=False)):
        other = twin.do(after.forced)
        if not trial.fault(other) and _answer(other) != _answer(after):
            return after, other
    return None


def _answer(case: Case) -> dict[str, str]:
    return {each.name: each.label(case.values[each.name]) for each in case.model if each.askable}


def _twins(trial: Trial, case: Case, number: int) -> Iterator[tuple[Variable, Case]]:
    """States with other noise for a hidden variable or a mechanism, whose visible values look the same."""
    model, rng = case.model, trial.rng("twins", number)
    for unseen in model:
        if not (unseen.noise and unseen.takes_noise and (unseen.hidden or unseen.mechanism)):
            continue
        draws = {unseen.noise.quantile((k + rng.random()) / TWIN_TRIES) for k in range(TWIN_TRIES)}
        for drawn in sorted(draws - {case.sample.noise[unseen.name]}):
            noise = case.sample.noise | {unseen.name: drawn}
            for child in model if unseen.hidden else ():
                if unseen.name in model.parents(child.name) and child.noise is not None:
                    value = model.solve(noise).values[unseen.name]
                    noise[child.name] = _compensating_noise(case, child, {unseen.name: value})
            twin = case.solved(noise)
            gaps = (
                abs(twin.values[v.name] - case.values[v.name]) / v.tolerance for v in model if not v.hidden
            )
            if all(gap <= ALIKE for gap in gaps) and not trial.fault(twin):
                yield unseen, twin


def _compensating_noise(case: Case, child: Variable, hidden: dict[str, float]) -> float:
    """The noise that brings a child nearest to its present value under another hidden value."""
    assert child.noise is not None
    quantile = child.noise.quantile
    held = {name: value for name, value in case.values.items() if name != child.name} | hidden

    def miss(share: float) -> float:
        other = replace(case, sample=Sample(case.values, case.sample.noise | {child.name: quantile(share)}))
        return abs(other.do(held).values[child.name] - case.values[child.name])

    step = 1 / NOISE_GRID
    best = min(((k + 0.5) * step for k in range(NOISE_GRID)), key=miss)
    for _ in range(NOISE_REFINEMENTS):
        step /= 2
        best = min((share for share in (best, best - step, best + step) if 0 < share < 1), key=miss)
    return quantile(best)


def _same_picture(trial: Trial, case: Case, twin: Case) -> bool:
    """False if `stage` draws the hidden variable or the noise itself."""
    hidden = {variable.name: twin.values[variable.name] for variable in case.model if variable.hidden}
    exact = replace(twin, sample=Sample(case.values | hidden, twin.sample.noise))
    # Effects are held where they can be, so that a twin's slight misses do not count as a difference.
    missed = (v for v in case.model if v.target and twin.values[v.name] != case.values[v.name])
    held = {v.name: case.values[v.name] for v in missed if case.model.parents(v.name)}
    first, second = (replace(each, forced=held).staged(trial.scene) for each in (case, exact))
    return any(changed_pixels(trial.scene, first, second, style) < VISIBLE_PIXELS for style in STYLES)


class _Row(NamedTuple):
    """A strict question as the default sampling draws it."""

    after: Case
    target: str
    value: float
    answer: dict[str, str]


def blind(trial: Trial) -> Iterator[Finding]:
    """The intervention alone tells neither the whole answer nor a label that it cannot change."""
    rows = list(_rows(trial))
    leaks = list(_leaks(rows))
    remedy = f"Give the targets three or more labels, add independent causes, or {NO_COUNTERFACTUAL}"
    if rows and (score := _guessed(rows, [tuple(row.answer.items()) for row in rows])) >= TOO_EASY:
        row, reason = leaks[0] if leaks else (rows[0], "The new value all but fixes every other label.")
        problem = f"With no picture, one gets {score:.0%} of strict counterfactuals wholly right. {reason}"
        yield row.after.finding(None, problem, remedy)
    else:
        yield from (row.after.finding(row.target, reason, remedy, warn=True) for row, reason in leaks)


def _rows(trial: Trial) -> Iterator[_Row]:
    for number, case in enumerate(trial.storable[:GUESSED_ROWS]):
        targets = [each for each in case.model if each.target and each.askable]
        for target in targets[number % max(len(targets), 1) :][:1]:
            values = trial.new_values(case, target)
            trial.rng("blind", number).shuffle(values)
            for after in trial.first_allowed(case, target, values):
                # Without a unit, a prompt states only the label.
                value = after.values[target.name] if target.unit else 0.0
                yield _Row(after, target.name, value, _answer(after))


def _guessed(rows: Sequence[_Row], truths: Sequence[Hashable]) -> float:
    """The share of rows whose truth is the commonest among the other rows with the nearest interventions."""
    groups: dict[Hashable, list[tuple[float, Hashable]]] = defaultdict(list)
    for row, truth in zip(rows, truths, strict=True):
        groups[row.target, row.answer[row.target]].append((row.value, truth))
    right = 0
    for group in groups.values():
        for place, (value, truth) in enumerate(group):
            nearest = sorted(group[:place] + group[place + 1 :], key=lambda other: abs(other[0] - value))
            votes = Counter(vote for _, vote in nearest[:VOTERS])
            right += [guess for guess, _ in votes.most_common(1)] == [truth]
    return right / len(rows)


def _leaks(rows: Sequence[_Row]) -> Iterator[tuple[_Row, str]]:
    """An example and a reason for each label that a target gives away without causing it."""
    by_pair: dict[tuple[str, str], list[_Row]] = defaultdict(list)
    for row in rows:
        for name in row.answer:
            if name != row.target and name not in row.after.model.descendants(row.target):
                by_pair[row.target, name].append(row)
    for (target, name), own in by_pair.items():
        labels = [row.answer[name] for row in own]
        score, usual = _guessed(own, labels), max(Counter(labels).values()) / len(own)
        if len(own) > 4 * VOTERS and score >= max(TOO_EASY, usual + LEAST_GAIN):
            reason = (
                f"An intervention must change the label of {target!r}, so the new value tells the old one. "
                f"In {score:.0%} of such rows that tells the label of {name!r}, which it does not cause."
            )
            yield own[0], reason
