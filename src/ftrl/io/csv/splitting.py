"""Delimited text to the spans of its cells."""

from typing import Any, NamedTuple

import numpy as np

from ftrl._native.arrays import Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import find_bytes, lowest_bit
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.places import SPARE_PLACES
from ftrl.io.cells.text import LINE_FEED, QUOTE, RETURN, SPACE, TAB, ends, next_stop, span
from ftrl.io.csv.plain_rows import split_plain
from ftrl.io.files.blocks import Block

_NOT_QUOTED, _UNFINISHED, _REQUOTED = -1, -2, -3
_BACKSLASH = ord("\\")
_DOUBT_BYTES = 1 << 18  # how far to read on, to learn whether a backslash escapes a quote
_STRETCH = 2048  # cells that are tried as ordinary rows at once


class SplitRows(NamedTuple):
    """The whole rows of a block. Blank lines are left out."""

    spans: Ints  # (rows, width); a short row is filled with empty cells
    counts: Ints  # the cells that each row really has
    lines: Ints  # where each row starts
    leads: Ints  # each row's first cell, as its length and its first byte; see `lead`

    def part(self, rows: slice | Ints) -> "SplitRows":
        return SplitRows(*(array[rows] for array in self))


class _Unsplit(NamedTuple):
    """What is left of a block."""

    start: int
    size: int
    final: bool  # whether the file ends with it
    line: int


@inline
def lead(text: Bytes, packed: Any) -> Any:
    """Return a quick key for a cell, or for an array of them, from its length and its first byte.

    Only an empty cell gives less than 256.
    """
    start, end = ends(packed)
    return (end - start) << 8 | text[start]


@inline
def _ends_cell(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == LINE_FEED) | (byte == RETURN)


@inline
def _closing_quote(
    text: Bytes, at: int, size: int, final: bool, separator: int
) -> tuple[int, int, int, bool]:
    """Return where the quote at ``at`` closes, where its cell ends, its line breaks, and escapes.

    A quote that does not close at the end of a cell is an ordinary character.
    """
    breaks, escapes, limit = 0, False, size
    while at + 1 < limit:
        skipped = lowest_bit(find_bytes(text, at + 1, (QUOTE, LINE_FEED)))
        at = min(at + 1 + min(skipped, 63), limit - 1)
        breaks += text[at] == LINE_FEED
        if text[at] != QUOTE:
            continue
        if text[at + 1] == QUOTE:
            may_close = text[at - 1] == _BACKSLASH and _ends_cell(text[at + 2], separator)
            limit = min(size, at + _DOUBT_BYTES) if may_close else size  # as Spark ends "5\""
            at, escapes = at + 1, True
            continue
        end = at + 1
        while text[end] == SPACE and separator != SPACE:
            end += 1
        return at if _ends_cell(text[end], separator) else _NOT_QUOTED, end, breaks, escapes
    return _NOT_QUOTED if final or limit < size else _UNFINISHED, 0, 0, False


@inline
def _requote(text: Bytes, start: int, size: int, final: bool, separator: int) -> int:
    """Double the quotes of a row that escapes them with backslashes, as Spark does, in place.

    Only a row whose quotes make no sense as they stand comes here, so valid CSV never changes.
    """
    limit = min(size, start + _DOUBT_BYTES)
    at, inside, escapes = start, False, 0
    while at < limit and (inside or (text[at] != LINE_FEED and text[at] != RETURN)):
        if inside and text[at] == _BACKSLASH:
            at, escapes = at + 1, escapes + (text[at + 1] == QUOTE)
        elif text[at] == QUOTE:
            beside = text[at + 1] if inside else text[at - 1] if at > start else LINE_FEED
            if not _ends_cell(beside, separator):
                return _NOT_QUOTED
            inside = not inside
        at += 1
    if at >= limit and limit == size and not final:
        return _UNFINISHED
    if inside or not escapes or (at >= limit and limit < size):
        return _NOT_QUOTED
    while start < at:
        inside ^= text[start] == QUOTE
        if inside and text[start] == _BACKSLASH:
            text[start], start = QUOTE if text[start + 1] == QUOTE else _BACKSLASH, start + 1
        start += 1
    return _REQUOTED


@inline
def _are_rows(text: Bytes, start: int, end: int, width: int) -> bool:
    """Say whether each line from ``start`` to ``end`` has the tabs of one whole row."""
    cells = 1
    for at in range(start, end):
        if text[at] == LINE_FEED and cells != width:
            return False
        cells = 1 if text[at] == LINE_FEED else cells + (text[at] == TAB)
    return cells == width


