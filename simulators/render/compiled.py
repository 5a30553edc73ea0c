"""Compiling the renderers with Numba, and keeping the result on disk."""

import hashlib
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, serialize

F = TypeVar("F", bound=Callable[..., Any])

_HERE = Path(__file__).parent
_SOURCES = [*sorted(_HERE.glob("*.py")), _HERE.parent / "shapes.py", _HERE.parent / "meshes.py"]
_DIGEST = hashlib.sha256(b"".join(source.read_bytes() for source in _SOURCES)).hexdigest()[:8]
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}


def _compiled_inner(function: F, **more: Any) -> F:
    # Without reference counting, passing arrays down to each ray costs nothing.
    options: dict[str, Any] = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True} | more
    return cast(F, numba.njit(**options)(function))


def inner(function: F) -> F:
    """Compile a function that only compiled code calls, and that allocates nothing."""
    return _compiled_inner(function)


def inlined(function: F) -> F:
    """Likewise for one that runs for every ray, and so is copied into its callers."""
    return _compiled_inner(function, forceinline=True)


class _Checksummed(caching.CompileResultCacheImpl):
    """Numba would run damaged machine code. zlib's checksum refuses it."""

    def reduce(self, cres: Any) -> bytes:
        return zlib.compress(serialize.dumps(super().reduce(cres)), 1)

    def rebuild(self, target_context: Any, payload: bytes) -> Any:
        return super().rebuild(target_context, pickle.loads(zlib.decompress(payload)))


class _Cache(caching.FunctionCache):
    """Whatever cannot be loaded is compiled again, and whatever cannot be saved is still used."""

    _impl_class = _Checksummed

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def entry(function: F) -> F:
    """Compile a function that Python calls, and cache it."""
    # Numba checks only a function's own file for changes. The digest in the name covers what it calls.
    function.__qualname__ += f"_{_DIGEST}"
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # there is no writable folder for the cache
        compiled._cache = _Cache(function)
    return cast(F, compiled)
