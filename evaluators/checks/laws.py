"""Checking that each of a scene's altered laws can be made into a suite's group."""

from collections.abc import Iterator

from ...core.errors import InputError
from ...datasets.suites.simulated.contrasts import LawSampler, changed_pixels
from ...datasets.suites.simulated.wording import wording_faults
from ...simulators.laws import Law
from ...simulators.loading import users_errors
from ...simulators.shapes import STYLES
from .trial import Finding, Trial

CONTRASTS = 3


def laws(trial: Trial) -> Iterator[Finding]:
    """Each altered law shows plainly, is staged as its model says, and is worded fairly."""
    for law in trial.scene.laws():
        name = next(iter(law.shows), None)
        try:
            with users_errors(trial.scene):
                yield from _check_law(trial, law, name)
        except InputError as error:
            remedy = "Alter an effect so that its label changes, and draw it as set in `stage`."
            yield trial.cases[0].finding(name, str(error), remedy)


def _check_law(trial: Trial, law: Law, name: str | None) -> Iterator[Finding]:
    sampler, rng = LawSampler(trial.scene, law), trial.rng("law", law.name)
    faults: dict[str, str] = {}
    for _ in range(CONTRASTS):
        contrast = sampler.draw(rng)
        ordinary, altered = contrast.observations["ordinary"], contrast.observations["altered"]
        if found := sampler.scene.disagreement(altered):
            remedy = "In `stage`, go on from the value of whatever is in `state.forced`."
            yield Finding(found[0], f"Under the law {law.name!r}, {found[1]}.", remedy, altered.state.values)
            return
        for style in STYLES:
            if not changed_pixels(sampler.scene, ordinary, altered, style):
                problem = f"The law {law.name!r} does not show in the {style} style."
                yield Finding(name, problem, "Draw it where nothing covers it.", altered.state.values)
                return
        faults.update(wording_faults(sampler, contrast))
    remedy = (
        "Write a short `set_up()` as a person would describe the picture: name each thing that is asked "
        "about, and give the causes in plain words that settle the outcome."
    )
    for kind, detail in faults.items():
        yield Finding(name, f"Under the law {law.name!r}, {kind}: {detail}.", remedy, severity="warning")
