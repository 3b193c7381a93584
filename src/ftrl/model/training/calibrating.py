"""The intervals of a run's progressive predictions."""

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.intervals.calibration import Calibration
from ftrl.intervals.coverage import Coverage
from ftrl.intervals.levels import TRACKED
from ftrl.learners.base import Batch
from ftrl.model.core import Core
from ftrl.model.metrics import Summary
from ftrl.model.quantiles import require_amount
from ftrl.model.training.delay import Delay


class Calibrating:
    """Passes the first pass's errors to the model's intervals, each once its label is known."""

    def __init__(self, core: Core, level: float | None = None) -> None:
        """``level`` is that of an interval that every row is to get."""
        ahead, self._core, self._level = core.settings.learner.rows_ahead, core, level
        self._delay = Delay(ahead) if ahead > 1 else None
        usual = TRACKED if self._delay else None  # the calibration's own tally would be too early
        self._coverage = Coverage(core.settings.levels, usual if level is None else level)
        self._shown = len(core.settings.levels) + 2 * (level is not None)
        self._calibration: Calibration | None = None
        self._tally = np.zeros(2)  # tracked intervals, and those that held their label
        self.quantiles = np.zeros((0, 0))  # of the latest rows: the model's own, then the bounds

    def add(self, rows: Batch, scores: Array, are_new: bool) -> None:
        """Take the next rows. Those that the model has learned before say nothing of its errors."""
        self._calibration = self._core.calibration or self._calibration
        if self._level is not None and not self._calibration:  # ridge keeps none
            require_amount(self._core)
            self._calibration = Calibration(self._core.labels.loss)
        if not (calibration := self._calibration):
            return
        shown, levels = rows if are_new else rows.unlabelled(), self._coverage.levels
        self._tally -= calibration.tally
        if self._delay:  # a row's score waits with it, in the place of its offset
            mixed, is_new = self._delay.mixed(shown._replace(offsets=scores[:, 0].copy()))
            quantiles = calibration.learn(mixed, mixed.offsets[:, None], levels)[is_new]
        else:
            quantiles = calibration.learn(shown, scores, levels)
        self._tally += calibration.tally
        self.quantiles = quantiles[:, : self._shown]
        self._coverage.add(rows, quantiles)

    def renumber(self, slots: Ints) -> None:
        if self._delay:
            self._delay.renumber(slots)

    def catch_up(self) -> None:
        """Learn the errors that are still waiting."""
        if self._calibration and self._delay:
            for rows in self._delay.rest():
                self._calibration.learn(rows, rows.offsets[:, None])

    def look_back(self, held_out: tuple[Batch, Array, Array] | None) -> None:
        """Fit the intervals to the model that a second look has left."""
        core = self._core
        if core.calibration and held_out:
            core.calibration.follow_change(*held_out)
        if core.calibration and (kept := core.sample.kept()):
            core.calibration.cover(kept.rows, core.state.score(kept.rows))

    def finish(self, summary: Summary) -> None:
        tried, covered = self._tally.tolist()
        if tried:
            summary.level, summary.coverage = TRACKED, covered / tried
        vars(summary).update(self._coverage.figures())
