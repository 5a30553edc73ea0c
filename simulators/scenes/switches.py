"""Covered switches drive lamps through logic gates. How likely is a lamp to be on, if another is?"""

import operator
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, product
from typing import Any

from .. import kit as dl
from . import board
from .board import LOGIC, Gate, Wired, lamp_variable, shuffled

LAMPS = 3  # in a full column, and switches in the first one
SWITCHES = [f"switch {letter}" for letter in "ABCDE"]
LAMP_GATES = [gate for gate in board.GATES if max(gate.inputs) < LAMPS]
_TRUTHS = [(6, 4, 2), (8, 5, 2), (0, 2, 4), (2, 5, 8), (4, 2, 0)]
TRUTHS = _TRUTHS + [(8 - seeing, 8 - doing, 8 - imagining) for seeing, doing, imagining in _TRUTHS]
"""What seeing, doing and imagining can be, in eighths. Each rung has five values, all as often."""
HEADS, TAILS = 1000, 10  # tries at all but the last three columns, and at those for each of them

# A chip's truth table is a number with a bit for each world: every setting of the switches, first with
# nothing held and then again with the target held on.
SETTINGS = 2 ** len(SWITCHES)
FREE, EVERY = 2**SETTINGS - 1, 4**SETTINGS - 1
HELD = EVERY ^ FREE
SWITCH_TABLES = [sum(1 << k for k in range(2 * SETTINGS) if k >> bit & 1) for bit in range(len(SWITCHES))]
ON_TABLES: dict[str, Callable[..., int]] = {
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
    "NOT": lambda only: EVERY ^ only,
}


def tables_of(gates: Sequence[Gate], before: Sequence[int]) -> list[int]:
    return [ON_TABLES[kind](*[before[track] for track in inputs]) for kind, inputs in gates]


def eighths(table: int, worlds: int) -> float:
    """How likely a chip is to be on, among these worlds."""
    return 8 * (table & worlds).bit_count() / worlds.bit_count()


def patterns_of(tables: Sequence[int]) -> list[int]:
    """The worlds, parted by how they light these lamps."""
    parts = [EVERY]
    for table in tables:
        parts = [part for worlds in parts for part in (worlds & table, worlds & ~table) if part]
    return parts


def hiding_gates(tables: Sequence[int], world: int) -> list[Gate]:
    """The gates of a lamp and the switch below the lamps that, in this world, give nothing of it away."""
    return [Gate("OR" if table >> world & 1 else "AND", (track, LAMPS)) for track, table in enumerate(tables)]


def draw_circuit(
    steps: int, truths: tuple[int, ...], drawn: bool, rng: random.Random
) -> tuple[list[list[Gate]], int, int] | None:
    """Columns of gates with these truths, the target's track, and a world whose last lamp is as `drawn`.

    The first column's lamps share switches, which parts seeing from doing. The columns after it lose none of
    what those lamps tell. Then come two switches that the drawn board hides, but holding the target may not.
    """
    columns, target = [shuffled(LAMP_GATES, rng)[:LAMPS]], int(rng.random() * LAMPS)
    if len({track for gate in columns[0] for track in gate.inputs}) < LAMPS:
        return None
    tables = tables_of(columns[0], SWITCH_TABLES)
    target_on = tables[target] & FREE
    tables[target] |= HELD
    world = shuffled([each for each in range(SETTINGS) if not target_on >> each & 1], rng)[0]
    patterns, (seeing, doing, imagining) = patterns_of(tables), truths
    if sum(max(eighths(each, target_on) - eighths(each, HELD), 0) for each in patterns) < abs(seeing - doing):
        return None  # no later lamp can part them further than these do
    while len(columns) < steps - 2:
        after = tables_of(gates := shuffled(LAMP_GATES, rng)[:LAMPS], tables)
        if len(patterns_of(after)) == len(patterns) and not {0, EVERY} & set(after):
            columns, tables = [*columns, gates], after
    alike = next(worlds for worlds in patterns if worlds >> world & 1) & FREE & ~target_on
    for _ in range(TAILS):
        first = [hiding_gates(tables, world)[int(rng.random() * LAMPS)], *shuffled(LAMP_GATES, rng)[:2]]
        first = shuffled(first, rng)
        fitting = [
            [shuffled(second, rng), [Gate(kind, (0, 1))]]
            for second, kind, last in endings(tables_of(first, [*tables, SWITCH_TABLES[-2]]), world)
            if last >> world & 1 == drawn
            and 8 * (last & HELD).bit_count() == doing * SETTINGS
            and eighths(last, target_on) == seeing
            and eighths(last, alike << SETTINGS) == imagining
            and last >> SETTINGS != last & FREE
        ]
        if fitting:
            return [*columns, first, *shuffled(fitting, rng)[0]], target, world
    return None


