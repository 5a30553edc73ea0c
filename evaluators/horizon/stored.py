"""What run.json says of the rows that a horizon is looked for in, under its key `horizon`."""

import hashlib
import json
from collections import Counter
from typing import Annotated, Any

from annotated_types import Len
from pydantic import BaseModel, PositiveInt

RowCounts = Counter[tuple[str, int]]
"""By scene and number of steps, how many query rows are asked about."""


def by_steps(counts: RowCounts, scene: str) -> Counter[int]:
    return Counter({steps: count for (name, steps), count in counts.items() if name == scene})


class StoredScene(BaseModel):
    version: int
    parameters: dict[str, Any]
    scale: Annotated[list[PositiveInt], Len(2, 2)]
    """The fewest and the most steps. A run keeps the scale that it began with."""
    code: str | None = None
    """A hash of the scene's file, unless it is built in."""

    def digest(self, name: str) -> str:
        """It is the same in runs whose horizons on the scene of this name can be compared."""
        decisive = json.dumps([name, self.version, self.parameters], sort_keys=True)
        return hashlib.sha256(decisive.encode()).hexdigest()


class StoredSearch(BaseModel):
    seed: int
    style: str
    scenes: dict[str, StoredScene]
