"""Hashes of rows, which do not depend on the order of their features. Models save some."""

from typing import Any

import numpy as np

from ftrl._native.arrays import Ints
from ftrl._native.compile import formula, loop
from ftrl._native.intrinsics import float_to_bits
from ftrl._native.intrinsics import unsigned as u
from ftrl.learners.base import Batch

_ODD, _OTHER_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


@formula
def mixed(number: Any, bits: Any) -> Any:
    """Hash a whole number with the bits of a float. Both are uint64, or arrays of them."""
    both = number * _ODD + (bits ^ bits >> np.uint64(32))
    return (both ^ both >> np.uint64(29)) * _OTHER_ODD


@loop
def _add_features(rows: Any, columns: Ints, out: Ints) -> None:
    starts, slots, groups, values = rows
    for r in range(len(out)):
        for j in range(u(starts[r]), u(starts[r + 1])):
            column = columns[groups[j]] if len(columns) else 0
            out[r, u(column)] += mixed(u(slots[j]), u(float_to_bits(values[j])))


def feature_hashes(rows: Batch, columns: Ints | None = None) -> Ints:
    """Return a hash of each row's features: (rows, 1), or apart for each group's column."""
    columns = np.zeros(0, np.int64) if columns is None else columns
    out = np.zeros((rows.rows, columns.max(initial=0) + 1), np.uint64)
    _add_features(rows[:4], columns, out)
    return out
