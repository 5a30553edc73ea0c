"""Lamps and buttons whose hidden wiring is new in every episode."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Literal, Self

from pydantic import model_validator

from .. import kit as dl

COLOURS = {
    "red lamp": "#ff2e3a",
    "green lamp": "#19d45a",
    "blue lamp": "#2f6bff",
    "yellow lamp": "#ffd60a",
    "purple lamp": "#b93dff",
    "cyan lamp": "#17e0e8",
}
LAMPS = tuple(COLOURS)
SLOTS = [(x, y) for y in (3.5, -3.5) for x in (-4.1, 0.0, 4.1)]
BOARD = "#59627a"
BUTTON_TOP, BUTTON_TRAVEL = 0.55, 0.25
LAMP_BEHIND, BUTTON_AHEAD = 1.1, 1.85


def powered(*parents: float, noise: float) -> float:
    """A lamp's noise is whether its button is pressed."""
    return max((noise, *parents))


def _orders(names: Sequence[str]) -> list[dict[str, set[str]]]:
    """Each way in which chains of wires can run forward in `names`, as the lamps upstream of every lamp."""
    orders: list[dict[str, set[str]]] = [{}]
    for place, name in enumerate(names):
        choices = [set(some) for count in range(place + 1) for some in combinations(names[:place], count)]
        orders = [
            order | {name: some}
            for order in orders
            for some in choices
            if all(order[n] <= some for n in some)
        ]
    return orders


