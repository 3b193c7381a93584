"""Signs in a table that its backtest flatters the model, or that an option is missing."""

import numpy as np

from ftrl._native.arrays import Array, Flags
from ftrl.forecasting.rows import Observations

_MOST_ROWS = 20_000
_REPEATED = 1.8  # rows for each series and time, on average
_GIVEN_AWAY = 0.15  # of the naive forecast's error


def doubts(
    rows: Observations, names: list[str], numeric: Flags, naive_mae: float | None
) -> list[str]:
    """Return notes for the user. ``names`` and ``numeric`` describe the rows' cells."""
    usable = np.flatnonzero(~np.isnan(rows.times + rows.labels))
    if len(usable) > _MOST_ROWS:  # the earliest, so that the rows of one time stay together
        usable = usable[np.argpartition(rows.times[usable], _MOST_ROWS)[:_MOST_ROWS]]
    rows = rows.part(usable)
    if len(usable) < 30:
        return []
    notes = _repeats(rows, names), _leak(rows, names, numeric, naive_mae or 0.0)
    return [note for note in notes if note]


def _distinct(*columns: Array) -> int:
    return len(np.unique(np.nan_to_num(np.column_stack(columns), nan=np.inf), axis=0))


def _repeats(rows: Observations, names: list[str]) -> str | None:
    order = np.lexsort((rows.series, rows.times))
    changes = (np.diff(rows.times[order]) != 0) | (np.diff(rows.series[order]) != 0)
    if (each := len(order) / (1 + np.count_nonzero(changes))) < _REPEATED:
        return None
    note = (
        f"A series has about {each:.0f} rows for each time. Lags and naive forecasts use their "
        "mean, so the model looks better beside those than it is."
    )
    for name, cells in zip(names, rows.cells.T, strict=True):
        has_few_values = len(np.unique(cells)) <= 2 * each
        if has_few_values and _distinct(rows.times, rows.series, cells) >= 0.95 * len(order):
            return f"{note} The column {name!r} tells them apart: add it to --series."
    return f"{note} Name what tells them apart in --series, or give a finer --time."


def _leak(rows: Observations, names: list[str], numeric: Flags, naive_mae: float) -> str | None:
    """Look for numbers whose weighted sum is far nearer the label than any naive forecast."""
    places = np.flatnonzero(numeric & (np.isnan(rows.cells).mean(axis=0) < 0.2))
    known = ~np.isnan(rows.cells[:, places]).any(axis=1)
    X, y = rows.cells[known][:, places], rows.labels[known]
    if not len(places) or len(y) < 20 + 10 * len(places):
        return None
    X, y = X - X.mean(axis=0), y - y.mean()
    X /= np.maximum(X.std(axis=0), 1e-300)
    weights = np.linalg.lstsq(X, y, rcond=None)[0]
    used = [repr(names[place]) for place in places[np.abs(weights) > 0.1 * y.std()]]
    if not (used and np.abs(y - X @ weights).mean() < _GIVEN_AWAY * min(naive_mae, y.std())):
        return None
    return (
        f"The label is all but given away by {', '.join(used[:10])}. Unless that is known a whole "
        "horizon ahead, these figures are far too good: leave it out with --ignore."
    )
