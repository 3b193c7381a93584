"""Parsers for Vowpal Wabbit's text format and LIBSVM's. Both fill the same arrays."""

import math
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import bits_to_float, count_bits, find_bytes, fold, load_word, signed
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.places import SPARE_PLACES, list_bits
from ftrl._native.words import WIDTH, load, spread, store
from ftrl.io.cells.lanes import eight_numbers, word_tokens
from ftrl.io.cells.numbers import NOT_A_NUMBER, PLAIN, is_digit, parse_number
from ftrl.io.cells.text import (
    APOSTROPHE,
    BAR,
    COLON,
    DOT,
    HASH,
    LINE_FEED,
    MINUS,
    PLUS,
    RETURN,
    SPACE,
    TAB,
    bits_before,
    span,
)
from ftrl.io.cells.tokens import (
    MISSING,
    MIXER,
    cell_token,
    short_token,
    whole_token,
    word_token,
)
from ftrl.io.limits import LARGEST_NUMBER, MOST_NAMESPACES

LABEL, WEIGHT, OFFSET = range(3)
TOKEN, SPAN = range(2)
LINE, TAG, FAULT, CULPRIT = range(4)
BAD_HEAD, BAD_VALUE, BAD_PAIR, CROWDED = range(1, 5)
NAMESPACE_PLACES = 1 << 14
_AT_ONCE = 512  # features
_UNSETTLED = 0x8080  # no text yields this token

_QID = short_token("qid")
_INF, _NAN, _INFINITY = (short_token(word) for word in ["inf", "nan", "infinity"])
_LOWER_CASE = 0x2020202020202020


class Parsed(NamedTuple):
    """Room for what a batch of lines holds. The first five arrays are those of `Features`."""

    starts: Ints
    members: Ints
    tokens: Ints
    values: Array
    spans: Ints
    heads: Array  # each row's LABEL, WEIGHT and OFFSET
    marks: Ints  # each row's LINE in the batch, its TAG, its FAULT, and the text at fault
    places: Ints  # a hash table of the namespaces' numbers
    names: Ints  # each namespace's TOKEN and SPAN; the unused token of number 0 counts them


class Marks(NamedTuple):
    """What is found in a batch of lines before they are parsed."""

    stops: Ints  # int32: where words end, and the colons within them
    numbers: Ints  # for each colon, the bits of the plain number after it, or of NaN


@loop
def _list_stops(text: Bytes, size: int, mark: int, stops: Ints) -> tuple[int, int]:
    """Return how many stops there are, and how many of them are colons."""
    count = colons = 0
    for block in range(0, size + 1, 64):
        within, found = bits_before(size + 1 - block), find_bytes(text, block, (COLON,))
        colons += count_bits(found & within)
        found |= find_bytes(text, block, (SPACE, LINE_FEED, mark, TAB, RETURN))
        count = list_bits(found & within, block, stops, count)
    return count, colons


@loop
def _read_numbers(text: Bytes, found: Marks) -> None:
    (stops, numbers), colons = found, 0
    for i in range(len(stops) - 1 if len(numbers) > WIDTH else 0):
        numbers[u(colons)] = span(signed(stops[i]) + 1, signed(stops[u(i + 1)]))
        colons += text[u(stops[i])] == COLON
    store(numbers, colons, 1, spread(0))
    for i in range(0, colons, WIDTH):
        plain, left = eight_numbers(text, load(numbers, i, 1), PLAIN)
        store(numbers, i, 1, plain | left)


def find_marks(text: Bytes, size: int, mark: int) -> Marks:
    """Look through some lines. ``mark`` is the format's own byte that ends a word."""
    stops = np.empty(size + 1 + SPARE_PLACES, np.int32)
    count, colons = _list_stops(text, size, mark, stops)
    found = Marks(stops[:count], np.empty(colons + WIDTH, np.int64))
    _read_numbers(text, found)
    return found


