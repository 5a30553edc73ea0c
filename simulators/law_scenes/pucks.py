"""A sliding puck that hits a resting one squarely, seen from above a moment later."""

import math

from ..kit import Camera, Law, World, box, cylinder, sphere, spot
from .base import Given, LawScene

RADIUS, START, SPEED = 0.8, 6.4, 4.0
TRAVEL = 4.4
"""The picture is taken when a puck has gone this far from the collision, or else after a few seconds."""
TABLES = {
    "blue": "#2f6fc4",
    "green": "#2f8f57",
    "grey": "#858c99",
    "purple": "#6c4ab0",
    "teal": "#1b8a8f",
    "brown": "#80593a",
}


def speeds(solid: float, bounce: float, mobility: float, kept: float) -> tuple[float, float]:
    """Of the red and the yellow puck afterwards, as shares of the red one's before.

    `mobility` is the red puck's mass over the resting one's, and `kept` the share of motion that survives.
    """
    impulse = solid * (1 + bounce) / (1 + mobility)
    return kept * (1 - impulse), kept * impulse * mobility


def place(side: str, onward: float) -> str:
    return "centre" if not onward else "right" if (side == "left") == (onward > 0) else "left"


def red_puck(side: str, solid: float, bounce: float, mobility: float, kept: float) -> str:
    return place(side, speeds(solid, bounce, mobility, kept)[0])


def yellow_puck(side: str, solid: float, bounce: float, mobility: float, kept: float, turn: float) -> str:
    return "along" if turn else place(side, speeds(solid, bounce, mobility, kept)[1])


def contact(solid: float, bounce: float, kept: float) -> str:
    return "apart" if not solid or (bounce and kept) else "touching"


class PlainPucks(LawScene):
    name = "pucks"
    camera = Camera(centre=(0, 0), width=16.6, elevation=90)
    template = (
        "Top view of a {table} table, a second after a red puck came from the {side}, leaving a trail, and "
        "squarely hit a resting yellow puck on the {line} centre line."
    )
    looks = {"table": list(TABLES), "line": ("white", "black")}
    constants = {"solid": 1, "bounce": 1, "mobility": 1, "kept": 1, "turn": 0}
    effects = {"red puck": red_puck, "yellow puck": yellow_puck, "contact": contact}
    phrases = {
        "side": {side: f"the trail comes from the {side}" for side in ("left", "right")},
        "red puck": {
            "left": "the red puck is well left of the line",
            "centre": "the red puck is close to the line",
            "right": "the red puck is well right of the line",
        },
        "yellow puck": {
            "left": "the yellow puck is left of the line",
            "centre": "the yellow puck is still in the middle",
            "right": "the yellow puck is right of the line",
            "along": "the yellow puck has moved away along the line",
        },
        "contact": {"apart": "the pucks are apart", "touching": "the pucks touch"},
    }

    def simulate(self, world: World, given: Given) -> dict[str, str]:
        forward = 1 if given.side == "left" else -1
        world.bullet.setGravity(0, 0, 0)  # they glide
        # Spheres collide as discs do, and PyBullet finds their contacts exactly.
        core = sphere((0, 0, 0), RADIUS)
        red = world.add(core, at=(-forward * START, 0, 0), mass=1, friction=0, restitution=1)
        mass = 1 / given.mobility if given.mobility else 0  # PyBullet's 0 is infinite
        yellow = world.add(core, mass=mass, friction=0, restitution=given.bounce)
        red.visible = yellow.visible = False
        world.bullet.setCollisionFilterPair(red.id, yellow.id, -1, -1, given.solid > 0)
        world.bullet.setPhysicsEngineParameter(contactERP=0)  # or pushing overlaps apart would add a bounce
        red.push((forward * SPEED, 0, 0))
        world.step((START - 2 * RADIUS) / SPEED + 0.02)

        struck, turn = given.kept * yellow.velocity[0], math.radians(given.turn)
        red.push((given.kept * red.velocity[0], 0, 0))
        yellow.push((struck * math.cos(turn), struck * math.sin(turn), 0))
        world.step(TRAVEL / max(red.speed, yellow.speed, 1))

        (red_x, _, _), (yellow_x, yellow_y, _) = red.position(), yellow.position()
        trail_end = max(forward * red_x, -2 * RADIUS)
        dots = [0.55 * number - START - 0.7 for number in range(25)]
        world.mark(
            box((0, 0, -0.25), (15, 12, 0.5), TABLES[given.table]),
            box((0, 0, 0.01), (0.22, 12, 0.002), given.line, finish="paint"),
            [spot((forward * x, 0, 0.02), 0.26, 0.26, "#ffd9d9") for x in dots if x < trail_end],
            cylinder((red_x, 0, 0.03), (red_x, 0, 0.45), RADIUS, "#ee2433", finish="gloss"),
            cylinder(
                (yellow_x, yellow_y, 0.03), (yellow_x, yellow_y, 0.45), RADIUS, "#ffd21a", finish="gloss"
            ),
        )

        def side_of(x: float) -> str:
            return "centre" if abs(x) < 2.5 * RADIUS else "left" if x < 0 else "right"

        return {
            "red puck": side_of(red_x),
            "yellow puck": "along" if abs(yellow_y) > 2 * RADIUS else side_of(yellow_x),
            "contact": "touching" if math.dist(red.position(), yellow.position()) < 2.2 * RADIUS else "apart",
        }

    def laws(self) -> list[Law]:
        return [
            self.law(
                "solids pass through",
                "Solid things pass through one another.",
                "red puck",
                "yellow puck",
                solid=0,
            ),
            self.law(
                "what touches sticks", "Whatever collides is glued together.", "red puck", "contact", bounce=0
            ),
            self.law("rest is heavy", "Anything at rest is infinitely heavy.", mobility=0),
            self.law(
                "collisions end motion",
                "A collision turns all motion into heat.",
                "yellow puck",
                "contact",
                kept=0,
            ),
            self.law("pushes act sideways", "A push moves a thing at right angles to the push.", turn=90),
        ]
