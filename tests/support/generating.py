"""For tests of generating: scene files that can be slowed and broken, and commands run as real processes."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import h5py
import numpy as np
import psutil

SMALL = {"size": 96, "style": "flat"}
FLAGS = ("--size", 96, "--style", "flat")
DOLAB = (sys.executable, "-m", "dolab.cli")

# A built-in scene under its own name, so that it gives the built-in scene's fingerprint.
SCENE = """\
import os
import time
from pathlib import Path

from dolab.simulators.scenes.{name} import {parent}


class Watched({parent}):
    def observe(self, state):
        if folder := os.environ.get("WITNESSES"):
            Path(folder, str(os.getpid())).touch()
        if Path(os.environ.get("BRAKE", "no such file")).exists():
            time.sleep(0.02)
        {hook}
        return super().observe(state)
"""


def scene_file(folder, name="pendulum", hook="pass"):
    path = folder / "my scenes" / f"watched {name}.py"
    path.parent.mkdir(exist_ok=True)
    path.write_text(SCENE.format(name=name, parent=name.title(), hook=hook))
    return path


def stored(path):
    """All that plain h5py finds in a file, but for where its scene came from."""
    with h5py.File(path, "r", locking=False) as file:
        found = {
            f"@{key}": value for key, value in file.attrs.items() if key not in ("config", "notes_digest")
        }
        names = []
        file.visit(names.append)
        for name in names:
            if isinstance(file[name], h5py.Dataset):
                found[name] = (file[name].shape, hash(np.asarray(file[name]).tobytes()))
    return found


def parts(out):
    return sorted(out.with_name(out.name + ".parts").glob("*.npz"))


def names(folder):
    return sorted(entry.name for entry in folder.iterdir() if entry.name != "my scenes")


class Stop(Exception):
    pass


def stop_at(rows):
    """A progress callback that cuts a run short."""

    def progress(done, total):
        if done >= rows:
            raise Stop

    return progress


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def started(*command, cwd=None, **environment):
    """A process that is ended, with its children, when the block is."""
    process = subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=cwd,
        env=os.environ | {key: str(value) for key, value in environment.items()},
    )
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    for child in psutil.Process(process.pid).children():
                        child.kill()
                process.kill()
