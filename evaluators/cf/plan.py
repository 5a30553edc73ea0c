"""Starting a CF run or a calibration: from its options to a checked plan."""

from abc import abstractmethod
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

from ...core.errors import InputError, unknown
from ...core.files import StrPath
from ...core.options import Option, keywords
from ...datasets.suites.suite import Suite, open_suite
from ..backends.dry_run import DryRuns, Forecast
from ..backends.generators.folder import ExistingImages, source_folder
from ..backends.generators.images import read_pixels
from ..backends.generators.loading import load_generator, split_generator
from ..backends.generators.protocol import USUAL_SIZE
from ..backends.loading import baseline_of, load_model
from ..backends.messages import Picture
from ..runs import folder as runs
from ..runs.drawing import GENERATOR_NOTES, IMAGES_FILE, read_drawings
from ..runs.options import Destination, Progress
from ..runs.plan import Plan
from ..runs.usage import Budget
from .baselines import GENERATORS, BaselineJudge, need_simulated, simulator_images
from .calibration import near_miss_entries, pair_entries, picture_shown
from .config import CALIBRATION, CF_RUN
from .judge import ModelJudge
from .options import CalibrationOptions, JudgeOptions, PromptOptions, RunOptions
from .records import PROMPTS_FILE, REWRITES_FILE, JudgedImage, PromptEntry
from .rewriter import Rewriter
from .run import FREE, CFRun
from .sources import Source, folder_source, run_at, run_source, select
from .stages import Judge, Stages

_VERDICT, _DESCRIPTION = "." * 160, "." * 300  # replies of a usual length, for a forecast
_PACKAGES = ("numpy", "pillow", "torch", "transformers", "diffusers")


