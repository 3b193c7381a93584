"""The commonest cells, read eight at a time with no branch that depends on any one of them.

Each function gives the same bits as the one for a single cell that it names, and a mask of the
cells that it leaves to that one.
"""

import numpy as np

from ftrl._native.arrays import Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import lowest_bit
from ftrl._native.words import (
    WIDTH,
    Words,
    bits_set,
    eight_digits,
    gather,
    lanes_of,
    load,
    minus,
    plus,
    spread,
    store,
    times,
    times_plus,
    where,
)
from ftrl.io.cells.numbers import DECIMAL_COMMA, EACH_BYTE, HIGH_BITS, POWERS, REACH, UNSURE
from ftrl.io.cells.text import COMMA, DOT, MINUS, NINE, PLUS, SPACE, ZERO, ends
from ftrl.io.cells.tokens import (
    HASHED,
    LONGEST_WHOLE,
    MIXER,
    PAYLOAD,
    REAL,
    SEED,
    SPELLINGS,
    SYNONYMS,
    WHOLE,
    word_token,
)
from ftrl.io.limits import LARGEST_NUMBER

_HALF, _SIGN = 0xFFFFFFFF, -1 << 63
_E, _SLASH = b"E/"
_FLOATS = np.array([2.0**52, 2.0**84, 10.0**LONGEST_WHOLE, LARGEST_NUMBER, np.nan])
_TWO_TO_52, _TWO_TO_84, _LONG, _LARGEST, _NAN = _FLOATS.view(np.int64).tolist()  # their bits
_SYNONYMS = [word.encode() + b"\0" for words in SYNONYMS.values() for word in words]
# A bit for the first byte of each synonym, and for the second, by their five lowest bits.
_FIRSTS, _SECONDS = (sum({1 << (word[i] & 31) for word in _SYNONYMS}) for i in range(2))
_LONGEST_SYNONYM = max(map(len, _SYNONYMS)) - 1


@inline
def _low_bytes(count: Words) -> Words:
    return ~(-1 << (count << 3))


@inline
def _non_digits(values: Words) -> Words:
    """Set the high bit of each byte above 9. Past one that is above 137, others may be set."""
    return (values + 0x76 * EACH_BYTE | values) & HIGH_BITS


@inline
def _bytes_equal(words: Words, byte: int) -> Words:
    """Set the high bit of each byte that equals this one."""
    words ^= byte * EACH_BYTE
    return ~((words & ~HIGH_BITS) + ~HIGH_BITS | words) & HIGH_BITS


@inline
def _further(text: Bytes, starts: Words, lengths: Words, done: int) -> Words:
    """Return the 8 bytes after the first ``done``. Short texts are not read past the padding."""
    return gather(text, starts + ((lengths > done) & done), 0)


@inline
def _mixed(words: Words) -> Words:
    """Return ``fold(words, MIXER)``, from products of halves."""
    low, high = words & _HALF, words >> 32
    bottom = low * (MIXER & _HALF)
    middle = high * (MIXER & _HALF) + (bottom >> 32)
    other = low * (MIXER >> 32) + (middle & _HALF)
    return high * (MIXER >> 32) + (middle >> 32) + (other >> 32) ^ (other << 32 | bottom & _HALF)


@inline
def _mixed_in(state: Words, last: Words, words: Words, unread: Words) -> tuple[Words, Words]:
    """Hash up to 8 more bytes, where there are any. Also return the last that were hashed."""
    words &= _low_bytes(unread)
    return where(unread > 0, _mixed(state ^ words), state), where(unread > 0, words, last)


@inline
def _hashes(text: Bytes, starts: Words, lengths: Words, heads: Words) -> tuple[Words, Words]:
    """Return the tokens of long texts, and the word in which each ends."""
    state, done = _mixed(heads ^ SEED) + lengths, 24
    state, last = _mixed_in(state, heads, gather(text, starts, 8), lengths - 8)
    if lanes_of(lengths > 16):
        state, last = _mixed_in(state, last, gather(text, starts, 16), lengths - 16)
        while lanes_of(lengths > done):
            words = _further(text, starts, lengths, done)
            (state, last), done = _mixed_in(state, last, words, lengths - done), done + 8
    return _mixed(state) & PAYLOAD | HASHED, last


