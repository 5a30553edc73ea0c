"""Structure: for each ordered pair of variables, does the first directly cause the second?"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

from .answers import IsEdge
from .metrics import Metric
from .question import Question, TaskRow
from .task import Task


def pose(row: TaskRow) -> Iterator[tuple[Question, str]]:
    for edge in permutations([variable.name for variable in row.pair.variables], 2):
        yield row.question(IsEdge(edge)), "yes" if edge in row.pair.edges else "no"


task = Task(
    name="structure",
    title="Structure from one image",
    description="For each ordered pair: does one directly cause the other?",
    kind=IsEdge,
    pose=pose,
    goal=(
        "Your task is to judge what causes what. One variable is a direct cause of another if forcing it to "
        "change can change the other, even with all the remaining variables held still."
    ),
    template="Is the {{ cause }} a direct cause of the {{ effect }}?\n",
    metrics=[
        Metric("accuracy", "The share of ordered pairs that are answered rightly."),
        Metric(
            "shd",
            "The structural Hamming distance: how many unordered pairs have a wrong answer.",
            of="accuracy",
            combine="wrong-pairs",
            lower_is_better=True,
            label="SHD",
        ),
        Metric(
            "balanced_accuracy",
            "The mean of the accuracy on edges and the accuracy on other pairs.",
            of="accuracy",
            combine="balanced",
            for_episodes=True,
        ),
        Metric(
            "whole_graph", "Every pair is answered rightly.", of="accuracy", combine="all", for_episodes=True
        ),
    ],
    headlines={"episodes": "balanced_accuracy"},
    baselines=["always-no", "blind"],
    interventions=("hard", "soft", "several", "none"),  # it shows only the before state
)

paired = replace(
    task,
    name="structure-paired",
    title="Structure from two images",
    description="For each ordered pair, seeing before and after an intervention: does one cause the other?",
    shows_after=True,
    interventions=("hard",),
    template_name="structure",
)
