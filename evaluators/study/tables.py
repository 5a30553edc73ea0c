"""What a kind of run gets from one of its tables in a study, and the runs that it gives back."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count, product
from pathlib import Path
from typing import Any, TypeVar

from ...core.errors import InputError, unknown
from ...core.options import Group, fields_of, listed
from ..runs.folder import RUN_FILE
from ..runs.options import ModelSettings
from ..runs.plan import Plan
from .entrants import AnyEntrant, Entrant, Generator, Judge, Model
from .inputs import ANY_HASH, DataFile, SuiteFile, named

MOST_RUNS = 1000
Asking = TypeVar("Asking", bound=ModelSettings)


@dataclass(eq=False)
class PlannedRun:
    """A run that a table asks for."""

    entrant: AnyEntrant
    """Who is asked."""
    make_plan: Callable[[], Plan[Any]]
    stem: Path
    """Its folder's path, but for the hash that ends it."""
    name: str
    settings: Mapping[str, object] = field(default_factory=dict)
    """They tell it from the table's other runs of the same `name`."""

    @cached_property
    def plan(self) -> Plan[Any]:
        return self.make_plan()

    @cached_property
    def folder(self) -> Path:
        """The run that it goes on with, or else a new folder. This needs the data."""
        identity, parent = self.plan.identity(), self.stem.parent
        earlier = sorted(file.parent for file in parent.glob(f"{self.stem.name}-{ANY_HASH}/{RUN_FILE}"))
        if continued := [folder for folder in earlier if self.plan.continues(folder)]:
            return max(continued, key=self.plan.is_finished)
        # A run that has grown keeps its name, which a run with its first settings would have too.
        names = (parent / named(self.stem.name, identity, attempt) for attempt in count())
        return next(folder for folder in names if folder not in earlier)


@dataclass(frozen=True)
class RunTable:
    """A table such as [evals.main]. The methods that give other tables take their names out of `keys`."""

    keys: dict[str, Any]
    sections: Mapping[str, Mapping[str, Any]]
    """The study's data, suites, models, judges and generators."""
    source: Path
    """The folder of the study's file."""
    folder: Path
    """Where its runs go."""
    cache: bool

    def data(self) -> list[DataFile]:
        return self._chosen("data", self.keys.pop("data", None))

    def suite(self) -> SuiteFile:
        if "suite" not in self.keys:
            raise InputError("The key suite is missing. Add it.")
        suites: list[SuiteFile] = self._chosen("suites", [self.keys.pop("suite")])
        return suites[0]

    def models(self) -> list[Entrant[Model]]:
        return self._chosen("models", self.keys.pop("models", None))

    def judges(self) -> list[Entrant[Judge]]:
        return self._chosen("judges", self.keys.pop("judges", None))

    def generators(self) -> list[Entrant[Generator]]:
        return self._chosen("generators", self.keys.pop("generators", None))

    def _chosen(self, section: str, names: object) -> list[Any]:
        """The tables that have these names. Without names, all of them."""
        if not (tables := self.sections[section]):
            raise InputError(f"It needs a table such as [{section}.NAME], and the study has none. Add one.")
        if not (chosen := list(map(str, listed(tables if names is None else names)))):
            raise InputError(f"The list of {section} is empty. Give at least one name.")
        for name in chosen:
            if name not in tables:
                raise unknown(f"name in [{section}]:", name, tables)
        return [tables[name] for name in dict.fromkeys(chosen)]

    def grid(self, group: type[Group], **given: Any) -> Iterator[tuple[Group, dict[str, Any]]]:
        """The options of each combination that the keys list, with the values that tell it from the others.

        The options that are `given` cannot be keys of the table.
        """
        axes = {
            name: each for name, each in fields_of(group).items() if each.option.grid and name in self.keys
        }
        values = {name: listed(self.keys[name]) for name in axes}
        if not 0 < (size := math.prod(map(len, values.values()))) <= MOST_RUNS:
            raise InputError(f"Its lists make {size:,} runs, and a study may have from 1 to {MOST_RUNS:,}.")
        for combination in product(*values.values()):
            chosen = dict(zip(axes, combination, strict=True))
            options = group.from_table(
                self.keys | chosen, self.source, cache=self.cache, budget=None, **given
            )
            yield options, {name: value for name, value in chosen.items() if value != axes[name].default}

    def model_runs(
        self, group: type[Asking], plan: Callable[[Asking], Plan[Any]], **given: Any
    ) -> Iterator[PlannedRun]:
        """A run for each combination and each of the table's models. Its `max_tokens` replaces a model's."""
        models, of_model = self.models(), dict.fromkeys(("model", *fields_of(ModelSettings)))
        del of_model["max_tokens"]
        for options, settings in self.grid(group, **of_model, **given):
            for model in models:
                own: dict[str, Any] = vars(model.settings) | {"name": model.name}
                own["max_tokens"] = options.max_tokens or model.settings.max_tokens
                make_plan = partial(plan, replace(options, **own))
                yield PlannedRun(model, make_plan, self.folder / model.key, model.name, settings)

    def editor_runs(
        self,
        group: type[Group],
        plan: Callable[[Group], Plan[Any]],
        variants: Mapping[str, Mapping[str, Any]],
    ) -> Iterator[PlannedRun]:
        """A run for each of the table's generators as an editor, with each variant's options, by its name."""
        for each, (variant, given) in product(self.generators(), variants.items()):
            own = vars(each.settings) | {"name": each.name, "editor": each.reference}
            del own["generator"]
            if own.pop("rewriter"):
                raise InputError(
                    f"{each} has a rewriter, which an editor cannot use. Add a table without one."
                )
            for options, settings in self.grid(group, **own, **given):
                stem = self.folder / "-".join(filter(None, [each.key, variant]))
                settings |= {"data": variant} if len(variants) > 1 else {}
                yield PlannedRun(each, partial(plan, options), stem, each.name, settings)
