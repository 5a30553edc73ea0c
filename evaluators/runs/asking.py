"""Asking a model for a run: through the reply cache, within the budget, and counting what was asked."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field

from ..backends.cache import REMEDY, answer_all
from ..backends.messages import Backend, Reply, Request, Tag, Tokens
from .usage import Budget

_log = logging.getLogger(__name__)


@dataclass
class Asker:
    """A back end, with its account in a budget. Making it opens that account."""

    backend: Backend
    _: KW_ONLY
    cache: bool
    budget: Budget
    account: object
    price: Sequence[float] | None
    spent: Tokens | None = None
    """In the run's earlier starts."""
    served_by: set[str] = field(default_factory=set)
    """The names that the server has given its model in this run."""
    remedy: str = REMEDY
    """What to try if the first requests all fail."""
    asked: int = 0
    cached: int = 0

    def __post_init__(self) -> None:
        self.budget.count(self.account, self.spent, self.price)

    def answer(
        self, requests: Iterable[tuple[Tag, Request]], *, afresh: bool = False, retried: int = 0
    ) -> Iterator[tuple[Tag, Reply]]:
        """`answer_all`, until the budget is spent. Call `budget.check()` once the replies are stored."""
        for tag, reply in answer_all(
            self.backend,
            self.budget.allow(requests),
            cache=self.cache and not afresh,
            retried=retried,
            remedy=self.remedy,
            served_by=self.served_by,
        ):
            self.budget.charge(self.account, reply, self.price)
            self.asked += not reply.cached
            self.cached += reply.cached
            yield tag, reply


def say_if_reused(asked: int, kept: int, cached: int, cache: bool) -> None:
    """Warn if a command asked nothing, or if it kept earlier answers though it was to use no cache."""
    if not asked and (kept or cached):
        _log.warning(
            f"Nothing was asked: {kept:,} answers were in the run's folder already, and {cached:,} came from "
            "the cache. To ask afresh, use a new folder and `cache=False`."
        )
    elif kept and not cache:
        _log.warning(
            f"{kept:,} answers were in the run's folder already, and were not asked again. To ask afresh, "
            "use a new folder."
        )
