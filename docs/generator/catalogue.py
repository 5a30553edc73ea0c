"""The built-in scenes and tasks."""

import json
from collections.abc import Iterator
from typing import Any

from markup import code, codes, link, table

import dolab
from dolab.evaluators.tasks.loading import BUILT_IN

CASES = {"episodes": "where each row has its own graph", "steps": "on a scene with steps"}


def scenes_page() -> Iterator[str]:
    scenes = dolab.scenes()
    yield "# Scenes"
    yield (
        "`dolab scenes` prints this too. The variables are those under the default parameters, and a "
        "*target* can be intervened on. Set a parameter with `--set KEY=VALUE`, or with `parameters`."
    )
    rows = [(link(scene["name"]), str(scene["version"]), scene["about"]) for scene in scenes]
    yield table(("scene", "version", "what it shows"), rows)
    for scene in scenes:
        yield f"## {scene['name']}"
        yield scene["about"]
        if scene["edges"] is None:
            yield "Each row has its own variables and graph."
        else:
            rows = [_variable_row(each, scene["edges"]) for each in scene["variables"]]
            yield table(("variable", "labels", "boundaries", "parents", "target"), rows)
        rows = [
            (code(x["name"]), code(_as_typed(x["default"])), x["allowed"], x["about"])
            for x in scene["parameters"]
        ]
        yield table(("parameter", "default", "allowed", "meaning"), rows)
        if scene["tasks"]:
            yield f"Its tasks are {', '.join(link(name, 'tasks.md') for name in scene['tasks'])}."
        if scene["laws"]:
            yield f"Its altered laws are {codes(scene['laws'])}."


def _variable_row(variable: dict[str, Any], edges: list[list[str]]) -> list[str]:
    boundaries = ", ".join(f"{each:g}" for each in variable["boundaries"]) if variable["unit"] else ""
    parents = ", ".join(cause for cause, effect in edges if effect == variable["name"])
    target = "hidden" if variable["hidden"] else "yes" if variable["target"] else "no"
    labels = ", ".join(variable["labels"])
    return [variable["name"], labels, f"{boundaries} {variable['unit']}".strip(), parents, target]


def _as_typed(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_typed, value))
    return value if isinstance(value, str) and value else json.dumps(value)


def tasks_page() -> Iterator[str]:
    yield "# Tasks"
    yield "`dolab eval --task` takes these. A metric is worked out for each row, and averaged over the rows."
    for name, task in BUILT_IN.items():
        yield f"## {name}"
        yield task.description
        yield table(("metric", "meaning"), [(code(each.name), each.description) for each in task.metrics])
        others = "".join(
            f", or `{metric}` " + CASES.get(case, f"under the {case} protocol")
            for case, metric in task.headlines.items()
            if metric != task.metrics[0].name
        )
        yield (
            f"The metric to quote is `{task.metrics[0].name}`{others}. "
            f"Beside each score stand {codes(['chance', *task.baselines])}."
        )
