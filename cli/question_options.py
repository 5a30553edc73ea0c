"""The flags that decide what a model is asked, for every command that makes prompts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.errors import InputError

Task = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LIST",
        help="structure, structure-paired, target, counterfactual, perceive, experiment, an installed "
        "task's name, or FILE.py:OBJECT. [default: those of the first four that the file supports]",
    ),
]
Protocol = Annotated[str, typer.Option(metavar="paper|strict", help="What prompts give away.")]
Shots = Annotated[
    list[str] | None, typer.Option(metavar="LIST", help="Demonstrations, such as 0,2,4,8. [default: 0]")
]
Selection = Annotated[str, typer.Option(metavar="random|balanced", help="How demonstrations are drawn.")]
Cot = Annotated[bool, typer.Option("--cot", help="Ask for reasoning, then for the answer.")]
NoGraph = Annotated[bool, typer.Option("--no-graph", help="Leave the graph out of prompts.")]
NoImage = Annotated[bool, typer.Option("--no-image", help="Leave the images out of prompts.")]
State = Annotated[
    str, typer.Option(metavar="image|text", help="Show pictures, or say in text what they show.")
]
Limit = Annotated[int | None, typer.Option(metavar="N", help="Ask only the first N query rows.")]
Seeds = Annotated[
    list[str] | None,
    typer.Option(metavar="LIST", help="For demonstrations, option order and sampling. [default: 0]"),
]
Scoring = Annotated[
    str,
    typer.Option(
        metavar="generate|structured|likelihood",
        help="Parse a free reply, hold the reply to a JSON schema, or rank the options (hf:).",
    ),
]
Temperature = Annotated[
    str | None,
    typer.Option(
        metavar="T|model",
        help="0 decodes greedily, and model leaves sampling to the model. [default: model for horizons and "
        "experiments, else 0]",
    ),
]
Budget = Annotated[
    float | None, typer.Option(metavar="AMOUNT", help="Stop once this is spent, at the given prices.")
]
Templates = Annotated[Path | None, typer.Option(metavar="DIR", help="Your own prompt templates.")]


def question_settings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `evaluate` that these flags set, from a command's arguments."""
    same = ("protocol", "selection", "cot", "state", "limit", "scoring", "templates")
    return {name: arguments[name] for name in same} | {
        "tasks": task_names(arguments["task"]) if arguments["task"] else None,
        "shots": _numbers("--shots", arguments["shots"] or ["0"]),
        "graph": not arguments["no_graph"],
        "images": not arguments["no_image"],
        "seeds": _numbers("--seeds", arguments["seeds"] or ["0"]),
    }


def temperature_of(flag: str | None) -> float | str | None:
    """The number that the flag gives, or else its word, which `Settings` checks."""
    try:
        return None if flag is None else float(flag)
    except ValueError:
        return flag


def _words(values: list[str]) -> list[str]:
    return ",".join(values).replace(",", " ").split()


def task_names(values: list[str]) -> list[str]:
    """Like `_words`, but the path of a task's file may hold spaces."""
    parts = ",".join(values).split(",")
    return [name for part in parts for name in ([part.strip()] if ".py" in part else part.split())]


def _numbers(flag: str, values: list[str]) -> tuple[int, ...]:
    try:
        return tuple(map(int, _words(values)))
    except ValueError:
        raise InputError(f"{flag} cannot be {','.join(values)!r}. Give whole numbers, such as 0,2.") from None