class CFPlan(Plan[CFRun]):
    """Judging the images of some source. Weights are loaded only when their model's turn comes."""

    format, run_type = CF_RUN, CFRun
    addition = "diagnostics"
    """The option that adds prompts. A finished run can turn it on, but not off."""
    rewriter: Rewriter | None = None

    def __init__(self, options: JudgeOptions, judge: object, judge_name: str | None) -> None:
        self.options, self.price, self._given_judge = options, options.prices, judge
        self.cache = options.cache
        self.labels: dict[str, object] = {"judge_name": judge_name, "price": options.prices}
        """Keys of run.json that decide no answer. One that is None keeps what an earlier start gave it."""
        self.judge: Judge | None = None
        if (baseline := baseline_of(judge)) is not None:
            self.judge = BaselineJudge(baseline)
        elif judge is not None:
            backend = load_model(judge, options.options, judge_name)
            self.judge = ModelJudge(backend, options.scoring, options.max_tokens)

    @cached_property
    def suite(self) -> Suite:
        return open_suite(self.options.suite)

    @abstractmethod
    def find_source(self, had: Collection[str]) -> Source:
        """Under a `limit`, the groups whose keys it `had` in an earlier start are taken first."""

    @cached_property
    def source(self) -> Source:
        return self.find_source(())

    def source_in(self, folder: Path | None) -> Source:
        """A run that has begun keeps its groups, however `limit` chose them then."""
        with suppress(InputError):
            if folder and (limit := self.options.limit):
                run = CFRun(folder)
                if (run.config.suite, run.config.prompts.limit) == (self.suite.fingerprint, limit):
                    return self.find_source(run.chosen)
        return self.source

    def entries(self, folder: Path | None) -> list[PromptEntry]:
        return self.source_in(folder).selection.entries

    @property
    def copied_from(self) -> Path | None:
        """The run whose images it takes."""
        return None

    @property
    def size(self) -> tuple[int, int]:
        """Of the images that are not drawn yet."""
        return USUAL_SIZE

    def identity(self) -> dict[str, Any]:
        return self._image_settings() | self._judge_settings({})

    def continues(self, folder: Path) -> bool:
        with suppress(InputError):
            stored = runs.read_run_file(folder, self.format)
            images, _, judging = self._stages(stored)
            return not images.changes(stored) and not (stored.get("judge") and judging.changes(stored))
        return False

    def is_finished(self, folder: Path) -> bool:
        with suppress(InputError):
            run = CFRun(folder)
            judged = self.judge is None or run.config.judge is not None
            return judged and run.entries == self.entries(folder) and super().is_finished(folder)
        return False

    def forecast(self, folder: Path | None, dry_runs: DryRuns) -> Forecast:
        begun = folder if folder and (folder / PROMPTS_FILE).exists() and self.continues(folder) else None
        scored = {image.key for image in CFRun(begun).images if not image.obstacle} if begun else set()
        pictures = self.copied_from or begun
        drawings = read_drawings(pictures) if pictures else {}
        images = [
            JudgedImage(entry, sample, drawings.get((entry.name, sample)), ())
            for entry in self.entries(folder)
            for sample in range(entry.samples)
            if (entry.name, sample) not in scored
        ]
        undrawn = [image for image in images if image.drawing is None or image.drawing.status == "failed"]
        forecast = Forecast(images_to_draw=0 if self.copied_from else len(undrawn))
        if self.rewriter and isinstance(options := self.options, RunOptions):
            dry_run = dry_runs(options.rewriter, options.options_of("rewriter"))
            for entry in {image.entry.name: image.entry for image in undrawn}.values():
                dry_run.ask(self.rewriter.request(entry), _DESCRIPTION, (0, 0), forecast)
        if isinstance(self.judge, ModelJudge):
            dry_run = dry_runs(self._given_judge, self.options.options)
            for image in images:
                if pictures and (drawing := image.drawing) and drawing.size:
                    picture = Picture(partial(read_pixels, pictures, drawing))
                    for request in self.judge.requests(image.entry, picture):
                        dry_run.ask(request, _VERDICT * len(image.entry.questions), drawing.size, forecast)
            for image in undrawn:
                for request in self.judge.requests(image.entry):
                    forecast.add(request, _VERDICT * len(image.entry.questions), self.size)
        return forecast

    def start(self, folder: Path, progress: Progress | None = None, budget: Budget | None = None) -> CFRun:
        budget = budget or Budget(self.options.budget)
        source = self.source_in(folder)
        with ExitStack() as stack:
            stack.callback(source.generator.close)
            for model in (self.rewriter, self.judge):
                if isinstance(model, Rewriter | ModelJudge):
                    stack.callback(model.backend.close)
            stored = runs.read_run_file(folder, self.format) if (folder / runs.RUN_FILE).exists() else {}
            if (
                isinstance(source.generator, ExistingImages)
                and stored.get("generator") == source.generator.identity()
            ):
                source.generator.check_unchanged(folder, read_drawings(folder).values())
            stages = self._stages(stored)
            folder = stack.enter_context(
                runs.writing_run(folder, self.format, *stages, details=self._details(source))
            )
            runs.rewrite_journal(folder / PROMPTS_FILE, map(asdict, source.selection.entries))
            return Stages(folder, source, self.rewriter, self.judge, budget, self.cache, progress).run()

    def _image_settings(self) -> dict[str, Any]:
        rewriter = self.rewriter and self.rewriter.identity()
        drawn_by = {"rewriter": rewriter, "generator": self.source.generator.identity()}
        return {"suite": self.suite.fingerprint, **drawn_by, **self.source.settings}

    def _judge_settings(self, stored: dict[str, Any]) -> dict[str, Any]:
        """A run that only generates leaves the stored judge and its verdicts as they are."""
        if isinstance(self.judge, BaselineJudge):
            self.judge.check_suite(self.suite)
        return {"judge": self.judge.identity() if self.judge else stored.get("judge")}

    def _stages(self, stored: dict[str, Any]) -> list[runs.Stage]:
        def is_ok(record: dict[str, Any]) -> bool:
            return record.get("status") == "ok"

        images, judge = self._image_settings(), self._judge_settings(stored)
        if not stored.get(self.addition):
            del images[self.addition]
        prompts = {key: images[key] for key in ("suite", "rewriter")}
        return [
            runs.Stage(images, IMAGES_FILE, is_ok, GENERATOR_NOTES, ("name", "generator_price")),
            runs.Stage(prompts, REWRITES_FILE, is_ok, "rewriter_notes", ("rewriter_price",)),
            runs.Stage(judge, runs.RECORDS_FILE, is_ok, "judge_notes", ("judge_name", "price")),
        ]

    def _details(self, source: Source) -> dict[str, Any]:
        suite = self.suite
        labels = [("name", source.name), *self.labels.items()]
        return {
            "suite_file": str(suite.path),
            "suite_source": suite.source,
            "suite_version": suite.version,
            "authorship": suite.authorship,
            "versions": runs.versions(*_PACKAGES),
            "unjudgeable": source.selection.unjudgeable,
            "max_tokens": self.options.max_tokens,
            self.addition: source.settings[self.addition],
            **{key: value for key, value in labels if value is not None},
        }


