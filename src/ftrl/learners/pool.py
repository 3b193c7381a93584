"""Copying rows from batch to batch."""

from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import loop
from ftrl._native.intrinsics import prefetch
from ftrl._native.intrinsics import unsigned as u
from ftrl.learners.base import Batch

_AHEAD = 4  # rows


@loop
def _copy_rows(
    batch: Any, order: Ints, starts: Ints, slots: Ints, groups: Ints, values: Array
) -> None:
    old_starts, old_slots, old_groups, old_values = batch
    for row in range(len(order)):
        if row + _AHEAD < len(order):
            later = order[row + _AHEAD]
            for at in range(
                old_starts[later], min(old_starts[later + 1], old_starts[later] + 64), 8
            ):
                prefetch(old_slots, at), prefetch(old_groups, at), prefetch(old_values, at)
        old, new = u(old_starts[order[row]]), u(starts[row])
        for i in range(u(starts[row + 1] - starts[row])):
            slots[new + i], groups[new + i] = old_slots[old + i], old_groups[old + i]
            values[new + i] = old_values[old + i]


def take(batch: Batch, order: Ints) -> Batch:
    """Return a copy of some rows, in the given order."""
    starts = np.concatenate([[0], np.cumsum(batch.starts[order + 1] - batch.starts[order])])
    (slots, groups), values = np.empty((2, starts[-1]), np.uint32), np.empty(starts[-1])
    _copy_rows(tuple(batch[:4]), order, starts, slots, groups, values)
    return Batch(starts, slots, groups, values, *(array[order] for array in batch[4:]))


class Pool:
    """Rows that are added a batch at a time. It keeps its memory when it is emptied."""

    def __init__(self, rows: int, entries: int) -> None:
        self._arrays = self._room(rows, entries)
        self.rows = self.entries = 0

    @staticmethod
    def _room(rows: int, entries: int) -> Batch:
        by_entry = *np.empty((2, entries), np.uint32), np.empty(entries)
        return Batch._make([np.zeros(rows + 1, np.int64), *by_entry, *np.empty((3, rows))])

    @property
    def batch(self) -> Batch:
        """The rows so far, until the pool is next changed."""
        return self._arrays.part(0, self.rows)

    def empty(self) -> None:
        self.rows = self.entries = 0

    def add(self, batch: Batch) -> None:
        used = slice(batch.starts[0], batch.starts[-1])
        rows, entries = self.rows + batch.rows, self.entries + used.stop - used.start
        if rows > self._arrays.rows or entries > len(self._arrays.slots):
            held, self._arrays = self.batch, self._room(2 * rows, 2 * entries)
            self.empty()
            self.add(held)
        self._arrays.starts[self.rows + 1 : rows + 1] = batch.starts[1:] - used.start + self.entries
        for into, array in zip(self._arrays[1:4], batch[1:4], strict=True):
            into[self.entries : entries] = array[used]
        for into, array in zip(self._arrays[4:], batch[4:], strict=True):
            into[self.rows : rows] = array
        self.rows, self.entries = rows, entries


def joined(batches: list[Batch]) -> Batch:
    """Return the rows of several batches as one."""
    entries = sum(batch.starts[-1] - batch.starts[0] for batch in batches)
    pool = Pool(sum(batch.rows for batch in batches), entries)
    for batch in batches:
        pool.add(batch)
    return pool.batch
