"""`dolab edit` as a kind of run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..runs.kinds import Kind
from ..runs.plan import Plan
from .options import EditOptions

if TYPE_CHECKING:
    from ..report.data_files import DataFiles
    from ..report.parts import Part
    from ..report.runs import ReportedRun
    from ..runs.results import Result
    from ..study.tables import PlannedRun, RunTable
    from .run import EditRun


class EditKind(Kind[EditOptions, "EditRun"]):
    name = command = "edit"
    about = "Score an image editor at drawing counterfactuals. The same command goes on with a stopped run."
    activity, options, table = "Drawing and reading", EditOptions, "edits"

    def plan(self, options: EditOptions) -> Plan["EditRun"]:
        from .plan import EditPlan

        return EditPlan(options)

    def holds(self, stored: dict[str, Any]) -> bool:
        """Other kinds may share its format, but only its data are fixed before it starts."""
        return stored["format"] == "dolab-edit-run" and "data" in stored

    def open(self, folder: Path) -> "EditRun":
        from .run import EditRun

        return EditRun(folder)

    def study_runs(self, table: "RunTable") -> Iterator["PlannedRun"]:
        files = {each.name: {"file": each.path} for each in table.data()}
        return table.editor_runs(self.options, self.plan, files)

    def report(self, runs: Sequence["ReportedRun[EditRun]"], data: "DataFiles") -> Iterator["Part"]:
        from .report import parts

        return parts(runs, data)

    def report_beside(
        self, runs: Sequence["ReportedRun[EditRun]"], others: Sequence["Result"]
    ) -> Iterator["Part"]:
        from .report import saying_and_drawing

        return saying_and_drawing([result for each in runs for result in each.results], others)


KINDS = (EditKind(),)
