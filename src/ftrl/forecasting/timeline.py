"""An engine, and what it takes to start one: the step between times is read from the first rows."""

import copy
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ftrl.forecasting.clock import Clock, Horizon
from ftrl.forecasting.engine import Engine
from ftrl.forecasting.rows import Forecasts, Observations
from ftrl.model.training.observers import Progress

_SETTLING_GAPS = 24  # the step is final once a series has moved on at so many different times


def _opening(rows: Observations) -> tuple[Observations, bool]:
    """Return the first labelled rows, which decide the step, and whether no more are needed."""
    size = 1024
    while True:
        head = rows.part(np.flatnonzero(~np.isnan(rows.labels[:size])))
        _, firsts, series = np.unique(head.series, return_index=True, return_inverse=True)
        later = np.unique(head.times[head.times > head.times[firsts][series]])
        if len(later) > _SETTLING_GAPS:
            return head.part(head.times < later[_SETTLING_GAPS]), True
        if size >= len(rows.times):
            return head, False
        size *= 4


class Timeline:
    """Takes rows in any batches, with the same result.

    Until the step is settled the rows are kept, and learned again if it turns out to be another.
    """

    def __init__(self, horizon: Horizon, start: Callable[[Clock], Engine]) -> None:
        self._horizon, self._start = horizon, start
        self.engine = start(Clock.of(horizon, np.zeros(0), np.zeros(0)))
        self._kept: list[Observations] | None = []  # None once the step is settled
        self._ahead: Engine | None = None  # a copy that has been moved on for later forecasts

    @property
    def is_settled(self) -> bool:
        """Whether the step between times is final."""
        return self._kept is None

    def take(
        self,
        rows: Observations,
        levels: Sequence[float],
        progress: Progress | None = None,
    ) -> Forecasts:
        """Forecast rows that are in any order, and learn their labels.

        A row with no time gets no forecast, nor does one beyond the horizon of the last label.
        """
        forecasts = Forecasts.blank(len(rows.times), len(levels))
        order = rows.order()[: np.count_nonzero(~np.isnan(rows.times))]
        labelled = np.flatnonzero(~np.isnan(rows.labels[order]))
        past, coming = np.split(order, [labelled[-1] + 1 if len(labelled) else 0])
        if len(past):
            forecasts.put(past, self._learn(rows.part(past), levels, progress))
        if len(coming):
            coming = coming[self.engine.reaches(rows.times[coming], rows.local_times[coming])]
        if len(coming):
            forecasts.put(coming, self._forecast(rows.part(coming), levels))
        return forecasts

    def _learn(
        self,
        rows: Observations,
        levels: Sequence[float],
        progress: Progress | None = None,
    ) -> Forecasts:
        """Forecast and learn ordered rows, of which the last has a label."""
        self._ahead, kept = None, self._kept
        if kept is not None and rows.times[-1] > self.engine.latest:
            opening, settled = _opening(Observations.joined([*kept, rows]) if kept else rows)
            clock = Clock.of(self._horizon, opening.local_times, opening.series)
            if clock != self.engine.clock:
                self.engine = self._start(clock)
                if kept:
                    earlier = Observations.joined(kept)
                    self.engine.feed(earlier.part(earlier.order()), ())
            self._kept = None if settled else kept
        if self._kept is not None:
            self._kept.append(rows)
        return self.engine.feed(rows, levels, progress)

    def _forecast(self, rows: Observations, levels: Sequence[float]) -> Forecasts:
        """Forecast ordered rows as `_learn` would, and learn nothing."""
        if self._ahead is None or self._ahead.latest > rows.times[0]:
            engine = self.engine.for_forecasts(rows)
        else:
            engine = self._ahead
        self._ahead = None if engine.memory is self.engine.memory else engine
        return engine.feed(rows.unlabelled(), levels)

    def copy(self) -> "Timeline":
        other = copy.copy(self)
        other.engine, other._kept = copy.deepcopy(self.engine), copy.copy(self._kept)
        return other

    def saved(self) -> dict[str, np.ndarray]:
        arrays = self.engine.saved() | {"step": np.array([self.engine.clock.step])}
        if self._kept:
            arrays |= {
                f"first_{n}": a for n, a in Observations.joined(self._kept)._asdict().items()
            }
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        (step,) = arrays["step"].tolist()
        if not 0 < step < np.inf:
            raise ValueError("its step is wrong")
        self.engine = self._start(Clock(self._horizon, step))
        self.engine.restore(arrays)
        if "first_times" in arrays:
            self._kept = [Observations(*(arrays[f"first_{n}"] for n in Observations._fields))]
        elif self.engine.latest > -np.inf:
            self._kept = None
