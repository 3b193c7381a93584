"""The last rows of a run, kept in memory with the scores that they got before they were learned."""

from collections import deque
from collections.abc import Mapping

import numpy as np

from ftrl._native.arrays import Array, Flags, Ints
from ftrl.learners.base import Batch, checked, checked_numbers
from ftrl.learners.pool import joined, take
from ftrl.learners.renumbering import Serials

MOST_VALUES = 16 << 20  # features, at up to 16 bytes each
_FOR_A_SCORE = 4  # a score counts as this many features, since trees keep several numbers for it


class Window:
    """It holds on to batches without copying them. Its rows never depend on how they were cut."""

    def __init__(self) -> None:
        self._batches: deque[tuple[Batch, int]] = deque()  # each with its number of features
        self._scores: deque[Array] = deque()  # they end at the same row as the batches
        self._features = self._score_count = 0
        self._serials = Serials()  # the batches hold these in the place of slots
        self.rows = 0  # so far
        self.is_whole = False  # whether its rows came with it from a checkpoint

    def add(self, batch: Batch, scores: Array) -> None:
        learned = batch.learned
        self._add_learned(batch, learned)
        self._scores.append(scores.compress(learned, axis=0))
        self._score_count += self._scores[-1].size
        while _FOR_A_SCORE * (self._score_count - self._scores[0].size) > MOST_VALUES // 4:
            self._score_count -= self._scores.popleft().size

    def add_rows(self, batch: Batch) -> None:
        """Add rows whose scores are here already, as they are in a checkpoint."""
        self._add_learned(batch, batch.learned)

    def _add_learned(self, batch: Batch, learned: Flags) -> None:
        if not learned.all():
            batch = take(batch, np.flatnonzero(learned))
        self._hold(self._serials.lasting(batch))

    def _hold(self, batch: Batch) -> None:
        self._batches.append((batch, int(batch.starts[-1] - batch.starts[0]) + batch.rows))
        self._features, self.rows = self._features + self._batches[-1][1], self.rows + batch.rows
        while self._features - self._batches[0][1] > MOST_VALUES:
            self._features -= self._batches.popleft()[1]

    def renumber(self, slots: Ints) -> None:
        self._serials.renumber(slots)
        if self._serials.evicted > Serials.MOST // 4:  # start the numbers again
            self._batches = deque((self._serials.current(b), size) for b, size in self._batches)
            self._serials = Serials()

    @property
    def is_intact(self) -> bool:
        """Whether the model still has every feature of these rows."""
        return not self._serials.evicted

    def fitting(self, outputs: int) -> int:
        """Return how many of the last rows fit."""
        lengths = [np.zeros(0), *(np.diff(batch.starts) for batch, _ in self._batches)]
        loads = np.cumsum(np.concatenate(lengths)[::-1] + _FOR_A_SCORE * outputs)
        count = int(loads.searchsorted(MOST_VALUES, "right"))
        scored = sum(map(len, self._scores))  # recalled rows have none, and held-out rows need one
        return min(count, 10 * scored if scored >= 400 else 5 * scored)

    def last_rows(self, count: int) -> Batch:
        return self._serials.current(self._last(count))

    def _last(self, count: int) -> Batch:
        parts = []
        for batch, _ in reversed(self._batches):
            parts.append(batch.part(max(batch.rows - count, 0), batch.rows))
            if (count := count - parts[-1].rows) <= 0:
                break
        return joined(parts[::-1])

    def scores(self, outputs: int) -> Array:
        """Return the scores of at least the last quarter of the rows that fit.

        A class that had not yet appeared gets a row's lowest score.
        """
        parts = [
            np.pad(s, [(0, 0), (0, more)], "minimum") if (more := outputs - s.shape[1]) else s
            for s in self._scores
        ]
        return np.concatenate([np.zeros((0, outputs)), *parts])

    def saved(self, outputs: int) -> dict[str, np.ndarray]:
        """Rows can be read again, but not as they were before an eviction. Those are saved too."""
        if not self._serials.evicted:
            return {"window": self.scores(outputs)}
        rows = self._last(self.rows)._asdict() | {"gaps": self._serials.gaps, "rows": [self.rows]}
        own = {f"window_{name}": np.asarray(array) for name, array in rows.items()}
        return own | {"window": self.scores(outputs)}

    def _restore_rows(self, arrays: Mapping[str, np.ndarray], sizes: tuple[int, int, int]) -> None:
        gaps = checked_numbers(arrays, "window_gaps", Serials.MOST, None)
        serials = checked_numbers(arrays, "window_slots", sizes[0] + gaps[-1], None)
        groups = checked_numbers(arrays, "window_groups", sizes[1], len(serials))
        starts = checked_numbers(arrays, "window_starts", len(serials) + 1, None)
        labels, *others = (
            checked(arrays, f"window_{n}", len(starts) - 1) for n in Batch._fields[4:]
        )
        are_classes = sizes[2] == 1 or np.isin(labels, np.arange(sizes[2])).all()
        if len(gaps) > sizes[0] + 1 or (np.diff(starts) < 0).any() or not are_classes:
            raise ValueError("its last rows are wrong")
        values = checked(arrays, "window_values", len(serials))
        self._hold(
            Batch._make([starts, *np.array([serials, groups], np.uint32), values, labels, *others])
        )
        self._serials, self.rows, self.is_whole = Serials(gaps), int(arrays["window_rows"][0]), True

    @classmethod
    def restored(
        cls, arrays: Mapping[str, np.ndarray], sizes: tuple[int, int, int]
    ) -> "Window | None":
        """``sizes`` count the model's slots, groups and outputs."""
        if "window" not in arrays:
            return None
        window = cls()
        window._scores.append(checked(arrays, "window", None, sizes[2]))
        window._score_count = window._scores[0].size
        if "window_gaps" in arrays:
            window._restore_rows(arrays, sizes)
        return window
