"""How a file's states and interventions are chosen."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from annotated_types import Le

from ...core.options import Count, Option, Options

ROW_KINDS = {
    "hard": "a hard intervention",
    "soft": "a soft intervention",
    "several": "several targets",
    "none": "no intervention",
}
"""What a row can have, under the names by which a task declares that it has a meaning on it."""


@dataclass(frozen=True, kw_only=True)
class Design(Options):
    """The options of `generate` that choose the rows. The defaults give the usual intervention pairs."""

    sampling: Annotated[
        Literal["clear", "unbiased"],
        Option("Draw each row until it is clear, or keep unbiased samples and mark those that are not."),
    ] = "clear"
    counterfactuals: Annotated[
        Count, Le(100), Option("Consecutive rows that share a before state, up to 100.", metavar="K")
    ] = 1
    targets: Annotated[Sequence[str], Option("Intervene only on these variables.", metavar="A,B")] = ()
    intervention: Annotated[
        Literal["hard", "shift", "noise", "none"],
        Option("Hold a target at a new value, shift its mechanism, draw its noise again, or change nothing."),
    ] = "hard"
    at_once: Annotated[Count, Option("Targets in each row.", metavar="N")] = 1
    where: Annotated[
        Sequence[str],
        Option(
            "Conditions that every before state meets: NAME=LABEL,LABEL, NAME!=LABEL, NAME=LOW..HIGH, or "
            "NAME<VALUE (also <=, >, >=). One that begins with after: is about the after state.",
            metavar="NAME=LABEL",
            parse=list,
        ),
    ] = ()

    @staticmethod
    def from_attrs(attrs: Mapping[str, Any]) -> "Design":
        """The design that a file's attributes state."""
        return Design(**json.loads(attrs.get("design", "{}")))

    @property
    def is_default(self) -> bool:
        return not non_defaults(self, Design)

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
        return non_defaults(self, Design)


def non_defaults(options: Options, group: type[Options]) -> dict[str, Any]:
    """Those of a group's options that are not at their defaults, as JSON."""
    return {
        each.name: list(value) if isinstance(value, tuple) else value
        for each in fields(group)
        if (value := getattr(options, each.name)) != each.default
    }
