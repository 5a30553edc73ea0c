"""Starting the search for a model's horizon, with its questions put as `evaluate` puts them."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.options import Option, keywords
from ...simulators.scene import Scene
from ..backends.dry_run import DryRun, DryRuns, Forecast
from ..backends.loading import baseline_of
from ..runs.folder import RECORDS_FILE, RUN_FILE, Stage, has_answers, rewrite_journal
from ..runs.kinds import open_run
from ..runs.options import Destination, Progress
from ..runs.plan import Plan
from ..runs.usage import Budget
from ..tasks.loading import BUILT_IN
from ..vlm.checks import checked_questions
from ..vlm.description import Description, describe_files, describe_options
from ..vlm.options import OWN_SAMPLING, QuestionOptions
from ..vlm.plan import forecast_cell
from ..vlm.questions import QuestionSet
from ..vlm.runner import Runner, describe_model, finish
from .estimate import Outcome
from .options import HorizonOptions
from .rounds import most_left
from .rows import RowFiles
from .run import HEADLINE, HorizonRun
from .search import Ask, Rows, Search

LONGER_ROWS = 1.15  # times the input of the row that is measured, which rows with its steps stay under


class HorizonPlan(Plan[HorizonRun]):
    run_type = HorizonRun

    def __init__(self, options: HorizonOptions) -> None:
        self.options, self.price = options, options.prices
        self._search = Search(options, pictures=options.state == "image")
        self._tasks = {name: _task_of(rows.scene) for name, rows in self._search.scenes.items()}
        # Some models that reason do worse at temperature 0.
        temperature = OWN_SAMPLING if options.temperature is None else options.temperature
        asking = replace(
            options.part(QuestionOptions), tasks=[*self._tasks.values()], temperature=temperature
        )
        self._asking = asking.for_model(options.model)
        self._settings = describe_options(self._asking) | Description({}, {"questions": options.questions})

    @cached_property
    def _model(self) -> Description:
        return describe_model(self.options.model, self._asking)

    def _description(self, earlier: HorizonRun | None) -> Description:
        """Apart from the model."""
        details = {} if earlier else describe_files([])
        return self._settings | Description(self._search.identity(earlier), details)

    def identity(self) -> dict[str, Any]:
        return (self._model | self._description(None)).identity

    def continues(self, folder: Path) -> bool:
        earlier = _answered_run(folder)
        fits = not self._search.is_past(earlier)
        return fits and (self._model | self._description(earlier)).continues(folder)

    def is_finished(self, folder: Path) -> bool:
        has_ended = super().is_finished(folder) and not self._settings.raises_limit(folder)
        return has_ended and HorizonRun(folder).config.questions == self.options.questions

    def start(
        self, folder: Path, progress: Progress | None = None, budget: Budget | None = None
    ) -> HorizonRun:
        self._search.check_not_past(earlier := _answered_run(folder))
        with (
            Runner(self.options.model, self._asking, progress, budget) as runner,
            (runner.description | self._description(earlier)).writing(folder),
        ):
            if not earlier:
                (folder / RECORDS_FILE).unlink(missing_ok=True)  # it holds only failed requests
            run = HorizonRun(folder)
            self._search.run(run.folder, earlier, self._asker(run, runner))
            rewrite_journal(folder / RECORDS_FILE, run.records())  # with the files' last fingerprints
            return finish(run, run.summarize(run.records()))

    def _asker(self, run: HorizonRun, runner: Runner) -> Ask:
        """Only its first round reads the records, and each round opens only its own files."""
        scenes = list(run.config.horizon.scenes)
        files: dict[tuple[int, int], dict[str, Any]] = {}

        def ask(batch: Sequence[Rows], score: str) -> Iterator[Outcome]:
            sets, is_first = [], not files
            with ExitStack() as stack:
                for scene, steps, path, places in batch:
                    (questions,) = stack.enter_context(self._questions(scene, path, places.stop))
                    files[scenes.index(scene), steps] = describe_files([questions])
                    questions.skip = places.start
                    sets.append(questions)
                in_order = [files[key] for key in sorted(files)]
                run.update(**{key: [x for file in in_order for x in file[key]] for key in ("files", "cells")})
                if is_first:
                    yield from map(run.outcome, runner.resume(run))
                total = self.options.questions * len(scenes)
                yield from map(run.outcome, runner.ask(run, sets, total=total, status=lambda: score))

        return ask

    def _questions(self, scene: str, path: Path, rows: int) -> AbstractContextManager[list[QuestionSet]]:
        options = replace(self._asking, tasks=self._tasks[scene], limit=rows)
        return checked_questions([path], options, model=self.options.model)

    def forecast(self, folder: Path | None, dry_runs: DryRuns) -> Forecast:
        """The rows depend on the replies, so this is the most that can be asked, with nothing cached."""
        total, earlier = Forecast(), _answered_run(folder) if folder else None
        if baseline_of(self.options.model) is not None:
            return total
        outcomes = [earlier.outcome(record) for record in earlier.records()] if earlier else []
        is_raised = earlier is not None and self._settings.raises_limit(earlier.folder)
        for name, scale in self._search.scales(earlier).items():
            own = [each for each in outcomes if each.scene == name]
            left = most_left(own, scale, self.options.questions, retry_cut=is_raised)
            for steps, count in left.items():
                total += self._forecast_one(name, steps) * count
        return total

    def _forecast_one(self, scene: str, steps: int) -> Forecast:
        with TemporaryDirectory() as scratch:
            path = RowFiles(Path(scratch), self._search.scenes).grown(scene, steps, 1)
            with self._questions(scene, path, 1) as (questions,):
                one, _ = forecast_cell(questions, next(questions.cells()), DryRun(None))
        return replace(one, input=round(LONGER_ROWS * one.input))


def _task_of(scene: Scene) -> str:
    """The first of its tasks that says when an answer about a row with steps is right."""
    known = [name for name, task in BUILT_IN.items() if HEADLINE in task.headlines]
    for name in known if scene.tasks is None else scene.tasks:
        if name in known:
            return name
    raise InputError(f"With these parameters, {scene.name} has no {' or '.join(known)} question to ask.")


def _answered_run(folder: Path) -> HorizonRun | None:
    """The horizon run in the folder, if it has an answer. One that has none starts over."""
    run = open_run(folder) if (folder / RUN_FILE).exists() and has_answers(folder, Stage({})) else None
    return run if isinstance(run, HorizonRun) else None


def plan_for(options: HorizonOptions) -> Plan[Any]:
    if (options.model is None) == (options.editor is None):
        raise InputError("A horizon is that of a `model` or of an `editor`. Give one of the two.")
    if options.editor is None:
        options.refuse_unused("A `model`")
        return HorizonPlan(options)
    from .drawn import DrawnPlan

    return DrawnPlan(options)


@dataclass(frozen=True)
class HorizonArguments(Destination, HorizonOptions):
    out: Annotated[StrPath, Option("The run's folder.", decides=False)] = ""  # it follows `model`


@keywords(HorizonArguments)
def horizon(arguments: HorizonArguments) -> Any:
    """Find how many causal steps a model follows before it is right only half the time, beyond chance.

    Rows are generated as they are needed, near the model's limit, and kept in `out`. The same call goes on
    with a stopped run, and a higher `max_tokens` asks again only what was cut. An `editor` in place of
    the model is right if it draws every variable rightly.

    Returns:
        The run: a `Run`, or an `EditRun` of an editor.
        Its `summary["horizons"]` has an entry for each scene, with the `value` and its 95% interval
        `ci`, or the `bound` "above" or "below", or `at_least` if it is `limited_by` something other than the
        model. If a request failed, `summary["complete"]` is false.

    Raises:
        InputError: If an argument is bad, a scene has no steps, or `out` holds a run with other settings.
        CheckFailed: If the budget is spent, the first requests all fail alike, or a scene cannot make a row.
    """
    if not arguments.out:
        raise InputError("No run folder was given. Add `out`.")
    return plan_for(arguments).start(Path(arguments.out).expanduser(), arguments.progress)
