"""Reading a folder of exported questions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import AliasPath, BaseModel, Field, ValidationError

from ...core.errors import InputError
from ...core.files import StrPath
from ...datasets.exports.folder import FORMAT_VERSION, MANIFEST
from ...datasets.exports.parquet import GROUP_ROWS
from .answer_key import COLUMN, AnswerKey

LAYOUT = "questions"
QUESTIONS_FILE = "questions.parquet"


class Manifest(BaseModel):
    """What scoring needs of dolab.json. A run of the questions has `settings` and `details` in run.json."""

    format_version: int
    settings: dict[str, Any] = Field(validation_alias=AliasPath("run", "settings"))
    details: dict[str, Any] = Field(validation_alias=AliasPath("run", "details"))
    cot: bool = Field(validation_alias=AliasPath("run", "settings", "cot"))
    scoring: str = Field(validation_alias=AliasPath("run", "settings", "scoring"))


class Export:
    """The manifest and the answer keys of an export."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).expanduser()
        try:
            self.manifest = Manifest.model_validate_json((self.folder / MANIFEST).read_bytes())
        except (OSError, ValidationError):
            raise InputError(
                f"{self.folder} has no {MANIFEST} that describes questions. "
                f"Give the folder of an export in the format {LAYOUT}."
            ) from None
        if self.manifest.format_version > FORMAT_VERSION:
            raise InputError(f"{self.folder} was exported by a newer dolab. Upgrade dolab.")

    def answer_keys(self) -> Iterator[tuple[str, AnswerKey]]:
        """Stream each question's id and answer key. The pictures are not read."""
        path = self.folder / QUESTIONS_FILE
        try:
            with path.open("rb") as file:
                for batch in pq.ParquetFile(file).iter_batches(GROUP_ROWS, columns=["id", COLUMN]):
                    yield from ((row["id"], AnswerKey.of(row)) for row in batch.to_pylist())
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{path} cannot be read ({error}). Export the questions again.") from error
