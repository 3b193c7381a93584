"""What a model of an amount knows of its own errors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl._native.compile import Step
from ftrl.intervals import spread as at
from ftrl.intervals.levels import TRACKED, ends_of
from ftrl.intervals.scores import SCORES, renew
from ftrl.intervals.spread import Spread
from ftrl.learners.base import Batch, Loss
from ftrl.maths.scores import POISSON

_SMALL_CHANGE = 0.9  # of the mean error
_FEWEST_TO_COVER, _MOST_CAUTION = 200, 30.0
_ENOUGH_ROWS = 1000  # to measure the errors anew


class Calibration:
    """Turns scores into quantiles of the label, from the errors on rows not yet learned."""

    def __init__(self, loss: Loss) -> None:
        self._loss = loss.code
        self._spread = Spread(
            np.zeros(1, at.TOTALS),
            np.zeros(1, SCORES),
            np.zeros((at.WEIGHTS, at.FOR_A_WEIGHT)),
            np.zeros(at.SLOTS, np.int64),
            np.zeros((at.CURVES, 3)),
        )
        renew(self._spread.scores[0])

    @property
    def is_empty(self) -> bool:
        return not self._spread.totals["errors"][0]

    @property
    def usual_error(self) -> float:
        return float(self._spread.totals["mean"][0])

    @property
    def tally(self) -> Array:
        """How many tracked intervals have been tried in all, and how many held their label."""
        return np.concatenate([self._spread.totals["tried"], self._spread.totals["covered"]])

    def bind(self, rows: Batch, scores: Array, levels: Sequence[float], out: Array) -> Step:
        """Return `learn` as a kernel and its arguments, which stay valid as this learns."""
        terms = np.zeros(at.MOST_TERMS, np.int64), np.zeros(at.MOST_TERMS)
        cells = rows.starts, rows.slots, rows.values, rows.labels, rows.weights
        wanted = np.array(levels, np.float64), out
        return at.run, (tuple(self._spread), terms, cells, (self._loss, scores), wanted)

    def learn(self, rows: Batch, scores: Array, levels: Sequence[float] = ()) -> Array:
        """Learn the errors of (rows, 1) scores that were made without those rows' labels.

        Return each row's quantiles, as they were before its own error was learned.
        """
        out = np.empty((rows.rows, len(levels)))
        run, arguments = self.bind(rows, np.ascontiguousarray(scores), levels, out)
        run(*arguments)
        return out

    def quantiles(self, rows: Batch, scores: Array, levels: Sequence[float]) -> Array:
        """Return the (rows, levels) quantiles, and change nothing."""
        return self.learn(rows.unlabelled(), scores, levels)

    def follow_change(self, rows: Batch, before: Array, after: Array) -> None:
        """Take in a change of the model, given both its scores for rows that it has not learned.

        The errors are measured anew, and only what was learned of which rows are hard is kept.
        But if the rows are few and the change is small, the errors so far are merely scaled.
        """
        totals, histogram = self._spread.totals, self._spread.scores
        old, new = (self._mean_error(rows, scores) for scores in (before, after))
        if rows.rows < _ENOUGH_ROWS and new > _SMALL_CHANGE * old > 0:
            totals["level"] *= new / old
            return
        histogram.view(np.float64)[:] = 0.0
        histogram["head_start"] = 10 * rows.rows
        renew(histogram[0])
        totals["rows"], totals["errors"], totals["settled"] = 1.0, 0.0, 1.0
        self.learn(rows, after)

    def cover(self, rows: Batch, scores: Array) -> None:
        """Widen the intervals if they miss too many rows that the model has learned.

        Where the data drifts, a model that has stopped learning does worse on distant rows than it
        did on each next one.
        """
        own, tail = rows.learned, ends_of(TRACKED)[0]
        y, tiny = rows.labels[own], 1e-3 * self.usual_error + 1e-300
        if len(y) < _FEWEST_TO_COVER:
            return
        for name, inner, outer, z in ("caution", 0.5, tail, 4), ("tail_caution", tail, 0.01, 2):
            q = self.quantiles(rows, scores, (outer, inner, 1 - inner, 1 - outer))[own].T
            sides = (q[1] - y) / (q[1] - q[0] + tiny), (y - q[2]) / (q[3] - q[2] + tiny)
            by_chance = outer + z * np.sqrt(outer / len(y))
            needed = [np.quantile(s, 1 - outer) for s in sides if (s > 1).mean() > by_chance]
            self._spread.totals[name] += np.log(min(max([1.0, *needed]), _MOST_CAUTION))

    def _mean_error(self, rows: Batch, scores: Array) -> float:
        """Return the mean size of the errors, with the largest hundredth held back."""
        predictions = np.exp(scores[:, 0]) if self._loss[0] == POISSON else scores[:, 0]
        sizes = np.abs(rows.labels - predictions)
        return float(np.minimum(sizes, np.quantile(sizes, 0.99)).mean())

    def renumber(self, slots: Ints) -> None:
        """Follow the features to new slots. ``slots`` has each one's, or -1 if it is gone."""
        slots = slots[: at.SLOTS].astype(np.int64)
        kept = np.flatnonzero((slots >= 0) & (slots < at.SLOTS))
        for by_slot in self._spread.weights, self._spread.curves:
            values = by_slot[kept]
            by_slot[: at.SLOTS] = 0
            by_slot[slots[kept]] = values

    def saved(self) -> dict[str, np.ndarray]:
        """Return the entries of each array that are not zero, and their places."""
        arrays: dict[str, np.ndarray] = {}
        for name, array in self._flat().items():
            places = np.flatnonzero(array)
            arrays |= {name: array[places], f"{name}_at": places.astype(np.uint16)}
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Undo `saved`. Raise an error unless the kernel can safely run on the arrays."""
        for name, array in self._flat().items():
            array[:] = 0
            array[arrays[f"{name}_at"]] = np.asarray_chkfinite(arrays[name])
        curves = np.r_[self._spread.curves, self._spread.totals["curves"]]
        if not ((curves >= 0) & (curves < at.CURVES)).all():
            raise ValueError("its calibration is wrong")

    def _flat(self) -> dict[str, Any]:
        parts = self._spread._asdict().items()
        return {n: (a.view(np.float64) if a.dtype.names else a).reshape(-1) for n, a in parts}
