"""The blind baseline: it learns from the support split, and sees all that a prompt says but no pixel."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from .....datasets.store.pairs import PairsFile
from .....datasets.store.row import Pair
from .....scm.graph import Edge
from ....tasks.question import Framing, Question
from ....tasks.records import Answer
from ....tasks.task import Task
from .generic import GenericVotes
from .stated import StatedVotes
from .views import Order, Outcome, View, share_of_range
from .votes import Context, Example, Votes

MOST_PAIRS, MOST_EPISODES = 8000, 2000
"""The support rows that it learns from, which bounds its time and memory on a large file."""
MOST_GRAPHS = 64  # support rows for structure, where they all have one graph
SURE = 3.0  # standard errors by which an edge's own votes must overrule the likeliest graph
OWN, ALIKE, OVERWRITTEN = (0, 0), (1, 0), (0, 1)
"""The facts that say where an example comes from, so that cross-validation can weigh each source."""

Solved = tuple[Question, Any]
"""A support row's question with its answer."""


class _Learned(NamedTuple):
    view: View
    groups: dict[Hashable, Votes]


class Blind:
    """For each task, the best of several kernel votes by cross-validation.

    It aims at each task's headline: the likeliest whole counterfactual under the strict protocol, and each
    variable's likeliest label under the paper's.
    """

    def __init__(self, pairs: PairsFile, framing: Framing) -> None:
        self.pairs, self.framing = pairs, framing
        self._learned: dict[Hashable, _Learned] = {}
        self._stated = cache(lambda task: StatedVotes(self._first_questions(task), pairs.hides_graph))
        self._generic = cache(lambda task: GenericVotes(self._all_questions(task)))
        self._graph = lru_cache(maxsize=1)(_graph)  # on a fixed graph, every row gets the same
        self._last_graph: tuple[Hashable, set[Edge]] = (None, set())

    def answer(self, task: Task, question: Question) -> Answer:
        if edge := question.edge:
            if self._last_graph[0] != (row := (task, question.key)):
                self._last_graph = (row, self._guess_graph(task, question))
            return "yes" if edge in self._last_graph[1] else "no"
        if not _has_own_learner(task, question):
            return self._generic(task).answer(question)
        if question.factual:
            return self._stated(task).answer(question)
        slots, votes, context = self._line_up(task, question)
        best: Any = votes.outcomes[int(votes.weights(context).argmax())] if votes else ()
        if question.intervention is None:
            return slots[best[0]] if best else question.options[0]
        labels = {each.name: each.labels[0] for each in question.variables}  # for want of an example
        labels |= dict(zip(slots, best, strict=False))
        return labels | {question.intervention.variable.name: question.intervention.new_label}

    def _guess_graph(self, task: Task, question: Question) -> set[Edge]:
        slots, votes, context = self._line_up(task, question)
        edges = self._graph(votes, context, len(slots)) if votes else set()
        return {(slots[cause], slots[effect]) for cause, effect in edges}

    def _line_up(self, task: Task, question: Question) -> tuple[list[str], Votes | None, Context]:
        """The question's variables by slot, the votes of support questions like it, and its context."""
        # Tasks that differ only in their pictures are the same to it.
        if task.pose not in self._learned:
            self._learned[task.pose] = self._learn(task, question)
        view, groups = self._learned[task.pose]
        return view.slots(question), groups.get(view.group(question)), _context(view, question)

    def _support(self, task: Task) -> Iterator[Pair]:
        most = MOST_GRAPHS if task.asks_graph else MOST_PAIRS
        if not self.pairs.fixed_graph:
            most = MOST_EPISODES
        return (self.pairs[int(position)] for position in self.pairs.legible_positions("support")[:most])

    def _all_questions(self, task: Task) -> Iterator[Solved]:
        for pair in self._support(task):
            yield from task.questions(self.pairs, pair, self.framing)

    def _first_questions(self, task: Task) -> Iterator[Solved]:
        """A question of each support row, with its answer. For an edge that is the row's whole graph."""
        for pair in self._support(task):
            for question, answer in task.questions(self.pairs, pair, self.framing)[:1]:
                yield question, pair.edges if question.edge else answer

    def _learn(self, task: Task, asked: Question) -> _Learned:
        alike, solved = self.pairs.hides_graph, list(self._first_questions(task))
        orders: list[Order] = ["symmetric"] if alike and asked.intervention else []
        orders += ["option", "name"] if asked.options else ["name"]
        orders += ["evidence"] if asked.evidence else []
        views = [View(order, alike) for order in orders]
        best = max(views, key=lambda view: self._validate(task, view, solved)) if views[1:] else views[0]
        return self._fit(task, best, solved)

    def _validate(self, task: Task, view: View, solved: list[Solved]) -> float:
        """Two-fold cross-validation. A kernel's own merit flatters the view with the most facts to tune."""
        total, half = 0.0, len(solved) // 2
        for fitted, held in ((solved[:half], solved[half:]), (solved[half:], solved[:half])):
            groups = self._fit(task, view, fitted).groups
            for question, answer in held:
                if votes := groups.get(view.group(question)):
                    total += votes.score(_context(view, question), view.outcome(question, answer))
        return total

    def _fit(self, task: Task, view: View, solved: list[Solved]) -> _Learned:
        examples: dict[Hashable, list[Example]] = defaultdict(list)
        ways: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)
        for question, answer in solved:
            group, outcome = view.group(question), view.outcome(question, answer)
            examples[group].append(Example(_context(view, question), outcome))
            if outcome not in ways[group]:
                ways[group][outcome] = view.ways(question, outcome)
        if solved and _borrows(view, solved[0][0]):
            for group, example in self._borrowed(task):
                examples[group].append(example)
        return _Learned(view, {group: Votes(found, ways[group]) for group, found in examples.items()})

    def _borrowed(self, task: Task) -> Iterator[tuple[Hashable, Example]]:
        """More examples for a strict counterfactual, from the before states of rows with other targets.

        A state shows what goes with each of its own values, and with a variable overwritten it shows
        what setting that variable would leave if it caused nothing.
        """
        for pair in self._support(task):
            labels = tuple(pair.before.labels[each.name] for each in pair.variables)
            for slot, variable in enumerate(pair.variables):
                if not variable.target or variable.name == pair.target:
                    continue
                value = pair.before.values[variable.name]
                alike = Context(ALIKE, share_of_range(variable, value)) if variable.unit else Context(ALIKE)
                yield (labels[slot], len(labels), slot), Example(alike, labels, asked=False)
                for label in variable.labels:
                    if label != labels[slot]:
                        outcome = (*labels[:slot], label, *labels[slot + 1 :])
                        yield (label, len(labels), slot), Example(Context(OVERWRITTEN), outcome, asked=False)


