"""Parsers for Vowpal Wabbit's text format and LIBSVM's. Both fill the same arrays."""

import math
from typing import NamedTuple

from ftrl._native.arrays import Array, Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import fold, load_word
from ftrl._native.intrinsics import unsigned as u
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
    ends,
    next_stop,
    span,
)
from ftrl.io.cells.tokens import (
    MISSING,
    MIXER,
    NOT_PLAIN,
    cell_token,
    settle_plain,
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
    lengths: Ints  # of the features whose tokens are yet to be settled; -1 for the others


@inline
def _number(text: Bytes, start: int, end: int) -> float:
    """Return a usable number, or NaN."""
    if end == start + 1 and is_digit(text[start]):
        return float(text[start] & 15)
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


@inline
def _settle(text: Bytes, tokens: Ints, spans: Ints, lengths: Ints) -> None:
    """Compute the tokens of the features that have a name and no value."""
    if not settle_plain(tokens, lengths):
        for i in range(len(tokens)):
            if tokens[i] == NOT_PLAIN:
                tokens[i] = word_token(text, *ends(spans[i]))


@loop
def parse_vw(text: Bytes, size: int, room: Parsed) -> int:
    """Parse lines of ``label weight offset tag|namespace:scale name:value ...``; count the rows."""
    starts, members, tokens, values, spans, heads, marks, places, names, lengths = room
    stops = (SPACE, LINE_FEED, COLON, BAR, TAB, RETURN)
    rows = count = settled = line = start = pending = 0
    block = -64
    while start < size:
        _clear_head(heads, marks, rows, line)
        numbers = group = anonymous = stop = 0
        scale, in_head, blank, tabbed = 1.0, True, True, False
        while stop != LINE_FEED:
            opens = stop == BAR  # this word touches a bar, so it names a namespace
            end, block, pending = next_stop(text, block, pending, stops)
            while not (in_head or opens) and text[u(end)] == SPACE:  # a run of bare names
                members[u(count)], values[u(count)] = group, scale
                tokens[u(count)], lengths[u(count)] = load_word(text, start), end - start
                spans[u(count)] = span(start, end)
                count, start = count + ((end > start) & (scale != 0)), end + 1
                end, block, pending = next_stop(text, block, pending, stops)
            colon = end
            while text[end] == COLON:
                end, block, pending = next_stop(text, block, pending, stops)
            word, start, stop = start, end + 1, text[end]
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
            token, member, name, value = (
                word_token(text, word, colon),
                group,
                span(word, colon),
                1.0,
            )
            if colon < end:
                value = _number(text, colon + 1, end)
                if not math.isnan(value):
                    if word == colon and not opens:
                        token, anonymous = whole_token(anonymous), anonymous + 1
                elif opens or word == colon or not _is_word(text, colon + 1, end):
                    _blame(marks, rows, BAD_VALUE, word, end)
                    continue
                elif group == 0:  # name:text is the category of a column, as in a table
                    member = _namespace(token, name, places, names)
                    token, name = cell_token(text, colon + 1, end, PLAIN), span(colon + 1, end)
                    if member == 0:
                        _blame(marks, rows, CROWDED, word, colon)
                else:
                    token, name = word_token(text, word, end), span(word, end)
            if opens:
                group = 0 if token == MISSING else _namespace(token, name, places, names)
                anonymous, scale = 0, value
                if group == 0 and token != MISSING:
                    _blame(marks, rows, CROWDED, word, colon)
                continue
            value = 1.0 if math.isnan(value) else value * scale
            if abs(value) > LARGEST_NUMBER:
                _blame(marks, rows, BAD_VALUE, word, end)
            members[count], tokens[count], values[count], spans[count] = member, token, value, name
            lengths[count] = -1
            count += value != 0
        rows += not blank
        starts[rows], line = count, line + 1
        if count - settled >= _AT_ONCE or start >= size:
            _settle(text, tokens[settled:count], spans[settled:], lengths[settled:])
            settled = count
    return rows


@loop
def parse_libsvm(text: Bytes, size: int, room: Parsed) -> int:
    """Parse lines of ``label qid:n index:value ... # comment``; count the rows."""
    starts, members, tokens, values, spans, heads, marks, _, _, _ = room
    stops = (SPACE, LINE_FEED, COLON, HASH, TAB, RETURN)
    rows = count = line = start = pending = 0
    block = -64
    while start < size:
        _clear_head(heads, marks, rows, line)
        words = stop = 0
        comment = False
        while stop != LINE_FEED:
            comment = comment or stop == HASH
            end, block, pending = next_stop(text, block, pending, stops)
            colon = end
            while text[end] == COLON:
                end, block, pending = next_stop(text, block, pending, stops)
            word, start, stop = start, end + 1, text[end]
            if comment or word == end:
                continue
            words += 1
            value = _number(text, colon + 1 if colon < end else word, end)
            token = word_token(text, word, colon)
            if words == 1 and colon == end:
                heads[rows, LABEL] = value
                if math.isnan(value):
                    _blame(marks, rows, BAD_HEAD, word, end)
            elif colon == end or colon == word:  # noqa: SIM109
                _blame(marks, rows, BAD_PAIR, word, end)
            elif token != _QID:
                if math.isnan(value):
                    _blame(marks, rows, BAD_VALUE, word, end)
                members[count], tokens[count], values[count] = 0, token, value
                spans[count] = span(word, colon)
                count += value != 0
        rows += words > 0
        starts[rows], line = count, line + 1
    return rows
