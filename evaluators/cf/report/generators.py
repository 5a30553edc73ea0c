"""The section on text-to-image generators. They are compared only on one suite and under one judge."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ....core.errors import InputError
from ....datasets.suites.groups import DENOMINALIZATION, LEVELS
from ...report.blocks import (
    Block,
    Column,
    Figures,
    Finding,
    Glossary,
    Heading,
    Notice,
    Score,
    Section,
    Statement,
    Table,
    Value,
    columns,
    counted,
    spaced,
)
from ...report.figures import INTERVAL_LINES, dot_plot
from ...report.ranking import Ranking, is_significant
from ...report.runs import NamedRun, ReportedRuns, contest_of, grouped
from ...runs.folder import Json
from ...runs.formatting import SHARE, write_p
from ...runs.statistics import Estimate, paired_difference
from ..compare import compare_cf
from ..metrics import GATE, METRICS
from ..run import CFRun
from .judges import INTERVALS, scores_of, troubles_of, trust_in_judge

HEADLINE = "L3"
INTRO = "A group is one principle, asked as three prompts. A judge scores each picture from 0 to 1."
TERMS = {
    "L1": "The ordinary world. Can the generator draw the scene at all?",
    "L2": "A law is altered, and the prompt says what then shows. Can it draw against habit when told?",
    "L3": "The law is altered, and the prompt does not say what shows. Can it work that out?",
    "The gate": f"Where L1 is below {GATE}, the group is gated out: its L2 and L3 count as 0.",
    "PRR, prior resistance rate": "How much of its ordinary score survives an altered law: L2 / √L1. "
    "Low means that it draws the world that it knows, whatever it is told.",
    "RRR, reasoning retention rate": "How much survives when the outcome is no longer told: L3 / √L2. "
    "Low means that it follows descriptions but does not reason.",
}


def generator_sections(runs: ReportedRuns) -> Iterator[Section]:
    judged = [each for each in runs.cf if not each.run.is_calibration and each.run.summary["judge"]]
    groups = list(grouped(judged, lambda each: contest_of(each.run)).values())
    abouts = [_about(own[0].run, runs) for own in groups]
    blocks: list[Block] = [Glossary(TERMS)]
    findings = []
    for number, (own, about) in enumerate(zip(groups, abouts, strict=True), 1):
        about += f" as in {own[0].folder}" * (abouts.count(about) > 1)
        contest = Contest(own, f"cf-{number}", about, trust_in_judge(own[0].run, runs))
        blocks += contest.blocks()
        findings += [contest.finding()] if contest.scored else []
    if groups:
        yield Section("cf", "Text-to-image", INTRO, blocks, findings)


def _about(run: CFRun, runs: ReportedRuns) -> str:
    judge = run.summary["judge"]
    served = ", ".join(version for version in run.judge_identity["served_by"] if version not in judge)
    return f"{runs.suite_of(run)}, judged by {judge}" + f" ({served})" * bool(served)


def _missing(run: CFRun) -> int:
    return int(run.summary["counts"]["images"]["missing"])


class Contest:
    """The runs on one suite under one judge. `name` begins the names of its tables and figures."""

    def __init__(self, runs: Sequence[NamedRun[CFRun]], name: str, about: str, trust: Statement) -> None:
        self._name, self._about, self._trust = name, about, trust
        self._runs = {each.name: each.run for each in runs}
        self.scored = {each.name: each.run for each in runs if each.run.summary["n"]}
        self._differences: dict[tuple[str, str], Json] = {}
        if len(names := list(self.scored)) > 1:
            with suppress(InputError):  # no two share a scored group
                for result in compare_cf(list(self.scored.values()))["results"]:
                    self._differences[names[result["first"]], names[result["second"]]] = result

    def _ranking(self) -> Ranking:
        def gain(first: str, second: str) -> Estimate:
            found = self._differences.get((first, second))
            return dict(found["metrics"][HEADLINE]["difference"]) if found else paired_difference([], [])

        scores = {
            name: scores_of(run, run.summary["metrics"], HEADLINE)[0] for name, run in self.scored.items()
        }
        return Ranking.of(scores, gain)

    def finding(self) -> Finding:
        ranking = self._ranking()
        summary = self.scored[ranking.best].summary
        ordinary, told = (SHARE.write(summary["metrics"][level]["value"]) for level in LEVELS[:2])
        levels = (
            f"It scores {ordinary} on the ordinary world, and {told} when told what the altered law does."
        )
        lacking = [
            Statement(f"{name} scores 0 on {counted(_missing(run), 'missing image')}.", "bad")
            for name, run in self.scored.items()
            if _missing(run)
        ]
        lacking += [
            Statement(f"The verdicts on {name}: {', '.join(troubles_of(run))}.")
            for name, run in self._runs.items()
            if troubles_of(run)
        ]
        return Finding(
            "Drawing an altered world",
            f"{HEADLINE} (outcome not told) on {self._about}, {counted(summary['n'], 'group')}",
            ranking.label("generator"),
            ranking.best,
            ranking.scores[ranking.best],
            [*ranking.statements(), *lacking, Statement(levels), self._trust],
            "cf",
            ranking.bars,
        )

    def blocks(self) -> Iterator[Block]:
        if self._trust.tone == "bad":
            yield from (Heading(self._about), Notice(self._trust.text, alarming=True))
        else:
            yield Heading(self._about, self._trust.text)
        for name, run in self._runs.items():
            yield from (Notice(f"{name}: {warning}") for warning in run.summary["warnings"])
        yield self._scores_table()
        if len(self.scored) > 1:
            counts = {name: [run.summary["n"], _missing(run)] for name, run in self.scored.items()}
            header = ["generator", HEADLINE, "groups", "missing images"]
            yield self._ranking().table(f"{self._name}-ranking", self._about, header, counts)
        if self.scored:
            yield from (self._differences_table(), self._figures())
        yield from self._breakdowns()

    def _scores_table(self) -> Table:
        rows: list[list[Value]] = []
        for name, run in self._runs.items():
            summary = run.summary
            beside = [*scores_of(run, summary, "gated"), *scores_of(run, summary["ungated"], *LEVELS[1:])]
            scores = [
                *scores_of(run, summary["metrics"], *METRICS),
                *(replace(x, minor=True) for x in beside),
            ]
            rows.append([name, summary["n"], _missing(run), *scores])
        header = columns("generator", "n", "missing images", *METRICS, "gated out")
        header += [Column(level, "ungated") for level in LEVELS[1:]]
        caption = f"A missing image scores 0. {INTERVALS}"
        return Table(self._name, f"Scores: {self._about}", header, rows, caption, alerts=["missing images"])

    def _differences_table(self) -> Table:
        rows: list[list[Value]] = []
        for pair, result in self._differences.items():
            rows.append([*pair, result["n"]])
            for metric in METRICS:
                difference = result["metrics"][metric]["difference"]
                score = Score.of(difference, SHARE, sign="+", minor=not is_significant(difference))
                rows[-1] += [score, write_p(difference["p_adjusted"])]
        header = columns("first", "second", "n") + [
            Column(x, y) for y in METRICS for x in ("difference", "p")
        ]
        caption = (
            "Second minus first on the groups that both have, with paired 95% intervals. "
            "The p-values have Holm's correction for all the tests in this table."
        )
        name, title = f"{self._name}-differences", f"Paired differences: {self._about}"
        return Table(name, title, header, rows, caption, keys=2, folded=len(rows) > 3)

    def _figures(self) -> Figures:
        def levels(run: CFRun, part: Json) -> dict[str, Score]:
            return dict(zip(LEVELS, scores_of(run, part["metrics"], *LEVELS), strict=True))

        axis, rows = "score after the gate", {x: levels(run, run.summary) for x, run in self.scored.items()}
        figures = [dot_plot(f"{self._name}-levels", self._about, rows, axis=axis)]
        for number, (name, run) in enumerate(self.scored.items(), 1):
            rows = {key: levels(run, part) for key, part in run.summary["by_discipline"].items()}
            if len(rows) > 1:
                stem = f"{self._name}-disciplines-{number}"
                figures.append(dot_plot(stem, f"{name}, by discipline", rows, axis=axis))
        return Figures("The three levels", INTERVAL_LINES, figures)

    def _breakdowns(self) -> Iterator[Table]:
        runs = self._runs.items()
        for kind in ("discipline", "dimension"):
            rows: list[list[Value]] = [
                [name, part, found["n"], *scores_of(run, found["metrics"], *METRICS)]
                for name, run in runs
                for part, found in run.summary[f"by_{kind}"].items()
            ]
            yield self._folded(f"by-{kind}", f"By {kind}", [kind], METRICS, rows)
        rows = [
            [name, spaced(key), category, mean["n"], *scores_of(run, found["categories"], category)]
            for name, run in runs
            for key, found in run.summary["diagnostics"].items()
            for category, mean in found["categories"].items()
        ]
        yield self._folded(
            "diagnostics", "Diagnostics", ["diagnostic", "category"], ["mean"], rows, "Ungated."
        )
        compared = ("L2", "denominalized", "difference")
        rows = [
            [name, gate, found["n"], *scores_of(run, found[gate], *compared)]
            for name, run in runs
            if (found := run.summary["diagnostics"].get(DENOMINALIZATION, {}).get("comparison"))
            for gate in ("gated", "ungated")
        ]
        caption = "L2 beside the same prompts with the trigger noun replaced by a description."
        yield self._folded("denominalization", "De-nominalization", ["gate"], compared, rows, caption)

    def _folded(
        self,
        name: str,
        title: str,
        keys: Sequence[str],
        scores: Sequence[str],
        rows: Sequence[Sequence[Value]],
        caption: str = "",
    ) -> Table:
        name, title, header = (
            f"{self._name}-{name}",
            f"{title}: {self._about}",
            ["generator", *keys, "n", *scores],
        )
        return Table(
            name, title, columns(*header), rows, f"{caption} {INTERVALS}", keys=1 + len(keys), folded=True
        )
