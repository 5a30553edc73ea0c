"""References for experiments: each chooses trials, and then infers exactly from the labels that it saw."""

import logging

from ....datasets.store.pairs import PairsFile
from ....scm import stream
from ...tasks.experiments.answers import STOP, Findings
from ...tasks.experiments.hypotheses import TOO_LARGE
from ...tasks.experiments.laboratory import laboratory_of
from ...tasks.experiments.policies import at_random, greedy
from ...tasks.experiments.trials import Trial
from ...tasks.question import Framing, Question
from ...tasks.records import Answer
from ...tasks.task import Task

_log = logging.getLogger(__name__)


class GreedyTrials:
    """It knows how the scene draws its models, and is never given the row's. It declines other tasks."""

    choose = staticmethod(greedy)

    def __init__(self, pairs: PairsFile, framing: Framing) -> None:
        self._hypotheses = laboratory_of(pairs, framing.scene).hypotheses
        if not self._hypotheses.can_infer:
            _log.warning("Exact inference declines %s, because it %s.", pairs.scene, TOO_LARGE)

    def answer(self, task: Task, question: Question) -> Answer | None:
        if not (task.kind.follows_trials and question.details and self._hypotheses.can_infer):
            return None
        seen = [Trial(**each) for each in question.details["seen"]]
        if isinstance(question.kind, Findings):
            known = self._hypotheses.given(question.variables, seen)
            return question.kind.of(known.graph(), known.outcome(question.details["asked"]))
        rng = stream("trials", question.key, question.subject)
        return self.choose(self._hypotheses, question.variables, seen, rng) or STOP


class RandomTrials(GreedyTrials):
    choose = staticmethod(at_random)
