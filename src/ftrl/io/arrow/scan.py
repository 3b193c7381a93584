"""A scan of columns in Arrow's memory layout, which reads them in place.

Text is copied, and a number goes straight into its cell.
"""

import math
from typing import NamedTuple

from ftrl._native.arrays import Bytes, Flags, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import (
    bits_to_float,
    choose,
    copy_from,
    float_to_bits,
    peek,
    prefetch_at,
    signed,
    single_to_float,
)
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.cells.converting import (
    AS_CATEGORY,
    AS_MIXED,
    AS_NUMBER,
    AS_TEXT,
    EXACT_IN_A_FLOAT,
    FALSE,
    LONG,
    TRUE,
)
from ftrl.io.cells.text import CONVERTED, MINUS, PADDING, ZERO, ends, span
from ftrl.io.cells.tokens import MISSING, number_token, whole_token
from ftrl.io.limits import LARGEST_NUMBER

NOTHING, FLOAT, SIGNED, UNSIGNED, TRUTH, TICKS, DAYS, STRING, VIEW, READY = range(10)
_INF = tuple(b"-inf")
_TILE = 8192  # cells, which stay in the cache while their columns are filled
_CACHED = 1 << 15  # bytes of a dictionary that need not be asked for ahead
_SHORT = 32  # bytes of text that are copied with no call
_INLINE = 12  # bytes of text that a view holds by itself


class ArrayLayout(NamedTuple):
    """Where an array lies in memory. The meaning of ``more`` depends on what it holds:

    TICKS    how many make a second
    STRING   the address of the text; the entries are offsets into it
    VIEW     the address of a list of the addresses of its buffers
    READY    the address of the text, or 0 if no token is hashed. This is a converted dictionary:
             each entry is a cell, and with text a span too. One past the last is the null.
    """

    kind: int
    size: int  # bytes of an entry
    step: int  # bytes from one entry to the next
    data: int  # the address of the first entry
    length: int
    validity: int = 0  # the address of the bits that tell nulls apart; 0 if there are no nulls
    first_bit: int = 0  # the place of the first entry's bit
    more: int = 0


@inline
def _layout(row: Ints) -> ArrayLayout:
    return ArrayLayout(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7])


@inline
def _bit(address: int, place: int) -> bool:
    return bool(peek(address + (place >> 3), 1) >> (place & 7) & 1)


@inline
def _is_null(array: ArrayLayout, at: int) -> bool:
    return array.validity != 0 and not _bit(array.validity, array.first_bit + at)


@inline
def _unless_null(array: ArrayLayout, at: int, value: int, null: int) -> int:
    """Choose with no branch on the entry, as nulls cannot be foreseen."""
    if array.validity == 0:
        return value
    return int(choose(_bit(array.validity, array.first_bit + at), value, null))


@inline
def _entry(array: ArrayLayout, at: int) -> int:
    """Return the bits of an entry, as an integer with no sign."""
    size, address = array.size, array.data + at * array.step
    if size >= 4:
        return int(peek(address, 8) if size == 8 else peek(address, 4))
    return int(peek(address, 2) if size == 2 else peek(address, 1))


@inline
def _whole(array: ArrayLayout, at: int) -> int:
    spare = 0 if array.kind == UNSIGNED else 64 - 8 * array.size
    return _entry(array, at) << spare >> spare


