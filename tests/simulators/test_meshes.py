import shutil

import numpy as np
import pytest
from PIL import Image
from places import ROOT

import dolab as dl
from dolab.datasets.generation.sampling import draw
from dolab.datasets.generation.scene_code import PortableScene, digest_of, files_of
from dolab.simulators.asset_files import PYBULLET_DATA, quoted_in
from dolab.simulators.render.renderer import Renderer
from dolab.simulators.shapes import STYLES, pack

KUKA = ROOT / "examples" / "kuka.py"
CAMERA = dl.Camera(centre=(0, 0), width=4, elevation=0)
RED, GREEN, BLUE, YELLOW = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)
SQUARE = """mtllib card.mtl
v -1 0 -1\nv 1 0 -1\nv 1 0 1\nv -1 0 1
vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1
usemtl card
f 1/1 2/2 3/3 4/4
"""
URDF = """<robot name="r"><link name="l">
  <visual><geometry><mesh filename="{}"/></geometry>{}</visual>
</link></robot>"""


def card(folder, obj=SQUARE, encoding="utf-8"):
    """An upright square whose texture has another colour in each corner."""
    folder.mkdir(parents=True, exist_ok=True)
    corners = np.array([[RED, GREEN], [BLUE, YELLOW]], np.uint8)
    Image.fromarray(corners.repeat(8, 0).repeat(8, 1)).save(folder / "my card.png")
    (folder / "card.mtl").write_text("newmtl card\nmap_Kd my card.png\n", encoding, newline="\r\n")
    (folder / "card.obj").write_text(obj, encoding, newline="\r\n")
    return folder / "card.obj"


def capture(rows, style, camera=CAMERA, scenery=()):
    return Renderer(pack(scenery), camera, style, 200, shadows=True).capture(rows, {})


def corner_colours(rows, style="studio"):
    image = capture(rows, style).image
    return [tuple(255 * (image[y, x] > 100)) for y in (75, 125) for x in (75, 125)]


@pytest.mark.parametrize("style", STYLES)
def test_a_texture_is_drawn_the_right_way_round(tmp_path, style):
    file = card(tmp_path)
    assert corner_colours(pack([dl.mesh(file)]), style) == [RED, GREEN, BLUE, YELLOW]
    assert corner_colours(pack([dl.mesh(file, scale=(-1, 1, 1))]), style) == [GREEN, RED, YELLOW, BLUE]
    assert corner_colours(pack([dl.mesh(file, tilt=90)]), style) == [GREEN, YELLOW, RED, BLUE]


@pytest.mark.parametrize(
    ("obj", "encoding"),
    [(SQUARE, "utf-8-sig"), (SQUARE, "utf-16"), ("# é\n" + SQUARE + "f 1 1 2\n", "cp1252")],
)
def test_a_mesh_is_read_as_people_save_it(tmp_path, obj, encoding):
    assert corner_colours(pack([dl.mesh(card(tmp_path, obj, encoding))])) == [RED, GREEN, BLUE, YELLOW]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (" ", "\t"),
        ("\n", "\n  "),
        ("\n", "\r"),
        ("\n", " # usemtl or mtllib\n"),
        ("f 1/1 2/2 ", "f 1/1 \\\n2/2 "),
        ("f 1/1 2/2 3/3 4/4", "f -4/-4 -3/-3 -2/-2 -1/-1\nv 9 9 9\nvt 0.5"),
        ("mtllib card.mtl", "mtllib absent.mtl card.mtl"),
        ("mtllib card.mtl", "mtllib absent.mtl\nmtllib card.mtl"),
    ],
)
def test_no_line_of_an_obj_is_lost_to_its_spelling(tmp_path, old, new):
    clean, other = card(tmp_path / "clean"), card(tmp_path / "other", SQUARE.replace(old, new))
    assert dl.mesh(other).mesh == dl.mesh(clean).mesh


