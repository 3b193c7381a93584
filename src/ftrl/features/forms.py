"""Rows on a `Grid`, as slots. What they have in common is looked up once, and makes a form."""

from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints, shared_rows
from ftrl._native.compile import inline
from ftrl._native.intrinsics import prefetch
from ftrl._native.intrinsics import unsigned as u
from ftrl.features.hash_table import Store, find_slots
from ftrl.features.tidying import Sparse, empty_rows
from ftrl.io.batches import Grid

_AHEAD = 1536  # slots


class Form(NamedTuple):
    """A whole row, with any intercept, in which the slots of the listed features are filled in."""

    slots: Ints
    groups: Ints
    listed: Ints
    values: Array  # those of the grid, or none

    def room(self, rows: int, are_whole: bool) -> Sparse:
        """Return a target. Rows that ``are_whole`` lose no feature, so it needs only slots."""
        has_values = are_whole and self.values.shape[1] == len(self.slots)
        with_values = len(self.values) > 0 and not has_values
        return empty_rows(rows, rows * len(self.slots), not are_whole, with_values)

    def completed(self, target: Sparse) -> Sparse:
        """Give a filled target the parts that it had no room for."""
        starts, slots, groups, values = target
        groups = groups if len(groups) else shared_rows(self.groups, len(starts) - 1)
        return starts, slots, groups, values if len(values) else self.values.ravel()


NO_FORM = Form(np.zeros(0, np.uint32), np.zeros(0, np.uint32), np.zeros(0, int), np.zeros((0, 0)))


def form_of(grid: Grid, numbers: Ints, store: Store, has_intercept: bool) -> Form | None:
    """Return a grid's form, given its groups' numbers; None if a fixed feature has no slot yet."""
    groups, slots = numbers[grid.members], np.zeros(len(grid.members), np.int64)
    if grid.values is not None:
        find_slots(store, groups, grid.tokens, slots)
        slots[grid.listed] = 0
    if not len(slots) or slots.min() < 0:
        return None
    first = int(has_intercept)
    row = np.zeros((2, first + len(slots)), np.uint32)
    row[0, first:], row[1, first:] = slots, groups
    values = NO_FORM.values if grid.values is None else grid.values
    return Form(row[0], row[1], grid.listed + first, values)


@inline
def fill_in(form: Form, entries: Ints, row: int, to: int, target: Sparse) -> int:
    """Write a row from ``to`` on, given the slots of its listed features. Return its end."""
    (slots, groups, listed, values), (_, out_slots, out_groups, out_values) = form, target
    for i in range(0, len(slots), 16):
        prefetch(out_slots, to + i + _AHEAD)
    for i in range(len(slots) if len(slots) > len(listed) else 0):
        out_slots[u(to) + u(i)] = slots[i]
    for i in range(len(listed)):
        out_slots[u(to + listed[i])] = entries[i]
    for i in range(len(slots) if len(out_groups) else 0):
        out_groups[u(to) + u(i)] = groups[i]
    for i in range(len(slots) if len(out_values) else 0):
        out_values[u(to) + u(i)] = values[row, u(values.shape[1] - len(slots)) + u(i)]
    return to + len(slots)
