"""`dolab cf run`, `score` and `calibrate`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ...core.errors import CheckFailed
from ...evaluators.backends.options import ModelOptions
from .. import model_options as flags
from ..model_options import DEFAULTS
from ..output import note, print_json, progress_bar
from ..question_options import Budget
from ..score import JsonFlag
from . import build as cf_build
from .tables import print_cf_summary

_JUDGES = "hf:ID_OR_FOLDER, openai:NAME, python:FILE.py:OBJECT, baseline:NAME or human."
_GENERATORS = (
    "diffusers:ID_OR_FOLDER, openai:NAME, folder:DIR, python:FILE.py:OBJECT, baseline:reference|prior."
)

SuiteFile = Annotated[Path, typer.Argument(metavar="SUITE.h5", help="A suite from `dolab cf build`.")]
Out = Annotated[Path, typer.Option("--out", "-o", metavar="RUN_DIR", help="The run's folder.")]
Limit = Annotated[int | None, typer.Option(metavar="N", help="Use only the first N groups.")]
Scoring = Annotated[
    str | None,
    typer.Option(metavar="generate|likelihood", help="How the judge scores. [default: likelihood for hf:]"),
]
Price = Annotated[
    str | None, typer.Option(metavar="IN,OUT", help="The judge's price per million tokens, as in 2.5,10.")
]


def register(app: typer.Typer) -> None:
    cf = typer.Typer(help="Score text-to-image models on counterfactual worlds.", no_args_is_help=True)
    cf_build.register(cf)
    for command in (run, score, calibrate):
        cf.command()(command)
    app.add_typer(cf, name="cf")


def run(
    suite: SuiteFile,
    generator: Annotated[str, typer.Option("--generator", metavar="GENERATOR", help=_GENERATORS)],
    out: Out,
    judge: Annotated[
        str | None, typer.Option("--judge", metavar="MODEL", help=f"{_JUDGES} Leave it out to generate only.")
    ] = None,
    limit: Limit = None,
    diagnostics: Annotated[
        bool, typer.Option("--diagnostics", help="Also run the suite's three diagnostics.")
    ] = False,
    samples: Annotated[
        int | None,
        typer.Option(help="Images for each prompt, up to 1000. [default: 1; folder: all that it has]"),
    ] = None,
    seed: Annotated[int, typer.Option(help="Each image's own seed is derived from this.")] = 0,
    steps: Annotated[int | None, typer.Option(help="Denoising steps.")] = None,
    guidance: Annotated[float | None, typer.Option(help="The guidance scale.")] = None,
    size: Annotated[str | None, typer.Option(metavar="N|WxH", help="The images' size in pixels.")] = None,
    generator_args: Annotated[
        str | None, typer.Option(metavar="JSON", help="Further arguments for the generator.")
    ] = None,
    generator_base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="openai: The generator's server, if not --base-url.")
    ] = None,
    generator_revision: Annotated[
        str | None, typer.Option(metavar="LABEL", help="As --revision, for the generator.")
    ] = None,
    generator_key_variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="As --key-variable, for the generator.")
    ] = None,
    rewriter: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="A model that turns each prompt into a plain description to draw."
        ),
    ] = None,
    rewriter_base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="openai: The rewriter's server, if not --base-url.")
    ] = None,
    rewriter_revision: Annotated[
        str | None, typer.Option(metavar="LABEL", help="As --revision, for the rewriter.")
    ] = None,
    rewriter_key_variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="As --key-variable, for the rewriter.")
    ] = None,
    scoring: Scoring = None,
    max_tokens: flags.MaxTokens = None,
    name: Annotated[
        str | None, typer.Option(metavar="LABEL", help="What to call the generator, or a human judge.")
    ] = None,
    judge_name: Annotated[str | None, typer.Option(metavar="LABEL", help="What to call the judge.")] = None,
    price: Price = None,
    rewriter_price: Annotated[
        str | None, typer.Option(metavar="IN,OUT", help="The rewriter's price, if not --price.")
    ] = None,
    budget: Budget = None,
    as_json: JsonFlag = False,
    no_cache: flags.NoCache = False,
    base_url: flags.BaseUrl = DEFAULTS.base_url,
    key_variable: flags.KeyVariable = DEFAULTS.key_variable,
    concurrency: flags.Concurrency = DEFAULTS.concurrency,
    timeout: flags.Timeout = DEFAULTS.timeout,
    retries: flags.Retries = DEFAULTS.retries,
    extra_body: flags.ExtraBody = None,
    device: flags.Device = DEFAULTS.device,
    dtype: flags.Dtype = DEFAULTS.dtype,
    revision: flags.Revision = DEFAULTS.revision,
    batch_size: flags.BatchSize = DEFAULTS.batch_size,
    tiling: flags.Tiling = DEFAULTS.tiling,
    template_args: flags.TemplateArgs = None,
) -> None:
    """Generate a suite's images and judge them. The same command goes on with a stopped run."""
    options = flags.model_options(locals())
    from ...evaluators.cf.plan import run_suite

    arguments = flags.json_flag("--generator-args", generator_args, '{"quality": "low"}')
    with progress_bar("Generating and judging" if judge else "Generating") as progress:
        finished = run_suite(
            suite,
            generator,
            judge,
            out=out,
            limit=limit,
            diagnostics=diagnostics,
            samples=samples,
            seed=seed,
            steps=steps,
            guidance=guidance,
            size=size,
            generator_args=arguments,
            generator_options=_beside(
                options, generator_base_url, generator_key_variable, generator_revision
            ),
            rewriter=rewriter,
            rewriter_options=_beside(options, rewriter_base_url, rewriter_key_variable, rewriter_revision),
            options=options,
            scoring=scoring,
            max_tokens=max_tokens,
            cache=not no_cache,
            name=name,
            judge_name=judge_name,
            price=price,
            rewriter_price=rewriter_price,
            budget=budget,
            progress=progress,
        )
    if judge is None and finished.summary["judge"] is None:
        note(f"To judge these images, add --judge MODEL, or give another run --generator folder:{out}")
    _finish(finished.summary, as_json)


