"""Checking a data file against the rules for pairs, in one pass and without the scene's code."""

import hashlib
from collections.abc import Callable
from itertools import chain, islice
from typing import TypedDict

import numpy as np

from ...core.errors import InputError
from ...scm.variable import allowed_error
from ..generation.config import Config
from ..store.hdf5 import READ_ERRORS
from ..store.layout import QUERY, SIDES, SPLITS, SUPPORT, Array, Columns, rank_in_split, row_of, split_of
from ..store.pairs import PairsFile
from .findings import CHECKS, QUESTION_CHECKS, TARGET_CHECKS, WARNINGS, CheckResult, Findings
from .guess import Guess, guess_targets
from .puzzles import check_puzzles
from .rules import Rules

BLOCK_ROWS = 256
ENOUGH_ROWS = 40  # after this many, a direction or a label that has not come up is missing, not just rare
LEAK_SCORE = 4.0  # standard errors above chance; a sound file gets there about once in 30,000
FOUNDATIONS = ("columns", "labels", "evidence", "readable", "digests", "fingerprints")
"""If one of these fails, rows cannot be trusted or posed as questions, so nothing is learned from them."""
UNKNOWN = 0  # in place of a hash, for a row that could not be read


class SimulatorErrors(TypedDict):
    measured: int
    largest_error: float | None
    tolerance: float


class VariableCounts(TypedDict):
    as_target: dict[str, int]
    directions: dict[str, int]
    labels: dict[str, dict[str, int]]
    simulator: SimulatorErrors


class FileChecks(TypedDict):
    ok: bool
    checks: list[CheckResult]
    warnings: list[CheckResult]
    unclear: int
    """How many rows are marked as not clear."""
    variables: dict[str, VariableCounts]
    rejection_rates: dict[str, float] | None


class _Balance:
    """Counts of targets, labels and directions, and the simulator's largest errors."""

    def __init__(self, pairs: PairsFile) -> None:
        self.variables, count = pairs.variables, len(pairs.variables)
        self.targets = np.zeros((len(SPLITS), count), int)
        self.labels = np.zeros((len(SIDES), count, max(len(v.labels) or 1 for v in self.variables)), int)
        self.directions = np.zeros((2, count), int)
        self.measured, self.errors = np.zeros(count, int), np.zeros(count)
        self.unclear = 0

    def add(self, block: Columns) -> None:
        self.unclear += int((block["clear"] == 0).sum())
        rows, target = np.nonzero(block["targets"])
        np.add.at(self.targets, (block["split"][rows], target), 1)
        rose = (block["after/values"] > block["before/values"])[rows, target]
        np.add.at(self.directions, (rose.astype(int), target), 1)
        for number, side in enumerate(SIDES):
            rows, places = np.nonzero(block[f"{side}/labels"] >= 0)
            np.add.at(self.labels[number], (places, block[f"{side}/labels"][rows, places]), 1)
            errors = np.abs(block[f"{side}/measured"] - block[f"{side}/values"])
            self.measured += np.isfinite(errors).sum(axis=0)
            self.errors = np.maximum(self.errors, errors.max(axis=0, initial=0, where=np.isfinite(errors)))

    def check(self, findings: Findings) -> None:
        for place, variable in enumerate(self.variables):
            down, up = self.directions[:, place]
            if down + up >= ENOUGH_ROWS and not (down and up):
                findings.add_detail(
                    "directions", f"{variable.name} goes {'up' if up else 'down'} in all {down + up} rows"
                )
            counts = self.labels[:, place].sum(axis=0)
            for label, count in zip(variable.labels, counts, strict=False):
                if not count and counts.sum() >= 2 * ENOUGH_ROWS:
                    findings.add_detail("unused-labels", f"{variable.name}: {label}")

    def counts(self) -> dict[str, VariableCounts]:
        return {
            variable.name: {
                "as_target": dict(zip(SPLITS, self.targets[:, place].tolist(), strict=True)),
                "directions": dict(zip(("down", "up"), self.directions[:, place].tolist(), strict=True)),
                "labels": {
                    side: dict(zip(variable.labels, self.labels[number, place].tolist(), strict=False))
                    for number, side in enumerate(SIDES)
                },
                "simulator": {
                    "measured": int(self.measured[place]),
                    "largest_error": float(self.errors[place]) if self.measured[place] else None,
                    "tolerance": allowed_error(variable),
                },
            }
            for place, variable in enumerate(self.variables)
        }


