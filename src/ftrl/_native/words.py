# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Eight 64-bit words as one value, for kernels that read eight cells of text at once.

They take Python's operators, and an integer stands for eight copies of itself. A comparison is
signed, and gives all ones where it holds. Shifts are unsigned, and by 64 or more they give 0.
LLVM splits these values to fit whatever the processor has.
"""

import operator
from functools import partial
from typing import Any

from llvmlite import ir

from ftrl._native.deferred import cgutils, declare_type, extending, intrinsic, types, when_compiling
from ftrl._native.intrinsics import emit_eight_digits
from ftrl._native.simd import emit_spread

WIDTH = 8
Words = Any
_BITS, _I32, _I64 = map(ir.IntType, (WIDTH, 32, 64))
_WORDS, _FLOATS = ir.VectorType(_I64, WIDTH), ir.VectorType(ir.DoubleType(), WIDTH)
_COMPARISONS = {"lt": "<", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
declare_type("words", _WORDS)


def _all(value):
    return _WORDS([value] * WIDTH)


def _extend(function, emit, arity=2):
    """Let an operator or a function take words."""
    whole, words = types.Integer, type(types.words)
    accepted = [(words,) * arity, *[(words, whole), (whole, words)] * (arity - 1)]

    def typer(a, b=None):
        given = (a,) if b is None else (a, b)
        fits = len(given) == arity and all(isinstance(kind, whole | words) for kind in given)
        return types.words if fits and types.words in given else None

    extending.type_callable(function)(lambda _: typer)
    for kinds in accepted:
        extending.lower_builtin(function, *kinds)(
            lambda _c, b, _s, args: emit(b, *(emit_spread(b, value, _WORDS) for value in args))
        )


def _operation(emit, result="words"):
    """Return a function of words for kernels, as the instructions ``emit(builder, *words)``."""

    def function(*args):
        raise NotImplementedError("this exists only inside kernels")

    @when_compiling
    def register():
        extending.type_callable(function)(
            lambda _: lambda a, b=None, c=None: getattr(types, result)
        )
        extending.lower_builtin(function, types.VarArg(types.Any))(
            lambda _c, b, _s, args: emit(b, *(emit_spread(b, value, _WORDS) for value in args))
        )

    return function


def _call(builder, name, *values):
    kind = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _shift(name, builder, words, places):
    within = builder.icmp_unsigned("<", places, _all(64))
    return builder.select(within, getattr(builder, name)(words, places), _all(0))


def _compare(sign, builder, a, b):
    return builder.sext(builder.icmp_signed(sign, a, b), _WORDS)


def _holds(builder, mask):
    return builder.icmp_signed("<", mask, _all(0))


def _on_floats(emit):
    return _operation(
        lambda b, *words: b.bitcast(emit(b, *(b.bitcast(w, _FLOATS) for w in words)), _WORDS)
    )


@when_compiling
def _extend_operators():
    for key, emit in {
        **{
            name: getattr(ir.IRBuilder, name)
            for name in ("add", "sub", "mul", "and_", "or_", "xor")
        },
        "lshift": partial(_shift, "shl"),
        "rshift": partial(_shift, "lshr"),
        **{name: partial(_compare, sign) for name, sign in _COMPARISONS.items()},
    }.items():
        _extend(getattr(operator, key), emit)
        if in_place := getattr(operator, "i" + key.rstrip("_"), None):
            _extend(in_place, emit)
    _extend(operator.invert, ir.IRBuilder.not_, arity=1)


spread = _operation(lambda _, words: words)
where = _operation(lambda b, mask, yes, no: b.select(_holds(b, mask), yes, no))
# A bit for each word of a mask, the first in the lowest place.
lanes_of = _operation(lambda b, mask: b.zext(b.bitcast(_holds(b, mask), _BITS), _I64), "int64")
bits_set = _operation(lambda b, words: _call(b, f"llvm.ctpop.v{WIDTH}i64", words))
# The number whose decimal digits are a word's bytes, the first in the lowest place.
eight_digits = _operation(partial(emit_eight_digits, bits=64 * WIDTH))
# These take and give the bits of floats.
plus, minus, times = map(_on_floats, (ir.IRBuilder.fadd, ir.IRBuilder.fsub, ir.IRBuilder.fmul))
times_plus = _on_floats(lambda b, *abc: _call(b, f"llvm.fma.v{WIDTH}f64", *abc))


def _address(context, builder, kind, array, position):
    """Emit the address of the word that starts at a flat position of an array of any type."""
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in position, builder.add(position, _I64(64 // kind.dtype.bitwidth - 1)):
            cgutils.do_boundscheck(context, builder, index, view.nitems)
    return builder.bitcast(builder.gep(view.data, [position]), _I64.as_pointer())


def _joined(builder, addresses):
    words = _WORDS(None)
    for lane, address in enumerate(addresses):
        words = builder.insert_element(words, builder.load(address, align=1, typ=_I64), _I32(lane))
    return words


def _steps(context, builder, kind, array, first, step):
    places = (builder.add(first, builder.mul(step, _I64(lane))) for lane in range(WIDTH))
    return [_address(context, builder, kind, array, place) for place in places]


@intrinsic
def load(_, array, first, step):
    """Return the words of a contiguous array from the flat position ``first``, ``step`` apart."""

    def emit(context, builder, signature, args):
        return _joined(builder, _steps(context, builder, array, *args))

    return types.words(array, types.int64, types.int64), emit


@intrinsic
def store(_, array, first, step, words):
    """Put words where `load` finds them."""

    def emit(context, builder, signature, args):
        for lane, address in enumerate(_steps(context, builder, array, *args[:3])):
            builder.store(builder.extract_element(args[3], _I32(lane)), address)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64, types.words), emit


@intrinsic
def gather(_, array, positions, offset):
    """Return the 8 bytes that start ``offset`` past each of some flat positions of an array."""

    def emit(context, builder, signature, args):
        places = (builder.extract_element(args[1], _I32(lane)) for lane in range(WIDTH))
        addresses = [
            _address(context, builder, array, args[0], builder.add(place, args[2]))
            for place in places
        ]
        return _joined(builder, addresses)

    return types.words(array, types.words, types.int64), emit
