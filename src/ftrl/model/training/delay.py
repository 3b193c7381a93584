"""Scoring rows as a model would if each label reached it some rows late."""

from collections import deque

import numpy as np

from ftrl._native.arrays import Flags, Ints
from ftrl.learners.base import Batch
from ftrl.learners.pool import joined, take
from ftrl.learners.renumbering import renumbered


class Delay:
    """Holds rows back, so that row t is scored with only the rows up to ``t - ahead`` learned.

    They are learned in the same order as ever, so the model is the same in the end.
    """

    def __init__(self, ahead: int) -> None:
        self._lag, self._held = ahead - 1, 0
        self._waiting: deque[Batch] = deque()

    def mixed(self, new: Batch) -> tuple[Batch, Flags]:
        """Return the new rows without their labels, among the earlier ones that are now due.

        The flags mark the new rows.
        """
        self._waiting.append(new)
        self._held += new.rows
        count = max(self._held - self._lag, 0)
        rows = joined([new._replace(labels=np.full(new.rows, np.nan)), *self._oldest(count)])
        # Each of the last new rows lets one waiting row follow it.
        turns = np.r_[2 * np.arange(new.rows), 2 * np.arange(new.rows - count, new.rows) + 1]
        order = np.argsort(turns, kind="stable")
        return take(rows, order), order < new.rows

    def renumber(self, slots: Ints) -> None:
        self._waiting = deque(renumbered(batch, slots) for batch in self._waiting)

    def rest(self) -> list[Batch]:
        """Return the rows that are still to be learned."""
        return self._oldest(self._held)

    def _oldest(self, count: int) -> list[Batch]:
        self._held -= count
        parts = []
        while count:
            first = self._waiting.popleft()
            if first.rows > count:
                self._waiting.appendleft(first.part(count, first.rows))
            parts.append(first.part(0, min(count, first.rows)))
            count -= parts[-1].rows
        return parts
