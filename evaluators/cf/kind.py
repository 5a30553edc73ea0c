"""`dolab cf run` and `dolab cf calibrate` as kinds of run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..runs.kinds import Asked, Kind
from ..runs.plan import Plan
from .options import CalibrationOptions, RunOptions

if TYPE_CHECKING:
    from ..report.data_files import DataFiles
    from ..report.parts import Part
    from ..report.runs import ReportedRun
    from ..study.tables import PlannedRun, RunTable
    from .run import CFRun


class CFKind(Kind[Asked, "CFRun"]):
    def open(self, folder: Path) -> "CFRun":
        from .run import CFRun

        return CFRun(folder)

    def report(self, runs: Sequence["ReportedRun[CFRun]"], data: "DataFiles") -> Iterator["Part"]:
        from .report.parts import parts

        return parts(runs)


class SuiteKind(CFKind[RunOptions]):
    name = "cf"
    format = "dolab-cf-run"
    command = "cf run"
    about = "Generate a suite's images and judge them. The same command goes on with a stopped run."
    activity = "Generating and judging"
    options = RunOptions
    table = "cf"

    def plan(self, options: RunOptions) -> Plan["CFRun"]:
        from .plan import RunPlan

        return RunPlan(options)

    def study_runs(self, table: "RunTable") -> Iterator["PlannedRun"]:
        from .study import study_runs

        return study_runs(table)


class CalibrationKind(CFKind[CalibrationOptions]):
    name = "calibration"
    format = "dolab-cf-calibration"
    command = "cf calibrate"
    about = "Measure how often a judge tells a simulated suite's right images from the ordinary world's."
    activity = "Calibrating"
    options = CalibrationOptions

    def plan(self, options: CalibrationOptions) -> Plan["CFRun"]:
        from .plan import CalibrationPlan

        return CalibrationPlan(options)


KINDS = [SuiteKind(), CalibrationKind()]
