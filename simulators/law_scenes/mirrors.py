"""A laser beam that meets one mirror at a slant, seen from above."""

import math

from ..kit import Camera, Law, World, box, cylinder, rod
from .base import Given, LawScene

BEAM_HEIGHT, BEAM_LENGTH, BEAM_RADIUS = 0.5, 5.0, 0.11
BEAMS = {"red": (1.0, 0.1, 0.1), "green": (0.1, 1.0, 0.1), "blue": (0.15, 0.4, 1.0)}
TABLES = {"black": "#1b1d22", "dark grey": "#3d414a", "dark brown": "#402c1e", "navy": "#141d3d"}


def beam_path(along: float, across: float) -> str:
    """The mirror multiplies the light's motion along its face and across it by these two constants."""
    if not across:
        return "along" if along else "ends"
    return "through" if across > 0 else "bounces" if along else "square"


def beam_colour(inversion: float) -> str:
    return "changed" if inversion else "same"


class PlainMirrors(LawScene):
    name = "mirrors"
    camera = Camera(centre=(0, 0), width=13.4, elevation=90)
    template = (
        "Top view of a {table} table: a laser pointer on the {side} shines a {light} beam at a slant "
        "onto a flat mirror that stands on its edge."
    )
    looks = {"table": list(TABLES), "side": ("left", "right"), "light": list(BEAMS)}
    constants = {"along": 1, "across": -1, "inversion": 0}
    effects = {"beam path": beam_path, "beam colour": beam_colour}
    phrases = {
        "beam path": {
            "bounces": "the beam bounces off the mirror in an even V",
            "through": "the beam carries straight on behind the mirror",
            "square": "the beam leaves the mirror at a right angle to it",
            "along": "the beam turns at the mirror and runs along it",
            "ends": "the beam ends at the mirror",
        },
        "beam colour": {
            "same": "the beam has one colour throughout",
            "changed": "the beam changes colour at the mirror",
        },
    }

    def simulate(self, world: World, given: Given) -> dict[str, str]:
        world.mark(
            box((0, 0, -0.25), (12, 12, 0.5), TABLES[given.table]),
            box((0, -0.45, 0.5), (6.2, 0.3, 1), "#7b8392"),
        )
        world.fix(box((0, -0.15, 0.5), (6, 0.3, 1), "#dff1ff", finish="gloss"))
        x, y = (1 if given.side == "left" else -1) / math.sqrt(2), -1 / math.sqrt(2)

        def back(distance: float) -> tuple[float, float, float]:
            return -x * distance, -y * distance, BEAM_HEIGHT

        hit = world.hit(back(BEAM_LENGTH), back(-BEAM_LENGTH))
        assert hit is not None
        colour = BEAMS[given.light]
        spot = (hit.point[0], hit.point[1] + BEAM_RADIUS, 1.1)
        world.mark(
            cylinder(back(BEAM_LENGTH), back(BEAM_LENGTH + 1.8), 0.34, "#c3c9d4", finish="metal"),
            rod(back(BEAM_LENGTH), spot, BEAM_RADIUS, colour, finish="paint"),
        )
        normal_x, normal_y, _ = hit.normal
        inward = x * normal_x + y * normal_y
        out_x = given.along * (x - inward * normal_x) + given.across * inward * normal_x
        out_y = given.along * (y - inward * normal_y) + given.across * inward * normal_y
        if not (speed := math.hypot(out_x, out_y)):
            return {"beam path": "ends"}
        if given.inversion:
            colour = (1 - colour[0], 1 - colour[1], 1 - colour[2])
        end = (spot[0] + BEAM_LENGTH * out_x / speed, spot[1] + BEAM_LENGTH * out_y / speed, spot[2])
        world.mark(rod(spot, end, BEAM_RADIUS, colour, finish="paint"))
        degrees = round(math.degrees(math.atan2(out_y, abs(out_x))))
        return {"beam path": {45: "bounces", -45: "through", 90: "square", 0: "along"}[degrees]}

    def laws(self) -> list[Law]:
        return [
            self.law("mirrors are clear", "Mirrors treat laser light as window panes do.", across=1),
            self.law("mirrors absorb", "Shiny things treat light as soot does.", along=0, across=0),
            self.law(
                "mirrors grip light",
                "A mirror cancels light's sideways motion, and reverses the rest.",
                along=0,
            ),
            self.law(
                "light does not rebound",
                "Light that hits anything loses its inward motion, and keeps the rest.",
                across=0,
            ),
            self.law(
                "reflection inverts colour",
                "Reflected light is the photographic negative of what arrived.",
                inversion=1,
            ),
        ]
