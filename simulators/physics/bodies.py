"""Bodies in the simulated world, and the shapes that they are drawn with."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...core.errors import InputError
from ..shapes import COLOUR, NAME, UNPAINTED, Colour, Point, Rows, Shape, name_code, pack, rgb
from .bullet import Client

Vector = tuple[float, float, float]
BASE = -1
TOWARD_VIEWER = (0.0, -1.0, 0.0)
"""A hinge about this axis turns anticlockwise on the screen."""
IK_ITERATIONS = 50


@dataclass(frozen=True)
class Link:
    """One link of a chain. Its shapes are placed relative to its joint."""

    shapes: Sequence[Shape]
    _: KW_ONLY
    at: Point = (0.0, 0.0, 0.0)
    """Where its joint is, relative to the previous link's."""
    joint: Literal["hinge", "slider", "fixed"] = "hinge"
    axis: Point = TOWARD_VIEWER
    """A slider moves along it. By default a hinge turns anticlockwise on the screen."""
    mass: float = 1.0


class Body:
    """A rigid body or a jointed chain. Hinges are in degrees and sliders in scene units."""

    def __init__(
        self, bullet: Client, body_id: int, shapes: Sequence[Sequence[Shape]], friction: float | None
    ) -> None:
        """`shapes` has the base's shapes, then each link's. With no `friction`, its physics is untouched."""
        self._bullet, self.id = bullet, body_id
        self._rows = pack(shape for link in shapes for shape in link)
        self._links = np.array([number for number, link in enumerate(shapes) for _ in link], dtype=float)
        self._last_drawn: tuple[object, Rows] = None, self._rows
        self._link_ids = list(range(bullet.getNumJoints(body_id)))
        kinds = [bullet.getJointInfo(body_id, link)[2] for link in self._link_ids]
        self._joints = {
            link: math.radians(1) if kind == bullet.JOINT_REVOLUTE else 1.0
            for link, kind in enumerate(kinds)
            if kind in (bullet.JOINT_REVOLUTE, bullet.JOINT_PRISMATIC)
        }
        # PyBullet places a base by its centre of mass, and we by its origin.
        dynamics = bullet.getDynamicsInfo(body_id, BASE)
        self._centre_of_mass = dynamics[3:5]
        self._origin = bullet.invertTransform(*self._centre_of_mass)
        self.falls = bool(dynamics[0] > 0 or set(kinds) - {bullet.JOINT_FIXED})
        """Whether stepping the world can move it."""
        self._colour: Colour | None = None
        self.visible = True
        self.name = ""
        """What a mask calls those of its shapes that are not `named` themselves."""
        if friction is not None:
            for joint in self._joints:  # joints swing freely: PyBullet brakes them by default
                bullet.setJointMotorControl2(body_id, joint, bullet.VELOCITY_CONTROL, force=0)
            self.set_friction(friction)

    def remember(self) -> None:
        """Make the way that it is now the way that `reset` leaves it."""
        pose = self._bullet.getBasePositionAndOrientation(self.id)
        self._home = pose, self.joints, self._colour, self.visible, self.name, self._friction

    def reset(self) -> None:
        pose, joints, self._colour, self.visible, self.name, friction = self._home
        self._bullet.resetBasePositionAndOrientation(self.id, *pose)
        if joints:
            self.set_joints(*joints)
        if self._friction != friction:
            self.set_friction(friction)

    def move(self, position: Point, tilt: float = 0.0, *, turn: float = 0.0, roll: float = 0.0) -> None:
        """Put its origin at `position`, at rest. `roll`, `tilt` and `turn` are degrees, as for `mesh`."""
        y, w = -math.sin(math.radians(tilt) / 2), math.cos(math.radians(tilt) / 2)
        sin, cos = math.sin(math.radians(turn) / 2), math.cos(math.radians(turn) / 2)
        rotation = (0.0 - sin * y, cos * y, sin * w, cos * w)
        if roll:
            about_x = (math.sin(math.radians(roll) / 2), 0, 0, math.cos(math.radians(roll) / 2))
            rotation = self._bullet.multiplyTransforms(position, rotation, (0, 0, 0), about_x)[1]
        pose = self._bullet.multiplyTransforms(position, rotation, *self._centre_of_mass)
        self._bullet.resetBasePositionAndOrientation(self.id, *pose)

    def push(self, velocity: Point) -> None:
        """Set it moving, in units a second."""
        self._bullet.resetBaseVelocity(self.id, velocity, (0, 0, 0))

    def paint(self, colour: Colour) -> None:
        """For this picture, colour the shapes that were made without a colour."""
        self._colour = colour

    def set_friction(self, friction: float) -> None:
        """The friction of a contact is the product of its two bodies' frictions."""
        self._friction = friction
        for link in (BASE, *self._link_ids):
            self._bullet.changeDynamics(self.id, link, lateralFriction=friction)

    def set_joints(self, *values: float) -> None:
        """Pose its hinges and sliders, with one value for each, in the order of its links."""
        if len(values) != len(self._joints):
            raise InputError(
                f"This body has {len(self._joints)} joints, but {len(values)} values were given."
            )
        positions = [(value * unit,) for value, unit in zip(values, self._joints.values(), strict=True)]
        self._bullet.resetJointStatesMultiDof(self.id, list(self._joints), positions)

    @property
    def joints(self) -> list[float]:
        return [self._bullet.getJointState(self.id, joint)[0] / unit for joint, unit in self._joints.items()]

    def reach(self, link: int, target: Point, rest: Sequence[float]) -> list[float]:
        """Bring a link's joint to `target` by inverse kinematics from the `rest` pose. Returns the joints."""
        self.set_joints(*rest)
        solution = self._bullet.calculateInverseKinematics(
            self.id, link, target, maxNumIterations=IK_ITERATIONS, residualThreshold=1e-4
        )
        values = [value / unit for value, unit in zip(solution, self._joints.values(), strict=True)]
        self.set_joints(*values)
        return values

    def _base_pose(self) -> tuple[float, ...]:
        """The position and quaternion of the base's origin."""
        centre = self._bullet.getBasePositionAndOrientation(self.id)
        position, turn = self._bullet.multiplyTransforms(*centre, *self._origin)
        return (*position, *turn)

    def position(self, link: int = BASE) -> Vector:
        """Where its origin is, or the joint of a link, counted from 0."""
        if link == BASE:
            x, y, z = self._base_pose()[:3]
        else:
            x, y, z = self._bullet.getLinkState(self.id, self._link_ids[link], 0, 1)[4]
        return x, y, z

    @property
    def tilt(self) -> float:
        """How far its base is turned anticlockwise on the screen, in degrees."""
        matrix = self._bullet.getMatrixFromQuaternion(self._base_pose()[3:])
        return math.degrees(math.atan2(matrix[6], matrix[0]))

    @property
    def velocity(self) -> Vector:
        """Of its base's centre of mass, in units a second."""
        x, y, z = self._bullet.getBaseVelocity(self.id)[0]
        return x, y, z

    @property
    def speed(self) -> float:
        """The fastest of its motions: along, around, or in a joint, in units or radians a second."""
        linear, angular = self._bullet.getBaseVelocity(self.id)
        joints = [abs(self._bullet.getJointState(self.id, joint)[1]) for joint in self._joints]
        return float(max(math.hypot(*linear), math.hypot(*angular), *joints))

    @cached_property
    def _unpainted(self) -> NDArray[np.intp]:
        return np.flatnonzero((self._rows[:, COLOUR : COLOUR + 3] == UNPAINTED).all(axis=1))

    def shapes(self) -> Rows:
        """Its shapes where the simulator has them now."""
        poses = [self._base_pose()]
        if self._link_ids:
            poses += [link[4] + link[5] for link in self._bullet.getLinkStates(self.id, self._link_ids, 0, 1)]
        if (look := (poses, self._colour, self.name)) != self._last_drawn[0]:
            from ..render.geometry import place

            place(rows := self._rows.copy(), self._links, np.array(poses))
            if self._colour is not None:
                rows[self._unpainted, COLOUR : COLOUR + 3] = rgb(self._colour)
            if self.name:
                rows[:, NAME] = [code or name_code(self.name) for code in rows[:, NAME].tolist()]
            self._last_drawn = look, rows
        return self._last_drawn[1].copy()
