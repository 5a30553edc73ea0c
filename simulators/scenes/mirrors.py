"""A beam crosses a grid of mirrors. Had one been turned, where would the beam leave?"""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

from .. import kit as dl

Cell = tuple[int, int]
"""A column and a row, counted from 1 at the top left. The gates are in the cells around the grid."""
Heading = tuple[int, int]
Grid = dict[Cell, int]
"""What stands in each cell."""

MIRROR, EXIT = "ringed mirror", "exit gate"
SLASH, BACKSLASH, EMPTY = range(3)
CONTENTS, SIGNS = ("slash", "backslash", "empty"), "/\\."
HEADINGS = {(1, 0): "right", (-1, 0): "left", (0, -1): "up", (0, 1): "down"}
SIDES = {(0, 1): "above column", (0, -1): "below column", (1, 0): "left of row", (-1, 0): "right of row"}
"""Where a gate is, by its heading into the grid."""
GATES = {
    "B": "#74c69d", "C": "#ffd966", "F": "#f28fad", "H": "#8ecae6",
    "K": "#c3a6ec", "M": "#f9a865", "T": "#e9ecf2", "X": "#c5e063",
}  # fmt: skip
LETTERS = tuple(GATES)
MIRROR_SHARE = 0.55  # of the cells
NEAR_GATES = 4  # so many are always nearer to the ring than the answer is

BOARD, TILES = "#262b3a", ("#3b4359", "#444d66")
SILVER, BEAM, RING, NUMBERS = "#e6f1ff", "#ff4757", "#ffd60a", "#c3cadb"
MIRROR_SIZE = (0.88, 0.17, 0.36)
BEAM_HEIGHT, BEAM_RADIUS = 0.12, 0.045
BODY_SHAPES = 16  # the most that one body can have


@dataclass(frozen=True)
class Layout:
    grid: Grid
    ring: Cell
    laser: Cell
    letters: Mapping[Cell, str]
    """Of every gate."""

    def with_ring(self, slant: float) -> Grid:
        return self.grid | {self.ring: int(slant)}


def ahead(cell: Cell, heading: Heading) -> Cell:
    return cell[0] + heading[0], cell[1] + heading[1]


def reflected(heading: Heading, content: int) -> Heading:
    across, down = heading
    return {SLASH: (-down, -across), BACKSLASH: (down, across), EMPTY: heading}[content]


def random_content(rng: random.Random) -> int:
    share = rng.random()
    return EMPTY if share >= MIRROR_SHARE else SLASH if share < MIRROR_SHARE / 2 else BACKSLASH


def follow(grid: Grid, start: Cell, heading: Heading) -> Iterator[tuple[Cell, Heading]]:
    """Each cell that a beam enters, with its heading on entering, until it reaches a gate or its start."""
    cell = start
    while True:
        cell = ahead(cell, heading)
        yield cell, heading
        if cell not in grid or cell == start:
            return
        heading = reflected(heading, grid[cell])


class MirrorsParameters(dl.Parameters):
    steps: int = dl.parameter(
        8, "reflections from the ringed mirror to the exit; pictures end at 256", 1, 4096
    )


