"""How often paired and text-to-image intervals cover the truth, and equal models are called different.

python benchmarks/bench_statistics.py [--trials 2000]
"""

import argparse

import numpy as np

from dolab.evaluators.cf.metrics import METRICS, metric_estimate
from dolab.evaluators.runs.statistics import ALPHA, holm, paired_difference

SIZES = (12, 50, 200, 1000)
LAWS = (6, 12, 25)


def right_or_wrong(wins, losses):
    """Rows of which only the second model gets `wins` right, and only the first `losses`."""

    def draw(rng, rows):
        outcome = rng.choice([1, -1, 0], rows, p=[wins, losses, 1 - wins - losses])
        return paired_difference(outcome < 0, outcome > 0, greatest=1)

    return draw, wins - losses


def shares(gain):
    """Twelve questions a row, on rows that are hard or easy for both models."""

    def draw(rng, rows):
        ease = rng.uniform(0.3, 0.8, rows)
        return paired_difference(rng.binomial(12, ease) / 12, rng.binomial(12, ease + gain) / 12, greatest=1)

    return draw, gain


def ratio_by_law(gain):
    """PRR over laws of 1 to 7 groups, where each generator is better at some laws than at others."""

    def draw(rng, laws):
        law = np.repeat(np.arange(laws), rng.integers(1, 8, laws))
        sides = [
            np.c_[rng.binomial(4, 0.81, len(law)), rng.binomial(4, rng.uniform(low, low + 0.6, laws)[law])]
            / 4
            for low in (0.1, 0.1 + gain)
        ]
        return paired_difference(*sides, statistic=lambda l1, l2: l2 / np.sqrt(l1), clusters=law.tolist())

    return draw, gain / 0.9


CASES = {
    "0 or 1, equal, 40% of rows differ": (right_or_wrong(0.2, 0.2), SIZES),
    "0 or 1, equal, every row differs": (right_or_wrong(0.5, 0.5), SIZES),
    "0 or 1, +20 points": (right_or_wrong(0.3, 0.1), SIZES),
    "0 or 1, +90 points": (right_or_wrong(0.9, 0.0), SIZES),
    "0 or 1, +4 points, 6% of rows differ": (right_or_wrong(0.05, 0.01), SIZES),
    "shares, equal": (shares(0.0), SIZES),
    "shares, +10 points": (shares(0.1), SIZES),
    "PRR by law, equal": (ratio_by_law(0.0), LAWS),
    "PRR by law, +0.22": (ratio_by_law(0.2), LAWS),
}


GENERATORS = {"weak": (0.7, 0.15, 0.08), "middling": (0.85, 0.45, 0.3), "strong": (0.98, 0.93, 0.85)}


def gated_levels(rng, means, laws, largest):
    """L1, L2 and L3 of laws with 1 to `largest` groups, and each group's law. Some laws are much harder."""
    law = np.repeat(np.arange(laws), rng.integers(1, largest + 1, laws))
    ease = rng.beta(1.5 * np.array(means), 1.5 * (1 - np.array(means)), (laws, 3))
    levels = rng.binomial(2, ease[law]) / 2
    levels[levels[:, 0] < 0.5, 1:] = 0
    return levels.tolist(), law.tolist()


def text_to_image_coverage(rng, trials):
    print(f"{'generator':10} {'laws':>5} {'groups of each':>15}", *(f"{name:>7}" for name in METRICS))
    for generator, means in GENERATORS.items():
        truth = np.mean(gated_levels(rng, means, 400_000, 1)[0], axis=0)
        for laws, largest in ((4, 1), (12, 1), (90, 1), (6, 7), (31, 3)):
            suites = [gated_levels(rng, means, laws, largest) for _ in range(trials)]
            covered = []
            for name, metric in METRICS.items():
                intervals = filter(None, (metric_estimate(name, *suite)["ci"] for suite in suites))
                covered.append(np.mean([low <= metric(*truth) <= high for low, high in intervals]))
            print(f"{generator:10} {laws:5} {f'up to {largest}':>15}", *(f"{x:7.1%}" for x in covered))


def any_false_positive(rng, rows, models=6):
    scores = rng.random((models, rows)) < rng.uniform(0.2, 0.8, rows)
    family = [paired_difference(scores[a], scores[b]) for b in range(models) for a in range(b)]
    holm(family)
    return any(each["p_adjusted"] < ALPHA for each in family)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials, rng = parser.parse_args().trials, np.random.default_rng(0)
    print(f"{'case':38} {'n':>5} {'covered':>8} {'p < 0.05':>9} {'no row differs':>15}")
    for name, ((draw, truth), sizes) in CASES.items():
        for size in sizes:
            found = [draw(rng, size) for _ in range(trials)]
            covered = np.mean([each["ci"][0] <= truth <= each["ci"][1] for each in found])
            called = np.mean([each["p"] < ALPHA for each in found])
            alike = np.mean([each["ci"] == [0, 0] for each in found])
            print(f"{name:38} {size:5} {covered:8.1%} {called:9.1%} {alike:15.1%}")
    for rows in SIZES:
        wrong = np.mean([any_false_positive(rng, rows) for _ in range(trials // 4)])
        print(f"Six equal models on {rows} rows: some pair differs after Holm's correction in {wrong:.1%}")
    text_to_image_coverage(rng, trials)


if __name__ == "__main__":
    main()