@inline
def _number(text: Bytes, start: int, end: int) -> float:
    """Return a usable number, or NaN."""
    negative, last = text[u(start)] == MINUS, text[u(max(end - 1, 0))]
    if end == start + negative + 1 and is_digit(last):  # as most labels are
        return float(last & 15) * (-1.0 if negative else 1.0)
    kind, value = parse_number(text, start, end, PLAIN)
    return value if kind != NOT_A_NUMBER and abs(value) <= LARGEST_NUMBER else math.nan


@inline
def _is_word(text: Bytes, start: int, end: int) -> bool:
    """Tell a category from a number that went wrong, such as 12:30, 1x or inf."""
    first, word = text[start], load_word(text, start) | _LOWER_CASE
    if start == end or is_digit(first) or first == MINUS or first == PLUS or first == DOT:  # noqa: SIM109
        return False
    if end - start == 3:
        return bool(word & 0xFFFFFF != _INF and word & 0xFFFFFF != _NAN)
    return bool(end - start != 8 or word != _INFINITY)


@inline
def _clear_head(heads: Array, marks: Ints, row: int, line: int) -> None:
    heads[row, LABEL], heads[row, WEIGHT], heads[row, OFFSET] = math.nan, 1.0, 0.0
    marks[row, LINE], marks[row, TAG], marks[row, FAULT] = line, 0, 0


@inline
def _blame(marks: Ints, row: int, fault: int, start: int, end: int) -> None:
    if marks[row, FAULT] == 0:
        marks[row, FAULT], marks[row, CULPRIT] = fault, span(start, end)


@inline
def _namespace(token: int, name: int, places: Ints, names: Ints) -> int:
    """Return a namespace's number in this batch, or 0 if there are too many."""
    place = fold(token, MIXER) & NAMESPACE_PLACES - 1
    while places[place] != 0 and names[places[place], TOKEN] != token:
        place = place + 1 & NAMESPACE_PLACES - 1
    if places[place] == 0 and names[0, TOKEN] < MOST_NAMESPACES:
        names[0, TOKEN] += 1
        places[place] = number = names[0, TOKEN]
        names[number, TOKEN], names[number, SPAN] = token, name
    return int(places[place])


