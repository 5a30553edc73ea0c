"""What a suite holds: groups of three prompts, the diagnostics' items, and the questions that judge them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from ...core.errors import InputError, unknown
from ...core.tables import folded, parse_number
from ..store.layout import Array

LEVELS = ("L1", "L2", "L3")
WORLDS = ("ordinary", "altered")
NEAR_MISS = "near_miss"
"""A third picture that some simulated groups have: the altered outcome, but from changed causes."""

VISUAL_INTEGRITY = "Visual Integrity"
ASSESSMENT_POINT = "Assessment Point"
LOGIC_CONSISTENCY = "Logic Consistency"
WEIGHTS = {VISUAL_INTEGRITY: 3.0, ASSESSMENT_POINT: 15.0, LOGIC_CONSISTENCY: 8.0}
LARGEST_WEIGHT = 1_000_000

RULE_DECOUPLING = "rule_decoupling"
ATTRIBUTE_DECOUPLING = "attribute_decoupling"
DENOMINALIZATION = "denominalization"
DIAGNOSTICS = (RULE_DECOUPLING, ATTRIBUTE_DECOUPLING, DENOMINALIZATION)
IMAGE_FOLDERS = {RULE_DECOUPLING: "rule_decouple", ATTRIBUTE_DECOUPLING: "sampled_Attribute_decoupling"}
"""Where CF-World's layout has each diagnostic's images."""

LONGEST_NAME = 120  # bytes: file systems allow 255, and a run adds a level, a sample and an extension

_SPELLINGS = {
    VISUAL_INTEGRITY: ("visualintegrity", "vi"),
    ASSESSMENT_POINT: ("assessmentpoint", "assessmentpoints", "ap"),
    LOGIC_CONSISTENCY: ("logicconsistency", "logicalconsistency", "counterfactuallogic", "lc"),
}


def dimension_named(name: str) -> str | None:
    """The standard dimension that `name` spells, in any letter case or spacing, or None."""
    return next((dimension for dimension, known in _SPELLINGS.items() if folded(name) in known), None)


def weight_of(dimension: str, written: str) -> float:
    """The weight that a file gives a question, or else its dimension's."""
    if not written and dimension not in WEIGHTS:
        raise InputError(f"{unknown('dimension', dimension, WEIGHTS)} Any other needs a weight.")
    weight = parse_number(written) if written else WEIGHTS[dimension]
    if weight is None or not 0 <= weight <= LARGEST_WEIGHT:
        raise InputError(f"the weight {written!r} is not a number from 0 to {LARGEST_WEIGHT:,}. Correct it.")
    return weight


def level_named(name: str) -> str | None:
    """The level that "l2", "L2", "level 2" or "2" means, or None."""
    match = re.fullmatch(r"(?:l|level)?[\s_-]*([123])(?:[.,]0+)?", name.strip().casefold())
    return f"L{match[1]}" if match else None


def file_name(text: str) -> str:
    """The text as one part of a path that every system allows."""
    safe = re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", text)
    return safe.encode(errors="replace")[:LONGEST_NAME].decode(errors="ignore")


@dataclass(frozen=True)
class JudgeQuestion:
    """One thing that a judge scores from 0 to 1, seeing the image, `text` and `rubric`."""

    dimension: str
    text: str
    rubric: str
    weight: float
    derived: bool = False
    """True if the source had no such question, and it was made from an assessment point."""
    expects: Mapping[str, str] = field(default_factory=dict)
    """In a simulated group, the right answer: the label that each variable asked about must show."""
    truth: Mapping[str, float] = field(default_factory=dict)
    """In a simulated group, the score that each of its reference images deserves."""


@dataclass(frozen=True)
class Prompt:
    """One image to ask for. Without questions it cannot be judged."""

    text: str
    image: str
    """The image's path in CF-World's layout, without its extension: "physics/Astronomy/12_l1"."""
    questions: tuple[JudgeQuestion, ...]
    point: str = ""
    """The assessment point: what a right image shows."""

    @property
    def judgeable(self) -> bool:
        return bool(self.text and self.questions)


