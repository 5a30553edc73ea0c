"""The whole product on a few rows: data, contact sheets, scores, horizons, a CF run and a report."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ...core.errors import DolabError, InputError
from ...core.files import StrPath, writable_folder
from ...datasets.generation.generate import generate
from ...datasets.info import info
from ...datasets.show import show
from ...datasets.suites.build import build_suite
from ..cf.plan import run_suite
from ..cf.run import CFRun
from ..horizon.plan import horizon
from ..report.build import report
from ..vlm.options import OWN_SAMPLING
from ..vlm.plan import evaluate
from ..vlm.run import Run

Progress = Callable[[int, int], None]
R = TypeVar("R", Run, CFRun)

MODEL = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
SCENES = ("pendulum", "flow", "circuit")
PAIRS, QUERY_ROWS = 200, 120
TASKS = ("target", "counterfactual", "perceive")
HORIZON_SCENE = "mirrors"
HORIZON_QUESTIONS = 3  # for each of `limit`
SLIPS = (0.2, 0.05)  # whose true horizons are 3.1 and 13.5
SLIP_QUESTIONS = 48
CF_GROUPS = 2


@dataclass(frozen=True)
class Demo:
    files: list[Path]
    sheets: list[Path]
    vlm: Run
    """The tasks, asked with pictures."""
    cf: CFRun
    report: Path
    problem: str
    """Why the model did not answer everything, if it did not. Without it, baselines take its place."""
    text: Run
    """The same counterfactuals, with each state as text."""
    horizons: list[Run]
    """The model's, and then those of the slipping baselines."""


def demo(
    out: StrPath = "demo",
    *,
    model: str = MODEL,
    limit: int = 2,
    progress_for: Callable[[str], AbstractContextManager[Progress | None]] = lambda step: nullcontext(),
) -> Demo:
    """Score a model on three scenes, find its horizon, judge a control generator, and write a report.

    Args:
        out: The folder for everything. Run again, the demo reuses its data and answers.
        model: The model to score, which is also the judge. If it cannot run, baselines take its place.
        limit: How many query rows of each scene are asked. The horizon gets three times as many.
        progress_for: Takes a step's name, and returns a context that gives a progress callback or None.

    Returns:
        The paths and runs that it made.

    Raises:
        InputError: If `limit` is out of range, or `out` cannot be written.
    """
    if not 1 <= limit <= QUERY_ROWS:
        raise InputError(f"`limit` must be from 1 to {QUERY_ROWS}, not {limit!r}.")
    folder = writable_folder(out)
    files, suite = [folder / f"{scene}.h5" for scene in SCENES], folder / "simulated.h5"
    for scene, file in zip(SCENES, files, strict=True):
        if not file.exists():
            with progress_for(f"Generating {scene}") as progress:
                generate(scene, PAIRS, out=file, progress=progress).close()
    if not suite.exists():
        build_suite("simulated", out=suite, n=CF_GROUPS).close()
    sheets = [show(file, file.with_suffix(".png"), force=True) for file in (*files, suite)]
    fingerprints = [info(file)["fingerprint"] for file in files]

    def step(kind: str, name: str, start: Callable[..., R], **settings: Any) -> R:
        """Make one run. Other data, models or settings get a folder of their own."""
        digest = hashlib.sha256(repr((name, settings, fingerprints)).encode()).hexdigest()[:8]
        with progress_for(f"{name}: {kind}") as progress:
            return start(name, out=folder / "runs" / f"{kind}-{digest}", progress=progress, **settings)

    ask, find_horizon = partial(evaluate, files), partial(horizon, HORIZON_SCENE)

    def score(answerer: str) -> tuple[Run, Run, Run, CFRun]:
        asked = {"protocol": "strict", "scoring": "structured", "limit": limit}
        own_way = {"scoring": "structured", "temperature": OWN_SAMPLING}
        judge = "baseline:oracle" if answerer.startswith("baseline:") else answerer
        return (
            step("pictures", answerer, ask, tasks=TASKS, **asked),
            step("text", answerer, ask, tasks="counterfactual", state="text", **asked),
            step("horizon", answerer, find_horizon, questions=HORIZON_QUESTIONS * limit, **own_way),
            step("judge", judge, partial(run_suite, suite, "baseline:prior")),
        )

    try:
        runs = score(model)
        complete = all(run.summary["complete"] for run in runs)
        problem = "" if complete else "Some requests failed. Run the demo again to retry them."
    except DolabError as error:
        runs = score("baseline:random")
        problem = f"{model} did not run, so the scores above are baselines only. {error}"
    # These look at nothing, and text is quicker to make than pictures.
    slips = [
        step("horizon", f"baseline:slip:{risk}", find_horizon, questions=SLIP_QUESTIONS, state="text")
        for risk in SLIPS
    ]
    page = report([*runs, *slips], out=folder / "report.html", force=True)
    vlm, text, own, cf = runs
    return Demo(files, sheets, vlm, cf, page, problem, text, [own, *slips])
