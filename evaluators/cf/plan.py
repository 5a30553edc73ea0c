"""Starting a CF run or a calibration: from the user's arguments to a checked plan."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import StrPath
from ...datasets.store.layout import Array
from ...datasets.suites.groups import Group
from ...datasets.suites.suite import open_suite
from ..backends.generators.folder import FolderGenerator, RunGenerator, run_at
from ..backends.generators.loading import SimulatorGenerator, load_generator, need_simulated, split_generator
from ..backends.generators.protocol import Generator, ImageSettings, parse_size
from ..backends.loading import load_model
from ..backends.options import ModelOptions
from ..runs.usage import Budget, Price, labels
from .baseline_judges import BaselineJudge
from .calibration import near_miss_entries, pair_entries, picture_shown
from .judge import Judge, ModelJudge
from .records import MAX_SAMPLES, PromptEntry
from .rewriter import Rewriter
from .run import CALIBRATION, CF_RUN, CFRun
from .selection import select
from .stages import Plan, Progress, carry_out

_log = logging.getLogger(__name__)


def run_suite(
    suite: StrPath,
    generator: object,
    judge: object = None,
    *,
    out: StrPath,
    limit: int | None = None,
    diagnostics: bool = False,
    samples: int | None = None,
    seed: int = 0,
    steps: int | None = None,
    guidance: float | None = None,
    size: int | str | tuple[int, int] | None = None,
    generator_args: Mapping[str, Any] | None = None,
    generator_options: ModelOptions | None = None,
    rewriter: object = None,
    rewriter_options: ModelOptions | None = None,
    options: ModelOptions | None = None,
    scoring: str | None = None,
    max_tokens: int | None = None,
    cache: bool = True,
    name: str | None = None,
    judge_name: str | None = None,
    price: Price | None = None,
    rewriter_price: Price | None = None,
    budget: float | Budget | None = None,
    progress: Progress | None = None,
) -> CFRun:
    """Generate images for a suite's prompts, and have a model judge them. The same call resumes.

    Args:
        suite: A file from `build_suite`.
        generator: A `diffusers:`, `openai:`, `folder:`, `python:` or `baseline:` name, or a callable that
            takes a prompt and returns an image.
        judge: A model as `evaluate` takes it. Without one, the run only generates.
        out: The run's folder.
        limit: Use only the first so many groups.
        diagnostics: Also run the suite's three diagnostics.
        samples: Images for each prompt, up to 1,000. The default is 1, or all that a folder has.
        seed: Each image's own seed is derived from it.
        steps: The generator's denoising steps.
        guidance: The generator's guidance scale.
        size: The images' size in pixels: one number, (width, height) or "1024x768".
        generator_args: Further keyword arguments for the generator.
        generator_options: How the generator is reached, if not as `options` say.
        rewriter: A model that turns each prompt into a plain description, which is drawn in its place.
        rewriter_options: How the rewriter is reached, if not as `options` say.
        options: How the judge is reached.
        scoring: "generate" or "likelihood". The default is likelihood where the judge can give it.
        max_tokens: The longest reply of the judge and the rewriter. By default there is no limit.
        cache: Whether to use the reply cache.
        name: The generator's label in summaries, comparisons and reports. With the judge "human" and no
            `judge_name`, it names the person.
        judge_name: The judge's label.
        price: The judge's price per million input and output tokens, as (2.5, 10).
        rewriter_price: The rewriter's price, if it is not `price`.
        budget: The most that the judge's and the rewriter's tokens may cost, over all starts of the run.
        progress: Is called with the steps done and their total.

    Returns:
        The run. A missing image or a failed request raises nothing: see its summary's `complete`,
        `left_out` and `warnings`.

    Raises:
        InputError: An argument is wrong, or `out` holds answers that were made with other settings.
        CheckFailed: A model's first requests all failed alike, its server named another model, or the
            budget is spent.
    """
    opened, options = open_suite(suite), options or ModelOptions()
    unpinned, spending = replace(options, revision=None), Budget.of(budget, price or rewriter_price)
    if judge == "human" and judge_name is None:
        name, judge_name = None, name
    details = labels(name=name, judge_name=judge_name, price=price, rewriter_price=rewriter_price)
    if samples is not None and not 1 <= samples <= MAX_SAMPLES:
        raise InputError(f"`samples` must be from 1 to {MAX_SAMPLES}, not {samples}.")
    settings = ImageSettings(
        steps, guidance, parse_size(size), {} if generator_args is None else generator_args
    )
    kind, location = split_generator(generator)
    describer, rewritten_by = None, None
    if rewriter is not None:
        if kind in ("folder", "baseline"):
            raise InputError(f"A {kind}: generator reads no prompt, so it takes no `rewriter`. Leave it out.")
        describer = Rewriter(load_model(rewriter, rewriter_options or unpinned), max_tokens, cache)
        rewritten_by = describer.identity()

    if kind == "openai" and spending.amount is not None:
        _log.warning("Warning: `budget` counts tokens. What the generator's images cost is not in it.")
    source: Generator
    if kind != "folder":
        chosen, samples = select(opened, limit, diagnostics), samples or 1
        source = load_generator(generator, settings, generator_options or unpinned, chosen.groups)
        entries = [replace(entry, samples=samples) for entry in chosen.entries]
    elif earlier_run := run_at(_source_folder(location, settings, out)):
        source = copier = RunGenerator(earlier_run)
        earlier = copier.settings
        limit = earlier["limit"] if limit is None else limit
        seed, diagnostics = earlier["seed"], diagnostics or earlier["diagnostics"]
        rewritten_by, details = earlier.get("rewriter"), labels(name=earlier.get("name")) | details
        chosen = select(opened, limit, diagnostics)
        entries = [copier.own_entry(entry, samples) for entry in chosen.entries]
    else:
        chosen = select(opened, limit, diagnostics)
        source = finder = FolderGenerator(Path(location).expanduser(), opened, chosen.entries, samples)
        entries = finder.entries

    plan = Plan(
        format=CF_RUN,
        suite=opened,
        entries=entries,
        generator=source,
        judge=None
        if judge is None
        else load_judge(judge, judge_name, chosen.groups, options, scoring, max_tokens, cache),
        rewriter=describer,
        budget=spending,
        settings={"limit": limit, "samples": samples, "seed": seed, "rewriter": rewritten_by},
        additions={"diagnostics": diagnostics},
        details={"unjudgeable": chosen.unjudgeable, "max_tokens": max_tokens, **details},
    )
    return carry_out(plan, out, progress)


def calibrate_judge(
    suite: StrPath,
    judge: object,
    *,
    out: StrPath,
    limit: int | None = None,
    near_misses: bool = False,
    options: ModelOptions | None = None,
    scoring: str | None = None,
    max_tokens: int | None = None,
    cache: bool = True,
    name: str | None = None,
    price: Price | None = None,
    progress: Progress | None = None,
) -> CFRun:
    """Test a judge on pictures whose truth the simulator knows. The same call resumes.

    Each group's L2 questions are asked of the right picture and of the ordinary world's. The judge sees one
    picture at a time, exactly as it does in `run_suite`.

    Args:
        suite: A simulated suite from `build_suite`.
        judge: A model as `evaluate` takes it.
        out: The calibration's folder.
        limit: Use only the first so many groups.
        near_misses: Also show both pictures recompressed, resized and recoloured, and a picture whose
            outcome is right but whose causes were changed. That makes up to 9 pictures for each group.
        options: How the judge is reached.
        scoring: "generate" or "likelihood". The default is likelihood where the judge can give it.
        max_tokens: The judge's longest reply. By default there is no limit.
        cache: Whether to use the reply cache.
        name: The judge's label in summaries, comparisons and reports.
        price: The judge's price per million input and output tokens, as (2.5, 10).
        progress: Is called with the steps done and their total.

    Returns:
        The calibration, whose summary says how often the judge tells the pictures apart.

    Raises:
        InputError: An argument is wrong, or `out` holds answers that were made with other settings.
        CheckFailed: The judge's first requests all failed alike.
    """
    opened, details = open_suite(suite), labels(name=name, price=price)
    if "name" in details:
        details["judge_name"] = details.pop("name")
    chosen = select(opened, limit, diagnostics=False)
    need_simulated(chosen.groups, "Calibration")
    entries = [entry for group in chosen.groups for entry in pair_entries(group)]
    if near_misses:
        entries += [entry for group in chosen.groups for entry in near_miss_entries(group)]
    plan = Plan(
        format=CALIBRATION,
        suite=opened,
        entries=entries,
        generator=_CalibrationPictures("simulator", chosen.groups),
        judge=load_judge(judge, name, chosen.groups, options or ModelOptions(), scoring, max_tokens, cache),
        settings={"limit": limit, "seed": 0},
        additions={"near_misses": near_misses},
        details={"unjudgeable": chosen.unjudgeable, "max_tokens": max_tokens, **details},
    )
    return carry_out(plan, out, progress)


class _CalibrationPictures(SimulatorGenerator):
    def picture(self, group: Group, entry: PromptEntry) -> Array:
        return picture_shown(group, entry)


def _source_folder(location: str, settings: ImageSettings, out: StrPath) -> Path:
    settings.refuse("folder:")
    folder, target = Path(location).expanduser(), Path(out).expanduser().resolve()
    if target.is_relative_to((run_at(folder) or folder).resolve()):
        raise InputError(f"The run would write inside folder:{location}. Give `out` a folder outside it.")
    return folder


def load_judge(
    judge: object,
    name: str | None,
    groups: Sequence[Group],
    options: ModelOptions,
    scoring: str | None,
    max_tokens: int | None,
    cache: bool,
) -> Judge:
    """Weights are loaded at the first question, so a judge takes no memory while images are generated."""
    if isinstance(judge, str) and judge.strip().startswith("baseline:"):
        return BaselineJudge(judge.strip().partition(":")[2], groups)
    return ModelJudge(load_model(judge, options, name), scoring, max_tokens, cache)