@inline
def _eight_words(text: Bytes, spans: Words) -> tuple[Words, Words, Words, Words]:
    """Like `word_token`, but it leaves long words that start with 8 digits.

    Also return the 8 bytes in which each starts, and those in which it ends.
    """
    starts, stops = ends(spans)
    lengths = stops - starts
    inside = _low_bytes(lengths)
    tokens = heads = last = gather(text, starts, 0) & inside
    values = (heads ^ ZERO * EACH_BYTE) & inside
    digits = (_non_digits(values) == 0) & (lengths > 0)
    if lanes_of(digits):
        whole = digits & ((values & 0xFF != 0) | (lengths == 1))
        tokens = where(whole, eight_digits(values << 64 - (lengths << 3)) | WHOLE, tokens)
    long = (lengths > 8) | (heads & HIGH_BITS != 0)
    if lanes_of(long):
        hashes, last = _hashes(text, starts, lengths, heads)
        tokens = where(long, hashes, tokens)
    return tokens, digits & long, heads, last


@inline
def _are_no_numbers(heads: Words, style: int) -> Words:
    """Find dates, ranges, versions and addresses by their first 8 bytes: 1-2, 1/2 or 1.2.3."""
    after_digits = (~_non_digits(heads ^ ZERO * EACH_BYTE) & HIGH_BITS) << 8
    dashes = (_bytes_equal(heads, MINUS) | _bytes_equal(heads, _SLASH)) & after_digits
    points = _bytes_equal(heads, COMMA if style == DECIMAL_COMMA else DOT)
    return (dashes | points & points - 1 != 0) & (heads & 0xFF > SPACE)


@inline
def eight_cells(text: Bytes, spans: Words, style: int) -> tuple[Words, Words]:
    """Like `cell_token`, for cells that are not yet trimmed."""
    tokens, left, heads, last = _eight_words(text, spans)
    starts, stops = ends(spans)
    lengths = stops - starts
    if lanes_of(left):  # digits alone that are too many for a number keep their hash
        is_code, done = left & (lengths > LONGEST_WHOLE), 8
        while lanes_of(is_code & (lengths > done)):
            values = _further(text, starts, lengths, done) ^ ZERO * EACH_BYTE
            others = _non_digits(values & _low_bytes(lengths - done)) != 0
            is_code, done = is_code & ~(others & (lengths > done)), done + 8
        left &= ~is_code
    initials = _FIRSTS >> (heads & 31) & _SECONDS >> (heads >> 8 & 31)
    if lanes_of((initials & 1 != 0) & (lengths < _LONGEST_SYNONYM + 1)):
        places = tokens * SEED >> 56 << 1
        tokens = where(gather(SPELLINGS, places, 0) == tokens, gather(SPELLINGS, places, 1), tokens)
    marks = (heads | ~(heads + (0x80 - ZERO) * EACH_BYTE)) & HIGH_BITS & _low_bytes(lengths)
    if lanes_of((marks != 0) | (lengths > 8)):
        doubtful = (marks != 0) & (heads & 0xFF < NINE + 1)  # a number, or a blank at the start
        if lanes_of(doubtful):
            left |= doubtful & ~_are_no_numbers(heads, style)
        left |= (lengths > 0) & (last >> (lengths - 1 << 3 & 63) & 0xFF < SPACE + 1)
    return tokens, left


@inline
def _scaled(whole: Words, exponents: Words) -> Words:
    """Return ``whole * 10**exponents``, worked in pairs of floats."""
    upper = minus(whole >> 32 | _TWO_TO_84, _TWO_TO_84)
    lower = minus(whole & _HALF | _TWO_TO_52, _TWO_TO_52)
    high = plus(upper, lower)
    low = minus(lower, minus(high, upper))
    places = exponents + REACH << 1
    power, residue = gather(POWERS, places, 0), gather(POWERS, places, 1)
    product = times(high, power)
    rest = plus(times(high, residue), times(low, power))
    return plus(product, plus(times_plus(high, power, product ^ _SIGN), rest))


