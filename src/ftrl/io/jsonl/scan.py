"""A quick scan of JSON Lines for the spans of known keys' values.

It takes objects, nested or not, whose keys are known or plainly extras. It leaves any other line,
malformed ones included, to a full JSON parser, and marks each list and escaped string as `ENCODED`.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ftrl._native.arrays import Bytes, Flags, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import float_to_bits, fold, load_word
from ftrl._native.intrinsics import unsigned as u
from ftrl.io.cells.converting import AS_NUMBER, name_tokens
from ftrl.io.cells.escapes import BACKSLASH
from ftrl.io.cells.extras import KEY, NAME, NUMBER, ORIGIN, ROW, VALUE
from ftrl.io.cells.numbers import NOT_A_NUMBER, PLAIN, parse_number
from ftrl.io.cells.text import (
    COLON,
    COMMA,
    CONVERTED,
    LINE_FEED,
    QUOTE,
    SPACE,
    Texts,
    ends,
    next_stop,
    span,
)
from ftrl.io.cells.tokens import MIXER, hashed_token, short_token, word_token
from ftrl.io.limits import LARGEST_NUMBER
from ftrl.io.records.keys import UNUSED

OPEN, CLOSE, OPEN_LIST, CLOSE_LIST = b"{}[]"
ENCODED = CONVERTED - 1  # in place of a span: the cell has the span of the value's JSON
_NULL, _TRUE, _FALSE = map(short_token, ["null", "true", "false"])
DEEPEST, _BLURS = 16, 1 << 18
_UNKNOWN = -2


@inline
def _within(parent: int, key: int) -> int:
    return hashed_token(fold(parent, MIXER) ^ key)


@inline
def _place(keys: Ints, token: int) -> int:
    place: int = fold(token, MIXER) & len(keys) - 1
    while keys[u(place), 1] != _UNKNOWN and keys[u(place), 0] != token:
        place = place + 1 & len(keys) - 1
    return place


@loop
def _enter(keys: Ints, steps: Ints, lengths: Ints, fields: Ints) -> None:
    at = 0
    for i in range(len(fields)):
        token = steps[at]
        for key in steps[at + 1 : at + lengths[i]]:
            token = _within(token, key)
        place, at = _place(keys, token), at + lengths[i]
        keys[place, 0], keys[place, 1] = token, fields[i]


def key_table(fields: dict[str, int]) -> Ints:
    """Return a hash table from keys to fields. The key ``a.b`` is also ``b`` inside ``a``."""
    keys = np.full((1 << (8 * len(fields)).bit_length(), 2), _UNKNOWN)
    paths: dict[tuple[str, ...], int] = {(name,): field for name, field in fields.items()}
    paths |= {tuple(name.split(".")): field for name, field in fields.items()}
    steps = name_tokens([step for path in paths for step in path])[0]
    _enter(keys, steps, np.array(list(map(len, paths)), int), np.array(list(paths.values()), int))
    return keys


@inline
def _blur(text: Bytes, start: int, end: int) -> int:
    """Return a hash of a key that ignores letter case, or 0 if only Python can normalise it."""
    state, plain = 0, (text[u(start)] > SPACE) & (text[u(end - 1)] > SPACE)
    for at in range(start, end):
        state, plain = 31 * state + (text[u(at)] | 0x20), plain & (text[u(at)] < 0x80)
    return fold(state, MIXER) & _BLURS - 1 if plain else 0


@loop
def _mark_blurs(text: Bytes, spans: Ints, marks: Flags) -> None:
    for packed in spans:
        marks[_blur(text, *ends(packed))] = True


def doubts_table(names: Iterable[str]) -> Flags:
    """Return, by `_blur` hash, whether a key might be a column's name in another spelling."""
    marks = np.zeros(_BLURS, bool)
    marks[0] = True
    _mark_blurs(*Texts.of([name.casefold() for name in names]), marks)
    return marks


@inline
def skip_blanks(text: Bytes, at: int) -> int:
    while text[u(at)] <= SPACE and text[u(at)] != LINE_FEED:
        at += 1
    return at


@inline
def plain_end(text: Bytes, at: int) -> int:
    """Return where the string that opens at ``at`` closes, or -1 if it is not a plain one."""
    end, _, _ = next_stop(text, at - 63, 0, (QUOTE, BACKSLASH, LINE_FEED))
    return end if text[u(end)] == QUOTE else -1


