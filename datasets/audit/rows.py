"""Checks that compare rows with their digests and with each other. They keep about 30 bytes a row."""

import hashlib
from itertools import chain, islice

import numpy as np

from ...core.errors import InputError
from ..generation.config import Config
from ..store.layout import QUERY, SUPPORT, Array, Columns, rank_in_split, row_of, split_of
from ..store.pairs import PairsFile
from .findings import Findings

UNKNOWN = 0  # in place of a hash, for a row that could not be read


class RowHashes:
    """A hash of each row's state, pictures and turn among the targets, filled in a block at a time."""

    def __init__(self, pairs: PairsFile, findings: Findings) -> None:
        self.pairs, self.findings = pairs, findings
        self.index, self.split = (pairs.read_unverified(name, slice(None)) for name in ("index", "split"))
        self.states, self.pictures, self.turns = np.full((3, len(pairs)), UNKNOWN, np.int64)
        self.all_integers = np.zeros(len(pairs), bool)
        self._targets = sum(variable.target for variable in pairs.variables)

    def add(self, start: int, block: Columns) -> None:
        """Read these rows' images, and recompute their digests."""
        layout, design = self.pairs.layout, self.pairs.design
        states = layout.state_digests(block)
        for offset, index in enumerate(block["index"].tolist()):
            position, row = start + offset, row_of(block, offset)
            numbers = np.concatenate([row["before/values"], row["noise"]])
            self.states[position] = _hash(
                numbers.tobytes(), row["graph"].tobytes(), bytes(row.get("before/text", b""))
            )
            self.all_integers[position] = not (np.floor(numbers) < numbers).any()
            group, member = divmod(index, design.counterfactuals)
            run = rank_in_split(group) // max(self._targets, 1)
            self.turns[position] = _hash(repr((split_of(group), run, member, int(row["target"]))).encode())
            named = self.index[position : position + 1]
            images = (self.pairs.read_unverified(name, (position, *at)) for name, at in layout.images_of(row))
            try:
                sides = list(islice(images, 2))
                content = layout.content_digest(row, chain(sides, images))
            except InputError:
                self.findings.add_rows("readable", named)
                continue
            if sides:
                self.pictures[position] = _hash(*(image.data for image in sides))
                if row["clear"] and design.intervention == "hard" and np.array_equal(sides[0], sides[1]):
                    self.findings.add_rows("images", named)
            if (states[offset] != row["digest/state"]).any() or (content != row["digest/content"]).any():
                self.findings.add_rows("digests", named)

    def finish(self) -> None:
        self._check_index()
        index, findings = self.index, self.findings
        for key in self.pairs.wrong_fingerprints():
            findings.add_detail("fingerprints", key)
        findings.add_rows("target-balance", index[_repeated(self.turns)])
        # A group's rows must have one before state. After that, the group's first row stands for it.
        follows = np.flatnonzero(index[1:] % self.pairs.design.counterfactuals) + 1
        findings.add_rows("groups", index[follows[self.states[follows] != self.states[follows - 1]]])
        self.states[follows] = self.pictures[follows] = UNKNOWN
        again, across = _repeated(self.states), np.zeros(len(index), bool)
        within = np.zeros(len(index), bool)
        for own, other in ((SUPPORT, QUERY), (QUERY, SUPPORT)):
            here = again & (self.split == own)
            within[here] = _repeated(self.states[here])
            across[here] = np.isin(self.states[here], self.states[again & (self.split == other)])
        findings.add_rows("duplicates", index[within & ~self.all_integers])
        findings.add_rows("leaks", index[across & ~self.all_integers])
        findings.add_rows("repeated-states", index[again & self.all_integers])
        findings.add_rows("repeated-images", index[_repeated(self.pictures) & ~again])

    def _check_index(self) -> None:
        try:
            expected = Config.from_json(self.pairs.config).rows
        except (KeyError, TypeError, InputError):
            self.findings.add_detail("index", "its config does not say which rows it holds")
            return
        if len(expected) != len(self.index):
            self.findings.add_detail(
                "index", f"its config gives {len(expected)} rows, and it has {len(self.index)}"
            )
        else:
            numbers = np.arange(expected.start, expected.stop, expected.step)
            self.findings.add_rows("index", self.index[self.index != numbers])


def _hash(*parts: bytes | memoryview) -> int:
    """64 bits: two of ten million rows agree by chance in about one file in 400,000."""
    total = hashlib.sha256()
    for part in parts:
        total.update(part)
    return int.from_bytes(total.digest()[:8], "little", signed=True)


def _repeated(hashes: Array) -> Array:
    """Which of them occur more than once."""
    ordered = np.sort(hashes)
    return np.asarray(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]) & (hashes != UNKNOWN))
