"""Eight floats as one value, for kernels.

A triangular factor is made of short rows, on which the compiler's own vectoriser spends most of
its time in scalar remainders. LLVM splits these values to fit whatever the processor has.
Arrays are two-dimensional and C-ordered, with rows padded to a multiple of ``LANES``.
"""

# mypy: disable-error-code="no-untyped-call"
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ftrl.arrays import Array
from ftrl.vectors import aligned_zeros

LANES = 8
Lanes = Any
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)


def padded(count: int) -> int:
    """Round ``count`` up to whole lanes."""
    return -(-count // LANES) * LANES


def aligned_copy(array: Array) -> Array:
    """Return a copy that starts on a cache line."""
    copy = aligned_zeros(*array.shape)
    copy[...] = array
    return copy


class _LanesType(types.Type):
    pass


_lanes = _LanesType("ftrl.Lanes")
register_model(_LanesType)(partial(models.PrimitiveModel, be_type=_VECTOR))


def _spread(builder: Any, value: Any, kind: Any = _VECTOR) -> Any:
    if value.type == kind:
        return value
    first = builder.insert_element(kind(None), value, _INDICES.element(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


def _llvm(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v8f64")
    return builder.call(function, [_spread(builder, value) for value in values])


def _address(context: Any, builder: Any, kind: Any, args: Any) -> Any:
    array = context.make_array(kind)(context, builder, args[0])
    checked = context.enable_boundscheck
    first = cgutils.get_item_pointer(context, builder, kind, array, args[1:3], boundscheck=checked)
    return builder.bitcast(first, _VECTOR.as_pointer())


def _load(_: Any, array: Any, row: Any, column: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args), align=8, typ=_VECTOR)

    return (_lanes(array, types.intp, types.intp), build) if array.layout == "C" else None


def _store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(_spread(builder, args[3]), _address(context, builder, array, args), align=8)

    return (
        (types.void(array, types.intp, types.intp, value), build) if array.layout == "C" else None
    )


def _operation(name: str, signature: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """Make ``name(*args)`` callable in kernels, as the instructions ``emit(builder, *args)``."""

    def function(*args: Any) -> Any:
        raise NotImplementedError(f"{name} exists only inside kernels")

    type_callable(function)(lambda _: signature)
    lower_builtin(function, types.VarArg(types.Any))(lambda _, b, __, args: emit(b, *args))
    return function


def _total(builder: Any, value: Any) -> Any:
    for half in (4, 2, 1):
        partner = _INDICES([lane ^ half for lane in range(LANES)])
        value = builder.fadd(value, builder.shuffle_vector(value, value, partner))
    return builder.extract_element(value, _INDICES.element(0))


def _after(builder: Any, value: Any, lane: Any) -> Any:
    limit = _spread(builder, builder.trunc(lane, _INDICES.element), _INDICES)
    keep = builder.icmp_signed(">", _INDICES(list(range(LANES))), limit)
    return builder.select(keep, value, _VECTOR(None))


def _exceeds(builder: Any, a: Any, b: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered(">", a, _spread(builder, b)), _VECTOR)


def _arithmetic(operation: Any, instruction: str) -> None:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*(_spread(builder, value) for value in args))

    pairs = [(_lanes, _lanes), (_lanes, types.float64), (types.float64, _lanes)]
    type_callable(operation)(lambda _: lambda a, b: _lanes if (a, b) in pairs else None)
    for pair in pairs:
        lower_builtin(operation, *pair)(emit)


# Wherever these take lanes, a float stands for eight copies of itself.
load: Any = intrinsic(_load)  # load(array, row, column)
store: Any = intrinsic(_store)  # store(array, row, column, lanes)
spread = _operation("spread", lambda value: _lanes, _spread)
fma = _operation("fma", lambda a, b, c: _lanes, lambda b, *abc: _llvm(b, "fmuladd", *abc))
maximum = _operation("maximum", lambda a, b: _lanes, lambda b, *ab: _llvm(b, "maxnum", *ab))
total = _operation("total", lambda value: types.float64, _total)
after = _operation("after", lambda value, lane: _lanes, _after)  # zeroes lanes 0 .. lane
exceeds = _operation("exceeds", lambda a, b: _lanes, _exceeds)  # 1 where a > b, else 0
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _arithmetic(getattr(operator, _name), _instruction)
