"""The study file. Its keys are the arguments of `generate`, `evaluate`, `horizon` and `run_suite`."""

import math
import re
from collections.abc import Mapping
from dataclasses import fields
from itertools import chain, product
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from ...core.errors import InputError, unknown
from ...core.files import StrPath
from ...core.text import read_toml
from ...datasets.generation.config import DEFAULTS
from ...datasets.suites.options import OWN_SOURCES
from ...simulators.shapes import Style
from ..backends.options import ModelOptions
from ..cf.records import MAX_SAMPLES
from ..horizon.run import MOST_QUESTIONS
from ..runs.usage import labels

FORMAT_VERSION = 1
MOST_RUNS = 1000
AXES = (
    "protocol",
    "selection",
    "cot",
    "graph",
    "images",
    "state",
    "scoring",
    "temperature",
    "templates",
    "trials",
)
"""The settings that may be given as lists. A table then has a run for each combination."""
_NAME = re.compile(r"\w([\w .+-]{0,78}[\w+-])?")
_PATH_IN_REFERENCE = re.compile(r"(python:|folder:|hf:|diffusers:|baseline:probe:)?(.+?)(?:(?<=\.py)(:\w+))?")
T = TypeVar("T")


def _beside(path: str, info: ValidationInfo) -> str:
    """A study's paths start at its own folder."""
    assert isinstance(info.context, Path)
    return str(info.context / Path(path).expanduser())


def _with_path_beside(reference: str, info: ValidationInfo) -> str:
    """A scene, task, model or generator, in which a path may stand in the place of a name."""
    if not (match := _PATH_IN_REFERENCE.fullmatch(reference.strip())):
        raise InputError("It must be one line of text.")
    kind, name, member = match.groups("")
    path = _beside(name, info)
    is_path = Path(path).is_dir() if kind in ("hf:", "diffusers:") else kind or name.lower().endswith(".py")
    return kind + (path if is_path else name) + member


def _source(source: str, info: ValidationInfo) -> str:
    return source if source in OWN_SOURCES else _beside(source, info)


def _name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError("A folder is named after it, so use up to 80 letters, digits, spaces, - and _.")
    return name


def _options(given: object) -> ModelOptions:
    if not isinstance(given, dict):
        raise InputError('It must be a table, as in options.base_url = "http://localhost:8000/v1".')
    _check_keys(given, [each.name for each in fields(ModelOptions)])
    return ModelOptions(**given)


def _check_keys(table: Mapping[str, Any], known: list[str]) -> None:
    for key in table:
        if key not in known:
            raise unknown("key", key, known)


