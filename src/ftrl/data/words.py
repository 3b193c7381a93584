"""Text as a bag of words."""

import numpy as np

from ftrl.arrays import Bytes, Ints
from ftrl.compile import inline, loop
from ftrl.data.batches import Features, Group
from ftrl.data.numbers import is_digit
from ftrl.data.text import PADDING, Texts, count_bytes, ends, next_stop, span
from ftrl.data.tokens import word_token
from ftrl.intrinsics import unsigned as u

_AT_THE_START = np.zeros(1, np.int64)


@inline
def _in_word(byte: int) -> bool:
    return is_digit(byte) | ((byte | 0x20 >= ord("a")) & (byte | 0x20 <= ord("z"))) | (byte >= 0x80)


@loop
def _fold(source: Bytes, cells: Ints, text: Bytes, edges: Ints) -> None:
    """Copy each cell to ``text`` at its edge: words in lower case, and zeros between them."""
    for row in range(len(cells)):
        start, end = ends(cells[row])
        cell, copy = source[u(start) :], text[u(edges[row]) :]
        for i in range(end - start):
            byte = cell[i]
            copy[i] = (byte | 0x20 if byte < 0x80 else byte) if _in_word(byte) else 0


@loop
def _split(text: Bytes, edges: Ints, tokens: Ints, spans: Ints) -> None:
    """Find the words. ``edges`` turns from where each row's text starts to where its words do."""
    count = start = pending = 0
    block = -64
    for row in range(1, len(edges)):
        while start < edges[row]:
            end, block, pending = next_stop(text, block, pending, (0,))
            tokens[u(count)], spans[u(count)] = word_token(text, start, end), span(start, end)
            count, start = count + (end > start), end + 1
        edges[row] = count


def words_of(cell: str) -> list[str]:
    """Return one cell's words."""
    source = np.frombuffer(bytearray(cell.encode(errors="replace")), np.uint8)
    text = np.empty_like(source)
    _fold(source, np.array([len(source)]), text, _AT_THE_START)
    return [word for word in text.tobytes().decode().split("\0") if word]


def bag_of_words(column: str, cells: Texts) -> Features:
    """Return a feature for each run of letters and digits, with ASCII letters in lower case."""
    starts, stops = ends(cells.spans)
    edges = np.concatenate([[0], np.cumsum(stops - starts + 1)])
    text = np.zeros(edges[-1] + PADDING, np.uint8)
    _fold(cells.text, cells.spans, text, edges)
    tokens, spans = np.empty((2, count_bytes(text, edges[-1], (0,)) + 1), np.int64)
    _split(text, edges, tokens, spans)
    count, group = edges[-1], Group(column, "words")
    members, values = np.zeros(count, np.uint32), np.ones(count)
    return Features([group], edges, members, tokens[:count], values, spans[:count], text, True)
