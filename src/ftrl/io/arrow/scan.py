"""A scan of columns in Arrow's memory layout, which reads them in place.

Text is copied, and a number goes straight into its cell.
"""

import math
from typing import Any

from ftrl._native.arrays import Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import (
    bits_to_float,
    copy_from,
    float_to_bits,
    peek,
    prefetch_at,
    signed,
    single_to_float,
)
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.cells.converting import AS_CATEGORY, AS_MIXED, AS_NUMBER, AS_TEXT
from ftrl.io.cells.text import CONVERTED, MINUS, PADDING, ZERO, span
from ftrl.io.cells.tokens import LONGEST_WHOLE, is_hashed, number_token, short_token
from ftrl.io.limits import LARGEST_NUMBER

# An array is described by its kind, the bytes of an entry, the step from one to the next, the
# address of the first, the address of its validity bits (0: no nulls), the place of its first
# bit, its length, and one more figure:
#   TICKS    how many make a second
#   STRING   the address of the text; the entries are offsets into it
#   VIEW     the address of a list of the addresses of its buffers
#   codes    the address of the tokens of their dictionary, or 0
Layout = tuple[int, int, int, int, int, int, int, int]
NOTHING, FLOAT, SIGNED, UNSIGNED, TRUTH, TICKS, DAYS, STRING, VIEW = range(9)
_TRUE, _FALSE = short_token("true"), short_token("false")
_TILE = 64  # rows, which stay in the cache while their columns are filled
_INLINE = 12  # bytes of text that a view holds by itself


@inline
def _layout(layouts: Ints, column: int, part: int) -> Layout:
    own = layouts[column, part]
    return own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7]


@inline
def _bit(address: int, place: int) -> bool:
    return bool(peek(address + (place >> 3), 1) >> (place & 7) & 1)


@inline
def _is_null(array: Layout, at: int) -> bool:
    return array[4] != 0 and not _bit(array[4], array[5] + at)


@inline
def _entry(array: Layout, at: int) -> int:
    """Return the bits of an entry, as an integer with no sign."""
    size, address = array[1], array[3] + at * array[2]
    if size >= 4:
        return int(peek(address, 8) if size == 8 else peek(address, 4))
    return int(peek(address, 2) if size == 2 else peek(address, 1))


@inline
def _whole(array: Layout, at: int) -> int:
    spare = 0 if array[0] == UNSIGNED else 64 - 8 * array[1]
    return _entry(array, at) << spare >> spare


