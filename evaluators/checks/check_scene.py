"""The suite of checks that every scene should pass, built in or not."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from ...core.errors import CheckFailed
from ...simulators.loading import SceneSource, instantiate, users_errors
from ...simulators.puzzles import PuzzleScene
from . import counterfactuals, laws, model, puzzles, repeats, staging, words
from .trial import Finding, Trial


class _Check(NamedTuple):
    about: str
    run: Callable[[Any], Iterator[Finding]]
    """It takes the kind of `Trial` that its scene has."""
    needs: tuple[str, ...] = ()
    """Checks whose failure would only be reported again by this one."""


_SLOW = ("answers", "blind", "laws", "shortcuts")
_STAGEABLE = ("determinism", "order", "labels", "agreement", "frame")
_WORD_CHECKS = {
    "words": _Check("the words are complete", words.complete),
    "parsing": _Check("the parser can tell names and labels apart", words.readable),
    "hidden": _Check("no prompt names a hidden variable", words.secrecy),
}
_PAIR_CHECKS = {
    **_WORD_CHECKS,
    "determinism": _Check("the same seed gives the same states", repeats.determinism),
    "order": _Check("no state depends on the one before", repeats.order, ("determinism",)),
    "labels": _Check("every label can be reached", model.labels),
    "edges": _Check("every edge has an effect", model.edges, ("determinism", "order")),
    "evidence": _Check("the evidence settles each episode's graph", model.evidence, ("labels",)),
    "agreement": _Check("the simulator agrees with the model", staging.agreement, ("determinism",)),
    "frame": _Check("everything is in frame", staging.frame),
    "visibility": _Check("every intervention shows at 96 px", staging.visibility),
    "pairs": _Check("rows can meet the rules for pairs", model.pairs, (*_STAGEABLE, "visibility")),
    "answers": _Check("the picture determines each counterfactual", counterfactuals.determined, _STAGEABLE),
    "blind": _Check("counterfactuals need the picture", counterfactuals.blind, (*_STAGEABLE, "pairs")),
    "laws": _Check(
        "every altered law shows plainly", laws.laws, (*_STAGEABLE, "words", "visibility", "pairs")
    ),
}
_PUZZLE_CHECKS = {
    **_WORD_CHECKS,
    "rows": _Check("the simulator agrees on each answer and its steps", puzzles.rows),
    "determinism": _Check("the same seed gives the same rows, in any order", repeats.in_any_order, ("rows",)),
    "legibility": _Check("the picture and the text show what is needed", puzzles.legibility, ("rows",)),
    "readings": _Check("there is something to perceive", puzzles.readings, ("rows",)),
    "robustness": _Check("no answer hangs on a pixel", puzzles.robustness, ("rows",)),
    "shortcuts": _Check("answers cannot be guessed", puzzles.shortcuts, ("rows",)),
    "laws": _Check("every altered law shows plainly", laws.laws, ("words", "rows")),
}


@dataclass(frozen=True)
class Check:
    name: str
    about: str
    status: Literal["passed", "warning", "failed", "skipped"]
    """A check is skipped after one that it rests on has failed, or because it is too slow for `quick`."""
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class SceneReport:
    scene: str
    checks: tuple[Check, ...]

    @property
    def ok(self) -> bool:
        """Whether no check failed. Warnings do not count."""
        return all(check.status != "failed" for check in self.checks)

    def to_json(self) -> dict[str, Any]:
        checks = [asdict(check) for check in self.checks]
        for finding in (finding for check in checks for finding in check["findings"]):
            for key in ("sample", "intervention"):
                finding[key] = {name: x if math.isfinite(x) else None for name, x in finding[key].items()}
        return {"scene": self.scene, "ok": self.ok, "checks": checks}


def check_scene(
    scene: SceneSource,
    parameters: Mapping[str, Any] | None = None,
    *,
    quick: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> SceneReport:
    """Run every check on a scene.

    Args:
        scene: A scene's name, the path of its .py file, or its class.
        parameters: Values for its parameters, by name. A scene with steps is tried at its lowest, its
            default and its highest pictured steps, unless `steps` is among them.
        quick: Stage a sixth of the states, at one number of steps and in one process, and skip the checks
            `answers`, `blind`, `laws` and `shortcuts`.
        progress: Called with the number of checks that are done, and the total.

    Returns:
        Each check's status and findings. A failed check raises nothing: `ok` is false.

    Raises:
        InputError: The scene cannot be loaded, or its code raises.
    """
    loaded = instantiate(scene, parameters)
    kind, checks = (
        (puzzles.PuzzleTrial, _PUZZLE_CHECKS) if isinstance(loaded, PuzzleScene) else (Trial, _PAIR_CHECKS)
    )
    trial = kind(loaded, scene, quick)
    idle = {"evidence"} if trial.scene.fixed_graph else set()
    if "counterfactual" not in (trial.scene.tasks or ["counterfactual"]):
        idle |= {"answers", "blind"}
    names = [name for name in checks if name not in idle]
    done: dict[str, Check] = {}
    for name in names:
        about, run, needs = checks[name]
        if (quick and name in _SLOW) or any(done[each].status in ("failed", "skipped") for each in needs):
            done[name] = Check(name, about, "skipped", ())
        else:
            done[name] = _run(trial, name, about, run)
        if progress:
            progress(len(done), len(names))
    return SceneReport(trial.scene.name, tuple(done.values()))


def _run(trial: Trial, name: str, about: str, run: Callable[[Trial], Iterator[Finding]]) -> Check:
    try:
        with users_errors(trial.scene):
            findings = tuple(run(trial))
    except CheckFailed as error:
        findings = (Finding(None, str(error), "Mend that, then check again."),)
    if any(finding.severity == "failure" for finding in findings):
        return Check(name, about, "failed", findings)
    return Check(name, about, "warning" if findings else "passed", findings)
