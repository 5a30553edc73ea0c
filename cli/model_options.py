"""The flags that say how a model is reached or run, for every command that takes one."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from ..core.errors import InputError
from ..evaluators.backends.options import ModelOptions

DEFAULTS = ModelOptions()

Name = Annotated[
    str | None, typer.Option(metavar="LABEL", help="The model's label in results, or a human rater's.")
]
Price = Annotated[
    str | None, typer.Option(metavar="IN,OUT", help="The price of a million input and output tokens.")
]
MaxTokens = Annotated[
    int | None, typer.Option(help="The longest reply, thinking included. [default: no limit]")
]
BaseUrl = Annotated[
    str | None,
    typer.Option("--base-url", metavar="URL", help="openai: The server, such as http://localhost:8000/v1."),
]
Concurrency = Annotated[int, typer.Option("--concurrency", help="openai: The most requests in flight.")]
Timeout = Annotated[
    float | None,
    typer.Option("--timeout", help="openai: Seconds for a whole reply. [default: none while it is arriving]"),
]
KeyVariable = Annotated[
    str | None,
    typer.Option(
        "--key-variable", metavar="NAME", help="openai: The environment variable with the server's key."
    ),
]
Retries = Annotated[int, typer.Option("--retries", help="openai: Further tries after a temporary error.")]
ExtraBody = Annotated[
    str | None, typer.Option("--extra-body", metavar="JSON", help="openai: Fields to add to every request.")
]
TemplateArgs = Annotated[
    str | None,
    typer.Option(
        "--template-args",
        metavar="JSON",
        help="""hf:, openai: Variables for the chat template, such as '{"enable_thinking": false}'.""",
    ),
]
Device = Annotated[str, typer.Option("--device", help="hf: auto, cpu, cuda, cuda:1, mps, ...")]
Dtype = Annotated[str, typer.Option("--dtype", help="hf: auto, float32, bfloat16 or float16.")]
Revision = Annotated[
    str | None,
    typer.Option(
        "--revision",
        metavar="LABEL",
        help="A label for the weights, under which replies are cached. hf: A branch, tag or commit.",
    ),
]
BatchSize = Annotated[int, typer.Option("--batch-size", help="hf: The most requests decoded together.")]
Tiling = Annotated[
    bool,
    typer.Option("--tiling", help="hf: Cut every picture into tiles, not only those that need it (slow)."),
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the reply cache.")]


def json_flag(flag: str, text: str | None, example: str) -> Any:
    try:
        return None if text is None else json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{flag} is not JSON: {error}. Quote it for the shell: '{example}'.") from error


def model_options(arguments: Mapping[str, Any]) -> ModelOptions:
    """The options among a command's arguments, which share their names."""
    given = {name: value for name, value in arguments.items() if hasattr(DEFAULTS, name)}
    given["extra_body"] = json_flag("--extra-body", given.get("extra_body"), '{"reasoning_effort": "low"}')
    given["template_args"] = json_flag(
        "--template-args", given.get("template_args"), '{"enable_thinking": false}'
    )
    return ModelOptions(**given)
