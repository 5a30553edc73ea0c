"""How a file's states and interventions were chosen."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

SAMPLINGS = ("clear", "unbiased")
INTERVENTIONS = ("hard", "shift", "noise", "none")
ROW_KINDS = {
    "hard": "a hard intervention",
    "soft": "a soft intervention",
    "several": "several targets",
    "none": "no intervention",
}
"""What a row can have, under the names by which a task declares that it has a meaning on it."""


@dataclass(frozen=True)
class Design:
    """The options of `generate` that choose the rows. The defaults give the usual intervention pairs."""

    sampling: str = "clear"
    counterfactuals: int = 1
    """How many consecutive rows share a before state. Such rows are a group."""
    targets: tuple[str, ...] = ()
    """The variables that are intervened on, if they are not all that the scene allows."""
    intervention: str = "hard"
    at_once: int = 1
    where: tuple[str, ...] = ()

    @property
    def is_default(self) -> bool:
        return self == Design()

    @property
    def limits_after(self) -> bool:
        """Whether any of its conditions is about the after state."""
        return any(text.startswith("after:") for text in self.where)

    @property
    def targets_per_row(self) -> int:
        return 0 if self.intervention == "none" else self.at_once

    @property
    def row_kinds(self) -> list[str]:
        """Those of `ROW_KINDS` that its rows have."""
        kind = self.intervention if self.intervention in ROW_KINDS else "soft"
        return [kind, "several"] if self.at_once > 1 else [kind]

    def to_json(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        defaults = asdict(Design())
        chosen = {name: value for name, value in asdict(self).items() if value != defaults[name]}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in chosen.items()}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Design":
        found = {field.name: data[field.name] for field in fields(Design) if field.name in data}
        found |= {name: tuple(data.get(name, ())) for name in ("targets", "where")}
        return Design(**found)
