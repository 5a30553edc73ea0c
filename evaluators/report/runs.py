"""Opening a report's runs, and naming them and their data so that different things never share a name."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Generic, TypeVar

from ...core.errors import InputError
from ...core.files import StrPath
from ..cf.run import CFRun
from ..runs.compare import open_run
from ..runs.folder import RUN_FILE, SUMMARY_FILE, Json
from ..tasks.experiments.answers import Findings
from ..vlm.run import check_same_tasks
from ..vlm.rows import Cell
from ..vlm.run import Run
from .blocks import counted

Runs = StrPath | Iterable[StrPath]
R = TypeVar("R", Run, CFRun)
K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
SHORT = 8  # characters of a fingerprint
AS_TEXT = ", as text"
_SAME = ("model_identity", "decoding", "own_templates")


@dataclass(frozen=True, eq=False)
class NamedRun(Generic[R]):
    run: R
    name: str
    """Runs share it only if they are one model, asked different questions in the same way."""
    folder: str
    """Enough of the end of its path to tell it from the others."""


@dataclass(frozen=True)
class ReportedRuns:
    vlm: Sequence[NamedRun[Run]]
    cf: Sequence[NamedRun[CFRun]]
    """Calibrations too."""
    scenes: Mapping[str, str]
    """The name of each data file, by fingerprint."""
    suites: Mapping[str, str]

    @property
    def every(self) -> list[NamedRun[Run] | NamedRun[CFRun]]:
        return [*self.vlm, *self.cf]

    def suite_of(self, run: CFRun) -> str:
        return self.suites[run.settings["suite"]]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def open_runs(runs: Runs) -> ReportedRuns:
    given = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    if not given:
        raise InputError("No run was given. Give the folder of at least one.")
    opened = {path.resolve(): _open(path) for path in (Path(run).expanduser() for run in given)}
    folders = dict(zip(opened.values(), _endings(list(opened)), strict=True))
    vlm = [run for run in folders if isinstance(run, Run)]
    cf = [run for run in folders if isinstance(run, CFRun)]
    for first, second in combinations(vlm, 2):
        check_same_tasks(first, second)
    return ReportedRuns(
        _named(vlm, folders, _model_name, _rivals),
        _named(cf, folders, _generator_name, _same_contest),
        _data_names(vlm),
        _distinct({run.settings["suite"]: _suite_name(run) for run in cf}),
    )


def contest_of(run: CFRun) -> tuple[str, str]:
    """CF scores compare only on one suite and under the very same judge."""
    return run.settings["suite"], json.dumps(run.judge_identity, sort_keys=True)


def _open(folder: Path) -> Run | CFRun:
    run = open_run(folder)
    if isinstance(run, CFRun):
        _require(folder / RUN_FILE, run.settings, "suite suite_file generator versions")
        return run
    asked = "protocol selection cot graph images scoring decoding own_templates model_identity versions"
    _require(folder / RUN_FILE, run.settings, asked)
    _require(folder / SUMMARY_FILE, run.summary, "complete results")
    with run.reading():
        for result in run.summary["results"]:
            _require(folder / SUMMARY_FILE, result, "n left_out counts headline metrics baselines")
            _ = run.cells[Cell.of(result)]  # fails if the summary is another run's
    return run


def _require(path: Path, stored: Json, keys: str) -> None:
    if missing := [key for key in keys.split() if key not in stored]:
        raise InputError(f"{path} is damaged: it lacks {missing[0]!r}. Restore it, or leave that run out.")


def _named(
    runs: Sequence[R],
    folders: Mapping[Run | CFRun, str],
    name_of: Callable[[R], str],
    clash: Callable[[R, R], bool],
) -> list[NamedRun[R]]:
    """Runs of one name gain their folders' names if they clash."""
    named = []
    for run in runs:
        name, folder = name_of(run), folders[run]
        ambiguous = any(other is not run and name_of(other) == name and clash(run, other) for other in runs)
        named.append(NamedRun(run, f"{name} ({folder})" if ambiguous else name, folder))
    return named


def _endings(paths: Sequence[Path]) -> list[str]:
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return [Path(*path.parts[-depth:]).as_posix() for path in paths]


def _distinct(names: Mapping[str, str]) -> dict[str, str]:
    uses = Counter(names.values())
    return {key: name if uses[name] == 1 else f"{name} {key[:SHORT]}" for key, name in names.items()}


def _data_names(runs: Sequence[Run]) -> dict[str, str]:
    """The files of one scene come together, in order of their steps. Those that are ranked differ in name."""
    scenes = grouped((facts for run in runs for facts in run.files.values()), lambda facts: facts.scene)
    names = {
        facts.fingerprint: f"{scene} ({counted(facts.steps, 'step')})" if facts.steps else scene
        for scene, own in scenes.items()
        for facts in sorted(own, key=lambda facts: facts.steps)
    }
    return names | _distinct({key: names[key] for run in runs if not run.is_horizon for key in run.files})


def same_model(first: Run, second: Run) -> bool:
    """Whether two runs asked one model in one way, be it by picture or by text."""
    # Replies that were made elsewhere have nothing in common but the name that the user gave them.
    ours, theirs = (run.settings.get("name") or run.settings["model_identity"] for run in (first, second))
    return bool(ours == theirs) and _variant(first) == _variant(second)


def _model_name(run: Run) -> str:
    return _variant(run) + (AS_TEXT if run.settings["state"] == "text" else "")


def _variant(run: Run) -> str:
    """The model, with each way in which it was not asked as usual."""
    settings = run.settings
    temperature = settings["decoding"].get("temperature", 0)
    own_sampling = settings["requested_decoding"].get("temperature", 0) is None
    usual = run.is_horizon or any(task.kind is Findings for task in run.tasks.values())
    marks = {
        "chain of thought": settings["cot"],
        "no graph": not settings["graph"],
        "no image": not settings["images"],
        "balanced shots": settings["selection"] == "balanced",
        settings["scoring"]: settings["scoring"] != "generate",
        f"temperature {temperature or 0:g}": temperature,
        "sampled": settings.get("model_notes", {}).get("temperature_refused") or (own_sampling and not usual),
        "other prompts": settings["own_templates"],
        trials_mark(run): settings["trials"],
    }
    return ", ".join([run.model, *(mark for mark, applies in marks.items() if applies)])


def trials_mark(run: Run) -> str:
    return f"{run.settings['trials']} trials" if run.settings["trials"] != 1 else "1 trial"


def _rivals(first: Run, second: Run) -> bool:
    """Whether two runs of one name cannot be read as parts of one result."""
    differ = any(first.settings[key] != second.settings[key] for key in _SAME)
    overlap = not first.cells.keys().isdisjoint(second.cells)
    return first.is_horizon == second.is_horizon and (differ or overlap)


def _same_contest(first: CFRun, second: CFRun) -> bool:
    """Whether they would be in one table. All calibrations are."""
    if first.is_calibration or second.is_calibration:
        return bool(first.is_calibration == second.is_calibration)
    return contest_of(first) == contest_of(second)


def _suite_name(run: CFRun) -> str:
    """Its file's name, with its source and version where it has a version."""
    stem = Path(run.settings["suite_file"]).stem
    if not run.settings.get("suite_version"):
        return stem
    return run.suite_name if stem == run.settings["suite_source"] else f"{stem} ({run.suite_name})"


def _generator_name(run: CFRun) -> str:
    return str(run.summary["judge" if run.is_calibration else "generator"])
