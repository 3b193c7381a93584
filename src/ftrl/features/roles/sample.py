"""The first rows of a column, as roles see them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ftrl._native.arrays import Flags, Ints
from ftrl.io.base import HEAD_ROWS, TableSource
from ftrl.io.batches import Origin, Table
from ftrl.io.cells.converting import AS_CATEGORY, Wanted
from ftrl.io.cells.reader import read_cells
from ftrl.io.cells.text import Texts
from ftrl.io.cells.tokens import MISSING, is_number

TOO_FEW = 20  # rows, to show what a column holds
_MOST_WORDS = 50
_VARIED = 10  # later values; fewer are learned well as categories


@dataclass
class Sample:
    """The first rows of one column. Rows that could not be read count as missing."""

    source: TableSource
    name: str
    table: Table
    place: int  # in the table
    present: Flags
    numeric: Flags
    only_numbers: bool  # it has some values, and all are plain numbers
    is_spread: bool = False  # its cells are from all over the data, and not the first rows

    @property
    def tokens(self) -> Ints:
        return self.table.cells[:, self.place]

    @cached_property
    def counts(self) -> dict[str, float]:
        """Up to 50 of the values that are no plain numbers, and how many rows each stands for.

        They are drawn evenly from the rows, so the counts are estimates if there are more.
        """
        rows = np.flatnonzero(self.present & ~self.numeric)
        _, firsts, counts = np.unique(self.tokens[rows], return_index=True, return_counts=True)
        scale = 1.0
        if len(firsts) > _MOST_WORDS:
            drawn = np.linspace(0, len(rows) - 1, _MOST_WORDS).astype(int)
            _, places, counts = np.unique(self.tokens[rows[drawn]], True, return_counts=True)
            firsts, scale = drawn[places], len(rows) / _MOST_WORDS
        words = map(self.spelling, rows[firsts].tolist())
        return dict(zip(words, (scale * counts).tolist(), strict=True))

    @property
    def words(self) -> list[str]:
        """Some of the distinct values that are no plain numbers."""
        return list(self.counts)

    @property
    def distinct(self) -> int:
        return len(np.unique(self.tokens[self.present]))

    def share(self, pattern: re.Pattern[str]) -> float:
        """Return about what share of the values are words that match a pattern."""
        matching = sum(count for word, count in self.counts.items() if pattern.fullmatch(word))
        return matching and matching / int(self.present.sum())

    def spelling(self, row: int) -> str:
        return self.table.spelling(row, self.place)


def samples_of(source: TableSource, names: list[str]) -> Iterator[Sample]:
    """Yield the first rows of each named column."""
    table = source.sample([Wanted(name, AS_CATEGORY, canonical=True) for name in names])
    return _samples_in(table, source, names)


def blank_keys(source: TableSource, names: list[str]) -> list[str]:
    """Return those of some keys that have no value, if only a few records are at hand."""
    columns = samples_of(source, names) if names else ()
    return [c.name for c in columns if len(c.present) < TOO_FEW and not c.present.any()]


def later_samples(source: TableSource, names: list[str]) -> Iterator[Sample]:
    """Yield samples from all over the data, for those of these columns that vary there.

    Each one's commonest value is left out.
    """
    found = source.later_values(names) if names and source.later_values else []
    for name, cells in zip(names, found, strict=False):
        if len(counts := Counter(cells)) > _VARIED:
            commonest = counts.most_common(1)[0][0]
            others = [cell for cell in cells if cell != commonest]
            yield _sample_of(others[:: -(-len(others) // HEAD_ROWS)], source, name)


def _sample_of(cells: list[str], source: TableSource, name: str) -> Sample:
    (text, spans), wanted = Texts.of(cells), [Wanted(name, AS_CATEGORY, canonical=True)]
    origin, field = Origin(source.name, "row", np.arange(len(cells))), np.zeros(1, np.int64)
    table = read_cells(origin, text, spans[:, None], field, wanted, source.notation)
    return replace(next(_samples_in(table, source, [name])), is_spread=True)


def _samples_in(table: Table, source: TableSource, names: list[str]) -> Iterator[Sample]:
    present = (table.cells != MISSING).T & ~table.origin.bad
    numeric = is_number(table.cells).T & present
    plain = ((numeric == present).all(axis=1) & present.any(axis=1)).tolist()
    for place, name in enumerate(names):
        yield Sample(source, name, table, place, present[place], numeric[place], plain[place])