class Mirrors(dl.PuzzleScene):
    name = "mirrors"
    resolution = 28  # a cell is one unit wide
    max_picture_steps = 256
    mask_names: Mapping[str, Sequence[str]] = {
        MIRROR: [MIRROR],
        "other mirrors": [],
        "gates": [EXIT],
        "laser": [],
        "beam": [EXIT],
    }
    Parameters = MirrorsParameters
    parameters: MirrorsParameters

    def __init__(self, parameters: Mapping[str, Any] | None = None) -> None:
        super().__init__(parameters)
        # An even side gives each letter as many gates as the others.
        self.side = side = 2 * math.ceil(math.sqrt(self.parameters.steps)) + 4
        self.lines = lines = range(1, side + 1)
        self.gates: dict[Cell, Heading] = {
            **{(k, 0): (0, 1) for k in lines},
            **{(k, side + 1): (0, -1) for k in lines},
            **{(0, k): (1, 0) for k in lines},
            **{(side + 1, k): (-1, 0) for k in lines},
        }
        """Each gate, with the heading into the grid."""
        middle = side / 2 + 0.1
        self.camera = dl.Camera(centre=(middle, -middle), width=1.045 * (side + 3.2), elevation=90)

    def model(self) -> dl.SCM:
        mirror = dl.Variable(MIRROR, CONTENTS[:EMPTY], kind="categorical")
        return dl.SCM([mirror, dl.Variable(EXIT, LETTERS, kind="categorical", target=False)])

    def draw_puzzle(self, rng: random.Random) -> dl.Puzzle | None:
        gates = list(self.gates)
        exit_gate = gates[int(rng.random() * len(gates))]
        if not (chain := self._lay_chain(exit_gate, rng)):
            return None
        grid, ring, onward = chain
        # Left to chance, a short chain would mostly end at a gate beside the ring.
        if sum(math.dist(ring, gate) < math.dist(ring, exit_gate) for gate in gates) < NEAR_GATES:
            return None
        for cell in ((column, row) for row in self.lines for column in self.lines):
            if cell not in grid:
                grid[cell] = random_content(rng)
        # Nor may the answer be the gate with the longest clear run before it.
        if self._clear_run(grid, exit_gate) == max(self._clear_run(grid, gate) for gate in gates):
            return None

        # Light retraces its path, so the laser goes where the reversed beam leaves the grid.
        approach = list(follow(grid, ring, onward))
        arrival = (-onward[0], -onward[1])
        turned, grid[ring] = grid[ring], 1 - grid[ring]
        drawn = list(follow(grid, ring, reflected(arrival, grid[ring])))
        if any(cell == ring for cell, _ in approach + drawn) or len(approach + drawn) > 4 * self.side:
            return None
        # Letters are shuffled over the gates, so nothing short of the very gate tells the answer.
        order = dl.permutation(len(gates), rng)
        letters = {gate: LETTERS[place % len(LETTERS)] for gate, place in zip(gates, order, strict=True)}
        layout = Layout(grid, ring, approach[-1][0], letters)

        def exit_letter(ringed_mirror: float) -> float:
            *_, (gate, _) = follow(layout.with_ring(ringed_mirror), layout.laser, self.gates[layout.laser])
            return LETTERS.index(letters[gate])

        return dl.Puzzle(
            model=self.scm.altered({EXIT: exit_letter}),
            noise={MIRROR: grid[ring]},
            target=MIRROR,
            value=turned,
            intervention="the ringed mirror had been turned a quarter turn, to slant the other way",
            asked=[EXIT],
            readings=self._readings(layout, arrival, rng),
            layout=layout,
        )

    def _lay_chain(self, gate: Cell, rng: random.Random) -> tuple[Grid, Cell, Heading] | None:
        """Send a beam in from the exit and fill cells as it meets them, until it has been reflected enough.

        Returns those cells, the last mirror and the heading from it. Built from its end, the chain reaches
        the edge as any beam would, with no cleared corridor to give it away.
        """
        grid: Grid = {}
        choices: list[tuple[Cell, Heading, int]] = []
        cell, heading, reflections = gate, self.gates[gate], 0
        for _ in range(60 * self.parameters.steps):
            last, cell = cell, ahead(cell, heading)
            fresh = cell not in grid
            if cell not in self.gates:
                if fresh:
                    choices.append((last, heading, reflections))
                    grid[cell] = random_content(rng)
                if grid[cell] != EMPTY:
                    heading, reflections = reflected(heading, grid[cell]), reflections + 1
                if reflections < self.parameters.steps:
                    continue
                if fresh:
                    return grid, cell, heading
            # It has left early, or would meet its last mirror twice. Mostly undo a few choices, rarely many.
            for _ in range(min(len(choices), int(2 / (1 - rng.random())))):
                grid.popitem()
                cell, heading, reflections = choices.pop()
        return None

    def _clear_run(self, grid: Grid, gate: Cell) -> int:
        """How many empty cells lie between a gate and the first mirror in line with it."""
        beam = follow(grid, gate, self.gates[gate])
        return next(count for count, (cell, _) in enumerate(beam) if grid.get(cell) != EMPTY)

    def _readings(self, layout: Layout, arrival: Heading, rng: random.Random) -> list[dl.Reading]:
        slant = layout.grid[layout.ring]
        *passed, gate = (cell for cell, _ in follow(layout.grid, layout.ring, reflected(arrival, 1 - slant)))
        cells = sorted(set(passed))
        line = gate[0] if gate[0] in self.lines else gate[1]

        def in_cell(name: str, cell: Cell) -> dl.Reading:
            phrase = f"what stands in row {cell[1]}, column {cell[0]}"
            return dl.Reading(f"{name} cell", phrase, CONTENTS, CONTENTS[layout.grid[cell]])

        return [
            dl.Reading(MIRROR, "which way the ringed mirror slants", CONTENTS[:EMPTY], CONTENTS[slant]),
            dl.Reading(
                "heading",
                "which way the beam is going as it arrives at the ringed mirror",
                tuple(HEADINGS.values()),
                HEADINGS[arrival],
            ),
            *map(in_cell, ("first", "second", "third"), (cells[k] for k in dl.permutation(len(cells), rng))),
            dl.Reading("gate", f"the letter {SIDES[self.gates[gate]]} {line}", LETTERS, layout.letters[gate]),
        ]

    def build(self, world: dl.World) -> None:
        if not self.picture_size:
            return
        middle, width = self.side / 2 + 0.1, self.side + 3.2
        world.mark(dl.box((middle, -middle, -0.2), (width, width, 0.3), BOARD))
        for k in self.lines:
            world.mark(
                dl.box((column, -k, -0.03), (0.95, 0.95, 0.06), TILES[(column + k) % 2])
                for column in self.lines
            )
            world.mark(
                dl.text(str(k), (k, 0.97, -0.03), 0.38, NUMBERS),
                dl.text(str(k), (-0.98, -k, -0.03), 0.38, NUMBERS),
            )

    def stage(self, world: dl.World, state: dl.State) -> dict[str, float]:
        layout: Layout = state.layout
        mirrors = [
            _mirror(cell, content, MIRROR if cell == layout.ring else "other mirrors")
            for cell, content in sorted(layout.with_ring(state[MIRROR]).items())
            if content != EMPTY
        ]
        for start in range(0, len(mirrors), BODY_SHAPES):
            world.fix(mirrors[start : start + BODY_SHAPES])
        corners = self._cast(world, layout.laser)
        world.mark(*(_gate(cell, letter) for cell, letter in layout.letters.items() if cell != layout.laser))
        world.mark(dl.named(MIRROR, _ring(layout.ring)))
        world.mark(dl.named("laser", _laser(layout.laser, self.gates[layout.laser])))
        runs = (_run(start, end, to_gate=end in self.gates) for start, end in pairwise(corners))
        world.mark(dl.named("beam", *runs))
        steps = len(corners) - 1 - corners.index(layout.ring) if layout.ring in corners else 0
        return {EXIT: LETTERS.index(layout.letters[corners[-1]]), dl.STEPS: steps}

    def _cast(self, world: dl.World, laser: Cell) -> list[Cell]:
        """The laser, each mirror that PyBullet's rays meet, and the gate at which they leave."""
        corners, (across, down) = [laser], self.gates[laser]
        while True:
            # Each ray starts on the cells' centre line, so that the mirrors' thickness does not add up.
            column, row = corners[-1]
            start, near, end = (
                (column + far * across, -row - far * down, BEAM_HEIGHT) for far in (0.5, 4.5, self.side + 1)
            )
            if not (hit := world.hit(start, near) or world.hit(start, end)):  # a short ray is much quicker
                edge = self.side + 1
                return [*corners, (min(max(round(end[0]), 0), edge), min(max(round(-end[1]), 0), edge))]
            corners.append((round(hit.point[0]), round(-hit.point[1])))
            x, y, _ = hit.normal
            inward = across * x - down * y
            across, down = round(across - 2 * inward * x), round(down + 2 * inward * y)

    def describe(self, state: dl.State) -> str:
        layout: Layout = state.layout
        grid, edge = layout.with_ring(state[MIRROR]), self.side + 1
        beam = list(follow(grid, layout.laser, self.gates[layout.laser]))
        letters = {**layout.letters, layout.laser: "*"}

        def sign(cell: Cell) -> str:
            return SIGNS[grid[cell]] if cell in grid else letters.get(cell, "+")

        rows = [" ".join(sign((column, row)) for column in range(edge + 1)) for row in range(edge + 1)]
        return "\n".join(
            [
                f"The grid has {self.side} rows and {self.side} columns. Each line below is a row, after its "
                "number. A cell is / or \\ for a mirror and . if it is empty. Around the grid are the gates' "
                "letters, * for the laser and + for a corner.",
                *(f"{row if row in self.lines else '':>2} {signs}" for row, signs in enumerate(rows)),
                f"The ringed mirror is in row {layout.ring[1]}, column {layout.ring[0]}. The beam arrives "
                f"at it going {HEADINGS[dict(beam)[layout.ring]]}, and in the end leaves at a gate marked "
                f"{letters[beam[-1][0]]}.",
            ]
        )

    def words(self) -> dl.Words:
        return dl.Words(
            "A square grid is seen from above. Its rows are numbered from the top and its columns from the "
            "left. Some cells hold a diagonal mirror, and one mirror has a yellow ring around it. A laser at "
            "the edge shines a red beam into the grid, and arrowheads show which way it goes. Every other "
            "place on the edge is a gate with a letter, and several gates have the same letter.",
            {
                MIRROR: "the slant of the mirror in the yellow ring: slash is / and backslash is \\",
                EXIT: "the letter of the gate at which the beam leaves the grid",
            },
            laws="The beam goes straight through an empty cell and across its own path. Both faces of a "
            "mirror reflect it by a right angle. A slash (/) turns right into up, up into right, left into "
            "down and down into left. A backslash (\\) turns right into down, down into right, left into up "
            "and up into left. The beam ends at the first gate that it reaches.",
            aliases={EXIT: ("exit",)},
        )

    def laws(self) -> list[dl.Law]:
        return dl.built_in_laws("mirrors")


