"""A first run: one model's counterfactuals and its horizon, beside baselines, with a report."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ...core.errors import DolabError, InputError
from ...core.files import StrPath, writable_folder
from ...datasets.generation.generate import generate
from ...datasets.info import info
from ...datasets.show import show
from ..horizon.plan import horizon
from ..report.build import report
from ..study.inputs import named
from ..study.options import ProgressFor
from ..vlm.plan import evaluate
from ..vlm.run import Run

MODEL = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
PAIRS, QUERY_ROWS = 200, 120
SLIPS = (0.2, 0.05)  # whose true horizons are 3.1 and 13.5
SLIP_QUESTIONS = 60


@dataclass(frozen=True)
class Demo:
    data: Path
    sheet: Path
    counterfactuals: Run
    horizons: list[Run]
    """The model's, and then one for each of the `SLIPS`."""
    report: Path
    problem: str
    """Why the model did not answer everything, if it did not."""


def demo(
    out: StrPath = "demo",
    *,
    model: str = MODEL,
    limit: int = 8,
    progress_for: ProgressFor = lambda step: nullcontext(),
) -> Demo:
    """Score a model on counterfactuals of `pendulum`, find its horizon on `mirrors`, and write a report.

    Args:
        out: The folder for everything. Run again, the demo reuses its data and answers.
        model: The model to score. If it cannot run, baseline:random takes its place.
        limit: How many questions the model gets about each scene, up to 120.
        progress_for: Takes a step's name, and returns a context that gives a progress callback or None.

    Returns:
        The paths and runs that it made, and any `problem` with the model.

    Raises:
        InputError: If `limit` is out of range, or `out` cannot be written.
    """
    if not 1 <= limit <= QUERY_ROWS:
        raise InputError(f"`limit` must be from 1 to {QUERY_ROWS}, not {limit!r}.")
    folder = writable_folder(out)
    if not (data := folder / "pendulum.h5").exists():
        with progress_for("Generating pendulum") as progress:
            generate("pendulum", PAIRS, out=data, progress=progress).close()
    sheet, fingerprint = show(data, folder / "pendulum.png", force=True), info(data)["fingerprint"]
    ask = partial(evaluate, data, tasks="counterfactual", protocol="strict", scoring="structured")
    find = partial(horizon, "mirrors", state="text", scoring="structured")

    def step(kind: str, start: Callable[..., Run], name: str, **settings: Any) -> Run:
        run = folder / "runs" / named(kind, name, settings, fingerprint)
        with progress_for(f"{name}: {kind}") as progress:
            return start(name, out=run, progress=progress, **settings)

    def score(name: str) -> list[Run]:
        return [step("pendulum", ask, name, limit=limit), step("mirrors", find, name, questions=limit)]

    try:
        runs = score(model)
        problem = next((run.why_incomplete() for run in runs if not run.scores.complete), "")
    except DolabError as error:
        runs = score("baseline:random")
        problem = f"{model} did not run, so the scores above are baselines only. {error}"
    runs += [step("mirrors", find, f"baseline:slip:{risk}", questions=SLIP_QUESTIONS) for risk in SLIPS]
    return Demo(data, sheet, runs[0], runs[1:], report(runs, folder / "report.html", force=True), problem)
