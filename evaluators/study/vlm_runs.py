"""The runs of a study's [evals] and [horizons]."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..backends.dry_run import DryRun, Forecast
from ..horizon.forecast import forecast
from ..horizon.run import horizon, open_scenes, settings_for
from ..runs.folder import DECODING, RUN_FILE, Json, read_run_file
from ..runs.usage import Budget
from ..vlm.checks import open_question_sets
from ..vlm.evaluate import evaluate
from ..vlm.preview import forecast_cell
from ..vlm.prompts import load_templates
from ..vlm.questions import QuestionSet, supported_tasks
from ..vlm.rows import Cell
from ..vlm.run import FORMAT, Run
from ..vlm.runner import Progress, Runner, describe_questions
from ..vlm.settings import Settings
from .file import AXES, Asking, Evaluation, Horizon, Model, Study
from .inputs import DataFile, named, within
from .planned import DryRuns, Planned


class _Model:
    """A table of [models], which all of its runs share."""

    def __init__(self, key: str, table: Model, cache: bool) -> None:
        self.key, self.table, self.name, self._cache = key, table, table.name or key, cache
        self.is_baseline = table.model.startswith("baseline:")
        self._identities: dict[str, Json] = {}

    def identity(self, settings: Settings) -> Json:
        """Opening the model checks it, and that it can be scored in this way. No weights are loaded."""
        if settings.scoring not in self._identities:
            table = self.table
            with (
                within(f"models.{self.key}"),
                Runner(table.model, settings, table.options, name=self.name, cache=False) as runner,
            ):
                self._identities[settings.scoring] = runner.with_model(({}, {}))[0]
        return self._identities[settings.scoring]

    @property
    def arguments(self) -> dict[str, Any]:
        table = self.table
        return {"options": table.options, "name": self.name, "price": table.price, "cache": self._cache}


@dataclass
class _Questions:
    """One combination of an evaluation's settings, which all of its models share."""

    data: list[DataFile]
    settings: Settings

    def __post_init__(self) -> None:
        load_templates(self.settings.templates, self.settings.asked)
        for each in self.data:
            supported_tasks(self.settings, each.tasks, f"data.{each.name}")

    @property
    def files(self) -> list[Path]:
        return [each.path for each in self.data]

    @cached_property
    def contents(self) -> Json:
        """What the files, tasks and templates hold. Opening the questions also tries them."""
        sets = open_question_sets(self.files, self.settings)
        fixed, _ = describe_questions(sets)
        for questions in sets:
            questions.pairs.close()
        return {key: fixed[key] for key in ("fingerprints", "tasks", "task_digests", "own_templates")}


def _token_limit(folder: Path) -> float:
    return read_run_file(folder, FORMAT)[DECODING]["max_tokens"] or math.inf


class _ModelRun(Planned):
    _settings: Settings

    def __init__(self, table: str, folder: Path, model: _Model, asking: Asking) -> None:
        self.arguments = asking.arguments("models", "data", "scenes")
        self._limit = model.table.max_tokens if asking.max_tokens is None else asking.max_tokens
        self.arguments["max_tokens"] = self._limit
        varied = {key: value for key, value in self.arguments.items() if key in AXES}
        super().__init__(table, model.key, model.name, varied, model.table.price)
        self._parent, self._model = folder, model

    def check(self) -> None:
        self._model.identity(self._settings)

    def _folder(self, contents: Json, *ignored: str) -> Path:
        """A run goes on under a higher token limit. A lower one needs a run of its own, named by it."""
        ignored, decoding = (*ignored, "max_tokens", "temperature"), self._settings.decoding
        others = {key: value for key, value in self.arguments.items() if key not in ignored}
        others |= {key: decoding[key] for key in ("temperature", "own_sampling") if decoding.get(key, 0) != 0}
        usual, limited = (
            self._parent / named(self.key, self._model.identity(self._settings), contents, each)
            for each in (others, others | {"max_tokens": self._limit})
        )
        is_lower = (usual / RUN_FILE).exists() and (self._limit or math.inf) < _token_limit(usual)
        return limited if limited.exists() or is_lower else usual

    def _is_raised(self) -> bool:
        return (self._limit or math.inf) > _token_limit(self.folder)

    def is_finished(self) -> bool:
        return super().is_finished() and not self._is_raised()


