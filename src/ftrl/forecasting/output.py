"""Forecasts as columns."""

from ftrl._native.arrays import Array
from ftrl.forecasting.reading import Reader
from ftrl.forecasting.rows import Forecasts
from ftrl.intervals.levels import BOUNDS, column_names
from ftrl.io.writer import Writer, after_ids


def point_columns(forecasts: Forecasts, levels: tuple[float, ...]) -> list[Array]:
    """Return the quantiles at the model's ``levels`` or, if it has none, its own forecasts."""
    return list(forecasts.quantiles.T[: len(levels)]) or [forecasts.predictions]


def write_forecasts(
    out: Writer, reader: Reader, forecasts: Forecasts, levels: tuple[float, ...], bounds: bool
) -> None:
    """Write them after the ids that the reader has copied."""
    columns = dict(zip(column_names(levels), point_columns(forecasts, levels), strict=True))
    columns |= dict(zip(BOUNDS, forecasts.quantiles.T[-2:], strict=True)) if bounds else {}
    start = 0
    for rows, ids in reader.copied:
        out.write(after_ids(ids, {n: c[start : start + rows].copy() for n, c in columns.items()}))
        start += rows
    if out.names is None:
        out.write({name: [] for name in (*(reader.ids or ()), *columns)})
