"""The options of `eval`, in groups that other commands share."""

import math
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Literal, Self, Union

from annotated_types import Le

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.options import Count, Option, Options, Whole, beside, listed
from ..runs.options import NO_PRICE, ModelSettings, Spending, reference_beside
from ..tasks import MOST_TRIALS

if TYPE_CHECKING:
    from ..tasks.question import Framing
    from ..tasks.task import Task

OWN_SAMPLING = "model"
"""The `temperature` that leaves sampling to the model."""
MOST_LISTED = 100  # seeds, or counts of shots

AnyTask = Union[str, "Task"]
Files = Annotated[
    StrPath | Iterable[StrPath], Option("A data file, or several.", stored=False, flag="FILE.h5...")
]
Model = Annotated[
    "object",
    Option(
        "hf:ID_OR_FOLDER, openai:NAME, python:FILE.py:OBJECT, baseline:NAME or human. In Python, also a "
        "callable that takes messages, or a Backend.",
        stored=False,
        metavar="MODEL",
    ),
]


def task_names(words: list[str]) -> list[str]:
    """The tasks in a flag's words. Commas or spaces part them, but the path of a file may hold spaces."""
    parts = ",".join(words).split(",")
    return [name for part in parts for name in ([part.strip()] if ".py" in part else part.split())]


def _number_or_word(words: list[str]) -> float | str:
    try:
        return float(words[-1])
    except ValueError:
        return words[-1]


@dataclass(frozen=True, kw_only=True)
class FormOptions(Options):
    """The form of a question and of its reply."""

    cot: Annotated[
        bool, Option("Ask for reasoning, then for the answer.", label="chain of thought", grid=True)
    ] = False
    state: Annotated[
        Literal["image", "text"],
        Option("Show pictures, or say in text what they show.", label="as {}", grid=True),
    ] = "image"
    scoring: Annotated[
        Literal["generate", "structured", "likelihood"],
        Option(
            "Parse a free reply, hold the reply to a JSON schema, or rank the possible ones (hf:).",
            label="{}",
            grid=True,
        ),
    ] = "generate"


@dataclass(frozen=True, kw_only=True)
class PromptOptions(FormOptions):
    """All that decides the prompts of a file."""

    tasks: Annotated[
        AnyTask | Sequence[AnyTask] | None,
        Option(
            "structure, structure-paired, target, counterfactual, perceive, experiment, ladder, imagining, "
            "an installed task's name, FILE.py:OBJECT or, in Python, a Task. By default, those of the "
            "first four that a file supports.",
            stored=False,
            flag="--task",
            metavar="LIST",
            parse=task_names,
            rebase=reference_beside,
        ),
    ] = None
    protocol: Annotated[
        Literal["paper", "strict"],
        Option("Strict prompts withhold what can be read from the picture.", grid=True),
    ] = "paper"
    shots: Annotated[
        Whole | Sequence[Whole],
        Option("How many solved rows come before a question, such as 0,2,4,8.", metavar="LIST"),
    ] = (0,)
    selection: Annotated[
        Literal["random", "balanced"],
        Option("How those rows are drawn. Balanced ones go round the targets.", label="{} shots", grid=True),
    ] = "random"
    graph: Annotated[
        bool, Option("State the causal graph and the scene's laws.", label="no graph", grid=True)
    ] = True
    images: Annotated[bool, Option("Send the pictures.", flag="--no-image", label="no image", grid=True)] = (
        True
    )
    limit: Annotated[Count | None, Option("Ask only the first N query rows of a file.", metavar="N")] = None
    seeds: Annotated[
        Whole | Sequence[Whole],
        Option("For demonstrations, option order and sampling. Scores are averaged.", metavar="LIST"),
    ] = (0,)
    templates: Annotated[
        StrPath | None,
        Option("Jinja templates that replace ours.", stored=False, metavar="DIR", grid=True, rebase=beside),
    ] = None
    scene: Annotated[
        StrPath | None,
        Option(
            "Your own scene, for an experiment's trials or a ladder's probabilities.",
            stored=False,
            metavar="FILE.py",
            rebase=reference_beside,
        ),
    ] = None

    def __post_init__(self) -> None:
        """Lists are put in one order, so that equal options compare equal."""
        for name in ("shots", "seeds"):
            if isinstance(numbers := getattr(self, name), Sized) and len(numbers) > MOST_LISTED:
                raise InputError(f"`{name}` has more than {MOST_LISTED} numbers. Give at most so many.")
        super().__post_init__()
        object.__setattr__(self, "shots", self.all_shots)
        object.__setattr__(self, "seeds", self.all_seeds)
        if self.tasks is not None:
            object.__setattr__(self, "tasks", self.asked)

    @cached_property
    def all_shots(self) -> tuple[int, ...]:
        return tuple(sorted(set(listed(self.shots))))

    @cached_property
    def all_seeds(self) -> tuple[int, ...]:
        return tuple(sorted(set(listed(self.seeds))))

    @cached_property
    def asked(self) -> tuple["Task", ...]:
        """The tasks as objects: the built-in ones in their own order, then the others by name."""
        from ..tasks.loading import BUILT_IN, PAPER_TASKS, load_task

        by_name: dict[str, Task] = {}
        for task in map(load_task, dict.fromkeys(listed(self.tasks or PAPER_TASKS))):
            if by_name.setdefault(task.name, task) is not task:
                raise InputError(f"Two of the tasks are named {task.name!r}. Give one of them another name.")
        in_order = dict.fromkeys([*BUILT_IN, *sorted(by_name)])
        return tuple(by_name[name] for name in in_order if name in by_name)


