"""Eight rays at once: a number type for compiled code that holds one value for each, in a vector register.

Arithmetic, comparisons, `abs`, `min`, `max`, `math.sqrt` and `math.copysign` work lane by lane, and a plain
number stands for itself in every lane. So one function serves a single ray and eight, as long as it
chooses with `where` and branches on `any_of`. Numba does not vectorise such code by itself.
"""

import itertools
import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, overload, register_model, type_callable

WIDTH = 8
Lanes = float
Flags = bool
"""What comparing lanes gives. `&` and `|` combine them."""
F = TypeVar("F", bound=Callable[..., Any])


class _Packed(types.Type):
    """Numba's type for lanes or for flags."""


_LANES, _FLAGS = _Packed("lanes"), _Packed("flags")
_VECTORS = {_LANES: ir.VectorType(ir.DoubleType(), WIDTH), _FLAGS: ir.VectorType(ir.IntType(1), WIDTH)}
register_model(_Packed)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTORS[kind]))


def _spread(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    vector = ir.VectorType(value.type, WIDTH)(ir.Undefined)
    first = builder.insert_element(vector, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(cgutils.int32_t, WIDTH)([0] * WIDTH))


def _lane_by_lane(function: Any, arity: int, result: Any, emit: Callable[..., Any]) -> None:
    """Let a function take lanes. `emit` is given LLVM's builder and the arguments as vectors."""

    def typer(a: Any, b: Any = None, c: Any = None) -> Any:
        return result if any(isinstance(kind, _Packed) for kind in (a, b, c)) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = (
            context.cast(builder, value, kind, types.float64) if isinstance(kind, types.Number) else value
            for value, kind in zip(values, signature.args, strict=True)
        )
        return emit(builder, *(_spread(builder, value) for value in floats))

    type_callable(function)(lambda context: typer)
    for kinds in itertools.product((_Packed, types.Number, types.Boolean), repeat=arity):
        if _Packed in kinds:
            lower_builtin(function, *kinds)(lower)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        signature = ir.FunctionType(values[0].type, [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, values)

    return emit


def _comparing(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, *values: reduce(
        lambda a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b), values
    )


for _function, _arity, _result, _emit in (
    (operator.neg, 1, _LANES, ir.IRBuilder.fneg),
    (operator.add, 2, _LANES, ir.IRBuilder.fadd),
    (operator.sub, 2, _LANES, ir.IRBuilder.fsub),
    (operator.mul, 2, _LANES, ir.IRBuilder.fmul),
    (operator.truediv, 2, _LANES, ir.IRBuilder.fdiv),
    (operator.and_, 2, _FLAGS, ir.IRBuilder.and_),
    (operator.or_, 2, _FLAGS, ir.IRBuilder.or_),
    (operator.lt, 2, _FLAGS, _comparing("<")),
    (operator.le, 2, _FLAGS, _comparing("<=")),
    (operator.gt, 2, _FLAGS, _comparing(">")),
    (operator.ge, 2, _FLAGS, _comparing(">=")),
    (operator.eq, 2, _FLAGS, _comparing("==")),
    (operator.ne, 2, _FLAGS, _comparing("!=")),
    (abs, 1, _LANES, _llvm("fabs")),
    (math.sqrt, 1, _LANES, _llvm("sqrt")),
    (math.copysign, 2, _LANES, _llvm("copysign")),
    *((min, arity, _LANES, _extreme("<")) for arity in (2, 3)),
    *((max, arity, _LANES, _extreme(">")) for arity in (2, 3)),
):
    _lane_by_lane(_function, _arity, _result, _emit)


def _with_lanes(result: Any, emit: Callable[..., Any]) -> Callable[[F], F]:
    """The function's body is compiled for plain numbers, and `emit` for lanes."""

    def define(function: F) -> F:
        def for_numbers(*kinds: Any) -> Any:
            return None if any(isinstance(kind, _Packed) for kind in kinds) else function

        overload(function, strict=False, jit_options={"forceinline": True})(for_numbers)
        _lane_by_lane(function, function.__code__.co_argcount, result, emit)
        return function

    return define


@_with_lanes(_LANES, ir.IRBuilder.select)
def where(flags: Flags, chosen: Lanes, otherwise: Lanes) -> Lanes:
    return chosen if flags else otherwise


@_with_lanes(_LANES, lambda builder, like, value: value)
def spread(like: Lanes, value: float) -> Lanes:
    """The value in as many lanes as `like` has."""
    return value


@_with_lanes(
    types.boolean, lambda builder, flags: cgutils.is_true(builder, builder.bitcast(flags, ir.IntType(WIDTH)))
)
def any_of(flags: Flags) -> bool:
    return flags


@intrinsic
def _numbers(context: Any) -> Any:
    return _LANES(), lambda *_: _VECTORS[_LANES]([float(k) for k in range(WIDTH)])


@intrinsic
def _lane(context: Any, values: Any, k: Any) -> Any:
    return types.float64(values, k), lambda _, builder, __, arguments: builder.extract_element(*arguments)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(array.data, _VECTORS[_LANES].as_pointer())


@intrinsic
def _load(context: Any, row: Any) -> Any:
    return _LANES(row), lambda *call: call[1].load(_address(*call), align=8)


@intrinsic
def _store(context: Any, row: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[1], _address(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.none(row, values), emit


lane_numbers = cast(Callable[[], Lanes], _numbers)
"""0 in the first lane, 1 in the second, and so on."""
lane = cast(Callable[[Lanes, int], float], _lane)
"""The value in one lane."""
load = cast(Callable[[Any], Lanes], _load)
"""The first numbers of a contiguous row of doubles, as lanes."""
store = cast(Callable[[Any, Lanes], None], _store)
"""Write lanes to the start of such a row."""
