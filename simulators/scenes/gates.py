"""Lamps are driven by logic gates through visible wires. Had one been held, which would be on?"""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, permutations, product
from typing import Any, Literal, NamedTuple, Self, TypeVar

from pydantic import model_validator

from ..kit import (
    SCM,
    STEPS,
    Camera,
    Choice,
    EpisodeScene,
    Parameters,
    Puzzle,
    PuzzleScene,
    Reading,
    Shape,
    State,
    Variable,
    Words,
    World,
    box,
    cylinder,
    graph_split,
    lamp,
    named,
    parameter,
    path,
    permutation,
    rod,
    sphere,
    text,
)

T = TypeVar("T")
Point = tuple[float, float, float]
Pattern = tuple[int, ...]
"""Which lamps of a column are on, from the top."""

TRACKS, ASKED = 4, 3  # lamps in a column, and in the last one
PICTURE_STEPS = 64
LABELS = ("off", "on")
LABEL_ALIASES = {"on": ("lit", "glowing"), "off": ("unlit", "dark")}
LOGIC: dict[str, Callable[..., float]] = {
    "AND": lambda first, second: first and second,
    "OR": lambda first, second: first or second,
    "XOR": lambda first, second: first != second,
    "NOT": lambda only: not only,
}

BOARD, STRIP, CHIP, HEADER, BULB = "#262b3a", "#323950", "#525c7a", "#e9ecf2", "#ffc933"
DARK, FRAME = "#1c202c", "#ff4757"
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


GATES = [Gate(kind, tracks) for kind in LOGIC for tracks in combinations(range(TRACKS), 2 - (kind == "NOT"))]
Circuit = Sequence[Sequence[Gate]]
"""The gates of each column, from the top. Column 0 has lamps but no gates."""


def name_of(column: int, track: int) -> str:
    return f"lamp {column * TRACKS + track + 1}"


def patterns(lamps: int) -> list[Pattern]:
    return [tuple(number >> track & 1 for track in range(lamps)) for number in range(2**lamps)]


def shuffled(items: Sequence[T], rng: random.Random) -> list[T]:
    return [items[place] for place in permutation(len(items), rng)]


LIT = patterns(TRACKS)[1:]  # no column before the last ever goes dark


@cache
def giving(gate: Gate, output: int) -> frozenset[Pattern]:
    """The patterns of the column before for which a gate has this output."""
    return frozenset(p for p in LIT if LOGIC[gate.kind](*(p[track] for track in gate.inputs)) == output)


def draw_column(
    effects: Sequence[Pattern], causes: Sequence[frozenset[Pattern]], rng: random.Random
) -> tuple[list[Gate], list[Pattern]] | None:
    """Gates that give each effect from one of its possible causes, and those causes. None at a dead end."""
    gates: dict[int, Gate] = {}
    for track in permutation(len(effects[0]), rng):
        for gate in shuffled(GATES, rng):
            left = [c & giving(gate, effect[track]) for c, effect in zip(causes, effects, strict=True)]
            if all(left) and gate not in gates.values():
                gates[track], causes = gate, left
                break
        else:
            return None
    if len({track for gate in gates.values() for track in gate.inputs}) < TRACKS:
        return None
    column = [Gate(kind, tuple(shuffled(inputs, rng))) for _, (kind, inputs) in sorted(gates.items())]
    return column, [shuffled(sorted(possible), rng)[0] for possible in causes]


def draw_circuit(outcomes: Sequence[Pattern], steps: int, rng: random.Random) -> tuple[Circuit, Pattern, int]:
    """A circuit, its first column's pattern, and the track that is held to turn one outcome into the next.

    `outcomes` is every pattern of the last column, in a random order. The circuit is built from its end so
    that each of them can still come about. Only the first gates depend on which is the answer: whoever works
    back through all the others has learned nothing about it.
    """
    columns: list[Sequence[Gate]] = []
    effects = outcomes
    while len(columns) < steps - 1:
        if found := draw_column(effects, [frozenset(LIT)] * len(effects), rng):
            gates, effects = found
            columns.append(gates)
    while True:
        drawn, held = shuffled(LIT, rng)[0], int(rng.random() * TRACKS)
        changed = tuple(on ^ (track == held) for track, on in enumerate(drawn))
        if found := draw_column(effects[:2], [frozenset([drawn]), frozenset([changed])], rng):
            return [[], found[0], *reversed(columns)], drawn, held


