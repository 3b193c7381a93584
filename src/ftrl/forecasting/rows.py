"""Rows as a forecaster holds them, all in memory, and their forecasts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ftrl._native.arrays import Array, Ints
from ftrl.forecasting.layout import NAIVE


class Observations(NamedTuple):
    """Some rows. A series or a category is a key, which is a whole number held as a float."""

    times: Array  # instants, if they have a zone
    local_times: Array  # as the clock on the wall showed them
    series: Array
    labels: Array  # NaN where there is none
    cells: Array  # (rows, columns): the other columns; NaN where a cell is missing

    @classmethod
    def none(cls, columns: int) -> "Observations":
        return cls(np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0), np.zeros((0, columns)))

    @classmethod
    def joined(cls, parts: Sequence["Observations"]) -> "Observations":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def part(self, rows: object) -> "Observations":
        return Observations(*(column[rows] for column in self))  # type: ignore[call-overload]

    def unlabelled(self) -> "Observations":
        return self._replace(labels=np.full(len(self.times), np.nan))

    def order(self) -> Ints:
        """Return an order by time, which does not depend on the order that the rows have now."""
        order = np.lexsort((self.series, self.times))
        times, series = self.times[order], self.series[order]
        if ((times[1:] == times[:-1]) & (series[1:] == series[:-1])).any():
            return np.lexsort((self.labels, *self.cells.T, self.series, self.times))
        return order


class Forecasts(NamedTuple):
    """What was forecast for some rows. A row that got no forecast has NaN."""

    predictions: Array
    quantiles: Array  # (rows, levels)
    naive: Array  # (rows, NAIVE)
    known: Array  # how many labels each row's series had

    @classmethod
    def blank(cls, rows: int, levels: int) -> "Forecasts":
        shapes = (rows,), (rows, levels), (rows, NAIVE), (rows,)
        return cls(*(np.full(shape, np.nan) for shape in shapes))

    def put(self, rows: object, forecasts: "Forecasts") -> None:
        for column, values in zip(self, forecasts, strict=True):
            column[rows] = values  # type: ignore[call-overload]
