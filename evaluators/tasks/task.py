"""A task: how a row becomes questions, the kind of their answers, and the metrics.

`TaskSpec` is the part that a run stores. `Task` adds the code.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from ...core.errors import InputError, unknown
from ...core.user_code import blaming
from ...datasets.store.design import ROW_KINDS
from ...datasets.store.pairs import PairsFile
from ...datasets.store.row import Pair
from .answers import KINDS, MOST_ANSWERS, USERS_KIND, AnswerKind
from .metrics import Metric, mean_scores
from .question import PROTOCOLS, Framing, Question, TaskRow
from .records import Answer, AnswerLine, FileFacts, Moves, Record, Scores

CHANCE = "chance"
_HEADLINE_KEYS = (*PROTOCOLS, "episodes", "steps")
_FOLDER = Path(__file__).parent


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskSpec:
    """What a task declares. A run stores it, so it can be scored and reported without the task's code."""

    name: str
    kind: Annotated[type[AnswerKind], BeforeValidator(lambda stored_name: KINDS.get(str(stored_name)))]
    title: str = ""
    description: str = ""
    shows_after: bool = False
    metrics: Sequence[Metric] = (Metric("accuracy", "The share of right answers."),)
    headlines: Mapping[str, str] = field(default_factory=dict)
    baselines: Sequence[str] = ("blind",)
    perception: str = ""
    own_scores: bool = False
    """Whether some of its scores come from its own code, or from a user's kind of answer."""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch(r"\w[\w-]*", self.name)):
            raise InputError(f"A task cannot be named {self.name!r}. Use letters, digits and hyphens.")
        if not (self.metrics and all(isinstance(metric, Metric) for metric in self.metrics)):
            raise InputError(f"The metrics of the task {self.name!r} must be a list of dolab.Metric.")
        for setting, name in self.headlines.items():
            self.metric(name)
            if setting not in _HEADLINE_KEYS:
                raise unknown("key of a task's headlines", setting, _HEADLINE_KEYS)
        object.__setattr__(self, "title", self.title or self.name)

    @property
    def asks_graph(self) -> bool:
        """Whether its answers are the row's graph."""
        return self.kind.asks_graph

    @property
    def has_users_kind(self) -> bool:
        """Whether its kind of answer is a user's, whose code a stored run lacks."""
        return self.kind.stored_name == USERS_KIND

    def metric(self, name: str) -> Metric:
        """Its metric of this name."""
        by_name = {metric.name: metric for metric in self.metrics}
        if name not in by_name:
            raise unknown(f"metric of the task {self.name!r}:", name, by_name)
        return by_name[name]

    def headline(self, protocol: str, facts: FileFacts) -> str:
        """The name of the metric to quote."""
        for_file = None if facts.fixed_graph else self.headlines.get("steps" if facts.steps else "episodes")
        return self.headlines.get(protocol) or for_file or self.metrics[0].name

    def scores(self, record: Record, facts: FileFacts, baseline: str | None = None) -> Scores:
        """One question's scores: the model's, or those of "chance" or of a baseline in the record."""
        if self.own_scores:
            return record["baseline_scores"][baseline] if baseline else record["scores"]
        return self._kind_scores(record, facts, baseline)

    def _kind_scores(self, record: Record, facts: FileFacts, baseline: str | None) -> Scores:
        kind = self.kind.from_record(record, facts)
        if baseline == CHANCE:
            return kind.chance(record["answer"])
        return kind.scores(_given(record, baseline), record["answer"])

    @property
    def can_score(self) -> bool:
        """Whether it can score an answer that the run has not scored already."""
        return not self.own_scores

    def read(self, record: Record, facts: FileFacts) -> Record:
        """A copy of the record, with `parsed`, `status` and `scores` as the parser now reads its reply."""
        with self._users_errors():
            return self.scored(with_reading(record, self.kind.from_record(record, facts), facts), facts)

    def scored(self, record: Record, facts: FileFacts) -> Record:
        """A copy of the record, with all that follows from its `parsed` answer."""
        scored = record | {"scores": self.scores(record, facts)}
        if self.has_users_kind:
            scored["shown"] = self._shown_by_kind(record, facts)
        return scored

    def answer_lines(self, record: Record, facts: FileFacts) -> list[AnswerLine]:
        """The answer that was given beside the right one, for a reader."""
        return record.get("shown") or self._shown_by_kind(record, facts)

    def _shown_by_kind(self, record: Record, facts: FileFacts) -> list[AnswerLine]:
        kind = self.kind.from_record(record, facts)

        def parts(answer: Answer | None) -> dict[str, str]:
            shown = {} if answer is None else kind.show(answer)
            return shown if isinstance(shown, dict) else {"": shown}

        given = parts(record["parsed"])
        return [(name, given.get(name), truth) for name, truth in parts(record["answer"]).items()]

    def _users_errors(self) -> AbstractContextManager[None]:
        return nullcontext()

    def to_json(self) -> dict[str, Any]:
        """The declaration, as run.json and summary.json hold it."""
        return {each.name: getattr(self, each.name) for each in fields(TaskSpec)} | {
            "kind": self.kind.stored_name,
            "metrics": [asdict(metric) for metric in self.metrics],
            "headlines": dict(self.headlines),
            "baselines": list(self.baselines),
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class Task(TaskSpec):
    """A task for vision-language models. Give it to `evaluate` in `tasks`.

    Args:
        name: Its name in records and tables.
        kind: The class of its answers: `YesNo`, `IsEdge`, `OneOf`, `WhichTarget`, `Labels`, `Probability`,
            or your own subclass of `AnswerKind`.
        pose: Takes a `TaskRow` and yields each question of that row with its right answer. It yields
            nothing to skip the row, and must give the same result each time.
        goal: What the model is to do. It ends the introduction, which is said once.
        template: The Jinja text of one question. The pictures come before it, and the kind's instruction
            after it.
        title: Its heading in a report.
        description: A sentence or two under that heading.
        shows_after: Whether the model sees the picture after the intervention, besides the one before.
        metrics: What is reported. The first is the headline, which is the one to quote.
        headlines: Another headline metric's name for "paper", "strict", "episodes" or scenes with "steps".
        baselines: The baselines that are reported beside every model. Chance always is.
        perception: The name of a task that asks only for the facts that this one's answers depend on. A
            report shows the two side by side.
        score: Takes an answer (None if unreadable), its `Record` and the `FileFacts`, and returns further
            scores by name, for metrics to use. It may leave out a score that the question does not define.
        chance: Takes a `Record` and the `FileFacts`, and returns the expected `score` of a uniform guess.
            Without it, `score` is averaged over all possible answers, of which there may be 1,024, or over
            so many guesses if they cannot be listed.
        template_name: The name of the file in `templates` that replaces `template`, if it is not `name`.
        default_trials: Makes it a task of several turns. It takes the file and the `Framing`, and returns how
            many moves are allowed unless the run gives `trials`. `pose` then yields one turn at a time:
            `row.move(...)` with the move that the oracle makes, or the question that is scored.
        interventions: What a row may have for the task to have a meaning on it, among "hard", "soft",
            "several" targets and "none". It is not asked about a file with other rows.
        needs_change: Whether it is asked only about rows whose target plainly changes its label, which
            unbiased sampling does not ensure. By default it is if the task `shows_after`.
        needs_scene: Whether `pose` may load the scene that the run's `scene` names.

    Raises:
        InputError: If the name, kind, metrics, headlines or interventions are not valid.
    """

    pose: Callable[[TaskRow], Iterable[tuple[Question, Answer]]]
    goal: str
    template: str
    score: Callable[[Answer | None, Record, FileFacts], Scores] | None = None
    chance: Callable[[Record, FileFacts], Scores] | None = None
    template_name: str = ""
    default_trials: Callable[[PairsFile, Framing], int] | None = None
    interventions: Sequence[str] = ("hard",)
    needs_change: bool | None = None
    needs_scene: bool = False
    own_scores: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_kind()
        object.__setattr__(self, "own_scores", bool(self.score or self.multi_turn or self.has_users_kind))
        for name in self.interventions:
            if name not in ROW_KINDS:
                raise unknown("kind of intervention", name, ROW_KINDS)

    def _check_kind(self) -> None:
        kind, about = self.kind, f"The kind of the task {self.name!r}"
        if not (isinstance(kind, type) and issubclass(kind, AnswerKind)):
            raise InputError(f"{about} must be a class, such as dolab.YesNo or your own dolab.AnswerKind.")
        if not self.has_users_kind:
            return
        if any(base.stored_name != USERS_KIND for base in kind.__mro__ if issubclass(base, AnswerKind)):
            raise InputError(f"{about} cannot extend a built-in kind. Subclass dolab.AnswerKind itself.")
        if "__dataclass_fields__" not in vars(kind):
            raise InputError(f"{about} must be a dataclass. Put @dataclass(frozen=True) above it.")
        if taken := sorted({each.name for each in fields(kind)} & {*dir(AnswerKind)} - {"instruction"}):
            raise InputError(f"{about} has a field {taken[0]!r}, and so has dolab.AnswerKind. Rename it.")
        own = {name for base in kind.__mro__ if base is not AnswerKind for name in vars(base)}
        if not (own >= {"instruction", "answers"} or own >= {"instruction", "answer_schema", "guess"}):
            raise InputError(f"{about} needs an instruction, and answers() or answer_schema() and guess().")

    def reason_to_skip(self, pairs: PairsFile) -> str:
        """Why it has no meaning on this file's rows. Empty if it has one."""
        found = [ROW_KINDS[kind] for kind in pairs.design.row_kinds if kind not in self.interventions]
        if self.kind.asks_target and len(pairs.design.targets) == 1:
            found.append("the same target")
        if not any(variable.target and variable.askable for variable in pairs.variables):
            found.append("targets with no labels")
        if not found:
            return ""
        return f"The {self.name} task has no meaning on {pairs.path}, whose rows have {found[0]}."

    @property
    def multi_turn(self) -> bool:
        """Whether the model makes moves before its question."""
        return self.default_trials is not None

    def trials(self, pairs: PairsFile, framing: Framing) -> int:
        """How many moves it allows in an episode of this file."""
        return (framing.trials or self.default_trials(pairs, framing)) if self.default_trials else 0

    @property
    def can_score(self) -> bool:
        return True

    def scores(self, record: Record, facts: FileFacts, baseline: str | None = None) -> Scores:
        if self.multi_turn and baseline and baseline != CHANCE:  # it played an episode of its own
            return record["baseline_scores"][baseline]
        if not self.own_scores:
            return self._kind_scores(record, facts, baseline)
        with self._users_errors():
            scores = self._kind_scores(record, facts, baseline) | self._own_scores(record, facts, baseline)
            scores = {name: float(value) for name, value in scores.items()}
        for name in scores:
            if not isinstance(name, str):
                raise InputError(
                    f"The task {self.name!r} gave a score the key {name!r}. Use a metric's name."
                )
        for metric in self.metrics:
            if not 0 <= scores.get(metric.of, 0) <= metric.greatest:
                raise InputError(
                    f"The task {self.name!r} scored {scores[metric.of]} for {metric.of!r} in row "
                    f"{record['index']}. Keep it from 0 to the metric's greatest, {metric.greatest:g}."
                )
        return scores

    def _own_scores(self, record: Record, facts: FileFacts, baseline: str | None) -> Scores:
        if self.score is None:
            return {}
        if baseline != CHANCE:
            return self.score(_given(record, baseline), record, facts)
        if self.chance:
            return self.chance(record, facts)
        kind = self.kind.from_record(record, facts)
        if kind.count() > MOST_ANSWERS:
            raise InputError(
                f"A question of the task {self.name!r} has {kind.count()} possible answers, which is too "
                "many to score one by one. Give the task a chance function."
            )
        return mean_scores([self.score(answer, record, facts) for answer in kind.sample(record["answer"])])

    def questions(
        self, pairs: PairsFile, pair: Pair, framing: Framing, seed: int = 0, moves: Moves = ()
    ) -> list[tuple[Question, Answer]]:
        """A row's questions, each with its right answer. Of several turns, it is the one after `moves`.

        A row that is not legible has none, nor has one whose target has no labels.

        Raises:
            InputError: If `pose` fails, or yields what the task does not declare.
        """
        needs_change = self.shows_after if self.needs_change is None else self.needs_change
        if not pair.askable or (needs_change and not pair.clear):
            return []
        with self._users_errors():
            row = TaskRow(pairs, pair, framing, seed, self.shows_after, moves, self.trials(pairs, framing))
            posed = list(self.pose(row) or ())
            problem = self._problem(posed, row)
        if problem:
            raise InputError(f"The task {self.name!r}, in row {pair.index} of {pairs.path}: {problem}.")
        return posed

    def play(
        self,
        pairs: PairsFile,
        pair: Pair,
        framing: Framing,
        seed: int = 0,
        choose: Callable[[Question, Answer], Answer | None] = lambda question, answer: answer,
    ) -> list[tuple[Question, Answer]]:
        """The questions that are scored, once `choose` has made any moves. By default it is the oracle."""
        moves: Moves = ()
        while (posed := self.questions(pairs, pair, framing, seed, moves)) and posed[0][0].is_move:
            moves = (*moves, choose(*posed[0]))
        return posed

    def _problem(self, posed: Sequence[Any], row: TaskRow) -> str:
        for each in posed:
            if not (isinstance(each, tuple) and len(each) == 2 and isinstance(each[0], Question)):
                return "pose must yield pairs of row.question(...) and the right answer"
            question, answer = each
            if question.is_move and len(row.moves) >= row.trials:
                return f"it asks for more than the {row.trials} moves that default_trials or `trials` allows"
            if self.multi_turn and (len(posed) > 1 or (question.subject and not question.is_move)):
                return "a task of several turns yields one question at a time, with no subject"
            if not question.is_move and type(question.kind) is not self.kind:
                return f"a question's kind must be a {self.kind.__name__}(...), as the task declares"
            if not question.kind.allows(answer):
                example = next(iter(question.kind.answers()), question.kind.answer_schema())
                return f"the right answer, {answer!r}, is not among the possible ones, such as {example!r}"
        if row.moves and not posed:
            return "pose yields nothing after a move"
        if len(posed) > 1 and len({question.subject for question, _ in posed} - {None}) < len(posed):
            return "a row with several questions needs a different subject for each"
        return ""

    def _users_errors(self) -> AbstractContextManager[None]:
        return blaming(self._users_file) if self._users_file else nullcontext()

    @cached_property
    def _users_file(self) -> Path | None:
        code = getattr(self.pose, "__code__", None)
        return Path(code.co_filename) if code and _FOLDER not in Path(code.co_filename).parents else None


def is_right(record: Record) -> bool:
    """Whether the answer that was given is wholly right."""
    return record["parsed"] == record["answer"] or record["scores"].get("accuracy") == 1


def with_reading(record: Record, kind: AnswerKind, facts: FileFacts) -> Record:
    """A copy of the record, with the `parsed` and `status` that its reply has as an answer of this kind."""
    read, status = record.copy(), record["status"]
    # The last answer counts, so more text could have changed any reply that was cut, but for a closed object.
    read["parsed"] = kind.read_json(record["reply"]) if status == "truncated" else None
    if status in ("ok", "unparsed"):
        read["parsed"] = kind.read(record["reply"], record, facts)
        read["status"] = "unparsed" if read["parsed"] is None else "ok"
    return read


def _given(record: Record, baseline: str | None) -> Answer | None:
    return record["baselines"][baseline] if baseline else record["parsed"]
