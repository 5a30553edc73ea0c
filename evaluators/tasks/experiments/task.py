"""Experiment: the model chooses trials that reveal a hidden graph, then gives the graph and a prediction."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ....datasets.store.pairs import PairsFile
from ....scm import stream
from ....scm.noise import permutation
from ...backends.messages import Picture
from .. import MOST_TRIALS
from ..answers import Labels
from ..metrics import Metric
from ..question import Framing, Question, Shown, TaskRow
from ..records import Answer, FileFacts, Record, Scores
from ..task import Task
from .answers import STOP, Findings, Holds

if TYPE_CHECKING:
    from .laboratory import Laboratory
    from .trials import Setting, System, Trial

TEMPLATE = """\
{% macro holding(held) %}
{% for name, label in held.items() %}{{ name }} = {{ label }}{{ ", " if not loop.last }}{% else %}nothing{% endfor %}
{% endmacro %}
{% if last == "made" %}
That is trial {{ used }}, which holds {{ holding(held) }}.
{% elif last == "illegal" %}
Your move could not be read, or is not allowed. It used up trial {{ used }}, and nothing is held.
{% elif last == "refused" %}
The scene cannot be set in that way. That used up trial {{ used }}, and nothing is held.
{% else %}
Nothing is held.
{% endif %}
{% if asked is none %}
Trials left: {{ left }}. Which of these variables do you hold next, and at which labels: {{ holdable | join(", ") }}?
{% else %}
The trials are over. Give every direct causal link. Then predict a trial that holds {{ holding(asked) }}.
{% endif %}
"""  # noqa: E501


def _laboratory(pairs: PairsFile, framing: Framing) -> Laboratory:
    from .laboratory import laboratory_of  # here, since reading a run needs no scene code

    return laboratory_of(pairs, framing.scene)


def pose(row: TaskRow) -> Iterator[tuple[Question, Answer]]:
    lab = _laboratory(row.pairs, row.framing)
    system, moves = lab.system(row.pair), [move for move in row.moves if move != STOP]
    if len(system.variables) < 2:
        return
    stopped, rest = len(moves) < len(row.moves), system.run({})
    trials = [system.run(move) if isinstance(move, dict) else None for move in moves]
    seen = [rest, *filter(None, trials)]
    last = _outcome(trials[-1]) if trials and not stopped else None
    shown = seen[-1] if last == "made" else rest

    holdable = {each.name: each.labels for each in system.variables if each.target}
    left = row.trials - len(moves)
    context: dict[str, Any] = {"last": last, "held": shown.held, "used": len(moves), "left": left}
    if row.moves:
        context["variables"] = []  # the first turn has described them
    # The references are given the trials' labels, as if they read every picture rightly.
    details = {"seen": [each._asdict() for each in seen], "outcomes": list(map(_outcome, trials))}
    answer: Answer
    if left and not stopped:
        question = row.move(Holds(holdable), details=details, asked=None, holdable=list(holdable), **context)
        answer = STOP
    else:
        held, labels = _trial_to_predict(system, seen, f"{row.pairs.seed}/{row.pair.index}")
        free = Labels({each.name: each.labels for each in system.variables if each.name not in held})
        kind = Findings([each.name for each in system.variables], free)
        question = row.question(kind, details=details | {"asked": held}, asked=held, **context)
        answer = kind.of(system.revealable, labels or {})

    state: Shown = Picture(partial(lab.picture, system, shown.held))
    if row.framing.state == "text":
        state = "\n".join(f"{name}: {label}" for name, label in (shown.labels or {}).items())
    before = state if row.framing.images else None
    variables = tuple(row.pairs.variables[row.pairs.names.index(each.name)] for each in system.variables)
    yield replace(question, variables=variables, before=before, evidence=()), answer


def _outcome(trial: Trial | None) -> str:
    return "illegal" if trial is None else "refused" if trial.labels is None else "made"


def _trial_to_predict(system: System, seen: Sequence[Trial], key: str) -> Trial:
    """The first new trial, of two holds if it can be, in an order that is the same for every model.

    The choice rests only on what the model has seen, so it tells nothing more about the graph.
    """
    settings = system.settings(min(2, len(system.variables) - 1))

    def rank(held: Setting) -> tuple[bool, bool, int]:
        # Holding a variable at the label that it took anyway repeats a trial in all but name.
        repeats = (each.held.items() <= held.items() <= (each.labels or {}).items() for each in seen)
        return any(held == each.held for each in seen), any(repeats), -len(held)

    shuffled = [settings[place] for place in permutation(len(settings), stream("prediction", key))]
    return next(trial for trial in map(system.run, sorted(shuffled, key=rank)) if trial.labels)


def score(given: Answer | None, record: Record, facts: FileFacts) -> Scores:
    outcomes = record["details"]["outcomes"]
    counts = {"trials": len(outcomes), "wasted": len(outcomes) - outcomes.count("made")}
    return Findings.from_record(record, facts).graph_scores(given, record) | counts


def chance(record: Record, facts: FileFacts) -> Scores:
    return Findings.from_record(record, facts).graph_chance(record)


task = Task(
    name="experiment",
    title="Experiments",
    description="The model chooses trials, sees what happens, and then gives the hidden graph.",
    kind=Findings,
    pose=pose,
    default_trials=lambda pairs, framing: _laboratory(pairs, framing).default_trials,
    goal=(
        "Your task is to find out by experiment what causes what. In each trial you hold one or more "
        "variables at labels of your choice, and see what all the variables then do. Each trial starts "
        "afresh: nothing stays held from the one before. After your trials you will give every direct causal "
        "link, and predict a trial that you have not made. One variable is a direct cause of another if "
        "changing it can change the other, even with all the remaining variables held still."
    ),
    template=TEMPLATE,
    score=score,
    chance=chance,
    metrics=[
        Metric("whole_graph", "The graph has every edge that trials can reveal, and no false one."),
        Metric("edge_f1", "The harmonic mean of precision and recall over edges.", label="edge F1"),
        Metric("exact", "The untried setting is predicted with every label right.", label="prediction"),
        Metric("trials", "How many trials were used.", greatest=MOST_TRIALS, lower_is_better=True),
        Metric(
            "wasted",
            "How many trials were lost to moves that were unreadable, illegal or refused.",
            greatest=MOST_TRIALS,
            lower_is_better=True,
        ),
    ],
    baselines=["random-trials", "greedy-trials"],
)
