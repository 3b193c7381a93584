"""The first rows of a column, as roles see them."""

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
    def words(self) -> list[str]:
        """Up to 50 of the distinct values that are no plain numbers."""
        others = np.flatnonzero(self.present & ~self.numeric)
        _, firsts = np.unique(self.tokens[others], return_index=True)
        return [self.spelling(row) for row in others[firsts[:_MOST_WORDS]]]

    def spelling(self, row: int) -> str:
        return self.table.spelling(row, self.place)


def samples_of(source: TableSource, names: list[str]) -> Iterator[Sample]:
    """Yield the first rows of each named column."""
    table = source.sample([Wanted(name, AS_CATEGORY) for name in names])
    present = (table.cells != MISSING).T & ~table.origin.bad
    numeric = is_number(table.cells).T & present
    plain = ((numeric == present).all(axis=1) & present.any(axis=1)).tolist()
    for place, name in enumerate(names):
        yield Sample(source, name, table, place, present[place], numeric[place], plain[place])
