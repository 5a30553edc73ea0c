"""Redraws the manual's pictures from the scenes as they are now."""

import math
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw

import dolab
from dolab.datasets.fonts import font
from dolab.datasets.generation.sampling import draw
from dolab.datasets.show import INK
from dolab.simulators.loading import BUILT_IN

HERE = Path(__file__).parent
SIDE, GAP, CAPTION = 300, 12, 30


def first_with_target(scene, target):
    """The first row that intervenes on `target` and changes another label too."""
    for index in range(200):
        row = draw(scene, 0, index)
        before, after = (row.model.labels(side.state.values) for side in (row.before, row.after))
        if row.target == target and sum(before[name] != after[name] for name in before) > 2:
            return row
    raise LookupError(target)


def picture(scene, staged, style):
    return Image.fromarray(scene.render(staged, style, 2 * SIDE)).resize(
        (SIDE, SIDE), Image.Resampling.LANCZOS
    )


def sheet(columns, name):
    """Each column is a caption over two pictures."""
    page = Image.new("RGB", (len(columns) * (SIDE + GAP) - GAP, 2 * SIDE + GAP // 2 + CAPTION), "white")
    for number, (caption, upper, lower) in enumerate(columns):
        left = number * (SIDE + GAP)
        ImageDraw.Draw(page).text((left + SIDE / 2, CAPTION / 2), caption, INK, font(16), anchor="mm")
        page.paste(upper, (left, CAPTION))
        page.paste(lower, (left, CAPTION + SIDE + GAP // 2))
    page.save(HERE / name, optimize=True)


def puzzle(name, steps):
    """A row of a scene with steps at its own size: the question in both styles, then the counterfactual."""
    scene = dolab.load_scene(name, {"steps": steps})
    row, side = draw(scene, 0, 1), scene.picture_size
    panels = {
        "studio": (row.before, "studio"),
        "flat": (row.before, "flat"),
        f"the counterfactual, {steps} steps": (row.after, "studio"),
    }
    strip({caption: scene.render(*panel, side) for caption, panel in panels.items()}, f"{name}.png")


def puzzles():
    """A question of each scene with steps, at one size."""
    panels = {}
    for name, steps in (("mirrors", 16), ("gates", 6), ("pucks", 3)):
        scene = dolab.load_scene(name, {"steps": steps})
        pixels = scene.render(draw(scene, 0, 1).before, "studio", 1260)
        panels[f"{name}, {steps} steps"] = np.array(Image.fromarray(pixels).reduce(3))
    strip(panels, "steps.png")


def strip(panels, name, across=5):
    """Square pictures in rows, each under its caption."""
    side, across = len(next(iter(panels.values()))), min(across, len(panels))
    rows = math.ceil(len(panels) / across)
    page = Image.new("RGB", (across * (side + GAP) - GAP, rows * (side + CAPTION)), "white")
    for number, (caption, pixels) in enumerate(panels.items()):
        left, top = number % across * (side + GAP), number // across * (side + CAPTION)
        ImageDraw.Draw(page).text((left + side / 2, top + CAPTION / 2), caption, INK, font(16), anchor="mm")
        page.paste(Image.fromarray(pixels), (left, top + CAPTION))
    page.save(HERE / name, optimize=True)


def gallery():
    """Every built-in scene."""
    panels = {}
    for name in BUILT_IN:
        scene = dolab.load_scene(name)
        if isinstance(scene, dolab.PuzzleScene):
            scene = dolab.load_scene(name, {"steps": 3})
        panels[name] = np.array(picture(scene, draw(scene, 0, 2).before, "studio"))
    strip(panels, "gallery.png", across=3)


def kuka():
    scene = dolab.load_scene(HERE.parents[1] / "examples" / "kuka.py")
    staged = draw(scene, 0, 1).before
    frame = scene.capture(staged, "studio", SIDE)
    panels = {
        "studio": frame.image,
        "flat": scene.render(staged, "flat", SIDE),
        "mask": colormaps["Set3"](frame.mask, bytes=True),
        "seen_from(40, 30)": scene.render(staged, "studio", SIDE, scene.camera.seen_from(40, 30)),
    }
    strip(panels, "kuka.png")


def horizons():
    """The report's plot of three slipping baselines."""
    with TemporaryDirectory() as folder:
        runs = [
            dolab.horizon("mirrors", f"baseline:slip:{risk}", Path(folder, str(risk)), state="text")
            for risk in (0.2, 0.05, 0.01)
        ]
        dolab.report(runs, Path(folder, "report.html"), figures=folder)
        shutil.copy(next(Path(folder).glob("horizon-mirrors*.svg")), HERE / "horizon.svg")


def main():
    pairs = []
    targets = {
        "pendulum": "light position",
        "flow": "ball size",
        "circuit": "robot arm",
        "rewired": "blue lamp",
    }
    for name, target in targets.items():
        scene = dolab.load_scene(name)
        row = first_with_target(scene, target)
        pairs.append(
            (f"{name}: do({target})", *(picture(scene, side, "studio") for side in (row.before, row.after)))
        )
    sheet(pairs, "pairs.png")

    styles = []
    for name in (*targets, "ramp"):
        scene = dolab.load_scene(name)
        staged = draw(scene, 0, 2).after
        styles.append((name, *(picture(scene, staged, style) for style in ("studio", "flat"))))
    sheet(styles, "styles.png")
    kuka()
    puzzles()
    puzzle("mirrors", 8)
    gallery()
    horizons()


if __name__ == "__main__":
    main()
