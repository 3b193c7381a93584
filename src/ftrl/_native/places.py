# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""The places of a word's set bits, as a list.

A loop over the bits would end where the processor cannot foresee. These write more than they need.
"""

from llvmlite import ir

from ftrl._native.arrays import Ints
from ftrl._native.compile import inline
from ftrl._native.deferred import cgutils, intrinsic, types
from ftrl._native.intrinsics import count_bits, lowest_bit
from ftrl._native.intrinsics import unsigned as u

SPARE_PLACES = 64  # how many entries `list_bits` may write
_I32 = ir.IntType(32)
_BYTES, _FLAGS = (ir.VectorType(ir.IntType(bits), 64) for bits in (8, 1))
_SIXTEEN = ir.VectorType(_I32, 16)


@intrinsic
def _compressed(_, bits, base, places, at):
    """Do `list_bits` in a few instructions if the processor has them, and say whether it has."""

    def emit(context, builder, signature, args):
        if "+avx512vbmi2" not in context.codegen().magic_tuple()[2]:
            return cgutils.false_bit
        kind = ir.FunctionType(_BYTES, [_BYTES, _FLAGS, _BYTES])
        name = "llvm.experimental.vector.compress.v64i8"
        given = _BYTES(list(range(64))), builder.bitcast(args[0], _FLAGS), _BYTES(ir.Undefined)
        found = builder.call(cgutils.get_or_insert_function(builder.module, kind, name), given)
        one = builder.insert_element(_SIXTEEN(None), builder.trunc(args[1], _I32), _I32(0))
        bases = builder.shuffle_vector(one, one, _SIXTEEN(None))
        view = context.make_array(places)(context, builder, args[2])

        def write(first):
            part = builder.shuffle_vector(found, found, _SIXTEEN(list(range(first, first + 16))))
            place = builder.add(args[3], args[3].type(first))
            if context.enable_boundscheck:
                last = builder.add(place, place.type(15))
                cgutils.do_boundscheck(context, builder, last, view.nitems)
            target = builder.bitcast(builder.gep(view.data, [place]), _SIXTEEN.as_pointer())
            builder.store(builder.add(builder.zext(part, _SIXTEEN), bases), target, align=4)

        write(0), write(16)
        with builder.if_then(builder.icmp_signed(">", builder.ctpop(args[0]), args[0].type(32))):
            write(32), write(48)
        return cgutils.true_bit

    signature = types.boolean(types.int64, types.int64, places, types.int64)
    return (signature, emit) if places.dtype == types.int32 else None


@inline
def list_bits(bits: int, base: int, places: Ints, at: int) -> int:
    """Write ``base`` plus the place of each set bit from ``at`` on. Return where they end."""
    end: int = at + count_bits(bits)
    if not _compressed(bits, base, places, at):
        while True:
            for i in range(8):
                places[u(at + i)], bits = base + lowest_bit(bits), bits & bits - 1
            at += 8
            if not bits:
                break
    return end
