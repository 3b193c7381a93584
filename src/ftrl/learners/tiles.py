"""Tiles: a few successive rows with the same groups, of which all are learned or none.

A table's rows are nearly all alike. A kernel looks up what it needs of a tile's groups once, and
can take the tile a column at a time. A row that is unlike its neighbours is a tile by itself.
"""

import math
from typing import Any

from ftrl._native.compile import inline
from ftrl._native.gathering import recurs
from ftrl._native.intrinsics import unsigned as u

Tile = tuple[int, int, int]  # where its first row starts, the features in a row, and its rows
_FEATURES, _ROWS = 16384, 16  # a tile ends once it has so many of both, to stay in the cache
MOST_ROWS = 256


@inline
def is_learned(batch: Any, row: int) -> bool:
    labels, weights = batch[4:6]
    return bool(not math.isnan(labels[u(row)]) and weights[u(row)] > 0)


@inline
def tile_at(batch: Any, row: int) -> Tile:
    """Return the tile that begins at a row of a batch."""
    starts, _, groups, _, labels, _, _ = batch
    first, learned, rows = starts[u(row)], is_learned(batch, row), 1
    width = starts[u(row + 1)] - first
    while (
        rows < min(len(labels) - row, MOST_ROWS)
        and (rows < _ROWS or rows * width < _FEATURES)
        and starts[u(row + rows + 1)] == first + (rows + 1) * width
        and is_learned(batch, row + rows) == learned
        and recurs(groups, first, width, first + rows * width)
    ):
        rows += 1
    return first, width, rows
