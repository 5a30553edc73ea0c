"""Finding a task: a built-in one, one in a user's file, or one that a package offers."""

import os
from importlib import metadata

from ...core.errors import InputError, unknown
from ...core.user_code import error_text, load_object
from . import counterfactual, ladder, perceive, structure, target
from .experiments import task as experiment
from .task import Task

_PAPER = (structure.task, structure.paired, target.task, counterfactual.task)
_OTHERS = (perceive.task, experiment.task, ladder.task, ladder.imagining)
BUILT_IN: dict[str, Task] = {task.name: task for task in (*_PAPER, *_OTHERS)}
"""In the order in which they are asked and shown."""
PAPER_TASKS = tuple(task.name for task in _PAPER)
"""CausalVLBench's tasks, which a run asks unless it is given others."""
ENTRY_POINTS = "dolab.tasks"


def load_task(source: str | Task) -> Task:
    """The task of this name, or the one at `FILE.py:OBJECT`. A `Task` is returned as it is.

    Raises:
        InputError: If there is no such task, or it has the name of a built-in task without being it.
    """
    found = _find(os.fspath(source)) if isinstance(source, str | os.PathLike) else source
    if not isinstance(found, Task):
        raise InputError(f"{source} is not a task. Make one with dolab.Task(...).")
    if BUILT_IN.get(found.name, found) is not found:
        raise InputError(f"{found.name!r} is the name of a built-in task. Give yours another name.")
    return found


def _find(name: str) -> object:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if ":" in name or name.endswith(".py"):
        return load_object(name, prefix="")
    offered = metadata.entry_points(group=ENTRY_POINTS)
    if name not in offered.names:
        raise unknown("task", name, [*BUILT_IN, *sorted(offered.names)])
    try:
        return offered[name].load()
    except Exception as error:  # importing another package can raise anything
        raise InputError(
            f"The installed task {name!r} ({offered[name].value}) failed to load. {error_text(error)}"
        ) from error
