"""Scores of the three diagnostics: ungated means by category, and rewordings set beside their L2."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...datasets.suites.groups import DENOMINALIZATION
from .metrics import Images, ScoredGroup, bootstrapped, counted_estimate, prompt_score
from .records import PromptEntry
from .scores import CountedEstimate, Diagnostic, Rewording


def summarize_diagnostics(
    prompts: Iterable[tuple[PromptEntry, Images]], groups: Sequence[ScoredGroup]
) -> dict[str, Diagnostic]:
    """`prompts` are the diagnostics' entries that have a score, with their images' marks."""
    scored = defaultdict(list)
    for entry, images in prompts:
        scored[entry.diagnostic].append((entry, prompt_score(images)))
    results = {}
    for diagnostic, items in scored.items():
        categories = dict.fromkeys(entry.category for entry, _ in items)
        means = {name: _mean([item for item in items if item[0].category == name]) for name in categories}
        results[diagnostic] = Diagnostic(n=len(items), categories=means)
    if DENOMINALIZATION in results:
        results[DENOMINALIZATION].comparison = _against_l2(scored[DENOMINALIZATION], groups)
    return results


def _mean(items: Sequence[tuple[PromptEntry, float]]) -> CountedEstimate:
    """The mean over prompts. Variants of one rule are alike, so the interval resamples whole rules."""
    rows, rules = [[score] for _, score in items], [entry.group for entry, _ in items]
    return counted_estimate(bootstrapped(rows, ["mean"], clusters=rules)["mean"], len(items))


def _against_l2(items: Sequence[tuple[PromptEntry, float]], groups: Sequence[ScoredGroup]) -> Rewording:
    """Both wordings on the same groups, once with the L1 gate on both and once on neither."""
    by_key = {group.key: group for group in groups}
    pairs = [(by_key[entry.group], score) for entry, score in items if entry.group in by_key]
    comparison = {}
    for name in ("gated", "ungated"):
        rows = [
            [prompt_score(group.levels["L2"]), score] if name == "ungated" or group.passes_gate else [0, 0]
            for group, score in pairs
        ]
        comparison[name] = bootstrapped(
            rows, ["L2", "denominalized", "difference"], lambda l2, reworded: [l2, reworded, reworded - l2]
        )
    return Rewording(n=len(pairs), **comparison)
