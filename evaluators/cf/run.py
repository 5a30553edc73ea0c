"""Reading the folder of a CF run or a calibration."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import combinations
from typing import Any, Self

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.settings import describe_differences
from ..report.blocks import Notice, Table
from ..runs.drawing import read_usage
from ..runs.folder import StoredRun, read_run_file
from ..runs.results import Addition, Result
from ..runs.usage import Budget, Costs, Spent, add_usage
from .agreement import agreement
from .config import CALIBRATION, CF_RUN, CFConfig, Role
from .records import PROMPTS_FILE, JudgedImage, Rewrite, Verdict, read_images, read_rewrites, scoring_units
from .results import result_of
from .scores import CFScores
from .summary import summarize
from .tables import agreement_blocks, run_blocks

FREE = (0.0, 0.0)
_SHOWN_SETTINGS = ("model", "revision", "dtype", "scoring", "arguments")


class CFRun(StoredRun[CFConfig, CFScores]):
    """A CF run or a calibration, as its folder held it when it was read. It needs no suite and no model.

    Args:
        folder: A folder that `run_suite` or `calibrate_judge` wrote, finished or not.

    Attributes:
        settings: The whole of run.json.
        summary: What summary.json holds, computed from the records.
        entries: The prompts, each with its questions.
        rewrites: The rewriter's answer to each prompt, by the prompt's name.
        images: Each image with its `entry`, `drawing`, `verdicts` and `score`.

    Raises:
        InputError: The folder holds no such run, or is damaged.
    """

    family = "cf"

    def __init__(self, folder: StrPath) -> None:
        self.is_calibration = read_run_file(folder)["format"] == CALIBRATION.name
        super().__init__(folder, CALIBRATION if self.is_calibration else CF_RUN, CFConfig)
        self.generator_name, self.judge_name = self.config.generator_label, self.config.judge_label
        self.images, self.rewrites = read_images(self.folder), read_rewrites(self.folder)
        self.entries = [image.entry for image in self.images if image.sample == 0]
        if not self.entries:
            raise InputError(f"{self.folder} has no {PROMPTS_FILE}. Run the command that made it again.")

    @cached_property
    def groups(self) -> dict[str, list[JudgedImage]]:
        """Each group's images, in order of level and sample. The diagnostics' images are not among them."""
        return scoring_units(image for image in self.images if not image.entry.diagnostic)

    @property
    def chosen(self) -> set[str]:
        """The keys of its groups, with those that could not be judged."""
        return {*self.groups, *self.config.unjudgeable}

    @cached_property
    def units(self) -> dict[str, list[JudgedImage]]:
        """The images that are scored or left out together: each group's, then each diagnostic prompt's."""
        return scoring_units(self.images)

    @cached_property
    def answers(self) -> dict[Role, Sequence[Verdict | Rewrite]]:
        """The latest answer to each question and each prompt."""
        verdicts = [verdict for image in self.images for verdict in image.verdicts if verdict]
        return {"judge": verdicts, "rewriter": list(self.rewrites.values())}

    @cached_property
    def costs(self) -> dict[Role, Costs]:
        """The generator is among them only if it has a price."""
        spent = {role: reduce(add_usage, map(vars, own), Spent()) for role, own in self.answers.items()}
        if self.config.generator_price:
            spent["generator"] = read_usage(self.folder)
        return {role: Costs.of(tokens, self.config.price_of(role)) for role, tokens in spent.items()}

    def served_by(self, role: Role) -> set[str]:
        """The names that its server has given that model."""
        return {answer.served_by for answer in self.answers[role]} - {""}

    @property
    def model(self) -> str:
        return str(self.judge_name) if self.is_calibration else self.generator_name

    @cached_property
    def judge_identity(self) -> dict[str, Any]:
        """The judge's settings, and the versions that served it. Scores compare only where this is equal."""
        own = self.config.judge.model_dump() if self.config.judge else {}
        return own | {"served_by": sorted(self.served_by("judge"))}

    def read_scores(self) -> CFScores:
        return summarize(self.images, self.config, self.costs, is_calibration=self.is_calibration)

    def results(self) -> Sequence[Result]:
        if self.config.judge is None:
            return []
        return [result_of(self.scores, self.config.suite, self.judge_identity, list(self.groups.values()))]

    def blocks(self, *, details: bool) -> Iterator[Table | Notice]:
        yield from run_blocks(self.model, self.scores, details=details)
        if self.config.judge is None:
            yield Notice(
                f"To judge them, add --judge MODEL, or give another run --generator folder:{self.folder}"
            )

    def reply_counts(self) -> dict[str, int]:
        counts = self.scores.counts
        answered = {status: count for status, count in counts.questions.items() if status != "pending"}
        return (
            answered
            | counts.model_dump(include={"restated", "timed_out", "cached"})
            | {"missing_images": counts.images["missing"]}
        )

    def count_spent(self, budget: Budget, price: Sequence[float] | None = None) -> None:
        for role in self.answers:
            own = price or self.config.price_of(role) or FREE
            budget.count((self.folder, role), self.costs[role].usage, own)
        budget.count(self.folder, read_usage(self.folder).get("usage"), self.config.generator_price or FREE)

    def spending(self) -> dict[str, Costs]:
        names = {
            "judge": self.scores.judge,
            "rewriter": self.scores.rewriter,
            "generator": self.generator_name,
        }
        return {f"{names[role]} ({role})": costs for role, costs in self.costs.items()}

    def why_incomplete(self) -> str:
        if missing := self.scores.counts.images["missing"]:
            return (
                f"{missing} of {len(self.images)} images are MISSING, and score 0. Add them to the folder of "
                "images, and run the command that made this run again to take them up."
            )
        return (
            "Some images failed, or are not judged yet. The command that made the run will try what is left."
        )

    def described(self) -> dict[str, object]:
        config = self.config
        found: dict[str, object] = {} if self.is_calibration else config.prompts.identity()
        found |= {
            "limit": config.prompts.limit,
            "max_tokens": config.max_tokens,
            "authorship": config.authorship,
        }
        for role, identity in {
            "generator": config.generator,
            "rewriter": config.rewriter,
            "judge": config.judge,
        }.items():
            found |= {f"{role} {key}": value for key, value in identity or () if key in _SHOWN_SETTINGS}
        found |= {
            "judge served as": ", ".join(sorted(self.served_by("judge"))) or None,
            "suite": config.suite,
        }
        return found | {"dolab": config.versions.get("dolab")}

    def comparison_json(self) -> dict[str, object]:
        about = self.scores.model_dump(
            include={"kind", "generator", "rewriter", "judge", "suite", "complete"}
        )
        return about | {"missing_images": self.scores.counts.images["missing"]}

    def why_not_compared(self, other: Self) -> str:
        if self.config.suite != other.config.suite:
            return (
                f"They are on different suites ({self.scores.suite}, {other.scores.suite}). Run both on one."
            )
        if self.is_calibration != other.is_calibration:
            return "One is a calibration and the other is not."
        if changes := describe_differences(self.judge_identity, other.judge_identity):
            return (
                f"They share neither their images nor their judge, whose {changes}. "
                "Judge one run's images with the other's judge, giving folder:RUN_DIR as the generator."
            )
        return ""

    @classmethod
    def add_to_comparison(cls, runs: Sequence[Self]) -> Addition:
        """The agreement of the judges, for each two runs of the same images."""
        for run in runs:
            run.check_judged()
        found = {
            (one, other): both
            for (one, first), (other, second) in combinations(enumerate(runs), 2)
            if (both := agreement(first.images, second.images))
        }
        listed = [{"first": first, "second": second, **each} for (first, second), each in found.items()]
        judges = [f"{run.judge_name} in run {number}" for number, run in enumerate(runs, 1)]
        named = {(judges[first], judges[second]): each for (first, second), each in found.items()}
        return Addition({"agreement": listed}, list(agreement_blocks(named)), found)

    def check_judged(self) -> None:
        if self.config.judge is None:
            raise InputError(f"The images in {self.folder} have not been judged. Run it again with a judge.")

    def __repr__(self) -> str:
        return f"CFRun({str(self.folder)!r}, groups={len(self.groups)})"
