"""Finding a model's horizon in rounds: choose the steps, make the rows, and ask as `evaluate` does."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import StrPath
from ...datasets.generation.options import whole_number
from ...simulators.loading import SceneSource
from ...simulators.scene import Scene
from ...simulators.shapes import Style
from ..backends.options import ModelOptions
from ..runs import folder as runs
from ..runs.usage import Budget, Price, labels
from ..vlm.checks import open_question_sets
from ..vlm.questions import QuestionSet
from ..vlm.run import FORMAT, Run
from ..vlm.runner import NOTES, Progress, Runner, describe_files, describe_settings, finish
from ..vlm.settings import OWN_SAMPLING, Settings
from .data import TASK, SceneFiles
from .estimate import Outcome, with_horizons, write_horizon
from .rounds import next_round

MOST_QUESTIONS = 100_000
Asked = dict[str, Counter[int]]
"""By scene, how many questions are asked at each number of steps."""


def horizon(
    scenes: SceneSource | Iterable[SceneSource],
    model: object,
    out: StrPath,
    *,
    questions: int = 200,
    state: str = "image",
    seed: int = 0,
    style: Style = "studio",
    parameters: Mapping[str, Any] | None = None,
    cot: bool = False,
    scoring: str = "generate",
    temperature: float | str | None = None,
    max_tokens: int | None = None,
    options: ModelOptions | None = None,
    name: str | None = None,
    price: Price | None = None,
    budget: float | Budget | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Run:
    """Find how many causal steps a model follows before it is right only half the time, beyond chance.

    Rows are generated as they are needed, near the model's limit, and kept in `out`. The same call goes on
    with a stopped run. More `questions` narrow the interval of a finished one, and a higher `max_tokens`
    asks again only what was cut.

    Args:
        scenes: A scene with steps, or several. Each is a name, a .py file, a class or an instance.
        model: As for `evaluate`. `baseline:slip:P` has a known horizon.
        out: The run's folder.
        questions: How many to ask about each scene. Fewer are asked once a limit has decided its horizon.
        state: "image" shows each row as a picture, and "text" says in words what the picture would show.
        seed: With the scene and the steps, it decides every row, whatever the model.
        style: Of the pictures: "studio" or "flat".
        parameters: Values for the scenes' parameters other than steps, by name.
        temperature: By default, sampling is left to the model.
        cot, scoring, max_tokens, options, name, price, budget, cache, progress: As for `evaluate`.

    Returns:
        The run. Its `summary["horizons"]` has an entry for each scene, with the `value` and its 95% interval
        `ci`, or the `bound` "above" or "below", or `at_least` if it is `limited_by` something other than the
        model. If a request failed, `summary["complete"]` is false.

    Raises:
        InputError: If an argument is bad, a scene has no steps, or `out` holds a run with other settings.
        CheckFailed: If the budget is spent, the first requests all fail alike, or a scene cannot make a row.
    """
    questions = whole_number("`questions`", questions, 1, MOST_QUESTIONS)
    settings = settings_for(
        model, state=state, cot=cot, scoring=scoring, temperature=temperature, max_tokens=max_tokens
    )
    given, budget = labels(name=name, price=price), Budget.of(budget, price)
    data = open_scenes(scenes, parameters or {}, seed, style, pictures=state == "image")
    asked = _resume(Path(out).expanduser(), data, questions)
    resumed = any(asked.values())
    rows = {"seed": int(seed), "style": style, "scenes": {key: data[key].to_json() for key in data}}
    with ExitStack() as stack:
        runner = stack.enter_context(Runner(model, settings, options, name=name, cache=cache, budget=budget))
        fixed, details = runner.with_model(describe_settings(settings, settings.asked))
        stage = runs.Stage({"horizon": rows} | fixed, notes=NOTES)
        details |= {"questions": questions} | ({} if resumed else describe_files([]))
        folder = stack.enter_context(runs.writing_run(out, FORMAT, stage, details=details | given))
        if not resumed:
            (folder / runs.RECORDS_FILE).unlink(missing_ok=True)  # it holds only failed requests

        # A round is chosen only when the last one is over, so the order of replies changes nothing.
        more, score = ({} if resumed else _choose([], data, questions)), ""
        while True:
            with _grown(folder, data, asked, more, runner) as sets:
                run, total = Run(folder), questions * len(data)
                summary = runner.answer(run, sets, progress, total=total, retry=not more, score=score)
            with run.reading():
                outcomes = list(map(Outcome.of, run.records()))
            summary = with_horizons(summary, run.settings, outcomes)
            if not any((more := _choose(outcomes, data, questions)).values()):
                return finish(folder, summary)
            score = ", ".join(f"{each['scene']} {write_horizon(each)}" for each in summary["horizons"])


def settings_for(model: object, *, temperature: float | str | None = None, **asking: Any) -> Settings:
    """How a horizon's questions are put to this model. Some that reason do worse at temperature 0."""
    temperature = OWN_SAMPLING if temperature is None else temperature
    return Settings(tasks=TASK, temperature=temperature, **asking).for_model(model)


