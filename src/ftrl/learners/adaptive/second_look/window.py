"""The last rows of a run, kept in memory with the scores that they got before they were learned."""

from collections import deque
from collections.abc import Mapping

import numpy as np

from ftrl._native.arrays import Array
from ftrl.learners.base import Batch, checked
from ftrl.learners.pool import joined, take

MOST_VALUES = 6 << 20  # features, at up to 16 bytes each
_FOR_A_SCORE = 4  # a score counts as this many features, since trees keep several numbers for it


class Window:
    """It holds on to batches without copying them. Its rows never depend on how they were cut."""

    def __init__(self) -> None:
        self._batches: deque[tuple[Batch, int]] = deque()  # each with its number of features
        self._scores: deque[Array] = deque()  # they end at the same row as the batches
        self._features = self._score_count = 0
        self.rows = 0  # so far

    def add(self, batch: Batch, scores: Array) -> None:
        self.add_rows(batch)
        self._scores.append(scores[batch.learned])
        self._score_count += self._scores[-1].size
        while _FOR_A_SCORE * (self._score_count - self._scores[0].size) > MOST_VALUES // 4:
            self._score_count -= self._scores.popleft().size

    def add_rows(self, batch: Batch) -> None:
        """Add rows whose scores are here already, as they are in a checkpoint."""
        if not (learned := batch.learned).all():
            batch = take(batch, np.flatnonzero(learned))
        self._batches.append((batch, int(batch.starts[-1] - batch.starts[0]) + batch.rows))
        self._features, self.rows = self._features + self._batches[-1][1], self.rows + batch.rows
        while self._features - self._batches[0][1] > MOST_VALUES:
            self._features -= self._batches.popleft()[1]

    def fitting(self, outputs: int) -> int:
        """Return how many of the last rows fit."""
        lengths = [np.zeros(0), *(np.diff(batch.starts) for batch, _ in self._batches)]
        loads = np.cumsum(np.concatenate(lengths)[::-1] + _FOR_A_SCORE * outputs)
        count = int(loads.searchsorted(MOST_VALUES, "right"))
        scored = sum(map(len, self._scores))  # recalled rows have none, and held-out rows need one
        return min(count, 10 * scored if scored >= 400 else 5 * scored)

    def last_rows(self, count: int) -> Batch:
        parts = []
        for batch, _ in reversed(self._batches):
            parts.append(batch.part(max(batch.rows - count, 0), batch.rows))
            count -= parts[-1].rows
        return joined(parts[::-1])

    def scores(self, outputs: int) -> Array:
        """Return the scores of at least the last quarter of the rows that fit.

        A class that had not yet appeared gets a row's lowest score.
        """
        parts = [np.pad(s, [(0, 0), (0, outputs - s.shape[1])], "minimum") for s in self._scores]
        return np.concatenate([np.zeros((0, outputs)), *parts])

    def saved(self, outputs: int) -> dict[str, Array]:
        return {"window": self.scores(outputs)}

    @classmethod
    def restored(cls, arrays: Mapping[str, np.ndarray], outputs: int) -> "Window | None":
        if "window" not in arrays:
            return None
        window = cls()
        window._scores.append(checked(arrays, "window", None, outputs))
        window._score_count = window._scores[0].size
        return window