@pytest.mark.parametrize(
    ("line", "colours"),
    [
        ("\tmap_Kd -s 1 1 1 -clamp off -bm 0.5 my card.png # the front", [RED, GREEN, BLUE, YELLOW]),
        ('map_Kd -o 0.5 "my card.png"', [GREEN, RED, YELLOW, BLUE]),
        ("map_Kd -s 1 -1 1 my card.png", [BLUE, YELLOW, RED, GREEN]),
        ("Kd 0 1 0 # green\nnewmtl card #2\nKd 1 0 0", [GREEN] * 4),
    ],
)
def test_a_material_may_have_options_and_comments(tmp_path, line, colours):
    file = card(tmp_path)
    (tmp_path / "card.mtl").write_text(f"newmtl card\n{line}\n")
    assert corner_colours(pack([dl.mesh(file)]), "flat") == colours


def test_what_cannot_be_drawn_is_named(tmp_path, caplog):
    file = card(tmp_path, SQUARE + "g top\nsurf 0 1 0 1 1 2 3 4\n")
    (tmp_path / "my card.png").unlink()
    dl.mesh(file)
    assert "not the lines ['surf']" in caplog.text and "my card.png, which does not exist" in caplog.text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<robot", '<!-- a licence -->\n<?xml version="1.0"?>\n<robot xmlns="urn:robots"'),
        ("<link", "<!-- ---- base ---- --><link"),
        ("</robot>", '<gazebo><sensor:camera name="eye"/></gazebo></robot>'),
        (
            "</link>",
            '<visual><geometry><sphere radius="2"/></geometry>'
            '<material name="unseen"><color rgba="1 0 0 0"/></material></visual></link>',
        ),
    ],
)
def test_a_urdf_that_pybullet_loads_gives_the_shapes_that_it_draws(old, new):
    plain = URDF.format("cube.obj", "")
    ours, expected = (
        dl.World(lambda w, text=text: w.add_urdf(text)) for text in (plain.replace(old, new), plain)
    )
    assert np.array_equal(ours.shapes(), expected.shapes())


def test_a_urdf_can_give_the_texture_and_an_edit_is_noticed(tmp_path):
    file, image = card(tmp_path), tmp_path / "other.png"
    text = URDF.format(file, f'<material name="m"><texture filename="{image}"/></material>')
    for colour in (GREEN, BLUE):
        Image.new("RGB", (4, 4), colour).save(image)
        assert corner_colours(dl.World(lambda world: world.add_urdf(text)).shapes()) == [colour] * 4


@pytest.mark.parametrize("style", STYLES)
def test_a_cube_of_triangles_has_the_mask_and_depth_of_a_box(style):
    camera, turns = CAMERA.seen_from(20, 30), {"tilt": 20, "turn": 35}
    ours = capture(pack([dl.mesh("cube.obj", (0.3, 0, 0.2), scale=(2, 1, 0.5), **turns)]), style, camera)
    box = capture(pack([dl.box((0.3, 0, 0.2), (2, 1, 0.5), **turns)]), style, camera)
    assert (ours.mask > 0).sum() > 3000 and (np.abs(ours.depth - box.depth) > 1e-4).sum() <= 2


def test_rays_in_the_plane_of_a_flat_face_leave_no_dark_seam():
    scene = dl.load_scene(KUKA, {"appearance": False})
    image = scene.render(draw(scene, 3, 0).before, "studio", 200, scene.camera.seen_from(0, 90)).astype(int)
    joint = image[97:103, 24:29, 2]  # the middle of the picture runs between two links
    assert np.abs(joint[2:4].mean(axis=0) - joint[[1, 4]].mean(axis=0)).max() < 8


@pytest.mark.parametrize(
    ("urdf", "scale"),
    [("kuka_iiwa/model.urdf", 1.4), ("duck_vhacd.urdf", 20), ("humanoid/humanoid.urdf", 0.45)],
)
def test_a_urdf_is_drawn_where_pybullet_draws_it(urdf, scale):
    world = dl.World(lambda world: None)
    body = world.add_urdf(urdf, scale=scale)
    body.move((0, 0, -0.5), 10, turn=30, roll=20)
    body.set_joints(*[40] * len(body.joints))
    frame = capture(world.shapes(), "studio")
    view = np.diag([1, -1, -1, 1]) @ frame.view
    lens = world.bullet.computeProjectionMatrixFOV(np.degrees(2 * np.arctan(1 / 8)), 1, 1, 30)
    theirs = np.reshape(world.bullet.getCameraImage(200, 200, view.T.ravel(), lens)[4], (200, 200)) >= 0
    assert (theirs & (frame.mask > 0)).sum() > 0.8 * (theirs | (frame.mask > 0)).sum() > 300


