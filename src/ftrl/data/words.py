"""Text as a bag of words."""

import numpy as np

from ftrl.arrays import Bytes, Ints
from ftrl.compile import inline, loop
from ftrl.data.batches import Features, Group
from ftrl.data.numbers import is_digit
from ftrl.data.text import Texts, ends, span
from ftrl.data.tokens import word_token


@inline
def _in_word(byte: int) -> bool:
    return is_digit(byte) | (ord("a") <= byte | 0x20 <= ord("z")) | (byte >= 0x80)


@loop
def _split(source: Bytes, cells: Ints, text: Bytes, starts: Ints, tokens: Ints, spans: Ints) -> int:
    """Copy the cells' words to ``text`` in lower case, a zero byte apart, and count them."""
    count = length = 0
    for row in range(len(cells)):
        at, end = ends(cells[row])
        while at < end:
            word = length
            while at < end and _in_word(source[at]):
                text[length] = source[at] | 0x20 if source[at] < 0x80 else source[at]
                at, length = at + 1, length + 1
            if length == word:
                at += 1
                continue
            spans[count] = span(word, length)
            count, length = count + 1, length + 1
        starts[row + 1] = count
    for i in range(count):
        start, end = ends(spans[i])
        tokens[i] = word_token(text, start, end)
    return count


def words_of(cell: str) -> tuple[str, int]:
    """Return one cell's words with zero bytes between them, and how many there are."""
    source = np.frombuffer(bytearray(cell.encode(errors="replace")), np.uint8)
    text, (tokens, spans) = (
        np.zeros(len(source) + 9, np.uint8),
        np.empty((2, len(source) + 2), np.int64),
    )
    count = _split(source, np.array([len(source)]), text, np.empty(2, np.int64), tokens, spans)
    return text.tobytes().rstrip(b"\0").decode(), count


def bag_of_words(column: str, cells: Texts) -> Features:
    """Return a feature for each run of letters and digits, with ASCII letters in lower case."""
    starts, stops = ends(cells.spans)
    size = int((stops - starts).sum())
    text = np.zeros(size + len(starts) + 8, np.uint8)
    tokens, spans = np.empty((2, (size + len(starts)) // 2 + 1), np.int64)
    edges = np.zeros(len(starts) + 1, np.int64)
    count = _split(cells.text, cells.spans, text, edges, tokens, spans)
    members, values = np.zeros(count, np.uint32), np.ones(count)
    group = Group(column, "words")
    return Features([group], edges, members, tokens[:count], values, spans[:count], text, True)