class RewiredParameters(dl.Parameters):
    min_lamps: int = dl.parameter(3, "the fewest lamps in an episode", 3, 6)
    max_lamps: int = dl.parameter(6, "the most lamps in an episode", 3, 6)
    wire_chance: float = dl.parameter(
        0.5, "the chance of each possible wire, before shortcuts are removed", 0.1, 0.9
    )
    press_chance: float = dl.parameter(
        0.3, "the chance that each button is pressed in the query pair", 0.1, 0.9
    )
    graphs: Literal["all", "train", "test"] = dl.parameter(
        "all", "train and test share no graph, however its lamps are renamed", added=True
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min_lamps > self.max_lamps:
            raise ValueError(
                f"Parameter min_lamps cannot be {self.min_lamps}. Allowed: from 3 up to max_lamps, "
                f"{self.max_lamps}."
            )
        return self


class Rewired(dl.EpisodeScene):
    name = "rewired"
    camera = dl.Camera(centre=(0, 0.3), width=14.6, elevation=52, flat_depth=0.85)
    appearance: Mapping[str, dl.Uniform] = {
        "nudge across": dl.Uniform(-0.2, 0.2),
        "nudge back": dl.Uniform(-0.15, 0.15),
    }
    mask_names: Mapping[str, Sequence[str]] = {name: [name] for name in LAMPS} | {
        f"{name} {part}": [] for name in LAMPS for part in ("pad", "button", "weight")
    }
    Parameters = RewiredParameters
    parameters: RewiredParameters

    def _lamp(self, name: str, parents: list[str]) -> dl.Variable:
        button = dl.Choice(1 - self.parameters.press_chance, self.parameters.press_chance)
        return dl.Variable(
            name, ("off", "on"), kind="ordered", mechanism=powered, parents=parents, noise=button
        )

    def model(self) -> dl.SCM:
        return dl.SCM(self._lamp(name, []) for name in LAMPS)

    def draw_model(self, rng: random.Random, target: str) -> dl.SCM:
        p = self.parameters
        count = p.min_lamps + int(rng.random() * (p.max_lamps - p.min_lamps + 1))
        others = [LAMPS[k] for k in dl.permutation(len(LAMPS), rng) if LAMPS[k] != target]
        present = [name for name in LAMPS if name in (target, *others[: count - 1])]
        order = [present[k] for k in dl.permutation(count, rng)]
        kept: frozenset[tuple[str, str]] = frozenset()
        while not kept or (p.graphs != "all" and dl.graph_split(present, kept) != p.graphs):
            wires = [(a, b) for k, b in enumerate(order) for a in order[:k] if rng.random() < p.wire_chance]
            # Under OR, a wire that repeats a longer path changes nothing that the evidence could show.
            kept = dl.transitive_reduction(wires)
        return dl.SCM(
            self._lamp(name, [cause for cause in present if (cause, name) in kept]) for name in present
        )

    def evidence_noise(self, model: dl.SCM, name: str) -> dict[str, float]:
        return {other: float(other == name) for other in model.names}

    def trial_noise(self, model: dl.SCM, noise: Mapping[str, float]) -> dict[str, float]:
        return dict.fromkeys(noise, 0.0)  # with no button pressed, the first picture tells nothing

    def all_models(self, names: Sequence[str]) -> Iterator[tuple[dl.SCM, dict[str, float], float]]:
        chance, pairs = self.parameters.wire_chance, math.comb(len(names), 2)
        for upstream in _orders(names):
            chains = [(cause, name) for name in names for cause in upstream[name]]
            if wires := dl.transitive_reduction(chains):
                lamps = (self._lamp(name, [c for c in names if (c, name) in wires]) for name in names)
                # A wire that repeats a chain may be drawn or not, since it is removed.
                weight = chance ** len(wires) * (1 - chance) ** (pairs - len(chains))
                yield dl.SCM(lamps), dict.fromkeys(names, 0.0), weight

    def draw_appearance(self, rng: random.Random) -> dict[str, float]:
        slots = zip(LAMPS, dl.permutation(len(SLOTS), rng), strict=True)
        return super().draw_appearance(rng) | {f"{name} slot": float(slot) for name, slot in slots}

    def admits(self, values: Mapping[str, float]) -> bool:
        return True  # every slot is in frame

    def build(self, world: dl.World) -> None:
        world.mark(dl.box((0, 0, -0.2), (13.0, 14.2, 0.4), BOARD))
        cap = dl.cylinder((0, 0, 0.1), (0, 0, BUTTON_TOP), 1.05, "#f4f5f7", finish="gloss")
        weight = dl.box((0, 0, 0.3), (1.3, 1.0, 0.6), "#14161c", finish="gloss")
        self.buttons = {name: world.add(dl.named(f"{name} button", cap)) for name in LAMPS}
        self.weights = {name: world.add(dl.named(f"{name} weight", weight)) for name in LAMPS}

    def stage(self, world: dl.World, state: dl.State) -> dict[str, float]:
        pressed, places = set(), {}
        for name in LAMPS:
            button, weight = self.buttons[name], self.weights[name]
            button.visible = name in state.values
            weight.visible = button.visible and state.noise[name] > 0
            if not button.visible:
                continue
            x, y = SLOTS[int(state.noise[f"{name} slot"])]
            places[name] = x, y = x + state.noise["nudge across"], y + state.noise["nudge back"]
            button.move((x, y - BUTTON_AHEAD, 0))
            weight.move((x, y - BUTTON_AHEAD - 0.01, BUTTON_TOP - BUTTON_TRAVEL if weight.visible else -10))
            if (depth := -world.gap(weight, button, within=0.01)) > 0:
                button.move((x, y - BUTTON_AHEAD, -depth))
                pressed.add(name)

        # Current spreads from the pressed buttons. A forced lamp ignores it, and passes on its own state.
        lit = {name for name in places if (state[name] if name in state.forced else name in pressed)}
        for _ in places:
            lit |= {effect for cause, effect in state.edges if cause in lit and effect not in state.forced}
        for name, (x, y) in places.items():
            pad = [
                dl.box((x, y, 0.015), (3.3, 6.3, 0.03), dl.mix(COLOURS[name], "#20242e", 0.3)),
                dl.cylinder(
                    (x, y + LAMP_BEHIND + 0.01, 0.03), (x, y + LAMP_BEHIND + 0.01, 0.25), 1.0, "#30343f"
                ),
            ]
            bulb = dl.lamp((x, y + LAMP_BEHIND, 0.85), 1.05, COLOURS[name], on=name in lit)
            world.mark(dl.named(f"{name} pad", pad), dl.named(name, bulb))
        return {name: float(name in lit) for name in places}

    def words(self) -> dl.Words:
        return dl.Words(
            "Coloured pads lie on a board. Each pad has a lamp of its colour and, in front of it, a white "
            "button. A button is pressed when a black weight stands on it. Hidden one-way wires may join "
            "the lamps, and they are different on every board. A lamp is on when its button is pressed or "
            "when a lamp that is wired to it is on, and is off otherwise. No wire repeats a longer chain "
            "of wires, and none forms a loop.",
            {
                name: f"the bulb on the {name.split()[0]} pad, which glows when on and is dark when off"
                for name in LAMPS
            },
            laws="Setting a lamp holds it on or off whatever its button and its wires do, and leaves every "
            "button as it is.",
            aliases={
                name: (name.split()[0], name.replace("lamp", "light"), name.replace("lamp", "bulb"))
                for name in LAMPS
            },
            label_aliases={name: {"on": ("lit", "glowing"), "off": ("unlit", "dark")} for name in LAMPS},
            evidence="Only the button of the {name} is pressed.",
            input="the button of the {name} is pressed",
        )
