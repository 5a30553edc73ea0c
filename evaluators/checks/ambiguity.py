"""Finding strict questions that a hidden variable leaves without one right answer.

Such a question has a twin: a state with other hidden values and the same picture, in which the same
intervention leads to other labels.
"""

from collections.abc import Iterator
from dataclasses import replace

from ...datasets.suites.simulated.contrasts import VISIBLE_PIXELS, changed_pixels
from ...scm import Sample, Variable
from ...simulators.shapes import STYLES
from .trial import STAGED_STATES, Case, Finding, Trial

TWIN_TRIES = 8
NOISE_GRID, NOISE_REFINEMENTS = 8, 5
ALIKE = 0.5
"""Values within this share of the simulator's tolerance look the same."""


def ambiguity(trial: Trial) -> Iterator[Finding]:
    """The picture and the intervention settle the answer, whatever the hidden variables are."""
    reported: set[tuple[str, str]] = set()
    for number, case in enumerate(trial.storable[:STAGED_STATES]):
        if not any(variable.hidden for variable in case.model):
            continue
        questions = [*trial.changes(case, smallest=True), *trial.changes(case, smallest=False)]
        for hidden, twin in _twins(trial, case, number):
            for after in questions:
                other = twin.do(after.forced)
                if trial.fault(other):
                    continue
                labels, others = case.model.labels(after.values), case.model.labels(other.values)
                for name in case.model.names:
                    if name == hidden or labels[name] == others[name] or (hidden, name) in reported:
                        continue
                    if _same_picture(trial, case, twin):
                        reported.add((hidden, name))
                        yield after.finding(
                            hidden,
                            f"A strict question can have two right answers. Here {name!r} becomes "
                            f"{labels[name]!r}, but with {hidden} = {twin.values[hidden]:.4g} the picture "
                            f"is the same and it becomes {others[name]!r}.",
                            "Give it a visible effect that reveals it, or expect no model to score 100% "
                            "on strict counterfactuals.",
                            warn=True,
                        )


def _twins(trial: Trial, case: Case, number: int) -> Iterator[tuple[str, Case]]:
    """States with another value of one hidden variable, whose visible values look like this one's."""
    model, rng = case.model, trial.rng("twins", number)
    for hidden in (variable for variable in model if variable.hidden and variable.noise is not None):
        for _ in range(TWIN_TRIES):
            noise = case.sample.noise | {hidden.name: model.draw_noise(rng)[hidden.name]}
            value = model.solve(noise).values[hidden.name]
            for child in model:
                if hidden.name in model.parents(child.name) and child.noise is not None:
                    noise[child.name] = _compensating_noise(case, child, {hidden.name: value})
            twin = case.solved(noise)
            gaps = (
                abs(twin.values[v.name] - case.values[v.name]) / v.tolerance for v in model if not v.hidden
            )
            if all(gap <= ALIKE for gap in gaps) and not trial.fault(twin):
                yield hidden.name, twin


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
    """False if `stage` draws the hidden variable itself."""
    hidden = {variable.name: twin.values[variable.name] for variable in case.model if variable.hidden}
    exact = replace(twin, sample=Sample(case.values | hidden, twin.sample.noise))
    # Effects are held where they can be, so that a twin's slight misses do not count as a difference.
    held = {v.name: case.values[v.name] for v in case.model if v.target and case.model.parents(v.name)}
    first, second = (replace(each, forced=held).staged(trial.scene) for each in (case, exact))
    return any(changed_pixels(trial.scene, first, second, style) < VISIBLE_PIXELS for style in STYLES)
