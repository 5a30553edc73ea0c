"""The options of `export`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.options import Option, fields_of
from ..runs.options import Progress
from ..vlm.options import PromptOptions


@dataclass(frozen=True)
class ExportOptions(PromptOptions):
    """What is exported, and how."""

    file: Annotated["StrPath", Option("A data file or, for the format prompts, a suite.", flag="FILE.h5")]
    _: KW_ONLY
    format: Annotated[
        Literal["parquet", "png", "causalvlbench", "questions", "prompts", "edits"], Option("What to write.")
    ]
    out: Annotated[StrPath, Option("A new or empty folder.", flag="-o --out", metavar="DIR")]
    split: Annotated[
        Literal["query", "support"], Option("The rows to ask about. The support rows are for training.")
    ] = "query"
    progress: Annotated[
        "Progress | None", Option("Called with the rows written so far and their total.", flag=None)
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format != "questions":
            for name in (*fields_of(PromptOptions), "split"):
                if getattr(self, name) != fields_of(ExportOptions)[name].default:
                    raise InputError(f"`{name}` applies only to the format questions. Leave it out.")
        elif turns := [task.name for task in self.asked if task.multi_turn]:
            raise InputError(
                f"The {turns[0]} task cannot be exported, because it has several turns, and each prompt "
                "depends on the model's moves. Leave it out of `tasks`."
            )
        elif self.scoring == "likelihood":
            raise InputError(
                '`scoring="likelihood"` cannot be exported, because it takes no reply from the model. '
                'Use `scoring="structured"`, or leave it out.'
            )
