"""Noticing that a run begins with rows that the model has learned: a table in another order, a file
in another format, a log that has grown, or a window that overlaps the last one."""

from collections.abc import Iterator

import numpy as np

from ftrl._native.arrays import Ints
from ftrl.learners.base import Batch
from ftrl.model.feeding.feed import Fed
from ftrl.model.row_sketch import FEWEST_TO_TELL, RowSketch, row_hashes
from ftrl.model.training.repeats import FEWEST_ROWS

_MOST_VALUES = 1 << 22  # about so many features of a run's first rows are looked at


class KnownRows:
    """``rows`` is how many of the run's first rows were learned before, and ``times`` how often."""

    def __init__(self, sketch: RowSketch) -> None:
        self._sketch, self._hashes = sketch, list[Ints]()
        self._room: int | None = None  # in rows
        self.rows = self.times = 0
        self.are_all = False  # of the source

    def watch(self, source: Iterator[Fed], may_look_ahead: bool) -> Iterator[Fed]:
        """Pass a source's batches on, but read ahead first for as long as their rows are known."""
        if may_look_ahead and self._sketch.can_tell:
            yield from self._looked_at(source)
        for fed in source:
            self._hashed(fed.batch)
            yield fed

    def sketch(self, repeats: int, passes: int) -> RowSketch:
        """Return the sketch after the run, which took so many rows as repeats."""
        if not self._hashes:
            return self._sketch
        return self._sketch.with_rows(np.concatenate(self._hashes), repeats, passes)

    def _hashed(self, batch: Batch) -> Ints:
        if self._room is None and batch.rows:
            self._room = _MOST_VALUES // (int(batch.starts[1] - batch.starts[0]) + 8)
        if not (self._room and batch.rows):
            return np.zeros(0, np.int64)
        self._hashes.append(row_hashes(batch.part(0, min(self._room, batch.rows))))
        self._room -= len(self._hashes[-1])
        return self._hashes[-1]

    def _looked_at(self, source: Iterator[Fed]) -> list[Fed]:
        held, ended = [], False
        for fed in source:
            held.append(fed)
            has_new = (self._sketch.times_of(self._hashed(fed.batch)) == 0).any()
            if has_new or self._room == 0 or fed.overfills:
                break
        else:
            ended = True
        hashes = np.concatenate([np.zeros(0, np.int64), *self._hashes])
        times = self._sketch.times_of(hashes)
        known = np.flatnonzero(times[: np.r_[times == 0, True].argmax()] > 0)
        if len(np.unique(hashes[known])) >= FEWEST_TO_TELL:
            rows = len(hashes) if ended else int(known[-1]) + 1
            if rows >= FEWEST_ROWS:
                self.rows, self.times, self.are_all = rows, int(np.median(times[known])), ended
        return held
