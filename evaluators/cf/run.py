"""Reading the folder of a CF run or a calibration."""

from functools import cached_property

from ...core import notebook
from ...core.errors import InputError
from ...core.files import StrPath
from ..runs.folder import Json, RunFolder, RunFormat, read_run_file
from ..runs.formatting import SHARE
from .records import (
    PROMPTS_FILE,
    JudgedImage,
    Rewrite,
    Verdict,
    read_drawings,
    read_entries,
    read_rewrites,
    read_verdicts,
    scoring_units,
)
from .summary import summarize, summarize_costs


def _upgraded(settings: Json) -> Json:
    """Earlier versions counted the token limit as part of the judge."""
    (settings.get("judge") or {}).pop("max_tokens", None)
    return settings


CF_RUN = RunFormat("dolab-cf-run", 1, _upgraded)
CALIBRATION = RunFormat("dolab-cf-calibration", 1, _upgraded)


class CFRun(RunFolder):
    """A CF run or a calibration, as its folder held it when it was read. It needs no suite and no model.

    Args:
        folder: A folder that `run_suite` or `calibrate_judge` wrote, finished or not.

    Attributes:
        settings: The whole of run.json.
        entries: The prompts, each with its questions.
        rewrites: The rewriter's answer to each prompt, by the prompt's name.
        images: Each image with its `entry`, `drawing`, `verdicts` and `score`.

    Raises:
        InputError: The folder holds no such run, or is damaged.
    """

    def __init__(self, folder: StrPath) -> None:
        self.is_calibration = read_run_file(folder)["format"] == CALIBRATION.name
        super().__init__(folder, CALIBRATION if self.is_calibration else CF_RUN)
        with self.reading():
            self.entries = read_entries(self.folder)
            self.rewrites = read_rewrites(self.folder)
            drawings = read_drawings(self.folder)
            verdicts = read_verdicts(self.folder, drawings)
        if not self.entries:
            raise InputError(f"{self.folder} has no {PROMPTS_FILE}. Run the command that made it again.")
        self.images = [
            JudgedImage(
                entry,
                sample,
                drawings.get((entry.name, sample)),
                tuple(verdicts.get((entry.name, sample, number)) for number in range(len(entry.questions))),
            )
            for entry in self.entries
            for sample in range(entry.samples)
        ]

    @cached_property
    def groups(self) -> dict[str, list[JudgedImage]]:
        """Each group's images, in order of level and sample. The diagnostics' images are not among them."""
        return scoring_units(image for image in self.images if not image.entry.diagnostic)

    @cached_property
    def units(self) -> dict[str, list[JudgedImage]]:
        """The images that are scored or left out together: each group's, then each diagnostic prompt's."""
        return scoring_units(self.images)

    @property
    def answers(self) -> dict[str, list[Verdict] | list[Rewrite]]:
        """The latest answers of the "judge" and of the "rewriter"."""
        verdicts = [verdict for image in self.images for verdict in image.verdicts if verdict]
        return {"judge": verdicts, "rewriter": list(self.rewrites.values())}

    def price_of(self, role: str) -> list[float] | None:
        """The price of the "judge", or of the "rewriter", which is the judge's unless it has its own."""
        price: list[float] | None = self.settings.get(f"{role}_price", self.settings.get("price"))
        return price

    @property
    def generator_name(self) -> str:
        """The `name` that the run was given, or else its generator, with its rewriter if it has one."""
        model, rewriter = self.settings["generator"]["model"], self.settings.get("rewriter")
        return str(self.settings.get("name") or (f"{model} after {rewriter['model']}" if rewriter else model))

    @property
    def judge_name(self) -> str | None:
        """The judge's label or model, or None if the run has no judge yet."""
        judge = self.settings.get("judge")
        return str(self.settings.get("judge_name") or judge["model"]) if judge else None

    @cached_property
    def judge_identity(self) -> Json:
        """The judge's settings, and the versions that served it. Scores compare only where this is equal."""
        served = {verdict.served_by for verdict in self.answers["judge"]}
        return {**(self.settings.get("judge") or {}), "served_by": sorted(served - {""})}

    @property
    def suite_name(self) -> str:
        """The suite's source, with its version if it has one, as in "starter v2"."""
        source, version = self.settings["suite_source"], self.settings.get("suite_version")
        return f"{source} v{version}" if version else str(source)

    @cached_property
    def summary(self) -> Json:
        """What summary.json holds, computed from the records."""
        with self.reading():
            about = {
                "kind": "calibration" if self.is_calibration else "run",
                "generator": self.generator_name,
                "rewriter": (self.settings.get("rewriter") or {}).get("model"),
                "judge": self.judge_name,
                "suite": self.suite_name,
                "suite_version": self.settings.get("suite_version"),
            }
            results = summarize(self.images, self.settings, self.is_calibration)
            return about | results | summarize_costs(self.answers, self.price_of)

    def _repr_html_(self) -> str:
        summary = self.summary
        who = "Calibration" if self.is_calibration else self.generator_name
        about = f"on {self.suite_name}, judged by {self.judge_name or 'nobody yet'}, {summary['n']} groups"
        scores = [SHARE.estimate(each) for each in summary["metrics"].values()]
        heading = notebook.heading(who, about + ", incomplete" * (not summary["complete"]))
        return heading + notebook.table(list(summary["metrics"]), [scores])

    def __repr__(self) -> str:
        return f"CFRun({str(self.folder)!r}, groups={len(self.groups)})"
