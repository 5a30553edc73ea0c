"""Counterfactual: which label would each variable have after an intervention?"""

from collections.abc import Iterator
from statistics import fmean

from .answers import Labels, right_names
from .metrics import Metric
from .question import Question, TaskRow
from .records import Answer, FileFacts, Record, Scores
from .task import Task

TEMPLATE = """\
{% if factual is not none %}
The present labels:
{% for name, label in factual.items() %}
{{ name }}: {{ label }}
{% endfor %}
{% elif before and state == "image" %}
Read the present state from the picture.
{% endif %}
{% if supposition %}
Suppose that {{ supposition }}. Which label would each variable of this case then have?
{% else %}
Suppose that the {{ target }} were set to {{ value }}. Which label would each variable then have?
{% endif %}
"""


def pose(row: TaskRow) -> Iterator[tuple[Question, Answer]]:
    pair = row.pair
    labels = {variable.name: variable.labels for variable in pair.asked_variables}
    stated = pair.readable and not row.strict
    factual = {name: pair.before.labels[name] for name in labels} if stated else None
    question = row.question(Labels(labels, factual), intervention=row.intervention, laws=row.strict)
    yield question, {name: pair.after.labels[name] for name in labels}


def score(given: Answer | None, record: Record, facts: FileFacts) -> Scores:
    if not (below := facts.descendants_in(record)):
        return {}
    return {"descendants": len(right_names(given, record["answer"]) & below) / len(below)}


def chance(record: Record, facts: FileFacts) -> Scores:
    if not (below := facts.descendants_in(record)):
        return {}
    return {"descendants": fmean(1 / len(facts.by_name[name].labels) for name in below)}


task = Task(
    name="counterfactual",
    title="Counterfactual prediction",
    description="What is every variable's label after an intervention?",
    kind=Labels,
    pose=pose,
    goal=(
        "Imagine that one variable is forced to a new value, whatever its causes would make it. Whatever "
        "depends on it responds, and all else stays as it was. Your task is to work out the result."
    ),
    template=TEMPLATE,
    score=score,
    chance=chance,
    metrics=[
        Metric("accuracy", "The share of variables that get the right label."),
        Metric("exact", "Every variable gets the right label."),
        Metric("descendants", "Accuracy over the variables that the target causes.", by_target=True),
    ],
    headlines={"strict": "exact", "steps": "exact"},
    baselines=["copy", "blind"],
    perception="perceive",
)