def _beside(judge: ModelOptions, url: str | None, key: str | None, revision: str | None) -> ModelOptions:
    """The options of the generator or the rewriter. The judge's key goes only to the judge's server."""
    if url in (None, judge.base_url):
        return replace(judge, key_variable=key or judge.key_variable, revision=revision)
    return replace(judge, base_url=url, key_variable=key or DEFAULTS.key_variable, revision=revision)


def score(
    source: Annotated[
        Path, typer.Argument(metavar="RUN_DIR|SCORES.csv", help="A run's folder, or a row for each question.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Print L1, L2, L3, PRR and RRR. Calls no model."""
    from ...evaluators.cf.score import score_suite

    _finish(score_suite(source), as_json)


def calibrate(
    suite: SuiteFile,
    judge: Annotated[str, typer.Option("--judge", metavar="MODEL", help=_JUDGES)],
    out: Out,
    limit: Limit = None,
    near_misses: Annotated[
        bool,
        typer.Option(
            "--near-misses",
            help="Also try recompressed, resized and recoloured pictures, and changed causes.",
        ),
    ] = False,
    scoring: Scoring = None,
    max_tokens: flags.MaxTokens = None,
    name: Annotated[str | None, typer.Option(metavar="LABEL", help="What to call the judge.")] = None,
    price: Price = None,
    as_json: JsonFlag = False,
    no_cache: flags.NoCache = False,
    base_url: flags.BaseUrl = DEFAULTS.base_url,
    key_variable: flags.KeyVariable = DEFAULTS.key_variable,
    concurrency: flags.Concurrency = DEFAULTS.concurrency,
    timeout: flags.Timeout = DEFAULTS.timeout,
    retries: flags.Retries = DEFAULTS.retries,
    extra_body: flags.ExtraBody = None,
    device: flags.Device = DEFAULTS.device,
    dtype: flags.Dtype = DEFAULTS.dtype,
    revision: flags.Revision = DEFAULTS.revision,
    batch_size: flags.BatchSize = DEFAULTS.batch_size,
    tiling: flags.Tiling = DEFAULTS.tiling,
    template_args: flags.TemplateArgs = None,
) -> None:
    """Measure how often a judge tells a simulated suite's right images from the ordinary world's."""
    options = flags.model_options(locals())
    from ...evaluators.cf.plan import calibrate_judge

    with progress_bar("Calibrating") as progress:
        finished = calibrate_judge(
            suite,
            judge,
            out=out,
            limit=limit,
            near_misses=near_misses,
            options=options,
            scoring=scoring,
            max_tokens=max_tokens,
            cache=not no_cache,
            name=name,
            price=price,
            progress=progress,
        )
    _finish(finished.summary, as_json)


def _finish(summary: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(summary)
        for warning in summary["warnings"]:
            note(f"Warning: {warning}")
    else:
        print_cf_summary(summary)
    if summary["complete"]:
        return
    images = summary["counts"]["images"]
    if images["missing"]:
        raise CheckFailed(
            f"{images['missing']} of {sum(images.values())} images are MISSING, and score 0. Add them to the "
            "folder of images, and run the command that made this run again to take them up."
        )
    raise CheckFailed(
        "The run is incomplete, for the causes above. The command that made it will try what is left."
    )
