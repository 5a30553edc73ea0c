"""What a judge and a rewriter share: a model that is asked within a budget, and stays the same model."""

from collections.abc import Iterable, Iterator, Sequence

from ...core.errors import InputError
from ..backends.cache import answer_all
from ..backends.messages import Backend, Decoding, Reply, Request, Tag
from ..runs.folder import Json
from ..runs.usage import Budget
from .run import CFRun

RAISE_LIMIT = "Raise `max_tokens` or the model's context, and only what was cut is asked again."


def count_spent(budget: Budget, run: CFRun, role: str, price: Sequence[float] | None) -> object:
    """Tell the budget what the run has spent on its "judge" or its "rewriter", and return that account."""
    budget.count(account := (run.folder, role), run.summary["usage_by_model"][role]["usage"], price)
    return account


class ModelRole:
    """The token limit is no part of its identity, since a reply that was cut short is never used."""

    role: str

    def __init__(self, backend: Backend, max_tokens: int | None, cache: bool) -> None:
        if max_tokens is not None and max_tokens < 1:
            raise InputError(f"`max_tokens` must be 1 or more, not {max_tokens}.")
        self.backend, self.decoding, self.cache = backend, Decoding(max_tokens), cache
        self.asked = self.cached = 0
        """The replies of this start: those that the model gave, and those that the cache did."""

    def resume(self, run: CFRun, budget: Budget) -> None:
        """Take up what the run has spent on this model, and what its server has called it."""
        self._served_by = {answer.served_by for answer in run.answers[self.role]} - {""}
        self._budget, self._price = budget, run.price_of(self.role)
        self._account = count_spent(budget, run, self.role, self._price)

    def notes(self) -> Json:
        return self.backend.notes()

    def close(self) -> None:
        self.backend.close()

    def _answer(
        self, requests: Iterable[tuple[Tag, Request]], *, afresh: bool, retried: int
    ) -> Iterator[tuple[Tag, Reply]]:
        """Ask `afresh` where the cache would only give back a reply that was of no use."""
        for tag, reply in answer_all(
            self.backend,
            self._budget.allow(requests),
            cache=self.cache and not afresh,
            retried=retried,
            remedy=f"Check the `{self.role}`, its server and `max_tokens`. What the run has is kept.",
            served_by=self._served_by,
        ):
            self._budget.charge(self._account, reply, self._price)
            self.asked += not reply.cached
            self.cached += reply.cached
            yield tag, reply
