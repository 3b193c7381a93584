"""Decimal text to the nearest float, inside kernels."""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Bytes
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import (
    digit_groups,
    find_bytes,
    fused_multiply_add,
    load_word,
    lowest_bit,
    signed,
)
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.cells.text import APOSTROPHE, COMMA, DOT, MINUS, NINE, PLUS, SPACE, ZERO

# What `parse_number` found. A CODE has a value, but as a category it stays text: 007, 12e45, or a
# whole number too long for a float.
NOT_A_NUMBER, NUMBER, CODE = range(3)

# How numbers are written: 1234.5, or also 1,234.5, or 1.234,5. UNSURE is PLAIN, but for 1.234.
PLAIN, GROUPED, DECIMAL_COMMA, UNSURE = range(4)

EACH_BYTE = 0x0101010101010101
HIGH_BITS = ~(0x7F * EACH_BYTE)
TENS = 10 ** np.arange(20, dtype=np.uint64)
REACH = 290
_SHORT_SIGNS, _LONG_SIGNS = (
    tuple(int.from_bytes(sign.encode(), "little") for sign in signs) for signs in ("£¥", "€₹₩₽")
)
_EXPONENT_MARKS = tuple(b"eE")


def _power_of_ten(exponent: int) -> tuple[float, float]:
    top, bottom = (10**exponent, 1) if exponent >= 0 else (1, 10**-exponent)
    high_top, high_bottom = (top / bottom).as_integer_ratio()
    return top / bottom, (top * high_bottom - high_top * bottom) / (bottom * high_bottom)


POWERS = np.array([_power_of_ten(exponent) for exponent in range(-REACH, REACH + 1)])


@inline
def is_digit(byte: int) -> bool:
    return (byte >= ZERO) & (byte <= NINE)


@inline
def leading_digits(word: int) -> int:
    """Return how many of a word's 8 bytes are digits before the first that is not."""
    others = ((word ^ ZERO * EACH_BYTE) & ~HIGH_BITS) + 0x76 * EACH_BYTE | word
    count: int = lowest_bit(others & HIGH_BITS) >> 3
    return count


@inline
def digits_value(word: int, length: int) -> int:
    """Read 1 to 8 digits at once: pairs, then fours, then all."""
    value = word << (64 - 8 * length & 63) & 0x0F0F0F0F0F0F0F0F
    value = (value * 10 + (value >> 8)) & 0x00FF00FF00FF00FF
    value = (value * 100 + (value >> 16)) & 0x0000FFFF0000FFFF
    return (value * 10000 + (value >> 32)) & 0xFFFFFFFF


@inline
def _scaled(whole: Any, exponent: int) -> float:
    """Return ``whole * 10**exponent``, worked in pairs of floats (about 104 bits)."""
    high = float(whole)
    if abs(exponent) > REACH:  # here the last bit may be off
        beyond = min(abs(exponent) - REACH, REACH)
        if exponent > 0:
            return float(high * POWERS[2 * REACH, 0] * POWERS[u(REACH + beyond), 0])
        return float(high * POWERS[0, 0] * POWERS[u(REACH - beyond), 0])
    low = float(signed(whole - np.uint64(high)))
    power, residue = POWERS[u(REACH + exponent), 0], POWERS[u(REACH + exponent), 1]
    product: float = high * power
    error: float = fused_multiply_add(high, power, -product) + (high * residue + low * power)
    return product + error if product < math.inf else product


@inline
def _plain_digits(text: Bytes, at: int, end: int, point: int) -> tuple[bool, Any, int]:
    """Read up to 24 digits and perhaps a point, with no branch that depends on their number.

    Return whether that is all there is, the digits, and how many follow the point (-1: no point).
    """
    after = max(end - at - 1 - lowest_bit(find_bytes(text, at, (point,))), -1)
    count = end - at - (after >= 0)
    if (end < 33) | (u(count - 1) >= 24) | (end - at > 25):
        return False, u(0), 0
    plain, high, middle, low = digit_groups(text, end, count, after if after >= 0 else count)
    return plain & (high < 1000), u(high * 10**8 + middle) * TENS[8] + u(low), after


@inline
def _group_mark(text: Bytes, at: int, end: int, style: int) -> int:
    """Return the length of the thousands mark at ``at``, or 0. Exactly three digits follow one."""
    word = load_word(text, at)
    byte, length = word & 0xFF, 0
    if byte == (DOT if style == DECIMAL_COMMA else COMMA):
        length = 1 if (style == GROUPED) | (style == DECIMAL_COMMA) else 0
    elif byte == SPACE or byte == APOSTROPHE:  # noqa: SIM109
        length = 1
    elif word & 0xFFFF == 0xA0C2:  # no-break space
        length = 2
    elif word & 0xFFFFFF == 0xAF80E2:  # narrow no-break space
        length = 3
    stop = at + length
    while stop < end and is_digit(text[stop]):
        stop += 1
    return length if stop == at + length + 3 else 0


