"""The backslash escapes of JSON strings."""

import numpy as np

from ftrl._native.arrays import Bytes
from ftrl._native.compile import inline

BACKSLASH = ord("\\")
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
def read_escape(text: Bytes, at: int) -> tuple[int, int]:
    """Return an escape's character, which is negative if it has none, and where it ends."""
    if text[at + 1] != ord("u"):
        return _MEANINGS[text[at + 1]], at + 2
    first = _code_unit(text, at)
    second = _code_unit(text, at + 6) if at + 12 <= len(text) else -1
    if first >> 10 == _HIGH and second >> 10 == _LOW:
        return 0x10000 + ((first & 0x3FF) << 10 | second & 0x3FF), at + 12
    return -1 if _HIGH <= first >> 10 <= _LOW else first, at + 6


@inline
def write_utf8(character: int, text: Bytes, to: int) -> int:
    more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000)
    text[to] = character >> 6 * more | (0xFF80 >> more & 0xFF if more else 0)
    for i in range(more):
        text[to + more - i] = character >> 6 * i & 0x3F | 0x80
    return to + more + 1
