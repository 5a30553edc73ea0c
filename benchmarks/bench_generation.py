"""How fast pairs are generated, against other ways of drawing the same scenes.

Our side is end to end: sampling, physics, drawing, compression, hashing and writing. Its rate is the slope
between a short run and a long one, which leaves start-up out. The baselines are timed for drawing alone,
from shapes that are staged already. The sides alternate, and each figure is the median of the rounds.

MuJoCo needs `pip install -e '.[bench]'` and OSMesa (on Debian, `apt install libosmesa6`).
It may use every core.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.patches import Polygon
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import dolab
from dolab.datasets.generation.sampling import draw
from dolab.simulators import shapes as s
from dolab.simulators.camera import DISTANCE
from dolab.simulators.meshes import MESHES, NORMALS, OWN_COLOUR, TEXTURE
from dolab.simulators.physics.bullet import Client
from dolab.simulators.render.shading import KEY_LIGHT

KUKA = str(Path(__file__).parents[1] / "examples" / "kuka.py")
FIELD_OF_VIEW = np.degrees(2 * np.arctan(0.5 / DISTANCE))
SCENES = ("pendulum", "flow", "circuit", KUKA)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def ours(
    scene: str,
    style: s.Style,
    size: int,
    rows: tuple[int, int],
    folder: Path,
    workers: int = 1,
    layers: tuple[str, ...] = (),
) -> float:
    """Seconds an image."""

    def run(n: int) -> float:
        out = folder / "pairs.h5"
        out.unlink(missing_ok=True)
        return seconds(
            lambda: dolab.generate(
                scene, n, out=out, style=style, size=size, workers=workers, layers=layers
            ).close()
        )

    return (run(rows[1]) - run(rows[0])) / (2 * (rows[1] - rows[0]))


def outline(row: s.Rows, depth: float) -> s.Rows:
    """A shape's silhouette in the flat view."""
    half, axes = row[s.HALF : s.HALF + 3], row[s.AXES : s.AXES + 9].reshape(3, 3)
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    ends = np.array([[0, 0, -1], [0, 0, 1]])
    if row[s.KIND] == s.BOX:
        points = (np.indices((2, 2, 2)).reshape(3, -1).T * 2 - 1) * half @ axes
    elif row[s.KIND] == s.CYLINDER:
        points = (ring[:, None] + ends).reshape(-1, 3) * half @ axes
    else:
        straight = ends * half @ axes * (row[s.KIND] == s.CAPSULE)
        points = (ring[:, None, [0, 2, 1]] * half[0] + straight).reshape(-1, 3)
    flat = (points + row[s.CENTRE : s.CENTRE + 3]) @ [[1, 0], [0, depth], [0, 1]]
    return flat[ConvexHull(flat, qhull_options="QJ").vertices]


def colour(row: s.Rows) -> list[float]:
    return [*row[s.COLOUR : s.COLOUR + 3], 0.3 if row[s.FINISH] in (s.GLASS, s.WATER) else 1.0]


def with_matplotlib(scene: dolab.Scene, images: int, folder: Path) -> float:
    """As CausalVLBench does: axes on a reused figure, a patch for each object, and a PNG file for each image.

    The many marks of our scenery are given as one collection, which is the cheapest way to draw them.
    """
    camera, figure = scene.camera, plt.figure(figsize=(1, 1))

    def polygons(rows: s.Rows) -> list[tuple[s.Rows, list[float]]]:
        return [
            (outline(row, camera.flat_depth), colour(row)) for row in rows if row[s.ONLY] != s.STUDIO_ONLY
        ]

    corners, colours = zip(*polygons(scene.fresh_world().scenery), strict=True)
    staged = [polygons(draw(scene, 0, index).before.shapes) for index in range(images + 1)]

    def save(objects: list[tuple[s.Rows, list[float]]]) -> None:
        axes = figure.add_axes((0, 0, 1, 1))
        axes.add_collection(PolyCollection(corners, facecolors=colours), autolim=False)
        for points, fill in objects:
            axes.add_artist(Polygon(points, facecolor=fill))
        x, z = camera.centre
        axes.set(
            xlim=(x - camera.width / 2, x + camera.width / 2),
            ylim=(z - camera.width / 2, z + camera.width / 2),
        )
        axes.axis("off")
        figure.savefig(folder / f"{scene.name}-matplotlib.png", dpi=96)
        figure.clear()

    taken = [seconds(lambda objects=objects: save(objects)) for objects in staged]
    plt.close(figure)
    return statistics.mean(taken[1:])


def studio_shapes(scene: dolab.Scene, index: int) -> s.Rows:
    rows = np.concatenate([draw(scene, 0, index).before.shapes, scene.fresh_world().scenery])
    return rows[rows[:, s.ONLY] != s.FLAT_ONLY]


