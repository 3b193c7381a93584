"""Headers in the middle of a file, where several files were joined."""

import codecs
from collections.abc import Sequence

import numpy as np

from ftrl._native.arrays import Bytes
from ftrl.io.cells.text import Texts
from ftrl.io.csv.splitting import SplitRows, lead

_LONG = 63  # longer cells are told apart only when they are compared in full


def _cleaned(cells: Sequence[str]) -> list[str]:
    """Drop the byte-order mark that each joined file may begin with, and the quotes after it."""
    return [cell.removeprefix("\ufeff").strip('" ') for cell in cells]


class Header:
    """A file's header, as its cells were written."""

    def __init__(self, cells: Sequence[str]) -> None:
        self._names = _cleaned(cells)
        self._fits = np.zeros((_LONG + 1, 256), bool)  # by a cell's length and first byte
        self._fits[0] = "" in cells
        self._fits[_LONG] = True
        self._fits[:, codecs.BOM_UTF8[0]] = True
        for cell in filter(None, map(str.encode, cells)):
            self._fits[min(len(cell), _LONG), cell[0]] = True
        # A row of data may well equal one word, or pandas's default names 0, 1, 2.
        self._is_distinct = len(cells) > 1 and not "".join(self._names).isdigit()

    def repeats(self, text: Bytes, split: SplitRows) -> tuple[list[int], list[int]]:
        """Return the rows that repeat the header, and those that have it in another order."""
        same: list[int] = []
        reordered: list[int] = []
        spans, width = split.spans, min(len(self._names), split.spans.shape[1])
        rows = np.arange(len(spans) if self._is_distinct else 0)
        for field in range(width):
            if not len(rows):
                break
            leads = lead(text, spans[rows, field]) if field else split.leads
            rows = rows[self._fits.take(leads, mode="clip")]
        for row in rows.tolist():
            cells = _cleaned(Texts(text, spans[row, :width]).strings())
            if cells == self._names[:width]:
                same.append(row)
            elif sorted(cells) == sorted(self._names[:width]) and max(map(len, cells)) > 1:
                reordered.append(row)  # single letters in another order may be data
        return same, reordered
