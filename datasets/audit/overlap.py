"""What two files share: states, and graphs up to renaming."""

import hashlib
from collections import Counter
from typing import TypedDict

import numpy as np

from ...scm.graph import canonical_form
from ..store.pairs import CACHED_ROWS, PairsFile


class Overlap(TypedDict):
    count: int
    """How many both files have."""
    distinct: list[int]
    """For each file, how many different ones it has."""
    rows: list[int]
    """For each file, how many of its rows have a shared one."""


def _digest(*parts: object) -> bytes:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).digest()


def _census(pairs: PairsFile) -> dict[str, Counter[bytes]]:
    """How many rows have each state, and each graph."""
    states, graphs, forms = Counter[bytes](), Counter[bytes](), dict[bytes, bytes]()
    causal = np.isin(pairs.noise_names, pairs.names)  # the rest of the noise is only how a row looks
    for start in range(0, len(pairs), CACHED_ROWS):
        block = pairs.columns(slice(start, start + CACHED_ROWS))
        for row, present in enumerate(block["present"] > 0):
            names = [pairs.names[place] for place in np.flatnonzero(present)]
            edges = [(pairs.names[i], pairs.names[j]) for i, j in np.argwhere(block["graph"][row]).tolist()]
            if (named := _digest(names, edges)) not in forms:
                forms[named] = _digest(canonical_form(names, edges))
            graphs[forms[named]] += 1
            values, noise = block["before/values"][row, present], block["noise"][row, causal]
            text = block["before/text"][row] if "before/text" in block else b""
            states[_digest(pairs.scene, named, values.tolist(), noise.tolist(), text)] += 1
    return {"states": states, "graphs": graphs}


def overlap(first: PairsFile, second: PairsFile) -> dict[str, Overlap]:
    """The "states" and the "graphs" that both files have.

    A state is a row before its intervention: its scene, graph, values, noise and layout, however it looks.
    """
    censuses, report = [_census(first), _census(second)], dict[str, Overlap]()
    for kind in ("states", "graphs"):
        counts = [census[kind] for census in censuses]
        shared = counts[0].keys() & counts[1].keys()
        report[kind] = {
            "count": len(shared),
            "distinct": [len(each) for each in counts],
            "rows": [sum(each[key] for key in shared) for each in counts],
        }
    return report
