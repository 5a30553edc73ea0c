"""What the labels read from an edited picture score, and what the reader scores on pictures that it knows."""

from dataclasses import dataclass

from ....datasets.store.row import Pair

METRICS = ("target", "effects", "rest", "exact")
Labels = dict[str, str | None]
"""By variable. None where what is drawn matches none of its values."""


def score_labels(pair: Pair, labels: Labels | None) -> dict[str, float]:
    """1 or 0 for each group of variables, by whether all of them have their true after labels.

    `target` is what was intervened on, `effects` the other variables whose labels change, `rest` those whose
    labels stay, and `exact` all of them. A group that is empty in this row is left out.

    Args:
        pair: The row whose before picture was edited.
        labels: What was read from the result. None, for an unreadable picture, scores 0 throughout.
    """
    before, after = pair.before.labels, pair.after.labels
    names = [variable.name for variable in pair.variables]
    others = [name for name in names if name not in pair.targets]
    groups = {
        "target": [name for name in names if name in pair.targets],
        "effects": [name for name in others if after[name] != before[name]],
        "rest": [name for name in others if after[name] == before[name]],
        "exact": names,
    }
    return {
        metric: float(labels is not None and all(labels[name] == after[name] for name in group))
        for metric, group in groups.items()
        if group
    }


@dataclass(frozen=True)
class ReaderCheck:
    """How many distorted true pictures, and wrong ones, were read, and how many of each scored `exact`."""

    right: int
    right_exact: int
    wrong: int
    wrong_exact: int

    def __str__(self) -> str:
        return (
            f"Tested on distorted pictures, the reader scored {self.right_exact} of {self.right} "
            f"true pictures as exact, and {self.wrong_exact} of {self.wrong} wrong ones."
        )