@inline
def _encoded_end(text: Bytes, at: int) -> int:
    """Return where the list or string that opens at ``at`` closes, or -1 if not on this line."""
    block, pending, depth, quoted, escaped = at - 64, 0, 0, False, -1
    while True:
        stops = QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, LINE_FEED
        at, block, pending = next_stop(text, block, pending, stops)
        byte = text[u(at)]
        if byte == LINE_FEED:
            return -1
        if at != escaped:
            escaped, quoted = at + 1 if byte == BACKSLASH else -1, quoted != (byte == QUOTE)
            depth += 0 if quoted else (byte == OPEN_LIST) - (byte == CLOSE_LIST)
            if depth == 0 and not quoted:
                return at


@inline
def _scan_object(
    text: Bytes, at: int, known: Any, row: tuple[Ints, Ints, Ints], extras: Ints, used: Ints
) -> int:
    """Fill in one line's spans. Return the end of the line, or -1 if the scan cannot read it."""
    if text[at] != OPEN:
        return -1
    (keys, doubts, parents), (modes, spans, cells), depth = known, row, 0
    while True:  # just after an opening brace or a comma
        at = skip_blanks(text, at + 1)
        end = plain_end(text, at) if text[u(at)] == QUOTE else -1
        if end < 0:
            return -1
        name, token = span(at + 1, end), word_token(text, at + 1, end)
        token = _within(parents[depth], token) if depth else token
        at = skip_blanks(text, end + 1)
        if text[u(at)] != COLON:
            return -1
        at = skip_blanks(text, at + 1)
        if text[u(at)] == OPEN and depth + 1 < DEEPEST:
            depth += 1
            parents[depth] = token
            continue
        number, encoded = math.nan, 0
        if (text[u(at)] == QUOTE) | (text[u(at)] == OPEN_LIST):
            end = plain_end(text, at) if text[u(at)] == QUOTE else -1
            value = span(at + 1, end)
            if end < 0:
                end = _encoded_end(text, at)
                value, encoded = ENCODED, span(at, end + 1)
            at = end + 1
        else:
            end, _, _ = next_stop(text, at - 64, 0, (COMMA, CLOSE, SPACE, LINE_FEED))
            word = load_word(text, at) & (1 << 8 * min(end - at, 7)) - 1
            if not (word == _NULL) | (word == _TRUE) | (word == _FALSE):
                kind, number = parse_number(text, at, end, PLAIN)
                if kind == NOT_A_NUMBER:
                    return -1
            value, at = 0 if word == _NULL else span(at, end), end
        field = keys[u(_place(keys, token)), 1]
        if end < 0:
            return -1
        if field == _UNKNOWN:
            if depth or encoded or doubts[_blur(text, *ends(name))] or used[0] == len(extras):
                return -1
            extra, used[0] = extras[used[0]], used[0] + (value != 0)
            extra[NAME], extra[NUMBER], extra[ORIGIN] = name, float_to_bits(number), KEY
            extra[VALUE] = value if math.isnan(number) else CONVERTED
        elif field != UNUSED:
            converted = (modes[u(field)] == AS_NUMBER) & (abs(number) <= LARGEST_NUMBER)
            spans[u(field)] = CONVERTED if converted else value
            cells[u(field)] = encoded if encoded else float_to_bits(number)
        at = skip_blanks(text, at)
        while text[u(at)] == CLOSE:
            at, depth = skip_blanks(text, at + 1), depth - 1
            if depth < 0:
                return at if text[at] == LINE_FEED else -1
        if text[u(at)] != COMMA:
            return -1


@loop
def scan_lines(
    text: Bytes,
    size: int,
    known: tuple[Ints, Flags, Ints],
    table: tuple[Ints, Ints, Ints, Ints, Ints],
    lines: Ints,
    left: Flags,
) -> int:
    """Fill in the table and each row's line number and text, and mark the rows that are ``left``.

    ``known`` is a `key_table`, a `doubts_table` and room for parents. The table is its columns'
    modes, its spans (zeros at first), its cells, its extras and how many of those are used.
    """
    modes, spans, cells, extras, used = table
    rows = at = number = 0
    while at < size:
        end = start = skip_blanks(text, at)
        if text[start] != LINE_FEED:
            row, first = (modes, spans[rows], cells[rows]), used[0]
            end = _scan_object(text, start, known, row, extras, used)
            for i in range(first, used[0]):
                extras[i, ROW] = rows
            left[rows] = end < 0
            if end < 0:
                used[0] = first
                end, _, _ = next_stop(text, start - 64, 0, (LINE_FEED,))
            lines[rows, 0], lines[rows, 1] = number, span(start, end)
            rows += 1
        at, number = end + 1, number + 1
    return rows