def _checks_for(pairs: PairsFile) -> list[str]:
    """The checks that have a meaning on this file."""
    design = pairs.design
    idle = {*(TARGET_CHECKS if pairs.own_questions else QUESTION_CHECKS)}
    if not pairs.has_evidence:
        idle |= {"evidence"}
        if pairs.hides_graph:  # only experiments reveal it, so its pairs are never asked
            idle |= {"directions"}
    if design.is_default:
        idle |= {"marks", "groups", "conditions"}
    elif not pairs.fixed_graph:  # the graph is drawn first, and its target among the variables that it has
        idle |= {"target-balance"}
    if design.targets_per_row != 1 or len(design.targets) == 1:
        idle |= {"target-balance", "independence"}
    if design.limits_after and design.counterfactuals > 1:
        idle |= {"target-balance"}
    if design.intervention != "hard" or design.where:
        idle |= {"directions"}
    return [check for check in CHECKS if check not in idle]


def check_file(
    pairs: PairsFile, progress: Callable[[int, int], None] | None = None
) -> tuple[FileChecks, dict[str, Guess] | None]:
    """The checks' results, and how well each side tells the target: None if rows are too broken for that."""
    findings, rules, balance = Findings(), Rules(pairs), _Balance(pairs)
    hashes = RowHashes(pairs, findings)
    with np.errstate(all="ignore"):  # a damaged file may hold any number
        for start in range(0, len(pairs), BLOCK_ROWS):
            block = pairs.columns(slice(start, start + BLOCK_ROWS), verify=False)
            hashes.add(start, block)
            sound = rules.well_formed(block)
            findings.add_rows("columns", block["index"][~sound])
            block = {name: column[sound] for name, column in block.items()}
            if sound.any():
                for check, failing in rules.faults(block):
                    findings.add_rows(check, block["index"][failing])
                balance.add(block)
            if progress:
                progress(min(start + BLOCK_ROWS, len(pairs)), len(pairs))
    hashes.finish()
    balance.check(findings)
    names = _checks_for(pairs)
    trusted = not any(findings.failed(check) for check in FOUNDATIONS if check in names)
    guesses: dict[str, Guess] | None = {} if trusted else None
    if trusted and pairs.own_questions:
        check_puzzles(pairs, findings)
    if trusted and "independence" in names:
        guesses = {side: guess_targets(pairs, side) for side in SIDES}
        if (guess := guesses["before"]).standard_score > LEAK_SCORE:
            findings.add_detail(
                "independence", f"{guess.right} of {guess.rows} held-out targets were guessed from it"
            )
    # Which targets can meet a condition on the after state depends on the before state, and must.
    warnings = [*WARNINGS, "independence"] if pairs.design.limits_after else WARNINGS
    checks = [findings.result(check) for check in names if check not in warnings]
    return {
        "ok": all(check["ok"] for check in checks),
        "checks": checks,
        "warnings": [findings.result(check) for check in warnings if findings.failed(check)],
        "unclear": balance.unclear,
        "variables": balance.counts(),
        "rejection_rates": pairs.rejection_rates,
    }, guesses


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
            images = (self.pairs.stored(name).image((position, *at)) for name, at in layout.images_of(row))
            try:
                sides = list(islice(images, 2))
                content = layout.content_digest(row, chain(sides, images))
            except READ_ERRORS:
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
