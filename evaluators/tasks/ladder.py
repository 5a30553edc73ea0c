"""Pearl's ladder: how likely is an effect if a cause is seen, if it is held, and had it been held?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import permutations, product
from pathlib import Path

from ...core.errors import InputError
from ...datasets.store.design import ROW_KINDS
from ...datasets.store.pairs import PairsFile
from ...scm import stream
from ...scm.inference import Ladder, Ladders
from ...scm.noise import permutation
from .answers import Probability
from .metrics import Metric
from .question import Question, TaskRow
from .records import Answer, FileFacts, Record, Scores
from .task import Task

TEMPLATE = """\
{% if rung == "imagining" %}
Consider this very case, in the state that is shown. All that was left to chance stays as it really fell. \
Had {{ cause }} been held {{ label }} from outside, how likely is it that {{ effect }} would be {{ outcome }}?
{% else %}
Consider another case, built just like this one. All that is left to chance falls afresh there, so the \
present state of this case says nothing about it.
{% if rung == "seeing" %}
Nothing is held there, and {{ cause }} is found to be {{ label }}. \
{% else %}
There, {{ cause }} is held {{ label }} from outside. \
{% endif %}
How likely is {{ effect }} to be {{ outcome }} there?
{% endif %}
"""


def pose(row: TaskRow) -> Iterator[tuple[Question, Answer]]:
    if not (ladder := row.pair.ladder or _draw_ladder(row)):
        return
    asked = {key: getattr(ladder, key) for key in ("cause", "label", "effect", "outcome")}
    for rung, truth in ladder.truths.items():
        yield row.question(Probability(ladder.truths), subject=rung, laws=True, rung=rung, **asked), truth


def _draw_ladder(row: TaskRow) -> Ladder | None:
    """One of the questions about this row whose rungs can be told apart, if there is any."""
    source = row.framing.scene
    ladders, state = _ladders_of(row.pairs, Path(source) if source else None), row.pair.before.labels
    choices = [
        (cause.name, label, effect.name, outcome)
        for cause, effect in permutations(row.pair.variables, 2)
        for label, outcome in product(cause.labels, effect.labels)
        if cause.target and label != state[cause.name]
    ]
    order = permutation(len(choices), stream("ladder", row.pairs.seed, row.pair.index))
    return next(filter(None, (ladders.about(*choices[place], state) for place in order)), None)


@lru_cache(maxsize=16)
def _ladders_of(pairs: PairsFile, source: Path | None) -> Ladders:
    """A file stores no mechanisms, so they come from its scene, which must still make the file's states."""
    from ...datasets.generation.existing import ExistingFile
    from ...datasets.generation.rows import RowMaker

    discrete = all(each.hidden or each.kind != "continuous" for each in pairs.variables)
    needs = {
        "one graph for all rows, or puzzles with an `outcome`": pairs.fixed_graph,
        "visible variables that are ordered or categorical": discrete,
        "`laws` among its words, which give every mechanism and chance": pairs.words.laws,
    }
    for need in (need for need, met in needs.items() if not met):
        raise InputError(
            f"The ladder task needs a scene with {need}, unlike that of {pairs.path}. Generate switches, or "
            "change the scene."
        )
    file = ExistingFile.of(pairs)
    scene = file.load_scene(file.scene_source(source, "give its path as `scene`."), file.config.parameters)
    file.refuse_change(file.state_difference(RowMaker(scene, file.config), exact=False))
    return Ladders(scene.scm)


def score(given: Answer | None, record: Record, facts: FileFacts) -> Scores:
    return _by_rung(Probability().scores(given, record["answer"]), record)


def chance(record: Record, facts: FileFacts) -> Scores:
    return _by_rung(Probability().chance(record["answer"]), record)


def _by_rung(scores: Scores, record: Record) -> Scores:
    return dict.fromkeys(record["question"] or (), scores["accuracy"])


task = Task(
    name="ladder",
    title="Seeing, doing and imagining",
    description=(
        "How likely is an effect on each rung of Pearl's ladder? A row is asked only if its three truths lie "
        "20 points apart, and an answer within 5 points is right."
    ),
    kind=Probability,
    pose=pose,
    goal="Your task is to work out a probability from how the system works.",
    template=TEMPLATE,
    score=score,
    chance=chance,
    metrics=[
        Metric("accuracy", "The share of right answers over the three rungs."),
        Metric("seeing", "In another case, the cause is found to have a label."),
        Metric("doing", "In another case, the cause is held at that label."),
        Metric("imagining", "In the case that is shown, the cause had been held at it."),
    ],
    interventions=tuple(ROW_KINDS),  # it shows only the before state
    needs_scene=True,
)

imagining = replace(
    task,
    name="imagining",
    title="Imagining",
    description="The ladder's top rung alone: how likely would the effect be, had the cause been held?",
    pose=lambda row: (posed for posed in pose(row) if posed[0].subject == ("imagining",)),
    score=None,
    metrics=[replace(task.metric("imagining"), of="accuracy")],
    headlines={"steps": "imagining"},
    template_name="ladder",
)
