"""Rows that are held while features are evicted, and the others move down to fill their slots.

A renumbering is an array with each slot's new number, or -1 if its feature is gone.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ftrl._native.arrays import Flags, Ints
from ftrl._native.compile import loop
from ftrl.errors import FtrlError
from ftrl.learners.base import Batch


@loop
def _number(kept: Flags, slots: Ints) -> None:
    count = 0
    for i in range(len(kept)):
        count += kept[i]
        slots[i] = count * kept[i] - 1


def renumbering(kept: Flags) -> Ints:
    """Return the renumbering that closes up over the slots that are not kept.

    >>> renumbering(np.array([True, False, True])).tolist()
    [0, -1, 1]
    """
    _number(kept, slots := np.empty(len(kept), np.int64))
    return slots


def _compact(batch: Batch) -> Batch:
    """Return the rows without the entries of any others."""
    own = slice(batch.starts[0], batch.starts[-1])
    entries = batch.slots[own], batch.groups[own], batch.values[own]
    return Batch(batch.starts - own.start, *entries, *batch[4:])


def _with_slots(batch: Batch, slots: Ints) -> Batch:
    """Give compact rows a slot for each entry, and leave out those whose slot is -1."""
    kept = np.flatnonzero(slots >= 0)
    entries = slots[kept].astype(np.uint32), batch.groups[kept], batch.values[kept]
    return Batch(kept.searchsorted(batch.starts), *entries, *batch[4:])


def renumbered(batch: Batch, slots: Ints) -> Batch:
    """Return rows as they are after a renumbering."""
    batch = _compact(batch)
    return _with_slots(batch, slots[batch.slots])


def as_they_were(batches: Iterable[Batch], arrivals: list[list[int]]) -> Iterator[Batch]:
    """Take from rows that are read again the features that were evicted since, and came back.

    ``arrivals`` has, for each eviction, the rows before it and how many of today's slots existed.
    """
    (ends, sizes), first = np.array([*arrivals, [1 << 62, 1 << 32]]).T, 0
    for batch in map(_compact, batches):
        limits = sizes[ends.searchsorted(first + np.arange(batch.rows), "right")]
        existed, first = batch.slots < limits.repeat(np.diff(batch.starts)), first + batch.rows
        yield _with_slots(batch, np.where(existed, batch.slots.astype(np.int64), -1))


class Serials:
    """Numbers features in order of arrival, for good, so that held rows need no upkeep.

    Until the first renumbering, a feature's serial number is its slot.
    """

    MOST = 1 << 32

    def __init__(self, gaps: Ints | None = None) -> None:
        # By slot, its serial number less the slot. The last holds for all later slots.
        self.gaps: Ints = np.zeros(1, np.int64) if gaps is None else gaps

    @property
    def evicted(self) -> int:
        return int(self.gaps[-1])

    def renumber(self, slots: Ints) -> None:
        old = np.append(np.flatnonzero(slots >= 0), len(slots))
        self.gaps = old + self.gaps.take(old, mode="clip") - np.arange(len(old))

    def count_before(self, serial: int) -> int:
        """Return how many of today's features came before the one with this number."""
        gaps = self.gaps
        return bisect_left(range(serial), serial, key=lambda s: s + gaps[min(s, len(gaps) - 1)])

    def lasting(self, batch: Batch) -> Batch:
        """Return rows with serial numbers in the place of slots."""
        if not self.evicted:
            return batch
        batch = _compact(batch)
        serials = batch.slots + self.gaps.take(batch.slots, mode="clip")
        if serials.max(initial=0) >= self.MOST:
            raise FtrlError("these rows have too many different values to shuffle. Split them")
        return batch._replace(slots=serials.astype(np.uint32))

    def current(self, batch: Batch) -> Batch:
        """Undo `lasting`, with the slots as they are now."""
        if not self.evicted:
            return batch
        batch = _compact(batch)
        slots = np.empty(len(batch.slots), np.int64)
        _find_slots(self.gaps, batch.slots, slots)
        return _with_slots(batch, slots)


@loop
def _find_slots(gaps: Ints, serials: Ints, slots: Ints) -> None:
    """Find each serial number's slot, or -1. It lies between the two that the gaps allow."""
    last = len(gaps) - 1
    for i in range(len(serials)):
        serial: Any = np.int64(serials[i])
        slot = max(serial - gaps[last], 0)
        count = min(serial, last) - slot + 1
        if serial <= last and gaps[serial] == 0:
            slot, count = serial, 0
        while count > 1:
            half = count >> 1
            slot, count = slot + half * (slot + half + gaps[slot + half] <= serial), count - half
        slots[i] = slot if slot + gaps[min(slot, last)] == serial else -1
