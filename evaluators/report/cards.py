"""A ranking's card on the first screen: the best model, and how far to trust its score."""

from collections.abc import Iterable, Sequence

from ..runs.ranking import Standing
from ..runs.results import Result
from ..runs.statistics import is_ahead
from ..tasks.records import MARKS, STATUSES
from .blocks import Bar, Finding, Statement, counted
from .parts import Details
from .tables import baseline_names, baseline_score, score_of
from .verdicts import FEW_ROWS, lead_verdict, verdicts, winner_label

SHOWN = 3  # models on a card
MANY = 0.1  # of a model's replies, from which its card says what became of them
SHRUNK = MARKS["shrunk"]


def _many(result: Result, causes: Iterable[str]) -> bool:
    return 0 < sum(result.counts.get(cause, 0) for cause in causes) >= MANY * result.replies


def many_unread(result: Result) -> bool:
    """Whether many replies were unread, or were about a picture that was shrunk too far."""
    return _many(result, [*STATUSES[1:], SHRUNK])


def describe(result: Result) -> list[str]:
    """What it measures and on what, as ["0-shot accuracy", "protocol paper", "pendulum + flow"]."""
    setting = dict(result.setting)
    shots = f"{setting.pop('shots')}-shot " if "shots" in setting else ""
    return [
        shots + result.headline.label,
        *(f"{x} {value}" for x, value in setting.items()),
        result.data_name,
    ]


def card(ranking: Sequence[Standing], anchor: str, details: Sequence[Details]) -> Finding:
    best, result, label = ranking[0], ranking[0].result, winner_label(ranking, "model")
    own = [each for each in details if each.result in best.parts]
    held_back = [x.result.model for x in ranking[1:] if _many(x.result, ["truncated", SHRUNK])]
    statements = []
    if lead := lead_verdict(ranking):
        if held_back and lead.tone == "good":  # the lead may be over a token limit, and not over a model
            lead, label = Statement(lead.text), "highest score"
        statements.append(lead)
    for name, verdict in verdicts(best).items():
        gain = best.gains[name]
        no_gain = result.n >= FEW_ROWS and gain["ci"] and gain["ci"][0] <= 0 and not is_ahead(gain)
        if name == "blind" and no_gain and any(x.saw_pictures for x in own) and not many_unread(result):
            statements.append(Statement(f"{verdict}, so there is no sign that images helped.", verdict.tone))
        else:
            statements.append(Statement(f"{verdict}.", verdict.tone))
    if said := ", ".join(result.remarks):
        statements.append(Statement(f"Replies: {said}.", "bad" if many_unread(result) else "plain"))
    if held_back:
        said = f"Token limits or shrunken pictures held back {', '.join(held_back)}."
        statements.append(Statement(said, "bad"))
    statements += [*map(Statement, result.notes), *(x for each in own for x in each.statements)]
    bars = [Bar(each.result.model, score_of(each.result)) for each in ranking[:SHOWN]]
    bars += [
        Bar(x, score, baseline=True) for x in baseline_names([result]) if (score := baseline_score(result, x))
    ]
    about = " · ".join([*describe(result), counted(result.n, result.unit)])
    score, greatest = score_of(result), result.headline.greatest
    return Finding(result.title, about, label, result.model, score, statements, anchor, bars, greatest)
