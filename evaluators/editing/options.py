"""The options of `edit`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from ...core.files import StrPath
from ...core.options import Count, Option
from ..backends.generators.options import ImageOptions
from ..runs.options import ModelAccess, Spending, reference_beside

Level = Literal["explicit", "implicit"]
LEVELS: tuple[Level, ...] = ("explicit", "implicit")
Editor = Annotated[
    "object",
    Option(
        "What edits the pictures: diffusers:ID_OR_FOLDER, openai:NAME, python:FILE.py:OBJECT, folder:DIR or "
        "baseline:truth|copy|target-only. In Python, also a callable that takes an image and a prompt.",
        stored=False,
        metavar="EDITOR",
    ),
]


@dataclass(frozen=True, kw_only=True)
class EditorOptions(Spending, ModelAccess, ImageOptions):
    """How an editor is asked, whatever the rows."""


@dataclass(frozen=True)
class EditOptions(EditorOptions):
    """An editor, and what it is asked to draw."""

    file: Annotated[StrPath, Option("A data file with pictures.", stored=False, flag="FILE.h5")]
    editor: Editor
    _: KW_ONLY
    limit: Annotated[
        Count | None,
        Option("Ask only the first N query rows. A higher one goes on.", decides=False, metavar="N"),
    ] = None
    levels: Annotated[
        Level | Sequence[Level],
        Option("An explicit instruction also says what follows.", decides=False, metavar="LIST"),
    ] = LEVELS
    seed: Annotated[int, Option("Each picture's own seed is derived from this.")] = 0
    scene: Annotated[
        StrPath | None,
        Option(
            "Your own scene, which the reader draws with.",
            stored=False,
            metavar="FILE.py",
            rebase=reference_beside,
        ),
    ] = None
