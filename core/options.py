"""Options, each declared once. Keywords, flags, keys in TOML, checks, identities and labels follow from that.

A group is a frozen dataclass of `Options`, whose fields are annotated with an `Option`:

    limit: Annotated[Count | None, Option("Ask only the first N query rows.", metavar="N")] = None

The module that declares a group imports nothing heavy, since `dolab --help` reads them all.
"""

import functools
import inspect
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ForwardRef,
    Literal,
    ParamSpec,
    Self,
    TypeVar,
    Union,
    get_args,
    get_origin,
)

from annotated_types import Ge

from .errors import InputError, unknown

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Count = Annotated[int, Ge(1)]
Whole = Annotated[int, Ge(0)]

P = ParamSpec("P")
Group = TypeVar("Group", bound="Options")
T = TypeVar("T")


@dataclass(frozen=True)
class Option:
    """What is known of an option, besides its name, type and default."""

    help: str
    decides: bool = True
    """Whether it decides the answers. Runs that differ in such an option never share a folder."""
    stored: bool = True
    """False where an identity holds something else for it, such as the contents of the files it names."""
    flag: str | None = ""
    """By default --its-name, or --no-its-name if it is on. A bare NAME is positional, and None is no flag."""
    metavar: str = ""
    parse: Callable[[list[str]], object] | None = None
    """Makes its value of the words that follow its flag, where its type does not say how."""
    label: str = ""
    """How a report marks a run that does not have the default. The value takes the place of {}."""
    grid: bool = False
    """Whether a study may list several values, and get a run for each."""
    rebase: Callable[[str, Path], str] | None = None
    """Makes the path in a value start at the folder of the TOML file that gives it."""
    secret: bool = False
    """Whether it may hold a key, and so is never quoted."""


@dataclass(frozen=True)
class Field:
    """One option of a group."""

    name: str
    option: Option
    default: object
    """`MISSING` if it must be given."""
    types: tuple[Any, ...]
    """What one value may be. A type that is written in quotes is checked by the code that uses it."""
    many: bool
    """Whether it takes a list of values too. It is then always kept as a tuple."""

    @property
    def group(self) -> "type[Options] | None":
        """The group of options that it holds, if it holds one."""
        return next((x for x in self.types if isinstance(x, type) and issubclass(x, Options)), None)

    @property
    def choices(self) -> tuple[str, ...]:
        return tuple(
            choice for each in self.types if get_origin(each) is Literal for choice in get_args(each)
        )

    def checked(self, value: object) -> object:
        """The value in its one spelling."""
        if value is None and self.default is None:
            return None
        if not self.many:
            return self._checked_one(value)
        if not (values := listed(value)) and self.default != ():
            raise InputError(f"The list of `{self.name}` is empty. Give at least one.")
        return tuple(map(self._checked_one, values))

    def _checked_one(self, value: Any) -> object:
        from pydantic import ValidationError

        if isinstance(value, self.group or ()) or any(isinstance(each, ForwardRef) for each in self.types):
            return value
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif type(value).__module__ == "numpy":
            value = value.tolist()
        try:
            return _adapter(self.types).validate_python(value, strict=True)
        except ValidationError as error:
            if self.choices:
                raise unknown(self.name, value, self.choices) from None
            problem = (
                error.errors()[0]["msg"].removeprefix("Input ").replace("valid dictionary", "JSON object")
            )
            given = "" if self.option.secret else f", not {value!r}"
            raise InputError(f"`{self.name}` {problem}{given}.") from None


@functools.cache
def _adapter(types: tuple[Any, ...]) -> "TypeAdapter[Any]":
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(functools.reduce(operator.or_, types), config=ConfigDict(allow_inf_nan=False))


_FIELDS: dict[type, dict[str, Field]] = {}


def fields_of(group: "type[Options]") -> dict[str, Field]:
    """A group's options by name, those that may be given by position first."""
    if group in _FIELDS:
        return _FIELDS[group]
    found = _FIELDS[group] = {}
    for field in sorted(fields(group), key=lambda field: bool(field.kw_only)):
        annotation, *bounds, option = get_args(field.type)
        members = _members(Annotated[annotation, *bounds] if bounds else annotation)
        lists = [get_args(each)[0] for each in members if get_origin(each) in (Sequence, Iterable)]
        types = _members(lists[0]) if lists else members
        found[field.name] = Field(field.name, option, field.default, types, many=bool(lists))
    return found


def _members(annotation: Any) -> tuple[Any, ...]:
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    return tuple(each for each in members if each is not NoneType)


@dataclass(frozen=True)
class Options:
    """A group of options, checked as it is made. A subclass's `__post_init__` checks how they go together."""

    def __post_init__(self) -> None:
        for name, field in fields_of(type(self)).items():
            if (value := getattr(self, name)) is not field.default:
                object.__setattr__(self, name, field.checked(value))

    @classmethod
    def from_table(cls, table: Mapping[str, Any], folder: Path, **given: Any) -> Self:
        """The options in a table of a TOML file in `folder`, with those that are `given` from elsewhere."""
        known = {name: field for name, field in fields_of(cls).items() if name not in given}
        for key, value in table.items():
            if key not in known:
                raise unknown("key", key, known)
            group, rebase = known[key].group, known[key].option.rebase
            if group and isinstance(value, dict):
                value = group.from_table(value, folder)
            elif rebase and isinstance(value, list):
                value = [rebase(str(each), folder) for each in value]
            elif rebase:
                value = rebase(str(value), folder)
            given[key] = value
        for name, field in known.items():
            if field.default is MISSING and name not in given:
                raise InputError(f"The key {name} is missing. Add it.")
        return cls(**given)

    def part(self, group: type[Group]) -> Group:
        """Those of these options that another group has too, as that group."""
        return group(**{name: value for name, value in vars(self).items() if name in fields_of(group)})

    def identity(self) -> dict[str, Any]:
        """The values that decide the answers, by name."""
        declared = fields_of(type(self)).values()
        return {x.name: getattr(self, x.name) for x in declared if x.option.decides and x.option.stored}

    def labels(self) -> dict[str, str]:
        """By option, the words for each way in which these differ from the defaults."""
        return {
            name: field.option.label.format(value)
            for name, field in fields_of(type(self)).items()
            if field.option.label and (value := getattr(self, name)) != field.default
        }


def keywords(group: Callable[P, Group]) -> Callable[[Callable[[Group], T]], Callable[P, T]]:
    """Let a function of a group be called with the group's arguments. Editors and `help` then list those."""

    def decorate(function: Callable[[Group], T]) -> Callable[P, T]:
        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            return function(group(*args, **kwargs))

        assert isinstance(group, type)
        declared, signature = fields_of(group), inspect.signature(group)
        call.__signature__ = signature.replace(  # type: ignore[attr-defined]
            parameters=[
                x.replace(annotation=get_args(x.annotation)[0]) for x in signature.parameters.values()
            ],
            return_annotation=inspect.signature(function).return_annotation,
        )
        arguments = "".join(f"    {name}: {field.option.help}\n" for name, field in declared.items())
        head, returns, tail = inspect.cleandoc(function.__doc__ or "").partition("Returns:")
        call.__doc__ = f"{head}Args:\n{arguments}\n{returns}{tail}"
        return call

    return decorate


def listed(value: Any) -> list[Any]:
    """One value or several, as a list. A data file is one value, though it can be iterated over."""
    is_one = isinstance(value, str | os.PathLike) or not isinstance(value, Iterable)
    return [value] if is_one else list(value)


def beside(path: str, folder: Path) -> str:
    """The `rebase` of an option that is a path."""
    return str(folder / Path(path).expanduser())
