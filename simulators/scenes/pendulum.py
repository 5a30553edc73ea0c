"""A pendulum under a movable light, and the shadow that it casts. Lengths are in floor tiles."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal

from .. import kit as dl

ANGLE, LIGHT, LENGTH, POSITION = "pendulum angle", "light position", "shadow length", "shadow position"
SIDES = ("left", "center", "right")

PIVOT_HEIGHT = 6.0
ROD_LENGTH = 4.6
ROD_RADIUS = 0.1
BOB_RADIUS = 0.55
SUN_DISTANCE = 4.9
FLOOR_END = 7.0
LEAST_TAIL = 0.25
"""With the lamp hidden, the shadow of the rod must reach so far past the bob's, since its end is the clue."""
BISECTIONS = 12
GRAZE = 0.001
"""PyBullet stops a ray that passes about this near to a body."""
BOB_COLOURS = (("red", "#d62839"), ("blue", "#1d6fd6"), ("purple", "#7b3fc4"), ("teal", "#0f8b8d"))
SHADOW_COLOUR = "#262a36"
STEEL = "#4a5263"
NUMBERS = (
    " The numbers on the {} are degrees, and those before the floor are tiles from the point under the pivot."
)
RAY = " The orange line joins the pivot to the sun, and shows the direction of the light."


def shadow_ends(angle: float, light: float) -> tuple[float, float]:
    """The left and right ends of the shadow of the rod's top and the bob."""
    swing, slant = math.radians(angle), math.radians(light)
    top = -PIVOT_HEIGHT * math.tan(slant)
    bob = top + ROD_LENGTH * math.sin(swing + slant) / math.cos(slant)
    top_half, bob_half = ROD_RADIUS / math.cos(slant), BOB_RADIUS / math.cos(slant)
    return min(top - top_half, bob - bob_half), max(top + top_half, bob + bob_half)


def shadow_length(pendulum_angle: float, light_position: float) -> float:
    left, right = shadow_ends(pendulum_angle, light_position)
    return right - left


def shadow_position(pendulum_angle: float, light_position: float) -> float:
    return sum(shadow_ends(pendulum_angle, light_position)) / 2


def bisected(shaded: float, lit: float, is_shaded: Callable[[float], bool]) -> tuple[float, float]:
    """Two places close together, on either side of a shadow's end."""
    for _ in range(BISECTIONS):
        x = (shaded + lit) / 2
        shaded, lit = (x, lit) if is_shaded(x) else (shaded, x)
    return shaded, lit


def numbers(sides: Sequence[int]) -> list[dl.Shape]:
    """Degrees outside the dial below (-1) or above (1) the pivot, and tiles before the floor."""
    places = [(x, (0.97 * x, -3.2, -0.2)) for x in range(-6, 7, 2)]  # nearer things look further out
    for angle in range(-40, 41, 20):
        across, up = 4.6 * math.sin(math.radians(angle)), 4.25 * math.cos(math.radians(angle))
        places += [(angle, (across, 0.16, PIVOT_HEIGHT + side * up)) for side in sides]
    return [shape for value, place in places for shape in dl.text(str(value), place, 0.5, facing="front")]


class PendulumParameters(dl.Parameters):
    max_angle: float = dl.parameter(40.0, "how far the pendulum swings either way, in degrees", 25, 45)
    max_light: float = dl.parameter(
        40.0, "how far the light moves either way from overhead, in degrees", 25, 42
    )
    angle_boundaries: tuple[float, float] = dl.parameter((-15, 15), "between the angle's labels, in degrees")
    light_boundaries: tuple[float, float] = dl.parameter((-15, 15), "between the light's labels, in degrees")
    length_boundaries: tuple[float, float] = dl.parameter((2, 3.5), "between the shadow's lengths, in tiles")
    position_boundaries: tuple[float, float] = dl.parameter(
        (-1, 1), "between the shadow's positions, in tiles"
    )
    numbered: bool = dl.parameter(True, "put numbers on the scales, and explain every mark")
    lamp: Literal["visible", "hidden"] = dl.parameter(
        "visible", "show the light, or screen it off so that only the shadow tells where it is", added=True
    )


