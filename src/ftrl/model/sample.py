"""An evenly spread sample of a stream of rows, in memory that does not grow."""

from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.learners.base import Batch
from ftrl.learners.pool import joined, take
from ftrl.learners.renumbering import renumbered

_VALUES_FOR_A_ROW = 256  # wider rows count as several
_STRETCH = 4  # rows that are kept or dropped together, which makes choosing them cheap
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # its multiples are evenly spread, and follow no cycle


class Kept(NamedTuple):
    rows: Batch
    places: Ints  # in the stream
    scores: Array  # the first output that each row got


def _ranks(stretches: Ints) -> Ints:
    """Return a number for each stretch. Those with the lowest stay longest in the sample."""
    return stretches.astype(np.uint64) * _GOLDEN >> np.uint64(2)


class RowSample:
    """Holds from half of ``most`` rows to all of it. Which ones never depends on the batches.

    It is never saved, so a model's file holds no row.
    """

    def __init__(self, most: int = 2048) -> None:
        self._most, self._limit = most, 1 << 62
        self._parts: list[Kept] = []
        self._rows = self._values = 0
        self.seen = 0

    def add(self, rows: Batch, scores: Array) -> None:
        first, self.seen = self.seen, self.seen + rows.rows
        stretches = np.arange(first // _STRETCH, (self.seen - 1) // _STRETCH + 1)
        chosen = stretches[_ranks(stretches) < self._limit]
        own = (_STRETCH * chosen[:, None] + np.arange(_STRETCH)).ravel() - first
        own = own[(own >= 0) & (own < rows.rows)]
        if len(own := own[rows.weights[own] > 0]):
            self._keep(Kept(take(rows, own), first + own, scores[own, 0]))
        while self._is_too_large and (held := self.kept()):
            self._limit //= 2
            self._parts, self._rows, self._values = [], 0, 0
            own = np.flatnonzero(_ranks(held.places // _STRETCH) < self._limit)
            self._keep(Kept(take(held.rows, own), held.places[own], held.scores[own]))

    def renumber(self, slots: Ints) -> None:
        """Follow the features to new slots. ``slots`` has each one's, or -1 if it is gone."""
        if held := self.kept():
            self._parts, self._rows, self._values = [], 0, 0
            self._keep(held._replace(rows=renumbered(held.rows, slots)))

    def kept(self) -> Kept | None:
        if not self._rows:
            return None
        rows, places, scores = zip(*self._parts, strict=True)
        return Kept(joined(list(rows)), np.concatenate(places), np.concatenate(scores))

    @property
    def _is_too_large(self) -> bool:
        too_wide = self._values > self._most * _VALUES_FOR_A_ROW and self._rows > 16 * _STRETCH
        return too_wide or self._rows > self._most

    def _keep(self, part: Kept) -> None:
        self._parts.append(part)
        self._rows += part.rows.rows
        self._values += len(part.rows.slots)
