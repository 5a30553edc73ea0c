"""A board of lamps, logic gates and wires, seen from above: where they stand, and how they are drawn."""

import math
import random
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import combinations
from typing import Any, Literal, NamedTuple, TypeVar

from .. import kit as dl

T = TypeVar("T")
Point = tuple[float, float, float]
Wired = tuple[str, str, Sequence[str]]
"""A lamp that has a gate, with its kind and the chips that it reads."""

TRACKS = 4  # the most lamps in a column
LABELS = ("off", "on")
LABEL_ALIASES = {"on": ("lit", "glowing"), "off": ("unlit", "dark")}
LOGIC: dict[str, Callable[..., float]] = {
    "AND": lambda first, second: first and second,
    "OR": lambda first, second: first or second,
    "XOR": lambda first, second: first != second,
    "NOT": lambda only: not only,
}
LOGIC_WORDS = (
    "AND turns its lamp on when both lamps that it reads are on, OR when at least one is, XOR when exactly "
    "one is, and NOT when the one lamp that it reads is off."
)
WIRE_WORDS = (
    "and ends in an arrowhead at each gate that reads it. A wire branches only at a dot and keeps its "
    "colour, and wires that cross are not joined. The columns of chips run from left to right, and on a "
    "large board they turn at the edge and run back along the strip below."
)

BOARD, STRIP, CHIP, HEADER, BULB = "#262b3a", "#323950", "#525c7a", "#e9ecf2", "#ffc933"
DARK, FRAME, LID = "#1c202c", "#ff4757", "#b9a3e3"
WIRES = ("#5cc8ff", "#ff8fb1", "#6fe39a", "#ffb066")  # by the track that they come from
CHIP_WIDTH, CHIP_DEPTH, CHIP_TOP = 0.7, 0.9, 0.1  # tracks are one unit apart
COLUMN_PITCH, STRIP_PITCH = 1.6, 4.25
TRUNKS = (0.21, 0.37, 0.53, 0.69)  # how far from its chip each track's wire turns
PINS = (0.25, -0.25)  # how far above a chip's middle its inputs are; its output is level with it
WIRE_RADIUS, LOW, HIGH = 0.025, 0.01, 0.045  # wires that run across pass over those that run down
BODY_SHAPES = 16  # the most that one body can have


class Gate(NamedTuple):
    kind: str
    inputs: tuple[int, ...]
    """The tracks of the column before that it reads, the upper wire's first."""


GATES = [Gate(kind, x) for kind in LOGIC for x in combinations(range(TRACKS), 1 if kind == "NOT" else 2)]


def shuffled(items: Sequence[T], rng: random.Random) -> list[T]:
    return [items[place] for place in dl.permutation(len(items), rng)]


def light(gates: Iterable[Wired], given: Mapping[str, float]) -> dict[str, float]:
    """Whether each chip is on, `given` those that have no gate or are held."""
    on = dict(given)
    for name, kind, sources in gates:
        on.setdefault(name, float(LOGIC[kind](*map(on.get, sources))))
    return on


def lamp_variable(name: str, **more: Any) -> dl.Variable:
    return dl.Variable(name, LABELS, kind="ordered", **more)


def lamp_words(names: Iterable[str]) -> dict[str, str]:
    return {name: f"the lamp on chip {name.split()[1]}" for name in names}


def lamp_lines(
    names: Iterable[str], gates: Iterable[Wired], on: Mapping[str, float], held: Container[str]
) -> str:
    """For a state in words: a line for each lamp, with its gate and whether it is on."""
    driven = {name: f"{kind}({', '.join(sources)})" for name, kind, sources in gates}
    return "\n".join(
        f"{name} = {driven.get(name, 'no gate')}: {'held ' if name in held else ''}{LABELS[int(on[name])]}"
        for name in names
    )


def chain_lengths(gates: Iterable[Wired], held: Iterable[str]) -> dict[str, int]:
    """For each lamp that the held ones reach through these gates, how many the longest chain to it has."""
    lengths = dict.fromkeys(held, 0)
    for name, _, sources in gates:
        if reached := [lengths[source] for source in sources if source in lengths]:
            lengths[name] = 1 + max(reached)
    return lengths


