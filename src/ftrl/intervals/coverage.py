"""How often labels lay inside their intervals, and below their quantiles."""

from typing import Any

import numpy as np

from ftrl._native.arrays import Array
from ftrl.intervals.levels import ends_of
from ftrl.learners.base import Batch


class Coverage:
    """Counts rows, for some quantiles' ``levels`` and perhaps the interval of one ``level``."""

    def __init__(self, levels: tuple[float, ...], level: float | None) -> None:
        self._own, self._level = levels, level
        self.levels = (*levels, *(() if level is None else ends_of(level)))  # what `add` takes
        self._rows, self._inside, self._below = 0, 0, np.zeros(len(levels))

    def add(self, rows: Batch, quantiles: Array) -> None:
        """Count the rows that have a label and a weight, given their (rows, `levels`) quantiles."""
        if self.levels:
            self.add_labels(np.where(rows.learned, rows.labels, np.nan), quantiles)

    def add_labels(self, labels: Array, quantiles: Array) -> None:
        self._rows += int(np.count_nonzero(~np.isnan(labels)))
        self._below += (labels[:, None] <= quantiles[:, : len(self._own)]).sum(axis=0)
        if self._level is not None:
            self._inside += int(((quantiles[:, -2] <= labels) & (labels <= quantiles[:, -1])).sum())

    def figures(self) -> dict[str, Any]:
        """Return the fields of a summary."""
        found: dict[str, Any] = {}
        if self._rows and self._level is not None:
            found |= {"level": self._level, "coverage": self._inside / self._rows}
        if self._rows and self._own:
            shares = (self._below / self._rows).tolist()
            found["below"] = dict(zip(map(str, self._own), shares, strict=True))
        return found
