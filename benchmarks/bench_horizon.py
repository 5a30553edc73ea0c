"""How well `dolab horizon` finds a horizon that is known, and how long it takes by picture.

    python benchmarks/bench_horizon.py [--only accuracy|speed] [--seeds 100] [--questions 200] [--delay 0.25]

`accuracy` runs the product's own choice of steps and its fit, on the scale and with the chance of `mirrors`,
but draws no rows. tests/evaluators/horizon/test_run.py shows that the whole command gives the same answer.

`speed` times whole runs, each in a new process, of models that are always right and so get the largest rows.
"""

import argparse
import hashlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import count, islice
from pathlib import Path

import dolab
from dolab.datasets.store.layout import QUERY, split_of
from dolab.evaluators.backends.baselines.simple import Slip
from dolab.evaluators.horizon.estimate import Outcome, estimate_horizon
from dolab.evaluators.horizon.rounds import next_round
from dolab.evaluators.tasks.answers import Labels
from dolab.scm import stream

SCALE = (1, 256)
KIND = Labels({"exit gate": tuple("BCFHKMTX")})
CHANCE = 1 / KIND.count()
HORIZONS, LIMITED_HORIZON = (3, 14, 70), 6.6
MOST_SECONDS = {"mirrors": 15, "pucks": 25}  # for 200 questions on two cores, if the model takes no time
MOST_ERROR, LEAST_COVERED = 0.15, 0.9

# Accuracy above chance, of steps / horizon. Each is one half at 1.
SHAPES = {
    "steep (logistic, slope 4)": lambda x: 1 / (1 + x**4),
    "cliff (Weibull, shape 8)": lambda x: 0.5 ** (x**8),
    "shallow (logistic, slope 0.7)": lambda x: 1 / (1 + x**0.7),
    "slip under a ceiling of 85%": lambda x: 0.85 * (0.5 / 0.85) ** x,
    "slope 3 under a ceiling of 70%": lambda x: 0.7 / (1 + 0.4 * x**3),
    "slope 2 down to a floor of 20%": lambda x: 0.2 + 0.8 / (1 + x**2 / 0.6),
}


# Whether a question is limited, from steps / horizon, whether it would be right, and a uniform draw.
LIMITS = {
    "every chain over half the horizon": lambda x, right, draw: x > 0.5,
    "wherever it would be wrong": lambda x, right, draw: not right,
    "a third of its right answers": lambda x, right, draw: right and draw < 1 / 3,
    "every chain over 4 times the horizon": lambda x, right, draw: x > 4,
    "2% of questions": lambda x, right, draw: draw < 0.02,
    "5% of questions": lambda x, right, draw: draw < 0.05,
}


def simulate(is_right, questions, scale=SCALE, is_limited=lambda steps, index: False):
    """The horizon of a model, given whether it is right about the row with some steps and index."""
    asked, outcomes = Counter(), []
    while more := next_round(outcomes, scale, questions):
        for steps, added in more.items():
            queries = (index for index in count() if split_of(index) == QUERY)
            for index in islice(queries, asked[steps], asked[steps] + added):
                limit = "time" if is_limited(steps, index) else None
                outcomes.append(
                    Outcome("mirrors", steps, CHANCE, not limit and is_right(steps, index), limit)
                )
        asked += more
    return estimate_horizon(outcomes, scale)


def slipping(risk, seed, truth=lambda steps, index: {"exit gate": "B"}):
    """`baseline:slip`. Its guesses are uniform, so one right answer serves as well as another."""

    def is_right(steps, index):
        answer = truth(steps, index)
        return Slip(risk).answer(KIND, answer, steps, f"mirrors/{seed}/{index}/0") == answer

    return is_right


def following(shape, horizon, seed):
    def is_right(steps, index):
        accuracy = CHANCE + (1 - CHANCE) * SHAPES[shape](steps / horizon)
        return stream(shape, horizon, seed, steps, index).random() < accuracy

    return is_right


def measure(shape, horizon, seeds, questions):
    """The median error, the median signed error, the share of intervals that cover, and their median span."""
    risk = 1 - 0.5 ** (1 / horizon)
    models = (slipping(risk, k) if shape == "slip" else following(shape, horizon, k) for k in range(seeds))
    found = [simulate(model, questions) for model in models]
    off_scale = {"above": math.inf, "below": 0}
    errors = [off_scale.get(each.bound, each.value) / horizon - 1 for each in found]
    intervals = [(each.low or 1e-9, each.high) for each in found]
    return (
        statistics.median(map(abs, errors)),
        statistics.median(errors),
        statistics.fmean(low <= horizon <= high for low, high in intervals),
        statistics.median(high / low for low, high in intervals),
    )


