"""The checks for files of scenes with steps: that every question is fair, and that none can be guessed."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from ...scm.inference import lie_apart
from ...simulators.puzzles import MIN_ANSWERS, answer_to_guess
from ..store.pairs import PairsFile
from .findings import Findings

ALLOWED_GAIN = 0.05
"""How far above chance a guesser may score."""
STANDARD_ERRORS = 3.0
"""How far past that it must score in a sample before it counts as a shortcut."""
Labels = tuple[str, ...]


class Guessers:
    """Each guesses the answer that was commonest among earlier rows with the same clue.

    A guess is scored before its row is learned from, so no score is inflated by fitting.
    """

    def __init__(self) -> None:
        self._seen: dict[Hashable, Counter[Labels]] = defaultdict(Counter)
        self._right: Counter[str] = Counter()
        self._rows, self._expected = 0, 0.0
        self._answers: dict[int, int] = {}

    def contradicted(self, text: str, question: Hashable, answer: Labels) -> bool:
        """Whether an earlier row with this text and question had another answer."""
        return self._answers.setdefault(hash((text, question)), hash(answer)) != hash(answer)

    def add(self, question: Hashable, drawn: Labels, answer: Labels, answers: int) -> None:
        """One row: its wording, the asked variables' labels before and after, and how many answers it has."""
        self._rows, self._expected = self._rows + 1, self._expected + 1 / answers
        clues = {"nothing": None, "the question's words": question, "the drawn outcome": drawn}
        for name, clue in clues.items():
            seen = self._seen[name, clue]
            self._right[name] += [guess for guess, _ in seen.most_common(1)] == [answer]
            seen[answer] += 1

    def shortcuts(self) -> Iterator[str]:
        """A sentence for each guesser that is clearly too good."""
        for name, right in self._right.items():
            chance, share = self._expected / self._rows, right / self._rows
            allowed = chance + ALLOWED_GAIN
            if share > allowed + STANDARD_ERRORS * math.sqrt(allowed * (1 - allowed) / self._rows):
                yield f"knowing {name}, one gets {share:.0%} of {self._rows} rows; chance is {chance:.0%}"


def check_puzzles(pairs: PairsFile, findings: Findings) -> None:
    """Add what is wrong with a file's questions. Its rows must be readable."""
    least = pairs.min_size
    if pairs.size and not 0 < least <= pairs.size:
        findings.add_detail("size", f"they are {pairs.size} px, and the scene needs {least or 'text'}")
    guessers = Guessers()
    for pair in pairs:
        asked = pair.asked_variables
        drawn, answer = (tuple(view.labels[v.name] for v in asked) for view in (pair.before, pair.after))
        unfair = not lie_apart(*pair.ladder.truths.values()) if pair.ladder else answer == drawn
        answer, answers = answer_to_guess(asked, answer, pair.ladder)
        question = pair.intervention, pair.asked
        measured = not any(math.isnan(pair.after.measured[variable.name]) for variable in asked)
        faults = {
            "steps": pair.steps != pairs.steps,
            "questions": unfair or answers < MIN_ANSWERS or not measured,
            "ambiguity": guessers.contradicted(pair.before.text, question, answer),
        }
        for check in filter(faults.get, faults):
            findings.add_rows(check, np.array([pair.index]))
        guessers.add(question, drawn, answer, answers)
    for shortcut in guessers.shortcuts():
        findings.add_detail("shortcuts", shortcut)