def gates_of(circuit: Circuit) -> Iterator[tuple[str, str, list[str]]]:
    """Each lamp that has a gate, with its kind and the lamps that it reads."""
    for column, gates in enumerate(circuit):
        for track, gate in enumerate(gates):
            yield name_of(column, track), gate.kind, [name_of(column - 1, source) for source in gate.inputs]


def lit(circuit: Circuit, first: Iterable[float]) -> dict[str, float]:
    """Whether each lamp is on, given those of the first column."""
    on = {name_of(0, track): value for track, value in enumerate(first)}
    for name, kind, parents in gates_of(circuit):
        on[name] = float(LOGIC[kind](*map(on.get, parents)))
    return on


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


class SharedParameters(Parameters):
    wires: Literal["shown", "hidden"] = parameter(
        "shown", "hidden gives a small circuit to experiment on, with the parameter lamps in place of steps"
    )
    graphs: Literal["all", "train", "test"] = parameter(
        "all", "train and test share no graph, however its lamps are renamed"
    )

    def allows(self, names: Iterable[str], edges: Iterable[tuple[str, str]]) -> bool:
        return self.graphs == "all" or graph_split(names, edges) == self.graphs


class GatesParameters(SharedParameters):
    steps: int = parameter(8, "gates from the held lamp to the asked ones; pictures end at 64", 1, 1024)

    @model_validator(mode="after")
    def _has_graphs_to_split(self) -> Self:
        # Only one graph lets a single step change all three lamps, so one side would lack that answer.
        # Past the pictures, every row has the same graph.
        if self.graphs != "all" and not 2 <= self.steps <= PICTURE_STEPS:
            raise ValueError(
                f"Parameter steps cannot be {self.steps} with graphs={self.graphs}. "
                f"Allowed: from 2 up to {PICTURE_STEPS}."
            )
        return self


