"""A ball in a glass of water, and the jet from a hole in its wall. Lengths are in the ruler's marks."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from .. import kit as dl

BALL, HOLE, LEVEL, FLOW = "ball size", "hole position", "water level", "water flow"

# The glass's right wall is at x = 0, so a landing place is also its distance from the glass.
GLASS_RADIUS = 3.5
GLASS_HEIGHT = 15.0
GLASS_AREA = math.pi * GLASS_RADIUS**2
FLOOR_END = 14.0
MEAN_FILL = 9.7
BALL_COLOURS = (("red", "#f0333f"), ("orange", "#ff7a00"), ("pink", "#e62ba8"), ("purple", "#8d3bf0"))
WATER_COLOUR = "#4fb3f0"
JET_COLOUR = "#1c7fd6"
NUMBERS = (
    " The numbers beside the rulers are marks, and those on the floor are tiles from the glass. The dashed "
    "lines across the glass are where a label changes: the lower two for the ball's top, and the upper two "
    "for the water's surface."
)
# Two-point Gauss-Legendre quadrature: slices at these heights, in radii, give a ball's volume exactly.
SLICES = (-1 / math.sqrt(3), 1 / math.sqrt(3))


def rise(ball_size: float) -> float:
    """Archimedes: a submerged ball lifts the water by its volume over the glass's area."""
    return math.pi * ball_size**3 / 6 / GLASS_AREA


def water_level(ball_size: float, noise: float) -> float:
    """The noise is how full the glass was without the ball."""
    return noise + rise(ball_size)


def water_flow(water_level: float, hole_position: float) -> float:
    """Torricelli: where the jet lands."""
    return 2 * math.sqrt(max(water_level - hole_position, 0.0) * hole_position)


class FlowParameters(dl.Parameters):
    min_ball: float = dl.parameter(2.4, "the smallest ball's diameter, in marks", 1.5, 3)
    max_ball: float = dl.parameter(6.4, "the largest ball's diameter, in marks", 6, 6.5)
    fill_noise: float = dl.parameter(
        0.6, "how far the level without the ball varies either way, in marks", 0, 0.7
    )
    ball_boundaries: tuple[float, float] = dl.parameter((3.7, 5.2), "between the ball's labels, in marks")
    hole_boundaries: tuple[float, float] = dl.parameter((1.7, 3.1), "between the hole's labels, in marks")
    level_boundaries: tuple[float, float] = dl.parameter((10.3, 11.6), "between the level's labels, in marks")
    flow_boundaries: tuple[float, float] = dl.parameter((8, 10), "between the jet's labels, in tiles")
    numbered: bool = dl.parameter(True, "put numbers on the scales, and explain every mark")


