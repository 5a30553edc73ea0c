"""What a baseline is, and which ones there are."""

from pkgutil import resolve_name
from typing import Protocol

from ....core.errors import InputError, unknown
from ....datasets.store.pairs import PairsFile
from ....datasets.store.row import Pair
from ...tasks.question import Framing, Question
from ...tasks.records import Answer
from ...tasks.task import Task
from .simple import Slip


class Baseline(Protocol):
    """An answerer that is given questions in place of prompts.

    It is made once for each file of a run, as `Class(pairs, framing)`, and then asked about any task. It may
    learn from the support split, through `task.questions`, and never reads a query row from the file.
    Costly work belongs in the first call that needs it.
    """

    def answer(self, task: Task, question: Question) -> Answer | None:
        """Its answer, or None to decline.

        It depends on the question alone, not on earlier ones, so that a resumed run equals an unbroken
        one. A row's questions come one after another, and have no pictures if the run sends none.
        """


ORACLE, SLIP = "oracle", "slip"
"""The two baselines that are given the truth."""
TRUE_STATE_COPY = "copy-true-state"
"""`copy`, told the factual labels that a strict prompt withholds: faultless perception with no reasoning."""
_BASELINES = {
    "always-no": "simple:AlwaysNo",
    "always-yes": "simple:AlwaysYes",
    "random": "simple:Random",
    "copy": "simple:Copy",
    "seeing": "simple:Seeing",
    "doing": "simple:Doing",
    "blind": "blind.baseline:Blind",
    "probe": "probe.baseline:Probe",  # `probe:path/to/scene.py` gives it a third argument
    "random-trials": "experimenters:RandomTrials",
    "greedy-trials": "experimenters:GreedyTrials",
}


def check_baseline(spec: str) -> None:
    """Raise an `InputError` unless this names a baseline."""
    name, _, argument = spec.partition(":")
    if name == SLIP:
        Slip.parse(argument)
    elif spec not in (ORACLE, *_BASELINES) and not (name == "probe" and argument):
        raise unknown("baseline", spec, [ORACLE, f"{SLIP}:P", *_BASELINES])


def is_sampled(spec: str) -> bool:
    """Whether this baseline's answers depend on the seed."""
    return spec.partition(":")[0] in ("random", "random-trials", SLIP)


class Baselines:
    """The baselines of one file, each made when it is first asked."""

    def __init__(self, pairs: PairsFile, framing: Framing) -> None:
        self._pairs, self._framing = pairs, framing
        self._loaded: dict[str, Baseline] = {}

    def beside(self, task: Task) -> list[str]:
        """Those that are reported beside a model in this task."""
        if "copy" in task.baselines and self._framing.protocol == "strict" and not self._pairs.own_questions:
            return [*task.baselines, TRUE_STATE_COPY]
        return list(task.baselines)

    def answer(self, name: str, task: Task, question: Question, pair: Pair, truth: Answer) -> Answer | None:
        """A baseline's answer. The `pair` and the `truth` are only for those that are meant to know them.

        A row that words its own question never states the drawn outcome, so there `copy` is told it.
        """
        if name == ORACLE:
            return truth
        if name.startswith(f"{SLIP}:"):
            if not pair.steps:
                raise InputError(
                    f"baseline:{name} slips along a row's steps, and the rows of {self._pairs.path} have "
                    "none. Use a scene with steps, such as mirrors."
                )
            steps = pair.steps if question.asks_counterfactual or pair.ladder else 0
            return Slip.parse(name.partition(":")[2]).answer(question.kind, truth, steps, question.key)
        if name == TRUE_STATE_COPY or (name == "copy" and self._pairs.own_questions):
            name, question = "copy", question.with_factual(pair.before.labels)
        if name not in self._loaded:
            check_baseline(name)
            listed, *scene = name.split(":", 1)
            make = resolve_name(f"{__package__}.{_BASELINES[listed]}")
            self._loaded[name] = make(self._pairs, self._framing, *scene)
        return self._loaded[name].answer(task, question)
