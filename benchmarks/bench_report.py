"""How long a report takes: of one run, of a study with nothing new, and of 12 models at the paper's size.

    python benchmarks/bench_report.py [--models 12] [--pairs 1667] [--folder DIR]

The paper's size is 1,000 query rows of each of three scenes, on its four tasks at 0, 2, 4 and 8 shots. One
baseline is evaluated, and the models are copies of its run with some answers made right. Each time is that
of the whole command. `--folder` keeps the data and the runs, which take longer to make than the reports.
"""

import argparse
import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dolab

STYLES = {"pendulum": "studio", "flow": "flat", "circuit": "flat"}
TASKS = ["structure", "structure-paired", "target", "counterfactual"]
SKILLS = (0.3, 0.7)
STUDY = """
data.pendulum = { n = 40, style = "flat" }
data.flow = { n = 40, style = "flat" }
suites.simulated = { n = 4, size = 96, style = "flat" }
generators = { reference.generator = "baseline:reference", prior.generator = "baseline:prior" }
judges.oracle.model = "baseline:oracle"
models.oracle.model = "baseline:oracle"
models.random.model = "baseline:random"
models.blind.model = "baseline:blind"
cf.main.suite = "simulated"
evals.main = { protocol = ["paper", "strict"], graph = [true, false], shots = [0, 2] }
horizons.main = { scenes = "mirrors", state = "text", questions = 16, models = ["oracle", "random"] }
evals.thought = { tasks = "target", cot = true }
"""


def write_model(guesses, folder, skill):
    """The guessing run, but right on a share of its questions."""
    rng = random.Random(skill)
    shutil.copytree(guesses.folder, folder, dirs_exist_ok=True)
    with (folder / "records.jsonl").open("w") as lines:
        for record in guesses.records():
            if rng.random() < skill:
                record["reply"] = truth if isinstance(truth := record["answer"], str) else json.dumps(truth)
            lines.write(json.dumps(record) + "\n")
    dolab.score(folder, write=True)


def make_models(files, folder, count):
    guesses = dolab.evaluate(files, "baseline:random", folder / "random", tasks=TASKS, shots=[0, 2, 4, 8])
    for skill in SKILLS:
        write_model(guesses, folder / str(skill), skill)
    for number in range(count):
        run = shutil.copytree(folder / str(SKILLS[number % len(SKILLS)]), folder / "models" / str(number))
        (run / "run.json").write_text(json.dumps(guesses.settings | {"name": f"model-{number}"}))
        summary = json.loads((run / "summary.json").read_text())
        (run / "summary.json").write_text(json.dumps(summary | {"model": f"model-{number}"}))


def timed(*arguments):
    """The seconds that a command takes, on the clock and on the processor."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, "-m", "dolab.cli", *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return f"{time.perf_counter() - start:.1f} s, {sum(after[:2]) - sum(before[:2]):.1f} s of CPU"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", type=int, default=12)
    parser.add_argument("--pairs", type=int, default=1667)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.folder or Path(temporary)).absolute()
        files, page = [folder / f"{scene}.h5" for scene in STYLES], folder / "report.html"
        for file in (file for file in files if not file.exists()):
            dolab.generate(file.stem, arguments.pairs, style=STYLES[file.stem], out=file, workers=2).close()
        dolab.evaluate(files[0], "baseline:random", folder / "one", tasks=TASKS)
        print("one run:", timed("report", folder / "one", "-o", page, "--force"), "(target: 3)", flush=True)
        (folder / "study.toml").write_text(STUDY)
        study = ("study", folder / "study.toml", "-o", folder / "study")
        timed(*study)
        print("a study with nothing new:", timed(*study), "(target: 3)", flush=True)
        if not (folder / "models").exists():
            make_models(files, folder, arguments.models)
        runs = sorted((folder / "models").iterdir())
        print(f"{len(runs)} models:", timed("report", *runs, "-o", page, "--force"), "(target: 30)")


if __name__ == "__main__":
    main()
