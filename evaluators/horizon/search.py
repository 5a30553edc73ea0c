"""Looking for horizons in rounds: choose the steps, make the rows, and have somebody answer them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import InputError
from ...core.options import listed
from .estimate import Outcome, estimate_horizon
from .options import SearchOptions
from .results import SearchedRun
from .rounds import next_round, with_guesses
from .rows import RowFiles, SceneRows
from .stored import RowCounts, StoredSearch, by_steps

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


def _most_asked(run: SearchedRun) -> int:
    return max(by_steps(run.asked, name).total() for name in run.config.horizon.scenes)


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

    def scales(self, earlier: SearchedRun | None) -> dict[str, list[int]]:
        """By scene. A run that goes on keeps those that it began with."""
        began = earlier.config.horizon.scenes if earlier else {}
        return {name: began.get(name, rows.stored).scale for name, rows in self.scenes.items()}

    def identity(self, earlier: SearchedRun | None) -> dict[str, Any]:
        scenes = {
            name: self.scenes[name].stored.model_copy(update={"scale": scale})
            for name, scale in self.scales(earlier).items()
        }
        stored = StoredSearch(seed=self._options.seed, style=self._options.style, scenes=scenes)
        return {"horizon": stored.model_dump(exclude_none=True)}

    def is_past(self, earlier: SearchedRun | None) -> bool:
        """Whether a run has asked more about some scene than this search may."""
        return earlier is not None and _most_asked(earlier) > self._options.questions

    def check_not_past(self, earlier: SearchedRun | None) -> None:
        if earlier and self.is_past(earlier):
            raise InputError(
                f"{earlier.folder} holds a run that has come to {_most_asked(earlier):,} questions, and "
                f"`questions` is only {self._options.questions:,}. Ask for as many or more, or choose "
                "another folder."
            )

    def run(self, folder: Path, earlier: SearchedRun | None, ask: Ask) -> None:
        """A round is chosen only when the last one is over, so the order of replies changes nothing."""
        outcomes: dict[str, list[Outcome]] = {name: [] for name in self.scenes}
        asked: RowCounts = Counter()
        scales, questions = self.scales(earlier), self._options.questions

        def choose(known: dict[str, list[Outcome]]) -> RowCounts:
            chosen: RowCounts = Counter()
            for name, own in known.items():
                counts = next_round(own, scales[name], questions)
                chosen.update({(name, steps): counts[steps] for steps in sorted(counts)})
            return chosen

        def expected() -> list[RowCounts]:
            likely = {x: with_guesses(own, by_steps(asked, x), scales[x]) for x, own in outcomes.items()}
            return [asked, asked + choose(likely)]

        kept = earlier.asked if earlier else Counter()
        more, score = kept or choose(outcomes), ""
        with closing(RowFiles(folder, self.scenes, kept, questions * len(scales), expected)) as files:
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
