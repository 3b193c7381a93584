"""Tiles: a few successive rows with the same groups, of which all are learned or none.

A table's rows are nearly all alike. A kernel looks up what it needs of a tile's groups once, and
can take the tile a column at a time. A row that is unlike its neighbours is a tile by itself.
"""

import math
from typing import Any

import numpy as np

from ftrl._native.arrays import Ints
from ftrl._native.compile import inline
from ftrl._native.intrinsics import unsigned as u

Tile = tuple[int, int, int]  # where its first row starts, the features in a row, and its rows
_FEATURES, _ROWS = 16384, 16  # to stay in the cache, a tile has so many features, or rows if more
MOST_ROWS = 256


@inline
def is_learned(batch: Any, row: int) -> bool:
    labels, weights = batch[4:6]
    return bool(not math.isnan(labels[u(row)]) and weights[u(row)] > 0)


@inline
def _recurs(groups: Ints, start: int, again: int, count: int) -> bool:
    differences = np.uint32(0)
    for j in range(count):
        differences = np.uint32(differences | groups[u(start + j)] ^ groups[u(again + j)])
    return not differences


@inline
def tile_at(batch: Any, row: int) -> Tile:
    """Return the tile that begins at a row of a batch."""
    starts, _, groups, _, labels, _, _ = batch
    first, learned, rows = starts[u(row)], is_learned(batch, row), 1
    width = starts[u(row + 1)] - first
    while True:  # it at most doubles, so little is wasted on rows whose groups prove to differ
        more = rows
        while (
            more < min(2 * rows, len(labels) - row, MOST_ROWS)
            and starts[u(row + more + 1)] == first + (more + 1) * width
            and (more < _ROWS or more * width < _FEATURES)
            and is_learned(batch, row + more) == learned
        ):
            more += 1
        if more == rows or not _recurs(groups, first, first + rows * width, (more - rows) * width):
            return first, width, rows
        rows = more
