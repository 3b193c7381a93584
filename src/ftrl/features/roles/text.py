"""Columns of sentences, in which each word is a feature."""

from ftrl._native.arrays import Bytes
from ftrl._native.pointers import Rewriter
from ftrl.features.roles.base import Bag
from ftrl.io.cells.numbers import is_digit


def split_words(cell: Bytes, out: Bytes) -> int:
    """Keep runs of letters and digits, with ASCII letters in lower case."""
    for i in range(len(cell)):
        byte, lower = cell[i], cell[i] | 0x20
        is_letter = (lower >= ord("a")) & (lower <= ord("z"))
        out[i] = byte if byte >= 0x80 else lower if is_letter | is_digit(byte) else 0
    return len(cell)


class Text(Bag):
    name, views = "text", ("words",)

    def splitter(self) -> Rewriter:
        return split_words