class Gates(PuzzleScene):
    name = "gates"
    resolution = 68  # makes letters 11 px tall, and keeps wires 11 px apart
    max_picture_steps = PICTURE_STEPS
    shadows = False  # they would fall across the wires
    Parameters = GatesParameters
    parameters: GatesParameters

    def __new__(cls, parameters: Mapping[str, Any] | None = None) -> Any:
        """With its wires hidden it is a scene of episodes, which has no steps."""
        hidden = str((parameters or {}).get("wires")).strip() == "hidden"
        return _HiddenGates(parameters) if hidden else super().__new__(cls)

    def __init__(self, parameters: Mapping[str, Any] | None = None) -> None:
        super().__init__(parameters)
        columns = self.parameters.steps + 1

        def size(across: int) -> tuple[float, float]:
            return (across + 0.62) * COLUMN_PITCH, math.ceil(columns / across) * STRIP_PITCH + 0.25

        # The columns wind down the board in strips, as near to a square as they can.
        across = min(range(2, columns + 1), key=lambda across: max(size(across)))
        self.strips, self.size = math.ceil(columns / across), size(across)
        self.chips: dict[str, Chip] = {}
        for column in range(columns):
            strip, place = divmod(column, across)
            heading = -1 if strip % 2 else 1
            x = heading * (place - (across - 1) / 2) * COLUMN_PITCH
            for track in range(ASKED if column == columns - 1 else TRACKS):
                y = self._strip_middle(strip) + (TRACKS - 1) / 2 - track
                self.chips[name_of(column, track)] = Chip(x, y, heading, track)
        self.camera = Camera(centre=(0, 0), width=1.045 * max(self.size), elevation=90)
        names = list(self.chips)
        self.lamps = names if self.picture_size else names[:TRACKS] + names[-ASKED:]
        """The variables. Past the pictures only the two ends, as a stored graph grows with their square."""
        self.mask_names = {name: [name] for name in self.lamps} | {"wires": []}

    def _strip_middle(self, strip: int) -> float:
        return ((self.strips - 1) / 2 - strip) * STRIP_PITCH

    def steps_range(self, *, pictures: bool = True) -> range:
        return (
            super().steps_range(pictures=pictures)
            if self.parameters.graphs == "all"
            else range(2, PICTURE_STEPS + 1)
        )

    def model(self) -> SCM:
        return SCM(
            Variable(name, LABELS, kind="ordered", target=k < TRACKS) for k, name in enumerate(self.lamps)
        )

    def draw_puzzle(self, rng: random.Random) -> Puzzle:
        steps, outcomes = self.parameters.steps, shuffled(patterns(ASKED), rng)
        while True:  # the outcomes stay, so that each side of a split has every answer as often
            circuit, drawn, held = draw_circuit(outcomes, steps, rng)
            edges = [(parent, name) for name, _, parents in gates_of(circuit) for parent in parents]
            if self.parameters.allows(self.chips, edges):
                break
        noise = {name_of(0, track): float(on) for track, on in enumerate(drawn)}
        asked, lamps = self.lamps[-ASKED:], cache(lambda *first: lit(circuit, first))
        mechanisms: list[tuple[str, Callable[..., float], list[str]]]
        if self.picture_size:
            mechanisms = [(name, LOGIC[kind], parents) for name, kind, parents in gates_of(circuit)]
        else:
            mechanisms = [(x, lambda *first, name=x: lamps(*first)[name], list(noise)) for x in asked]
        driven = [
            Variable(name, LABELS, kind="ordered", target=False, mechanism=mechanism, parents=parents)
            for name, mechanism, parents in mechanisms
        ]
        model = SCM([*(self.scm[name] for name in noise), *driven])
        target, value = name_of(0, held), 1 - drawn[held]
        return Puzzle(
            model=model,
            noise=noise,
            target=target,
            value=value,
            intervention=f"{target} had been held {LABELS[value]}",
            asked=asked,
            readings=self._readings(circuit, noise, target, rng),
            layout=circuit,
        )

    def _readings(
        self, circuit: Circuit, noise: Mapping[str, float], target: str, rng: random.Random
    ) -> list[Reading]:
        before, after = (lit(circuit, x.values()) for x in (noise, {**noise, target: 1 - noise[target]}))
        names, upper = list(before), {name: parents[0] for name, _, parents in gates_of(circuit)}
        changed = {name for name in names if before[name] != after[name]}
        reached = [(name, kind) for name, kind, parents in gates_of(circuit) if changed & set(parents)]
        readings = []
        for ordinal, source in zip(("first", "second"), shuffled(list(noise), rng), strict=False):
            # The kind is drawn before the gate, or the commonest kind would be a good guess.
            kinds = shuffled(list(LOGIC), rng)
            name, kind = min(shuffled(reached, rng), key=lambda gate: kinds.index(gate[1]))
            reached = [gate for gate in reached if gate[0] != name] or reached
            top = names.index(name) // TRACKS * TRACKS - TRACKS
            readings += [
                Reading(
                    f"{ordinal} kind",
                    f"what drives {name}",
                    [f"{each} gate" for each in LOGIC],
                    f"{kind} gate",
                ),
                Reading(
                    f"{ordinal} wire",
                    f"the number of the lamp that the upper, or only, wire into {name} comes from",
                    [other.split()[1] for other in names[top : top + TRACKS]],
                    upper[name].split()[1],
                ),
                Reading(f"{ordinal} lamp", f"whether {source} is on", LABELS, LABELS[int(noise[source])]),
            ]
        return readings

    def build(self, world: World) -> None:
        if not self.picture_size:
            return
        world.mark(box((0, 0, -0.2), (*self.size, 0.3), BOARD))
        for strip in range(self.strips):
            size = (self.size[0] - 0.2, STRIP_PITCH - 0.15, 0.05)
            world.mark(box((0, self._strip_middle(strip), -0.035), size, STRIP))
        world.mark(*(_chip(chip, name.split()[1]) for name, chip in self.chips.items()))

    def stage(self, world: World, state: State) -> dict[str, float]:
        kinds, pins = {}, {name: list[tuple[Chip, int]]() for name in self.chips}
        for name, kind, parents in gates_of(state.layout):
            kinds[name] = kind
            for pin, parent in enumerate(parents):
                pins[parent].append((self.chips[name], pin))
        wires = {self.chips[name]: ends for name, ends in pins.items() if ends}
        if self.picture_size:
            world.mark(*(_header(self.chips[name], kind) for name, kind in kinds.items()))
            world.mark(*(_wire(chip, *ends) for chip, ends in wires.items()))
        joints = [joint for chip, ends in wires.items() for joint in _joints(chip, *ends)]
        for start in range(0, len(joints), BODY_SHAPES):
            world.fix(joints[start : start + BODY_SHAPES])
        wiring = self._trace(world)

        def lamps(forced: Mapping[str, float]) -> dict[str, float]:
            on = dict(forced)
            for name, sources in wiring.items():
                given = LOGIC[kinds[name]](*map(on.get, sources)) if sources else state.noise[name]
                on.setdefault(name, float(given))
            return on

        drawn, on = lamps({}), lamps({name: state[name] for name in state.forced})
        if self.picture_size:
            world.mark(*(_bulb(chip, name, on=bool(on[name])) for name, chip in self.chips.items()))
            world.mark(*(_frame(self.chips[name]) for name in state.forced))
        links = dict.fromkeys(state.forced, 0)  # for each lamp that changes, the longest chain to it
        for name, sources in wiring.items():
            if on[name] != drawn[name] and name not in links:
                links[name] = 1 + max(links.get(source, 0) for source in sources)
        steps = max(links.get(name, 0) for name in self.lamps[-ASKED:])
        return {name: on[name] for name in self.lamps} | {STEPS: steps}

    def _trace(self, world: World) -> dict[str, list[str]]:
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

    def describe(self, state: State) -> str:
        driven = {name: f"{kind}({', '.join(parents)})" for name, kind, parents in gates_of(state.layout)}
        on = lit(state.layout, (state[name] for name in self.lamps[:TRACKS])) | dict(state.values)
        return "\n".join(
            [
                "Each line gives a lamp, its gate with the lamps that the gate reads (the upper wire's "
                "first), and whether it is on.",
                *(
                    f"{name} = {driven.get(name, 'no gate')}: {'held ' * (name in state.forced)}"
                    f"{LABELS[int(on[name])]}"
                    for name in self.chips
                ),
            ]
        )

    def words(self) -> Words:
        return Words(
            "A circuit board is seen from above. Each chip on it has a lamp, which glows yellow when it is "
            "on, and under the lamp its number. Lamps 1 to 4 have no gate. Every other chip names the gate "
            "that drives its lamp: AND, OR, XOR or NOT. A lamp's wire leaves the middle of its chip's side "
            "and ends in an arrowhead at each gate that reads it. A wire branches only at a dot and keeps "
            "its colour, and wires that cross are not joined. The columns of chips run from left to right, "
            "and on a large board they turn at the edge and run back along the strip below.",
            {name: f"the lamp on chip {name.split()[1]}" for name in self.lamps},
            laws="AND turns its lamp on when both lamps that it reads are on, OR when at least one is, XOR "
            "when exactly one is, and NOT when the one lamp that it reads is off. A lamp with no gate stays "
            "as it is unless it is held. Holding a lamp sets it, and the gates after it follow.",
            label_aliases=dict.fromkeys(self.lamps, LABEL_ALIASES),
        )


