"""Worker processes on this machine, which call functions for another process.

A worker is a fresh interpreter that imports only what it is sent. It never runs the caller's script again, so
that needs no `__main__` guard, and it inherits neither the caller's threads nor its locks.

This is not a loky pool because loky's workers outlive a killed parent, share the terminal's Ctrl-C while they
start, and leave semaphores behind. Mending those takes about as much code as the pipe below.
"""

import ctypes
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self, TypeVar

from .errors import CheckFailed, CutShort, DolabError, InputError

ATTEMPTS = 3
"""How many workers may die on one call before it fails."""
_READY = b"dolab-worker\n"
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_PR_SET_PDEATHSIG = 1

T = TypeVar("T")


class Pool:
    """Workers that start when they are first needed and again if they die, and that end with the pool.

    Args:
        size: The most workers. By default there is one for each core that the caller may use, but its own.
        environment: Variables that the workers get in place of the caller's.
    """

    def __init__(self, size: int | None = None, environment: Mapping[str, str] = {}) -> None:
        self._size, self._environment = size, environment
        self._threads: ThreadPoolExecutor | None = None
        self._workers: dict[int, subprocess.Popen[bytes]] = {}
        """By the thread that talks to each."""
        self._closed, self._lock = False, threading.Lock()

    @property
    def size(self) -> int:
        if self._size is None:
            import joblib  # which knows of affinity and of a container's quota

            self._size = joblib.cpu_count() - 1
        return self._size

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Have a worker call a module-level function. The arguments and the result are pickled."""
        self._threads = self._threads or ThreadPoolExecutor(self.size, "dolab-worker")
        return self._threads.submit(self._call, pickle.dumps((function, arguments)))

    def _call(self, message: bytes) -> Any:
        thread = threading.get_ident()
        for _ in range(ATTEMPTS):
            with self._lock:
                if self._closed:
                    raise CancelledError
                if fresh := thread not in self._workers:
                    self._workers[thread] = _start(self._environment)
                worker = self._workers[thread]
            assert worker.stdin and worker.stdout
            try:
                pickle.dump(message, worker.stdin)
                worker.stdin.flush()
                while fresh and worker.stdout.readline() not in (_READY, b""):
                    pass  # Python itself may print as it starts
                reply = pickle.load(worker.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                with self._lock:
                    del self._workers[thread]
                code = _end(worker)
                continue
            if isinstance(reply, Exception):
                raise reply
            return reply
        raise CutShort(
            f"{ATTEMPTS} workers died at the same work, the last "
            f"{f'by signal {-code}' if code < 0 else f'with exit code {code}'}. If memory ran out, use fewer "
            "workers. The same command goes on from the finished rows."
        )

    def close(self) -> None:
        """End the workers at once, and drop the calls that they have not finished."""
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.kill()
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
        while self._workers:
            _end(self._workers.popitem()[1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _start(environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _START, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**_ONE_THREAD, **os.environ, **environment},
        process_group=0 if os.name == "posix" else None,  # Ctrl-C is for the parent to handle
    )


def _end(worker: "subprocess.Popen[bytes]") -> int:
    with suppress(OSError), worker:
        worker.kill()
    return worker.wait()


def serve() -> None:
    """Be a worker: read calls from stdin, and reply on stdout."""
    if sys.platform == "linux":  # the kernel ends this process with its parent, even in a native call
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a scene may print
    # On Windows, loading a library such as scipy.linalg hangs while a thread waits on stdin (NumPy's issue
    # 24290). So the pipe moves to another descriptor, and stdin is left empty.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(requests))
        finally:
            os._exit(0)  # the pipe has closed, so the parent is gone

    threading.Thread(target=listen, daemon=True).start()
    replies.write(b"\n" + _READY)
    while True:
        try:
            function, arguments = pickle.loads(inbox.get())
            reply = function(*arguments)
        except Exception as error:
            reply = portable(error)
        sys.stdout.flush()
        pickle.dump(reply, replies)
        replies.flush()


def portable(error: Exception) -> Exception:
    """The error in a form that any process can unpickle, whatever its class."""
    if isinstance(error, DolabError):
        kinds = (InputError, CutShort, CheckFailed, DolabError)
        return next(kind for kind in kinds if isinstance(error, kind))(str(error))
    if isinstance(error, OSError):
        return CutShort(f"A worker failed: {error}. Run the same command again to go on.")
    return RuntimeError("In a worker:\n" + "".join(traceback.format_exception(error)))