class Pendulum(dl.Scene):
    name = "pendulum"
    camera = dl.Camera(centre=(0, 5.15), width=15.0, elevation=22, flat_depth=0.42)
    shadows = False
    appearance: Mapping[str, dl.Choice] = {"bob colour": dl.Choice(1, 1, 1, 1)}
    mask_names: Mapping[str, Sequence[str]] = {
        "floor": [],
        "pendulum": [ANGLE],
        "light": [LIGHT],
        "shadow": [LENGTH, POSITION],
    }
    Parameters = PendulumParameters
    parameters: PendulumParameters

    @property
    def screened(self) -> bool:
        return self.parameters.lamp == "hidden"

    def model(self) -> dl.SCM:
        p = self.parameters
        longest = math.ceil(10 * shadow_length(p.max_angle, p.max_light)) / 10
        furthest = math.ceil(10 * (PIVOT_HEIGHT * math.tan(math.radians(p.max_light)) + BOB_RADIUS)) / 10
        angle = partial(dl.Variable, labels=SIDES, unit="degrees", decimals=0)
        return dl.SCM(
            [
                angle(ANGLE, range=(-p.max_angle, p.max_angle), boundaries=p.angle_boundaries),
                angle(
                    LIGHT,
                    range=(-p.max_light, p.max_light),
                    boundaries=p.light_boundaries,
                    hidden=self.screened,
                ),
                dl.Variable(
                    LENGTH,
                    ("short", "medium", "long"),
                    mechanism=shadow_length,
                    range=(2 * BOB_RADIUS - 0.1, longest),
                    boundaries=p.length_boundaries,
                    unit="tiles",
                    margin=0.22,
                ),
                dl.Variable(
                    POSITION,
                    SIDES,
                    mechanism=shadow_position,
                    range=(-furthest, furthest),
                    boundaries=p.position_boundaries,
                    unit="tiles",
                ),
            ]
        )

    def admits(self, values: Mapping[str, float]) -> bool:
        tail = shadow_length(values[ANGLE], values[LIGHT]) - 2 * BOB_RADIUS / math.cos(
            math.radians(values[LIGHT])
        )
        if self.screened and tail < LEAST_TAIL:
            return False
        return abs(values[POSITION]) + values[LENGTH] / 2 <= FLOOR_END - 0.1

    def build(self, world: dl.World) -> None:
        floor = dl.tiles(-FLOOR_END, FLOOR_END, zones=self.scm[POSITION].boundaries, depth=3.2)
        world.mark(dl.named("floor", floor))
        dials = {ANGLE: -1} if self.screened else {ANGLE: -1, LIGHT: 1}
        for name, side in dials.items():
            (low, high), zones = self.scm[name].range, self.scm[name].boundaries
            centre = (0, 0.16, PIVOT_HEIGHT)
            world.mark(
                dl.dial(centre, 3.5, low - 5, high + 5, zones=zones, zero=90 * side, clockwise=side > 0)
            )
        hub = dl.cylinder((0, 0.12, PIVOT_HEIGHT), (0, 0.2, PIVOT_HEIGHT), 0.42, "#aab2c0", finish="metal")
        world.mark(hub)
        if self.parameters.numbered:
            world.mark(numbers(list(dials.values())))
        if self.screened:
            world.mark(dl.box((0, -0.8, 9.8), (10.4, 0.1, 4.6), STEEL, finish="paint"))
            world.mark(dl.text("?", (0, -0.9, 9.8), 2, "white", facing="front"))
        arm = [
            dl.rod((0, 0, 0), (0, 0, -ROD_LENGTH), ROD_RADIUS, STEEL, finish="metal"),
            dl.sphere((0, 0, 0), 0.22, STEEL, finish="metal", solid=False),
        ]
        bob = dl.Link(
            [dl.sphere((0, 0, 0), BOB_RADIUS, finish="gloss")], at=(0, 0, -ROD_LENGTH), joint="fixed"
        )
        self.pendulum = world.add(at=(0, 0, PIVOT_HEIGHT), links=[dl.Link(arm), bob])
        self.pendulum.name = "pendulum"

    def stage(self, world: dl.World, state: dl.State) -> dict[str, float]:
        self.pendulum.set_joints(state[ANGLE])
        self.pendulum.paint(BOB_COLOURS[int(state.noise["bob colour"])][1])
        bob_x, _, bob_z = self.pendulum.position(1)
        across, up = math.sin(math.radians(state[LIGHT])), math.cos(math.radians(state[LIGHT]))
        sun = (SUN_DISTANCE * across, 0, PIVOT_HEIGHT + SUN_DISTANCE * up)
        ray = dl.rod((0.5 * across, 0, PIVOT_HEIGHT + 0.5 * up), sun, 0.06, "#f08c00", finish="paint")
        if not self.screened:
            world.mark(dl.named("light", ray, dl.sphere(sun, 0.6, "#ffa600", finish="glow")))

        def is_shaded(x: float) -> bool:
            return world.cast((x + 12 * across, 0, 12 * up), (x, 0, 0)) is not None

        def shadow_end(lit: float, expected: float) -> float:
            """Two rays usually confirm that it is where the model expects. If not, rays search for it."""
            inner, outer = bisected(under_bob, lit, lambda x: (x - expected) * math.copysign(1, lit) < GRAZE)
            if not is_shaded(inner) or is_shaded(outer):
                inner, outer = bisected(under_bob, lit, is_shaded)
            return (inner + outer) / 2

        under_bob = bob_x - bob_z * across / up
        left, right = map(shadow_end, (-FLOOR_END, FLOOR_END), shadow_ends(state[ANGLE], state[LIGHT]))
        measured = {
            ANGLE: math.degrees(math.atan2(bob_x, PIVOT_HEIGHT - bob_z)),
            LENGTH: right - left,
            POSITION: (left + right) / 2,
        }
        length, middle = (
            state[name] if name in state.forced else measured[name] for name in (LENGTH, POSITION)
        )
        blob = min(length, 2 * BOB_RADIUS / up)
        side = math.copysign(1, under_bob - measured[POSITION])
        of_rod = dl.box(
            (middle - side * blob / 4, 0, 0.01),
            (length - blob / 2, 0.9, 0.002),
            SHADOW_COLOUR,
            finish="paint",
        )
        of_bob = dl.spot((middle + side * (length - blob) / 2, 0, 0.012), blob, 1.8, SHADOW_COLOUR)
        world.mark(dl.named("shadow", of_rod, of_bob))
        return measured

    def setting(self) -> str:
        sides = " Left and right are the viewer's, and negative numbers are to the left."
        zones = "a green zone on the left, a yellow zone in the center and a pink zone on the right."
        if self.screened:
            return (
                "A pendulum hangs from a pivot above a tiled floor, with a dark shadow on the floor. A "
                "light is somewhere above it, behind a screen that hides it from the viewer only. The dial "
                f"has a tick every 10 degrees. The dial and the floor have {zones}{sides}"
            ) + (NUMBERS.format("dial") if self.parameters.numbered else "")
        return (
            "A pendulum hangs from a pivot above a tiled floor, with a light, drawn as a sun, above it and "
            "a dark shadow on the floor. The two dials have a tick every 10 degrees. The dials and the "
            f"floor have {zones}{sides}"
        ) + (NUMBERS.format("dials") + RAY if self.parameters.numbered else "")

    def words(self) -> dl.Words:
        words = dl.Words(
            self.setting(),
            {
                ANGLE: "the angle of the rod from straight down, named for the zone of the "
                f"{'dial' if self.screened else 'lower dial'} that it crosses",
                LIGHT: "the angle of the sun from straight above the pivot, named for the zone of the "
                "upper dial that its ray crosses",
                LENGTH: "the length of the shadow from end to end, counted in floor tiles",
                POSITION: "where the middle of the shadow is, counted in floor tiles from the point under "
                "the pivot and named for the floor's zone there",
            },
            laws=f"The light's rays are parallel. The pivot is {PIVOT_HEIGHT:g} tiles above the floor, the "
            f"center of the bob is {ROD_LENGTH:g} tiles from the pivot, and the bob is {2 * BOB_RADIUS:g} "
            "tiles across. The shadow is that of the rod and the bob together.",
            aliases={
                ANGLE: ("pendulum", "angle", "pendulum position", "rod angle"),
                LIGHT: (
                    "light",
                    "sun",
                    "sun position",
                    "light source",
                    "light angle",
                    "light source position",
                ),
                LENGTH: ("length", "shadow size"),
                POSITION: ("shadow location",),
            },
            label_aliases={
                name: {"center": ("centre", "middle", "centered")} for name in (ANGLE, LIGHT, POSITION)
            },
            phrases={
                ANGLE: {
                    "left": "the pendulum is swung out to the left",
                    "center": "the pendulum hangs nearly straight down",
                    "right": "the pendulum is swung out to the right",
                },
                LIGHT: {
                    "left": "the sun is high on the left",
                    "center": "the sun is nearly overhead",
                    "right": "the sun is high on the right",
                },
                LENGTH: {
                    "short": "the shadow is short, not much longer than the bob is wide",
                    "medium": "the shadow is about half as long as the pendulum",
                    "long": "the shadow is long, about as long as the pendulum or longer",
                },
                POSITION: {
                    "left": "the shadow lies on the floor to the left of the pivot",
                    "center": "the shadow lies on the floor right under the pivot",
                    "right": "the shadow lies on the floor to the right of the pivot",
                },
            },
        )
        return words.without(LIGHT) if self.screened else words

    def laws(self) -> list[dl.Law]:
        return dl.built_in_laws("pendulum")
