"""`ftrl._native.simd` for sparse rows, which have any length and whose features lie anywhere.

A *place* along a table's last axis is one index, or a pair (first, count) for up to eight
neighbours. Code that uses `read` and `write` is thus written once for floats and for lanes.

`gather` and `scatter` take the numbers of a table's rows. For rows that are used more than once,
it is quicker to `locate` them, keep those lanes in an array of floats, and give that instead.
"""

# mypy: disable-error-code="no-untyped-call"
from typing import Any

from llvmlite import ir

from ftrl._native.compile import inline
from ftrl._native.deferred import cgutils, intrinsic, types
from ftrl._native.intrinsics import emit_prefetch, signed
from ftrl._native.simd import IN_ORDER, INDICES, LANES, VECTOR, Lanes, emit_spread

_AHEAD = 128  # floats; some processors do not read ahead of masked loads by themselves
_I32, _I64, _PAIR = ir.IntType(32), ir.IntType(64), ir.VectorType(ir.DoubleType(), 2)


def _first_lanes(builder: Any, count: Any) -> Any:
    limit = emit_spread(builder, builder.trunc(count, _I32), INDICES)
    return builder.icmp_signed("<", IN_ORDER, limit)


def _masked(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.masked.{name}.p0")
    return builder.call(function, arguments)


def _load_first(
    builder: Any, pointer: Any, count: Any, kind: Any = VECTOR, others: Any = None
) -> Any:
    name, size = ("load.v8f64", 8) if kind == VECTOR else ("load.v8i32", 4)
    pointer, inside = builder.bitcast(pointer, kind.as_pointer()), _first_lanes(builder, count)
    return _masked(builder, name, kind, pointer, _I32(size), inside, others or kind(None))


def _rest(_: Any, values: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(values)(context, builder, args[0])
        first, count = builder.gep(array.data, [args[1]]), builder.sub(array.nitems, args[1])
        emit_prefetch(builder, builder.gep(first, [_I64(_AHEAD)]))
        return _load_first(builder, first, count)

    return (types.lanes(values, types.intp), build) if values.layout == "C" else None


def _are_neighbours(_: Any, rows: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(rows)(context, builder, args[0])
        first, count = builder.gep(array.data, [args[1]]), builder.sub(array.nitems, args[1])
        rising = builder.add(emit_spread(builder, builder.load(first, typ=_I32), INDICES), IN_ORDER)
        apart = builder.icmp_signed("!=", _load_first(builder, first, count, INDICES), rising)
        apart = builder.and_(apart, _first_lanes(builder, count))
        return cgutils.is_null(builder, builder.bitcast(apart, ir.IntType(LANES)))

    fits = rows.layout == "C" and rows.dtype == types.uint32
    return (types.boolean(rows, types.intp), build) if fits else None


def _spaced(_: Any, values: Any, start: Any, step: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, result = context.make_array(values)(context, builder, args[0]), VECTOR(None)
        for lane in range(LANES):
            index = [builder.add(args[1], builder.mul(args[2], _I64(lane)))]
            address = cgutils.get_item_pointer(
                context, builder, values, array, index, boundscheck=context.enable_boundscheck
            )
            value = builder.load(address, typ=VECTOR.element)
            result = builder.insert_element(result, value, _I32(lane))
        return result

    return types.lanes(values, types.intp, types.intp), build


def _address(context: Any, builder: Any, kinds: Any, args: Any) -> tuple[Any, Any]:
    """Return the address of a place in a row of a table, and its count if it has one."""
    table, is_pair = context.make_array(kinds[0])(context, builder, args[0]), kinds[2] != types.intp
    first, count = cgutils.unpack_tuple(builder, args[2]) if is_pair else (args[2], _I64(1))
    indices, checked = (
        [args[1], builder.sub(builder.add(first, count), _I64(1))],
        context.enable_boundscheck,
    )
    if checked:
        cgutils.get_item_pointer(context, builder, kinds[0], table, indices, boundscheck=True)
    address = cgutils.get_item_pointer(context, builder, kinds[0], table, [args[1], first])
    return address, count if is_pair else None


def _place_types(place: Any) -> tuple[Any, Any]:
    is_pair = isinstance(place, types.BaseTuple)
    return (types.UniTuple(types.intp, 2), types.lanes) if is_pair else (types.intp, types.float64)


def _read(_: Any, table: Any, row: Any, place: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, count = _address(context, builder, signature.args, args)
        first = builder.load(address, typ=VECTOR.element)
        return (
            first
            if count is None
            else _load_first(builder, address, count, VECTOR, emit_spread(builder, first))
        )

    index, value = _place_types(place)
    return (value(table, types.intp, index), build) if table.layout == "C" else None


def _write(_: Any, table: Any, row: Any, place: Any, amount: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, count = _address(context, builder, signature.args, args)
        if count is None:
            builder.store(args[3], address)
            return
        target = (
            builder.bitcast(address, VECTOR.as_pointer()),
            _I32(8),
            _first_lanes(builder, count),
        )
        _masked(builder, "store.v8f64", ir.VoidType(), args[3], *target)

    index, value = _place_types(place)
    return (types.void(table, types.intp, index, value), build) if table.layout == "C" else None


def _rows(context: Any, builder: Any, kind: Any, rows: Any, start: Any, limit: Any) -> list[Any]:
    """Return ``rows[start : start + 8]``. Past their end, the last one stands in."""
    array = context.make_array(kind)(context, builder, rows)
    first, count = builder.gep(array.data, [start]), builder.sub(array.nitems, start)
    spare, is_short = (
        cgutils.alloca_once(builder, INDICES),
        builder.icmp_signed("<", count, _I64(LANES)),
    )
    with builder.if_then(is_short, likely=False):
        last = builder.load(builder.gep(first, [builder.sub(count, _I64(1))]), typ=_I32)
        both = _load_first(builder, first, count, INDICES), emit_spread(builder, last, INDICES)
        builder.store(builder.select(_first_lanes(builder, count), *both), spare)
    first = builder.select(is_short, builder.bitcast(spare, first.type), first)
    found = [builder.load(builder.gep(first, [_I64(lane)]), typ=_I32) for lane in range(LANES)]
    found = [builder.zext(row, _I64) for row in found]
    for index, size in [(start, array.nitems), *((row, limit) for row in found)]:
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, index, size)
    return found


def _locate(_: Any, table: Any, rows: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole, array = (
            context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 1)
        )
        length, stride = (builder.extract_value(sizes, 0) for sizes in (whole.shape, whole.strides))
        if context.enable_boundscheck:
            _rows(context, builder, rows, args[1], args[2], length)
        first, count = builder.gep(array.data, [args[2]]), builder.sub(array.nitems, args[2])
        stand_in = emit_spread(builder, builder.load(first, typ=_I32), INDICES)
        found = _load_first(builder, first, count, INDICES, stand_in)
        strides = emit_spread(builder, builder.trunc(stride, _I32), INDICES)
        offsets = builder.mul(
            *(builder.zext(v, ir.VectorType(_I64, LANES)) for v in (found, strides))
        )
        return builder.bitcast(offsets, VECTOR)

    return (types.lanes(table, rows, types.intp), build) if _fit(table, rows) else None


def _pair_addresses(context: Any, builder: Any, kinds: Any, args: Any) -> list[Any]:
    table = context.make_array(kinds[0])(context, builder, args[0])
    length, stride = (builder.extract_value(sizes, 0) for sizes in (table.shape, table.strides))
    first = builder.bitcast(builder.gep(table.data, [args[3]]), ir.IntType(8).as_pointer())
    if kinds[1].dtype == types.uint32:
        rows = _rows(context, builder, kinds[1], args[1], args[2], length)
        offsets = [builder.mul(row, stride) for row in rows]
    else:
        located = builder.gep(
            context.make_array(kinds[1])(context, builder, args[1]).data, [args[2]]
        )
        located = builder.bitcast(located, _I64.as_pointer())
        offsets = [builder.load(builder.gep(located, [_I64(i)]), typ=_I64) for i in range(LANES)]
    return [builder.bitcast(builder.gep(first, [at]), _PAIR.as_pointer()) for at in offsets]


def _pick(_: Any, table: Any, row: Any, places: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, result = context.make_array(table)(context, builder, args[0]), VECTOR(None)
        found = _rows(
            context, builder, places, args[2], args[3], builder.extract_value(array.shape, 1)
        )
        for lane, place in enumerate(found):
            address = cgutils.get_item_pointer(context, builder, table, array, [args[1], place])
            value = builder.load(address, typ=VECTOR.element)
            result = builder.insert_element(result, value, _I32(lane))
        return result

    return (
        (types.lanes(table, types.intp, places, types.intp), build) if _fit(table, places) else None
    )


def _fit(table: Any, rows: Any) -> bool:
    return bool(table.layout == rows.layout == "C" and rows.dtype in (types.uint32, types.float64))


def _shuffled(builder: Any, a: Any, b: Any, order: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(INDICES.element, len(order))(list(order)))


def _gather(_: Any, table: Any, rows: Any, start: Any, column: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _pair_addresses(context, builder, (table, rows), args)
        parts = [builder.load(address, align=8, typ=_PAIR) for address in addresses]
        parts = parts[::2] + parts[1::2]  # even lanes, then odd: so two shuffles sort them
        while len(parts) > 2:
            order = range(2 * parts[0].type.count)
            parts = [
                _shuffled(builder, a, b, order)
                for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
        orders = (
            [lane - lane % 2 + LANES * (lane % 2) + i for lane in range(LANES)] for i in range(2)
        )
        both = [_shuffled(builder, parts[0], parts[1], order) for order in orders]
        return context.make_tuple(builder, signature.return_type, both)

    signature = types.UniTuple(types.lanes, 2)(table, rows, types.intp, types.intp)
    return (signature, build) if _fit(table, rows) else None


def _scatter(_: Any, table: Any, rows: Any, start: Any, column: Any, a: Any, b: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _pair_addresses(context, builder, (table, rows), args)
        for lane in reversed(range(LANES)):  # so that the last row's own lane is the one that stays
            builder.store(
                _shuffled(builder, args[4], args[5], [lane, LANES + lane]), addresses[lane], 8
            )

    signature = types.void(table, rows, types.intp, types.intp, types.lanes, types.lanes)
    return (signature, build) if _fit(table, rows) else None


read: Any = intrinsic(_read)  # read(table, row, place); lanes past the count repeat the first
write: Any = intrinsic(_write)  # write(table, row, place, value)
# These take up to eight entries of a flat array, from ``start`` on.
rest: Any = intrinsic(_rest)  # rest(values, start); lanes past the end are 0
are_neighbours: Any = intrinsic(_are_neighbours)  # are_neighbours(places, start): n, n + 1, ...?
_pick_apart: Any = intrinsic(_pick)
spaced: Any = intrinsic(_spaced)  # spaced(values, start, step): always eight
locate: Any = intrinsic(_locate)  # locate(table, rows, start); past the end, the first stands in
gather: Any = intrinsic(_gather)  # gather(table, rows, start, column): it and the next column
scatter: Any = intrinsic(_scatter)  # scatter(table, rows, start, column, lanes, lanes)


@inline
def add(table: Any, row: int, place: Any, amount: Any) -> None:
    write(table, row, place, read(table, row, place) + amount)


@inline
def neighbours(places: Any, start: int) -> tuple[int, int]:
    """Return places that `are_neighbours` as one."""
    return signed(places[start]), min(len(places) - start, LANES)


@inline
def pick(table: Any, row: int, places: Any, start: int) -> Lanes:
    """Return ``table[row, places[start : start + 8]]``."""
    if are_neighbours(places, start):
        return read(table, row, neighbours(places, start))
    return _pick_apart(table, row, places, start)
