"""dolab's tasks for inspect_ai, with the prompts, parser and metrics of `dolab eval`.

inspect_ai imports this module whenever it starts, so the rest of dolab is imported only when it is used.
"""

from collections.abc import Callable
from typing import Any

from inspect_ai import Task, task
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
from inspect_ai.solver import TaskState


def _build(file: str, name: str, shots: int, seed: int, **settings: Any) -> Task:
    from ..vlm.settings import Settings
    from .inspect_rows import row_task

    return row_task(file, Settings(tasks=[name], shots=[shots], seeds=[seed], **settings), read_replies())


@task
def own_task(file: str, source: str, shots: int = 0, seed: int = 0, **settings: Any) -> Task:
    """A user's task. `source` is its installed name or `path/to/task.py:OBJECT`, and the rest is as below."""
    return _build(file, source, shots, seed, **settings)


def _registered(name: str) -> Callable[..., Task]:
    def build(
        file: str,
        protocol: str = "paper",
        shots: int = 0,
        selection: str = "random",
        cot: bool = False,
        graph: bool = True,
        images: bool = True,
        seed: int = 0,
        templates: str | None = None,
        state: str = "image",
        scoring: str = "generate",
    ) -> Task:
        """`file` is a data file. The rest are the arguments of `dolab.evaluate`."""
        return _build(
            file,
            name,
            shots,
            seed,
            protocol=protocol,
            selection=selection,
            cot=cot,
            graph=graph,
            images=images,
            templates=templates,
            state=state,
            scoring=scoring,
        )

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
