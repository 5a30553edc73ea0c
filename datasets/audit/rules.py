"""The rules that a row can be held to by itself, checked on a block of rows at a time."""

from collections.abc import Iterator

import numpy as np

from ...scm.variable import allowed_error
from ...simulators.appearance import MAX_EXTENT
from ..store.conditions import parse_condition
from ..store.layout import ABSENT, QUERY, SIDES, SUPPORT, Array, Columns, split_of
from ..store.pairs import PairsFile


def reach(graphs: Array) -> Array:
    """For (..., V, V) graphs, whether i causes j, directly or not."""
    found = graphs.astype(bool)
    for middle in range(found.shape[-1]):
        found = found | (found[..., :, middle, None] & found[..., None, middle, :])
    return found


class Rules:
    """The rules for one file's variables."""

    def __init__(self, pairs: PairsFile) -> None:
        self.pairs, variables = pairs, pairs.variables
        self.design = pairs.design
        self.conditions = [parse_condition(text, variables) for text in self.design.where]
        self.label_counts = np.array([len(each.labels) or 1 for each in variables])
        self.is_target = np.array([each.target for each in variables])
        self.discrete = np.array([each.kind != "continuous" for each in variables])
        self.low, self.high = np.array([each.range for each in variables]).T
        self.min_change = np.array([each.min_change for each in variables])
        self.tolerance = np.array([allowed_error(each) for each in variables])

    def well_formed(self, block: Columns) -> Array:
        """Which rows can be read as pairs at all. `faults` is for these only."""
        present, graphs = block["present"] > 0, block["graph"]
        targets, count = block["targets"] > 0, self.design.targets_per_row
        sound = np.isin(block["split"], (SUPPORT, QUERY)) & (targets.sum(axis=1) == count)
        sound &= (targets <= (present & self.is_target)).all(axis=1)
        sound &= block["target"] == (targets.argmax(axis=1) if count == 1 else ABSENT)
        for side in SIDES:
            sound &= self._are_labels(block[f"{side}/labels"], present).all(axis=1)
        sound &= (graphs <= (present[:, :, None] & present[:, None, :])).all(axis=(1, 2))
        return np.asarray(sound & ~reach(graphs).diagonal(axis1=1, axis2=2).any(axis=1))

    def faults(self, block: Columns) -> Iterator[tuple[str, Array]]:
        """Each check, with which rows fail it."""
        present, targets, design = block["present"] > 0, block["targets"] > 0, self.design
        # Under clear sampling a row is held to every rule, whatever its mark.
        clear = (block["clear"] > 0) | (design.sampling == "clear")
        # Both sides at once: (side, row, variable).
        values, labels, measured, extent = (
            np.stack([block[f"{side}/{name}"] for side in SIDES]).astype(float)
            for name in ("values", "labels", "measured", "extent")
        )
        valid = (self.low <= values) & (values <= self.high) & ~(self.discrete & (np.floor(values) != values))
        yield "labels", (present & ~(valid & (self._labels_of(values) == labels))).any(axis=(0, 2))

        moved = np.abs(values[1] - values[0]) >= self.min_change
        moved &= (labels[0] != labels[1]) | (self.label_counts == 1)
        faint = (targets & ~moved).any(axis=1) & (design.intervention == "hard")
        wrong_shift = ((block["shift"] != 0) != (targets & (design.intervention == "shift"))).any(axis=1)
        yield "change", (faint & clear) | wrong_shift

        may_change = targets | (reach(block["graph"]) & targets[:, :, None]).any(axis=1)
        bits = values.view(np.int64)
        changed = (present & ~may_change & (bits[0] != bits[1])).any(axis=1)
        yield "non-descendants", changed | self._other_noise_changes(block)

        near_each = [
            (np.abs(values[..., place, None] - each.boundaries) < each.margin).any(axis=(0, 2))
            for place, each in enumerate(self.pairs.variables)
        ]
        near = np.any(near_each, axis=0)
        yield "margins", near & clear
        yield "marks", (block["clear"] == 0) & ~near & ~faint
        for condition in self.conditions:
            states = (
                dict(zip(self.pairs.names, row, strict=True)) for row in block[f"{condition.side}/values"]
            )
            yield "conditions", np.array([not condition.holds(state) for state in states])
        yield "frame", np.asarray(~(extent <= MAX_EXTENT).all(axis=0))
        groups = block["index"] // design.counterfactuals
        yield "groups", block["group"] != groups
        yield "split", block["split"] != [split_of(group) for group in groups.tolist()]

        agrees = np.abs(measured - values) <= self.tolerance
        yield "simulator", (~np.isnan(measured) & ~agrees).any(axis=(0, 2))
        if self.pairs.has_evidence:
            yield "evidence", ~self._evidence_gives_graph(block)

    def _other_noise_changes(self, block: Columns) -> Array:
        """Whether any noise differs before and after, but for a target's that is drawn again."""
        own = np.array(self.pairs.names)[:, None] == np.array(self.pairs.noise_names, str)
        redrawn = ((block["targets"] > 0) @ own) & (self.design.intervention == "noise")
        differs = block["noise"].view(np.int64) != block["after/noise"].view(np.int64)
        return np.asarray((differs & ~redrawn).any(axis=1))

    def _are_labels(self, labels: Array, present: Array) -> Array:
        return np.where(present, (labels >= 0) & (labels < self.label_counts), labels == ABSENT)

    def _labels_of(self, values: Array) -> Array:
        cuts = (each.boundaries for each in self.pairs.variables)
        return np.stack(
            [np.searchsorted(each, values[..., k], "right") for k, each in enumerate(cuts)], axis=-1
        )

    def _evidence_gives_graph(self, block: Columns) -> Array:
        """Each variable is tried once, and a trial reaches those that look as they do in their own trial.

        The graph must be the only one with that reach: it has no edge that repeats a longer path.
        """
        present, order, graphs = block["present"] > 0, block["evidence/order"], block["graph"] > 0
        tries = order[:, :, None] == np.arange(order.shape[1])  # (row, slot, variable)
        complete = (tries.sum(axis=1) == present).all(axis=1)
        complete &= (tries.any(axis=2) | (order == ABSENT)).all(axis=1)
        trials = np.take_along_axis(block["evidence/labels"], tries.argmax(axis=1)[:, :, None], axis=1)
        complete &= (self._are_labels(trials, present[:, None]) | ~present[:, :, None]).all(axis=(1, 2))
        others = present[:, :, None] & present[:, None, :] & ~np.eye(order.shape[1], dtype=bool)
        reached = others & (trials == trials.diagonal(axis1=1, axis2=2)[:, None])
        direct = reached & ~(reached @ reached)
        return np.asarray(complete & ((reached == reach(graphs)) & (direct == graphs)).all(axis=(1, 2)))
