"""`dolab horizon` as a kind of run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..runs.kinds import Kind, deferred
from .options import HorizonOptions

if TYPE_CHECKING:
    from ..report.data_files import DataFiles
    from ..report.parts import Part
    from ..report.runs import ReportedRun
    from ..study.tables import PlannedRun, RunTable


class FindHorizon(Kind):
    name = command = "horizon"
    about = "Find how many causal steps a model can follow. The same command goes on with a stopped run."
    activity, options, table = "Questions", HorizonOptions, "horizons"
    plan = deferred("plan:plan_for")

    def holds(self, stored: dict[str, Any]) -> bool:
        return stored["format"] in ("dolab-vlm-run", "dolab-edit-run") and "horizon" in stored

    def open(self, folder: Path) -> Any:
        from ..runs.folder import read_run_file
        from .run import HorizonRun

        if "editor" in read_run_file(folder):
            from .drawn import DrawnRun

            return DrawnRun(folder)
        return HorizonRun(folder)

    def study_runs(self, table: "RunTable") -> Iterator["PlannedRun"]:
        if "generators" in table.keys:
            return table.editor_runs(self.options, self.plan, {"": {"model": None}})
        return table.model_runs(self.options, self.plan, editor=None)

    def report(self, runs: Sequence["ReportedRun[Any]"], data: "DataFiles") -> Iterator["Part"]:
        from ..editing.report import sample_parts as edited_pictures
        from ..vlm.report.samples import sample_parts
        from .report import horizon_details

        yield from horizon_details([result for each in runs for result in each.results])
        if asked := [each for each in runs if "editor" not in each.run.settings]:
            yield from sample_parts(asked, data)
        if drawn := [each for each in runs if each not in asked]:
            yield from edited_pictures(drawn, data)


KINDS = (FindHorizon(),)
