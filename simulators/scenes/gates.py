"""Lamps are driven by logic gates through visible wires. Had one been held, which would be on?"""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import takewhile
from typing import Any, Self

from pydantic import model_validator

from .. import kit as dl
from . import board
from .board import LABELS, LOGIC, TRACKS, Gate, Wired, lamp_variable, light, shuffled
from .hidden_gates import HiddenGates

Pattern = tuple[int, ...]
"""Which lamps of a column are on, from the top."""

ASKED = 3  # lamps in the last column
PICTURE_STEPS = 64
Circuit = Sequence[Sequence[Gate]]
"""The gates of each column, from the top. Column 0 has lamps but no gates."""


def patterns(lamps: int) -> list[Pattern]:
    return [tuple(number >> track & 1 for track in range(lamps)) for number in range(2**lamps)]


def name_of(column: int, track: int) -> str:
    return f"lamp {column * TRACKS + track + 1}"


LIT = patterns(TRACKS)[1:]  # no column before the last ever goes dark


@cache
def patterns_giving(gate: Gate) -> list[frozenset[Pattern]]:
    """The patterns of the column before for which a gate is off, and those for which it is on."""
    outputs = {p: LOGIC[gate.kind](*(p[track] for track in gate.inputs)) for p in LIT}
    return [frozenset(p for p in LIT if outputs[p] == on) for on in (0, 1)]


def draw_column(
    effects: Sequence[Pattern], causes: Sequence[frozenset[Pattern]], rng: random.Random
) -> tuple[list[Gate], list[Pattern]] | None:
    """Gates that give each effect from one of its possible causes, and those causes. None at a dead end."""
    gates: dict[int, Gate] = {}
    for track in dl.permutation(len(effects[0]), rng):
        for gate in shuffled(board.GATES, rng):
            giving, wanted = patterns_giving(gate), (effect[track] for effect in effects)
            left = list(takewhile(len, (each & giving[on] for each, on in zip(causes, wanted, strict=True))))
            if len(left) == len(causes) and gate not in gates.values():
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


def gates_of(circuit: Circuit) -> Iterator[Wired]:
    for column, gates in enumerate(circuit):
        for track, gate in enumerate(gates):
            yield name_of(column, track), gate.kind, [name_of(column - 1, source) for source in gate.inputs]


def lit(circuit: Circuit, first: Iterable[float]) -> dict[str, float]:
    """Whether each lamp is on, given those of the first column."""
    return light(gates_of(circuit), {name_of(0, track): value for track, value in enumerate(first)})


class GatesParameters(board.WiringParameters):
    steps: int = dl.parameter(8, "gates from the held lamp to the asked ones; pictures end at 64", 1, 1024)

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


