"""A question before it is put into words: all that its prompt says, and nothing that the prompt withholds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from ...core.errors import InputError
from ...core.files import StrPath
from ...datasets.store.pairs import PairsFile
from ...datasets.store.row import Evidence, Pair, View
from ...scm import VariableSpec
from ...scm.graph import Edge
from ..backends.messages import Picture
from .answers import AnswerKind, IsEdge, Labels, OneOf
from .records import Moves

PROTOCOLS = ("paper", "strict")

Shown = Picture | str
"""A state as the model gets it: its picture, or the text that stands in its place."""
MARK = "\ue000{}\ue001"
"""Stands for the picture of this name in a prompt's text. It is made of private-use characters."""


class StackedPicture(Picture):
    """One of a row's frames or views. Its `source` says where the data file has it."""

    def __init__(self, pair: Pair, source: str) -> None:
        side, stack, slot = source.split("/")
        super().__init__(partial(getattr(pair, side).read, f"{stack}/image", int(slot)))
        self.source = source


@dataclass(frozen=True)
class Framing:
    """What the questions of a run give away."""

    protocol: str = "paper"
    graph: bool = True
    images: bool = True
    state: str = "image"
    trials: int | None = None
    """How many moves a task of several turns allows. None leaves it to the task."""
    scene: StrPath | None = None
    """The file of the scene that draws new pictures, if it is not built in or installed."""


@dataclass(frozen=True)
class Intervention:
    """What a counterfactual sets. The prompt states the label or the value, and the other is None."""

    variable: VariableSpec
    label: str | None = None
    value: float | None = None

    @property
    def new_label(self) -> str:
        """The label as stated, or as it follows from the value and the stated boundaries."""
        return str(self.label) if self.value is None else self.variable.label(self.value)

    @property
    def text(self) -> str:
        """The new label or value, as the prompt writes it."""
        if self.value is None:
            return self.new_label
        rounded = f"{self.value + 0.0:.{max(self.variable.decimals, 0)}f}"  # + 0.0 turns -0.0 into 0.0
        return f"{rounded if abs(float(rounded) - self.value) < 1e-9 else self.value} {self.variable.unit}"


@dataclass(slots=True)
class Question:
    """One question, as `TaskRow.question` makes it. Templates and baselines are given this, not the row."""

    kind: AnswerKind
    subject: tuple[str, ...] | None
    """Tells it from the other questions of its row."""
    variables: tuple[VariableSpec, ...]
    """The row's visible variables or, if it words its own question, those that are asked about."""
    key: str
    """Names the row and the seed, for seeding random choices. It is not part of the prompt."""
    before: Shown | None
    after: Shown | None
    evidence: tuple[tuple[str, Shown], ...]
    """An episode's pictures, each with the variable that it tries."""
    edges: tuple[Edge, ...] | None
    """The graph, if the prompt states it."""
    laws: str
    intervention: Intervention | None
    context: Mapping[str, Any]
    """The task's own template variables, with a mark for each of its `pictures`."""
    details: Mapping[str, Any] | None
    """Kept in the record for the task's scoring. It is not part of the prompt."""
    supposition: str = ""
    """An intervention in the scene's own words, which complete "Suppose that ..."."""
    is_move: bool = False
    """Whether its answer decides the next turn, and is not scored."""
    pictures: Mapping[str, Picture] = field(default_factory=dict)
    """The task's own, each named for its place among the template variables, such as "frames 2"."""
    confounded: tuple[tuple[str, ...], ...] = ()
    """The groups of variables that have a hidden cause in common. It is stated with the `edges`."""

    @property
    def shown(self) -> dict[str, Shown | None]:
        """All that a template can place, by name."""
        evidence = {f"evidence: {name}": state for name, state in self.evidence}
        return {"before": self.before, "after": self.after, **evidence, **self.pictures}

    @property
    def options(self) -> tuple[str, ...]:
        """The options of a `OneOf`, in the order offered."""
        return tuple(self.kind.options) if isinstance(self.kind, OneOf) else ()

    @property
    def asks_counterfactual(self) -> bool:
        """Whether it states an intervention, and asks for the labels that variables would then have."""
        if not ((self.intervention or self.supposition) and isinstance(self.kind, Labels)):
            return False
        return self.kind.belong_to({variable.name: variable for variable in self.variables})

    @property
    def edge(self) -> Edge | None:
        """The (cause, effect) that an `IsEdge` asks about."""
        return self.kind.edge if isinstance(self.kind, IsEdge) else None

    @property
    def labels(self) -> Mapping[str, Sequence[str]]:
        """The names that a `Labels` asks about, each with its possible labels."""
        return self.kind.labels if isinstance(self.kind, Labels) else {}

    @property
    def factual(self) -> Mapping[str, str] | None:
        """The labels before the intervention, if the prompt states them."""
        return self.kind.factual if isinstance(self.kind, Labels) else None

    def with_factual(self, labels: Mapping[str, str]) -> "Question":
        """The question as it would be if its prompt stated the labels before the intervention."""
        own = {variable.name: labels[variable.name] for variable in self.variables}
        return replace(self, kind=Labels(self.labels, own)) if self.labels else self