@lru_cache(maxsize=2**16)
def _mirror(cell: Cell, slant: int, name: str) -> dl.Shape:
    centre, turn = (cell[0], -cell[1], MIRROR_SIZE[2] / 2), 45 if slant == SLASH else -45
    return dl.named(name, dl.box(centre, MIRROR_SIZE, SILVER, turn=turn, finish="gloss"))[0]


@lru_cache(maxsize=4096)
def _gate(cell: Cell, letter: str) -> list[dl.Shape]:
    x, y = cell[0], -cell[1]
    return dl.named(
        "gates", dl.box((x, y, 0), (0.88, 0.88, 0.08), GATES[letter]), dl.text(letter, (x, y, 0.04), 0.48)
    )


def _ring(cell: Cell) -> list[dl.Shape]:
    angles = [k * math.tau / 20 for k in range(21)]
    points = [(cell[0] + 0.54 * math.cos(a), 0.54 * math.sin(a) - cell[1], 0.02) for a in angles]
    return dl.path(points, 0.06, RING, finish="paint")


def _laser(cell: Cell, heading: Heading) -> list[dl.Shape]:
    def at(along: float) -> tuple[float, float, float]:
        return cell[0] + along * heading[0], -cell[1] - along * heading[1], 0.2

    return [
        dl.cylinder(at(-0.44), at(0.22), 0.3, BEAM, finish="gloss"),
        dl.cylinder(at(0.22), at(0.46), 0.16, SILVER, finish="metal"),
    ]


def _run(start: Cell, end: Cell, *, to_gate: bool) -> list[dl.Shape]:
    """A straight run of the beam, with an arrowhead before its end. It stops at the edge of a gate."""
    length = math.dist(start, end)
    across, down = (end[0] - start[0]) / length, (end[1] - start[1]) / length

    def at(back: float, aside: float = 0.0) -> tuple[float, float, float]:
        return end[0] - back * across + aside * down, back * down + aside * across - end[1], BEAM_HEIGHT

    tip = 0.46 if to_gate else 0.36
    arrowhead = [at(tip + 0.2, 0.16), at(tip), at(tip + 0.2, -0.16)]
    line = dl.rod(at(length), at(tip if to_gate else 0), BEAM_RADIUS, BEAM, finish="paint")
    return [line, *dl.path(arrowhead, BEAM_RADIUS, BEAM, finish="paint")]
