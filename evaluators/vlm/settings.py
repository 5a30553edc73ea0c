"""What a run asks, checked and put in one order so that equal settings compare equal."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import islice
from numbers import Integral, Real
from typing import Any

from ...core.errors import InputError, unknown
from ...core.files import StrPath
from ..backends.messages import Backend
from ..tasks.loading import BUILT_IN, PAPER_TASKS, load_task
from ..tasks.question import MOST_TRIALS, PROTOCOLS, STATES, Framing
from ..tasks.task import Task

CHOICES = {
    "protocol": PROTOCOLS,
    "selection": ("random", "balanced"),
    "state": STATES,
    "scoring": ("generate", "structured", "likelihood"),
}
OWN_SAMPLING = "model"
"""The `temperature` that leaves sampling to the model."""
MOST_LISTED = 100  # seeds, or counts of shots


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _whole(argument: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{argument}` cannot be {value!r}. Give a whole number, {least} or more.")
    return int(value)


def _whole_numbers(argument: str, given: Any) -> tuple[int, ...]:
    numbers = listed(islice(given, MOST_LISTED + 1) if isinstance(given, Iterable) else given)
    if len(numbers) > MOST_LISTED:
        raise InputError(f"`{argument}` has more than {MOST_LISTED} numbers. Give at most so many.")
    return tuple(sorted({_whole(argument, number, 0) for number in numbers}))


def is_person(model: object) -> bool:
    if isinstance(model, Backend) and not isinstance(model, type):
        model = model.identity().get("model")
    return isinstance(model, str) and model.strip() == "human"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `evaluate` that decide what is asked. `asked` holds the tasks as objects."""

    tasks: str | Task | Sequence[str | Task] | None = None
    """None stands for those of the paper's tasks that a file supports."""
    protocol: str = "paper"
    shots: Sequence[int] = (0,)
    selection: str = "random"
    cot: bool = False
    graph: bool = True
    images: bool = True
    state: str = "image"
    limit: int | None = None
    seeds: Sequence[int] = (0,)
    scoring: str = "generate"
    temperature: float | str | None = None
    """None stands for the model's own sampling in a task of several turns, and for 0 in any other."""
    max_tokens: int | None = None
    templates: StrPath | None = None
    trials: int | None = None
    scene: StrPath | None = None

    def __post_init__(self) -> None:
        for name, known in CHOICES.items():
            if getattr(self, name) not in known:
                raise unknown(name, getattr(self, name), known)
        number = isinstance(self.temperature, Real) and 0 <= self.temperature < math.inf
        if not (number or self.temperature in (None, OWN_SAMPLING)):
            raise InputError(
                f"`temperature` cannot be {self.temperature!r}. Give a number, 0 or more, or {OWN_SAMPLING}."
            )
        tidy = {
            "tasks": None if self.tasks is None else self.asked,
            "shots": _whole_numbers("shots", self.shots),
            "seeds": _whole_numbers("seeds", self.seeds),
            "limit": None if self.limit is None else _whole("limit", self.limit, 1),
            "max_tokens": None if self.max_tokens is None else _whole("max_tokens", self.max_tokens, 1),
            "trials": None if self.trials is None else _whole("trials", self.trials, 1),
            "temperature": float(self.temperature or 0) if number else self.temperature,
        }
        for name, value in tidy.items():
            if value == ():
                raise InputError(f"The list of {name} is empty. Give at least one.")
            object.__setattr__(self, name, value)
        if self.trials and self.trials > MOST_TRIALS:
            raise InputError(f"`trials` cannot be {self.trials}. Give at most {MOST_TRIALS}.")
        if not any(task.multi_turn for task in self.asked):
            if self.trials or self.scene:
                raise InputError("`trials` and `scene` are for experiments. Add experiment to `tasks`.")
        elif self.scoring == "likelihood":
            raise InputError('An episode has too many answers to rank. Use `scoring="structured"` for it.')

    @cached_property
    def asked(self) -> tuple[Task, ...]:
        """The tasks: the built-in ones in their own order, then the others by name."""
        by_name: dict[str, Task] = {}
        for task in map(load_task, PAPER_TASKS if self.tasks is None else dict.fromkeys(listed(self.tasks))):
            if by_name.setdefault(task.name, task) is not task:
                raise InputError(f"Two of the tasks are named {task.name!r}. Give one of them another name.")
        return tuple(
            by_name[name] for name in dict.fromkeys([*BUILT_IN, *sorted(by_name)]) if name in by_name
        )

    @property
    def framing(self) -> Framing:
        return Framing(self.protocol, self.graph, self.images, self.state, self.trials, self.scene)

    def temperature_for(self, task: Task) -> float | None:
        """The temperature of the task's requests. None is the model's own sampling."""
        if self.temperature is None:
            return None if task.multi_turn else 0.0
        return None if isinstance(self.temperature, str) else self.temperature

    def sampled(self, task: Task) -> bool:
        """Whether any of the task's text may be generated by sampling."""
        return self.temperature_for(task) != 0 and (self.cot or self.scoring != "likelihood")

    def for_model(self, model: object) -> "Settings":
        """The settings for this model. A person or a baseline has no sampling of its own."""
        if is_person(model) or (isinstance(model, str) and model.strip().startswith("baseline:")):
            return self if isinstance(self.temperature, float) else replace(self, temperature=0.0)
        return self

    @property
    def decoding(self) -> dict[str, Any]:
        """The temperature and the limits on tokens, as run.json holds them. None is the model's own."""
        own = [task.name for task in self.asked if self.temperature_for(task) is None]
        decoding: dict[str, Any] = {"temperature": None, "max_tokens": self.max_tokens}
        if len(own) < len(self.asked):
            decoding |= {"temperature": self.temperature or 0.0} | ({"own_sampling": own} if own else {})
        return decoding | {"reasoning_tokens": self.max_tokens} if self.cot else decoding

    def to_json(self) -> dict[str, Any]:
        """What run.json holds of them, apart from the tasks, the templates and the scene."""
        apart = ("tasks", "temperature", "max_tokens", "templates", "scene")
        plain = {each.name: getattr(self, each.name) for each in fields(self) if each.name not in apart}
        return plain | {"requested_decoding": self.decoding}
