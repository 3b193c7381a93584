"""A sketch of the rows that a model has learned, which knows them again in any order or format."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Ints
from ftrl.learners.base import Batch, checked_numbers
from ftrl.learners.hashing import feature_hashes, mixed

SIZE = 8192
NO_ROW = 1 << 48  # above every hash
FEWEST_TO_TELL = 24  # distinct rows that are known, with no new one among them
_FIRST_ROWS = 20_000
_MOST_COPIES = 1.25  # of a row, on average. With more, rows recur by chance and show nothing


def row_hashes(rows: Batch) -> Ints:
    """Return a hash of each row's features and label; `NO_ROW` for a row that is not learned."""
    labels = np.ascontiguousarray(rows.labels, np.float64).view(np.uint64)
    hashes = (mixed(feature_hashes(rows)[:, 0], labels) >> np.uint64(16)).astype(np.int64)
    return np.where(rows.learned, hashes, NO_ROW)


class RowSketch(NamedTuple):
    """The lowest `SIZE` hashes. So of any row whose hash is that low, it knows if it was there."""

    hashes: Ints = np.zeros(0, np.int64)  # in order
    times: Ints = np.zeros(0, np.int64)  # that each row was learned, in passes
    copies: Ints = np.zeros(0, np.int64)  # of it, among rows that were taken to be new

    @property
    def can_tell(self) -> bool:
        return len(self.hashes) >= FEWEST_TO_TELL and bool(self.copies.mean() <= _MOST_COPIES)

    @property
    def _highest(self) -> int:
        return int(self.hashes[-1]) if len(self.hashes) == SIZE else NO_ROW - 1

    def times_of(self, hashes: Ints) -> Ints:
        """Return how often each row was learned, or -1 where the sketch does not know."""
        places = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        times = self.times[places] * (self.hashes[places] == hashes)
        return np.where(hashes <= self._highest, times, -1)

    def with_rows(self, hashes: Ints, repeats: int, passes: int) -> "RowSketch":
        """Add some passes over rows, of which so many at the start were known to be repeats."""
        low = np.flatnonzero(hashes <= self._highest)
        joint, places = np.unique(np.r_[self.hashes, hashes[low]], return_inverse=True)
        old, added = np.split(places, [len(self.hashes)])
        times, copies = np.zeros((2, len(joint)), np.int64)
        times[old], copies[old] = self.times, self.copies
        times[added] += passes
        np.add.at(copies, added, low >= repeats)
        return RowSketch(joint[:SIZE], times[:SIZE], copies[:SIZE])

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray]) -> "RowSketch":
        if not arrays:
            return cls()
        size = len(arrays["hashes"])
        return cls(*(checked_numbers(arrays, name, NO_ROW, size) for name in cls._fields))


class Overlap:
    """Tells whether a model has learned most of the first rows of some data."""

    def __init__(self, sketch: RowSketch) -> None:
        self._sketch, self._room = sketch, _FIRST_ROWS if sketch.can_tell else 0
        self._known = self._new = 0

    def add(self, rows: Batch) -> None:
        if count := min(self._room, rows.rows):
            times = self._sketch.times_of(row_hashes(rows.part(0, count)))
            self._known += int((times > 0).sum())
            self._new, self._room = self._new + int((times == 0).sum()), self._room - count

    @property
    def is_most(self) -> bool:
        return self._known >= max(FEWEST_TO_TELL, 3 * self._new)
