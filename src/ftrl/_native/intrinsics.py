# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Machine instructions that Numba does not offer, for use inside kernels.

They are portable LLVM: each processor gets the widest vectors it has.
"""

from llvmlite import ir

from ftrl._native.deferred import cgutils, intrinsic, types

_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))


def _place(context, builder, array_type, array, position, size):
    """Emit the address of ``size`` elements of a flat array."""
    view = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for index in (position, builder.sub(builder.add(position, size), _I64(1))):
            cgutils.do_boundscheck(context, builder, index, view.nitems)
    return builder.gep(view.data, [position])


def _load(context, builder, array_type, array, position, kind, size):
    address = _place(context, builder, array_type, array, position, _I64(size))
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1, typ=kind)


@intrinsic
def load_word(_, text, position):
    """Return the 8 bytes of ``text`` at ``position``, the first in the lowest place."""

    def emit(context, builder, signature, args):
        return _load(context, builder, text, args[0], args[1], _I64, 8)

    return types.int64(text, types.int64), emit


def _everywhere(builder, byte, count):
    one = builder.insert_element(ir.VectorType(_I8, count)(None), builder.trunc(byte, _I8), _I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_I32, count)(None))


def emit_eight_digits(builder, digits, bits):
    """Turn a vector of so many bits, with a digit in each byte, into numbers of 8 digits."""
    for half in 8, 16, 32:  # join neighbours: into pairs, fours and eights
        lanes = bits // (2 * half)
        wider = ir.VectorType(ir.IntType(2 * half), lanes)
        both = builder.bitcast(digits, wider)
        first = builder.and_(both, wider([(1 << half) - 1] * lanes))
        first = builder.mul(first, wider([10 ** (half // 8)] * lanes))
        digits = builder.add(first, builder.lshr(both, wider([half] * lanes)))
    return digits


@intrinsic
def digit_groups(_, text, end, count, after):
    """Read ``count`` digits that stop at ``end``, and pass over a mark before the last ``after``.

    Return whether all were digits, and the last 24 as three numbers of 8. It loads 33 bytes.
    """

    def emit(context, builder, signature, args):
        vector = ir.VectorType(_I8, 32)
        late, early = (
            _load(context, builder, text, args[0], builder.sub(args[1], _I64(back)), vector, 32)
            for back in (32, 33)
        )
        used, past_mark = (
            builder.icmp_signed("<", vector(list(range(32))[::-1]), _everywhere(builder, n, 32))
            for n in args[2:]
        )
        digits = builder.sub(builder.select(past_mark, late, early), vector([ord("0")] * 32))
        digits = builder.select(used, digits, vector(None))
        others = builder.bitcast(builder.icmp_unsigned(">", digits, vector([9] * 32)), _I32)
        digits = emit_eight_digits(builder, digits, 256)
        groups = [builder.extract_element(digits, _I32(i)) for i in (1, 2, 3)]
        found = [cgutils.is_null(builder, others), *groups]
        return context.make_tuple(builder, signature.return_type, found)

    whole = types.int64
    return types.Tuple([types.boolean, whole, whole, whole])(text, whole, whole, whole), emit


@intrinsic
def find_bytes(_, text, position, wanted):
    """Return a bit for each of the 64 bytes at ``position``: is it in the tuple ``wanted``?"""

    def emit(context, builder, signature, args):
        vector = ir.VectorType(_I8, 64)
        block = _load(context, builder, text, args[0], args[1], vector, 64)
        found = _I64(0)
        for byte in cgutils.unpack_tuple(builder, args[2]):
            equal = builder.icmp_unsigned("==", block, _everywhere(builder, byte, 64))
            found = builder.or_(found, builder.bitcast(equal, _I64))
        return found

    return types.int64(text, types.int64, wanted), emit


@intrinsic
def find_word(_, words, position, wanted):
    """Return a bit for each of the 8 integers at a flat ``position``: is it ``wanted``?"""

    def emit(context, builder, signature, args):
        vector = ir.VectorType(_I64, 8)
        found = _load(context, builder, words, args[0], args[1], vector, 8)
        one = builder.insert_element(vector(None), args[2], _I32(0))
        same = builder.shuffle_vector(one, one, ir.VectorType(_I32, 8)(None))
        return builder.zext(builder.bitcast(builder.icmp_unsigned("==", found, same), _I8), _I64)

    return types.int64(words, types.int64, types.int64), emit


@intrinsic
def flat(_, array):
    """Return a contiguous array with one dimension. Numba's own way checks it in a call to C."""

    def emit(context, builder, signature, args):
        source = context.make_array(array)(context, builder, args[0])
        result = context.make_array(signature.return_type)(context, builder)
        sizes = {"shape": [source.nitems], "strides": [source.itemsize]}
        context.populate_array(
            result, data=source.data, itemsize=source.itemsize, meminfo=None, **sizes
        )
        return result._getvalue()

    return (array.copy(ndim=1)(array), emit) if array.layout == "C" else None


