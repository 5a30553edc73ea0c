"""The blind counterfactual when the prompt states the factual labels: a vote for each variable by itself."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import lru_cache

from ....tasks.question import Question
from .views import evidence_ranks
from .votes import Context, Example, Votes

UNCHANGED = None


class StatedVotes:
    """Each variable's likeliest label. Variables that are alike share their examples."""

    def __init__(self, solved: Iterable[tuple[Question, Mapping[str, str]]], variables_alike: bool) -> None:
        self.variables_alike = variables_alike
        plain: dict[Hashable, list[Example]] = defaultdict(list)
        relative: dict[Hashable, list[Example]] = defaultdict(list)
        for question, answer in solved:
            for name, old, group, context in self._cases(question):
                plain[group].append(Example(context, answer[name]))
                relative[group].append(Example(context, UNCHANGED if answer[name] == old else answer[name]))
        # A variable is foreseen either by its new label or by its not changing, whichever validates better.
        self._votes = {
            group: max(Votes(relative[group]), Votes(plain[group]), key=lambda votes: votes.merit)
            for group in plain
        }
        self._likeliest = lru_cache(maxsize=4096)(self._vote)

    def answer(self, question: Question) -> dict[str, str]:
        assert question.factual is not None and question.intervention is not None
        labels = {**question.factual, question.intervention.variable.name: question.intervention.new_label}
        for name, old, group, context in self._cases(question):
            labels[name] = self._likeliest(old, group, context)
        return labels

    def _vote(self, old: str, group: Hashable, context: Context) -> str:
        if (votes := self._votes.get(group)) is None:
            return old
        tally: dict[str, float] = defaultdict(float)
        for outcome, weight in zip(votes.outcomes, votes.weights(context).tolist(), strict=True):
            tally[old if outcome is UNCHANGED else str(outcome)] += weight
        return max(tally, key=tally.__getitem__)

    def _cases(self, question: Question) -> Iterator[tuple[str, str, Hashable, Context]]:
        """Each variable but the target, with its stated label, the group that votes on it and its context."""
        assert question.factual is not None and question.intervention is not None
        factual, new = question.factual, question.intervention.new_label
        target, alike = question.intervention.variable.name, Counter(factual.values())
        ranks = evidence_ranks(question)
        for variable in question.variables:
            name, old = variable.name, factual[variable.name]
            if name == target:
                continue
            if self.variables_alike:
                later = ranks.get(name, 0) > ranks.get(target, 0)
                facts = (name, target, ranks.get(target), later, len(factual), alike[old])
                yield name, old, (new, old, tuple(variable.labels)), Context(facts)
            else:
                yield name, old, (new, name, target), Context(tuple(factual.values()))
