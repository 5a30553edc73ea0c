"""The PyBullet world that a scene is staged in. Whatever is in it is what gets drawn."""

import inspect
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ...core.errors import CheckFailed
from .. import marks
from ..shapes import Colour, Point, Rows, Shape, box, flatten, pack
from .attachments import UNBREAKABLE, Anchor, Attachment, Constraint, Force, Motor, Spring
from .bodies import BASE, Body, Link, Vector
from .building import from_shapes, from_urdf, unseen_visual, visuals
from .bullet import Client

Shapes = Shape | Iterable[Shape]
End = Body | Anchor | Point
"""A body's centre of mass, a point on a body, or a fixed place."""
Attached = TypeVar("Attached", bound=Attachment)

GRAVITY = 9.81  # scene units per second squared
TIME_STEP = 1 / 240  # seconds
FLIGHT_STEP = 1 / 20  # seconds; free flight is stepped exactly, so only the landing limits this
REST_SPEED = 1e-3  # units or radians a second
STEPS_A_LOOK, STILL_LOOKS = 6, 3
UNTURNABLE = 1e9  # moment of inertia for each unit of mass
REBUILD_AFTER = 200
"""PyBullet frees a removed body's shape only when the world is reset, so reset after this many."""


class Hit(NamedTuple):
    """Where a ray meets something solid."""

    point: Vector
    normal: Vector
    """The unit vector out of the surface there."""


class Contact(NamedTuple):
    """A point at which two bodies press on each other."""

    first: Body
    second: Body
    point: Vector
    normal: Vector
    """The unit vector from the second body toward the first."""
    force: float


