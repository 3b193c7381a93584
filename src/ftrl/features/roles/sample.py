"""The first rows of a column, as roles see them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ftrl._native.arrays import Flags, Ints
from ftrl.io.base import TableSource
from ftrl.io.batches import Table
from ftrl.io.cells.converting import AS_CATEGORY, Wanted
from ftrl.io.cells.tokens import MISSING, is_number

_MOST_WORDS = 50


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
    present = (table.cells != MISSING).T & ~table.origin.bad
    numeric = is_number(table.cells).T & present
    plain = ((numeric == present).all(axis=1) & present.any(axis=1)).tolist()
    for place, name in enumerate(names):
        yield Sample(source, name, table, place, present[place], numeric[place], plain[place])