@dataclass(frozen=True, kw_only=True)
class AskingOptions(Spending, ModelSettings, FormOptions):
    """How a model is asked, whatever the questions."""

    temperature: Annotated[
        "float | str | None",
        Option(
            '0 decodes greedily, and "model" leaves sampling to the model. By default it is "model" for '
            "horizons and experiments, and else 0.",
            stored=False,
            metavar="T|model",
            parse=_number_or_word,
            grid=True,
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.budget is not None and self.price is None:
            raise InputError(NO_PRICE)
        if isinstance(self.temperature, Real) and 0 <= self.temperature < math.inf:
            object.__setattr__(self, "temperature", float(self.temperature))
        elif self.temperature not in (None, OWN_SAMPLING):
            raise InputError(
                f"`temperature` cannot be {self.temperature!r}. Give a number, 0 or more, or {OWN_SAMPLING}."
            )

    def for_model(self, model: object) -> Self:
        """The options for this model. A person or a baseline has no sampling of its own."""
        from ..backends.loading import baseline_of, is_person

        if (is_person(model) or baseline_of(model) is not None) and not isinstance(self.temperature, float):
            return replace(self, temperature=0.0)
        return self


@dataclass(frozen=True, kw_only=True)
class QuestionOptions(AskingOptions, PromptOptions):
    """All that decides the requests about a file."""

    trials: Annotated[
        Annotated[Count, Le(MOST_TRIALS)] | None,
        Option(
            "The most trials in an experiment. By default, as many as baseline:greedy-trials needs to find "
            "about 90% of the scene's graphs.",
            metavar="K",
            label="{} trials",
            grid=True,
        ),
    ] = None

    @property
    def framing(self) -> "Framing":
        from ..tasks.question import Framing

        return Framing(self.protocol, self.graph, self.images, self.state, self.trials, self.scene)

    def temperature_for(self, task: "Task") -> float | None:
        """The temperature of the task's requests. None is the model's own sampling."""
        if self.temperature is None:
            return None if task.multi_turn else 0.0
        return None if isinstance(self.temperature, str) else self.temperature

    def sampled(self, task: "Task") -> bool:
        """Whether any of the task's text may be generated by sampling."""
        return self.temperature_for(task) != 0 and (self.cot or self.scoring != "likelihood")


@dataclass(frozen=True)
class EvalOptions(QuestionOptions):
    """A model, and what it is asked."""

    files: Files
    model: Model

    def __post_init__(self) -> None:
        super().__post_init__()
        if not any(task.multi_turn for task in self.asked):
            if self.trials or (self.scene and not any(task.needs_scene for task in self.asked)):
                raise InputError("`trials` and `scene` are for experiments. Add experiment to `tasks`.")
        elif self.scoring == "likelihood":
            raise InputError('An episode has too many answers to rank. Use `scoring="structured"` for it.')
