"""Checks that a state comes out the same every time, whatever was done before it."""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pkgutil import resolve_name

import numpy as np

from ...scm.noise import permutation
from ...simulators.loading import instantiate
from ...simulators.scene import Observation
from .trial import Case, Finding, Trial, differing

Digests = list[tuple[str | None, str, str]]
"""(variable, what differs, digest) for each thing that a file stores."""
SEEDED = (
    "Take all chance from a variable's `noise` or the scene's `appearance`, never from `random`, "
    "`numpy.random` or the clock."
)
STATELESS = (
    "Keep nothing on `self` or in a global from one state to the next, start a simulated mechanism with "
    "`self.fresh_world()`, and step with `world.step` or `world.settle`."
)


def determinism(trial: Trial) -> Iterator[Finding]:
    """Two instances that do the same things in the same order get the same results, in any process."""
    if found := list(_compare(trial, list(range(trial.staged_states)), "from one run to the next", SEEDED)):
        yield from found
    elif trial.reload().words() != trial.scene.words():
        yield Finding(None, "The words differ from one run to the next.", "Make them from parameters alone.")
    else:
        yield from in_another_process(trial, _digests)


def in_another_process(trial: Trial, digests: Callable[[Trial], Digests]) -> Iterator[Finding]:
    """Python hashes text differently in each process, and so in each worker."""
    if trial.quick or not isinstance(trial.source, str | os.PathLike):
        return
    source, parameters = os.fspath(trial.source), trial.scene.parameters.model_dump(mode="json")
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=json.dumps([f"{digests.__module__}:{digests.__name__}", source, parameters]).encode(),
        env={**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        check=False,
    )
    if child.returncode:
        reason = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        yield Finding(None, f"It does not run in a new process: {reason}", "Make its file self-contained.")
        return
    theirs = json.loads(child.stdout.splitlines()[-1])
    for (name, what, digest), (*_, other) in zip(digests(trial), theirs, strict=False):
        if digest != other:
            remedy = "Do not use `hash`, or the order of a `set`, or anything else that a process chooses."
            yield trial.cases[0].finding(name, f"{what} from one process to the next.", remedy)
            return


def _digests(trial: Trial) -> Digests:
    staged = [each for results in _run(trial, list(range(trial.staged_states))).values() for each in results]
    scene, shapes = trial.scene, [seen.shapes.tolist() for _, seen in staged if seen]
    parts: list[tuple[str | None, str, object]] = [
        (None, "The variables differ", [variable.to_json() for variable in scene.scm]),
        *((n, "Its value differs", [case.values.get(n) for case, _ in staged]) for n in scene.scm.names),
        (None, "The words differ", scene.words().to_json()),
        (None, "What is drawn differs", [scene.fresh_world().scenery.tolist(), shapes]),
    ]
    return [(name, what, digest_of(part)) for name, what, part in parts]


def digest_of(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def order(trial: Trial) -> Iterator[Finding]:
    """A second instance gets the same results in a shuffled order."""
    numbers = permutation(trial.staged_states, trial.rng("order"))
    yield from _compare(trial, numbers, "when the states come in another order", STATELESS)


def _run(trial: Trial, numbers: list[int]) -> dict[int, list[tuple[Case, Observation | None]]]:
    """On a new instance, each numbered state and one intervention on it, staged if they can be."""
    scene, results = trial.reload(), {}
    for number in numbers:
        case = trial.case(scene, number)
        cases = [case]
        if not trial.fault(case):
            targets = [variable for variable in case.model if variable.target]
            target = targets[number % len(targets)]
            cases += [case.do({target.name: new}) for new in trial.new_values(case, target)[-1:]]
        results[number] = [(each, None if trial.fault(each) else each.staged(scene)) for each in cases]
    return results


def _compare(trial: Trial, numbers: list[int], when: str, remedy: str) -> Iterator[Finding]:
    first, second = _run(trial, sorted(numbers)), _run(trial, numbers)
    pairs = [pair for number in first for pair in zip(first[number], second[number], strict=False)]
    for (case, _), (again, _) in pairs:
        if names := differing(case.values, again.values):
            # The difference starts at a variable none of whose parents differ.
            name = next(
                n for n in names if n not in case.values or not set(case.model.parents(n)) & set(names)
            )
            got = " and ".join(str(each.values.get(name, "nothing")) for each in (case, again))
            yield case.finding(name, f"Its value differs {when}: {got}.", remedy)
            return
    for (case, seen), (_, seen_again) in pairs:
        if seen is None or seen_again is None:
            continue
        if names := differing(seen.measured, seen_again.measured):
            got = f"{seen.measured[names[0]]} and {seen_again.measured[names[0]]}"
            yield case.finding(names[0], f"What `stage` measures differs {when}: {got}.", remedy)
            return
        if not np.array_equal(seen.shapes, seen_again.shapes):
            yield case.finding(None, f"What `stage` draws differs {when}.", remedy)
            return
    if not np.array_equal(trial.reload().fresh_world().scenery, trial.reload().fresh_world().scenery):
        yield Finding(None, "What `build` draws differs from one run to the next.", SEEDED)


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        _function, _source, _parameters = json.loads(sys.stdin.buffer.read())
        _found = resolve_name(_function)(Trial(instantiate(_source, _parameters), _source))
    print(f"\n{json.dumps(_found)}")