@inline
def _number(array: Layout, at: int) -> float:
    kind, size, _, data, _, first_bit, _, ticks = array
    if kind == FLOAT:
        bits = _entry(array, at)
        return float(bits_to_float(bits) if size == 8 else single_to_float(bits))
    if kind == TRUTH:
        return 1.0 if _bit(data, first_bit + at) else 0.0
    if kind == TICKS:
        return float(_whole(array, at) // ticks)
    if kind == UNSIGNED:
        return float(u(_entry(array, at)))
    return float(_whole(array, at)) * (86400.0 if kind == DAYS else 1.0)


@inline
def _copy_text(array: Layout, at: int, text: Bytes, used: int) -> int:
    """Copy a string if it fits, and return where it ends either way."""
    kind, _, step, data, _, _, _, more = array
    if kind == STRING:
        start = _entry(array, at)
        address, size = more + start, _entry(array, at + 1) - start
    else:
        address, size = data + at * step + 4, peek(data + at * step, 4)
        if size > _INLINE:
            address = peek(more + 8 * peek(address + 4, 4), 8) + peek(address + 8, 4)
    if used + size + PADDING <= len(text):
        if kind == VIEW and size <= _INLINE:
            copy_from(address, _INLINE, text, used)  # a fixed size needs no call
        else:
            copy_from(address, size, text, used)
    return int(used + size)


@inline
def _copy_all(array: Layout, first: int, text: Bytes, used: int, spans: Ints, column: int) -> int:
    """Like `_copy_text`, for strings that follow each other. Fill in their spans."""
    shift, end = used - _entry(array, first), used
    for row in range(len(spans)):
        start, end = end, _entry(array, first + row + 1) + shift
        spans[row, column] = span(start, end)
    if end + PADDING <= len(text):
        copy_from(array[7] + used - shift, end - used, text, used)
    return end


@inline
def _write_digits(array: Layout, at: int, text: Bytes, used: int) -> int:
    """Like `_copy_text`, for an integer."""
    whole = _whole(array, at)
    negative = whole < 0 and array[0] == SIGNED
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
def _ask_for(array: Layout, first: int) -> None:
    """Start loading a tile's entries: the processor cannot follow so many columns by itself."""
    for offset in range(0, _TILE * array[1], 64):
        prefetch_at(array[3] + first * array[2] + offset)


@inline
def _all_plain(
    array: Layout, codes: Layout, mode: int, first: int, cells: Ints, column: int
) -> bool:
    """Try a short loop for the commonest columns. Return whether it has filled in every cell."""
    plain = True
    if codes[7] != 0 and codes[1] == 4 and codes[4] == 0 and array[6] > 0:
        for row in range(len(cells)):
            code = peek(codes[3] + 4 * (first + row), 4)
            token = cells[row, column] = peek(codes[7] + 8 * min(code, array[6] - 1), 8)
            plain &= not is_hashed(token)
        return plain
    is_float64 = (array[0] == FLOAT) & (array[1] == 8) & (codes[0] == NOTHING)
    if is_float64 and mode == AS_NUMBER and array[4] == 0:
        for row in range(len(cells)):
            bits = cells[row, column] = peek(array[3] + array[2] * (first + row), 8)
            plain &= not abs(bits_to_float(bits)) > LARGEST_NUMBER
        return plain
    return False


@loop
def scan_columns(
    layouts: Ints, first: int, modes: Ints, text: Bytes, spans: Ints, cells: Ints, faults: Any
) -> int:
    """Read rows from ``first`` on, and return how much text they have. It is whole if it fitted.

    Each column has two layouts: its values, and the codes that pick among them if there are any.
    A row of ``faults`` gets a column whose number is too large, and that number's bits.
    """
    used = 0
    for top in range(0, len(spans), _TILE):
        tile = slice(top, top + _TILE)
        for row in range(top, min(top + _TILE, len(spans))):
            for column in range(len(modes)):
                spans[u(row), column] = cells[u(row), column] = CONVERTED
        for column in range(len(modes)):
            array, codes = _layout(layouts, column, 0), _layout(layouts, column, 1)
            kind, mode, tokens = array[0], modes[column], codes[7]
            _ask_for(array if codes[0] == NOTHING else codes, first + top + _TILE)
            if _all_plain(array, codes, mode, first + top, cells[tile], column):
                continue
            if kind == STRING and codes[0] == NOTHING and array[4] == 0:
                used = _copy_all(array, first + top, text, used, spans[tile], column)
                continue
            as_token = (mode == AS_CATEGORY) | (mode == AS_MIXED)
            for row in range(u(top), u(min(top + _TILE, len(spans)))):
                at = first + signed(row)
                if codes[0] != NOTHING:
                    at = array[6] if _is_null(codes, at) else _entry(codes, at)
                    if tokens != 0 and u(at) < u(array[6]):
                        token = cells[row, column] = peek(tokens + 8 * at, 8)
                        if not is_hashed(token):
                            continue
                if u(at) >= u(array[6]) or _is_null(array, at):
                    spans[row, column] = 0
                    continue
                end = used
                if kind >= STRING:
                    end = _copy_text(array, at, text, used)
                else:
                    number = _number(array, at)
                    is_long = as_token and kind != FLOAT and abs(number) >= 10.0**LONGEST_WHOLE
                    if not (is_long or mode == AS_TEXT):
                        cell = number_token(number) if as_token else float_to_bits(number)
                        is_word = as_token and kind == TRUTH
                        cells[row, column] = (_TRUE if number else _FALSE) if is_word else cell
                        if abs(number) > (math.inf if mode == AS_CATEGORY else LARGEST_NUMBER):
                            faults[row, 0], faults[row, 1] = column, float_to_bits(number)
                        continue
                    end = _write_digits(array, at, text, used)
                spans[row, column], used = span(used, end), end
    return used
