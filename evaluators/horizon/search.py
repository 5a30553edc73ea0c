"""Looking for horizons in rounds: choose the steps, make the rows, and have somebody answer them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from ...core.options import listed
from .data import SceneFiles
from .estimate import Outcome, estimate_horizon
from .options import SearchOptions
from .rounds import next_round
from .stored import RowCounts, StoredSearch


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


class Search:
    """All of a horizon run that does not depend on who is asked.

    Raises:
        InputError: A scene has no horizon, or is given twice.
    """

    def __init__(self, options: SearchOptions, *, pictures: bool) -> None:
        self._options = options
        self.scenes: dict[str, SceneFiles] = {}
        for source in listed(options.scenes):
            files = SceneFiles(source, options, pictures=pictures)
            if any(files.stem == other.stem for other in self.scenes.values()):
                raise InputError(f"Two of the scenes are named {files.scene.name}. Give each one once.")
            self.scenes[files.scene.name] = files

    def stored(self, earlier: StoredSearch | None) -> StoredSearch:
        """Its description, with the scales of any run that it is to go on with."""
        scenes = {name: files.stored for name, files in self.scenes.items()}
        for name, began in earlier.scenes.items() if earlier else ():
            if name in scenes:
                scenes[name] = scenes[name].model_copy(update={"scale": began.scale})
        return StoredSearch(seed=self._options.seed, style=self._options.style, scenes=scenes)

    def run(self, folder: Path, stored: StoredSearch, earlier: RowCounts, ask: Ask) -> None:
        """A round is chosen only when the last one is over, so the order of replies changes nothing."""
        outcomes: dict[str, list[Outcome]] = {name: [] for name in self.scenes}
        asked: RowCounts = Counter()

        def choose() -> RowCounts:
            chosen: RowCounts = Counter()
            for name, own in outcomes.items():
                counts = next_round(own, stored.scenes[name].scale, self._options.questions)
                chosen.update({(name, steps): counts[steps] for steps in sorted(counts)})
            return chosen

        more, score = earlier or choose(), ""
        while more:
            batch = []
            for (name, steps), count in more.items():
                places = range(asked[name, steps], asked[name, steps] + count)
                keep = (name, steps) in asked or (name, steps) in earlier
                path = self.scenes[name].file(folder, steps, places.stop, keep=keep)
                batch.append(Rows(name, steps, path, places))
            for outcome in ask(batch, score):
                outcomes[outcome.scene].append(outcome)
            asked += more
            more = choose()
            score = ", ".join(
                f"{name} {estimate_horizon(own, stored.scenes[name].scale)}" for name, own in outcomes.items()
            )
