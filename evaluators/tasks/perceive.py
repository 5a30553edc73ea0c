"""Perceive: what does the picture show of the facts that the row's counterfactual depends on?"""

from collections.abc import Iterator
from dataclasses import replace

from .answers import Labels
from .metrics import Metric
from .question import Question, TaskRow
from .records import Answer
from .task import Task

TEMPLATE = """\
{% if readings %}
The facts to report:
{% for reading in readings %}
- {{ reading.name }}: {{ reading.phrase }}. Labels: {{ reading.labels | join(", ") }}.
{% endfor %}
{% endif %}
Which label does each one have, in the scene as it is now?
"""


def pose(row: TaskRow) -> Iterator[tuple[Question, Answer]]:
    """Neither the intervention nor the graph is stated, since labels could be inferred from them unseen."""
    pair, readings = row.pair, row.pair.readings
    names = _variables_needed(row) if pair.readable else set()
    variables = [each for each in pair.variables if each.name in names]
    labels = {each.name: each.labels for each in variables} | {each.name: each.labels for each in readings}
    answer = {each.name: pair.before.labels[each.name] for each in variables}
    answer |= {each.name: each.label for each in readings}
    said = [{"name": each.name, "phrase": each.phrase, "labels": each.labels} for each in readings]
    if labels:
        question = row.question(Labels(labels), readings=said)
        described = question.variables if pair.readable else ()  # a reading describes itself
        yield replace(question, variables=described, edges=None, evidence=()), answer


def _variables_needed(row: TaskRow) -> set[str]:
    """The variables whose present state the counterfactual depends on.

    Those that the intervention does not reach keep their labels. One that it reaches follows from its
    parents, unless it has noise or a hidden cause. That is inferred from its state and its parents'.
    A file does not say whether noise can change a label, so all noise counts.
    """
    pair, graph = row.pair, row.pairs.graph
    kept = {each.name for each in pair.variables} - pair.descendants - {pair.target}
    noisy = set(pair.noise) - set(pair.before.inputs)
    if graph is not None:
        hidden = [each.hidden for each in row.pairs.variables]
        noisy |= {name for place, name in enumerate(row.pairs.names) if graph[hidden, place].any()}
    inferred = noisy & pair.descendants
    return kept | inferred | {cause for cause, effect in pair.edges if effect in inferred}


task = Task(
    name="perceive",
    title="Perception",
    description="What does the image show of the facts that the counterfactual depends on?",
    kind=Labels,
    pose=pose,
    goal="Your task is only to report what is shown. Nothing has to be predicted.",
    template=TEMPLATE,
    metrics=[
        Metric("exact", "Every fact is read rightly."),
        Metric("accuracy", "The share of facts that are read rightly."),
    ],
)
