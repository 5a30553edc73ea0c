"""How a score is written, the same in the terminal and in a report."""

from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .statistics import Estimate

_NOISE_DIGITS = 9  # decimals past this differ with the order in which floats were summed


class Scale(NamedTuple):
    """A way to write numbers: what they are multiplied by, and how many decimals are kept."""

    factor: int
    decimals: int

    def write(self, value: float | None, sign: str = "") -> str:
        """The number, with halves rounded up, or "-" for None. `sign="+"` marks positive numbers too."""
        if value is None:
            return "-"
        exact = Decimal(f"{self.factor * value:.{_NOISE_DIGITS}f}")
        return f"{exact.quantize(Decimal(10) ** -self.decimals, ROUND_HALF_UP):{sign}zf}"

    def interval(self, ci: Sequence[float] | None, sign: str = "") -> str:
        """The interval in brackets, or "" if it has no width: resampling rows that all agree says nothing."""
        if not ci or ci[1] - ci[0] < 10**-_NOISE_DIGITS:
            return ""
        return f"[{self.write(ci[0], sign)}, {self.write(ci[1], sign)}]"

    def estimate(self, estimate: "Estimate", sign: str = "") -> str:
        """A stored estimate's value, then its interval and its spread over seeds, where it has them."""
        spread = "" if estimate.get("sd") is None else f"sd {self.write(estimate['sd'])}"
        parts = [self.write(estimate["value"], sign), self.interval(estimate["ci"], sign), spread]
        return " ".join(filter(None, parts))


PERCENT, COUNT, SHARE, MONEY = Scale(100, 1), Scale(1, 2), Scale(1, 3), Scale(1, 4)


def write_p(p: float | None) -> str:
    """A p-value, as "0.032" or "<0.001"."""
    return "<0.001" if p is not None and p < 0.001 else SHARE.write(p)
