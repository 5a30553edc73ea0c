"""What a ranking says, in words: whether the best model leads, and whether a model beats its baselines."""

from collections.abc import Sequence

from ..runs.formatting import PERCENT, write_p
from ..runs.ranking import TO_BEAT, Standing
from ..runs.statistics import TIE, Difference, is_ahead
from .blocks import Statement, counted

NO_BREAK = "\u00a0"
FEW_ROWS = 10  # on fewer, even a large gain can fail the test


def with_p(words: str, difference: Difference) -> str:
    if difference["p_adjusted"] is None:
        return f"{words} (too few rows to test)."
    p = write_p(difference["p_adjusted"])
    relation = f"p < {p[1:]}" if p.startswith("<") else f"p = {p}"
    return f"{words} ({relation.replace(' ', NO_BREAK)})."


def against(baseline: str, gain: Difference, rows: int) -> Statement:
    """Whether a model that is ahead of the baseline by `gain`, on so many rows, beats it."""
    if is_ahead(gain):
        return Statement(f"Beats {baseline}", "good")
    if (gain["value"] or 0) <= TIE:
        return Statement(f"Does not beat {baseline}", "bad")
    if rows < FEW_ROWS or (gain["ci"] and gain["ci"][0] > 0):
        return Statement(f"Ahead of {baseline}, but on too few rows to rule out luck")
    return Statement(f"Within noise of {baseline}")


def verdicts(standing: Standing) -> dict[str, Statement]:
    """Whether a model beats chance and blind. That is no good news unless it beats the fixed answer too."""
    result, gains, measure = standing.result, standing.gains, standing.result.headline
    named = {x: f"{x} ({measure.scale.write(result.baselines[x][measure.name]['value'])})" for x in gains}
    found = {name: against(named[name], gain, result.n) for name, gain in gains.items()}
    fixed = next((found[x] for x in gains if x not in TO_BEAT and not is_ahead(gains[x])), None)
    return {
        name: Statement(f"{fixed}, though it is above {named[name]}", fixed.tone)
        if fixed and is_ahead(gains[name])
        else found[name]
        for name in TO_BEAT
        if name in gains
    }


def winner_label(ranking: Sequence[Standing], noun: str) -> str:
    """What to call the first of them, where they are each a `noun`."""
    if len(ranking) == 1:
        return f"only {noun}"
    return f"best {noun}" if all(each.is_behind for each in ranking[1:]) else "highest score, no clear winner"


def lead_verdict(ranking: Sequence[Standing]) -> Statement | None:
    """Whether the best model's lead is more than noise, or None if it stands alone."""
    close = [each for each in ranking[1:] if not each.is_behind]
    next_best = (close or ranking[1:] or ranking)[0]
    lead, name, scale = next_best.gap, next_best.result.model, next_best.result.headline.scale
    if lead is None:
        return None
    if lead["value"] is None:
        return Statement(f"Shares no scored row with {name}.")
    gap = f"{scale.write(lead['value'])} points" if scale == PERCENT else scale.write(lead["value"])
    if not close:
        return Statement(with_p(f"Its lead of {gap} is more than noise", lead), "good")
    if abs(lead["value"]) < TIE:
        return Statement(f"Tied with {name}.")
    more = f" So could its lead over {counted(len(close) - 1, 'other')}." if len(close) > 1 else ""
    return Statement(with_p(f"Its lead of {gap} over {name} could be noise", lead) + more)