def endings(tables: Sequence[int], world: int) -> Iterator[tuple[tuple[Gate, Gate], str, int]]:
    """Each two gates of which one hides the last switch, with a gate that joins them and its truth table."""
    choices = hiding_gates(tables, world), LAMP_GATES
    hiding, plain = (
        zip(gates, tables_of(gates, [*tables, SWITCH_TABLES[-1]]), strict=True) for gates in choices
    )
    for (one, first), (other, second), kind in product(hiding, plain, ("AND", "OR", "XOR")):
        yield (one, other), kind, ON_TABLES[kind](first, second)


class SwitchesParameters(dl.Parameters):
    steps: int = dl.parameter(4, "gates from the held lamp to the asked one", 3, 63)


class Switches(dl.PuzzleScene):
    name = "switches"
    resolution = 68  # as for gates
    shadows = False
    tasks = ("ladder", "imagining")
    strata = len(TRUTHS)
    Parameters = SwitchesParameters
    parameters: SwitchesParameters

    def __init__(self, parameters: Mapping[str, Any] | None = None) -> None:
        super().__init__(parameters)
        numbers, sizes = count(1), [LAMPS] * (self.parameters.steps - 1) + [2, 1]
        self.columns = [SWITCHES[:LAMPS], *([f"lamp {next(numbers)}" for _ in range(size)] for size in sizes)]
        self.columns[-4].append(SWITCHES[-2])
        self.columns[-3].append(SWITCHES[-1])
        self.board = board.Board(self.columns)
        self.camera = self.board.camera
        self.lamps = {name: chip for name, chip in self.board.chips.items() if name not in SWITCHES}
        self.mask_names = {name: [name] for name in self.lamps} | {"wires": []}

    def model(self) -> dl.SCM:
        return dl.SCM(
            lamp_variable(name, target=name in self.columns[1], hidden=name in SWITCHES)
            for name in self.board.chips
        )

    def draw_puzzle(self, rng: random.Random) -> dl.Puzzle | None:
        return self.draw_stratum(rng, int(rng.random() * self.strata))

    def draw_stratum(self, rng: random.Random, stratum: int) -> dl.Puzzle | None:
        truths, drawn = TRUTHS[stratum], rng.random() < 0.5
        tries = (draw_circuit(self.parameters.steps, truths, drawn, rng) for _ in range(HEADS))
        if not (found := next(filter(None, tries), None)):
            return None
        circuit, track, world = found
        gates: list[Wired] = [
            (name, kind, [sources[source] for source in shuffled(inputs, rng)])
            for sources, names, column in zip(self.columns, self.columns[1:], circuit, strict=False)
            for name, (kind, inputs) in zip(names, column, strict=False)
        ]
        driven = (lamp_variable(name, mechanism=LOGIC[kind], parents=read) for name, kind, read in gates)
        target = self.columns[1][track]
        return dl.Puzzle(
            model=dl.SCM([*(self.scm[name] for name in SWITCHES), *driven]),
            noise={name: float(world >> bit & 1) for bit, name in enumerate(SWITCHES)},
            target=target,
            value=1,
            intervention=f"{target} had been held on",
            asked=self.columns[-1],
            outcome="on",
            layout=gates,
        )

    def build(self, world: dl.World) -> None:
        self.board.draw(world)
        world.mark(*(board.lid_shapes(self.board.chips[name]) for name in SWITCHES))

    def stage(self, world: dl.World, state: dl.State) -> dict[str, float]:
        traced = self.board.wire(world, state.layout)
        on = board.light(traced, {x: state.noise[x] for x in SWITCHES} | {x: state[x] for x in state.forced})
        board.draw_lamps(world, self.lamps, on, state.forced)
        return on | {dl.STEPS: board.chain_lengths(traced, state.forced).get(self.columns[-1][0], 0)}

    def describe(self, state: dl.State) -> str:
        lines = board.lamp_lines(self.lamps, state.layout, state.values, state.forced)
        head = "Each line gives a lamp, its gate with the chips that the gate reads, and whether it is on."
        return f"{head}\n{lines}"

    def words(self) -> dl.Words:
        return dl.Words(
            "A circuit board is seen from above. A chip with a letter is a switch, under a lid with a "
            "question mark that hides whether it is on. A chip with a number has a lamp, which glows yellow "
            "when it is on, and names the gate that drives that lamp: AND, OR, XOR or NOT. Each wire leaves "
            f"the middle of its chip's side {board.WIRE_WORDS}",
            board.lamp_words(self.lamps),
            laws="On each board, every switch was set on or off by its own toss of a fair coin. "
            f"{board.LOGIC_WORDS} Gates read switches just as they read lamps. Holding a lamp sets it "
            "whatever its gate gives, and the gates after it follow. It moves no switch.",
        )
