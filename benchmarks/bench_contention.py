"""How much slower a model on the CPU runs while other jobs hold the cores, beside what its share explains.

The work is the demo's six questions in text, each time in a fresh process with an empty cache. It runs once
on a quiet machine and once beside a busy process for each core, for a user who has not imported torch and
for one who has. `--quick` uses a small random model, and only shows that the script works.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import joblib

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
WORK = {
    "hf": "dolab.horizon('mirrors', 'hf:' + model, out='run', state='text', scoring='structured', "
    "questions=n)",
    "probe": "dolab.evaluate(dolab.generate('pendulum', 10, size=96, style='flat', out='a.h5'), "
    "'baseline:probe', 'run', tasks='target')",
}
BUSY = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**6))"


def seconds(code, busy):
    """The time of a script beside so many busy processes, under none of the caller's thread settings."""
    own = {
        name: x for name, x in os.environ.items() if not name.startswith(("OMP_", "GOMP_", "KMP_", "MKL_"))
    }
    with tempfile.TemporaryDirectory() as folder, ExitStack() as others:
        for _ in range(busy):
            others.callback(others.enter_context(subprocess.Popen([sys.executable, "-c", BUSY])).kill)
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", code], cwd=folder, env=own | {"DOLAB_CACHE": folder}, check=True
        )
        return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--work", choices=WORK, default="hf")
    parser.add_argument("--first", choices=["dolab", "torch"], help="only with this imported first")
    arguments = parser.parse_args()
    cores = joblib.cpu_count()
    with tempfile.TemporaryDirectory() as folder:
        model, questions = SMOLVLM, 6
        if arguments.quick:
            from tiny_vlm import save_tiny_vlm

            model, questions = save_tiny_vlm(folder), 1
        for first in [arguments.first] if arguments.first else ["dolab", "torch"]:
            code = f"import {first}, dolab; model, n = {model!r}, {questions}; {WORK[arguments.work]}"
            quiet, contended = seconds(code, 0), seconds(code, cores)
            print(
                f"{arguments.work}, {first} imported first: quiet {quiet:.1f} s, beside {cores} busy "
                f"processes {contended:.1f} s, {contended / quiet:.1f}x where half of the cores explain 2x",
                flush=True,
            )


if __name__ == "__main__":
    main()