class RunPlan(CFPlan):
    options: RunOptions

    def __init__(self, options: RunOptions) -> None:
        self._kind, self._name = split_generator(options.generator)
        if options.rewriter is not None:
            if self._kind in ("folder", "baseline"):
                raise InputError(
                    f"A {self._kind}: generator reads no prompt, so it takes no `rewriter`. Leave it out."
                )
            self.rewriter = Rewriter(
                load_model(options.rewriter, options.options_of("rewriter")), options.max_tokens
            )
        self._generator = load_generator(options.generator, options, options.options_of("generator"))
        if self._kind == "baseline" and self._name not in GENERATORS:
            raise unknown("baseline generator", self._name, GENERATORS)
        self._folder = source_folder(self._name) if self._kind == "folder" else None
        super().__init__(options, options.judge, options.judge_name)
        generator_price, rewriter_price = map(options.price_of, ("generator", "rewriter"))
        self.labels |= {
            "name": options.name,
            "generator_price": generator_price,
            "rewriter_price": rewriter_price,
        }
        if self.rewriter and rewriter_price not in (None, self.price):
            self.price = None if isinstance(self.judge, ModelJudge) else rewriter_price
        self._is_paid = self._kind == "openai" and generator_price != FREE

    def find_source(self, had: Collection[str]) -> Source:
        asked = self.options.part(PromptOptions)
        if self.copied_from:
            return run_source(self.copied_from, self.suite, asked, had)
        if self._folder:
            return folder_source(self._folder, self.suite, asked, had)
        samples = asked.samples or 1
        chosen = select(self.suite, asked.limit, asked.diagnostics, had).with_samples(lambda _: samples)
        generator = self._generator
        if generator is None:
            need_simulated(self.suite, name := f"baseline:{self._name}")
            generator = simulator_images(name, chosen, GENERATORS[self._name])
        return Source(
            generator, chosen, replace(asked, samples=samples).identity(), asked.seed, is_paid=self._is_paid
        )

    @property
    def copied_from(self) -> Path | None:
        return self._folder and run_at(self._folder)

    @property
    def size(self) -> tuple[int, int]:
        return self.options.dimensions or USUAL_SIZE

    def start(self, folder: Path, progress: Progress | None = None, budget: Budget | None = None) -> CFRun:
        if self._folder and folder.resolve().is_relative_to(self.copied_from or self._folder):
            raise InputError(
                f"The run would write inside folder:{self._name}. Give `out` a folder outside it."
            )
        amount = budget.amount if budget else self.options.budget
        if amount is not None and self._is_paid and not self.options.generator_price:
            raise InputError(
                "`budget` needs the price of the generator's tokens. Add `generator_price`, such as 5,40, "
                "or 0,0 if it is free."
            )
        return super().start(folder, progress, budget)


class CalibrationPlan(CFPlan):
    options: CalibrationOptions
    format = CALIBRATION
    addition = "near_misses"

    def __init__(self, options: CalibrationOptions) -> None:
        if options.judge is None:
            raise InputError("A calibration needs a `judge`. Give one.")
        super().__init__(options, options.judge, options.name)

    def find_source(self, had: Collection[str]) -> Source:
        need_simulated(self.suite, "Calibration")
        chosen = select(self.suite, self.options.limit, diagnostics=False, first=had)
        entries = [entry for group in chosen.groups for entry in pair_entries(group)]
        if self.options.near_misses:
            entries += [entry for group in chosen.groups for entry in near_miss_entries(group)]
        chosen = replace(chosen, entries=entries)
        return Source(simulator_images("simulator", chosen, picture_shown), chosen, self.options.identity())

    @property
    def size(self) -> tuple[int, int]:
        height, width, _ = self.source.selection.groups[0].reference("altered").shape
        return width, height


@dataclass(frozen=True, kw_only=True)
class RunArguments(Destination, RunOptions):
    out: Annotated[StrPath, Option("The run's folder.", decides=False)]  # a keyword, as it follows `judge`


@dataclass(frozen=True)
class CalibrationArguments(Destination, CalibrationOptions):
    pass


@keywords(RunArguments)
def run_suite(options: RunArguments) -> CFRun:
    """Generate images for a suite's prompts, and have a model judge them. The same call resumes.

    The generator can also be a callable that takes a prompt and returns an image, and the judge and the
    rewriter whatever `evaluate` takes. `price` and `options` are the judge's.

    Returns:
        The run. A missing image or a failed request raises nothing: see its summary's `complete`,
        `left_out` and `warnings`.

    Raises:
        InputError: An argument is wrong, or `out` holds answers that were made with other settings.
        CheckFailed: A model's first requests all failed alike, its server named another model, or the
            budget is spent.
    """
    return RunPlan(options).start(Path(options.out).expanduser(), options.progress)


@keywords(CalibrationArguments)
def calibrate_judge(options: CalibrationArguments) -> CFRun:
    """Test a judge on a simulated suite, whose pictures' truth is known. The same call resumes.

    Each group's L2 questions are asked of the right picture and of the ordinary world's. The judge sees one
    picture at a time, exactly as it does in `run_suite`.

    Returns:
        The calibration, whose summary says how often the judge tells the pictures apart.

    Raises:
        InputError: An argument is wrong, or `out` holds answers that were made with other settings.
        CheckFailed: The judge's first requests all failed alike.
    """
    return CalibrationPlan(options).start(Path(options.out).expanduser(), options.progress)
