"""The models that one start of a study asks, and the checks that it may ask them together."""

import os
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from ...core.errors import InputError, unknown
from .file import Generator, Model, Rewriter, Study


class _Asked(NamedTuple):
    kind: str
    key: str
    reference: str
    table: Model | Generator | Rewriter

    def __str__(self) -> str:
        return f"generators.{self.key}.rewriter" if self.kind == "rewriter" else f"{self.kind}.{self.key}"

    @property
    def address(self) -> tuple[str, str]:
        server = self.table.options.base_url or os.environ.get("OPENAI_BASE_URL", "")
        return self.reference, server.rstrip("/") if self.reference.startswith("openai:") else ""

    @property
    def manner(self) -> object:
        """How it is asked."""
        options, rewriter = self.table.options, getattr(self.table, "rewriter", None)
        settings = self.table.arguments("name", "price")
        return self.kind, settings, options.extra_body, options.template_args, rewriter and rewriter.options


def _asked(study: Study) -> Iterator[_Asked]:
    keys = {
        "models": {key for table in study.askings for key in table.models or study.models},
        "judges": {key for table in study.cf.values() for key in table.judges or study.judges},
        "generators": {key for table in study.cf.values() for key in table.generators or study.generators},
    }
    for kind, used in keys.items():
        for key, table in ((key, table) for key, table in getattr(study, kind).items() if key in used):
            yield _Asked(kind, key, table.generator if kind == "generators" else table.model, table)
            if rewriter := getattr(table, "rewriter", None):
                yield _Asked("rewriter", key, rewriter.model, rewriter)


def check_models(study: Study, only: Sequence[str], *, together: bool, priced: bool) -> None:
    """Check the names in `only`, and if asked, that the models can be asked `together` and are `priced`."""
    every = list(_asked(study))
    for key in only:
        if key not in (known := [each.key for each in every]):
            raise unknown("name for `only`:", key, known)
    asked = [each for each in every if not only or each.key in only]
    for each in asked if priced else ():
        if each.reference.startswith("openai:") and not getattr(each.table, "price", True):
            raise InputError(f"{each}: `budget` needs its price. Add one, as in price = [2.5, 10] or [0, 0].")
    unpinned = [each for each in asked if each.reference.startswith(("openai:", "python:"))]
    for first, second in combinations(unpinned if together else (), 2):
        if first.address == second.address and _are_two_checkpoints(first, second):
            raise InputError(
                f"{first} and {second} are both {first.reference} in one place, so the same weights would "
                f"answer for both. Put each there in turn, and ask it alone, as with `only={first.key!r}`."
            )


def _are_two_checkpoints(first: _Asked, second: _Asked) -> bool:
    """One model may be asked in two ways, or rewrite for two generators. Nothing else explains two tables."""
    if first.table.options.revision != second.table.options.revision:
        return True
    return first.kind != "rewriter" and first.manner == second.manner