@inline
def _number(array: ArrayLayout, at: int) -> float:
    kind = array.kind
    if kind == FLOAT:
        bits = _entry(array, at)
        return float(bits_to_float(bits) if array.size == 8 else single_to_float(bits))
    if kind == TRUTH:
        return 1.0 if _bit(array.data, array.first_bit + at) else 0.0
    if kind == TICKS:
        return float(_whole(array, at) // array.more)
    if kind == UNSIGNED:
        return float(u(_entry(array, at)))
    return float(_whole(array, at)) * (86400.0 if kind == DAYS else 1.0)


@inline
def _copy_text(array: ArrayLayout, at: int, text: Bytes, used: int) -> int:
    """Copy a string if it fits, and return where it ends either way."""
    kind, more, entry = array.kind, array.more, array.data + at * array.step
    if kind == STRING:
        start = _entry(array, at)
        address, size = more + start, _entry(array, at + 1) - start
    else:
        address, size = entry + 4, peek(entry, 4)
        if size > _INLINE:
            address = peek(more + 8 * peek(address + 4, 4), 8) + peek(address + 8, 4)
    if used + size + PADDING <= len(text):
        if kind == VIEW and size <= _INLINE:
            copy_from(address, _INLINE, text, used)  # a fixed size needs no call
        else:
            copy_from(address, size, text, used)
    return int(used + size)


@inline
def _copy_all(
    array: ArrayLayout, first: int, text: Bytes, used: int, spans: Ints, column: int
) -> int:
    """Like `_copy_text`, for strings that follow each other. Fill in their spans."""
    shift, end = used - _entry(array, first), used
    for row in range(len(spans)):
        start, end = end, _entry(array, first + row + 1) + shift
        spans[row, column] = _unless_null(array, first + row, span(start, end), 0)
    if end + PADDING <= len(text):
        copy_from(array.more + used - shift, end - used, text, used)
    return end


@inline
def _write_digits(array: ArrayLayout, at: int, text: Bytes, used: int) -> int:
    """Like `_copy_text`, for a whole number."""
    whole = int(_number(array, at)) if array.kind == FLOAT else _whole(array, at)
    negative = whole < 0 and array.kind != UNSIGNED
    rest = left = u(-whole if negative else whole)
    end = used + negative + 1
    while left >= u(10):
        left, end = left // u(10), end + 1
    if end + PADDING <= len(text):
        text[used] = MINUS
        for place in range(end - 1, used + negative - 1, -1):
            text[place], rest = ZERO + signed(rest % u(10)), rest // u(10)
    return end


@inline
def _write_infinity(number: float, text: Bytes, used: int) -> int:
    skipped = int(number > 0)
    for i in range(skipped, len(_INF) if used + PADDING < len(text) else 0):
        text[used + i - skipped] = _INF[i]
    return used + len(_INF) - skipped


@loop
def _write_long(layout: Ints, at: int, how: tuple[int, bool], text: Bytes, used: int) -> int:
    """Like `_copy_text`, for a number that is long or is wanted as text. It may write nothing."""
    array, (mode, canonical) = _layout(layout), how
    number = _number(array, at)
    if math.isinf(number):
        return _write_infinity(number, text, used) if mode != AS_CATEGORY or canonical else used
    is_exact = canonical and abs(number) <= EXACT_IN_A_FLOAT and number == int(number)
    if mode != AS_NUMBER and (array.kind != FLOAT or is_exact):
        return _write_digits(array, at, text, used)
    return used


@inline
def _ask_for(array: ArrayLayout, first: int, rows: int) -> None:
    """Prefetch a tile's entries. The processor's own prefetcher cannot follow so many columns."""
    for offset in range(0, rows * array.size, 64):
        prefetch_at(array.data + first * array.step + offset)


@inline
def _ready(values: ArrayLayout, codes: ArrayLayout, at: int) -> int:
    """Return the address of a code's entry in a `READY` dictionary."""
    code = _unless_null(codes, at, _entry(codes, at), values.length)
    return int(values.data + values.step * signed(min(u(code), u(values.length))))


@loop
def _look_up(
    layouts: Ints, first: int, table: tuple[Ints, Ints], column: int, text: Bytes, used: int
) -> int:
    """Fill in a column from a `READY` dictionary. Return where the text ends, as `_copy_text`."""
    values, codes, (spans, cells) = _layout(layouts[0]), _layout(layouts[1]), table
    if values.length * values.step > _CACHED:
        for at in range(first + len(cells), min(first + 2 * len(cells), codes.length)):
            prefetch_at(values.data + values.step * _entry(codes, at))
    if values.more == 0:
        for row in range(len(cells)):
            cells[row, u(column)] = peek(_ready(values, codes, first + row), 8)
        return used
    for row in range(len(cells)):
        entry = _ready(values, codes, first + row)
        start, end = ends(peek(entry + 8, 8))
        cells[row, u(column)], spans[row, u(column)] = (
            peek(entry, 8),
            span(used, used + end - start),
        )
        if used + end - start + PADDING <= len(text):
            copy_from(values.more + start, _SHORT, text, used)
            if end - start > _SHORT:
                copy_from(values.more + start, end - start, text, used)
        used += end - start
    return used


@inline
def _all_plain(array: ArrayLayout, mode: int, first: int, cells: Ints, column: int) -> bool:
    """Try a short loop for the commonest numbers. Return whether it has filled in every cell."""
    plain, nan = True, float_to_bits(math.nan)
    if array.kind == FLOAT and array.size == 8 and mode == AS_NUMBER:
        for row in range(len(cells)):
            bits = peek(array.data + array.step * (first + row), 8)
            bits = cells[row, u(column)] = _unless_null(array, first + row, bits, nan)
            plain &= not abs(bits_to_float(bits)) > LARGEST_NUMBER
        return plain
    if array.kind == SIGNED and mode <= AS_MIXED:
        for row in range(len(cells)):
            whole = _whole(array, first + row)
            cell = float_to_bits(float(whole)) if mode == AS_NUMBER else whole_token(whole)
            null = nan if mode == AS_NUMBER else MISSING
            cells[row, u(column)] = _unless_null(array, first + row, cell, null)
            plain &= (whole < int(LONG)) & (whole > -int(LONG))
        return plain
    return False


@loop
def scan_columns(
    layouts: Ints,
    first: int,
    columns: tuple[Ints, Flags, Flags],
    text: Bytes,
    table: tuple[Ints, Ints],
    faults: Ints,
) -> int:
    """Read rows from ``first`` on, and return how much text they have. It is whole if it fitted.

    Each column has two layouts: its values, and the codes that pick among them if there are any.
    ``columns`` has their modes, which are canonical (see `Wanted`), and a flag that is set for each
    whose text has yet to be converted.
    A row of ``faults`` gets a column whose number is too large, and that number's bits.
    """
    (spans, cells), (modes, canonical, unfinished), used = table, columns, 0
    step = min(max(_TILE // max(len(modes), 1), 32), 256)
    for top in range(0, len(spans), step):
        tile = slice(top, top + step)
        for row in range(top, min(top + step, len(spans))):
            for column in range(len(modes)):
                spans[u(row), column] = cells[u(row), column] = CONVERTED
        for column in range(len(modes)):
            array, codes = _layout(layouts[column, 0]), _layout(layouts[column, 1])
            kind, mode, is_coded = array.kind, modes[column], codes.kind != NOTHING
            _ask_for(codes if is_coded else array, first + top + 2 * step, step)
            if kind == READY:
                part = spans[tile], cells[tile]
                used = _look_up(layouts[column], first + top, part, column, text, used)
                continue
            if not is_coded and _all_plain(array, mode, first + top, cells[tile], column):
                continue
            unfinished[column] = True
            if kind == STRING and not is_coded:
                used = _copy_all(array, first + top, text, used, spans[tile], column)
                continue
            as_token = (mode == AS_CATEGORY) | (mode == AS_MIXED)
            for row in range(u(top), u(min(top + step, len(spans)))):
                at = first + signed(row)
                if is_coded:
                    at = array.length if _is_null(codes, at) else _entry(codes, at)
                if u(at) >= u(array.length) or _is_null(array, at):
                    spans[row, column] = 0
                    continue
                end = used
                if kind >= STRING:
                    end = _copy_text(array, at, text, used)
                else:
                    number = _number(array, at)
                    if mode != AS_TEXT and not abs(number) >= LONG:
                        cell = number_token(number) if as_token else float_to_bits(number)
                        is_truth = as_token and kind == TRUTH
                        cells[row, column] = (TRUE if number else FALSE) if is_truth else cell
                        continue
                    end = _write_long(layouts[column, 0], at, (mode, canonical[column]), text, used)
                    if end == used:
                        cell = number_token(number) if as_token else float_to_bits(number)
                        cells[row, column] = cell
                        if mode != AS_CATEGORY and abs(number) > LARGEST_NUMBER:
                            faults[row, 0], faults[row, 1] = column, float_to_bits(number)
                        continue
                spans[row, column], used = span(used, end), end
    return used
