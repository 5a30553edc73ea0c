"""Which model is best at a task, whether by more than noise, and whether it beats chance and blind."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from ...report.blocks import Bar, Finding, Score, Statement, Table, Value, counted
from ...report.ranking import FEW_ROWS, Ranking, is_ahead
from ...report.runs import grouped
from ...runs.statistics import Estimate, holm, paired_difference
from .pooling import baseline_gains, many_cut, many_unread, pooled, pooled_score, scenes_of, verdicts
from .results import AFTER_ALONE, BASELINES, Result, by_scene, troubles

CAPTION = (
    "Chance guesses uniformly. Blind learns from the support split's text and sees no pixel. A model beats "
    "one if it is ahead on its own rows by more than noise, corrected for all such tests here, and "
    "is also ahead of the task's fixed answer, such as always No."
)


def standings(results: Sequence[Result]) -> Iterator["Standing"]:
    """For one task, protocol and number of shots. Scenes with the same models and metric are pooled."""
    scenes = by_scene(result for result in results if result.rows)
    pools = grouped(scenes, lambda own: (own[0].headline.name, frozenset(result.model for result in own)))
    return (Standing([result for own in pool for result in own]) for pool in pools.values())


class Standing:
    """The models of one card on the first screen, which are also those of one ranking table."""

    def __init__(self, results: Sequence[Result]) -> None:
        self._first = first = results[0]
        self._metric = metric = first.headline
        self._about = [f"{first.cell.shots}-shot {metric.label}", first.protocol_words, scenes_of(results)]
        self._greatest = max(metric.bound(result.facts) for result in results)
        self._by_model = grouped(results, lambda result: result.model)
        self._rows = pooled(self._by_model)
        scores = {
            model: pooled_score(own, self._rows[model].values()) for model, own in self._by_model.items()
        }
        self._ranking = Ranking.of(scores, self._between, lower_is_better=metric.lower_is_better)
        rows = {model: list(own.values()) for model, own in self._rows.items()}
        self._gains = gains = {
            model: baseline_gains(own, rows[model]) for model, own in self._by_model.items()
        }
        holm(gain for own in gains.values() for gain in own.values())
        self._verdicts = {model: verdicts(first, rows[model], gains[model]) for model in rows}

    def _between(self, first: str, second: str) -> Estimate:
        shared = [key for key in self._rows[first] if key in self._rows[second]]
        order = (second, first) if self._metric.lower_is_better else (first, second)
        sides = ([self._rows[model][key].model for key in shared] for model in order)
        return paired_difference(*sides, greatest=self._greatest)

    def _baseline(self, model: str, name: str) -> Score:
        return Score(fmean(getattr(row, name) for row in self._rows[model].values()), self._metric.scale)

    def _after_alone(self, model: str) -> Score | None:
        """Each file weighs as much as it does in the model's score."""
        own = self._by_model[model]
        scores = [result.baseline(AFTER_ALONE, self._metric) for result in own]
        values = [score.value for score in scores if score and score.value is not None]
        if len(values) < len(own):
            return None
        return Score(fmean(values, [len(result.rows) for result in own]), self._metric.scale, minor=True)

    def finding(self, anchor: str) -> Finding:
        best, statements, bars = self._ranking.best, self._ranking.statements(), self._ranking.bars
        own, label = self._by_model[best], self._ranking.label("model")
        hindered = [model for model, results in self._by_model.items() if model != best and many_cut(results)]
        if hindered and all(map(is_ahead, self._ranking.leads.values())):
            # The lead may be over a token limit, and not over a model.
            statements, label = [Statement(each.text) for each in statements], "highest score"
        for name, verdict in self._verdicts[best].items():
            gain = self._gains[best][name]
            no_gain = len(self._rows[best]) >= FEW_ROWS and gain["ci"][0] <= 0 and not is_ahead(gain)
            if name == "blind" and no_gain and own[0].by_picture and not many_unread(own):
                verdict = Statement(f"{verdict}, so there is no sign that images helped", verdict.tone)
            statements.append(Statement(f"{verdict}.", verdict.tone))
            bars.append(Bar(name, self._baseline(best, name), baseline=True))
        if all(row.fixed is not None for row in self._rows[best].values()):
            bars.append(Bar(own[0].fixed_answer, self._baseline(best, "fixed"), baseline=True))
        if told := self._after_alone(best):
            statements.append(Statement(f"A guess from the after state alone scores {told.number}."))
            bars.append(Bar(AFTER_ALONE, told, baseline=True))
        if said := ", ".join(troubles(own)):
            statements.append(Statement(f"Its replies: {said}.", "bad" if many_unread(own) else "plain"))
        if hindered:
            said = f"Token limits or shrunken pictures held back {', '.join(hindered)}."
            statements.append(Statement(said, "bad"))
        if any(result.entry.get("recallable") for result in own):
            statements.append(Statement("A fixed graph can be recalled without looking."))
        return Finding(
            self._first.task.title,
            " · ".join([*self._about, counted(len(self._rows[best]), "row")]),
            label,
            best,
            self._ranking.scores[best],
            statements,
            anchor,
            bars,
            self._greatest,
        )

    def table(self) -> Table:
        models, first = list(self._rows), self._first
        beside: dict[str, list[Value]] = {
            "rows": [len(self._rows[model]) for model in models],
            **{
                f"against {name}": [self._verdicts[model].get(name) for model in models] for name in BASELINES
            },
            AFTER_ALONE: [self._after_alone(model) for model in models],
        }
        beside = {heading: cells for heading, cells in beside.items() if any(cells)}
        return self._ranking.table(
            first.stem("ranking", f"{first.cell.shots}-shot", str(first.file_number)),
            ", ".join([first.task.name, *self._about]),
            ["model", self._metric.label, *beside],
            dict(zip(models, zip(*beside.values(), strict=True), strict=True)),
            CAPTION,
        )
