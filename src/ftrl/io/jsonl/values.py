"""The text of the usual JSON values that are not written as they read: escaped strings, and lists.

pandas escapes each slash, and Python each accent. Whatever is left here goes to a full parser.
"""

import numpy as np

from ftrl._native.arrays import Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.cells.numbers import is_digit
from ftrl.io.cells.text import COMMA, QUOTE, ZERO, ends, span
from ftrl.io.jsonl.scan import BACKSLASH, CLOSE_LIST, ENCODED, plain_end, skip_blanks

_MEANINGS, _HEX = np.full((2, 256), -1)
_MEANINGS[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_HIGH, _LOW = 0xD800 >> 10, 0xDC00 >> 10  # the halves of a surrogate pair


@inline
def _code_unit(text: Bytes, at: int) -> int:
    """Return the value of ``\\uXXXX``, or a negative number if that is not there."""
    unit = 0 if (text[at] == BACKSLASH) & (text[at + 1] == ord("u")) else -1
    for i in range(2, 6):
        unit = unit << 4 | _HEX[text[at + i]]
    return unit


@inline
def _escape(text: Bytes, at: int) -> tuple[int, int]:
    """Return an escape's character, which is negative if it has none, and where it ends."""
    if text[at + 1] != ord("u"):
        return _MEANINGS[text[at + 1]], at + 2
    first, second = _code_unit(text, at), _code_unit(text, at + 6)
    if first >> 10 == _HIGH and second >> 10 == _LOW:
        return 0x10000 + ((first & 0x3FF) << 10 | second & 0x3FF), at + 12
    return -1 if _HIGH <= first >> 10 <= _LOW else first, at + 6


@inline
def _write_utf8(character: int, text: Bytes, to: int) -> int:
    more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000)
    text[to] = character >> 6 * more | (0xFF80 >> more & 0xFF if more else 0)
    for i in range(more):
        text[to + more - i] = character >> 6 * i & 0x3F | 0x80
    return to + more + 1


@inline
def _write_string(text: Bytes, at: int, end: int, to: int) -> int:
    """Write the string in ``text[at:end]`` at ``to``. Return where that ends, or -1."""
    at, character = at + 1, 0
    while at < end - 1 and character >= 0:
        if text[u(at)] == BACKSLASH:
            character, at = _escape(text, at)
            to = _write_utf8(character, text, to)
        else:
            text[u(to)], at, to = text[u(at)], at + 1, to + 1
    return to if character >= 0 else -1


@inline
def _write_list(text: Bytes, at: int, end: int, to: int) -> int:
    """The same for a list of plain strings and short whole numbers, as `as_text` writes it."""
    while True:  # at the opening bracket, or at a comma
        text[to], to, start = text[at], to + 1, skip_blanks(text, at + 1)
        at = plain_end(text, start) + 1 if text[start] == QUOTE else start
        while start <= at < start + 18 and text[start] not in (QUOTE, ZERO) and is_digit(text[at]):
            at += 1
        for i in range(start, at):
            text[u(to)], to = text[u(i)], to + 1
        if at <= start:
            return -1
        at = skip_blanks(text, at)
        if text[at] != COMMA:
            text[to] = CLOSE_LIST
            return to + 1 if at == end - 1 else -1


@loop
def write_values(text: Bytes, spans: Ints, cells: Ints, to: int) -> int:
    """Write the text of as many `ENCODED` cells as it can at ``to``, and return where it ends."""
    for i in range(len(spans)):
        if spans[i] == ENCODED:
            at, end = ends(cells[i])
            if text[at] == QUOTE:
                stop = _write_string(text, at, end, to)
            else:
                stop = _write_list(text, at, end, to)
            if stop >= 0:
                spans[i], to = span(to, stop), stop
    return to