class TaskRow:
    """One row of a data file, as a task's `pose` receives it."""

    def __init__(
        self,
        pairs: PairsFile,
        pair: Pair,
        framing: Framing,
        seed: int,
        shows_after: bool,
        moves: Moves = (),
        trials: int = 0,
    ) -> None:
        self.pair: Pair = pair
        """The row itself: its variables, graph and target, and its states before and after."""
        self.pairs: PairsFile = pairs
        """The file that the row is in."""
        self.strict: bool = framing.protocol == "strict"
        """Whether the protocol is strict, so that prompts must not state what a picture shows."""
        self.framing: Framing = framing
        """How the run asks: with pictures, with text or with neither."""
        self.moves: Moves = moves
        """In a task of several turns, the answer to each move so far. None is one that could not be read."""
        self.trials: int = trials
        """How many moves it may have in all."""
        self._key = f"{pairs.scene}/{pairs.seed}/{pair.index}/{seed}"
        as_text, shown = framing.state == "text", framing.images

        def side(view: View) -> Shown:
            return _state_text(pair, view) if as_text else Picture(view.read_image, pairs.min_size)

        # A row's questions share their pictures, so each picture is hashed and encoded once.
        self._before = side(pair.before) if shown else None
        self._after = side(pair.after) if shown and shows_after else None
        self._evidence = tuple(
            (trial.name, _evidence_text(pair, trial) if as_text else Picture(trial.read_image))
            for trial in pair.evidence
            if shown
        )

    @property
    def intervention(self) -> Intervention | str:
        """The row's intervention: the exact value under the strict protocol, and else the label.

        A row that words its own question has it as a clause, which completes "Suppose that ...".
        """
        pair = self.pair
        if pair.intervention:
            return pair.intervention
        target = next(variable for variable in pair.variables if variable.name == pair.target)
        if self.strict and target.unit:
            return Intervention(target, value=pair.after.values[pair.target])
        return Intervention(target, label=pair.after.labels[pair.target])

    def pictures(
        self, stack: Literal["frames", "views"], side: Literal["before", "after"] = "before"
    ) -> list[Picture]:
        """The frames of one side's motion, or its other views, to give to `question`.

        Raises:
            InputError: If the file was generated without them.
        """
        if not (column := self.pairs.layout.image_columns.get(f"{side}/{stack}/image")):
            raise InputError(
                f"{self.pairs.path} has no {side} {stack}. Generate it with `frames` or `views`."
            )
        return [StackedPicture(self.pair, f"{side}/{stack}/{slot}") for slot in range(column.shape[0])]

    def question(
        self,
        kind: AnswerKind,
        *,
        subject: str | Sequence[str] | None = None,
        intervention: Intervention | str | None = None,
        laws: bool = False,
        details: Mapping[str, Any] | None = None,
        **context: Any,
    ) -> Question:
        """A question about this row, with the pictures and the graph that the run's settings allow.

        Args:
            kind: Its possible answers, such as `OneOf(["left", "right"])`.
            subject: What it is about, such as a variable's name. A row with several questions needs a
                different one for each.
            intervention: The intervention that it states. The template gets `target` and `value` or, if it
                is a clause, `supposition`.
            laws: Whether to state the scene's laws. They are withheld whenever the graph is.
            details: JSON for the task's `score`, which finds it in `record["details"]`.
            **context: Further variables for the task's template. A `Picture` among them, or in a list or
                dictionary, is sent where the template writes it. `before=None` leaves that picture out.
        """
        pictures: dict[str, Picture] = {}
        context = {name: self._marked(value, name, pictures) for name, value in context.items()}
        if self.strict:
            kind = kind.shuffled(self._key)
        tell_graph = self.framing.graph and self.pairs.fixed_graph and not kind.asks_graph
        # A fixed scene's laws spell out its graph. Another scene's laws say how any graph works.
        tell_laws = not self.pairs.fixed_graph or (laws and tell_graph)
        question = Question(
            kind=kind,
            subject=(subject,) if isinstance(subject, str) else tuple(map(str, subject)) if subject else None,
            variables=self.pair.asked_variables,
            key=self._key,
            before=self._before,
            after=self._after,
            evidence=self._evidence,
            edges=self.pair.edges if tell_graph else None,
            laws=self.pairs.words.laws if tell_laws else "",
            intervention=None if isinstance(intervention, str) else intervention,
            supposition=intervention if isinstance(intervention, str) else "",
            context=context,
            details=details,
            pictures=pictures,
            confounded=self.pair.confounded if tell_graph else (),
        )
        question.subject = question.edge or question.subject
        if self.pairs.own_questions and question.labels:  # such a row may have hundreds of variables
            by_name = {variable.name: variable for variable in self.pair.variables}
            question.variables = tuple(by_name[name] for name in question.labels if name in by_name)
        return question

    def _marked(self, value: Any, name: str, pictures: dict[str, Picture]) -> Any:
        """The value with a mark in place of each picture, which is added to `pictures`."""
        if type(value) is dict:
            return {key: self._marked(each, f"{name} {key}", pictures) for key, each in value.items()}
        if type(value) in (list, tuple):
            return type(value)(self._marked(each, f"{name} {k}", pictures) for k, each in enumerate(value, 1))
        if not isinstance(value, Picture):
            return value
        if not self.framing.images:
            return ""
        if self.framing.state == "text":
            raise InputError(
                f'The task shows the picture {name!r}, so it cannot be asked with `state="text"`. Let it '
                'give a text in its place if row.framing.state is "text".'
            )
        pictures[name] = value
        return MARK.format(name)

    def move(self, kind: AnswerKind, **context: Any) -> Question:
        """Like `question`, for a turn whose answer is added to `moves` before `pose` is called again."""
        return replace(self.question(kind, subject=f"move {len(self.moves) + 1}", **context), is_move=True)


def _state_text(pair: Pair, view: View) -> str:
    """One side of a pair: the scene's own text if the file has one, and else a line for each variable."""
    if view.text:
        return view.text
    lines = [_line(each, view.labels[each.name], view.values[each.name]) for each in pair.variables]
    lines += [f"{each.name}: {each.amount(view.values[each.name])}" for each in pair.unlabelled]
    lines += [f"{each.phrase}: {each.label}" for each in view.inputs.values()]
    return "\n".join(lines)


def _evidence_text(pair: Pair, trial: Evidence) -> str:
    """One picture of an episode's evidence. The file holds its labels, and its caption says what is tried."""
    return "\n".join(f"{each.name}: {trial.labels[each.name]}" for each in pair.variables)


def _line(variable: VariableSpec, label: str, value: float) -> str:
    shown = f"{variable.amount(value)} ({label})" if variable.unit else label
    return f"{variable.name}: {shown}"
