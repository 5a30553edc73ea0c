"""How often the reader of edited pictures scores true pictures, and wrong ones, as `exact`.

python benchmarks/bench_reader.py [--rows 100] [--seed 7] [--misses DIR] [SCENE ...]

All pictures but `truth` are distorted as in a run's own test. `held out` adds one of the distortions below,
none of which was used in choosing the reader's method or its thresholds. Times are CPU seconds.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from itertools import cycle, product
from pathlib import Path

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import dolab
from dolab.evaluators.editing.reading.self_test import distorted, wrong_pictures

SCENES = ["pendulum", "flow", "circuit", "ramp", "mirrors", "gates"]
SEESAW = str(Path(__file__).parents[1] / "examples" / "seesaw.py")


def rotated(picture):
    return picture.rotate(2, Image.Resampling.BICUBIC, fillcolor="black")


def vignetted(picture):
    shade = Image.radial_gradient("L").resize(picture.size).point(lambda level: level // 3)
    return Image.composite(Image.new("RGB", picture.size), picture, shade)


def hue_turned(picture):
    hue, *others = picture.convert("HSV").split()
    return Image.merge("HSV", [hue.point(lambda level: (level + 14) % 256), *others]).convert("RGB")


def posterised(picture):
    return ImageOps.posterize(picture.filter(ImageFilter.UnsharpMask(2, 150)), 4)


def rippled(picture):
    y, x = np.indices(picture.size[::-1], np.float32)
    height, wave = 0.004 * picture.width, 15 / picture.width
    places = x + height * np.sin(y * wave), y + height * np.sin(x * wave)
    return Image.fromarray(cv2.remap(np.asarray(picture), *places, cv2.INTER_LINEAR))


def captioned(picture):
    ImageDraw.Draw(picture).text(
        (4, 4), "Edited picture", "white", font_size=picture.width / 16, stroke_width=1, stroke_fill="black"
    )
    return picture


HELD_OUT = [rotated, vignetted, hue_turned, posterised, rippled, captioned]


def with_other_values(scene, pairs, pair, rng):
    """The true labels, with each value anywhere else that is clear of the boundaries."""
    while True:
        values = dict(pair.after.values)
        for variable in pair.variables:
            if variable.kind == "continuous":
                span = variable.clear_spans[variable.label_index(values[variable.name])]
                values[variable.name] = rng.uniform(*span)
        if scene.admits(values):
            shown = scene.observe(dolab.State(values, pair.noise, pairs.names))
            return Image.fromarray(scene.render(shown, pairs.style, pairs.size))


def cases(reader, rng):
    """Each picture to read, with its column, its row and whether it should score `exact`."""
    rows = list(reader.pairs)
    for pair, change in zip(rows, cycle(HELD_OUT)):
        truth = Image.fromarray(pair.after.image)
        yield "truth", pair, truth, True
        yield "distorted", pair, distorted(truth, rng), True
        yield f"held out: {change.__name__}", pair, change(distorted(truth, rng)), True
        if not reader.pairs.own_questions:
            other = with_other_values(reader.scene, reader.pairs, pair, rng)
            yield "other values", pair, distorted(other, rng), True
        for name, wrong in wrong_pictures(reader, pair, rows).items():
            yield name, pair, distorted(wrong, rng), False


def measure(reader, rng, misses, totals):
    pairs, exact, times = reader.pairs, defaultdict(list), []
    start = time.process_time()
    reader.read(pairs[0], Image.fromarray(pairs[0].before.image))
    preparation = time.process_time() - start
    for name, pair, picture, right in cases(reader, rng):
        start = time.process_time()
        labels = reader.read(pair, picture).labels
        times.append(time.process_time() - start)
        score = dolab.score_labels(pair, labels)["exact"]
        exact[name.partition(":")[0]].append(score)
        totals[name].append(score)
        if misses and score != right:
            picture.save(misses / f"{pairs.scene}-{pairs.style}-{pair.index}-{name.split()[-1]}.png")
            print(f"  row {pair.index}, {name}:", labels and dict(labels.items() - pair.after.labels.items()))
    noise = Image.fromarray(rng.integers(0, 256, (256, 256, 3), np.uint8))
    others = [noise, Image.new("RGB", (256, 256), "white"), Image.open(get_sample_data("grace_hopper.jpg"))]
    exact["no scene, unreadable"] = [reader.read(pairs[0], each).labels is None for each in others]
    return f"{counted(exact)}; {np.mean(times):.2f} s a picture, after {preparation:.0f} s"


def counted(scores):
    return ", ".join(f"{name} {sum(each):.0f}/{len(each)}" for name, each in scores.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=[*SCENES, SEESAW])
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--misses", type=Path, help="a folder for the pictures that it gets wrong")
    options, totals = parser.parse_args(), defaultdict(list)
    if options.misses:
        options.misses.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        for number, (scene, style) in enumerate(product(options.scenes, ("flat", "studio"))):
            out, seed = Path(folder, f"{number}.h5"), options.seed + number
            with dolab.generate(scene, n=options.rows, seed=seed, style=style, out=out, workers=1) as pairs:
                reader = dolab.PictureReader(pairs, scene)
                found = measure(reader, np.random.default_rng(seed), options.misses, totals)
                print(f"{pairs.scene} {style}: {found}", flush=True)
    print("all:", counted(totals))


if __name__ == "__main__":
    main()
