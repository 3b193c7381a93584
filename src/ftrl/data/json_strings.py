"""The escapes in JSON strings. pandas writes one for each slash, and Python for each accent."""

import numpy as np

from ftrl.arrays import Bytes, Ints
from ftrl.compile import inline, loop
from ftrl.data.json_scan import BACKSLASH, ENCODED
from ftrl.data.text import QUOTE, ends, span
from ftrl.intrinsics import unsigned as u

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


@loop
def unescape(text: Bytes, spans: Ints, cells: Ints, to: int) -> int:
    """Write the text of the `ENCODED` cells that are sound strings at ``to``. Return its end."""
    for i in range(len(spans)):
        at, end = ends(cells[i])
        if spans[i] != ENCODED or text[at] != QUOTE:
            continue
        at, start, character = at + 1, to, 0
        while at < end - 1 and character >= 0:
            if text[u(at)] == BACKSLASH:
                character, at = _escape(text, at)
                to = _write_utf8(character, text, to)
            else:
                text[u(to)], at, to = text[u(at)], at + 1, to + 1
        spans[i] = span(start, to) if character >= 0 else ENCODED
    return to
