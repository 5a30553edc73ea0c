"""The options of `build_suite`, of `dolab cf build` and of a study's `[suites]`."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Le

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.options import Count, Option, Options, beside

OWN_SOURCES = ("starter", "simulated")


def _source_beside(source: str, folder: Path) -> str:
    return source if source in OWN_SOURCES else beside(source, folder)


def _scene_beside(scene: str, folder: Path) -> str:
    return beside(scene, folder) if scene.lower().endswith(".py") else scene


@dataclass(frozen=True)
class SuiteOptions(Options):
    """What decides a suite's groups."""

    source: Annotated[
        StrPath,
        Option(
            "starter, simulated, a CF-World folder, or a CSV, TSV, XLSX, JSON or JSON Lines file of prompts.",
            flag="SOURCE",
            rebase=_source_beside,
        ),
    ]
    _: KW_ONLY
    n: Annotated[
        Annotated[Count, Le(100_000)] | None,
        Option("Groups to simulate (60), or to sample evenly over a source's disciplines (all).", flag="-n"),
    ] = None
    seed: Annotated[int, Option("Decides which groups are simulated or sampled.")] = 0
    scenes: Annotated[
        StrPath | Sequence[StrPath],
        Option(
            "The names or .py files of the scenes to simulate (the built-in ones that have laws).",
            flag="--scene",
            metavar="SCENE",
            parse=list,
            rebase=_scene_beside,
        ),
    ] = ()
    size: Annotated[int | None, Option("The side of a simulated reference image in pixels (256).")] = None
    style: Annotated[Literal["flat", "studio"] | None, Option("Of the reference images (studio).")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.source != "simulated" and (self.scenes or self.size is not None or self.style):
            raise InputError("`scenes`, `size` and `style` are for the source 'simulated'. Leave them out.")


@dataclass(frozen=True, kw_only=True)
class BuildOptions(SuiteOptions):
    out: Annotated[StrPath, Option("The suite file to write.", flag="-o --out", metavar="FILE.h5")]
    force: Annotated[bool, Option("Replace the file if it exists.")] = False
    progress: Annotated[
        Callable[[int, int], None] | None,
        Option("Called with the number of groups simulated so far, and the total.", flag=None),
    ] = None
