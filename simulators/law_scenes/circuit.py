"""Three buttons in a row, a block that holds one down, and the bulbs that they switch."""

from collections.abc import Callable

from ..kit import Camera, Law, World, box, cylinder, lamp, mix
from .base import Given, LawScene

COLOURS = {"green": "#19d45a", "red": "#ff2e3a", "blue": "#2f7bff"}
ROW = list(COLOURS)
SPACING, BUTTON_TOP, TRAVEL = 3.6, 0.85, 0.35
BOARDS = {"grey": "#6f7787", "black": "#2c2f37", "white": "#e9ebef", "brown": "#8a5f3a"}
BLOCKS = {"wooden": "#d2a566", "stone": "#a7a9a6", "plastic": "#ffcc00"}


def bulb(colour: str) -> Callable[..., str]:
    """The mechanism of one bulb. A live wire feeds the bulbs from `nearest` to `furthest` places away."""

    def shines(
        pressed: str, held: float, released: float, nearest: float, furthest: float, crossed: float
    ) -> str:
        wires = ROW[::-1] if crossed else ROW
        live = [place for place, button in enumerate(wires) if (held if button == pressed else released)]
        return "on" if any(nearest <= abs(place - ROW.index(colour)) <= furthest for place in live) else "off"

    return shines


class PlainCircuit(LawScene):
    name = "circuit"
    camera = Camera(centre=(0, 0.9), width=13.6, elevation=38, flat_depth=0.75)
    template = (
        "A {board} board has a row of push buttons, green, red and blue, each with a bulb of its colour. "
        "A {block} block holds the {pressed} button down."
    )
    looks = {"board": list(BOARDS), "block": list(BLOCKS)}
    constants = {"held": 1, "released": 0, "nearest": 0, "furthest": 0, "crossed": 0}
    effects = {f"{colour} bulb": bulb(colour) for colour in ROW}
    phrases = {
        "pressed": {colour: f"the block is on the {colour} button" for colour in ROW},
        **{f"{c} bulb": {"off": f"the {c} bulb is dark", "on": f"the {c} bulb glows"} for c in ROW},
    }

    def simulate(self, world: World, given: Given) -> dict[str, str]:
        places = {colour: SPACING * (number - 1) for number, colour in enumerate(ROW)}
        world.mark(box((0, 0.3, -0.25), (11.4, 8.6, 0.5), BOARDS[given.board]))
        buttons = {}
        for colour, x in places.items():
            cap = cylinder(
                (0, 0, 0.3), (0, 0, BUTTON_TOP), 1.05, mix(COLOURS[colour], "black", 0.12), finish="gloss"
            )
            buttons[colour] = world.add(cap, at=(x, -2, 0))
            world.mark(
                cylinder((x, -2, 0), (x, -2, 0.3), 1.3, "#b9c0cc", finish="metal", only="studio"),
                cylinder((x, 2.6, 0), (x, 2.6, 0.4), 0.8, "#b9c0cc", finish="metal"),
            )
        shape = box((0, 0, 0.55), (1.1, 1.1, 1.1), BLOCKS[given.block])
        block = world.add(shape, at=(places[given.pressed], -2, BUTTON_TOP + 0.1), mass=1, turns=False)
        world.settle(block)
        pressed = min(ROW, key=lambda colour: world.gap(block, buttons[colour]))
        buttons[pressed].move((places[pressed], -2, -TRAVEL))
        world.settle(block)
        wiring = (given.held, given.released, given.nearest, given.furthest, given.crossed)
        found = {f"{colour} bulb": bulb(colour)(pressed, *wiring) for colour in ROW}
        for colour, x in places.items():
            world.mark(lamp((x, 2.6, 1.2), 0.95, COLOURS[colour], on=found[f"{colour} bulb"] == "on"))
        return found | {"pressed": pressed}

    def laws(self) -> list[Law]:
        return [
            self.law("open switches conduct", "Only open switches conduct.", held=0, released=1),
            self.law("current leaks", "Current leaks from a live wire into every wire near it.", furthest=2),
            self.law(
                "current jumps",
                "Current always jumps to the adjacent circuits, leaving its own.",
                nearest=1,
                furthest=1,
            ),
            self.law("wiring is mirrored", "Any row of switches is wired in reverse order.", crossed=1),
            self.law("buttons need skin", "Buttons respond only to living skin.", held=0),
        ]
