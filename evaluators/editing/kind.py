"""`dolab edit` as a kind of run."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..runs.kinds import Kind, deferred
from .options import EditOptions

if TYPE_CHECKING:
    from ..study.tables import PlannedRun, RunTable


class EditKind(Kind):
    name = command = "edit"
    about = "Score an image editor at drawing counterfactuals. The same command goes on with a stopped run."
    activity, options, table = "Drawing and reading", EditOptions, "edits"
    format, key = "dolab-edit-run", "data"
    plan, open = deferred("plan:EditPlan"), deferred("run:EditRun")
    report, report_beside = deferred("report:parts"), deferred("report:saying_and_drawing")

    def study_runs(self, table: "RunTable") -> Iterator["PlannedRun"]:
        files = {each.name: {"file": each.path} for each in table.data()}
        return table.editor_runs(self.options, self.plan, files)


KINDS = (EditKind(),)
