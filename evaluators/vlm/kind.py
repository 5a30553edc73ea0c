"""`dolab eval` as a kind of run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from ..runs.kinds import Kind
from .options import EvalOptions

if TYPE_CHECKING:
    from ..report.data_files import DataFiles
    from ..report.parts import Part
    from ..report.runs import ReportedRun
    from ..study.tables import PlannedRun, RunTable
    from .plan import EvalPlan
    from .run import Run


class Eval(Kind[EvalOptions, "Run"]):
    name = "vlm"
    command = "eval"
    about = "Score a vision-language model on causal tasks. The same command goes on with a stopped run."
    activity = "Questions"
    options = EvalOptions
    dry_run_defaults = MappingProxyType({"model": None})
    table = "evals"

    def plan(self, options: EvalOptions) -> "EvalPlan":
        from .plan import EvalPlan

        return EvalPlan(options)

    def holds(self, stored: dict[str, Any]) -> bool:
        """Other kinds may share its format, but only its data files are fixed before it starts."""
        return stored["format"] == "dolab-vlm-run" and "fingerprints" in stored

    def open(self, folder: Path) -> "Run":
        from .run import Run

        return Run(folder)

    def report(self, runs: Sequence["ReportedRun[Run]"], data: "DataFiles") -> Iterator["Part"]:
        from .report.parts import parts

        return parts(runs, data)

    def study_runs(self, table: "RunTable") -> Iterator["PlannedRun"]:
        data = table.data()

        def checked(make_plan: Callable[[], Any]) -> "EvalPlan":
            plan: EvalPlan = make_plan()
            plan.check({f"data.{each.name}": each.tasks for each in data})
            return plan

        for run in table.model_runs(self.options, self.plan, files=[each.path for each in data]):
            yield replace(run, make_plan=partial(checked, run.make_plan))


KINDS = (Eval(),)
