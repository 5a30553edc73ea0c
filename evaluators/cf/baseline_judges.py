"""`baseline:` judges, which need no model: the best that a judge can do, and three that see nothing."""

from collections.abc import Sequence

import numpy as np

from ...core.errors import unknown
from ...datasets.suites.groups import Group
from ..backends.generators.loading import need_simulated
from ..backends.generators.protocol import image_seed
from ..runs.folder import Json
from .calibration import near_miss_entries, pair_entries, picture_shown, world_shown
from .judge import RUBRIC_SCORES, OpenQuestions, Verdicts
from .records import Verdict

NAMES = ("oracle", "always-yes", "always-no", "random")


class BaselineJudge:
    def __init__(self, name: str, groups: Sequence[Group]) -> None:
        if name not in NAMES:
            raise unknown("baseline judge", name, NAMES)
        if name == "oracle":
            need_simulated(groups, "baseline:oracle")
        self._name = name
        self._groups = {group.key: group for group in groups}

    def identity(self) -> Json:
        return {"model": f"baseline:{self._name}"}

    def notes(self) -> Json:
        return {}

    def judge(self, cases: Sequence[OpenQuestions], done: int) -> Verdicts:
        for case in cases:
            if self._name == "oracle":
                yield case, self._truth(case)
            else:
                yield case, {number: Verdict("ok", self._blind(case, number)) for number in case.numbers}

    def close(self) -> None:
        """It holds nothing."""

    def _blind(self, case: OpenQuestions, number: int) -> float:
        if self._name != "random":
            return float(self._name == "always-yes")
        draw = image_seed(number, case.entry.name, case.drawing.sample)
        return float(RUBRIC_SCORES[draw % len(RUBRIC_SCORES)])

    def _truth(self, case: OpenQuestions) -> dict[int, Verdict]:
        """It recognises the image by its pixels, and is not told which one it was meant to be."""
        group, pixels = self._groups[case.entry.group], case.picture.read()
        for known in (*pair_entries(group), *near_miss_entries(group)):
            if np.array_equal(pixels, picture_shown(group, known)):
                world = world_shown(known)
                reason = f"This is the simulator's image of the {world} world."
                return {n: Verdict("ok", case.entry.questions[n].truth[world], reason) for n in case.numbers}
        error = "baseline:oracle knows only the simulator's own images. Give a model as the `judge`."
        return dict.fromkeys(case.numbers, Verdict("failed", error=error))
