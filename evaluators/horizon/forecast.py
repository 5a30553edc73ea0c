"""The most that a horizon run can still ask, for a dry run. Its rows depend on the model's replies."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryDirectory

from ..backends.dry_run import DryRun, Forecast
from ..runs.folder import RUN_FILE
from ..vlm.preview import forecast_cell
from ..vlm.questions import QuestionSet
from ..vlm.run import Run
from ..vlm.settings import Settings
from .data import SceneFiles
from .estimate import Outcome
from .rounds import most_steps, next_round

LONGER_ROWS = 1.15  # times the input of the row that is measured, which rows with its steps stay under


def forecast(scenes: Mapping[str, SceneFiles], settings: Settings, questions: int, folder: Path) -> Forecast:
    """Count each question that `folder` has still to ask as uncached, at the most steps that it can have."""
    run = Run(folder) if (folder / RUN_FILE).exists() else None
    outcomes = list(map(Outcome.of, run.records())) if run else []
    raised = run and run.settings["requested_decoding"]["max_tokens"] != settings.max_tokens
    repeated = ("failures", "time", "tokens") if raised else ("failures", "time")
    total = Forecast()
    for name, files in scenes.items():
        own = [each for each in outcomes if each.scene == name]
        left = Counter(each.steps for each in own if each.limit in repeated)
        if left or next_round(own, *files.scale, questions):
            # A stopped round can have been answered in any order, so its open questions may be the longest.
            left.update(
                files.scale[1] if own else most_steps(k, *files.scale) for k in range(len(own), questions)
            )
        for steps, count in left.items():
            total += Forecast(*(count * each for each in astuple(_one_question(files, steps, settings))))
    return total


def _one_question(files: SceneFiles, steps: int, settings: Settings) -> Forecast:
    with TemporaryDirectory() as scratch:
        questions = QuestionSet(files.file(Path(scratch), steps, 1, keep=False), settings)
        with questions.pairs:
            one, _ = forecast_cell(questions, next(questions.cells()), DryRun(None))
    one.input = round(LONGER_ROWS * one.input)
    return one
