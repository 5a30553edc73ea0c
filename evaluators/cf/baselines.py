"""`baseline:` generators and judges, which need no model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core.errors import InputError, unknown
from ...datasets.store.layout import Array
from ...datasets.suites.groups import Group
from ...datasets.suites.suite import Suite
from ..backends.generators.protocol import image_seed
from ..backends.generators.python import KnownImages
from .calibration import near_miss_entries, pair_entries, picture_shown, world_shown
from .judge import RUBRIC_SCORES, OpenQuestions, Verdicts
from .records import PromptEntry, Verdict
from .sources import Selection

PictureOf = Callable[[Group, PromptEntry], Array]
GENERATORS: dict[str, PictureOf] = {
    "reference": lambda group, entry: group.reference("ordinary" if entry.level == "L1" else "altered"),
    "prior": lambda group, _: group.reference("ordinary"),
}
JUDGES = ("oracle", "always-yes", "always-no", "random")


def need_simulated(suite: Suite, what: str) -> None:
    if not suite.simulated:
        raise InputError(
            f"{what} needs the simulator's images, and this suite has none. "
            "Build one that has: dolab cf build simulated -o SUITE.h5"
        )


def simulator_images(name: str, chosen: Selection, picture: PictureOf) -> KnownImages:
    """A simulated suite's own images."""
    groups, entries = {x.key: x for x in chosen.groups}, {x.name: x for x in chosen.entries}
    return KnownImages(name, lambda asked: picture(groups[entries[asked].group], entries[asked]))


class BaselineJudge:
    """The best that a judge can do, or one of three that see nothing."""

    def __init__(self, name: str) -> None:
        if name not in JUDGES:
            raise unknown("baseline judge", name, JUDGES)
        self._name = name

    def check_suite(self, suite: Suite) -> None:
        if self._name == "oracle":
            need_simulated(suite, "baseline:oracle")

    def identity(self) -> dict[str, Any]:
        return {"model": f"baseline:{self._name}"}

    def judge(self, groups: Sequence[Group], cases: Sequence[OpenQuestions]) -> Verdicts:
        by_key = {group.key: group for group in groups}
        for case in cases:
            if self._name == "oracle":
                yield case, _truth(by_key[case.entry.group], case)
            else:
                yield case, {number: Verdict("ok", self._blind(case, number)) for number in case.numbers}

    def _blind(self, case: OpenQuestions, number: int) -> float:
        if self._name != "random":
            return float(self._name == "always-yes")
        draw = image_seed(number, case.entry.name, case.drawing.sample)
        return float(RUBRIC_SCORES[draw % len(RUBRIC_SCORES)])


def _truth(group: Group, case: OpenQuestions) -> dict[int, Verdict]:
    """The oracle recognises the image by its pixels, and is not told which one it was meant to be."""
    pixels = case.picture.read()
    for known in (*pair_entries(group), *near_miss_entries(group)):
        if np.array_equal(pixels, picture_shown(group, known)):
            world = world_shown(known)
            reason = f"This is the simulator's image of the {world} world."
            return {n: Verdict("ok", case.entry.questions[n].truth[world], reason) for n in case.numbers}
    error = "baseline:oracle knows only the simulator's own images. Give a model as the `judge`."
    return dict.fromkeys(case.numbers, Verdict("failed", error=error))