@inline
def _unescaped(text: Bytes, packed: int) -> int:
    """Turn doubled quotes into single ones, in place."""
    start, end = ends(packed)
    at = to = start
    while at < end:
        text[to] = text[at]
        at, to = at + (2 if text[at] == QUOTE else 1), to + 1
    while to < at:
        at -= 1
        text[at] = SPACE  # what is left over must still be valid text
    return int(span(start, to))


@loop
def _split(
    text: Bytes, left: _Unsplit, separator: int, room: SplitRows, places: Ints
) -> tuple[int, int, int]:
    """Split rows until the text or the room ends. Return the rows, the position and the line."""
    start, size, final, line = left
    spans, counts, lines, leads = room
    stops, width = (separator, LINE_FEED, RETURN, QUOTE), spans.shape[1]
    rows, tried = 0, 1
    counts_empty = may_requote = has_quotes = True
    while rows < len(spans) and start < size:
        if width > 1 and counts_empty and may_requote:
            found, start = split_plain(text, start, size, separator, spans[rows:][:tried], places)
            for row in range(u(rows), u(rows + found)):
                counts[row], lines[row], leads[row] = width, line, lead(text, spans[row, 0])
                line += 1
            rows, tried = rows + found, max(min(2 * found, _STRETCH // width), 1)
            if found:
                continue
        cell, count, breaks, escaped, stray = start, 0, 0, False, False
        block, pending = start - 64, 0
        while True:
            at, block, pending = next_stop(text, block, pending, stops)
            while count < width * counts_empty and text[u(at)] == separator:  # nearly every cell
                spans[u(rows), u(count)], count, cell = span(cell, at), count + 1, at + 1
                at, block, pending = next_stop(text, block, pending, stops)
            packed = span(cell, at)
            if text[u(at)] == QUOTE:
                before = at
                while before > cell and text[before - 1] == SPACE:
                    before -= 1
                if before > cell or not has_quotes:
                    stray = True
                    continue
                close, end, inside, escapes = _closing_quote(text, at, size, final, separator)
                if close == _UNFINISHED:
                    return rows, start, line
                if close == _NOT_QUOTED:
                    stray = True
                    continue
                packed = ~span(at + 1, close) if escapes else span(at + 1, close)
                breaks, escaped = breaks + inside, escaped or escapes
                at, block, pending = end, end - 63, 0
            if count < width:
                spans[u(rows), u(count)] = packed
            count, cell = count + (counts_empty | (at > cell)), at + 1
            if text[u(at)] != separator:
                break
        if not final and (at >= size or (at + 1 == size and text[at] == RETURN)):
            break
        # TSV is often written with no quoting. Two stray quotes must not swallow the rows between.
        if breaks and separator == TAB and width > 1 and _are_rows(text, start, at, width):
            has_quotes = may_requote = False
            continue
        if stray and may_requote:
            outcome = _requote(text, start, size, final, separator)
            if outcome == _UNFINISHED:
                break
            if outcome == _REQUOTED:
                may_requote = False
                continue
        if count != width and separator == SPACE and counts_empty:  # then spaces align the cells
            counts_empty = False
            continue
        counts_empty = may_requote = has_quotes = True
        if text[at] == RETURN and text[cell] == LINE_FEED:
            cell += 1
        blank = count <= 1
        while blank and start < at:
            blank, start = text[start] <= SPACE, start + 1
        if not blank:
            if escaped or count < width:
                for i in range(width):
                    if i >= count:
                        spans[rows, i] = 0
                    elif spans[rows, i] < 0:
                        spans[rows, i] = _unescaped(text, ~spans[rows, i])
            counts[rows], lines[rows], leads[rows] = count, line, lead(text, spans[rows, 0])
            rows += 1
        start, line = min(cell, size), line + breaks + 1
    return rows, start, line


def split_rows(
    block: Block, separator: str, width: int, line: int, most: int
) -> tuple[SplitRows, int]:
    """Split up to ``most`` rows off the rest of a block, from ``line`` on. Return the next line."""
    room = SplitRows(np.empty((most, width), np.int64), *np.empty((3, most), np.int64))
    left = _Unsplit(block.consumed, block.size, block.final, line)
    places = np.empty(max(width, _STRETCH) + 1 + SPARE_PLACES, np.int32)
    rows, block.consumed, line = _split(block.text, left, ord(separator), room, places)
    return room.part(slice(rows)), line
