"""`dolab horizon` as a kind of run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..runs.kinds import Kind
from ..runs.plan import Plan
from .options import HorizonOptions

if TYPE_CHECKING:
    from ..report.data_files import DataFiles
    from ..report.parts import Part
    from ..report.runs import ReportedRun
    from ..study.tables import PlannedRun, RunTable
    from .run import HorizonRun


class FindHorizon(Kind[HorizonOptions, "HorizonRun"]):
    name = command = "horizon"
    about = "Find how many causal steps a model can follow. The same command goes on with a stopped run."
    activity, options, table = "Questions", HorizonOptions, "horizons"

    def plan(self, options: HorizonOptions) -> Plan["HorizonRun"]:
        from .plan import HorizonPlan

        return HorizonPlan(options)

    def holds(self, stored: dict[str, Any]) -> bool:
        return stored["format"] == "dolab-vlm-run" and "horizon" in stored

    def open(self, folder: Path) -> "HorizonRun":
        from .run import HorizonRun

        return HorizonRun(folder)

    def study_runs(self, table: "RunTable") -> Iterator["PlannedRun"]:
        return table.model_runs(self.options, self.plan)

    def report(self, runs: Sequence["ReportedRun[HorizonRun]"], data: "DataFiles") -> Iterator["Part"]:
        from ..vlm.report.samples import sample_parts
        from .report import horizon_section

        yield horizon_section([result for each in runs for result in each.results])
        yield from sample_parts(runs, data)


KINDS = (FindHorizon(),)