class World:
    """What `build` adds is put back as it left it before each state. What `stage` adds lasts for one."""

    def __init__(self, build: Callable[["World"], None]) -> None:
        self.bullet = Client()
        """PyBullet itself, bound to this world, for whatever the methods below do not cover.

        A body that is made through it is drawn if its visual shapes are primitives with an `rgbaColor`.
        """
        self._watcher: Callable[[float], None] | None = None
        self._warned = False
        self._build = build
        self._empty: World | None = None
        self._rebuild()
        self.reset()  # so that the first state starts exactly as the others do

    def _rebuild(self) -> None:
        self.bullet.resetSimulation()
        self.bullet.setPhysicsEngineParameter(fixedTimeStep=TIME_STEP, deterministicOverlappingPairs=1)
        self.bullet.setGravity(0, 0, -GRAVITY)
        self._unseen = unseen_visual(self.bullet)
        self._bodies: list[Body] = []
        self._fixed: set[int] = set()
        self._attachments: list[Attachment] = []
        self._marks: list[Shape] = []
        self._scenery_bodies: list[Body] = []
        self._particle: int | None = None
        self._removed, self._disturbed = 0, False
        self._build(self)
        for body in self._bodies:
            body.remember()
        self._fixed.update(body.id for body in self._scenery_bodies)
        self.scenery = np.concatenate([pack(self._marks), *(body.shapes() for body in self._scenery_bodies)])
        """The marks and fixed shapes that `build` added."""
        self._lasting, self._marks = len(self._bodies), []

    def reset(self) -> None:
        """Leave nothing of the last state."""
        # Stepping leaves cached contacts behind, which would make a result depend on the one before.
        if self._disturbed or self._removed >= REBUILD_AFTER or self._made_directly():
            self._rebuild()
        while len(self._bodies) > self._lasting:
            body = self._bodies.pop()
            self.bullet.removeBody(body.id)
            self._fixed.discard(body.id)
            self._removed += 1
        for body in self._bodies:
            body.reset()
        self._marks = []

    def mark(self, *shapes: Shapes) -> None:
        """Draw shapes that nothing can touch."""
        self._marks += flatten(shapes)

    def fix(self, *shapes: Shapes, friction: float = 1.0, restitution: float = 0.0) -> Body:
        """Add solid shapes that never move. `friction` and `restitution` are as for `add`."""
        pieces = flatten(shapes)
        body = self.add(pieces, friction=friction, restitution=restitution)
        self._fixed.add(body.id)
        self.mark(pieces)
        return body

    def floor(
        self,
        left: float,
        right: float,
        *,
        zones: Sequence[float] = (),
        tile: float = 1.0,
        depth: float = 3.0,
        friction: float = 1.0,
    ) -> Body:
        """Add a tiled floor with its top at z = 0. It is one solid slab, so nothing trips on a joint."""
        tiles = marks.tiles(left, right, zones=zones, tile=tile, depth=depth)
        thickness = 2 * tiles[0].half[2]
        slab = box(((left + right) / 2, 0, -thickness / 2), (right - left, depth, thickness))
        body = self.add(slab, friction=friction)
        self._fixed.add(body.id)
        self.mark(tiles)
        return body

    def add(
        self,
        *shapes: Shapes,
        at: Point = (0.0, 0.0, 0.0),
        links: Sequence[Link] = (),
        mass: float = 0.0,
        friction: float = 1.0,
        damping: float = 0.0,
        turns: bool = True,
        restitution: float = 0.0,
        collision: Shapes | None = None,
    ) -> Body:
        """Add a body, and return it.

        Args:
            shapes: Shapes or lists of them, placed relative to its origin.
            at: Where its origin is.
            links: Parts that hang from it, one after another.
            mass: Without any it stays wherever it is put.
            friction: The friction of a contact is the product of its two bodies' frictions.
            damping: A drag, per second. At the speed v, each part slows by `damping * v * (1 + v)` a
                second, whatever its mass, and its spin in radians a second slows in the same way.
            turns: False makes it slide without rolling or tipping.
            restitution: From 0 to 1. Two bodies part at their closing speed times the product of theirs.
            collision: Unseen shapes that are solid in place of `shapes`. Spheres collide the most exactly.
        """
        drawn = flatten(shapes)
        solid = drawn if collision is None else flatten([collision])
        body = from_shapes(self.bullet, self._unseen, drawn, solid, links, at, mass, friction)
        for link in range(BASE, len(links)) if restitution else ():
            self.bullet.changeDynamics(body.id, link, restitution=restitution)
        if not turns:
            self.bullet.changeDynamics(body.id, BASE, localInertiaDiagonal=[UNTURNABLE * mass] * 3)
        return self._keep(body, damping)

    def add_urdf(
        self,
        source: str | Path,
        *,
        at: Point = (0.0, 0.0, 0.0),
        fixed: bool = True,
        friction: float = 1.0,
        damping: float = 0.0,
        scale: float = 1.0,
        scenery: bool = False,
    ) -> Body:
        """Add a body from a URDF, with its meshes and textures, and return it.

        Args:
            source: URDF text, or the name of a file beside the scene's or in `pybullet_data`.
            at: Where its origin is.
            fixed: Whether its base stays wherever it is put.
            friction: As for `add`.
            damping: As for `add`.
            scale: Multiplies its lengths.
            scenery: In `build`, draw it once as `build` leaves it. It may then reach outside the frame.
        """
        folder = Path(inspect.getfile(self._build)).parent
        body = self._keep(from_urdf(self.bullet, source, folder, at, scale, fixed, friction), damping)
        if scenery:
            self._scenery_bodies.append(body)
        return body

    def _keep(self, body: Body, damping: float) -> Body:
        self.bullet.changeDynamics(body.id, BASE, linearDamping=damping, angularDamping=damping)
        # Until a new body is placed again, rays look for it as if its centre of mass were at its origin.
        self.bullet.resetBasePositionAndOrientation(
            body.id, *self.bullet.getBasePositionAndOrientation(body.id)
        )
        self._bodies.append(body)
        return body

    def anchor(self, body: Body, at: Point | None = None, link: int = BASE) -> Anchor:
        """The point of a body or of its link that is now at `at`. By default, its centre of mass."""
        return Anchor(self.bullet, body, at, link)

    def force(
        self, on: Body | Anchor, force: Point | Callable[[], Point] = (0, 0, 0), *, torque: Point = (0, 0, 0)
    ) -> Attachment:
        """Apply a force and a torque along the world's axes. A function is called at each time step."""
        return self._attach(Force(self._anchor(on), force, torque))

    def spring(
        self,
        first: End,
        second: End,
        stiffness: float,
        *,
        length: float | None = None,
        damping: float = 0.0,
        slack: bool = False,
        radius: float = 0.2,
        colour: Colour = "gray",
    ) -> Spring:
        """Join two ends by a weightless spring, which is drawn, and return it.

        Args:
            first: A body, which stands for its centre of mass, an `anchor`, or a fixed place.
            second: The other end.
            stiffness: The force for each unit of stretch. Keep it under `mass / time_step**2`.
            length: At rest. By default, the distance between the ends now.
            damping: The force for each unit a second at which it stretches.
            slack: True makes it a cord, which pulls and never pushes.
            radius: Of its coils. With 0 it is not drawn.
            colour: Of its wire.
        """
        ends = self._anchor(first), self._anchor(second)
        return self._attach(Spring(ends, stiffness, length, damping, slack, radius, colour))

    def pin(
        self, point: Body | Anchor, to: Body | Anchor | None = None, *, rigid: bool = False
    ) -> Attachment:
        """Fasten a point to another body or link, or else to its place. Unless `rigid`, it turns freely."""
        other = self._anchor((0, 0, 0) if to is None else to)
        return self._attach(Constraint(self.bullet, self._anchor(point), other, rigid=rigid))

    def motor(
        self,
        body: Body,
        link: int = 0,
        *,
        position: float | None = None,
        speed: float | None = None,
        effort: float = UNBREAKABLE,
    ) -> Attachment:
        """Drive the hinge or slider of a link. Hinges are in degrees.

        Args:
            body: A body with links.
            link: Counted from 0.
            position: Where the joint is to go and stay.
            speed: A second. With a `position`, it is the most.
            effort: The greatest torque or force that the motor has.
        """
        return self._attach(Motor(self.bullet, self.anchor(body, link=link), position, speed, effort))

    def release(self, attachment: Attachment) -> None:
        """End a force, spring, pin or motor before the state does."""
        self._attachments.remove(attachment)
        attachment.detach()

    def _anchor(self, end: End) -> Anchor:
        if isinstance(end, Anchor):
            return end
        return self.anchor(end) if isinstance(end, Body) else Anchor(self.bullet, None, end)

    def _attach(self, attachment: Attached) -> Attached:
        self._attachments.append(attachment)
        self._disturbed = True
        return attachment

    def cast(self, start: Point, end: Point) -> Vector | None:
        """Where a ray first meets something solid, if it does."""
        body, _, _, point, _ = self.bullet.rayTest(start, end)[0]
        return None if body < 0 else point

    def hit(self, start: Point, end: Point) -> Hit | None:
        """Like `cast`, with the direction in which the surface faces."""
        body, _, _, point, normal = self.bullet.rayTest(start, end)[0]
        return None if body < 0 else Hit(point, normal)

    def contacts(self, of: Body | None = None) -> list[Contact]:
        """Where bodies pressed on each other in the last time step: all, or those with `of` as `first`."""
        points = self.bullet.getContactPoints(of.id) if of else self.bullet.getContactPoints()
        bodies = {body.id: body for body in self._bodies} if points else {}
        return [
            Contact(bodies[first], bodies[second], point, normal, force)
            for _, first, second, _, _, _, point, normal, _, force, *_ in points
            if force > 0 and first in bodies and second in bodies
        ]

    def gap(self, first: Body, second: Body, within: float = 1.0) -> float:
        """The distance between two bodies: negative where they overlap, and infinite beyond `within`."""
        points = self.bullet.getClosestPoints(first.id, second.id, within)
        return float(min(point[8] for point in points)) if points else math.inf

    def step(self, seconds: float = TIME_STEP, *, time_step: float = TIME_STEP) -> None:
        """Advance the simulation by this many seconds, and by one `time_step` at least."""
        self._advance(max(1, round(seconds / time_step)), time_step)

    def _advance(self, steps: int, time_step: float) -> None:
        self._disturbed = True
        if time_step != TIME_STEP:
            self.bullet.setTimeStep(time_step)
        for _ in range(steps):
            if self._watcher:
                self._watcher(time_step)
            for attachment in self._attachments:
                attachment.apply()
            self.bullet.stepSimulation()
        if time_step != TIME_STEP:
            self.bullet.setTimeStep(TIME_STEP)

    @contextmanager
    def watched(self, watcher: Callable[[float], None]) -> Iterator[None]:
        """Within the block, call `watcher` before each time step, with its length in seconds."""
        earlier, self._watcher = self._watcher, watcher
        try:
            yield
        finally:
            self._watcher = earlier

    def settle(self, *bodies: Body, limit: float = 30.0, time_step: float = TIME_STEP) -> None:
        """Step until these bodies, or else all, are at rest, for at most `limit` simulated seconds.

        A longer `time_step` is quicker, and safe where nothing collides.
        """
        watched = bodies or [body for body in self._bodies if body.falls]
        still = 0
        for _ in range(round(limit / time_step / STEPS_A_LOOK)):
            self._advance(STEPS_A_LOOK, time_step)
            still = still + 1 if all(body.speed < REST_SPEED for body in watched) else 0
            if still == STILL_LOOKS:
                return
        raise CheckFailed(
            f"A body is still moving after {limit:g} simulated seconds. "
            "Give it friction, damping or a floor to stop on, or raise the limit."
        )

    def fly(self, start: Point, velocity: Point) -> list[Vector]:
        """The path of a particle under gravity alone, down to z = 0. Nothing else moves meanwhile."""
        bullet, particle = self._launcher()
        bullet.resetBasePositionAndOrientation(particle, start, (0, 0, 0, 1))
        # PyBullet updates velocity before position. Starting half a step back makes that exact.
        launch = (velocity[0], velocity[1], velocity[2] + GRAVITY * FLIGHT_STEP / 2)
        bullet.resetBaseVelocity(particle, launch, (0, 0, 0))
        bullet.setTimeStep(FLIGHT_STEP)
        points: list[Vector] = [(start[0], start[1], start[2])]
        while points[-1][2] > 0 and len(points) < 10_000:
            bullet.stepSimulation()
            points.append(bullet.getBasePositionAndOrientation(particle)[0])
        bullet.setTimeStep(TIME_STEP)
        if len(points) > 1:
            (x, y, z), (last_x, last_y, last_z) = points[-2:]
            share = z / (z - last_z)
            points[-1] = (x + (last_x - x) * share, y + (last_y - y) * share, 0.0)
        return points

    def _launcher(self) -> tuple[Client, int]:
        """A particle and its world: this one, or an empty one if stepping this would move something."""
        if any(body.falls for body in self._bodies):
            self._empty = self._empty or World(lambda world: None)
            return self._empty._launcher()
        bullet = self.bullet
        if self._particle is None:
            speck = bullet.createCollisionShape(bullet.GEOM_SPHERE, radius=1e-3)
            self._particle = bullet.createMultiBody(1, speck, useMaximalCoordinates=True)
            bullet.setCollisionFilterGroupMask(self._particle, BASE, 0, 0)
            bullet.changeDynamics(self._particle, BASE, linearDamping=0, angularDamping=0)
        return bullet, self._particle

    def shapes(self) -> Rows:
        """Everything but the scenery, where the simulator has it now."""
        moving = [body.shapes() for body in self._bodies if body.visible and body.id not in self._fixed]
        drawn = self._marks + [shape for each in self._attachments for shape in each.shapes()]
        return np.concatenate([*moving, *map(self._shapes_of, self._made_directly()), pack(drawn)])

    def _made_directly(self) -> list[int]:
        """The bodies that the scene made through `bullet`."""
        count = self.bullet.getNumBodies()
        if count == len(self._bodies) + (self._particle is not None):
            return []
        known = {self._particle, *(body.id for body in self._bodies)}
        return sorted(set(map(self.bullet.getBodyUniqueId, range(count))) - known)

    def _shapes_of(self, body_id: int) -> Rows:
        shapes, complete = visuals(self.bullet, body_id, coloured_only=True)
        if not complete and not self._warned:
            self._warned = True
            logging.getLogger(__name__).warning(
                "A body that was made through world.bullet is not drawn. Make it with world.add, or give it "
                "a box, sphere, cylinder or capsule as its visual shape, with an rgbaColor other than white. "
                "An alpha of 0 hides it without this warning."
            )
        return Body(self.bullet, body_id, shapes, None).shapes()