def rotation(row: s.Rows) -> s.Rows:
    """A shape's quaternion: x, y, z and w."""
    return Rotation.from_matrix(row[s.AXES : s.AXES + 9].reshape(3, 3).T).as_quat()


def with_tiny_renderer(scene: dolab.Scene, images: int, folder: Path) -> float:
    """Only the call to getCameraImage is timed, with shadows and without a segmentation mask."""
    bullet, camera, taken = Client(), scene.camera, []
    kinds = [bullet.GEOM_SPHERE, bullet.GEOM_CAPSULE, bullet.GEOM_CYLINDER, bullet.GEOM_BOX, bullet.GEOM_MESH]
    distance, pitch = DISTANCE * camera.width, np.radians(camera.elevation)
    target = np.array([camera.centre[0], 0, camera.centre[1]])
    view = bullet.computeViewMatrix(
        target + distance * np.array([0, -np.cos(pitch), np.sin(pitch)]), target, (0, 0, 1)
    )
    lens = bullet.computeProjectionMatrixFOV(FIELD_OF_VIEW, 1, 1, 2 * distance)

    def shoot() -> np.ndarray:
        return bullet.getCameraImage(
            256,
            256,
            view,
            lens,
            lightDirection=KEY_LIGHT,
            lightDistance=distance,
            shadow=1,
            renderer=bullet.ER_TINY_RENDERER,
            flags=bullet.ER_NO_SEGMENTATION_MASK,
        )[2]

    for index in range(max(1, images // 4)):
        bullet.resetSimulation()
        for row in studio_shapes(scene, index):
            half = row[s.HALF : s.HALF + 3]
            source = {}
            if mesh := MESHES.get(row[s.SOURCE]):
                scale = half / mesh.half
                source = {
                    "fileName": str(mesh.file),
                    "meshScale": scale,
                    "visualFramePosition": -mesh.centre * scale,
                }
            visual = bullet.createVisualShape(
                kinds[int(row[s.KIND])],
                radius=half[0],
                halfExtents=half,
                length=2 * half[2],
                rgbaColor=colour(row),
                **source,
            )
            bullet.createMultiBody(0, -1, visual, row[s.CENTRE : s.CENTRE + 3], rotation(row))
        plt.imsave(folder / f"{scene.name}-tiny.png", np.reshape(shoot(), (256, 256, 4)).astype(np.uint8))
        taken += [seconds(shoot) for _ in range(4)]
    return statistics.mean(taken)


def has_mujoco() -> bool:
    os.environ["MUJOCO_GL"] = "osmesa"
    try:
        import mujoco

        mujoco.GLContext(64, 64).free()
    except Exception as error:  # without OSMesa, PyOpenGL raises whatever it meets first
        print(
            f"MuJoCo is left out, since it or OSMesa is missing ({error!r}). `--help` says what to install."
        )
        return False
    return True


def with_mujoco(scene: dolab.Scene, images: int, folder: Path) -> float:
    """Only drawing is timed, with a small shadow map, coarse round shapes, and no textures or smoothing."""
    import mujoco

    camera, kind, taken = scene.camera, mujoco.mjtGeom, []
    kinds = [kind.mjGEOM_SPHERE, kind.mjGEOM_CAPSULE, kind.mjGEOM_CYLINDER, kind.mjGEOM_BOX, kind.mjGEOM_MESH]
    view = mujoco.MjvCamera()
    view.lookat, view.distance = camera.target, DISTANCE * camera.width
    view.azimuth, view.elevation = 90, -camera.elevation
    for index in range(max(1, images // 4)):
        spec = mujoco.MjSpec.from_string(f"""<mujoco>
            <statistic extent="{camera.width}" center="{" ".join(map(str, camera.target))}"/>
            <visual>
                <global offwidth="256" offheight="256" fovy="{FIELD_OF_VIEW}"/>
                <quality shadowsize="512" offsamples="0" numslices="12" numstacks="6" numquads="1"/>
                <map znear="1" shadowclip="0.6"/>
                <headlight ambient="0.4 0.4 0.4" diffuse="0.2 0.2 0.2"/>
            </visual>
        </mujoco>""")
        spec.worldbody.add_light(
            type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
            pos=np.add(camera.target, np.multiply(KEY_LIGHT, 2 * camera.width)),
            dir=np.negative(KEY_LIGHT),
            castshadow=scene.shadows,
        )
        for number, row in enumerate(studio_shapes(scene, index)):
            half, place = row[s.HALF : s.HALF + 3], row[s.CENTRE : s.CENTRE + 3]
            geom = spec.worldbody.add_geom(pos=place, quat=np.roll(rotation(row), 1), rgba=colour(row))
            geom.type, geom.size, geom.contype, geom.conaffinity = kinds[int(row[s.KIND])], half, 0, 0
            if mesh := MESHES.get(row[s.SOURCE]):
                corners = mesh.triangles[:, :NORMALS].reshape(-1, 3) * half
                points, faces = np.unique(corners, axis=0, return_inverse=True)
                geom.meshname = spec.add_mesh(
                    name=str(number), uservert=points.ravel(), userface=faces.ravel()
                ).name
                if tuple(row[s.COLOUR : s.COLOUR + 3]) == s.UNPAINTED:
                    geom.rgba[:3] = mesh.triangles[0, OWN_COLOUR:TEXTURE]
            elif row[s.KIND] == s.CYLINDER and half[0] != half[1]:  # a spot on the ground
                geom.type = kind.mjGEOM_ELLIPSOID
            elif row[s.KIND] in (s.CAPSULE, s.CYLINDER):
                geom.size = half[0], max(half[2], 1e-6), 0
        model = spec.compile()
        mujoco.mj_forward(model, data := mujoco.MjData(model))
        with mujoco.Renderer(model, 256, 256) as renderer:
            renderer.update_scene(data, view)
            plt.imsave(folder / f"{scene.name}-mujoco.png", renderer.render())
            taken += [seconds(renderer.render) for _ in range(4)]
    return statistics.mean(taken)


def start_up(folder: Path, rounds: int) -> None:
    out = str(folder / "one.h5")
    commands = {
        "generate, one pair": ["generate", "pendulum", "-n", "1", "-o", out, "--force"],
        "--help": ["--help"],
        "info": ["info", out],
    }
    for name, words in commands.items():
        command = [sys.executable, "-m", "dolab.cli", *words]
        taken = [
            seconds(lambda c=command: subprocess.run(c, check=True, capture_output=True))
            for _ in range(rounds)
        ]
        print(f"start-up of dolab {name}: {statistics.median(taken):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only check that the script works")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the baselines' pictures")
    parser.add_argument(
        "--memory", action="store_true", help="instead, 100,000 rows with every option on against 10,000"
    )
    arguments = parser.parse_args()
    if arguments.memory:  # from a small process, since a command's peak memory would count this one's
        command = [sys.executable, Path(__file__).with_name("bench_scaling.py"), "--every-option"]
        sys.exit(subprocess.run([*command, *["--quick"] * arguments.quick]).returncode)
    rounds, scale = (1, 10) if arguments.quick else (5, 1)
    plt.switch_backend("Agg")
    mujoco_works = has_mujoco()
    print(f"{'work':<34}{'scene':<10}{'baseline ms':>12}{'dolab ms':>10}{'ratio':>8}  range")
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        for name in SCENES:
            scene = dolab.load_scene(name)
            for style in s.STYLES:  # compiles the renderers if they are not cached
                ours(name, style, 96, (1, 2), folder)
            # Both runs of two workers last some seconds, which keeps the second's start out of the slope.
            second = max(50, round(0.5 / ours(name, "studio", 256, (20, 100), folder))) // scale
            taken: dict[str, list[tuple[float, float]]] = {}
            for _ in range(rounds):
                tiny = with_tiny_renderer(scene, 24 // scale, folder)
                one = ours(name, "studio", 256, (second // 2, 5 * second), folder)
                layered = ours(
                    name, "studio", 256, (second // 2, 5 * second), folder, layers=("mask", "depth")
                )
                two = ours(name, "studio", 256, (3 * second, 12 * second), folder, workers=2)
                sides = {
                    "studio 256 px, getCameraImage": (tiny, one),
                    "with mask and depth, without": (layered, one),
                    "two workers, one worker": (one, two),
                }
                if mujoco_works:
                    sides["studio 256 px, MuJoCo"] = (
                        with_mujoco(scene, 24 // scale, folder),
                        ours(name, "studio", 256, (second // 2, 5 * second), folder),
                    )
                if name != KUKA:  # matplotlib has no meshes
                    sides["flat 96 px, matplotlib"] = (
                        with_matplotlib(scene, 100 // scale, folder),
                        ours(name, "flat", 96, (200 // scale, 3000 // scale), folder),
                    )
                for work, pair in sides.items():
                    taken.setdefault(work, []).append(pair)
            for work, pairs in taken.items():
                theirs, own = (1000 * statistics.median(side) for side in zip(*pairs, strict=True))
                ratios = [baseline / dolab_side for baseline, dolab_side in pairs]
                spread = f"{statistics.median(ratios):>7.2f}x  {min(ratios):.2f} to {max(ratios):.2f}"
                print(f"{work:<34}{scene.name:<10}{theirs:>12.2f}{own:>10.2f}{spread}", flush=True)
        start_up(folder, 2 * rounds - 1)


if __name__ == "__main__":
    main()
