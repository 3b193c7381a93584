"""A value as one 64-bit token. Its top bits tell its kind:

====  ==========================================================================
0     up to 8 ASCII characters, verbatim; no characters means a missing value
100   a 61-bit hash of longer text, whose spelling is kept beside it
101   a whole number below 1e15
11    any other number, less its two lowest bits
====  ==========================================================================
"""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Bytes
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import (
    bits_to_float,
    choose,
    float_to_bits,
    fold,
    load_word,
    signed,
    unsigned,
)
from ftrl.io.cells.numbers import (
    EACH_BYTE,
    HIGH_BITS,
    NUMBER,
    TENS,
    digits_value,
    leading_digits,
    parse_number,
)
from ftrl.io.cells.text import ZERO

MISSING = 0
OTHER = 0x80  # stands for every value that arrived after the model was full; no text yields it
MIXER, SEED = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D
LONGEST_WHOLE = 15  # digits

HASHED, WHOLE, REAL = -4 << 61, -3 << 61, -2 << 61
PAYLOAD = (1 << 61) - 1
_UNITS = 1.5 * 2.0**52  # near this float, the last bit counts ones
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(8)] + [-1])


def short_token(word: str) -> int:
    """Return the token of up to 8 ASCII characters that are not a number."""
    return int.from_bytes(word.encode("ascii"), "little")


# Spellings that mean the same in any column, in a table with a place for each.
SYNONYMS = {
    "": ["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "?", "\\N"],
    "true": ["True", "TRUE"],
    "false": ["False", "FALSE"],
}
SPELLINGS = np.zeros((256, 2), np.int64)
for _meaning, _words in SYNONYMS.items():
    for _word in map(short_token, _words):
        SPELLINGS[_word * SEED >> 56 & 0xFF] = _word, short_token(_meaning)


@inline
def is_hashed(token: Any) -> Any:
    return token < WHOLE


@inline
def is_number(token: Any) -> Any:
    return (token >= WHOLE) & (token < 0)


@inline
def hashed_token(state: int) -> int:
    token: int = fold(state, MIXER) & PAYLOAD | HASHED
    return token


@inline
def whole_token(whole: int) -> int:
    return whole & PAYLOAD | WHOLE


@inline
def number_token(value: float) -> int:
    """Return a number's token, with no branch or cast, so any processor can do it in vectors."""
    is_whole = (abs(value) < 10.0**LONGEST_WHOLE) & (value == np.floor(value))
    whole = whole_token(float_to_bits(value + _UNITS) - float_to_bits(_UNITS))
    token: int = whole if is_whole else float_to_bits(value) >> 2 | REAL
    return MISSING if math.isnan(value) else token


@inline
def token_number(token: int) -> float:
    """Return the number that a token stands for, or NaN."""
    if not is_number(token):
        return math.nan
    value: float = bits_to_float(token << 2) if token >= REAL else float(token << 3 >> 3)
    return value


@inline
def _mixed_in(state: int, text: Bytes, at: int, end: int) -> int:
    """Hash up to 8 more bytes, if there are any."""
    word = load_word(text, at) & _LOW_BYTES[unsigned(max(min(end - at, 8), 0))]
    return int(choose(at < end, fold(state ^ word, MIXER), state))


@inline
def _hash(text: Bytes, start: int, end: int, head: int) -> int:
    """Return the token of a long text, whose first 8 bytes are ``head``."""
    state = fold(head ^ SEED, MIXER) + end - start
    # Up to 24 bytes, no branch depends on the length.
    state = _mixed_in(_mixed_in(state, text, start + 8, end), text, start + 16, end)
    for at in range(start + 24, end, 8):
        state = _mixed_in(state, text, at, end)
    return hashed_token(state)


@inline
def word_token(text: Bytes, start: int, end: int) -> int:
    """Return the token of text taken letter for letter."""
    length = end - start
    head = min(length, 8)
    word: int = load_word(text, start) & _LOW_BYTES[head]
    whole = (leading_digits(word) >= head) & (length > 0) & ((word & 0xFF != ZERO) | (length == 1))
    if length <= 8 and word & HIGH_BITS == 0:
        return whole_token(digits_value(word, length)) if whole else word
    if whole and length <= LONGEST_WHOLE:
        tail = load_word(text, start + 8)
        if leading_digits(tail) >= length - 8:
            return whole_token(
                digits_value(word, 8) * signed(TENS[length - 8]) + digits_value(tail, length - 8)
            )
    return _hash(text, start, end, word)


@inline
def cell_token(text: Bytes, start: int, end: int, style: int) -> int:
    """Return the token of a trimmed cell: 7 and 7.0 agree, as do NA and an empty cell."""
    token = word_token(text, start, end)
    place = token * SEED >> 56 & 0xFF
    if SPELLINGS[place, 0] == token:
        return int(SPELLINGS[place, 1])
    # Only a cell with a sign or a mark (bytes 0x20 to 0x2F, or not ASCII) in its first eight bytes,
    # or with a long run of digits, can be a number that is spelled another way.
    word = load_word(text, start) & _LOW_BYTES[min(end - start, 8)]
    marks = word & 0x70 * EACH_BYTE ^ 0x20 * EACH_BYTE
    marked = ((marks - EACH_BYTE) | word) & HIGH_BITS != 0
    if marked | ((leading_digits(word) == 8) & is_hashed(token)):
        kind, value = parse_number(text, start, end, style)
        if kind == NUMBER:
            return number_token(value)
    return token


@loop
def token_numbers(tokens: np.ndarray, numbers: np.ndarray) -> None:
    """Fill ``numbers`` with the `token_number` of each token."""
    for i in range(len(tokens)):
        numbers[i] = token_number(tokens[i])


def is_short_text(tokens: Any) -> Any:
    return (tokens > MISSING) & (tokens & HIGH_BITS == 0)


def is_whole(tokens: Any) -> Any:
    return (tokens >= WHOLE) & (tokens < REAL)


def whole_of(tokens: Any) -> Any:
    """Undo `whole_token`."""
    return (tokens & PAYLOAD ^ 1 << 60) - (1 << 60)


def spell(token: int) -> str:
    """Return the text of a token that is not hashed."""
    if token == OTHER:
        return "(other)"
    if token >= 0:
        return token.to_bytes(8, "little").rstrip(b"\0").decode(errors="replace")
    if token >= REAL:
        return f"{np.int64(token << 2 & (1 << 63) - 1 | -(token >> 61 & 1) << 63).view(float):.15g}"
    return str(whole_of(token))
