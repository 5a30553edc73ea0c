"""Real processes: workers, signals, full disks and a Dask cluster, all on this machine."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import wait
from contextlib import ExitStack
from pathlib import Path

import h5py
import psutil
import pytest
from generating import DOLAB, FLAGS, SMALL, is_gone, names, parts, scene_file, started, stored, wait_for
from PIL import Image
from places import ROOT

import dolab
from dolab.core import pool
from dolab.datasets.generation import cluster
from dolab.datasets.generation import generate as generating
from dolab.datasets.store import hdf5
from dolab.datasets.store.hdf5 import Hdf5Writer

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

IN_A_WORKER = f"if os.getpid() != {os.getpid()}:"


@pytest.fixture
def controls(tmp_path_factory):
    """While BRAKE exists the watched scenes are slow. WITNESSES gets a file for each process that stages."""
    folder = tmp_path_factory.mktemp("controls")
    (folder / "brake").touch()
    (folder / "witnesses").mkdir()
    return {"BRAKE": folder / "brake", "WITNESSES": folder / "witnesses"}


def witnesses(controls):
    return {int(name) for name in names(controls["WITNESSES"])}


@pytest.mark.parametrize("name", ["pendulum", "rewired"])
def test_two_workers_make_the_same_file_from_a_scene_that_prints(data, tmp_path, controls, monkeypatch, name):
    monkeypatch.setenv("WITNESSES", str(controls["WITNESSES"]))
    # On Windows, a thread that waits on stdin hangs the import of SciPy. So a worker's stdin must be empty.
    scene = scene_file(
        tmp_path, name, hook=f"print('staging', end='')\n        {IN_A_WORKER} assert not os.read(0, 1)"
    )
    assert stored(dolab.generate(scene, 40, out=tmp_path / "a.h5", workers=2, **SMALL)) == stored(data(name))
    assert len(witnesses(controls)) == 2
    assert all(pid == os.getpid() or not psutil.pid_exists(pid) for pid in witnesses(controls))
    assert names(tmp_path) == ["a.h5"]


@pytest.fixture
def eager(monkeypatch, data):
    """Two cores are allowed, and any job repays a worker. Gives the futures of all that is submitted."""
    data("pendulum")
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr(generating, "START_SECONDS", 1e-6)
    submit, futures = pool.Pool.submit, []
    monkeypatch.setattr(pool.Pool, "submit", lambda *given: futures.append(submit(*given)) or futures[-1])
    return futures


def test_by_default_one_worker_serves_every_file_of_a_recipe(data, tmp_path, controls, monkeypatch, eager):
    monkeypatch.setenv("WITNESSES", str(controls["WITNESSES"]))
    recipe = tmp_path / "both.toml"
    recipe.write_text("".join(f"[files.{name}]\nscene = '{scene_file(tmp_path)}'\n" for name in "ab"))
    made = dolab.generate_recipe(recipe, out=tmp_path / "out", n=40, progress=lambda *_: wait(eager), **SMALL)
    assert [stored(each) for each in made] == [stored(data("pendulum"))] * 2
    assert len(witnesses(controls)) == 2
    assert sum(isinstance(each.result(), float) for each in eager if not each.cancelled()) >= 2


def test_by_default_a_worker_that_cannot_start_is_left_out(data, tmp_path, eager):
    scene = scene_file(tmp_path, hook=f"{IN_A_WORKER} 1 / 0")
    made = dolab.generate(scene, 40, out=tmp_path / "a.h5", progress=lambda *_: wait(eager), **SMALL)
    assert stored(made) == stored(data("pendulum"))
    assert [type(each.exception()) for each in eager] == [dolab.InputError]


def test_by_default_an_object_or_a_small_job_starts_no_worker(tmp_path, monkeypatch, eager):
    dolab.generate(dolab.load_scene("pendulum"), 40, out=tmp_path / "a.h5", **SMALL)
    monkeypatch.setattr(generating, "START_SECONDS", 60)
    dolab.generate("pendulum", 40, out=tmp_path / "b.h5", **SMALL)
    assert eager == []


def test_a_script_needs_no_main_guard_and_workers_compile_nothing(data, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import dolab\nprint('begun')\n"
        "dolab.generate('pendulum', 40, out='a.h5', size=96, style='flat', workers=2)\n"
    )
    numba = {"NUMBA_DEBUG_CACHE": 1, "PYTHONUNBUFFERED": 1}
    with started(sys.executable, script, cwd=tmp_path, **numba) as process:
        out, err = process.communicate()
    assert (process.returncode, out.count("begun")) == (0, 1), err
    assert "data loaded" in err  # a worker's stdout goes to stderr
    assert "data saved" not in err
    assert stored(tmp_path / "a.h5") == stored(data("pendulum"))


def test_a_scene_that_workers_cannot_load_gets_one_message(tmp_path):
    class Local(type(dolab.load_scene("pendulum"))):
        pass

    with pytest.raises(dolab.InputError, match="file of its own"):
        dolab.generate(Local, 40, out=tmp_path / "a.h5", workers=2, **SMALL)
    assert names(tmp_path) == []


def test_an_error_in_a_worker_is_the_same_message(cli, data, tmp_path):
    # Rows 12 to 19 are the other worker's first span, and later rows fail in this process.
    pairs = dolab.open_pairs(data("pendulum"))
    bad = [pairs[index].before.values for index in (15, 25)]
    scene = scene_file(tmp_path, hook=f"assert state.values not in {bad}, state.values")
    command = ("generate", scene, "-n", 40, *FLAGS)
    one, two = (cli(*command, "--workers", count, "-o", tmp_path / f"{count}.h5") for count in (1, 2))
    assert one.code == two.code == 2
    assert one.err.partition("Error: ")[2] == two.err.partition("Error: ")[2]
    assert f"{scene}, line 14: AssertionError: {bad[0]}" in two.err


def test_a_worker_with_another_scene_adds_no_rows(tmp_path):
    scene = scene_file(tmp_path)

    def edit(done, total):
        scene_file(tmp_path, hook="pass  # edited")

    with pytest.raises(dolab.CheckFailed, match="not the one that this run began with"):
        dolab.generate(scene, 40, out=tmp_path / "a.h5", workers=2, progress=edit, **SMALL)


def test_workers_that_keep_dying_stop_the_run_and_keep_its_parts(data, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "ATTEMPTS", 2)
    scene, out = scene_file(tmp_path, hook=f"{IN_A_WORKER} os._exit(7)"), tmp_path / "a.h5"
    with pytest.raises(dolab.CheckFailed, match=r"2 workers died .* exit code 7"):
        dolab.generate(scene, 40, out=out, workers=2, **SMALL)
    with pytest.raises(dolab.InputError, match="another unfinished run"):
        dolab.generate(scene, 40, out=out, seed=1, **SMALL)
    assert stored(dolab.generate(scene, 40, out=out, **SMALL)) == stored(data("pendulum"))


@pytest.mark.parametrize(
    ("name", "victim", "how"),
    [
        ("pendulum", "parent", signal.SIGINT),
        ("rewired", "parent", signal.SIGKILL),
        ("pendulum", "worker", signal.SIGKILL),
    ],
)
def test_a_killed_run_ends_as_an_unbroken_one(cli, data, tmp_path, controls, name, victim, how):
    # The parent waits for the brake to go, so the run cannot end before the signal.
    hook = f"while os.getppid() == {os.getpid()} and any(Path({str(tmp_path)!r}).glob('*.parts/*.npz')) and "
    hook += "Path(os.environ['BRAKE']).exists(): time.sleep(0.01)"
    out = tmp_path / "a.h5"
    command = ("generate", scene_file(tmp_path, name, hook), "-n", 40, *FLAGS, "-o", out)
    with started(*DOLAB, *command, "--workers", 2, **controls) as process:
        (pid,) = wait_for(lambda: parts(out) and witnesses(controls) - {process.pid})
        worker = psutil.Process(pid)
        second = cli(*command)
        assert second.code == 2
        assert "Another dolab process" in second.err
        (worker if victim == "worker" else process).send_signal(how)
        wait_for(lambda: is_gone(worker))
        controls["BRAKE"].unlink()
        err = process.communicate()[1]
    assert "Traceback" not in err
    if victim == "worker":
        assert process.returncode == 0
    else:
        assert process.returncode == (1 if how == signal.SIGINT else -how)
        assert not out.exists()
        assert "going on from" in cli(*command).err
    assert stored(out) == stored(data(name))
    assert names(tmp_path) == ["a.h5"]


def test_kills_at_random_moments():
    script = ROOT / "benchmarks" / "bench_kills.py"
    finished = subprocess.run([sys.executable, script, "--quick"], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr


@pytest.mark.parametrize("share", [0.02, 0.9])
def test_a_full_disk_gives_one_message_and_loses_nothing(cli, data, tmp_path, share):
    whole, out = data("pendulum", n=200), tmp_path / "a.h5"
    limit = int(share * whole.stat().st_size)
    limited = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit})); "
    command = ("generate", "pendulum", "-n", 200, *FLAGS, "-o", out)
    with started(
        sys.executable, "-Bc", f"{limited}from dolab.cli.main import main; main()", *command
    ) as full:
        err = full.communicate()[1]
    assert full.returncode == 1, err
    assert re.findall("Error.*|Traceback|HDF5", err) == [
        f"Error: There is no room to write {out}: File too large. Free some space and run the same command "
        "again."
    ]
    assert (out.exists(), bool(parts(out))) == (False, share > 0.5)
    assert cli(*command).code == 0
    assert stored(out) == stored(whole)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_waits_for_hdf5(tmp_path, request, stop):
    usual = signal.signal(stop, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(stop, usual))
    with pytest.raises(KeyboardInterrupt), Hdf5Writer(tmp_path / "a.h5") as writer, writer.turn() as file:
        signal.raise_signal(stop)
        file["after"] = 1
    with h5py.File(tmp_path / "a.h5") as file:
        assert file["after"][()] == 1


def test_ctrl_c_while_opening_is_not_taken_for_damage(data, monkeypatch):
    path = data("pendulum")
    monkeypatch.setattr(hdf5, "_outside_reference", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        dolab.open_pairs(path)


@pytest.mark.parametrize("command", ["generate", "merge", "export", "show", "cf build"])
def test_sigterm_while_writing_leaves_no_hidden_file(cli, data, tmp_path, monkeypatch, command):
    arguments = {
        "generate": ("pendulum", "-n", 5, *FLAGS, "-o", tmp_path / "a.h5"),
        "merge": (data("pendulum"), "-o", tmp_path / "a.h5"),
        "export": (data("pendulum"), "--format", "png", "-o", tmp_path / "a"),
        "show": (data("pendulum"), "-n", 1, "-o", tmp_path / "a.png"),
        "cf build": ("starter", "-o", tmp_path / "a.h5"),
    }

    def terminated(write):
        def call(*given):
            write(*given)
            signal.raise_signal(signal.SIGTERM)

        return call

    monkeypatch.setattr(hdf5._Unfailing, "write", terminated(hdf5._Unfailing.write))
    monkeypatch.setattr(Image.Image, "save", terminated(Image.Image.save))
    monkeypatch.setattr(Path, "write_bytes", terminated(Path.write_bytes))
    outcome = cli(*command.split(), *arguments[command])
    assert (outcome.code, "Stopped" in outcome.err) == (1, True), outcome.err
    assert not list(tmp_path.glob("**/.*"))
    assert names(tmp_path) in ([], ["a.h5.parts"])


@pytest.fixture
def dask(tmp_path_factory, controls):
    """A scheduler's address, and its two workers and itself. They start in an empty folder."""
    pytest.importorskip("distributed")
    folder = tmp_path_factory.mktemp("dask")
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    local += ("--scheduler-file", folder / "scheduler.json")
    quiet = {"DASK_LOGGING__DISTRIBUTED": "error", "TMPDIR": folder, "cwd": folder}
    with ExitStack() as stack:
        command = (sys.executable, "-m", "distributed.cli.dask_scheduler", *local, "--port", 0)
        scheduler = stack.enter_context(started(*command, **quiet))
        command = (sys.executable, "-m", "distributed.cli.dask_worker", *local, "--no-nanny", "--nthreads", 1)
        processes = [stack.enter_context(started(*command, **quiet, **controls)) for _ in range(2)]
        wait_for(lambda: any(file.read_text().endswith("}") for file in folder.glob("scheduler.json")))
        yield json.loads((folder / "scheduler.json").read_text())["address"], [*processes, scheduler]