def _one_or_more(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise InputError(
            f"That makes {runs:,} runs, and a study may have {MOST_RUNS:,}. Split it into several."
        )


def _combinations(table: object) -> list[object]:
    if not isinstance(table, dict):
        return [table]
    axes = {key: values for key, values in table.items() if key in AXES and isinstance(values, list)}
    _check_size(math.prod(map(len, axes.values())))
    return [table | dict(zip(axes, chosen, strict=True)) for chosen in product(*axes.values())]


Many = Annotated[list[T], BeforeValidator(_one_or_more), Field(min_length=1)]
Grid = Annotated[list[T], BeforeValidator(_combinations), Field(min_length=1)]
Name = Annotated[str, AfterValidator(_name)]
Location = Annotated[str, AfterValidator(_beside)]
Reference = Annotated[str, AfterValidator(_with_path_beside)]
Options = Annotated[ModelOptions, pydantic.PlainValidator(_options), Field(exclude=True)]
Label = Annotated[str, AfterValidator(lambda name: labels(name=name)["name"])]
Price = Annotated[list[float], BeforeValidator(lambda price: labels(price=price)["price"])]


class Table(pydantic.BaseModel, strict=True, extra="allow"):
    further_keys: ClassVar[tuple[str, ...]] = ()
    """Keys that are passed on as they are, to code that checks them."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: object) -> object:
        if not isinstance(table, dict):
            raise InputError("It must be a table, with a heading such as [models.NAME].")
        _check_keys(table, [*cls.model_fields, *cls.further_keys])
        return table

    def arguments(self, *without: str) -> dict[str, Any]:
        """The keys that are not at their defaults."""
        return self.model_dump(exclude_defaults=True, exclude=set(without))


class Data(Table):
    further_keys = tuple(DEFAULTS)
    file: Location | None = None
    scene: Reference | None = None
    parameters: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _file_alone(self) -> Self:
        if self.file and self.arguments("file"):
            raise InputError("A `file` is used as it is. Leave out the other keys, or generate it instead.")
        return self


class Suite(Table):
    source: Annotated[str, AfterValidator(_source)] | None = None
    n: int | None = None
    seed: int = 0
    scenes: Many[Reference] | None = None
    size: int | None = None
    style: Style | None = None


class Model(Table):
    model: Reference
    name: Label | None = None
    price: Price | None = None
    max_tokens: int | None = None
    options: Options = ModelOptions()


class Judge(Model):
    scoring: str | None = None


class Rewriter(Table):
    model: Reference
    price: Price | None = None
    max_tokens: int | None = None
    options: Options = ModelOptions()


class Generator(Table):
    generator: Reference
    name: Label | None = None
    steps: int | None = None
    guidance: float | None = None
    size: Any = None
    generator_args: dict[str, Any] = Field(default_factory=dict)
    options: Options = ModelOptions()
    rewriter: Rewriter | None = None


class Asking(Table):
    """What evaluations and horizons share."""

    models: Many[str] | None = None
    state: str = "image"
    cot: bool = False
    scoring: str = "generate"
    temperature: Any = None
    max_tokens: int | None = None


class Evaluation(Asking):
    data: Many[str] | None = None
    tasks: Many[Reference] | None = None
    protocol: str = "paper"
    shots: Many[int] = [0]
    selection: str = "random"
    graph: bool = True
    images: bool = True
    limit: int | None = None
    seeds: Many[int] = [0]
    templates: Location | None = None
    trials: int | None = None
    scene: Reference | None = None


class Horizon(Asking):
    scenes: Many[Reference]
    questions: Annotated[int, Field(ge=1, le=MOST_QUESTIONS)] = 200
    seed: int = 0
    style: Style = "studio"
    parameters: dict[str, Any] = Field(default_factory=dict)


class CF(Table):
    suite: str
    generators: Many[str] | None = None
    judges: Many[str] | None = None
    limit: int | None = None
    diagnostics: bool = False
    samples: Annotated[int, Field(ge=1, le=MAX_SAMPLES)] | None = None
    seed: int = 0


class Study(Table):
    format: Literal["dolab-study"] = "dolab-study"
    format_version: int = FORMAT_VERSION
    title: str | None = None
    data: dict[Name, Data] = {}
    suites: dict[Name, Suite] = {}
    models: dict[Name, Model] = {}
    generators: dict[Name, Generator] = {}
    judges: dict[Name, Judge] = {}
    evals: dict[Name, Grid[Evaluation]] = {}
    horizons: dict[Name, Grid[Horizon]] = {}
    cf: dict[Name, CF] = {}

    @property
    def askings(self) -> list[Asking]:
        """Every combination of the evaluations' and the horizons' grids."""
        return list(chain(*self.evals.values(), *self.horizons.values()))

    @model_validator(mode="after")
    def _not_too_large(self) -> Self:
        runs = sum(len(asking.models or self.models) for asking in self.askings)
        for table in self.cf.values():
            runs += len(table.generators or self.generators) * (1 + len(table.judges or self.judges))
        _check_size(runs)
        return self

    def chosen(self, kind: str, names: list[str] | None) -> dict[str, Any]:
        """The tables of this kind that have these names. Without names, all of them."""
        tables = getattr(self, kind)
        if not tables:
            raise InputError(f"It needs a table such as [{kind}.NAME], and the study has none. Add one.")
        for name in names or ():
            if name not in tables:
                raise unknown(f"name in [{kind}]:", name, tables)
        return {name: tables[name] for name in names or tables}


def read_study(file: StrPath) -> Study:
    """Read a study, with its paths made absolute. The `InputError` lists every key that is wrong."""
    path = Path(file).expanduser()
    tables = read_toml(path)
    if isinstance(version := tables.get("format_version"), int) and version > FORMAT_VERSION:
        raise InputError(f"{path} is in format version {version}, which this dolab cannot read. Upgrade it.")
    try:
        study = Study.model_validate(tables, context=path.parent.absolute())
    except pydantic.ValidationError as error:
        problems = dict.fromkeys(_problem(each) for each in error.errors())
        raise InputError("\n".join(f"{path}{problem}" for problem in problems)) from None
    if not (study.evals or study.horizons or study.cf):
        raise InputError(f"{path} has nothing to run. Add [evals.NAME], [horizons.NAME] or [cf.NAME].")
    return study


def _problem(error: Mapping[str, Any]) -> str:
    keys = ".".join(key for key in error["loc"] if isinstance(key, str) and key != "[key]")
    where = f", {keys}" if keys else ""
    if error["type"] == "value_error":
        return f"{where}: {error['ctx']['error']}"
    if error["type"] == "missing":
        return f"{where}: This key is missing. Add it."
    problem = error["msg"].replace("Input", "It", 1).replace("dictionary", "table")
    return f"{where}: {problem}" + ("." if "not" in problem.split() else f", not {error['input']!r}.")
