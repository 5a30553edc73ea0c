"""Solving `mirrors` from its text or its pixels, and guessing at it. Places are (row, column)."""

import math
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy import ndimage

STEPS = (1, 2, 3, 4, 8, 16, 64, 256, 1024, 4096)
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
GATE_COLOURS = {
    "B": (116, 198, 157), "C": (255, 217, 102), "F": (242, 143, 173), "H": (142, 202, 230),
    "K": (195, 166, 236), "M": (249, 168, 101), "T": (233, 236, 242), "X": (197, 224, 99),
}  # fmt: skip
"""Each letter is always on one colour, which the pixel reader goes by."""


class Board(NamedTuple):
    signs: dict
    """By place: / or \\ or . inside the grid, and a letter or * on its edge."""
    ring: tuple
    turns: dict
    """By mirror and direction, the direction that the beam goes on in."""

    @property
    def laser(self):
        return next(place for place, sign in self.signs.items() if sign == "*")

    @property
    def gates(self):
        return [place for place, sign in self.signs.items() if sign.isalpha()]

    def turned(self):
        return self._replace(signs=self.signs | {self.ring: "/" if self.signs[self.ring] == "\\" else "\\"})

    def inward(self, gate):
        inside = [name for name in MOVES if self.signs.get(moved(gate, name), "+") in "/\\."]
        return inside[0]

    def beam(self, gate):
        """Each place that a beam sent in at a gate passes, and its direction on leaving."""
        place, direction, passed = gate, self.inward(gate), []
        while not passed or self.signs[place] in "/\\.":
            place = moved(place, direction)
            direction = self.turns.get((self.signs[place], direction), direction)
            passed.append((place, direction))
        return passed

    def exit(self):
        return self.beam(self.laser)[-1][0]


def moved(place, direction):
    return place[0] + MOVES[direction][0], place[1] + MOVES[direction][1]


def turns_in(prompt):
    """The law of reflection, as the prompt states it."""
    return {
        (sign, before): after
        for sign, sentence in re.findall(r"\((.)\) turns ([^.]+)\.", prompt)
        for before, after in re.findall(r"(\w+) into (\w+)", sentence)
    }


def from_text(prompt):
    lines = prompt.splitlines()
    first, last = (number for number, line in enumerate(lines) if line.strip().startswith("+"))
    rows = [[sign for sign in line.split() if not sign.isdigit()] for line in lines[first : last + 1]]
    signs = {(row, column): sign for row, line in enumerate(rows) for column, sign in enumerate(line)}
    ring = re.search(r"ringed mirror is in row (\d+), column (\d+)", prompt)
    return Board(signs, (int(ring[1]), int(ring[2])), turns_in(prompt))


def solve(prompt):
    board = from_text(prompt).turned()
    return [board.signs[board.exit()]]


def read(image, prompt):
    board = from_pixels(image.astype(int), turns_in(prompt)).turned()
    return [board.signs[board.exit()]]


def from_pixels(image, turns):
    """Find the gates by their colours, lay a lattice through them, and look at each cell."""

    def near(colour):
        return np.abs(image - colour).max(axis=2) < 8

    gates = []
    for letter, colour in GATE_COLOURS.items():
        for rows, columns in ndimage.find_objects(ndimage.label(near(colour))[0]):
            height, width = rows.stop - rows.start, columns.stop - columns.start
            if min(height, width) > 18 and max(height, width) < len(image) / 4:
                gates.append((letter, (rows.start + rows.stop) / 2, (columns.start + columns.stop) / 2))
    side = (len(gates) + 1) // 4
    centres = np.array([gate[1:] for gate in gates])
    corner, cell = centres.min(axis=0), np.ptp(centres, axis=0).mean() / (side + 1)

    def place_of(point):
        return tuple(np.rint((point - corner) / cell).astype(int).tolist())

    def is_silver(place, down, across):
        row, column = (corner + cell * np.add(place, (down, across))).astype(int)
        return image[row - 1 : row + 2, column - 1 : column + 2].min(axis=2).max() > 190

    lines = range(1, side + 1)
    signs = {place: "*" for k in lines for edge in (0, side + 1) for place in ((k, edge), (edge, k))}
    signs |= {place_of(centre): gate[0] for gate, centre in zip(gates, centres, strict=True)}
    for place in ((row, column) for row in lines for column in lines):
        slash = is_silver(place, -0.22, 0.22) or is_silver(place, 0.22, -0.22)
        backslash = is_silver(place, 0.22, 0.22) or is_silver(place, -0.22, -0.22)
        signs[place] = "/" if slash else "\\" if backslash else "."
    return Board(signs, place_of(np.argwhere(near((255, 214, 10))).mean(axis=0)), turns)


def nearest_gate_to(landmark):
    """Guess the nearest gate to a place, of those with another letter than the drawn exit."""

    def guess(prompt):
        board = from_text(prompt)
        drawn, place = board.signs[board.exit()], landmark(board)
        gates = [gate for gate in board.gates if board.signs[gate] != drawn]
        return [board.signs[min(gates, key=lambda gate: math.dist(gate, place))]]

    return guess


def halfway(board):
    """Where the turned beam is after half of its reflections, for a guesser that gives up there."""
    turned = board.turned()
    mirrors = [place for place, _ in turned.beam(board.laser) if turned.signs[place] in "/\\"]
    chain = mirrors[mirrors.index(board.ring) :]
    return chain[(len(chain) - 1) // 2]


def longest_corridor(prompt):
    """Guess the gate with the most empty cells before it."""
    board = from_text(prompt)

    def clear(gate):
        place, direction, count = gate, board.inward(gate), 0
        while board.signs[place := moved(place, direction)] == ".":
            count += 1
        return count

    return [board.signs[max(board.gates, key=clear)]]


def commonest_letter(prompt):
    board = from_text(prompt)
    return [Counter(board.signs[gate] for gate in board.gates).most_common(1)[0][0]]


SHORTCUTS = {
    "near the ring": nearest_gate_to(lambda board: board.ring),
    "near the drawn exit": nearest_gate_to(Board.exit),
    "near the laser": nearest_gate_to(lambda board: board.laser),
    "near halfway": nearest_gate_to(halfway),
    "longest corridor": longest_corridor,
    "commonest letter": commonest_letter,
}
