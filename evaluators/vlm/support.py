"""Drawing the support rows that are solved before a question. A draw knows nothing of the answer."""

import random
from collections.abc import Sequence
from itertools import product

import numpy as np

from ...core.errors import InputError
from ...datasets.store.layout import Array
from ...datasets.store.pairs import PairsFile
from ...scm import stream
from ...scm.noise import permutation


class Support:
    """The rows at `positions`, which can demonstrate a task. If `balanced`, each target has its own pool."""

    def __init__(self, pairs: PairsFile, task: str, positions: Array, *, balanced: bool) -> None:
        self._pairs, self._task, self._pools = pairs, task, [positions]
        self._groups = pairs.read("index") // pairs.design.counterfactuals
        if balanced:
            targets = pairs.read("target")[positions]
            self._pools = [positions[targets == each] for each in np.unique(targets)]

    def draw(self, count: int, key: str, apart_from: int | None = None) -> list[int]:
        """The positions of distinct rows, none of which has the before state of the row at `apart_from`.

        The pools take turns in a random order, so that the targets' counts differ by at most one for as
        long as each has rows left.
        """
        pools, rng = self._pools, stream("demonstrations", key)
        if apart_from is not None:
            pools = [pool[self._groups[pool] != self._groups[apart_from]] for pool in pools]
        if count > (size := sum(map(len, pools))):
            raise InputError(
                f"`shots={count}` needs {count} support rows, and {self._pairs.path} has {size} for the "
                f"{self._task} task. Use fewer shots, or generate a larger file."
            )
        pools = [pools[place] for place in permutation(len(pools), rng)]
        chosen: list[int] = []
        for taken, pool in product(range(count), pools):
            if taken < len(pool) and len(chosen) < count:
                chosen.append(_draw_another(pool, chosen, rng))
        return [chosen[place] for place in permutation(count, rng)]


def _draw_another(pool: Array, taken: Sequence[int], rng: random.Random) -> int:
    while (position := int(pool[int(rng.random() * len(pool))])) in taken:
        pass
    return position