class EvalRun(_ModelRun):
    def __init__(
        self, table: str, folder: Path, model: _Model, asked: Evaluation, questions: _Questions
    ) -> None:
        super().__init__(table, folder, model, asked)
        self._questions = questions
        self._settings = replace(questions.settings, max_tokens=self._limit).for_model(model.table.model)

    @cached_property
    def folder(self) -> Path:
        return self._folder(self._questions.contents, "tasks", "templates", "scene")

    def start(self, budget: Budget | None, progress: Progress | None) -> Json:
        arguments = self.arguments | self._model.arguments
        files, model = self._questions.files, self._model.table.model
        return evaluate(files, model, self.folder, budget=budget, progress=progress, **arguments).summary

    def forecast(self, dry_runs: DryRuns) -> Forecast:
        total, table = Forecast(), self._model.table
        left = self._shares_left()
        for questions in (QuestionSet(file, self._settings) for file in self._questions.files):
            with questions.pairs:
                for cell in questions.cells():
                    if (share := left.get(cell, 1)) and not self._model.is_baseline:
                        dry_run = dry_runs(table.model, table.options) if share == 1 else DryRun(None)
                        whole = forecast_cell(questions, cell, dry_run)[0]
                        total += Forecast(*(round(share * count) for count in astuple(whole)))
        return total

    def _shares_left(self) -> dict[Cell, float]:
        """For a run that has begun, the share of each cell that is unanswered, or cut at a lower limit."""
        shares = {}
        for result in Run(self.folder).summary["results"] if (self.folder / RUN_FILE).exists() else ():
            counts, rows = result["counts"], result["n"] + result["left_out"]
            cut = counts["truncated"] / max(1, sum(counts.values())) if self._is_raised() else 0
            shares[Cell.of(result)] = (result["left_out"] + cut * result["n"]) / max(1, rows)
        return shares


class HorizonRun(_ModelRun):
    def __init__(self, table: str, folder: Path, model: _Model, asked: Horizon) -> None:
        super().__init__(table, folder, model, asked)
        self._asked = asked
        shared = {key: value for key, value in self.arguments.items() if key in Asking.model_fields}
        self._settings = settings_for(model.table.model, **shared)
        self._scenes = open_scenes(
            asked.scenes, asked.parameters, asked.seed, asked.style, pictures=asked.state == "image"
        )

    @cached_property
    def folder(self) -> Path:
        """More questions are added to the same run."""
        scenes = {name: files.to_json() for name, files in self._scenes.items()}
        return self._folder(scenes, "questions", "parameters")

    def start(self, budget: Budget | None, progress: Progress | None) -> Json:
        arguments = self.arguments | self._model.arguments
        scenes, model = self._asked.scenes, self._model.table.model
        return horizon(scenes, model, self.folder, budget=budget, progress=progress, **arguments).summary

    def is_finished(self) -> bool:
        return super().is_finished() and read_run_file(self.folder)["questions"] == self._asked.questions

    def forecast(self, dry_runs: DryRuns) -> Forecast:
        if self._model.is_baseline:
            return Forecast()
        return forecast(self._scenes, self._settings, self._asked.questions, self.folder)


def plan_vlm_runs(study: Study, data: Mapping[str, DataFile], folder: Path, cache: bool) -> Iterator[Planned]:
    models = {key: _Model(key, table, cache) for key, table in study.models.items()}
    for name, grid in study.evals.items():
        with within(table := f"evals.{name}"):
            for evaluation in grid:
                files = [data[key] for key in study.chosen("data", evaluation.data)]
                questions = _Questions(files, Settings(**evaluation.arguments("models", "data")))
                for key in study.chosen("models", evaluation.models):
                    yield EvalRun(table, folder / name, models[key], evaluation, questions)
    for name, horizons in study.horizons.items():
        with within(table := f"horizons.{name}"):
            for asked in horizons:
                for key in study.chosen("models", asked.models):
                    yield HorizonRun(table, folder / name, models[key], asked)
