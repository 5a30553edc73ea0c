"""A pendulum at rest in the sun, and the shadow that rays cast of it."""

import math

from ..kit import GRAVITY, Camera, Law, Link, World, box, mix, rod, sphere, spot
from .base import PAINTS, Given, LawScene

PEG = (0.0, 0.0, 6.4)
ROD_LENGTH, ROD_RADIUS, BALL_RADIUS = 3.4, 0.11, 0.9
SUN_SLANT = math.tan(math.radians(30))
FLOOR_END, RAY_SPACING = 7.2, 0.03
FLOORS = {"white": "#ecece8", "beige": "#e9d9b8", "pale grey": "#cfd3da", "cream": "#fbf1d3"}


def ball_place(gravity: float) -> str:
    return "below" if gravity > 0 else "above"


def shadow_side(sun: str, slant: float) -> str:
    if slant == 0:
        return "under"
    return "right" if (sun == "left") == (slant > 0) else "left"


def shadow_shape(slant: float, steel_opacity: float, wood_opacity: float) -> str:
    if not wood_opacity:
        return "line"
    return "both" if steel_opacity and slant else "patch"  # from straight above, the ball covers the rod


def shadow_colour(stain: float) -> str:
    return "coloured" if stain else "grey"


class PlainPendulum(LawScene):
    name = "pendulum"
    camera = Camera(centre=(0, 5.6), width=16.8, elevation=24, flat_depth=0.45)
    shadows = False
    template = (
        "A pendulum, a {paint} wooden ball on a steel rod, is at rest on its peg above a {floor} floor. "
        "The sun, high on the {sun}, casts a shadow of it."
    )
    looks = {"paint": list(PAINTS), "floor": list(FLOORS)}
    constants = {"gravity": 1, "slant": 1, "steel_opacity": 1, "wood_opacity": 1, "stain": 0}
    effects = {
        "ball place": ball_place,
        "shadow side": shadow_side,
        "shadow shape": shadow_shape,
        "shadow colour": shadow_colour,
    }
    phrases = {
        "sun": {"left": "the sun is on the left", "right": "the sun is on the right"},
        "ball place": {"below": "the ball hangs below the peg", "above": "the ball stands above the peg"},
        "shadow side": {
            "left": "the shadow lies to the left of the ball",
            "under": "the shadow lies directly under the ball",
            "right": "the shadow lies to the right of the ball",
        },
        "shadow shape": {
            "both": "the shadow has both a thin line and a round patch",
            "patch": "the shadow is only a round patch",
            "line": "the shadow is only a thin line",
        },
        "shadow colour": {
            "grey": "the shadow is grey or black",
            "coloured": "the shadow of the ball has the ball's own colour",
        },
    }

    def simulate(self, world: World, given: Given) -> dict[str, str]:
        paint = PAINTS[given.paint]
        arm = rod(
            (0, 0, 0),
            (0, 0, -ROD_LENGTH),
            ROD_RADIUS,
            "#6b7485",
            finish="metal",
            solid=given.steel_opacity > 0,
        )
        ball = sphere((0, 0, 0), BALL_RADIUS, paint, solid=given.wood_opacity > 0)
        links = [Link([arm]), Link([ball], at=(0, 0, -ROD_LENGTH), joint="fixed")]
        pendulum = world.add(at=PEG, links=links, damping=1.0)
        pendulum.set_joints(90)
        world.bullet.setGravity(0, 0, -GRAVITY * given.gravity)
        world.settle(pendulum, time_step=0.05, limit=60)
        centre = pendulum.position(1)

        toward_sun = -SUN_SLANT if given.sun == "left" else SUN_SLANT
        under_ball: list[float] = []
        under_rod: list[float] = []
        for step in range(round(2 * FLOOR_END / RAY_SPACING)):
            x = step * RAY_SPACING - FLOOR_END
            if point := world.cast((x, 0, 0), (x + 12 * toward_sun * given.slant, 0, 12)):
                on_ball = ball.solid and math.dist(point, centre) < BALL_RADIUS + 0.1
                (under_ball if on_ball else under_rod).append(x)
        if under_ball:
            under_rod = [x for x in under_rod if not under_ball[0] <= x <= under_ball[-1]]

        shade = "#3a3d48"
        world.mark(
            box((0, 0, -0.25), (2 * FLOOR_END, 4.6, 0.5), FLOORS[given.floor]),
            sphere(PEG, 0.3, "#3d4452", finish="metal"),
            sphere((9.2 * toward_sun, 0, 11.8), 0.9, "#ffb000", finish="glow"),
        )
        if under_rod:
            middle, length = _span(under_rod)
            world.mark(box((middle, 0, 0.01), (length + 0.2, 0.45, 0.002), shade, finish="paint"))
        if under_ball:
            middle, length = _span(under_ball)
            world.mark(spot((middle, 0, 0.02), length, 2 * BALL_RADIUS, mix(shade, paint, given.stain)))
        offset = _span(under_ball + under_rod)[0] - centre[0]
        return {
            "ball place": "below" if centre[2] < PEG[2] else "above",
            "shadow side": "under" if abs(offset) < 0.5 else "left" if offset < 0 else "right",
            "shadow shape": "both" if under_ball and under_rod else "patch" if under_ball else "line",
        }

    def laws(self) -> list[Law]:
        return [
            self.law(
                "shadows fall toward the light",
                "Shadows fall toward the light instead of away from it.",
                "shadow side",
                slant=-1,
            ),
            self.law(
                "shadows drop like stones",
                "Shadows ignore the light, and drop as a stone would.",
                "shadow side",
                slant=0,
            ),
            self.law(
                "metal casts no shadow",
                "Metal looks solid, but lets sunlight through as air does.",
                steel_opacity=0,
            ),
            self.law(
                "wood casts no shadow",
                "Wood looks solid, but lets sunlight through as air does.",
                wood_opacity=0,
            ),
            self.law(
                "paint stains shadows", "Anything painted tints the sunlight as stained glass does.", stain=1
            ),
            self.law("gravity repels", "Gravity repels things instead of attracting them.", gravity=-1),
        ]


def _span(places: list[float]) -> tuple[float, float]:
    """The middle of some places along the floor, and the length that they cover."""
    return (min(places) + max(places)) / 2, max(places) - min(places)