class Gates(dl.PuzzleScene):
    name = "gates"
    resolution = 68  # makes letters 11 px tall, and keeps wires 11 px apart
    max_picture_steps = PICTURE_STEPS
    shadows = False  # they would fall across the wires
    Parameters = GatesParameters
    parameters: GatesParameters

    def __new__(cls, parameters: Mapping[str, Any] | None = None) -> Any:
        """With its wires hidden it is a scene of episodes, which has no steps."""
        hidden = str((parameters or {}).get("wires")).strip() == "hidden"
        return HiddenGates(parameters) if hidden else super().__new__(cls)

    def __init__(self, parameters: Mapping[str, Any] | None = None) -> None:
        super().__init__(parameters)
        sizes = [TRACKS] * self.parameters.steps + [ASKED]
        self.board = board.Board(
            [[name_of(k, track) for track in range(size)] for k, size in enumerate(sizes)]
        )
        self.chips, self.camera = self.board.chips, self.board.camera
        names = list(self.chips)
        self.lamps = names if self.picture_size else names[:TRACKS] + names[-ASKED:]
        """The variables. Past the pictures only the two ends, as a stored graph grows with their square."""
        self.mask_names = {name: [name] for name in self.lamps} | {"wires": []}

    def steps_range(self, *, pictures: bool = True) -> range:
        if self.parameters.graphs == "all":
            return super().steps_range(pictures=pictures)
        return range(2, PICTURE_STEPS + 1)

    def model(self) -> dl.SCM:
        return dl.SCM(lamp_variable(name, target=k < TRACKS) for k, name in enumerate(self.lamps))

    def draw_puzzle(self, rng: random.Random) -> dl.Puzzle:
        steps, outcomes = self.parameters.steps, shuffled(patterns(ASKED), rng)
        while True:  # the outcomes stay, so that each side of a split has every answer as often
            circuit, drawn, held = draw_circuit(outcomes, steps, rng)
            edges = [(parent, name) for name, _, parents in gates_of(circuit) for parent in parents]
            if self.parameters.allows(self.chips, edges):
                break
        noise = {name_of(0, track): float(on) for track, on in enumerate(drawn)}
        asked, lamps = self.lamps[-ASKED:], cache(lambda *first: lit(circuit, first))
        mechanisms: list[tuple[str, Callable[..., float], Sequence[str]]]
        if self.picture_size:
            mechanisms = [(name, LOGIC[kind], parents) for name, kind, parents in gates_of(circuit)]
        else:
            mechanisms = [(x, lambda *first, name=x: lamps(*first)[name], list(noise)) for x in asked]
        driven = [lamp_variable(name, target=False, mechanism=x, parents=y) for name, x, y in mechanisms]
        model = dl.SCM([*(self.scm[name] for name in noise), *driven])
        target, value = name_of(0, held), 1 - drawn[held]
        return dl.Puzzle(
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
    ) -> list[dl.Reading]:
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
                dl.Reading(
                    f"{ordinal} kind",
                    f"what drives {name}",
                    [f"{each} gate" for each in LOGIC],
                    f"{kind} gate",
                ),
                dl.Reading(
                    f"{ordinal} wire",
                    f"the number of the lamp that the upper, or only, wire into {name} comes from",
                    [other.split()[1] for other in names[top : top + TRACKS]],
                    upper[name].split()[1],
                ),
                dl.Reading(f"{ordinal} lamp", f"whether {source} is on", LABELS, LABELS[int(noise[source])]),
            ]
        return readings

    def build(self, world: dl.World) -> None:
        if self.picture_size:
            self.board.draw(world)

    def stage(self, world: dl.World, state: dl.State) -> dict[str, float]:
        traced = self.board.wire(world, list(gates_of(state.layout)), drawn=self.picture_size > 0)
        first = {name: state.noise[name] for name in self.lamps[:TRACKS]}
        drawn, on = light(traced, first), light(traced, first | {name: state[name] for name in state.forced})
        if self.picture_size:
            board.draw_lamps(world, self.chips, on, state.forced)
        links = board.chain_lengths((gate for gate in traced if on[gate[0]] != drawn[gate[0]]), state.forced)
        steps = max(links.get(name, 0) for name in self.lamps[-ASKED:])
        return {name: on[name] for name in self.lamps} | {dl.STEPS: steps}

    def describe(self, state: dl.State) -> str:
        on = lit(state.layout, (state[name] for name in self.lamps[:TRACKS])) | dict(state.values)
        return (
            "Each line gives a lamp, its gate with the lamps that the gate reads (the upper wire's first), "
            f"and whether it is on.\n{board.lamp_lines(self.chips, gates_of(state.layout), on, state.forced)}"
        )

    def words(self) -> dl.Words:
        return dl.Words(
            "A circuit board is seen from above. Each chip on it has a lamp, which glows yellow when it is "
            "on, and under the lamp its number. Lamps 1 to 4 have no gate. Every other chip names the gate "
            "that drives its lamp: AND, OR, XOR or NOT. A lamp's wire leaves the middle of its chip's side "
            f"{board.WIRE_WORDS}",
            board.lamp_words(self.lamps),
            laws=f"{board.LOGIC_WORDS} A lamp with no gate stays as it is unless it is held. Holding a lamp "
            "sets it, and the gates after it follow.",
            label_aliases=dict.fromkeys(self.lamps, board.LABEL_ALIASES),
        )
