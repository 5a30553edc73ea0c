"""A command's flags, made from a group of options."""

import functools
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING
from typing import Annotated, Any, get_args, get_origin

import typer

from ..core.errors import InputError
from ..core.options import Field, Group, Options, fields_of, listed

Given = dict[str, Any]
"""By option, what the command line says. An option that it leaves out is None."""


def with_flags(group: type[Options]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the group's flags, before its own. Its first argument gets what they were `Given`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        _, *own = inspect.signature(command).parameters.values()

        @functools.wraps(command)
        def call(**given: Any) -> None:
            command(given, **{each.name: given.pop(each.name) for each in own})

        parameters = [*map(_parameter, _flagged(group)), *(x.replace(kind=x.KEYWORD_ONLY) for x in own)]
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return call

    return decorate


def filled(group: type[Group], given: Given, **defaults: Any) -> Group:
    """The group, with the values that were given, and else these defaults or its own."""
    for name, field in fields_of(group).items():
        if field.option.flag is None:
            continue
        if field.group:
            defaults[name] = filled(field.group, given)
        elif given[name] not in (None, [], ()):
            defaults[name] = _value(field, given[name])
        elif field.default is MISSING and name not in defaults:
            raise InputError(f"No {name} was given. Add {flag_of(field).split()[-1]} {field.option.metavar}.")
    return group(**defaults)


def flag_of(field: Field) -> str:
    return field.option.flag or ("--no-" if field.default is True else "--") + field.name.replace("_", "-")


def help_of(field: Field) -> str:
    """The help of its flag. That of an option which is on by default must be an imperative."""
    text, default = field.option.help, field.default
    if default is True:
        return f"Do not {text[0].lower()}{text[1:]}"
    if default is False or default in (None, MISSING, ()):
        return text
    return f"{text} [default: {','.join(map(str, listed(default)))}]"


def _flagged(group: type[Options]) -> Iterator[Field]:
    for field in fields_of(group).values():
        if field.option.flag is not None:
            yield from _flagged(field.group) if field.group else [field]


def _plain_type(field: Field) -> Any:
    first = field.types[0]
    first = get_args(first)[0] if get_origin(first) is Annotated else first
    return get_origin(first) or first


def _parameter(field: Field) -> inspect.Parameter:
    option, flag, kind = field.option, flag_of(field), _plain_type(field)
    takes: Any = kind if kind in (bool, int, float) else str
    if field.many or option.parse:
        takes = list[str]
    if flag.startswith("-"):
        metavar = option.metavar or "|".join(field.choices) or None
        how = typer.Option(*flag.split(), metavar=metavar, help=help_of(field))
    else:
        how = typer.Argument(metavar=flag, help=option.help)
    required = not flag.startswith("-") and field.default is MISSING
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if required else None,
        annotation=Annotated[takes, how, field],  # the reference reads the field
    )


def _value(field: Field, given: Any) -> object:
    flag, kind = flag_of(field), _plain_type(field)
    if field.option.parse:
        return field.option.parse(given)
    if kind is bool:
        return not field.default
    if kind is Mapping:
        try:
            return json.loads(given)
        except json.JSONDecodeError as error:
            raise InputError(f"{flag} is not JSON: {error}. Put it in single quotes for the shell.") from None
    if not (field.many and flag.startswith("-")):
        return given
    words = [word.strip() for word in ",".join(given).split(",") if word.strip()]
    try:
        return [int(x) for word in words for x in word.split()] if kind is int else words
    except ValueError:
        raise InputError(f"{flag} cannot be {','.join(given)!r}. Give whole numbers, such as 0,2.") from None
