"""Checks of a scene's causal model: its labels, its edges, its evidence, and the rules for pairs."""

import math
from collections import Counter
from collections.abc import Iterator

from ...core.errors import CheckFailed
from ...datasets.generation.sampling import draw
from ...scm import Variable
from ...scm.graph import Edge
from .trial import EXTREME_SHARES, Case, Finding, Trial

EDGE_STATES = 120
ROWS = 20
WASTEFUL = 0.1
"""Warn if more than this share of a variable's values lie outside its range."""


def labels(trial: Trial) -> Iterator[Finding]:
    """The model by itself gives every label, clear of its boundaries."""
    experiments_only = not (trial.scene.fixed_graph or trial.scene.has_evidence)
    for variable in trial.scene.scm:
        name = variable.name
        if not (cases := [case for case in trial.cases if name in case.values]):
            yield Finding(name, "No episode has it.", "Let `draw_model` use it, or take it out of `model()`.")
        elif odd := [case for case in cases if not _has_label(variable, case.values[name])]:
            wanted = "a finite number" if variable.kind == "continuous" else "a label's position: 0, 1, ..."
            problem = f"Its value can be {odd[0].values[name]:g}, which has no label."
            yield odd[0].finding(name, problem, f"Make its mechanism or noise always give {wanted}")
        elif not (variable.target and experiments_only):  # an experiment can set any label
            yield from _unreached(trial, variable, sorted(cases, key=lambda case: case.values[name]))


def _has_label(variable: Variable, value: float) -> bool:
    return math.isfinite(value) if variable.kind == "continuous" else value in range(len(variable.labels))


def _unreached(trial: Trial, variable: Variable, rising: list[Case]) -> Iterator[Finding]:
    name = variable.name
    spread = f"its values run from {rising[0].values[name]:.4g} to {rising[-1].values[name]:.4g}"
    stored = {variable.label(case.values[name]) for case in trial.storable if name in case.values}
    for label, (low, high) in zip(variable.labels, variable.clear_spans, strict=False):
        if label in stored:
            continue
        needs = f"a value from {low:.4g} to {high:.4g}"
        if variable.kind != "continuous":
            needs = f"the value {variable.labels.index(label)}"
        if within := [case for case in rising if low <= case.values[name] <= high]:
            if trial.storable:  # with none, the fault is another variable's, or that of `admits`
                reason = Counter(map(trial.fault, within)).most_common(1)[0][0]
                problem = f"Every state with its label {label!r} is rejected, most often because {reason}."
                yield within[0].finding(name, problem, "Remove that cause, or drop the label.")
        else:
            nearest = min(rising, key=lambda case: abs(case.values[name] - (low + high) / 2))
            problem = f"None of {len(rising)} states has its label {label!r}, which needs {needs}; {spread}."
            remedy = "Move its boundaries, or leave them out to have them fitted, or change its mechanism."
            yield nearest.finding(name, problem, remedy)
    outside = [case for case in rising if not variable.in_range(case.values[name])]
    if len(outside) > WASTEFUL * len(rising):
        problem = f"{len(outside) / len(rising):.0%} of states are rejected for leaving its range; {spread}."
        yield outside[0].finding(name, problem, "Widen its range, or leave it out to be fitted.", warn=True)


def edges(trial: Trial) -> Iterator[Finding]:
    """Changing a parent, with the other parents held, can change the child."""
    tried: dict[Edge, Case] = {}
    moved: set[Edge] = set()
    relabelled: set[Edge] = set()
    for case in (trial.storable or trial.cases)[:EDGE_STATES]:
        for edge in case.model.edges:
            cause, effect = edge
            tried.setdefault(edge, case)
            variable, old = case.model[effect], case.values[effect]
            held = {name: value for name, value in case.values.items() if name != effect}
            for share in () if edge in relabelled else EXTREME_SHARES:
                new = case.do(held | {cause: case.model[cause].new_values.quantile(share)}).values[effect]
                if abs(new - old) > variable.tolerance:
                    moved.add(edge)
                    if variable.label(new) != variable.label(old):
                        relabelled.add(edge)
    for (cause, effect), case in tried.items():
        if (cause, effect) not in moved:
            problem = f"Its parent {cause!r} never moves it by more than its tolerance."
            remedy = f"Use {cause!r} in its mechanism, or take it out of the mechanism's arguments."
            yield case.finding(effect, problem, remedy)
        elif (cause, effect) not in relabelled and case.model[effect].labels:
            problem = f"Its parent {cause!r} moves it, but never to another label."
            yield case.finding(effect, problem, "Strengthen the effect, or move its boundaries.", warn=True)


def evidence(trial: Trial) -> Iterator[Finding]:
    """No two graphs over the same variables give the same evidence."""
    seen: dict[object, frozenset[Edge]] = {}
    for case in trial.cases if trial.scene.has_evidence else ():
        pictures = (frozenset(case.model.labels(shown.values).items()) for shown in trial.evidence(case))
        graph = frozenset(case.model.edges)
        if unsure := graph ^ seen.setdefault(frozenset(zip(case.model.names, pictures, strict=True)), graph):
            cause, effect = min(unsure)
            problem = f"The evidence has the same labels with and without the edge from {cause!r}."
            remedy = "Let `evidence_noise` reveal it, or leave such edges out with `transitive_reduction`."
            yield case.finding(effect, problem, remedy)
            return


def pairs(trial: Trial) -> Iterator[Finding]:
    """The sampler finds rows that obey the rules for pairs."""
    remedy = "Widen its range, lower its `min_change` or `margin`, loosen `admits`, or give it target=False."
    stuck = False
    for variable in trial.scene.scm:
        cases = [case for case in trial.storable if variable.name in case.values]
        changes = (trial.first_allowed(case, variable, trial.new_values(case, variable)) for case in cases)
        if variable.target and cases and not any(changes):
            problem = f"No state allows it a new value at least {variable.min_change:.3g} away."
            yield cases[0].finding(variable.name, problem, remedy)
            stuck = True
    try:
        for index in () if stuck else range(trial.fewer(ROWS)):
            draw(trial.scene, 0, index)
    except CheckFailed as error:
        named = [name for name in trial.scene.scm.names if repr(name) in str(error)]
        yield trial.cases[0].finding(named[0] if named else None, str(error), remedy)