@inline
def _exponents(tails: Words, marked: Words) -> tuple[Words, Words]:
    """Return the powers in the ``marked`` tails that end like e-05, and their mask."""
    signs, digits = tails >> 40 & 0xFF, tails >> 48 ^ ZERO * 0x0101
    found = marked & ((signs == PLUS) | (signs == MINUS)) & (_non_digits(digits) == 0)
    sizes = (digits & 0xFF) * 10 + (digits >> 8)
    return where(signs == MINUS, 0 - sizes, sizes) & found, found


@inline
def eight_numbers(text: Bytes, spans: Words, style: int) -> tuple[Words, Words]:
    """Like `parse_number`, for digits with perhaps a minus, a point and an exponent such as e-05.

    They are read from the end, 8 bytes in each turn. An empty cell is NaN.
    """
    starts, stops = ends(spans)
    lengths, left = stops - starts, stops < 28  # the loads would start before the text
    mark = (COMMA if style == DECIMAL_COMMA else DOT) ^ ZERO
    whole = after = exponents = negative = pointed = wrong = spread(0)
    stops, scale = where(left, 28, stops), spread(1)
    tails = gather(text, stops, -8)
    marked = (tails >> 32 & 0xDF == _E) & (lengths > 4)
    if lanes_of(marked):
        exponents, marked = _exponents(tails, marked)
        stops, lengths = stops - (marked & 4), lengths - (marked & 4)
        tails = gather(text, stops, -8)
    for done in range(8, 32, 8):
        values = (tails if done == 8 else gather(text, stops, -done)) ^ ZERO * EACH_BYTE
        outside = done - lengths << 3
        signs = values >> outside & 0xFF == MINUS ^ ZERO
        values &= where(outside < 0, -1, -1 << outside + (signs & 8))
        found = _bytes_equal(values, mark)
        point = (found != 0) & ~pointed
        before = (found ^ found - 1) & point
        values = values << 8 & before | values & ~before  # which closes up over the point
        after = where(point, done - (bits_set(before) >> 3), after)
        wrong, negative, pointed = wrong | _non_digits(values), negative | signs, pointed | point
        part = eight_digits(values) & _HALF
        whole, scale = whole + part * scale, scale * where(point, 10**7, 10**8)
        if done == 24:
            left |= part > 999
        if not lanes_of(lengths > done):
            break
    sizes = _scaled(whole, exponents - after)
    left |= (wrong != 0) | (sizes > _LARGEST) | (lengths > 24) | (lengths + negative + pointed < 1)
    if style == UNSURE:
        left |= after == 3
    return where(lengths == 0, _NAN, sizes | negative & _SIGN), left & (lengths > 0)


@inline
def eight_number_tokens(text: Bytes, spans: Words, numbers: Words) -> tuple[Words, Words]:
    """Like `cell_token`, for cells in which `eight_numbers` has found these numbers."""
    starts, stops = ends(spans)
    negative, sizes = numbers < 0, numbers & ~_SIGN
    heads = gather(text, starts - negative, 0) ^ ZERO * EACH_BYTE
    is_code = (heads & 0xFF == 0) & (heads & 0xFF00 < 10 << 8) & (stops - starts + negative > 1)
    rounded = plus(sizes, _TWO_TO_52)
    wholes = ((rounded - _TWO_TO_52 ^ negative) - negative) & PAYLOAD | WHOLE
    tokens = where(minus(rounded, _TWO_TO_52) == sizes, wholes, numbers >> 2 | REAL)
    return tokens, is_code | ~(sizes < _LONG)


@inline
def past_a_space(text: Bytes, spans: Words) -> Words:
    """Drop one space from the start of each span, as some writers put one after each comma."""
    starts, stops = ends(spans)
    return spans + ((gather(text, starts, 0) & 0xFF == SPACE) & (stops > starts) & 1 << 32)


@loop
def word_tokens(text: Bytes, spans: Ints, tokens: Ints) -> None:
    """Fill ``tokens`` with the `word_token` of each span."""
    for first in range(0, len(spans), WIDTH):
        left = (1 << min(len(spans), WIDTH)) - 1
        first = max(min(first, len(spans) - WIDTH), 0)  # the last eight may overlap those before
        if len(spans) >= WIDTH:
            found, unusual, _, _ = _eight_words(text, load(spans, first, 1))
            store(tokens, first, 1, found)
            left = lanes_of(unusual)
        while left:
            at, left = first + lowest_bit(left), left & left - 1
            tokens[at] = word_token(text, *ends(spans[at]))
