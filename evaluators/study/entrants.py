"""The models, judges and generators of a study, and the checks that one command may ask them together."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Annotated, Generic, TypeVar

from ...core.errors import InputError, unknown
from ...core.options import Option
from ..backends.generators.options import ImageOptions
from ..backends.options import ModelOptions
from ..runs.options import ModelAccess, ModelSettings, reference_beside


@dataclass(frozen=True, kw_only=True)
class Model(ModelSettings):
    model: Annotated[str, Option("Who answers, as for `dolab eval`.", rebase=reference_beside)]


@dataclass(frozen=True, kw_only=True)
class Judge(Model):
    scoring: Annotated[str | None, Option("How it scores, as for `dolab cf run`.")] = None


@dataclass(frozen=True, kw_only=True)
class Generator(ModelAccess, ImageOptions):
    generator: Annotated[str, Option("What draws, as for `cf run` or `edit`.", rebase=reference_beside)]
    rewriter: Annotated[Model | None, Option("A model that turns each prompt into a description.")] = None


GROUPS: dict[str, type[Model | Generator]] = {"models": Model, "judges": Judge, "generators": Generator}
Settings = TypeVar("Settings", bound=Model | Generator, covariant=True)


@dataclass(frozen=True)
class Entrant(Generic[Settings]):
    """A table such as [models.qwen]."""

    section: str
    key: str
    settings: Settings

    def __str__(self) -> str:
        return f"{self.section}.{self.key}"

    @property
    def name(self) -> str:
        return self.settings.name or self.key

    @property
    def reference(self) -> str:
        settings: Model | Generator = self.settings
        return settings.model if isinstance(settings, Model) else settings.generator

    @property
    def options(self) -> ModelOptions:
        return self.settings.options or ModelOptions()

    @property
    def server(self) -> str:
        url = self.options.base_url or os.environ.get("OPENAI_BASE_URL", "")
        return url.rstrip("/") if self.reference.startswith("openai:") else ""


AnyEntrant = Entrant[Model | Generator]


def check_entrants(used: Iterable[AnyEntrant], only: Sequence[str], *, together: bool, priced: bool) -> None:
    """Check the names in `only` and, if asked, that those models can be asked `together` and are `priced`."""
    every = list(_with_rewriters({str(each): each for each in used}.values()))
    for key in only:
        if key not in (known := [each.key for each in every]):
            raise unknown("name for `only`:", key, known)
    asked = [each for each in every if not only or each.key in only]
    for each in asked if priced else ():
        if each.reference.startswith("openai:") and not each.settings.price:
            raise InputError(f"{each}: `budget` needs its price. Add one, as in price = [2.5, 10] or [0, 0].")
    unpinned = [each for each in asked if each.reference.startswith(("openai:", "python:"))]
    for first, second in combinations(unpinned if together else (), 2):
        if (first.reference, first.server) == (second.reference, second.server) and _two_checkpoints(
            first, second
        ):
            raise InputError(
                f"{first} and {second} are both {first.reference} in one place, so the same weights would "
                f"answer for both. Put each there in turn, and ask it alone, as with `only={first.key!r}`."
            )


def _with_rewriters(entrants: Iterable[AnyEntrant]) -> Iterator[AnyEntrant]:
    for each in entrants:
        yield each
        if isinstance(each.settings, Generator) and each.settings.rewriter:
            yield Entrant(_REWRITER, each.key, each.settings.rewriter)


_REWRITER = "the rewriter of generators"


def _two_checkpoints(first: AnyEntrant, second: AnyEntrant) -> bool:
    """One model may be asked in two ways, or rewrite for two generators. Nothing else explains two tables."""
    if str(first) == str(second):
        return False
    if first.options.revision != second.options.revision:
        return True
    return first.section == second.section != _REWRITER and _way_of_asking(first) == _way_of_asking(second)


def _way_of_asking(entrant: AnyEntrant) -> object:
    settings, options = entrant.settings, entrant.options
    return replace(settings, price=None, name=None, options=None), options.extra_body, options.template_args
