"""A forecaster's memory, and the queue of rows whose labels it may not use yet."""

import copy
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ftrl._native.arrays import Array, Flags, grown
from ftrl.errors import FtrlError
from ftrl.forecasting import layout as at
from ftrl.forecasting.clock import DAY, HOUR, WEEK, Clock
from ftrl.forecasting.effects import room_for_terms
from ftrl.forecasting.history import decays_of, ring_length
from ftrl.forecasting.index import index_of, keys_of
from ftrl.forecasting.layout import Memory, Plan
from ftrl.forecasting.loop import run
from ftrl.forecasting.rows import Forecasts, Observations
from ftrl.intervals.scores import SCORES, renew
from ftrl.io.base import Source
from ftrl.model.training.observers import Progress

_CHUNK = 2048  # rows in one call of the kernel; results never depend on it
_LARGEST_HISTORY = 8 << 30  # bytes


class Engine:
    """Forecasts rows in time order, and learns each label once it is a horizon old."""

    def __init__(self, clock: Clock, numeric: Flags, *, mean: bool, most_effects: int) -> None:
        self.clock, self._numeric = clock, numeric
        self.plan = plan = Plan(clock.steps_ahead, *clock.seasons, mean, most_effects)
        self.latest = self.latest_local = -np.inf  # the time of the last row
        self.memory = Memory(
            np.zeros(1, at.SHARED),
            np.zeros(1, SCORES),
            index_of(np.zeros(0, np.int64), 0),
            np.zeros(0, at.SERIES),
            np.zeros((0, ring_length(plan), 3)),
            np.zeros((0, len(numeric), 3)),
            index_of(np.zeros(0, np.int64), 0),
            np.zeros((0, 2, at.LANES)),
        )
        renew(self.memory.scores[0])
        self._decays = decays_of(plan)
        self._empty_queue()

    @property
    def series_count(self) -> int:
        """How many series have a label, be it still in the queue."""
        waiting = self._rows[self._first : self._end]
        keys = waiting["series"][~np.isnan(waiting["label"])].astype(np.int64)
        return len(np.union1d(keys, keys_of(self.memory.series_index)))

    @property
    def effect_count(self) -> int:
        return int(self.memory.effect_index[0, 0])

    def feed(
        self,
        rows: Observations,
        levels: Sequence[float],
        progress: Progress | None = None,
    ) -> Forecasts:
        """Forecast and queue rows, which are in their `order` and not before `latest`."""
        count = len(rows.times)
        forecasts, tied = Forecasts.blank(count, len(levels)), bisect_right(rows.times, self.latest)
        starts = sorted({*range(0, count, _CHUNK), tied, count})
        for start, stop in pairwise(starts):
            if start == tied:
                self._order_latest()
            here = slice(start, stop)
            forecasts.put(here, self._run(rows.part(here), np.array(levels, np.float64)))
            if progress:
                progress(Source(), stop, None)
        return forecasts

    def reaches(self, times: Array, local_times: Array) -> Flags:
        """Return which times lie within the horizon of the last row.

        Hours and days of the week that have never had a row, such as a weekend's, do not count.
        """
        clock, last = self.clock, np.array([[self.latest], [self.latest_local]])
        if clock.horizon.dated and clock.step < WEEK:
            unit, season = (HOUR, at.LONG) if clock.step < DAY else (DAY, at.SHORT)
            week = self.latest_local + clock.step + unit * np.arange(WEEK / unit, dtype=float)
            coming = clock.contexts(week)[:, season]
            counts = self.memory.shared["place_errors"][0, season, coming.astype(int), 0]
            last += unit * np.argmax(counts > 0) if counts.max() >= 3 else 0
        cutoffs = clock.cutoffs(clock.counted(times, local_times))
        return clock.steps(cutoffs) <= clock.steps(clock.counted(*last))

    def has_learned(self, rows: Observations) -> Flags:
        """Return which rows are at the latest time, in a series that has a label there."""
        waiting = self._rows[self._first : self._end]
        latest = waiting[(waiting["time"] == self.latest) & ~np.isnan(waiting["label"])]
        return np.asarray((rows.times == self.latest) & np.isin(rows.series, latest["series"]))

    def for_forecasts(self, rows: Observations) -> "Engine":
        """Return an engine that forecasts these rows as this one would, and leaves it as it is.

        It shares this one's memory, unless there are labels to learn by then.
        """
        waiting = self._rows["counted"][self._first : self._end]
        cutoffs = self.clock.cutoffs(self.clock.counted(rows.times, rows.local_times))
        if len(waiting) and waiting[0] <= cutoffs.max():
            return copy.deepcopy(self)
        other = copy.copy(self)
        other._empty_queue()
        return other

    def _empty_queue(self) -> None:
        self._rows, self._cells = np.zeros(0, at.ROW), np.zeros((0, len(self._numeric)))
        self._first = self._end = 0

    def _order_latest(self) -> None:
        """Order the rows of the latest time, which may have come in several calls."""
        start = bisect_left(self._rows["time"], self.latest, self._first, self._end)
        rows, cells = self._rows[start : self._end], self._cells[start : self._end]
        order = Observations(
            rows["time"], rows["time"], rows["series"], rows["label"], cells
        ).order()
        rows[:], cells[:] = rows[order], cells[order]

    def _enqueue(self, rows: Observations) -> None:
        """Write rows after the queue's end."""
        count, waiting = len(rows.times), self._end - self._first
        if self._end + count > len(self._rows):
            kept, size = slice(self._first, self._end), 2 * (waiting + count)
            for name in ("_rows", "_cells"):
                old = getattr(self, name)
                new = old if size <= len(old) else np.zeros((size, *old.shape[1:]), old.dtype)
                new[:waiting] = old[kept]
                setattr(self, name, new)
            self._first, self._end = 0, waiting
        here = slice(self._end, self._end + count)
        new, self._cells[here] = self._rows[here], rows.cells
        new.view(np.float64)[:] = 0.0
        new["time"], new["series"], new["label"] = rows.times, rows.series, rows.labels
        new["local_time"], new["step"] = rows.local_times, self.clock.steps(rows.local_times)
        new["counted"] = counted = self.clock.counted(rows.times, rows.local_times)
        new["cutoff"] = self.clock.cutoffs(counted)
        distinct, places = np.unique(rows.local_times, return_inverse=True)
        new["contexts"] = self.clock.contexts(distinct)[places]

    def _run(self, rows: Observations, levels: Array) -> Forecasts:
        self._enqueue(rows)
        start, end = self._end, self._end + len(rows.times)
        queue = self._rows[:end], self._cells[:end], self._numeric
        terms, square = room_for_terms(len(self._numeric)), np.empty((at.CANDIDATES + 1,) * 2)
        places, quantiles = np.array([self._first, start]), np.empty((end - start, len(levels)))
        try:
            while True:
                parts = tuple(self.memory), tuple(self.plan), tuple(terms), square, self._decays
                run(parts, queue, places, levels, quantiles)
                if places[1] == end:
                    break
                self._grow(len(terms.numbers))
        finally:  # after an interrupt too, the queue says what has been learned
            self._first, self._end = places.tolist()
            self._note_latest()
        new = self._rows[start:end]
        return Forecasts(new["prediction"], quantiles, new["naive"], new["known"])

    def _note_latest(self) -> None:
        if self._end > self._first:
            last = self._rows[self._end - 1]
            self.latest, self.latest_local = float(last["time"]), float(last["local_time"])

    def _grow(self, terms: int) -> None:
        """Make room for one more series, and for the terms of a row."""
        memory = self.memory
        if (count := int(memory.series_index[0, 0])) == len(memory.series):
            if memory.rings.nbytes > _LARGEST_HISTORY:
                raise FtrlError(
                    f"the history of {count:,} series takes over {_LARGEST_HISTORY >> 30} GB. "
                    "Check that --series names no id of single rows, or split the data"
                )
            more = {n: grown(getattr(memory, n), count + 1) for n in ("series", "rings", "moments")}
            room = min(map(len, more.values()))
            index = index_of(keys_of(memory.series_index), room)
            memory = memory._replace(series_index=index, **{n: a[:room] for n, a in more.items()})
        if self.effect_count + terms > len(memory.effects):
            effects = grown(memory.effects, self.effect_count + terms)
            index = index_of(keys_of(memory.effect_index), len(effects))
            memory = memory._replace(effects=effects, effect_index=index)
        self.memory = memory

    def saved(self) -> dict[str, np.ndarray]:
        """Return everything, as arrays of plain numbers."""
        memory, waiting = self.memory, slice(self._first, self._end)
        arrays: dict[str, Any] = memory._asdict()
        arrays |= {name: keys_of(arrays[name]) for name in ("series_index", "effect_index")}
        for name in ("series", "rings", "moments"):
            arrays[name] = arrays[name][: len(arrays["series_index"])]
        arrays["effects"] = memory.effects[: self.effect_count]
        arrays |= {"queue": self._rows[waiting], "cells": self._cells[waiting]}
        return {n: a.view(np.float64) if a.dtype.names else a for n, a in arrays.items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Undo `saved`. Raise ValueError unless the kernels can safely run on the arrays."""

        def shaped(name: str, like: np.ndarray, length: int) -> Any:
            plain = np.require(arrays[name], np.float64, ["C", "W"])
            return plain.view(like.dtype).reshape(length, *like.shape[1:])

        empty = self.memory._asdict()
        restored: dict[str, Any] = {}
        for index, names in [
            ("series_index", ("series", "rings", "moments")),
            ("effect_index", ("effects",)),
        ]:
            keys = np.array(arrays[index], np.int64).reshape(-1)
            restored[index] = index_of(keys, len(keys))
            restored |= {name: shaped(name, empty[name], len(keys)) for name in names}
        restored |= {name: shaped(name, empty[name], 1) for name in ("shared", "scores")}
        self.memory, self._end = Memory(**restored), len(arrays["cells"])
        self._rows = rows = shaped("queue", self._rows, self._end)
        self._cells = shaped("cells", self._cells, self._end)
        self._note_latest()
        places, steps = rows["contexts"][:, : at.LONG + 1], self.memory.series["step"]
        fits = ((places >= -1) & (places < at.PLACES)).all()
        if not (fits and (np.abs(np.r_[steps, rows["step"]]) < 1e18).all()):
            raise ValueError("its queue of rows is wrong")
