"""A ball in a glass of water, and what leaves a hole in its side."""

import math

from ..kit import GRAVITY, Camera, Law, World, box, cylinder, mix, path, sphere, spot
from .base import PAINTS, Given, LawScene

RADIUS, HEIGHT, LEVEL, HOLE = 2.3, 10.0, 8.2, 4.1
"""The glass's right wall is at x = 0."""
BALL_RADIUS = 1.1
REACH = 8.8
"""The jet is followed no further than this."""
DENSITIES = {"steel": 7.8, "cork": 0.25}
TINTS = ("blue", "green", "pink", "purple", "turquoise")
TABLES = {"white": "#e8e8e4", "brown": "#a9774a", "grey": "#9299a6", "black": "#33363e"}


def jet(opening: float, pressure: float, spray_gravity: float) -> str:
    if not opening:
        return "none"
    if pressure < 0.01:
        return "dribble"
    return "down" if spray_gravity > 0 else "up" if spray_gravity < 0 else "level"


def ball_place(ball: str, density_power: float) -> str:
    return "bottom" if DENSITIES[ball] ** density_power > 1 else "surface"


class PlainFlow(LawScene):
    name = "flow"
    camera = Camera(centre=(2.2, 4.9), width=17.2, elevation=10, flat_depth=0.1)
    template = (
        "A tall glass of {tint} water with a {ball} ball in it stands on a {table} table. "
        "Halfway down the side of the glass is a small open hole."
    )
    looks = {"tint": TINTS, "table": list(TABLES)}
    constants = {"opening": 1, "pressure": 1, "spray_gravity": 1, "density_power": 1}
    effects = {"jet": jet, "ball place": ball_place}
    phrases = {
        "ball": {"steel": "the ball is of shiny steel", "cork": "the ball is of brown cork"},
        "jet": {
            "down": "water arcs out from the hole and downward",
            "up": "water arcs out from the hole and upward",
            "level": "water shoots from the hole in a straight, level line",
            "dribble": "water only trickles from the hole down the side of the glass",
            "none": "no water comes out of the hole",
        },
        "ball place": {"bottom": "the ball lies on the bottom", "surface": "the ball floats at the top"},
    }

    def simulate(self, world: World, given: Given) -> dict[str, str]:
        tint, foot = PAINTS[given.tint], (-RADIUS, 0, 0.01)
        world.mark(
            box((2.2, 0, -0.3), (15, 5.4, 0.6), TABLES[given.table]),
            cylinder(foot, (-RADIUS, 0, HEIGHT), RADIUS + 0.12, "#9fb8cc", finish="glass"),
            cylinder(foot, (-RADIUS, 0, LEVEL), RADIUS, mix(tint, "white", 0.3), finish="water"),
            cylinder((-0.15, -0.01, HOLE), (0.2, -0.01, HOLE), 0.32, "#20242e"),
        )
        # The jet goes first, since its gravity would move the ball.
        return {"jet": self._pour(world, given, tint), "ball place": self._release_ball(world, given)}

    def _release_ball(self, world: World, given: Given) -> str:
        """Let the ball go in mid-water, and leave it where its weight and its buoyancy take it."""
        bottom = world.add(box((0, 0, -0.5), (2 * RADIUS, 2 * RADIUS, 1)), at=(-RADIUS, 0, 0))
        bottom.visible = False
        steel = given.ball == "steel"
        shape = sphere(
            (0, 0, 0), BALL_RADIUS, "#aab2bf" if steel else "#b9803f", finish="metal" if steel else "matte"
        )
        ball = world.add(shape, at=(-RADIUS, 0, LEVEL / 2), mass=1, damping=2.0)
        density = DENSITIES[given.ball] ** given.density_power
        for _ in range(200):
            wet = min(max((LEVEL - ball.position()[2] + BALL_RADIUS) / (2 * BALL_RADIUS), 0), 1)
            world.bullet.setGravity(0, 0, GRAVITY * (wet / density - 1))
            world.step(1 / 40)
        return "bottom" if ball.position()[2] < LEVEL / 2 else "surface"

    def _pour(self, world: World, given: Given, tint: str) -> str:
        """Follow one drop from the hole, and draw its path as the jet."""
        if not given.opening:
            return "none"
        drop = world.add(sphere((0, 0, 0), 0.01), at=(0.25, 0, HOLE), mass=1)
        drop.visible = False
        drop.push((math.sqrt(2 * GRAVITY * given.pressure * (LEVEL - HOLE)), 0, 0))  # Torricelli
        world.bullet.setGravity(0, 0, -GRAVITY * given.spray_gravity)
        points = [drop.position()]
        while points[-1][0] < REACH and 0.2 < points[-1][2] < HEIGHT:
            world.step(1 / 40)
            points.append(drop.position())
        x, _, z = points[-1]
        world.mark(path(points, 0.17, tint, finish="paint"))
        if z <= 0.2:
            world.mark(spot((x + 0.3, 0, 0.02), 1.4, 2.0, tint))
        if x < 0.5:
            return "dribble"
        return "level" if abs(z - HOLE) < 0.1 else "down" if z < HOLE else "up"

    def laws(self) -> list[Law]:
        return [
            self.law(
                "gravity repels spilt water",
                "Gravity repels any water that is outside a container.",
                spray_gravity=-1,
            ),
            self.law(
                "spilt water is weightless",
                "Water weighs nothing once it is outside a container.",
                spray_gravity=0,
            ),
            self.law(
                "water has almost no pressure",
                "Water has almost no pressure, however deep it is.",
                when={"ball": "steel"},
                pressure=1e-4,
            ),
            self.law(
                "water is too coarse for holes",
                "Water is made of drops as big as plums, which cannot be split.",
                opening=0,
            ),
            self.law(
                "water lifts what is denser", "Water lifts only what is denser than itself.", density_power=-1
            ),
        ]
