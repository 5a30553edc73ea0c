"""`dolab eval` as a kind of run."""

from collections.abc import Iterator
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from ..runs.kinds import Kind, deferred
from .options import EvalOptions

if TYPE_CHECKING:
    from ..study.tables import PlannedRun, RunTable


class Eval(Kind):
    name = "vlm"
    command = "eval"
    about = "Score a vision-language model on causal tasks. The same command goes on with a stopped run."
    activity = "Questions"
    options = EvalOptions
    dry_run_defaults = MappingProxyType({"model": None})
    table = "evals"
    format, key = "dolab-vlm-run", "fingerprints"
    plan, open, report = deferred("plan:EvalPlan"), deferred("run:Run"), deferred("report.parts:parts")

    def study_runs(self, table: "RunTable") -> Iterator["PlannedRun"]:
        data = table.data()

        def checked_plan(options: EvalOptions) -> Any:
            plan = self.plan(options)
            plan.check({f"data.{each.name}": each.tasks for each in data})
            return plan

        return table.model_runs(self.options, checked_plan, files=[each.path for each in data])


KINDS = (Eval(),)
