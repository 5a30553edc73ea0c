"""Torch is loaded so that it shares the cores, and a user's own settings stay."""

import os
import subprocess
import sys
from types import SimpleNamespace

import joblib
import pytest

from dolab.evaluators.backends import torch_setup


@pytest.fixture
def environment(monkeypatch):
    own = {name: x for name, x in os.environ.items() if not name.startswith(("OMP_", "GOMP_", "KMP_"))}
    monkeypatch.setattr(os, "environ", own)
    return own


def printed(code, environment):
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="GNU's runtime")
def test_the_runtime_reads_the_short_spin_as_a_back_end_loads_it(environment):
    code = f"import {torch_setup.__package__}.hf.model as hf; hf.pick_device('cpu')"
    assert "GOMP_SPINCOUNT = '3000'" in printed(code, environment | {"OMP_DISPLAY_ENV": "verbose"})


@pytest.mark.skipif(sys.platform != "linux" or joblib.cpu_count() < 2, reason="GNU's runtime, with a team")
def test_a_runtime_that_was_loaded_before_stops_spinning(environment):
    code = f"""
import time, torch, {torch_setup.__name__} as setup
def spinning():
    '''The CPU time of the other threads, while this one rests between operations.'''
    before = time.process_time() - time.thread_time()
    for _ in range(40):
        torch.ones(2**16).add_(1)
        time.sleep(0.01)
    return time.process_time() - time.thread_time() - before
torch.set_num_threads(2)
usual = spinning()
setup.load_torch()
spinning()
assert spinning() < usual / 3
"""
    printed(code, environment)


@pytest.mark.parametrize(
    ("own", "threads", "spin"),
    [({}, 4, "3000"), ({"OMP_NUM_THREADS": "64"}, 64, "3000"), ({"OMP_WAIT_POLICY": "active"}, 4, None)],
)
def test_threads_keep_within_a_quota_and_a_users_settings_stay(environment, monkeypatch, own, threads, spin):
    counts = [64]
    torch = SimpleNamespace(get_num_threads=lambda: counts[-1], set_num_threads=counts.append)
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(torch_setup, "_hold_idle_team", lambda torch: None)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)
    environment.update(own)
    torch_setup.load_torch()
    assert (counts[-1], environment.get("GOMP_SPINCOUNT")) == (threads, spin)
