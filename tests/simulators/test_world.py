"""The parts that scenes are staged with, against what physics says."""

import itertools
import math

import numpy as np
import pytest
from authored import REACH, Bars, scaffold

import dolab as dl
from dolab.simulators.shapes import CENTRE, COLOUR, HALF, pack

URDF = """<?xml version="1.0"?>
<robot name="arm">
  <link name="base">
    <inertial><origin xyz="0 0 0.3"/><mass value="1"/>
      <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.5"/><geometry><box size="2 1 1"/></geometry>
      <material name="red"><color rgba="1 0 0 1"/></material></visual>
    <collision><origin xyz="0 0 0.5"/><geometry><box size="2 1 1"/></geometry></collision>
  </link>
  <link name="arm">
    <visual><origin xyz="1 0 0" rpy="0 1.5707963 0"/><geometry><cylinder radius="0.1" length="2"/></geometry>
      <material name="green"><color rgba="0 1 0 1"/></material></visual>
    <visual><origin xyz="2 0 0"/><geometry><sphere radius="0.3"/></geometry>
      <material name="blue"><color rgba="0 0 1 1"/></material></visual>
    <collision><origin xyz="2 0 0"/><geometry><sphere radius="0.3"/></geometry></collision>
  </link>
  <joint name="shoulder" type="continuous">
    <parent link="base"/><child link="arm"/><origin xyz="0 0 1"/><axis xyz="0 -1 0"/>
  </joint>
</robot>"""
CUBE = dl.box((0, 0, 0.5), (1, 1, 1))


def floored(friction=1.0):
    return dl.World(lambda world: world.floor(-20, 20, friction=friction))


@pytest.mark.parametrize(("floor", "body"), [(0.2, 1.0), (0.8, 0.5)])
def test_friction_is_the_product_of_both_bodies(floor, body):
    world = floored(floor)
    block = world.add(CUBE, mass=2, friction=body)
    block.push((4, 0, 0))
    world.settle()
    assert block.position() == pytest.approx((4**2 / (2 * floor * body * dl.GRAVITY), 0, 0), abs=0.05)


def test_a_fixed_shape_stops_bodies_and_rays_and_is_drawn_once():
    world = dl.World(lambda world: world.fix(dl.box((0, 0, 1), (4, 4, 2))))
    block = world.add(CUBE, at=(0, 0, 5), mass=1)
    world.settle(block)
    assert block.position()[2] == pytest.approx(2, abs=0.01)
    assert world.cast((1.5, 0, 9), (1.5, 0, 0))[2] == pytest.approx(2, abs=0.01)
    assert (len(world.scenery), len(world.shapes())) == (1, 1)


def test_a_body_that_never_rests_is_reported():
    world = dl.World(lambda world: None)
    with pytest.raises(dl.CheckFailed, match="still moving after 1 "):
        world.settle(world.add(CUBE, mass=1), limit=1)


def test_a_slider_falls_along_its_axis_until_it_lands():
    world = floored()
    lift = world.add(at=(0, 0, 3), links=[dl.Link([CUBE], joint="slider", axis=(0.6, 0, 0.8))], friction=0)
    lift.set_joints(1)
    assert lift.position(0) == pytest.approx((0.6, 0, 3.8))
    world.settle(lift)
    assert lift.joints == pytest.approx([-3 / 0.8], abs=0.02)


def test_a_hinge_rests_with_its_centre_of_mass_below_it():
    world = dl.World(lambda world: None)
    parts = [dl.sphere((2, 0, 0), 0.5), dl.box((0, 0, -2), (1, 1, 1))]
    arm = world.add(links=[dl.Link(parts)], damping=2)
    world.settle(time_step=0.02)
    assert arm.joints[0] == pytest.approx(-math.degrees(math.atan(math.pi / 6)), abs=0.2)


def test_bodies_are_put_back_as_build_left_them():
    made = {}

    def build(world):
        made["block"] = block = world.add(CUBE, links=[dl.Link([CUBE])])
        block.move((1, 0, 2), tilt=30)
        block.set_joints(10)
        block.paint("red")

    world = dl.World(build)
    first = world.shapes()
    made["block"].move((0, 0, 0))
    made["block"].set_joints(0)
    made["block"].paint("blue")
    world.reset()
    assert np.array_equal(world.shapes(), first)
    assert (made["block"].tilt, *made["block"].joints) == pytest.approx((30, 10))


def test_a_flight_moves_nothing_else():
    world = floored()
    block = world.add(CUBE, at=(5, 0, 3), mass=1)
    landing = world.fly((0, 0, 4), (3, 0, 0))[-1][0]
    assert landing == pytest.approx(3 * math.sqrt(8 / dl.GRAVITY), rel=0.01)
    assert (*block.position(), block.speed) == pytest.approx((5, 0, 3, 0))


