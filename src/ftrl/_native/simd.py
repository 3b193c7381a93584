"""Eight floats as one value, for kernels.

On short rows the compiler's own vectoriser spends most of its time in scalar remainders. LLVM
splits these values to fit whatever the processor has.
Arrays are two-dimensional and C-ordered, with rows padded to a multiple of ``LANES``.
"""

# mypy: disable-error-code="no-untyped-call"
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir

from ftrl._native.deferred import cgutils, declare_type, extending, intrinsic, types, when_compiling

LANES = 8
Lanes = Any
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
INDICES = ir.VectorType(ir.IntType(32), LANES)
IN_ORDER = INDICES(list(range(LANES)))


def padded(count: int) -> int:
    """Round ``count`` up to whole lanes."""
    return -(-count // LANES) * LANES


declare_type("lanes", VECTOR)


def emit_spread(builder: Any, value: Any, kind: Any = VECTOR) -> Any:
    if value.type == kind:
        return value
    first = builder.insert_element(kind(None), value, INDICES.element(0))
    return builder.shuffle_vector(first, first, INDICES(None))


def _llvm(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(VECTOR, [VECTOR] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v8f64")
    return builder.call(function, [emit_spread(builder, value) for value in values])


def _address(context: Any, builder: Any, kind: Any, args: Any) -> Any:
    array = context.make_array(kind)(context, builder, args[0])
    checked = context.enable_boundscheck
    first = cgutils.get_item_pointer(context, builder, kind, array, args[1:3], boundscheck=checked)
    return builder.bitcast(first, VECTOR.as_pointer())


def _load(_: Any, array: Any, row: Any, column: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args), align=8, typ=VECTOR)

    return (types.lanes(array, types.intp, types.intp), build) if array.layout == "C" else None


def _store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(
            emit_spread(builder, args[3]), _address(context, builder, array, args), align=8
        )

    return (
        (types.void(array, types.intp, types.intp, value), build) if array.layout == "C" else None
    )


def _operation(name: str, signature: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """Make ``name(*args)`` callable in kernels, as the instructions ``emit(builder, *args)``."""

    def function(*args: Any) -> Any:
        raise NotImplementedError(f"{name} exists only inside kernels")

    @when_compiling
    def register() -> None:
        extending.type_callable(function)(lambda _: signature)
        lower = extending.lower_builtin(function, types.VarArg(types.Any))
        lower(lambda _, builder, __, args: emit(builder, *args))

    return function


def _total(builder: Any, value: Any) -> Any:
    for half in (4, 2, 1):
        partner = INDICES([lane ^ half for lane in range(LANES)])
        value = builder.fadd(value, builder.shuffle_vector(value, value, partner))
    return builder.extract_element(value, INDICES.element(0))


def _after(builder: Any, value: Any, lane: Any) -> Any:
    limit = emit_spread(builder, builder.trunc(lane, INDICES.element), INDICES)
    keep = builder.icmp_signed(">", IN_ORDER, limit)
    return builder.select(keep, value, VECTOR(None))


def _compare(comparison: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.uitofp(builder.fcmp_ordered(comparison, a, b), VECTOR)


def _where(builder: Any, flags: Any, a: Any, b: Any) -> Any:
    chosen = builder.fcmp_ordered("!=", flags, VECTOR(None))
    return builder.select(chosen, emit_spread(builder, a), emit_spread(builder, b))


def _bits(builder: Any, flags: Any) -> Any:
    chosen = builder.fcmp_ordered("!=", flags, VECTOR(None))
    return builder.zext(builder.bitcast(chosen, ir.IntType(LANES)), ir.IntType(64))


def _some(builder: Any, flags: Any) -> Any:
    return cgutils.is_not_null(builder, _bits(builder, flags))


def _add_in_order(builder: Any, start: Any, value: Any) -> Any:
    for lane in range(LANES):
        start = builder.fadd(start, builder.extract_element(value, INDICES.element(lane)))
    return start


def _extend(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    """Let one of Python's own operators or functions take lanes."""

    def lower(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return emit(builder, *(emit_spread(builder, value) for value in args))

    mixed = [(types.lanes, types.lanes), (types.lanes, types.float64), (types.float64, types.lanes)]
    accepted = mixed if arity == 2 else [(types.lanes,)]

    def two(a: Any, b: Any = None) -> Any:
        return types.lanes if (a, b)[:arity] in accepted else None

    extending.type_callable(function)(lambda _: two)
    for kinds in accepted:
        extending.lower_builtin(function, *kinds)(lower)


def _choose(comparison: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, b, a), b, a)


# Wherever these take lanes, a float stands for eight copies of itself.
load: Any = intrinsic(_load)  # load(array, row, column)
store: Any = intrinsic(_store)  # store(array, row, column, lanes)
spread = _operation("spread", lambda value: types.lanes, emit_spread)
fma = _operation("fma", lambda a, b, c: types.lanes, lambda b, *abc: _llvm(b, "fmuladd", *abc))
maximum = _operation("maximum", lambda a, b: types.lanes, lambda b, *ab: _llvm(b, "maxnum", *ab))
total = _operation("total", lambda value: types.float64, _total)
add_in_order = _operation("add_in_order", lambda start, value: types.float64, _add_in_order)
after = _operation("after", lambda value, lane: types.lanes, _after)  # zeroes lanes 0 .. lane
where = _operation("where", lambda flags, a, b: types.lanes, _where)
some = _operation("some", lambda flags: types.boolean, _some)  # is any lane other than 0?
bits = _operation("bits", lambda flags: types.int64, _bits)  # bit i: is lane i other than 0?


@when_compiling
def _extend_operators() -> None:
    for name, instruction in {
        "add": "fadd",
        "sub": "fsub",
        "mul": "fmul",
        "truediv": "fdiv",
    }.items():
        _extend(getattr(operator, name), 2, getattr(ir.IRBuilder, instruction))
    _extend(operator.neg, 1, ir.IRBuilder.fneg)
    _extend(math.sqrt, 1, lambda builder, value: _llvm(builder, "sqrt", value))
    _extend(operator.pow, 2, lambda builder, *both: _llvm(builder, "pow", *both))
    _extend(min, 2, partial(_choose, "<"))
    _extend(max, 2, partial(_choose, ">"))
    for name, sign in {"gt": ">", "lt": "<", "eq": "==", "ne": "!="}.items():
        _extend(getattr(operator, name), 2, partial(_compare, sign))  # 1 where it holds, and else 0
