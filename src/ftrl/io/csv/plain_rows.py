"""Stretches of ordinary rows, split with no branch for each cell.

Such a row is one line with a cell for every column. Its quotes, if any, enclose whole cells.
"""

from ftrl._native.arrays import Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import count_bits, find_bytes, flat, signed
from ftrl._native.intrinsics import unsigned as u
from ftrl._native.places import list_bits
from ftrl.io.cells.text import LINE_FEED, QUOTE, RETURN, bits_before, ends, span


@inline
def _within(quotes: int) -> int:
    """Set the bits from each opening quote to just before its closing one."""
    for shift in 1, 2, 4, 8, 16, 32:
        quotes ^= quotes << shift
    return quotes


@inline
def _list_ends(
    text: Bytes, start: int, size: int, separator: int, places: Ints, wanted: int
) -> tuple[int, int, int]:
    """List where about ``wanted`` cells end, after the place before the first.

    Return how many there are, how many of them end a line, and whether any has quotes.
    """
    places[0], listed, lines, inside, quoted, found = start - 1, 1, 0, 0, 0, -1
    for block in range(start, size, 64):
        follows, feeds = found < 0, find_bytes(text, block, (LINE_FEED,))
        found = find_bytes(text, block, (separator,)) | feeds
        strange = ~bits_before(size - block)
        if find_bytes(text, block, (QUOTE, RETURN)) | inside >> 63:
            quotes = find_bytes(text, block, (QUOTE,))
            inside, quoted = _within(quotes) ^ inside >> 63, quoted | quotes
            found &= ~inside
            fed = find_bytes(text, block + 1, (LINE_FEED,))
            may_close = find_bytes(text, block + 1, (separator, RETURN)) | fed
            strange |= quotes & ~(inside & (found << 1 | follows) | ~inside & may_close)
            strange |= feeds & inside | find_bytes(text, block, (RETURN,)) & ~fed
        before = strange - 1 & ~strange
        listed = list_bits(found & before, block, places, listed)
        lines += count_bits(feeds & before)
        if strange or listed > wanted:
            break
    return listed - 1, lines, quoted


@loop
def split_plain(
    text: Bytes, start: int, size: int, separator: int, spans: Ints, places: Ints
) -> tuple[int, int]:
    """Fill ``spans`` until a row is not ordinary. Return the rows, and where the next starts.

    ``places`` is room for an int32 for each cell, for one more, and for `SPARE_PLACES`.
    """
    width, rows = spans.shape[1], 0
    count, lines, quoted = _list_ends(text, start, size, separator, places, spans.size)
    most = min(count, spans.size) // width
    while rows < most and text[u(places[u(rows * width + width)])] == LINE_FEED:
        rows += 1
    for i in range(rows * width, count):
        lines -= text[u(places[u(i + 1)])] == LINE_FEED
    if lines != rows:  # short rows have added up to a whole one
        return 0, start
    cells = flat(spans)
    for i in range(rows * width):
        cells[i] = span(signed(places[i]) + 1, signed(places[u(i + 1)]))
    for i in range(width - 1, rows * width, width):
        cells[u(i)] -= text[u(places[u(i + 1)] - 1)] == RETURN
    for i in range(rows * width if quoted else 0):
        cells[i] += (text[u(ends(cells[i])[0])] == QUOTE) * (span(1, 0) - 1)
    return rows, places[rows * width] + 1