def measure_limited(limit, horizon, seeds, questions):
    """The shares that get a bound and that hold the truth, and the median result / truth and questions."""
    found = []
    for seed in range(seeds):
        is_right = slipping(1 - 0.5 ** (1 / horizon), seed)

        def is_limited(steps, index, seed=seed, is_right=is_right):
            draw = stream(limit, seed, steps, index).random()
            return LIMITS[limit](steps / horizon, is_right(steps, index), draw)

        found.append(simulate(is_right, questions, SCALE, is_limited))
    return (
        statistics.fmean(bool(each.limited_by) for each in found),
        statistics.fmean(x.low <= horizon <= x.high for x in found),
        statistics.median(each.value or each.at_least or 0 for each in found) / horizon,
        statistics.median(sum(x.n for x in each.points + each.limited_points) for each in found),
    )


def accuracy(arguments):
    met = True
    print(f"{'model':32}{'horizon':>8}{'median error':>14}{'bias':>8}{'covered':>9}{'high / low':>12}")
    for shape in ("slip", *SHAPES):
        for horizon in HORIZONS:
            error, bias, covered, span = measure(shape, horizon, arguments.seeds, arguments.questions)
            print(f"{shape:32}{horizon:8}{error:14.1%}{bias:+8.1%}{covered:9.0%}{span:12.2f}", flush=True)
            met &= shape != "slip" or (error < MOST_ERROR and covered >= LEAST_COVERED)
    print(f"\n{'slip, limited on':40}{'bounds':>8}{'true':>7}{'/ truth':>9}{'asked':>7}")
    for limit in LIMITS:
        bounds, true, share, asked = measure_limited(
            limit, LIMITED_HORIZON, arguments.seeds, arguments.questions
        )
        print(f"{limit:40}{bounds:8.0%}{true:7.0%}{share:9.2f}{asked:7.0f}", flush=True)
        met &= true >= LEAST_COVERED
    target = f"a median error under {MOST_ERROR:.0%}, and {LEAST_COVERED:.0%} of intervals covering"
    print(f"Target for slip, {target}: {'met' if met else 'MISSED'}")
    return met


def remembering(messages):
    """A slow model that is always right, since it has the oracle's replies by picture."""
    (picture,) = (part["image"] for part in messages[0]["content"] if part["type"] == "image")
    time.sleep(float(os.environ["DELAY"]))
    return Path(os.environ["REPLIES"], hashlib.sha256(picture.tobytes()).hexdigest()).read_text()


def remember(run, folder):
    replies = {(record["steps"], record["index"]): record["reply"] for record in run.records()}
    for path in run.folder.glob("*.h5"):
        with dolab.open_pairs(path) as pairs:
            for pair in pairs:
                if reply := replies.get((pairs.steps, pair.index)):
                    Path(folder, hashlib.sha256(pair.before.image.tobytes()).hexdigest()).write_text(reply)


def timed(door, scene, model, questions, out):
    """The seconds that a run takes, and the fingerprints of its files."""
    flags = ["--model", model, "--questions", str(questions), "--no-cache", "-o", str(out)]
    call = f"dolab.horizon({scene!r}, {model!r}, {str(out)!r}, questions={questions}, cache=False)"
    doors = {
        "command": ["-m", "dolab.cli", "horizon", scene, *flags],
        "Python": ["-c", f"import dolab; {call}"],
    }
    started = time.perf_counter()
    subprocess.run([sys.executable, "-P", *doors[door]], check=True, capture_output=True)
    seconds = time.perf_counter() - started
    return seconds, [file["fingerprint"] for file in json.loads((out / "run.json").read_text())["files"]]


def speed(arguments):
    questions, met = arguments.questions, True
    print(f"\n{'scene':9}{'model':9}{'through':9}{'seconds':>9}{'beside the model':>18}  rows")
    for scene, most in MOST_SECONDS.items():
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(DELAY=str(arguments.delay), REPLIES=folder)
            timed("Python", scene, "baseline:oracle", 1, Path(folder, "warm"))  # compiles the renderer
            models = {"instant": "baseline:oracle", "slow": f"python:{Path(__file__).resolve()}:remembering"}
            for name, model in models.items():
                for door in arguments.through:
                    seconds, files = timed(door, scene, model, questions, out := Path(folder, name + door))
                    own = seconds - (questions * arguments.delay if name == "slow" else 0)
                    rows = hashlib.sha256("".join(files).encode()).hexdigest()[:12]
                    print(f"{scene:9}{name:9}{door:9}{seconds:9.1f}{own:18.1f}  {rows}", flush=True)
                    met &= own <= most
                remember(dolab.Run(out), folder)
    print(f"Target, in seconds beside the model, {MOST_SECONDS}: {'met' if met else 'MISSED'}")
    return met


def main():
    parts, doors = {"accuracy": accuracy, "speed": speed}, ["command", "Python"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--questions", type=int, default=200)
    parser.add_argument("--delay", type=float, default=0.25, help="the slow model's seconds for a question")
    parser.add_argument("--through", nargs="+", choices=doors, default=doors)
    arguments = parser.parse_args()
    met = [part(arguments) for name, part in parts.items() if arguments.only in (None, name)]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