def test_a_mesh_casts_a_shadow_and_redrawing_it_leaves_no_trace():
    camera, floor = CAMERA.seen_from(0, 40), [dl.box((0, 0, -0.1), (3.5, 3.5, 0.2), "white")]
    first, second = (pack([dl.mesh("duck.obj", (x, 0, 0), roll=90)]) for x in (0.6, -0.4))
    frame, bare = capture(second, "studio", camera, floor), capture(pack([]), "studio", camera, floor)
    assert ((frame.image < 0.9 * bare.image).all(axis=2) & (frame.mask == bare.mask)).sum() > 300
    renderer = Renderer(pack(floor), camera, "studio", 200, shadows=True)
    renderer.draw(first, {})
    assert np.array_equal(renderer.draw(second, {}), frame.image)


def test_a_mesh_is_solid_and_a_urdf_can_be_scenery():
    world = dl.World(lambda world: world.add_urdf("plane.urdf", scenery=True))
    block = world.add(dl.mesh("cube.obj", (0, 0, 1), scale=(2, 1, 0.5), roll=90), at=(0, 0, 1), mass=1)
    world.settle(block)
    assert world.cast((0.9, 0, 9), (0.9, 0, 0))[2] == pytest.approx(1, abs=0.01)
    assert (len(world.scenery), len(world.shapes())) == (1, 1)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, {}, "does not exist"),
        ("v 0 0 0\n", {}, "no triangles"),
        ("v 0 0 0\nf 1 2 9\n", {}, "cannot be read"),
        (SQUARE + "f 1 2\n", {}, "line 12 is 'f 1 2'"),
        (SQUARE.replace("v 1 0 1", "v 1,0 0 1"), {}, "line 4 is 'v 1,0 0 1'"),
        (SQUARE.replace("v 1 0 1", "v nan 0 1"), {}, "line 4"),
        (SQUARE, {"scale": 0}, "scale"),
        (SQUARE, {"finish": "glass"}, "opaque"),
    ],
)
def test_a_bad_mesh_is_refused(tmp_path, content, options, message):
    if content:
        (tmp_path / "bad.obj").write_text(content)
    with pytest.raises(dl.InputError, match=message):
        dl.mesh(tmp_path / "bad.obj", **options)


@pytest.mark.parametrize(
    "code",
    ['"parts/card.obj"', 'HERE / "parts" / "card.obj"', 'f"{HERE}/parts/{name}.obj"', "'/parts/card.obj'"],
)
def test_a_meshs_name_is_found_in_code(tmp_path, code):
    assert quoted_in(code, card(tmp_path / "parts").parents[1]) == [tmp_path / "parts" / "card.obj"]


def test_the_example_pushes_its_duck_as_the_model_says(tmp_path):
    pairs = dl.generate(KUKA, 4, out=tmp_path / "kuka.h5", size=96)
    assert pairs.read("after/measured")[:, 2] == pytest.approx(pairs.read("after/values")[:, 2], abs=0.05)


def test_assets_travel_with_a_scene_and_count_in_its_identity(tmp_path):
    card(tmp_path / "home" / "parts")
    file = tmp_path / "home" / "scene" / "kuka.py"
    file.parent.mkdir()
    (file.parent / "top.urdf").write_text(URDF.format("package://robot/parts/card.obj", ""))
    file.write_text(
        KUKA.read_text().replace("self.arm.name =", 'world.add_urdf("top.urdf"); self.arm.name =')
    )
    scene = dl.load_scene(file)
    portable, shapes = PortableScene.of(scene, str(file)), scene.fresh_world().shapes()
    assert portable.files["duckCM.png"] == (PYBULLET_DATA / "duckCM.png").read_bytes()

    Image.new("RGB", (4, 4)).save(tmp_path / "home" / "parts" / "my card.png")
    assert digest_of(files_of(scene)) != digest_of(portable.files)
    shutil.rmtree(tmp_path / "home")
    copy = dl.load_scene(portable.unpack(tmp_path / "worker"))
    assert [path.name for path in tmp_path.iterdir()] == ["worker"]
    assert digest_of(files_of(copy)) == digest_of(portable.files)
    assert np.array_equal(copy.fresh_world().shapes(), shapes)
