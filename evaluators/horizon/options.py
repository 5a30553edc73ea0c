"""The options of `horizon`."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal, Union

from annotated_types import Le

from ...core.options import Count, Option, Options, Whole
from ...datasets.generation.options import MAX_SEED, ParameterValues
from ..editing.options import Editor, EditorOptions
from ..runs.options import reference_beside
from ..vlm.options import AskingOptions, Model

if TYPE_CHECKING:
    from ...simulators.loading import SceneSource

AnyScene = Union[str, "SceneSource"]


@dataclass(frozen=True)
class SearchOptions(Options):
    """Which rows a horizon is looked for in, whoever is asked."""

    scenes: Annotated[
        AnyScene | Iterable[AnyScene],
        Option(
            "A scene with steps, or several. Each is a name, a .py file or, in Python, a `Scene`.",
            stored=False,
            flag="SCENE...",
            rebase=reference_beside,
        ),
    ]
    _: KW_ONLY
    questions: Annotated[
        Annotated[Count, Le(100_000)],
        Option(
            "How many to ask about each scene. Repeat a finished run with more to narrow its interval.",
            decides=False,
            metavar="N",
        ),
    ] = 200
    seed: Annotated[
        Whole, Le(MAX_SEED), Option("With the scene and the steps, it decides every row, whatever the model.")
    ] = 0
    style: Annotated[Literal["studio", "flat"], Option("The look of the pictures.")] = "studio"
    parameters: ParameterValues = None


@dataclass(frozen=True)
class HorizonOptions(AskingOptions, EditorOptions, SearchOptions):
    """A model or an image editor, and the scenes on which to find its horizon."""

    model: Model = None
    _: KW_ONLY
    editor: Editor = None
