"""`dolab horizon` as a kind of run."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..runs.kinds import Kind, deferred
from .options import HorizonOptions

if TYPE_CHECKING:
    from ..study.tables import PlannedRun, RunTable


class FindHorizon(Kind):
    name = command = "horizon"
    about = "Find how many causal steps a model can follow. The same command goes on with a stopped run."
    activity, options, table = "Questions", HorizonOptions, "horizons"
    plan, report = deferred("plan:plan_for"), deferred("report:parts")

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


KINDS = (FindHorizon(),)