def _has_own_learner(task: Task, question: Question) -> bool:
    """Whether it is its row's only question, and asks for the target or for a whole counterfactual."""
    if question.subject or question.supposition:
        return False
    if question.asks_counterfactual:
        return len(question.variables) == len(question.labels) == len(question.factual or question.labels)
    return task.kind.asks_target and question.intervention is None


def _borrows(view: View, question: Question) -> bool:
    return question.intervention is not None and not view.variables_alike


def _context(view: View, question: Question) -> Context:
    context = view.context(question)
    return context._replace(facts=OWN) if _borrows(view, question) else context


def _graph(votes: Votes, context: Context, count: int) -> set[tuple[int, int]]:
    """The likeliest graph, changed wherever that clearly raises the expected balanced accuracy."""
    graphs: list[Any] = votes.outcomes
    weights = votes.weights(context)
    likeliest: Outcome = graphs[int(weights.argmax())]
    present = np.zeros((len(graphs), count, count), bool)
    for number, edges in enumerate(graphs):
        for cause, effect in edges:
            present[number, cause, effect] = True
    sizes = present.sum(axis=(1, 2), keepdims=True)
    gains = np.where(present, 1 / np.maximum(sizes, 1), -1 / np.maximum(count * (count - 1) - sizes, 1))
    sureness = np.tensordot(weights, gains, 1) / np.sqrt(np.tensordot(weights, gains**2, 1))
    kept = {edge for edge in likeliest if sureness[edge] > -SURE}
    return kept | {(int(cause), int(effect)) for cause, effect in np.argwhere(sureness > SURE)}
