"""`dolab horizon`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from . import model_options as flags
from . import question_options as asked
from .generate import parse_assignments
from .model_options import DEFAULTS
from .output import progress_bar
from .score import JsonFlag, finish


def register(app: typer.Typer) -> None:
    app.command("horizon")(horizon_command)


def horizon_command(
    scenes: Annotated[
        list[str], typer.Argument(metavar="SCENE...", help="Scenes with steps, by name or as FILE.py.")
    ],
    model: Annotated[
        str,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="hf:ID_OR_FOLDER, openai:NAME, python:FILE.py:OBJECT, baseline:slip:P, human.",
        ),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="RUN_DIR", help="The run's folder.")],
    questions: Annotated[int, typer.Option(metavar="N", help="How many to ask about each scene.")] = 200,
    state: asked.State = "image",
    seed: Annotated[int, typer.Option(help="Decides the rows, which are the same for every model.")] = 0,
    style: Annotated[str, typer.Option(metavar="studio|flat", help="Of the pictures.")] = "studio",
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A scene's parameter, but not steps; repeat for more."
        ),
    ] = None,
    name: flags.Name = None,
    price: flags.Price = None,
    budget: asked.Budget = None,
    cot: asked.Cot = False,
    scoring: asked.Scoring = "generate",
    temperature: asked.Temperature = None,
    max_tokens: flags.MaxTokens = None,
    as_json: JsonFlag = False,
    no_cache: flags.NoCache = False,
    base_url: flags.BaseUrl = DEFAULTS.base_url,
    key_variable: flags.KeyVariable = None,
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
    """Find how many causal steps a model can follow. The same command goes on with a stopped run."""
    from ..evaluators.horizon.run import horizon

    options = flags.model_options(locals())
    rows: dict[str, Any] = {"seed": seed, "style": style, "parameters": parse_assignments(assignments or ())}
    with progress_bar("Questions") as progress:
        run = horizon(
            scenes,
            model,
            out,
            questions=questions,
            state=state,
            cot=cot,
            scoring=scoring,
            temperature=asked.temperature_of(temperature),
            max_tokens=max_tokens,
            options=options,
            name=name,
            price=price,
            budget=budget,
            cache=not no_cache,
            progress=progress,
            **rows,
        )
    finish(run.summary, as_json=as_json, remedy="Run the same command to try them again.")
