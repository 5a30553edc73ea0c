"""`dolab eval` as a kind of run."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from ..runs.kinds import Kind, deferred
from .options import EvalOptions

if TYPE_CHECKING:
    from ..study.tables import PlannedRun, RunTable
    from .plan import EvalPlan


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

        def checked(make_plan: Callable[[], Any]) -> "EvalPlan":
            plan: EvalPlan = make_plan()
            plan.check({f"data.{each.name}": each.tasks for each in data})
            return plan

        for run in table.model_runs(self.options, self.plan, files=[each.path for each in data]):
            yield replace(run, make_plan=partial(checked, run.make_plan))


KINDS = (Eval(),)