HIDDEN_KINDS = ("AND", "OR", "XOR")  # with a NOT, the lamps at rest would tell something of the wires
UNDERSIDE = -0.2  # the height of the hidden joints


def hidden_gate(*sources: float, noise: float) -> float:
    """A lamp's noise is its kind of gate, which matters only if it reads two lamps."""
    return LOGIC[HIDDEN_KINDS[int(noise)]](*sources) if len(sources) == 2 else max(sources, default=0.0)


def ways_to_drive(sources: Sequence[str]) -> list[tuple[tuple[str, ...], str]]:
    """Each way to drive a lamp from these: the lamps that it reads, and its kind of gate."""
    return [
        (read, kind)
        for count in range(3)
        for read in combinations(sources, count)
        for kind in (HIDDEN_KINDS if count == 2 else HIDDEN_KINDS[:1])
    ]


class HiddenParameters(SharedParameters):
    wires: Literal["hidden"] = parameter("hidden", "the wires run under the board")
    lamps: int = parameter(4, "the lamps of a circuit", 3, 5)


class _HiddenGates(EpisodeScene):
    """A few lamps whose wires and gates are out of sight, and are found by holding lamps."""

    name = "gates"
    tasks = ("experiment",)
    has_evidence = False
    Parameters = HiddenParameters
    parameters: HiddenParameters

    def __init__(self, parameters: Mapping[str, Any] | None = None) -> None:
        super().__init__(parameters)
        count = self.parameters.lamps
        across = math.ceil(count / 2)
        rows = [(across, 0.55), (count - across, -0.55)]
        places = [(place - (length - 1) / 2, y) for length, y in rows for place in range(length)]
        self.chips = {name_of(0, k): Chip(x, y, 1, k) for k, (x, y) in enumerate(places)}
        self.size = (across + 0.3, 2.5)
        self.camera = Camera(centre=(0, 0), width=1.1 * max(self.size), elevation=90)
        self.mask_names = {name: [name] for name in self.chips}

    def _lamp(self, name: str, sources: Sequence[str] = (), kind: str = "AND") -> Variable:
        certain = Choice(*(float(each == kind) for each in HIDDEN_KINDS))
        return Variable(name, LABELS, kind="ordered", mechanism=hidden_gate, parents=sources, noise=certain)

    def model(self) -> SCM:
        return SCM(map(self._lamp, self.chips))

    def draw_model(self, rng: random.Random, target: str) -> SCM:
        """Every circuit is as likely as any other, so neither a number nor a place hints at the order."""
        options = {
            name: ways_to_drive([other for other in self.chips if other != name]) for name in self.chips
        }
        while True:
            chosen = {name: each[int(rng.random() * len(each))] for name, each in options.items()}
            edges = [(source, name) for name, (sources, _) in chosen.items() for source in sources]
            try:
                TopologicalSorter({name: sources for name, (sources, _) in chosen.items()}).prepare()
            except CycleError:
                continue
            if edges and self.parameters.allows(self.chips, edges):
                return SCM(self._lamp(name, *gate) for name, gate in chosen.items())

    def all_models(self, names: Sequence[str]) -> Iterator[tuple[SCM, dict[str, float], float]]:
        forward = [set(combinations(order, 2)) for order in permutations(names)]
        lamps = [
            [self._lamp(name, *gate) for gate in ways_to_drive(names[:k])] for k, name in enumerate(names)
        ]
        for model in map(SCM, product(*lamps)):
            if model.edges:
                # Renaming gives a circuit once for each order that its wires run forward in.
                yield model, model.sample().noise, 1 / sum(links.issuperset(model.edges) for links in forward)

    def evidence_noise(self, model: SCM, name: str) -> dict[str, float]:
        raise NotImplementedError("Only experiments reveal these wires.")

    def build(self, world: World) -> None:
        world.mark(box((0, 0, -0.2), (*self.size, 0.3), BOARD))
        world.mark(box((0, 0, -0.035), (self.size[0] - 0.15, self.size[1] - 0.15, 0.05), STRIP))
        for name, chip in self.chips.items():
            world.mark(_chip(chip, name.split()[1]), _header(chip, "?"))

    def stage(self, world: World, state: State) -> dict[str, float]:
        # Under the board each lamp's output crosses each lamp's input, and a joint there is a wire.
        def crossing(source: str, name: str, height: float) -> Point:
            return self.chips[source].track / 5, self.chips[name].track / 5, height

        world.add(sphere(crossing(*edge, UNDERSIDE), 0.05) for edge in state.edges).visible = False
        wiring = {
            name: [
                other
                for other in self.chips
                if world.hit(crossing(other, name, 0), crossing(other, name, -1))
            ]
            for name in self.chips
        }
        on: dict[str, float] = {}
        for name in TopologicalSorter(wiring).static_order():
            given = hidden_gate(*(on[source] for source in wiring[name]), noise=state.noise[name])
            on[name] = state[name] if name in state.forced else float(given)
        world.mark(*(_bulb(chip, name, on=bool(on[name])) for name, chip in self.chips.items()))
        world.mark(*(_frame(self.chips[name]) for name in state.forced))
        return on

    def words(self) -> Words:
        return Words(
            "A circuit board is seen from above. Each chip on it has a lamp, which glows yellow when it is "
            "on, and under the lamp its number. A held lamp's chip has a red frame. Hidden one-way wires "
            "join some of the lamps. They are different on every board, and none forms a loop. At most two "
            "wires lead into a lamp. With none, it is off. With one, it is on when the lamp at the other end "
            "is on. With two, it has a hidden gate: AND turns it on when both of those lamps are on, OR when "
            "at least one is, and XOR when exactly one is.",
            {name: f"the lamp on chip {name.split()[1]}" for name in self.chips},
            laws="Holding a lamp keeps it on or off whatever its wires do, and the lamps that it is wired to "
            "follow.",
            label_aliases=dict.fromkeys(self.chips, LABEL_ALIASES),
        )


