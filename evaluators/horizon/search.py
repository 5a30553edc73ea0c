"""Looking for horizons in rounds: choose the steps, make the rows, and have somebody answer them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from ...core.options import listed
from .estimate import Outcome, estimate_horizon
from .options import SearchOptions
from .rounds import next_round, with_guesses
from .rows import RowFiles, SceneRows
from .stored import RowCounts, StoredSearch

LOOKS = 4  # in each round, at what the next one is likely to be


class Rows(NamedTuple):
    """Some query rows of the file that has one scene at one number of steps."""

    scene: str
    steps: int
    path: Path
    places: range
    """Among the file's query rows. Those before them were in earlier rounds."""


Ask = Callable[[Sequence[Rows], str], Iterable[Outcome]]
"""Gives the outcomes of a round's rows, and shows the text as the score so far.

It stores the rows in the run before it asks about them. A run that goes on gets all of those as its first
round, and asks only what it has no answer to.
"""


def _most_asked(asked: RowCounts) -> int:
    return max(Counter(scene for scene, _ in asked.elements()).values(), default=0)


class Search:
    """All of a horizon run that does not depend on who is asked.

    Raises:
        InputError: A scene has no horizon, or is given twice.
    """

    def __init__(self, options: SearchOptions, *, pictures: bool) -> None:
        self._options = options
        self.scenes: dict[str, SceneRows] = {}
        for source in listed(options.scenes):
            rows = SceneRows(source, options, pictures=pictures)
            if any(rows.stem == other.stem for other in self.scenes.values()):
                raise InputError(f"Two of the scenes are named {rows.scene.name}. Give each one once.")
            self.scenes[rows.scene.name] = rows

    def stored(self, earlier: StoredSearch | None) -> StoredSearch:
        """Its description, with the scales of any run that it is to go on with."""
        scenes = {name: rows.stored for name, rows in self.scenes.items()}
        for name, began in earlier.scenes.items() if earlier else ():
            if name in scenes:
                scenes[name] = scenes[name].model_copy(update={"scale": began.scale})
        return StoredSearch(seed=self._options.seed, style=self._options.style, scenes=scenes)

    def is_past(self, asked: RowCounts) -> bool:
        """Whether a run has asked more about some scene than this search may."""
        return _most_asked(asked) > self._options.questions

    def check_not_past(self, folder: Path, asked: RowCounts) -> None:
        if self.is_past(asked):
            raise InputError(
                f"{folder} holds a run that has come to {_most_asked(asked):,} questions, and `questions` is "
                f"only {self._options.questions:,}. Ask for as many or more, or choose another folder."
            )

    def run(self, folder: Path, stored: StoredSearch, earlier: RowCounts, ask: Ask) -> None:
        """A round is chosen only when the last one is over, so the order of replies changes nothing."""
        outcomes: dict[str, list[Outcome]] = {name: [] for name in self.scenes}
        asked: RowCounts = Counter()
        scales, questions = {name: x.scale for name, x in stored.scenes.items()}, self._options.questions

        def choose(known: dict[str, list[Outcome]]) -> RowCounts:
            chosen: RowCounts = Counter()
            for name, own in known.items():
                counts = next_round(own, scales[name], questions)
                chosen.update({(name, steps): counts[steps] for steps in sorted(counts)})
            return chosen

        def expected() -> list[RowCounts]:
            likely = {}
            for name, own in outcomes.items():
                by_steps = Counter({steps: count for (scene, steps), count in asked.items() if scene == name})
                likely[name] = with_guesses(own, by_steps, scales[name])
            return [asked, asked + choose(likely)]

        more, score = earlier or choose(outcomes), ""
        with closing(RowFiles(folder, self.scenes, earlier, questions * len(scales), expected)) as files:
            while more:
                asked += more
                files.look_ahead()
                batch = [
                    Rows(*key, files.grown(*key, asked[key]), range(asked[key] - added, asked[key]))
                    for key, added in more.items()
                ]
                for done, outcome in enumerate(ask(batch, score), 1):
                    outcomes[outcome.scene].append(outcome)
                    if done % math.ceil(more.total() / LOOKS) == 0:
                        files.look_ahead()
                more = choose(outcomes)
                score = ", ".join(
                    f"{name} {estimate_horizon(own, scales[name])}" for name, own in outcomes.items()
                )
