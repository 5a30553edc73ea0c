"""dolab's tasks for inspect_ai, with the prompts, parser and metrics of `dolab eval`.

inspect_ai imports this module whenever it starts, so the rest of dolab is imported only when it is used.
"""

from collections.abc import Callable
from typing import Any

from inspect_ai import Task, task
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
from inspect_ai.solver import TaskState


@task
def own_task(file: str, source: str, **options: Any) -> Task:
    """A user's task. `source` is its installed name or `path/to/task.py:OBJECT`, and the rest is as below."""
    from .inspect_rows import row_task

    return row_task(file, source, read_replies(), **options)


def _registered(name: str) -> Callable[..., Task]:
    def build(file: str, **options: Any) -> Task:
        """`file` is a data file. The rest are those arguments of `dolab.evaluate` that shape a prompt."""
        from .inspect_rows import row_task

        return row_task(file, name, read_replies(), **options)

    build.__name__ = build.__qualname__ = name.replace("-", "_")
    return task(build)


@metric
def row_means() -> Metric:
    """Each metric's mean over the rows that define it, with its 95% interval."""

    def compute(scores: list[SampleScore]) -> dict[str, float]:
        from .inspect_rows import mean_scores

        return mean_scores([sample.score for sample in scores])

    return compute


@scorer(metrics=[row_means()])
def read_replies() -> Scorer:
    """It needs only the sample's store, so a log can be scored again without the data file."""
    from .inspect_rows import score_sample

    async def score(state: TaskState, target: Target) -> Score:
        return score_sample(state)

    return score


structure = _registered("structure")
structure_paired = _registered("structure-paired")
target = _registered("target")
counterfactual = _registered("counterfactual")
perceive = _registered("perceive")