@loop
def parse_vw(text: Bytes, size: int, found: Marks, room: Parsed) -> int:
    """Parse lines of ``label weight offset tag|namespace:scale name:value ...``; count the rows."""
    starts, members, tokens, values, spans, heads, marks, places, names = room
    stops, plain = found
    rows = count = line = start = at = colons = 0
    settled = 0  # from here on, each feature has yet to get the token of its span
    while start < size:
        _clear_head(heads, marks, rows, line)
        numbers = group = anonymous = stop = 0
        scale, in_head, blank, tabbed = 1.0, True, True, False
        while stop != LINE_FEED:
            opens = stop == BAR  # this word touches a bar, so it names a namespace
            end = signed(stops[u(at)])
            while not (in_head or opens or scale == 0) and text[u(end)] == SPACE:  # bare names
                members[u(count)], values[u(count)] = group, scale
                spans[u(count)] = span(start, end)
                count, start, at = count + (end > start), end + 1, at + 1
                end = signed(stops[u(at)])
            colon, before = end, colons
            while text[u(end)] == COLON:
                at, colons, end = at + 1, colons + 1, signed(stops[u(at + 1)])
            word, start, stop, at = start, end + 1, text[u(end)], at + 1
            if in_head:
                blank = blank and word == end and stop != BAR
                if word < end and (stop == BAR or text[word] == APOSTROPHE):
                    marks[rows, TAG] = span(word + (text[word] == APOSTROPHE), end)
                elif word < end:
                    value = _number(text, word, end)
                    if numbers == 3 or math.isnan(value):
                        _blame(marks, rows, BAD_HEAD, word, end)
                    else:
                        heads[rows, numbers], numbers = value, numbers + 1
                if stop == TAB and not tabbed:  # VW drops all that stands before the first tab
                    _clear_head(heads, marks, rows, line)
                    numbers, tabbed = 0, True
                in_head = stop != BAR
                continue
            if word == end:
                if opens:
                    group, anonymous, scale = 0, 0, 1.0
                continue
            token, member, name, value = _UNSETTLED, group, span(word, colon), 1.0
            if colon < end:
                value = bits_to_float(plain[u(before)]) if colons == before + 1 else math.nan
                value = _number(text, colon + 1, end) if math.isnan(value) else value
                if not math.isnan(value):
                    if word == colon and not opens:
                        token, anonymous = whole_token(anonymous), anonymous + 1
                elif opens or word == colon or not _is_word(text, colon + 1, end):
                    _blame(marks, rows, BAD_VALUE, word, end)
                    continue
                elif group == 0:  # name:text is the category of a column, as in a table
                    member = _namespace(word_token(text, word, colon), name, places, names)
                    token, name = cell_token(text, colon + 1, end, PLAIN), span(colon + 1, end)
                    if member == 0:
                        _blame(marks, rows, CROWDED, word, colon)
                else:
                    name = span(word, end)
            if opens:
                token = word_token(text, word, colon)
                group = 0 if token == MISSING else _namespace(token, name, places, names)
                anonymous, scale = 0, value
                if group == 0 and token != MISSING:
                    _blame(marks, rows, CROWDED, word, colon)
                continue
            value = 1.0 if math.isnan(value) else value * scale
            if abs(value) > LARGEST_NUMBER:
                _blame(marks, rows, BAD_VALUE, word, end)
            members[u(count)], values[u(count)], spans[u(count)] = member, value, name
            if token != _UNSETTLED and value != 0:
                if settled < count:
                    word_tokens(text, spans[settled:count], tokens[settled:])
                tokens[count], settled = token, count + 1
            count += value != 0
        rows += not blank
        starts[rows], line = count, line + 1
        if count - settled >= _AT_ONCE or start >= size:
            word_tokens(text, spans[settled:count], tokens[settled:])
            settled = count
    return rows


@loop
def parse_libsvm(text: Bytes, size: int, found: Marks, room: Parsed) -> int:
    """Parse lines of ``label qid:n index:value ... # comment``; count the rows."""
    starts, members, tokens, values, spans, heads, marks, _, _ = room
    stops, plain = found
    rows = count = line = start = at = colons = 0
    while start < size:
        _clear_head(heads, marks, rows, line)
        words = stop = 0
        comment = False
        while stop != LINE_FEED:
            comment = comment or stop == HASH
            end = signed(stops[u(at)])
            colon, before = end, colons
            while text[u(end)] == COLON:
                at, colons, end = at + 1, colons + 1, signed(stops[u(at + 1)])
            word, start, stop, at = start, end + 1, text[u(end)], at + 1
            if comment or word == end:
                continue
            words += 1
            value = bits_to_float(plain[u(before)]) if colons == before + 1 else math.nan
            if math.isnan(value):
                value = _number(text, colon + 1 if colon < end else word, end)
            if words == 1 and colon == end:
                heads[rows, LABEL] = value
                if math.isnan(value):
                    _blame(marks, rows, BAD_HEAD, word, end)
            elif colon == end or colon == word:  # noqa: SIM109
                _blame(marks, rows, BAD_PAIR, word, end)
            elif text[u(word)] != _QID & 0xFF or word_token(text, word, colon) != _QID:
                if math.isnan(value):
                    _blame(marks, rows, BAD_VALUE, word, end)
                members[u(count)], values[u(count)], spans[u(count)] = 0, value, span(word, colon)
                count += value != 0
        rows += words > 0
        starts[rows], line = count, line + 1
    word_tokens(text, spans[:count], tokens)
    return rows
