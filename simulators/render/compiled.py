"""Compiling the renderers with Numba, and keeping the result on disk."""

import gc
import hashlib
import logging
import operator
import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

import numba
from filelock import FileLock
from numba.core import caching, codegen, compiler, registry, serialize, types
from numba.core.typing import templates
from numba.extending import lower_builtin

F = TypeVar("F", bound=Callable[..., Any])

PATIENCE = 60
"""Seconds to wait for another process that is compiling."""
_log = logging.getLogger(__name__)
_HERE = Path(__file__).parent
_SOURCES = [*sorted(_HERE.glob("*.py")), _HERE.parent / "shapes.py", _HERE.parent / "meshes.py"]
_DIGEST = hashlib.sha256(b"".join(source.read_bytes() for source in _SOURCES)).hexdigest()[:8]
# Compiled code allocates nothing. Without reference counting, passing arrays down to each ray is then free.
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _Unbuilt(codegen.JITCodeLibrary):
    """Code that is only linked into an entry. Numba would optimise and build it again for each caller."""

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def finalize(self) -> None:
        self._finalized = True


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types([_unsigned(each) for each in cast(Any, index)])
    return types.uintp if isinstance(index, types.Integer) else index


class _Typing:
    """A typing context that works out each call's type once. Numba tries every overload each time.

    It also takes an array's indices as unsigned, which spares a test on each. So none may be negative.
    """

    _known: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_setitem(self, array: Any, index: Any, value: Any) -> Any:
        return self._context.resolve_setitem(array, _unsigned(index), value)

    def resolve_function_type(self, function: Any, kinds: Any, keywords: Any) -> Any:
        if function is operator.getitem and isinstance(kinds[0], types.Array):
            kinds = kinds[0], _unsigned(kinds[1])
        if (key := (function, *kinds, *dict(keywords).items())) not in self._known:
            self._known[key] = self._context.resolve_function_type(function, kinds, keywords)
        return self._known[key]


class _Compiler(compiler.CompilerBase):
    """Numba's compiler without the passes for closures, array expressions and freeing variables."""

    def define_pipelines(self) -> list[Any]:
        self.state.typingctx = _Typing(self.state.typingctx)
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        unused = ("inline_closure_likes", "nopython_rewrites", "ir_legalization")
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in unused]
        pipeline.finalize()
        return [pipeline]


def inner(function: F, *, inline: bool = False) -> F:
    """Compile a function as part of each `entry` that calls it."""
    options = _OPTIONS | {"nopython": True, "no_cpython_wrapper": True, "forceinline": inline}

    @cache
    def compiled(kinds: tuple[Any, ...]) -> Any:
        flags, target = cast(Any, compiler.Flags()), registry.cpu_target
        target.options.parse_as_flags(flags, options)
        flags.no_compile = True
        library = _Unbuilt(target.target_context.codegen(), function.__name__)
        contexts = target.typing_context, target.target_context
        return compiler.compile_extra(*contexts, function, kinds, None, flags, {}, library, _Compiler)

    class Template(templates.AbstractTemplate):
        key = function

        def generic(self, kinds: tuple[Any, ...], keywords: Any) -> Any:
            return compiled(kinds).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = compiled(signature.args)
        context.add_linking_libs([callee.library, *callee.library._linking_libraries])
        return context.call_internal(builder, callee.fndesc, signature, values)

    templates.infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


def inlined(function: F) -> F:
    """Likewise for one that runs for every ray, and so is copied into its callers."""
    return inner(function, inline=True)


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


@contextmanager
def _in_turn(folder: str | None, name: str) -> Iterator[None]:
    """Wait for another process that compiles the same function, and so find its result in the cache."""
    with ExitStack() as stack:
        with suppress(Exception):  # with no folder, no locks or a stopped process, compile it here too
            stack.enter_context(FileLock(Path(cast(str, folder), f"{name}.lock"), timeout=PATIENCE))
        yield


@contextmanager
def _compiling() -> Iterator[None]:
    _announce()
    with ExitStack() as stack:
        if gc.isenabled():  # collecting takes a twentieth of the time, and frees little
            gc.disable()
            stack.callback(gc.enable)
        yield


@cache
def _announce() -> None:
    _log.info("Compiling the renderer, which is done once after installing and takes some seconds.")


def entry(function: F) -> F:
    """Compile a function that Python calls, and cache it."""
    # Numba checks only a function's own file for changes. The digest in the name covers what it calls.
    function.__qualname__ += f"_{_DIGEST}"
    compiled: Any = numba.njit(**_OPTIONS, pipeline_class=_Compiler)(function)
    with suppress(RuntimeError):  # there is no writable folder for the cache
        compiled._cache = _Cache(function)
    compiled.compile = _in_turn(compiled._cache.cache_path, function.__name__)(compiled.compile)
    compiled._compiler.compile = _compiling()(compiled._compiler.compile)
    return cast(F, compiled)
