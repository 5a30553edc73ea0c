"""Seconds for every command and for its Python call, on a small and a large input.

A command runs in a process of its own, so its time includes start-up. The Python calls share this process,
after a first round that imports what they need. Models answer at once, so the time is dolab's own.
`--seed` and `--scene` give inputs that nobody has tuned to.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

import dolab

MODEL = "python:model.py:answer"
INSTANT = "def answer(messages):\n    return 'No'\n"
STUDY = """\
[data.pairs]
file = "a.h5"
[models.random]
model = "baseline:random"
[models.blind]
model = "baseline:blind"
[evals.main]
tasks = ["target", "counterfactual"]
protocol = "strict"
"""


class Job(NamedTuple):
    name: str
    command: str
    call: Callable[[], object]
    prepare: Callable[[], object] = lambda: None


def jobs(scene: str, n: int, seed: int) -> list[Job]:
    """In an order in which each finds the files that it reads. `n` is the rows of the data file."""
    few, questions = max(2, n // 50), max(24, n * 200 // 1667)

    def shards() -> None:
        for place in range(2):
            dolab.generate(scene, n, seed=seed, style="flat", size=96, shard=(place, 2), out=f"{place}.h5")

    def replies() -> None:
        rows = pq.read_table("questions/questions.parquet", columns=["id", "answer"]).to_pylist()
        lines = (json.dumps({"id": row["id"], "reply": row["answer"]}) + "\n" for row in rows)
        Path("replies.jsonl").write_text("".join(lines))

    def export(format: str) -> Job:
        return Job(
            f"export {format}",
            f"export a.h5 --format {format} -o {format}",
            lambda: dolab.export("a.h5", format=format, out=format),
        )

    def evaluate(name: str, model: str) -> Job:
        return Job(
            f"eval, {name}",
            f"eval a.h5 --model {model} -o {name}",
            lambda: dolab.evaluate("a.h5", model, name),
        )

    def horizon(puzzle: str) -> Job:
        return Job(
            f"horizon {puzzle}",
            f"horizon {puzzle} --model {MODEL} --questions {questions} --seed {seed} -o {puzzle}",
            lambda: dolab.horizon(puzzle, MODEL, puzzle, questions=questions, seed=seed),
        )

    study = Job("study", "study study.toml -o study", lambda: dolab.study("study.toml", "study"))
    return [
        Job("scenes", "scenes", dolab.scenes),
        Job("new-scene", "new-scene toss", lambda: dolab.new_scene("toss")),
        Job("check-scene", f"check-scene {scene}", lambda: dolab.check_scene(scene)),
        Job("templates", "templates -o templates", lambda: dolab.write_templates("templates")),
        Job(
            "generate",
            f"generate {scene} -n {n} --seed {seed} -o a.h5",
            lambda: dolab.generate(scene, n, seed=seed, out="a.h5"),
        ),
        Job(
            "generate paper",
            f"generate paper -n {n} --seed {seed} -o paper",
            lambda: dolab.generate_recipe("paper", n=n, seed=seed, out="paper"),
        ),
        Job(
            "generate --from",
            "generate --from a.h5 --style flat --size 96 -o b.h5",
            lambda: dolab.regenerate("a.h5", style="flat", size=96, out="b.h5"),
        ),
        Job("merge", "merge 0.h5 1.h5 -o c.h5", lambda: dolab.merge(["0.h5", "1.h5"], out="c.h5"), shards),
        Job("info", "info a.h5", lambda: dolab.info("a.h5")),
        Job("show", "show a.h5 -o a.png", lambda: dolab.show("a.h5", "a.png")),
        Job("audit", "audit a.h5", lambda: dolab.audit("a.h5")),
        *map(export, ("parquet", "png", "causalvlbench", "edits", "questions")),
        evaluate("oracle", "baseline:oracle"),
        evaluate("python", MODEL),
        Job("score", "score oracle", lambda: dolab.score("oracle")),
        Job(
            "score replies",
            "score replies.jsonl --questions questions -o scored",
            lambda: dolab.score_replies("replies.jsonl", "questions", "scored"),
            replies,
        ),
        Job("compare", "compare oracle python", lambda: dolab.compare("oracle", "python")),
        *map(horizon, ("mirrors", "gates", "pucks")),
        Job(
            "edit",
            f"edit a.h5 --editor baseline:truth --limit {few} -o edited",
            lambda: dolab.edit("a.h5", "baseline:truth", "edited", limit=few),
        ),
        Job(
            "cf build",
            f"cf build simulated -n {few} --seed {seed} -o suite.h5",
            lambda: dolab.build_suite("simulated", n=few, seed=seed, out="suite.h5"),
        ),
        Job(
            "cf run",
            "cf run suite.h5 --generator baseline:prior --judge baseline:oracle -o prior",
            lambda: dolab.run_suite("suite.h5", "baseline:prior", "baseline:oracle", out="prior"),
        ),
        Job(
            "cf calibrate",
            "cf calibrate suite.h5 --judge baseline:oracle -o calibration",
            lambda: dolab.calibrate_judge("suite.h5", "baseline:oracle", "calibration"),
        ),
        Job("cf score", "cf score prior", lambda: dolab.score_suite("prior")),
        Job(
            "report",
            "report oracle python prior -o report.html",
            lambda: dolab.report(["oracle", "python", "prior"], "report.html"),
        ),
        study,
        study._replace(name="study, nothing new"),
        Job(
            "demo",
            f"demo --model {MODEL} --limit {few} -o demo",
            lambda: dolab.demo("demo", model=MODEL, limit=few),
        ),
    ]


def as_command(job: Job) -> None:
    done = subprocess.run([sys.executable, "-m", "dolab.cli", *shlex.split(job.command)], capture_output=True)
    if done.returncode:
        sys.exit(f"dolab {job.command} failed:\n{done.stderr.decode()}")


def seconds_of(work: list[Job], run: Callable[[Job], object]) -> list[float]:
    taken = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["DOLAB_CACHE"] = str(Path(folder, "cache"))
        Path("model.py").write_text(INSTANT)
        Path("study.toml").write_text(STUDY)
        for job in work:
            job.prepare()
            began = time.perf_counter()
            run(job)
            taken.append(time.perf_counter() - began)
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[50, 1667], help="of each size of input")
    parser.add_argument("--scene", default="flow")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--doors", nargs="+", choices=["command", "Python"], default=["command", "Python"])
    options = parser.parse_args()
    doors = {"command": as_command, "Python": lambda job: job.call()}
    first = jobs(options.scene, 20, options.seed)
    seconds_of(first, doors["Python"])
    columns = {
        f"{door}, {n:,}": seconds_of(jobs(options.scene, n, options.seed), doors[door])
        for door in options.doors
        for n in options.rows
    }
    print(f"{'seconds':20}", *(f"{name:>15}" for name in columns))
    for job, *taken in zip(first, *columns.values(), strict=True):
        print(f"{job.name:20}", *(f"{seconds:15.2f}" for seconds in taken))


if __name__ == "__main__":
    main()