@intrinsic
def choose(_, condition, yes, no):
    """Return one of two integers with no branch, where the processor could not foresee which."""

    def emit(context, builder, signature, args):
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


@intrinsic
def lowest_bit(_, bits):
    """Return the place of the lowest bit that is set."""
    return types.int64(types.int64), lambda _c, b, _s, args: b.cttz(args[0], cgutils.false_bit)


@intrinsic
def count_bits(_, bits):
    """Return how many bits are set."""
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def fold(_, left, right):
    """Return the two halves of a 128-bit product, XORed: one round of a strong hash."""

    def emit(context, builder, signature, args):
        product = builder.mul(*(builder.zext(arg, _I128) for arg in args))
        high = builder.trunc(builder.lshr(product, _I128(64)), _I64)
        return builder.xor(high, builder.trunc(product, _I64))

    return types.int64(types.int64, types.int64), emit


@intrinsic
def fused_multiply_add(_, a, b, c):
    """Return ``a*b + c``, rounded once."""
    real = types.float64
    return real(real, real, real), lambda _c, builder, _s, args: builder.fma(*args)


@intrinsic
def float_to_bits(_, value):
    """Return the bits of a float as an integer."""
    return types.int64(types.float64), lambda _c, b, _s, args: b.bitcast(args[0], _I64)


@intrinsic
def bits_to_float(_, bits):
    """Return the float that has these bits."""
    return types.float64(types.int64), lambda _c, b, _s, args: b.bitcast(args[0], ir.DoubleType())


def emit_prefetch(builder, pointer):
    address = builder.bitcast(pointer, _I8.as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _I32(0), _I32(3), _I32(1)])


@intrinsic
def prefetch(_, array, position):
    """Start loading the element at a flat ``position`` of a contiguous array. It never faults."""

    def emit(context, builder, signature, args):
        view = context.make_array(array)(context, builder, args[0])
        emit_prefetch(builder, builder.gep(view.data, [args[1]]))
        return context.get_dummy_value()

    return types.void(array, types.int64), emit


@intrinsic
def prefetch_at(_, address):
    """Start loading the memory at an address. It never faults."""

    def emit(context, builder, signature, args):
        emit_prefetch(builder, builder.inttoptr(args[0], _I8.as_pointer()))
        return context.get_dummy_value()

    return types.void(types.int64), emit


@intrinsic
def unsigned(_, index):
    """Return an index that is known not to be negative, so that Numba does not test its sign."""
    return types.uint64(types.int64), lambda _c, _b, _s, args: args[0]


@intrinsic
def signed(_, whole):
    """Return any integer as a signed one. Numba's own ``int`` keeps an unsigned type."""
    return types.int64(types.int64), lambda _c, _b, _s, args: args[0]


@intrinsic
def copy_from(_, address, size, text, position):
    """Copy ``size`` bytes from an address into ``text``, which has at least one more."""

    def emit(context, builder, signature, args):
        target = _place(context, builder, text, args[2], args[3], builder.add(args[1], _I64(1)))
        cgutils.raw_memcpy(builder, target, builder.inttoptr(args[0], _I8.as_pointer()), args[1], 1)
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, text, types.int64), emit


@intrinsic
def peek(_, address, size):
    """Return the unsigned integer of ``size`` bytes at an address. ``size`` is a constant."""
    if not isinstance(size, types.IntegerLiteral):
        return None

    def emit(context, builder, signature, args):
        kind = ir.IntType(8 * size.literal_value)
        value = builder.load(builder.inttoptr(args[0], kind.as_pointer()), align=1, typ=kind)
        return builder.zext(value, _I64)

    return types.int64(types.int64, size), emit


@intrinsic
def single_to_float(_, bits):
    """Return the float32 that has these bits."""

    def emit(context, builder, signature, args):
        single = builder.bitcast(builder.trunc(args[0], _I32), ir.FloatType())
        return builder.fpext(single, ir.DoubleType())

    return types.float64(types.int64), emit
