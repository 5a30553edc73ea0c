"""A block slides down a smooth ramp and comes to rest on the floor. Lengths are in floor tiles."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import model_validator

from .. import kit as dl

HEIGHT, SURFACE, WEIGHT, STOP = "release height", "floor surface", "block weight", "stopping distance"
SURFACES = ("ice", "wood", "carpet")

# The ramp falls at 45 degrees and meets the floor at x = 0.
RAMP_TOP = 8.0
FLOOR_END = 9.0
LANE_DEPTH, FLOOR_DEPTH = 4.0, 7.6
SLAB = (1.5, 0.8, 1.0)
RUNNER_RADIUS = 0.1
HEIGHT_STEPS = 20
"""The model rounds a release to this many steps a mark, so that it simulates each slide only once."""
BLOCK_COLOURS = {"red": "#e63946", "blue": "#1d5fd6", "yellow": "#ffc300", "green": "#22b455"}
INK = "#2b3140"
NUMBERS = (
    " The numbers beside the ruler are marks, and those before the floor are tiles from the foot of the "
    "ramp. One black line runs level from the point of release to the ruler, and another crosses the floor "
    "under the block's middle."
)


def slabs(count: int, colour: str) -> list[dl.Shape]:
    """The block, with the middle of its underside at the origin and a dark strap between slabs."""
    width, depth, height = SLAB
    stack = [
        dl.box((0, 0, (k + 0.5) * height), SLAB, colour, finish="gloss", solid=False) for k in range(count)
    ]
    straps = [
        dl.box((0, -depth / 2, k * height), (width, 0.02, 0.24), INK, finish="paint") for k in range(1, count)
    ]
    return stack + straps


def covering(surface: str) -> list[dl.Shape]:
    """What the lane looks like: each surface has its own colour and pattern."""

    def lane(colour: str) -> dl.Shape:
        return dl.box((FLOOR_END / 2, 0, 0.01), (FLOOR_END, LANE_DEPTH, 0.02), colour)

    def streak(x: float, y: float, length: float, depth: float, colour: str) -> dl.Shape:
        return dl.box((x, y, 0.025), (length, depth, 0.002), colour, finish="paint")

    if surface == "ice":
        glints = [streak(1.2 + 1.3 * k, 1.35 - 0.9 * (3 * k % 4), 1.5, 0.22, "white") for k in range(6)]
        return [lane("#8fd8f7"), *glints]
    if surface == "wood":
        seams = [streak(FLOOR_END / 2, y, FLOOR_END, 0.14, "#5e3818") for y in (-1, 0, 1)]
        ends = [streak(1.2 + 1.3 * k, 1.5 - 3 * k % 4, 0.1, 1.0, "#5e3818") for k in range(6)]
        return [lane("#b9783c"), *seams, *ends]
    tufts = [dl.spot((0.7 + 0.5 * k, 1.25 * (1 - k % 3), 0.025), 0.42, 0.6, "#b79ae0") for k in range(16)]
    return [lane("#4b2a82"), *tufts]


@functools.cache  # the world is built again for every slide
def numbers() -> list[dl.Shape]:
    """Marks beside the ruler, and tiles before the floor."""
    places = [(z, (-9.9, 0.0, z)) for z in (2, 4, 6, 8)] + [(x, (x, -5.2, -0.1)) for x in range(0, 9, 2)]
    return [shape for value, place in places for shape in dl.text(str(value), place, 0.7, facing="front")]


class RampParameters(dl.Parameters):
    min_height: float = dl.parameter(2.0, "the lowest release, in marks", 2, 2.5)
    max_height: float = dl.parameter(7.0, "the highest release, in marks", 6, 7)
    ice_friction: float = dl.parameter(0.25, "the coefficient of friction on ice", 0.25, 0.42)
    wood_friction: float = dl.parameter(0.32, "the coefficient of friction on wood", 0.25, 0.42)
    carpet_friction: float = dl.parameter(0.41, "the coefficient of friction on carpet", 0.25, 0.42)
    height_boundaries: tuple[float, float] = dl.parameter((3.5, 5.5), "between the height's labels, in marks")
    stop_boundaries: tuple[float, float] = dl.parameter((2, 4), "between the distance's labels, in tiles")
    numbered: bool = dl.parameter(True, "put numbers on the scales, and explain every mark")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.ice_friction < self.wood_friction < self.carpet_friction:
            raise ValueError(
                f"Parameter wood_friction cannot be {self.wood_friction:g}. Allowed: above ice_friction, "
                f"{self.ice_friction:g}, and below carpet_friction, {self.carpet_friction:g}."
            )
        return self


class Ramp(dl.Scene):
    """The block's weight causes nothing, though many expect it to."""

    name = "ramp"
    camera = dl.Camera(centre=(-0.5, 3.4), width=20.8, elevation=27, flat_depth=0.55)
    appearance: Mapping[str, dl.Choice] = {"block colour": dl.Choice(1, 1, 1, 1)}
    mask_names: Mapping[str, Sequence[str]] = {
        "ramp": [],
        "release mark": [HEIGHT],
        "lane": [SURFACE],
        "block": [WEIGHT, STOP],
        "stop line": [STOP],
    }
    Parameters = RampParameters
    parameters: RampParameters

    def __init__(self, parameters: Mapping[str, object] | None = None) -> None:
        super().__init__(parameters)
        if not self.parameters.numbered:  # which needs less room
            self.camera = dl.Camera(centre=(-0.2, 3.4), width=20.2, elevation=27, flat_depth=0.55)

    @property
    def frictions(self) -> tuple[float, float, float]:
        return self.parameters.ice_friction, self.parameters.wood_friction, self.parameters.carpet_friction

    def slide(
        self, world: dl.World, height: float, surface: float, looks: list[dl.Shape], mass: float
    ) -> dl.Body:
        """Release a block and step until it rests. It rides on one small runner, as a point mass would."""
        self.floor.set_friction(self.frictions[int(surface)])
        runner = dl.sphere((0, 0, RUNNER_RADIUS), RUNNER_RADIUS, only="studio")
        block = world.add(runner, looks, mass=mass, turns=False)
        block.name = "block"
        block.move((-height + RUNNER_RADIUS * (math.sqrt(2) - 1), 0, height))
        world.settle(block)
        return block

    def model(self) -> dl.SCM:
        p = self.parameters

        @functools.cache
        def slid(height: float, surface: float) -> float:
            return self.slide(self.fresh_world(), height, surface, [], mass=1.0).position()[0]

        def stopping_distance(release_height: float, floor_surface: float) -> float:
            return slid(round(release_height * HEIGHT_STEPS) / HEIGHT_STEPS, floor_surface)

        return dl.SCM(
            [
                dl.Variable(
                    HEIGHT,
                    ("low", "medium", "high"),
                    range=(p.min_height, p.max_height),
                    boundaries=p.height_boundaries,
                    unit="marks",
                    margin=0.24,
                ),
                dl.Variable(SURFACE, SURFACES, kind="ordered"),
                dl.Variable(WEIGHT, ("light", "medium", "heavy"), kind="ordered"),
                dl.Variable(
                    STOP,
                    ("short", "medium", "long"),
                    mechanism=stopping_distance,
                    range=(0.8, FLOOR_END - 1),
                    boundaries=p.stop_boundaries,
                    unit="tiles",
                ),
            ]
        )

    def admits(self, values: Mapping[str, float]) -> bool:
        return SLAB[0] / 2 <= values[STOP] <= FLOOR_END - SLAB[0] / 2

    def build(self, world: dl.World) -> None:
        p = self.parameters
        self.floor = world.floor(0, FLOOR_END, zones=p.stop_boundaries, depth=FLOOR_DEPTH)
        inset = 0.2 / math.sqrt(2)  # half of the plank's thickness, across and down
        middle, size = (-RAMP_TOP / 2 - inset, 0, RAMP_TOP / 2 - inset), (RAMP_TOP * math.sqrt(2), 1.0, 0.4)
        world.mark(
            dl.box((-4.7, 0, -0.275), (9.4, FLOOR_DEPTH, 0.55), "#8b94a5"),
            [dl.box((-x, 0.2, (x - 0.4) / 2), (0.3, 0.3, x - 0.4), "#59627a") for x in (2.5, 5.0, 7.5)],
            dl.ruler((-8.8, 0, 0), 0, RAMP_TOP, zones=p.height_boundaries, width=1.1),
        )
        world.fix(dl.named("ramp", dl.box(middle, size, "#aeb9cc", tilt=-45, finish="gloss")), friction=0)
        if p.numbered:
            world.mark(numbers())

    def stage(self, world: dl.World, state: dl.State) -> dict[str, float]:
        height, count = state[HEIGHT], int(state[WEIGHT]) + 1
        colour = list(BLOCK_COLOURS.values())[int(state.noise["block colour"])]
        world.mark(dl.named("lane", covering(SURFACES[int(state[SURFACE])])))
        block = self.slide(world, height, state[SURFACE], slabs(count, colour), mass=count)
        measured = block.position()[0]
        stop = state[STOP] if STOP in state.forced else measured
        block.move((stop, 0, 0))
        lift = count * SLAB[2] / 2 / math.sqrt(2)
        ghost, pale = (SLAB[0], 0.01, count * SLAB[2]), dl.mix(colour, "white", 0.15)
        release = [
            dl.box(
                (lift - height, -0.01, height + lift), ghost, pale, tilt=-45, finish="paint", opacity=0.55
            ),
            dl.box(((-9.35 - height) / 2, -0.05, height), (9.35 - height, 0.01, 0.2), INK, finish="paint"),
            dl.sphere((-height, -0.06, height), 0.3, INK),
        ]
        world.mark(
            dl.named("stop line", dl.box((stop, 0, 0.03), (0.2, FLOOR_DEPTH, 0.002), INK, finish="paint")),
            dl.named("release mark", release),
        )
        return {STOP: measured}

    def words(self) -> dl.Words:
        reaches = [(1 - friction) ** 2 / (2 * friction) for friction in self.frictions]
        return dl.Words(
            "A block has slid down a ramp and come to rest on a lane in the floor. A pale copy of it shows "
            "where it was released. The ruler on the left has a tick at each mark, counted up from the "
            "floor, and the floor tiles beside the lane are one mark long. Each scale is green for its "
            "lowest label, yellow for the middle one and pink for the highest."
            + (NUMBERS if self.parameters.numbered else ""),
            {
                HEIGHT: "the height of the black dot under the pale copy, where its line meets the ruler",
                SURFACE: "what covers the lane: pale blue ice, brown wood or dotted purple carpet",
                WEIGHT: "how many slabs the block is made of: one is light, two medium and three heavy",
                STOP: "where the black line under the block's middle crosses the floor tiles, counted from "
                "the foot of the ramp",
            },
            laws="The block starts from rest. For each mark of release height it stops "
            + ", ".join(f"{k:.2f} tiles along on {name}" for k, name in zip(reaches, SURFACES, strict=True))
            + ", whatever it weighs.",
            aliases={
                HEIGHT: ("height", "release point", "starting height"),
                SURFACE: ("surface", "friction", "floor material"),
                WEIGHT: ("weight", "mass", "block mass"),
                STOP: ("distance", "stopping point", "stopping position", "sliding distance"),
            },
            label_aliases={SURFACE: {"ice": ("icy",), "wood": ("wooden",), "carpet": ("carpeted",)}},
            phrases={
                HEIGHT: {
                    "low": "a dot marks a starting point low on the ramp",
                    "medium": "a dot marks a starting point about halfway up the ramp",
                    "high": "a dot marks a starting point high on the ramp",
                },
                SURFACE: {name: f"the floor is covered in {name}" for name in SURFACES},
                WEIGHT: {
                    "light": "the block is a single slab",
                    "medium": "the block is a stack of two slabs",
                    "heavy": "the block is a stack of three slabs",
                },
                STOP: {
                    "short": "the block rests close to the foot of the ramp",
                    "medium": "the block rests about a third of the ramp's height from its foot",
                    "long": "the block rests far from the ramp, more than half the ramp's height away",
                },
            },
        )

    def laws(self) -> list[dl.Law]:
        return dl.built_in_laws("ramp")
