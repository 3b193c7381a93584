"""Noticing that a column's numbers have moved far from those that a model learned from."""

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import loop
from ftrl.learners.abilities import KnowsRanges
from ftrl.learners.base import Batch
from ftrl.model.core import Core

LEAST_ROWS, _WATCHED_ROWS = 20, 10_000
_MARGIN = 0.25  # of the usual range's width: how far outside it a number is far
_AMOUNTS = "amount", "value"  # the views that a column has unless its numbers are ids


@loop
def _count(starts: Ints, groups: Ints, values: Array, limits: Array, counts: Ints) -> None:
    for at in range(starts[0], starts[len(starts) - 1]):
        group, x = groups[at], values[at]
        if x != 0 and group < len(limits):  # 0 stands for a missing number
            counts[group, 0] += 1
            counts[group, 1] += (x < limits[group, 0]) | (x > limits[group, 1])


class Drift:
    """Counts, over the first rows, the numbers that lie far outside their columns' usual ranges."""

    def __init__(self, core: Core) -> None:
        self._groups, self._usual = list(core.vocabulary.groups), np.zeros((0, 2))
        amounts = {group.column for group in self._groups if group.view in _AMOUNTS}
        if amounts and isinstance(core.state, KnowsRanges):
            self._usual = core.state.usual_ranges()[: len(self._groups)]
            others = [bool(g.crossed) or g.column not in amounts for g in self._groups]
            self._usual[others[: len(self._usual)]] = np.nan
        lows, highs = self._usual.T
        margins = _MARGIN * (highs - lows)
        # Amounts with a long tail are near zero on any scale, so half their least is far too.
        least = np.where(lows > 0, np.maximum(lows - margins, lows / 2), lows - margins)
        self._limits = np.column_stack([least, highs + margins])
        self.is_possible = not np.isnan(lows).all()
        self.restart()

    def restart(self) -> None:
        self._rows, self._counts = 0, np.zeros((len(self._usual), 2), np.int64)

    def add(self, batch: Batch) -> None:
        if self.is_possible and self._rows < _WATCHED_ROWS:
            starts = batch.starts[: _WATCHED_ROWS - self._rows + 1]
            _count(starts, batch.groups, batch.values, self._limits, self._counts)
            self._rows += len(starts) - 1

    def moved_columns(self, least: int = LEAST_ROWS) -> dict[str, str]:
        """Return the columns most of whose numbers were far, each with its usual range."""
        (present, far), found = self._counts.T, {}
        for number in np.flatnonzero((2 * far > present) & (present >= least)).tolist():
            low, high = (f"{round(end, 250):,.4g}" for end in self._usual[number].tolist())
            found[self._groups[number].column] = f"{low} to {high}"
        return found

    def alarms(self, source: str) -> list[str]:
        moved = [f"{name} (usually {usual})" for name, usual in self.moved_columns().items()]
        said = f"most numbers of {', '.join(moved[:10])} lie far from those of training"
        return [f"{source}: {said}. Check their units, or train on newer rows."] if moved else []
