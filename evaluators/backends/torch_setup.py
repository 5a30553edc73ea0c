"""Loading torch so that it shares the cores with other jobs, choosing its device, and freeing its memory.

Torch's OpenMP threads wait for each other after every operation, and by default they spin for milliseconds.
Where cores are scarce, that keeps the awaited thread off its core, and a model runs tens of times slower.
"""

import ctypes
import gc
import os
import sys
import threading
from types import ModuleType

from ...core.errors import InputError, first_line, require

# For GNU's runtime, in turns, and for Intel's and LLVM's, in ms. Enough to span the gap between operations.
_SHORT_SPIN = {"GOMP_SPINCOUNT": "3000", "KMP_BLOCKTIME": "1"}


def load_torch(extra: str = "hf") -> ModuleType:
    """Torch, with short spins and no more threads than a container's quota. A user's own settings stay."""
    import joblib

    ours, loaded = os.environ.keys().isdisjoint(["OMP_WAIT_POLICY", *_SHORT_SPIN]), "torch" in sys.modules
    if ours:
        os.environ.update(_SHORT_SPIN)
    torch = require("torch", extra)
    if "OMP_NUM_THREADS" not in os.environ and torch.get_num_threads() > (cores := joblib.cpu_count()):
        torch.set_num_threads(cores)
    if ours and loaded and torch.get_num_threads() > 1:
        threading.Thread(target=_hold_idle_team, args=[torch], daemon=True).start()
    return torch


def _hold_idle_team(torch: ModuleType) -> None:
    """Shorten the spins of GNU's runtime, which read its settings when it was loaded.

    It hardly spins while its threads outnumber the cores. Those of a second team count, and they sleep for
    as long as the thread that made them lives.
    """
    runtime = ctypes.CDLL(torch._C.__file__)
    if hasattr(runtime, "GOMP_parallel"):
        spare = max(0, runtime.omp_get_num_procs() - torch.get_num_threads())
        runtime.GOMP_parallel(runtime.omp_get_thread_num, None, spare + 2, 0)
        threading.Event().wait()


def pick_device(device: str) -> str:
    """The torch device for a user's choice, checked. "auto" is the accelerator if there is one."""
    torch = load_torch()
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"The device {device!r} cannot be used: {first_line(error)} Try auto, cpu or cuda:0."
        ) from None
    return device


def release_memory() -> None:
    """Give back what a dropped model held, so that the next can have it."""
    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    elif torch and torch.backends.mps.is_available():
        torch.mps.empty_cache()
