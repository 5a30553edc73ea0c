"""The runs of a study's [cf]. Each generator draws once, and each judge gets a run of those images."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path

from ...core.errors import InputError
from ...datasets.store.layout import Array
from ...datasets.suites.suite import open_suite
from ..backends.dry_run import Forecast
from ..backends.generators.images import decode
from ..backends.generators.loading import load_generator, split_generator
from ..backends.generators.protocol import ImageSettings, parse_size
from ..backends.loading import load_model
from ..backends.messages import Picture
from ..cf.judge import ModelJudge
from ..cf.plan import load_judge, run_suite
from ..cf.records import PROMPTS_FILE, Drawing, JudgedImage, stored_image
from ..cf.rewriter import Rewriter
from ..cf.run import CFRun
from ..cf.selection import select
from ..runs.folder import SUMMARY_FILE, Json
from ..runs.usage import Budget
from ..vlm.runner import Progress
from .file import CF, Generator, Judge, Study
from .inputs import named, within
from .planned import DryRuns, Planned

USUAL_SIZE = (1024, 1024)  # pixels, of an image that is not drawn yet and has no size given
# Stand-ins of a usual length, for the estimate.
_VERDICT, _DESCRIPTION = "." * 160, "." * 300


class ImagesRun(Planned):
    """A run without a judge. Its tokens are its rewriter's."""

    is_reported = False

    def __init__(
        self, table: str, folder: Path, suite: Path, asked: CF, key: str, own: Generator, cache: bool
    ) -> None:
        super().__init__(table, key, own.name or key, {}, own.rewriter.price if own.rewriter else None)
        self.parent, self.suite, self.cache = folder, suite, cache
        self._asked, self._own = asked, own
        with open_suite(suite) as opened:
            self._fingerprint, self.chosen = (
                opened.fingerprint,
                select(opened, asked.limit, asked.diagnostics),
            )
        self.size = parse_size(own.size)

    @cached_property
    def _identity(self) -> list[object]:
        own, (kind, location) = self._own, split_generator(self._own.generator)
        settings = ImageSettings(own.steps, own.guidance, self.size, own.generator_args)
        if own.rewriter and kind in ("folder", "baseline"):
            raise InputError(f"A {kind}: generator reads no prompt, so it takes no `rewriter`. Leave it out.")
        if kind == "folder":
            settings.refuse("folder:")
            if not Path(location).is_dir():
                raise InputError(f"{location} is not a folder. Give the folder that holds the images.")
            return [own.generator]
        with closing(load_generator(own.generator, settings, own.options, self.chosen.groups)) as generator:
            return [generator.identity(), self._rewriter and self._rewriter.identity()]

    @cached_property
    def _rewriter(self) -> Rewriter | None:
        if not (own := self._own.rewriter):
            return None
        with closing(Rewriter(load_model(own.model, own.options), own.max_tokens, self.cache)) as rewriter:
            return rewriter

    def check(self) -> None:
        with within(f"generators.{self.key}"):
            _ = self._identity

    @cached_property
    def folder(self) -> Path:
        """Diagnostics are added to the same run."""
        others = self._asked.arguments("suite", "generators", "judges", "diagnostics")
        return self.parent / "images" / named(self.key, self._identity, self._fingerprint, others)

    def start(self, budget: Budget | None, progress: Progress | None) -> Json:
        own, rewriter = self._own, self._own.rewriter
        return run_suite(
            self.suite,
            out=self.folder,
            name=self.name,
            generator_options=own.options,
            rewriter=rewriter and rewriter.model,
            rewriter_options=rewriter.options if rewriter else None,
            rewriter_price=self.price,
            max_tokens=rewriter.max_tokens if rewriter else None,
            cache=self.cache,
            budget=budget,
            progress=progress,
            **own.arguments("name", "rewriter"),
            **self._asked.arguments("suite", "generators", "judges"),
        ).summary

    def is_finished(self) -> bool:
        return super().is_finished() and not self._undrawn()

    @cached_property
    def images(self) -> list[JudgedImage]:
        """Each image that the run is to have, with its drawing if it has one yet."""
        found = {(image.entry.name, image.sample): image for image in _images_in(self.folder)}
        wanted = (
            (entry, sample) for entry in self.chosen.entries for sample in range(self._asked.samples or 1)
        )
        blank = {(entry.name, sample): JudgedImage(entry, sample, None, ()) for entry, sample in wanted}
        return list((blank | found).values())

    def _undrawn(self) -> list[JudgedImage]:
        return [image for image in self.images if image.drawing is None or image.drawing.status == "failed"]

    def images_to_draw(self) -> int:
        return len(self._undrawn())

    def forecast(self, dry_runs: DryRuns) -> Forecast:
        forecast, own = Forecast(), self._own.rewriter
        if own and self._rewriter:
            for entry in {image.entry.name: image.entry for image in self._undrawn()}.values():
                request = self._rewriter.request(entry)
                dry_runs(own.model, own.options).ask(request, _DESCRIPTION, (0, 0), forecast)
        return forecast