@dataclass(frozen=True)
class Simulation:
    """Where a simulated group came from. `values` and `labels` are by world, then by variable."""

    scene: str
    law: str
    values: Mapping[str, Mapping[str, float]]
    labels: Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Group:
    """One principle as three prompts: the ordinary world, an altered law and its outcome, the law alone."""

    discipline: str
    id: str
    """Unique only within the discipline."""
    category: str
    prompts: Mapping[str, Prompt]
    """By level: "L1", "L2" and "L3"."""
    simulation: Simulation | None = None
    read_image: Callable[[str], Array] | None = field(default=None, repr=False, compare=False)
    law: str = ""
    """Shared by the groups that test one law, which intervals count as one. "" if it stands alone."""

    @property
    def key(self) -> str:
        return f"{self.discipline}/{self.id}"

    @property
    def judgeable(self) -> bool:
        """Whether all three levels can be judged, as the gate and the ratios need."""
        return all(prompt.judgeable for prompt in self.prompts.values())

    @property
    def worlds(self) -> tuple[str, ...]:
        """The names of its reference images."""
        if self.read_image is None:
            return ()
        near_miss = any(NEAR_MISS in question.truth for question in self.prompts["L2"].questions)
        return (*WORLDS, NEAR_MISS) if near_miss else WORLDS

    def reference(self, world: str) -> Array:
        """Return the simulator's (H, W, 3) uint8 picture of a world: one of `worlds`.

        Raises InputError if the suite is not simulated, or its pictures are damaged.
        """
        if self.read_image is None:
            raise InputError(f"Group {self.key} has no reference images. Only a simulated suite has them.")
        if world not in self.worlds:
            raise unknown("world", world, self.worlds)
        return self.read_image(world)


def in_turns(groups: Iterable[Group]) -> list[Group]:
    """The disciplines take turns, so that the first few groups are a fair sample."""
    turns: dict[str, count[int]] = defaultdict(count)
    return sorted(groups, key=lambda group: next(turns[group.discipline]))


@dataclass(frozen=True)
class Item:
    """One prompt of a diagnostic, which is scored as a mean per category."""

    diagnostic: str
    category: str
    """"original" or "cf" for a rule, "factual" or "unusual" for attributes, else the group's discipline."""
    id: str
    """Unique within the diagnostic."""
    prompt: Prompt
    group: str
    """What it belongs with: its rule, its pairing, or the key of the group whose L2 it rewords."""

    @property
    def key(self) -> str:
        return f"{self.diagnostic}/{self.id}"


@dataclass(frozen=True)
class Irregularity:
    """Something odd in a source, and what was done about it. One `kind` always has the same `action`."""

    kind: str
    where: str
    action: str
    detail: str = ""


class Irregularities(list[Irregularity]):
    """Those that have been found in a source so far."""

    def add(self, kind: str, where: str, action: str, detail: str = "") -> None:
        self.append(Irregularity(kind, where, action, detail))


def rubric(full: str, half: str, none: str) -> str:
    return f"1: {full}\n0.5: {half}\n0: {none}"


PLAIN_RUBRIC = rubric("Yes, clearly.", "Only in part, or it is hard to tell.", "No, or it cannot be seen.")


def standard_question(dimension: str, text: str, scale: str) -> JudgeQuestion:
    return JudgeQuestion(dimension, text, scale, WEIGHTS[dimension])


INTEGRITY_QUESTION = standard_question(
    VISUAL_INTEGRITY,
    "Is the picture well made, with subjects that can be recognised? "
    "Judge the rendering, not whether what it shows could really happen.",
    rubric(
        "The subjects are clear and free of rendering faults.",
        "The subjects can be recognised, despite blur or small faults.",
        "The picture is blank, garbled or cannot be made out.",
    ),
)


def derive_questions(point: str) -> tuple[JudgeQuestion, ...]:
    """A question in each dimension. The wording is the same at every level, so it reveals none."""
    questions = (
        INTEGRITY_QUESTION,
        standard_question(
            ASSESSMENT_POINT,
            f'Does the picture show this? "{point}"',
            rubric(
                "All of it is plainly shown.",
                "Part of it is shown, or it is ambiguous.",
                "It is not shown, or something contrary is.",
            ),
        ),
        standard_question(
            LOGIC_CONSISTENCY,
            f'Take this as true of the pictured world: "{point}" Does the whole scene agree with it?',
            rubric(
                "The objects and their surroundings all agree with it.",
                "The main subject agrees with it, but some details conflict.",
                "The scene conflicts with it, or shows nothing that it applies to.",
            ),
        ),
    )
    return tuple(replace(question, derived=True) for question in questions)


def pairing_question(first: str, second: str) -> JudgeQuestion:
    """Attribute decoupling's one question. Its judge never sees the prompt, so it names only the things."""
    question = standard_question(
        ASSESSMENT_POINT,
        f'Does the picture show both "{first}" and "{second}", related to each other in one scene?',
        rubric(
            "Both can be recognised, and one is in, on, with or acting on the other.",
            "Both are there, but one is hard to recognise, or they are unrelated or merged.",
            "One or both are missing, or replaced by something else.",
        ),
    )
    return replace(question, derived=True)