class Flow(dl.Scene):
    name = "flow"
    camera = dl.Camera(centre=(2.2, 6.8), width=26.8, elevation=10)
    appearance: Mapping[str, dl.Choice] = {"ball colour": dl.Choice(1, 1, 1, 1)}
    mask_names: Mapping[str, Sequence[str]] = {
        "floor": [],
        "glass": [],
        "ball": [BALL],
        "spout": [HOLE],
        "water": [LEVEL],
        "jet": [FLOW],
    }
    Parameters = FlowParameters
    parameters: FlowParameters

    def __init__(self, parameters: Mapping[str, object] | None = None) -> None:
        super().__init__(parameters)
        if not self.parameters.numbered:  # which needs less room
            self.camera = dl.Camera(centre=(2.7, 6.8), width=24.8, elevation=10)

    def model(self) -> dl.SCM:
        p = self.parameters
        fill = dl.Uniform(MEAN_FILL - p.fill_noise, MEAN_FILL + p.fill_noise)
        levels = (math.floor(10 * fill.low) / 10, math.ceil(10 * water_level(p.max_ball, fill.high)) / 10)
        balls = (p.min_ball, p.max_ball)
        holes = (0.5, 4.4)  # below half the lowest level, so that a higher hole always throws further
        flows = (math.floor(water_flow(levels[0], holes[0])), math.ceil(water_flow(levels[1], holes[1])))
        # Margins of about a pixel at 96 px, which is more than 3% of these short ranges.
        height = partial(dl.Variable, unit="marks", margin=0.2, min_change=1.0)
        return dl.SCM(
            [
                height(BALL, ("small", "medium", "large"), range=balls, boundaries=p.ball_boundaries),
                height(
                    HOLE, ("bottom", "middle", "top"), range=holes, boundaries=p.hole_boundaries, margin=0.22
                ),
                height(
                    LEVEL,
                    ("low", "medium", "high"),
                    mechanism=water_level,
                    noise=fill,
                    range=levels,
                    boundaries=p.level_boundaries,
                ),
                dl.Variable(
                    FLOW,
                    ("left", "middle", "right"),
                    mechanism=water_flow,
                    range=flows,
                    boundaries=p.flow_boundaries,
                    unit="tiles",
                    margin=0.3,
                    target=False,
                ),
            ]
        )

    def admits(self, values: Mapping[str, float]) -> bool:
        covered = max(values[BALL], values[HOLE]) + 0.3 < values[LEVEL] < GLASS_HEIGHT - 0.3
        return covered and 0 < values[FLOW] < FLOOR_END - 0.6

    def build(self, world: dl.World) -> None:
        ball, level, flow = (self.scm[name].boundaries for name in (BALL, LEVEL, FLOW))
        wall = -2 * GLASS_RADIUS
        base, brim = (-GLASS_RADIUS, 0, 0), (-GLASS_RADIUS, 0, GLASS_HEIGHT)
        stand = dl.box((-4.3, 0, -0.65), (8.6, 7.6, 1.3), "#c3cad6")
        world.mark(
            dl.named("floor", stand, dl.tiles(0, FLOOR_END, zones=flow, depth=4.5, thickness=1.3)),
            self._scales(),
            dl.named("glass", dl.cylinder(base, brim, GLASS_RADIUS + 0.12, "#9fb8cc", finish="glass")),
        )
        for height in (*ball, *level):  # dashed lines carry the ruler's boundaries across the glass
            dashes = [(wall + 0.5 + x, 0.02, height) for x in range(7)]
            world.mark([dl.box(dash, (0.6, 0.01, 0.13), "#39445a", finish="paint") for dash in dashes])
        # Making a body costs more than all the rest of a state, so one solid is scaled to each ball.
        self.ball = world.add(collision=dl.sphere((0, 0, 0), 1))
        self.ball.visible = False

    def _scales(self) -> list[dl.Shape]:
        ball, hole, level = (self.scm[name].boundaries for name in (BALL, HOLE, LEVEL))
        left, right = (-2 * GLASS_RADIUS - 0.75, 0, 0), (0.62, 0.3, 0)
        for_ball = dl.ruler(left, 0, 7.5, zones=ball, width=1.1)
        for_hole = dl.ruler(right, 0, 5, zones=hole, width=1.0)
        if not self.parameters.numbered:
            for_level = dl.ruler(left, 8.5, GLASS_HEIGHT, zones=level, width=1.1)
            return [*for_ball, *dl.ruler(left, 7.5, 8.5, width=1.1), *for_level, *for_hole]
        lettering = [
            ("BALL", (-8.9, 0, 8.3)),
            ("HOLE", (2.1, 0.3, 5.9)),
            ("LEVEL", (2.5, 0.3, 15.9)),
            *((str(z), (-9.0, 0, z)) for z in (2, 4, 6)),
            *((str(z), (1.8, 0.3, z)) for z in (2, 4)),
            *((str(z), (2.2, 0.3, z)) for z in (8, 10, 12, 14)),
            *((str(x), (x, -2.3, -1.95)) for x in range(2, 15, 2)),
        ]
        strokes = [
            shape for words, place in lettering for shape in dl.text(words, place, 0.8, facing="front")
        ]
        return [*for_ball, *for_hole, *dl.ruler(right, 8, GLASS_HEIGHT, zones=level, width=1.0), *strokes]

    def stage(self, world: dl.World, state: dl.State) -> dict[str, float]:
        radius, hole, axis = state[BALL] / 2, state[HOLE], -GLASS_RADIUS
        colour = BALL_COLOURS[int(state.noise["ball colour"])][1]
        for scale in (1, radius):  # by way of 1, so that no rounding is left of the last ball
            world.bullet.unsupportedChangeScaling(self.ball.id, [scale] * 3)
        world.bullet.resetBasePositionAndOrientation(self.ball.id, (axis, 0, radius), (0, 0, 0, 1))
        world.mark(dl.named("ball", dl.sphere(self.ball.position(), radius, colour, finish="gloss")))

        # Rays find the ball's top and the width of its slices, and so the water that it displaces.
        top = (world.cast((axis, 0, GLASS_HEIGHT), (axis, 0, 0)) or (0, 0, 0))[2]
        heights = [top / 2 * (1 + share) for share in SLICES]
        widths = [(world.cast((0, 0, z), (axis, 0, z)) or (axis,))[0] - axis for z in heights]
        displaced = sum(math.pi * width**2 for width in widths) * top / 2
        measured_level = state.noise[LEVEL] + displaced / GLASS_AREA
        level = state[LEVEL] if LEVEL in state.forced else measured_level

        speed = math.sqrt(2 * dl.GRAVITY * max(level - hole, 0.0))
        if FLOW in state.forced:
            speed = state[FLOW] / math.sqrt(2 * hole / dl.GRAVITY)
        jet = world.fly((0, 0, hole), (speed, 0, 0))
        landing = jet[-1][0]
        overhang = 0.3 if self.parameters.numbered else -0.3  # the water's line reaches its ruler
        water = [
            dl.cylinder((axis, 0, 0.01), (axis, 0, level), GLASS_RADIUS, WATER_COLOUR, finish="water"),
            dl.box(
                (axis + overhang, -0.05, level),
                (2 * GLASS_RADIUS + 0.6, 0.01, 0.17),
                JET_COLOUR,
                finish="paint",
            ),
        ]
        stream = [
            dl.spot((landing, 0, 0.02), 1.1, 1.8, JET_COLOUR),
            *dl.path([*jet[:-1:2], jet[-1]], 0.17, JET_COLOUR, finish="paint"),
            dl.sphere((landing, 0, 0.05), 0.3, JET_COLOUR, finish="paint"),
        ]
        spout = dl.cylinder((-0.25, -0.01, hole), (0.45, -0.01, hole), 0.3, "#20242e", finish="gloss")
        world.mark(dl.named("water", water), dl.named("jet", stream), dl.named("spout", spout))
        return {BALL: top, LEVEL: measured_level, FLOW: landing}

    def words(self) -> dl.Words:
        numbered = self.parameters.numbered
        ball_ruler = "the ruler named BALL" if numbered else "the lower part of the left ruler"
        hole_ruler = "the ruler named HOLE" if numbered else "the short ruler to the right of the glass"
        level_ruler = "the ruler named LEVEL" if numbered else "the upper part of the left ruler"
        return dl.Words(
            "A tall glass of water stands on a tiled floor. A ball rests on the bottom of the glass, and a "
            "jet of water leaves a black spout at a hole in its right wall. The rulers count marks up from "
            "the floor, with a tick at each mark, and one floor tile is one mark long. Each scale is green "
            "for its lowest label, yellow for the middle one and pink for the highest. Left and right are "
            "the viewer's." + (NUMBERS if numbered else ""),
            {
                BALL: f"the ball's diameter, which is the height of its top on {ball_ruler}",
                HOLE: f"the height of the hole, on {hole_ruler}",
                LEVEL: f"the height of the water's surface, marked by a blue line, on {level_ruler}",
                FLOW: "where the jet lands, counted in floor tiles from the glass and named for the "
                "floor's zone there",
            },
            laws=f"The glass is {2 * GLASS_RADIUS:g} marks across. A ball of diameter d lifts the water by "
            f"d^3 / {6 * GLASS_RADIUS**2:g} marks, and changing the ball adds or removes no water. The jet "
            "lands 2 * sqrt((level - hole) * hole) tiles from the glass.",
            aliases={
                BALL: ("ball", "ball diameter", "ball radius"),
                HOLE: ("hole", "hole height", "spout"),
                LEVEL: ("level", "water height"),
                FLOW: ("flow", "jet", "water jet", "stream"),
            },
            label_aliases={
                BALL: {"large": ("big",)},
                HOLE: {"middle": ("center", "centre")},
                FLOW: {"middle": ("center", "centre")},
            },
            phrases={
                BALL: {
                    "small": "a small ball lies on the bottom",
                    "medium": "a ball about two thirds as wide as the glass lies on the bottom",
                    "large": "a large ball, nearly as wide as the glass, lies on the bottom",
                },
                HOLE: {
                    "bottom": "the hole is just above the floor",
                    "middle": "the hole is a sixth of the way up the glass",
                    "top": "the hole is a quarter of the way up the glass",
                },
                LEVEL: {
                    "low": "the water fills no more than about two thirds of the glass",
                    "medium": "the water fills about three quarters of the glass",
                    "high": "the water fills four fifths of the glass or more",
                },
                FLOW: {
                    "left": "the jet lands within about one glass width",
                    "middle": "the jet lands a little more than one glass width away",
                    "right": "the jet lands one and a half glass widths away or more",
                },
            },
        )

    def laws(self) -> list[dl.Law]:
        return dl.built_in_laws("flow")