def test_a_urdf_is_drawn_where_it_is_simulated(capfd):
    world = dl.World(lambda world: None)
    arm = world.add_urdf(URDF, at=(1, 0, 0))
    arm.set_joints(90)
    rows = world.shapes()
    assert rows[:, CENTRE : CENTRE + 3] == pytest.approx(
        np.array([(1, 0, 0.5), (1, 0, 2), (1, 0, 3)]), abs=1e-5
    )
    assert rows[:, HALF : HALF + 3] == pytest.approx(
        np.array([(1, 0.5, 0.5), (0.1, 0.1, 1), (0.3, 0.3, 0.3)])
    )
    assert rows[:, COLOUR : COLOUR + 3] == pytest.approx(np.eye(3))
    assert world.cast((1, 0, 9), (1, 0, 0))[2] == pytest.approx(3.3, abs=0.01)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_urdf_file_is_found_beside_the_scene(tmp_path, encoding):
    (tmp_path / "arm.urdf").write_text(URDF, encoding=encoding, newline="\r\n")
    scope = {}
    exec(compile("def build(world): world.add_urdf('arm.urdf')", tmp_path / "scene.py", "exec"), scope)
    assert len(dl.World(scope["build"]).shapes()) == 3


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("nowhere.urdf", "does not exist"),
        (URDF[:-3], "not well-formed"),
        (
            URDF.replace('<sphere radius="0.3"/>', '<mesh filename="hand.obj"/>'),
            "mesh hand.obj does not exist",
        ),
        (URDF.replace("continuous", "revolute"), "<limit>"),
    ],
    ids=["missing", "cut short", "mesh", "no limit"],
)
def test_a_bad_urdf_is_refused(source, message):
    with pytest.raises(dl.InputError, match=message):
        floored().add_urdf(source)


def test_labels_of_a_simulated_mechanism_are_fitted_and_then_marked():
    class Shot(Bars):
        def variables(self):
            def reach(push):
                return self.fresh_world().fly((0, 0, dl.GRAVITY / 2), (push, 0, 0))[-1][0]

            return [super().variables()[0], dl.Variable(REACH, ["short", "long"], mechanism=reach)]

        def build(self, world):
            world.floor(*self.scm[REACH].range, zones=self.scm[REACH].boundaries, tile=100)

    scene = Shot()
    tiles = scene.fresh_world().scenery
    (boundary,) = scene.scm[REACH].boundaries
    assert boundary == pytest.approx(4, abs=0.3)
    low, high = scene.scm[REACH].range
    assert 2 * tiles[:, HALF].sum() == pytest.approx(high - low)
    assert 2 * tiles[-1, HALF] == pytest.approx(high - boundary)


def test_a_ray_finds_every_part_of_a_new_body_and_the_way_it_faces():
    world = dl.World(lambda world: None)
    world.fix(dl.box((x, -2, 0), (1, 0.1, 1), turn=turn) for x, turn in ((2, 45), (7, -45)))
    normals = [world.hit((x, 0, 0), (x, -5, 0)).normal for x in (2, 7)]
    assert np.allclose(normals, np.array([(-1, 1, 0), (1, 1, 0)]) / math.sqrt(2), atol=1e-3)
    assert world.hit((4, 0, 0), (4, -5, 0)) is None


@pytest.mark.parametrize("restitution", [0, 0.7, 1])
def test_balls_touch_and_part_by_their_restitution(restitution):
    world = dl.World(lambda world: None)
    balls = [
        world.add(dl.sphere((0, 0, 0), 0.5), at=(x, 0, 0), mass=1, restitution=restitution) for x in (0, 1.2)
    ]
    balls[0].push((2, 0, 0))
    touches = []
    for _ in range(60):
        world.step()
        touches += world.contacts()
    assert {touches[0].first, touches[0].second} == set(balls) and abs(touches[0].normal[0]) > 0.99
    assert balls[1].velocity[0] - balls[0].velocity[0] == pytest.approx(2 * restitution**2, abs=0.15)


def test_a_body_is_turned_as_a_box_is():
    world = dl.World(lambda world: None)
    world.add(dl.box((0, 0, 0), (3, 2, 1))).move((1, 2, 3), 20, turn=50)
    assert np.allclose(world.shapes(), pack([dl.box((1, 2, 3), (3, 2, 1), tilt=20, turn=50)]), atol=1e-6)


def made_through_bullet(**look):
    def stage(self, world, state):
        bullet = world.bullet
        for x, name in enumerate(state.values):
            visual = bullet.createVisualShape(bullet.GEOM_SPHERE, radius=0.5, **look)
            bullet.createMultiBody(0, -1, visual, (3 * x, 0, state[name]))

    return type("Direct", (Bars,), {"stage": stage})


def test_a_body_made_through_bullet_is_drawn_and_lasts_for_one_state(tmp_path):
    scene = dl.load_scene(made_through_bullet(rgbaColor=(1, 0, 0, 1)))
    for seed in (0, 1):
        values = scene.scm.sample(seed).values
        shapes = scene.observe(dl.State(values, {})).shapes
        assert (
            shapes[:, CENTRE + 2] == pytest.approx(list(values.values())) and (shapes[:, COLOUR] == 1).all()
        )


def test_one_that_cannot_be_drawn_is_named_and_gives_no_identical_pictures(tmp_path, caplog):
    with pytest.raises(dl.CheckFailed, match="draws the same picture before and after"):
        dl.generate(made_through_bullet(), 2, size=96, style="flat", out=tmp_path / "a.h5")
    assert caplog.text.count("made through world.bullet is not drawn") == 1


def test_the_earliest_rows_failure_is_raised_though_rows_are_staged_together(tmp_path):
    class Blank(Bars):
        stagings = itertools.count()

        def admits(self, values):
            return True

        def stage(self, world, state):
            return {REACH: math.nan} if next(self.stagings) == 5 else None

    with pytest.raises(dl.CheckFailed, match="draws the same picture before and after"):
        dl.generate(Blank, 4, size=96, style="flat", out=tmp_path / "a.h5")


def test_a_change_behind_a_wall_gives_no_identical_pictures_either(cli, tmp_path):
    wall = "world.mark(dl.box((0, -3, 0), (60, 0.1, 60), 'white'))"
    file = scaffold(tmp_path, ("def build(self, world):\n", f"def build(self, world):\n        {wall}\n"))
    done = cli("generate", file, "-n", 2, "--size", 96, "-o", tmp_path / "a.h5")
    assert done.code == 1 and "draws the same picture before and after" in done.err