@cache
def _chip(chip: Chip, number: str) -> list[Shape]:
    return [
        box((chip.x, chip.y, CHIP_TOP / 2), (CHIP_WIDTH, CHIP_DEPTH, CHIP_TOP), CHIP),
        cylinder((chip.x, chip.y, CHIP_TOP), (chip.x, chip.y, CHIP_TOP + 0.01), 0.185, DARK),
        *text(number, (chip.x, chip.y - 0.32, CHIP_TOP), 0.16, "white"),
    ]


@cache
def _header(chip: Chip, kind: str) -> list[Shape]:
    middle = (chip.x, chip.y + 0.325, CHIP_TOP + 0.01)
    return [box(middle, (CHIP_WIDTH, 0.25, 0.01), HEADER, finish="paint"), *text(kind, middle, 0.16, DARK)]


@cache
def _bulb(chip: Chip, name: str, *, on: bool) -> list[Shape]:
    centre = (chip.x, chip.y, CHIP_TOP + 0.05)
    return named(name, lamp(centre, 0.15, BULB, on=on, brightness=float(on) or -0.2))


def _frame(chip: Chip) -> Shape:
    """Marks a lamp that is held."""
    return box((chip.x, chip.y, 0), (CHIP_WIDTH + 0.12, CHIP_DEPTH + 0.12, 0.02), FRAME, finish="paint")