def test_dask_makes_the_same_files_though_a_worker_is_killed(cli, data, tmp_path, controls, dask):
    import distributed

    address, processes = dask
    with distributed.Client(address, timeout=120) as client:
        client.wait_for_workers(2, timeout=120)
    sockets = [found for process in processes for found in psutil.Process(process.pid).net_connections()]
    assert {found.laddr.ip for found in sockets} == {"127.0.0.1"}
    hook = f"{IN_A_WORKER} assert Path(__file__).with_name('arm.urdf').read_text() == '<robot/>'"
    scene = scene_file(tmp_path, hook=hook)
    scene.with_name("arm.urdf").write_text("<robot/>")

    def meddle(done, total):
        scene.unlink(missing_ok=True)  # from here on the workers share no file with this process
        scene.with_name("arm.urdf").unlink(missing_ok=True)
        if done > 4 and controls["BRAKE"].exists():
            wait_for(lambda: len(witnesses(controls)) == 2)
            processes[0].kill()
            controls["BRAKE"].unlink()

    made = dolab.generate(scene, 200, out=tmp_path / "a.h5", scheduler=address, progress=meddle, **SMALL)
    assert processes[0].wait() == -signal.SIGKILL
    assert stored(made) == stored(data("pendulum", n=200))

    command = ("-n", 40, *FLAGS, "--scheduler", address, "-o")
    assert cli("generate", "rewired", *command, tmp_path / "b.h5").code == 0
    assert stored(tmp_path / "b.h5") == stored(data("rewired"))

    broken = cli("generate", scene_file(tmp_path, hook=f"{IN_A_WORKER} 1 / 0"), *command, tmp_path / "c.h5")
    assert broken.code == 2
    assert f"Error: {scene}, line 14: ZeroDivisionError" in broken.err
    assert names(tmp_path) == ["a.h5", "b.h5"]

    options = {"sampling": "unbiased", "counterfactuals": 3, "where": "floor surface=ice", "at_once": 2}
    options |= {"layers": "mask,depth", "views": [30], "frames": 2, **SMALL}
    there = dolab.generate("ramp", 7, out=tmp_path / "there.h5", scheduler=address, **options)
    assert stored(there) == stored(dolab.generate("ramp", 7, out=tmp_path / "here.h5", **options))

    def lose_the_scheduler(done, total):
        if done > 4:
            processes[-1].kill()

    out = tmp_path / "d.h5"
    with pytest.raises(dolab.CheckFailed, match="was lost"):
        dolab.generate("pendulum", 200, out=out, scheduler=address, progress=lose_the_scheduler, **SMALL)
    assert parts(out)
    assert stored(dolab.generate("pendulum", 200, out=out, **SMALL)) == stored(made)


def test_a_scheduler_that_does_not_answer(cli, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # bound, so that nobody else has the port, but not listening
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        outcome = cli(
            "generate", "pendulum", "-n", 40, *FLAGS, "--scheduler", address, "-o", tmp_path / "a.h5"
        )
    assert (outcome.code, names(tmp_path)) == (2, [])
    assert "No Dask scheduler answers" in outcome.err
