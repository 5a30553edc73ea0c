"""95% intervals and paired tests. Their unit is the row, since the questions of a row are not independent."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NotRequired

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

Z = 1.959963984540054  # the normal quantile of a two-sided 95% interval
ALPHA = 0.05  # a difference is called more than noise where its adjusted p-value is below this
TIE = 1e-9  # scores this close differ only by rounding

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Estimate(TypedDict):
    """A number with its 95% interval. Both are None where there is nothing to average."""

    value: float | None
    ci: list[float] | None
    sd: NotRequired[float | None]
    """The standard deviation over seeds."""


class Difference(Estimate):
    p: float | None
    """Two-sided."""
    p_adjusted: NotRequired[float | None]
    """Corrected by `holm` for all the tests of its comparison."""


def mean_of_counts(counts: Mapping[float, int]) -> float | None:
    """The mean of scores given as {score: how many rows have it}. The order of rows cannot change it."""
    if len(counts) < 2:
        return next(iter(counts), None)
    return math.fsum(score * count for score, count in counts.items()) / sum(counts.values())


def estimate(
    scores: Iterable[float] | Mapping[float, int], low: float = 0.0, high: float = 1.0, group_size: int = 1
) -> Estimate:
    """The mean of one score per row, each between `low` and `high`, with its interval.

    This is the Agresti-Coull interval extended to bounded scores: Z²/2 imagined rows are added at each
    bound before the usual mean ± Z standard errors. So a few rows that all agree still get a wide interval.
    Rows that come in dependent groups of `group_size` count as one for each group, the worst case.
    """
    counts = scores if isinstance(scores, Mapping) else Counter(map(float, scores))
    value = mean_of_counts(counts)
    if value is None:
        return {"value": None, "ci": None}
    padded = [
        *((score, count / group_size) for score, count in counts.items()),
        (low, Z * Z / 2),
        (high, Z * Z / 2),
    ]
    rows = math.fsum(count for _, count in padded)
    centre = math.fsum(score * count for score, count in padded) / rows
    variance = math.fsum((score - centre) ** 2 * count for score, count in padded) / rows
    reach = Z * math.sqrt(variance / rows)
    return {
        "value": value,
        "ci": [min(value, max(low, centre - reach)), max(value, min(high, centre + reach))],
    }


def paired_difference(
    first: ArrayLike,
    second: ArrayLike,
    *,
    statistic: Callable[..., Floats] | None = None,
    clusters: Sequence[Hashable] | None = None,
    greatest: float = math.inf,
) -> Difference:
    """Second minus first on the same rows, with a 95% interval and a two-sided p-value.

    This is the paired t-test with Bonett and Price's adjustment: one imagined win and one imagined loss, each
    of the usual size, are added to the rows. Without them, rows that all differ alike would claim certainty.
    Clusters and statistics go through the jackknife, which for a plain mean changes nothing.

    Args:
        first: A score for each row or, with `statistic`, a line of scores for each row.
        second: The other side's scores, in the same order.
        statistic: Makes a metric of the columns' means, as `lambda l1, l2: l2 / np.sqrt(l1)`. It gets arrays.
        clusters: A label for each row. Rows that share one count as one observation.
        greatest: The greatest possible difference, at which the interval is cut.

    Returns:
        `{"value", "ci", "p"}`. Sides that agree on every row give 0, [0, 0] and 1. What cannot be computed,
        for want of two rows or clusters or because `statistic` is undefined, is None.
    """
    from scipy.special import stdtr, stdtrit  # scipy.stats takes a second to load

    sides = [np.asarray(side, dtype=float) for side in (first, second)]
    rows = len(sides[0])
    if not rows:
        return {"value": None, "ci": None, "p": None}
    sides = [side.reshape(rows, -1) for side in sides]
    units = np.arange(rows) if clusters is None else _numbered(clusters)
    with np.errstate(divide="ignore", invalid="ignore"):
        ours, theirs = (_jackknife(side, units, statistic or np.asarray) for side in sides)
        differences = theirs - ours
    value, left_out = float(differences[0]), differences[1:]
    if not np.isfinite(differences).all():
        return {"value": value if math.isfinite(value) else None, "ci": None, "p": None}
    # Tukey's pseudo-values, centred on the value: what each unit says that the difference is.
    observed = value + (len(left_out) - 1) * (left_out.mean() - left_out)
    differs = np.bincount(units, np.abs(sides[1] - sides[0]).sum(axis=1)) > TIE
    usual = np.abs(observed[differs]).mean() if differs.any() else 0.0
    if usual < TIE:
        return {"value": 0.0, "ci": [0.0, 0.0], "p": 1.0}
    padded = np.append(observed, [usual, -usual])
    mean, error, freedom = padded.mean(), padded.std(ddof=1) / math.sqrt(len(padded)), len(padded) - 1
    low, high = (float(mean + error * stdtrit(freedom, tail)) for tail in (ALPHA / 2, 1 - ALPHA / 2))
    # However large they are, k differences all fall on one side by luck once in 2 ** (k - 1) times.
    p = max(2 * float(stdtr(freedom, -abs(mean / error))), 0.5 ** (int(differs.sum()) - 1))
    return {"value": value, "ci": [min(value, max(low, -greatest)), max(value, min(high, greatest))], "p": p}


def gain_over_chance(chances: Floats, scores: Floats, greatest: float = 1.0) -> Difference:
    """`paired_difference` from each row's expected score, with the p-value bounded as Hoeffding bounds it.

    The paired test takes a win to be as likely as a loss. Against a chance of 1% it is not, so a few right
    answers are proof enough. Scores lie from 0 to `greatest`.
    """
    from scipy.special import rel_entr

    gain = paired_difference(chances, scores, greatest=greatest)
    expected, found = (math.fsum(side) / len(side) / greatest for side in (chances, scores))
    divergence = rel_entr(found, expected) + rel_entr(max(0.0, 1 - found), 1 - expected)
    bound = 2 * math.exp(-len(scores) * divergence)
    if bound < (1 if gain["p"] is None else gain["p"]):
        gain["p"] = bound
    return gain


def _numbered(labels: Sequence[Hashable]) -> NDArray[np.intp]:
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    return np.array([numbers[label] for label in labels])


def _jackknife(scores: Floats, units: NDArray[np.intp], statistic: Callable[..., Floats]) -> Floats:
    """The statistic of all the rows, and then with each unit left out in turn."""
    sizes = np.append(0, np.bincount(units))
    sums = [np.append(0.0, np.bincount(units, column)) for column in scores.T]
    return statistic(*((each.sum() - each) / (len(scores) - sizes) for each in sums))


def holm(differences: Iterable[Difference]) -> None:
    """Give each difference a `p_adjusted`, by Holm's correction for testing them all."""
    tested = []
    for difference in differences:
        difference["p_adjusted"] = None
        if difference["p"] is not None:
            tested.append((difference["p"], difference))
    adjusted = 0.0
    for rank, (p, difference) in enumerate(sorted(tested, key=lambda each: each[0])):
        adjusted = max(adjusted, min(1.0, (len(tested) - rank) * p))
        difference["p_adjusted"] = adjusted


def is_significant(difference: Difference) -> bool:
    adjusted = difference["p_adjusted"]
    return adjusted is not None and adjusted < ALPHA


def is_ahead(difference: Difference) -> bool:
    """Whether a difference is above 0 by more than noise."""
    return is_significant(difference) and (difference["value"] or 0) > 0
