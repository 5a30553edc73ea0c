"""Reading a journal's lines as typed records."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from ...core.errors import InputError
from .folder import read_journal

T = TypeVar("T")


def read_records(path: Path, kind: type[T]) -> Iterator[T]:
    """Each line as a dataclass. Keys that it has no field for are left out."""
    adapter = TypeAdapter(kind)
    for number, line in enumerate(read_journal(path), 1):
        try:
            yield adapter.validate_python(line)
        except ValidationError as error:
            first = error.errors()[0]
            problem = ": ".join(map(str, (*first["loc"], first["msg"])))
            raise InputError(
                f"Record {number} of {path} is not as dolab wrote it ({problem}). Mend or delete it, and run "
                "the command that made the run again."
            ) from None
