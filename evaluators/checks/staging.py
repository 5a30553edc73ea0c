"""Checks of what `stage` makes of a state: its measurements, its frame, and how plainly it shows a change."""

from collections.abc import Iterator
from math import isnan

from ...datasets.suites.simulated.contrasts import CHECK_SIZE, VISIBLE_PIXELS, count_changed
from ...simulators.appearance import MAX_EXTENT
from ...simulators.shapes import STYLES
from .trial import EXTREME_SHARES, Case, Finding, Trial


def agreement(trial: Trial) -> Iterator[Finding]:
    """The simulator measures what the model computes."""
    reported = set()
    for case, seen in trial.staged:
        found = trial.scene.disagreement(seen)
        if found and found[0] not in reported:
            reported.add(found[0])
            remedy = "Make its mechanism and `stage` follow the same law, in the same units."
            if forced := set(case.forced) & {effect for _, effect in case.model.edges}:
                remedy = f"In `stage`, go on from state[{min(forced)!r}] when it is in `state.forced`."
            yield case.finding(found[0], f"{found[1][0].upper()}{found[1][1:]}.", remedy)
    measured = {name for _, seen in trial.staged for name, value in seen.measured.items() if not isnan(value)}
    effects = {effect: case for case, _ in reversed(trial.staged) for _, effect in case.model.edges}
    for name in sorted(effects.keys() - measured):
        problem = "`stage` never measures it, so nothing confirms its mechanism."
        yield effects[name].finding(name, problem, f"Return {{{name!r}: value}} from `stage`.", warn=True)


def frame(trial: Trial) -> Iterator[Finding]:
    """Every state that the scene admits is inside the picture, in both styles."""
    camera = trial.scene.camera
    if outside := [(seen.extent, case) for case, seen in trial.staged if not seen.in_frame]:
        reach, case = max(outside, key=lambda found: found[0])
        yield case.finding(
            _variable_out_of_frame(trial, case, reach),
            f"{len(outside)} of {len(trial.staged)} states have something outside the frame.",
            f"Widen the camera to about {1.01 * camera.width * reach / MAX_EXTENT:.3g} or move its centre, "
            "narrow the variable's range, or refuse such states in `admits`.",
        )
    if (reach := camera.extent(trial.scene.fresh_world().scenery)) > 1:
        yield Finding(
            None,
            "Some of what `build` draws is outside the frame.",
            f"If it has marks to be read, widen the camera to about {camera.width * reach / MAX_EXTENT:.3g}.",
            severity="warning",
        )


def _variable_out_of_frame(trial: Trial, case: Case, reach: float) -> str | None:
    """The variable that brings the state furthest in when changed. On a tie, an effect before its cause."""
    options = []
    for variable in case.model:
        values = (variable.new_values.quantile(share) for share in EXTREME_SHARES if variable.target)
        for changed in (case.do({**case.forced, variable.name: value}) for value in values):
            if not trial.fault(changed):
                inside = max(changed.staged(trial.scene).extent, MAX_EXTENT)
                options.append((inside, len(case.model.descendants(variable.name)), variable.name))
    return min(options)[2] if options and min(options)[0] < reach else None


def visibility(trial: Trial) -> Iterator[Finding]:
    """The smallest interventions change the picture, and the target shows even with its effects held."""
    faintest: dict[str, tuple[int, str, Case]] = {}
    for case, before in trial.staged[: min(trial.staged_states, len(trial.storable))]:
        pictures = {style: trial.scene.render(before, style, CHECK_SIZE) for style in STYLES}
        for after in trial.changes(case, smallest=True):
            (name,) = after.forced
            effects = [v.name for v in case.model if v.target and v.name in case.model.descendants(name)]
            alone = case.do({**after.forced, **{effect: case.values[effect] for effect in effects}})
            for changed in (after, alone) if effects and not trial.fault(alone) else (after,):
                seen = changed.staged(trial.scene)
                for style in STYLES if before.in_frame and seen.in_frame else ():
                    pixels = count_changed(pictures[style], trial.scene.render(seen, style, CHECK_SIZE))
                    if pixels < faintest.get(name, (VISIBLE_PIXELS,))[0]:
                        faintest[name] = pixels, style, changed
    for name, (pixels, shown_in, case) in faintest.items():
        remedy = "Draw it larger or in a stronger colour, or raise its `min_change`."
        if not pixels and case.model.parents(name):
            remedy = "In `stage`, draw it as set when it is in `state.forced`, or give it target=False."
        elif not pixels:
            remedy = "Draw it in `stage`, where nothing covers it, or give it hidden=True."
        problem = (
            f"Setting it changes {pixels} pixels of a {CHECK_SIZE} px {shown_in} picture, "
            f"and {VISIBLE_PIXELS} are needed."
        )
        yield case.finding(name, problem, remedy)
