"""The options of generating. Keywords, flags, a recipe's keys and a study's [data] all come from these."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from annotated_types import Le

from ...core.errors import InputError, require
from ...core.files import StrPath
from ...core.options import Count, Option, Options, Whole, beside, fields_of
from ...core.pool import Pool
from ..store.design import Design

if TYPE_CHECKING:
    from ...simulators.loading import SceneSource

MAX_SEED = 2**63 - 1

Progress = Callable[[int, int], None]


def parse_assignments(assignments: Sequence[str]) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}. `dolab scenes` lists the keys.")
        if parameters.setdefault(key.strip().replace("-", "_"), value) != value:
            raise InputError(f"--set gives {key.strip()} twice, with different values. Keep one.")
    return parameters


def _parse_shard(words: list[str]) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,12})\s*/\s*(\d{1,12})\s*", " ".join(words))):
        raise InputError(f"--shard takes I/N, such as 0/4 for the first of four, not {' '.join(words)!r}.")
    return int(match[1]), int(match[2])


def _scene_beside(scene: str, folder: Path) -> str:
    return beside(scene, folder) if scene.lower().endswith(".py") else scene


ParameterValues = Annotated[
    Mapping[str, Any] | None,
    Option(
        "Values for the parameters that `dolab scenes` lists.",
        flag="--set",
        metavar="KEY=VALUE",
        parse=parse_assignments,
    ),
]
SceneChoice = Annotated[
    "SceneSource | None",
    Option("A scene's name or .py file, or in Python a `Scene`.", flag="SCENE", rebase=_scene_beside),
]
RowCount = Annotated[
    Annotated[Count, Le(100_000_000)] | None,
    Option("Rows in the file, up to 100 million. A new file has 1667.", flag="-n", metavar="N"),
]
Workers = Annotated[
    Annotated[Count, Le(512)] | None,
    Option(
        "Processes that make rows, this one included. By default, as many as the job repays, up to one for "
        "each core that it may use.",
        metavar="N",
    ),
]


@dataclass(frozen=True)
class _Overrides(Options):
    """A group that knows which options were given, since the others may come from a file or a recipe.

    None counts as not given. A list may be given as one string with commas.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        options = super().__new__(cls)
        given = dict(zip(fields_of(cls), args, strict=False)) | kwargs
        vars(options)["_given"] = [name for name, value in given.items() if value is not None]
        return options

    def __post_init__(self) -> None:
        for name, field in fields_of(type(self)).items():
            if (value := getattr(self, name)) is None:
                object.__setattr__(self, name, field.default)
            elif isinstance(value, str) and field.many and not field.option.parse:
                object.__setattr__(self, name, [word.strip() for word in value.split(",") if word.strip()])
        super().__post_init__()

    def given(self, group: type[Options]) -> dict[str, Any]:
        """Those of the group's options that were given here."""
        return {name: getattr(self, name) for name in vars(self)["_given"] if name in fields_of(group)}


@dataclass(frozen=True, kw_only=True)
class Pictures(_Overrides):
    """How rows are drawn. None of these changes a state."""

    size: Annotated[
        Whole | None,
        Option(
            "Pixels a side, from 64 to 1568, and usually 256. A scene with steps picks its own, and takes 0 "
            "for text only."
        ),
    ] = None
    style: Annotated[Literal["studio", "flat"], Option("The look of the pictures.")] = "studio"
    layers: Annotated[
        Sequence[Literal["mask", "depth"]], Option("Store these beside each picture.", metavar="mask,depth")
    ] = ()
    views: Annotated[
        Sequence[Any],
        Option(
            "Further cameras, each AZIMUTH or AZIMUTH:ELEVATION in degrees, or in Python a pair.",
            metavar="30,-30:45",
        ),
    ] = ()
    frames: Annotated[
        Whole, Le(100), Option("Store 2 to 100 frames of each state's motion.", metavar="F")
    ] = 0


@dataclass(frozen=True, kw_only=True)
class Settings(Design, Pictures):
    """With the scene, all that decides a row."""

    seed: Annotated[Whole, Le(MAX_SEED), Option("Decides every row's random choices.")] = 0
    parameters: ParameterValues = None


@dataclass(frozen=True)
class FileOptions(Settings):
    """What a file holds. These are the keys of a recipe's [files.NAME] and a study's [data.NAME]."""

    scene: SceneChoice = None
    n: RowCount = None

    @classmethod
    def of_table(cls, name: str, table: Mapping[str, Any], folder: Path) -> Self:
        """A table of a TOML file in `folder`. Unless it names a scene, its own name does."""
        return cls.from_table({"scene": name, **table}, folder)


@dataclass(frozen=True, kw_only=True)
class Work(_Overrides):
    """How a file is made. None of these changes it."""

    workers: Workers = None
    scheduler: Annotated[
        str | None, Option("Make the rows on the Dask cluster at this address.", metavar="ADDRESS")
    ] = None
    force: Annotated[bool, Option("Replace the output, and any unfinished run with other settings.")] = False
    progress: Annotated[
        "Progress | None", Option("Called with the number of rows that are done, and the total.", flag=None)
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler is None:
            return
        if not self.scheduler.strip():
            raise InputError("Give the scheduler's address as tcp://HOST:PORT.")
        if (self.workers or 1) > 1:
            raise InputError("Give `workers` or `scheduler`, not both: a cluster brings its own workers.")
        require("distributed", "dask")

    @property
    def has_workers(self) -> bool:
        """Whether other processes have been asked for, and so must be able to load the scene."""
        return (self.workers or 1) > 1 or bool(self.scheduler)

    def pool(self) -> Pool:
        return Pool(self.workers and self.workers - 1)


@dataclass(frozen=True, kw_only=True)
class _Output(Work):
    out: Annotated[
        StrPath, Option("The HDF5 file to write, or a recipe's folder.", flag="-o --out", metavar="PATH")
    ]
    shard: Annotated[
        Sequence[Whole] | None,
        Option(
            "Make only the Ith of N equal parts of the rows, counting from 0. In Python, (I, N).",
            metavar="I/N",
            parse=_parse_shard,
        ),
    ] = None


Extend = Annotated[bool, Option("Grow the existing output to the given number of rows.")]


@dataclass(frozen=True)
class GenerateOptions(_Output, FileOptions):
    _: KW_ONLY
    extend: Extend = False


@dataclass(frozen=True)
class RegenerateOptions(_Output, Pictures):
    file: Annotated[StrPath, Option("The file to repeat.")]
    _: KW_ONLY
    scene: SceneChoice = None
    n: RowCount = None


@dataclass(frozen=True)
class RecipeOptions(_Output, Settings):
    recipe: Annotated[StrPath, Option('A TOML file, or "paper" for the three scenes of CausalVLBench.')]
    _: KW_ONLY
    n: RowCount = None
    extend: Extend = False