def open_scenes(
    scenes: SceneSource | Iterable[SceneSource],
    parameters: Mapping[str, Any],
    seed: int,
    style: Style,
    *,
    pictures: bool,
) -> dict[str, SceneFiles]:
    found: dict[str, SceneFiles] = {}
    for source in [scenes] if isinstance(scenes, str | os.PathLike | type | Scene) else scenes:
        files = SceneFiles(source, parameters, seed=seed, style=style, pictures=pictures)
        if any(files.stem == other.stem for other in found.values()):
            raise InputError(f"Two of the scenes are named {files.scene.name}. Give each one once.")
        found[files.scene.name] = files
    if not found:
        raise InputError("No scene was given. Give one with steps, such as mirrors.")
    return found


def _choose(outcomes: Sequence[Outcome], data: Mapping[str, SceneFiles], questions: int) -> Asked:
    return {
        scene: next_round([each for each in outcomes if each.scene == scene], *files.scale, questions)
        for scene, files in data.items()
    }


def _resume(folder: Path, data: Mapping[str, SceneFiles], questions: int) -> Asked:
    """What an earlier start set out to ask, whose scales the scenes then keep. One with no answer is void."""
    asked: Asked = {scene: Counter() for scene in data}
    if (folder / runs.RUN_FILE).exists() and runs.has_answers(folder, runs.Stage({})):
        run = Run(folder)
        with run.reading():
            for file in run.settings["files"]:
                if run.is_horizon and (scene := file["scene"]) in asked:
                    asked[scene][file["steps"]] = file["rows"]
                    data[scene].scale = tuple(run.settings["horizon"]["scenes"][scene]["scale"])
    if (most := max(each.total() for each in asked.values())) > questions:
        raise InputError(
            f"{folder} holds a run that has come to {most:,} questions, and `questions` is only "
            f"{questions:,}. Ask for as many or more, or choose another folder."
        )
    return asked


@contextmanager
def _grown(
    folder: Path, data: Mapping[str, SceneFiles], asked: Asked, more: Asked, runner: Runner
) -> Iterator[list[QuestionSet]]:
    """Add `more` to `asked`, make the rows that are missing, and bring the run's folder up to date."""
    with ExitStack() as stack:
        sets = []
        for scene, files in data.items():
            before = set(asked[scene])
            asked[scene].update(more.get(scene, {}))
            for steps, queries in sorted(asked[scene].items()):
                path = files.file(folder, steps, queries, keep=steps in before)
                (questions,) = open_question_sets(path, replace(runner.settings, limit=queries))
                stack.callback(questions.pairs.close)
                sets.append(questions)
        _store_files(folder, describe_files(sets, sampled=runner.sampled))
        yield sets


def _store_files(folder: Path, described: runs.Json) -> None:
    """A file that grows gets a new fingerprint, which its records and run.json must then give."""
    fingerprints = {(file["scene"], file["steps"]): file["fingerprint"] for file in described["files"]}
    path, run = folder / runs.RECORDS_FILE, Run(folder)
    with run.reading():
        # By scene and steps, so that a kill between the two writes is mended by the next start.
        records = runs.read_journal(path)
        runs.rewrite_journal(path, (x | {"file": fingerprints[x["scene"], x["steps"]]} for x in records))
    runs.write_json(folder / runs.RUN_FILE, run.settings | described)
