"""`dolab eval` and `dolab templates`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.errors import InputError
from . import model_options as flags
from . import question_options as asked
from .model_options import DEFAULTS
from .output import print_json, print_table, progress_bar, say
from .score import JsonFlag, finish


def register(app: typer.Typer) -> None:
    app.command("eval")(eval_command)
    app.command("templates")(templates_command)


def eval_command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE.h5...", help="Data files.")],
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="hf:ID_OR_FOLDER, openai:NAME, python:FILE.py:OBJECT, baseline:NAME, human.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="RUN_DIR", help="The run's folder.")
    ] = None,
    name: flags.Name = None,
    price: flags.Price = None,
    budget: asked.Budget = None,
    task: asked.Task = None,
    protocol: asked.Protocol = "paper",
    shots: asked.Shots = None,
    selection: asked.Selection = "random",
    cot: asked.Cot = False,
    no_graph: asked.NoGraph = False,
    no_image: asked.NoImage = False,
    state: asked.State = "image",
    limit: asked.Limit = None,
    seeds: asked.Seeds = None,
    scoring: asked.Scoring = "generate",
    temperature: asked.Temperature = None,
    max_tokens: flags.MaxTokens = None,
    templates: asked.Templates = None,
    trials: Annotated[
        int | None,
        typer.Option(metavar="K", help="The most trials in an experiment. [default: by the scene]"),
    ] = None,
    scene: Annotated[
        str | None,
        typer.Option(metavar="FILE.py", help="Your own scene, which draws an experiment's trials."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show a prompt, and estimate tokens and cost. Calls no model.")
    ] = False,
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
    """Score a vision-language model on causal tasks. The same command goes on with a stopped run."""
    from ..evaluators.vlm.evaluate import evaluate
    from ..evaluators.vlm.preview import preview

    settings = asked.question_settings(locals())
    settings.update(
        temperature=asked.temperature_of(temperature), max_tokens=max_tokens, trials=trials, scene=scene
    )
    options = flags.model_options(locals())
    if dry_run:
        found = preview(files, model, options=options, price=price, cache=not no_cache, **settings)
        (print_json if as_json else _print_preview)(found)
        return
    if model is None:
        raise InputError("No model was given. Add --model, such as --model baseline:oracle.")
    if out is None:
        raise InputError("No run folder was given. Add -o RUN_DIR.")
    with progress_bar("Questions") as progress:
        run = evaluate(
            files,
            model,
            out,
            options=options,
            name=name,
            price=price,
            budget=budget,
            cache=not no_cache,
            progress=progress,
            **settings,
        )
    remedy = "Run the same command to try them again."
    if any(result.get("timed_out") for result in run.summary["results"]):
        remedy += " Those that timed out are sent again only with a longer --timeout."
    finish(run.summary, as_json=as_json, remedy=remedy)


def _print_preview(found: dict[str, Any]) -> None:
    # The cell with the most shots shows every part of a prompt.
    shown = max(found["cells"], key=lambda cell: cell["shots"])
    say(f"The first prompt of {shown['scene']}, {shown['task']}, {shown['shots']} shots:")
    for message in shown["messages"]:
        say(f"\n[{message['role']}]\n{message['text']}")
    say()
    columns = ("scene", "task", "shots", "n", "requests", "uncached", "images")
    print_table(columns, [[cell[name] for name in columns] for cell in found["cells"]])
    say(f"\nIn all: {found['requests']} requests with {found['images']} images. No model was called.")
    print_forecast(found)


def print_forecast(found: dict[str, Any]) -> None:
    """Print what a dry run expects the uncached requests to take."""
    tokens = "{input:,} tokens in and {output:,} out".format(**found["usage"])
    limit = found["at_limit"]
    say(
        f"The {found['uncached']:,} requests that are not cached take about {tokens}, "
        f"or {limit['usage']['output']:,} out at the limit."
    )
    if found["cost"] is not None:
        say(f"They cost about {found['cost']:,.4f}, or {limit['cost']:,.4f} at the limit.")
    say(found["method"])


def templates_command(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder to write in.")],
    task: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Your own tasks, whose templates are added.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Write out the prompt templates, to edit them and give them to --templates."""
    from ..evaluators.vlm.prompts import write_templates

    paths = write_templates(out, tasks=asked.task_names(task or []), force=force)
    say(f"Wrote {', '.join(path.name for path in paths)} in {out}. Edit some, and add --templates {out}")