@lru_cache(maxsize=4096)
def _wire(source: Chip, *ends: tuple[Chip, int]) -> list[Shape]:
    """A lamp's wire, which runs to a trunk of its own and from there to each pin."""
    colour, x = WIRES[source.track], source.output(TRUNKS[source.track])[0]
    runs = [source.output(), *(chip.input(pin) for chip, pin in ends)]
    lowest, *branches, highest = sorted(y for _, y, _ in runs)
    shapes = [rod((x, lowest, LOW), (x, highest, LOW), WIRE_RADIUS, colour, finish="paint")]
    for end, y, _ in runs:
        shapes.append(rod((x, y, HIGH), (end, y, HIGH), WIRE_RADIUS, colour, finish="paint"))
        # A casing in the board's colour breaks each wire that it crosses.
        casing = (abs(end - x) - 0.12, 0.11, 0.002)
        shapes.append(box(((x + end) / 2, y, LOW + WIRE_RADIUS + 0.002), casing, STRIP, finish="paint"))
    shapes += [cylinder((x, y, LOW), (x, y, HIGH + 0.03), 0.065, colour, finish="paint") for y in branches]
    for chip, pin in ends:
        (back, y, z), tip = chip.input(pin, 0.12), chip.input(pin, 0.025)
        shapes += path([(back, y + 0.07, z), tip, (back, y - 0.07, z)], WIRE_RADIUS, colour, finish="paint")
    return named("wires", shapes)


def _joints(source: Chip, *ends: tuple[Chip, int]) -> list[Shape]:
    """Where that wire meets its trunk."""
    runs = [source.output(), *(chip.input(pin) for chip, pin in ends)]
    return [_joint(source, y) for _, y, _ in runs]


@lru_cache(maxsize=2**16)
def _joint(source: Chip, y: float) -> Shape:
    centre = (source.output(TRUNKS[source.track])[0], y, HIGH)
    return named("wires", sphere(centre, WIRE_RADIUS, WIRES[source.track]))[0]
