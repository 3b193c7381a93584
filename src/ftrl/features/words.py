"""Text as a bag of words: runs of letters and digits, with ASCII letters in lower case."""

import numpy as np

from ftrl._native.arrays import Array, Bytes, Ints
from ftrl._native.compile import inline, loop
from ftrl._native.intrinsics import unsigned as u
from ftrl.features.combining import empty_arrays
from ftrl.io.batches import Features, Group
from ftrl.io.cells.numbers import is_digit
from ftrl.io.cells.text import PADDING, Texts, ends, next_stop, span
from ftrl.io.cells.tokens import word_token

Target = tuple[Ints, Ints, Array, Ints]


@inline
def _in_word(byte: int) -> bool:
    return is_digit(byte) | ((byte | 0x20 >= ord("a")) & (byte | 0x20 <= ord("z"))) | (byte >= 0x80)


@loop
def add_words(
    source: Bytes, start: int, end: int, text: Bytes, edge: int, group: int, target: Target, to: int
) -> int:
    """Write a cell's words from the feature ``to`` on, and return where they end.

    Their spellings go to ``text`` at ``edge``, and take one byte more than the cell.
    """
    members, tokens, values, spans = target
    cell, copy, first, last = source[u(start) :], text[u(edge) :], to, edge + end - start
    for i in range(end - start):
        byte = cell[i]
        copy[i] = (byte | 0x20 if byte < 0x80 else byte) if _in_word(byte) else 0
    text[last], block, pending = 0, edge - 64, 0
    while edge < last:
        stop, block, pending = next_stop(text, block, pending, (0,))
        tokens[u(to)], spans[u(to)] = word_token(text, edge, stop), span(edge, stop)
        to, edge = to + (stop > edge), stop + 1
    for i in range(to - first):
        members[u(first) + u(i)], values[u(first) + u(i)] = group, 1.0
    return to


@loop
def _add_all(source: Bytes, cells: Ints, text: Bytes, starts: Ints, target: Target) -> None:
    edge = 0
    for row in range(len(cells)):
        start, end = ends(cells[row])
        starts[row + 1] = add_words(source, start, end, text, edge, 0, target, starts[row])
        edge += end - start + 1


def bag_of_words(column: str, cells: Texts) -> Features:
    """Return a feature for each word of each cell."""
    firsts, lasts = ends(cells.spans)
    size = int((lasts - firsts + 1).sum())
    text, starts = np.empty(size + PADDING, np.uint8), np.zeros(len(firsts) + 1, np.int64)
    members, tokens, values, spans = target = empty_arrays(size // 2 + 1)
    _add_all(cells.text, cells.spans, text, starts, target)
    used, groups = slice(starts[-1]), [Group(column, "words")]
    return Features(
        groups, starts, members[used], tokens[used], values[used], spans[used], text, True
    )
