"""Tokens, what they cost, and the budget for them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeVar

from pydantic import BaseModel
from typing_extensions import TypedDict

from ...core.errors import CheckFailed, InputError
from ...core.user_code import accepts
from ..backends.messages import Reply, Tokens
from .options import NO_PRICE, Progress

Item = TypeVar("Item")

USAGE_KEYS: tuple[Literal["usage", "cached_usage"], ...] = ("usage", "cached_usage")
NO_TOKENS = Tokens(input=0, output=0)


class Spent(TypedDict, total=False):
    """The tokens of a record, or of several. A key is absent if the back end counted none."""

    usage: Tokens
    """What this run paid for."""
    cached_usage: Tokens
    """What its cached replies took when they were first asked for."""


def reply_usage(reply: Reply) -> Spent:
    """The keys for the record of a reply. Where several records share a reply, give them to the first."""
    if reply.usage is None:
        return {}
    tokens = Tokens(input=reply.usage.input, output=reply.usage.output)
    return {"usage": NO_TOKENS, "cached_usage": tokens} if reply.cached else {"usage": tokens}


def add_usage(total: Spent, record: Mapping[str, Any]) -> Spent:
    """Add a record's tokens to `total`, which is another record or starts as {}, and return `total`."""
    for key in USAGE_KEYS:
        if more := record.get(key):
            had = total.get(key) or NO_TOKENS
            total[key] = {"input": had["input"] + more["input"], "output": had["output"] + more["output"]}
    return total


def cost_of(usage: Tokens, price: Sequence[float] | None) -> float | None:
    return (usage["input"] * price[0] + usage["output"] * price[1]) / 1e6 if price else None


class Costs(BaseModel):
    """The sum of some records' tokens, with those of the tries that they replaced. None is not known."""

    usage: Tokens | None = None
    cached_usage: Tokens | None = None
    cost: float | None = None

    @staticmethod
    def of(total: Spent, price: Sequence[float] | None) -> "Costs":
        if not (usage := total.get("usage")):
            return Costs(usage=None, cached_usage=None, cost=None)
        return Costs(
            usage=usage, cached_usage=total.get("cached_usage", NO_TOKENS), cost=cost_of(usage, price)
        )

    def describe_usage(self) -> str:
        """The tokens and their cost as a sentence, or "" if the back end counted none."""
        if not self.usage:
            return ""
        text = "Tokens: {input:,} in and {output:,} out".format(**self.usage)
        if self.cost is not None:
            text += f", which cost {self.cost:,.4f}"
        if self.cached_usage and self.cached_usage != NO_TOKENS:
            text += ". Cached replies saved {input:,} in and {output:,} out".format(**self.cached_usage)
        return text + "."


class Budget:
    """The money that some runs may spend in all, earlier starts included. An `amount` of None is no limit.

    Each run, or each model of a run, has an account: any key, such as its folder.
    """

    def __init__(self, amount: float | None = None) -> None:
        self.amount = amount
        self._costs: dict[object, float] = {}
        self._uncounted = False
        self.has_stopped = False
        """Whether a request was held back."""

    @property
    def spent(self) -> float:
        return sum(self._costs.values())

    def count(self, account: object, usage: Tokens | None, price: Sequence[float] | None) -> None:
        """Set what an account has spent so far. Call it before the account's first request."""
        if self.amount is not None and not price:
            raise InputError(NO_PRICE)
        self._costs[account] = cost_of(usage or NO_TOKENS, price) or 0.0

    def charge(self, account: object, reply: Reply, price: Sequence[float] | None) -> None:
        self._costs[account] += cost_of(reply_usage(reply).get("usage", NO_TOKENS), price) or 0.0
        self._uncounted |= any(price or ()) and not (reply.usage or reply.cached or reply.error)

    def allow(self, requests: Iterable[Item]) -> Iterator[Item]:
        """The requests, until the budget is spent. Call `check` once those in flight are stored."""
        for request in requests:
            if self.amount is not None and (self._uncounted or self.spent >= self.amount):
                self.has_stopped = True
                return
            yield request

    def covers(self, count: int, dearest: float | None) -> int:
        """How many of `count` requests may be in flight together, given the cost of the dearest so far.

        One goes alone while no cost is known. Then they may take half of what is left, in case costs rise.
        """
        if self.amount is None or not count:
            return count
        if self._uncounted or self.spent >= self.amount or self.spent + (dearest or 0) > self.amount + 1e-9:
            self.has_stopped = True
            return 0
        if dearest is None:
            return 1
        return max(1, int((self.amount - self.spent) / dearest / 2)) if dearest else count

    def check(self) -> None:
        """Raise `CheckFailed` if a request was held back."""
        if self.has_stopped and self._uncounted:
            raise CheckFailed(
                "Stopped, because the model does not report its tokens, so `budget` cannot be kept. "
                "The answers so far are kept. Leave out `budget` to go on."
            )
        if self.has_stopped:
            raise CheckFailed(
                f"Stopped, because the budget of {self.amount:,g} is spent ({self.spent:,.4f} so far). "
                "The answers are kept. Raise `budget` to go on."
            )

    def describe(self) -> str:
        """The spend for a progress bar, or "" if there is nothing to say."""
        if self.amount is not None:
            return f"spent {self.spent:,.4f} of {self.amount:,g}"
        return f"spent {self.spent:,.4f}" if self.spent else ""


def with_status(progress: Progress | None) -> Callable[..., None]:
    """A callback that takes `done`, `total` and any phrases, such as the spend and the score so far.

    `progress` gets them as `status` if it has that parameter, and otherwise only the two counts.
    """
    if progress is None:
        return lambda *_: None
    if accepts(progress, "status"):
        return lambda done, total, *said: progress(done, total, status=", ".join(filter(None, said)))
    return lambda done, total, *_: progress(done, total)
