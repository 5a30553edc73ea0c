import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dolab.datasets.generation.sampling import draw
from dolab.simulators.appearance import BACKDROP, MAX_EXTENT
from dolab.simulators.camera import Camera
from dolab.simulators.loading import BUILT_IN, load_scene
from dolab.simulators.render.geometry import extent
from dolab.simulators.render.renderer import Renderer
from dolab.simulators.shapes import STYLES, box, cylinder, pack, rod, sphere
from dolab.simulators.text import text

CAMERA = Camera(centre=(0, 2), width=10, elevation=20, flat_depth=0.4)
NOTHING = pack([])


def picture(shapes, style, size=200, *, scenery=NOTHING, shadows=True, camera=CAMERA):
    return Renderer(scenery, camera, style, size, shadows=shadows).draw(pack(shapes), {}).astype(int)


@st.composite
def shapes(draw):
    def point():
        return draw(st.floats(-3, 3)), draw(st.floats(-2, 2)), draw(st.floats(1, 4))

    size, colour = draw(st.floats(0.1, 0.9)), draw(st.sampled_from(["red", "navy", "green"]))
    finish = draw(st.sampled_from(["matte", "gloss", "metal", "paint", "water"]))
    return draw(
        st.sampled_from(
            [
                sphere(point(), size, colour, finish=draw(st.sampled_from([finish, "glow"]))),
                rod(point(), point(), size, colour, finish=finish),
                cylinder(point(), point(), size, colour, finish=finish),
                box(point(), (3 * size, size, 1), colour, tilt=draw(st.floats(0, 180)), finish=finish),
            ]
        )
    )


@given(st.lists(shapes(), min_size=2, max_size=5))
def test_redrawing_what_changed_equals_drawing_everything(some):
    floor = box((0, 0, -0.2), (9, 6, 0.4), "silver")
    renderer = Renderer(pack([floor]), CAMERA, "studio", 180, shadows=True)
    renderer.draw(pack(some[:-1]), {})
    everything = picture([], "studio", 180, scenery=pack([floor, *some[1:]]))
    if min(shape.centre[2] - sum(shape.half) for shape in some) > -0.4:  # else the ground lies lower there
        assert np.array_equal(renderer.draw(pack(some[1:]), {}), everything)
    assert np.array_equal(
        renderer.draw(pack(some[1:]), {}), picture(some[1:], "studio", 180, scenery=pack([floor]))
    )


@given(st.lists(shapes(), min_size=3, max_size=5))
def test_a_picture_keeps_nothing_of_another_backdrop(some):
    scenery = pack([box((0, 0, -0.2), (5, 4, 0.4), "silver"), some[0]])
    used, fresh = (Renderer(scenery, CAMERA, "studio", 180, shadows=True) for _ in range(2))
    used.draw(pack(some[1:-1]), {BACKDROP: 0})
    assert np.array_equal(*(each.draw(pack(some[1:]), {BACKDROP: 1}) for each in (used, fresh)))


@given(shapes())
def test_extent_tells_how_near_the_edge_a_shape_is_drawn(shape):
    shape = shape._replace(finish=0, half=tuple(max(half, 0.1) for half in shape.half))
    reached = 0
    for style in STYLES:
        drawn = np.abs(picture([shape], style, shadows=False) - picture([], style)).max(axis=2) > 8
        reached = max(reached, (np.abs(np.argwhere(drawn) - 99.5).max() + 0.5) / 100)
    assert extent(pack([shape]), CAMERA.packed) == pytest.approx(reached, abs=0.03)


@pytest.mark.parametrize("style", STYLES)
def test_left_is_the_viewers_left_and_near_hides_far(style):
    level = Camera(centre=(0, 0), width=10, elevation=0)
    near, far = sphere((-3, -1, 3), 1, "red"), sphere((-3, 2, 3), 1, "blue")
    for order in ([near, far], [far, near]):
        red, _, blue = picture(order, style, camera=level)[40, 40]
        assert red > blue + 80


@pytest.mark.parametrize("style", STYLES)
def test_a_ball_shows_through_water_and_glass(style):
    vessel = [
        cylinder((0, 0, 0), (0, 0, 5), 2, "#4fb3f0", finish="water"),
        cylinder((0, 0, 0), (0, 0, 6), 2.1, "white", finish="glass"),
    ]
    red, _, blue = picture([sphere((0, 0, 2), 1, "red"), *vessel], style)[100, 100]
    assert red > blue + 50
    red, _, blue = picture(vessel, style)[100, 100]
    assert blue > red + 50


@pytest.mark.parametrize("style", STYLES)
def test_a_glowing_lamp_has_a_halo(style):
    beside = (100, 124)
    lit, unlit = (
        picture([sphere((0, 0, 2), 1, "red", finish=f)], style, shadows=False) for f in ("glow", "gloss")
    )
    assert np.array_equal(unlit[beside], picture([], style)[beside])
    assert lit[beside][1] < unlit[beside][1] - 20


def test_a_scene_can_forbid_the_renderers_shadows():
    ball, floor = [sphere((0, 0, 3), 0.7, "red")], pack([box((0, 0, -0.2), (9, 8, 0.4), "white")])
    below = slice(105, None)
    bare = picture([], "studio", scenery=floor, shadows=False)[below]
    assert np.array_equal(picture(ball, "studio", scenery=floor, shadows=False)[below], bare)
    assert (bare - picture(ball, "studio", scenery=floor)[below])[:45].max() > 30


@pytest.mark.parametrize("name", BUILT_IN)
def test_scenery_is_in_frame_and_every_size_shows_the_same_picture(name):
    scene = load_scene(name, {"appearance": False})
    assert scene.camera.extent(scene.fresh_world().scenery) < MAX_EXTENT
    staged, least = draw(scene, 0, 0).before, min(getattr(scene, "picture_size", 96), 480)
    least += least % 2  # an odd picture is centred half a pixel aside
    times = max(2, 960 // least)
    for style in STYLES:
        assert scene.render(staged, style, 101).shape == (101, 101, 3)
        shrunk = scene.render(staged, style, times * least).reshape(least, times, least, times, 3)
        # From above, flat outlines keep their width in pixels.
        allowed = 6 if style == "flat" and scene.camera.from_above else 4
        assert np.abs(shrunk.mean(axis=(1, 3)) - scene.render(staged, style, least)).mean() < allowed


@pytest.mark.parametrize("style", STYLES)
def test_from_above_y_runs_up_and_the_higher_shape_is_seen(style):
    above = Camera(centre=(10, -20), width=10, elevation=90)
    low, high = box((12, -17, 0.1), (2, 2, 0.2), "blue"), box((12, -17, 0.3), (1, 1, 0.2), "red", turn=45)
    for order in ([low, high], [high, low]):
        image = picture(order, style, camera=above)
        assert (image[40, 140].argmax(), image[55, 155].argmax()) == (0, 2) and np.ptp(image[160, 140]) < 40
    assert above.extent(pack([low])) == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("facing", "elevation"), [("up", 90), ("front", 0)])
def test_text_reads_the_right_way_round(style, facing, elevation):
    camera = Camera(centre=(0, 0), width=10, elevation=elevation)
    ink = picture(text("l", (0, 0, 0), 6, "black", facing=facing), style, camera=camera).max(axis=2) < 50
    assert ink[50, 60] and ink[160, 130] and not ink[50, 130]
