"""The slots of a matrix's columns, which are found in a plain array and need no hashing."""

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import loop
from ftrl._native.intrinsics import prefetch
from ftrl._native.intrinsics import unsigned as u
from ftrl.features.hash_table import AHEAD
from ftrl.features.indexing import HAS_INTERCEPT, LEARN, SIZE, SKIP, add_intercept
from ftrl.features.tidying import Sparse
from ftrl.io.batches import Features
from ftrl.io.cells.tokens import whole_token

MOST_COLUMNS = 1 << 25
Slots = tuple[Ints, Ints, Ints]  # a vocabulary's group and token of each slot, and its counts


class MatrixIndex:
    """Has each column's slot plus one. It catches up with the vocabulary whenever it is used."""

    def __init__(self) -> None:
        self._by_column: Ints = np.zeros(0, np.uint32)
        self._listed = 0  # the slots that are in that array, if they belong there

    def index(
        self, store: Slots, group: int, features: Features, treatments: Ints, target: Sparse
    ) -> int:
        """Give features their slots, with room for all to be new. Return how many were unknown."""
        assert features.columns is not None
        slot_groups, slot_tokens, counts = store
        if features.columns > len(self._by_column):
            self._by_column, self._listed = np.zeros(features.columns, np.uint32), 0
        if self._listed < counts[SIZE]:
            new = np.arange(self._listed, counts[SIZE])
            columns = (slot_tokens[new] - whole_token(0)).view(np.uint64)
            own = (slot_groups[new] == group) & (columns < len(self._by_column))
            self._by_column[columns[own]] = new[own] + 1
        rows = features.starts, features.tokens, features.values, treatments
        unknown = _index_columns(self._by_column, store, group, rows, target)
        self._listed = int(counts[SIZE])
        return unknown


@loop
def _index_columns(
    by_column: Ints,
    store: Slots,
    group: int,
    rows: tuple[Ints, Ints, Array, Ints],
    target: Sparse,
) -> int:
    slot_groups, slot_tokens, counts = store
    starts, tokens, values, treatments = rows
    out_starts, out_slots, out_groups, out_values = target
    to = unknown = 0
    last = starts[len(starts) - 1] - 1
    for row in range(len(treatments)):
        if treatments[row] != SKIP:
            if counts[HAS_INTERCEPT]:
                to = add_intercept(target, to)
            for at in range(starts[row], starts[row + 1]):
                prefetch(by_column, tokens[u(min(at + AHEAD, last))] & 0xFFFFFFFF)
                column = u(tokens[u(at)] & 0xFFFFFFFF)
                if by_column[column] == 0:
                    unknown += 1
                    if treatments[row] != LEARN:
                        continue
                    slot = counts[SIZE]
                    slot_groups[slot], slot_tokens[slot] = group, tokens[at]
                    counts[SIZE] = by_column[column] = slot + 1
                out_slots[u(to)], out_groups[u(to)] = by_column[column] - 1, group
                if len(out_values):
                    out_values[u(to)] = values[u(at)]
                to += 1
        out_starts[row + 1] = to
    return unknown
