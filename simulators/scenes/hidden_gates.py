"""The scene `gates` with its wires hidden: a few lamps whose circuit is found by holding some of them."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, permutations, product
from typing import Any, Literal

from .. import kit as dl
from . import board
from .board import LABEL_ALIASES, LOGIC, Chip, Point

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


class HiddenParameters(board.WiringParameters):
    wires: Literal["hidden"] = dl.parameter("hidden", "the wires run under the board")
    lamps: int = dl.parameter(4, "the lamps of a circuit", 3, 5)


class HiddenGates(dl.EpisodeScene):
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
        self.chips = {f"lamp {k + 1}": Chip(x, y, 1, k) for k, (x, y) in enumerate(places)}
        self.size = (across + 0.3, 2.5)
        self.camera = dl.Camera(centre=(0, 0), width=1.1 * max(self.size), elevation=90)
        self.mask_names = {name: [name] for name in self.chips}

    def _lamp(self, name: str, sources: Sequence[str] = (), kind: str = "AND") -> dl.Variable:
        certain = dl.Choice(*(float(each == kind) for each in HIDDEN_KINDS))
        return board.lamp_variable(name, mechanism=hidden_gate, parents=sources, noise=certain)

    def model(self) -> dl.SCM:
        return dl.SCM(map(self._lamp, self.chips))

    def draw_model(self, rng: random.Random, target: str) -> dl.SCM:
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
                return dl.SCM(self._lamp(name, *gate) for name, gate in chosen.items())

    def all_models(self, names: Sequence[str]) -> Iterator[tuple[dl.SCM, dict[str, float], float]]:
        forward = [set(combinations(order, 2)) for order in permutations(names)]
        lamps = [
            [self._lamp(name, *gate) for gate in ways_to_drive(names[:k])] for k, name in enumerate(names)
        ]
        for model in map(dl.SCM, product(*lamps)):
            if model.edges:
                # Renaming gives a circuit once for each order that its wires run forward in.
                yield model, model.sample().noise, 1 / sum(links.issuperset(model.edges) for links in forward)

    def evidence_noise(self, model: dl.SCM, name: str) -> dict[str, float]:
        raise NotImplementedError("Only experiments reveal these wires.")

    def build(self, world: dl.World) -> None:
        world.mark(dl.box((0, 0, -0.2), (*self.size, 0.3), board.BOARD))
        world.mark(dl.box((0, 0, -0.035), (self.size[0] - 0.15, self.size[1] - 0.15, 0.05), board.STRIP))
        for name, chip in self.chips.items():
            world.mark(board.chip_shapes(chip, name), board.header_shapes(chip, "?"))

    def stage(self, world: dl.World, state: dl.State) -> dict[str, float]:
        # Under the board each lamp's output crosses each lamp's input, and a joint there is a wire.
        def crossing(source: str, name: str, height: float) -> Point:
            return self.chips[source].track / 5, self.chips[name].track / 5, height

        world.add(dl.sphere(crossing(*edge, UNDERSIDE), 0.05) for edge in state.edges).visible = False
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
        board.draw_lamps(world, self.chips, on, state.forced)
        return on

    def words(self) -> dl.Words:
        return dl.Words(
            "A circuit board is seen from above. Each chip on it has a lamp, which glows yellow when it is "
            "on, and under the lamp its number. A held lamp's chip has a red frame. Hidden one-way wires "
            "join some of the lamps. They are different on every board, and none forms a loop. At most two "
            "wires lead into a lamp. With none, it is off. With one, it is on when the lamp at the other end "
            "is on. With two, it has a hidden gate: AND turns it on when both of those lamps are on, OR when "
            "at least one is, and XOR when exactly one is.",
            board.lamp_words(self.chips),
            laws="Holding a lamp keeps it on or off whatever its wires do, and the lamps that it is wired to "
            "follow.",
            label_aliases=dict.fromkeys(self.chips, LABEL_ALIASES),
        )