class WiringParameters(dl.Parameters):
    wires: Literal["shown", "hidden"] = dl.parameter(
        "shown", "hidden gives a small circuit to experiment on, with the parameter lamps in place of steps"
    )
    graphs: Literal["all", "train", "test"] = dl.parameter(
        "all", "train and test share no graph, however its lamps are renamed"
    )

    def allows(self, names: Iterable[str], edges: Iterable[tuple[str, str]]) -> bool:
        return self.graphs == "all" or dl.graph_split(names, edges) == self.graphs


class Chip(NamedTuple):
    """Where a lamp and its gate stand."""

    x: float
    y: float
    heading: int
    """1 where signals run to the right, and -1 where they run to the left."""
    track: int

    def output(self, beyond: float = 0.0) -> Point:
        return self.x + self.heading * (CHIP_WIDTH / 2 + beyond), self.y, HIGH

    def input(self, pin: int, before: float = 0.0) -> Point:
        return self.x - self.heading * (CHIP_WIDTH / 2 + before), self.y + PINS[pin], HIGH


class Board:
    """Columns of chips that wind down a board in strips, as near to a square as they can.

    Args:
        columns: The names of each one's chips, from the top. A gate reads only chips of the column before.
    """

    def __init__(self, columns: Sequence[Sequence[str]]) -> None:
        def size(across: int) -> tuple[float, float]:
            return (across + 0.62) * COLUMN_PITCH, math.ceil(len(columns) / across) * STRIP_PITCH + 0.25

        across = min(range(2, len(columns) + 1), key=lambda across: max(size(across)))
        self._strips, self.size = math.ceil(len(columns) / across), size(across)
        self.camera = dl.Camera(centre=(0, 0), width=1.045 * max(self.size), elevation=90)
        self.chips: dict[str, Chip] = {}
        for column, names in enumerate(columns):
            strip, place = divmod(column, across)
            heading = -1 if strip % 2 else 1
            x = heading * (place - (across - 1) / 2) * COLUMN_PITCH
            for track, name in enumerate(names):
                y = self._strip_middle(strip) + (TRACKS - 1) / 2 - track
                self.chips[name] = Chip(x, y, heading, track)

    def _strip_middle(self, strip: int) -> float:
        return ((self._strips - 1) / 2 - strip) * STRIP_PITCH

    def draw(self, world: dl.World) -> None:
        """Add the board and its chips, which are the same in every circuit."""
        world.mark(dl.box((0, 0, -0.2), (*self.size, 0.3), BOARD))
        for strip in range(self._strips):
            size = (self.size[0] - 0.2, STRIP_PITCH - 0.15, 0.05)
            world.mark(dl.box((0, self._strip_middle(strip), -0.035), size, STRIP))
        world.mark(*(chip_shapes(chip, name) for name, chip in self.chips.items()))

    def wire(self, world: dl.World, gates: Sequence[Wired], *, drawn: bool = True) -> list[Wired]:
        """Add the wires, and return the gates as the simulator finds them wired.

        Unless `drawn`, it adds only what the simulator needs.
        """
        pins = {name: list[tuple[Chip, int]]() for name in self.chips}
        for name, _, sources in gates:
            for pin, source in enumerate(sources):
                pins[source].append((self.chips[name], pin))
        wires = [(self.chips[name], ends) for name, ends in pins.items() if ends]
        if drawn:
            world.mark(*(header_shapes(self.chips[name], kind) for name, kind, _ in gates))
            world.mark(*(_wire(source, *ends) for source, ends in wires))
        joints = [joint for source, ends in wires for joint in _joints(source, *ends)]
        for start in range(0, len(joints), BODY_SHAPES):
            world.fix(joints[start : start + BODY_SHAPES])
        wiring = self._trace(world)
        return [(name, kind, wiring[name]) for name, kind, _ in gates]

    def _trace(self, world: dl.World) -> dict[str, list[str]]:
        """The lamps that each gate reads, found by casting a ray from each pin to the joint on its trunk."""

        def trunk(pin: Point, beyond: Point) -> float:
            hit = world.hit(pin, beyond)
            return hit.point[0] - WIRE_RADIUS * hit.normal[0] if hit else math.nan

        wiring, outputs, reach = {}, list[dict[str, float]](), COLUMN_PITCH - CHIP_WIDTH
        for name, chip in self.chips.items():
            if chip.track == 0:
                outputs.append({})
            outputs[-1][name] = trunk(chip.output(), chip.output(reach))
            inputs = [trunk(chip.input(pin), chip.input(pin, reach)) for pin in range(len(PINS))]
            before = outputs[-2] if len(outputs) > 1 else {}
            wiring[name] = [
                source for x in inputs for source in before if abs(before[source] - x) < WIRE_RADIUS
            ]
        return wiring


