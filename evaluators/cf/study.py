"""The runs of a study's [cf] table. Each generator draws once, and each judge gets a run of those images."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

from ...core.errors import InputError
from ...core.options import Option
from ..backends.generators.options import ImageOptions
from ..runs.folder import SUMMARY_FILE, Stage, read_run_file
from ..study.entrants import Entrant, Generator, Judge
from ..study.inputs import SuiteFile
from ..study.tables import PlannedRun, RunTable
from .options import CalibrationOptions, JudgeOptions, PromptOptions, RunOptions
from .plan import CalibrationPlan, CFPlan, RunPlan
from .records import PromptEntry
from .run import FREE
from .sources import Source, run_source


@dataclass(frozen=True, kw_only=True)
class TableKeys(PromptOptions):
    calibrate: Annotated[
        bool | str | None,
        Option("Calibrate each judge, on this suite or on a named one. By default, if this is simulated."),
    ] = None


def study_runs(table: RunTable) -> Iterator[PlannedRun]:
    judged, generators, judges = table.suite(), table.generators(), table.judges()
    ((keys, _),) = table.grid(TableKeys)
    suite, asked, known = judged.path, keys.part(PromptOptions), _calibration_suite(keys, table, judged)
    for each in generators:
        stem = table.folder / "images" / each.key
        yield (images := PlannedRun(each, partial(_drawing_plan, suite, asked, each), stem, each.name))
        for judge in judges:
            plan = partial(_JudgingPlan, suite, images, judge, table.cache)
            stem = table.folder / f"{each.key}-{judge.key}"
            yield PlannedRun(judge, plan, stem, each.name, {"judge": judge.name})
    if known is None:
        return
    for judge in judges:
        own = _own_options(judge)
        own |= {"name": judge.name, "limit": asked.limit if known is judged else None}
        options = CalibrationOptions(known.path, judge.reference, cache=table.cache, **own)
        stem = table.folder / "calibrations" / judge.key
        yield PlannedRun(
            judge, partial(CalibrationPlan, options), stem, judge.name, {"calibrate": known.name}
        )


def _calibration_suite(keys: TableKeys, table: RunTable, judged: SuiteFile) -> SuiteFile | None:
    if (wanted := judged.is_simulated if keys.calibrate is None else keys.calibrate) is False:
        return None
    suite = judged if wanted is True else replace(table, keys={"suite": wanted}).suite()
    if not suite.is_simulated:
        raise InputError(
            f"calibrate needs a simulated suite, and suites.{suite.name} is not. Give the name of one."
        )
    return suite


def _own_options(judge: Entrant[Judge]) -> dict[str, Any]:
    return {key: value for key, value in vars(judge.settings).items() if key != "model"}


def _drawing_plan(suite: Path, asked: PromptOptions, entrant: Entrant[Generator]) -> RunPlan:
    own = entrant.settings
    given: dict[str, Any] = vars(asked) | vars(own.part(ImageOptions)) | {"name": entrant.name}
    given |= {"generator_options": own.options, "generator_price": own.price}
    if rewriter := own.rewriter:
        given |= {"rewriter": rewriter.model, "max_tokens": rewriter.max_tokens}
        given |= {"rewriter_options": rewriter.options, "rewriter_price": rewriter.price}
    if own.price and not (rewriter and rewriter.model.startswith("openai:")):
        given["price"] = FREE  # a study's budget bounds only the runs that have a price
    return RunPlan(RunOptions(suite, own.generator, **given))


class _JudgingPlan(CFPlan):
    """A judge's run of another run's images. Only starting it needs them drawn."""

    def __init__(self, suite: Path, images: PlannedRun, judge: Entrant[Judge], cache: bool) -> None:
        super().__init__(JudgeOptions(suite, cache=cache, **_own_options(judge)), judge.reference, judge.name)
        self._images = images

    def find_source(self, had: Collection[str]) -> Source:
        if not (self.copied_from / SUMMARY_FILE).exists():
            raise InputError("Its images are not drawn yet. Run its generator first.")
        return run_source(self.copied_from, self.suite, PromptOptions(), had)

    @property
    def copied_from(self) -> Path:
        return self._images.folder

    def entries(self, folder: Path | None) -> list[PromptEntry]:
        return cast(RunPlan, self._images.plan).entries(self.copied_from)

    @property
    def size(self) -> tuple[int, int]:
        return cast(RunPlan, self._images.plan).size

    def identity(self) -> dict[str, Any]:
        return self._judge_settings({}) | {"images_from": str(self.copied_from.resolve())}

    def continues(self, folder: Path) -> bool:
        with suppress(InputError):
            stored = read_run_file(folder, self.format)
            return not Stage(self.identity()).changes(stored | stored.get("generator", {}))
        return False