@inline
def _symbol(text: Bytes, at: int) -> int:
    """Return the length of the currency or percent sign at ``at``, or 0."""
    word = load_word(text, at)
    if word & 0xFF == ord("$") or word & 0xFF == ord("%"):
        return 1
    return 2 if word & 0xFFFF in _SHORT_SIGNS else 3 if word & 0xFFFFFF in _LONG_SIGNS else 0


@inline
def _without_minus(text: Bytes, start: int, end: int) -> tuple[int, int]:
    """Drop what makes an amount negative: a minus of either kind or at either end, or brackets."""
    if text[start] == ord("(") and text[end - 1] == ord(")"):
        return start + 1, end - 1
    if load_word(text, start) & 0xFFFFFF == 0x9288E2:
        return start + 3, end
    return (start + 1, end) if text[start] == MINUS else (start, end - (text[end - 1] == MINUS))


@inline
def parse_amount(text: Bytes, whole_start: int, whole_end: int, style: int) -> float:
    """Return the number in a cell such as ``-$5``, ``(5)``, ``5 €`` or ``5%`` (0.05), or NaN."""
    start, end = _without_minus(text, whole_start, whole_end)
    negative = end - start < whole_end - whole_start
    first, last = start + _symbol(text, start), end
    for length in range(1, 4):
        if end - length > first and _symbol(text, end - length) == length:
            last = end - length
    if first >= last or (first > start and last < end):
        return math.nan
    first += text[first] == SPACE
    last -= 1 if text[last - 1] == SPACE else 2 if text[last - 1] == 0xA0 else 0
    value = parse_number(text, first, last, style)[1]
    if negative and value < 0:
        return math.nan
    return (-value if negative else value) / (100.0 if text[end - 1] == ord("%") else 1.0)


@inline
def _any_digits(text: Bytes, first: int, end: int, style: int) -> tuple[int, Any, int, int, bool]:
    """Return where the digits and marks stop, their first 19, their exponent, count and point."""
    at, whole, exponent, seen = first, np.uint64(0), 0, 0
    fraction = grouped = False
    while at < end:
        byte = text[at]
        if is_digit(byte):
            if whole < TENS[18]:
                whole, exponent = whole * TENS[1] + u(byte - ZERO), exponent - fraction
            else:
                exponent += not fraction
            seen += 1
        elif fraction:
            break
        elif byte == (COMMA if style == DECIMAL_COMMA else DOT):
            fraction = True
        else:
            mark = _group_mark(text, at, end, style) if grouped or 0 < seen <= 3 else 0
            if mark == 0 or text[first] == ZERO:
                break
            at, grouped = at + mark - 1, True
        at += 1
    return at, whole, exponent, seen, fraction


@loop
def parse_number(text: Bytes, start: int, end: int, style: int) -> tuple[int, float]:
    """Return what ``text[start:end]`` is, and its value."""
    negative = text[u(start)] == MINUS
    first = start + (negative | (text[u(start)] == PLUS))
    code = (text[u(first)] == ZERO) & (first + 1 < end) & is_digit(text[u(first + 1)])
    at = min(first + lowest_bit(find_bytes(text, first, _EXPONENT_MARKS)), end)
    plain, whole, after = _plain_digits(text, first, at, COMMA if style == DECIMAL_COMMA else DOT)
    exponent, seen, fraction = -max(after, 0), at - first, after >= 0
    if not plain:
        at, whole, exponent, seen, fraction = _any_digits(text, first, end, style)
    may_be_thousands = (at == end) & (exponent == -3) & (whole >= TENS[3]) & (whole < TENS[6])
    if seen == 0 or (style == UNSURE and may_be_thousands):
        return NOT_A_NUMBER, math.nan
    if at + 1 < end and text[at] | 0x20 == ord("e"):
        sign = -1 if text[at + 1] == MINUS else 1
        has_sign = sign < 0 or text[at + 1] == PLUS
        code = code or not (has_sign or fraction)
        at += 2 if has_sign and at + 2 < end else 1
        power = 0
        while at < end and is_digit(text[at]):
            power, at = min(10 * power + text[at] - ZERO, 10**9), at + 1
        exponent += sign * power
    else:
        code |= (not fraction) & (seen > 15)
    if at < end:
        return NOT_A_NUMBER, math.nan
    return CODE if code else NUMBER, _scaled(whole, exponent) * (1 - 2 * negative)