def draw_lamps(
    world: dl.World, chips: Mapping[str, Chip], on: Mapping[str, float], held: Iterable[str]
) -> None:
    """Add every chip's bulb, and a frame around each chip whose lamp is held."""
    world.mark(*(_bulb(chip, name, on=bool(on[name])) for name, chip in chips.items()))
    size = (CHIP_WIDTH + 0.12, CHIP_DEPTH + 0.12, 0.02)
    world.mark(dl.box((chips[name].x, chips[name].y, 0), size, FRAME, finish="paint") for name in held)


@cache
def chip_shapes(chip: Chip, name: str) -> list[dl.Shape]:
    return [
        dl.box((chip.x, chip.y, CHIP_TOP / 2), (CHIP_WIDTH, CHIP_DEPTH, CHIP_TOP), CHIP),
        dl.cylinder((chip.x, chip.y, CHIP_TOP), (chip.x, chip.y, CHIP_TOP + 0.01), 0.185, DARK),
        *dl.text(name.split()[1], (chip.x, chip.y - 0.32, CHIP_TOP), 0.16, "white"),
    ]


@cache
def header_shapes(chip: Chip, kind: str) -> list[dl.Shape]:
    """The label that names a chip's gate."""
    middle = (chip.x, chip.y + 0.325, CHIP_TOP + 0.01)
    return [
        dl.box(middle, (CHIP_WIDTH, 0.25, 0.01), HEADER, finish="paint"),
        *dl.text(kind, middle, 0.16, DARK),
    ]


def lid_shapes(chip: Chip) -> list[dl.Shape]:
    """What covers a switch."""
    middle = (chip.x, chip.y + 0.11, CHIP_TOP + 0.03)
    lid = dl.box(middle, (CHIP_WIDTH - 0.1, 0.6, 0.03), LID, finish="paint")
    return [lid, *dl.text("?", (*middle[:2], CHIP_TOP + 0.045), 0.32, DARK)]


@cache
def _bulb(chip: Chip, name: str, *, on: bool) -> list[dl.Shape]:
    centre = (chip.x, chip.y, CHIP_TOP + 0.05)
    return dl.named(name, dl.lamp(centre, 0.15, BULB, on=on, brightness=1.0 if on else -0.2))


@lru_cache(maxsize=4096)
def _wire(source: Chip, *ends: tuple[Chip, int]) -> list[dl.Shape]:
    """A lamp's wire, which runs to a trunk of its own and from there to each pin."""
    colour, x = WIRES[source.track], source.output(TRUNKS[source.track])[0]
    runs = [source.output(), *(chip.input(pin) for chip, pin in ends)]
    lowest, *branches, highest = sorted(y for _, y, _ in runs)
    shapes = [dl.rod((x, lowest, LOW), (x, highest, LOW), WIRE_RADIUS, colour, finish="paint")]
    for end, y, _ in runs:
        shapes.append(dl.rod((x, y, HIGH), (end, y, HIGH), WIRE_RADIUS, colour, finish="paint"))
        # A casing in the board's colour breaks each wire that it crosses.
        casing = (abs(end - x) - 0.12, 0.11, 0.002)
        shapes.append(dl.box(((x + end) / 2, y, LOW + WIRE_RADIUS + 0.002), casing, STRIP, finish="paint"))
    shapes += [dl.cylinder((x, y, LOW), (x, y, HIGH + 0.03), 0.065, colour, finish="paint") for y in branches]
    for chip, pin in ends:
        (back, y, z), tip = chip.input(pin, 0.12), chip.input(pin, 0.025)
        shapes += dl.path(
            [(back, y + 0.07, z), tip, (back, y - 0.07, z)], WIRE_RADIUS, colour, finish="paint"
        )
    return dl.named("wires", shapes)


def _joints(source: Chip, *ends: tuple[Chip, int]) -> list[dl.Shape]:
    """Where that wire meets its trunk."""
    runs = [source.output(), *(chip.input(pin) for chip, pin in ends)]
    return [_joint(source, y) for _, y, _ in runs]


@lru_cache(maxsize=2**16)
def _joint(source: Chip, y: float) -> dl.Shape:
    centre = (source.output(TRUNKS[source.track])[0], y, HIGH)
    return dl.named("wires", dl.sphere(centre, WIRE_RADIUS, WIRES[source.track]))[0]
