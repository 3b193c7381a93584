"""Columns of sentences, in which each word is a feature."""

import re

from ftrl._native.arrays import Bytes
from ftrl._native.compile import inline
from ftrl._native.pointers import Rewriter
from ftrl.features.roles.base import Bag, Views
from ftrl.features.roles.sample import Sample
from ftrl.io.cells.numbers import is_digit

_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# These take milliseconds to compile, which is left until a column looks like text.
_PIECE = rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]*[^\W{_UNSPACED}][^\s{_UNSPACED}]*"
_WORD = r"\W*([^\W\d_])[^\d/=_@\\]*\d*\W*"  # not a code, a version, a path or a tag
_FEW_ROWS = 20


@inline
def split_ascii_words(cell: Bytes, out: Bytes) -> int:
    """Keep runs of letters and digits, with ASCII letters in lower case."""
    for i in range(len(cell)):
        byte, lower = cell[i], cell[i] | 0x20
        is_letter = (lower >= ord("a")) & (lower <= ord("z"))
        out[i] = byte if byte >= 0x80 else lower if is_letter | is_digit(byte) else 0
    return len(cell)


def _are_sentences(cells: list[str], least: int) -> bool:
    """Sentences are mostly words in lower case. In capitals, they are longer than any name."""
    rows = [re.findall(_PIECE, cell[:1000]) for cell in cells]
    pieces = [piece for row in rows for piece in row]
    initials = [found[1] for found in map(re.compile(_WORD).fullmatch, pieces) if found]
    length = len(pieces) / len(cells)
    numbered = sum(any(piece[0].isdigit() for piece in row) for row in rows)
    if length < least or (length < 10 and numbered >= 0.8 * len(cells)):  # such as addresses
        return False
    lower = sum(not letter.isupper() for letter in initials)
    return lower >= 0.5 * len(pieces) or (length >= 7 and len(initials) >= 0.85 * len(pieces))


class Text(Bag):
    """Sentences that seldom recur. Names, addresses and user agents are left to be categories."""

    name, views = "text", ("words",)

    def claims(self, column: Sample) -> bool:
        count = int(column.present.sum())
        is_spaced = any(" " in word or not word.isascii() for word in column.words)
        if not is_spaced or column.distinct < 0.3 * count or column.numeric.sum() > count / 2:
            return False
        return _are_sentences(column.words, least=4 if count >= _FEW_ROWS else 6)

    def splitter(self) -> Rewriter:
        from ftrl.features.words import split_words

        return split_words


class AsciiText(Bag):
    """Text in which only ASCII characters part words or have a case, as saved models may expect."""

    name, views = "ascii text", Text.views

    def splitter(self) -> Rewriter:
        return split_ascii_words

    def shown(self, views: Views) -> str:
        return Text.name
