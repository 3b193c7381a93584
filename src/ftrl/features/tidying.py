"""Rows of slots: room for them, removing unknown features, and adding up repeated ones."""

import numpy as np

from ftrl._native.arrays import Array, Ints, shared_ones
from ftrl._native.compile import inline
from ftrl._native.intrinsics import choose, signed
from ftrl._native.intrinsics import unsigned as u

DROPPED = 0xFFFFFFFF  # in place of a slot
Sparse = tuple[Ints, Ints, Ints, Array]  # as a target, it has no room for what is known already


def empty_rows(rows: int, count: int, with_groups: bool, with_values: bool) -> Sparse:
    """Return a target for so many rows and features."""
    slots, groups = np.empty(count, np.uint32), np.empty(count * with_groups, np.uint32)
    return np.zeros(rows + 1, np.int64), slots, groups, np.empty(count * with_values)


def filled_part(target: Sparse) -> Sparse:
    """Return the rows that were written. If a target has no values, all of them are 1."""
    (starts, slots, groups, values), count = target, int(target[0][-1])
    values = values if len(values) else shared_ones(count)
    return starts, slots[:count], groups[:count], values[:count]


@inline
def _probe(seen: Ints, slot: int) -> int:
    return (slot * 40503 >> 2) & len(seen) - 1


@inline
def may_repeat(slots: Ints, top: int, end: int, seen: Ints) -> bool:
    """A quick test that misses no repeat. Its marks are negative, so `tidy` passes them over."""
    clash = False
    if 0 < len(seen) < (end - top) ** 2 // 2:  # then a clash is likely anyway
        return True
    for at in range(top, end if len(seen) else top):
        probe = u(_probe(seen, slots[u(at)]))
        clash |= seen[probe] == -2 - top
        seen[probe] = -2 - top
    return clash


@inline
def tidy(target: Sparse, top: int, end: int, seen: Ints) -> int:
    """Remove a row's dropped features.

    Unless ``seen`` is empty, also add up the values of repeated ones.
    """
    _, slots, groups, values = target
    to = top
    for at in range(top, end):
        slot = slots[u(at)]
        if slot == DROPPED:
            continue
        value, earlier = values[u(at)] if len(values) else 1.0, -1
        if len(seen):  # no branch asks whether this is a repeat: in text, that cannot be foreseen
            probe = _probe(seen, slot)
            while slots[u(choose(seen[u(probe)] >= top, seen[u(probe)], at))] != slot:
                probe = probe + 1 & len(seen) - 1
            earlier = signed(seen[u(probe)])
            seen[u(probe)] = choose(earlier >= top, earlier, to)
        slots[u(to)], groups[u(to)] = slot, groups[u(at)]
        if len(values):
            values[u(to)] = 0.0
            values[u(choose(earlier >= top, earlier, to))] += value
        to += earlier < top
    return to