class JudgedRun(Planned):
    def __init__(self, source: ImagesRun, key: str, own: Judge) -> None:
        super().__init__(source.table, key, source.name, {"judge": own.name or key}, own.price)
        self._source, self._own = source, own

    @cached_property
    def _judge(self) -> tuple[Json, ModelJudge | None]:
        """Its identity, and the judge itself unless it is a baseline."""
        own, groups = self._own, self._source.chosen.groups
        judge = load_judge(
            own.model, own.name or self.key, groups, own.options, own.scoring, own.max_tokens, True
        )
        with closing(judge):
            return judge.identity(), judge if isinstance(judge, ModelJudge) else None

    def check(self) -> None:
        with within(f"judges.{self.key}"):
            _ = self._judge

    @cached_property
    def folder(self) -> Path:
        """Earlier versions named it by the judge's token limit too, which was 2,048 by default."""
        source, judge = self._source, self._judge[0]
        earlier, usual = (
            source.parent / named(f"{source.key}-{self.key}", each, str(source.folder.resolve()))
            for each in (judge | {"max_tokens": self._own.max_tokens or 2048}, judge)
        )
        return earlier if earlier.exists() else usual

    def is_finished(self) -> bool:
        return super().is_finished() and len(_images_in(self.folder)) == len(self._source.images)

    def start(self, budget: Budget | None, progress: Progress | None) -> Json:
        source, own = self._source, self._own
        if not (source.folder / SUMMARY_FILE).exists():
            raise InputError("Its images are not drawn yet. Run its generator first.")
        return run_suite(
            source.suite,
            f"folder:{source.folder}",
            own.model,
            out=self.folder,
            judge_name=own.name or self.key,
            options=own.options,
            cache=source.cache,
            budget=budget,
            progress=progress,
            **own.arguments("model", "name"),
        ).summary

    def forecast(self, dry_runs: DryRuns) -> Forecast:
        forecast, source, judge = Forecast(), self._source, self._judge[1]
        if judge is None:
            return forecast
        done = {(image.entry.name, image.sample) for image in _images_in(self.folder) if not image.obstacle}
        dry_run = dry_runs(self._own.model, self._own.options)
        for image in (image for image in source.images if (image.entry.name, image.sample) not in done):
            drawing, reply = image.drawing, _VERDICT * len(image.entry.questions)
            for request in judge.requests(image.entry, Picture(partial(_pixels, source.folder, drawing))):
                if drawing and drawing.size:
                    dry_run.ask(request, reply, drawing.size, forecast)
                else:
                    forecast.add(request, reply, source.size or USUAL_SIZE)
        return forecast


def _pixels(folder: Path, drawing: Drawing | None) -> Array:
    assert drawing is not None
    return decode(stored_image(folder, drawing))[0]


def _images_in(folder: Path) -> list[JudgedImage]:
    return CFRun(folder).images if (folder / PROMPTS_FILE).exists() else []


def plan_cf_runs(study: Study, suites: Mapping[str, Path], folder: Path, cache: bool) -> Iterator[Planned]:
    for name, asked in study.cf.items():
        with within(table := f"cf.{name}"):
            (suite,) = study.chosen("suites", [asked.suite])
            for key, generator in study.chosen("generators", asked.generators).items():
                yield (images := ImagesRun(table, folder / name, suites[suite], asked, key, generator, cache))
                for judge in study.chosen("judges", asked.judges).items():
                    yield JudgedRun(images, *judge)
