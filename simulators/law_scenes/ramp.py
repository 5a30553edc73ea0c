"""A block let go on a ramp, above a floor that ends at a wall."""

import math

from ..kit import GRAVITY, Camera, Law, World, box, sphere, spot
from .base import PAINTS, Given, LawScene

# The ramp meets the floor at x = 0.
SLOPE = math.radians(30)
RAMP_LENGTH, WALL = 7.5, 8.0
BLOCK, RUNNER = 1.3, 0.1
DEPTH = 3.4
WALLS = {"brick": "#a8503a", "concrete": "#9a9da3", "wooden": "#b98a52", "white": "#f1f1ee"}


def stop(
    floor: str, downhill: float, ramp_grip: float, ice_grip: float, carpet_grip: float, drag: float
) -> str:
    if downhill < 0:
        return "top"
    if ramp_grip > math.tan(SLOPE):
        return "halfway"
    fall = RAMP_LENGTH / 2 * math.sin(SLOPE)
    grip = ice_grip if floor == "ice" else carpet_grip
    return "wall" if not drag and fall > grip * WALL else "foot"


def up_ramp(distance: float, lift: float) -> tuple[float, float, float]:
    """The point this far up the ramp, and `lift` clear of its surface."""
    sin, cos = math.sin(SLOPE), math.cos(SLOPE)
    return lift * sin - distance * cos, 0.0, distance * sin + lift * cos


class PlainRamp(LawScene):
    name = "ramp"
    camera = Camera(centre=(0.9, 1.8), width=18, elevation=20, flat_depth=0.4)
    template = (
        "Side view: a polished ramp leads down to a floor of {floor} that ends at a {wall} wall. "
        "A {paint} block, let go halfway up, is now at rest."
    )
    looks = {"paint": list(PAINTS), "wall": list(WALLS)}
    constants = {"downhill": 1, "ramp_grip": 0, "ice_grip": 0.02, "carpet_grip": 0.6, "drag": 0}
    effects = {"stop": stop}
    phrases = {
        "floor": {"ice": "the floor is of ice", "carpet": "the floor is of carpet"},
        "stop": {
            "top": "the block is at the top of the ramp",
            "halfway": "the block is still partway up the ramp",
            "foot": "the block is near the foot of the ramp, far from the wall",
            "wall": "the block is against the wall",
        },
    }

    def simulate(self, world: World, given: Given) -> dict[str, str]:
        icy, tilt = given.floor == "ice", -math.degrees(SLOPE)
        plank = box(
            up_ramp(RAMP_LENGTH / 2, -0.15), (RAMP_LENGTH, 2, 0.3), "#aeb9cc", tilt=tilt, finish="gloss"
        )
        world.fix(plank, friction=given.ramp_grip)
        ground = box((WALL / 2, 0, -0.25), (WALL, DEPTH, 0.5), "#a5e0fa" if icy else "#7a2f4a")
        world.fix(ground, friction=given.ice_grip if icy else given.carpet_grip)
        # The block rides on a small runner, as a point mass would. These stop it half a block from each end.
        clearance = BLOCK / 2 - RUNNER
        for end in (
            box((WALL - clearance + 0.5, 0, 1), (1, 1, 2)),
            box(up_ramp(RAMP_LENGTH - clearance + 0.5, 0), (1, 1, 2), tilt=tilt),
        ):
            world.add(end, friction=0).visible = False
        runner = world.add(
            sphere((0, 0, 0), RUNNER),
            at=up_ramp(RAMP_LENGTH / 2, RUNNER),
            mass=1,
            turns=False,
            damping=given.drag,
        )
        runner.visible = False
        # Reversing the pull along the slope turns gravity by twice the slope's angle.
        lean = SLOPE * (1 - given.downhill)
        world.bullet.setGravity(-GRAVITY * math.sin(lean), 0, -GRAVITY * math.cos(lean))
        world.bullet.setPhysicsEngineParameter(contactERP=0)  # or pushing overlaps apart would add a bounce
        world.settle(runner)

        x = runner.position()[0]
        climbed, paint = -x / math.cos(SLOPE), PAINTS[given.paint]
        if climbed > BLOCK / 2:
            block = box(up_ramp(climbed, BLOCK / 2), (BLOCK,) * 3, paint, tilt=tilt, finish="gloss")
        else:
            block = box((max(x, BLOCK / 2), 0, BLOCK / 2 + 0.03), (BLOCK,) * 3, paint, finish="gloss")
        left, _, top = up_ramp(RAMP_LENGTH - 0.6, -0.3)
        world.mark(
            block,
            box((-3.5, 0, -0.25), (7, DEPTH, 0.5), "#8b94a5"),
            box((left, 0.2, top / 2), (0.3, 0.3, top), "#59627a"),
            box((WALL + 0.4, 0, 1.75), (0.8, DEPTH, 4.5), WALLS[given.wall]),
        )
        if icy:
            world.mark(spot((1.2 + 1.4 * k, 1.1 - 1.1 * (k % 3), 0.01), 1.5, 0.25, "white") for k in range(5))
        else:
            world.mark(
                spot((0.6 + 0.4 * k, 1.1 - 1.1 * (k % 3), 0.01), 0.3, 0.5, "#c9879f") for k in range(18)
            )
        if climbed > BLOCK:
            return {"stop": "top" if climbed > RAMP_LENGTH - BLOCK else "halfway"}
        return {"stop": "wall" if x > WALL - BLOCK else "foot"}

    def laws(self) -> list[Law]:
        return [
            self.law(
                "ice and carpet swap",
                "Ice and carpet have exchanged their friction.",
                ice_grip=0.6,
                carpet_grip=0.02,
            ),
            self.law(
                "smooth things grip",
                "The smoother a surface is, the harder it grips.",
                ramp_grip=2,
                ice_grip=2,
                carpet_grip=0.02,
            ),
            self.law(
                "things slide uphill",
                "Loose things seek the highest place instead of the lowest.",
                downhill=-1,
            ),
            self.law(
                "there is no friction",
                "There is no friction, and nothing bounces.",
                when={"floor": "carpet"},
                ice_grip=0,
                carpet_grip=0,
            ),
            self.law(
                "there is no inertia",
                "A thing stops dead as soon as no force drives it forward.",
                when={"floor": "ice"},
                drag=4,
            ),
        ]
